// A variable-length array that the stack cannot hold is a stack overflow, even if its size would wrap around.
static volatile long length = -16;

int main(void) {
    volatile char array[length];
    return array[0] = 0;
}
