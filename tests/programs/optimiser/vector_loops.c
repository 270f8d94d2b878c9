/* Loops that can run in vectors, at every length and overlap that decides whether they may. */
#include <stdint.h>
#include <stdio.h>

#define KERNEL(name, ...) static __attribute__((noinline)) long name(void *a, void *b, int n, int k) { __VA_ARGS__; return 0; }
#define EACH(type) type *to = a, *from = b; for (int i = 0; i < n; i++)

KERNEL(copy_bytes, EACH(uint8_t) to[i] = from[i])
KERNEL(blend, EACH(uint8_t) to[i] = (uint8_t)((to[i] * (256 - k) + from[i] * k + 128) >> 8))
KERNEL(signed_shift, EACH(int8_t) to[i] = (int8_t)((from[i] * 37 - to[i]) >> 5))
KERNEL(clamp, EACH(int16_t) to[i] = from[i] > k ? (int16_t)k : from[i])
KERNEL(upper, EACH(char) to[i] = from[i] >= 'a' && from[i] <= 'z' ? from[i] - 32 : from[i])
KERNEL(neighbours, EACH(uint32_t) to[i] = from[i] + (from[i + 1] >> (k & 7)) - to[i + 2])
KERNEL(ramp, EACH(uint16_t) to[i] = (uint16_t)(i * k + from[0]))
KERNEL(widen, uint32_t *to = a; int8_t *from = b; for (int i = 0; i < n; i++) to[i] += (uint32_t)from[i])
KERNEL(narrow, uint8_t *to = a; uint32_t *from = b; for (int i = 0; i < n; i++) to[i] = (uint8_t)(from[i] >> 11))
KERNEL(longs, EACH(uint64_t) to[i] = (to[i] ^ from[i]) << 3)
KERNEL(sum, unsigned s = k; EACH(uint8_t) s += to[i] * from[i]; return s)
KERNEL(count, int c = 0; EACH(int32_t) if (to[i] < from[i]) c++; return c)
KERNEL(largest, int m = k; EACH(int32_t) m = from[i] > m ? from[i] : m; (void)to; return m)
KERNEL(least, uint32_t m = -1; EACH(uint32_t) if (to[i] < m) m = to[i]; (void)from; return m)
KERNEL(parity, uint16_t x = 1; EACH(uint16_t) x ^= from[i]; (void)to; return x)
KERNEL(running, uint32_t s = 0; EACH(uint32_t) to[i] = s += from[i])
KERNEL(pointers, for (uint32_t *p = a, *q = b, *end = p + n; p != end;) *p++ = *q++ * 3)
KERNEL(downward, uint8_t *p = a, *q = b; while (n-- > 0) *p++ += *q++)
KERNEL(wrapping, uint8_t *to = a, *from = b, j = 240; for (int i = 0; i < n; i++) to[i] = from[j++])
KERNEL(floats, float *to = a; int *from = b; for (int i = 0; i < n; i++) to[i] = (float)from[i] * 0.5f + (float)i)

static long (*const kernels[])(void *, void *, int, int) = {
    copy_bytes, blend, signed_shift, clamp, upper, neighbours, ramp, widen, narrow, longs,
    sum, count, largest, least, parity, running, pointers, downward, wrapping, floats,
};

int main(void) {
    static const int lengths[] = {0, 1, 4, 5, 8, 9, 16, 17, 33, 50}, gaps[] = {-64, -16, -8, 0, 8, 16, 24, 32, 64, 448};
    static uint64_t memory[128];
    for (unsigned kernel = 0; kernel < sizeof kernels / sizeof *kernels; kernel++) {
        uint64_t hash = 0, seed = kernel;
        for (int round = 0; round < 100; round++) {
            for (int i = 0; i < 128; i++)
                memory[i] = seed = seed * 6364136223846793005u + 1442695040888963407u;
            char *from = (char *)memory + 64;
            hash = hash * 31 + (uint64_t)kernels[kernel](from + gaps[round / 10], from, lengths[round % 10], round);
            for (int i = 0; i < 128; i++)
                hash = (hash ^ memory[i] ^ hash >> 29) * 1099511628211u;
        }
        printf("%u %016lx\n", kernel, (unsigned long)hash);
    }
    return 0;
}
