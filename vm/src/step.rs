//! The instruction set, in the form that the compiler works on and listings show.
//!
//! A register is an 8-byte cell of the frame. Each result also goes to the accumulator for its type (integer, `f32` or
//! `f64`), a processor register, where later instructions find it sooner. An operation ignores the bits of a cell
//! beyond its own type, so truncating is free.
//!
//! ```text
//! frame + 0     arguments for the next call: 6 integer and 8 float registers, 2 spare cells, then stack words
//!               the function's slots
//!               its cells
//! frame + size  the caller's frame pointer and instruction, and one return address
//!               the caller's frame, which starts with this function's arguments
//! ```
//!
//! A frame never moves. What `alloca` takes lies below it, beyond the return address that the handlers see.

use mycc_ir::{AtomicOp, BinaryOp, Condition, Helper, Module, SymbolId, Type, UnaryOp, Value};
use mycc_source::Span;

pub const CELL: u32 = 8;
pub const FLOAT_ARGUMENTS: u32 = 6 * CELL;
pub const SPARE_CELLS: u32 = FLOAT_ARGUMENTS + 8 * CELL;
pub const STACK_ARGUMENTS: u32 = SPARE_CELLS + 2 * CELL;
/// What an [`Action::GeneralCall`] has after its stack words: the upper halves of its 8 float registers.
pub const UPPER_HALVES_SIZE: u32 = 8 * CELL;
/// Where it leaves the upper half of `xmm0`, after the cells of [`Results::Registers`].
pub const UPPER_HALF_RESULT: u32 = 4 * CELL;
/// From the end of a frame to the start of its caller's.
pub const FRAME_GAP: u32 = 3 * CELL;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operand {
    #[default]
    None,
    /// A value that has no cell yet.
    Value(Value),
    /// The cell at this offset in the frame.
    Cell(u32),
    /// That cell, which its type's accumulator holds too.
    Accumulator(u32),
    Constant(u64),
    Address(SymbolId, i64),
    Helper(Helper),
    /// The frame's own address, as the base of an access.
    Frame,
}

/// An address is input 0, plus input 1 times `scale`, plus `offset`. Either input may be absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    /// How the index is extended from 32 bits, if it is.
    pub extension: Option<UnaryOp>,
    pub scale: i32,
    pub offset: i32,
}

/// Where a call's results go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Results {
    /// `rax` goes to the instruction's result.
    Integer,
    /// `rax`, `rdx`, `xmm0` and `xmm1` go to the first four cells of the frame.
    Registers,
}

/// A target is a label until the steps are laid out, and then the index of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Copies input 0, then input 1 if there is one to the cell that input 2 names, and then may jump.
    Move {
        target: Option<u32>,
    },
    Jump {
        target: u32,
    },
    /// Adds input 2, if there is one, to input 0 and keeps the sum. Jumps if comparing that with input 1 gives `when`.
    Branch {
        condition: Condition,
        ty: Type,
        when: bool,
        target: u32,
    },
    /// Jumps to where entry number input 0 does, of the `length` jumps that follow, or else to where the next does.
    Table {
        length: u32,
    },
    /// Inputs are for `rax`, `xmm0`, and the second result's register.
    Return,
    Trap,
    Unary {
        op: UnaryOp,
        from: Type,
        to: Type,
    },
    Binary {
        op: BinaryOp,
        ty: Type,
    },
    /// `(input 0 first input 1) second input 2`, with the sides of `second` exchanged if `is_swapped`.
    Pair {
        first: BinaryOp,
        second: BinaryOp,
        is_swapped: bool,
        ty: Type,
    },
    Compare {
        condition: Condition,
        ty: Type,
    },
    /// The condition is of type `ty`.
    Select {
        ty: Type,
    },
    /// Sign-extends to `to`, where that differs from `ty`. A pinned load is volatile or atomic, and may not move.
    Load {
        ty: Type,
        to: Type,
        mode: Mode,
        is_pinned: bool,
    },
    /// Stores input 2.
    Store {
        ty: Type,
        mode: Mode,
    },
    /// The frame's address plus an offset, counted from the caller's frame if `is_callers`.
    FrameAddress {
        offset: i32,
        is_callers: bool,
    },
    /// Copies bytes from the address in input 0 to the frame.
    CopyArgument {
        offset: u32,
        size: u32,
    },
    /// Calls input 0 with the arguments at the start of the frame.
    Call {
        stack_bytes: u32,
        results: Results,
    },
    /// A slower call, which carries vectors, and works wherever the stack pointer is. Input 1 is a mask that aligns
    /// the stack arguments. Its results are [`Results::Registers`].
    GeneralCall {
        stack_bytes: u32,
    },
    /// On entry, stores the upper halves of the 8 float registers in the cells for float arguments.
    SaveUpperHalves,
    /// The lowest address that the function owns.
    StackTop,
    /// Makes input 0 that address, touching each new page.
    MoveStack,
    ThreadLocal(SymbolId),
    Atomic {
        op: AtomicOp,
        ty: Type,
    },
    CompareExchange {
        ty: Type,
    },
    Fence,
    /// Makes the frame this much larger a page at a time, so as not to step over the stack's guard.
    Grow {
        pages: u32,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub action: Action,
    pub result: Operand,
    pub inputs: [Operand; 3],
    pub span: Span,
}

/// A function, ready to encode.
pub struct Routine {
    pub steps: Vec<Step>,
    pub frame_size: u32,
}

impl Action {
    pub fn target_mut(&mut self) -> Option<&mut u32> {
        match self {
            Self::Move { target } => target.as_mut(),
            Self::Jump { target } | Self::Branch { target, .. } => Some(target),
            _ => None,
        }
    }

    /// The type that input `index` is read as, if it can come from an accumulator.
    pub fn input_type(self, index: usize) -> Option<Type> {
        match self {
            Self::Unary { from: ty, .. } | Self::Binary { ty, .. } | Self::Compare { ty, .. } => Some(ty),
            Self::Branch { ty, .. } => (index < 2).then_some(ty),
            Self::Pair { ty, .. } => (index == 0).then_some(ty),
            Self::Store { ty, .. } if index == 2 => Some(ty),
            Self::Load { .. } | Self::Store { .. } => Some(Type::ADDRESS),
            Self::Move { .. } | Self::Table { .. } | Self::Return | Self::Select { .. } => {
                (index == 0).then_some(Type::I64)
            }
            _ => None,
        }
    }

    /// The type whose accumulator gets the result, if one does.
    pub fn result_type(self) -> Option<Type> {
        match self {
            Self::Unary { to: ty, .. }
            | Self::Binary { ty, .. }
            | Self::Pair { ty, .. }
            | Self::Load { to: ty, .. }
            | Self::Branch { ty, .. } => Some(ty),
            Self::Move { .. } => None,
            _ => Some(Type::I64),
        }
    }

    /// Whether no accumulator survives it, its result's aside.
    pub fn clears_accumulators(self) -> bool {
        matches!(self, Self::Call { .. } | Self::GeneralCall { .. } | Self::ThreadLocal(_) | Self::CopyArgument { .. })
    }
}

impl Step {
    pub fn new(action: Action, result: Operand, inputs: &[Operand], span: Span) -> Self {
        Self {
            action,
            result,
            inputs: std::array::from_fn(|index| inputs.get(index).copied().unwrap_or_default()),
            span,
        }
    }

    pub fn values(&self) -> impl Iterator<Item = Value> + use<> {
        self.inputs.into_iter().filter_map(Operand::value)
    }

    pub fn text(&self, module: &Module) -> String {
        let show = |operand: Operand| match operand {
            Operand::None => String::new(),
            Operand::Value(value) => value.to_string(),
            Operand::Cell(offset) => format!("r{}", offset / CELL),
            Operand::Accumulator(_) => "acc".to_owned(),
            Operand::Constant(bits) if bits as i64 == i64::from(bits as i32) => (bits as i64).to_string(),
            Operand::Constant(bits) => format!("{bits:#x}"),
            Operand::Address(symbol, 0) => format!("@{}", module.symbols[symbol].name),
            Operand::Address(symbol, offset) => format!("@{}{offset:+}", module.symbols[symbol].name),
            Operand::Helper(helper) => helper.to_string(),
            Operand::Frame => "frame".to_owned(),
        };
        let [a, b, c] = self.inputs.map(show);
        let all =
            self.inputs.into_iter().filter(|&input| input != Operand::None).map(show).collect::<Vec<_>>().join(", ");
        let address = |Mode { extension, scale, offset }| {
            let index = extension.map_or(b.clone(), |op| format!("{op}({b})"));
            let terms = [
                (!a.is_empty(), a.clone()),
                (!b.is_empty(), format!("{index} * {scale}")),
                (offset != 0, offset.to_string()),
            ];
            format!(
                "[{}]",
                terms
                    .into_iter()
                    .filter_map(|(is_there, term)| is_there.then_some(term))
                    .collect::<Vec<_>>()
                    .join(" + ")
            )
        };
        let text = match self.action {
            Action::Move { target } => {
                let second = if b.is_empty() { String::new() } else { format!("; {c} = {b}") };
                format!("{a}{second}{}", target.map_or_default(|target| format!("; jump {target}")))
            }
            Action::Jump { target } => format!("jump {target}"),
            Action::Branch { condition, ty, when, target } => {
                let (sum, left) = if c.is_empty() {
                    (String::new(), a.clone())
                } else {
                    (format!("add.{ty} {a}, {c}; "), show(self.result))
                };
                format!("{sum}jump {target} {} {condition}.{ty} {left}, {b}", if when { "if" } else { "unless" })
            }
            Action::Table { length } => format!("table {a} of {length}"),
            Action::Return => format!("return {all}"),
            Action::Trap => "trap".to_owned(),
            Action::Unary { op, from, to } => format!("{op}.{from}.{to} {a}"),
            Action::Binary { op, ty } => format!("{op}.{ty} {all}"),
            Action::Pair { first, second, is_swapped: false, ty } => format!("{second}.{ty} ({first} {a}, {b}), {c}"),
            Action::Pair { first, second, ty, .. } => format!("{second}.{ty} {c}, ({first} {a}, {b})"),
            Action::Compare { condition, ty } => format!("{condition}.{ty} {all}"),
            Action::Select { .. } => format!("select {all}"),
            Action::Load { ty, to, mode, .. } if ty == to => format!("load.{ty} {}", address(mode)),
            Action::Load { ty, to, mode, .. } => format!("load.{ty}.sext.{to} {}", address(mode)),
            Action::Store { ty, mode } => format!("store.{ty} {}, {c}", address(mode)),
            Action::FrameAddress { offset, .. } => format!("frame + {offset}"),
            Action::CopyArgument { offset, size } => format!("copy {size} bytes from {a} to frame + {offset}"),
            Action::Call { .. } | Action::GeneralCall { .. } => format!("call {a}"),
            Action::SaveUpperHalves => "save the upper halves of the float registers".to_owned(),
            Action::StackTop => "stack.save".to_owned(),
            Action::MoveStack => format!("stack.move {a}"),
            Action::ThreadLocal(symbol) => format!("threadlocal @{}", module.symbols[symbol].name),
            Action::Atomic { op, ty } => format!("atomic.{op}.{ty} {all}"),
            Action::CompareExchange { ty } => format!("atomic.cas.{ty} {all}"),
            Action::Fence => "fence".to_owned(),
            Action::Grow { pages } => format!("grow the frame by {pages} pages"),
        };
        if self.result == Operand::None {
            text.trim_end().to_owned()
        } else {
            format!("{} = {text}", show(self.result))
        }
    }
}

impl Operand {
    pub fn value(self) -> Option<Value> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Constant(_) | Self::Address(..) | Self::Helper(_))
    }
}
