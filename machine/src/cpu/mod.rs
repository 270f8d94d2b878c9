//! An RV64GC processor in user mode. It sees memory only through an address space and knows nothing of processes.

mod blocks;
mod dispatch;
mod float;
mod integer;
mod region;
mod softfloat;
mod translation;

use crate::isa::{self, Register};
use crate::memory::{Access, AddressSpace};
use blocks::LONGEST_BLOCK;
use dispatch::{Core, Exit, Operation};
use rustc_hash::FxHashMap;
use std::ops::{Index, IndexMut};
use translation::Translation;

pub use dispatch::NO_RESERVATION;
pub(crate) use float::take_host_flags;
pub use region::{BasicBlock, End, Region};
pub use translation::{Environment, HostCode, Sites, Translator};

/// The most instructions by which `Cpu::run` passes its horizon.
pub(crate) const OVERSHOOT: u64 = LONGEST_BLOCK as u64 + region::LARGEST_REGION as u64;

/// The architectural state of one thread.
#[derive(Clone)]
#[repr(C)]
pub struct Registers {
    /// `x0` to `x31`, then `f0` to `f31`. The spare entries let any byte index it unchecked.
    file: [u64; 256],
    pub pc: u64,
    /// `fflags`.
    pub flags: u8,
    /// `frm`.
    pub rounding: u8,
}

impl Default for Registers {
    fn default() -> Self {
        Self { file: [0; 256], pc: 0, flags: 0, rounding: 0 }
    }
}

impl Registers {
    /// Where translated code finds a register.
    pub fn offset_of(register: Register) -> i32 {
        std::mem::offset_of!(Self, file) as i32 + 8 * i32::from(register.0)
    }

    /// `fflags`, with those that the host is still holding.
    pub extern "C" fn read_flags(&self) -> u64 {
        (self.flags | float::host_flags()).into()
    }

    pub extern "C" fn write_flags(&mut self, flags: u64) {
        self.flags = flags as u8 & 31;
        // Clearing the host's is slow, and code mostly puts back what it has just read.
        if float::host_flags() & !self.flags != 0 {
            take_host_flags();
        }
    }

    pub fn all(&self) -> &[u64] {
        &self.file[..64]
    }
}

impl Index<Register> for Registers {
    type Output = u64;

    fn index(&self, register: Register) -> &u64 {
        &self.file[usize::from(register.0)]
    }
}

impl IndexMut<Register> for Registers {
    fn index_mut(&mut self, register: Register) -> &mut u64 {
        &mut self.file[usize::from(register.0)]
    }
}

/// What makes the processor call the supervisor. After `SupervisorCall` the program counter is past the `ecall`;
/// after the others it is at the instruction, which has had no effect.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Trap {
    SupervisorCall,
    Breakpoint,
    Illegal,
    Memory { address: u64, access: Access },
    MisalignedAtomic { address: u64 },
}

/// Beyond this many operations the cache starts afresh, which also keeps branch distances within 32 bits.
const CACHE_LIMIT: usize = 4 << 20;

pub struct Cpu {
    core: Box<Core>,
    code: Vec<Operation>,
    blocks: FxHashMap<u64, usize>,
    /// The version of the address space's code from which the blocks were decoded.
    code_version: u64,
    single: Vec<Operation>,
    /// Where each jump through a register has gone, calls and returns aside.
    jump_targets: FxHashMap<u64, Vec<u64>>,
    translation: Option<Box<Translation>>,
    /// Tells `translation` that its code is stale too.
    was_flushed: bool,
    pub retired: u64,
}

impl Default for Cpu {
    fn default() -> Self {
        Self {
            core: Box::new(Core::new()),
            code: Vec::new(),
            blocks: FxHashMap::default(),
            code_version: 0,
            single: Vec::new(),
            jump_targets: FxHashMap::default(),
            translation: None,
            was_flushed: false,
            retired: 0,
        }
    }
}

/// The instruction register's contents for the instruction at `pc`, if that memory is executable.
pub fn fetch(memory: &AddressSpace, pc: u64) -> Option<u32> {
    let low = memory.window().fetch(pc)?;
    let high = if isa::length(low) == 4 { memory.window().fetch(pc + 2)? } else { 0 };
    Some(u32::from(high) << 16 | u32::from(low))
}

impl Cpu {
    pub fn registers(&self) -> &Registers {
        &self.core.registers
    }

    pub fn registers_mut(&mut self) -> &mut Registers {
        &mut self.core.registers
    }

    /// Departs from RISC-V, whose every NaN result is one positive value, for what the IR defines: an operand's NaN
    /// is passed on, and a new one is negative. A check after each operation would do the same, far more slowly.
    pub(crate) fn use_x86_nans(&mut self) {
        self.core.has_x86_nans = true;
    }

    /// Moves the flags that the host raised on this thread's behalf into `fflags`.
    pub(crate) fn collect_flags(&mut self) {
        self.core.registers.flags |= take_host_flags();
    }

    /// Exchanges the running thread's state with `other`.
    pub(crate) fn switch(&mut self, other: &mut Registers) {
        self.collect_flags();
        self.core.reservation = NO_RESERVATION;
        std::mem::swap(&mut self.core.registers, other);
    }

    /// Runs until a trap, or until `retired` passes `horizon`, by at most `OVERSHOOT`.
    /// Floating-point flags may be left in the host: see `collect_flags`.
    #[inline]
    pub(crate) fn run(&mut self, memory: &mut AddressSpace, horizon: u64) -> Option<Trap> {
        if self.code_version != memory.code_version() {
            self.code_version = memory.code_version();
            self.flush();
        }
        let Some(mut translation) = self.translation.take() else { return self.interpret(memory, horizon, None) };
        let trap = translation.run(self, memory, horizon);
        self.translation = Some(translation);
        trap
    }

    /// The same without translated code, on reaching which it stops. `first` replaces the block at `pc`.
    #[inline]
    fn interpret(&mut self, memory: &AddressSpace, horizon: u64, mut first: Option<usize>) -> Option<Trap> {
        self.core.horizon = horizon;
        let mut unlinked = None;
        while self.retired <= horizon {
            if self.code.len() > CACHE_LIMIT {
                self.flush();
                (unlinked, first) = (None, None);
            }
            let block = first.take().unwrap_or_else(|| self.block_at(memory, self.core.registers.pc));
            if let Some(branch) = unlinked.take() {
                blocks::link(&mut self.code, branch, block);
            }
            // SAFETY: `decode_block` and `link` build code as `enter` requires, and `flush` clears the jump cache.
            let exit = unsafe { self.core.enter(&self.code, block, (horizon - self.retired) as i64, memory.window()) };
            self.retired = horizon.wrapping_sub(self.core.fuel as u64);
            match exit {
                Exit::Jump => {}
                Exit::Unlinked => unlinked = Some(self.core.detail as usize),
                Exit::Indirect => self.note_jump(),
                _ => return self.trap_for(exit),
            }
        }
        None
    }

    fn note_jump(&mut self) {
        const MOST_TARGETS: usize = 256;
        let targets = self.jump_targets.entry(self.core.detail).or_default();
        if targets.len() < MOST_TARGETS && !targets.contains(&self.core.registers.pc) {
            targets.push(self.core.registers.pc);
        }
    }

    fn decode(&mut self, memory: &AddressSpace, pc: u64) -> usize {
        let start = self.code.len();
        blocks::decode_block(&mut self.code, memory, pc, LONGEST_BLOCK);
        start
    }

    /// Fetches, decodes and executes exactly one instruction.
    pub(crate) fn step(&mut self, memory: &mut AddressSpace) -> Option<Trap> {
        self.single.clear();
        blocks::decode_block(&mut self.single, memory, self.core.registers.pc, 1);
        self.core.horizon = self.retired;
        // SAFETY: `decode_block` builds code as `enter` requires, and there is no fuel.
        let exit = unsafe { self.core.enter(&self.single, 0, 0, memory.window()) };
        self.retired = self.retired.wrapping_sub(self.core.fuel as u64);
        self.collect_flags();
        self.trap_for(exit)
    }

    #[inline]
    fn block_at(&mut self, memory: &AddressSpace, pc: u64) -> usize {
        self.core.cached_block(pc).filter(|_| pc & 1 == 0).unwrap_or_else(|| {
            let block = self.blocks.get(&pc).copied().unwrap_or_else(|| {
                let block = self.decode(memory, pc);
                self.blocks.insert(pc, block);
                block
            });
            self.core.cache_block(pc, block);
            block
        })
    }

    #[inline]
    fn trap_for(&mut self, exit: Exit) -> Option<Trap> {
        let address = self.core.detail;
        match exit {
            Exit::Jump | Exit::Indirect | Exit::Translated | Exit::Unlinked => None,
            Exit::FlushCode => {
                self.flush();
                None
            }
            Exit::SupervisorCall => Some(Trap::SupervisorCall),
            Exit::Breakpoint => Some(Trap::Breakpoint),
            Exit::Illegal => Some(Trap::Illegal),
            Exit::Fetch => Some(Trap::Memory { address, access: Access::EXECUTE }),
            Exit::Load => Some(Trap::Memory { address, access: Access::READ }),
            Exit::Store => Some(Trap::Memory { address, access: Access::WRITE }),
            Exit::MisalignedAtomic => Some(Trap::MisalignedAtomic { address }),
        }
    }

    fn flush(&mut self) {
        self.code.clear();
        self.blocks.clear();
        self.jump_targets.clear();
        self.was_flushed = true;
        self.core.forget_blocks();
    }
}
