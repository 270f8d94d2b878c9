//! Checks against GNU's tools and QEMU, where they are installed.

use crate::{Desk, SHAPES};

/// What `convention.c` prints when gcc builds both halves.
const CONVENTION: &str = "204 86\n70 -3\n26\n24.875\n";

fn desk_with(tools: &str) -> Option<Desk> {
    let desk = Desk::new();
    let missing = tools.split(' ').find(|tool| desk.run(&format!("command -v {tool}")).status != 0);
    missing.inspect(|tool| eprintln!("skipped: {tool} is not installed")).is_none().then_some(desk)
}

#[test]
fn nm_prints_what_gnu_nm_prints_for_x86_64() {
    let Some(desk) = desk_with("nm ar cc") else { return };
    desk.succeed(
        "mycc -c counter.c; cc -fcommon -c faults.c; ar rc parts.a counter.o faults.o; mycc shapes.c -o shapes",
    );
    for arguments in ["counter.o", "parts.a", "shapes faults.o", "-g shapes", "-u parts.a", "-p faults.o"] {
        assert_eq!(
            desk.succeed(&format!("mycc nm {arguments}")).stdout,
            desk.succeed(&format!("nm {arguments}")).stdout
        );
    }
}

#[test]
fn nm_prints_what_gnu_nm_prints_for_rv64() {
    let Some(desk) = desk_with("riscv64-linux-gnu-gcc riscv64-linux-gnu-nm") else { return };
    desk.succeed("mycc --target riscv64 -c counter.c; riscv64-linux-gnu-gcc -c faults.c; mycc link shapes.c -o shapes");
    let [ours, theirs] =
        ["mycc nm", "riscv64-linux-gnu-nm"].map(|nm| desk.succeed(&format!("{nm} counter.o faults.o shapes")));
    assert_eq!(ours.stdout, theirs.stdout);
}

#[test]
fn the_machine_runs_static_glibc_programs_from_either_linker() {
    let Some(desk) = desk_with("riscv64-linux-gnu-gcc") else { return };
    let files = "crt1.o crti.o crtbeginT.o libc.a libgcc.a libgcc_eh.a crtend.o crtn.o";
    let system = format!("$(for file in {files}; do riscv64-linux-gnu-gcc -print-file-name=$file; done)");
    desk.succeed("riscv64-linux-gnu-gcc -O2 -g -c overlays.c");
    for link in [
        "riscv64-linux-gnu-gcc -static overlays.o".to_owned(),
        format!("mycc link overlays.o {system}"),
        "mycc link overlays.o".into(),
    ] {
        assert_eq!(
            desk.succeed(&format!("{link} -o module; mycc load module")).stdout,
            "203 1 55\n409 303000 303000\n"
        );
        desk.fail("mycc load module -- crash", 139, &["overlays.c:15"]);
    }
}

#[test]
fn our_objects_and_gcc_s_call_each_other() {
    let Some(desk) = desk_with("riscv64-linux-gnu-gcc") else { return };
    let compilers = ["mycc --target riscv64", "riscv64-linux-gnu-gcc -O2"];
    for (caller, callee) in [(compilers[0], compilers[1]), (compilers[1], compilers[0]), (compilers[1], compilers[1])] {
        desk.succeed(&format!("{caller} -c convention.c -o caller.o; {callee} -DCALLEE -c convention.c -o callee.o"));
        assert_eq!(desk.succeed("mycc load caller.o callee.o").stdout, CONVENTION, "{caller} calls {callee}");
    }
}

#[test]
fn our_objects_link_against_glibc_unless_the_abis_differ() {
    let Some(desk) = desk_with("riscv64-linux-gnu-gcc qemu-riscv64") else { return };
    let build =
        |name: &str| format!("mycc --target riscv64 -c {name}.c; riscv64-linux-gnu-gcc -static {name}.o -o {name}");
    assert_eq!(desk.succeed(&format!("{}; qemu-riscv64 shapes", build("shapes"))).stdout, SHAPES);
    desk.fail(&build("overlays"), 1, &["undefined reference to `__mycc_longjmp'"]);
    desk.write("extended.c", "#include <stdio.h>\nint main(void) { printf(\"%Lf\", 1.5L); }");
    desk.fail(&build("extended"), 1, &["undefined reference to `__mycc_"]);
}

#[test]
fn floating_point_matches_qemu_in_every_rounding_mode() {
    let Some(desk) = desk_with("riscv64-linux-gnu-gcc qemu-riscv64") else { return };
    let expected =
        desk.succeed("riscv64-linux-gnu-gcc -O1 -static rounding.c -o rounding; qemu-riscv64 rounding").stdout;
    assert_eq!(desk.succeed("mycc load rounding").stdout, expected);
}

#[test]
fn a_relocation_out_of_range_or_not_position_independent_is_an_error() {
    let Some(desk) = desk_with("riscv64-linux-gnu-gcc") else { return };
    desk.write("far.s", ".globl main\nmain: jal away\n.section .text.away, \"ax\"\n.skip 2000000\naway: ret\n");
    desk.fail("riscv64-linux-gnu-gcc -c far.s; mycc link far.o", 1, &["far.o", "`away`", "out of range"]);
    desk.fail("riscv64-linux-gnu-gcc -fno-pie -c shapes.c; mycc link shapes.o --form pic", 1, &["shapes.o", "-fPIC"]);
    assert_eq!(desk.succeed("mycc load shapes.o --form com").stdout, SHAPES);
}
