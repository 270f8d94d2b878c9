//! 80-bit floats as pairs of `I64`s: the significand, then the sign and exponent. Helpers do the arithmetic.

use super::int128;
use super::wide::{Halves, load, select, store};
use crate::{BinaryOp, Builder, Condition, Helper, Type, UnaryOp, Value, Values};

const SIGN: i64 = 0x8000;
const BIAS: i64 = 0x3fff;

#[derive(Default)]
pub struct Extended {
    /// Room for a helper's result and two operands, shared by the whole function.
    scratch: Option<Value>,
}

fn power_of_two(builder: &mut Builder, exponent: i64) -> Halves {
    Halves { low: builder.int(Type::I64, i64::MIN), high: builder.int(Type::I64, BIAS + exponent) }
}

impl Extended {
    fn scratch(&mut self, builder: &mut Builder, index: i64) -> Value {
        let start = *self.scratch.get_or_insert_with(|| builder.temporary(48, 16));
        builder.offset(start, index * 16)
    }

    fn addresses(&mut self, builder: &mut Builder, operands: &[Halves]) -> Values {
        let spill = |(&operand, index)| {
            let address = self.scratch(builder, index);
            store(builder, Type::F80, address, 0, operand, false);
            address
        };
        operands.iter().zip(1..).map(spill).collect()
    }

    /// Calls a helper whose result is an `F80`.
    fn compute(&mut self, builder: &mut Builder, helper: Helper, mut args: Values) -> Halves {
        args.insert(0, self.scratch(builder, 0));
        builder.call_helper(helper, &args);
        load(builder, Type::F80, args[0], 0, false)
    }

    pub fn binary(&mut self, builder: &mut Builder, op: BinaryOp, left: Halves, right: Halves) -> Halves {
        let helper = match op {
            BinaryOp::FAdd => Helper::F80Add,
            BinaryOp::FSub => Helper::F80Sub,
            BinaryOp::FMul => Helper::F80Mul,
            _ => Helper::F80Div,
        };
        let args = self.addresses(builder, &[left, right]);
        self.compute(builder, helper, args)
    }

    pub fn unary(&mut self, builder: &mut Builder, op: UnaryOp, value: Halves) -> Halves {
        match op {
            UnaryOp::FNeg => Halves { high: builder.binary_imm(BinaryOp::Xor, value.high, SIGN), ..value },
            UnaryOp::FAbs => Halves { high: builder.binary_imm(BinaryOp::And, value.high, SIGN - 1), ..value },
            _ => {
                let args = self.addresses(builder, &[value]);
                self.compute(builder, Helper::F80Sqrt, args)
            }
        }
    }

    pub fn compare(&mut self, builder: &mut Builder, condition: Condition, left: Halves, right: Halves) -> Value {
        let is_swapped = matches!(condition, Condition::FGt | Condition::FGe);
        let args = self.addresses(builder, &if is_swapped { [right, left] } else { [left, right] });
        let order = builder.call_helper(Helper::F80Compare, &args);
        match condition {
            Condition::FEq => builder.compare_imm(Condition::Eq, order, 0),
            Condition::FNe => builder.compare_imm(Condition::Ne, order, 0),
            Condition::FLt | Condition::FGt => builder.compare_imm(Condition::Eq, order, 1),
            _ => builder.compare_imm(Condition::ULe, order, 1),
        }
    }

    /// From a narrower float, or an integer up to `I64`. All are exact.
    pub fn widened(&mut self, builder: &mut Builder, op: UnaryOp, value: Value) -> Halves {
        let from = builder.ty(value);
        if from.is_float() {
            let value =
                if from == Type::F32 { builder.convert(UnaryOp::FloatConvert, value, Type::F64) } else { value };
            return self.compute(builder, Helper::F80FromF64, Values::from([value]));
        }
        let value = builder.resize(value, Type::I64, op == UnaryOp::SignedToFloat);
        let signed = self.compute(builder, Helper::F80FromI64, Values::from([value]));
        if op == UnaryOp::SignedToFloat || from != Type::I64 {
            return signed;
        }
        // With its top bit set, the integer is already a significand.
        let is_large = builder.compare_imm(Condition::SLt, value, 0);
        let large = Halves { low: value, ..power_of_two(builder, 63) };
        select(builder, is_large, large, signed)
    }

    /// The scaling is exact, so only the sum rounds.
    pub fn of_int128(&mut self, builder: &mut Builder, signed: bool, value: Halves) -> Halves {
        let high =
            self.widened(builder, if signed { UnaryOp::SignedToFloat } else { UnaryOp::UnsignedToFloat }, value.high);
        let scale = power_of_two(builder, 64);
        let high = self.binary(builder, BinaryOp::FMul, high, scale);
        let low = self.widened(builder, UnaryOp::UnsignedToFloat, value.low);
        self.binary(builder, BinaryOp::FAdd, high, low)
    }

    pub fn narrowed(&mut self, builder: &mut Builder, op: UnaryOp, value: Halves, to: Type) -> Value {
        let helper = match to {
            Type::F32 => Helper::F80ToF32,
            Type::F64 => Helper::F80ToF64,
            _ => Helper::F80ToI64,
        };
        // From 2^63 up, the significand is the result, and the signed conversion would raise the invalid exception.
        let is_large = (op == UnaryOp::FloatToUnsigned && to == Type::I64).then(|| {
            let exponent = builder.binary_imm(BinaryOp::And, value.high, SIGN * 2 - 1);
            builder.compare_imm(Condition::Eq, exponent, BIAS + 63)
        });
        let operand = is_large.map_or(value, |is_large| {
            let one = power_of_two(builder, 0);
            select(builder, is_large, one, value)
        });
        let args = self.addresses(builder, &[operand]);
        let result = builder.call_helper(helper, &args);
        match (op, to) {
            _ if let Some(is_large) = is_large => builder.select(is_large, value.low, result),
            (UnaryOp::FloatToUnsigned, _) => builder.resize(result, to, false),
            (_, Type::I32) => {
                // Clamped, it fits an `F64` exactly, whose conversion gives the least integer and raises the invalid
                // exception when it is out of range.
                let short = builder.resize(result, to, true);
                let restored = builder.resize(short, Type::I64, true);
                let (fits, too_large) =
                    (builder.compare(Condition::Eq, restored, result), builder.int(Type::I64, 1 << 32));
                let clamped = builder.select(fits, result, too_large);
                let clamped = builder.convert(UnaryOp::SignedToFloat, clamped, Type::F64);
                builder.convert(UnaryOp::FloatToSigned, clamped, to)
            }
            _ => result,
        }
    }
}

/// The same number as an `F80`, for a normal `F64`. Any other comes out below 1, or above every integer.
pub fn widen_normal(builder: &mut Builder, value: Value) -> Halves {
    const F64_BIAS: i64 = 0x3ff;
    let bits = builder.convert(UnaryOp::Bitcast, value, Type::I64);
    let fraction = builder.binary_imm(BinaryOp::Shl, bits, 11);
    let exponent = builder.binary_imm(BinaryOp::LShr, bits, 52);
    let exponent = builder.binary_imm(BinaryOp::And, exponent, 2 * F64_BIAS + 1);
    let exponent = builder.binary_imm(BinaryOp::Add, exponent, BIAS - F64_BIAS);
    let sign = builder.binary_imm(BinaryOp::LShr, bits, 48);
    let sign = builder.binary_imm(BinaryOp::And, sign, SIGN);
    Halves { low: builder.binary_imm(BinaryOp::Or, fraction, i64::MIN), high: builder.or(sign, exponent) }
}

/// Whether the magnitude is less than 2^`exponent`.
pub fn is_below_power_of_two(builder: &mut Builder, value: Halves, exponent: i64) -> Value {
    let biased = builder.binary_imm(BinaryOp::And, value.high, SIGN - 1);
    builder.compare_imm(Condition::ULt, biased, BIAS + exponent)
}

/// Shifts the significand by the exponent.
pub fn to_int128(builder: &mut Builder, value: Halves) -> Halves {
    let zero = builder.int(Type::I64, 0);
    let biased = builder.binary_imm(BinaryOp::And, value.high, SIGN - 1);
    let last = builder.int(Type::I64, BIAS + 127);
    let count = builder.sub(last, biased);
    let shifted = int128::shift(builder, BinaryOp::LShr, Halves { low: zero, high: value.low }, count);
    let is_fraction = builder.compare_imm(Condition::ULt, biased, BIAS);
    let magnitude = select(builder, is_fraction, Halves { low: zero, high: zero }, shifted);
    let negated = int128::unary(builder, UnaryOp::Neg, magnitude);
    let is_negative = builder.binary_imm(BinaryOp::And, value.high, SIGN);
    select(builder, is_negative, negated, magnitude)
}
