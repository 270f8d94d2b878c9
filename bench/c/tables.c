/* Dynamic programming and sieving over arrays from malloc. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned seed = 7;

static unsigned next_random(void) {
    seed = seed * 1103515245u + 12345u;
    return seed >> 16;
}

static int least(int a, int b) { return a < b ? a : b; }

static int edit_distance(const char *a, const char *b, int length) {
    int width = length + 1, *cost = malloc(sizeof *cost * width * width);
    for (int i = 0; i <= length; i++)
        cost[i] = cost[i * width] = i;
    for (int i = 1; i <= length; i++) {
        for (int j = 1; j <= length; j++) {
            int change = cost[(i - 1) * width + j - 1] + (a[i - 1] != b[j - 1]);
            cost[i * width + j] = least(change, least(cost[(i - 1) * width + j], cost[i * width + j - 1]) + 1);
        }
    }
    int distance = cost[width * width - 1];
    free(cost);
    return distance;
}

static long fill_knapsack(int items, int capacity) {
    long *best = calloc(capacity + 1, sizeof *best);
    for (int item = 0; item < items; item++) {
        int weight = 1 + next_random() % 300, worth = next_random() % 1000;
        for (int room = capacity; room >= weight; room--)
            if (best[room - weight] + worth > best[room])
                best[room] = best[room - weight] + worth;
    }
    long result = best[capacity];
    free(best);
    return result;
}

static int count_primes(int limit) {
    char *is_composite = calloc(limit + 1, 1);
    int primes = 0;
    for (int n = 2; n <= limit; n++) {
        if (is_composite[n])
            continue;
        primes++;
        for (long multiple = (long)n * n; multiple <= limit; multiple += n)
            is_composite[multiple] = 1;
    }
    free(is_composite);
    return primes;
}

int main(int argc, char **argv) {
    int scale = argc > 1 ? atoi(argv[1]) : 10;
    char a[300], b[300];
    long distances = 0, worth = 0, primes = 0;
    for (int round = 0; round < scale * 10; round++) {
        for (int pair = 0; pair < 8; pair++) {
            for (int i = 0; i < 300; i++)
                a[i] = "ACGT"[next_random() % 4], b[i] = "ACGT"[next_random() % 4];
            distances += edit_distance(a, b, 170 + pair);
        }
        worth += fill_knapsack(200, 8000);
        primes += count_primes(100000 + round);
    }
    printf("distances %ld\nworth %ld\nprimes %ld\n", distances, worth, primes);
    return 0;
}
