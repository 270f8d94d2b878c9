#include <limits.h>
#include <stdio.h>

#define TYPE(x) _Generic((x), _Bool: "bool", char: "char", int: "int", unsigned: "unsigned", long: "long", \
    unsigned long: "unsigned long", long long: "long long", unsigned long long: "unsigned long long", default: "other")
#define SHOW(x) printf("%s: %s %lld\n", #x, TYPE(x), (long long)(x))

enum small { LOW, HIGH };
enum negative { BELOW = -1 };
enum wide { FAR = 1L << 40, NEAR = 1 };

int main(void) {
    volatile unsigned char byte = 255;
    volatile signed char tiny = -128;
    volatile unsigned short half = 65535;
    volatile int minus = -7;
    volatile unsigned one = 1;
    _Bool flag = 0.25;
    SHOW(byte + 1); SHOW(~byte); SHOW(-tiny); SHOW(half << 15); SHOW(minus < one); SHOW(minus < (long)one);
    SHOW(minus / 2); SHOW(minus % 2); SHOW(minus >> 1); SHOW(minus / one); SHOW(one << 31L); SHOW(-1LL + 0UL);
    SHOW(2147483647); SHOW(2147483648); SHOW(0x80000000); SHOW(0xffffffffffffffff); SHOW(017 + 0b11); SHOW(1uLL);
    SHOW('\377'); SHOW('ab'); SHOW(L'\xffffffff'); SHOW(u'é'); SHOW(U'\U0001F600');
    SHOW(flag); SHOW(flag++); SHOW(--flag); SHOW(--flag); SHOW((_Bool)256); SHOW((char)300); SHOW(INT_MIN / -2);
    SHOW(byte += 3); SHOW(tiny /= -1); SHOW(half *= 0.5); SHOW(byte >>= 1L); SHOW(1 ? minus : one);
    SHOW((enum small)-1); SHOW((enum negative)-1); SHOW(FAR); SHOW(NEAR); SHOW(sizeof(enum wide));
    unsigned __int128 big = (unsigned __int128)ULLONG_MAX * (ULLONG_MAX - one);
    SHOW(big >> 64); SHOW(big % 1000000007); SHOW((__int128)minus / 2); SHOW(-big > big);
    switch (big) { case 2: puts("cut short"); break; case (unsigned __int128)ULLONG_MAX * (ULLONG_MAX - 1): puts("wide case"); }
}
