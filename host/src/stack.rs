//! Stacks of our own choosing, on the calling thread.

use std::io;

use crate::memory::{map, protect};

/// The front ends' limits on nesting are set for this size.
const MIN_MAIN_SIZE: usize = 256 << 20;
/// Stands for an unlimited stack.
const MAX_MAIN_SIZE: usize = 16 << 30;
/// Interpreted frames are up to this many times the size of compiled ones.
pub const INTERPRETED_FRAME_FACTOR: usize = 32;
const GUARD: usize = 1 << 20;

pub struct Stack {
    start: usize,
    size: usize,
}

impl Stack {
    pub fn new(size: usize) -> io::Result<Self> {
        let flags = libc::MAP_NORESERVE | libc::MAP_STACK;
        let guard = map(GUARD + size, libc::PROT_READ | libc::PROT_WRITE, flags)?;
        // SAFETY: the pages were mapped just now.
        unsafe { protect(guard, GUARD, libc::PROT_NONE)? };
        Ok(Self { start: guard + GUARD, size })
    }

    /// A panic in `work` aborts, since it cannot unwind from one stack to another.
    pub fn run<T>(&mut self, work: impl FnOnce() -> T) -> T {
        // SAFETY: the stack is aligned, never unmapped, and borrowed for this call alone. psm calls `work` through an
        // `extern` function, which stops any unwinding.
        unsafe { psm::on_stack(self.start as *mut u8, self.size, work) }
    }
}

/// Runs `work` on the main thread, which a program expects to start on, with room for the recursion that the stack
/// limit allows an executable.
pub fn on_large_stack<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    on_stack_for_limit(|limit| limit.rlim_cur, work)
}

/// The same, for the soft or the hard limit as `select_limit` chooses.
pub fn on_stack_for_limit<T>(select_limit: fn(libc::rlimit) -> u64, work: impl FnOnce() -> T) -> io::Result<T> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: fills in a local.
    unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) };
    let size = (select_limit(limit) as usize).saturating_mul(INTERPRETED_FRAME_FACTOR);
    // A limit on the address space may refuse the larger size.
    Ok(Stack::new(size.clamp(MIN_MAIN_SIZE, MAX_MAIN_SIZE)).or_else(|_| Stack::new(MIN_MAIN_SIZE))?.run(work))
}
