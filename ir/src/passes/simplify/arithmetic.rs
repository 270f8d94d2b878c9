//! Rules for binary operations. Constants and fixed addresses move to the right.

use super::Simplifier;
use crate::BinaryOp::{self, *};
use crate::analysis::range::smear;
use crate::{Op, Type, UnaryOp, Value, evaluate_binary};

impl Simplifier<'_> {
    pub(super) fn simplify_binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Option<Value> {
        let ty = self.ty(left);
        let (left_bits, right_bits) = (self.function.as_constant(left), self.function.as_constant(right));
        if op.is_float() {
            return self.simplify_float(op, left, left_bits, right_bits?);
        }
        if let (Some(left), Some(right)) = (left_bits, right_bits) {
            return Some(self.constant(ty, evaluate_binary(op, ty, left, right)?));
        }
        let rank = |value| {
            u8::from(self.function.op(value).is_floating()) + u8::from(self.function.as_constant(value).is_some())
        };
        if op.is_commutative() && rank(left) > rank(right) {
            return Some(self.binary(op, right, left));
        }
        let (left_range, right_range) = (self.range(left), self.range(right));
        match op {
            SDiv | SRem if left_range.is_non_negative() && right_range.is_non_negative() => {
                Some(self.binary(if op == SDiv { UDiv } else { URem }, left, right))
            }
            AShr if left_range.is_non_negative() => Some(self.binary(LShr, left, right)),
            URem if left_range.is_non_negative() && left_range.max < right_range.min => Some(left),
            SRem if right_range.min > 0 && left_range.max < right_range.min && left_range.min > -right_range.min => {
                Some(left)
            }
            _ => match right_bits {
                Some(bits) => self.simplify_with_constant(op, left, bits),
                None => self.simplify_with_variable(op, left, right),
            },
        }
    }

    fn simplify_float(&mut self, op: BinaryOp, left: Value, left_bits: Option<u64>, right: u64) -> Option<Value> {
        let ty = self.ty(left);
        let (fraction, one) = if ty == Type::F32 { (23, 1f32.to_bits().into()) } else { (52, 1f64.to_bits()) };
        let exponents = ty.mask() >> 1 >> fraction;
        let exponent = |bits: u64| bits >> fraction & exponents;
        if let Some(left) = left_bits {
            // An infinity or a NaN is left for run time, where it raises its flag.
            return evaluate_binary(op, ty, left, right)
                .filter(|&bits| exponent(bits) != exponents)
                .map(|bits| self.constant(ty, bits));
        }
        let has_exact_inverse = right.trailing_zeros() >= fraction && (1..exponents - 1).contains(&exponent(right));
        (op == FDiv && has_exact_inverse)
            .then(|| evaluate_binary(FDiv, ty, one, right))?
            .map(|inverse| self.binary_imm(FMul, left, inverse))
    }

    fn simplify_with_constant(&mut self, op: BinaryOp, left: Value, bits: u64) -> Option<Value> {
        let ty = self.ty(left);
        let (all, possible) = (ty.mask(), self.range(left).bits);
        if let Some((inner, first)) = self.with_constant(left, op).filter(|_| matches!(op, Add | Mul | And | Or | Xor))
        {
            return Some(self.binary_imm(op, inner, evaluate_binary(op, ty, first, bits)?));
        }
        Some(match (op, bits) {
            _ if op.is_shift() => return self.simplify_shift(op, left, bits),
            (Add | Sub | Or | Xor, 0) | (Mul | SDiv | UDiv, 1) => left,
            (Mul | And | SMulHigh | UMulHigh, 0) | (SRem | URem | UMulHigh, 1) => self.constant(ty, 0),
            (Sub, _) => self.binary_imm(Add, left, bits.wrapping_neg()),
            (Add, _) => match *self.function.op(left) {
                Op::Address(symbol, offset) => {
                    self.function.floating(Op::Address(symbol, offset.wrapping_add(bits as i64)), ty)
                }
                Op::Slot(slot, offset) => self.function.floating(Op::Slot(slot, offset.wrapping_add(bits as i64)), ty),
                _ => return None,
            },
            (Mul, _) if bits == all => self.make(Op::Unary(UnaryOp::Neg, left), ty),
            (Mul, _) if bits.is_power_of_two() => self.binary_imm(Shl, left, bits.ilog2().into()),
            (UDiv, _) if bits.is_power_of_two() => self.binary_imm(LShr, left, bits.ilog2().into()),
            (URem, _) if bits.is_power_of_two() => self.binary_imm(And, left, bits - 1),
            // Exact, as the difference of two pointers is.
            (SDiv, _) if ty.signed(bits) > 0 && bits.is_power_of_two() && possible & (bits - 1) == 0 => {
                self.binary_imm(AShr, left, bits.ilog2().into())
            }
            (SDiv | UDiv, _) if ty.signed(bits) > 0 => {
                let (inner, first) = self.with_constant(left, op)?;
                let both = ty
                    .signed(first)
                    .checked_mul(ty.signed(bits))
                    .filter(|&both| both > 0 && ty.signed(both as u64) == both)?;
                self.binary_imm(op, inner, both as u64)
            }
            (Or, _) if possible & !bits == 0 => self.constant(ty, bits),
            (Xor, _) if bits == all => self.make(Op::Unary(UnaryOp::Not, left), ty),
            (Xor, 1) => match *self.function.op(left) {
                Op::Compare(condition, left, right) => self.make(Op::Compare(condition.inverted()?, left, right), ty),
                _ => return None,
            },
            (And, _) if possible & !bits == 0 => left,
            (And, _) => {
                let narrower = self.demanded(left, bits)?;
                self.binary_imm(And, narrower, bits)
            }
            _ => return None,
        })
    }

    fn simplify_shift(&mut self, op: BinaryOp, left: Value, count: u64) -> Option<Value> {
        let ty = self.ty(left);
        let width = u64::from(ty.bits());
        if count == 0 {
            return Some(left);
        } else if count >= width {
            return Some(self.binary_imm(op, left, count % width));
        }
        if let Some((inner, first)) = self.with_constant(left, op).filter(|&(_, first)| first < width) {
            return Some(match op {
                Shl | LShr if first + count >= width => self.constant(ty, 0),
                AShr => self.binary_imm(op, inner, (first + count).min(width - 1)),
                _ => self.binary_imm(op, inner, first + count),
            });
        }
        let (opposite, needed) = match op {
            Shl => (LShr, ty.mask() >> count),
            LShr => (Shl, ty.mask() << count & ty.mask()),
            _ => return None,
        };
        if let Some((inner, _)) = self.with_constant(left, opposite).filter(|&(_, first)| first == count) {
            return Some(self.binary_imm(And, inner, evaluate_binary(op, ty, ty.mask(), count)?));
        }
        if let Some((inner, factor)) = self.with_constant(left, Mul).filter(|_| op == Shl) {
            return Some(self.binary_imm(Mul, inner, factor << count));
        }
        let narrower = self.demanded(left, needed)?;
        Some(self.binary_imm(op, narrower, count))
    }

    fn simplify_with_variable(&mut self, op: BinaryOp, left: Value, right: Value) -> Option<Value> {
        let ty = self.ty(left);
        let (left_op, right_op) = (self.function.op(left).clone(), self.function.op(right).clone());
        Some(match (op, left_op, right_op) {
            (Sub | Xor, ..) if left == right => self.constant(ty, 0),
            (And | Or, ..) if left == right => left,
            (Sub, Op::Const(0), _) => self.make(Op::Unary(UnaryOp::Neg, right), ty),
            (Shl | LShr | AShr, Op::Const(0), _) => left,
            (Sub, Op::Address(one, from), Op::Address(other, to)) if one == other => {
                self.constant(ty, from.wrapping_sub(to) as u64)
            }
            (Sub, Op::Slot(one, from), Op::Slot(other, to)) if one == other => {
                self.constant(ty, from.wrapping_sub(to) as u64)
            }
            (Sub, Op::Binary(Add, one, other), _) | (Xor, Op::Binary(Xor, one, other), _)
                if right == one || right == other =>
            {
                if right == one {
                    other
                } else {
                    one
                }
            }
            (Add, Op::Binary(Sub, whole, part), _) if part == right => whole,
            (Add, _, Op::Unary(UnaryOp::Neg, negated)) => self.binary(Sub, left, negated),
            (Sub, _, Op::Unary(UnaryOp::Neg, negated)) => self.binary(Add, left, negated),
            (Or | Xor | Add, Op::Binary(Shl, source, up), Op::Binary(LShr, same, down))
            | (Or | Xor | Add, Op::Binary(LShr, same, down), Op::Binary(Shl, source, up))
                if source == same && self.counts_complement(up, down, op == Or) =>
            {
                self.binary(RotateLeft, source, up)
            }
            _ if op.is_shift() => {
                let count = self.demanded(right, u64::from(ty.bits() - 1))?;
                self.binary(op, left, count)
            }
            _ => return None,
        })
    }

    /// Whether two shift counts add up to the width. Variable ones may both be zero, which only `or` survives.
    fn counts_complement(&self, one: Value, other: Value, allows_variables: bool) -> bool {
        let width = u64::from(self.ty(one).bits());
        let negates = |count: Value, of: Value| match *self.function.op(count) {
            Op::Unary(UnaryOp::Neg, negated) => negated == of,
            Op::Binary(Sub, whole, part) => {
                part == of && self.function.as_constant(whole).is_some_and(|whole| whole % width == 0)
            }
            _ => false,
        };
        match (self.function.as_constant(one), self.function.as_constant(other)) {
            (Some(one), Some(other)) => one % width + other % width == width,
            _ => allows_variables && (negates(one, other) || negates(other, one)),
        }
    }

    /// An operand of `value` that has the same `needed` bits as `value` has.
    pub(super) fn demanded(&self, value: Value, needed: u64) -> Option<Value> {
        let Op::Binary(op, left, right) = *self.function.op(value) else { return None };
        // A sum carries upwards from any lower bit.
        let felt = if op == Add { smear(needed) } else { needed };
        match op {
            And => self.function.as_constant(right).filter(|mask| needed & !mask == 0).map(|_| left),
            Or | Xor | Add if self.range(right).bits & felt == 0 => Some(left),
            Or | Xor | Add if self.range(left).bits & felt == 0 => Some(right),
            _ => None,
        }
    }
}
