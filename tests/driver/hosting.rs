//! A program behaves from source as its executable does: its stack, its symbols, its signals and its crashes.

use crate::ENGINES;
use crate::workshop::Workshop;

const DEFAULT_ENGINE: &str = "";
const IN_PROCESS_ENGINES: [&str; 3] = [DEFAULT_ENGINE, "--engine vm", "--engine jit"];

fn list_host_engines() -> impl Iterator<Item = &'static str> {
    IN_PROCESS_ENGINES.into_iter().chain(["--engine native"])
}

fn list_all_engines() -> impl Iterator<Item = &'static str> {
    list_host_engines().chain(["--engine machine"])
}

/// `command` gives `expected` on the default engine, and the VM and the JIT refuse it with `reason`.
#[track_caller]
fn check_native_fallback(shop: &Workshop, command: &str, expected: &str, reason: &str) {
    assert_eq!(shop.succeed(command), expected);
    for engine in ["vm", "jit"] {
        let message = shop.fail(&format!("{command} --engine {engine}"), 1);
        assert!(message.contains(reason) && message.contains("--engine native"), "{message}");
    }
}

#[test]
fn compiler_lock_survives_several_seeds() {
    let shop = Workshop::new();
    shop.write("stress.c", include_str!("../programs/engines/compiler_lock_stress.c"));
    for (seed, engine) in (2..).zip(IN_PROCESS_ENGINES.repeat(3)) {
        let output = shop.succeed(&format!("timeout -s KILL 60 mycc {engine} stress.c -- {seed}"));
        assert_eq!(output, include_str!("../programs/engines/compiler_lock_stress.stdout"), "{engine} {seed}");
    }
}

#[test]
fn fatal_compile_error_flushes_output_and_exits() {
    let shop = Workshop::new();
    shop.write(
        "oversized.c",
        r#"#include <stdio.h>
           #include <stdlib.h>
           static void print_farewell(void) { puts("farewell"); }
           __attribute__((noinline)) static int use_oversized_frame(int index) {
               volatile char first[1 << 30], second[1 << 29];
               return first[index] = second[index] = 1;
           }
           int main(int argc, char **argv) {
               atexit(print_farewell);
               puts("started");
               fputs("record\n", fopen("log", "w"));
               return use_oversized_frame(argc);
           }"#,
    );
    for engine in IN_PROCESS_ENGINES {
        let message = shop.fail(&format!("timeout -s KILL 60 mycc {engine} oversized.c > output"), 1);
        assert!(message.contains("`use_oversized_frame`"), "{message}");
        assert_eq!(shop.succeed("cat output log && rm log"), "started\nrecord\n");
    }
}

#[test]
fn introspection_runs_natively_or_is_refused_by_name() {
    let shop = Workshop::new();
    let cases = [
        (
            "pthread_getattr_np",
            "pthread_attr_t attributes; char *start; size_t size;
             pthread_getattr_np(pthread_self(), &attributes);
             pthread_attr_getstack(&attributes, (void **)&start, &size);
             is_correct = (size_t)((char *)&size - start) < size;",
        ),
        (
            "backtrace",
            "void *frames[8];
             is_correct = backtrace(frames, 8) >= 3 && (size_t)((char *)frames[0] - (char *)main) < 200;",
        ),
        (
            "dladdr",
            "Dl_info code, data; static int variable;
             is_correct = dladdr(main, &code) && dladdr(&variable, &data) && code.dli_fbase == data.dli_fbase;",
        ),
        ("edata", "extern char edata; static char value = 1; is_correct = (size_t)&edata - (size_t)&value < 4096;"),
    ];
    for (name, body) in cases {
        let includes =
            ["dlfcn", "execinfo", "pthread", "stdio"].map(|header| format!("#include <{header}.h>\n")).concat();
        let main = format!("int main(void) {{ int is_correct; {body} printf(\"%d\", is_correct); }}");
        shop.write("program.c", format!("#define _GNU_SOURCE\n{includes}{main}"));
        check_native_fallback(&shop, "mycc program.c", "1", &format!("`{name}`"));
    }
}

/// A conservative collector finds its roots in this way.
#[test]
fn library_that_scans_the_stack_runs_natively() {
    let shop = Workshop::new();
    shop.write(
        "scanner.c",
        "extern char *__libc_stack_end;
         int is_on_stack(char *address) { return (unsigned long)(__libc_stack_end - address) < 1 << 20; }",
    );
    shop.write("main.c", "int is_on_stack(char *); int main(void) { char local; return !is_on_stack(&local); }");
    shop.succeed("cc -shared -fPIC scanner.c -o libscanner.so");
    check_native_fallback(&shop, "mycc main.c ./libscanner.so", "", "libscanner.so uses `__libc_stack_end`");
}

#[test]
fn libraries_use_the_programs_definitions() {
    let shop = Workshop::new();
    shop.write(
        "library.c",
        "int verbosity = 1; __thread int depth = 5;
         int get_limit(void) { return 10; }
         int (*limit_getter)(void) = get_limit;
         int sum_settings(void) { return verbosity + get_limit() + limit_getter() + depth; }",
    );
    shop.write(
        "main.c",
        r#"int verbosity = 3, sum_settings(void), printf(const char *, ...);
           extern _Thread_local int depth;
           int get_limit(void) { return 200; }
           int main(void) { depth += 1000; printf("%d", sum_settings()); }"#,
    );
    let expected = shop.succeed("cc -shared -fPIC library.c -o library.so && cc main.c ./library.so && ./a.out");
    for engine in list_host_engines() {
        assert_eq!(shop.succeed(&format!("mycc {engine} main.c ./library.so")), expected, "{engine}");
    }
}

#[test]
fn cobol_libraries_share_the_programs_files_and_external_items() {
    let shop = Workshop::new();
    let write_program = |name: &str, statements: &str| {
        let text = format!(
            "identification division. program-id. {name}.
             environment division. input-output section. file-control.
                 select journal assign to 'journal.txt' organization line sequential.
             data division. file section. fd journal is external. 01 journal-record pic x(20).
             working-storage section. 01 entry-count pic 9 external.
             procedure division. {statements}."
        );
        shop.write(&format!("{name}.cob"), text);
    };
    write_program("plugin", "write journal-record from 'plugin' add 1 to entry-count call 'callback' goback");
    write_program("callback", "write journal-record from 'callback' add 1 to entry-count goback");
    let build_main = |load: &str| {
        let start = "open output journal write journal-record from 'main' move 1 to entry-count";
        write_program("driver", &format!("{start} {load} close journal display entry-count stop run"));
    };
    shop.succeed("mycc -free -shared plugin.cob -o plugin.so");
    let expected = "3\nmain\nplugin\ncallback\n";
    build_main("call 'plugin'");
    for engine in list_host_engines() {
        let command = format!("mycc -free {engine} driver.cob callback.cob ./plugin.so && cat journal.txt");
        assert_eq!(shop.succeed(&command), expected, "{engine}");
    }
    build_main("call 'run_plugin'");
    shop.write(
        "loader.c",
        r#"#include <dlfcn.h>
           int run_plugin(void) { return ((int (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "plugin"))(); }"#,
    );
    for run in ["", "-o program && ./program"] {
        assert_eq!(
            shop.succeed(&format!("mycc -free driver.cob callback.cob loader.c {run} && cat journal.txt")),
            expected
        );
    }
}

const RECURSION: &str = r#"
#include <stdio.h>
static unsigned depth_limit;
__attribute__((noinline)) static unsigned descend(unsigned depth) {
    volatile char buffer[FRAME_SIZE];
    buffer[0] = 1;
    if (depth == depth_limit) return 0;
    unsigned count = descend(depth + 1);
    return count + buffer[0];
}
static void print_depth(void) { printf("%u", descend(0)); }
"#;

#[test]
fn stacks_that_the_program_allocates_suffice_on_the_default_engine() {
    let shop = Workshop::new();
    let main = "#include <sys/mman.h>
        #include <ucontext.h>
        int main(void) {
            static ucontext_t caller, coroutine;
            char *memory = mmap(0, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            getcontext(&coroutine);
            coroutine.uc_stack = (stack_t){.ss_sp = memory + (1 << 19), .ss_size = 64 << 10};
            coroutine.uc_link = &caller;
            mprotect(coroutine.uc_stack.ss_sp, coroutine.uc_stack.ss_size, PROT_READ | PROT_WRITE);
            depth_limit = 1000;
            makecontext(&coroutine, print_depth, 0);
            return swapcontext(&caller, &coroutine);
        }";
    shop.write("coroutine.c", format!("{RECURSION}{main}"));
    for engine in [DEFAULT_ENGINE, "--engine native"] {
        assert_eq!(shop.succeed(&format!("mycc {engine} -DFRAME_SIZE=1 coroutine.c")), "1000");
    }
}

#[test]
fn main_stack_follows_the_stack_limit() {
    let shop = Workshop::new();
    if shop.succeed("ulimit -H -s") != "unlimited\n" {
        return;
    }
    let main = "#include <sys/resource.h>
        int main(void) { SET_LIMIT; depth_limit = 300; print_depth(); }";
    shop.write("deep.c", format!("#define FRAME_SIZE (1 << 20)\n{RECURSION}{main}"));
    assert_eq!(shop.succeed("ulimit -s 400000 && mycc -DSET_LIMIT= deep.c"), "300");
    let set_limit = "setrlimit(RLIMIT_STACK, &(struct rlimit){400 << 20, RLIM_INFINITY})";
    assert_eq!(shop.succeed(&format!("mycc '-DSET_LIMIT={set_limit}' deep.c")), "300");
}

#[test]
fn default_engine_runs_where_writable_code_is_forbidden() {
    let shop = Workshop::new();
    shop.write(
        "restrict.c",
        "#include <sys/prctl.h>
         #include <unistd.h>
         enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };
         int main(int argc, char **argv) { return prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0L, 0L, 0L) || execvp(argv[1], argv + 1); }",
    );
    // Linux has had this since 6.3.
    if shop.succeed("cc restrict.c -o restrict && { ./restrict echo supported || true; }").is_empty() {
        return;
    }
    shop.write(
        "hot.c",
        r#"int printf(const char *, ...);
           int main(void) { volatile int count = 0; while (count < 5000000) count++; printf("%d", count); }"#,
    );
    check_native_fallback(&shop, "./restrict mycc hot.c", "5000000", "writable and executable");
    assert_eq!(shop.succeed("./restrict mycc hot.c --engine machine"), "5000000");
}

#[test]
fn crash_reports_name_the_faulting_line() {
    let shop = Workshop::new();
    let statements = [
        "*(char *)\"literal\" = 'L';",
        "*(long *)&constant = (long)pointer;",
        "*(short *)pointer = 7;",
        "((double *)pointer)[index] = 0.5;",
        "index = __atomic_fetch_add((int *)pointer, 1, __ATOMIC_SEQ_CST);",
        "index = __sync_val_compare_and_swap((int *)pointer, 1, 2);",
        "take_record(*(struct record *)pointer);",
        "*(struct record *)pointer = record;",
        "((void (*)(void))pointer)();",
        "index = *(long double *)pointer * 2;",
        "int value = *(int *)pointer; int other = (long)&record;\n index = value + other;",
        "if (*(int *)pointer\n > 7) index = 0;",
        "long *value = pointer; *value += 1;",
    ];
    for statement in statements {
        let text = format!(
            "struct record {{ long words[100]; }} record; void *volatile pointer; volatile int index; const long constant = 1;
             __attribute__((noinline)) void take_record(struct record copy) {{ index = copy.words[index]; }}
             __attribute__((noinline)) void crash(void) {{
                 {statement}
                 index++;
             }}
             int main(void) {{
                 crash();
                 return index;
             }}"
        );
        shop.write("crash.c", text);
        let caller = format!("  in main at crash.c:{}", 7 + statement.lines().count());
        for engine in list_host_engines() {
            let message = shop.fail(&format!("ulimit -c 0; mycc -w {engine} crash.c; exit $?"), 139);
            let frames: Vec<_> = message.lines().filter(|line| line.starts_with("  in ")).collect();
            assert_eq!(frames, ["  in crash at crash.c:4", &caller], "{statement} {engine}");
        }
    }
}

#[test]
fn ignored_sigchld_reaches_the_program_but_not_the_driver() {
    let shop = Workshop::new();
    shop.write(
        "program.c",
        r#"#include <signal.h>
           #include <stdio.h>
           int main(void) { printf("%d", signal(SIGCHLD, SIG_DFL) == SIG_IGN); }"#,
    );
    let mycc = "env --ignore-signal=CHLD mycc";
    for engine in ENGINES {
        assert_eq!(shop.succeed(&format!("{mycc} --engine {engine} program.c")), "1", "{engine}");
        assert_eq!(shop.succeed(&format!("{mycc} --time --engine {engine} program.c")), "1", "{engine}");
    }
    assert_eq!(shop.succeed(&format!("{mycc} program.c -o program && ./program")), "0");
    shop.succeed(&format!("{mycc} compare program.c"));
    shop.write("steps.job", "/RUN first: program.c\n");
    assert_eq!(shop.succeed(&format!("{mycc} job steps.job")), "1");
}

#[test]
fn signals_from_other_processes_reach_the_programs_handlers() {
    let shop = Workshop::new();
    shop.write(
        "program.c",
        r#"#include <signal.h>
           #include <stdio.h>
           #include <unistd.h>
           static void report_signal(int number) { printf("%d", number); fflush(stdout); _exit(7); }
           int main(void) {
               signal(SIGHUP, SIG_IGN);
               signal(SIGTERM, report_signal);
               fclose(fopen("ready", "w"));
               for (;;) WAIT;
           }"#,
    );
    shop.succeed("mkfifo input && mkdir scratch");
    for options in list_all_engines().chain(["--time"]) {
        for wait in ["", "sleep(1000)", "getchar()"] {
            let script = format!(
                "rm -f ready; TMPDIR=scratch mycc {options} '-DWAIT={wait}' program.c 0<> input &
                 until test -e ready; do kill -0 $! || exit; sleep 0.02; done
                 kill -HUP $!; kill -TERM $!; wait $!; echo \" $?\"; ls scratch"
            );
            assert_eq!(shop.succeed(&script), "15 7\n", "{options} {wait}");
        }
    }
}
