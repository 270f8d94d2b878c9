/* Signals that a process sends itself. A set is its first word. */
#include "internal.h"
#include <signal.h>
#include <string.h>

static int is_signal(int number) { return number >= 1 && number <= 64 ? 1 : (errno = EINVAL, 0); }

int sigemptyset(sigset_t *set) { return memset(set, 0, sizeof *set), 0; }
int sigfillset(sigset_t *set) { return memset(set, -1, sizeof *set), 0; }
int sigaddset(sigset_t *set, int number) { return is_signal(number) ? (set->__val[0] |= 1ul << (number - 1), 0) : -1; }

int sigdelset(sigset_t *set, int number) {
    return is_signal(number) ? (set->__val[0] &= ~(1ul << (number - 1)), 0) : -1;
}

int sigismember(const sigset_t *set, int number) { return is_signal(number) ? set->__val[0] >> (number - 1) & 1 : -1; }

int sigprocmask(int how, const sigset_t *set, sigset_t *old) { return SYSTEM(sigprocmask, how, set, old); }
int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) { return -RAW(sigprocmask, how, set, old); }
int sigpending(sigset_t *set) { return SYSTEM(sigpending, set); }
int kill(pid_t process, int number) { return SYSTEM(kill, process, number); }
int raise(int number) { return kill(0, number); }

int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    struct { void (*handler)(int); unsigned long flags, mask; } next, previous;
    if (action) next.handler = action->sa_handler, next.flags = action->sa_flags, next.mask = action->sa_mask.__val[0];
    if (SYSTEM(sigaction, number, action ? &next : 0, &previous)) return -1;
    if (!old) return 0;
    *old = (struct sigaction){.sa_handler = previous.handler, .sa_flags = previous.flags};
    old->sa_mask.__val[0] = previous.mask;
    return 0;
}

static sighandler_t install(int number, sighandler_t handler, int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    return sigaction(number, &action, &action) ? SIG_ERR : action.sa_handler;
}

sighandler_t signal(int number, sighandler_t handler) { return install(number, handler, SA_RESTART); }

sighandler_t __sysv_signal(int number, sighandler_t handler) {
    return install(number, handler, SA_RESETHAND | SA_NODEFER);
}

