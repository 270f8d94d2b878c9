//! IEEE 754 arithmetic in integers, with RISC-V's rounding modes, flags and canonical NaN.
//!
//! This is the definition; the host's floating point is a short cut where it gives the same bits.
//! Every operation forms an exact result, or one whose lowest bit stands for all that was dropped, and rounds once.

use std::cmp::Ordering;

pub const INEXACT: u8 = 1;
pub const UNDERFLOW: u8 = 2;
pub const OVERFLOW: u8 = 4;
pub const DIVIDE_BY_ZERO: u8 = 8;
pub const INVALID: u8 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    TowardZero,
    Down,
    Up,
    NearestAway,
}

impl Rounding {
    pub fn from_bits(bits: u8) -> Option<Self> {
        [Self::NearestEven, Self::TowardZero, Self::Down, Self::Up, Self::NearestAway].get(usize::from(bits)).copied()
    }

    /// `magnitude / 2^shift` rounded, and whether that was inexact.
    fn shift_right(self, negative: bool, magnitude: u128, shift: i32) -> (u128, bool) {
        if shift <= 0 {
            return (magnitude << -shift, false);
        }
        // Two bits decide: the half, and whether anything lies below it.
        let extended = if shift == 1 { magnitude << 1 } else { shift_sticky(magnitude, shift - 2) };
        let (kept, rest) = (extended >> 2, extended & 3);
        let increment = match self {
            Self::NearestEven => rest == 3 || rest == 2 && kept & 1 == 1,
            Self::NearestAway => rest >= 2,
            Self::TowardZero => false,
            Self::Down => negative && rest != 0,
            Self::Up => !negative && rest != 0,
        };
        (kept + u128::from(increment), rest != 0)
    }
}

fn shift_sticky(value: u128, shift: i32) -> u128 {
    if shift >= 128 { u128::from(value != 0) } else { value >> shift | u128::from(value & ((1 << shift) - 1) != 0) }
}

/// An interchange format, by the widths of its fields.
#[derive(Clone, Copy)]
pub struct Precision {
    exponent_bits: i32,
    fraction_bits: i32,
}

pub const SINGLE: Precision = Precision { exponent_bits: 8, fraction_bits: 23 };
pub const DOUBLE: Precision = Precision { exponent_bits: 11, fraction_bits: 52 };

/// `magnitude * 2^exponent`, with a sign.
#[derive(Clone, Copy)]
struct Finite {
    negative: bool,
    magnitude: u128,
    exponent: i32,
}

impl Finite {
    /// The same nonzero value with its leading one at `bit`.
    fn aligned(self, bit: u32) -> Self {
        let shift = bit - self.magnitude.ilog2();
        Self { magnitude: self.magnitude << shift, exponent: self.exponent - shift as i32, ..self }
    }
}

#[derive(Clone, Copy)]
enum Value {
    Finite(Finite),
    Infinite { negative: bool },
    Nan,
}

impl Precision {
    pub const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    const fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }

    pub const fn nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction_bits - 1)
    }

    /// The exponent of a subnormal's lowest bit.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits
    }

    pub fn is_nan(self, bits: u64) -> bool {
        bits & !self.sign() > self.infinity()
    }

    fn is_signalling(self, bits: u64) -> bool {
        self.is_nan(bits) && bits & self.nan() != self.nan()
    }

    /// The mask that `fclass` returns.
    pub fn classify(self, bits: u64) -> u64 {
        let magnitude = bits & !self.sign();
        let rank = match magnitude {
            _ if self.is_nan(bits) => return if self.is_signalling(bits) { 1 << 8 } else { 1 << 9 },
            0 => 0,
            _ if magnitude >> self.fraction_bits == 0 => 1,
            _ if magnitude < self.infinity() => 2,
            _ => 3,
        };
        if bits == magnitude { 16 << rank } else { 8 >> rank }
    }

    /// Orders numbers, with -0 just below +0.
    fn key(self, bits: u64) -> i64 {
        if bits & self.sign() == 0 { bits as i64 } else { !((bits ^ self.sign()) as i64) }
    }
}

/// One operation's format and rounding mode, and the flags it raises.
pub struct Unit {
    pub precision: Precision,
    pub rounding: Rounding,
    pub flags: u8,
}

impl Unit {
    pub fn add(&mut self, left: u64, right: u64) -> u64 {
        let (left, right) = (self.unpack(left), self.unpack(right));
        let sum = self.sum(left, right);
        self.pack(sum)
    }

    pub fn subtract(&mut self, left: u64, right: u64) -> u64 {
        self.add(left, right ^ self.precision.sign())
    }

    pub fn multiply(&mut self, left: u64, right: u64) -> u64 {
        let product = self.product(left, right);
        self.pack(product)
    }

    pub fn multiply_add(&mut self, left: u64, right: u64, addend: u64) -> u64 {
        let (product, addend) = (self.product(left, right), self.unpack(addend));
        let sum = self.sum(product, addend);
        self.pack(sum)
    }

    pub fn divide(&mut self, left: u64, right: u64) -> u64 {
        let negative = (left ^ right) & self.precision.sign() != 0;
        let quotient = match (self.unpack(left), self.unpack(right)) {
            (Value::Nan, _) | (_, Value::Nan) => Value::Nan,
            (Value::Infinite { .. }, Value::Infinite { .. }) => self.invalid(),
            (Value::Infinite { .. }, _) => Value::Infinite { negative },
            (_, Value::Infinite { .. }) => zero(negative),
            (Value::Finite(left), Value::Finite(right)) => match (left.magnitude, right.magnitude) {
                (0, 0) => self.invalid(),
                (0, _) => zero(negative),
                (_, 0) => {
                    self.flags |= DIVIDE_BY_ZERO;
                    Value::Infinite { negative }
                }
                (_, divisor) => {
                    let left = left.aligned(124);
                    let magnitude = (left.magnitude / divisor) | u128::from(left.magnitude % divisor != 0);
                    Value::Finite(Finite { negative, magnitude, exponent: left.exponent - right.exponent })
                }
            },
        };
        self.pack(quotient)
    }

    pub fn square_root(&mut self, bits: u64) -> u64 {
        let root = match self.unpack(bits) {
            Value::Finite(value) if value.magnitude != 0 && !value.negative => {
                let odd = value.aligned(124).exponent & 1;
                let value = value.aligned(124 + odd as u32);
                let root = value.magnitude.isqrt();
                let magnitude = root | u128::from(root * root != value.magnitude);
                Value::Finite(Finite { negative: false, magnitude, exponent: value.exponent / 2 })
            }
            Value::Finite(Finite { magnitude: 1.., .. }) | Value::Infinite { negative: true } => self.invalid(),
            unchanged => unchanged,
        };
        self.pack(root)
    }

    pub fn convert(&mut self, bits: u64, from: Precision) -> u64 {
        let to = std::mem::replace(&mut self.precision, from);
        let value = self.unpack(bits);
        self.precision = to;
        self.pack(value)
    }

    pub fn float_of(&mut self, integer: i128) -> u64 {
        self.pack(Value::Finite(Finite { negative: integer < 0, magnitude: integer.unsigned_abs(), exponent: 0 }))
    }

    /// Saturates to `least..=greatest`; a NaN gives `greatest`.
    pub fn integer_of(&mut self, bits: u64, least: i128, greatest: i128) -> i128 {
        let negative = match self.unpack(bits) {
            Value::Finite(Finite { negative, magnitude, exponent }) => {
                let (magnitude, inexact) = self.rounding.shift_right(negative, magnitude, -exponent.min(65));
                let integer = if negative { -(magnitude as i128) } else { magnitude as i128 };
                if (least..=greatest).contains(&integer) {
                    self.flags |= if inexact { INEXACT } else { 0 };
                    return integer;
                }
                negative
            }
            Value::Infinite { negative } => negative,
            Value::Nan => false,
        };
        self.flags |= INVALID;
        if negative { least } else { greatest }
    }

    /// A `quiet` comparison is invalid only for a signalling NaN.
    pub fn compare(&mut self, left: u64, right: u64, quiet: bool) -> Option<Ordering> {
        if let (Value::Nan, _) | (_, Value::Nan) = (self.unpack(left), self.unpack(right)) {
            self.flags |= if quiet { 0 } else { INVALID };
            return None;
        }
        let both_zero = (left | right) & !self.precision.sign() == 0;
        Some(if both_zero { Ordering::Equal } else { self.precision.key(left).cmp(&self.precision.key(right)) })
    }

    /// The lesser or the greater operand, preferring a number to a NaN.
    pub fn extreme(&mut self, left: u64, right: u64, wanted: Ordering) -> u64 {
        match (self.unpack(left), self.unpack(right)) {
            (Value::Nan, Value::Nan) => self.precision.nan(),
            (Value::Nan, _) => right,
            (_, Value::Nan) => left,
            _ if self.precision.key(left).cmp(&self.precision.key(right)) == wanted => left,
            _ => right,
        }
    }

    fn invalid(&mut self) -> Value {
        self.flags |= INVALID;
        Value::Nan
    }

    fn product(&mut self, left: u64, right: u64) -> Value {
        let negative = (left ^ right) & self.precision.sign() != 0;
        match (self.unpack(left), self.unpack(right)) {
            (Value::Nan, _) | (_, Value::Nan) => Value::Nan,
            (Value::Finite(left), Value::Finite(right)) => Value::Finite(Finite {
                negative,
                magnitude: left.magnitude * right.magnitude,
                exponent: left.exponent + right.exponent,
            }),
            (Value::Finite(factor), _) | (_, Value::Finite(factor)) if factor.magnitude == 0 => self.invalid(),
            _ => Value::Infinite { negative },
        }
    }

    fn sum(&mut self, left: Value, right: Value) -> Value {
        let (left, right) = match (left, right) {
            (Value::Nan, _) | (_, Value::Nan) => return Value::Nan,
            (Value::Infinite { negative }, Value::Infinite { negative: other }) if negative != other => {
                return self.invalid();
            }
            (infinite @ Value::Infinite { .. }, _) | (_, infinite @ Value::Infinite { .. }) => return infinite,
            (Value::Finite(left), Value::Finite(right)) => (left, right),
        };
        let opposite = left.negative != right.negative;
        let cancelled = zero(self.rounding == Rounding::Down);
        match (left.magnitude, right.magnitude) {
            (0, 0) if opposite => return cancelled,
            (_, 0) => return Value::Finite(left),
            (0, _) => return Value::Finite(right),
            _ => {}
        }
        let mut terms = [left.aligned(124), right.aligned(124)];
        terms.sort_by_key(|term| (term.exponent, term.magnitude));
        let [small, large] = terms;
        let small = shift_sticky(small.magnitude, large.exponent - small.exponent);
        match if opposite { large.magnitude - small } else { large.magnitude + small } {
            0 => cancelled,
            magnitude => Value::Finite(Finite { magnitude, ..large }),
        }
    }

    fn unpack(&mut self, bits: u64) -> Value {
        let precision = self.precision;
        if precision.is_nan(bits) {
            return if precision.is_signalling(bits) { self.invalid() } else { Value::Nan };
        }
        let (negative, unsigned) = (bits & precision.sign() != 0, bits & !precision.sign());
        if unsigned == precision.infinity() {
            return Value::Infinite { negative };
        }
        // Taking one from a normal number's exponent field leaves its implicit bit in place.
        let steps = (unsigned >> precision.fraction_bits).saturating_sub(1);
        let magnitude = (unsigned - (steps << precision.fraction_bits)).into();
        Value::Finite(Finite { negative, magnitude, exponent: precision.least_exponent() + steps as i32 })
    }

    fn pack(&mut self, value: Value) -> u64 {
        let precision = self.precision;
        let sign = |negative| if negative { precision.sign() } else { 0 };
        let Finite { negative, magnitude, exponent } = match value {
            Value::Nan => return precision.nan(),
            Value::Infinite { negative } => return sign(negative) | precision.infinity(),
            Value::Finite(finite) if finite.magnitude == 0 => return sign(finite.negative),
            Value::Finite(finite) => finite,
        };
        let least = precision.least_exponent();
        let unbounded = exponent + magnitude.ilog2() as i32 - precision.fraction_bits;
        let lowest_bit = unbounded.max(least);
        let (rounded, inexact) = self.rounding.shift_right(negative, magnitude, lowest_bit - exponent);
        if inexact {
            // Tininess is detected after rounding, as if the exponent had no bound.
            let (wide, _) = self.rounding.shift_right(negative, magnitude, unbounded - exponent);
            let tiny = unbounded + ((wide >> (precision.fraction_bits + 1)) as i32) < least;
            self.flags |= if tiny { INEXACT | UNDERFLOW } else { INEXACT };
        }
        let bits = (((lowest_bit - least) as u128) << precision.fraction_bits) + rounded;
        if bits < precision.infinity().into() {
            return sign(negative) | bits as u64;
        }
        self.flags |= OVERFLOW | INEXACT;
        let inward = if negative { Rounding::Up } else { Rounding::Down };
        let stays_finite = self.rounding == Rounding::TowardZero || self.rounding == inward;
        sign(negative) | (precision.infinity() - u64::from(stays_finite))
    }
}

fn zero(negative: bool) -> Value {
    Value::Finite(Finite { negative, magnitude: 0, exponent: 0 })
}
