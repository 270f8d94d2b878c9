//! Calling conventions: which registers and stack words each argument and result takes.
//!
//! Each target only classifies. One piece of code then rewrites calls, entries and returns to match, so the VM's foreign
//! calls and Cranelift's code cannot disagree. Afterwards a signature lists plain registers and stack words, in order.

mod calls;
mod riscv64;
mod variadic;
mod x86_64;

use smallvec::SmallVec;

pub(crate) use calls::lower_calls;

use crate::{Passed, Shape, Target, Type};

/// Some bytes of an argument, in one register or stack word.
#[derive(Clone, Copy, Debug)]
struct Part {
    offset: u32,
    /// 0 for padding, which only uses up its register or word.
    size: u32,
    /// The type that carries it, which also tells the kind of register.
    ty: Type,
    location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Location {
    Register,
    /// Of the vector register that the part before it is in.
    UpperHalf,
    Stack,
}

impl Part {
    fn in_register(offset: u32, size: u32, ty: Type) -> Self {
        Self { offset, size, ty, location: Location::Register }
    }

    fn padding() -> Self {
        Self { offset: 0, size: 0, ty: Type::I64, location: Location::Stack }
    }

    fn passed(self) -> Passed {
        match self.location {
            Location::Register => Passed::Scalar(self.ty),
            Location::UpperHalf => Passed::UpperHalf,
            Location::Stack => Passed::StackWord(self.ty),
        }
    }
}

type Parts = SmallVec<Part, 2>;

/// An aggregate cut into integer words.
fn words(size: u64) -> impl Iterator<Item = Part> {
    (0..size as u32).step_by(8).map(move |offset| Part::in_register(offset, (size as u32 - offset).min(8), Type::I64))
}

enum Argument {
    Parts(Parts),
    /// Copied whole to the stack, after some words of padding.
    Block {
        padding: u32,
        size: u32,
    },
    /// The caller makes a copy and passes its address.
    Reference(Part),
}

enum Returned {
    Parts(Parts),
    /// This many `F80`s, on the x87 stack.
    X87(u32),
    /// Through an address that the caller passes first.
    Memory,
}

/// What the arguments so far have taken.
#[derive(Clone, Copy, Debug, Default)]
struct Used {
    integers: u32,
    floats: u32,
    stack_words: u32,
    /// The largest alignment of an aggregate on the stack.
    stack_alignment: u32,
}

impl Target {
    /// How many integer registers carry arguments.
    pub fn integer_argument_registers(self) -> u32 {
        if self == Self::Riscv64 { riscv64::INTEGER_REGISTERS } else { x86_64::INTEGER_REGISTERS }
    }

    fn argument(self, used: &mut Used, passed: &Passed, is_named: bool) -> Argument {
        if self == Self::Riscv64 { riscv64::argument(used, passed, is_named) } else { x86_64::argument(used, passed) }
    }

    fn returned(self, passed: &Passed) -> Returned {
        if self == Self::Riscv64 { riscv64::returned(passed) } else { x86_64::returned(passed) }
    }
}

fn shape_of(passed: &Passed) -> Option<&Shape> {
    if let Passed::Aggregate(shape) = passed { Some(shape) } else { None }
}
