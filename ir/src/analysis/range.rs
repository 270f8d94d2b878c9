//! What is known of an integer without running the program: its signed bounds, and which of its bits can be set.

use crate::{BinaryOp, Condition, Type, UnaryOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i64,
    pub max: i64,
    pub bits: u64,
}

/// Every bit up to the highest that is set.
pub fn smear(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

impl Range {
    pub fn full(ty: Type) -> Self {
        let max = (ty.mask() >> 1) as i64;
        Self { min: !max, max, bits: ty.mask() }
    }

    pub fn exactly(ty: Type, bits: u64) -> Self {
        Self { min: ty.signed(bits), max: ty.signed(bits), bits }
    }

    /// The full range if either bound would wrap.
    pub fn between(ty: Type, min: i128, max: i128) -> Self {
        let full = Self::full(ty);
        if min < full.min.into() || max > full.max.into() {
            full
        } else {
            Self { min: min as i64, max: max as i64, ..full }.tightened(ty)
        }
    }

    fn with_bits(self, ty: Type, bits: u64) -> Self {
        Self { bits: self.bits & bits, ..self }.tightened(ty)
    }

    /// Lets the bounds and the bits each learn from the other.
    fn tightened(mut self, ty: Type) -> Self {
        if ty.signed(self.bits) >= 0 {
            (self.min, self.max) = (self.min.max(0), self.max.min(self.bits as i64));
        }
        if self.min >= 0 {
            self.bits &= smear(self.max as u64);
        }
        self
    }

    pub fn is_non_negative(self) -> bool {
        self.min >= 0
    }

    /// Whether every value can be held by `ty`, as a signed number.
    pub fn fits(self, ty: Type) -> bool {
        self.min >= Self::full(ty).min && self.max <= Self::full(ty).max
    }

    pub fn can_add(self, ty: Type, step: i64) -> bool {
        let moved = |bound: i64| bound.checked_add(step).is_some_and(|sum| ty.signed(sum as u64) == sum);
        moved(self.min) && moved(self.max)
    }

    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max), bits: self.bits | other.bits }
    }

    /// An empty result means that the code is never reached, and then any range will do.
    pub fn intersection(self, ty: Type, other: Self) -> Self {
        let both = Self { min: self.min.max(other.min), max: self.max.min(other.max), bits: self.bits & other.bits }
            .tightened(ty);
        if both.min <= both.max { both } else { self }
    }

    pub fn unary(op: UnaryOp, from: Type, to: Type, operand: Self) -> Self {
        let (min, max) = (i128::from(operand.min), i128::from(operand.max));
        match op {
            UnaryOp::Neg => Self::between(to, -max, -min),
            UnaryOp::Not => Self::between(to, !max, !min),
            UnaryOp::Clz | UnaryOp::Ctz | UnaryOp::Popcount => Self::between(to, 0, from.bits().into()),
            UnaryOp::SignExtend => Self::between(to, min, max).with_bits(to, operand.bits | !from.mask()),
            UnaryOp::ZeroExtend if min < 0 => Self::full(to).with_bits(to, operand.bits),
            UnaryOp::ZeroExtend | UnaryOp::Truncate => Self::between(to, min, max).with_bits(to, operand.bits),
            _ => Self::full(to),
        }
    }

    pub fn binary(op: BinaryOp, ty: Type, left: Self, right: Self) -> Self {
        let [a, b, c, d] = [left.min, left.max, right.min, right.max].map(i128::from);
        let corners = |values: [i128; 4]| {
            Self::between(ty, values.into_iter().min().unwrap_or(0), values.into_iter().max().unwrap_or(0))
        };
        let from_bit = |zeros: u32| u64::MAX.checked_shl(zeros).unwrap_or(0);
        let (left_zeros, right_zeros) = (left.bits.trailing_zeros(), right.bits.trailing_zeros());
        let count = (c == d).then_some(c as u32 & (ty.bits() - 1));
        let full = Self::full(ty);
        match (op, count) {
            (BinaryOp::Add, _) => Self::between(ty, a + c, b + d).with_bits(ty, from_bit(left_zeros.min(right_zeros))),
            (BinaryOp::Sub, _) => Self::between(ty, a - d, b - c).with_bits(ty, from_bit(left_zeros.min(right_zeros))),
            (BinaryOp::Mul, _) => {
                corners([a * c, a * d, b * c, b * d]).with_bits(ty, from_bit(left_zeros + right_zeros))
            }
            (BinaryOp::SMulHigh, _) => corners([a * c, a * d, b * c, b * d].map(|product| product >> 64)),
            (BinaryOp::UMulHigh, _) if a >= 0 && c >= 0 => Self::between(ty, 0, (b * d) >> 64),
            (BinaryOp::SDiv, _) if c > 0 => corners([a / c, a / d, b / c, b / d]),
            (BinaryOp::SDiv, _) => Self::between(ty, -a.abs().max(b.abs()), a.abs().max(b.abs())),
            (BinaryOp::UDiv, _) if a >= 0 => Self::between(ty, 0, b / c.max(1)),
            (BinaryOp::UDiv, _) if c > 1 => Self::between(ty, 0, i128::from(ty.mask()) / c),
            (BinaryOp::SRem, _) => {
                let most = (c.abs().max(d.abs()) - 1).max(0);
                Self::between(ty, a.clamp(-most, 0), b.clamp(0, most))
            }
            (BinaryOp::URem, _) if c >= 0 => Self::between(ty, 0, (d - 1).max(0).min(if a >= 0 { b } else { d })),
            (BinaryOp::URem, _) if a >= 0 => Self::between(ty, 0, b),
            (BinaryOp::And, _) if a >= 0 => Self::between(ty, 0, b).with_bits(ty, left.bits & right.bits),
            (BinaryOp::And, _) => full.with_bits(ty, left.bits & right.bits),
            (BinaryOp::Or | BinaryOp::Xor, _) => full.with_bits(ty, left.bits | right.bits),
            (BinaryOp::Shl, Some(count)) => Self::between(ty, a << count, b << count).with_bits(ty, left.bits << count),
            (BinaryOp::LShr, Some(count)) if a < 0 => full.with_bits(ty, left.bits >> count),
            (BinaryOp::LShr, Some(count)) => {
                Self::between(ty, a >> count, b >> count).with_bits(ty, left.bits >> count)
            }
            (BinaryOp::LShr, None) => full.with_bits(ty, smear(left.bits)),
            (BinaryOp::AShr, Some(count)) => Self::between(ty, a >> count, b >> count),
            (BinaryOp::AShr, None) => Self::between(ty, a.min(0), b.max(0)),
            _ => full,
        }
    }

    /// The outcome of an integer comparison, if the ranges settle it.
    pub fn decide(condition: Condition, left: Self, right: Self) -> Option<bool> {
        let settled = |holds: bool, fails: bool| (holds || fails).then_some(holds);
        let has_one_sign = (left.min >= 0 && right.min >= 0) || (left.max < 0 && right.max < 0);
        match condition {
            Condition::Eq => {
                let lacks_bits = right.min == right.max && right.min >= 0 && right.min as u64 & !left.bits != 0;
                settled(
                    left.min == right.max && left.max == right.min,
                    left.max < right.min || right.max < left.min || lacks_bits,
                )
            }
            Condition::SLt => settled(left.max < right.min, left.min >= right.max),
            Condition::ULt if has_one_sign => Self::decide(Condition::SLt, left, right),
            Condition::ULt => {
                settled(left.min >= 0 && right.max < 0, (left.max < 0 && right.min >= 0) || right.bits == 0)
            }
            Condition::SGt | Condition::UGt => Self::decide(condition.swapped(), right, left),
            _ if condition.is_float() => None,
            _ => Self::decide(condition.inverted()?, left, right).map(|holds| !holds),
        }
    }

    /// This range, given that the value stands in `condition` to one in `other`.
    pub fn given(self, ty: Type, condition: Condition, other: Self) -> Self {
        let Self { min, max, .. } = self;
        let (min, max) = match condition {
            Condition::Eq => (other.min, other.max),
            Condition::Ne if other.min == other.max && min < max => {
                (min + i64::from(min == other.min), max - i64::from(max == other.min))
            }
            Condition::SLt => (min, other.max.saturating_sub(1)),
            Condition::SLe => (min, other.max),
            Condition::SGt => (other.min.saturating_add(1), max),
            Condition::SGe => (other.min, max),
            Condition::ULt if other.min >= 0 => (0, other.max - 1),
            Condition::ULe if other.min >= 0 => (0, other.max),
            Condition::UGt if min >= 0 && other.min >= 0 => (other.min.saturating_add(1), max),
            Condition::UGe if min >= 0 && other.min >= 0 => (other.min, max),
            _ => (min, max),
        };
        self.intersection(ty, Self { min, max, bits: u64::MAX })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{evaluate_binary, evaluate_compare, evaluate_unary};

    /// A value, and a range made from it and a few others.
    fn sample(random: &mut fastrand::Rng, ty: Type) -> (u64, Range) {
        let mut number = || {
            let magnitude = random.u64(..) >> random.u32(..64) << random.u32(..4);
            [magnitude, !magnitude, magnitude % 3, !(ty.mask() >> 1) ^ (magnitude % 2)][random.usize(..4)] & ty.mask()
        };
        let (value, others) = (number(), [number(), number()]);
        let count = random.usize(..=2);
        (
            value,
            others[..count]
                .iter()
                .fold(Range::exactly(ty, value), |range, &other| range.union(Range::exactly(ty, other))),
        )
    }

    fn holds(range: Range, ty: Type, value: u64) -> bool {
        (range.min..=range.max).contains(&ty.signed(value)) && value & !range.bits == 0
    }

    #[test]
    fn every_result_lies_in_its_predicted_range() {
        let mut random = fastrand::Rng::with_seed(1);
        let types = [Type::I8, Type::I16, Type::I32, Type::I64];
        for _ in 0..50_000 {
            let (ty, to) = (types[random.usize(..4)], types[random.usize(..4)]);
            let ((x, left), (y, right)) = (sample(&mut random, ty), sample(&mut random, ty));
            for &op in
                BinaryOp::ALL.iter().filter(|op| !op.is_float() && (ty == Type::I64 || !op.name().ends_with("high")))
            {
                let result = evaluate_binary(op, ty, x, y);
                assert!(
                    result.is_none_or(|result| holds(Range::binary(op, ty, left, right), ty, result)),
                    "{op} {ty} {x} {y} {left:?} {right:?}"
                );
            }
            for &condition in Condition::ALL.iter().filter(|condition| !condition.is_float()) {
                let outcome = evaluate_compare(condition, ty, x, y);
                assert_ne!(Range::decide(condition, left, right), Some(!outcome), "{condition} {left:?} {right:?}");
                assert!(
                    !outcome || holds(left.given(ty, condition, right), ty, x),
                    "{condition} {x} {left:?} {right:?}"
                );
            }
            let ops: &[UnaryOp] = match ty.bytes().cmp(&to.bytes()) {
                std::cmp::Ordering::Less => &[UnaryOp::ZeroExtend, UnaryOp::SignExtend],
                std::cmp::Ordering::Equal => {
                    &[UnaryOp::Neg, UnaryOp::Not, UnaryOp::Clz, UnaryOp::Ctz, UnaryOp::Popcount]
                }
                std::cmp::Ordering::Greater => &[UnaryOp::Truncate],
            };
            for &op in ops {
                assert!(
                    holds(Range::unary(op, ty, to, left), to, evaluate_unary(op, ty, to, x).unwrap()),
                    "{op} {ty} {to} {x} {left:?}"
                );
            }
        }
    }
}
