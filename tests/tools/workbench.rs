//! A scratch directory to run mycc in, for the tests of its interactive tools.

use std::io::Write;
use std::process::{Command, Stdio};

pub struct Workbench(pub tempfile::TempDir);

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Workbench {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(directory.path().join(name), text).unwrap());
        Self(directory)
    }

    pub fn mycc(&self, arguments: &[&str], input: &str) -> Ran {
        let mut child = Command::new("timeout")
            .args(["120", env!("CARGO_BIN_EXE_mycc")])
            .args(arguments)
            .current_dir(&self.0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // A command need not read its input.
        _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8_lossy_owned);
        Ran { status: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

/// Goes round the test harness, which would hide the message.
pub fn skip(what: &str) {
    _ = writeln!(std::io::stderr(), "skipped {what}");
}
