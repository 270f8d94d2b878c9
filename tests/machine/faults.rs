//! Running: what stops a guest, what can be seen of it, and its heap.

use crate::{Desk, assert_contains, lines_after, statistic};

/// Where `faults.c` makes the mistake of this name.
fn place_of(mistake: &str) -> String {
    let position = include_str!("programs/faults.c").lines().position(|line| line.contains(&format!("\"{mistake}\"")));
    format!("faults.c:{} ", position.unwrap() + 1)
}

#[test]
fn each_fault_names_its_cause_and_its_line() {
    let desk = Desk::new();
    desk.succeed("mycc link faults.c -O0 -o faults");
    for (mistake, status, cause) in [
        ("null", 139, "null pointer dereference: write to address 0x0"),
        ("wild", 139, "write to address 0x12345678, which is not mapped"),
        ("text", 139, "in text (r-x)"),
        ("jump", 139, "in heap (rw-)"),
        ("stack", 139, "stack overflow"),
        ("thread", 139, "stack overflow"),
        ("trap", 132, "illegal instruction"),
        ("divide", 136, "division by zero"),
        ("write", 139, "read of address 0x12345678, which is not mapped, in a supervisor call"),
        ("printf", 139, "read of address 0x12345678, which is not mapped, in a supervisor call"),
        ("sscanf", 139, "write to address 0x12345678, which is not mapped, in a supervisor call"),
        ("stream", 134, "is not an open stream"),
        ("runtime", 134, "`mycc_number_parse` cannot use its arguments"),
        ("free", 134, "which is already free"),
        ("deadlock", 134, "deadlock"),
        ("loop", 152, "step limit reached: 10000000 instructions"),
    ] {
        desk.fail(&format!("mycc load faults --max-steps 10000000 -- {mistake}"), status, &[cause, &place_of(mistake)]);
    }
    desk.succeed("mycc load faults -- close");
}

#[test]
fn faults_name_lines_in_every_form() {
    let desk = Desk::new();
    for form in crate::forms::FORMS {
        desk.fail(
            &format!("mycc link faults.c --form {form} -o module; mycc load module -- wild"),
            139,
            &[&place_of("wild")],
        );
    }
}

#[test]
fn the_step_limit_is_exact() {
    let desk = Desk::new();
    let needed =
        statistic(&desk.succeed("mycc link shapes.c -o module; mycc load module --stats").stderr, "instructions");
    desk.succeed(&format!("mycc load module --max-steps {needed}"));
    for limit in [0, 1, 97, needed / 2, needed - 1] {
        let report = desk.fail(&format!("mycc load module --stats --max-steps {limit}"), 152, &["step limit"]).stderr;
        assert_eq!(statistic(&report, "instructions"), limit);
    }
    let trace = desk.succeed("mycc load module --trace").stderr;
    for stage in ["step ", "  fetch    pc = ", "  decode   ", "  operands ", "  execute  "] {
        assert_eq!(lines_after(&trace, stage).len() as u64, needed, "{stage}");
    }
}

#[test]
fn threads_interleave_the_same_way_every_time() {
    let desk = Desk::new();
    let first = desk.succeed("mycc link race.c -o race; mycc load race").stdout;
    assert!(first.split(' ').next().unwrap().parse::<u32>().unwrap() > 10, "{first}");
    assert_eq!(desk.succeed("mycc load race").stdout, first);
}

#[test]
fn the_collector_bounds_a_program_that_never_frees() {
    let run = Desk::new().succeed("mycc litter.c --gc --stats");
    assert_eq!(run.stdout, "note 200000\nnote 100000\nnote 0\n");
    assert!(statistic(&run.stderr, "physical bytes used") < 4 << 20, "{}", run.stderr);
    assert!(statistic(&run.stderr, "bytes collected") > 1_000_000_000);
}

#[test]
fn leaks_are_listed_by_line() {
    let report = Desk::new().succeed("mycc leaks.c -O0 --leaks").stderr;
    let expected =
        ["300 bytes in 3 blocks allocated in main at leaks.c:9", "11 bytes in 1 block allocated in main at leaks.c:10"];
    assert_contains(&report, &expected);
    assert_contains(&report, &["leaks: 311 bytes in 4 blocks"]);
}

#[test]
fn the_c_library_is_compiled_once_and_a_damaged_copy_is_replaced() {
    let desk = Desk::new();
    let run = "XDG_CACHE_HOME=$PWD/cache mycc --engine machine shapes.c >&2; ls -i cache/mycc";
    let first = desk.succeed(run).stdout;
    assert_eq!((first.lines().count(), &desk.succeed(run).stdout), (1, &first));
    assert_eq!(desk.succeed(&format!("truncate -s 9000 cache/mycc/*; {run}")).stderr, crate::SHAPES);
}
