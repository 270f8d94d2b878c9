#include <complex.h>
#include <stddef.h>

typedef struct node { int key; struct node *next; unsigned low : 3; signed high : 9; union { char tag; short wide; }; } node;
enum colour { RED, GREEN = 5, BLUE = -1 };
struct late *forward;
struct late { long values[3]; } late = {{1, 2, 3}};

node last = {7, NULL, 5, -100, {'x'}};
const char *const names[] = {"one", "two"};
static double grid[2][2] = {{0.5, 1}, {2, 4}};
_Thread_local int mine = 11;
int common;

static long inner(struct late copy, node small, enum colour colour, int count) {
    static int calls = 40;
    int squares[count];
    _Alignas(64) long double precise = 2.5L;
    double complex root = 1 + 2 * I;
    _Bool flag = 1;
    for (int i = 0; i < count; i++) squares[i] = i * i;
    for (int i = 9; i < 10; i++) {
        char count = 'c';
        calls += i + count + flag; /* stop */
    }
    return copy.values[2] + small.key + colour + squares[1] + precise + creal(root) + grid[1][1] + mine;
}

int main(void) {
    long (*chosen)(struct late, node, enum colour, int) = inner;
    forward = &late, common = 3;
    return chosen(late, last, BLUE, 4) != 28;
}
