//! Arithmetic on constants, giving exactly what the running program would. `None` means it must be left until then.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{Double, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};

use super::tree::Operator;
use super::types::{Precision, Type, TypeKind, Types};

/// Evaluates `$body` with `$format` naming the format of this precision.
macro_rules! in_format {
    ($precision:expr, $format:ident => $body:expr) => {
        match $precision {
            Precision::Float => {
                type $format = Single;
                $body
            }
            Precision::Double => {
                type $format = Double;
                $body
            }
            Precision::LongDouble => {
                type $format = X87DoubleExtended;
                $body
            }
        }
    };
}

/// Which floating-point operations on constants are done now. The others raise their exceptions at run time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Folding {
    /// The language requires a constant.
    All,
    /// All but the invalid ones, division by zero and overflow, as with gcc.
    Finite,
    /// Under `FENV_ACCESS`: those that no rounding mode affects, and that raise nothing.
    Exact,
}

impl Folding {
    fn accept<T>(self, result: StatusAnd<T>) -> Option<T> {
        let deferred = match self {
            Self::All => Status::OK,
            Self::Finite => Status::INVALID_OP | Status::DIV_BY_ZERO | Status::OVERFLOW,
            Self::Exact => Status::all(),
        };
        (!result.status.intersects(deferred)).then_some(result.value)
    }
}

/// Cuts an integer to its type's width, and extends it again.
#[inline]
pub fn wrap(types: &Types, value: u128, ty: Type) -> u128 {
    let unused = 128 - types.width(ty);
    if types.is_signed(ty) { ((value << unused) as i128 >> unused) as u128 } else { value << unused >> unused }
}

pub fn is_true(types: &Types, value: u128, ty: Type) -> bool {
    match types.kind(ty) {
        TypeKind::Floating(precision) => in_format!(precision, F => !F::from_bits(value).is_zero()),
        _ => value != 0,
    }
}

pub fn parse_floating(digits: &str, precision: Precision) -> u128 {
    let quick = match precision {
        Precision::Float => digits.parse::<f32>().ok().map(|value| value.to_bits().into()),
        Precision::Double => digits.parse::<f64>().ok().map(|value| value.to_bits().into()),
        Precision::LongDouble => None,
    };
    quick.unwrap_or_else(|| in_format!(precision, F => digits.parse::<F>().map_or(0, F::to_bits)))
}

pub fn infinity(precision: Precision) -> u128 {
    in_format!(precision, F => F::INFINITY.to_bits())
}

pub fn least_normal(precision: Precision) -> u128 {
    in_format!(precision, F => F::smallest_normalized().to_bits())
}

pub fn get_largest(precision: Precision) -> u128 {
    in_format!(precision, F => F::largest().to_bits())
}

pub fn get_epsilon(precision: Precision) -> u128 {
    in_format!(precision, F => F::from_u128(1).value.scalbn(1 - F::PRECISION as i32).to_bits())
}

pub fn nan(precision: Precision, quiet: bool, payload: u128) -> u128 {
    in_format!(precision, F => if quiet { F::qnan(Some(payload)) } else { F::snan(Some(payload)) }.to_bits())
}

pub fn sign_bit(precision: Precision) -> u128 {
    in_format!(precision, F => 1 << (F::BITS - 1))
}

pub fn convert(types: &Types, value: u128, from: Type, to: Type, folding: Folding) -> Option<u128> {
    // gcc folds a conversion that is out of range too, and saturates it.
    let folding = if folding == Folding::Finite { Folding::All } else { folding };
    Some(match (types.kind(from), types.kind(to)) {
        _ if types.is_bool(to) => is_true(types, value, from).into(),
        (TypeKind::Floating(from), TypeKind::Floating(to)) => in_format!(from, From => in_format!(to, To => {
            folding.accept(FloatConvert::<To>::convert(From::from_bits(value), &mut false))?.to_bits()
        })),
        (TypeKind::Floating(precision), _) => in_format!(precision, F => {
            let (value, width) = (F::from_bits(value), types.width(to) as usize);
            let result = match types.is_signed(to) {
                true => value.to_i128_r(width, Round::TowardZero, &mut false).map(i128::cast_unsigned),
                false => value.to_u128_r(width, Round::TowardZero, &mut false),
            };
            // Dropping a fraction need not raise the inexact exception (C17 F.4).
            folding.accept((result.status - Status::INEXACT).and(result.value))?
        }),
        (_, TypeKind::Floating(precision)) => in_format!(precision, F => {
            folding.accept(if types.is_signed(from) { F::from_i128(value as i128) } else { F::from_u128(value) })?.to_bits()
        }),
        (_, TypeKind::Integer(_) | TypeKind::Enum(_) | TypeKind::Pointer(_)) => wrap(types, value, to),
        _ => return None,
    })
}

pub fn negate(types: &Types, value: u128, ty: Type) -> u128 {
    match types.kind(ty) {
        TypeKind::Floating(precision) => value ^ sign_bit(precision),
        _ => wrap(types, value.wrapping_neg(), ty),
    }
}

/// `ty` is the operands' type. The NaN of an invalid operation is gcc's, whose sign differs from the processor's.
pub fn binary(types: &Types, operator: Operator, a: u128, b: u128, ty: Type, folding: Folding) -> Option<u128> {
    use Operator::*;
    if let TypeKind::Floating(precision) = types.kind(ty) {
        return in_format!(precision, F => floating(operator, F::from_bits(a), F::from_bits(b), folding));
    }
    let signed = types.is_signed(ty);
    let (x, y) = (a as i128, b as i128);
    let result = match operator {
        Add => a.wrapping_add(b),
        Subtract => a.wrapping_sub(b),
        Multiply => a.wrapping_mul(b),
        Divide | Remainder if b == 0 => return None,
        Divide if signed => x.wrapping_div(y) as u128,
        Divide => a / b,
        Remainder if signed => x.wrapping_rem(y) as u128,
        Remainder => a % b,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        ShiftLeft => a.unbounded_shl(b.min(128) as u32),
        ShiftRight if signed => x.unbounded_shr(b.min(128) as u32) as u128,
        ShiftRight => a.unbounded_shr(b.min(128) as u32),
        _ => return Some(holds(operator, Some(if signed { x.cmp(&y) } else { a.cmp(&b) })).into()),
    };
    Some(wrap(types, result, ty))
}

fn floating<F: Float>(operator: Operator, a: F, b: F, folding: Folding) -> Option<u128> {
    let result = match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        _ if folding == Folding::Exact && (a.is_nan() || b.is_nan()) => return None,
        _ => return Some(holds(operator, a.partial_cmp(&b)).into()),
    };
    // An exact sum of zero takes its sign from the rounding mode.
    let is_zero_sum = matches!(operator, Operator::Add | Operator::Subtract) && result.value.is_zero();
    folding.accept(result).filter(|_| folding != Folding::Exact || !is_zero_sum).map(F::to_bits)
}

fn holds(comparison: Operator, order: Option<Ordering>) -> bool {
    order.map_or(comparison == Operator::NotEqual, |order| match comparison {
        Operator::Equal => order.is_eq(),
        Operator::NotEqual => order.is_ne(),
        Operator::Less => order.is_lt(),
        Operator::LessEqual => order.is_le(),
        Operator::Greater => order.is_gt(),
        _ => order.is_ge(),
    })
}
