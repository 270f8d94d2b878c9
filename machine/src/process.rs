//! A loaded program, and the loop that runs it: the CPU until it traps, then the supervisor.

use crate::cpu::{self, Cpu, OVERSHOOT, Trap};
use crate::fault::{Cause, Fault, Served, Stop};
use crate::heap::Heap;
use crate::isa::Register;
use crate::loader::{Libraries, Overlays};
use crate::memory::{Access, AddressSpace, BadAccess, Mmu};
use crate::services::Services;
use crate::supervisor::{Kernel, Threads, UPCALL_RETURN, has_caught_signals};
use crate::symbols::Symbols;
use std::fmt::Write;

/// The reserved instruction that mycc's code executes in place of a division that has no result.
const DIVISION_TRAP: u32 = 0x0004;

pub struct Process {
    pub cpu: Cpu,
    pub memory: AddressSpace,
    pub symbols: Symbols,
    pub(crate) threads: Threads,
    pub(crate) kernel: Kernel,
    pub(crate) services: Services,
    pub(crate) heap: Heap,
    pub(crate) overlays: Overlays,
    pub(crate) libraries: Libraries,
    pub(crate) max_steps: u64,
    pub(crate) supervisor_calls: u64,
    /// Whether the loader says what it does, on standard error.
    pub(crate) narrates: bool,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Exited(i32),
    Stopped(Box<Fault>),
}

impl Outcome {
    /// The exit status, as a shell would report it.
    pub fn status(&self) -> i32 {
        match self {
            Self::Exited(status) => status & 0xff,
            Self::Stopped(fault) => 128 + fault.cause.signal(),
        }
    }
}

pub struct Statistics {
    pub instructions: u64,
    pub supervisor_calls: u64,
    pub threads: u64,
    pub mapped_bytes: u64,
    pub overlay_loads: u64,
    pub bindings: u64,
    pub collections: u64,
    pub collected_bytes: u64,
}

impl Process {
    pub fn run(&mut self) -> Outcome {
        cpu::take_host_flags();
        // A run may overshoot its horizon, so the last instructions before the limit are run one by one.
        let last_horizon = self.max_steps.saturating_sub(OVERSHOOT);
        loop {
            let outcome = if self.cpu.retired < last_horizon {
                let trap = self.cpu.run(&mut self.memory, self.threads.turn_ends.min(last_horizon));
                self.attend(trap)
            } else {
                self.cpu.collect_flags();
                self.step()
            };
            if let Some(outcome) = outcome {
                return outcome;
            }
        }
    }

    /// Runs one instruction, with any supervisor call that it makes.
    pub fn step(&mut self) -> Option<Outcome> {
        if self.cpu.retired >= self.max_steps {
            return Some(self.conclude(Cause::StepLimit(self.max_steps).into(), None));
        }
        cpu::take_host_flags();
        let trap = self.cpu.step(&mut self.memory);
        let outcome = self.attend(trap);
        if trap.is_some() {
            self.cpu.collect_flags();
        }
        outcome
    }

    #[inline]
    fn attend(&mut self, trap: Option<Trap>) -> Option<Outcome> {
        let served = match trap {
            None => Ok(()),
            Some(Trap::SupervisorCall) => self.supervisor_call(),
            Some(Trap::Memory { address: UPCALL_RETURN, access: Access::EXECUTE }) => self.return_from_upcall(),
            Some(trap) => Err(self.cause_of(trap).into()),
        };
        if let Err(stop) = served {
            return Some(self.conclude(stop, trap));
        }
        if has_caught_signals()
            && let Err(stop) = self.receive_signals()
        {
            return Some(self.conclude(stop, None));
        }
        if self.cpu.retired >= self.threads.turn_ends
            && let Err(stop) = self.schedule()
        {
            return Some(self.conclude(stop, None));
        }
        None
    }

    #[inline]
    fn supervisor_call(&mut self) -> Served {
        self.supervisor_calls += 1;
        match self.register(Register::A7) {
            number @ ..1024 => self.system_call(number),
            number => self.call_service(number),
        }
    }

    #[cold]
    fn cause_of(&self, trap: Trap) -> Cause {
        let pc = self.cpu.registers().pc;
        match trap {
            Trap::Memory { address, access } => self.cause_of_access(BadAccess { address, access }),
            Trap::MisalignedAtomic { address } => Cause::MisalignedAtomic(address),
            Trap::Breakpoint | Trap::SupervisorCall => Cause::Breakpoint,
            Trap::Illegal => match cpu::fetch(&self.memory, pc).unwrap_or(0) {
                DIVISION_TRAP => Cause::Division,
                bits => Cause::IllegalInstruction(bits),
            },
        }
    }

    fn cause_of_access(&self, bad: BadAccess) -> Cause {
        Cause::of_access(bad, &self.memory, self.register(Register::SP))
    }

    #[cold]
    fn conclude(&mut self, stop: Stop, trap: Option<Trap>) -> Outcome {
        // Closing the runtime's files writes out what they hold, however the program ended.
        let is_saved = self.services.close_runtime(!matches!(stop, Stop::Exit(_)));
        let (cause, in_supervisor_call) = match stop {
            Stop::Exit(status) => return Outcome::Exited(if is_saved { status } else { 1 }),
            Stop::BadBuffer(bad) => (self.cause_of_access(bad), true),
            Stop::Fault(cause) => (*cause, false),
        };
        if trap == Some(Trap::SupervisorCall) {
            self.cpu.registers_mut().pc = self.cpu.registers().pc.wrapping_sub(4);
        }
        Outcome::Stopped(Box::new(Fault { cause, in_supervisor_call, frames: self.backtrace() }))
    }

    #[inline]
    pub(crate) fn register(&self, register: Register) -> u64 {
        self.cpu.registers()[register]
    }

    #[inline]
    pub(crate) fn set_register(&mut self, register: Register, value: u64) {
        self.cpu.registers_mut()[register] = value;
    }

    /// The first integer arguments of a supervisor call.
    #[inline]
    pub(crate) fn arguments<const COUNT: usize>(&self) -> [u64; COUNT] {
        std::array::from_fn(|index| self.register(Register(Register::A0.0 + index as u8)))
    }

    pub(crate) fn narrate(&self, message: impl FnOnce() -> String) {
        if self.narrates {
            let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("loader: {}\n", message()).as_bytes());
        }
    }

    pub fn statistics(&self) -> Statistics {
        Statistics {
            instructions: self.cpu.retired,
            supervisor_calls: self.supervisor_calls,
            threads: self.threads.created,
            mapped_bytes: self.memory.regions().map(|region| region.range.end - region.range.start).sum(),
            overlay_loads: self.overlays.loads,
            bindings: self.libraries.bindings,
            collections: self.heap.collections,
            collected_bytes: self.heap.collected_bytes,
        }
    }

    /// The regions, and the physical addresses behind them, as a table.
    pub fn memory_map(&self) -> String {
        let mut text = match self.memory.mmu() {
            Mmu::Paged => "MMU: paged\n".into(),
            Mmu::Relocating { relocation, limit } => {
                format!(
                    "MMU: relocation register {relocation:#x} ({relocation}), limit register {limit:#x} ({limit})\n"
                )
            }
        };
        let _ = writeln!(text, "{:<19}  {:<19}  {:>10}  ACCESS      REGION", "VIRTUAL", "PHYSICAL", "BYTES");
        for region in self.memory.regions() {
            let (start, size) = (region.range.start, region.range.end - region.range.start);
            let [logical, physical] =
                [start, region.physical].map(|first| format!("{first:09x}-{:09x}", first + size - 1));
            let sharing = if region.shared { "shared" } else { "private" };
            let _ = writeln!(text, "{logical}  {physical}  {size:>10}  {} {sharing:<7} {}", region.access, region.name);
        }
        text
    }
}
