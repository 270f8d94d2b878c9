//! Conversions (C17 6.3): of objects to values, as if by assignment, and by casts.

use mycc_parser::c::ast;
use mycc_source::{Diagnostic, Name, Span};

use super::Checker;
use crate::c::constant;
use crate::c::tree::{ExprId, ExprKind, Initializer, Known, Store};
use crate::c::types::{ATOMIC, BitField, CONST, Type, TypeKind, VOLATILE};

/// Why a value is being converted as if by assignment.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Assignment,
    Initialization,
    Return,
    /// Counted from 0, with the function's name if it has one.
    Argument(usize, Option<Name>),
}

impl Checker {
    /// Checks an expression whose value is wanted.
    #[inline]
    pub(super) fn value(&mut self, expr: &ast::Expr) -> ExprId {
        let expr = self.expr(expr);
        self.load(expr)
    }

    /// Checks an expression that is compared with zero.
    pub(super) fn condition(&mut self, expr: &ast::Expr) -> ExprId {
        let value = self.value(expr);
        match self.types.kind(self.ty(value)) {
            TypeKind::Complex(_) => self.convert(value, Type::BOOL),
            _ if self.types.is_scalar(self.ty(value)) || self.is_erroneous(value) => value,
            _ => self
                .invalid(expr.span, format!("a value of type {} cannot be true or false", self.quote(self.ty(value)))),
        }
    }

    /// Checks an integer constant expression. `what` names it in the error.
    pub(super) fn integer_constant(&mut self, expr: &ast::Expr, what: &str) -> Option<i128> {
        let value = self.fold_eagerly(|this| this.value(expr));
        self.require_integer_constant(value, what)
    }

    pub(super) fn require_integer_constant(&mut self, value: ExprId, what: &str) -> Option<i128> {
        let constant = self.constant_integer(value);
        if constant.is_none() && !self.is_erroneous(value) {
            self.error(self.span(value), format!("{what} must be an integer constant"));
        }
        constant
    }

    pub(super) fn is_lvalue(&self, mut expr: ExprId) -> bool {
        while let ExprKind::Member { base, .. } = *self.kind(expr) {
            expr = base;
        }
        use ExprKind::*;
        matches!(self.kind(expr), Local(_) | Global(_) | String(_) | Deref(_) | Literal(..))
    }

    pub(super) fn bit_field(&self, expr: ExprId) -> Option<BitField> {
        if let ExprKind::Member { bits, .. } = *self.kind(expr) { bits } else { None }
    }

    /// The value of an expression (C17 6.3.2.1): an array or function gives a pointer, and an object what it holds.
    pub(super) fn load(&mut self, expr: ExprId) -> ExprId {
        let known = match *self.kind(expr) {
            ExprKind::Local(id) => self.body.locals[id].known,
            ExprKind::Global(id) => self.globals[id].known,
            ExprKind::String(_) | ExprKind::Deref(_) | ExprKind::Member { .. } | ExprKind::Literal(..) => None,
            _ => return expr,
        };
        let (ty, span) = (self.ty(expr), self.span(expr));
        match self.types.kind(ty) {
            TypeKind::Array(element, _) => return self.address_as(expr, element, span),
            TypeKind::Function(_) => return self.address_as(expr, ty, span),
            TypeKind::Record(_) | TypeKind::Enum(_) if !self.types.is_complete(ty) => {
                return self.incomplete(span, ty, "a value");
            }
            _ => {}
        }
        if let Some(Known { bits, .. }) = known.filter(|known| known.everywhere || self.in_static_initializer) {
            return self.node(ExprKind::Constant(bits), ty.unqualified(), span);
        }
        if let Some(bits) = self.in_static_initializer.then(|| self.constant_content(expr)).flatten() {
            return self.node(ExprKind::Constant(bits), ty.unqualified(), span);
        }
        let value = self.node(ExprKind::Load(expr), ty.unqualified(), span);
        self.as_field_value(value, expr)
    }

    /// A bit-field's value has the type that its width calls for (C17 6.3.1.1p2).
    #[inline]
    pub(super) fn as_field_value(&mut self, value: ExprId, object: ExprId) -> ExprId {
        let Some(BitField { width, .. }) = self.bit_field(object) else { return value };
        let ty = self.ty(value);
        let promoted = match width {
            _ if u32::from(width) == self.types.width(ty) || self.types.is_bool(ty) => ty,
            32 if !self.types.is_signed(ty) => Type::UINT,
            ..=32 => Type::INT,
            _ => self.types.with_precision(self.types.promoted(ty), width),
        };
        self.convert(value, promoted)
    }

    pub(super) fn promote(&mut self, value: ExprId) -> ExprId {
        self.convert(value, self.types.promoted(self.ty(value)))
    }

    /// A conversion that is known to be allowed.
    pub(super) fn convert(&mut self, value: ExprId, to: Type) -> ExprId {
        let (from, to, span) = (self.ty(value), to.unqualified(), self.span(value));
        if from == to {
            return value;
        }
        let kind = match (self.types.kind(from), self.types.kind(to)) {
            (TypeKind::Error, _) | (_, TypeKind::Error) => return self.erroneous(span),
            (_, TypeKind::Void | TypeKind::Record(_) | TypeKind::Vector(..)) => ExprKind::Convert(value),
            (TypeKind::Complex(_), _) | (_, TypeKind::Complex(_)) => return self.convert_complex(value, to),
            _ => {
                let folded = self
                    .constant_bits(value)
                    .and_then(|bits| constant::convert(&self.types, bits, from, to, self.get_folding()));
                folded.map_or(ExprKind::Convert(value), ExprKind::Constant)
            }
        };
        self.node(kind, to, span)
    }

    /// C17 6.3.2.3p3.
    pub(super) fn is_null_pointer(&self, value: ExprId) -> bool {
        let ty = self.ty(value);
        let is_plain_void = |target: Type| self.types.is_void(target) && target.qualifiers() == 0;
        self.constant_bits(value) == Some(0)
            && (self.types.is_integer(ty) || self.types.pointee(ty).is_some_and(is_plain_void))
    }

    /// C17 6.5.16.1.
    pub(super) fn convert_for(&mut self, purpose: Purpose, value: ExprId, to: Type) -> ExprId {
        use TypeKind::*;
        let from = self.ty(value);
        if from == to.unqualified() {
            return value;
        }
        match (self.types.kind(from), self.types.kind(to)) {
            (Error, _) | (_, Error) => {}
            _ if self.types.is_arithmetic(from) && self.types.is_arithmetic(to) => {}
            (Pointer(source), Pointer(target)) => self.check_pointer_conversion(purpose, value, to, source, target),
            (Pointer(_), _) if self.types.is_bool(to) => {}
            (Integer(_) | Enum(_), Pointer(_)) if self.is_null_pointer(value) => {}
            (Integer(_) | Enum(_), Pointer(_)) | (Pointer(_), Integer(_) | Enum(_)) => {
                let diagnostic = self.mismatch(purpose, value, to);
                self.violation(diagnostic.note("only a cast converts between a pointer and an integer"));
            }
            (Record(a), Record(b)) if a == b => {}
            (Vector(..), Vector(..)) if self.types.size(from) == self.types.size(to) => {
                return self.reinterpret(value, to);
            }
            (_, Record(id)) if self.types.records[id].transparent && matches!(purpose, Purpose::Argument(..)) => {
                let accepts = |this: &Self, member: Type| match (this.types.pointee(from), this.types.pointee(member)) {
                    (Some(a), Some(b)) => {
                        this.types.is_void(a) || this.types.is_void(b) || this.types.compatible_targets(a, b)
                    }
                    (None, Some(_)) => this.is_null_pointer(value),
                    _ => this.types.compatible_unqualified(from, member),
                };
                if let Some(union) = self.wrap_in_union(value, to, accepts) {
                    return union;
                }
                return self.refuse_conversion(purpose, value, to);
            }
            _ => return self.refuse_conversion(purpose, value, to),
        }
        self.convert(value, to)
    }

    fn refuse_conversion(&mut self, purpose: Purpose, value: ExprId, to: Type) -> ExprId {
        let diagnostic = self.mismatch(purpose, value, to);
        self.report(diagnostic);
        self.erroneous(self.span(value))
    }

    fn check_pointer_conversion(&mut self, purpose: Purpose, value: ExprId, to: Type, source: Type, target: Type) {
        let types = &self.types;
        let lost = types.innermost(source).qualifiers() & !types.innermost(target).qualifiers();
        if types.is_void(source) || types.is_void(target) {
            if (types.is_function(source) || types.is_function(target)) && !self.is_null_pointer(value) {
                return self
                    .extension(self.span(value), "ISO C does not convert between `void *` and a function pointer");
            }
        } else if !types.compatible_targets(source, target) || source.has(ATOMIC) != target.has(ATOMIC) {
            let unsigned = |ty| types.integer(ty).map(|integer| integer.with_sign(false));
            if unsigned(source).is_some() && unsigned(source) == unsigned(target) {
                return self.extension(self.span(value), "these pointers' targets differ in signedness");
            }
            let diagnostic =
                self.mismatch(purpose, value, to).note("they point to different types; a cast says that this is meant");
            return if types.similar(source, target) { self.tolerated(diagnostic) } else { self.violation(diagnostic) };
        }
        if lost & (CONST | VOLATILE) != 0 {
            let qualifier = if lost & CONST != 0 { "const" } else { "volatile" };
            let message = format!(
                "converting {} to {} discards `{qualifier}`",
                self.quote(self.ty(value)),
                self.quote(to.unqualified())
            );
            self.tolerated(Diagnostic::warning(self.span(value), message));
        }
    }

    fn mismatch(&self, purpose: Purpose, value: ExprId, to: Type) -> Diagnostic {
        let from = self.ty(value);
        let (given, wanted) = (self.quote(from), self.quote(to.unqualified()));
        let message = match purpose {
            Purpose::Assignment => format!("a value of type {given} is assigned to {wanted}"),
            Purpose::Initialization => format!("a value of type {given} initialises {wanted}"),
            Purpose::Return => format!("a value of type {given} is returned from a function that returns {wanted}"),
            Purpose::Argument(index, Some(name)) => {
                format!("argument {} of `{name}` should be {wanted}, not {given}", index + 1)
            }
            Purpose::Argument(index, None) => format!("argument {} should be {wanted}, not {given}", index + 1),
        };
        let points_to = |pointer, target| {
            self.types.pointee(pointer).is_some_and(|ty| self.types.compatible_unqualified(ty, target))
        };
        let is_string =
            matches!(*self.kind(value), ExprKind::AddressOf(array) if matches!(self.kind(array), ExprKind::String(_)));
        let diagnostic = Diagnostic::error(self.span(value), message);
        match self.kind(value) {
            _ if is_string && self.types.size(to) == 1 => diagnostic.label("a character goes in single quotes"),
            _ if is_string => diagnostic,
            ExprKind::Load(_) if points_to(to, from) => diagnostic.label("`&` would take its address"),
            _ if points_to(from, to) => diagnostic.label("`*` would give what it points to"),
            _ => diagnostic,
        }
    }

    /// C17 6.5.4.
    pub(super) fn cast(&mut self, value: ExprId, to: Type, span: Span) -> ExprId {
        use TypeKind::*;
        let from = self.ty(value);
        let converted = match (self.types.kind(from), self.types.kind(to)) {
            (Error, _) | (_, Error | Void) => Some(self.convert(value, to)),
            (Pointer(_), Floating(_) | Complex(_)) | (Floating(_) | Complex(_), Pointer(_)) => None,
            _ if self.types.is_scalar(from) && self.types.is_scalar(to) && self.types.is_complete(to) => {
                Some(self.convert(value, to))
            }
            (Vector(..), Vector(..) | Integer(_)) | (Integer(_), Vector(..))
                if self.types.size(from) == self.types.size(to) =>
            {
                Some(self.reinterpret(value, to))
            }
            (Record(a), Record(b)) if a == b => {
                self.extension(span, "ISO C casts only to scalar types and `void`");
                Some(value)
            }
            (_, Record(id)) if self.types.records[id].is_union => {
                self.extension(span, "ISO C does not cast to a union");
                self.wrap_in_union(value, to, |this, member| this.types.compatible_unqualified(from, member))
            }
            _ => None,
        };
        match converted {
            Some(converted) if matches!(self.kind(converted), ExprKind::Constant(_) | ExprKind::Convert(_)) => {
                self.node(self.kind(converted).clone(), self.ty(converted), span)
            }
            Some(converted) => converted,
            None => self.invalid(span, format!("{} cannot be cast to {}", self.quote(from), self.quote(to))),
        }
    }

    pub(super) fn reinterpret(&mut self, value: ExprId, to: Type) -> ExprId {
        self.node(ExprKind::Reinterpret(value), to.unqualified(), self.span(value))
    }

    /// A union whose first member that `accepts` the value holds it.
    fn wrap_in_union(&mut self, value: ExprId, union: Type, accepts: impl Fn(&Self, Type) -> bool) -> Option<ExprId> {
        let member = *self.types.as_record(union)?.members.iter().find(|member| accepts(self, member.ty))?;
        let span = self.span(value);
        let store = Store {
            offset: member.offset,
            ty: member.ty,
            bits: member.bits,
            value: Some(self.convert(value, member.ty)),
        };
        let local = self.new_local(None, union, span);
        let literal = self.node(
            ExprKind::Literal(local, Box::new(Initializer { stores: vec![store], repeats: false })),
            union,
            span,
        );
        Some(self.load(literal))
    }

    /// Reports that `what` has a type with no size.
    pub(super) fn incomplete(&mut self, span: Span, ty: Type, what: &str) -> ExprId {
        let mut diagnostic =
            Diagnostic::error(span, format!("{what} cannot have the incomplete type {}", self.quote(ty)));
        if let Some(record) = self.types.as_record(ty) {
            diagnostic = match record.open {
                true => diagnostic.note("a structure cannot contain itself, but it can contain a pointer to itself"),
                false => self.explain_undefined_record(diagnostic, ty),
            };
        } else if !matches!(self.types.kind(ty), TypeKind::Array(..) | TypeKind::Enum(_)) {
            diagnostic.message = format!("{what} cannot have type {}", self.quote(ty));
        }
        self.report(diagnostic);
        self.erroneous(span)
    }
}
