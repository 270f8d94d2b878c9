// Reads and writes on a pipe block only when they must, and never hold up the thread at the other end.
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LARGE_SIZE = 300000 };
static int descriptors[2];
static char large[LARGE_SIZE];

static void *write_everything(void *argument) {
    usleep(2000);
    long count = write(descriptors[1], large, LARGE_SIZE);
    count += writev(descriptors[1], (struct iovec[]){{large, 7}, {large, 0}, {large + 7, LARGE_SIZE - 7}}, 3);
    usleep(2000);
    return (void *)(count + write(descriptors[1], "last line\n", 10));
}

int main(void) {
    char first[4], second[4], line[1000];
    struct iovec buffers[] = {{first, sizeof first}, {second, sizeof second}};
    if (pipe(descriptors) != 0 || write(descriptors[1], "abcd", 4) != 4) return 1;
    long count = readv(descriptors[0], buffers, 2);
    printf("first buffer filled: %ld %.4s\n", count, first);
    printf("no buffers: %ld\n", (long)readv(descriptors[0], buffers, 0));
    volatile int excessive_count = 5000;
    printf("too many buffers: %d\n", readv(descriptors[0], buffers, excessive_count) == -1 && errno == EINVAL);

    for (int index = 0; index < LARGE_SIZE; index++) large[index] = index % 251;
    pthread_t thread;
    pthread_create(&thread, NULL, write_everything, NULL);
    long mismatch_count = 0;
    for (long offset = 0; offset < 2 * LARGE_SIZE; offset += count) {
        long remaining = 2 * LARGE_SIZE - offset;
        count = readv(descriptors[0], &(struct iovec){line, remaining < 1000 ? remaining : 1000}, 1);
        for (long index = 0; index < count; index++) mismatch_count += line[index] != large[(offset + index) % LARGE_SIZE];
    }
    fputs(fgets(line, sizeof line, fdopen(descriptors[0], "r")), stdout);
    void *written_count;
    pthread_join(thread, &written_count);
    printf("written %ld, mismatches %ld\n", (long)written_count, mismatch_count);
}
