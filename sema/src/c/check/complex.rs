//! Complex multiplication and division, which recover infinities and zeros from NaN results (C17 G.5.1).
//!
//! The rare cases are built as typed expressions too. A constant expression folds them, and other code calls a hidden
//! function that has them for its body.

use std::sync::Arc;

use mycc_ir::Inlining;
use mycc_source::Span;

use super::Checker;
use crate::c::constant::{self, Folding};
use crate::c::globals::{Definition, GlobalId};
use crate::c::tree::Operator::{self, Add, And, Divide, Equal, Greater, GreaterEqual, Less, Multiply, Or, Subtract};
use crate::c::tree::{ExprId, ExprKind, StatementKind};
use crate::c::types::{FunctionType, Precision, Type, TypeKind};

/// `[a, b, c, d]`, for `a + bi` and `c + di`. Each may be evaluated many times.
type Operands = [ExprId; 4];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ComplexOperation {
    Multiply,
    Divide,
    /// Of `float` operands held as `double`, where the plain formula cannot overflow.
    DivideWidened,
}

impl Checker {
    pub(super) fn multiply_or_divide(&mut self, operation: ComplexOperation, operands: Operands, span: Span) -> ExprId {
        let TypeKind::Floating(precision) = self.types.kind(self.ty(operands[0])) else {
            let [real, imaginary] = self.apply_plain_formula(operation, operands, span);
            return self.compose_complex(real, imaginary, span);
        };
        if self.get_folding() != Folding::Exact && operands.iter().all(|&part| self.constant_bits(part).is_some()) {
            return self.fold_eagerly(|checker| ComplexBuilder { checker, precision, span }.build(operation, operands));
        }
        let helper = self.get_complex_helper(operation, precision, span);
        let (callee, ty) = (ExprKind::Global(helper), self.types.add(TypeKind::Complex(Type::floating(precision))));
        let callee = self.node(callee, self.globals[helper].ty, span);
        let call = self.node(ExprKind::Call(callee, operands.to_vec()), ty, span);
        if operation == ComplexOperation::Divide {
            return call;
        }
        let parts = self.apply_plain_formula(operation, operands, span);
        self.bind_all(parts, |this, [real, imaginary]| {
            let (plain, [real_is_nan, imaginary_is_nan]) = (
                this.compose_complex(real, imaginary, span),
                [real, imaginary].map(|part| this.classify("isnan", part, span)),
            );
            let needs_recovery = this.logical(false, real_is_nan, imaginary_is_nan, span);
            // One variable for both outcomes can live in registers; a choice between two addresses cannot.
            let result = this.new_local(None, ty, span);
            let result = this.local(result, span);
            let [keep, recover] = [plain, call].map(|value| {
                let assignment = this.assign(result, value, span);
                this.convert(assignment, Type::VOID)
            });
            let (choice, value) = (this.choose(needs_recovery, recover, keep, span), this.load(result));
            this.sequence(choice, value, span)
        })
    }

    fn apply_plain_formula(&mut self, operation: ComplexOperation, [a, b, c, d]: Operands, span: Span) -> [ExprId; 2] {
        if operation == ComplexOperation::Multiply {
            return [self.cross(Subtract, [a, c, b, d], span), self.cross(Add, [a, d, b, c], span)];
        }
        let divisor = self.cross(Add, [c, c, d, d], span);
        let dividends = [self.cross(Add, [a, c, b, d], span), self.cross(Subtract, [b, c, a, d], span)];
        dividends.map(|dividend| self.operate(Divide, dividend, divisor, span))
    }

    /// `a * b` plus or minus `c * d`.
    fn cross(&mut self, operator: Operator, [a, b, c, d]: Operands, span: Span) -> ExprId {
        let (left, right) = (self.operate(Multiply, a, b, span), self.operate(Multiply, c, d, span));
        self.operate(operator, left, right, span)
    }

    /// The function that takes four parts and returns the complex result. It is emitted only if something calls it.
    fn get_complex_helper(&mut self, operation: ComplexOperation, precision: Precision, span: Span) -> GlobalId {
        if let Some(&(.., id)) = self.complex_helpers.iter().find(|known| (known.0, known.1) == (operation, precision))
        {
            return id;
        }
        let (outer_body, part) = (std::mem::take(&mut self.body), Type::floating(precision));
        let operands = [(); 4].map(|()| {
            let parameter = self.new_local(None, part, span);
            self.body.parameters.push((parameter, part));
            let parameter = self.local(parameter, span);
            self.load(parameter)
        });
        let value = self.fold_eagerly(|checker| ComplexBuilder { checker, precision, span }.build(operation, operands));
        self.emit(StatementKind::Return(Some(value), None), span);
        let signature =
            FunctionType { result: self.ty(value), parameters: vec![part; 4], variadic: false, prototyped: true };
        let (ty, body) = (self.types.function(signature), std::mem::replace(&mut self.body, outer_body));
        let name = if operation == ComplexOperation::Multiply { "__complex_multiply" } else { "__complex_divide" };
        let id = self.new_unlinked(name, ty, span);
        let global = &mut self.globals[id];
        (global.definition, global.properties.inlining) = (Definition::Deferred(Arc::new(body)), Some(Inlining::Never));
        self.complex_helpers.push((operation, precision, id));
        id
    }
}

/// Builds the complete form of an operation.
struct ComplexBuilder<'a> {
    checker: &'a mut Checker,
    precision: Precision,
    span: Span,
}

impl ComplexBuilder<'_> {
    fn build(&mut self, operation: ComplexOperation, operands: Operands) -> ExprId {
        if operation != ComplexOperation::Divide {
            let parts = self.checker.apply_plain_formula(operation, operands, self.span);
            return self.recover_if_nan(parts, |this, plain| match operation {
                ComplexOperation::Multiply => this.recover_product(operands, plain),
                _ => this.recover_quotient(operands, plain),
            });
        }
        let scale = self.choose_scale(operands);
        self.bind([scale], |this, [scale]| {
            let scaled = operands.map(|part| this.operate(Multiply, part, scale));
            this.bind(scaled, |this, scaled| this.divide_scaled(scaled))
        })
    }

    /// The power of two by which to multiply all four parts, so that no intermediate result of the division overflows,
    /// or loses digits to underflow.
    fn choose_scale(&mut self, operands: Operands) -> ExprId {
        let [largest, smallest, epsilon] =
            [constant::get_largest, constant::least_normal, constant::get_epsilon].map(|get| self.build_constant(get));
        let [one, two] = [1, 2].map(|value| self.build_number(value));
        let [half, enlargement, huge] =
            [(one, two), (one, epsilon), (largest, two)].map(|(x, y)| self.operate(Divide, x, y));
        let enlargeable = self.operate(Multiply, huge, epsilon);
        let [a, b, c, d] = operands.map(|part| self.checker.magnitude(part, self.span));
        let c_is_smaller = self.operate(Less, c, d);
        let divisor = self.choose(c_is_smaller, d, c);
        self.bind([divisor], |this, [divisor]| {
            let has_subnormal = this.join_any([a, b], |this, part| this.operate(Less, part, smallest));
            let has_room = this.join_all([a, b, divisor], |this, part| this.operate(Less, part, enlargeable));
            let (is_huge, is_tiny) = (this.operate(GreaterEqual, divisor, huge), this.operate(Less, divisor, epsilon));
            let rescues_dividend = this.checker.logical(false, has_subnormal, has_room, this.span);
            let enlarges = this.checker.logical(true, is_tiny, rescues_dividend, this.span);
            let scale = this.choose(enlarges, enlargement, one);
            this.choose(is_huge, half, scale)
        })
    }

    /// Smith's method.
    fn divide_scaled(&mut self, operands @ [a, b, c, d]: Operands) -> ExprId {
        let [c_size, d_size] = [c, d].map(|part| self.checker.magnitude(part, self.span));
        let c_is_smaller = self.operate(Less, c_size, d_size);
        let [by_d, by_c] = [(c, d, false), (d, c, true)].map(|(smaller, larger, c_is_larger)| {
            let ratio = self.operate(Divide, smaller, larger);
            self.bind([ratio], |this, [ratio]| {
                let [a_term, b_term] = [a, b].map(|part| this.multiply_by_ratio(part, ratio, smaller, larger));
                let dividends = match c_is_larger {
                    true => [this.operate(Add, b_term, a), this.operate(Subtract, b, a_term)],
                    false => [this.operate(Add, a_term, b), this.operate(Subtract, b_term, a)],
                };
                let divisor = this.operate(Multiply, smaller, ratio);
                let divisor = this.operate(Add, divisor, larger);
                let parts = dividends.map(|dividend| this.operate(Divide, dividend, divisor));
                this.recover_if_nan(parts, |this, plain| this.recover_quotient(operands, plain))
            })
        });
        self.choose(c_is_smaller, by_d, by_c)
    }

    /// `part * ratio`, where `ratio` is `smaller / larger`; in another order if `ratio` has lost digits to underflow.
    fn multiply_by_ratio(&mut self, part: ExprId, ratio: ExprId, smaller: ExprId, larger: ExprId) -> ExprId {
        let (size, smallest) = (self.checker.magnitude(ratio, self.span), self.build_constant(constant::least_normal));
        let (is_normal, quotient) = (self.operate(Greater, size, smallest), self.operate(Divide, part, larger));
        let (direct, reordered) = (self.operate(Multiply, part, ratio), self.operate(Multiply, smaller, quotient));
        self.choose(is_normal, direct, reordered)
    }

    /// The number made of `parts`, or, if both are NaN, what `recover` makes of it.
    fn recover_if_nan(
        &mut self,
        parts: [ExprId; 2],
        recover: impl FnOnce(&mut ComplexBuilder, ExprId) -> ExprId,
    ) -> ExprId {
        self.bind(parts, |this, parts| {
            let is_nan = this.join_all(parts, |this, part| this.classify("isnan", part));
            let plain = this.checker.compose_complex(parts[0], parts[1], this.span);
            let recovered = recover(this, plain);
            this.choose(is_nan, recovered, plain)
        })
    }

    fn recover_product(&mut self, [a, b, c, d]: Operands, plain: ExprId) -> ExprId {
        let products = [(a, c), (b, d), (a, d), (b, c)].map(|(left, right)| self.operate(Multiply, left, right));
        let tests = [self.has_infinity([a, b]), self.has_infinity([c, d]), self.has_infinity(products)];
        self.bind(tests, |this, tests @ [left, right, _]| {
            let operands = [(a, left), (b, left), (c, right), (d, right)].map(|(part, is_infinite)| {
                let (direction, is_nan) = (this.get_direction(part), this.classify("isnan", part));
                let number = this.choose(is_nan, direction, part);
                this.choose(is_infinite, direction, number)
            });
            let recovered = this.bind(operands, |this, operands| {
                let parts = this.checker.apply_plain_formula(ComplexOperation::Multiply, operands, this.span);
                let infinity = this.build_constant(constant::infinity);
                this.scale_parts(infinity, parts)
            });
            let is_infinite = this.join_any(tests, |_, test| test);
            this.choose(is_infinite, recovered, plain)
        })
    }

    fn recover_quotient(&mut self, [a, b, c, d]: Operands, plain: ExprId) -> ExprId {
        let (zero, infinity) = (self.build_number(0), self.build_constant(constant::infinity));
        let mut result = plain;
        // An infinite dividend over a finite divisor, and the reverse.
        for (infinite, finite, scale) in [([a, b], [c, d], infinity), ([c, d], [a, b], zero)] {
            let is_finite = self.join_all(finite, |this, part| this.classify("isfinite", part));
            let (is_infinite, directions) =
                (self.has_infinity(infinite), infinite.map(|part| self.get_direction(part)));
            let recovered = self.bind(directions, |this, directions| {
                let [[a, b], [c, d]] = if scale == infinity { [directions, finite] } else { [finite, directions] };
                let parts = [(Add, [a, c, b, d]), (Subtract, [b, c, a, d])];
                let parts = parts.map(|(operator, factors)| this.checker.cross(operator, factors, this.span));
                this.scale_parts(scale, parts)
            });
            let applies = self.checker.logical(false, is_infinite, is_finite, self.span);
            result = self.choose(applies, recovered, result);
        }
        let divides_by_zero = self.join_all([c, d], |this, part| this.operate(Equal, part, zero));
        let signed_infinity = self.copy_sign(infinity, c);
        let recovered = self.scale_parts(signed_infinity, [a, b]);
        self.choose(divides_by_zero, recovered, result)
    }

    /// 1 for an infinity and 0 for anything else, with the sign of `part`.
    fn get_direction(&mut self, part: ExprId) -> ExprId {
        let (is_infinite, one, zero) = (self.classify("isinf", part), self.build_number(1), self.build_number(0));
        let size = self.choose(is_infinite, one, zero);
        self.copy_sign(size, part)
    }

    fn copy_sign(&mut self, size: ExprId, sign: ExprId) -> ExprId {
        let (is_negative, negated) = (self.classify("signbit", sign), self.checker.negate(size, self.span));
        self.choose(is_negative, negated, size)
    }

    fn scale_parts(&mut self, scale: ExprId, parts: [ExprId; 2]) -> ExprId {
        let [real, imaginary] = parts.map(|part| self.operate(Multiply, scale, part));
        self.checker.compose_complex(real, imaginary, self.span)
    }

    fn has_infinity<const N: usize>(&mut self, parts: [ExprId; N]) -> ExprId {
        let infinity = self.build_constant(constant::infinity);
        self.join_any(parts, |this, part| {
            let size = this.checker.magnitude(part, this.span);
            this.operate(Equal, size, infinity)
        })
    }

    fn join_any<const N: usize>(&mut self, parts: [ExprId; N], test: impl Fn(&mut Self, ExprId) -> ExprId) -> ExprId {
        self.join_tests(Or, parts, test)
    }

    fn join_all<const N: usize>(&mut self, parts: [ExprId; N], test: impl Fn(&mut Self, ExprId) -> ExprId) -> ExprId {
        self.join_tests(And, parts, test)
    }

    fn join_tests<const N: usize>(
        &mut self,
        operator: Operator,
        parts: [ExprId; N],
        test: impl Fn(&mut Self, ExprId) -> ExprId,
    ) -> ExprId {
        let tests = parts.map(|part| test(self, part));
        tests[1..].iter().fold(tests[0], |joined, &next| self.checker.logical(operator == Or, joined, next, self.span))
    }

    fn bind<const N: usize>(
        &mut self,
        values: [ExprId; N],
        using: impl FnOnce(&mut ComplexBuilder, [ExprId; N]) -> ExprId,
    ) -> ExprId {
        let (precision, span) = (self.precision, self.span);
        self.checker.bind_all(values, |checker, bound| using(&mut ComplexBuilder { checker, precision, span }, bound))
    }

    fn build_constant(&mut self, get_bits: fn(Precision) -> u128) -> ExprId {
        self.checker.node(ExprKind::Constant(get_bits(self.precision)), Type::floating(self.precision), self.span)
    }

    fn build_number(&mut self, value: i32) -> ExprId {
        self.checker.number_as(value, Type::floating(self.precision), self.span)
    }

    fn operate(&mut self, operator: Operator, left: ExprId, right: ExprId) -> ExprId {
        self.checker.operate(operator, left, right, self.span)
    }

    fn choose(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> ExprId {
        self.checker.choose(condition, then, otherwise, self.span)
    }

    fn classify(&mut self, test: &str, value: ExprId) -> ExprId {
        self.checker.classify(test, value, self.span)
    }
}
