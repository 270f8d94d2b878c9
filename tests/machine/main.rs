//! The machine's commands, used as a person would: in a scratch directory that holds `examples/machine` and the
//! programs beside this file.

mod damage;
mod debugger;
mod dynamic;
mod faults;
mod forms;
mod jobs;
mod linking;
mod overlays;
mod peers;
mod tour;
mod translation;

use std::path::{Path, PathBuf};
use std::process::Command;

/// What gcc's and GnuCOBOL's builds of the examples print.
const SHAPES: &str = "square 14.00\ncircle 43.98\n";
const PAYROLL: &str = "SLIP 1: $1,392.50\nSLIP 2: $2,374.14\n";

struct Desk(tempfile::TempDir);

#[derive(Debug)]
struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        for directory in ["examples/machine", "tests/machine/programs"] {
            for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join(directory).read_dir().unwrap().flatten() {
                std::fs::copy(entry.path(), desk.0.path().join(entry.file_name())).unwrap();
            }
        }
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// A shell command, in which `mycc` is the one under test.
    fn command(&self, script: &str) -> Command {
        let directory = Path::new(env!("CARGO_BIN_EXE_mycc")).parent().unwrap();
        let mut command = Command::new("timeout");
        command.args(["120", "sh", "-ec", script]).current_dir(&self.0);
        command.env("PATH", format!("{}:{}", directory.display(), std::env::var("PATH").unwrap()));
        command
    }

    fn run(&self, script: &str) -> Run {
        let output = self.command(script).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let status = output.status.code().unwrap_or_else(|| panic!("`{script}` was killed: {output:?}"));
        Run { status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    fn succeed(&self, script: &str) -> Run {
        let run = self.run(script);
        assert_eq!(run.status, 0, "{script}\n{}", run.stderr);
        run
    }

    /// Checks the status, and that standard error has each of `phrases`.
    #[track_caller]
    fn fail(&self, script: &str, status: i32, phrases: &[&str]) -> Run {
        let run = self.run(script);
        assert_eq!(run.status, status, "{script}\n{}", run.stderr);
        assert_contains(&run.stderr, phrases);
        run
    }
}

#[track_caller]
fn assert_contains(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "`{phrase}` is not in:\n{text}");
    }
}

/// The lines of `text` that start with `prefix`, without it.
fn lines_after<'a>(text: &'a str, prefix: &str) -> Vec<&'a str> {
    text.lines().filter_map(|line| line.strip_prefix(prefix)).collect()
}

/// A figure from `--stats`.
#[track_caller]
fn statistic(report: &str, name: &str) -> u64 {
    lines_after(report, name)[0].trim().parse().unwrap()
}

fn hexadecimal(digits: &str) -> u64 {
    u64::from_str_radix(digits.trim_start_matches("0x"), 16).unwrap()
}

/// A symbol's address, from `mycc nm`.
#[track_caller]
fn address_of(desk: &Desk, module: &str, symbol: &str) -> u64 {
    let listing = desk.succeed(&format!("mycc nm {module}")).stdout;
    hexadecimal(&listing.lines().find(|line| line.ends_with(&format!(" {symbol}"))).unwrap()[..16])
}

/// The virtual and the physical start of each region of a `--memory-map` whose line ends in `name`.
fn regions(map: &str, name: &str) -> Vec<(u64, u64)> {
    let start = |range: &str| hexadecimal(range.split('-').next().unwrap());
    let lines = map.lines().filter(|line| line.ends_with(name));
    lines
        .map(|line| line.split_whitespace().collect::<Vec<_>>())
        .map(|cells| (start(cells[0]), start(cells[1])))
        .collect()
}
