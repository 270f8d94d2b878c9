#include <stdio.h>

typedef int T;
typedef long U;
struct T { T T; U : 2; const T U; };
int shadowed = 1;

static int takes_function(int(T), T T) { return T; }
static T (*returns_function(U T))(T) { printf("%zu ", sizeof T); return 0; }
static int same(int n) { return n; }
int (*const table[2])(int) = { same, *&*same };

int main(void) {
    T * pointer = 0;
    {
        T T = sizeof T, U = 3;
        printf("%d ", T * U);
    }
    T after = 2;
    for (int T = 0; T < 1; T++)
        if (T) after = 9;
    T again = 3;
    {
        enum { U = sizeof(U) };
        printf("%d ", (U) - 1);
    }
    if (sizeof(enum { T = 5 })) printf("%d ", T);
    T last = (T) - 1;
    goto T;
T:  {
        int shadowed = 2;
        struct T;
        struct user { struct T *inner; };
        struct T { char only; };
        { extern int shadowed; printf("%d %zu ", shadowed, sizeof *((struct user *)0)->inner); }
        printf("%d ", shadowed);
    }
    returns_function(0);
    printf("%d %d %d %d %d %d\n", !pointer, after, again, last, takes_function(same, 6), 1[table](7));
}
