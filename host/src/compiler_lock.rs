//! The lock under which an engine compiles in the middle of a running program. `docs/architecture.md` has the protocol.
//!
//! Invariant: whoever holds the lock exclusively waits for nothing that the program can hold, and cannot be interrupted.

use std::arch::asm;
use std::cell::Cell;
use std::ffi::c_int;
use std::io::Write as _;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use mycc_source::meter::{self, Work};

use crate::slot::prepare_all_functions;
use crate::stack::Stack;

/// A futex: [`COMPILING`], or else the number of threads that are inside `fork`.
static STATE: AtomicU32 = AtomicU32::new(0);
const COMPILING: u32 = 1 << 31;
/// Set by a fatal error, after which the lock is never released.
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// The program's own stack may be a signal handler's or a coroutine's. [`STATE`] keeps this mutex uncontended.
static COMPILER_STACK: Mutex<Option<Stack>> = Mutex::new(None);
const COMPILER_STACK_SIZE: usize = 64 << 20;

thread_local! {
    static IS_COMPILING: Cell<bool> = const { Cell::new(false) };
    /// The signal mask to restore after a single-threaded `fork`.
    static MASK_BEFORE_FORK: Cell<Option<libc::sigset_t>> = const { Cell::new(None) };
}

const CANCEL_DISABLE: c_int = 1;
const CANCEL_DEFERRED: c_int = 0;

unsafe extern "C" {
    safe static __libc_single_threaded: AtomicU8;
    fn pthread_setcancelstate(state: c_int, old_state: *mut c_int) -> c_int;
    fn pthread_setcanceltype(kind: c_int, old_kind: *mut c_int) -> c_int;
    fn fcloseall() -> c_int;
}

fn is_multithreaded() -> bool {
    __libc_single_threaded.load(Ordering::Relaxed) == 0
}

/// Returns the previous mask.
fn block_all_signals() -> libc::sigset_t {
    // SAFETY: zeros are a valid set, and the calls only read and write these locals.
    unsafe {
        let (mut all_signals, mut old_mask) = std::mem::zeroed();
        libc::sigfillset(&mut all_signals);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all_signals, &mut old_mask);
        old_mask
    }
}

fn set_signal_mask(mask: libc::sigset_t) {
    // SAFETY: only reads `mask`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut()) };
}

/// For a thread that has finished: the allocator's destructor takes locks, which a cancellation would leave held.
pub(crate) fn defer_cancellation() {
    // SAFETY: the old type is written to a temporary.
    unsafe { pthread_setcanceltype(CANCEL_DEFERRED, &mut 0) };
}

/// Runs `work` with signals and cancellation deferred, and then restores `errno` and the floating-point state.
///
/// A deferred cancellation unwinds from here. So this function and its callers must own nothing that has a destructor.
#[inline(never)]
pub(crate) fn run_uninterrupted(work: &mut dyn FnMut()) {
    // Constants are folded in the default rounding mode, and folding raises no flag that the program can see.
    const DEFAULT_MXCSR: u32 = 0x1f80;
    // SAFETY: these calls only read and set this thread's own state, through valid pointers.
    unsafe {
        let errno = *libc::__errno_location();
        let (old_mask, mut old_kind, mut old_state) = (block_all_signals(), 0, 0);
        // glibc never blocks its cancellation signal, and the handler of some releases tests only the type.
        pthread_setcanceltype(CANCEL_DEFERRED, &mut old_kind);
        pthread_setcancelstate(CANCEL_DISABLE, &mut old_state);
        let mut mxcsr = [0, DEFAULT_MXCSR];
        asm!("stmxcsr [{0}]", "ldmxcsr [{0} + 4]", in(reg) &mut mxcsr, options(nostack));
        work();
        asm!("ldmxcsr [{}]", in(reg) &mxcsr, options(nostack));
        *libc::__errno_location() = errno;
        pthread_setcancelstate(old_state, &mut old_state);
        pthread_setcanceltype(old_kind, &mut old_kind);
        // Last, since a pending signal's handler may leave by `siglongjmp`.
        set_signal_mask(old_mask);
    }
}

/// Runs `work` under the lock, unless `is_needed` becomes false while this thread waits for it.
pub(crate) fn run_on_compiler_stack(is_needed: &dyn Fn() -> bool, work: &mut dyn FnMut()) {
    run_uninterrupted(&mut || {
        if acquire(is_needed, |state| (state == 0).then_some(COMPILING)) {
            run_and_release(&mut || is_needed().then(&mut *work).unwrap_or_default());
        }
    });
}

/// Runs `work` under the lock if that is free, without the program being able to tell. Never waits.
pub fn try_run_on_compiler_stack(work: &mut dyn FnMut()) {
    if STATE.load(Ordering::Relaxed) == 0 {
        run_uninterrupted(&mut || {
            if STATE.compare_exchange(0, COMPILING, Ordering::Acquire, Ordering::Relaxed).is_ok() {
                run_and_release(work);
            }
        });
    }
}

/// Waits until `transition` accepts the state, and applies it. Returns false if `is_needed` became false first.
fn acquire(is_needed: &dyn Fn() -> bool, transition: fn(u32) -> Option<u32>) -> bool {
    /// How long other threads wait for the one that failed to flush the program's output.
    const FAILURE_TIMEOUT: Duration = Duration::from_secs(2);
    loop {
        // Read before `is_needed`, so that a change to both ends the wait below.
        let state = STATE.load(Ordering::Acquire);
        if !is_needed() {
            return false;
        } else if IS_COMPILING.get() || HAS_FAILED.load(Ordering::Acquire) {
            // After a fatal error or a panic, the lock is never released.
            std::thread::sleep(if IS_COMPILING.get() { Duration::ZERO } else { FAILURE_TIMEOUT });
            // SAFETY: takes only an integer.
            unsafe { libc::_exit(1) }
        }
        match transition(state) {
            Some(next) if STATE.compare_exchange(state, next, Ordering::Acquire, Ordering::Relaxed).is_ok() => {
                return true;
            }
            Some(_) => {}
            None => call_futex(libc::FUTEX_WAIT, state),
        }
    }
}

/// A wait times out after a second, which covers a state that changes and changes back before the wait begins.
fn call_futex(operation: c_int, value: u32) {
    let timeout = libc::timespec { tv_sec: 1, tv_nsec: 0 };
    // SAFETY: both pointers are valid, and the kernel only reads through them.
    unsafe { libc::syscall(libc::SYS_futex, STATE.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, &timeout) };
}

fn wake_waiters() {
    if is_multithreaded() {
        call_futex(libc::FUTEX_WAKE, i32::MAX as u32);
    }
}

#[inline(never)]
fn run_and_release(work: &mut dyn FnMut()) {
    IS_COMPILING.set(true);
    {
        let _working = meter::start(Work::Generate);
        let mut stack = COMPILER_STACK.lock().unwrap_or_else(PoisonError::into_inner);
        let stack = stack.get_or_insert_with(|| {
            // SAFETY: the handlers are functions of the right type.
            unsafe { libc::pthread_atfork(Some(enter_fork), Some(leave_fork_in_parent), Some(leave_fork_in_child)) };
            Stack::new(COMPILER_STACK_SIZE).unwrap_or_else(|error| exit_with_fatal_error(&error))
        });
        stack.run(work);
    }
    IS_COMPILING.set(false);
    STATE.store(0, Ordering::Release);
    wake_waiters();
}

/// Keeps other threads from compiling during `fork`, so that the child inherits no half-finished compilation.
///
/// `fork` goes on to take the locks of `malloc` and stdio, whose holder may be in a signal handler or a callback. That
/// thread must not wait for this one, so every function is prepared first.
extern "C" fn enter_fork() {
    if is_multithreaded() {
        prepare_all_functions();
        run_uninterrupted(&mut || _ = acquire(&|| true, |state| (state != COMPILING).then(|| state + 1)));
    } else {
        // The compiler's allocator holds its own locks during `fork`, so no signal handler may compile until it ends.
        MASK_BEFORE_FORK.set(Some(block_all_signals()));
    }
}

extern "C" fn leave_fork_in_parent() {
    let decrement = |state: u32| state.checked_sub(1).filter(|_| state != COMPILING);
    if let Some(mask) = MASK_BEFORE_FORK.take() {
        set_signal_mask(mask);
    } else if STATE.try_update(Ordering::Release, Ordering::Relaxed, decrement) == Ok(1) {
        wake_waiters();
    }
}

extern "C" fn leave_fork_in_child() {
    STATE.store(0, Ordering::Release);
    MASK_BEFORE_FORK.take().into_iter().for_each(set_signal_mask);
}

/// Reports `reason`, flushes the program's files, and exits with status 1.
///
/// The program's exit handlers do not run, since they might need compiling.
pub fn exit_with_fatal_error(reason: &dyn std::fmt::Display) -> ! {
    HAS_FAILED.store(IS_COMPILING.get(), Ordering::Release);
    _ = writeln!(std::io::stderr(), "error: {reason}");
    mycc_runtime::salvage_files();
    // SAFETY: `fcloseall` flushes as `exit` does, without waiting for a stream that another thread is blocked on.
    unsafe {
        fcloseall();
        libc::_exit(1)
    }
}
