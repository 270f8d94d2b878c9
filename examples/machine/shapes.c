/* Function pointers and initialised pointers: the words that a loader has to get right. */
#include <stdio.h>

static double square(double side) { return side * side; }
static double circle(double radius) { return 3.14159265358979 * radius * radius; }

struct shape {
    const char *name;
    double (*area)(double);
};

struct shape shapes[] = {{"square", square}, {"circle", circle}};
double totals[2];
double *last_total = &totals[1];

int main(void) {
    for (int size = 1; size <= 3; size++)
        for (int kind = 0; kind < 2; kind++)
            totals[kind] += shapes[kind].area(size);
    printf("%s %.2f\n", shapes[0].name, totals[0]);
    printf("%s %.2f\n", shapes[1].name, *last_total);
    return 0;
}
