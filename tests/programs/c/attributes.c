#include <stdio.h>

extern int absent(void) __attribute__((weak));
int original(void) { return 7; }
int other_name(void) __attribute__((alias("original")));
int weak_name(void);
#pragma weak weak_name = original
int say(const char *) __asm__("puts");

__attribute__((constructor(200))) static void second(void) { say("second"); }
__attribute__((constructor(101))) static void first(void) { say("first"); }
__attribute__((destructor)) static void last(void) { say("last"); }

static void release(int *resource) { printf("release %d\n", *resource); }
#define SCOPED __attribute__((cleanup(release)))

static int use(void) {
    SCOPED int a = 1;
    for (SCOPED int i = 10; i < 13; i++) {
        int b SCOPED = i * 10;
        if (i == 10) continue;
        goto out;
    }
out:
    return a++ + ({ SCOPED int c = 5; c; });
}

int main(void) {
    printf("%d %d %d\n", absent ? absent() : -1, other_name(), weak_name());
    printf("%d\n", use());
}
