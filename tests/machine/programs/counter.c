#include <stdio.h>

extern int step;
int count = 100, merged;

__attribute__((constructor)) static void start(void) { puts("library starts"); }
__attribute__((destructor)) static void stop(void) { puts("library stops"); }

int bump(void) { return merged++, count += step; }
int never_called(int *pointer) { return *pointer; }
