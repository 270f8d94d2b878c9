//! The default engine: each function starts at once in the VM, and moves to the JIT when it has run for about as long as
//! compiling it takes, in the middle of a loop if need be.
//!
//! Compiling happens on the thread that found the function hot. A thread of our own would gain little, and would take
//! glibc's `malloc` and stdio off their single-threaded fast paths for the whole run.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use mycc_backend::Jit;
use mycc_host::{Engine, Frame, Registers, Slot};
use mycc_ir::{BlockId, Function, Probe, Target};
use mycc_vm::Vm;

#[derive(Default)]
struct Engines {
    vm: Vm,
    jit: Jit,
}

pub struct Tiered(&'static Engines);

impl Default for Tiered {
    fn default() -> Self {
        Self(Box::leak(Box::default()))
    }
}

/// One function that is being interpreted.
struct Watched {
    engines: &'static Engines,
    slot: &'static Slot,
    heat: AtomicU64,
    /// The cost of the reports made since it got a continuation.
    reports: AtomicU64,
    continuations: Mutex<HashMap<BlockId, usize>>,
}

impl Engine for Tiered {
    fn prepare(&self, slot: &'static Slot) {
        let watched = Box::leak(Box::new(Watched {
            engines: self.0,
            slot,
            heat: AtomicU64::new(0),
            reports: AtomicU64::new(0),
            continuations: Mutex::default(),
        }));
        let probe = Probe {
            heat: watched.heat.as_ptr() as usize,
            on_hot: on_hot as *const () as usize,
            context: std::ptr::from_ref(watched) as usize,
        };
        match slot.program().optimiser.counting(slot.symbol, probe) {
            Some(function) => self.0.vm.install(slot, &function),
            None => self.0.jit.prepare(slot),
        }
    }

    /// A frame that has handed over to a continuation has no place, and would only repeat that one's.
    fn locate(&self, address: usize) -> Option<Frame> {
        self.0.jit.locate(address).or_else(|| self.0.vm.locate(address).filter(|frame| !frame.span.is_none()))
    }

    fn interpreting(&self, registers: &Registers) -> Option<usize> {
        self.0.vm.interpreting(registers)
    }

    /// A function is hot after a few thousand calls, which bounds the number of interpreted frames.
    fn scale_stack_size(&self, native_size: usize) -> usize {
        native_size.saturating_add(native_size.max(8 << 20))
    }
}

/// While another thread has the compiler lock, this one goes on interpreting.
extern "C-unwind" fn on_hot(watched: &Watched, block: u32) -> usize {
    let mut continuation = 0;
    mycc_host::try_run_on_compiler_stack(&mut || continuation = watched.promote(BlockId(block)).unwrap_or(0));
    continuation
}

/// Past this much work, which is what compiling it costs, a function is too large to compile twice lightly.
const LARGE: u64 = 4_000_000;
/// What one report of heat costs, in the same unit.
const REPORT_COST: u64 = 500;

impl Watched {
    /// Gives the code that takes over at `block`, unless the interpreter should go on.
    fn promote(&self, block: BlockId) -> Option<usize> {
        let (jit, slot) = (&self.engines.jit, self.slot);
        let mut continuations = self.continuations.lock().unwrap_or_else(PoisonError::into_inner);
        let heat = self.heat.load(Ordering::Relaxed);
        let (calls, work) = (heat >> 32, u64::from(heat as u32));
        // Later calls of a large function go on to its continuation, until getting there has cost as much as compiling.
        if work >= LARGE && !continuations.is_empty() && self.reports.fetch_add(REPORT_COST, Ordering::Relaxed) < work {
            return continuations.get(&block).copied();
        }
        let is_compiled = slot.code().is_some();
        let has_long_calls = calls <= 3 || (work >= LARGE && work / calls >= LARGE / 16);
        // In a function that is called often, this call will probably end soon. If not, it will get hot again.
        if block == Function::ENTRY || (!is_compiled && !has_long_calls) {
            if !is_compiled {
                let function = slot.program().optimiser.lowered_hot(slot.symbol, Target::X86_64);
                jit.install(slot, jit.compile(slot.program(), slot.symbol, &function));
            }
            self.heat.store(0, Ordering::Relaxed);
            return None;
        }
        let compile = || {
            let function = slot.program().optimiser.continuation(slot.symbol, block, Target::X86_64);
            jit.compile(slot.program(), slot.symbol, &function)
        };
        Some(*continuations.entry(block).or_insert_with(compile))
    }
}
