//! Exact decimal numbers of any size.

use std::cmp::Ordering;

use dashu_base::{BitTest, DivRem, Sign, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::{POWERS, Rounding, series};

/// The decimals that a quotient keeps beyond those its operands give it, as in GnuCOBOL.
const QUOTIENT_DECIMALS: i64 = 38;
/// A power that would take more bits than this is rounded.
const EXACT_POWER_BITS: u64 = 1 << 20;

/// `mantissa` over 10 to the power of `scale`.
#[derive(Clone, Debug)]
pub(super) struct Decimal {
    pub mantissa: IBig,
    pub scale: i64,
}

pub(super) fn power_of_ten(exponent: i64) -> IBig {
    POWERS.get(exponent as usize).map_or_else(|| IBig::from(10).pow(exponent as usize), |&power| power.into())
}

impl From<i64> for Decimal {
    fn from(integer: i64) -> Self {
        Self::new(integer, 0)
    }
}

impl Decimal {
    pub fn new(mantissa: impl Into<IBig>, scale: i64) -> Self {
        Self { mantissa: mantissa.into(), scale }
    }

    /// The shortest decimal that reads back as the float, which with `single` is an `f32`. An infinity counts as a
    /// number beyond every float, and a NaN as zero.
    pub fn from_float(value: f64, single: bool) -> Self {
        if value.is_infinite() {
            return Self::new(value.signum() as i64, -i64::from(f64::MAX_10_EXP + 1));
        }
        let text = if single { format!("{:e}", value as f32) } else { format!("{value:e}") };
        let (digits, exponent) = text.split_once('e').unwrap_or(("0", "0"));
        let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
        Self::new(digits.replace('.', "").parse::<i64>().unwrap_or(0), decimals - exponent.parse().unwrap_or(0))
    }

    pub fn to_f64(&self) -> f64 {
        format!("{}e{}", self.mantissa, -self.scale).parse().unwrap_or(0.0)
    }

    pub fn sign(&self) -> Ordering {
        self.mantissa.cmp(&IBig::ZERO)
    }

    /// The mantissa that the number has at another scale.
    pub fn at_scale(&self, scale: i64, rounding: Rounding) -> IBig {
        if scale >= self.scale {
            return &self.mantissa * power_of_ten(scale - self.scale);
        }
        let unit = power_of_ten(self.scale - scale);
        let (quotient, remainder) = (&self.mantissa).div_rem(&unit);
        let negative = self.mantissa.sign() == Sign::Negative;
        let half = || IBig::from((&remainder).unsigned_abs() << 1).cmp(&unit);
        let away = !remainder.is_zero()
            && match rounding {
                Rounding::Truncation => false,
                Rounding::NearestAwayFromZero => half().is_ge(),
                Rounding::NearestTowardZero => half().is_gt(),
                Rounding::NearestEven => half().is_gt() || half().is_eq() && quotient.bit(0),
                Rounding::AwayFromZero => true,
                Rounding::TowardGreater => !negative,
                Rounding::TowardLesser => negative,
            };
        quotient + if negative { -i8::from(away) } else { i8::from(away) }
    }

    pub fn integer(&self, rounding: Rounding) -> Self {
        Self::new(self.at_scale(0, rounding), 0)
    }

    pub fn to_i64(&self) -> Option<i64> {
        self.at_scale(0, Rounding::Truncation).try_into().ok()
    }

    /// The same number without zeros at the end of its decimals.
    pub fn trimmed(mut self) -> Self {
        for step in [16, 4, 1] {
            while self.scale >= step && (&self.mantissa % POWERS[step as usize] as i64) == 0 {
                self = Self::new(self.mantissa / POWERS[step as usize] as i64, self.scale - step);
            }
        }
        self
    }

    pub fn negated(&self) -> Self {
        Self::new(-&self.mantissa, self.scale)
    }

    pub fn abs(&self) -> Self {
        Self::new((&self.mantissa).unsigned_abs(), self.scale)
    }

    pub fn add(&self, other: &Self) -> Self {
        let scale = self.scale.max(other.scale);
        Self::new(self.at_scale(scale, Rounding::Truncation) + other.at_scale(scale, Rounding::Truncation), scale)
    }

    pub fn subtract(&self, other: &Self) -> Self {
        self.add(&other.negated())
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        self.subtract(other).sign()
    }

    pub fn multiply(&self, other: &Self) -> Self {
        Self::new(&self.mantissa * &other.mantissa, self.scale + other.scale)
    }

    pub fn divide(&self, other: &Self) -> Option<Self> {
        let scale = (self.scale - other.scale).max(0) + QUOTIENT_DECIMALS;
        let dividend = self.at_scale(scale + other.scale, Rounding::Truncation);
        (!other.mantissa.is_zero()).then(|| Self::new(dividend / &other.mantissa, scale))
    }

    /// `None` where the standard calls for a size error.
    pub fn power(&self, exponent: &Self) -> Option<Self> {
        let (base, exponent) = (self.clone().trimmed(), exponent.clone().trimmed());
        if base.mantissa.is_zero() {
            return exponent.sign().is_gt().then_some(base);
        }
        let whole = exponent.to_i64().filter(|_| exponent.scale <= 0);
        let bits = base.mantissa.bit_len() as u64 + 4 * base.scale.unsigned_abs();
        if let Some(count) = whole.filter(|count| count.unsigned_abs().saturating_mul(bits) <= EXACT_POWER_BITS) {
            let power = Self::new(base.mantissa.pow(count.unsigned_abs() as usize), base.scale * count.abs());
            return if count < 0 { Self::from(1).divide(&power) } else { Some(power) };
        }
        let magnitude = series::power(&base.abs(), &exponent)?;
        match (base.sign(), whole) {
            (Ordering::Less, None) => None,
            (Ordering::Less, Some(count)) if count % 2 != 0 => Some(magnitude.negated()),
            _ => Some(magnitude),
        }
    }

    pub fn magnitude(&self) -> UBig {
        (&self.mantissa).unsigned_abs()
    }
}
