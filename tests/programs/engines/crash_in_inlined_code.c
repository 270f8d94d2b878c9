static int load_value(const int *pointer) {
    return *pointer;
}

static int add_one(const int *pointer) {
    return load_value(pointer) + 1;
}

int main(void) {
    static int value;
    int *volatile pointer = &value;
    int sum = 0;
    for (int index = 0; index < 1000000; index++) {
        pointer = index == 999999 ? 0 : pointer;
        sum += add_one(pointer);
    }
    return sum;
}
