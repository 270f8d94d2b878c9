// A thread's stack holds the recursion that it holds in an executable.
#include <pthread.h>
#include <stdio.h>
#include <threads.h>

__attribute__((noinline)) static unsigned hash_levels(unsigned depth) {
    if (depth == 0) return 1;
    unsigned inner_hash = hash_levels(depth - 1);
    return (inner_hash * 31) ^ (inner_hash >> 3) ^ depth;
}

static void *run_thread(void *depth) { return (void *)(long)hash_levels((long)depth); }
static int run_c11_thread(void *depth) { return -(int)(hash_levels((long)depth) % 1000); }

int main(void) {
    for (long size = 32 << 10; size <= 8 << 20; size *= 4) {
        pthread_attr_t attributes;
        pthread_t thread;
        void *hash;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, size);
        if (pthread_create(&thread, &attributes, run_thread, (void *)(size / 64)) != 0) return 1;
        pthread_join(thread, &hash);
        printf("%ld\n", (long)hash);
    }
    thrd_t thread;
    int result;
    if (thrd_create(&thread, run_c11_thread, (void *)100000) != thrd_success) return 1;
    thrd_join(thread, &result);
    printf("%d\n", result);
}
