// RTLD_NEXT works from interpreted and from compiled code, and through a pointer.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

static void *(*volatile look_up)(void *, const char *) = dlsym;

int main(void) {
    int failure_count = 0;
    for (int index = 0; index < 20000; index++) {
        failure_count += dlsym(RTLD_NEXT, "puts") != (void *)puts;
        failure_count += look_up(RTLD_NEXT, "puts") != (void *)puts;
        failure_count += !dlvsym(RTLD_NEXT, "puts", "GLIBC_2.2.5");
    }
    printf("failed lookups: %d, missing: %d\n", failure_count, !dlsym(RTLD_NEXT, "no_such_function"));
}
