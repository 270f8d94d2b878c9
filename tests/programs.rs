//! Runs each program under `tests/programs` in every way there is, in a scratch directory.
//!
//! Beside `NAME.c`, `NAME.cob`, `NAME.src`, `NAME.ir` or a directory `NAME` stand its expected `NAME.stdout` and, where
//! needed, `NAME.stdin`, `NAME.args` (for mycc; the program's follow `--`), `NAME.status` (128 plus the number of a
//! signal), `NAME.stderr` (lines that must each occur) and `NAME.engines` (the only ones that can run it).

mod support;

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use libtest_mimic::{Arguments, Failed, Trial};

/// The name of each way, the engine that it needs, and its options.
const WAYS: &[(&str, &str, &[&str])] = &[
    ("default", "jit", &[]),
    ("vm", "vm", &["--engine", "vm"]),
    ("jit", "jit", &["--engine", "jit"]),
    ("native", "native", &["--engine", "native"]),
    ("machine", "machine", &["--engine", "machine"]),
    ("unoptimised", "jit", &["-O0"]),
];

fn main() {
    let mut trials = Vec::new();
    for (name, case) in support::cases("programs") {
        let only = fs::read_to_string(case.with_extension("engines")).ok();
        for &(way, engine, options) in WAYS {
            if only.as_ref().is_none_or(|only| only.split_whitespace().any(|allowed| allowed == engine)) {
                let case = case.clone();
                trials.push(Trial::test(format!("{name}::{way}"), move || check(&case, options)));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn check(case: &Path, options: &[&str]) -> Result<(), Failed> {
    let scratch = tempfile::tempdir()?;
    let output = Command::new("timeout")
        .args(["60", support::MYCC, "--verify"])
        .args(options)
        .args(support::copy_case(case, scratch.path()))
        .args(support::arguments(case))
        .current_dir(&scratch)
        .stdin(File::open(case.with_extension("stdin")).map_or(Stdio::null(), Stdio::from))
        .output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let expected = |extension| fs::read_to_string(case.with_extension(extension)).unwrap_or_default();
    let status = output.status.code().or(output.status.signal().map(|signal| 128 + signal));
    if status != Some(expected("status").trim().parse().unwrap_or(0)) {
        return Err(format!("{}\n{stderr}", output.status).into());
    }
    let expected_stdout = fs::read(case.with_extension("stdout"))?;
    if output.stdout != expected_stdout {
        let lines = |bytes: &[u8]| {
            bytes.split(|&byte| byte == b'\n').map(|line| line.escape_ascii().to_string()).collect::<Vec<_>>()
        };
        let (found, wanted) = (lines(&output.stdout), lines(&expected_stdout));
        let at = found.iter().zip(&wanted).take_while(|(found, wanted)| found == wanted).count();
        return Err(format!(
            "line {}\n expected: {:?}\n    found: {:?}\n{stderr}",
            at + 1,
            wanted.get(at),
            found.get(at)
        )
        .into());
    }
    match expected("stderr").lines().find(|line| !stderr.contains(line)) {
        Some(missing) => Err(format!("standard error lacks `{missing}`:\n{stderr}").into()),
        None => Ok(()),
    }
}
