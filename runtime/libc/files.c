/* POSIX files, directories and memory mappings, each one system call. */
#include "internal.h"
#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <utime.h>

long __mycc_result(long result) { return result < 0 && result > -4096 ? (errno = -result, -1) : result; }

/* Reading an argument that was not passed gives a register's leftovers, which the call then ignores. */
int open(const char *path, int flags, ...) {
    WITH_LIST(flags, SYSTEM(openat, AT_FDCWD, path, flags, va_arg(list, int)));
}

int openat(int in, const char *path, int flags, ...) {
    WITH_LIST(flags, SYSTEM(openat, in, path, flags, va_arg(list, int)));
}

int fcntl(int file, int command, ...) { WITH_LIST(command, SYSTEM(fcntl, file, command, va_arg(list, long))); }

int ioctl(int file, unsigned long request, ...) {
    WITH_LIST(request, SYSTEM(ioctl, file, request, va_arg(list, long)));
}

int creat(const char *path, mode_t mode) { return open(path, O_WRONLY | O_CREAT | O_TRUNC, mode); }
int close(int file) { return SYSTEM(close, file); }
int dup(int file) { return SYSTEM(dup, file); }
int dup2(int file, int copy) { return file != copy ? SYSTEM(dup3, file, copy) : fcntl(file, F_GETFD) < 0 ? -1 : file; }
int pipe(int ends[2]) { return SYSTEM(pipe2, ends); }
int flock(int file, int operation) { return SYSTEM(flock, file, operation); }

ssize_t read(int file, void *to, size_t size) { return SYSTEM(read, file, to, size); }
ssize_t write(int file, const void *from, size_t size) { return SYSTEM(write, file, from, size); }
ssize_t pread(int file, void *to, size_t size, off_t at) { return SYSTEM(pread, file, to, size, at); }
ssize_t pwrite(int file, const void *from, size_t size, off_t at) { return SYSTEM(pwrite, file, from, size, at); }
ssize_t readv(int file, const struct iovec *pieces, int count) { return SYSTEM(readv, file, pieces, count); }
ssize_t writev(int file, const struct iovec *pieces, int count) { return SYSTEM(writev, file, pieces, count); }
off_t lseek(int file, off_t offset, int from) { return SYSTEM(lseek, file, offset, from); }
int truncate(const char *path, off_t size) { return SYSTEM(truncate, path, size); }
int ftruncate(int file, off_t size) { return SYSTEM(ftruncate, file, size); }
int fsync(int file) { return SYSTEM(fsync, file); }
int fdatasync(int file) { return SYSTEM(fdatasync, file); }

int access(const char *path, int mode) { return SYSTEM(faccessat, AT_FDCWD, path, mode); }
int unlinkat(int in, const char *path, int flags) { return SYSTEM(unlinkat, in, path, flags); }
int unlink(const char *path) { return unlinkat(AT_FDCWD, path, 0); }
int rmdir(const char *path) { return unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }
int mkdir(const char *path, mode_t mode) { return SYSTEM(mkdirat, AT_FDCWD, path, mode); }
int link(const char *old, const char *new) { return SYSTEM(linkat, AT_FDCWD, old, AT_FDCWD, new); }
int symlink(const char *target, const char *path) { return SYSTEM(symlinkat, target, AT_FDCWD, path); }
ssize_t readlink(const char *path, char *to, size_t size) { return SYSTEM(readlinkat, AT_FDCWD, path, to, size); }
int chdir(const char *path) { return SYSTEM(chdir, path); }
int fchdir(int directory) { return SYSTEM(fchdir, directory); }
int chmod(const char *path, mode_t mode) { return SYSTEM(fchmodat, AT_FDCWD, path, mode); }
int fchmod(int file, mode_t mode) { return SYSTEM(fchmod, file, mode); }
int chown(const char *path, uid_t user, gid_t group) { return SYSTEM(fchownat, AT_FDCWD, path, user, group); }
int fchown(int file, uid_t user, gid_t group) { return SYSTEM(fchown, file, user, group); }
mode_t umask(mode_t mask) { return RAW(umask, mask); }

int utimes(const char *path, const struct timeval times[2]) {
    struct timespec exact[2];
    for (int at = 0; times && at < 2; at++) exact[at] = (struct timespec){times[at].tv_sec, times[at].tv_usec * 1000};
    return SYSTEM(utimensat, AT_FDCWD, path, times ? exact : 0);
}

int utime(const char *path, const struct utimbuf *times) {
    return utimes(path, times ? (struct timeval[2]){{times->actime}, {times->modtime}} : 0);
}

char *getcwd(char *path, size_t size) {
    char own[4096];
    if (SYSTEM(getcwd, path ? path : own, path ? size : sizeof own) < 0) return 0;
    return path ? path : strdup(own);
}

/* RV64's struct stat, which the program, compiled against x86-64's headers, never sees. */
struct machine_status {
    unsigned long device, inode;
    unsigned mode, links, user, group;
    long special_device, unused, size, block_size, blocks;
    struct timespec accessed, modified, changed;
    long reserved;
};

int fstatat(int in, const char *path, struct stat *status, int flags) {
    struct machine_status found;
    if (SYSTEM(fstatat, in, path, &found, flags)) return -1;
    *status = (struct stat){
        .st_dev = found.device, .st_ino = found.inode, .st_mode = found.mode, .st_nlink = found.links,
        .st_uid = found.user, .st_gid = found.group, .st_rdev = found.special_device, .st_size = found.size,
        .st_blksize = found.block_size, .st_blocks = found.blocks, .st_atim = found.accessed,
        .st_mtim = found.modified, .st_ctim = found.changed};
    return 0;
}

int stat(const char *path, struct stat *status) { return fstatat(AT_FDCWD, path, status, 0); }
int lstat(const char *path, struct stat *status) { return fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW); }
int fstat(int file, struct stat *status) { return fstatat(file, "", status, AT_EMPTY_PATH); }

struct __dirstream {
    int file;
    long next, end;
    char entries[4096];
};

DIR *fdopendir(int file) {
    DIR *directory = file < 0 ? 0 : calloc(1, sizeof *directory);
    if (directory) directory->file = file;
    return directory;
}

DIR *opendir(const char *path) { return fdopendir(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)); }
int dirfd(DIR *directory) { return directory->file; }
void rewinddir(DIR *directory) { directory->next = directory->end = lseek(directory->file, 0, SEEK_SET); }

struct dirent *readdir(DIR *directory) {
    if (directory->next >= directory->end) {
        directory->next = 0;
        directory->end = SYSTEM(getdents, directory->file, directory->entries, sizeof directory->entries);
        if (directory->end <= 0) return 0;
    }
    struct dirent *entry = (struct dirent *)(directory->entries + directory->next);
    directory->next += entry->d_reclen;
    return entry;
}

int closedir(DIR *directory) {
    int file = directory->file;
    free(directory);
    return close(file);
}

void *mmap(void *at, size_t size, int access, int flags, int file, off_t offset) {
    return (void *)SYSTEM(mmap, at, size, access, flags, file, offset);
}

void *mremap(void *at, size_t old, size_t new, int flags, ...) { return (void *)SYSTEM(mremap, at, old, new, flags); }
int munmap(void *at, size_t size) { return SYSTEM(munmap, at, size); }
int mprotect(void *at, size_t size, int access) { return SYSTEM(mprotect, at, size, access); }
int madvise(void *at, size_t size, int advice) { return SYSTEM(madvise, at, size, advice); }

pid_t getpid(void) { return RAW(getpid, 0); }
pid_t getppid(void) { return RAW(getppid, 0); }
uid_t getuid(void) { return RAW(getuid, 0); }
uid_t geteuid(void) { return RAW(geteuid, 0); }
gid_t getgid(void) { return RAW(getgid, 0); }
gid_t getegid(void) { return RAW(getegid, 0); }
int uname(struct utsname *names) { return SYSTEM(uname, names); }
int getrlimit(__rlimit_resource_t resource, struct rlimit *limit) { return SYSTEM(prlimit, 0, resource, 0, limit); }
ssize_t getrandom(void *to, size_t size, unsigned flags) { return SYSTEM(getrandom, to, size, flags); }

/* The names that _FILE_OFFSET_BITS=64 asks for. Offsets have 64 bits anyway. */
#define LARGE(name) extern __typeof(name##64) name##64 __attribute__((alias(#name)))
LARGE(open); LARGE(openat); LARGE(creat); LARGE(fcntl); LARGE(pread); LARGE(pwrite); LARGE(lseek); LARGE(truncate);
LARGE(ftruncate); LARGE(fstatat); LARGE(stat); LARGE(lstat); LARGE(fstat); LARGE(readdir);
LARGE(mmap); LARGE(getrlimit);
