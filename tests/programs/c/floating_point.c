#include <float.h>
#include <math.h>
#include <stdio.h>

static const double folded = 0.1f + 0.2, tiny = DBL_TRUE_MIN, huge = 1e308 * 10;
static const long double third = 1.0L / 3;

int main(void) {
    volatile float f = 16777216;
    volatile double zero = 0, half = 0.5;
    volatile unsigned long top = 0xfffffffffffff800;
    printf("%a %a %f %.20Lf\n", folded, tiny, huge, third);
    printf("%.1f %.1f %a %a\n", f + 1, f + 1.0, 0x1.8p-1f, 1.00000005960464477540f);
    printf("%.0f %lu %d %u\n", (double)top, (unsigned long)(double)top, (int)(half - 3), (unsigned)(half + 4e9));
    double nan = zero / zero;
    printf("%d %d %d %d %d\n", nan == nan, nan != nan, nan < 1, !nan, nan ? 1 : 0);
    printf("%g %g %d\n", -zero, 1 / -zero, signbit(-zero) != 0);
    printf("%d %d %d %d\n", !!isnan(nan), !!isinf(huge), !!isnormal(tiny), fpclassify(tiny) == FP_SUBNORMAL);
    printf("%d %d %d\n", isunordered(nan, 1), isless(half, 1), islessgreater(nan, half));
    printf("%d %d %d\n", __builtin_isinf_sign(-huge), __builtin_isfinite(third), __builtin_fpclassify(0, 1, 2, 3, 4, zero));
    long double sum = 0;
    for (int i = 0; i < 10; i++) sum += third * i;
    printf("%.18Lf %d %ld %g %g\n", sum, LDBL_MAX > DBL_MAX, (long)(sum * 1e17L), fabs(-half), sqrt(half * 8));
}
