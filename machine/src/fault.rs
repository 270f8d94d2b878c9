//! Why a guest was stopped, and where.

use crate::backtrace::Frame;
use crate::memory::{Access, AddressSpace, BadAccess, Mmu, PAGE, RESERVED_BYTES, RegionKind};
use std::fmt;

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Cause {
    NullPointer(BadAccess),
    Unmapped(BadAccess),
    /// With the name and the permissions of the region.
    Protection(BadAccess, String, Access),
    /// With the limit register's value.
    BeyondLimit(BadAccess, u64),
    StackOverflow(BadAccess),
    MisalignedAtomic(u64),
    IllegalInstruction(u32),
    Breakpoint,
    Division,
    StepLimit(u64),
    Deadlock,
    Signal(i32),
    /// The supervisor or the loader refused a request.
    Refused(String),
}

impl Cause {
    pub(crate) fn of_access(bad: BadAccess, memory: &AddressSpace, stack_pointer: u64) -> Self {
        let address = bad.address;
        let region = memory.region_at(address).filter(|region| region.access != Access::NONE);
        let just_below_stack = memory.regions().any(|stack| {
            stack.kind == RegionKind::Stack && stack.range.start.wrapping_sub(address).wrapping_sub(1) < 16 * PAGE
        });
        let stack_is_lost = memory.bytes(stack_pointer, 1).is_err() && address.abs_diff(stack_pointer) < 1 << 30;
        match (memory.mmu(), region) {
            _ if address < RESERVED_BYTES || address < PAGE && region.is_none() => Self::NullPointer(bad),
            (_, None) if just_below_stack || stack_is_lost || address.abs_diff(stack_pointer) < 64 => {
                Self::StackOverflow(bad)
            }
            (Mmu::Relocating { limit, .. }, _) if address >= limit => Self::BeyondLimit(bad, limit),
            (_, Some(region)) if !region.access.includes(bad.access) => {
                Self::Protection(bad, region.name.to_string(), region.access)
            }
            _ => Self::Unmapped(bad),
        }
    }

    /// The signal with which Linux would end the process.
    pub fn signal(&self) -> i32 {
        match self {
            Self::IllegalInstruction(_) => libc::SIGILL,
            Self::MisalignedAtomic(_) => libc::SIGBUS,
            Self::Breakpoint => libc::SIGTRAP,
            Self::StepLimit(_) => libc::SIGXCPU,
            Self::Deadlock | Self::Refused(_) => libc::SIGABRT,
            Self::Division => libc::SIGFPE,
            Self::Signal(signal) => *signal,
            _ => libc::SIGSEGV,
        }
    }
}

impl fmt::Display for BadAccess {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let verb = match self.access {
            Access::WRITE => "write to",
            Access::EXECUTE => "jump to",
            _ => "read of",
        };
        write!(out, "{verb} address {:#x}", self.address)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NullPointer(bad) => write!(out, "null pointer dereference: {bad}"),
            Self::Unmapped(bad) => write!(out, "invalid memory access: {bad}, which is not mapped"),
            Self::Protection(bad, region, access) => {
                write!(out, "invalid memory access: {bad}, in {region} ({access})")
            }
            Self::BeyondLimit(bad, limit) => write!(out, "limit fault: {bad}, and the limit register is {limit:#x}"),
            Self::StackOverflow(bad) => write!(out, "stack overflow: {bad}"),
            Self::MisalignedAtomic(address) => write!(out, "misaligned atomic access to address {address:#x}"),
            Self::IllegalInstruction(0) => {
                out.write_str("illegal instruction: reached a trap, or code marked unreachable")
            }
            Self::IllegalInstruction(bits) => write!(out, "illegal instruction {bits:#010x}"),
            Self::Breakpoint => out.write_str("breakpoint trap"),
            Self::StepLimit(limit) => write!(out, "step limit reached: {limit} instructions"),
            Self::Deadlock => out.write_str("deadlock: every thread is waiting for another"),
            Self::Signal(libc::SIGABRT) => out.write_str("aborted"),
            Self::Signal(signal) => write!(out, "killed by signal {signal}"),
            Self::Division => out.write_str("integer division by zero, or one that overflows"),
            Self::Refused(message) => out.write_str(message),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Fault {
    pub cause: Cause,
    /// Whether the supervisor found it, in what a call gave it.
    pub in_supervisor_call: bool,
    /// Innermost first.
    pub frames: Vec<Frame>,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.cause, if self.in_supervisor_call { ", in a supervisor call" } else { "" })?;
        for repeats in self.frames.chunk_by(Frame::is_same_call) {
            write!(out, "\n  {}", repeats[0])?;
            if repeats.len() > 1 {
                out.write_str(" (repeated)")?;
            }
        }
        Ok(())
    }
}

/// How a supervisor call ends the process.
pub(crate) enum Stop {
    Exit(i32),
    BadBuffer(BadAccess),
    Fault(Box<Cause>),
}

pub(crate) type Served<T = ()> = Result<T, Stop>;

impl From<BadAccess> for Stop {
    fn from(bad: BadAccess) -> Self {
        Self::BadBuffer(bad)
    }
}

impl From<Cause> for Stop {
    fn from(cause: Cause) -> Self {
        Self::Fault(Box::new(cause))
    }
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Cause::Refused(message).into()
    }
}
