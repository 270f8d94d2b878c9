//! The library routines that programs CALL by names such as `CBL_DELETE_FILE`. They answer as GnuCOBOL's do.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::file::transaction::flush_path;
use crate::{State, calendar, file, text};

const MISSING: i64 = 35;
const FAILED: i64 = 128;

crate::coded! {
    FileAction { Delete, Rename, Copy, CreateDirectory, DeleteDirectory }
}

crate::coded! {
    ByteAction { Upper, Lower, Not, And, Or, Xor }
}

fn unquoted(item: &[u8]) -> &[u8] {
    let name = file::trim_name(item);
    name.strip_circumfix(b"\"", b"\"").unwrap_or(name)
}

fn path(state: &State, item: &[u8]) -> PathBuf {
    file::resolve_path(state, unquoted(item))
}

pub(crate) fn on_files(state: &mut State, action: i64, first: &[u8], second: &[u8]) -> i64 {
    let outcome = match FileAction::from_code(action) {
        FileAction::Delete => fs::remove_file(path(state, first)),
        FileAction::Rename => fs::rename(path(state, first), path(state, second)),
        FileAction::Copy => {
            let (from, to) = (path(state, first), path(state, second));
            return copy(state, &from, &to);
        }
        FileAction::CreateDirectory => fs::create_dir(OsStr::from_bytes(unquoted(first))),
        FileAction::DeleteDirectory => fs::remove_dir(OsStr::from_bytes(unquoted(first))),
    };
    outcome.map_or(FAILED, |()| 0)
}

fn copy(state: &mut State, from: &Path, to: &Path) -> i64 {
    let identity = |path: &Path| fs::metadata(path).map(|found| (found.dev(), found.ino())).ok();
    match identity(from) {
        None => MISSING,
        // Copying a file over itself would empty it.
        source if source == identity(to) => -1,
        // The copy must have the buffered records, and must not overwrite a file that is open.
        _ if flush_path(state, from).is_err() || flush_path(state, to).unwrap_or(true) => -1,
        _ => fs::copy(from, to).map_or(-1, |_| 0),
    }
}

/// Gives the size in 8 bytes, and when the file was changed: day, month, year in 2 bytes, hour, minute, second and 0.
pub(crate) fn describe_file(state: &mut State, name: &[u8], details: &mut [u8]) -> i64 {
    let path = path(state, name);
    let Ok(found) = flush_path(state, &path).and_then(|_| fs::metadata(&path)) else { return MISSING };
    let time = calendar::local_time(found.mtime());
    let year = time.tm_year + 1900;
    let changed = [time.tm_mday, time.tm_mon + 1, year >> 8, year, time.tm_hour, time.tm_min, time.tm_sec, 0];
    text::put([found.len().to_be_bytes(), changed.map(|field| field as u8)].as_flattened(), details);
    0
}

pub(crate) fn on_bytes(action: i64, source: &[u8], target: &mut [u8]) {
    let mut combine =
        |with: fn(u8, u8) -> u8| target.iter_mut().zip(source).for_each(|(to, &from)| *to = with(from, *to));
    match ByteAction::from_code(action) {
        ByteAction::And => combine(|from, to| from & to),
        ByteAction::Or => combine(|from, to| from | to),
        ByteAction::Xor => combine(|from, to| from ^ to),
        ByteAction::Upper => target.make_ascii_uppercase(),
        ByteAction::Lower => target.make_ascii_lowercase(),
        ByteAction::Not => target.iter_mut().for_each(|byte| *byte = !*byte),
    }
}

pub(crate) fn sleep(milliseconds: i64) {
    std::thread::sleep(std::time::Duration::from_millis(milliseconds.max(0) as u64));
}
