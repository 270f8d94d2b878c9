//! 128-bit integer arithmetic on pairs of `I64`s.

use super::extended;
use super::wide::{Halves, select};
use crate::{BinaryOp, Builder, Condition, Helper, Op, Type, UnaryOp, Value};

pub fn extend(builder: &mut Builder, value: Value, signed: bool) -> Halves {
    let low = builder.resize(value, Type::I64, signed);
    Halves { low, high: if signed { builder.binary_imm(BinaryOp::AShr, low, 63) } else { builder.int(Type::I64, 0) } }
}

/// Whether the high half is visibly just the sign of the low one.
fn fits_signed(builder: &Builder, Halves { low, high }: Halves) -> bool {
    let function = &builder.function;
    match *function.op(high) {
        Op::Binary(BinaryOp::AShr, shifted, count) => shifted == low && function.as_constant(count) == Some(63),
        Op::Const(bits) => function.as_constant(low).is_some_and(|low| (low as i64 >> 63) as u64 == bits),
        _ => false,
    }
}

fn call(builder: &mut Builder, helper: Helper, args: &[Value]) -> Halves {
    let low = builder.call_helper(helper, args);
    Halves { low, high: builder.emit(Op::SecondResult(low), Type::I64) }
}

pub fn widened(builder: &mut Builder, op: UnaryOp, value: Value) -> Halves {
    if !builder.ty(value).is_float() {
        return extend(builder, value, op == UnaryOp::SignExtend);
    }
    let value =
        if builder.ty(value) == Type::F32 { builder.convert(UnaryOp::FloatConvert, value, Type::F64) } else { value };
    // The library's conversion raises the inexact exception on exact values, so it gets only those out of range.
    let (is_signed, widened) = (op == UnaryOp::FloatToSigned, extended::widen_normal(builder, value));
    let fits = extended::is_below_power_of_two(builder, widened, 128 - i64::from(is_signed));
    let [in_range, out_of_range, done] = [(); 3].map(|()| builder.new_block());
    builder.branch(fits, in_range, out_of_range);
    builder.switch_to(in_range);
    let result = extended::to_int128(builder, widened);
    builder.jump_with(done, &[result.low, result.high]);
    builder.switch_to(out_of_range);
    let result = call(builder, if is_signed { Helper::F64ToI128 } else { Helper::F64ToU128 }, &[value]);
    builder.jump_with(done, &[result.low, result.high]);
    builder.switch_to(done);
    Halves { low: builder.block_param(done, Type::I64), high: builder.block_param(done, Type::I64) }
}

pub fn narrowed(builder: &mut Builder, op: UnaryOp, value: Halves, to: Type) -> Value {
    match op {
        UnaryOp::High => value.high,
        UnaryOp::SignedToFloat | UnaryOp::UnsignedToFloat => {
            convert_to_float(builder, value, op == UnaryOp::SignedToFloat, to)
        }
        _ => builder.resize(value.low, to, false),
    }
}

/// Shifts the value into an `I64` with a sticky bit, so that one conversion rounds it, in the current rounding mode.
fn convert_to_float(builder: &mut Builder, value: Halves, is_signed: bool, to: Type) -> Value {
    let (zero, sign) = (builder.int(Type::I64, 0), extend(builder, value.high, is_signed).high);
    let excess = builder.xor(value.high, sign);
    let low_excess = builder.xor(value.low, sign);
    let low_excess = builder.binary_imm(BinaryOp::LShr, low_excess, 63);
    let (leading_zeros, limit) = (builder.unary(UnaryOp::Clz, excess), builder.int(Type::I64, 65));
    let count = builder.sub(limit, leading_zeros);
    let count = builder.select(excess, count, low_excess);
    let reduced = shift(builder, if is_signed { BinaryOp::AShr } else { BinaryOp::LShr }, value, count);
    let restored = shift(builder, BinaryOp::Shl, reduced, count);
    let (is_inexact, one) = (compare(builder, Condition::Ne, restored, value), builder.int(Type::I64, 1));
    let sticky_bit = builder.select(is_inexact, one, zero);
    let reduced = builder.or(reduced.low, sticky_bit);
    let rounded = builder.convert(UnaryOp::SignedToFloat, reduced, to);
    let (bits_type, bias, fraction_width) = if to == Type::F32 { (Type::I32, 127, 23) } else { (Type::I64, 1023, 52) };
    let exponent = builder.binary_imm(BinaryOp::Add, count, bias);
    let scale = builder.binary_imm(BinaryOp::Shl, exponent, fraction_width);
    let scale = builder.resize(scale, bits_type, false);
    let scale = builder.convert(UnaryOp::Bitcast, scale, to);
    builder.binary(BinaryOp::FMul, rounded, scale)
}

pub fn unary(builder: &mut Builder, op: UnaryOp, value: Halves) -> Halves {
    let zero = builder.int(Type::I64, 0);
    if op == UnaryOp::Neg {
        return binary(builder, BinaryOp::Sub, Halves { low: zero, high: zero }, value);
    }
    let (low, high) = (builder.unary(op, value.low), builder.unary(op, value.high));
    let sum = builder.add(low, high);
    match op {
        UnaryOp::Not => Halves { low, high },
        UnaryOp::ByteSwap => Halves { low: high, high: low },
        UnaryOp::Clz => Halves { low: builder.select(value.high, high, sum), high: zero },
        UnaryOp::Ctz => Halves { low: builder.select(value.low, low, sum), high: zero },
        _ => Halves { low: sum, high: zero },
    }
}

pub fn binary(builder: &mut Builder, op: BinaryOp, left: Halves, right: Halves) -> Halves {
    match op {
        BinaryOp::Add | BinaryOp::Sub => {
            let low = builder.binary(op, left.low, right.low);
            let carry = if op == BinaryOp::Add {
                builder.compare(Condition::ULt, low, left.low)
            } else {
                builder.compare(Condition::ULt, left.low, right.low)
            };
            let carry = builder.resize(carry, Type::I64, false);
            let high = builder.binary(op, left.high, right.high);
            Halves { low, high: builder.binary(op, high, carry) }
        }
        BinaryOp::Mul => {
            let low = builder.mul(left.low, right.low);
            if fits_signed(builder, left) && fits_signed(builder, right) {
                return Halves { low, high: builder.binary(BinaryOp::SMulHigh, left.low, right.low) };
            }
            let carried = builder.binary(BinaryOp::UMulHigh, left.low, right.low);
            let (one, other) = (builder.mul(left.low, right.high), builder.mul(left.high, right.low));
            let cross = builder.add(one, other);
            Halves { low, high: builder.add(carried, cross) }
        }
        BinaryOp::RotateLeft => {
            let back = builder.unary(UnaryOp::Neg, right.low);
            let (up, down) =
                (shift(builder, BinaryOp::Shl, left, right.low), shift(builder, BinaryOp::LShr, left, back));
            binary(builder, BinaryOp::Or, up, down)
        }
        _ if op.is_shift() => shift(builder, op, left, right.low),
        _ if op.is_division() => divide(builder, op, left, right),
        _ => Halves { low: builder.binary(op, left.low, right.low), high: builder.binary(op, left.high, right.high) },
    }
}

pub fn shift(builder: &mut Builder, op: BinaryOp, value: Halves, count: Value) -> Halves {
    let is_left = op == BinaryOp::Shl;
    // Bits leave the `source` half and enter the `sink` half.
    let (source, sink) = if is_left { (value.low, value.high) } else { (value.high, value.low) };
    let (forward, backward) = if is_left { (BinaryOp::Shl, BinaryOp::LShr) } else { (BinaryOp::LShr, BinaryOp::Shl) };
    let moved = builder.binary(op, source, count);
    // In two steps, so that a count of 0 carries nothing over.
    let rest = builder.unary(UnaryOp::Not, count);
    let crossing = builder.binary_imm(backward, source, 1);
    let crossing = builder.binary(backward, crossing, rest);
    let kept = builder.binary(forward, sink, count);
    let merged = builder.or(kept, crossing);
    let filler = if op == BinaryOp::AShr { builder.binary_imm(op, source, 63) } else { builder.int(Type::I64, 0) };
    let is_far = builder.binary_imm(BinaryOp::And, count, 64);
    let order =
        |source, sink| if is_left { Halves { low: source, high: sink } } else { Halves { low: sink, high: source } };
    select(builder, is_far, order(filler, moved), order(moved, merged))
}

/// One instruction when both operands fit 64 bits, as they mostly do; otherwise a call.
fn divide(builder: &mut Builder, op: BinaryOp, left: Halves, right: Halves) -> Halves {
    let signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
    let left_sign = extend(builder, left.low, signed).high;
    let left_excess = builder.xor(left.high, left_sign);
    // A negative divisor takes the long way, which spares the least integer over -1.
    let right_sign = extend(builder, right.low, signed).high;
    let right_excess = builder.or(right.high, right_sign);
    let excess = builder.or(left_excess, right_excess);
    let [short, long, done] = [(); 3].map(|()| builder.new_block());
    let is_short = builder.compare_imm(Condition::Eq, excess, 0);
    builder.branch(is_short, short, long);
    builder.switch_to(short);
    let result = builder.binary(op, left.low, right.low);
    let result = extend(builder, result, signed);
    builder.jump_with(done, &[result.low, result.high]);
    builder.switch_to(long);
    let helper = match op {
        BinaryOp::SDiv => Helper::SDiv128,
        BinaryOp::UDiv => Helper::UDiv128,
        BinaryOp::SRem => Helper::SRem128,
        _ => Helper::URem128,
    };
    let result = call(builder, helper, &[left.low, left.high, right.low, right.high]);
    builder.jump_with(done, &[result.low, result.high]);
    builder.switch_to(done);
    Halves { low: builder.block_param(done, Type::I64), high: builder.block_param(done, Type::I64) }
}

pub fn compare(builder: &mut Builder, condition: Condition, left: Halves, right: Halves) -> Value {
    let is_equality = matches!(condition, Condition::Eq | Condition::Ne);
    if (is_equality || condition.is_signed()) && fits_signed(builder, left) && fits_signed(builder, right) {
        return builder.compare(condition, left.low, right.low);
    }
    if is_equality {
        let difference = binary(builder, BinaryOp::Xor, left, right);
        let difference = builder.or(difference.low, difference.high);
        return builder.compare_imm(condition, difference, 0);
    }
    let highs_tie = builder.compare(Condition::Eq, left.high, right.high);
    let by_low = builder.compare(condition.unsigned(), left.low, right.low);
    let by_high = builder.compare(condition, left.high, right.high);
    builder.select(highs_tie, by_low, by_high)
}
