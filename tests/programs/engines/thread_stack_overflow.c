#include <pthread.h>
static int descend(int depth) { volatile char buffer[256]; buffer[0] = depth; return descend(depth + 1) ^ buffer[0]; }
static void *run_thread(void *argument) { return (void *)(long)descend(0); }

int main(void) {
    pthread_t threads[3];
    for (int index = 0; index < 3; index++) pthread_create(&threads[index], 0, run_thread, 0);
    pthread_join(threads[0], 0);
}
