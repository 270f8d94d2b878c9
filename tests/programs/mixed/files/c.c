#include <stdio.h>

extern int COMMON_COUNT;

int show_count(void) {
    printf("%d calls\n", COMMON_COUNT);
    return 0;
}
