//! Copies of this process, for work that may crash or never end, and memory that they share with it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};

use crate::failure::{Failure, Outcome};

/// Whether this process was started with SIGCHLD ignored, and has since set it to the default.
static WAS_CHILD_SIGNAL_IGNORED: AtomicBool = AtomicBool::new(false);

/// Makes children waitable: while SIGCHLD is ignored, the kernel discards their statuses.
pub fn keep_child_statuses() {
    // SAFETY: the default action is always valid, and mycc has no handler of its own to lose.
    if unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) } == libc::SIG_IGN {
        WAS_CHILD_SIGNAL_IGNORED.store(true, Ordering::Relaxed);
    }
}

/// Undoes [`keep_child_statuses`], so that the user's program inherits what mycc did.
pub fn restore_child_signal() {
    if WAS_CHILD_SIGNAL_IGNORED.swap(false, Ordering::Relaxed) {
        on_signals(&[libc::SIGCHLD], OnSignal::Ignore);
    }
}

/// Runs `work` in a copy of this process, which ends with the status it gives, or when this one ends.
///
/// No other thread may be running: the copy would inherit the locks that it holds.
pub fn spawn(work: impl FnOnce() -> Outcome<i32>) -> Outcome<libc::pid_t> {
    keep_child_statuses();
    // SAFETY: there is one thread, and the copy never returns to the caller.
    unsafe {
        match libc::fork() {
            -1 => Err(system_failure("start a process", &io::Error::last_os_error())),
            0 => {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                restore_child_signal();
                libc::exit(work().unwrap_or_else(Failure::report))
            }
            child => Ok(child),
        }
    }
}

pub struct Ended {
    pub status: ExitStatus,
    /// Of the process, or of the largest that it waited for.
    pub peak_bytes: u64,
}

pub fn wait(child: libc::pid_t) -> io::Result<Ended> {
    // SAFETY: `rusage` is plain data, and the call only fills it and the status in.
    unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        retrying(|| libc::wait4(child, &mut status, 0, &mut usage))?;
        Ok(Ended { status: ExitStatus::from_raw(status), peak_bytes: usage.ru_maxrss as u64 * 1024 })
    }
}

/// Makes a system call again for as long as signals interrupt it.
pub fn retrying(mut call: impl FnMut() -> i32) -> io::Result<i32> {
    loop {
        match (call(), io::Error::last_os_error()) {
            (-1, error) if error.kind() == io::ErrorKind::Interrupted => {}
            (-1, error) => return Err(error),
            (result, _) => return Ok(result),
        }
    }
}

/// The status as a shell gives it: 128 plus the number of a signal.
pub fn shell_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

/// Moves `value`, which should be made of atomics, to memory that stays shared with copies made from now on.
pub fn share<T: Sync>(value: T) -> Outcome<&'static T> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new, large enough, page-aligned and never unmapped.
    unsafe {
        let place = libc::mmap(std::ptr::null_mut(), size_of::<T>(), access, flags, -1, 0);
        if place == libc::MAP_FAILED {
            return Err(system_failure("map memory", &io::Error::last_os_error()));
        }
        place.cast::<T>().write(value);
        Ok(&*place.cast())
    }
}

#[derive(Clone, Copy)]
pub enum OnSignal {
    Default,
    Ignore,
    /// The function may only do what is safe in a signal handler.
    Call(extern "C" fn(i32)),
}

pub fn on_signals(signals: &[i32], action: OnSignal) {
    let handler = match action {
        OnSignal::Default => libc::SIG_DFL,
        OnSignal::Ignore => libc::SIG_IGN,
        OnSignal::Call(function) => function as usize,
    };
    // SAFETY: the handler has the signature that `signal` calls for.
    signals.iter().for_each(|&signal| _ = unsafe { libc::signal(signal, handler) });
}

/// From now on, passes to `child` each signal that another process sends to end or to notify this one.
pub fn forward_signals(child: libc::pid_t) {
    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn forward_signal(signal: i32, info: &libc::siginfo_t, _: *mut libc::c_void) {
        // The terminal's signals reach the child by themselves.
        if info.si_code != libc::SI_KERNEL {
            // SAFETY: takes only integers.
            unsafe { libc::kill(CHILD.load(Ordering::Relaxed), signal) };
        }
    }
    CHILD.store(child, Ordering::Relaxed);
    let signals =
        [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGALRM, libc::SIGUSR1, libc::SIGUSR2];
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` calls for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (forward_signal as *const () as usize, libc::SA_SIGINFO);
        signals.into_iter().for_each(|signal| _ = libc::sigaction(signal, &action, std::ptr::null_mut()));
    }
}

pub fn system_failure(action: &str, error: &io::Error) -> Failure {
    Failure::Error(format!("cannot {action}: {}", mycc_source::describe_io_error(error)))
}
