/* Mutexes, condition variables and the other ways in which threads wait for each other, on futexes. */
#include "internal.h"
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

enum { FUTEX_WAKE = 1, FUTEX_WAIT_BITSET = 9, FUTEX_CLOCK_REALTIME = 256 };

/* Sleeps if the word still has this value. Returns ETIMEDOUT or 0. */
static int wait_until(void *word, int value, clockid_t clock, const struct timespec *deadline) {
    int operation = FUTEX_WAIT_BITSET | (clock == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0);
    return RAW(futex, word, operation, value, deadline, 0, -1) == -ETIMEDOUT ? ETIMEDOUT : 0;
}

static int wake(void *word, int count) { return RAW(futex, word, FUTEX_WAKE, count), 0; }
static int own_id(void) { return ((struct thread *)pthread_self())->id; }

int pthread_mutexattr_init(pthread_mutexattr_t *new) { return new->__align = 0; }
int pthread_mutexattr_destroy(pthread_mutexattr_t *old) { return 0; }
int pthread_mutexattr_settype(pthread_mutexattr_t *of, int kind) { return of->__align = kind, 0; }
int pthread_mutexattr_gettype(const pthread_mutexattr_t *of, int *kind) { return *kind = of->__align, 0; }

int pthread_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes) {
    *mutex = (pthread_mutex_t){.__data = {.__kind = attributes ? attributes->__align : 0}};
    return 0;
}

int pthread_mutex_destroy(pthread_mutex_t *mutex) { return mutex->__data.__lock ? EBUSY : 0; }

/* The lock word is 0 when free, 1 when held, and 2 when held with perhaps someone waiting. */
int pthread_mutex_trylock(pthread_mutex_t *mutex) {
    struct __pthread_mutex_s *state = &mutex->__data;
    if (state->__kind == PTHREAD_MUTEX_RECURSIVE && state->__owner == own_id()) return state->__count++, 0;
    if (!__sync_bool_compare_and_swap(&state->__lock, 0, 1)) return EBUSY;
    if (state->__kind) state->__owner = own_id();
    return 0;
}

static int lock_by(pthread_mutex_t *mutex, const struct timespec *deadline) {
    struct __pthread_mutex_s *state = &mutex->__data;
    if (!pthread_mutex_trylock(mutex)) return 0;
    if (state->__kind == PTHREAD_MUTEX_ERRORCHECK && state->__owner == own_id()) return EDEADLK;
    while (__sync_lock_test_and_set(&state->__lock, 2))
        if (wait_until(&state->__lock, 2, CLOCK_REALTIME, deadline)) return ETIMEDOUT;
    if (state->__kind) state->__owner = own_id();
    return 0;
}

int pthread_mutex_lock(pthread_mutex_t *mutex) { return lock_by(mutex, 0); }

int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline) {
    return lock_by(mutex, deadline);
}

int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    struct __pthread_mutex_s *state = &mutex->__data;
    if (state->__kind && state->__owner != own_id()) return EPERM;
    if (state->__count) return state->__count--, 0;
    state->__owner = 0;
    return __sync_lock_test_and_set(&state->__lock, 0) == 2 ? wake(&state->__lock, 1) : 0;
}

/* A condition variable is a count of its signals, and a clock. */
int pthread_condattr_init(pthread_condattr_t *new) { return new->__align = CLOCK_REALTIME, 0; }
int pthread_condattr_destroy(pthread_condattr_t *old) { return 0; }
int pthread_condattr_setclock(pthread_condattr_t *of, clockid_t clock) { return of->__align = clock, 0; }

int pthread_cond_init(pthread_cond_t *condition, const pthread_condattr_t *attributes) {
    memset(condition, 0, sizeof *condition);
    ((int *)condition)[1] = attributes ? attributes->__align : CLOCK_REALTIME;
    return 0;
}

static int announce(void *counter, int sleepers) {
    return __sync_fetch_and_add((int *)counter, 1), wake(counter, sleepers);
}

static int await(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
    int signals = *(volatile int *)condition, clock = ((int *)condition)[1];
    int result = pthread_mutex_unlock(mutex);
    if (result) return result;
    result = wait_until(condition, signals, clock, deadline);
    pthread_mutex_lock(mutex);
    return result;
}

int pthread_cond_destroy(pthread_cond_t *condition) { return 0; }
int pthread_cond_signal(pthread_cond_t *condition) { return announce(condition, 1); }
int pthread_cond_broadcast(pthread_cond_t *condition) { return announce(condition, INT_MAX); }
int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) { return await(condition, mutex, 0); }

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
    return await(condition, mutex, deadline);
}

int pthread_once(pthread_once_t *state, void (*function)(void)) {
    enum { FRESH, RUNNING, DONE };
    if (__sync_bool_compare_and_swap(state, FRESH, RUNNING)) function(), announce(state, INT_MAX);
    while (*(volatile int *)state != DONE) wait_until(state, RUNNING, 0, 0);
    return 0;
}

/* A read-write lock is the number of its readers, or -1 for a writer. Returns EBUSY only if not told to wait. */
static int share(pthread_rwlock_t *lock, int writes, int waits) {
    for (;;) {
        int holders = *(volatile int *)lock;
        if (holders == 0 || (holders > 0 && !writes)) {
            if (__sync_bool_compare_and_swap((int *)lock, holders, writes ? -1 : holders + 1)) return 0;
        } else if (waits) {
            wait_until(lock, holders, 0, 0);
        } else {
            return EBUSY;
        }
    }
}

int pthread_rwlock_init(pthread_rwlock_t *lock, const pthread_rwlockattr_t *attributes) { return *(int *)lock = 0; }
int pthread_rwlock_destroy(pthread_rwlock_t *lock) { return 0; }
int pthread_rwlock_rdlock(pthread_rwlock_t *lock) { return share(lock, 0, 1); }
int pthread_rwlock_wrlock(pthread_rwlock_t *lock) { return share(lock, 1, 1); }
int pthread_rwlock_tryrdlock(pthread_rwlock_t *lock) { return share(lock, 0, 0); }
int pthread_rwlock_trywrlock(pthread_rwlock_t *lock) { return share(lock, 1, 0); }

int pthread_rwlock_unlock(pthread_rwlock_t *lock) {
    return __sync_add_and_fetch((int *)lock, *(volatile int *)lock < 0 ? 1 : -1) ? 0 : wake(lock, INT_MAX);
}

struct barrier {
    int round, arrived, parties;
};

int pthread_barrier_init(pthread_barrier_t *barrier, const pthread_barrierattr_t *attributes, unsigned parties) {
    *(struct barrier *)barrier = (struct barrier){.parties = parties};
    return parties ? 0 : EINVAL;
}

int pthread_barrier_destroy(pthread_barrier_t *barrier) { return 0; }

int pthread_barrier_wait(pthread_barrier_t *barrier) {
    volatile struct barrier *state = (struct barrier *)barrier;
    int round = state->round;
    if (__sync_add_and_fetch(&state->arrived, 1) == state->parties) {
        state->arrived = 0;
        return announce(barrier, INT_MAX), PTHREAD_BARRIER_SERIAL_THREAD;
    }
    while (state->round == round) wait_until(barrier, round, 0, 0);
    return 0;
}

int pthread_spin_init(pthread_spinlock_t *lock, int shared) { return *lock = 0; }
int pthread_spin_destroy(pthread_spinlock_t *lock) { return 0; }
int pthread_spin_trylock(pthread_spinlock_t *lock) { return __sync_lock_test_and_set(lock, 1) ? EBUSY : 0; }
int pthread_spin_unlock(pthread_spinlock_t *lock) { return *lock = 0; }

int pthread_spin_lock(pthread_spinlock_t *lock) {
    while (pthread_spin_trylock(lock)) sched_yield();
    return 0;
}

int sem_init(sem_t *semaphore, int shared, unsigned value) { return *(int *)semaphore = value, 0; }
int sem_destroy(sem_t *semaphore) { return 0; }
int sem_getvalue(sem_t *semaphore, int *value) { return *value = *(volatile int *)semaphore, 0; }
int sem_post(sem_t *semaphore) { return announce(semaphore, 1); }

static int take(sem_t *semaphore) {
    for (int value; (value = *(volatile int *)semaphore);)
        if (__sync_bool_compare_and_swap((int *)semaphore, value, value - 1)) return 1;
    return 0;
}

static int take_by(sem_t *semaphore, const struct timespec *deadline) {
    while (!take(semaphore))
        if (wait_until(semaphore, 0, CLOCK_REALTIME, deadline)) return errno = ETIMEDOUT, -1;
    return 0;
}

int sem_trywait(sem_t *semaphore) { return take(semaphore) ? 0 : (errno = EAGAIN, -1); }
int sem_wait(sem_t *semaphore) { return take_by(semaphore, 0); }
int sem_timedwait(sem_t *semaphore, const struct timespec *deadline) { return take_by(semaphore, deadline); }
