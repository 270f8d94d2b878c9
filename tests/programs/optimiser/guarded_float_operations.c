// A floating-point operation that the program skips raises no exception, though its operands are loop-invariant.
#include <fenv.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>

#define NOINLINE __attribute__((noinline))

static volatile double zero = 0, huge = 1e300, negative = -1, sink;
static volatile int never = 0, iteration_count = 200000;
static jmp_buf jump_buffer;

// Integers whose bits are signalling NaNs, which even a quiet comparison traps on.
static struct { int is_float; union { float real; int integer; }; } cells[64];
static int tags[64], results[64];
static union { float reals[64]; int integers[64]; } payloads;

NOINLINE static void require_nonzero(double value) {
    if (value == 0) longjmp(jump_buffer, 1);
}

#define DEFINE_LOOP(name, ...) \
    NOINLINE static double name(double x, int guard, int count) { \
        double sum = 0; \
        for (int index = 0; index < count; index++) { __VA_ARGS__; } \
        return sum; \
    }

DEFINE_LOOP(divide, if (x != 0) sum += 1 / x; sum += 1)
DEFINE_LOOP(multiply, if (index < guard) sum += x * x)
DEFINE_LOOP(add, sum += index < guard ? x + 1 : 1)
DEFINE_LOOP(narrow, if (index < guard) sum += (float)x)
DEFINE_LOOP(convert_to_int, if (x < 1e9) sum += (int)x)
DEFINE_LOOP(convert_to_unsigned, if (x < 1e9) sum += (unsigned long)x)
DEFINE_LOOP(convert_from_long, if (index < guard) sum += (float)(count * 1001L + 1))
DEFINE_LOOP(take_root, if (x >= 0) sum += sqrt(x))
DEFINE_LOOP(divide_after_break, if (index >= guard) break; sum += 1 / x)
DEFINE_LOOP(divide_after_continue, if (index >= guard) continue; sum += 1 / x)
DEFINE_LOOP(divide_after_call, require_nonzero(x); sum += 1 / x)
DEFINE_LOOP(divide_in_inner_loop, for (int inner = 0; inner < guard; inner++) sum += 1 / x)
DEFINE_LOOP(divide_long_double, if (x != 0) sum += 1.0L / x)

NOINLINE static double compare_tagged(double x, int guard, int count) {
    int positive_count = 0;
    for (int index = 0; index < count; index++) {
        float real = cells[index % 64].real;
        positive_count += cells[index % 64].is_float ? real > 0 : 0;
    }
    return positive_count;
}

NOINLINE static double compare_lanes(double x, int guard, int count) {
    for (int repetition = 0; repetition < count / 64; repetition++) {
        for (int index = 0; index < 64; index++) {
            float real = payloads.reals[index];
            results[index] = tags[index] ? real > 0 : 2;
        }
    }
    return results[5];
}

#define CHECK(function, argument) \
    do { \
        feclearexcept(FE_ALL_EXCEPT); \
        if (setjmp(jump_buffer) == 0) sink = function(argument, never, iteration_count); \
        printf("%s: flags %d\n", #function, fetestexcept(FE_ALL_EXCEPT)); \
    } while (0)

int main(void) {
    for (int index = 0; index < 64; index++) cells[index].integer = payloads.integers[index] = 0x7f800001 + never;
    cells[0].is_float = tags[0] = never;
    CHECK(divide, zero);
    CHECK(multiply, huge);
    CHECK(add, huge);
    CHECK(narrow, huge);
    CHECK(convert_to_int, huge);
    CHECK(convert_to_unsigned, huge);
    CHECK(convert_from_long, zero);
    CHECK(take_root, negative);
    CHECK(divide_after_break, zero);
    CHECK(divide_after_continue, zero);
    CHECK(divide_after_call, zero);
    CHECK(divide_in_inner_loop, zero);
    CHECK(divide_long_double, zero);
    CHECK(compare_tagged, zero);
    CHECK(compare_lanes, zero);
}
