//! Saves what the program has written when a signal ends the process.
//!
//! A signal that arrives in the middle of a file statement or of a call on `stdout` is left pending, and acted on when
//! that ends or blocks for input. An interval timer catches the cases that do not check, and ends a run that is stuck
//! writing to a pipe. A fault cannot wait, so each file also keeps what it must save consistent at every instruction,
//! outside [critical sections](enter_critical_section). Saving never allocates, since the program may be in `malloc`.

use std::ffi::c_int;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicUsize};
use std::time::Duration;

use libc::*;

use crate::{process, stdio};

/// The signals whose default action ends the process: those that can be left pending, and those that cannot.
const REQUESTS: [c_int; 14] = [
    SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ, SIGVTALRM, SIGPROF, SIGIO,
    SIGPWR,
];
const FAULTS: [c_int; 7] = [SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS];
const TICK: Duration = Duration::from_millis(1);
/// How long a write to a pipe or a terminal may keep the process alive.
const TIMEOUT_TICKS: u32 = 10_000;
const ALTERNATE_STACK_SIZE: usize = 256 << 10;

static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
/// The signal that is to end the process, or 0.
static PENDING: AtomicI32 = AtomicI32::new(0);
static TICK_COUNT: AtomicU32 = AtomicU32::new(0);
/// The thread that is saving the files, or 0.
static SAVING_THREAD: AtomicUsize = AtomicUsize::new(0);
static ARE_DISK_FILES_SAVED: AtomicBool = AtomicBool::new(false);
/// The statement under way is blocked at a point where every file is consistent.
static IS_STATEMENT_BLOCKED: AtomicBool = AtomicBool::new(false);
static CRITICAL_SECTION_COUNT: AtomicU32 = AtomicU32::new(0);

/// Leaves alone any signal that the program handles or ignores.
pub(crate) fn install_handlers() {
    if IS_INSTALLED.swap(true, Relaxed) {
        return;
    }
    process::become_owner();
    // SAFETY: zeros are valid for both structures, and the new stack is a mapping that is never freed.
    unsafe {
        for signal in REQUESTS.into_iter().chain(FAULTS) {
            let mut action: sigaction = std::mem::zeroed();
            if sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == SIG_DFL {
                set_handler(signal, handle_signal);
            }
        }
        // The handler of a stack overflow needs a stack of its own.
        let mut stack: stack_t = std::mem::zeroed();
        if sigaltstack(std::ptr::null(), &mut stack) == 0 && stack.ss_flags == SS_DISABLE {
            let (protection, flags) = (PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
            let ss_sp = mmap(std::ptr::null_mut(), ALTERNATE_STACK_SIZE, protection, flags, -1, 0);
            if ss_sp != MAP_FAILED {
                sigaltstack(&stack_t { ss_sp, ss_flags: 0, ss_size: ALTERNATE_STACK_SIZE }, std::ptr::null_mut());
            }
        }
        pthread_atfork(Some(prepare_fork), None, Some(start_child));
    }
}

/// Output that stayed in the buffer would be written by both processes.
extern "C" fn prepare_fork() {
    if !stdio::is_stdout_locked() {
        stdio::flush_stdout();
    }
}

extern "C" fn start_child() {
    process::disown_files();
}

fn set_handler(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that these flags call for.
    unsafe {
        let mut action: sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler as usize, SA_RESTART | SA_ONSTACK);
        sigaction(signal, &action, std::ptr::null_mut());
    }
}

/// Returns the previous mask.
fn change_mask(how: c_int, is_member: impl Fn(c_int) -> bool) -> sigset_t {
    // SAFETY: zeros are an empty set, and each pointer is to a live one.
    unsafe {
        let (mut set, mut previous): (sigset_t, sigset_t) = std::mem::zeroed();
        (1..=64).filter(|&signal| is_member(signal)).for_each(|signal| _ = sigaddset(&mut set, signal));
        pthread_sigmask(how, &set, &mut previous);
        previous
    }
}

/// While one exists, no handler runs on this thread but for a fault, and the timeout does not end the process.
pub(crate) struct CriticalSection(sigset_t);

pub(crate) fn enter_critical_section() -> CriticalSection {
    CRITICAL_SECTION_COUNT.fetch_add(1, SeqCst);
    CriticalSection(change_mask(SIG_BLOCK, |signal| !FAULTS.contains(&signal)))
}

impl Drop for CriticalSection {
    fn drop(&mut self) {
        CRITICAL_SECTION_COUNT.fetch_sub(1, SeqCst);
        // SAFETY: the set is one that `pthread_sigmask` returned.
        unsafe { pthread_sigmask(SIG_SETMASK, &self.0, std::ptr::null_mut()) };
    }
}

/// Runs a call that may block for ever, from a statement that has left every file consistent.
pub(crate) fn block_on<T>(call: impl FnOnce() -> T) -> T {
    IS_STATEMENT_BLOCKED.store(true, SeqCst);
    act_on_pending_signal();
    let result = call();
    IS_STATEMENT_BLOCKED.store(false, SeqCst);
    act_on_pending_signal();
    result
}

/// For the end of a statement.
#[inline]
pub(crate) fn act_on_pending_signal() {
    if PENDING.load(Relaxed) != 0 {
        terminate();
    }
}

/// Records the signal, and returns whether it is the first.
fn set_pending(signal: c_int) -> bool {
    let is_first = PENDING.compare_exchange(0, signal, SeqCst, SeqCst).is_ok();
    if is_first {
        set_handler(SIGALRM, handle_tick);
        set_timer(TICK);
    }
    is_first
}

fn set_timer(interval: Duration) {
    let time = timeval { tv_sec: 0, tv_usec: interval.as_micros() as i64 };
    // SAFETY: the pointer is to a live value.
    unsafe { setitimer(ITIMER_REAL, &itimerval { it_interval: time, it_value: time }, std::ptr::null_mut()) };
}

fn must_wait() -> bool {
    process::is_statement_on_this_thread() && !IS_STATEMENT_BLOCKED.load(SeqCst) || stdio::is_stdout_locked()
}

fn has_timed_out() -> bool {
    TICK_COUNT.load(Relaxed) > TIMEOUT_TICKS && CRITICAL_SECTION_COUNT.load(SeqCst) == 0
}

extern "C" fn handle_signal(signal: c_int) {
    let is_first = set_pending(signal);
    if FAULTS.contains(&signal) || is_first && !must_wait() {
        terminate();
    }
}

extern "C" fn handle_tick(_: c_int) {
    TICK_COUNT.fetch_add(1, Relaxed);
    match SAVING_THREAD.load(SeqCst) {
        0 if has_timed_out() || !must_wait() => terminate(),
        1.. if has_timed_out() && ARE_DISK_FILES_SAVED.load(SeqCst) => raise_pending(),
        _ => {}
    }
}

#[cold]
fn terminate() -> ! {
    change_mask(SIG_SETMASK, |signal| signal != SIGALRM);
    if become_saving_thread() {
        save_output();
    }
    raise_pending()
}

fn raise_pending() -> ! {
    let pending = PENDING.load(SeqCst);
    // SAFETY: these calls take no pointers.
    unsafe {
        signal(pending, SIG_DFL);
        raise(pending);
        change_mask(SIG_UNBLOCK, |signal| signal == pending);
        // The first process of a PID namespace, such as a container's, is not killed by its own signal.
        _exit(128 + pending)
    }
}

/// Returns only in the first thread to call it, and true only the first time.
fn become_saving_thread() -> bool {
    // SAFETY: `pthread_self` has no preconditions.
    let this_thread = unsafe { pthread_self() } as usize;
    match SAVING_THREAD.compare_exchange(0, this_thread, SeqCst, SeqCst) {
        Ok(_) => true,
        Err(thread) if thread == this_thread => false,
        Err(_) => loop {
            IS_STATEMENT_BLOCKED.fetch_or(process::is_statement_on_this_thread(), SeqCst);
            std::thread::sleep(Duration::MAX);
        },
    }
}

fn save_output() {
    let is_stopped = || process::stop_statements() || IS_STATEMENT_BLOCKED.load(SeqCst) || has_timed_out();
    while !is_stopped() {
        std::thread::sleep(TICK);
    }
    let critical = enter_critical_section();
    process::salvage_disk_files();
    drop(critical);
    ARE_DISK_FILES_SAVED.store(true, SeqCst);
    // After a timeout, a stream is in the middle of a write.
    if !has_timed_out() {
        process::salvage_streams();
    }
}

/// For code that is about to end the process abnormally, such as another handler of a fault. A COBOL statement that
/// runs afterwards aborts the process.
#[unsafe(export_name = "mycc_salvage_files")]
pub extern "C" fn salvage_files() {
    if IS_INSTALLED.load(Relaxed) && become_saving_thread() {
        let mask = change_mask(SIG_SETMASK, |signal| signal != SIGALRM);
        set_pending(SIGABRT);
        save_output();
        set_timer(Duration::ZERO);
        // SAFETY: the set is one that `pthread_sigmask` returned.
        unsafe { pthread_sigmask(SIG_SETMASK, &mask, std::ptr::null_mut()) };
    }
}
