//! Runs a command, and measures it.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::Outcome;

/// A program and its arguments.
pub type Words = Vec<OsString>;

#[macro_export]
macro_rules! words {
    ($($word:expr),* $(; $($more:expr),+)?) => {{
        let words: $crate::process::Words = vec![$(AsRef::<std::ffi::OsStr>::as_ref(&$word).to_owned()),*];
        words.into_iter()$($(.chain($more.iter().map(Into::into)))+)?.collect::<$crate::process::Words>()
    }};
}

#[derive(Clone)]
pub struct Measured {
    pub seconds: f64,
    /// User and system time, of all its processes and threads.
    pub cpu_seconds: f64,
    pub peak_megabytes: f64,
    pub output: Vec<u8>,
}

/// Fails unless the command succeeds.
pub fn measure(words: &[OsString], directory: &Path) -> Outcome<Measured> {
    let shown = || words.join(OsStr::new(" ")).display().to_string();
    let start = Instant::now();
    let spawned = Command::new(&words[0])
        .args(&words[1..])
        .current_dir(directory)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn();
    let mut child = spawned.map_err(|error| format!("cannot run {}: {error}", shown()))?;
    let mut output = Vec::new();
    child.stdout.take().ok_or("no pipe")?.read_to_end(&mut output)?;
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`, and `wait4` writes only through the two pointers.
    let (reaped, usage) = unsafe {
        let mut usage = std::mem::zeroed();
        (libc::wait4(child.id() as i32, &mut status, 0, &mut usage), usage)
    };
    let seconds = start.elapsed().as_secs_f64();
    if reaped < 0 || status != 0 {
        return Err(format!("failed: {}", shown()).into());
    }
    let cpu_seconds =
        [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum();
    Ok(Measured { seconds, cpu_seconds, peak_megabytes: usage.ru_maxrss as f64 / 1024.0, output })
}

pub fn is_installed(program: impl AsRef<OsStr>) -> bool {
    Command::new(program).arg("-v").stdin(Stdio::null()).output().is_ok()
}
