#include <stdio.h>

typedef int ints __attribute__((vector_size(16)));
typedef float floats __attribute__((vector_size(16)));
typedef unsigned char bytes __attribute__((vector_size(8)));

static ints fixed = { 1, 2 };
static void show(ints v) { printf("%d %d %d %d\n", v[0], v[1], v[2], v[3]); }
static floats halve(floats v) { return v / 2; }

int main(void) {
    ints a = { 1, -2, 3, -4 }, b = a * a + fixed;
    show(b); show(10 - a); show(a < fixed); show(~a >> 1); show(-b % 3);
    b += a;
    for (int i = 0; i < 2; i++) b[i]++;
    show(b);
    show((ints)halve((floats){ 1, 2, 4, -4 }));
    show(__builtin_convertvector(halve(__builtin_convertvector(b, floats)), ints));
    show(__builtin_shuffle(a, b, (ints){ 7, 0, 5, 10 }));
    show(__builtin_shufflevector(a, b, 3, 2, 4, 4));
    bytes wraps = (bytes)0x0102030405060780L + 200;
    printf("%lx\n", (long)wraps);
}
