//! The parts of decimal arithmetic that generated code does not do itself.
//!
//! A number travels as an `i128` in 16 bytes, scaled by a power of ten that the compiler knows.

mod decimal;
mod edit;
mod estimate;
mod expression;
mod format;
mod function;
mod parse;
mod series;
mod small;

pub use edit::{EditPicture, EditSymbol};
pub(crate) use edit::{edit, unedit};
pub(crate) use expression::evaluate;
pub use expression::{Outcome, Rounding, SLOT, Step};
pub use format::{Encoding, Format, NATIVE_SIGN_BYTES, OVERPUNCHES, is_valid};
pub(crate) use format::{decode, display, encode, is_usable, move_digits};
pub use function::Function;
pub use parse::value_of_text;
pub(crate) use parse::{from_text, parse};

pub const MAX_DIGITS: u32 = 38;

/// 10 to the power of 0 through 38.
pub const POWERS: [i128; MAX_DIGITS as usize + 1] = {
    let (mut powers, mut exponent) = ([1; MAX_DIGITS as usize + 1], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

fn join(low: i64, high: i64) -> i128 {
    i128::from(high) << 64 | i128::from(low as u64)
}

fn put(value: i128, out: &mut [u8]) {
    crate::text::put(&value.to_le_bytes(), out);
}

/// The decimal digits of `value`, lowest first and without end.
#[inline]
fn digits_of(value: u128) -> impl Iterator<Item = u8> {
    const SPLIT: u128 = POWERS[19] as u128;
    let (mut low, mut high) =
        if value < SPLIT { (value as u64, 0) } else { ((value % SPLIT) as u64, (value / SPLIT % SPLIT) as u64) };
    (1..).map(move |count| {
        let digit = (low % 10) as u8;
        low = if count == 19 { std::mem::take(&mut high) } else { low / 10 };
        digit
    })
}
