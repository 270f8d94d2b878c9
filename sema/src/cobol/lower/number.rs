//! Scaled integers whose bounds are known, so that each operation is exact and as narrow as it can be.

use mycc_ir::{BinaryOp, Condition, Type, UnaryOp, Value};
use mycc_parser::cobol::ast::Comparison;
use mycc_runtime::number::{Format, POWERS};

use super::Lowering;

/// Bounds stay within this, so that negating or rounding a number cannot overflow.
const LIMIT: i128 = POWERS[38] / 10 * 17;

/// `value` over 10 to the power of `scale`. It is an `I64` if the bounds allow, else an `I128`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Number {
    pub value: Value,
    pub min: i128,
    pub max: i128,
    pub scale: i32,
}

impl Number {
    pub fn known(self) -> Option<i128> {
        (self.min == self.max).then_some(self.min)
    }

    /// The largest magnitude it can have.
    pub fn reach(self) -> i128 {
        self.max.max(-self.min)
    }

    pub fn digits(self) -> i32 {
        self.reach().checked_ilog10().unwrap_or(0) as i32 + 1
    }

    pub fn is_narrow(self) -> bool {
        type_for(self.min, self.max) == Type::I64
    }

    pub fn can_be(self, value: i128) -> bool {
        (self.min..=self.max).contains(&value)
    }

    pub fn at_scale(self, scale: i32) -> Self {
        Self { scale, ..self }
    }
}

pub(super) fn type_for(min: i128, max: i128) -> Type {
    if i64::try_from(min).is_ok() && i64::try_from(max).is_ok() { Type::I64 } else { Type::I128 }
}

pub(super) fn power_of_ten(exponent: i32) -> Option<i128> {
    POWERS.get(usize::try_from(exponent).ok()?).copied()
}

/// The integers that an item's bytes could spell in binary.
pub(super) fn byte_range(format: Format) -> (i128, i128) {
    let span = 1i128 << (8 * format.size);
    if format.signed { (-span / 2, span / 2 - 1) } else { (0, span - 1) }
}

/// The integers that storing in an item can leave there.
pub(super) fn capacity(format: Format) -> (i128, i128) {
    let nines = POWERS[usize::from(format.digits)] - 1;
    if format.full_range { byte_range(format) } else { (if format.signed { -nines } else { 0 }, nines) }
}

impl Lowering<'_, '_> {
    pub(super) fn exactly(&mut self, value: i128, scale: i32) -> Number {
        Number { value: self.code.bits(type_for(value, value), value as u128), min: value, max: value, scale }
    }

    /// A signed integer of any type that is known to lie within the bounds.
    pub(super) fn bounded(&mut self, value: Value, (min, max): (i128, i128), scale: i32) -> Number {
        if min == max {
            return self.exactly(min, scale);
        }
        Number { value: self.code.resize(value, type_for(min, max), true), min, max, scale }
    }

    /// A length, a count or a position, as a number.
    pub(super) fn counted(&mut self, value: Value, max: usize) -> Number {
        let bounds = self.known(value).map_or((0, max as i128), |known| (known.into(), known.into()));
        self.bounded(value, bounds, 0)
    }

    pub(super) fn as_type(&mut self, number: Number, ty: Type) -> Value {
        match number.known() {
            Some(value) => self.code.bits(ty, value as u128),
            None => self.code.resize(number.value, ty, number.min < 0),
        }
    }

    pub(super) fn halves(&mut self, number: Number) -> [Value; 2] {
        let low = self.as_type(number, Type::I64);
        match () {
            () if !number.is_narrow() => [low, self.code.convert(UnaryOp::High, number.value, Type::I64)],
            () if number.min >= 0 => [low, self.int(0)],
            () => [low, self.imm(BinaryOp::AShr, low, 63)],
        }
    }

    /// Wrapping arithmetic at the result's width is right whenever the result fits it.
    fn operate(
        &mut self,
        op: BinaryOp,
        left: Number,
        right: Number,
        corners: &[Option<i128>],
        scale: i32,
    ) -> Option<Number> {
        let widen = |(min, max): (i128, i128), corner: &Option<i128>| {
            corner.filter(|corner| (-LIMIT..=LIMIT).contains(corner)).map(|corner| (min.min(corner), max.max(corner)))
        };
        let (min, max) = corners.iter().try_fold((LIMIT, -LIMIT), widen)?;
        match (op, left.known(), right.known()) {
            _ if min == max => return Some(self.exactly(min, scale)),
            (BinaryOp::Mul, _, Some(1)) | (BinaryOp::Add | BinaryOp::Sub, _, Some(0)) => {
                return Some(left.at_scale(scale));
            }
            (BinaryOp::Mul, Some(1), _) | (BinaryOp::Add, Some(0), _) => return Some(right.at_scale(scale)),
            _ => {}
        }
        let [left, right] = [left, right].map(|operand| self.as_type(operand, type_for(min, max)));
        Some(Number { value: self.code.binary(op, left, right), min, max, scale })
    }

    /// These give `None` if the result might not fit 128 bits.
    pub(super) fn product(&mut self, a: Number, b: Number) -> Option<Number> {
        let corners = [(a.min, b.min), (a.min, b.max), (a.max, b.min), (a.max, b.max)].map(|(a, b)| a.checked_mul(b));
        let scale = Some(a.scale + b.scale).filter(|scale| scale.abs() < 1000)?;
        self.operate(BinaryOp::Mul, a, b, &corners, scale)
    }

    pub(super) fn sum(&mut self, a: Number, b: Number) -> Option<Number> {
        let (a, b) = self.aligned(a, b)?;
        self.operate(BinaryOp::Add, a, b, &[a.min.checked_add(b.min), a.max.checked_add(b.max)], a.scale)
    }

    pub(super) fn difference(&mut self, a: Number, b: Number) -> Option<Number> {
        let (a, b) = self.aligned(a, b)?;
        self.operate(BinaryOp::Sub, a, b, &[a.min.checked_sub(b.max), a.max.checked_sub(b.min)], a.scale)
    }

    pub(super) fn aligned(&mut self, a: Number, b: Number) -> Option<(Number, Number)> {
        let scale = a.scale.max(b.scale);
        Some((self.rescaled(a, scale)?, self.rescaled(b, scale)?))
    }

    /// Cuts off any decimals that the scale has no room for.
    pub(super) fn rescaled(&mut self, number: Number, scale: i32) -> Option<Number> {
        let power = power_of_ten((scale - number.scale).abs()).map(|power| self.exactly(power, 0));
        match power {
            _ if scale == number.scale => Some(number),
            Some(power) if scale > number.scale => self.product(number, power).map(|product| product.at_scale(scale)),
            Some(power) => Some(self.quotient(number, power).at_scale(scale)),
            None => (scale < number.scale || number.known() == Some(0)).then(|| self.exactly(0, scale)),
        }
    }

    /// Rounds half away from zero to fewer decimals.
    pub(super) fn rounded(&mut self, number: Number, scale: i32) -> Option<Number> {
        if scale >= number.scale {
            return self.rescaled(number, scale);
        }
        let half = self.exactly(power_of_ten(number.scale - scale)? / 2, number.scale);
        let negative = self.is_negative(number);
        let half = self.with_sign(half, negative);
        let away = self.sum(number, half)?;
        self.rescaled(away, scale)
    }

    pub(super) fn negated(&mut self, number: Number) -> Number {
        let bounds = (-number.max, -number.min);
        let value = self.as_type(number, type_for(bounds.0, bounds.1));
        let value = self.code.unary(UnaryOp::Neg, value);
        self.bounded(value, bounds, number.scale)
    }

    pub(super) fn is_negative(&mut self, number: Number) -> Value {
        self.compare_with(number, Comparison::Less, 0)
    }

    pub(super) fn with_sign(&mut self, magnitude: Number, negative: Value) -> Number {
        if self.known(negative) == Some(0) {
            return magnitude;
        }
        let negated = self.negated(magnitude);
        self.choose(negative, negated, magnitude)
    }

    pub(super) fn magnitude(&mut self, number: Number) -> Number {
        let negative = self.is_negative(number);
        let chosen = self.with_sign(number, negative);
        self.bounded(chosen.value, (chosen.min.max(0), number.reach()), number.scale)
    }

    /// The two have one scale.
    pub(super) fn choose(&mut self, condition: Value, then: Number, otherwise: Number) -> Number {
        if let Some(holds) = self.known(condition) {
            return if holds != 0 { then } else { otherwise };
        }
        let bounds = (then.min.min(otherwise.min), then.max.max(otherwise.max));
        let [yes, no] = [then, otherwise].map(|number| self.as_type(number, type_for(bounds.0, bounds.1)));
        let value = self.code.select(condition, yes, no);
        self.bounded(value, bounds, then.scale)
    }

    /// Of the integers, whatever their scales. The divisor must not be zero.
    pub(super) fn quotient(&mut self, dividend: Number, divisor: Number) -> Number {
        let least = divisor.min.max(-divisor.max).max(1);
        let bounds = match dividend.known().zip(divisor.known()) {
            Some((dividend, divisor)) => {
                (dividend.checked_div(divisor).unwrap_or(0), dividend.checked_div(divisor).unwrap_or(0))
            }
            None if divisor.min >= 0 => (dividend.min.min(0) / least, dividend.max.max(0) / least),
            None => (-dividend.reach() / least, dividend.reach() / least),
        };
        self.divide([BinaryOp::SDiv, BinaryOp::UDiv], dividend, divisor, bounds, 0)
    }

    /// Likewise. It has the dividend's sign and scale.
    pub(super) fn remainder(&mut self, dividend: Number, divisor: Number) -> Number {
        let most = (divisor.reach() - 1).max(0);
        let bounds = match dividend.known().zip(divisor.known()) {
            Some((dividend, divisor)) => {
                (dividend.checked_rem(divisor).unwrap_or(0), dividend.checked_rem(divisor).unwrap_or(0))
            }
            None if dividend.reach() < divisor.min => return dividend,
            None => (dividend.min.clamp(-most, 0), dividend.max.clamp(0, most)),
        };
        self.divide([BinaryOp::SRem, BinaryOp::URem], dividend, divisor, bounds, dividend.scale)
    }

    fn divide(
        &mut self,
        ops: [BinaryOp; 2],
        dividend: Number,
        divisor: Number,
        bounds: (i128, i128),
        scale: i32,
    ) -> Number {
        if bounds.0 == bounds.1 {
            return self.exactly(bounds.0, scale);
        }
        let (op, result) = (ops[usize::from(dividend.min >= 0 && divisor.min >= 0)], type_for(bounds.0, bounds.1));
        let at_width = |this: &mut Self, ty| {
            let [left, right] = [dividend, divisor].map(|operand| this.as_type(operand, ty));
            let value = this.code.binary(op, left, right);
            this.code.resize(value, result, true)
        };
        let traps = dividend.can_be(i64::MIN.into()) && divisor.can_be(-1);
        if dividend.is_narrow() && divisor.is_narrow() && !traps {
            let value = at_width(self, Type::I64);
            return self.bounded(value, bounds, scale);
        }
        // Pictures are generous: most values that could need 128 bits do not.
        let narrow = (-i128::from(i64::MAX), i64::MAX.into());
        let [first, second] = [dividend, divisor].map(|operand| self.is_outside(operand, narrow));
        let (wide, next) = (self.code.or(first, second), self.code.new_block());
        let value = self.code.block_param(next, result);
        self.either(wide, |this, wide| {
            let value = at_width(this, if wide { Type::I128 } else { Type::I64 });
            this.code.jump_with(next, &[value]);
        });
        self.code.switch_to(next);
        self.bounded(value, bounds, scale)
    }

    pub(super) fn is_outside(&mut self, number: Number, (low, high): (i128, i128)) -> Value {
        match (number.min >= low, number.max <= high) {
            (true, _) => self.compare_with(number, Comparison::Greater, high),
            (_, true) => self.compare_with(number, Comparison::Less, low),
            _ => {
                let ty = self.code.ty(number.value);
                let [start, span] = [low, high.wrapping_sub(low)].map(|bound| self.code.bits(ty, bound as u128));
                let distance = self.code.sub(number.value, start);
                self.code.compare(Condition::UGt, distance, span)
            }
        }
    }

    pub(super) fn compare_with(&mut self, number: Number, comparison: Comparison, integer: i128) -> Value {
        let other = self.exactly(integer, number.scale);
        self.compare_aligned(number, comparison, other)
    }

    pub(super) fn compare_aligned(&mut self, a: Number, comparison: Comparison, b: Number) -> Value {
        let possible = [(a.min < b.max, -1), (a.min <= b.max && b.min <= a.max, 0), (a.max > b.min, 1)];
        let mut outcomes =
            possible.iter().filter(|(possible, _)| *possible).map(|(_, sign)| comparison.holds(sign.cmp(&0)));
        let first = outcomes.next().unwrap_or(false);
        if outcomes.all(|outcome| outcome == first) {
            return self.truth(first);
        }
        let [left, right] = [a, b].map(|number| self.as_type(number, type_for(a.min.min(b.min), a.max.max(b.max))));
        self.code.compare(signed_condition(comparison), left, right)
    }
}

pub(super) fn signed_condition(comparison: Comparison) -> Condition {
    match comparison {
        Comparison::Equal => Condition::Eq,
        Comparison::NotEqual => Condition::Ne,
        Comparison::Less => Condition::SLt,
        Comparison::LessOrEqual => Condition::SLe,
        Comparison::Greater => Condition::SGt,
        Comparison::GreaterOrEqual => Condition::SGe,
    }
}
