//! `malloc` and its family, and the commonest operations on bytes.

use super::Handler;
use crate::Process;
use crate::fault::Served;
use crate::memory::Access;

pub const HEAP_SERVICES: &[(&str, Handler)] = &[
    ("malloc", |process| process.malloc(process.arguments::<1>()[0], 16, false)),
    ("calloc", |process| {
        let [count, size] = process.arguments();
        process.malloc(count.saturating_mul(size), 16, true)
    }),
    ("aligned_alloc", aligned_alloc),
    ("memalign", aligned_alloc),
    ("realloc", realloc),
    ("free", |process| match process.arguments() {
        [0] => Ok(0),
        [block] => process.release(block).map(|()| 0),
    }),
    ("malloc_usable_size", |process| match process.arguments() {
        [0] => Ok(0),
        [block] => Ok(process.heap.size_of(block, "malloc_usable_size")?),
    }),
];

pub const STRING_SERVICES: &[(&str, Handler)] = &[
    ("memcpy", memmove),
    ("memmove", memmove),
    ("memset", |process| {
        let [address, byte, length] = process.arguments();
        process.memory.bytes_mut(address, length)?.fill(byte as u8);
        Ok(address)
    }),
    ("memcmp", memcmp),
    ("bcmp", memcmp),
    ("memchr", |process| {
        let [address, byte, limit] = process.arguments();
        let before = process.memory.until(address, byte as u8, limit)?.len() as u64;
        Ok(if before < limit { address + before } else { 0 })
    }),
    ("strlen", |process| Ok(process.memory.string(process.arguments::<1>()[0])?.len() as u64)),
    ("strnlen", |process| {
        let [address, limit] = process.arguments();
        Ok(process.memory.until(address, 0, limit)?.len() as u64)
    }),
    ("strcpy", |process| stpcpy(process).map(|_| process.arguments::<1>()[0])),
    ("stpcpy", stpcpy),
];

impl Process {
    pub(super) fn malloc(&mut self, size: u64, alignment: u64, zeroed: bool) -> Served<u64> {
        self.allocate(size, alignment, zeroed).map_or_else(|| self.set_errno(libc::ENOMEM).map(|()| 0), Ok)
    }

    #[inline]
    fn copy(&mut self, to: u64, from: u64, length: u64) -> Served {
        let from = self.memory.check(from, length, Access::READ)?;
        let to = self.checked_buffer(to, length, Access::WRITE)?;
        // SAFETY: both ranges were checked; they may overlap.
        unsafe { from.copy_to(to as *mut u8, length as usize) };
        Ok(())
    }
}

fn aligned_alloc(process: &mut Process) -> Served<u64> {
    let [alignment, size] = process.arguments();
    process.malloc(size, alignment.checked_next_power_of_two().unwrap_or(u64::MAX), false)
}

fn realloc(process: &mut Process) -> Served<u64> {
    let [block, size] = process.arguments();
    if block == 0 {
        return process.malloc(size, 16, false);
    }
    let capacity = process.heap.size_of(block, "realloc")?;
    if (capacity / 2..capacity).contains(&size) && process.heap.origins.is_none() {
        return Ok(block);
    }
    // A large block that grows gets room to grow further, or a run of small steps would copy it again and again.
    let wanted = if size >= capacity && capacity >= 1 << 24 { size.max(capacity + capacity / 4) } else { size };
    let moved = if size == 0 { 0 } else { process.malloc(wanted, 16, false)? };
    if moved != 0 || size == 0 {
        process.copy(moved, block, size.min(capacity))?;
        process.release(block)?;
    }
    Ok(moved)
}

fn memmove(process: &mut Process) -> Served<u64> {
    let [to, from, length] = process.arguments();
    process.copy(to, from, length).map(|()| to)
}

fn stpcpy(process: &mut Process) -> Served<u64> {
    let [to, from] = process.arguments();
    let length = process.memory.string(from)?.len() as u64;
    process.copy(to, from, length + 1).map(|()| to + length)
}

fn memcmp(process: &mut Process) -> Served<u64> {
    let [left, right, length] = process.arguments();
    let (left, right) = (process.memory.bytes(left, length)?, process.memory.bytes(right, length)?);
    // SAFETY: both slices have that length. The host's result is used, not just its sign, as on the other engines.
    Ok(unsafe { libc::memcmp(left.as_ptr().cast(), right.as_ptr().cast(), length as usize) } as u64)
}
