//! The LP64D convention for RV64 (RISC-V psABI, "Procedure Calling Convention"), as gcc reads it.
//!
//! An `F80` travels as the 16 bytes of RV64's own `long double` would, in integer registers.

use smallvec::SmallVec;

use super::{Argument, Location, Part, Parts, Returned, Used, shape_of, words};
use crate::{Field, Passed, Shape, ShapeKind, Type};

pub const INTEGER_REGISTERS: u32 = 8;
const FLOAT_REGISTERS: u32 = 8;

fn is_hardware_float(ty: Type) -> bool {
    matches!(ty, Type::F32 | Type::F64)
}

/// One or two floats, or a float and an integer: what the floating-point convention passes field by field.
fn flatten(shape: &Shape) -> Option<Parts> {
    let mut parts = Parts::new();
    if flatten_into(shape, 0, &mut parts).is_none() {
        return find_float_mode(shape);
    }
    let overlaps = matches!(parts[..], [first, second] if first.offset + first.size > second.offset);
    (!overlaps && parts.iter().any(|part| part.ty.is_float())).then_some(parts)
}

/// Appends the scalars of `shape`, which lies at `offset`. `None` if one is not eligible, or there are more than two.
fn flatten_into(shape: &Shape, offset: u32, parts: &mut Parts) -> Option<()> {
    match (shape.kind, &shape.fields[..]) {
        (ShapeKind::Struct | ShapeKind::Complex, fields) if shape.size == 0 || !fields.is_empty() => {
            fields.iter().try_for_each(|(start, field)| flatten_field(field, offset.checked_add(*start)?, parts))
        }
        (ShapeKind::Array, [(_, element)]) if shape.size > 0 => {
            let element_size = Some(element.get_size() as usize).filter(|&size| size > 0)?;
            (0..u32::try_from(shape.size).ok()?).step_by(element_size).try_for_each(|start| {
                let part_count = parts.len();
                flatten_field(element, offset.checked_add(start)?, parts).filter(|()| parts.len() > part_count)
            })
        }
        _ => None,
    }
}

fn flatten_field(field: &Field, offset: u32, parts: &mut Parts) -> Option<()> {
    let ty = match *field {
        Field::Aggregate(ref shape) => return flatten_into(shape, offset, parts),
        Field::BitField { width: 0, .. } => return Some(()),
        Field::Scalar(ty) if is_hardware_float(ty) => ty,
        Field::Scalar(_) | Field::BitField { .. } if field.get_size() <= 8 => Type::I64,
        _ => return None,
    };
    (parts.len() < 2).then(|| parts.push(Part::in_register(offset, field.get_size() as u32, ty)))
}

/// gcc gives an aligned structure the machine mode of a float or complex member that fills it, and passes it by that
/// mode, whatever members of size 0 stand beside that one. A flexible array prevents this.
fn find_float_mode(shape: &Shape) -> Option<Parts> {
    let is_flexible = |inner: &Shape| inner.kind == ShapeKind::Array && inner.size == 0 && inner.fields.is_empty();
    let has_flexible_array = shape.fields.iter().filter_map(|(_, field)| field.as_aggregate()).any(is_flexible);
    let parts = match shape.kind {
        ShapeKind::Complex => {
            let mut parts = Parts::new();
            flatten_into(shape, 0, &mut parts).map(|()| parts)?
        }
        ShapeKind::Struct | ShapeKind::Array if !has_flexible_array => {
            match shape.fields.iter().map(|(_, field)| field).find(|field| field.get_size() == shape.size)? {
                Field::Scalar(ty) => SmallVec::from([Part::in_register(0, ty.bytes(), *ty)]),
                field => find_float_mode(field.as_aggregate()?)?,
            }
        }
        _ => return None,
    };
    parts.iter().all(|part| is_hardware_float(part.ty) && part.size <= shape.align).then_some(parts)
}

/// The next integer register, or else the next stack word.
fn take_word(used: &mut Used, part: Part) -> Part {
    let on_stack = used.integers == INTEGER_REGISTERS;
    *if on_stack { &mut used.stack_words } else { &mut used.integers } += 1;
    Part { location: if on_stack { Location::Stack } else { Location::Register }, ..part }
}

pub fn argument(used: &mut Used, passed: &Passed, is_named: bool) -> Argument {
    let scalar = Shape::of_scalar(passed.value_type());
    let shape = shape_of(passed).unwrap_or(&scalar);
    if let Some(parts) = flatten(shape).filter(|_| is_named) {
        let floats = parts.iter().filter(|part| part.ty.is_float()).count() as u32;
        let integers = parts.len() as u32 - floats;
        if used.floats + floats <= FLOAT_REGISTERS && used.integers + integers <= INTEGER_REGISTERS {
            used.floats += floats;
            used.integers += integers;
            return Argument::Parts(parts);
        }
    }
    if shape.size > 16 {
        return Argument::Reference(take_word(used, Part::in_register(0, 8, Type::ADDRESS)));
    }
    let mut parts = Parts::new();
    // Even a named argument of size 0 aligns the stack.
    if shape.align >= 16 && (is_named || shape.size > 0) {
        let starts_odd = if used.integers == INTEGER_REGISTERS {
            used.stack_words % 2 == 1
        } else {
            !is_named && used.integers % 2 == 1
        };
        if starts_odd {
            parts.push(take_word(used, Part::padding()));
        }
    }
    parts.extend(words(shape.size).map(|word| take_word(used, word)));
    Argument::Parts(parts)
}

/// A result comes back as a first argument would go.
pub fn returned(passed: &Passed) -> Returned {
    match argument(&mut Used::default(), passed, true) {
        Argument::Parts(parts) => Returned::Parts(parts),
        Argument::Block { .. } | Argument::Reference(_) => Returned::Memory,
    }
}

/// A scalar that `va_arg` reads, or the words of an aggregate; `None` if it came by reference.
pub fn variadic_words(size: u64) -> Option<Parts> {
    (size <= 16).then(|| if size == 0 { SmallVec::new() } else { words(size).collect() })
}
