//! What objects for each target may contain, and how they behave beside gcc's.

use crate::workshop::Workshop;

const INSTRUCTION_SET_PROGRAM: &str = r#"
#include <stdio.h>
#define LENGTH 64
#define KERNEL(name, result, source, expression) \
    void name(result *restrict out, const source *a, const source *b, int length) { \
        for (int i = 0; i < length; i++) out[i] = expression; \
    }
#define KERNELS(type) KERNEL(multiply_##type, type, type, a[i] * b[0] * b[i]) \
    KERNEL(choose_##type, type, type, a[i] < b[i] ? a[i] : b[i] + (a[i] == 3)) KERNEL(widen_##type, long, type, a[i] >> 2) \
    KERNEL(narrow_char_##type, char, type, a[i] - b[i]) KERNEL(narrow_short_##type, short, type, a[i] * 77) \
    KERNEL(narrow_int_##type, int, type, a[i] ^ b[i]) KERNEL(convert_##type, float, type, a[i])
typedef unsigned long ulong;
KERNELS(char) KERNELS(short) KERNELS(int) KERNELS(unsigned) KERNELS(long) KERNELS(ulong)
KERNEL(count_bits, long, long, __builtin_popcountl(a[i]) + __builtin_clzl(b[i] | 1) + __builtin_ctzl(~a[i] & b[i] | 512))
KERNEL(truncate_long_double, long, int, a[i] / 7.0L)
typedef double pair __attribute__((vector_size(16)));
pair swap_lanes(pair value) { return (pair){value[1], value[0]}; }

#define RUN(function) function((void *)out, (void *)in, (void *)(in + LENGTH), LENGTH); \
    for (int i = 0; i < LENGTH; i++) hash = hash * 31 + out[i];
#define RUN_ALL(type) RUN(multiply_##type) RUN(choose_##type) RUN(widen_##type) RUN(narrow_char_##type) \
    RUN(narrow_short_##type) RUN(narrow_int_##type) RUN(convert_##type)
int main(void) {
    static ulong in[2 * LENGTH], out[LENGTH], hash = 1;
    for (int i = 0; i < 2 * LENGTH; i++) in[i] = hash = hash * 6364136223846793005 + 1;
    RUN_ALL(char) RUN_ALL(short) RUN_ALL(int) RUN_ALL(unsigned) RUN_ALL(long) RUN_ALL(ulong)
    RUN(count_bits) RUN(truncate_long_double)
    printf("%lx %g\n", hash, swap_lanes((pair){1, 2})[0]);
}
"#;

#[test]
fn each_x86_64_level_runs_on_its_oldest_processor() {
    const ILLEGAL_INSTRUCTION_STATUS: i32 = 128 + 4;
    let directory = Workshop::new();
    directory.write("kernels.c", INSTRUCTION_SET_PROGRAM);
    assert!(directory.fail("mycc -march=x86-64-v9 -c kernels.c", 2).contains("-march=x86-64-v9"));
    let listing = directory.succeed("mycc -O2 -march=x86-64 -c kernels.c && objdump -d kernels.o");
    assert!(listing.contains("pmullw") && !listing.contains("popcnt") && !listing.contains("fisttp"));
    if !directory.has("qemu-x86_64") {
        return;
    }
    let expected = directory.succeed("cc -w -fwrapv kernels.c && ./a.out");
    let levels = [("x86-64", "qemu64,-pni,-cx16"), ("x86-64-v2", "Nehalem"), ("x86-64-v3", "Haswell")];
    let mut older_processor = None;
    for (level, processor) in levels {
        let command =
            format!("mycc -march={level} --target x86_64 kernels.c -o a.out && qemu-x86_64 -cpu {processor} a.out");
        assert_eq!(directory.succeed(&command), expected, "{level}");
        if let Some(older) = older_processor.replace(processor) {
            directory
                .fail(&format!("ulimit -c 0; qemu-x86_64 -cpu {older} a.out; exit $?"), ILLEGAL_INSTRUCTION_STATUS);
        }
    }
}

#[test]
fn avx_vectors_are_refused_only_where_gcc_would_use_avx_registers() {
    let directory = Workshop::new();
    directory.write(
        "lanes.c",
        "typedef int lanes __attribute__((vector_size(32))); SCOPE int get_last(lanes value) { return value[7]; }
         int main(void) { return get_last((lanes){0, 0, 0, 0, 0, 0, 0, 4}) - 4; }",
    );
    directory.succeed("mycc -DSCOPE= -c lanes.c && mycc -DSCOPE=static -march=x86-64-v3 -c lanes.c");
    assert!(directory.fail("mycc -DSCOPE= -march=x86-64-v3 -c lanes.c", 1).contains("not supported with AVX"));
}

#[test]
fn subword_atomics_on_riscv64_lose_no_updates() {
    let directory = Workshop::new();
    if !directory.has("riscv64-linux-gnu-gcc") || !directory.has("qemu-riscv64") {
        return;
    }
    // All in one word. Each thread owns one bit of `flags`, and counts the times that it finds that bit wrong.
    directory.write(
        "counters.c",
        "_Alignas(4) struct { unsigned char flags, byte; _Atomic unsigned short half; } shared;
         int update_counters(int bit, int count) {
             int error_count = 0;
             while (count--) {
                 shared.half += 3;
                 __atomic_fetch_add(&shared.byte, 5, __ATOMIC_SEQ_CST);
                 error_count += (__atomic_fetch_or(&shared.flags, bit, __ATOMIC_SEQ_CST) & bit) != 0;
                 error_count += (__atomic_fetch_and(&shared.flags, ~bit, __ATOMIC_SEQ_CST) & bit) == 0;
             }
             return error_count;
         }",
    );
    directory.write(
        "main.c",
        r#"#include <pthread.h>
           #include <stdio.h>
           extern struct { unsigned char flags, byte; unsigned short half; } shared;
           int update_counters(int bit, int count);
           static void *run_thread(void *bit) { return (void *)(long)update_counters((long)bit, 1000001); }
           int main(void) {
               pthread_t threads[4];
               long error_count = 0, result;
               for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, run_thread, (void *)(1L << i));
               for (int i = 0; i < 4; i++) pthread_join(threads[i], (void **)&result), error_count += result;
               printf("%ld %d %d %d\n", error_count, shared.flags, shared.byte, shared.half);
           }"#,
    );
    let actual = directory.succeed(
        "mycc --verify --target riscv64 -c counters.c && riscv64-linux-gnu-gcc -static -pthread main.c counters.o \
         && qemu-riscv64 ./a.out",
    );
    assert_eq!(actual, format!("0 0 {} {}\n", 4 * 1_000_001 * 5 % 256, 4 * 1_000_001 * 3 % 65536));
}

/// The second backtrace starts in the code that moves the stack pointer, when a probe hits the end of the stack.
#[test]
fn unwinding_passes_through_frames_with_variable_length_arrays() {
    let directory = Workshop::new();
    directory.write(
        "frames.c",
        r#"#include <execinfo.h>
           #include <signal.h>
           #include <stdlib.h>
           static void print_backtrace(int signal_number) {
               void *frames[32];
               backtrace_symbols_fd(frames, backtrace(frames, 32), 1);
               if (signal_number) _Exit(0);
           }
           __attribute__((noinline)) int inner(long length) { volatile char array[length]; print_backtrace(0); return array[0] = 1; }
           __attribute__((noinline)) int outer(long length) { volatile char array[length % 99]; return array[0] = inner(length); }
           int main(int count, char **arguments) {
               static char stack[1 << 16];
               sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
               sigaction(SIGSEGV, &(struct sigaction){.sa_handler = print_backtrace, .sa_flags = SA_ONSTACK}, NULL);
               return outer(count * 1000) + outer(count * (1L << 40));
           }"#,
    );
    let names = directory.succeed("mycc -rdynamic frames.c -o frames && ./frames | grep -Eo '\\((inner|outer|main)'");
    assert_eq!(names, "(inner\n(outer\n(main\n".repeat(2));
}

#[test]
fn rounding_math_option_keeps_operations_in_their_rounding_mode() {
    let directory = Workshop::new();
    directory.write(
        "thirds.c",
        "#include <fenv.h>
         int main(void) { fesetround(FE_UPWARD); double upper = 1.0 / 3; fesetround(FE_DOWNWARD); return upper == 1.0 / 3; }",
    );
    directory.succeed("mycc -frounding-math thirds.c && mycc -frounding-math -O2 thirds.c -o thirds && ./thirds");
    directory.fail("mycc -frounding-math -fno-rounding-math thirds.c", 1);
    directory.write("static.c", "#pragma STDC FENV_ROUND FE_UPWARD\n");
    assert!(directory.fail("mycc -c static.c", 1).contains("FENV_ROUND"));
}
