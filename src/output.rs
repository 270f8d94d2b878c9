//! Writing results: whole or not at all, and never over an input.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::failure::{Failure, Outcome};

pub const DATA_MODE: u32 = 0o666;
pub const EXECUTABLE_MODE: u32 = 0o777;

/// There is nowhere to report a failure to report.
pub fn to_stderr(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

pub fn to_stdout(bytes: &[u8]) -> Outcome<()> {
    let mut stdout = io::stdout().lock();
    stdout
        .write_all(bytes)
        .and_then(|()| stdout.flush())
        .map_err(|error| Failure::io("write", Path::new("standard output"), &error))
}

/// Writes to `path`, or to standard output if that is `-`. The user's umask applies to `mode`.
pub fn write_file(path: &Path, bytes: &[u8], mode: u32) -> Outcome<()> {
    if path == "-" {
        return to_stdout(bytes);
    }
    let write = || {
        // A device or a pipe, such as /dev/null, must not be replaced, nor a file that a descriptor has open.
        let names_descriptor =
            ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name));
        if names_descriptor || fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return fs::write(path, bytes);
        }
        let path = &follow_links(path)?;
        let directory = path.parent().unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new()
            .prefix(".mycc")
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(directory)?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    write().map_err(|error| Failure::io("write", path, &error.kind().into()))
}

/// The path that a chain of symbolic links ends at, which need not exist.
pub fn follow_links(path: &Path) -> io::Result<PathBuf> {
    /// Linux's own limit, from path_resolution(7).
    const MAX_LINK_COUNT: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINK_COUNT {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

pub fn refuse_overwriting<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Outcome<()> {
    let identity = |path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| (file.dev(), file.ino()));
    let Some(target) = identity(output) else { return Ok(()) };
    match inputs.into_iter().find(|input| identity(input) == Some(target)) {
        Some(input) => Err(Failure::Error(format!("the output would overwrite the input {}", input.display()))),
        None => Ok(()),
    }
}

/// A directory that only the user can enter, removed when dropped.
pub fn scratch_directory() -> Outcome<tempfile::TempDir> {
    let created = tempfile::Builder::new().prefix("mycc-").permissions(Permissions::from_mode(0o700)).tempdir();
    created.map_err(|error| Failure::io("make a directory in", &std::env::temp_dir(), &error.kind().into()))
}
