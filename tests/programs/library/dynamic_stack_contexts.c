// Variable-length arrays in signal handlers, under a stream of signals, in coroutines and in threads that exit.
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>

static volatile int array_length = 3000;
static volatile sig_atomic_t signal_count;
static ucontext_t main_context, coroutine_context;
static char coroutine_stack[256 << 10];

static void handle_timer(int signal_number) {
    volatile char array[array_length + signal_count];
    for (size_t index = 0; index < sizeof array; index += 8) array[index] = signal_number;
    signal_count++;
}

// Each signal overwrites what lies below the stack pointer, wherever in an allocation or a release it arrives.
static int count_corruptions_under_signals(void) {
    struct itimerval timer = {.it_interval.tv_usec = 200, .it_value.tv_usec = 200};
    int corruption_count = 0;
    signal(SIGALRM, handle_timer);
    setitimer(ITIMER_REAL, &timer, NULL);
    for (unsigned iteration = 0; signal_count < 1000; iteration++) {
        volatile double before = iteration;
        double live = before;
        {
            volatile char array[1 + iteration % 9000];
            void *volatile block = malloc(1100 + iteration % 4000);
            array[0] = 5;
            free(block);
            corruption_count += array[0] != 5;
        }
        corruption_count += live != iteration;
    }
    signal(SIGALRM, SIG_IGN);
    return corruption_count;
}

static void run_coroutine(void) {
    for (int round = 1; round <= 3; round++) {
        char array[array_length * round];
        memset(array, round, sizeof array);
        swapcontext(&coroutine_context, &main_context);
        int is_on_own_stack = array >= coroutine_stack && array < coroutine_stack + sizeof coroutine_stack;
        printf("coroutine: %d %d %d\n", array[0], array[sizeof array - 1], is_on_own_stack);
    }
}

static void interleave_coroutine(void) {
    getcontext(&coroutine_context);
    coroutine_context.uc_stack = (stack_t){.ss_sp = coroutine_stack, .ss_size = sizeof coroutine_stack};
    coroutine_context.uc_link = &main_context;
    makecontext(&coroutine_context, run_coroutine, 0);
    for (int round = 0; round < 4; round++) {
        char array[array_length + round];
        memset(array, 10 + round, sizeof array);
        swapcontext(&main_context, &coroutine_context);
        printf("main: %d %d\n", array[0], array[sizeof array - 1]);
    }
}

static void *exit_within_array(void *argument) {
    volatile char array[array_length * 30];
    array[0] = 1;
    pthread_exit(array[0] ? argument : NULL);
}

static int is_heap_bounded_after_thread_exits(void) {
    size_t initial_size = mallinfo2().uordblks;
    for (int index = 0; index < 200; index++) {
        pthread_t thread;
        pthread_create(&thread, NULL, exit_within_array, NULL);
        pthread_join(thread, NULL);
    }
    return mallinfo2().uordblks < initial_size + (1 << 20);
}

int main(void) {
    printf("corruptions: %d\n", count_corruptions_under_signals());
    interleave_coroutine();
    printf("heap bounded: %d\n", is_heap_bounded_after_thread_exits());
}
