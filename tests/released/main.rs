//! Files that each release wrote open, whole, in this one. The directories beside this file are never regenerated.
//!
//! Release 0.1.0 made its files from `parts.cob` and `examples/machine`. The `.stdout` files come from GnuCOBOL.

#[path = "../support/directory.rs"]
mod directory;

use directory::TestDirectory;

const LISTING: &str = include_str!("parts.stdout");
const LISTING_AFTER_ADD: &str = include_str!("parts-added.stdout");

fn copy_fixtures() -> TestDirectory {
    TestDirectory::new(&["tests/released", "tests/released/0.1.0"])
}

#[test]
fn load_modules_of_every_form_run() {
    let directory = copy_fixtures();
    for form in ["elf", "absolute", "exe", "com", "pic", "mixed", "separated", "segmented"] {
        assert_eq!(directory.run_successfully(&format!("mycc load parts.{form}")), LISTING, "{form}");
    }
    let script = "rm parts.dat; mycc load parts.exe -- LOAD; mycc load parts.com -- ADD; mycc load parts.pic";
    assert_eq!(directory.run_successfully(script), LISTING_AFTER_ADD);
}

#[test]
fn a_module_with_an_overlay_loads_its_shared_library() {
    let output = copy_fixtures().run_successfully("mycc load payroll.segmented");
    assert_eq!(output, "SLIP 1: $1,392.50\nSLIP 2: $2,374.14\n");
}

#[test]
fn library_members_run_and_extract_unchanged() {
    let directory = copy_fixtures();
    directory.write("list.job", "/JOB LIST\n/LIBRARY parts.lib\n/RUN first: parts.com\n/RUN second: parts.exe\n");
    assert_eq!(directory.run_successfully("mycc job list.job"), LISTING.repeat(2));
    directory.run_successfully("mkdir members; cd members; mycc lib extract ../parts.lib");
    for name in ["parts.com", "parts.com.sym", "parts.exe"] {
        assert_eq!(directory.read(&format!("members/{name}")), directory.read(name), "{name}");
    }
}

#[test]
fn ir_text_runs_on_every_engine() {
    let directory = copy_fixtures();
    for engine in ["vm", "jit", "native", "machine"] {
        assert_eq!(directory.run_successfully(&format!("mycc parts.ir --engine {engine}")), LISTING, "{engine}");
    }
}

#[test]
fn indexed_files_are_read_unchanged_and_migrated_by_a_writer() {
    for name in ["parts.dat", "parts-killed.dat"] {
        let directory = copy_fixtures();
        directory.write("parts.dat", directory.read(name));
        let original = directory.read(name);
        assert_eq!(directory.run_successfully("mycc parts.cob"), LISTING, "{name}");
        assert!(directory.read("parts.dat") == original, "{name}");
        assert_eq!(directory.run_successfully("mycc parts.cob -- ADD; mycc parts.cob"), LISTING_AFTER_ADD, "{name}");
        assert!(directory.read("parts.dat").starts_with(b"mycc indexed\x02"), "{name}");
        // So many changes move the log into the pages that version 1 wrote.
        let lines = [
            "MOVE 37 TO PART-NUMBER READ PART-FILE",
            "PERFORM 999 TIMES",
            "REWRITE PART-RECORD END-PERFORM",
            "STOP RUN",
        ];
        let source = include_str!("parts.cob").replace("MOVE 61 TO PART-INDEX", &lines.join("\n               "));
        directory.write("rewrite.cob", source);
        let script = "mycc rewrite.cob -- ADD; mycc parts.cob";
        assert_eq!(directory.run_successfully(script), LISTING_AFTER_ADD, "{name}");
    }
}
