/* Makes the mistake that its argument names. A test finds each line by that name. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int *volatile null, *volatile wild = (int *)0x12345678;
volatile int zero;
pthread_mutex_t lock;

int recurse(int depth) { volatile char frame[64]; frame[0] = depth; return depth < 0 ? 0 : recurse(depth + 1) + frame[0]; } /* "stack" "thread" */
void *run_thread(void *unused) { return (void *)(long)recurse(0); }
long mycc_number_parse(const char *, long, const char *, long, void *, long);

int main(int argc, char **argv) {
    void *volatile block = calloc(1, 256);
    if (!strcmp(argv[1], "null")) *null = 1;
    if (!strcmp(argv[1], "wild")) *wild = 1;
    if (!strcmp(argv[1], "text")) *(volatile char *)recurse = 1;
    if (!strcmp(argv[1], "jump")) return ((int (*)(void))block)() + 1;
    if (!strcmp(argv[1], "stack")) return recurse(0) + 1;
    if (!strcmp(argv[1], "trap")) __builtin_trap();
    if (!strcmp(argv[1], "divide")) return argc / zero;
    if (!strcmp(argv[1], "write")) write(1, wild, 4);
    if (!strcmp(argv[1], "printf")) printf("[%s]", (char *)wild);
    if (!strcmp(argv[1], "sscanf")) sscanf("word", "%s", (char *)wild);
    if (!strcmp(argv[1], "stream")) fputc('x', block);
    if (!strcmp(argv[1], "runtime")) mycc_number_parse("1", 1, ".", 1, block, 1);
    if (!strcmp(argv[1], "thread")) pthread_create(block, 0, run_thread, 0), pthread_join(*(pthread_t *)block, 0);
    if (!strcmp(argv[1], "free")) free(block), free(block);
    if (!strcmp(argv[1], "deadlock")) pthread_mutex_lock(&lock), pthread_mutex_lock(&lock);
    if (!strcmp(argv[1], "loop")) for (;;) zero++;
    if (!strcmp(argv[1], "allocate")) block = memset(malloc(6 << 20), 1, 6 << 20);
    if (!strcmp(argv[1], "close")) for (int file = 3; file < 1024; file++) close(file), block = memset(malloc(9000), 1, 9000);
    return 0;
}
