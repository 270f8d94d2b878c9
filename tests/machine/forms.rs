//! Every form runs the same programs, and binds addresses when it says it does.

use std::rc::Rc;

use mycc_linker::module::Module;
use mycc_machine::memory::PhysicalMemory;
use mycc_machine::{LoadOptions, Process};

use crate::{Desk, PAYROLL, SHAPES, address_of, assert_contains, regions};

pub const FORMS: [&str; 8] = ["elf", "absolute", "exe", "com", "pic", "mixed", "separated", "segmented"];

#[test]
fn c_and_cobol_print_the_same_in_every_form_and_at_several_bases() {
    let desk = Desk::new();
    for (sources, expected) in [("shapes.c", SHAPES), ("payroll.cob tax.cob payslip.cob", PAYROLL)] {
        for form in FORMS {
            let mut runs = vec![format!("mycc link {sources} --form {form} -o module; mycc load module")];
            for base in ["16384", "0x7654000", "20000"] {
                match form {
                    "exe" | "com" | "pic" => runs.push(format!("mycc load module --base {base}")),
                    "elf" | "absolute" if base != "20000" => runs.push(format!(
                        "mycc link {sources} --form {form} --origin {base} -o module; mycc load module --base {base}"
                    )),
                    _ => {}
                }
            }
            runs.iter().for_each(|run| assert_eq!(desk.succeed(run).stdout, expected, "{form}: {run}"));
        }
    }
}

/// `shapes.c` in this form, as a file and as the loader leaves it at 16384.
fn loaded(desk: &Desk, form: &str) -> (Vec<u8>, Process) {
    desk.succeed(&format!("mycc link shapes.c -O0 --form {form} -o module"));
    let (file, options) = (desk.read("module"), LoadOptions { base: Some(16384), ..LoadOptions::default() });
    let process =
        Process::load(Rc::new(PhysicalMemory::new().unwrap()), &Module::parse(&file, None).unwrap(), &options);
    (file, process.unwrap())
}

#[test]
fn the_loader_adds_the_base_to_the_listed_words_of_an_exe_and_to_nothing_else() {
    let desk = Desk::new();
    let (file, process) = loaded(&desk, "exe");
    let module = Module::parse(&file, None).unwrap();
    let (pointer, target) = (address_of(&desk, "module", "last_total"), address_of(&desk, "module", "totals") + 8);
    assert!(module.relocations.contains(&pointer));
    assert_eq!(process.memory.read_u64(16384 + pointer), Ok(16384 + target));
    for segment in &module.segments {
        for (stored, address) in segment.bytes.as_chunks().0.iter().zip((segment.address..).step_by(8)) {
            let added = if module.relocations.contains(&address) { 16384 } else { 0 };
            assert_eq!(process.memory.read_u64(16384 + address), Ok(u64::from_le_bytes(*stored) + added));
        }
    }
}

#[test]
fn a_com_image_is_never_patched_and_the_mmu_relocates_it() {
    let desk = Desk::new();
    let (file, process) = loaded(&desk, "com");
    assert_eq!(process.memory.translate(1204), Some(17588));
    assert_eq!(process.memory.physical().read(16384 + 256, file.len()).unwrap(), file);
    assert_eq!(
        process.memory.read_u64(address_of(&desk, "module", "last_total")),
        Ok(address_of(&desk, "module", "totals") + 8)
    );
}

#[test]
fn a_com_program_is_held_between_its_reserved_bytes_and_its_limit_register() {
    let desk = Desk::new();
    desk.succeed("mycc link faults.c --form com -o faults.com");
    desk.fail("mycc load faults.com -- null", 139, &["null pointer dereference"]);
    desk.fail("mycc load faults.com -- wild", 139, &["limit fault: write to address 0x12345678", "limit register"]);
    let limit = |map: String| {
        map.split("limit register ").nth(1).map(|rest| crate::hexadecimal(rest.split(' ').next().unwrap()))
    };
    let [small, large] =
        ["nothing", "allocate"].map(|what| desk.succeed(&format!("mycc load faults.com --memory-map -- {what}")));
    assert!(limit(large.stderr).unwrap() >= limit(small.stderr).unwrap() + (5 << 20));
}

#[test]
fn a_pic_image_is_copied_as_it_is_and_sets_its_own_pointers() {
    let desk = Desk::new();
    let (file, mut process) = loaded(&desk, "pic");
    assert_eq!(process.memory.bytes(16384, file.len() as u64).unwrap(), file);
    let [entry, pointer, totals] =
        ["_start", "last_total", "totals"].map(|name| 16384 + address_of(&desk, "module", name));
    while process.cpu.registers().pc != entry {
        assert!(process.step().is_none());
    }
    assert_eq!(process.memory.read_u64(pointer), Ok(totals + 8));
}

#[test]
fn an_absolute_module_must_be_linked_again_for_another_base() {
    let desk = Desk::new();
    desk.succeed("mycc link shapes.c --form absolute --origin 0x20000 -o module");
    desk.fail("mycc load module --base 16384", 1, &["bound to address 131072", "link it again with --origin 16384"]);
}

#[test]
fn segments_lie_in_numbered_slots_with_data_first() {
    let desk = Desk::new();
    let run = desk.succeed("mycc load shapes.c --form separated --map - --memory-map");
    assert_eq!(regions(&run.stderr, "rw- private segment 0, LSA 4: data")[0].0, 0x4_0000);
    assert_eq!(regions(&run.stderr, "r-x shared  segment 1, LSA 5: code")[0].0, 0x5_0000);
    assert_contains(
        &run.stdout,
        &["DATA PART", "PROC PART", "Segment 1, LSA 5: code", "SEGMENT SIZES, separated (ADM1)"],
    );

    desk.succeed("mycc link shapes.c -O0 --form mixed -o module");
    let [data, code] = ["totals", "main"].map(|name| address_of(&desk, "module", name));
    assert!(0x4_0000 <= data && data < code && code < 0x4_0000 + 63 * 1024);
}

#[test]
fn a_program_too_large_for_its_form_is_told_which_one_fits() {
    let desk = Desk::new();
    let table = |size: &str| {
        format!(
            "char table[{size}] = {{1}}; int main(int n, char **v) {{ return table[{size} - n]++ + table[n - 1] - 1; }}"
        )
    };
    desk.write("large.c", table("200000"));
    desk.fail("mycc link large.c --form com", 1, &["the image is 2", "the limit is 65536", "--form pic fits"]);
    desk.fail("mycc link large.c --form mixed", 1, &["the limit is 64512", "--form segmented fits"]);
    desk.fail("mycc link large.c --form separated", 1, &["the data segment is 2", "--form segmented fits"]);
    let map = desk.succeed("mycc load large.c --form segmented --memory-map").stderr;
    assert_eq!(map.lines().filter(|line| line.contains(" 65536 ") && line.ends_with(": data")).count(), 3, "{map}");
    desk.write("huge.c", table("7000000"));
    desk.fail("mycc link huge.c --form segmented", 1, &["the limit is 6291456", "--form elf fits"]);
}
