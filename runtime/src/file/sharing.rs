//! The locks by which processes share a file.
//!
//! All are open file description locks, which outlast other descriptors of the file and end with the process. They lie
//! far beyond any data, where they still conflict with the whole-file locks that GnuCOBOL takes.

use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

use libc::{F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW, F_RDLCK, F_UNLCK, F_WRLCK, c_int};

use super::descriptor::{Descriptor, check_result};
use super::status::{self, Result, require};
use super::{Mode, Sharing};

/// One byte for each record, by a hash of its key or by its position.
const RECORDS: Range<i64> = 1 << 61..1 << 62;
/// Shared by every process that has the file open, or held by a writer that admits no other.
const OPENERS: Range<i64> = RECORDS.end..RECORDS.end + 1;
/// Held by a reader that admits no other, since a read-only descriptor cannot take an exclusive lock.
const SOLE_READER: Range<i64> = OPENERS.end..OPENERS.end + 1;
/// Held for the length of each statement on a file that another process may be using.
const STATEMENT: Range<i64> = SOLE_READER.end..SOLE_READER.end + 1;
/// Each writer holds one byte. A process that admits no writer holds them all.
const WRITERS: Range<i64> = STATEMENT.end..STATEMENT.end + (1 << 60);

/// How a connector, or a process, has a file open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Claim {
    pub writes: bool,
    pub sharing: Sharing,
}

impl Claim {
    pub fn new(mode: Mode, sharing: Sharing) -> Self {
        // ISO 2002 9.1.13: opening for output is always exclusive.
        let is_exclusive = mode == Mode::Output && sharing != Sharing::Unspecified;
        Self { writes: mode != Mode::Input, sharing: if is_exclusive { Sharing::NoOther } else { sharing } }
    }

    /// Between two connectors of one process. One that has no SHARING clause admits any other.
    pub fn admits(self, other: Self) -> bool {
        self.sharing != Sharing::NoOther && !(self.sharing == Sharing::ReadOnly && other.writes)
    }

    /// The claim against other processes of connectors with these claims.
    pub fn combine(claims: impl Iterator<Item = Self>) -> Self {
        claims.fold(Self { writes: false, sharing: Sharing::AllOther }, |all, claim| {
            let by_default = if claim.writes { Sharing::NoOther } else { Sharing::ReadOnly };
            let sharing = if claim.sharing == Sharing::Unspecified { by_default } else { claim.sharing };
            Self {
                writes: all.writes | claim.writes,
                sharing: std::cmp::max_by_key(all.sharing, sharing, |&it| it as u8),
            }
        })
    }

    /// Whether the file may be written by one holder of a claim while another uses it.
    pub fn is_concurrent(self) -> bool {
        self.sharing == Sharing::AllOther || self.sharing == Sharing::ReadOnly && self.writes
    }
}

fn control(descriptor: &Descriptor, command: c_int, kind: c_int, range: Range<i64>) -> io::Result<c_int> {
    let (l_start, l_len) = (range.start, range.end - range.start);
    let mut lock = libc::flock { l_type: kind as i16, l_whence: libc::SEEK_SET as i16, l_start, l_len, l_pid: 0 };
    // SAFETY: the descriptor is open, and each of the commands takes a pointer to a `flock`.
    check_result(unsafe { libc::fcntl(descriptor.as_raw_fd(), command, &mut lock) })?;
    Ok(lock.l_type.into())
}

/// Returns false if another process has a conflicting lock.
fn try_lock(descriptor: &Descriptor, kind: c_int, range: Range<i64>) -> io::Result<bool> {
    match control(descriptor, F_OFD_SETLK, kind, range) {
        Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(false),
        result => result.map(|_| true),
    }
}

fn unlock(descriptor: &Descriptor, range: Range<i64>) {
    // It fails only where locking did.
    _ = control(descriptor, F_OFD_SETLK, F_UNLCK, range);
}

fn is_unlocked(descriptor: &Descriptor, range: Range<i64>) -> io::Result<bool> {
    Ok(control(descriptor, F_OFD_GETLK, F_WRLCK, range)? == F_UNLCK)
}

/// Changes this process's claim, whose byte among the writers is chosen by `nonce`. After a failure, the caller
/// restores its previous claim.
pub(super) fn set_claim(descriptor: &Descriptor, claim: Claim, nonce: u64) -> Result<()> {
    let own_byte = WRITERS.start + (nonce % (WRITERS.end - WRITERS.start - 2) as u64) as i64 + 1;
    let try_claim = || -> io::Result<bool> {
        let is_sole_reader = claim.sharing == Sharing::NoOther && !claim.writes;
        if claim.sharing == Sharing::NoOther && claim.writes {
            return try_lock(descriptor, F_WRLCK, OPENERS.start..SOLE_READER.end);
        }
        let has_writers_lock = match (claim.sharing, claim.writes) {
            (Sharing::AllOther, false) => true,
            (Sharing::AllOther, true) => try_lock(descriptor, F_WRLCK, own_byte..own_byte + 1)?,
            (_, writes) => try_lock(descriptor, if writes { F_WRLCK } else { F_RDLCK }, WRITERS)?,
        };
        if !has_writers_lock || !try_lock(descriptor, F_RDLCK, OPENERS)? {
            return Ok(false);
        }
        match (claim.sharing, claim.writes) {
            (Sharing::AllOther, false) => unlock(descriptor, WRITERS),
            (Sharing::AllOther, true) => {
                unlock(descriptor, WRITERS.start..own_byte);
                unlock(descriptor, own_byte + 1..WRITERS.end);
            }
            _ => {}
        }
        if is_sole_reader {
            return Ok(try_lock(descriptor, F_RDLCK, SOLE_READER)? && is_unlocked(descriptor, OPENERS)?);
        }
        unlock(descriptor, SOLE_READER);
        // GnuCOBOL's readers also cover that byte, but they cover the writers' too.
        Ok(is_unlocked(descriptor, SOLE_READER)? || !claim.writes && is_whole_file_lock(descriptor)?)
    };
    match try_claim() {
        // A file system without locks can still hold a file that nothing shares.
        Err(error)
            if matches!(error.raw_os_error(), Some(libc::ENOLCK | libc::EOPNOTSUPP)) && !claim.is_concurrent() =>
        {
            Ok(())
        }
        result => require(result?, status::SHARING_CONFLICT),
    }
}

fn is_whole_file_lock(descriptor: &Descriptor) -> io::Result<bool> {
    is_unlocked(descriptor, RECORDS.start - 1..RECORDS.start).map(|is_unlocked| !is_unlocked)
}

/// Closing the descriptor would leave the locks to a child that has not yet closed its copy.
pub(super) fn unlock_all(descriptor: &Descriptor) {
    unlock(descriptor, RECORDS.start..WRITERS.end);
}

/// Waits for the statements of other processes.
pub(super) fn lock_statement(descriptor: &Descriptor, writes: bool) -> io::Result<()> {
    loop {
        match control(descriptor, F_OFD_SETLKW, if writes { F_WRLCK } else { F_RDLCK }, STATEMENT) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result.map(drop),
        }
    }
}

pub(super) fn unlock_statement(descriptor: &Descriptor) {
    unlock(descriptor, STATEMENT);
}

fn get_record_range(record: u64) -> Range<i64> {
    let start = RECORDS.start + (record % (RECORDS.end - RECORDS.start) as u64) as i64;
    start..start + 1
}

pub(super) fn try_lock_record(descriptor: &Descriptor, record: u64) -> io::Result<bool> {
    try_lock(descriptor, F_WRLCK, get_record_range(record))
}

/// Whether no other process has a lock on the record. GnuCOBOL's shared lock on the whole file is none.
pub(super) fn is_record_available(descriptor: &Descriptor, record: u64) -> io::Result<bool> {
    Ok(control(descriptor, F_OFD_GETLK, F_RDLCK, get_record_range(record))? == F_UNLCK)
}

pub(super) fn unlock_record(descriptor: &Descriptor, record: u64) {
    unlock(descriptor, get_record_range(record));
}
