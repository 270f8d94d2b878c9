#include <signal.h>
#include <stdlib.h>
static int *volatile null_pointer;
static int compare_values(const void *left, const void *right) { return *null_pointer; }
static void sort_values(int number) { int values[8] = {0}; qsort(values, 8, sizeof *values, compare_values); }

int main(void) {
    signal(SIGUSR1, sort_values);
    raise(SIGUSR1);
    return 0;
}
