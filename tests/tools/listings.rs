//! `--emit` and `explain` show the code that `-c` writes.

use crate::workbench::Workbench;

const UNIT: &str = "int total, price, quantity, surcharge;
static int twice(int value) { return 2 * value; }
void compute_total(void) { total = price * quantity + twice(surcharge); }
double scale(double value, int kind) {
    switch (kind) {
    case 0: return -value; case 1: return value * 1.5; case 2: return value + price; case 3: compute_total(); break;
    case 4: return value / 3; case 5: return __builtin_fabs(value); case 6: return value - 7; case 7: return total;
    }
    return 0;
}
";

fn run_mycc(bench: &Workbench, arguments: &[&str]) -> String {
    let ran = bench.mycc(arguments, "");
    assert_eq!((ran.status, &*ran.stderr), (0, ""), "{arguments:?}");
    ran.stdout
}

#[test]
fn variables_that_other_files_can_change_are_not_folded() {
    for main in ["", "int main(void) { compute_total(); return total; }"] {
        let bench = Workbench::with(&[("unit.c", &format!("{UNIT}{main}"))]);
        for stage in ["ir", "passes", "bytecode", "clif", "asm"] {
            let listing = run_mycc(&bench, &["--emit", stage, "unit.c"]);
            let last_version = listing.rsplit_once("@compute_total global").map_or(&*listing, |(_, rest)| rest);
            assert!(last_version.contains("mul") && !last_version.contains("store 0"), "{stage}:\n{listing}");
        }
        assert!(run_mycc(&bench, &["explain", "unit.c", "-o", "-"]).contains("imul"));
    }
}

#[test]
fn the_assembly_listing_has_the_functions_and_instructions_of_the_object() {
    let bench = Workbench::with(&[("unit.c", UNIT)]);
    for level in ["-O0", "-O2"] {
        let listing = run_mycc(&bench, &[level, "--emit", "asm", "unit.c"]);
        let object = run_mycc(&bench, &[level, "-S", "unit.c", "-o", "-"]);
        assert_eq!(listing.contains("twice:"), object.contains("twice:"), "{level}");
        let get_mnemonics = |text: &str, separator| -> Vec<String> {
            let mnemonics = text.lines().filter_map(|line| line.split_once(separator)?.1.split(' ').next());
            mnemonics.filter(|mnemonic| !["int3", ".zero", ".long"].contains(mnemonic)).map(Into::into).collect()
        };
        let code = object.split("\t.section ").find(|section| section.starts_with(".text")).unwrap();
        assert_eq!(get_mnemonics(&listing, ":  "), get_mnemonics(code, " # "), "{level}");
    }
}

#[test]
fn rip_relative_operands_and_jump_tables_are_shown_as_such() {
    let listing = run_mycc(&Workbench::with(&[("unit.c", UNIT)]), &["--emit", "asm", "unit.c"]);
    let references: Vec<_> = listing.lines().filter(|line| line.contains("# price")).collect();
    assert!(!references.is_empty() && references.iter().all(|line| line.contains("(%rip)")), "{listing}");
    let targets: Vec<_> = listing.lines().filter_map(|line| line.split_once(".long   0x")?.1.split_once('-')).collect();
    assert!(targets.len() >= 8, "{listing}");
    assert!(targets.iter().all(|(target, _)| listing.contains(&format!(" {target}:  "))), "{listing}");
}
