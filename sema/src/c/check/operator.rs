//! Unary, binary, conditional and assignment operators (C17 6.5.3 to 6.5.17).

use mycc_lexer::c::Kind;
use mycc_parser::c::ast;
use mycc_source::{Diagnostic, Span};

use super::Checker;
use super::convert::Purpose;
use crate::c::tree::{ExprId, ExprKind, Operator};
use crate::c::types::{CONST, Type, TypeKind};

fn operator(token: Kind) -> Operator {
    match token {
        Kind::Plus | Kind::PlusPlus => Operator::Add,
        Kind::Minus | Kind::MinusMinus => Operator::Subtract,
        Kind::Star => Operator::Multiply,
        Kind::Slash => Operator::Divide,
        Kind::Percent => Operator::Remainder,
        Kind::Ampersand => Operator::And,
        Kind::Bar => Operator::Or,
        Kind::Caret => Operator::Xor,
        Kind::ShiftLeft => Operator::ShiftLeft,
        Kind::ShiftRight => Operator::ShiftRight,
        Kind::EqualEqual => Operator::Equal,
        Kind::BangEqual => Operator::NotEqual,
        Kind::Less => Operator::Less,
        Kind::LessEqual => Operator::LessEqual,
        Kind::Greater => Operator::Greater,
        _ => Operator::GreaterEqual,
    }
}

fn spelling(token: Kind) -> &'static str {
    token.punctuator().or(token.keyword()).unwrap_or_default()
}

impl Checker {
    pub(super) fn prefix(&mut self, token: Kind, operand: &ast::Expr, span: Span) -> ExprId {
        if token == Kind::Bang {
            let condition = self.condition(operand);
            return self.compare_with_zero(Operator::Equal, condition, span);
        }
        let object = self.expr(operand);
        match token {
            _ if self.is_erroneous(object) => return object,
            Kind::Ampersand => return self.take_address(object, span),
            Kind::PlusPlus | Kind::MinusMinus => return self.step(token, object, false, span),
            Kind::Real | Kind::Imag if self.types.is_complex(self.ty(object)) => {
                return self.part(object, (token == Kind::Imag).into(), span);
            }
            Kind::Real if self.types.is_real(self.ty(object)) => return object,
            _ => {}
        }
        let value = self.load(object);
        let ty = self.ty(value);
        let part = self.types.element(ty).unwrap_or(ty);
        match token {
            _ if self.is_erroneous(value) => value,
            Kind::Star if self.types.is_pointer(ty) => self.deref(value, span),
            Kind::Star => self.invalid(span, format!("`*` needs a pointer, not {}", self.quote(ty))),
            Kind::Tilde if self.types.is_complex(ty) => self.conjugate(value, span),
            _ if !self.types.is_real(part) || (token == Kind::Tilde && !self.types.is_integer(part)) => {
                self.invalid(span, format!("`{}` cannot be applied to {}", spelling(token), self.quote(ty)))
            }
            Kind::Imag => {
                let zero = self.number_as(0, part, span);
                self.sequence(value, zero, span)
            }
            _ if part != ty => self.map_parts(value, ty, span, |this, part, _| this.unary(token, part, span)),
            _ => self.unary(token, value, span),
        }
    }

    fn unary(&mut self, token: Kind, value: ExprId, span: Span) -> ExprId {
        let value = self.promote(value);
        match token {
            Kind::Minus => self.negate(value, span),
            Kind::Tilde => self.operate_with(Operator::Xor, value, -1, span),
            _ => value,
        }
    }

    pub(super) fn conjugate(&mut self, value: ExprId, span: Span) -> ExprId {
        self.map_parts(
            value,
            self.ty(value),
            span,
            |this, part, index| if index == 0 { part } else { this.negate(part, span) },
        )
    }

    pub(super) fn compare_with_zero(&mut self, operator: Operator, value: ExprId, span: Span) -> ExprId {
        if self.is_erroneous(value) { value } else { self.operate_with(operator, value, 0, span) }
    }

    fn take_address(&mut self, object: ExprId, span: Span) -> ExprId {
        let mut root = object;
        while let ExprKind::Member { base, .. } = *self.kind(root) {
            root = base;
        }
        match *self.kind(root) {
            _ if !self.is_lvalue(object) => {
                self.invalid(span, "`&` needs an object or a function, and this is only a value")
            }
            _ if self.bit_field(object).is_some() => self.invalid(span, "a bit-field has no address"),
            ExprKind::Local(id) if self.body.locals[id].is_register => {
                self.invalid(span, "a `register` variable has no address")
            }
            _ => self.address_as(object, self.ty(object), span),
        }
    }

    pub(super) fn binary(&mut self, token: Kind, left: &ast::Expr, right: &ast::Expr, span: Span) -> ExprId {
        if matches!(token, Kind::AndAnd | Kind::BarBar) {
            let (left, right) = (self.condition(left), self.condition(right));
            return self.logical(token == Kind::BarBar, left, right, span);
        }
        let (left, right) = (self.value(left), self.value(right));
        if token == Kind::Comma { self.sequence(left, right, span) } else { self.apply(token, left, right, span) }
    }

    pub(super) fn logical(&mut self, is_or: bool, left: ExprId, right: ExprId, span: Span) -> ExprId {
        match self.constant_truth(left).filter(|_| !self.body.has_nested_labels) {
            _ if self.is_erroneous(left) || self.is_erroneous(right) => self.erroneous(span),
            Some(truth) if truth == is_or => self.integer(truth, Type::INT, span),
            Some(_) => self.compare_with_zero(Operator::NotEqual, right, span),
            None => {
                self.node(if is_or { ExprKind::Or(left, right) } else { ExprKind::And(left, right) }, Type::INT, span)
            }
        }
    }

    /// Applies a binary operator to two values.
    pub(super) fn apply(&mut self, token: Kind, left: ExprId, right: ExprId, span: Span) -> ExprId {
        let (operator, types) = (operator(token), &self.types);
        let (a, b) = (self.ty(left), self.ty(right));
        let result = match operator {
            _ if types.is_integer(a) && types.is_integer(b) => Some(self.arithmetic(operator, left, right, span)),
            _ if types.is_error(a) || types.is_error(b) => Some(self.erroneous(span)),
            _ if types.is_vector(a) || types.is_vector(b) => self.vector_arithmetic(operator, left, right, span),
            _ if operator.needs_integers() => None,
            _ if types.is_real(a) && types.is_real(b) => Some(self.arithmetic(operator, left, right, span)),
            _ if types.is_arithmetic(a) && types.is_arithmetic(b) => (!operator.is_comparison()
                || operator.is_equality())
            .then(|| self.complex_arithmetic(operator, left, right, span)),
            Operator::Add | Operator::Subtract if types.is_pointer(a) && types.is_integer(b) => {
                Some(self.offset_pointer(operator, left, right, span))
            }
            Operator::Add if types.is_integer(a) && types.is_pointer(b) => {
                Some(self.offset_pointer(operator, right, left, span))
            }
            Operator::Subtract => self.pointer_difference(left, right, span),
            _ if operator.is_comparison() => self.compare_pointers(operator, left, right, span),
            _ => None,
        };
        result.unwrap_or_else(|| {
            let message = format!("`{}` cannot be applied to {} and {}", spelling(token), self.quote(a), self.quote(b));
            self.invalid(span, message)
        })
    }

    fn arithmetic(&mut self, operator: Operator, left: ExprId, right: ExprId, span: Span) -> ExprId {
        let ty = match operator.is_shift() {
            true => self.types.promoted(self.ty(left)),
            false => self.types.common_real(self.ty(left), self.ty(right)),
        };
        let (left, right) = (self.convert(left, ty), self.convert(right, ty));
        self.operate(operator, left, right, span)
    }

    /// The size of what a pointer points to, as a `long`.
    fn stride(&mut self, pointer: ExprId, span: Span) -> ExprId {
        let target = self.types.pointee(self.ty(pointer)).unwrap_or(Type::ERROR);
        if self.types.is_void(target) || self.types.is_function(target) {
            self.extension(span, "ISO C has no arithmetic on pointers to `void` or to functions");
        } else if !self.types.is_complete(target) {
            return self.incomplete(span, target, "the target of pointer arithmetic");
        }
        let size = self.size_of(target, span);
        self.convert(size, Type::LONG)
    }

    pub(super) fn offset_pointer(&mut self, operator: Operator, pointer: ExprId, index: ExprId, span: Span) -> ExprId {
        let (stride, mut offset) = (self.stride(pointer, span), self.convert(index, Type::LONG));
        if self.constant_bits(stride) != Some(1) {
            offset = self.operate(Operator::Multiply, offset, stride, span);
        }
        self.operate(operator, pointer, offset, span)
    }

    fn pointer_difference(&mut self, left: ExprId, right: ExprId, span: Span) -> Option<ExprId> {
        let (a, b) = (self.types.pointee(self.ty(left))?, self.types.pointee(self.ty(right))?);
        if !self.types.compatible_targets(a, b) {
            return None;
        }
        let stride = self.stride(left, span);
        let (left, right) = (self.convert(left, Type::LONG), self.convert(right, Type::LONG));
        let bytes = self.operate(Operator::Subtract, left, right, span);
        Some(match self.constant_bits(stride) {
            Some(0 | 1) => bytes,
            // The division is exact, so a shift rounds the right way.
            Some(size) if size.is_power_of_two() => {
                self.operate_with(Operator::ShiftRight, bytes, size.ilog2() as i32, span)
            }
            _ => self.operate(Operator::Divide, bytes, stride, span),
        })
    }

    /// C17 6.5.8 and 6.5.9.
    fn compare_pointers(&mut self, operator: Operator, left: ExprId, right: ExprId, span: Span) -> Option<ExprId> {
        let (a, b) = (self.ty(left), self.ty(right));
        let mismatch =
            |this: &Self| Diagnostic::error(span, format!("{} is compared with {}", this.quote(a), this.quote(b)));
        let ty = match (self.types.pointee(a), self.types.pointee(b)) {
            (Some(x), Some(y)) => {
                let is_untyped = |ty| self.types.is_void(ty) || self.types.size(ty) == 1;
                let has_void = self.types.is_void(x) || self.types.is_void(y);
                if !(self.types.compatible_targets(x, y) || has_void && operator.is_equality()) {
                    // Programs that handle raw bytes are loose about which pointer they hold.
                    let report = if is_untyped(x) || is_untyped(y) || self.types.similar(x, y) {
                        Self::tolerated
                    } else {
                        Self::violation
                    };
                    report(self, mismatch(self).note("they point to different types"));
                }
                a
            }
            (Some(_), None) | (None, Some(_)) => {
                let (pointer, integer) = if self.types.is_pointer(a) { (a, right) } else { (b, left) };
                self.types.integer(self.ty(integer))?;
                if !self.is_null_pointer(integer) {
                    self.violation(mismatch(self).note("only a cast converts between a pointer and an integer"));
                } else if !operator.is_equality() {
                    self.extension(span, "ISO C compares a pointer with 0 only for equality");
                }
                pointer
            }
            (None, None) => return None,
        };
        let (left, right) = (self.convert(left, ty), self.convert(right, ty));
        Some(self.operate(operator, left, right, span))
    }

    pub(super) fn conditional(
        &mut self,
        test: &ast::Expr,
        then: Option<&ast::Expr>,
        otherwise: &ast::Expr,
        span: Span,
    ) -> ExprId {
        let Some(then) = then else {
            let (value, otherwise) = (self.value(test), self.value(otherwise));
            return self.bind(value, |this, value| {
                let condition = this.cast(value, Type::BOOL, test.span);
                this.merge_arms(condition, value, otherwise, span)
            });
        };
        let (condition, then, otherwise) = (self.condition(test), self.value(then), self.value(otherwise));
        self.merge_arms(condition, then, otherwise, span)
    }

    /// C17 6.5.15.
    fn merge_arms(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId, span: Span) -> ExprId {
        use TypeKind::*;
        let (a, b) = (self.ty(then), self.ty(otherwise));
        let mismatch = |this: &Self| {
            Diagnostic::error(
                span,
                format!("the results of `?:` have different types, {} and {}", this.quote(a), this.quote(b)),
            )
        };
        let ty = match (self.types.kind(a), self.types.kind(b)) {
            _ if self.is_erroneous(condition) => Type::ERROR,
            (Error, _) | (_, Error) => Type::ERROR,
            _ if self.types.is_arithmetic(a) && self.types.is_arithmetic(b) => self.common_type(a, b),
            (Void, Void) => Type::VOID,
            (Void, _) | (_, Void) => {
                self.extension(span, "in ISO C, both results of `?:` are `void` or neither is");
                Type::VOID
            }
            (Pointer(_), _) if self.is_null_pointer(otherwise) => a,
            (_, Pointer(_)) if self.is_null_pointer(then) => b,
            (Pointer(x), Pointer(y)) => {
                let compatible = self.types.compatible_targets(x, y);
                if !compatible && !self.types.is_void(x) && !self.types.is_void(y) {
                    let report = if self.types.similar(x, y) { Self::tolerated } else { Self::violation };
                    report(self, mismatch(self));
                }
                let target = if compatible { self.types.composite(x, y) } else { Type::VOID };
                let target = self.types.qualified(target, x.qualifiers() | y.qualifiers());
                self.types.pointer_to(target)
            }
            (Pointer(_), Integer(_) | Enum(_)) | (Integer(_) | Enum(_), Pointer(_)) => {
                self.violation(mismatch(self));
                if self.types.is_pointer(a) { a } else { b }
            }
            _ if self.types.compatible_unqualified(a, b) => a,
            _ => {
                self.report(mismatch(self));
                Type::ERROR
            }
        };
        let (then, otherwise) = (self.convert(then, ty), self.convert(otherwise, ty));
        self.choose(condition, then, otherwise, span)
    }

    /// C17 6.3.2.1p1. Reports if it is not.
    fn is_modifiable(&mut self, target: ExprId) -> bool {
        let (ty, span) = (self.ty(target), self.span(target));
        let declared = match *self.kind(target) {
            ExprKind::Local(id) => self.body.locals[id].name.map(|name| (name, self.body.locals[id].span)),
            ExprKind::Global(id) => Some((self.globals[id].name, self.globals[id].span)),
            _ => None,
        };
        let error = |message: &str| Diagnostic::error(span, message);
        let diagnostic = match self.types.kind(ty) {
            TypeKind::Error => return false,
            _ if !self.is_lvalue(target) => error("this is a value, not an object, so it cannot be changed"),
            TypeKind::Array(..) => {
                error("an array cannot be assigned to").note("`memcpy` or `strcpy` copies into an array")
            }
            TypeKind::Function(_) => error("a function cannot be assigned to"),
            _ if !self.types.is_complete(ty) => {
                self.incomplete(span, ty, "what is assigned to");
                return false;
            }
            _ if ty.has(CONST) => match declared {
                Some((name, place)) => {
                    error(&format!("`{name}` is `const`, so it cannot be changed")).related(place, "declared here")
                }
                None => error(&format!("this has type {}, so it cannot be changed", self.quote(ty))),
            },
            TypeKind::Record(id) if self.types.records[id].has_const_member => {
                error(&format!("{} has a `const` member, so it cannot be assigned to", self.quote(ty)))
            }
            _ => return true,
        };
        self.report(diagnostic);
        false
    }

    pub(super) fn assignment(
        &mut self,
        token: Option<Kind>,
        target: &ast::Expr,
        value: &ast::Expr,
        span: Span,
    ) -> ExprId {
        let (target, value) = (self.expr(target), self.value(value));
        if let Some(token) = token {
            return self.update(token, target, value, false, span);
        }
        if !self.is_modifiable(target) {
            return self.erroneous(span);
        }
        let value = self.convert_for(Purpose::Assignment, value, self.ty(target));
        let assignment = self.assign(target, value, span);
        self.as_field_value(assignment, target)
    }

    /// `++` and `--`.
    pub(super) fn step(&mut self, token: Kind, target: ExprId, postfix: bool, span: Span) -> ExprId {
        let ty = self.ty(target);
        if self.types.is_record(ty) || self.types.is_void(ty) {
            return self.invalid(span, format!("`{}` cannot be applied to {}", spelling(token), self.quote(ty)));
        }
        let one = self.integer(1, Type::INT, span);
        self.update(token, target, one, postfix, span)
    }

    fn update(&mut self, token: Kind, target: ExprId, operand: ExprId, gives_old: bool, span: Span) -> ExprId {
        if !self.is_modifiable(target) {
            return self.erroneous(span);
        }
        let ty = self.ty(target).unqualified();
        if self.types.is_pointer(self.ty(operand)) {
            let message = format!(
                "`{}=` cannot be applied to {} and {}",
                spelling(token),
                self.quote(ty),
                self.quote(self.ty(operand))
            );
            return self.invalid(span, message);
        }
        // The operand comes first: it may change the target, and an atomic update may have to be tried again.
        self.bind(operand, |this, operand| {
            let old = this.node(ExprKind::Bound(target), ty, span);
            let old = this.as_field_value(old, target);
            let result = this.apply(token, old, operand, span);
            let value = this.convert_for(Purpose::Assignment, result, ty);
            let update = this.node(ExprKind::Update { target, value, gives_old }, ty, span);
            this.as_field_value(update, target)
        })
    }
}
