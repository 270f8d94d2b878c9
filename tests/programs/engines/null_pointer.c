/* A crash names its cause and the calls that led to it. */
#include <stdio.h>

static __attribute__((noinline)) int second(int *pair) {
    return pair[1];
}

int main(int argc, char **argv) {
    int found = second((int *)argv[argc]);
    printf("%d\n", found);
}
