#include <stdio.h>

int bump(void), never_called(int *);
int step = 5, merged;

int main(int argc, char **argv) {
    puts("main starts");
    bump();
    bump();
    int count = bump();
    printf("%d %d\n", count, merged);
    return argc > 1 ? never_called(0) + 1 : 0;
}
