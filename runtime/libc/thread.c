/* Threads: their memory, their lives and their keys. A pthread_t is the address of a struct thread. */
#include "internal.h"
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, DEFAULT_STACK = 8 << 20, LIBRARY_AREA = 1 << 17, KEYS = 128, FUTEX_WAIT = 0 };

extern char __tdata_start[], __tdata_end[], __tbss_end[];
long __mycc_clone(long flags, void *stack, int *parent_id, void *tls, int *child_id, void (*)(void *), void *);

/* One mapping holds, going up: the stack, room for shared libraries' thread-local variables, a page that ends in the
 * struct thread, and the program's thread-local variables. */
struct thread *__mycc_new_thread(size_t stack_size) {
    size_t below = ((stack_size + PAGE - 1) & -PAGE) + LIBRARY_AREA + PAGE, size = below + (__tbss_end - __tdata_start);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (stack_size ? MAP_STACK : 0);
    char *mapping = (char *)RAW(mmap, 0, size, PROT_READ | PROT_WRITE, flags, -1);
    if ((long)mapping < 0) return 0;
    memcpy(mapping + below, __tdata_start, __tdata_end - __tdata_start);
    struct thread *thread = (struct thread *)(mapping + below) - 1;
    thread->mapping = mapping, thread->mapping_size = size;
    return thread;
}

static void free_thread(struct thread *thread) { RAW(munmap, thread->mapping, thread->mapping_size); }

pthread_t pthread_self(void) { return (pthread_t)((struct thread *)__mycc_thread_pointer() - 1); }
int pthread_equal(pthread_t one, pthread_t other) { return one == other; }
int sched_yield(void) { return RAW(sched_yield, 0); }

struct attributes {
    size_t stack_size;
    int detach_state;
};
#define FIELD(of, name) (((struct attributes *)(of))->name)

int pthread_attr_init(pthread_attr_t *new) {
    return FIELD(new, stack_size) = DEFAULT_STACK, FIELD(new, detach_state) = 0;
}

int pthread_attr_destroy(pthread_attr_t *old) { return 0; }

int pthread_attr_setstacksize(pthread_attr_t *of, size_t size) {
    return size < 16384 ? EINVAL : (FIELD(of, stack_size) = size, 0);
}

int pthread_attr_getstacksize(const pthread_attr_t *of, size_t *size) { return *size = FIELD(of, stack_size), 0; }
int pthread_attr_setdetachstate(pthread_attr_t *of, int state) { return FIELD(of, detach_state) = state, 0; }
int pthread_attr_getdetachstate(const pthread_attr_t *of, int *state) { return *state = FIELD(of, detach_state), 0; }

/* Guards what follows. */
static pthread_mutex_t lock;
static struct thread *detached;
static int others_running;
static struct key {
    void (*destructor)(void *);
    /* Odd while the key is in use. A value counts only if it was set in the same generation. */
    unsigned long generation;
} keys[KEYS];

static void run_thread(void *argument) {
    struct thread *self = argument;
    pthread_exit(self->start(self->argument));
}

int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
    /* A thread cannot unmap the stack it runs on, so detached ones are cleared away here. */
    pthread_mutex_lock(&lock);
    for (struct thread **link = &detached, *old; (old = *link);) {
        if (old->id) link = &old->next_detached;
        else *link = old->next_detached, free_thread(old);
    }
    pthread_mutex_unlock(&lock);

    struct thread *thread = __mycc_new_thread(attributes ? FIELD(attributes, stack_size) : DEFAULT_STACK);
    if (!thread) return EAGAIN;
    thread->start = start, thread->argument = argument;
    *id = (pthread_t)thread;
    __sync_fetch_and_add(&others_running, 1);
    long flags = CLONE_VM | CLONE_THREAD | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    void *stack = (char *)(thread + 1) - PAGE - LIBRARY_AREA;
    if (__mycc_clone(flags, stack, &thread->id, thread + 1, &thread->id, run_thread, thread) < 0) {
        __sync_fetch_and_add(&others_running, -1);
        free_thread(thread);
        return EAGAIN;
    }
    return attributes && FIELD(attributes, detach_state) ? pthread_detach((pthread_t)thread) : 0;
}

int pthread_detach(pthread_t id) {
    struct thread *thread = (struct thread *)id;
    pthread_mutex_lock(&lock);
    thread->next_detached = detached, detached = thread;
    return pthread_mutex_unlock(&lock);
}

int pthread_join(pthread_t id, void **result) {
    struct thread *thread = (struct thread *)id;
    if (id == pthread_self()) return EDEADLK;
    for (int running; (running = *(volatile int *)&thread->id);) RAW(futex, &thread->id, FUTEX_WAIT, running);
    if (result) *result = thread->result;
    free_thread(thread);
    return 0;
}

void pthread_exit(void *result) {
    struct thread *self = (struct thread *)pthread_self();
    self->result = result;
    /* A destructor may set values again; POSIX asks for four rounds. */
    for (int turn = 0; self->specific && turn < 4 * KEYS; turn++) {
        pthread_key_t key = turn % KEYS;
        void *value = pthread_getspecific(key);
        if (value && keys[key].destructor) pthread_setspecific(key, 0), keys[key].destructor(value);
    }
    free(self->specific);
    if (!__sync_fetch_and_add(&others_running, -1)) exit(0);
    for (;;) RAW(exit, 0);
}

int pthread_key_create(pthread_key_t *key, void (*destructor)(void *)) {
    pthread_mutex_lock(&lock);
    for (*key = 0; *key < KEYS && keys[*key].generation % 2;) ++*key;
    if (*key < KEYS) keys[*key] = (struct key){destructor, keys[*key].generation + 1};
    pthread_mutex_unlock(&lock);
    return *key < KEYS ? 0 : EAGAIN;
}

int pthread_key_delete(pthread_key_t key) { return keys[key].generation++, 0; }

void *pthread_getspecific(pthread_key_t key) {
    void **values = ((struct thread *)pthread_self())->specific;
    return values && values[KEYS + key] == (void *)keys[key].generation ? values[key] : 0;
}

int pthread_setspecific(pthread_key_t key, const void *value) {
    struct thread *self = (struct thread *)pthread_self();
    if (!self->specific && !(self->specific = calloc(2 * KEYS, sizeof value))) return ENOMEM;
    self->specific[key] = (void *)value, self->specific[KEYS + key] = (void *)keys[key].generation;
    return 0;
}
