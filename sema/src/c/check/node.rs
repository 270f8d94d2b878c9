//! Makes typed expressions from operands that have already been checked, folding constants on the way.

use mycc_source::{Name, Span};

use super::Checker;
use crate::c::constant::{self, Folding};
use crate::c::tree::{Expr, ExprId, ExprKind, Intrinsic, Local, LocalId, Operator};
use crate::c::types::{Length, Type, TypeKind};

impl Checker {
    #[inline]
    pub(super) fn node(&mut self, kind: ExprKind, ty: Type, span: Span) -> ExprId {
        self.body.exprs.push(Expr { kind, ty, span })
    }

    #[inline]
    pub(super) fn ty(&self, expr: ExprId) -> Type {
        self.body.exprs[expr].ty
    }

    #[inline]
    pub(super) fn span(&self, expr: ExprId) -> Span {
        self.body.exprs[expr].span
    }

    #[inline]
    pub(super) fn kind(&self, expr: ExprId) -> &ExprKind {
        &self.body.exprs[expr].kind
    }

    #[inline]
    pub(super) fn is_erroneous(&self, expr: ExprId) -> bool {
        self.types.is_error(self.ty(expr))
    }

    pub(super) fn erroneous(&mut self, span: Span) -> ExprId {
        self.node(ExprKind::Constant(0), Type::ERROR, span)
    }

    #[inline]
    pub(super) fn constant_bits(&self, expr: ExprId) -> Option<u128> {
        if let ExprKind::Constant(bits) = *self.kind(expr) { Some(bits) } else { None }
    }

    pub(super) fn constant_integer(&self, expr: ExprId) -> Option<i128> {
        let bits = self.constant_bits(expr).filter(|_| self.types.is_integer(self.ty(expr)))?;
        Some(if self.types.is_signed(self.ty(expr)) { bits as i128 } else { bits.min(i128::MAX as u128) as i128 })
    }

    pub(super) fn constant_truth(&self, expr: ExprId) -> Option<bool> {
        Some(constant::is_true(&self.types, self.constant_bits(expr)?, self.ty(expr)))
    }

    pub(super) fn integer(&mut self, value: impl Into<i128>, ty: Type, span: Span) -> ExprId {
        self.node(ExprKind::Constant(constant::wrap(&self.types, value.into() as u128, ty)), ty, span)
    }

    /// A small whole number as a value of any scalar type.
    pub(super) fn number_as(&mut self, value: i32, ty: Type, span: Span) -> ExprId {
        let value = self.integer(value, Type::INT, span);
        self.convert(value, ty)
    }

    pub(super) fn nothing(&mut self, span: Span) -> ExprId {
        self.node(ExprKind::Statements(Vec::new(), None), Type::VOID, span)
    }

    pub(super) fn new_local(&mut self, name: Option<Name>, ty: Type, span: Span) -> LocalId {
        self.body.locals.push(Local { name, ty, alignment: 0, is_register: false, known: None, span })
    }

    pub(super) fn local(&mut self, local: LocalId, span: Span) -> ExprId {
        self.node(ExprKind::Local(local), self.body.locals[local].ty, span)
    }

    pub(super) fn assign(&mut self, target: ExprId, value: ExprId, span: Span) -> ExprId {
        self.node(ExprKind::Assign(target, value), self.ty(target).unqualified(), span)
    }

    pub(super) fn deref(&mut self, pointer: ExprId, span: Span) -> ExprId {
        self.node(ExprKind::Deref(pointer), self.types.pointee(self.ty(pointer)).unwrap_or(Type::ERROR), span)
    }

    /// The address of `object`, as a pointer to `target`.
    pub(super) fn address_as(&mut self, object: ExprId, target: Type, span: Span) -> ExprId {
        let ty = self.types.pointer_to(target);
        let (mut root, mut offset) = (object, 0_u64);
        while let ExprKind::Member { base, offset: more, .. } = *self.kind(root) {
            (root, offset) = (base, offset.wrapping_add(more));
        }
        match *self.kind(root) {
            // The traditional `offsetof` is a constant.
            ExprKind::Deref(pointer) if let Some(address) = self.constant_bits(pointer) => {
                return self.integer((address as u64).wrapping_add(offset), ty, span);
            }
            ExprKind::Global(id) => self.globals[id].address_taken = true,
            _ => {}
        }
        self.node(ExprKind::AddressOf(object), ty, span)
    }

    /// Part `index` of a complex number or vector.
    pub(super) fn part(&mut self, whole: ExprId, index: u64, span: Span) -> ExprId {
        let element = self.types.element(self.ty(whole)).unwrap_or(Type::ERROR);
        let ty = self.types.qualified(element, self.ty(whole).qualifiers());
        if let ExprKind::Compose(parts) = self.kind(whole)
            && parts.iter().all(|&part| self.constant_bits(part).is_some())
        {
            return parts[index as usize];
        }
        let (offset, alignment) = (index * self.types.size(element), self.types.alignment(element));
        self.node(ExprKind::Member { base: whole, offset, bits: None, alignment }, ty, span)
    }

    pub(super) fn get_folding(&self) -> Folding {
        match self.emitter.accesses_float_environment {
            _ if self.in_static_initializer || self.requires_constant => Folding::All,
            true => Folding::Exact,
            false => Folding::Finite,
        }
    }

    /// Runs `check` for a context that requires, or is better off with, a constant.
    pub(super) fn fold_eagerly<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.requires_constant, true);
        let result = check(self);
        self.requires_constant = outer;
        result
    }

    /// An operation on operands of one type, or on a pointer and a `long`.
    pub(super) fn operate(&mut self, operator: Operator, left: ExprId, right: ExprId, span: Span) -> ExprId {
        let operands = self.ty(left);
        let ty = if operator.is_comparison() { Type::INT } else { operands };
        let folded = self.constant_bits(left).zip(self.constant_bits(right));
        match folded.and_then(|(a, b)| constant::binary(&self.types, operator, a, b, operands, self.get_folding())) {
            Some(bits) => self.node(ExprKind::Constant(bits), ty, span),
            None => self.node(ExprKind::Binary(operator, left, right), ty, span),
        }
    }

    pub(super) fn operate_with(&mut self, operator: Operator, left: ExprId, right: i32, span: Span) -> ExprId {
        let right = self.number_as(right, self.ty(left), span);
        self.operate(operator, left, right, span)
    }

    pub(super) fn negate(&mut self, operand: ExprId, span: Span) -> ExprId {
        let ty = self.ty(operand);
        let kind = self.constant_bits(operand).map(|bits| ExprKind::Constant(constant::negate(&self.types, bits, ty)));
        self.node(kind.unwrap_or(ExprKind::Negate(operand)), ty, span)
    }

    /// `then` and `otherwise` have one type.
    pub(super) fn choose(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId, span: Span) -> ExprId {
        match self.constant_truth(condition) {
            Some(truth) if !self.body.has_nested_labels => {
                if truth {
                    then
                } else {
                    otherwise
                }
            }
            _ => self.node(ExprKind::Conditional(condition, then, otherwise), self.ty(then), span),
        }
    }

    pub(super) fn sequence(&mut self, first: ExprId, second: ExprId, span: Span) -> ExprId {
        self.node(ExprKind::Comma(first, second), self.ty(second), span)
    }

    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, operands: &[ExprId], ty: Type, span: Span) -> ExprId {
        self.node(ExprKind::Intrinsic(intrinsic, operands.to_vec()), ty, span)
    }

    /// Evaluates `value` once, for an expression that uses it many times.
    pub(super) fn bind(&mut self, value: ExprId, using: impl FnOnce(&mut Self, ExprId) -> ExprId) -> ExprId {
        let is_constant = |expr: &ExprId| self.constant_bits(*expr).is_some();
        if is_constant(&value) || matches!(self.kind(value), ExprKind::Compose(parts) if parts.iter().all(is_constant))
        {
            return using(self, value);
        }
        let bound = self.node(ExprKind::Bound(value), self.ty(value), self.span(value));
        let result = using(self, bound);
        self.node(ExprKind::Let(value, result), self.ty(result), self.span(result))
    }

    /// [`Self::bind`] for several values, none of which depends on another.
    pub(super) fn bind_all<const N: usize>(
        &mut self,
        values: [ExprId; N],
        using: impl FnOnce(&mut Self, [ExprId; N]) -> ExprId,
    ) -> ExprId {
        let bound = values.map(|value| match self.constant_bits(value) {
            Some(_) => value,
            None => self.node(ExprKind::Bound(value), self.ty(value), self.span(value)),
        });
        let result = using(self, bound);
        let variables = values.into_iter().zip(bound).filter(|(value, bound)| value != bound);
        variables
            .rfold(result, |rest, (value, _)| self.node(ExprKind::Let(value, rest), self.ty(rest), self.span(rest)))
    }

    /// The size of a complete type, which for a variable-length array is no constant.
    pub(super) fn size_of(&mut self, ty: Type, span: Span) -> ExprId {
        let (element, length) = match self.types.kind(ty) {
            TypeKind::Array(element, Length::Variable(local)) => {
                let length = self.local(local, span);
                (element, self.load(length))
            }
            TypeKind::Array(element, Length::Fixed(length)) if self.types.is_variable(element) => {
                (element, self.integer(length, Type::ULONG, span))
            }
            _ => return self.integer(self.types.size(ty), Type::ULONG, span),
        };
        let size = self.size_of(element, span);
        self.operate(Operator::Multiply, length, size, span)
    }

    /// Puts before `expr` the evaluation of the array lengths that became pending after the first `mark`.
    pub(super) fn after_lengths(&mut self, mark: usize, expr: ExprId) -> ExprId {
        let lengths = self.pending_lengths.split_off(mark.min(self.pending_lengths.len()));
        lengths.into_iter().rfold(expr, |rest, length| self.sequence(length, rest, self.span(expr)))
    }
}
