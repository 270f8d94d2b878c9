/* What the members of the machine's C library share.
 *
 * The library is compiled against the system's own headers, like the programs that call it. It is a thin layer over
 * Linux's RV64 system calls and the supervisor's services; a function that is not defined here is one of those.
 * Where x86-64's headers and RV64's ABI differ, the compiler gives a function a private name. */
#define _GNU_SOURCE
#include <errno.h>
#include <stddef.h>

enum system_call {
    CALL_getcwd = 17, CALL_dup = 23, CALL_dup3 = 24, CALL_fcntl = 25, CALL_ioctl = 29, CALL_flock = 32,
    CALL_mkdirat = 34, CALL_unlinkat = 35, CALL_symlinkat = 36, CALL_linkat = 37, CALL_truncate = 45,
    CALL_ftruncate = 46, CALL_faccessat = 48, CALL_chdir = 49, CALL_fchdir = 50, CALL_fchmod = 52, CALL_fchmodat = 53,
    CALL_fchownat = 54, CALL_fchown = 55, CALL_openat = 56, CALL_close = 57, CALL_pipe2 = 59, CALL_getdents = 61,
    CALL_lseek = 62, CALL_read = 63, CALL_write = 64, CALL_readv = 65, CALL_writev = 66, CALL_pread = 67,
    CALL_pwrite = 68, CALL_readlinkat = 78, CALL_fstatat = 79, CALL_fsync = 82, CALL_fdatasync = 83,
    CALL_utimensat = 88, CALL_exit = 93, CALL_exit_group = 94, CALL_set_tid_address = 96, CALL_futex = 98,
    CALL_nanosleep = 101, CALL_clock_gettime = 113, CALL_clock_getres = 114, CALL_clock_nanosleep = 115,
    CALL_sched_yield = 124, CALL_kill = 129, CALL_sigaction = 134, CALL_sigprocmask = 135, CALL_sigpending = 136,
    CALL_times = 153, CALL_uname = 160, CALL_getrusage = 165, CALL_umask = 166, CALL_gettimeofday = 169,
    CALL_getpid = 172, CALL_getppid = 173, CALL_getuid = 174, CALL_geteuid = 175, CALL_getgid = 176,
    CALL_getegid = 177, CALL_munmap = 215, CALL_mremap = 216, CALL_mmap = 222, CALL_mprotect = 226,
    CALL_madvise = 233, CALL_prlimit = 261, CALL_getrandom = 278,
};

long __mycc_system_call(long, long, long, long, long, long, long number);
long __mycc_result(long);

/* RAW gives the call's own result; SYSTEM turns a failure into -1 and errno. */
#define RAW(name, ...) RAW_SIX(CALL_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define RAW_SIX(number, a, b, c, d, e, f, ...) \
    __mycc_system_call((long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f), number)
#define SYSTEM(...) __mycc_result(RAW(__VA_ARGS__))

/* The body of a variadic function that hands its arguments on as `list`. */
#define WITH_LIST(last, call) \
    va_list list;             \
    va_start(list, last);     \
    int result = call;        \
    va_end(list);             \
    return result

/* The name by which code that uses `long double` calls a formatting function. */
#define PRIVATE(name) extern __typeof(name) __mycc_##name __attribute__((alias(#name)))

/* A thread's own state. Its thread-local variables follow, at the thread pointer. */
struct thread {
    void *(*start)(void *);
    void *argument, *result;
    void **specific;
    struct thread *next_detached;
    char *mapping;
    size_t mapping_size;
    /* Not 0 until the thread has exited. */
    int id;
    int error;
};

void *__mycc_thread_pointer(void);
struct thread *__mycc_new_thread(size_t stack_size);

void __mycc_push_exit_handler(void (*)(void *), void *);
