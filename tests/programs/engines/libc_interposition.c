// The C library reads, writes and calls the program's definitions of its own symbols.
#include <argp.h>
#include <dlfcn.h>
#include <error.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *argp_program_version = "example 1.2.3";
unsigned error_message_count = 40;

static void print_program_name(void) { puts("hook called"); }
void (*error_print_progname)(void) = print_program_name;

static volatile int realloc_count;

void *realloc(void *block, size_t size) {
    void *(*next_realloc)(void *, size_t) = dlsym((void *)-1, "realloc");
    realloc_count++;
    return next_realloc(block, size);
}

int main(void) {
    printf("pending dlerror: %d\n", dlerror() != NULL);
    error(0, 0, "counted");
    printf("messages: %u\n", error_message_count);

    static char text[1000];
    char *line = NULL;
    size_t capacity = 0;
    memset(text, 'x', sizeof text);
    long length = getline(&line, &capacity, fmemopen(text, sizeof text, "r"));
    printf("length %ld, reallocated by the program: %d\n", length, realloc_count > 0);

    argp_parse(&(struct argp){0}, 2, (char *[]){"example", "--version", NULL}, 0, NULL, NULL);
    return 1;
}
