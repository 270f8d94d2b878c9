//! Handlers that compute. Common operations have their own; the rest share one that looks the operation up.

use mycc_ir::{BinaryOp, Condition, Type, UnaryOp, evaluate_binary, evaluate_compare, evaluate_unary};

use super::{CELL, Handler, Instruction, Machine, Source, type_of};
use crate::step::Action;

/// Stands for any operation or type, to be read from the instruction.
const ANY: u8 = u8::MAX;

pub(super) fn choose(action: Action, [a, b, c]: [Source; 3]) -> Option<Handler> {
    macro_rules! binary {
        ($op:expr, $ops:tt, $ty:expr, $types:tt) => {
            specialise!(OP = $op, BinaryOp $ops, specialise!(TY = $ty, Type $types, two_sources!(a, b, binary::<OP, TY, A, B>)))
        };
    }
    macro_rules! unary {
        ($op:expr, $ops:tt, $from:expr, $sources:tt, $to:expr, $results:tt) => {
            specialise!(OP = $op, UnaryOp $ops, specialise!(FROM = $from, Type $sources, specialise!(TO = $to, Type $results,
                specialise!(A = a, Source[Cell Accumulator], Some(unary::<OP, FROM, TO, A> as Handler)))))
        };
    }
    match action {
        Action::Binary { op, ty } => {
            binary!(op, [Add Sub Mul SDiv UDiv SRem URem And Or Xor Shl LShr AShr RotateLeft], ty, [I32 I64])
                .or_else(|| binary!(op, [SMulHigh UMulHigh], ty, [I64]))
                .or_else(|| binary!(op, [FAdd FSub FMul FDiv], ty, [F32 F64]))
                .or_else(|| two_sources!(a.in_memory(), b.in_memory(), binary::<ANY, ANY, A, B>))
        }
        Action::Unary { op, from, to } => unary!(op, [ZeroExtend SignExtend], from, [I8 I16 I32], to, [I32 I64])
            .or_else(|| unary!(op, [Neg Not ByteSwap], from, [I32], to, [I32]))
            .or_else(|| unary!(op, [Neg Not ByteSwap], from, [I64], to, [I64]))
            .or_else(|| unary!(op, [FNeg FAbs FSqrt FloatConvert], from, [F32 F64], to, [F32 F64]))
            .or_else(|| unary!(op, [SignedToFloat], from, [I32 I64], to, [F32 F64]))
            .or_else(|| unary!(op, [FloatToSigned], from, [F32 F64], to, [I32 I64]))
            .or(Some(unary::<ANY, ANY, ANY, CELL>)),
        Action::Pair { first, second, is_swapped, ty } => choose_pair(first, second, is_swapped, ty, [a, b, c]),
        Action::Compare { condition, ty } => {
            each_comparison!(condition, ty, two_sources!(a, b, compare::<CONDITION, TY, A, B>))
        }
        _ => specialise!(A = a, Source[Cell Accumulator Constant], specialise!(B = b, Source[Cell Constant],
            specialise!(C = c, Source[Cell Constant], Some(select::<A, B, C> as Handler)))),
    }
}

pub fn has_pair(first: BinaryOp, second: BinaryOp, is_swapped: bool, ty: Type) -> bool {
    choose_pair(first, second, is_swapped, ty, [Source::Cell; 3]).is_some()
}

fn choose_pair(
    first: BinaryOp,
    second: BinaryOp,
    is_swapped: bool,
    ty: Type,
    [a, b, c]: [Source; 3],
) -> Option<Handler> {
    macro_rules! pair {
        ($firsts:tt, $seconds:tt, $types:tt, $is_swapped:literal) => {
            specialise!(FIRST = first, BinaryOp $firsts, specialise!(SECOND = second, BinaryOp $seconds, specialise!(TY = ty, Type $types,
                specialise!(A = a, Source[Cell Accumulator], specialise!(B = b, Source[Cell Constant], specialise!(C = c, Source[Cell Constant],
                    Some(pair::<FIRST, SECOND, $is_swapped, TY, A, B, C> as Handler)))))))
        };
    }
    match (ty.is_float(), is_swapped) {
        (false, false) => pair!([Add Sub Mul And Xor Shl LShr RotateLeft], [Add And Or Xor], [I32 I64], false),
        (false, true) => None,
        (true, false) => pair!([FAdd FSub FMul], [FAdd FSub FMul], [F32 F64], false),
        (true, true) => pair!([FAdd FSub FMul], [FAdd FSub FMul], [F32 F64], true),
    }
}

impl Machine {
    #[inline(always)]
    fn compute(&self, op: usize, ty: Type, left: u64, right: u64) -> u64 {
        evaluate_binary(BinaryOp::ALL[op], ty, left, right).unwrap_or_else(|| {
            // SAFETY: dividing `edx:eax` by `edx` always faults, as the program's division would have.
            unsafe { std::arch::asm!("div edx", in("rdi") self.at, options(noreturn, nostack)) }
        })
    }
}

handler! {
    fn binary[const OP: u8, const TY: u8, const A: u8, const B: u8](machine) {
        let (op, ty, _) = if OP == ANY { machine.kinds() } else { (OP.into(), type_of(TY), Type::Void) };
        machine.finish(ty, machine.compute(op, ty, machine.input(0, A, ty), machine.input(1, B, ty)))
    }
}

handler! {
    fn pair[const FIRST: u8, const SECOND: u8, const IS_SWAPPED: bool, const TY: u8, const A: u8, const B: u8, const C: u8](machine) {
        let ty = type_of(TY);
        let (inner, other) = (machine.compute(FIRST.into(), ty, machine.input(0, A, ty), machine.input(1, B, ty)), machine.input(2, C, ty));
        let (left, right) = if IS_SWAPPED { (other, inner) } else { (inner, other) };
        machine.finish(ty, machine.compute(SECOND.into(), ty, left, right))
    }
}

handler! {
    fn unary[const OP: u8, const FROM: u8, const TO: u8, const A: u8](machine) {
        let (op, from, to) = if OP == ANY { machine.kinds() } else { (OP.into(), type_of(FROM), type_of(TO)) };
        machine.finish(to, evaluate_unary(UnaryOp::ALL[op], from, to, machine.input(0, A, from)).unwrap_or(0))
    }
}

handler! {
    fn compare[const CONDITION: u8, const TY: u8, const A: u8, const B: u8](machine) {
        let ty = type_of(TY);
        let holds = evaluate_compare(Condition::ALL[usize::from(CONDITION)], ty, machine.input(0, A, ty), machine.input(1, B, ty));
        machine.finish(Type::I32, holds.into())
    }
}

handler! {
    fn select[const A: u8, const B: u8, const C: u8](machine) {
        let test = machine.input(0, A, Type::I64) & machine.kinds().1.mask();
        machine.finish(Type::I64, std::hint::select_unpredictable(test != 0, machine.input(1, B, Type::I64), machine.input(2, C, Type::I64)))
    }
}
