// First calls and tier-ups race with signal handlers, malloc, stdio, fork and asynchronous cancellation.
// Nothing may hang, no result may change, and errno must survive. The argument, if any, is the seed.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FUNCTION_COUNT = 128, WORKER_COUNT = 3, CANCEL_COUNT = 12, FORK_COUNT = 12 };

#define APPLY_4(macro, prefix) macro(prefix##0) macro(prefix##1) macro(prefix##2) macro(prefix##3)
#define APPLY_16(macro, p) APPLY_4(macro, p##0) APPLY_4(macro, p##1) APPLY_4(macro, p##2) APPLY_4(macro, p##3)
#define APPLY_64(macro, p) APPLY_16(macro, p##0) APPLY_16(macro, p##1) APPLY_16(macro, p##2) APPLY_16(macro, p##3)
#define APPLY_128(macro) APPLY_64(macro, 1) APPLY_64(macro, 2)

#define DEFINE_SUM(id) \
    static _Thread_local volatile unsigned step_##id = id; \
    static unsigned compute_sum_##id(unsigned count) { \
        unsigned sum = 0; \
        for (unsigned index = 0; index < count; index++) sum += step_##id; \
        return sum; \
    }
#define LIST_SUM(id) {compute_sum_##id, id},

APPLY_128(DEFINE_SUM)
static const struct {
    unsigned (*compute)(unsigned);
    unsigned step;
} sums[FUNCTION_COUNT] = {APPLY_128(LIST_SUM)};

static atomic_int wrong_result_count, errno_change_count, reaped_count, failed_child_count, is_finished;
static atomic_uint random_state;

static unsigned generate_random(void) {
    unsigned value = atomic_fetch_add(&random_state, 0x9e3779b9);
    return (value ^ value >> 15) * 0x2c1b3c6d >> 8;
}

static void check_random_function(unsigned max_count) {
    unsigned index = generate_random() % FUNCTION_COUNT, count = generate_random() % max_count;
    int saved_errno = errno;
    *(volatile int *)&errno = EDOM;
    wrong_result_count += sums[index].compute(count) != count * sums[index].step;
    errno_change_count += *(volatile int *)&errno != EDOM;
    errno = saved_errno;
}

static void handle_timer(int number) { check_random_function(20); }

static void reap_children(int number) {
    int saved_errno = errno, status;
    while (waitpid(-1, &status, WNOHANG) > 0) {
        failed_child_count += status != 0;
        reaped_count++;
    }
    errno = saved_errno;
}

// fflush(NULL) calls this while it holds a lock that fork takes too.
static ssize_t write_cookie(void *cookie, const char *bytes, size_t size) {
    check_random_function(20);
    return size;
}

static void *run_worker(void *argument) {
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_cookie});
    while (!is_finished) {
        for (int index = 0; index < 200; index++) {
            void *volatile block = malloc(2000 + generate_random() % 50000);
            free(block);
        }
        fputc('x', stream);
        fflush(NULL);
        check_random_function(4000);
    }
    fclose(stream);
    return argument;
}

static void *run_until_cancelled(void *argument) {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;) check_random_function(100000);
}

static void change_mask(int how, int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(how, &set, NULL);
}

int main(int argc, char **argv) {
    random_state = argc > 1 ? atoi(argv[1]) : 1;
    signal(SIGCHLD, reap_children);
    signal(SIGALRM, handle_timer);
    int fork_count = 0, cancelled_count = 0;
    // While there is one thread, the handler's first call interrupts fork itself.
    for (; fork_count < 4; fork_count++)
        if (fork() == 0) _exit(0);

    pthread_t workers[WORKER_COUNT];
    for (int index = 0; index < WORKER_COUNT; index++) pthread_create(&workers[index], NULL, run_worker, NULL);
    change_mask(SIG_BLOCK, SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);

    while (cancelled_count < CANCEL_COUNT || fork_count < FORK_COUNT) {
        if (cancelled_count < CANCEL_COUNT && (fork_count == FORK_COUNT || generate_random() % 2)) {
            pthread_t thread;
            void *result;
            // Cancelling a thread inside reap_children would lose a child.
            change_mask(SIG_BLOCK, SIGCHLD);
            pthread_create(&thread, NULL, run_until_cancelled, NULL);
            change_mask(SIG_UNBLOCK, SIGCHLD);
            usleep(generate_random() % 3000);
            pthread_cancel(thread);
            pthread_join(thread, &result);
            wrong_result_count += result != PTHREAD_CANCELED;
            cancelled_count++;
        } else if (fork_count++, fork() == 0) {
            for (int index = 0; index < 4; index++) check_random_function(100000);
            _exit(wrong_result_count + errno_change_count);
        }
    }
    while (reaped_count < FORK_COUNT) usleep(1000);
    is_finished = 1;
    for (int index = 0; index < WORKER_COUNT; index++) pthread_join(workers[index], NULL);
    printf("wrong results %d, errno changes %d, failed children %d\n", wrong_result_count, errno_change_count,
           failed_child_count);
}
