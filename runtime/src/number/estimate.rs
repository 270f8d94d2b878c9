//! A quick way round exact arithmetic: evaluate to about 31 digits, keeping a bound on the error, and answer only
//! if every value within that bound gives the same stored result. Otherwise the exact evaluation runs.

use std::sync::LazyLock;

use super::{Function, POWERS, Rounding, Step};

/// Generous bounds on the relative error of one operation here, and of an `f64` function of the C library.
const EPSILON: f64 = 1e-30;
const FLOAT_EPSILON: f64 = 1e-15;
/// What exact evaluation may cut from a quotient or a function's value.
const CUT: f64 = 1e-36;
const DEPTH: usize = 12;

/// The true value is within `error` of `high + low`.
#[derive(Clone, Copy, Default)]
struct Ball {
    high: f64,
    low: f64,
    error: f64,
}

/// A sum and its rounding error.
#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let part = sum - a;
    (sum, (a - (sum - part)) + (b - part))
}

/// A product and its rounding error, by Dekker's splitting: x86-64's baseline has no fused multiply-add.
#[inline]
fn two_product(a: f64, b: f64) -> (f64, f64) {
    let split = |x: f64| {
        let spread = x * 134_217_729.0;
        let high = spread - (spread - x);
        (high, x - high)
    };
    let (product, (a_high, a_low), (b_high, b_low)) = (a * b, split(a), split(b));
    (product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low)
}

impl Ball {
    #[inline]
    fn new(high: f64, low: f64, error: f64) -> Self {
        let (high, low) = two_sum(high, low);
        // The last term covers underflow.
        Self { high, low, error: error * (1.0 + FLOAT_EPSILON) + high.abs() * EPSILON + 1e-290 }
    }

    #[inline]
    fn integer(value: i128) -> Self {
        match i64::try_from(value) {
            Ok(small) if small.unsigned_abs() < 1 << 53 => Self { high: small as f64, low: 0.0, error: 0.0 },
            Ok(large) => Self::new((large & !0x7ff) as f64, (large & 0x7ff) as f64, 0.0),
            Err(_) => Self::new(value as f64, (value - value as f64 as i128) as f64, 0.0),
        }
    }

    /// Times 10 to the power of `exponent`.
    #[inline]
    fn shifted(self, exponent: i128) -> Option<Self> {
        /// Each power of ten, and its reciprocal.
        static SCALES: LazyLock<Vec<[Ball; 2]>> = LazyLock::new(|| {
            let powers = POWERS.iter().map(|&power| Ball::integer(power));
            powers.filter_map(|power| Some([power, Ball::integer(1).divide(power)?])).collect()
        });
        if exponent == 0 {
            return Some(self);
        }
        Some(self.multiply(SCALES.get(usize::try_from(exponent.unsigned_abs()).ok()?)?[usize::from(exponent < 0)]))
    }

    fn negated(self) -> Self {
        Self { high: -self.high, low: -self.low, ..self }
    }

    #[inline]
    fn add(self, other: Self) -> Self {
        let (high, low) = two_sum(self.high, other.high);
        let rounding = (self.high.abs() + other.high.abs()) * EPSILON;
        Self::new(high, low + self.low + other.low, self.error + other.error + rounding)
    }

    #[inline]
    fn multiply(self, other: Self) -> Self {
        let (high, low) = two_product(self.high, other.high);
        let error = self.error * other.high.abs() + other.error * (self.high.abs() + self.error);
        Self::new(high, low + (self.high * other.low + self.low * other.high), error)
    }

    #[inline]
    fn divide(self, other: Self) -> Option<Self> {
        let high = self.high / other.high;
        let (product, rounding) = two_product(high, other.high);
        let low = ((self.high - product) - rounding + self.low - high * other.low) / other.high;
        let error = 2.0 * (self.error + high.abs() * other.error) / other.high.abs();
        (other.high.abs() > 4.0 * other.error).then(|| Self::new(high, low, error))
    }

    fn cut(self) -> Self {
        Self { error: self.error + CUT, ..self }
    }

    fn power(self, exponent: Self) -> Option<Self> {
        if self.high.abs() <= 4.0 * self.error {
            return None;
        }
        let count = exponent.high as i32;
        if exponent.error != 0.0 || f64::from(count) != exponent.high {
            return self.call(Function::Log)?.multiply(exponent).call(Function::Exp);
        }
        let Some(top) = count.unsigned_abs().checked_ilog2() else { return Some(Self::integer(1)) };
        let result = (0..top).rev().fold(self, |power, bit| {
            let square = power.multiply(power);
            if count.unsigned_abs() >> bit & 1 == 1 { square.multiply(self) } else { square }
        });
        if count < 0 { Self::integer(1).divide(result).map(Self::cut) } else { Some(result) }
    }

    fn call(self, function: Function) -> Option<Self> {
        let (x, spread) = (self.high, self.error + self.low.abs());
        let positive = x > 4.0 * spread;
        // Each function's value, and a bound on its slope nearby.
        let (value, slope) = match function {
            Function::Sqrt if positive => (x.sqrt(), 1.0 / x.sqrt()),
            Function::Log if positive => (x.ln(), 2.0 / x),
            Function::Log10 if positive => (x.log10(), 1.0 / x),
            Function::Exp if spread < 0.1 => (x.exp(), 2.0 * x.exp()),
            Function::Sin => (x.sin(), 1.0),
            Function::Cos => (x.cos(), 1.0),
            Function::Atan => (x.atan(), 1.0),
            Function::Abs => return Some(if x < 0.0 { self.negated() } else { self }),
            _ => return None,
        };
        Some(Self::new(value, 0.0, value.abs() * FLOAT_EPSILON + slope * spread).cut())
    }

    /// The integer part of a ball that is not negative, if all its values share one.
    fn floor(self) -> Option<i128> {
        let margin = (self.high < 1e30).then_some(self.error + 1e-12)?;
        let (whole, fraction) = if self.high < 4e15 {
            let whole = self.high as i64;
            (i128::from(whole), (self.high - whole as f64) + self.low)
        } else {
            let rest = (self.high - self.high.floor()) + self.low;
            (self.high as i128 + rest.floor() as i128, rest - rest.floor())
        };
        ((fraction > margin || whole == 0) && fraction < 1.0 - margin).then_some(whole)
    }
}

/// The result of the expression, if an estimate settles it and it fits.
pub(super) fn decide(steps: impl Iterator<Item = Step>, mut operands: impl Iterator<Item = i128>) -> Option<i128> {
    let (mut stack, mut depth) = ([Ball::default(); DEPTH], 0);
    for step in steps {
        let (taken, result) = match (step, &stack[..depth]) {
            (Step::Fixed(scale), _) => (0, Ball::integer(operands.next()?).shifted(-i128::from(scale))?),
            (Step::Scaled, _) => (0, Ball::integer(operands.next()?).shifted(-operands.next()?)?),
            (Step::Float { single }, _) => {
                let value = f64::from_bits(operands.next()? as u64);
                (0, Ball::new(value, 0.0, value.abs() * if single { f32::EPSILON.into() } else { f64::EPSILON }))
            }
            (Step::Negate, [.., top]) => (1, top.negated()),
            (Step::Add, [.., left, right]) => (2, left.add(*right)),
            (Step::Subtract, [.., left, right]) => (2, left.add(right.negated())),
            (Step::Multiply, [.., left, right]) => (2, left.multiply(*right)),
            (Step::Divide, [.., left, right]) => (2, left.divide(*right)?.cut()),
            (Step::Power, [.., left, right]) => (2, left.power(*right)?),
            (Step::Call(function, 1), [.., top]) => (1, top.call(function)?),
            (Step::ToSign, [top]) => return (top.high.abs() > 2.0 * top.error).then_some(top.high.signum() as i128),
            // A float is approximate anyway, so it is enough that the estimate is as good as its operands.
            (Step::ToFloat, [top]) => {
                let close = top.high.is_finite() && top.error < top.high.abs() * 1e-6;
                return close.then_some(top.high.to_bits().into());
            }
            (Step::ToFixed { digits, scale, rounding }, [top]) => {
                let magnitude = top.call(Function::Abs)?.shifted(scale.into())?;
                let whole = match rounding {
                    Rounding::Truncation => magnitude.floor()?,
                    Rounding::NearestAwayFromZero | Rounding::NearestEven | Rounding::NearestTowardZero => {
                        magnitude.add(Ball { high: 0.5, ..Ball::default() }).floor()?
                    }
                    _ => return None,
                };
                return (whole < POWERS[usize::from(digits)]).then_some(if top.high < 0.0 { -whole } else { whole });
            }
            _ => return None,
        };
        *stack.get_mut(depth - taken)? = result;
        depth = depth - taken + 1;
    }
    None
}
