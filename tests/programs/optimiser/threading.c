/* Flags that are set on some paths and soon tested, and variables that only some paths set. */
#include <stdio.h>

static volatile int one = 1;

static int as_number(int tag, long raw, double *out) {
    if (tag == 0) { *out = (double)raw; return 1; }
    if (tag == 1) { *out = raw / 4.0; return 1; }
    return 0;
}

static int is_small(long value) { return value > -5 && value < 5; }

static const int *find(const int *table, int count, int key) {
    for (int i = 0; i < count; i++)
        if (table[i] == key) return table + i;
    return NULL;
}

static int kind_of(long value) { return value < 0 ? 0 : value == 0 ? 1 : value & 1 ? 2 : (int)(value % 7); }

int main(void) {
    static const int table[] = { 3, 1, 4, 15, 9, 2, 6 };
    double total = 0;
    long trail = 0;
    for (long i = -20 * one; i < 40; i++) {
        double left, right;
        if (as_number((int)(i & 3), i, &left) && as_number((int)(i >> 2 & 1), i + 1, &right)) total += left * right;

        /* The block that tests the flag also makes a value, and has an effect, that later blocks need. */
        int flag;
        if (i % 3 == 0) flag = 1; else if (i % 5 == 0) flag = 0; else flag = is_small(i);
        long weight = i * 3 + flag;
        trail ^= one;
        if (flag) trail += weight; else trail -= weight / 2;
        trail += weight;

        const int *found = find(table, 7, (int)i);
        if (found) trail += found - table;

        switch (kind_of(i)) {
        case 0: trail += 11; break;
        case 1: trail *= 3; /* falls through */
        case 2: trail -= 7; break;
        default: trail ^= i;
        }
        if (i % 10 == 0) printf("%ld %.2f\n", trail, total);
    }
}
