//! What a calling convention needs to know about an aggregate: its layout, as a tree.

use std::sync::Arc;

use crate::Type;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub kind: ShapeKind,
    pub size: u64,
    pub align: u32,
    /// The members in declaration order, each with its byte offset. An array or a vector lists its first element only,
    /// and a flexible array none. May be left empty for an aggregate that no convention passes in registers.
    pub fields: Vec<(u32, Field)>,
}

crate::spelled! {
    ShapeKind {
        Struct "struct",
        Union "union",
        Array "array",
        Complex "complex",
        Vector "vector",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Scalar(Type),
    /// An `I64` that RV64's convention does not count as an integer.
    Pointer,
    /// `width` bits, from bit `shift` of the byte at the field's offset. An unnamed one is padding.
    BitField {
        shift: u8,
        width: u8,
        is_padding: bool,
    },
    Aggregate(Arc<Shape>),
}

impl Shape {
    /// Shapes are walked by recursion, and share their subtrees, so a few can stand for exponentially many fields.
    pub(crate) const MAX_DEPTH: usize = 1024;
    const MAX_FIELD_COUNT: usize = 1 << 16;

    /// A structure that holds one scalar, which both targets pass as they would the scalar.
    pub fn of_scalar(ty: Type) -> Self {
        let fields = vec![(0, Field::Scalar(ty))];
        Self { kind: ShapeKind::Struct, size: ty.bytes().into(), align: ty.bytes(), fields }
    }

    /// An error message if the tree is too large to walk.
    pub fn check_field_count(&self) -> Option<&'static str> {
        let (mut pending, mut field_count) = (vec![self], 0);
        while let Some(shape) = pending.pop() {
            field_count += shape.fields.len();
            if field_count > Self::MAX_FIELD_COUNT {
                return Some("a type passed by value may have at most 65,536 members, nested ones included");
            }
            pending.extend(shape.fields.iter().filter_map(|(_, field)| field.as_aggregate()));
        }
        None
    }
}

impl Field {
    /// The number of bytes that it touches.
    pub fn get_size(&self) -> u64 {
        match *self {
            Self::Scalar(ty) => ty.bytes().into(),
            Self::Pointer => Type::ADDRESS.bytes().into(),
            Self::BitField { shift, width, .. } => (u64::from(shift) + u64::from(width)).div_ceil(8),
            Self::Aggregate(ref shape) => shape.size,
        }
    }

    pub fn as_aggregate(&self) -> Option<&Shape> {
        if let Self::Aggregate(shape) = self { Some(shape) } else { None }
    }
}
