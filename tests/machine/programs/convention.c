/* Compiled once as CALLEE and once without, by different compilers. */
#include <stdarg.h>
#include <stdio.h>

struct pair { float x; int n; };
struct two { double a, b; };
struct bytes { char c[11]; };
struct large { long v[5]; };

long narrow(int, unsigned, short, unsigned char, long, long, long, long, int, unsigned);
double floats(double, double, double, double, double, double, double, struct two, float, double, struct pair);
struct pair flip(struct pair);
struct large spread(struct bytes, struct large);
__int128 wide(long, long, long, long, long, long, long, __int128, __int128);
double variadic(int, ...);
int negate(int);

#ifdef CALLEE
long narrow(int a, unsigned b, short c, unsigned char d, long e, long f, long g, long h, int i, unsigned j) {
    return a + (b == 0xfffffff0u) + c + d + e + f + g + h + (long)i + (j == 0xfffffff0u);
}
double floats(double a, double b, double c, double d, double e, double f, double g, struct two h, float i, double j, struct pair k) {
    return a + b + c + d + e + f + g + h.a * h.b + i * j + k.x * k.n;
}
struct pair flip(struct pair p) { return (struct pair){p.n, p.x}; }
struct large spread(struct bytes b, struct large l) { l.v[4] += b.c[10]; return l; }
__int128 wide(long a, long b, long c, long d, long e, long f, long g, __int128 h, __int128 i) { return h * g + i; }
double variadic(int count, ...) {
    va_list list;
    double sum = 0;
    va_start(list, count);
    while (count--) sum += va_arg(list, int), sum += va_arg(list, double), sum += va_arg(list, struct two).b;
    return sum + (long)(va_arg(list, __int128) >> 64);
}
int negate(int n) { return (long)n * 0xffffffffl; }
#else
volatile long noisy = 0x12345678fffffff0;

int main(void) {
    struct two two = {2, 3};
    struct pair pair = flip((struct pair){-4, 5});
    printf("%ld %g\n", narrow(noisy, noisy, noisy, noisy, 1, 2, 3, 4, noisy, noisy), floats(1, 2, 3, 4, 5, 6, 7, two, 8, 9, pair));
    printf("%ld %ld\n", spread((struct bytes){"0123456789A"}, (struct large){{1, 2, 3, 4, 5}}).v[4], (long)negate(3));
    printf("%ld\n", (long)(wide(1, 2, 3, 4, 5, 6, 7, (__int128)3 << 64, (__int128)5 << 64) >> 64));
    printf("%g\n", variadic(3, 1, 0.5, two, 2, 0.25, two, 3, 0.125, two, (__int128)9 << 64));
}
#endif
