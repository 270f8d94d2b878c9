//! How soon a result comes: for the smallest programs, and for large ones.

use super::{Bench, heading, row};
use crate::process::{Words, is_installed};
use crate::projects::Sources;
use crate::{Outcome, words};

pub const HELLO_C: &str = "#include <stdio.h>\nint main(void) { printf(\"Hello, world\\n\"); return 0; }\n";
const HELLO_COBOL: &str = "       IDENTIFICATION DIVISION.
       PROGRAM-ID. HELLO.
       PROCEDURE DIVISION.
           DISPLAY \"Hello, world\".
           STOP RUN.
";

pub fn start_up(bench: &Bench) -> Outcome<()> {
    std::fs::write(bench.scratch.path().join("hello.c"), HELLO_C)?;
    std::fs::write(bench.scratch.path().join("hello.cob"), HELLO_COBOL)?;
    let on = |engine: &'static str| (engine, words![bench.mycc, "--engine", engine, "hello.c"]);
    let c = [
        ("tcc -run", words!["tcc", "-run", "hello.c"]),
        ("mycc", words![bench.mycc, "hello.c"]),
        on("vm"),
        on("jit"),
        on("native"),
        on("machine"),
    ];
    compare(bench, "Hello world in C, from source to exit", &c, bench.runs * 20)?;
    let cobol =
        [("cobc -xj", words![bench.cobc, "-xj", "-A", "-w", "hello.cob"]), ("mycc", words![bench.mycc, "hello.cob"])];
    compare(bench, "Hello world in COBOL, from source to exit", &cobol, bench.runs * 5)
}

pub fn projects(bench: &Bench) -> Outcome<()> {
    let sources = Sources::fetch()?;
    let (sqlite, lua) = (sources.sqlite(), sources.lua()?);
    let drivers = crate::root().join("xtask/projects");
    let script = drivers.join("work.lua");
    // tcc runs one file, and takes the others before it.
    let tcc_run = |files: &Words| words!["tcc", "-lm"; files[..files.len() - 1], ["-run"], files[files.len() - 1..]];
    let first_query =
        [("tcc -run", words![; tcc_run(&sqlite), ["10"]]), ("mycc", words![bench.mycc; sqlite, ["--", "10"]])];
    compare(bench, "SQLite, from source to the first results", &first_query, bench.runs)?;
    for (title, files, argument) in
        [("SQLite, long queries", &sqlite, words!["400000"]), ("Lua, a long script", &lua, words![script, "20"])]
    {
        bench.once(&words!["gcc", "-O2", "-w", "-o", "peer"; files, ["-lm"]])?;
        bench.once(&words![bench.mycc, "-o", "ours"; files])?;
        let ways = [
            ("built by gcc -O2", words!["./peer"; argument]),
            ("built by mycc", words!["./ours"; argument]),
            ("mycc, from source", words![bench.mycc; files, ["--"], argument]),
            ("tcc -run", words![; tcc_run(files), argument]),
        ];
        compare(bench, title, &ways, bench.runs)?;
    }
    let compile =
        [("gcc -O2 -c", words!["gcc", "-O2", "-c"; lua]), ("mycc -O2 -c", words![bench.mycc, "-O2", "-c"; lua])];
    compare(bench, "Compiling Lua", &compile, 1)
}

/// Leaves out the programs that are not installed. Ratios are to the first that is.
fn compare(bench: &Bench, title: &str, ways: &[(&str, Words)], runs: usize) -> Outcome<()> {
    let is_there =
        |(_, command): &&(&str, Words)| command[0].as_encoded_bytes().starts_with(b"./") || is_installed(&command[0]);
    let (names, commands): (Vec<&str>, Vec<Words>) = ways.iter().filter(is_there).cloned().unzip();
    let runs = bench.race(&commands, runs)?;
    heading(title, &["", "Time", "Ratio", "CPU time", "Peak memory"]);
    for (name, run) in names.into_iter().zip(&runs) {
        let milliseconds = |seconds: f64| format!("{:.1} ms", seconds * 1e3);
        let ratio = format!("{:.2}", run.seconds / runs[0].seconds);
        row([
            name.to_owned(),
            milliseconds(run.seconds),
            ratio,
            milliseconds(run.cpu_seconds),
            format!("{:.0} MB", run.peak_megabytes),
        ]);
    }
    Ok(())
}
