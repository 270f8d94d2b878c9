/* A large function, called again and again after one of its loops has been compiled, and then hot in another. */
#include <stdio.h>

#define STEP(n) case n: state = state * (2 * (n) + 3) + (state >> (n) % 13) + (n); break;
#define STEPS4(n) STEP(4 * (n)) STEP(4 * (n) + 1) STEP(4 * (n) + 2) STEP(4 * (n) + 3)
#define STEPS16(n) STEPS4(4 * (n)) STEPS4(4 * (n) + 1) STEPS4(4 * (n) + 2) STEPS4(4 * (n) + 3)
#define STEPS64(n) STEPS16(4 * (n)) STEPS16(4 * (n) + 1) STEPS16(4 * (n) + 2) STEPS16(4 * (n) + 3)
#define STEPS256(n) STEPS64(4 * (n)) STEPS64(4 * (n) + 1) STEPS64(4 * (n) + 2) STEPS64(4 * (n) + 3)

static unsigned run(unsigned state, int warm_ups, int steps) {
    for (int i = 0; i < warm_ups; i++)
        state = state * 5 + 1;
    for (int i = 0; i < steps; i++)
        switch (state >> 9 & 1023) { STEPS256(0) STEPS256(1) STEPS256(2) STEPS256(3) }
    return state;
}

int main(void) {
    unsigned state = 1;
    for (int call = 0; call < 8; call++)
        state = run(state, 2, 10);
    printf("%u\n", state = run(state, 2, 400000));
    for (int call = 0; call < 100; call++)
        state = run(state, call % 3, call);
    printf("%u\n", state);
    printf("%u\n", state = run(state, 400000, 5));
    for (int call = 0; call < 30000; call++)
        state = run(state, 1, 2);
    printf("%u\n", state);
}
