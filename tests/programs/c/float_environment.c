// Under FENV_ACCESS, each operation runs where it is written, in the rounding mode then in force, and raises its flags.
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

#pragma STDC FENV_ACCESS ON

static const int rounding_modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
static volatile double one = 1, three = 3, zero = 0, not_a_number = NAN;
static volatile int iteration_count = 30000;

// Constants that the language requires are still computed during translation, rounding to nearest.
static const double static_third = 1.0 / 3.0;
enum { ENUMERATOR = (int)2.5 };

static void print_flags(const char *label) {
    int flags = fetestexcept(FE_ALL_EXCEPT);
    printf("%s:%s%s%s%s%s\n", label, flags & FE_INVALID ? " invalid" : "", flags & FE_DIVBYZERO ? " zero" : "",
           flags & FE_OVERFLOW ? " overflow" : "", flags & FE_UNDERFLOW ? " underflow" : "",
           flags & FE_INEXACT ? " inexact" : "");
}

// The result is never used.
#define SHOW_FLAGS(type, expression) \
    do { \
        feclearexcept(FE_ALL_EXCEPT); \
        type unused = (expression); \
        (void)unused; \
        print_flags(#expression); \
    } while (0)

// One expression, four times in a row, with nothing between but the change of mode.
#define IN_MODE(index, expression) fesetround(rounding_modes[index]), results[index] = (expression)
#define SHOW_ROUNDED(expression) \
    do { \
        long double results[4]; \
        IN_MODE(0, expression), IN_MODE(1, expression), IN_MODE(2, expression), IN_MODE(3, expression); \
        fesetround(FE_TONEAREST); \
        printf("%s: %La %La %La %La\n", #expression, results[0], results[1], results[2], results[3]); \
    } while (0)

static double divide(double dividend, double divisor) { return dividend / divisor; }

static int count_equal_quotients(double dividend, double divisor) {
    int equal_count = 0;
    double previous = 0;
    for (int index = 0, limit = iteration_count; index < limit; index++) {
        fesetround(index % 2 ? FE_UPWARD : FE_DOWNWARD);
        double quotient = divide(dividend, divisor);
        equal_count += quotient == previous;
        previous = quotient;
    }
    fesetround(FE_TONEAREST);
    return equal_count;
}

int main(void) {
    double x = one, y = three, nan = not_a_number;
    long odd = (1L << 60) + (long)x;
    unsigned long large = -(unsigned long)y;
    __int128 wide = ((__int128)odd << 60) + 1;
    printf("constants: %a %d\n", static_third, ENUMERATOR);
    printf("equal quotients: %d\n", count_equal_quotients(x, y));
    SHOW_ROUNDED(x / y);
    SHOW_ROUNDED(1.0 / 3.0);
    SHOW_ROUNDED(-1.0f / 3.0f);
    SHOW_ROUNDED(1.0L / y);
    SHOW_ROUNDED(x - x);
    SHOW_ROUNDED(2.0 - 2.0);
    SHOW_ROUNDED(x + 0x1p-60);
    SHOW_ROUNDED(y * 0.1);
    SHOW_ROUNDED(sqrt(y));
    SHOW_ROUNDED((float)0.1);
    SHOW_ROUNDED((double)(0.1L * x));
    SHOW_ROUNDED((float)16777217);
    SHOW_ROUNDED((double)odd);
    SHOW_ROUNDED((double)large);
    SHOW_ROUNDED((float)large);
    SHOW_ROUNDED((double)wide);
    SHOW_ROUNDED((float)-wide);
    SHOW_ROUNDED((long double)wide);
    SHOW_ROUNDED((double)(unsigned __int128)-wide);
    SHOW_ROUNDED((long)(y / 2));
    SHOW_ROUNDED((long)(y / -2.0L));

    SHOW_FLAGS(double, x / y);
    SHOW_FLAGS(double, x / zero);
    SHOW_FLAGS(double, 1.0 / 0.0);
    SHOW_FLAGS(double, 1.0 / 4.0);
    SHOW_FLAGS(double, DBL_MAX * y);
    SHOW_FLAGS(double, DBL_MIN / y);
    SHOW_FLAGS(float, (float)(x * 1e300));
    SHOW_FLAGS(long double, 1.0L / y);
    SHOW_FLAGS(long double, 1.0L / zero);
    SHOW_FLAGS(int, (int)nan);
    SHOW_FLAGS(int, (int)(x * 1e10));
    SHOW_FLAGS(int, (int)(x * 1e10L));
    SHOW_FLAGS(long, (long)(x * 0x1p70));
    SHOW_FLAGS(int, nan < x);
    SHOW_FLAGS(int, (long double)nan >= x);
    SHOW_FLAGS(int, x < y);
    SHOW_FLAGS(int, nan == x);
    SHOW_FLAGS(int, isless(nan, x) + isgreaterequal(x, nan) + islessgreater(nan, x) + isunordered(x, nan));
    SHOW_FLAGS(int, isfinite(nan) + isnormal(nan) + isinf(nan) + fpclassify(nan));
    SHOW_FLAGS(int, signbit(x * LDBL_MAX));
    SHOW_FLAGS(double, sqrt(nan));
}
