//! Overlays share a slot, and control still gets everywhere.

use crate::{Desk, PAYROLL, assert_contains, lines_after};

/// What gcc's build of `overlays.c` prints.
const EXPECTED: &str = "203 1 55\n409 303000 303000\n";
const REGION: &str = "--overlay-region even,odd,total,catcher,escape+crash";

#[test]
fn returns_pointers_longjmp_and_threads_work_across_overlays() {
    let desk = Desk::new();
    let two_regions = "--overlay-region even,catcher,spin --overlay-region odd,escape,total";
    let tree = "--overlay-tree 'catcher(escape,odd(total)),even(spin)'";
    let cases =
        [("mixed", REGION), ("separated", REGION), ("segmented", two_regions), ("mixed", tree), ("separated", tree)];
    for (form, overlays) in cases {
        let run = desk.succeed(&format!("mycc link overlays.c --form {form} {overlays} -o module; mycc load module"));
        assert_eq!(run.stdout, EXPECTED, "{form} {overlays}");
    }
}

#[test]
fn a_fault_names_the_lines_of_displaced_callers() {
    let places = ["in crash at overlays.c:15", "in catcher at overlays.c:20", "in main at overlays.c:38"];
    Desk::new().fail(&format!("mycc load overlays.c -O0 --form separated {REGION} -- crash"), 139, &places);
}

#[test]
fn overlays_of_one_region_displace_each_other_from_one_slot() {
    let desk = Desk::new();
    let link =
        "mycc link payroll.cob tax.cob payslip.cob --form separated --overlay-region tax,payslip -o module --map -";
    let run = desk.succeed(&format!("{link}; mycc load module --trace=loader"));
    assert_contains(&run.stdout, &["Segment 2, LSA 6: overlay tax", "Segment 3, LSA 6: overlay payslip", PAYROLL]);
    let loads = lines_after(&run.stderr, "loader: load overlay ");
    let [.., tax, payslip] = loads[..] else { panic!("{}", run.stderr) };
    assert_contains(tax, &["tax into LSA 6", "displacing payslip"]);
    assert_contains(payslip, &["payslip into LSA 6", "displacing tax"]);
}

#[test]
fn a_tree_brings_in_the_whole_path_and_displaces_whole_branches() {
    let desk = Desk::new();
    desk.write(
        "tree.c",
        "volatile int n; void a(void) { n++; } void b(void) { n++; } void c(void) { n++; }
        int main(void) { b(); a(); c(); return n - 3; }",
    );
    let trace = desk.succeed("mycc load tree.c --form mixed --overlay-tree 'a(b),c' --trace=loader").stderr;
    let [first, second, third] = lines_after(&trace, "loader: load overlay ")[..] else { panic!("{trace}") };
    assert!(first.starts_with("a into LSA 5") && second.starts_with("b into LSA 6"), "{trace}");
    assert_contains(third, &["c into LSA 5", "displacing a, displacing b"]);
}

#[test]
fn wrong_declarations_are_refused() {
    let desk = Desk::new();
    desk.fail("mycc link overlays.c --overlay-region even", 1, &["need the mixed, separated or segmented form"]);
    desk.fail("mycc link overlays.c --form segmented --overlay-tree 'even(odd)'", 1, &["mixed or separated"]);
    desk.fail("mycc link overlays.c --form mixed --overlay-region evn", 1, &["`evn` is no file or function"]);
    desk.fail("mycc link overlays.c --form mixed --overlay-region even,overlays.c", 1, &["in both overlay"]);
}
