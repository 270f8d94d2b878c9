//! The contract of COBOL files: what becomes of them when processes end, meet each other, or find them corrupt.

#[path = "../support/directory.rs"]
mod directory;
mod durability;
mod endings;
mod formats;
mod model;
mod sharing;

use directory::TestDirectory;

const ENGINES: [&str; 4] = ["vm", "jit", "native", "machine"];

/// A free-format program. Each of `files` is the name of a file and the rest of its SELECT entry. A file `F` has the
/// status `FS` and the record `F-RECORD`, which is `F-KEY` (4 digits) and `F-TEXT` (6 characters).
fn write_program(directory: &TestDirectory, name: &str, files: &[(&str, &str)], statements: &str) {
    let select = |(file, clauses): &(&str, &str)| {
        let keys = match clauses {
            _ if clauses.contains("INDEXED") => format!("ACCESS DYNAMIC RECORD KEY {file}-KEY"),
            _ if clauses.contains("RELATIVE") => "ACCESS DYNAMIC RELATIVE KEY N".to_owned(),
            _ => String::new(),
        };
        format!("SELECT {file} FILE STATUS FS {keys} ASSIGN {clauses}.\n")
    };
    let describe = |(file, _): &(&str, &str)| {
        format!("FD {file}. 01 {file}-RECORD. 05 {file}-KEY PIC 9(4). 05 {file}-TEXT PIC X(6).\n")
    };
    let (selects, descriptions): (String, String) = files.iter().map(|file| (select(file), describe(file))).unzip();
    let source = format!(
        "PROGRAM-ID. TEST-PROGRAM.\nENVIRONMENT DIVISION. INPUT-OUTPUT SECTION. FILE-CONTROL.\n{selects}\
         DATA DIVISION. FILE SECTION.\n{descriptions}\
         WORKING-STORAGE SECTION. 01 FS PIC XX. 01 N PIC 9(4). 01 RESULT BINARY-LONG. 01 ACTION PIC X(8).\n\
         01 WILD POINTER. 01 NOWHERE PIC X BASED.\n\
         PROCEDURE DIVISION. ACCEPT ACTION FROM COMMAND-LINE\n{statements}.\n"
    );
    directory.write(name, source);
}

/// The records of a file, one to a line, and then the status that ended the reading.
fn list_records(directory: &TestDirectory, clauses: &str) -> String {
    let statements =
        "OPEN INPUT F PERFORM UNTIL FS > '09' READ F NEXT IF FS < '10' DISPLAY F-RECORD END-IF END-PERFORM DISPLAY FS";
    write_program(directory, "list.cob", &[("F", clauses)], statements);
    directory.run_successfully("mycc list.cob")
}

fn format_records(keys: impl IntoIterator<Item = usize>) -> String {
    keys.into_iter().map(|key| format!("{key:04}text  \n")).collect()
}
