// alloca and variable-length arrays lie on the stack, and release their space when their scope or function ends.
#include <alloca.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

static volatile int small_length = 100, large_length = 1 << 20;
static jmp_buf jump_buffer;

NOINLINE static void fill_bytes(void *block, int byte, size_t length) { memset(block, byte, length); }

NOINLINE static int is_below_caller(char *caller_local) {
    char array[small_length];
    char *block = alloca(small_length);
    uintptr_t limit = (uintptr_t)caller_local;
    return limit - (uintptr_t)array < 4096 && limit - (uintptr_t)block < 4096;
}

// 3,000 MiB in all, in a loop hot enough to change tiers. An alloca elsewhere in the function does not keep them.
NOINLINE static long sum_released_arrays(void) {
    long sum = 0;
    {
        char kept[small_length];
        fill_bytes(kept, 1, sizeof kept);
        fill_bytes(alloca(small_length), 2, small_length);
    }
    for (int iteration = 0; iteration < 3000; iteration++) {
        volatile char array[large_length];
        for (int index = 0; index < 200; index++) array[index] = index;
        if (iteration % 3 == 0) continue;
        sum += array[iteration % 100];
    }
    return sum;
}

// Blocks from before and after on-stack replacement all stay valid.
NOINLINE static long sum_linked_blocks(int block_count) {
    struct node { struct node *next; long value; } *head = NULL;
    long sum = 0;
    for (int index = 0; index < block_count; index++) {
        struct node *node = alloca(sizeof *node);
        *node = (struct node){head, index};
        head = node;
    }
    for (; head; head = head->next) sum += head->value;
    return sum;
}

// The first array is allocated before on-stack replacement, and released after it, ahead of a helper's call.
NOINLINE static long double release_across_tiers(int iteration_count) {
    long sum = 0;
    {
        volatile char first[small_length / 5];
        for (int index = 0; index < iteration_count; index++) sum += first[index % 20] = index % 7;
        volatile char second[small_length];
        sum += second[0] = 1;
    }
    return sum / 3.0L;
}

NOINLINE static void jump_out_of_array(void) {
    volatile char array[large_length / 16];
    array[0] = 1;
    longjmp(jump_buffer, array[0]);
}

NOINLINE static int count_jumps(void) {
    volatile int jump_count = 0;
    setjmp(jump_buffer);
    if (++jump_count < 2000) jump_out_of_array();
    return jump_count;
}

// The array after setjmp overwrites whatever lay at the stack pointer that setjmp saved.
NOINLINE static double jump_within_function(double value) {
    char first[small_length];
    fill_bytes(first, 7, sizeof first);
    if (setjmp(jump_buffer) == 0) {
        char second[small_length * 10];
        fill_bytes(second, 0xff, sizeof second);
        longjmp(jump_buffer, 1);
    }
    return value + first[0] + first[sizeof first - 1];
}

NOINLINE static long sum_arguments(int count, ...) {
    long values[count], sum = 0;
    va_list list;
    va_start(list, count);
    for (int index = 0; index < count; index++) values[index] = va_arg(list, long);
    va_end(list);
    while (count--) sum = sum * 3 + values[count];
    return sum;
}

// More live values than registers, a fixed array whose address escapes, and arguments on the stack in both directions.
#define FOR_EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17)
#define DEFINE(index) long integer##index = small_length * index; double real##index = small_length + index;
#define ADD(index) sum += integer##index + real##index;
struct pair { long integer; double real; };

NOINLINE static struct pair keep_live_values(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
    char fixed[10000];
    double sum = 0;
    FOR_EACH(DEFINE)
    fill_bytes(fixed, 3, sizeof fixed);
    for (int length = 1; length < 20000; length *= 3) {
        char array[length];
        fill_bytes(array, 0xff, length);
        sum += sum_arguments(10, a, b, c, d, e, f, g, h, i, (long)array[length - 1]);
        FOR_EACH(ADD)
    }
    return (struct pair){fixed[0] + fixed[9999] + i, sum};
}

NOINLINE static int count_misaligned_blocks(void) {
    _Alignas(256) char array[small_length];
    void *volatile blocks[] = {array, __builtin_alloca_with_align(small_length, 8 * 128), alloca(1), alloca(3)};
    return !!((uintptr_t)blocks[0] % 256) + !!((uintptr_t)blocks[1] % 128) + !!((uintptr_t)blocks[2] % 16) +
           !!((uintptr_t)blocks[3] % 16);
}

NOINLINE static long double sum_recursively(int depth) {
    int array[depth + 1];
    for (int index = 0; index <= depth; index++) array[index] = index;
    long double inner = depth ? sum_recursively(depth - 1) : 0;
    return inner + array[depth] + array[depth / 2];
}

int main(void) {
    char local;
    printf("on the stack: %d\n", is_below_caller(&local));
    printf("released arrays: %ld\n", sum_released_arrays());
    printf("linked blocks: %ld\n", sum_linked_blocks(20000));
    printf("across tiers: %.1Lf\n", release_across_tiers(200000));
    printf("jumps: %d\n", count_jumps());
    for (long index = 0, total = 0; index < 3; index++) {
        total += small_length * index + (long)jump_within_function(index);
        printf("jump within a function: %ld\n", total);
    }
    struct pair pair = keep_live_values(1, 2, 3, 4, 5, 6, 7, 8, 9);
    printf("live values: %ld %.1f\n", pair.integer, pair.real);
    printf("misaligned blocks: %d\n", count_misaligned_blocks());
    printf("recursion: %.1Lf\n", sum_recursively(300));
}
