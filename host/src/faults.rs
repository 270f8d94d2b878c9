//! When the program crashes: says why and where, and then lets the signal end the process as it would have.

use std::ffi::c_int;
use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{OnceLock, PoisonError, RwLock};
use std::time::Duration;

use mycc_source::{Name, SourceMap, Span};

use crate::Engine;
use crate::backtrace::collect_frames;
use crate::stack::Stack;
use crate::threads::{allocate_signal_stack, install_signal_stack};

/// One call that was under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub function: Name,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Registers {
    pub pc: usize,
    pub frame_pointer: usize,
    /// The other integer registers, `rdi` first. Those that are unknown are 0.
    pub general: [usize; 14],
}

static WATCHED: OnceLock<(&'static dyn Engine, &'static RwLock<SourceMap>)> = OnceLock::new();
const FAULTS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL];
const GENERAL_REGISTERS: [c_int; 14] = {
    use libc::*;
    [
        REG_RDI, REG_RAX, REG_RCX, REG_RDX, REG_RSI, REG_RBX, REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13,
        REG_R14, REG_R15,
    ]
};
const FRAMES_SHOWN: usize = 12;

/// A program that installs its own handlers replaces these.
pub fn report_faults(engine: &'static dyn Engine, sources: &'static RwLock<SourceMap>) -> std::io::Result<()> {
    _ = WATCHED.set((engine, sources));
    let stack = allocate_signal_stack()?;
    // SAFETY: the stack is never unmapped, and the handler has the signature that `SA_SIGINFO` calls for.
    unsafe {
        install_signal_stack(stack);
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        // A fault in the handler then ends the process at once.
        FAULTS.into_iter().for_each(|signal| _ = libc::sigaddset(&mut action.sa_mask, signal));
        FAULTS.into_iter().for_each(|signal| _ = libc::sigaction(signal, &action, std::ptr::null_mut()));
    }
    Ok(())
}

/// The engine whose program is this process's main one, if there is one.
pub(crate) fn get_watched_engine() -> Option<&'static dyn Engine> {
    WATCHED.get().map(|&(engine, _)| engine)
}

/// What a signal that ended a program means, when nothing more is known.
pub fn describe_signal(signal: c_int) -> String {
    match signal {
        libc::SIGSEGV | libc::SIGBUS => "invalid memory access".to_owned(),
        libc::SIGFPE => "integer division by zero, or one that overflows".to_owned(),
        libc::SIGILL => "reached a trap, or code marked unreachable".to_owned(),
        libc::SIGABRT => "aborted".to_owned(),
        _ => format!("killed by signal {signal}"),
    }
}

unsafe extern "C" fn on_fault(signal: c_int, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    const REPORT_STACK_SIZE: usize = 8 << 20;
    const REPORT_TIMEOUT: Duration = Duration::from_secs(30);
    static IS_REPORTING: AtomicBool = AtomicBool::new(false);
    let report = || {
        write_report(signal, info, context);
        mycc_runtime::salvage_files();
    };
    if IS_REPORTING.swap(true, Ordering::AcqRel) {
        // Another thread crashed first, and ends the process once it has reported.
        std::thread::sleep(REPORT_TIMEOUT);
    } else {
        // The signal stack may be a small one of the program's.
        Stack::new(REPORT_STACK_SIZE).map_or_else(|_| report(), |mut stack| stack.run(report));
    }
    // SAFETY: with its default action, the signal ends the process once this returns.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

fn write_report(signal: c_int, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    let Some(&(engine, sources)) = WATCHED.get() else { return };
    let register = |index: c_int| context.uc_mcontext.gregs[index as usize] as usize;
    // SAFETY: any `siginfo_t` can be read so, and the report ignores one whose address means nothing.
    let address = unsafe { info.si_addr() } as usize;
    let fault = Fault { signal, code: info.si_code, address, stack_pointer: register(libc::REG_RSP) };
    let registers = Registers {
        pc: register(libc::REG_RIP),
        frame_pointer: register(libc::REG_RBP),
        general: GENERAL_REGISTERS.map(register),
    };
    let sources = sources.read().unwrap_or_else(PoisonError::into_inner);
    let frames = collect_frames(engine, registers, fault.stack_pointer).into_iter();
    let frames = frames.flat_map(|frame| frame.span.list_frames(frame.function));
    let report = fault.report(frames.map(|(function, span)| (function.as_str(), sources.describe(span))));
    _ = std::io::stderr().write_all(report.unwrap_or_default().as_bytes());
}

/// What the kernel says of a crash.
pub struct Fault {
    pub signal: c_int,
    pub code: c_int,
    pub address: usize,
    pub stack_pointer: usize,
}

impl Fault {
    /// The cause, and each function under way with its place. `None` if it was `kill` or `raise`, not the hardware.
    pub fn report<'a>(&self, frames: impl Iterator<Item = (&'a str, Option<String>)>) -> Option<String> {
        let &Self { signal, code, address, stack_pointer } = self;
        let cause = match signal {
            _ if code <= 0 => return None,
            libc::SIGSEGV if code != libc::SI_KERNEL && address < 4096 => "null pointer dereference".to_owned(),
            libc::SIGSEGV if address.abs_diff(stack_pointer) < 64 << 10 => "stack overflow".to_owned(),
            libc::SIGSEGV | libc::SIGBUS if address != 0 => format!("invalid memory access at address {address:#x}"),
            _ => describe_signal(signal),
        };
        let mut text = format!("error: {cause}\n");
        let frames: Vec<_> = frames.collect();
        let mut runs = frames.chunk_by(|one, next| one == next);
        for run in runs.by_ref().take(FRAMES_SHOWN) {
            let (function, place) = &run[0];
            let place = place.as_ref().map_or_default(|place| format!(" at {place}"));
            _ = writeln!(text, "  in {function}{place}{}", if run.len() > 1 { " (repeated)" } else { "" });
        }
        Some(text + if runs.next().is_some() { "  ...\n" } else { "" })
    }
}
