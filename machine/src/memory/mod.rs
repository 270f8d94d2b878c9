//! Memory management: physical frames, and each process's virtual address space.
//!
//! Every guest access is checked against a page table in software, so no guest address reaches the host's memory.

mod bounds;
mod physical;
mod space;
mod window;

pub use bounds::BOUNDS_ENTRIES;
pub use physical::PhysicalMemory;
pub use space::{AddressSpace, Change, Mmu, Region, RegionKind};
pub(crate) use window::Window;

use std::{fmt, io};

pub const PAGE: u64 = 4096;

/// The size of an address space.
pub const ADDRESS_LIMIT: u64 = 1 << 34;

/// Under a relocation register, addresses below this fault, so that a null pointer does.
pub const RESERVED_BYTES: u64 = mycc_linker::module::COM_ORIGIN;

/// A set of permissions, or one kind of access. The bits are those of `PROT_*`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Access(pub(crate) u8);

impl Access {
    pub const NONE: Self = Self(0);
    pub const READ: Self = Self(1);
    pub const WRITE: Self = Self(2);
    pub const EXECUTE: Self = Self(4);
    pub const DATA: Self = Self(3);
    pub const CODE: Self = Self(5);
    pub const ALL: Self = Self(7);

    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl fmt::Display for Access {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        [(Self::READ, "r"), (Self::WRITE, "w"), (Self::EXECUTE, "x")]
            .into_iter()
            .try_for_each(|(access, letter)| out.write_str(if self.includes(access) { letter } else { "-" }))
    }
}

/// An access that the address space does not allow.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct BadAccess {
    pub address: u64,
    pub access: Access,
}

/// Anonymous host memory, committed as it is touched.
struct HostMapping {
    start: *mut u8,
    length: usize,
}

impl HostMapping {
    fn new(length: usize, protection: i32, sharing: i32) -> io::Result<Self> {
        Self::preferably_at(0, length, protection, sharing)
    }

    fn preferably_at(address: usize, length: usize, protection: i32, sharing: i32) -> io::Result<Self> {
        let flags = sharing | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping which the kernel puts elsewhere if that address is taken.
        let start = unsafe { libc::mmap(address as *mut _, length, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self { start: start.cast(), length })
        }
    }
}

impl Drop for HostMapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing that points into it outlives its owner.
        unsafe { libc::munmap(self.start.cast(), self.length) };
    }
}
