/* Every way for control to cross between overlays. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>

jmp_buf place;
int even(int), odd(int);
long total(long, long, long, long, long, long, long, long, long, double);

int even(int number) { return number ? odd(number - 1) + 1 : 0; }
int odd(int number) { return number ? even(number - 1) + 100 : 0; }
long total(long a, long b, long c, long d, long e, long f, long g, long h, long i, double j) { return a + b + c + d + e + f + g + h + i + j; }
int resident(int (*function)(int), int number) { return function(number) * 2; }
void escape(void) { longjmp(place, 7); }
void crash(int *pointer) { *pointer = 1; }

int catcher(int *pointer) {
    int value = setjmp(place);
    if (!value) escape();
    if (pointer) crash(pointer);
    return value + resident(odd, 3);
}

int (*volatile pointer)(int) = even, *ending;

void *spin(void *result) {
    for (int round = 0; round < 300; round++) *(int *)result += pointer(20);
    return result == ending ? (pthread_exit(0), result) : 0;
}

int main(int argc, char **argv) {
    int sums[2] = {0};
    pthread_t thread;
    pthread_create(&thread, 0, spin, ending = &sums[0]);
    spin(&sums[1]);
    pthread_join(thread, 0);
    printf("%d %d %ld\n", pointer(5), pointer == even, total(1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
    printf("%d %d %d\n", catcher(argc > 1 ? (int *)8 : 0), sums[0], sums[1]);
}
