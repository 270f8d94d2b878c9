/* What the optimiser may and may not assume about memory. */
#include <stdio.h>
#include <string.h>

static int hidden, counted, exposed, cells[8];
static int *volatile route = &exposed;

static __attribute__((noinline)) void count(void) { counted++; }
static __attribute__((noinline)) void count_twice(void) { count(), count(); }
static __attribute__((noinline)) int through(int *p, int *q, int n) {
    for (int i = 0; i < n; i++)
        *p += *q;
    return *p;
}
static __attribute__((noinline)) int never_reads(int *p, int n, int divisor) {
    int sum = 0;
    for (int i = 0; i < n; i++)
        if (divisor)
            sum += *p / divisor;
    return sum;
}

/* The distance between two addresses points into neither. */
static char line[8] = "ab:cdef", marks[8];
static __attribute__((noinline)) int mark_distance(char *inside, char *out) {
    char *end = line + 7;
    marks[5] = 1;
    marks[end - inside] = 2;
    int direct = marks[5];
    cells[0] = 0;
    out[end - inside - 5] = 3;
    return direct * 10 + cells[0];
}

typedef union { unsigned long word; unsigned char bytes[8]; float halves[2]; double real; } Pun;
typedef struct { char tag; short small; int medium; double large; } Mixed;

static Mixed change(Mixed m) { return m.small = -2, m.large *= 2, m; }

static unsigned long factorial_sum(unsigned long n) { return n ? n * n + factorial_sum(n - 1) : 7; }
static int greatest_divisor(int a, int b) { return b ? greatest_divisor(b, a % b) : a; }

int main(int argc, char **argv) {
    (void)argv;
    int local = 1, *maybe = argc ? &local : &cells[1];
    for (int i = 0; i < 5; i++) {
        hidden += counted + exposed + local + cells[2];
        count_twice();
        *route += 2;
        *maybe += 3;
        cells[i] = hidden;
    }
    printf("%d %d %d %d\n", hidden, counted, exposed, local);
    printf("%d %d\n", through(&local, &local, 4), never_reads(NULL, 9, argc - 1));

    printf("%d\n", mark_distance(strchr(line, ':'), (char *)cells));

    Pun pun = {.halves = {1.5f, (float)argc}};
    pun.bytes[1] = 0x55;
    Pun copy = pun;
    memmove(copy.bytes + 1, copy.bytes, 5);
    printf("%lx %lx %a\n", pun.word, copy.word, copy.real);

    Mixed before = {'x', 1, argc, 0.25}, after = change(before);
    printf("%d %d %c %d %g\n", before.small, after.small, after.tag, after.medium, after.large);
    printf("%lu %d\n", factorial_sum(999 + argc), greatest_divisor(1071 * argc, 462));
    return 0;
}
