#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

enum { WORKERS = 4, ROUNDS = 5000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_changed = PTHREAD_COND_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static long total, turn, cleaned;
static _Thread_local long own = 100;

static void clean(void *value) { __sync_fetch_and_add(&cleaned, (long)value); }
static void make_key(void) { pthread_key_create(&key, clean); }

static void *work(void *argument) {
    long number = (long)argument;
    pthread_once(&once, make_key);
    pthread_setspecific(key, (void *)(number + 1));
    errno = number;
    for (int round = 0; round < ROUNDS; round++) {
        pthread_mutex_lock(&lock);
        total++, own += number;
        pthread_mutex_unlock(&lock);
    }
    int kept_errno = errno == number;
    pthread_mutex_lock(&lock);
    while (turn != WORKERS - 1 - number) pthread_cond_wait(&turn_changed, &lock);
    printf("worker %ld %d\n", number, kept_errno);
    turn++;
    pthread_cond_broadcast(&turn_changed);
    pthread_mutex_unlock(&lock);
    return (void *)own;
}

int main(void) {
    pthread_t workers[WORKERS];
    for (long number = 0; number < WORKERS; number++) pthread_create(&workers[number], NULL, work, (void *)number);
    for (int number = 0; number < WORKERS; number++) {
        void *result;
        pthread_join(workers[number], &result);
        total += (long)result;
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    pthread_mutex_lock(&lock);
    printf("%ld %ld %ld %d\n", total, own, cleaned, pthread_cond_timedwait(&turn_changed, &lock, &now) == ETIMEDOUT);
}
