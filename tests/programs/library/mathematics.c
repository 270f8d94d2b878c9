#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>

volatile double one = 1, three = 3, zero = 0;

int main(void) {
    int exponent;
    double whole, fraction = frexp(48 * one, &exponent);
    printf("%.17g %.9g %.21Lg\n", sin(one), powf(three, 0.5f), expl(one));
    printf("%g %d %g", fraction, exponent, modf(-3.25 * one, &whole));
    printf(" %g %ld %g %Lg\n", whole, lround(2.5 * one), fma(one, three, 0.5), ldexpl(three, 5000));
    printf("%.21Lg %.21Lg\n", (long double)one / three, fmodl(1e30L, three + 4));

    volatile double invalid = zero / zero, negated = -invalid;
    printf("%f %f %f %f\n", invalid, negated + one, (float)invalid, (float)negated * 2);

    feclearexcept(FE_ALL_EXCEPT);
    errno = 0;
    volatile double result = log(zero);
    printf("%g %d %d\n", result, errno == ERANGE, fetestexcept(FE_ALL_EXCEPT) == FE_DIVBYZERO);

    fesetround(FE_UPWARD);
    volatile double above = one / three, rounded = rint(one / three);
    int mode = fegetround();
    fesetround(FE_TONEAREST);
    printf("%a %g %d\n", above, rounded, mode == FE_UPWARD);
}
