// A write to a pipe with no reader respects the program's action for SIGPIPE, and the writing thread's mask.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

static int descriptors[2];
static volatile sig_atomic_t signal_count;

static void count_signal(int number) { signal_count++; }

static void try_writes(const char *label) {
    int failure_count = write(descriptors[1], "x", 1) == -1 && errno == EPIPE;
    failure_count += writev(descriptors[1], &(struct iovec){"x", 1}, 1) == -1 && errno == EPIPE;
    FILE *stream = fdopen(dup(descriptors[1]), "w");
    fputs("x", stream);
    failure_count += fclose(stream) == EOF && errno == EPIPE;
    sigset_t pending;
    sigpending(&pending);
    printf("%s: failures %d, signals %d, pending %d\n", label, failure_count, signal_count, sigismember(&pending, SIGPIPE));
}

static void change_mask(int how) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(how, &set, NULL);
}

static void *write_while_blocked(void *argument) {
    change_mask(SIG_BLOCK);
    try_writes("blocked in a thread");
    return argument;
}

int main(void) {
    if (pipe(descriptors) != 0 || close(descriptors[0]) != 0) return 1;
    signal(SIGPIPE, SIG_IGN);
    try_writes("ignored");
    signal(SIGPIPE, count_signal);
    try_writes("handled");
    change_mask(SIG_BLOCK);
    try_writes("blocked");
    change_mask(SIG_UNBLOCK);
    printf("unblocked: signals %d\n", signal_count);
    signal(SIGPIPE, SIG_DFL);
    pthread_t thread;
    pthread_create(&thread, NULL, write_while_blocked, NULL);
    pthread_join(thread, NULL);
    fflush(stdout);
    try_writes("default");
}
