//! The project's chores: `cargo xtask bench` and `cargo xtask projects`.

mod bench;
mod process;
mod projects;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: cargo xtask bench [SECTION...]   time mycc beside the peers that are installed
       cargo xtask projects             build and run Lua, SQLite, zlib and bzip2, and compare with gcc's builds

MYCC names a mycc to use instead of building one, and COBC the GnuCOBOL to compare with.
SCALE (default 10) sets the benchmark programs' work, and RUNS (default 3) how often each is timed.
PROGRAM names the only one of them to time.";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("bench", sections)) => bench::run(sections),
        Some(("projects", [])) => projects::run(),
        _ => Err(USAGE.into()),
    };
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}

fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(root());
    command
}

fn target_directory() -> PathBuf {
    std::env::var_os("CARGO_TARGET_DIR").map_or_else(|| root().join("target"), PathBuf::from)
}

/// The `mycc` to work with.
fn mycc() -> Outcome<PathBuf> {
    if let Some(path) = std::env::var_os("MYCC") {
        return Ok(std::fs::canonicalize(path)?);
    }
    if !cargo().args(["build", "--release", "--package", "mycc"]).status()?.success() {
        return Err("mycc did not build".into());
    }
    Ok(target_directory().join("release/mycc"))
}
