// An exact conversion raises no exception, and gives the same value in every rounding mode.
#include <fenv.h>
#include <math.h>
#include <stdio.h>

typedef unsigned long ulong;
typedef long double ldouble;
typedef __int128 wide;
typedef unsigned __int128 uwide;

static const int rounding_modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD, FE_TOWARDZERO};
static int conversion_count;

#define DEFINE_CHECK(integer, real) \
    static void check_##integer##_##real(integer value, long double expected) { \
        volatile integer source = value, restored; \
        volatile real converted; \
        for (int index = 0; index < 4; index++, conversion_count += 2) { \
            fesetround(rounding_modes[index]); \
            feclearexcept(FE_ALL_EXCEPT); \
            converted = source; \
            restored = converted; \
            int flags = fetestexcept(FE_ALL_EXCEPT); \
            fesetround(FE_TONEAREST); \
            if (flags || converted != expected || !signbit(converted) != !signbit(expected) || restored != value) \
                printf(#integer " %La, " #real ", mode %d: %La, flags %#x\n", expected, index, (ldouble)converted, flags); \
        } \
    }

// Zero, and 1 and 1.5 times each power of two in range, with either sign.
#define DEFINE_CHECKS(integer) \
    DEFINE_CHECK(integer, float) \
    DEFINE_CHECK(integer, double) \
    DEFINE_CHECK(integer, ldouble) \
    static void check_value_##integer(integer value, long double expected) { \
        check_##integer##_float(value, expected); \
        check_##integer##_double(value, expected); \
        check_##integer##_ldouble(value, expected); \
    } \
    static void check_##integer(void) { \
        int is_signed = (integer)-1 < 0, width = 8 * sizeof(integer) - is_signed; \
        long double power = 1; \
        check_value_##integer(0, 0); \
        for (int shift = 0; shift < width; shift++, power *= 2) { \
            check_value_##integer((integer)1 << shift, power); \
            if (shift + 1 < width) check_value_##integer((integer)3 << shift, 3 * power); \
            if (is_signed) check_value_##integer((uwide)-2 << shift, -2 * power); \
        } \
    }

DEFINE_CHECKS(int)
DEFINE_CHECKS(unsigned)
DEFINE_CHECKS(long)
DEFINE_CHECKS(ulong)
DEFINE_CHECKS(wide)
DEFINE_CHECKS(uwide)

int main(void) {
    check_int(), check_unsigned(), check_long(), check_ulong(), check_wide(), check_uwide();
    printf("%d conversions\n", conversion_count);
}
