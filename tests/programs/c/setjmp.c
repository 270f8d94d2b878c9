#include <setjmp.h>
#include <stdio.h>

static jmp_buf target;

static void fail(int depth) {
    volatile char scratch[depth + 1];
    scratch[depth] = depth;
    if (depth == 0) longjmp(target, 0);
    fail(depth - 1);
}

int main(void) {
    volatile int attempts = 0;
    int unchanged = 42;
    switch (setjmp(target)) {
    case 0: puts("direct"); break;
    case 1: printf("attempt %d\n", attempts); break;
    }
    if (++attempts < 3) fail(attempts * 5);
    printf("%d\n", unchanged);
}
