/* For gcc: a digest of the results and flags of each floating-point instruction, on awkward operands. */
#include <stdio.h>

typedef unsigned long word;

static word next(void) {
    static word state = 1;
    return state ^= state << 13, state ^= state >> 7, state ^= state << 17;
}

static word operand(int exponent_bits, int fraction_bits) {
    word top = (1ul << exponent_bits) - 1, all = (1ul << fraction_bits) - 1, small = next() % 3;
    word exponents[] = {0, top, small, top - small, top / 2 + small - 1, top / 2 + next() % 66, top / 2 - 126 - next() % 26, next()};
    word fractions[] = {0, all - small, small, next() << next() % fraction_bits, next(), next()};
    word bits = ((next() & 1) << exponent_bits | (exponents[next() % 8] & top)) << fraction_bits | (fractions[next() % 6] & all);
    return fraction_bits == 23 && next() % 50 ? bits | -1ul << 32 : bits;
}

#define TRY(code)                                                                                          \
    for (word mode = 0, digest = 0; mode < 5; printf("%s %lu %lx\n", code, mode++, digest))                \
        for (int round = 0; round < 2000; round++) {                                                       \
            word a = OPERAND, b = OPERAND, c = OPERAND, result, flags;                                     \
            __asm__ volatile("fmv.d.x ft0,%2; fmv.d.x ft1,%3; fmv.d.x ft2,%4; fscsr %5;" code "; frflags %1" \
                             : "=&r"(result), "=&r"(flags)                                                 \
                             : "r"(a), "r"(b), "r"(c), "r"(mode << 5)                                      \
                             : "ft0", "ft1", "ft2");                                                       \
            digest = (digest * 1000003 + result) * 31 + flags, digest ^= digest >> 29;                     \
        }

#define FLOAT(code) TRY(code "; fmv.x.d %0,ft0")
#define BINARY(name) FLOAT(name "." P " ft0,ft0,ft1")
#define FUSED(name) FLOAT(name "." P " ft0,ft0,ft1,ft2")
#define COMPARE(name) TRY(name "." P " %0,ft0,ft1")
#define INTEGER(kind) TRY("fcvt." kind "." P " %0,ft0") TRY("fcvt." kind "." P " %0,ft0,rtz") FLOAT("fcvt." P "." kind " ft0,%2")
#define ALL                                                                                                \
    BINARY("fadd") BINARY("fsub") BINARY("fmul") BINARY("fdiv") BINARY("fmin") BINARY("fmax") BINARY("fsgnj") \
    BINARY("fsgnjn") BINARY("fsgnjx") FUSED("fmadd") FUSED("fmsub") FUSED("fnmadd") FUSED("fnmsub")        \
    COMPARE("feq") COMPARE("flt") COMPARE("fle") INTEGER("w") INTEGER("wu") INTEGER("l") INTEGER("lu")     \
    FLOAT("fsqrt." P " ft0,ft0") TRY("fclass." P " %0,ft0")

int main(void) {
#define P "s"
#define OPERAND operand(8, 23)
    ALL FLOAT("fcvt.d.s ft0,ft0")
#undef P
#undef OPERAND
#define P "d"
#define OPERAND operand(11, 52)
    ALL FLOAT("fcvt.s.d ft0,ft0")
}
