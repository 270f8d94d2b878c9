//! The interpreter. Each handler does one step and jumps to the next one's, with its state in argument registers.
//!
//! Those jumps are sibling calls, which Rust makes only when it optimises: this crate is optimised in every profile,
//! handlers keep nothing on the stack, and a test checks each one. Const generics give a handler for each
//! operation, type and source of operands, all from the IR's own `evaluate_*` functions.
//!
//! # Safety
//! Every handler relies on the same things: it is given an instruction that `Bytecode::encode` made for it, and a frame
//! of that function's size. What the program does to memory is the program's own business, as it is for compiled code.

/// Defines a handler whose body works on a [`Machine`], and gives it as it is to be for the next instruction.
macro_rules! handler {
    ($(#[$doc:meta])* $visibility:vis fn $name:ident $([$($generics:tt)*])? ($machine:ident) $body:block) => {
        $(#[$doc])*
        #[allow(unused_mut)]
        $visibility unsafe extern "sysv64" fn $name $(<$($generics)*>)? (at: *const Instruction, frame: *mut u8, integer: u64, double: f64, single: f32) {
            let mut $machine = Machine { at, frame, integer, double, single };
            // SAFETY: see the module's contract.
            unsafe { Machine::run($body) }
        }
    };
}

/// Turns a run-time choice into a constant: `$body` stands once for each listed variant, whose number is `$constant`.
macro_rules! specialise {
    ($constant:ident = $value:expr, $kind:ident [$($variant:ident)*], $body:expr) => {
        match $value {
            $($kind::$variant => {
                const $constant: u8 = $kind::$variant as u8;
                $body
            })*
            #[allow(unreachable_patterns)]
            _ => None,
        }
    };
}

/// `$handler` for each way of reading two inputs, as `A` and `B`.
macro_rules! two_sources {
    ($a:expr, $b:expr, $handler:expr) => {
        specialise!(A = $a, Source[Cell Accumulator Constant], specialise!(B = $b, Source[Cell Accumulator Constant], Some($handler as Handler)))
    };
}

/// `$body` for each comparison, as `CONDITION` and `TY`.
macro_rules! each_comparison {
    ($condition:expr, $ty:expr, $body:expr) => {
        if $ty.is_float() {
            specialise!(CONDITION = $condition, Condition[FEq FNe FLt FLe FGt FGe], specialise!(TY = $ty, Type[F32 F64], $body))
        } else {
            specialise!(CONDITION = $condition, Condition[Eq Ne SLt SLe SGt SGe ULt ULe UGt UGe], specialise!(TY = $ty, Type[I8 I16 I32 I64], $body))
        }
    };
}

mod arithmetic;
mod calls;
mod control;
mod memory;
mod stack;
#[cfg(test)]
mod tests;

pub use arithmetic::has_pair;
pub use calls::enter_from_native;
pub use control::trap;
use mycc_ir::Type;

use crate::bytecode::Instruction;
use crate::step::{Action, Operand, Step};

pub type Handler = unsafe extern "sysv64" fn(*const Instruction, *mut u8, u64, f64, f32);

/// The handler for a step whose symbols are bound.
pub fn handler(step: &Step) -> Handler {
    choose(step.action, step.inputs.map(Source::of)).unwrap_or_else(|| unreachable!("the compiler makes no {step:?}"))
}

fn choose(action: Action, sources: [Source; 3]) -> Option<Handler> {
    match action {
        Action::Unary { .. }
        | Action::Binary { .. }
        | Action::Pair { .. }
        | Action::Compare { .. }
        | Action::Select { .. } => arithmetic::choose(action, sources),
        Action::Move { .. } | Action::Jump { .. } | Action::Branch { .. } | Action::Table { .. } | Action::Trap => {
            control::choose(action, sources)
        }
        Action::Call { .. } | Action::Return | Action::Grow { .. } => calls::choose(action, sources),
        Action::GeneralCall { .. } => Some(stack::call_general),
        Action::SaveUpperHalves => Some(stack::save_upper_halves),
        Action::StackTop => Some(stack::get_stack_top),
        Action::MoveStack => Some(stack::move_stack),
        _ => memory::choose(action, sources),
    }
}

/// Where an input is read from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    None,
    Cell,
    Accumulator,
    Constant,
    Frame,
}

impl Source {
    const ALL: [Self; 5] = [Self::None, Self::Cell, Self::Accumulator, Self::Constant, Self::Frame];

    fn of(operand: Operand) -> Self {
        match operand {
            Operand::Cell(_) => Self::Cell,
            Operand::Accumulator(_) => Self::Accumulator,
            Operand::Constant(_) => Self::Constant,
            Operand::Frame => Self::Frame,
            _ => Self::None,
        }
    }

    /// An accumulator's value is always in its cell too.
    fn in_memory(self) -> Self {
        if self == Self::Accumulator { Self::Cell } else { self }
    }
}

const CELL: u8 = Source::Cell as u8;
const CONSTANT: u8 = Source::Constant as u8;
const NONE: u8 = Source::None as u8;

#[inline(always)]
fn type_of(number: u8) -> Type {
    Type::ALL[usize::from(number)]
}

/// The interpreter's registers.
#[derive(Clone, Copy)]
struct Machine {
    at: *const Instruction,
    frame: *mut u8,
    integer: u64,
    double: f64,
    single: f32,
}

/// All of these are unsafe for the reason that the module gives.
impl Machine {
    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: see the module's contract.
        unsafe { self.continue_with((*self.at).handler) }
    }

    #[inline(always)]
    unsafe fn continue_with(self, handler: Handler) {
        // SAFETY: see the module's contract.
        unsafe { handler(self.at, self.frame, self.integer, self.double, self.single) }
    }

    #[inline(always)]
    unsafe fn instruction(&self) -> &'static Instruction {
        // SAFETY: bytecode is never freed.
        unsafe { &*self.at }
    }

    /// Input number `index`, zero-extended from `ty`.
    #[inline(always)]
    unsafe fn input(&self, index: usize, source: u8, ty: Type) -> u64 {
        // SAFETY: the field is the offset of an aligned cell or constant.
        let read =
            |base: *const u8| unsafe { base.add(self.instruction().inputs[index] as usize).cast::<u64>().read() };
        let bits = match (Source::ALL[usize::from(source)], ty) {
            (Source::None, _) => 0,
            (Source::Cell, _) => read(self.frame),
            (Source::Constant, _) => read(self.at.cast()),
            (Source::Frame, _) => self.frame as u64,
            (Source::Accumulator, Type::F32) => self.single.to_bits().into(),
            (Source::Accumulator, Type::F64) => self.double.to_bits(),
            (Source::Accumulator, _) => self.integer,
        };
        bits & ty.mask()
    }

    #[inline(always)]
    unsafe fn set_cell(&self, offset: u32, bits: u64) {
        // SAFETY: the offset is that of an aligned cell.
        unsafe { self.frame.add(offset as usize).cast::<u64>().write(bits) }
    }

    /// Puts the result in its cell and its type's accumulator.
    #[inline(always)]
    unsafe fn keep(&mut self, ty: Type, bits: u64) {
        match ty {
            Type::F32 => self.single = f32::from_bits(bits as u32),
            Type::F64 => self.double = f64::from_bits(bits),
            _ => self.integer = bits,
        }
        // SAFETY: see the module's contract.
        unsafe { self.set_cell(self.instruction().result, bits) }
    }

    #[inline(always)]
    unsafe fn finish(mut self, ty: Type, bits: u64) -> Self {
        // SAFETY: see the module's contract.
        unsafe { self.keep(ty, bits) };
        self.next()
    }

    #[inline(always)]
    fn next(self) -> Self {
        Self { at: self.at.wrapping_add(1), ..self }
    }

    #[inline(always)]
    unsafe fn jump(self) -> Self {
        // SAFETY: see the module's contract.
        Self { at: self.at.wrapping_byte_offset(unsafe { self.instruction() }.details[0] as isize), ..self }
    }

    /// Keeps the instruction's address in `rdi` until here, where the report of a fault looks for it.
    #[inline(always)]
    fn mark(&self) {
        // SAFETY: it does nothing.
        unsafe { std::arch::asm!("", in("rdi") self.at, options(nostack, preserves_flags)) }
    }

    /// The operation and the two types of a step that has no handler of its own.
    #[inline(always)]
    unsafe fn kinds(&self) -> (usize, Type, Type) {
        // SAFETY: see the module's contract.
        let [op, types] = unsafe { self.instruction() }.details;
        (op as usize, type_of(types as u8), type_of((types >> 8) as u8))
    }
}
