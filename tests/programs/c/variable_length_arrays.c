#include <alloca.h>
#include <stdio.h>

static long trace(int rows, int columns, long grid[rows][columns++]) {
    long sum = 0;
    for (int i = 0; i < rows; i++) sum += grid[i][i];
    return sum * 1000 + sizeof *grid + columns;
}

static void keep(int n) {
    int *kept[3];
    for (int i = 0; i < 3; i++) {
        volatile int scratch[n];
        scratch[0] = i;
        *(kept[i] = alloca(sizeof(int))) = scratch[0];
    }
    printf("%d%d%d\n", *kept[0], *kept[1], *kept[2]);
}

int main(void) {
    int n = 3;
    typedef long row[n++];
    row grid[n];
    n = 100;
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 3; j++) grid[i][j] = i * 3 + j;
    row *cursor = grid;
    cursor += 2;
    printf("%zu %zu %ld %td %ld\n", sizeof(row), sizeof grid, (*cursor++)[1], &grid[1] - grid, trace(3, 3, grid));
    size_t size = sizeof(char[n++][2]);
    printf("%zu %d %ld\n", size, n, ((long (*)[n - 99])grid)[2][1]);

    /* Each way out of the scope must give the space back, or these loops would use 100 GB. */
    int rounds = 0;
again:;
    volatile char outer[n * 10000];
    outer[rounds] = 1;
    for (int i = 0; i < 3; i++) {
        volatile char inner[n * 10000];
        inner[i] = 1;
        if (i == 0) continue;
        if (i == 2) break;
    }
    if (++rounds < 25000) goto again;
    printf("%d\n", rounds);
    keep(1000);
}
