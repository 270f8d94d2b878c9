/* From the entry point to main. */
#include "internal.h"
#include <stdlib.h>

typedef void hook(int, char **, char **);
extern hook *__preinit_array_start[], *__preinit_array_end[], *__init_array_start[], *__init_array_end[];
extern void (*__fini_array_start[])(void *), (*__fini_array_end[])(void *);

int main(int, char **, char **);
void __mycc_set_thread_pointer(void *);
void __mycc_use_x86_nans(void);
void __mycc_start_libraries(void);

char **environ, *program_invocation_name, *program_invocation_short_name;
extern char **__environ __attribute__((alias("environ")));

void __mycc_start(long *stack) {
    int argc = stack[0];
    char **argv = (char **)(stack + 1);
    environ = argv + argc + 1;
    program_invocation_name = program_invocation_short_name = argv[0];
    for (char *next = argv[0]; next && *next;)
        if (*next++ == '/') program_invocation_short_name = next;

    struct thread *self = __mycc_new_thread(0);
    self->id = RAW(set_tid_address, &self->id);
    __mycc_set_thread_pointer(self + 1);
    __mycc_use_x86_nans();

    __mycc_start_libraries();
    for (void (**next)(void *) = __fini_array_start; next < __fini_array_end; next++)
        __mycc_push_exit_handler(*next, 0);
    for (hook **next = __preinit_array_start; next < __preinit_array_end; next++) (*next)(argc, argv, environ);
    for (hook **next = __init_array_start; next < __init_array_end; next++) (*next)(argc, argv, environ);
    exit(main(argc, argv, environ));
}
