_Float128 wide;
int placed __attribute__((section(".mine")));
struct reversed { int n; } __attribute__((scalar_storage_order("big-endian")));
void *caller(int n) {
    struct { int items[n]; } sized;
    int inner(void) { return n; }
    return __builtin_return_address(0);
}
