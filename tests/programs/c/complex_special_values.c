// Complex multiplication and division recover infinities and zeros (C17 G.5.1), and avoid needless overflow.
#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

static const double complex constants[] = {
    CMPLX(1, 1) / CMPLX(0, 0),
    CMPLX(INFINITY, NAN) * CMPLX(2, -3),
    CMPLX(1, 2) / CMPLX(INFINITY, INFINITY),
    CMPLX(1, 2) / CMPLX(3, 4),
    CMPLX(1, 2) * CMPLX(3, 4),
};

// The sign of a NaN is unspecified.
static unsigned long hash_part(unsigned long hash, long double part) {
    char text[64];
    snprintf(text, sizeof text, "%La", isnan(part) ? NAN : part);
    for (char *letter = text; *letter; letter++) hash = hash * 31 + *letter;
    return hash;
}

// Every pair of numbers made of these parts.
#define DEFINE_CHECK(name, real, smallest, largest) \
    static void name(void) { \
        static volatile real parts[] = {0, -0.0, -3, 0.7, smallest / 8, largest / 2, -INFINITY, NAN}; \
        unsigned long product_hash = 0, quotient_hash = 0; \
        for (int index = 0; index < 8 * 8 * 8 * 8; index++) { \
            real complex left = __builtin_complex(parts[index & 7], parts[index >> 3 & 7]); \
            real complex right = __builtin_complex(parts[index >> 6 & 7], parts[index >> 9]); \
            real complex product = left * right, quotient = left; \
            quotient /= right; \
            product_hash = hash_part(hash_part(product_hash, __real__ product), __imag__ product); \
            quotient_hash = hash_part(hash_part(quotient_hash, __real__ quotient), __imag__ quotient); \
        } \
        printf("%s: %lx %lx\n", #real, product_hash, quotient_hash); \
    }

DEFINE_CHECK(check_float, float, FLT_MIN, FLT_MAX)
DEFINE_CHECK(check_double, double, DBL_MIN, DBL_MAX)
DEFINE_CHECK(check_long_double, long double, LDBL_MIN, LDBL_MAX)

#define SHOW(expression) printf("%s: %g %g\n", #expression, creal(expression), cimag(expression))

int main(void) {
    volatile double zero = 0, infinity = INFINITY, huge = 1e308;
    for (int index = 0; index < 5; index++) SHOW(constants[index]);
    SHOW(CMPLX(1, -1) / CMPLX(zero, zero));
    SHOW(CMPLX(infinity, NAN) * CMPLX(2, -3));
    SHOW(CMPLX(infinity, infinity) / CMPLX(2, zero));
    SHOW(2 / CMPLX(infinity, infinity));
    SHOW(CMPLX(huge, huge) / CMPLX(huge, huge));
    check_float();
    check_double();
    check_long_double();
}
