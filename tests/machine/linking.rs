//! Symbol resolution, archives, the map and the linker's errors.

use crate::{Desk, address_of, assert_contains};

fn compile(desk: &Desk, files: &[(&str, &str)]) {
    for (name, text) in files {
        desk.write(&format!("{name}.c"), text);
        desk.succeed(&format!("mycc --target riscv64 -c {name}.c"));
    }
}

#[test]
fn strong_beats_common_beats_weak_and_locals_stay_apart() {
    let desk = Desk::new();
    compile(&desk, &[
        ("main", "int merged[2], defined; static volatile int own = 1; int other(void);
            __attribute__((weak)) int choice(void) { return 1; } __attribute__((weak)) int absent(void);
            int main(void) { int theirs = other(); return merged[1] + defined + choice() + own + theirs + (absent ? 100 : 0); }"),
        ("other", "int merged[1000], defined = 20; static volatile int own = 4; int choice(void) { return 2; }
            int other(void) { merged[999] = merged[1] = 8; return own; }"),
    ]);
    for objects in ["main.o other.o", "other.o main.o"] {
        desk.fail(&format!("mycc link {objects} -o module; mycc load module"), 8 + 20 + 2 + 1 + 4, &[]);
        assert!(address_of(&desk, "module", "merged") + 4000 <= address_of(&desk, "module", "environ"));
    }
}

#[test]
fn only_the_members_that_are_needed_come_out_of_an_archive() {
    let desk = Desk::new();
    compile(
        &desk,
        &[
            ("main", "int first(void); int main(void) { return first(); }"),
            ("first", "int second(void); int first(void) { return second() + 1; }"),
            ("second", "int second(void) { return 41; }"),
            ("unused", "int missing(void); int unused(void) { return missing(); }"),
        ],
    );
    let members = ["second.o", "unused.o", "first.o"].map(|name| (name.to_owned(), desk.read(name)));
    desk.write("libparts.a", mycc_linker::archive::write(&members).unwrap());
    let map = desk.fail("mycc link main.o -L. -lparts -o module --map -; mycc load module", 42, &[]).stdout;
    assert_contains(
        &map,
        &["for first, wanted by main.o", "for second, wanted by ./libparts.a(first.o)", "C         second.c"],
    );
    assert!(!map.contains("unused"));
}

#[test]
fn errors_name_the_objects() {
    let desk = Desk::new();
    compile(
        &desk,
        &[
            ("one", "int twice = 1, nowhere(void); int main(void) { return nowhere(); }"),
            ("two", "int twice = 2, nowhere(void); int other(void) { return nowhere(); }"),
        ],
    );
    let expected =
        ["`twice` is defined twice: in one.o and in two.o", "undefined symbol `nowhere`, referred to in one.o, two.o"];
    desk.fail("mycc link one.o two.o -o module", 1, &expected);
    assert!(!desk.path("module").exists());
    desk.fail("mycc -c one.c -o host.o; mycc link host.o", 1, &["host.o", "x86-64", "--target riscv64"]);
}

#[test]
fn a_function_that_the_c_library_lacks_is_a_link_error_that_says_so() {
    let desk = Desk::new();
    desk.write("forks.c", "#include <unistd.h>\nint main(void) {\n    return fork();\n}\n");
    desk.fail("mycc --engine machine forks.c", 1, &["forks.c:3", "the machine's C library does not have `fork`"]);
}

#[test]
fn the_map_gives_each_unit_its_language_entries_and_references() {
    let desk = Desk::new();
    let map = desk.succeed("mycc link payroll.cob tax.cob payslip.cob -o module --map -").stdout;
    let entry = format!("{:08X}", address_of(&desk, "module", "TAX"));
    assert!(map.lines().any(|line| line.split_whitespace().eq(["TAX", &entry])), "{map}");
    assert!(map.lines().any(|line| line.split_whitespace().eq(["TAX", "tax.cob"])), "{map}");
    assert_contains(&map, &["COBOL     payslip.cob", "libc.a(start.o)"]);
}

#[test]
fn linking_is_reproducible() {
    let desk = Desk::new();
    desk.succeed("mycc link shapes.c -o first; mycc link shapes.c -o second; cmp first second");
}
