/* Loops that get hot while they run, with every kind of state that compiled code must take over. */
#include <stdio.h>
#include <string.h>

typedef struct { double x, y, z; } Vector;

static int table[64];
static long *remembered;

static Vector add(Vector a, Vector b) { return (Vector){a.x + b.x, a.y + b.y, a.z + b.z}; }
static __attribute__((noinline)) void bump(void) { ++*remembered; }

static Vector walk(int steps, Vector step) {
    Vector at = {0, 0, 0};
    for (int i = 0; i < steps; i++)
        at = add(at, step);
    return at;
}

static long double series(int terms) {
    long double sum = 0;
    __int128 wide = 1;
    for (int i = 1; i <= terms; i++) {
        sum += 1.0L / i;
        wide = wide * 3 % (((__int128)1 << 100) - 3);
    }
    return sum + (int)(wide >> 90);
}

static unsigned nest(int size) {
    unsigned local[40] = {0}, *cursor = local, total = 0;
    char large[9000], sized[size];
    memset(large, 1, sizeof large);
    memset(sized, 2, sizeof sized);
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 4; j++) {
            for (int k = 0; k < 90000; k++) {
                cursor[k % 7] += (unsigned)(i ^ k) + large[k % 9000]++ + sized[k % size];
                table[k & 63] ^= j;
            }
            total = total * 31 + local[j + 3];
            cursor++;
        }
    return total;
}

static unsigned tangle(unsigned n) {
    unsigned total = 0;
    if (n & 1)
        goto odd;
even:
    total += n;
odd:
    total ^= total << 3;
    if (--n)
        goto even;
    return total;
}

int main(void) {
    long count = 0;
    remembered = &count;
    for (int i = 0; i < 200000; i++) {
        bump();
        count += count & 1;
    }
    Vector end = walk(300000, (Vector){0.5, 0.25, 2});
    printf("%ld %g %g %g\n", count, end.x, end.y, end.z);
    printf("%.10Lf %u %u\n", series(100000), nest(11), tangle(300001));
    return 0;
}
