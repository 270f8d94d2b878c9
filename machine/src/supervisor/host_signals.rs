//! Keeps the host process's signal dispositions and mask in step with the guest's, and catches signals on its behalf.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

/// The signals that the host has caught and the guest has not yet been given.
static CAUGHT: AtomicU64 = AtomicU64::new(0);

pub const fn signal_bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// A failed write raises these in the thread that made it.
pub const WRITE_SIGNALS: [c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];
pub const WRITE_SIGNAL_SET: u64 = signal_bit(WRITE_SIGNALS[0]) | signal_bit(WRITE_SIGNALS[1]);

/// On the host, these report a fault of the supervisor's own.
const FAULT_SIGNAL_SET: u64 = signal_bit(libc::SIGSEGV)
    | signal_bit(libc::SIGBUS)
    | signal_bit(libc::SIGFPE)
    | signal_bit(libc::SIGILL)
    | signal_bit(libc::SIGTRAP);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Disposition {
    Default,
    Ignore,
    Catch { restarts: bool },
}

#[derive(Default)]
pub struct HostSignals {
    /// For each signal that is not left to its default: how it is set, and the host's action that this replaced.
    overridden: FxHashMap<c_int, (Disposition, libc::sigaction)>,
    mask: Option<u64>,
}

#[inline]
pub fn has_caught_signals() -> bool {
    CAUGHT.load(Ordering::Relaxed) != 0
}

pub fn take_caught_signals() -> u64 {
    CAUGHT.swap(0, Ordering::Relaxed)
}

extern "C" fn record_signal(signal: c_int) {
    CAUGHT.fetch_or(signal_bit(signal), Ordering::Relaxed);
}

/// Sets the host's action for `signal` if `action` is given, and returns the previous one.
fn exchange_action(signal: c_int, action: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: zeros are a valid `sigaction`, and each action here is the host's own or has `record_signal`.
    unsafe {
        let mut previous = std::mem::zeroed();
        libc::sigaction(signal, action.map_or(std::ptr::null(), std::ptr::from_ref), &mut previous);
        previous
    }
}

/// Changes the host's mask by `how` and `set`, and returns the previous mask.
fn exchange_mask(how: c_int, set: u64) -> u64 {
    // SAFETY: a `sigset_t` starts with the word for signals 1 to 64, and zeros are valid for the rest.
    unsafe {
        let (mut new, mut previous): (libc::sigset_t, libc::sigset_t) = std::mem::zeroed();
        (&raw mut new).cast::<u64>().write(set);
        libc::pthread_sigmask(how, &new, &mut previous);
        (&raw const previous).cast::<u64>().read()
    }
}

pub fn get_host_mask() -> u64 {
    exchange_mask(libc::SIG_BLOCK, 0)
}

/// The signals that are waiting for the host to unblock them.
pub fn get_host_pending() -> u64 {
    let mut pending = 0u64;
    // SAFETY: fills in a local of the size given.
    unsafe { libc::syscall(libc::SYS_rt_sigpending, &mut pending, size_of::<u64>()) };
    pending
}

pub fn is_ignored_by_host(signal: c_int) -> bool {
    exchange_action(signal, None).sa_sigaction == libc::SIG_IGN
}

impl HostSignals {
    pub fn set_disposition(&mut self, signal: c_int, disposition: Disposition) {
        let current = self.overridden.get(&signal).map(|&(current, _)| current);
        if current == Some(disposition) || signal_bit(signal) & FAULT_SIGNAL_SET != 0 {
            return;
        }
        // For the default, this is kept: it may be the COBOL runtime's handler, which flushes files first.
        let original =
            self.overridden.remove(&signal).map_or_else(|| exchange_action(signal, None), |(_, saved)| saved);
        let mut action = original;
        match disposition {
            Disposition::Default if original.sa_sigaction == libc::SIG_IGN => action.sa_sigaction = libc::SIG_DFL,
            Disposition::Default => {}
            Disposition::Ignore => action.sa_sigaction = libc::SIG_IGN,
            Disposition::Catch { restarts } => {
                action.sa_sigaction = record_signal as *const () as usize;
                action.sa_flags = if restarts { libc::SA_RESTART } else { 0 };
            }
        }
        exchange_action(signal, Some(&action));
        if disposition != Disposition::Default {
            self.overridden.insert(signal, (disposition, original));
        }
    }

    pub fn set_mask(&mut self, mask: u64) {
        if self.mask.replace(mask) != Some(mask) {
            exchange_mask(libc::SIG_SETMASK, mask & !FAULT_SIGNAL_SET);
        }
    }

    pub fn is_catching(&self, signal: c_int) -> bool {
        matches!(self.overridden.get(&signal), Some((Disposition::Catch { .. }, _)))
    }

    /// `None` if no signal from outside is caught, and otherwise whether every such signal restarts system calls.
    pub fn get_restart_policy(&self) -> Option<bool> {
        let external = self.overridden.iter().filter(|&(&signal, _)| !WRITE_SIGNALS.contains(&signal));
        external
            .filter_map(|(_, &(disposition, _))| match disposition {
                Disposition::Catch { restarts } => Some(restarts),
                _ => None,
            })
            .reduce(|all, restarts| all && restarts)
    }
}
