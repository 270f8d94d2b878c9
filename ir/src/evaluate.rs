//! What each operation gives on known bits: the definition that the optimiser and the engines must agree with.
//!
//! Operands and results are zero-extended, and no wider than 64 bits.

use std::arch::x86_64::{_mm_cvttsd_si32, _mm_cvttsd_si64, _mm_set_sd};

use crate::{BinaryOp, Condition, Type, UnaryOp};

#[inline(always)]
fn float(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// Rounding twice is harmless here: an `f64` has more than twice the digits of an `f32`.
#[inline(always)]
fn float_bits(ty: Type, value: f64) -> u64 {
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

/// `None` for the operations that exist only on wide values and vectors.
#[inline(always)]
pub fn evaluate_unary(op: UnaryOp, from: Type, to: Type, bits: u64) -> Option<u64> {
    let sign = 1 << (from.bits().min(64) - 1);
    let result = match op {
        UnaryOp::Neg => bits.wrapping_neg(),
        UnaryOp::Not => !bits,
        UnaryOp::Clz => (bits.leading_zeros() - (64 - from.bits())).into(),
        UnaryOp::Ctz => bits.trailing_zeros().min(from.bits()).into(),
        UnaryOp::Popcount => bits.count_ones().into(),
        UnaryOp::ByteSwap => bits.swap_bytes() >> (64 - from.bits()),
        UnaryOp::FNeg => bits ^ sign,
        UnaryOp::FAbs => bits & !sign,
        UnaryOp::FSqrt => float_bits(to, float(from, bits).sqrt()),
        UnaryOp::ZeroExtend | UnaryOp::Truncate | UnaryOp::Bitcast => bits,
        UnaryOp::SignExtend => from.signed(bits) as u64,
        UnaryOp::FloatConvert => float_bits(to, float(from, bits)),
        UnaryOp::SignedToFloat if to == Type::F32 => (from.signed(bits) as f32).to_bits().into(),
        UnaryOp::SignedToFloat => (from.signed(bits) as f64).to_bits(),
        // Rust's own conversion subtracts a bias, which gives -0 when rounding downward. The bit shifted out is sticky.
        UnaryOp::UnsignedToFloat => {
            let top_bit = bits >> 63;
            let (reduced, scale) = ((bits >> top_bit | bits & top_bit) as i64, 1 << top_bit);
            if to == Type::F32 {
                (reduced as f32 * scale as f32).to_bits().into()
            } else {
                (reduced as f64 * f64::from(scale)).to_bits()
            }
        }
        // SAFETY: every x86-64 processor has SSE2. Unlike Rust's conversion, these raise the invalid exception.
        UnaryOp::FloatToSigned => unsafe {
            let value = _mm_set_sd(float(from, bits));
            if to == Type::I32 { _mm_cvttsd_si32(value) as u64 } else { _mm_cvttsd_si64(value) as u64 }
        },
        UnaryOp::FloatToUnsigned | UnaryOp::High | UnaryOp::Splat => return None,
    };
    Some(result & to.mask())
}

/// `None` if the operation faults.
#[inline(always)]
pub fn evaluate_binary(op: BinaryOp, ty: Type, left: u64, right: u64) -> Option<u64> {
    let (signed_left, signed_right) = (ty.signed(left), ty.signed(right));
    let count = right as u32 & (ty.bits() - 1);
    let result = match op {
        BinaryOp::Add => left.wrapping_add(right),
        BinaryOp::Sub => left.wrapping_sub(right),
        BinaryOp::Mul => left.wrapping_mul(right),
        BinaryOp::SMulHigh => ((i128::from(signed_left) * i128::from(signed_right)) >> ty.bits()) as u64,
        BinaryOp::UMulHigh => ((u128::from(left) * u128::from(right)) >> ty.bits()) as u64,
        BinaryOp::SDiv => {
            signed_left.checked_div(signed_right).filter(|&exact| ty.signed(exact as u64) == exact)? as u64
        }
        BinaryOp::UDiv => left.checked_div(right)?,
        BinaryOp::SRem if signed_right == -1 => 0,
        BinaryOp::SRem => signed_left.checked_rem(signed_right)? as u64,
        BinaryOp::URem => left.checked_rem(right)?,
        BinaryOp::And => left & right,
        BinaryOp::Or => left | right,
        BinaryOp::Xor => left ^ right,
        BinaryOp::Shl => left << count,
        BinaryOp::LShr => left >> count,
        BinaryOp::AShr => (signed_left >> count) as u64,
        BinaryOp::RotateLeft => left << count | left >> ((ty.bits() - count) & (ty.bits() - 1)),
        BinaryOp::FAdd => float_bits(ty, float(ty, left) + float(ty, right)),
        BinaryOp::FSub => float_bits(ty, float(ty, left) - float(ty, right)),
        BinaryOp::FMul => float_bits(ty, float(ty, left) * float(ty, right)),
        BinaryOp::FDiv => float_bits(ty, float(ty, left) / float(ty, right)),
    };
    Some(result & ty.mask())
}

#[inline(always)]
pub fn evaluate_compare(condition: Condition, ty: Type, left: u64, right: u64) -> bool {
    match condition {
        Condition::Eq => left == right,
        Condition::Ne => left != right,
        Condition::SLt => ty.signed(left) < ty.signed(right),
        Condition::SLe => ty.signed(left) <= ty.signed(right),
        Condition::SGt => ty.signed(left) > ty.signed(right),
        Condition::SGe => ty.signed(left) >= ty.signed(right),
        Condition::ULt => left < right,
        Condition::ULe => left <= right,
        Condition::UGt => left > right,
        Condition::UGe => left >= right,
        Condition::FEq => float(ty, left) == float(ty, right),
        Condition::FNe => float(ty, left) != float(ty, right),
        Condition::FLt => float(ty, left) < float(ty, right),
        Condition::FLe => float(ty, left) <= float(ty, right),
        Condition::FGt => float(ty, left) > float(ty, right),
        Condition::FGe => float(ty, left) >= float(ty, right),
    }
}
