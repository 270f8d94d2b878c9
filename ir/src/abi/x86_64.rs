//! The System V convention for x86-64 (psABI 3.2.3), without AVX, and as gcc reads it where the text is silent.

use smallvec::SmallVec;

use super::{Argument, Location, Part, Parts, Returned, Used, shape_of, words};
use crate::{Field, Passed, Shape, ShapeKind, Type};

pub const INTEGER_REGISTERS: u32 = 6;
pub const FLOAT_REGISTERS: u32 = 8;
/// Larger aggregates are copied to the stack as a block, and smaller ones a word at a time.
const LARGEST_IN_WORDS: u64 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    None,
    Sse,
    SseUp,
    X87,
    X87Up,
    Integer,
    Memory,
}

fn merge(one: Class, other: Class) -> Class {
    match (one, other) {
        _ if one == other => one,
        (Class::None, class) | (class, Class::None) => class,
        (Class::Memory, _) | (_, Class::Memory) => Class::Memory,
        (Class::Integer, _) | (_, Class::Integer) => Class::Integer,
        (Class::Sse | Class::SseUp, Class::Sse | Class::SseUp) => Class::Sse,
        _ => Class::Memory,
    }
}

/// The class of each eightbyte that something touches.
type Classes = SmallVec<Class, 2>;

/// `offset` is that of `shape` in the whole argument. `None` stands for the class MEMORY.
fn classify(shape: &Shape, offset: u64) -> Option<Classes> {
    let word_count = Some((offset % 8 + shape.size).div_ceil(8) as usize).filter(|&count| count <= 2)?;
    let mut classes = Classes::from_iter(std::iter::repeat_n(Class::None, word_count));
    match (shape.kind, &shape.fields[..]) {
        _ if word_count == 0 => {}
        (ShapeKind::Vector, [(_, Field::Scalar(lane))]) => return classify_vector(shape.size, *lane, offset),
        // Only the first element is examined, even in an array of length 0.
        (ShapeKind::Array, [(_, element)]) => {
            let element_classes = classify_field(element, offset)?;
            classes.iter_mut().zip(element_classes.iter().cycle()).for_each(|(class, &new)| *class = new);
        }
        (kind, fields) => {
            for (field_offset, field) in fields {
                let start = offset + u64::from(*field_offset);
                let field_classes = match *field {
                    // In a union, a bit-field counts as the smallest integer that holds it.
                    Field::BitField { .. } if kind == ShapeKind::Union => {
                        classify_scalar(Type::integer(field.get_size().next_power_of_two())?, start)?
                    }
                    _ => classify_field(field, start)?,
                };
                for (class, new) in classes.iter_mut().skip((start / 8 - offset / 8) as usize).zip(field_classes) {
                    *class = merge(*class, new);
                }
            }
        }
    }
    match &mut classes[..] {
        [Class::Memory, ..] | [_, Class::Memory] => return None,
        [Class::X87, Class::X87Up] | [Class::Sse, Class::SseUp] => {}
        [_, Class::X87Up] => return None,
        [_, upper @ Class::SseUp] => *upper = Class::Sse,
        _ => {}
    }
    Some(classes)
}

fn classify_field(field: &Field, offset: u64) -> Option<Classes> {
    match field {
        Field::Scalar(ty) => classify_scalar(*ty, offset),
        Field::Pointer => classify_scalar(Type::ADDRESS, offset),
        Field::BitField { width: 0, .. } => Some(Classes::new()),
        Field::BitField { .. } => {
            Some(std::iter::repeat_n(Class::Integer, (offset % 8 + field.get_size()).div_ceil(8) as usize).collect())
        }
        Field::Aggregate(shape) => classify(shape, offset),
    }
}

fn classify_scalar(ty: Type, offset: u64) -> Option<Classes> {
    let classes: &[Class] = match ty {
        Type::F80 => &[Class::X87, Class::X87Up],
        Type::I128 => &[Class::Integer; 2],
        Type::F32 | Type::F64 => &[Class::Sse],
        _ => &[Class::Integer],
    };
    offset.is_multiple_of(ty.bytes().into()).then(|| classes.into())
}

fn classify_vector(size: u64, lane: Type, offset: u64) -> Option<Classes> {
    let classes: &[Class] = match size {
        _ if lane.is_float() && size == lane.bytes().into() => return None,
        16 => &[Class::Sse, Class::SseUp],
        8 => &[Class::Sse],
        _ => &[Class::Integer],
    };
    offset.is_multiple_of(size).then(|| classes.into())
}

/// Whether it holds only padding. gcc gives such an aggregate registers if there are any, but never memory.
pub fn is_empty(shape: &Shape) -> bool {
    let is_padding = |(_, field): &(u32, Field)| match field {
        Field::BitField { is_padding, .. } => *is_padding,
        _ => field.as_aggregate().is_some_and(is_empty),
    };
    if shape.fields.is_empty() || (shape.kind == ShapeKind::Array && shape.size == 0) {
        shape.size == 0
    } else {
        shape.fields.iter().all(is_padding)
    }
}

/// The registers that `passed` takes, if it can go in registers at all.
pub fn register_parts(passed: &Passed) -> Option<Parts> {
    let Some(shape) = shape_of(passed) else {
        let ty = passed.value_type();
        return Some(SmallVec::from([Part::in_register(0, ty.bytes(), ty)]));
    };
    let mut parts = Parts::new();
    for (class, word) in classify(shape, 0)?.into_iter().zip(words(shape.size)) {
        match class {
            Class::None => {}
            Class::Integer => parts.push(word),
            Class::Sse => parts.push(Part { ty: if word.size <= 4 { Type::F32 } else { Type::F64 }, ..word }),
            Class::SseUp => parts.push(Part { ty: Type::F64, location: Location::UpperHalf, ..word }),
            Class::X87 | Class::X87Up | Class::Memory => return None,
        }
    }
    Some(parts)
}

/// How many integer and float registers these parts need.
pub fn demand(parts: &Parts) -> (u32, u32) {
    let count = |is_float| {
        parts.iter().filter(|part| part.location == Location::Register && part.ty.is_float() == is_float).count() as u32
    };
    (count(false), count(true))
}

pub fn argument(used: &mut Used, passed: &Passed) -> Argument {
    if let Some(parts) = register_parts(passed) {
        let (integers, floats) = demand(&parts);
        if used.integers + integers <= INTEGER_REGISTERS && used.floats + floats <= FLOAT_REGISTERS {
            used.integers += integers;
            used.floats += floats;
            return Argument::Parts(parts);
        }
    }
    let Some(shape) = shape_of(passed) else {
        let ty = passed.value_type();
        used.stack_words += 1;
        return Argument::Parts(SmallVec::from([Part { offset: 0, size: ty.bytes(), ty, location: Location::Stack }]));
    };
    if is_empty(shape) {
        return Argument::Parts(Parts::new());
    }
    used.stack_alignment = used.stack_alignment.max(shape.align);
    let padding = used.stack_words.next_multiple_of(shape.align.div_ceil(8)) - used.stack_words;
    let size = shape.size.next_multiple_of(8) as u32;
    used.stack_words += padding + size / 8;
    if shape.size > LARGEST_IN_WORDS {
        return Argument::Block { padding, size };
    }
    let padding = (0..padding).map(|_| Part::padding());
    Argument::Parts(padding.chain(words(shape.size).map(|word| Part { location: Location::Stack, ..word })).collect())
}

pub fn returned(passed: &Passed) -> Returned {
    match shape_of(passed) {
        Some(Shape { kind: ShapeKind::Complex, size: 32, fields, .. })
            if fields.iter().all(|(_, field)| *field == Field::Scalar(Type::F80)) =>
        {
            Returned::X87(2)
        }
        Some(shape) if classify(shape, 0).as_deref() == Some(&[Class::X87, Class::X87Up]) => Returned::X87(1),
        Some(shape) if is_empty(shape) => Returned::Parts(Parts::new()),
        _ => register_parts(passed).map_or(Returned::Memory, Returned::Parts),
    }
}
