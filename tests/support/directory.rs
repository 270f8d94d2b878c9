//! A temporary directory in which a test runs shell commands, with `mycc` on the path.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

pub struct TestDirectory(tempfile::TempDir);

impl TestDirectory {
    /// Starts with a copy of each file in `sources`, directories relative to the repository.
    pub fn new(sources: &[&str]) -> Self {
        let directory = Self(tempfile::tempdir().unwrap());
        for source in sources {
            let paths = Path::new(env!("CARGO_MANIFEST_DIR")).join(source).read_dir().unwrap().flatten();
            for entry in paths.filter(|entry| entry.path().is_file()) {
                std::fs::copy(entry.path(), directory.get_path("").join(entry.file_name())).unwrap();
            }
        }
        directory
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.get_path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.get_path(name), contents).unwrap();
    }

    pub fn create_command(&self, script: &str) -> Command {
        let binary_directory = Path::new(env!("CARGO_BIN_EXE_mycc")).parent().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(&self.0).stdin(Stdio::null());
        command.env("PATH", format!("{}:{}", binary_directory.display(), std::env::var("PATH").unwrap()));
        command
    }

    pub fn run(&self, script: &str) -> Output {
        self.create_command("exec timeout -s KILL 120 sh -ec \"$0\"").arg(script).output().unwrap()
    }

    /// Returns standard output.
    #[track_caller]
    pub fn run_successfully(&self, script: &str) -> String {
        let Output { status, stdout, stderr } = self.run(script);
        assert!(status.success(), "`{script}`: {status}\n{}", String::from_utf8_lossy(&stderr));
        String::from_utf8_lossy(&stdout).into_owned()
    }
}
