//! Objects and symbols, against the system's `cc`, `nm` and assembler.

use crate::ENGINES;
use crate::workshop::Workshop;

#[test]
fn nm_shows_each_kind_of_symbol() {
    let shop = Workshop::new();
    shop.write(
        "kinds.c",
        "int tentative; int initialised = 1; int zeroed = 0; const int constant = 2; extern int elsewhere;
         static int own_data = 3, own_zeroed; static const int own_constant = 4; static int own_code(void) { return 5; }
         int code(void) { return elsewhere + own_data++ + own_zeroed++ + own_constant + own_code(); }",
    );
    shop.succeed("mycc -c kinds.c && cc -fcommon -c kinds.c -o peer.o");
    let kinds = |object: &str| shop.succeed(&format!("nm {object} | cut -c18- | grep -v GLOBAL_OFFSET"));
    assert_eq!(kinds("kinds.o"), kinds("peer.o"));
    assert!(kinds("kinds.o").contains("C tentative"));
}

#[test]
fn common_symbols_merge_with_each_other_and_with_a_definition() {
    let shop = Workshop::new();
    shop.write("a.c", "int shared, defined, grows[2]; void set(void) { shared = 7; grows[1] = 8; }");
    shop.write("b.c", "int defined = 5;");
    shop.write(
        "main.c",
        "int shared, defined, grows[900]; void set(void); int printf(const char *, ...);
                          int main(void) { grows[899] = 1; set(); printf(\"%d %d %d\", shared, defined, grows[1]); }",
    );
    for engine in ENGINES {
        assert_eq!(shop.succeed(&format!("mycc --engine {engine} a.c b.c main.c")), "7 5 8", "{engine}");
    }
    assert_eq!(shop.succeed("mycc -c a.c b.c && mycc main.c a.o b.o"), "7 5 8");
}

#[test]
fn a_fortran_common_block_is_a_c_variable() {
    let shop = Workshop::new();
    if !shop.has("gfortran") {
        return;
    }
    shop.write(
        "block.f",
        "      SUBROUTINE DOUBLE\n      INTEGER I, J\n      COMMON /BLK/ I, J\n      J = 2 * I\n      END\n",
    );
    shop.write("main.c", "struct { int i, j; } blk_; void double_(void); int main(void) { blk_.i = 21; double_(); return blk_.j != 42; }");
    shop.succeed("gfortran -c block.f && mycc main.c block.o");
}

#[test]
fn two_definitions_or_none_name_the_files_on_every_engine() {
    let shop = Workshop::new();
    shop.write("one.c", "int twice = 1; int main(void) { return twice; }");
    shop.write("two.c", "int twice = 2;");
    shop.write("caller.c", "int nowhere(void);\nint main(void) { return nowhere(); }");
    for engine in ENGINES {
        let message = shop.fail(&format!("mycc --engine {engine} one.c two.c"), 1);
        assert!(message.contains("`twice` is defined twice: in one.c and in two.c"), "{engine}: {message}");
        let message = shop.fail(&format!("mycc --engine {engine} caller.c"), 1);
        assert!(message.contains("`nowhere`") && message.contains("caller.c"), "{engine}: {message}");
    }
}

#[test]
fn wrap_redirects_references_between_sources_as_between_objects() {
    let shop = Workshop::new();
    shop.write(
        "sensor.c",
        "int read_sensor(void) { return 1; } int read_locally(void) { return read_sensor(); } int limit = 5;",
    );
    shop.write(
        "wrappers.c",
        "int __real_read_sensor(void), __real_atoi(const char *), __wrap_limit = 6;
         int __wrap_read_sensor(void) { return __real_read_sensor() + 100; }
         int __wrap_atoi(const char *text) { return __real_atoi(text) * 2; }",
    );
    shop.write(
        "main.c",
        r#"int printf(const char *, ...), atoi(const char *), read_sensor(void), read_locally(void);
           extern int limit;
           int (*pointer)(void) = read_sensor;
           int main(void) { printf("%d %d %d %d %d", read_sensor(), pointer(), read_locally(), atoi("4"), limit); }"#,
    );
    let arguments = "main.c sensor.c wrappers.c -Wl,--wrap=limit,--wrap,atoi -Xlinker --wrap -Xlinker read_sensor";
    for command in [
        format!("cc {arguments} && ./a.out"),
        format!("mycc {arguments} -o ours && ./ours"),
        format!("mycc {arguments}"),
    ] {
        assert_eq!(shop.succeed(&command), "101 101 1 8 6", "{command}");
    }
}

#[test]
fn shared_and_static_libraries_serve_every_engine_that_can_load_them() {
    let shop = Workshop::new();
    shop.write("lib.c", "_Thread_local int calls; int base = 40; int answer(void) { return base + ++calls; }");
    shop.write("main.c", "extern _Thread_local int calls; extern int base; int answer(void); int main(void) { base++; return answer() - calls - 41; }");
    shop.succeed("mycc -shared -fPIC lib.c -o libshared.so && mycc -c lib.c && ar rc libstatic.a lib.o");
    for engine in ["vm", "jit", "native"] {
        shop.succeed(&format!("LD_LIBRARY_PATH=. mycc --engine {engine} main.c -L. -lshared"));
    }
    shop.succeed("mycc main.c -L. -lstatic && mycc -static main.c libstatic.a -o whole && ./whole");
    assert!(shop.fail("mycc --engine vm main.c lib.o", 1).contains("--engine native"));
}

#[test]
fn assembly_assembles_to_the_same_program_and_objects_are_reproducible() {
    let shop = Workshop::new();
    shop.write("all.c", include_str!("../programs/engines/callbacks.c"));
    let printed = shop.succeed("mycc -g -S all.c && cc all.s -o program && ./program");
    assert_eq!(printed, include_str!("../programs/engines/callbacks.stdout"));
    shop.succeed("mycc -g -c all.c -o first.o && taskset 1 mycc -g -c all.c -o second.o && cmp first.o second.o");
    shop.succeed("mycc -c all.c && mycc -E all.c -o scratch.i && mycc -c scratch.i && cmp all.o scratch.o");
}

#[test]
fn an_object_goes_in_a_shared_library_without_asking() {
    let shop = Workshop::new();
    shop.write(
        "table.c",
        "int table[] = {1, 2};\nint get(int at) { return table[at]; }\nvoid *own(void) { return get; }\n",
    );
    shop.write(
        "user.c",
        "extern int table[];\nint get(int);\nvoid *own(void);\n\
         int main(void) { table[1] = 7; return get(1) != 7 || own() != (void *)get; }\n",
    );
    shop.succeed("mycc -c table.c && cc -shared table.o -o table.so && cc -no-pie user.c ./table.so && ./a.out");
}

#[test]
fn what_an_object_cannot_hold_is_refused() {
    let shop = Workshop::new();
    shop.write("label.c", r#"int f(void) __asm__("a\0b"); int f(void) { return 0; }"#);
    shop.write("name.cob", "PROGRAM-ID. ODD.\0\nPROCEDURE DIVISION. GOBACK.\n");
    shop.write("large.ir", "mycc-ir 1\ndata @table global = size 70368744177664 align 1 \"a\"\n");
    for (file, reason) in [("label.c", "NUL"), ("name.cob", "NUL"), ("large.ir", "2 GiB")] {
        for target in ["x86_64", "riscv64"] {
            let errors = shop.fail(&format!("mycc -g --target {target} -c {file}"), 1);
            assert!(errors.contains(reason), "{errors}");
        }
    }
}

#[test]
fn an_access_far_from_its_slot_still_compiles() {
    let shop = Workshop::new();
    let body = "$0 = slot 16 align 8\n$1 = slot 16 align 8\nentry:\nstore $0, 1:i8, -2147483648\nstore $1, 1:i8, 2147483647\nreturn";
    shop.write("far.ir", format!("mycc-ir 1\nmodule \"a\\00b\"\nfunction @far global = () {{\n{body}\n}}\n"));
    for options in ["-O0", "-O2", "-O0 --target riscv64"] {
        assert!(shop.succeed(&format!("mycc {options} -c far.ir && mycc nm far.o")).contains("T far"));
    }
}

#[test]
fn an_interpreters_dispatch_ends_a_cache_line() {
    let shop = Workshop::new();
    for length in 0..4 {
        let cases: String = (0..8).map(|n| format!("case {n}: sum = sum * {n} + *code; break;")).collect();
        let before = "seen = 1;".repeat(length * 2);
        let body = format!("int sum = 0; {before} for (;;) switch (*code++) {{ {cases} default: return sum; }}");
        shop.write("run.c", format!("volatile int seen; int run(const char *code) {{ {body} }}"));
        let listing = shop.succeed("mycc -c run.c && objdump -d run.o | grep -m1 'jmp  *\\*'");
        let address = u32::from_str_radix(listing.split(':').next().unwrap().trim(), 16).unwrap();
        assert!(address % 64 >= 46, "{listing}");
    }
}
