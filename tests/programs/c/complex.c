#include <complex.h>
#include <math.h>
#include <stdio.h>

#define SHOW(z) printf("%s = %g%+gi, %zu bytes\n", #z, (double)__real__(z), (double)__imag__(z), sizeof(z))

static double complex constant = (1 + 2 * I) * (3 - I) / 2;
static float complex halve(float complex z) { return z / 2; }
static long double complex square(long double complex z) { return z * z; }

int main(void) {
    volatile double three = 3;
    double complex a = three + 4 * I, b = CMPLX(1, -2), huge = CMPLX(1e300, 1e300);
    _Complex int whole = 7 + 3i;
    SHOW(constant); SHOW(a + b); SHOW(a - 1); SHOW(1 - a); SHOW(a * b); SHOW(a / b); SHOW(5 / a); SHOW(-a); SHOW(~a);
    SHOW(huge / huge); SHOW(CMPLX(INFINITY, 1) * 2); SHOW(halve(a)); SHOW(square(b)); SHOW(conj(b)); SHOW(whole * whole);
    a *= a;
    __imag__ b = 0;
    double complex old = b++;
    printf("%g %g %g %d %d %d %d\n", creal(a), cimag(a), (double)old, b == 2, a != a, !(0 * I), (_Bool)I);
}
