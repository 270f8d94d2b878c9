/* The C library calls back into the program: comparisons, threads, signal handlers, coroutines and exit handlers. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static jmp_buf out_of_sort;
static sigjmp_buf out_of_handler;
static _Thread_local long own = 5;
static ucontext_t caller, coroutine;
static int yielded;

static int give_up(const void *a, const void *b) { longjmp(out_of_sort, *(const int *)a + *(const int *)b); }
static void on_signal(int number) { siglongjmp(out_of_handler, number); }
static void farewell(void) { printf("farewell %ld\n", own); }
static int first_called_late(void) { return errno; }

static void *work(void *limit) {
    for (long i = 0; i < (long)limit; i++)
        own += i;
    pthread_exit((void *)own);
}

static void count_up(void) {
    for (int i = 1;; i++) {
        yielded = i * i;
        swapcontext(&coroutine, &caller);
    }
}

static int use_large_frame(int depth) {
    volatile char block[70000];
    block[0] = block[sizeof block - 1] = (char)depth;
    return depth ? use_large_frame(depth - 1) + block[0] : block[sizeof block - 1];
}

int main(void) {
    int pair[] = {3, 4}, code = setjmp(out_of_sort);
    if (!code)
        qsort(pair, 2, sizeof *pair, give_up);
    printf("left qsort with %d\n", code);

    signal(SIGUSR1, on_signal);
    for (volatile int round = 0; round < 2; round++)
        if (sigsetjmp(out_of_handler, 1) == SIGUSR1)
            printf("left handler %d\n", round);
        else
            raise(SIGUSR1);

    pthread_t threads[3];
    for (long i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, work, (void *)(100000 * (i + 1)));
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_join(threads[i], &result);
        printf("thread %ld\n", (long)result);
    }

    static char stack[32768];
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&coroutine, count_up, 0);
    for (int i = 0; i < 3; i++) {
        swapcontext(&caller, &coroutine);
        printf("yielded %d\n", yielded);
    }

    int (*volatile late)(void) = first_called_late, status;
    errno = 77;
    printf("errno %d, frames %d\n", late(), use_large_frame(9));
    fflush(stdout);
    if (fork() == 0)
        _exit(use_large_frame(3));
    wait(&status);
    printf("child %d\n", WEXITSTATUS(status));
    return atexit(farewell);
}
