//! Roots, logarithms and trigonometry, by power series in fixed point.
//!
//! Results are rounded well short of the working precision, so that one which should be exact is.

use std::sync::LazyLock;

use dashu_base::{BitTest, SquareRoot, UnsignedAbs};
use dashu_int::IBig;

use super::Rounding;
use super::decimal::{Decimal, power_of_ten};

/// Bits after the binary point.
const BITS: usize = 256;
const DECIMALS: i64 = 37;
/// The largest argument of `exp`: the result then has about 8,700 digits.
const MAX_EXPONENT: i64 = 20_000;

static ONE: LazyLock<IBig> = LazyLock::new(|| IBig::ONE << BITS);
static LOG_2: LazyLock<IBig> = LazyLock::new(|| odd_series(&(&*ONE / 3), 1) * 2);
static LOG_10: LazyLock<IBig> = LazyLock::new(|| &*LOG_2 * 3 + odd_series(&(&*ONE / 9), 1) * 2);
static PI: LazyLock<IBig> = LazyLock::new(|| odd_series(&(&*ONE / 5), -1) * 16 - odd_series(&(&*ONE / 239), -1) * 4);

fn fixed(x: &Decimal) -> IBig {
    Decimal::new(&x.mantissa << BITS, x.scale).at_scale(0, Rounding::Truncation)
}

fn rounded(x: IBig) -> Decimal {
    Decimal::new((x * power_of_ten(DECIMALS) + (&*ONE >> 1)) >> BITS, DECIMALS).trimmed()
}

/// Towards zero, so that shrinking terms reach it.
fn times(a: &IBig, b: &IBig) -> IBig {
    let (sign, magnitude) = (a * b).into_parts();
    IBig::from_parts(sign, magnitude >> BITS)
}

fn over(a: &IBig, b: &IBig) -> IBig {
    (a << BITS) / b
}

fn root(x: IBig) -> IBig {
    (x.unsigned_abs() << BITS).sqrt().into()
}

/// x + x³/3 + x⁵/5 + ..., which is atanh; with a `sign` of -1 the terms alternate, which is atan.
fn odd_series(x: &IBig, sign: i32) -> IBig {
    let ratio = times(x, x) * sign;
    let powers =
        std::iter::successors(Some(x.clone()), |power| Some(times(power, &ratio)).filter(|next| !next.is_zero()));
    powers.zip((1u32..).step_by(2)).map(|(power, divisor)| power / divisor).sum()
}

/// 1, x, x²/2!, x³/3!, ...
fn exponential_terms(x: &IBig) -> impl Iterator<Item = IBig> {
    (1u32..).scan(ONE.clone(), move |term, count| {
        let next = times(term, x) / count;
        Some(std::mem::replace(term, next)).filter(|term| !term.is_zero())
    })
}

fn exponential(x: &IBig) -> Option<Decimal> {
    if (x >> BITS).unsigned_abs() > (MAX_EXPONENT as u64).into() {
        return (*x < IBig::ZERO).then(|| 0.into());
    }
    let tens = i64::try_from(x / &*LOG_10).ok()?;
    let rest = x - &*LOG_10 * tens;
    let Decimal { mantissa, scale } = rounded(exponential_terms(&rest).sum());
    Some(Decimal::new(mantissa, scale - tens))
}

fn logarithm(x: &Decimal) -> Option<IBig> {
    let twos = x.mantissa.bit_len();
    let fraction = (&x.mantissa << BITS) >> twos;
    let series = || odd_series(&over(&(&fraction - &*ONE), &(&fraction + &*ONE)), 1) * 2;
    x.sign().is_gt().then(|| series() + &*LOG_2 * twos - &*LOG_10 * x.scale)
}

fn sine(x: IBig) -> IBig {
    let x = x % (&*PI * 2);
    exponential_terms(&x).skip(1).step_by(2).zip([1, -1].into_iter().cycle()).map(|(term, sign)| term * sign).sum()
}

/// The angle of the point (x, y), for an x that is not negative.
fn angle(y: IBig, mut x: IBig) -> IBig {
    // Adding the hypotenuse to x halves the angle.
    for _ in 0..3 {
        x += root(times(&x, &x) + times(&y, &y));
    }
    odd_series(&over(&y, &x), -1) * 8
}

fn arc_sine(x: &Decimal) -> Option<IBig> {
    let x = fixed(x);
    let rest = &*ONE - times(&x, &x);
    (rest >= IBig::ZERO).then(|| angle(x, root(rest)))
}

pub(super) fn power(base: &Decimal, exponent: &Decimal) -> Option<Decimal> {
    exponential(&times(&logarithm(base)?, &fixed(exponent)))
}

/// `None` for an argument outside the function's domain.
pub(super) fn apply(function: super::Function, x: &Decimal) -> Option<Decimal> {
    use super::Function::*;
    let cosine = || sine(fixed(x) + &*PI / 2);
    Some(rounded(match function {
        Exp => return exponential(&fixed(x)),
        Sqrt => x.sign().is_ge().then(|| root(fixed(x)))?,
        Log => logarithm(x)?,
        Log10 => over(&logarithm(x)?, &LOG_10),
        Sin => sine(fixed(x)),
        Cos => cosine(),
        Tan => over(&sine(fixed(x)), &Some(cosine()).filter(|cosine| !cosine.is_zero())?),
        Asin => arc_sine(x)?,
        Acos => &*PI / 2 - arc_sine(x)?,
        _ => angle(fixed(x), ONE.clone()),
    }))
}
