//! The Linux system calls that static programs use. The rest fail with `ENOSYS`.

mod files;
mod host_signals;
mod signals;
mod threads;
mod transfers;

pub(crate) use host_signals::has_caught_signals;
pub(crate) use signals::UPCALL_RETURN;
pub(crate) use threads::{PROCESS_ID, Threads};
pub(crate) use transfers::Direction;

use crate::Process;
use crate::fault::{Served, Stop};
use crate::isa::Register;
use crate::memory::{Access, AddressSpace, PAGE, RegionKind};
use std::ops::Range;

/// What the supervisor keeps about a process, its threads aside.
#[derive(Default)]
pub struct Kernel {
    /// From the end of the module to the program break.
    break_area: Range<u64>,
    signals: signals::Signals,
}

impl Kernel {
    pub fn start_break(&mut self, address: u64) {
        self.break_area = address..address;
    }
}

/// A system call's result for this `errno`.
fn failure(errno: i32) -> u64 {
    -errno as u64
}

impl Process {
    pub(crate) fn system_call(&mut self, number: u64) -> Served {
        let [a, b, c, d, e, f] = self.arguments();
        let result = match number {
            93 => return self.exit_thread(a as i32),
            94 => return Err(Stop::Exit(a as i32)),
            96 => self.set_tid_address(a),
            98 => self.futex(a, b, c as u32, d)?,
            // set_robust_list and sigaltstack: nothing here needs what they record.
            99 | 132 => 0,
            101 => self.sleep(libc::CLOCK_MONOTONIC, false, a, b)?,
            115 => self.sleep(a as i32, b & 1 != 0, c, d)?,
            124 => self.yield_turn(),
            129 | 130 => return self.kill(a, b),
            131 => return self.kill(b, c),
            134 => self.sigaction(a, b, c)?,
            135 => return self.sigprocmask(a, b, c),
            136 => self.memory.write_u64(a, self.get_pending_signals()).map(|()| 0)?,
            160 => self.uname(a)?,
            172 => PROCESS_ID,
            178 => self.threads.current().id,
            214 => self.set_break(a),
            215 => self.change_pages(a, b, |memory, pages| {
                memory.unmap(pages);
                Some(())
            }),
            216 => self.mremap(a, b, c, d),
            220 => self.clone_thread(a, b, c, d, e)?,
            222 => self.mmap([a, b, c, d, e, f]),
            226 => self.change_pages(a, b, |memory, pages| memory.protect(pages, protection(c))),
            233 if c == libc::MADV_DONTNEED as u64 => self.change_pages(a, b, |memory, pages| {
                memory.discard(pages);
                Some(())
            }),
            233 => 0,
            259 => {
                self.memory.code_changed();
                0
            }
            261 => self.resource_limit(b, c, d)?,
            _ => self.file_call(number)?,
        };
        self.set_register(Register::A0, result);
        Ok(())
    }

    fn uname(&mut self, address: u64) -> Served<u64> {
        let names = self.memory.bytes_mut(address, 6 * 65)?;
        names.fill(0);
        for (field, name) in names.chunks_mut(65).zip(["Linux", "machine", "6.1.0", "mycc", "riscv64"]) {
            field[..name.len()].copy_from_slice(name.as_bytes());
        }
        Ok(0)
    }

    /// `prlimit64`. Limits are the machine's, and cannot be changed.
    fn resource_limit(&mut self, resource: u64, new: u64, old: u64) -> Served<u64> {
        let limit = match resource as u32 {
            libc::RLIMIT_STACK => 8 << 20,
            libc::RLIMIT_NOFILE => 1024,
            _ => u64::MAX,
        };
        if old != 0 {
            self.memory.write(old, [limit.to_le_bytes(); 2].as_flattened())?;
        }
        Ok(if new == 0 { 0 } else { failure(libc::EPERM) })
    }

    fn set_break(&mut self, wanted: u64) -> u64 {
        let area = self.kernel.break_area.clone();
        let mapped_end = area.end.next_multiple_of(PAGE);
        let Some(pages) = AddressSpace::pages_of(wanted, 0).filter(|_| wanted >= area.start) else { return area.end };
        if pages.end <= mapped_end {
            self.memory.unmap(pages.end..mapped_end);
        } else if self.memory.map(mapped_end, pages.end - mapped_end, Access::DATA, RegionKind::Data, "break").is_none()
        {
            return area.end;
        }
        self.kernel.break_area.end = wanted;
        wanted
    }

    fn change_pages(
        &mut self,
        start: u64,
        length: u64,
        change: impl FnOnce(&mut AddressSpace, Range<u64>) -> Option<()>,
    ) -> u64 {
        match AddressSpace::pages_of(start, length).filter(|pages| pages.start == start) {
            Some(pages) => change(&mut self.memory, pages).map_or(failure(libc::ENOMEM), |()| 0),
            None => failure(libc::EINVAL),
        }
    }

    /// Only shrinks. Growing fails as it may under Linux, and callers then make a new mapping.
    fn mremap(&mut self, address: u64, old_length: u64, new_length: u64, flags: u64) -> u64 {
        let pages = [old_length, new_length].map(|length| AddressSpace::pages_of(address, length));
        match pages {
            [Some(old), Some(new)] if old.start == address && !new.is_empty() && flags <= 1 => {
                if new.end > old.end {
                    return failure(libc::ENOMEM);
                }
                self.memory.unmap(new.end..old.end);
                address
            }
            _ => failure(libc::EINVAL),
        }
    }

    /// A file's pages are copied in, so a shared mapping of one can only be read.
    fn mmap(&mut self, [address, length, permissions, flags, descriptor, offset]: [u64; 6]) -> u64 {
        let has = |flag: i32| flags & flag as u64 != 0;
        let (access, is_file) = (protection(permissions), !has(libc::MAP_ANONYMOUS));
        if length == 0 || !offset.is_multiple_of(PAGE) {
            return failure(libc::EINVAL);
        } else if is_file && has(libc::MAP_SHARED) && access.includes(Access::WRITE) {
            return failure(libc::ENODEV);
        }
        let (kind, name) =
            if has(libc::MAP_STACK) { (RegionKind::Stack, "thread stack") } else { (RegionKind::Mapping, "mapping") };
        let start = match AddressSpace::pages_of(address, length).filter(|pages| pages.start == address) {
            Some(pages) if has(libc::MAP_FIXED) => {
                self.memory.unmap(pages);
                self.memory.map(address, length, Access::DATA, kind, name).map(|()| address)
            }
            None if has(libc::MAP_FIXED) => return failure(libc::EINVAL),
            _ => self.memory.map_anywhere(length, Access::DATA, kind, name),
        };
        let Some(pages) = start.and_then(|start| AddressSpace::pages_of(start, length)) else {
            return failure(libc::ENOMEM);
        };
        if is_file && let Err(errno) = self.read_file_into(descriptor, offset, pages.clone()) {
            self.memory.unmap(pages);
            return failure(errno);
        }
        self.memory.protect(pages.clone(), access);
        pages.start
    }
}

/// On RISC-V a page that can be written or executed can be read.
fn protection(bits: u64) -> Access {
    Access(if bits & 7 == 0 { 0 } else { bits as u8 & 7 | 1 })
}
