/* A crash inside the C library is traced back to the program's call. */
#include <stdio.h>

int main(int argc, char **argv) {
    fprintf((FILE *)argv[argc], "%d\n", argc);
}
