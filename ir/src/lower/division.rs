//! Division by a constant, as multiplication by its reciprocal (Granlund and Montgomery).

use crate::edit::{Rewrite, rewrite};
use crate::{BinaryOp, Builder, Function, Op, Type, Value};

/// Tells whether it replaced any.
pub fn lower_divisions(function: &mut Function) -> bool {
    let parts = |function: &Function, inst: Value| {
        let (&Op::Binary(op, dividend, divisor), ty @ (Type::I32 | Type::I64)) = (function.op(inst), function.ty(inst))
        else {
            return None;
        };
        let divisor = ty.signed(function.as_constant(divisor)?);
        (op.is_division() && divisor > 1).then_some((op, dividend, divisor as u64))
    };
    if !function.insts().any(|inst| parts(function, inst).is_some()) {
        return false;
    }
    rewrite(function, |builder, inst| {
        let Some((op, dividend, divisor)) = parts(&builder.function, inst) else { return Rewrite::Keep };
        let is_signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
        let quotient = if is_signed {
            signed_quotient(builder, dividend, divisor)
        } else {
            unsigned_quotient(builder, dividend, divisor)
        };
        if matches!(op, BinaryOp::SDiv | BinaryOp::UDiv) {
            return Rewrite::Replace(quotient);
        }
        let whole = builder.binary_imm(BinaryOp::Mul, quotient, divisor as i64);
        Rewrite::Replace(builder.sub(dividend, whole))
    });
    true
}

/// The least shift, from `least` up, and its factor, with which `n * factor >> shift` is `n / divisor` for every `n` up to
/// `2^bits`.
fn reciprocal(divisor: u64, bits: u32, least: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let candidates = (least..128).map(|shift| ((1u128 << shift) / divisor + 1, shift));
    let mut exact = candidates.filter(|&(factor, shift)| factor * divisor - (1 << shift) <= 1 << (shift - bits));
    exact.next().expect("a shift of bits + log2(divisor) is always exact")
}

fn unsigned_quotient(builder: &mut Builder, dividend: Value, divisor: u64) -> Value {
    let ty = builder.ty(dividend);
    let wide = builder.resize(dividend, Type::I64, false);
    let (factor, shift) = reciprocal(divisor, ty.bits(), ty.bits());
    let quotient = if ty == Type::I32 && factor >> 32 == 0 {
        let product = builder.binary_imm(BinaryOp::Mul, wide, factor as i64);
        builder.binary_imm(BinaryOp::LShr, product, shift.into())
    } else if ty == Type::I32 {
        builder.binary_imm(BinaryOp::UMulHigh, wide, (factor << (64 - shift)) as i64)
    } else if factor >> 64 == 0 {
        let high = builder.binary_imm(BinaryOp::UMulHigh, wide, factor as i64);
        builder.binary_imm(BinaryOp::LShr, high, i64::from(shift) - 64)
    } else {
        // The factor has 65 bits, and adding the dividend for its top one must not overflow.
        let high = builder.binary_imm(BinaryOp::UMulHigh, wide, factor as i64);
        let rest = builder.sub(wide, high);
        let half = builder.binary_imm(BinaryOp::LShr, rest, 1);
        let sum = builder.add(half, high);
        builder.binary_imm(BinaryOp::LShr, sum, i64::from(shift) - 65)
    };
    builder.resize(quotient, ty, false)
}

fn signed_quotient(builder: &mut Builder, dividend: Value, divisor: u64) -> Value {
    let ty = builder.ty(dividend);
    let sign = builder.binary_imm(BinaryOp::AShr, dividend, (ty.bits() - 1).into());
    if divisor.is_power_of_two() {
        let bias = builder.binary_imm(BinaryOp::LShr, sign, (ty.bits() - divisor.ilog2()).into());
        let biased = builder.add(dividend, bias);
        return builder.binary_imm(BinaryOp::AShr, biased, divisor.ilog2().into());
    }
    let (factor, shift) = reciprocal(divisor, ty.bits() - 1, ty.bits());
    let floor = if ty == Type::I32 {
        let wide = builder.resize(dividend, Type::I64, true);
        let product = builder.binary_imm(BinaryOp::Mul, wide, factor as i64);
        let floor = builder.binary_imm(BinaryOp::AShr, product, shift.into());
        builder.resize(floor, ty, true)
    } else {
        let high = builder.binary_imm(BinaryOp::SMulHigh, dividend, factor as i64);
        // The instruction took a factor with its top bit set to be negative.
        let high = if factor >> 63 == 0 { high } else { builder.add(high, dividend) };
        builder.binary_imm(BinaryOp::AShr, high, i64::from(shift) - 64)
    };
    builder.sub(floor, sign)
}
