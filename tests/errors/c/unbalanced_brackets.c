int f(int);
int main(void) {
    int a[3] = { 1, 2, 3 };
    if (f(a[0]) {
        return 1;
    }
    a[1 = 2;
    f(a[2]));
    return f(1 2);
}
