#include <limits.h>
#include <stdio.h>

#define BOTH(f, x) { volatile __typeof__(x) v = x; printf("%s %llx %llx\n", #f, (long long)__builtin_##f(x), (long long)__builtin_##f(v)); }
#define CHECKED(f, type, a, b) { type r; volatile __auto_type v = a; int o = __builtin_##f##_overflow(v, b, &r); printf("%d %lld\n", o, (long long)r); }

static int chosen[__builtin_choose_expr(__builtin_types_compatible_p(const int, int), 2, (void)0)];

int main(void) {
    BOTH(clz, 5) BOTH(clzl, 5L) BOTH(ctzll, 1LL << 40) BOTH(popcount, -1) BOTH(parityl, 7L) BOTH(ffs, 0) BOTH(ffs, 24)
    BOTH(clrsb, -1) BOTH(clrsbl, 255L) BOTH(bswap16, 0x1234) BOTH(bswap32, 0x12345678) BOTH(bswap64, 0x12345678L) BOTH(abs, -4)
    CHECKED(add, int, INT_MAX, 1) CHECKED(add, long, INT_MAX, 1) CHECKED(sub, unsigned, 1u, 2u) CHECKED(sub, signed char, 1u, 2u)
    CHECKED(mul, long, ULONG_MAX, ULONG_MAX) CHECKED(mul, unsigned long, -1L, -1L) CHECKED(mul, long, LONG_MIN, -1)
    CHECKED(mul, int, UINT_MAX, UINT_MAX) CHECKED(uadd, unsigned, -1, 1) CHECKED(smull, long, 1L << 31, 1L << 31)
    int n = 3, copy;
    __asm__ volatile("" : "=r"(copy) : "0"(n + 1) : "memory");
    char text[8];
    __builtin_memcpy(text, "abcdefg", 8);
    __builtin_memset(text, 'x', __builtin_expect(n, 0));
    __builtin_printf("%s %zu %zu %d %d\n", text, __builtin_strlen("ab\0c"), sizeof chosen, __builtin_constant_p(2 * 3), copy);
}
