#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static struct {
    sigjmp_buf place;
    long after;
} saved = {.after = 77};

static void on_signal(int number) { printf("signal %d\n", number); }
static void escape(int number) { siglongjmp(saved.place, number); }
static void first(void) { puts("registered first"); }
static void second(void) { puts("registered second"); }
__attribute__((constructor)) static void before(void) { puts("constructor"); }
__attribute__((destructor)) static void after(void) { puts("destructor"); }

int main(void) {
    atexit(first);
    atexit(second);
    signal(SIGUSR1, on_signal);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGUSR1);
    puts("blocked");
    sigprocmask(SIG_UNBLOCK, &set, NULL);

    signal(SIGUSR2, escape);
    for (volatile int round = 0; round < 2; round++) {
        if (!sigsetjmp(saved.place, 1)) raise(SIGUSR2);
        else printf("escaped %ld\n", saved.after);
    }
    exit(0);
}
