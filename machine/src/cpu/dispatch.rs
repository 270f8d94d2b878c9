//! Pre-decoded operations, and how one passes control to the next.
//!
//! Each handler ends in a sibling call, which an optimised build turns into a jump. What the handlers need most
//! travels in argument registers: the operation, the last result, the fuel and the memory window.

use super::Registers;
use crate::isa::Register;
use crate::memory::Window;

/// Receives the operation, the core, the last result, the fuel left when this block began, and memory.
pub type Handler = fn(Cursor, &mut Core, u64, i64, Window) -> Exit;

/// The register that takes writes to `x0`.
pub const SINK: u8 = 64;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Operation {
    pub handler: Handler,
    pub rd: u8,
    pub rs1: u8,
    pub rs2: u8,
    /// How many of the block's instructions have run once this one has.
    pub count: u8,
    /// For a branch or a direct jump, the distance in bytes to the operation it leads to.
    pub immediate: i32,
    pub pc: u64,
}

/// Why the handlers returned.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Exit {
    /// Control is at `pc`, whose block was not at hand or for which no fuel is left.
    Jump,
    /// The same, after the jump through a register whose address is in `detail`.
    Indirect,
    /// Control is at `pc`, for which there is host code.
    Translated,
    /// A branch was taken for the first time.
    Unlinked,
    SupervisorCall,
    Breakpoint,
    FlushCode,
    Illegal,
    Fetch,
    Load,
    Store,
    MisalignedAtomic,
}

/// Only aligned addresses are reserved.
pub const NO_RESERVATION: u64 = u64::MAX;

const JUMP_CACHE_SIZE: usize = 1024;

/// What the handlers work on.
#[repr(C)]
pub struct Core {
    pub registers: Registers,
    /// Recent targets of indirect jumps: the address, and the block's offset in bytes from `code`.
    jumps: [(u64, usize); JUMP_CACHE_SIZE],
    code: *const Operation,
    /// The fuel left at the exit.
    pub fuel: i64,
    /// The count of retired instructions at which the fuel runs out.
    pub horizon: u64,
    /// The address that faulted, or after `Exit::Unlinked` the index of the branch.
    pub detail: u64,
    /// The address of the last `lr`, until an `sc` uses it up.
    pub reservation: u64,
    pub has_x86_nans: bool,
}

impl Core {
    /// No instruction lies at an odd address.
    const NO_JUMP: (u64, usize) = (1, 0);

    pub fn new() -> Self {
        Self {
            registers: Registers::default(),
            jumps: [Self::NO_JUMP; JUMP_CACHE_SIZE],
            code: std::ptr::null(),
            fuel: 0,
            horizon: 0,
            detail: 0,
            reservation: NO_RESERVATION,
            has_x86_nans: false,
        }
    }

    #[inline(always)]
    pub fn get(&self, register: u8) -> u64 {
        self.registers.file[usize::from(register)]
    }

    #[inline(always)]
    pub fn set(&mut self, register: u8, value: u64) {
        self.registers.file[usize::from(register)] = value;
    }

    /// A source operand, which the previous operation has just computed if `FORWARDED`.
    #[inline(always)]
    pub fn operand<const FORWARDED: bool>(&self, register: u8, last: u64) -> u64 {
        if FORWARDED { last } else { self.get(register) }
    }

    #[inline(always)]
    fn jump_slot(pc: u64) -> usize {
        (pc >> 1) as usize % JUMP_CACHE_SIZE
    }

    #[inline(always)]
    pub fn cached_block(&self, pc: u64) -> Option<usize> {
        let (address, offset) = self.jumps[Self::jump_slot(pc)];
        (address == pc).then_some(offset / size_of::<Operation>())
    }

    pub fn cache_block(&mut self, pc: u64, index: usize) {
        self.jumps[Self::jump_slot(pc)] = (pc, index * size_of::<Operation>());
    }

    pub fn forget_blocks(&mut self) {
        self.jumps.fill(Self::NO_JUMP);
    }

    /// Runs from `code[index]` until the fuel is spent or something needs attention.
    ///
    /// # Safety
    /// Every block in `code` must end in an operation that does not fall through, and every branch must lead to an
    /// operation in `code`. Unless `fuel` is 0, the jump cache must refer to `code`.
    #[inline(always)]
    pub unsafe fn enter(&mut self, code: &[Operation], index: usize, fuel: i64, window: Window) -> Exit {
        self.code = code.as_ptr();
        Cursor(self.code.wrapping_add(index)).run(self, 0, fuel, window)
    }
}

/// The operation being executed. Only `Core::enter` makes one, under conditions that keep it within the code.
#[derive(Clone, Copy)]
pub struct Cursor(*const Operation);

impl std::ops::Deref for Cursor {
    type Target = Operation;

    #[inline(always)]
    fn deref(&self) -> &Operation {
        // SAFETY: a cursor moves only as `Core::enter` allows for, and the code is borrowed until that returns.
        unsafe { &*self.0 }
    }
}

impl Cursor {
    #[inline(always)]
    fn run(self, core: &mut Core, last: u64, fuel: i64, window: Window) -> Exit {
        (self.handler)(self, core, last, fuel, window)
    }

    /// The operation after one that falls through.
    #[inline(always)]
    pub fn following(self) -> Self {
        Self(self.0.wrapping_add(1))
    }

    #[inline(always)]
    pub fn next(self, core: &mut Core, last: u64, fuel: i64, window: Window) -> Exit {
        self.following().run(core, last, fuel, window)
    }

    /// Writes `rd` and goes on.
    #[inline(always)]
    pub fn finish(self, core: &mut Core, value: u64, fuel: i64, window: Window) -> Exit {
        core.set(self.rd, value);
        self.next(core, value, fuel, window)
    }

    #[inline(always)]
    pub fn branch(self, core: &mut Core, last: u64, fuel: i64, window: Window) -> Exit {
        let target = Self(self.0.wrapping_byte_offset(self.immediate as isize));
        let fuel = fuel - i64::from(self.count);
        if fuel < 0 {
            std::hint::cold_path();
            return leave(core, target.pc, fuel, Exit::Jump);
        }
        target.run(core, last, fuel, window)
    }

    #[inline(always)]
    pub fn jump_to(self, core: &mut Core, pc: u64, fuel: i64, window: Window) -> Exit {
        let fuel = fuel - i64::from(self.count);
        let (address, offset) = core.jumps[Core::jump_slot(pc)];
        if address != pc || fuel < 0 {
            std::hint::cold_path();
            core.detail = self.pc;
            let is_call_or_return = self.rd == Register::RA.0 || self.rs1 == Register::RA.0;
            return leave(core, pc, fuel, if is_call_or_return { Exit::Jump } else { Exit::Indirect });
        }
        Self(core.code.wrapping_byte_add(offset)).run(core, pc, fuel, window)
    }

    /// Stops at this instruction, which has had no effect.
    #[inline(always)]
    pub fn trap(self, core: &mut Core, fuel: i64, exit: Exit, address: u64) -> Exit {
        core.detail = address;
        leave(core, self.pc, fuel - i64::from(self.count) + 1, exit)
    }
}

#[inline(always)]
pub fn leave(core: &mut Core, pc: u64, fuel: i64, exit: Exit) -> Exit {
    core.registers.pc = pc;
    core.fuel = fuel;
    exit
}
