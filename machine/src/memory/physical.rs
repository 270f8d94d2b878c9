//! Physical memory: one sparse memory file, whose frames processes map into their address spaces.
//!
//! Guest processes that run at the same time are forks of one host process. They inherit the file, and agree on who
//! has which frames through a ledger in memory that they share.

use super::{HostMapping, PAGE};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

/// Frames are handed out once and never reused, so this bounds what all processes can ever map, not hold.
const CAPACITY: u64 = 1 << 60;

/// The first frames belong to the supervisor.
const FIRST_FREE: u64 = 0x4000;

const SHARED_SLOTS: usize = 4096;

/// All zeros is the empty ledger.
#[repr(C)]
struct Ledger {
    allocated: AtomicU64,
    saved: AtomicU64,
    locked: AtomicBool,
    shared: [SharedFrames; SHARED_SLOTS],
}

#[repr(C)]
struct SharedFrames {
    start: AtomicU64,
    length: AtomicU64,
}

pub struct PhysicalMemory {
    file: File,
    ledger: HostMapping,
}

impl PhysicalMemory {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string, and the new descriptor has no other owner.
        let file = unsafe {
            owned(libc::memfd_create(c"mycc-machine".as_ptr(), libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING))?
        };
        // Out of the way, so that the guest's files get the numbers they would have in a process of their own.
        // SAFETY: the duplicate has no other owner.
        let file = unsafe { owned(libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 200)) }.unwrap_or(file);
        file.set_len(CAPACITY)?;
        // SAFETY: takes only integers. With the seal, nothing can truncate the file under our mappings.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) };
        let ledger = HostMapping::new(size_of::<Ledger>(), libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED)?;
        Ok(Self { file, ledger })
    }

    fn ledger(&self) -> &Ledger {
        // SAFETY: the mapping is as large as a ledger, which holds only atomics and for which zeros are valid.
        unsafe { &*self.ledger.start.cast() }
    }

    pub(crate) fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    pub(crate) fn is_same_file(&self, status: &libc::stat) -> bool {
        self.file.metadata().is_ok_and(|ours| (ours.dev(), ours.ino()) == (status.st_dev, status.st_ino))
    }

    /// Takes `length` bytes of zeroed frames, at `wanted` if given.
    pub(super) fn allocate(&self, length: u64, wanted: Option<u64>) -> Option<u64> {
        let start_after = |allocated: u64| wanted.unwrap_or(allocated.max(FIRST_FREE));
        let advance = |allocated| {
            let start = start_after(allocated);
            start.checked_add(length).filter(|&end| start >= allocated && end <= CAPACITY)
        };
        self.ledger().allocated.try_update(SeqCst, SeqCst, advance).ok().map(start_after)
    }

    /// Gives the frames' storage back to the host; they read as zeros afterwards.
    pub(super) fn discard(&self, frames: Range<u64>) {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: takes only integers.
        unsafe { libc::fallocate(self.descriptor(), mode, frames.start as i64, (frames.end - frames.start) as i64) };
    }

    /// The frames that hold `contents`, and whether another process had already brought them in.
    pub(super) fn share(&self, contents: &[u8]) -> Option<(u64, bool)> {
        let ledger = self.ledger();
        while ledger.locked.swap(true, SeqCst) {
            std::thread::yield_now();
        }
        let found = self.find_or_add(contents);
        ledger.locked.store(false, SeqCst);
        found
    }

    fn find_or_add(&self, contents: &[u8]) -> Option<(u64, bool)> {
        let (ledger, length) = (self.ledger(), contents.len() as u64);
        let mut slots = ledger.shared.iter();
        let vacant = loop {
            let Some(slot) = slots.next() else { break None };
            let start = slot.start.load(SeqCst);
            if start == 0 {
                break Some(slot);
            }
            if slot.length.load(SeqCst) == length && self.read(start, contents.len()).ok()? == contents {
                ledger.saved.fetch_add(length.next_multiple_of(PAGE), SeqCst);
                return Some((start, true));
            }
        };
        let start = self.allocate(length.next_multiple_of(PAGE), None)?;
        self.file.write_all_at(contents, start).ok()?;
        if let Some(slot) = vacant {
            slot.length.store(length, SeqCst);
            slot.start.store(start, SeqCst);
        }
        Some((start, false))
    }

    pub fn read(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, address).map(|()| bytes)
    }

    /// The bytes of frames that have been touched and not given back.
    pub fn bytes_in_use(&self) -> u64 {
        self.file.metadata().map_or(0, |metadata| metadata.blocks() * 512)
    }

    /// The bytes that private copies of shared code would have taken.
    pub fn bytes_saved(&self) -> u64 {
        self.ledger().saved.load(SeqCst)
    }
}

/// # Safety
/// `descriptor` must be negative, or open and owned by nothing else.
unsafe fn owned(descriptor: RawFd) -> io::Result<File> {
    // SAFETY: the caller's promise.
    if descriptor < 0 { Err(io::Error::last_os_error()) } else { Ok(unsafe { File::from_raw_fd(descriptor) }) }
}
