/* Changes the rules under a loop that has run long enough to be translated. */
#include <fenv.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, ROUNDS = 2000000 };
static jmp_buf escape;
static volatile double one = 1, sink;
static volatile long never = -1;

static char *pages(int count, int access) { return mmap(0, count * PAGE, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

__attribute__((noinline)) static void fill(char *start, long step) {
    for (long round = 0; round < ROUNDS; round++) *(volatile long *)(start + round / (ROUNDS / 2) * step) = round; /* store */
}

__attribute__((noinline)) static long descend(long depth, int jumps) {
    if (depth == 0 && jumps) longjmp(escape, 1);
    return depth == 0 ? 0 : (descend(depth - 1, jumps) ^ 1) + 2;
}

int main(int argc, char **argv) {
    char *memory = pages(2, PROT_READ | PROT_WRITE);
    fill(memory, PAGE - 3);
    if (!strcmp(argv[1], "protect")) mprotect(memory + PAGE, PAGE, PROT_READ), fill(memory, PAGE - 3);
    if (!strcmp(argv[1], "unmap")) munmap(memory + PAGE, PAGE), fill(memory, PAGE);
    if (!strcmp(argv[1], "alias")) fill(memory, 1L << 35);
    if (!strcmp(argv[1], "wrap")) fill(memory, -4 - (long)memory);
    if (!strcmp(argv[1], "overflow")) descend(never, 0);
    if (!strcmp(argv[1], "calls")) {
        static long total;
        for (int round = 0; round < 20; round++) total += descend(100000, 0);
        while (total < 4100000)
            if (setjmp(escape)) total++; else descend(30, 1);
        printf("%ld\n", total);
    }
    if (!strcmp(argv[1], "rewrite")) {
        unsigned *code = (unsigned *)pages(1, PROT_READ | PROT_WRITE | PROT_EXEC);
        long total = 0;
        for (unsigned step = 1; step <= 3; step++) {
            /* addi a0, a0, step; ret; and then fence.i; ret */
            memcpy(code, (unsigned[]){0x50513 | step << 20, 0x8067, 0x100f, 0x8067}, 16);
            ((void (*)(void))(code + 2))();
            for (int round = 0; round < ROUNDS; round++) total = ((long (*)(long))code)(total);
        }
        printf("%ld\n", total);
    }
    if (!strcmp(argv[1], "rounding"))
        for (int pass = 0; pass < 2; pass++) {
            fesetround(pass ? FE_UPWARD : FE_TONEAREST);
            for (int round = 0; round < ROUNDS; round++) sink = one / (one + 2);
            printf("%a\n", sink);
        }
}
