/* Prints its arguments and copies its input. The first argument is its return code. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    for (int at = 1; at < argc; at++) printf("[%s]", argv[at]);
    puts("");
    for (int character; (character = getchar()) != EOF;) putchar(character);
    return argc > 1 ? atoi(argv[1]) : 0;
}
