//! An open disk file. Every change to one goes through [`Descriptor::perform`], where tests inject faults.
//!
//! Nothing here allocates, so a signal handler may call any of it.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Clone, Copy, Debug)]
pub(super) enum Operation<'a> {
    Write { offset: u64, bytes: &'a [u8] },
    Append(&'a [u8]),
    Truncate(u64),
    Sync,
}

#[derive(Debug)]
pub(super) struct Descriptor {
    pub file: File,
    /// Whether `O_APPEND` is set, under which Linux ignores the offset of a positional write.
    is_appending: AtomicBool,
    /// Linux reports a failed writeback once and forgets the pages, so a later sync would succeed without them.
    has_sync_failed: AtomicBool,
}

impl Descriptor {
    pub fn new(file: File, is_appending: bool) -> Self {
        Self { file, is_appending: is_appending.into(), has_sync_failed: false.into() }
    }

    pub fn get_length(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// Reads until `out` is full or the file ends, and returns the byte count.
    pub fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut length = 0;
        while length < out.len() {
            match self.file.read_at(&mut out[length..], offset + length as u64) {
                Ok(0) => break,
                Ok(count) => length += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(length)
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.perform(Operation::Write { offset, bytes }).map(drop)
    }

    /// Writes a prefix of `bytes` after whatever any process has written, and returns its length.
    pub fn append(&self, bytes: &[u8]) -> io::Result<usize> {
        self.perform(Operation::Append(bytes))
    }

    /// Never extends the file.
    pub fn truncate(&self, length: u64) -> io::Result<()> {
        if self.get_length()? > length {
            self.perform(Operation::Truncate(length))?;
        }
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        if self.has_sync_failed.load(Relaxed) {
            return Err(io::Error::from_raw_os_error(libc::EIO));
        }
        // A signal can interrupt a sync, which would never end beside a frequent timer.
        let _critical = crate::signals::enter_critical_section();
        self.perform(Operation::Sync).map(drop).inspect_err(|_| self.has_sync_failed.store(true, Relaxed))
    }

    /// Starts the disk on data that is about to be synced, while the caller produces more.
    pub fn start_writeback(&self, offset: u64, length: usize) {
        // SAFETY: the call takes no pointer. It is only a hint, so its result does not matter.
        unsafe { libc::sync_file_range(self.as_raw_fd(), offset as i64, length as i64, libc::SYNC_FILE_RANGE_WRITE) };
    }

    /// Gives back the space of bytes that nothing refers to, where the file system can.
    pub fn deallocate(&self, range: std::ops::Range<u64>) {
        let (mode, length) =
            (libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE, range.end.saturating_sub(range.start));
        // SAFETY: the call takes no pointer.
        unsafe { libc::fallocate(self.as_raw_fd(), mode, range.start as i64, length as i64) };
    }

    /// Makes this descriptor refer to the open file description of `other`.
    pub fn replace(&self, other: Descriptor) -> io::Result<()> {
        // SAFETY: both descriptors are open, and ours stays open.
        check_result(unsafe { libc::dup3(other.as_raw_fd(), self.as_raw_fd(), libc::O_CLOEXEC) })?;
        self.is_appending.store(other.is_appending.into_inner(), Relaxed);
        Ok(())
    }

    fn set_appending(&self, is_appending: bool) -> io::Result<()> {
        if self.is_appending.load(Relaxed) != is_appending {
            let flags = if is_appending { libc::O_APPEND } else { 0 };
            // SAFETY: the descriptor is open, and F_SETFL takes an integer.
            check_result(unsafe { libc::fcntl(self.as_raw_fd(), libc::F_SETFL, flags) })?;
            self.is_appending.store(is_appending, Relaxed);
        }
        Ok(())
    }

    fn perform(&self, operation: Operation) -> io::Result<usize> {
        #[cfg(test)]
        if let Some(result) = super::tests::inject_fault(&self.file, operation) {
            return result;
        }
        match operation {
            Operation::Write { offset, bytes } => {
                self.set_appending(false)?;
                self.file.write_all_at(bytes, offset).map(|()| bytes.len())
            }
            Operation::Append(bytes) => self.set_appending(true).and_then(|()| (&self.file).write(bytes)),
            Operation::Truncate(length) => self.file.set_len(length).map(|()| 0),
            Operation::Sync => match self.file.sync_data() {
                // fsync(2): the file is of a kind that has nothing to sync, such as /dev/null.
                Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Ok(0),
                result => result.map(|()| 0),
            },
        }
    }
}

impl AsRawFd for Descriptor {
    fn as_raw_fd(&self) -> RawFd {
        self.file.as_raw_fd()
    }
}

pub(super) fn check_result(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
