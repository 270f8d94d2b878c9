//! A scratch directory in which a test runs shell commands, with `mycc` on the path.

use std::path::Path;
use std::process::{Command, Output, Stdio};

pub struct Workshop(tempfile::TempDir);

impl Workshop {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn run(&self, script: &str) -> Output {
        let path = format!(
            "{}:{}",
            Path::new(env!("CARGO_BIN_EXE_mycc")).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        Command::new("timeout")
            .args(["120", "sh", "-c", script])
            .env("PATH", path)
            .current_dir(&self.0)
            .stdin(Stdio::null())
            .output()
            .unwrap()
    }

    /// Gives standard output.
    #[track_caller]
    pub fn succeed(&self, script: &str) -> String {
        let output = self.run(script);
        assert!(output.status.success(), "`{script}`: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
        output.stdout.escape_ascii().to_string().replace("\\n", "\n")
    }

    /// Gives standard error.
    #[track_caller]
    pub fn fail(&self, script: &str, status: i32) -> String {
        let output = self.run(script);
        let message = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(status), "`{script}`: {message}");
        message
    }

    /// Says so if the program is missing, for a test that then skips itself.
    pub fn has(&self, program: &str) -> bool {
        let is_installed = self.run(&format!("command -v {program}")).status.success();
        if !is_installed {
            // Not `eprintln!`, which the test harness would swallow.
            _ = std::io::Write::write_all(
                &mut std::io::stderr(),
                format!("skipped: {program} is not installed\n").as_bytes(),
            );
        }
        is_installed
    }
}
