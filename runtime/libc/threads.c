/* C11's <threads.h>, whose types glibc lays out as POSIX's. */
#include "internal.h"
#include <pthread.h>
#include <threads.h>

static int status(int error) {
    return !error ? thrd_success : error == EBUSY ? thrd_busy : error == ETIMEDOUT ? thrd_timedout : thrd_error;
}

int thrd_create(thrd_t *id, thrd_start_t start, void *with) {
    return status(pthread_create(id, 0, (void *(*)(void *))start, with));
}

int thrd_detach(thrd_t id) { return status(pthread_detach(id)); }
thrd_t thrd_current(void) { return pthread_self(); }
int thrd_equal(thrd_t one, thrd_t other) { return one == other; }
void thrd_exit(int result) { pthread_exit((void *)(long)result); }
void thrd_yield(void) { sched_yield(); }
int thrd_sleep(const struct timespec *time, struct timespec *left) { return nanosleep(time, left); }
void call_once(once_flag *flag, void (*function)(void)) { pthread_once((pthread_once_t *)flag, function); }

int thrd_join(thrd_t id, int *result) {
    void *value;
    int error = pthread_join(id, &value);
    if (result && !error) *result = (long)value;
    return status(error);
}

int mtx_init(mtx_t *mutex, int type) {
    pthread_mutexattr_t attributes = {.__align = type & mtx_recursive ? PTHREAD_MUTEX_RECURSIVE : 0};
    return status(pthread_mutex_init((void *)mutex, &attributes));
}

void mtx_destroy(mtx_t *mutex) {}
int mtx_lock(mtx_t *mutex) { return status(pthread_mutex_lock((void *)mutex)); }
int mtx_trylock(mtx_t *mutex) { return status(pthread_mutex_trylock((void *)mutex)); }

int mtx_timedlock(mtx_t *mutex, const struct timespec *until) {
    return status(pthread_mutex_timedlock((void *)mutex, until));
}

int mtx_unlock(mtx_t *mutex) { return status(pthread_mutex_unlock((void *)mutex)); }

int cnd_init(cnd_t *condition) { return status(pthread_cond_init((void *)condition, 0)); }
void cnd_destroy(cnd_t *condition) {}
int cnd_signal(cnd_t *condition) { return status(pthread_cond_signal((void *)condition)); }
int cnd_broadcast(cnd_t *condition) { return status(pthread_cond_broadcast((void *)condition)); }
int cnd_wait(cnd_t *condition, mtx_t *mutex) { return status(pthread_cond_wait((void *)condition, (void *)mutex)); }

int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *until) {
    return status(pthread_cond_timedwait((void *)condition, (void *)mutex, until));
}

int tss_create(tss_t *key, tss_dtor_t destructor) { return status(pthread_key_create(key, destructor)); }
void tss_delete(tss_t key) { pthread_key_delete(key); }
void *tss_get(tss_t key) { return pthread_getspecific(key); }
int tss_set(tss_t key, void *value) { return status(pthread_setspecific(key, value)); }
