//! Values with several parts, complex numbers and GNU vectors, whose arithmetic is spelt out as scalar arithmetic.

use mycc_ir::UnaryOp;
use mycc_source::Span;

use super::Checker;
use super::complex::ComplexOperation;
use crate::c::tree::{ExprId, ExprKind, Intrinsic, Operator};
use crate::c::types::{Integer, Type, TypeKind};

/// The real part, and the imaginary part unless the number is real.
type Parts = (ExprId, Option<ExprId>);

impl Checker {
    pub(super) fn part_value(&mut self, whole: ExprId, index: u64) -> ExprId {
        let part = self.part(whole, index, self.span(whole));
        self.load(part)
    }

    pub(super) fn compose_complex(&mut self, real: ExprId, imaginary: ExprId, span: Span) -> ExprId {
        let ty = self.types.add(TypeKind::Complex(self.ty(real)));
        self.node(ExprKind::Compose(vec![real, imaginary]), ty, span)
    }

    /// Evaluates a real or complex value once, and gives its parts as values of type `part`.
    fn with_parts(&mut self, value: ExprId, part: Type, using: impl FnOnce(&mut Self, Parts) -> ExprId) -> ExprId {
        self.bind(value, |this, value| {
            let is_complex = this.types.is_complex(this.ty(value));
            let mut part_as = |index| {
                let value = if is_complex { this.part_value(value, index) } else { value };
                this.convert(value, part)
            };
            let parts = (part_as(0), is_complex.then(|| part_as(1)));
            using(this, parts)
        })
    }

    /// C17 6.3.1.6 and 6.3.1.7.
    pub(super) fn convert_complex(&mut self, value: ExprId, to: Type) -> ExprId {
        let (span, part) = (self.span(value), self.types.element(to).unwrap_or(to));
        self.with_parts(value, part, |this, (real, imaginary)| {
            let imaginary = imaginary.unwrap_or_else(|| this.number_as(0, part, span));
            match this.types.kind(to) {
                TypeKind::Complex(_) => this.node(ExprKind::Compose(vec![real, imaginary]), to, span),
                TypeKind::Integer(Integer::Bool) => this.operate(Operator::Or, real, imaginary, span),
                _ => real,
            }
        })
    }

    /// The type that the usual arithmetic conversions give, complex if either operand is.
    pub(super) fn common_type(&mut self, a: Type, b: Type) -> Type {
        let (x, y) = (self.types.element(a), self.types.element(b));
        let real = match (x, y) {
            (Some(x), Some(y)) if self.types.compatible(x, y) => return a,
            _ => self.types.common_real(x.unwrap_or(a), y.unwrap_or(b)),
        };
        if x.or(y).is_some() { self.types.add(TypeKind::Complex(real)) } else { real }
    }

    /// A real operand is not first made complex (C17 G.5), so `INFINITY * I` has no NaN in it.
    pub(super) fn complex_arithmetic(&mut self, operator: Operator, left: ExprId, right: ExprId, span: Span) -> ExprId {
        let ty = self.common_type(self.ty(left), self.ty(right));
        let mut part = self.types.element(ty).unwrap_or(ty);
        // Float quotients are worked out in double, where the plain formula cannot overflow.
        let is_widened = operator == Operator::Divide && self.types.is_floating(part) && self.types.size(part) == 4;
        if is_widened {
            part = Type::DOUBLE;
        }
        let result = self.with_parts(left, part, |this, left| {
            this.with_parts(right, part, |this, right| this.combine(operator, left, right, is_widened, span))
        });
        if operator.is_comparison() { result } else { self.convert(result, ty) }
    }

    fn combine(&mut self, operator: Operator, (a, b): Parts, (c, d): Parts, is_widened: bool, span: Span) -> ExprId {
        use Operator::*;
        let zero = self.number_as(0, self.ty(a), span);
        let (real, imaginary) = match (operator, b, d) {
            (Multiply, Some(b), Some(d)) => {
                return self.multiply_or_divide(ComplexOperation::Multiply, [a, b, c, d], span);
            }
            (Multiply, None, Some(d)) => (self.operate(Multiply, a, c, span), self.operate(Multiply, a, d, span)),
            (Multiply | Divide, Some(b), None) => {
                (self.operate(operator, a, c, span), self.operate(operator, b, c, span))
            }
            (Divide, _, Some(d)) => {
                let operation = if is_widened { ComplexOperation::DivideWidened } else { ComplexOperation::Divide };
                return self.multiply_or_divide(operation, [a, b.unwrap_or(zero), c, d], span);
            }
            (Add | Subtract, Some(b), None) | (Add, None, Some(b)) => (self.operate(operator, a, c, span), b),
            (Subtract, None, Some(d)) => (self.operate(Subtract, a, c, span), self.negate(d, span)),
            _ => {
                (self.operate(operator, a, c, span), self.operate(operator, b.unwrap_or(zero), d.unwrap_or(zero), span))
            }
        };
        match operator {
            Equal => self.operate(And, real, imaginary, span),
            NotEqual => self.operate(Or, real, imaginary, span),
            _ => self.compose_complex(real, imaginary, span),
        }
    }

    /// The absolute value of a floating value.
    pub(super) fn magnitude(&mut self, value: ExprId, span: Span) -> ExprId {
        let ty = self.ty(value);
        match (self.constant_bits(value), self.types.kind(ty)) {
            (Some(bits), TypeKind::Floating(precision)) => {
                self.node(ExprKind::Constant(bits & !crate::c::constant::sign_bit(precision)), ty, span)
            }
            _ => self.intrinsic(Intrinsic::Unary(UnaryOp::FAbs), &[value], ty, span),
        }
    }

    /// A complex number or vector of type `ty`, each part of which is computed from that part of `value`.
    pub(super) fn map_parts(
        &mut self,
        value: ExprId,
        ty: Type,
        span: Span,
        mut map: impl FnMut(&mut Self, ExprId, u64) -> ExprId,
    ) -> ExprId {
        let (element, count) = (self.types.element(ty).unwrap_or(Type::ERROR), self.part_count(ty));
        self.bind(value, |this, value| {
            let parts = (0..count).map(|index| {
                let part =
                    if this.types.element(this.ty(value)).is_some() { this.part_value(value, index) } else { value };
                let mapped = map(this, part, index);
                this.convert(mapped, element)
            });
            let parts = parts.collect();
            this.node(ExprKind::Compose(parts), ty, span)
        })
    }

    pub(super) fn part_count(&self, ty: Type) -> u64 {
        if let TypeKind::Vector(_, lanes) = self.types.kind(ty) { lanes.into() } else { 2 }
    }

    /// `None` if the operands do not go together.
    pub(super) fn vector_arithmetic(
        &mut self,
        operator: Operator,
        left: ExprId,
        right: ExprId,
        span: Span,
    ) -> Option<ExprId> {
        let vector = if self.types.is_vector(self.ty(left)) { self.ty(left) } else { self.ty(right) };
        let TypeKind::Vector(lane, lanes) = self.types.kind(vector) else { return None };
        let is_floating = self.types.is_floating(lane);
        let fits = |ty| match self.types.kind(ty) {
            TypeKind::Vector(other, count) => {
                count == lanes
                    && self.types.size(other) == self.types.size(lane)
                    && self.types.is_floating(other) == is_floating
            }
            _ => self.types.is_integer(ty) || (is_floating && self.types.is_floating(ty)),
        };
        if !fits(self.ty(left)) || !fits(self.ty(right)) || (is_floating && operator.needs_integers()) {
            return None;
        }
        let mask = Integer::of_size(self.types.size(lane), true)?.ty();
        let ty = if operator.is_comparison() { self.types.add(TypeKind::Vector(mask, lanes)) } else { vector };
        Some(self.bind(right, |this, right| {
            this.map_parts(left, ty, span, |this, left, index| {
                let right = if this.types.is_vector(this.ty(right)) { this.part_value(right, index) } else { right };
                let [left, right] = [left, right].map(|operand| {
                    let operand = this.convert(operand, lane);
                    this.promote(operand)
                });
                let result = this.operate(operator, left, right, span);
                if operator.is_comparison() { this.negate(result, span) } else { result }
            })
        }))
    }

    /// The lane of an addressable vector that `index` selects.
    pub(super) fn lane(&mut self, vector: ExprId, index: ExprId, span: Span) -> ExprId {
        let lane = self.types.element(self.ty(vector)).unwrap_or(Type::ERROR);
        let lane = self.types.qualified(lane, self.ty(vector).qualifiers());
        let first = self.address_as(vector, lane, span);
        let address = self.offset_pointer(Operator::Add, first, index, span);
        self.deref(address, span)
    }

    /// A vector of type `ty`. Each lane is the one of `first` and `second`, laid end to end, that `index` gives.
    pub(super) fn shuffle(
        &mut self,
        [first, second]: [ExprId; 2],
        ty: Type,
        span: Span,
        mut index: impl FnMut(&mut Self, u64) -> ExprId,
    ) -> ExprId {
        let lanes = self.part_count(self.ty(first)) as i32;
        self.bind(first, |this, first| {
            this.bind(second, |this, second| {
                let parts = (0..this.part_count(ty)).map(|lane| {
                    let index = index(this, lane);
                    let in_first = this.operate_with(Operator::Less, index, lanes, span);
                    let beyond = this.operate_with(Operator::Subtract, index, lanes, span);
                    let [then, otherwise] = [(first, index), (second, beyond)].map(|(vector, index)| {
                        let lane = this.lane(vector, index, span);
                        this.load(lane)
                    });
                    this.choose(in_first, then, otherwise, span)
                });
                let parts = parts.collect();
                this.node(ExprKind::Compose(parts), ty, span)
            })
        })
    }
}
