//! What the command reads, writes and refuses.

use crate::workshop::Workshop;

const ECHO: &str =
    "#include <stdio.h>\nint main(int argc, char **argv) { printf(\"%d %s\", argc, argv[argc - 1]); return 0; }\n";

#[test]
fn arguments_reach_the_program_and_its_status_comes_back() {
    let shop = Workshop::new();
    shop.write("echo.c", ECHO);
    shop.write("script", format!("#!/usr/bin/env -S mycc run\n{ECHO}"));
    assert_eq!(shop.succeed("mycc echo.c -- -o 'two words'"), "3 two words");
    assert_eq!(shop.succeed("chmod +x script && ./script --help"), "2 --help");
    assert_eq!(shop.succeed("mycc run - last < echo.c"), "2 last");
    shop.fail("echo 'int main(void) { return 42; }' | mycc --engine native -", 42);
    assert_eq!(shop.succeed("ls -A"), "echo.c\nscript\n");
}

#[test]
fn every_stage_prints() {
    let shop = Workshop::new();
    shop.write("echo.c", ECHO);
    let marks = [
        ("tokens", "argc"),
        ("ast", "printf"),
        ("symbols", "main"),
        ("ir", "call @printf"),
        ("passes", "; promote variables"),
        ("bytecode", "call @printf"),
        ("clif", "function %main"),
        ("asm", "# printf"),
    ];
    for (stage, mark) in marks {
        assert!(shop.succeed(&format!("mycc --emit {stage} echo.c")).contains(mark), "{stage}");
    }
}

#[test]
fn printed_ir_parses_back_to_the_same_text_and_runs() {
    let shop = Workshop::new();
    for name in [
        "c/calls",
        "c/atomics",
        "c/control_flow",
        "c/floating_point",
        "c/variable_length_arrays",
        "c/attributes",
        "engines/callbacks",
    ] {
        let program = format!("{}/tests/programs/{name}", env!("CARGO_MANIFEST_DIR"));
        for level in ["-O0", "-O2"] {
            shop.succeed(&format!(
                "mycc {level} --emit ir '{program}.c' -o first.ir && mycc first.ir | cmp - '{program}.stdout'"
            ));
            shop.succeed("mycc -O0 --emit ir first.ir | cmp - first.ir");
        }
    }
}

#[test]
fn mistakes_on_the_command_line_are_named() {
    let shop = Workshop::new();
    shop.write("echo.c", ECHO);
    shop.write("notes.txt", "");
    shop.write("library.c", "int helper(void) { return 1; }");
    for (command, status, message) in [
        ("mycc missing.c", 1, "cannot read missing.c: No such file or directory"),
        ("mycc -fsanitize=address echo.c", 2, "unknown or unsupported option `-fsanitize=address`"),
        ("mycc --engine steam echo.c", 2, "`--engine` takes one of vm, jit, native, machine"),
        ("mycc echo.c -o", 2, "`-o` needs a value"),
        ("mycc echo.c notes.txt", 1, "notes.txt is not named as"),
        ("mycc library.c", 1, "no `main`"),
        ("mycc echo.c -o echo.c", 1, "would overwrite the input echo.c"),
        ("mycc -c echo.c -o nowhere/echo.o", 1, "cannot write nowhere/echo.o"),
        ("PATH=$(dirname $(command -v mycc)) mycc echo.c -o echo", 1, "install a C toolchain"),
    ] {
        let said = shop.fail(command, status);
        assert!(said.contains(message), "{command}: {said}");
    }
    assert_eq!(shop.succeed("mycc echo.c -- intact && ls -A"), "2 intactecho.c\nlibrary.c\nnotes.txt\n");
}

#[test]
fn files_as_people_save_them_compile_as_with_gcc() {
    let shop = Workshop::new();
    let text = b"\xef\xbb\xbf#include <stdio.h>\r\n/* caf\xe9 */\r\n#define WORD \\\r\n \"\xe9\x83\x41\"\r\nint main(void) { puts(WORD); }";
    shop.write("saved \u{e9}.c", text);
    assert_eq!(shop.succeed("mycc saved*.c"), shop.succeed("cc saved*.c && ./a.out"));
    assert_eq!(shop.succeed("cp saved*.c SAVED.SRC && mycc SAVED.SRC"), shop.succeed("./a.out"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let shop = Workshop::new();
    shop.write("many.c", "#include <stdio.h>\nint main(void) { for (;;) puts(\"y\"); }");
    assert_eq!(shop.succeed("(mycc many.c | head -n 1; mycc -E many.c | true) 2>&1"), "y\n");
}
