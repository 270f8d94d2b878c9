/* Prints the order in which unsynchronised threads happened to run. */
#include <pthread.h>
#include <stdio.h>

volatile unsigned long mixed, switches, last;

void *work(void *number) {
    for (int round = 0; round < 100000; round++) {
        mixed = mixed * 31 + (unsigned long)number;
        if (last != (unsigned long)number) switches++, last = (unsigned long)number;
    }
    return 0;
}

int main(void) {
    pthread_t threads[3];
    for (long number = 0; number < 3; number++) pthread_create(&threads[number], 0, work, (void *)number);
    for (int number = 0; number < 3; number++) pthread_join(threads[number], 0);
    printf("%lu %lu\n", switches, mixed);
}
