use serde_json::Value;

use crate::workbench::Workbench;

/// Says whether the program is a native executable, which no other engine's is. That lets a test make one engine differ.
const ODD_ONE: &str = r#"
#include <stdio.h>
#include <string.h>
static int is_native(void) {
    char name[32] = "";
    FILE *file = fopen("/proc/self/comm", "r");
    return file && fgets(name, sizeof name, file) && strcmp(name, "mycc\n") != 0;
}
"#;

fn compare(bench: &Workbench, arguments: &[&str], input: &str) -> (i32, Vec<Value>) {
    let ran = bench.mycc(&[&["compare", "--json", "a.c"], arguments].concat(), input);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    (ran.status, report["rows"].as_array().unwrap().clone())
}

#[test]
fn every_run_gets_the_same_input_and_fresh_copies_of_the_files() {
    let program = r#"#include <stdio.h>
        int main(int count, char **words) {
            int given, kept;
            FILE *file = fopen(words[1], "r+");
            if (scanf("%d", &given) != 1 || fscanf(file, "%d", &kept) != 1) return 1;
            rewind(file);
            fprintf(file, "%d", given + kept);
            return given + kept;
        }"#;
    let bench = Workbench::with(&[("a.c", program), ("total", "30")]);
    let total = bench.0.path().join("total");
    let (status, rows) = compare(&bench, &["--levels", "--input", "total", "--", total.to_str().unwrap()], "12\n");
    assert_eq!((status, rows.len()), (0, 8), "{rows:?}");
    for row in &rows {
        assert!(row["agrees"] == true && row["status"] == 42, "{row}");
        assert!(row["code_bytes"].as_u64() > Some(0) && row["compile_seconds"].as_f64() > Some(0.0), "{row}");
    }
    assert_eq!(std::fs::read_to_string(total).unwrap(), "30");
}

#[test]
fn the_odd_one_out_is_shown_with_the_first_difference() {
    let cases = [
        (r#"printf("same\nvalue %d\n", is_native());"#, "standard output", Some(2), "value 1"),
        (r#"fprintf(stderr, "%d\n", is_native());"#, "standard error", Some(1), "1"),
        ("return is_native();", "exit status", None, "1"),
        (r#"fprintf(fopen("out", "w"), "a\nb\n%d\n", is_native());"#, "file out", Some(3), "1"),
        (r#"if (is_native()) fopen("extra", "w");"#, "file extra", None, "(a file)"),
    ];
    for (body, place, line, found) in cases {
        let bench = Workbench::with(&[("a.c", &format!("{ODD_ONE} int main(void) {{ {body} }}"))]);
        let (status, rows) = compare(&bench, &["--without", "machine"], "");
        assert_eq!(status, 1, "{body}");
        assert_eq!(rows.iter().map(|row| row["agrees"] == true).collect::<Vec<_>>(), [true, true, false], "{body}");
        let difference = &rows[2]["difference"];
        assert!(difference["place"] == place && difference["found"] == found, "{difference}");
        assert_eq!(difference["line"].as_u64(), line);
    }
}

#[test]
fn a_run_with_no_result_never_agrees() {
    let bench = Workbench::with(&[("a.c", "int main(void) { for (volatile int on = 1; on;); }")]);
    let (status, rows) = compare(&bench, &["--timeout", "0.3", "--without", "native,machine"], "");
    assert_eq!(status, 2);
    assert!(rows.iter().all(|row| row["agrees"] == false && row["reason"].as_str().unwrap().contains("--timeout")));

    let bench = Workbench::with(&[("a.c", "int absent(void); int main(void) { return absent(); }")]);
    let (status, rows) = compare(&bench, &[], "");
    assert_eq!(status, 2);
    assert!(rows.iter().all(|row| row["agrees"] == false && row["reason"].as_str().unwrap().contains("absent")));
}

#[test]
fn a_crash_is_a_result_and_a_compile_error_is_not() {
    let bench =
        Workbench::with(&[("a.c", "int *volatile null; int main(void) { return *null; }"), ("b.c", "int x = ;")]);
    let (status, rows) = compare(&bench, &[], "");
    assert!(status == 0 && rows.iter().all(|row| row["status"] == 139), "{rows:?}");
    assert_eq!(bench.mycc(&["compare", "b.c"], "").status, 2);
}

#[test]
fn a_peer_gets_the_same_macros() {
    let bench = Workbench::with(&[("a.c", "int main(void) { return ANSWER; }")]);
    let (status, rows) = compare(&bench, &["--without", "vm,native,machine", "--with", "gcc", "-D", "ANSWER=5"], "");
    if rows[1]["reason"] == "gcc is not installed" {
        return crate::workbench::skip("the comparison with gcc, which is not installed");
    }
    assert!(status == 0 && rows[1]["status"] == 5, "{rows:?}");
}
