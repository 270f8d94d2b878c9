//! Evaluates the expressions that 128 bits cannot hold: powers, nested quotients, floats and functions.
//!
//! An expression is a list of [`Step`]s in postfix order, and its operands are slots filled by generated code.

use dashu_base::BitTest;

use super::decimal::{Decimal, power_of_ten};
use super::{Function, estimate, function, put, small};
use crate::text;

/// The size of an operand.
pub const SLOT: usize = 16;

crate::coded! {
    Rounding { Truncation, NearestAwayFromZero, NearestEven, NearestTowardZero, AwayFromZero, TowardGreater, TowardLesser }
}

crate::coded! {
    Outcome {
        Fits,
        /// The result has lost its high digits.
        Overflow,
        /// A power with no value. There is no result.
        Undefined,
        DivisionByZero,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Pushes the next operand, with this scale.
    Fixed(i16),
    /// Pushes the next operand, whose scale is the one after it.
    Scaled,
    /// Pushes the next operand, the bits of an `f64` that a COMP-1 item held, or a COMP-2.
    Float {
        single: bool,
    },
    Negate,
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    /// With its number of arguments.
    Call(Function, u16),
    /// The remaining steps end an expression. The result replaces the first operand.
    ToFixed {
        digits: u8,
        scale: i8,
        rounding: Rounding,
    },
    ToFloat,
    ToSign,
    /// Writes the result as DISPLAY shows a function's value, or only its digits, and gives the length.
    ToText {
        point: u8,
        digits_only: bool,
    },
}

impl Step {
    pub fn code(self) -> [u8; 4] {
        match self {
            Self::Fixed(scale) => [0, 0, scale as u8, (scale >> 8) as u8],
            Self::Scaled => [1, 0, 0, 0],
            Self::Float { single } => [2, single.into(), 0, 0],
            Self::Negate => [3, 0, 0, 0],
            Self::Add => [4, 0, 0, 0],
            Self::Subtract => [5, 0, 0, 0],
            Self::Multiply => [6, 0, 0, 0],
            Self::Divide => [7, 0, 0, 0],
            Self::Power => [8, 0, 0, 0],
            Self::Call(function, count) => [9, function as u8, count as u8, (count >> 8) as u8],
            Self::ToFixed { digits, scale, rounding } => [10, digits, scale as u8, rounding as u8],
            Self::ToFloat => [11, 0, 0, 0],
            Self::ToSign => [12, 0, 0, 0],
            Self::ToText { point, digits_only } => [13, point, digits_only.into(), 0],
        }
    }

    #[inline]
    fn from_code(&[kind, a, b, c]: &[u8; 4]) -> Self {
        match kind {
            0 => Self::Fixed(i16::from_le_bytes([b, c])),
            1 => Self::Scaled,
            2 => Self::Float { single: a != 0 },
            3 => Self::Negate,
            4 => Self::Add,
            5 => Self::Subtract,
            6 => Self::Multiply,
            7 => Self::Divide,
            8 => Self::Power,
            9 => Self::Call(Function::from_code(a.into()), u16::from_le_bytes([b, c])),
            10 => Self::ToFixed { digits: a, scale: b as i8, rounding: Rounding::from_code(c.into()) },
            11 => Self::ToFloat,
            12 => Self::ToSign,
            _ => Self::ToText { point: a, digits_only: b != 0 },
        }
    }
}

/// Returns an [`Outcome`]. `out` is only for [`Step::ToText`].
pub(crate) fn evaluate(steps: &[u8], operands: &mut [u8], out: &mut [u8]) -> i64 {
    let steps = steps.as_chunks().0.iter().map(Step::from_code);
    let values = operands.as_chunks::<SLOT>().0.iter().map(|&slot| i128::from_le_bytes(slot));
    let quick = small::decide(steps.clone(), values.clone());
    let estimated =
        quick.or_else(|| estimate::decide(steps.clone(), values.clone())).map(|result| (result, Outcome::Fits));
    let (result, outcome) =
        estimated.unwrap_or_else(|| exactly(steps, values, out).unwrap_or_else(|failure| (0, failure)));
    put(result, operands);
    outcome as i64
}

fn exactly(
    steps: impl Iterator<Item = Step>,
    mut operands: impl Iterator<Item = i128>,
    out: &mut [u8],
) -> Result<(i128, Outcome), Outcome> {
    let mut stack: Vec<Decimal> = Vec::with_capacity(8);
    for step in steps {
        let mut operand = || operands.next().unwrap_or(0);
        let (taken, result) = match (step, &stack[..]) {
            (Step::Fixed(scale), _) => (0, Decimal::new(operand(), scale.into())),
            (Step::Scaled, _) => (0, Decimal::new(operand(), operand() as i64)),
            (Step::Float { single }, _) => (0, Decimal::from_float(f64::from_bits(operand() as u64), single)),
            (Step::Negate, [.., top]) => (1, top.negated()),
            (Step::Add, [.., left, right]) => (2, left.add(right)),
            (Step::Subtract, [.., left, right]) => (2, left.subtract(right)),
            (Step::Multiply, [.., left, right]) => (2, left.multiply(right)),
            (Step::Divide, [.., left, right]) => (2, left.divide(right).ok_or(Outcome::DivisionByZero)?),
            (Step::Power, [.., left, right]) => (2, left.power(right).ok_or(Outcome::Undefined)?),
            (Step::Call(function, count), _) => {
                let arguments = &stack[stack.len() - usize::from(count)..];
                (arguments.len(), function::apply(function, arguments).unwrap_or_else(|| 0.into()))
            }
            (Step::ToFixed { digits, scale, rounding }, [.., top]) => {
                let whole = top.at_scale(scale.into(), rounding);
                let kept = &whole % power_of_ten(digits.into());
                let outcome = if kept == whole { Outcome::Fits } else { Outcome::Overflow };
                return Ok((kept.try_into().unwrap_or(0), outcome));
            }
            (Step::ToFloat, [.., top]) => {
                let value = Some(top.to_f64()).filter(|value| value.is_finite()).ok_or(Outcome::Undefined)?;
                return Ok((value.to_bits().into(), Outcome::Fits));
            }
            (Step::ToSign, [.., top]) => return Ok((top.sign() as i128, Outcome::Fits)),
            (Step::ToText { point, digits_only }, [.., top]) => {
                return Ok((text::put(&show(top.clone().trimmed(), point, digits_only), out) as i128, Outcome::Fits));
            }
            _ => break,
        };
        stack.truncate(stack.len() - taken);
        stack.push(result);
    }
    Err(Outcome::Undefined)
}

/// GnuCOBOL keeps a function's value in the first of three kinds of field that can hold it.
fn show(value: Decimal, point: u8, digits_only: bool) -> Vec<u8> {
    let value = Decimal::new(value.at_scale(value.scale.max(0), Rounding::Truncation), value.scale.max(0));
    let (magnitude, scale, negative) = (value.magnitude(), value.scale as usize, value.sign().is_lt());
    let width = match magnitude.bit_len() + usize::from(negative) {
        ..=32 if scale < 10 => 9,
        ..=64 if scale < 19 => 20,
        // Its estimate of the digit count, from the bit count, can be one too high.
        _ => scale.max((magnitude.bit_len() as f64 * std::f64::consts::LOG10_2) as usize + 1),
    };
    let mut shown = format!("{magnitude:0width$}").into_bytes();
    if !digits_only {
        shown.splice(shown.len() - scale..shown.len() - scale, (scale > 0).then_some(point));
        shown.splice(..0, negative.then_some(b'-'));
    }
    shown
}
