//! Describes an aggregate's layout to the IR, which classifies it for each calling convention.

use std::sync::Arc;

use mycc_ir::{self as ir, Field, Shape, ShapeKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::expr::scalar_type;
use crate::c::types::{Length, Member, Type, TypeKind, Types};

pub(super) fn build_shape(types: &Types, ty: Type) -> Shape {
    ShapeBuilder { types, shapes: FxHashMap::default() }.build(ty)
}

/// Whether it is a vector that fills an AVX register, or an aggregate that one such vector fills.
pub(super) fn is_avx_vector(types: &Types, ty: Type) -> bool {
    let is_filler = |inner: &Type| types.size(*inner) == types.size(ty);
    match types.kind(ty) {
        _ if !matches!(types.size(ty), 32 | 64) => false,
        TypeKind::Array(element, _) => is_filler(&element) && is_avx_vector(types, element),
        TypeKind::Record(id) => {
            let filler = types.records[id].members.iter().map(|member| member.ty).find(is_filler);
            filler.is_some_and(|filler| is_avx_vector(types, filler))
        }
        kind => matches!(kind, TypeKind::Vector(..)),
    }
}

struct ShapeBuilder<'a> {
    types: &'a Types,
    /// Members of unions overlap, so a small type can hold another any number of times.
    shapes: FxHashMap<Type, Arc<Shape>>,
}

impl ShapeBuilder<'_> {
    fn build(&mut self, ty: Type) -> Shape {
        let types = self.types;
        let (size, align) = (types.size(ty), types.get_natural_alignment(ty));
        let kind = match types.kind(ty) {
            TypeKind::Array(..) => ShapeKind::Array,
            TypeKind::Vector(..) => ShapeKind::Vector,
            TypeKind::Complex(_) => ShapeKind::Complex,
            TypeKind::Record(id) if types.records[id].is_union => ShapeKind::Union,
            _ => ShapeKind::Struct,
        };
        // Only two scalars fit in registers, however far apart their alignment puts them.
        let may_fit_registers = size <= 2 * u64::from(align.clamp(16, ir::Signature::MAX_ARGUMENT_ALIGNMENT));
        let fields = match types.kind(ty) {
            _ if !may_fit_registers => Vec::new(),
            TypeKind::Array(element, Length::Fixed(_)) | TypeKind::Vector(element, _) => {
                vec![(0, self.build_field(element))]
            }
            TypeKind::Complex(part) => [0, size as u32 / 2].map(|offset| (offset, self.build_field(part))).into(),
            TypeKind::Record(id) => {
                let mut seen = FxHashSet::default();
                let is_distinct = |member: &&Member| member.bits.is_some() || seen.insert((member.offset, member.ty));
                types.records[id].members.iter().filter(is_distinct).map(|member| self.build_member(member)).collect()
            }
            _ => Vec::new(),
        };
        Shape { kind, size, align, fields }
    }

    fn build_member(&mut self, member: &Member) -> (u32, Field) {
        let Some(bits) = member.bits else { return (member.offset as u32, self.build_field(member.ty)) };
        let (offset, shift) = (member.offset as u32 + u32::from(bits.shift / 8), bits.shift % 8);
        // gcc takes a bit-field that is exactly an aligned integer for that integer, which a packed structure around
        // this one can then misalign.
        let is_exact = |ty: &ir::Type| {
            ty.bits() == bits.width.into() && shift == 0 && offset % ty.bytes() == 0 && member.alignment >= ty.bytes()
        };
        let field = match ir::Type::integer((bits.width / 8).into()).filter(is_exact) {
            Some(ty) if !member.is_padding() => Field::Scalar(ty),
            _ => Field::BitField { shift, width: bits.width, is_padding: member.is_padding() },
        };
        (offset, field)
    }

    fn build_field(&mut self, ty: Type) -> Field {
        if self.types.is_pointer(ty) {
            return Field::Pointer;
        }
        if !self.types.is_in_memory(ty) {
            return Field::Scalar(scalar_type(self.types, ty));
        }
        if !self.shapes.contains_key(&ty) {
            let shape = Arc::new(self.build(ty));
            self.shapes.insert(ty, shape);
        }
        Field::Aggregate(self.shapes[&ty].clone())
    }
}
