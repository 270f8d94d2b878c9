#include <stdio.h>

count;
static total = 2;

double scale(value, factor, name, extra)
    char *name;
    float factor;
    register char value;
{
    printf("%s %d\n", name, extra);
    return value * factor;
}

main() {
    auto n = 3;
    printf("%g\n", scale(300, 1.5, "scaled", later(n)));
    printf("%d\n", (int)strlen("four") + count + total);
    return 0;
}

later(n) { return n + 1; }
