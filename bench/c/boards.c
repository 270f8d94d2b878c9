/* Backtracking and permutations: queens on a board, and flips of a stack of pancakes. */
#include <stdio.h>
#include <stdlib.h>

static int column_of[16];

static int is_safe(int row, int column) {
    for (int earlier = 0; earlier < row; earlier++) {
        int apart = column_of[earlier] - column;
        if (apart == 0 || abs(apart) == row - earlier)
            return 0;
    }
    return 1;
}

static long place_queens(int row, int size) {
    if (row == size)
        return 1;
    long ways = 0;
    for (int column = 0; column < size; column++) {
        if (is_safe(row, column)) {
            column_of[row] = column;
            ways += place_queens(row + 1, size);
        }
    }
    return ways;
}

static int flips_to_sort(const int *order, int size) {
    int stack[16], flips = 0;
    for (int i = 0; i < size; i++)
        stack[i] = order[i];
    for (; stack[0] != 0; flips++) {
        for (int low = 0, high = stack[0]; low < high; low++, high--) {
            int top = stack[low];
            stack[low] = stack[high];
            stack[high] = top;
        }
    }
    return flips;
}

static long total_flips(int size) {
    int order[16], turns[16] = {0};
    long total = 0;
    for (int i = 0; i < size; i++)
        order[i] = i;
    for (int level = 1; level < size;) {
        if (turns[level] == level) {
            turns[level++] = 0;
            continue;
        }
        int other = level % 2 ? turns[level] : 0, held = order[other];
        order[other] = order[level];
        order[level] = held;
        turns[level]++;
        level = 1;
        total += flips_to_sort(order, size);
    }
    return total;
}

int main(int argc, char **argv) {
    int scale = argc > 1 ? atoi(argv[1]) : 10;
    long ways = 0, flips = 0;
    for (int round = 0; round < scale; round++) {
        ways += place_queens(0, 10 - round % 2) + place_queens(0, 9 + round % 2);
        flips += total_flips(9 - (round + 1) % 100 / 99);
    }
    printf("queens %ld\nflips %ld\n", ways, flips);
    return 0;
}
