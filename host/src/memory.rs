//! Memory for a program's code and data, which lasts as long as the process.
//!
//! All of it lies below 2 GiB where it can, so that an address fits an instruction and every call is near.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

pub const PAGE: usize = 4096;
const STUB_ROOM: usize = 32 << 20;
const CODE_ROOM: usize = 224 << 20;

pub fn map(size: usize, protection: i32, flags: i32) -> io::Result<usize> {
    let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new anonymous mapping, at an address of the kernel's choosing, disturbs nothing.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), size, protection, flags, -1, 0) };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start as usize) }
}

/// # Safety
/// Nothing may go on using the pages in a way that `protection` forbids.
pub unsafe fn protect(start: usize, size: usize, protection: i32) -> io::Result<()> {
    // SAFETY: the caller's promise.
    if unsafe { libc::mprotect(start as *mut _, size, protection) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

/// The starts of the pools for variables and for constants, and how much of each is used.
static POOLS: OnceLock<[(usize, AtomicUsize); 2]> = OnceLock::new();
const POOL_ROOM: usize = 32 << 20;

/// From now on, small modules share pages. Otherwise each takes mappings of its own, and thousands of those make
/// `fork` slow. Modules must then be loaded by one thread.
pub fn pack_modules() -> io::Result<()> {
    let pool = || allocate_pages(POOL_ROOM, PAGE).map(|start| (start, AtomicUsize::new(0)));
    _ = POOLS.set([pool()?, pool()?]);
    Ok(())
}

/// Zeroed room for data. Room for constants is writable until [`seal_constants`].
pub fn allocate_data(size: usize, align: usize, is_constant: bool) -> io::Result<usize> {
    let Some(pools) = POOLS.get().filter(|_| size <= 16 * PAGE && align <= PAGE) else {
        return allocate_pages(size, align);
    };
    let (start, used) = &pools[usize::from(is_constant)];
    let offset = used.load(Ordering::Relaxed).next_multiple_of(align);
    if offset + size >= POOL_ROOM {
        return allocate_pages(size, align);
    }
    used.store(offset + size, Ordering::Relaxed);
    if is_constant && size > 0 {
        // SAFETY: this only allows more.
        unsafe { protect(*start, POOL_ROOM, libc::PROT_READ | libc::PROT_WRITE)? };
    }
    Ok(start + offset)
}

/// # Safety
/// The room came from [`allocate_data`] for constants, and is not written again.
pub unsafe fn seal_constants(start: usize, size: usize) -> io::Result<()> {
    let pool = POOLS.get().map(|pools| pools[1].0).filter(|&pool| start.wrapping_sub(pool) < POOL_ROOM);
    // SAFETY: the caller's promise, which was made for all else in the pool too.
    unsafe { protect(pool.unwrap_or(start), pool.map_or(size, |_| POOL_ROOM), libc::PROT_READ) }
}

fn allocate_pages(size: usize, align: usize) -> io::Result<usize> {
    let (size, protection) = (size.max(1) + align.saturating_sub(PAGE), libc::PROT_READ | libc::PROT_WRITE);
    Ok(map(size, protection, libc::MAP_32BIT).or_else(|_| map(size, protection, 0))?.next_multiple_of(align))
}

/// Stubs come first and code after. The pages stay writable, because calls are patched while other threads run.
static EXECUTABLE: OnceLock<usize> = OnceLock::new();
static STUBS_USED: AtomicUsize = AtomicUsize::new(0);
static CODE_USED: AtomicUsize = AtomicUsize::new(STUB_ROOM);

/// Fails where the system forbids memory that is both writable and executable.
pub fn reserve_code_memory() -> io::Result<()> {
    if EXECUTABLE.get().is_none() {
        let protection = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        _ = EXECUTABLE.set(map(STUB_ROOM + CODE_ROOM, protection, libc::MAP_32BIT | libc::MAP_NORESERVE)?);
    }
    Ok(())
}

fn allocate_executable(used: &AtomicUsize, limit: usize, size: usize, align: usize) -> io::Result<*mut u8> {
    reserve_code_memory()?;
    let take = |used: usize| Some(used.next_multiple_of(align) + size).filter(|&end| end <= limit);
    let before = used
        .try_update(Ordering::Relaxed, Ordering::Relaxed, take)
        .map_err(|_| io::Error::other("the program has too much code"))?;
    Ok((EXECUTABLE.wait() + before.next_multiple_of(align)) as *mut u8)
}

pub fn allocate_code(size: usize, align: usize) -> io::Result<*mut u8> {
    allocate_executable(&CODE_USED, STUB_ROOM + CODE_ROOM, size, align)
}

pub fn allocate_stub(size: usize) -> io::Result<*mut u8> {
    allocate_executable(&STUBS_USED, STUB_ROOM, size, size)
}

#[inline]
pub fn is_in_stubs(address: usize) -> bool {
    EXECUTABLE.get().is_some_and(|&start| address.wrapping_sub(start) < STUBS_USED.load(Ordering::Relaxed))
}
