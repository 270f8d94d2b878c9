//! Indexed files: every key of a file in one ordered map.
//!
//! An entry's key starts with the number of the COBOL key, from 0 for the prime key. A prime entry holds the record,
//! and then a serial number for each alternate key that allows duplicates. An alternate entry holds the prime key,
//! and its own key ends with that serial number, which keeps duplicates in the order they were written.
//!
//! | Layer | Modules |
//! |---|---|
//! | COBOL's statements | `records` |
//! | Transactions | `database`, `checkpoint` |
//! | The ordered map | `map`, over `changes` (`memtable`, `runs`, `merge`) and `base` (`tree`) |
//! | The file | `container`, `pages` |

mod base;
mod changes;
mod checkpoint;
mod container;
mod database;
mod entry;
mod hash_index;
mod map;
mod memtable;
mod merge;
mod pages;
mod records;
mod runs;
#[cfg(test)]
mod tests;
mod tree;

use std::ffi::CString;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

pub(super) use container::MAGIC;
pub(super) use database::Database;

use self::container::{HEADER_LENGTH, Header};
use self::entry::Entry;
use super::descriptor::Descriptor;
use super::open_file::{OpenFile, get_directory};
use super::opening::OpenRequest;
use super::sharing::{self, Claim};
use super::status::{self, Result};
use super::{Description, Mode, Sharing, Store};

/// Sorts after every key's entries. A file that has never been committed lacks it.
const DESCRIPTION_KEY: &[u8] = b"\xffdescription";

/// Gives `path` a file with no records, unless it has one, so that no crash leaves the name without a header. Where
/// the file system cannot link an unnamed file, the file is created by name.
pub(super) fn create_empty_file(path: &Path) -> Result<()> {
    let unnamed = std::fs::File::options().write(true).custom_flags(libc::O_TMPFILE).open(get_directory(path));
    if let Ok(descriptor) = unnamed.map(|file| Descriptor::new(file, false)) {
        write_empty_header(&descriptor)?;
        let source = format!("/proc/self/fd/{}\0", descriptor.as_raw_fd());
        let target = CString::new(path.as_os_str().as_encoded_bytes()).map_err(|_| status::BAD_NAME)?;
        let (source, target, here) = (source.as_ptr().cast(), target.as_ptr(), libc::AT_FDCWD);
        // SAFETY: both paths are C strings.
        if unsafe { libc::linkat(here, source, here, target, libc::AT_SYMLINK_FOLLOW) } == 0 {
            return Ok(());
        }
    }
    let descriptor =
        Descriptor::new(std::fs::File::options().write(true).create(true).truncate(false).open(path)?, false);
    // Another process may be creating it too.
    sharing::lock_statement(&descriptor, true)?;
    if descriptor.get_length()? == 0 { write_empty_header(&descriptor) } else { Ok(()) }
}

fn write_empty_header(descriptor: &Descriptor) -> Result<()> {
    descriptor.write_at(&Header::new(HEADER_LENGTH as u64).encode(), 0)?;
    Ok(descriptor.sync()?)
}

pub(super) fn open(file: &mut OpenFile, request: &OpenRequest) -> Result<Box<dyn Store>> {
    let OpenRequest { mode, description, .. } = *request;
    let admits_writers = file.get_claim().sharing == Sharing::AllOther;
    let database = file.content.expect::<Database>();
    match mode {
        Mode::Output if request.replaces_atomically => database.start_replacing()?,
        Mode::Output => database.clear()?,
        _ => {
            database.load()?;
            database.adopt_version_1(mode != Mode::Input, admits_writers)?;
        }
    }
    let stored = read_description(database)?;
    if stored.is_none() && mode != Mode::Input {
        database.map.put(Entry::new(DESCRIPTION_KEY, Some(&description.to_bytes())));
        database.map.changes.end_statement();
    }
    let stored = stored.unwrap_or_else(|| description.clone());
    // A program need not declare the alternate keys that it does not use, if they come last.
    if stored.max_length != description.max_length || !stored.keys.starts_with(&description.keys) {
        let (stored, declared) = (describe_layout(&stored), describe_layout(description));
        return Err(status::CONFLICT.because(format!("it has {stored}, but the program has {declared}")));
    }
    let records = records::Records::new(stored.keys, description.sequential_access);
    file.sync_directory()?;
    Ok(Box::new(records))
}

/// The description in the file at `path`.
pub(super) fn describe_file(path: &Path) -> Result<Description> {
    let descriptor = Arc::new(Descriptor::new(std::fs::File::open(path)?, false));
    sharing::set_claim(&descriptor, Claim { writes: false, sharing: Sharing::AllOther }, 0)?;
    sharing::lock_statement(&descriptor, false)?;
    let mut database = Database::new(descriptor, get_directory(path));
    database.load()?;
    read_description(&mut database)?.ok_or(status::CONFLICT.because("it is empty: its writer never committed"))
}

fn read_description(database: &mut Database) -> Result<Option<Description>> {
    let description = database.map.get(DESCRIPTION_KEY, Description::from_bytes)?;
    description.map(|parsed| parsed.ok_or_else(|| container::corrupt("its description is truncated"))).transpose()
}

fn describe_layout(description: &Description) -> String {
    let keys = description
        .keys
        .iter()
        .map(|key| format!("{}:{}{}", key.offset + 1, key.size, if key.duplicates { " with duplicates" } else { "" }));
    format!("records of {} bytes with keys at {}", description.max_length, keys.collect::<Vec<_>>().join(", "))
}
