//! The first try at an expression. Its pictures allowed huge values, but the real ones nearly always fit 64 bits.

use super::{POWERS, Rounding, Step, function};

const DEPTH: usize = 8;
/// A quotient is used only if it is exact within this many decimals.
const QUOTIENT_DECIMALS: i32 = 6;

/// A mantissa and its scale.
type Small = (i64, i32);

fn power(exponent: i32) -> Option<i64> {
    Some(*POWERS[..19].get(usize::try_from(exponent).ok()?)? as i64)
}

fn aligned((a, a_scale): Small, (b, b_scale): Small) -> Option<(i64, i64, i32)> {
    let scale = a_scale.max(b_scale);
    Some((a.checked_mul(power(scale - a_scale)?)?, b.checked_mul(power(scale - b_scale)?)?, scale))
}

/// The result of the expression, if every step of it is exact in 64 bits and it fits.
#[inline]
pub(super) fn decide(steps: impl Iterator<Item = Step>, mut operands: impl Iterator<Item = i128>) -> Option<i128> {
    let (mut stack, mut depth) = ([(0, 0); DEPTH], 0);
    let mut operand = || i64::try_from(operands.next()?).ok();
    for step in steps {
        let (taken, result): (usize, Small) = match (step, &stack[..depth]) {
            (Step::Fixed(scale), _) => (0, (operand()?, scale.into())),
            (Step::Scaled, _) => (0, (operand()?, operand()? as i32)),
            (Step::Add | Step::Subtract, &[.., left, right]) => {
                let (a, b, scale) = aligned(left, right)?;
                (2, (if step == Step::Add { a.checked_add(b) } else { a.checked_sub(b) }?, scale))
            }
            (Step::Multiply, &[.., (a, a_scale), (b, b_scale)]) => {
                (2, (a.checked_mul(b)?, a_scale.checked_add(b_scale)?))
            }
            (Step::Divide, &[.., (a, a_scale), (b, b_scale)]) => {
                let dividend =
                    a.checked_mul(power(QUOTIENT_DECIMALS)?).filter(|dividend| dividend.checked_rem(b) == Some(0))?;
                let scale = a_scale + QUOTIENT_DECIMALS - b_scale;
                (2, (dividend / b, Some(scale).filter(|&scale| scale < 30)?))
            }
            (Step::Call(name, 1), &[.., (integer, 0)]) => (1, (function::calendar(name)?(integer).unwrap_or(0), 0)),
            (Step::ToSign, &[(value, _)]) => return Some(value.signum().into()),
            (Step::ToFixed { digits, scale, rounding }, &[(value, has)]) => {
                let stored = match (i32::from(scale) - has, rounding) {
                    (more @ 0.., _) => i128::from(value) * i128::from(power(more)?),
                    (fewer, Rounding::Truncation) => (value / power(-fewer)?).into(),
                    (fewer, Rounding::NearestAwayFromZero) => {
                        let unit = power(-fewer)?;
                        (value.checked_add(value.signum() * (unit / 2))? / unit).into()
                    }
                    _ => return None,
                };
                return (stored.abs() < POWERS[usize::from(digits)]).then_some(stored);
            }
            _ => return None,
        };
        *stack.get_mut(depth - taken)? = result;
        depth = depth - taken + 1;
    }
    None
}
