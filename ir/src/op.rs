//! The operations. Where hardware disagrees, they do what x86-64 does.

use std::sync::Arc;

use crate::{Helper, Shape, Signature, SlotId, SymbolId, Value, Values};

crate::spelled! {
    /// The result has the operand's type, unless the operation is a conversion.
    UnaryOp {
        Neg "neg",
        Not "not",
        /// Leading zero bits; the width for zero.
        Clz "clz",
        /// Trailing zero bits; the width for zero.
        Ctz "ctz",
        Popcount "popcount",
        ByteSwap "bswap",
        FNeg "fneg",
        FAbs "fabs",
        FSqrt "fsqrt",
        ZeroExtend "zext",
        SignExtend "sext",
        Truncate "trunc",
        /// Between float types.
        FloatConvert "fconvert",
        /// From `I32` or wider, like `UnsignedToFloat`.
        SignedToFloat "stof",
        UnsignedToFloat "utof",
        /// To `I32` or wider, towards zero. Up to `I64`, NaN and values out of range give the least integer.
        FloatToSigned "ftos",
        /// To `I32` or wider, towards zero. Out of range, gives what gcc's code for x86-64 gives.
        FloatToUnsigned "ftou",
        /// Between an integer and a float of one size.
        Bitcast "bitcast",
        /// The upper `I64` of an `I128`. Of a vector, the upper lanes, for an extension that would take the lower.
        High "high",
        /// A vector with the operand in every lane.
        Splat "splat",
    }
}

crate::spelled! {
    /// Both operands and the result have one type. Integer arithmetic wraps.
    BinaryOp {
        Add "add",
        Sub "sub",
        Mul "mul",
        /// The upper half of the double-width product; `I64` only.
        SMulHigh "smulhigh",
        UMulHigh "umulhigh",
        /// Division and remainder fault on a zero divisor. `SDiv` also faults on the least integer over -1.
        SDiv "sdiv",
        UDiv "udiv",
        SRem "srem",
        URem "urem",
        And "and",
        Or "or",
        Xor "xor",
        /// Shifts and rotations take their count modulo the width.
        Shl "shl",
        LShr "lshr",
        AShr "ashr",
        RotateLeft "rotl",
        FAdd "fadd",
        FSub "fsub",
        FMul "fmul",
        FDiv "fdiv",
    }
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv)
    }

    pub fn is_division(self) -> bool {
        matches!(self, Self::SDiv | Self::UDiv | Self::SRem | Self::URem)
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::LShr | Self::AShr | Self::RotateLeft)
    }

    /// Float operations are left out, since the order of operands decides which NaN comes through.
    pub fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::SMulHigh | Self::UMulHigh | Self::And | Self::Or | Self::Xor)
    }
}

crate::spelled! {
    /// With a NaN operand, only `FNe` holds among the float conditions.
    Condition {
        Eq "eq",
        Ne "ne",
        SLt "slt",
        SLe "sle",
        SGt "sgt",
        SGe "sge",
        ULt "ult",
        ULe "ule",
        UGt "ugt",
        UGe "uge",
        FEq "feq",
        FNe "fne",
        FLt "flt",
        FLe "fle",
        FGt "fgt",
        FGe "fge",
    }
}

impl Condition {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FEq | Self::FNe | Self::FLt | Self::FLe | Self::FGt | Self::FGe)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::SLt | Self::SLe | Self::SGt | Self::SGe)
    }

    /// The condition that means the same with the operands exchanged.
    pub fn swapped(self) -> Self {
        use Condition::*;
        self.partner(&[(SLt, SGt), (SLe, SGe), (ULt, UGt), (ULe, UGe), (FLt, FGt), (FLe, FGe)]).unwrap_or(self)
    }

    /// The condition that holds exactly when this one does not. NaN leaves float orderings without one.
    pub fn inverted(self) -> Option<Self> {
        use Condition::*;
        self.partner(&[(Eq, Ne), (SLt, SGe), (SLe, SGt), (ULt, UGe), (ULe, UGt), (FEq, FNe)])
    }

    /// The same ordering, of unsigned numbers.
    pub fn unsigned(self) -> Self {
        use Condition::*;
        if self.is_signed() { self.partner(&[(SLt, ULt), (SLe, ULe), (SGt, UGt), (SGe, UGe)]) } else { None }
            .unwrap_or(self)
    }

    fn partner(self, pairs: &[(Self, Self)]) -> Option<Self> {
        pairs.iter().find_map(|&(one, other)| (self == one).then_some(other).or((self == other).then_some(one)))
    }
}

crate::spelled! {
    AtomicOp {
        Exchange "xchg",
        Add "add",
        Sub "sub",
        And "and",
        Or "or",
        Xor "xor",
        Nand "nand",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    /// The function at this address. A call is direct when that is an [`Op::Address`].
    Value(Value),
    Helper(Helper),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub callee: Callee,
    /// The caller's view, which need not match the callee's.
    pub signature: Arc<Signature>,
    pub args: Values,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A parameter of a block.
    Param,
    /// Bits, zero-extended. Like the next two, it is in no block and can be used anywhere.
    Const(u64),
    /// The address of a symbol that is not thread-local, plus an offset.
    Address(SymbolId, i64),
    /// The address of a stack slot, plus an offset.
    Slot(SlotId, i64),
    /// The address of this thread's copy of a symbol.
    ThreadLocal(SymbolId),
    /// An `I128` or `F80` made of a low and a high `I64`, or a vector made of the truncated lanes of two.
    Pair(Value, Value),
    Unary(UnaryOp, Value),
    Binary(BinaryOp, Value, Value),
    /// An `I32`: 1 if the condition holds, else 0.
    Compare(Condition, Value, Value),
    /// The second operand if the first, an integer, is not zero; else the third.
    Select(Value, Value, Value),
    /// Needs no alignment.
    Load {
        address: Value,
        offset: i32,
        volatile: bool,
    },
    Store {
        address: Value,
        offset: i32,
        value: Value,
        volatile: bool,
    },
    /// Copies `length` (an `I64`) bytes, which may overlap.
    Copy {
        to: Value,
        from: Value,
        length: Value,
    },
    /// Sets `length` (an `I64`) bytes to `byte` (an `I8`).
    Fill {
        to: Value,
        byte: Value,
        length: Value,
    },
    /// Atomic operations take aligned integers up to `I64`, and are sequentially consistent.
    AtomicLoad(Value),
    AtomicStore {
        address: Value,
        value: Value,
    },
    /// Gives the old value.
    AtomicUpdate {
        op: AtomicOp,
        address: Value,
        value: Value,
    },
    /// Gives the old value, which equals `expected` exactly when the exchange happened.
    CompareExchange {
        address: Value,
        expected: Value,
        replacement: Value,
    },
    Fence,
    /// Does nothing, but no access to memory moves across it.
    Barrier,
    Call(Box<Call>),
    /// The second result of the latest call: of a helper's, or after lowering of any.
    SecondResult(Value),
    /// Sets up the 24-byte `va_list` at this address. Copying those bytes copies the list.
    VaStart(Value),
    /// The next variadic argument, a scalar of the instruction's type.
    VaArg(Value),
    /// Copies the next variadic argument to `to`.
    VaArgAggregate {
        list: Value,
        to: Value,
        shape: Box<Shape>,
    },
    /// Only after lowering: the address of the arguments that came on the stack.
    StackArguments,
    /// `size` (an `I64`) bytes that last until the function returns, or a `StackRestore` to an earlier mark.
    Alloca {
        size: Value,
        align: u32,
    },
    /// Gives a mark, an `I64`.
    StackSave,
    StackRestore(Value),
    /// Only after lowering, in place of `Alloca` and `StackRestore`: makes `top`, a multiple of 16, the lowest address
    /// that the function owns. The stack arguments of later calls start at a multiple of `align`.
    StackMove {
        top: Value,
        align: u32,
    },
}

/// Runs `$visit` on each operand, by shared or mutable reference as `$op` is.
macro_rules! visit_operands {
    ($op:expr, $visit:ident, $($mutability:tt)?) => {
        match $op {
            Op::Param | Op::Const(_) | Op::Address(..) | Op::Slot(..) | Op::ThreadLocal(_) => {}
            Op::Fence | Op::Barrier | Op::StackArguments | Op::StackSave => {}
            Op::Unary(_, a) | Op::Load { address: a, .. } | Op::AtomicLoad(a) | Op::SecondResult(a) => $visit(a),
            Op::VaStart(a) | Op::VaArg(a) | Op::Alloca { size: a, .. } | Op::StackRestore(a) => $visit(a),
            Op::StackMove { top, .. } => $visit(top),
            Op::Pair(a, b)
            | Op::Binary(_, a, b)
            | Op::Compare(_, a, b)
            | Op::Store { address: a, value: b, .. }
            | Op::AtomicStore { address: a, value: b }
            | Op::AtomicUpdate { address: a, value: b, .. }
            | Op::VaArgAggregate { list: a, to: b, .. } => {
                $visit(a);
                $visit(b);
            }
            Op::Select(a, b, c)
            | Op::Copy { to: a, from: b, length: c }
            | Op::Fill { to: a, byte: b, length: c }
            | Op::CompareExchange { address: a, expected: b, replacement: c } => {
                $visit(a);
                $visit(b);
                $visit(c);
            }
            Op::Call(call) => {
                if let Callee::Value(callee) = &$($mutability)? call.callee {
                    $visit(callee);
                }
                for arg in &$($mutability)? call.args {
                    $visit(arg);
                }
            }
        }
    };
}

impl Op {
    #[inline]
    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        let mut visit = |operand: &Value| visit(*operand);
        visit_operands!(self, visit,);
    }

    #[inline]
    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        let mut visit = |operand: &mut Value| *operand = map(*operand);
        visit_operands!(self, visit, mut);
    }

    /// A constant or a fixed address: a value that no block holds.
    #[inline]
    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Const(_) | Self::Address(..) | Self::Slot(..))
    }

    /// The result depends on the operands alone. A division may still fault.
    #[inline]
    pub fn is_pure(&self) -> bool {
        use Op::*;
        matches!(self, Unary(..) | Binary(..) | Compare(..) | Select(..) | Pair(..) | ThreadLocal(_) | StackArguments)
    }
}
