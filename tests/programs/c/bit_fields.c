#include <stdio.h>
#include <string.h>

struct flags { unsigned a : 3; int b : 5; _Bool c : 1; unsigned : 0; signed char d : 2; char next; unsigned long long wide : 40; };
struct __attribute__((packed)) tight { char lead; unsigned odd : 19; long long spans : 61; };
static struct flags fixed = { 9, -3, 2, .wide = -1, .d = 3 };

static void dump(const void *object, size_t size) {
    for (size_t i = 0; i < size; i++) printf("%02x", ((const unsigned char *)object)[i]);
    puts("");
}

int main(void) {
    dump(&fixed, sizeof fixed);
    struct flags f = { 0 };
    printf("%d ", f.a = 15);
    printf("%d ", f.b = 16);
    printf("%d ", f.a++);
    printf("%d ", f.a - 1 < 0);
    printf("%d ", --f.b);
    printf("%d\n", f.c = 4);
    f.a = 6;
    f.a /= -2;
    f.next = 'x';
    f.d = -1;
    f.wide = 0x100;
    printf("%d %d %c %llx %llx\n", f.a, f.d, f.next, (unsigned long long)(f.wide << 32), (unsigned long long)-f.wide);
    struct tight t;
    memset(&t, 0xff, sizeof t);
    t.odd = 0x12345;
    t.spans = -0x123456789abcdef;
    dump(&t, sizeof t);
    printf("%x %lld\n", t.odd, (long long)t.spans);
}
