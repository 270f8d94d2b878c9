/* Ways for a process to end. The supervisor keeps the handlers, so that shared libraries add to the same list. */
#include "internal.h"
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

typedef void handler(void *);
handler *__mycc_pop_exit_handler(void **argument);

int __cxa_atexit(handler *function, void *argument, void *module) {
    __mycc_push_exit_handler(function, argument);
    return 0;
}

int atexit(void (*function)(void)) { return __cxa_atexit((handler *)function, 0, 0); }

void _exit(int status) {
    for (;;) RAW(exit_group, status);
}

void _Exit(int status) { _exit(status); }

void exit(int status) {
    void *argument;
    for (handler *function; (function = __mycc_pop_exit_handler(&argument));) function(argument);
    fflush(0);
    _exit(status);
}

/* C17 7.22.4.3 asks for room for 32. */
static void (*quick_handlers[32])(void);
static int quick_count;

int at_quick_exit(void (*function)(void)) {
    if (quick_count == 32) return -1;
    quick_handlers[quick_count++] = function;
    return 0;
}

void quick_exit(int status) {
    while (quick_count) quick_handlers[--quick_count]();
    _exit(status);
}

void abort(void) {
    long everything = -1, default_action[3] = {0};
    RAW(sigprocmask, SIG_UNBLOCK, &everything);
    for (;;) {
        RAW(kill, 0, SIGABRT);
        RAW(sigaction, SIGABRT, default_action);
    }
}

void __assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
    extern char *program_invocation_short_name;
    fprintf(stderr, "%s: %s:%u: %s: Assertion `%s' failed.\n", program_invocation_short_name, file, line, function,
            condition);
    abort();
}
