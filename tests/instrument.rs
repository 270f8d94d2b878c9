//! `--profile` and `--coverage`, on a program in both languages.

use std::process::Command;

const SOURCE: &str = "\
int twice(int n) {
    return 2 * n;
}
PROGRAM-ID. COUNTER.
PROCEDURE DIVISION.
    PERFORM BUSY 3 TIMES
    MOVE 0 TO RETURN-CODE
    STOP RUN.
BUSY.
    CALL 'twice' USING BY VALUE 1.
IDLE.
    DISPLAY 'never'.
";

/// What the run wrote to standard error, and to `coverage.info`.
fn run(option: &str, engine: &str) -> (String, String) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("p.src"), SOURCE).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_mycc"))
        .args([option, "--engine", engine, "p.src"])
        .current_dir(&directory)
        .output()
        .unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{errors}");
    (errors, std::fs::read_to_string(directory.path().join("coverage.info")).unwrap_or_default())
}

#[test]
fn the_profile_counts_paragraphs_and_functions() {
    for engine in ["jit", "native", "machine"] {
        let (table, _) = run("--profile", engine);
        let entries =
            |name: &str| table.lines().find(|row| row.ends_with(name)).and_then(|row| row.split_whitespace().next());
        assert_eq!(
            [" twice (p.src:1)", " BUSY of COUNTER (p.src:9)", " COUNTER (p.src:4)"].map(entries),
            ["3", "3", "1"].map(Some),
            "{table}"
        );
    }
}

#[test]
fn coverage_counts_lines_and_reports_those_never_run() {
    for engine in ["jit", "native", "machine"] {
        let (_, lcov) = run("--coverage", engine);
        assert!(lcov.starts_with("SF:/") && lcov.ends_with("end_of_record\n"), "{lcov}");
        for line in ["DA:2,3", "DA:7,1", "DA:10,3", "DA:12,0"] {
            assert!(lcov.lines().any(|found| found == line), "no {line} in {lcov}");
        }
    }
}
