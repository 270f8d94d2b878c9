struct point { int x, y; }
int first(void) {
    int a = 1
    int b = 2;
    a = a + b
    return a;
}
int second(void)
int third(void) { return undeclared; }
