//! Rules for comparisons and for what depends on them: selections, branches and switches.

use super::Simplifier;
use crate::analysis::range::Range;
use crate::{BinaryOp, Condition, Linkage, Op, Terminator, Type, UnaryOp, Value, evaluate_compare};

impl Simplifier<'_> {
    pub(super) fn simplify_compare(&mut self, condition: Condition, left: Value, right: Value) -> Option<Value> {
        let ty = self.ty(left);
        let (left_bits, right_bits) = (self.function.as_constant(left), self.function.as_constant(right));
        let is_equality = matches!(condition, Condition::Eq | Condition::Ne);
        let outcome = match (left_bits, right_bits) {
            (Some(left), Some(right)) => Some(evaluate_compare(condition, ty, left, right)),
            (Some(_), None) => return Some(self.make(Op::Compare(condition.swapped(), right, left), Type::I32)),
            _ if condition.is_float() => return None,
            _ if left == right => Some(evaluate_compare(condition, ty, 0, 0)),
            (_, Some(0)) if is_equality && self.is_never_null(left) => Some(condition == Condition::Ne),
            _ => Range::decide(condition, self.range(left), self.range(right)),
        };
        if let Some(holds) = outcome {
            return Some(self.constant(Type::I32, holds.into()));
        }
        let bits = right_bits.filter(|_| is_equality)?;
        let is_flag = ty == Type::I32 && self.range(left).bits == 1;
        let tests_true = (condition == Condition::Ne) == (bits == 0);
        Some(match *self.function.op(left) {
            _ if is_flag && tests_true && matches!(self.function.op(left), Op::Compare(..)) => left,
            Op::Compare(inner, one, other) if is_flag => {
                self.make(Op::Compare(inner.inverted()?, one, other), Type::I32)
            }
            Op::Binary(BinaryOp::Xor, one, other) if bits == 0 => {
                self.make(Op::Compare(condition, one, other), Type::I32)
            }
            // Whether a number is a multiple of a power of two does not depend on its sign.
            Op::Binary(BinaryOp::SRem, number, divisor) if bits == 0 => {
                let divisor = self.function.as_constant(divisor).filter(|divisor| divisor.is_power_of_two())?;
                let low_bits = self.binary_imm(BinaryOp::And, number, divisor - 1);
                self.make(Op::Compare(condition, low_bits, right), Type::I32)
            }
            Op::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend | UnaryOp::Truncate, _) if bits == 0 => {
                let source = Some(self.truth(left)).filter(|&source| self.ty(source).bytes() >= 4 && source != left)?;
                let zero = self.constant(self.ty(source), 0);
                self.make(Op::Compare(condition, source, zero), Type::I32)
            }
            _ => return None,
        })
    }

    fn is_never_null(&self, value: Value) -> bool {
        match *self.function.op(value) {
            Op::Slot(_, 0) => true,
            Op::Address(symbol, 0) => self.optimiser.module.symbols[symbol].linkage != Linkage::Weak,
            _ => false,
        }
    }

    /// The value with the conversions taken off that cannot change whether it is zero.
    fn truth(&self, mut value: Value) -> Value {
        loop {
            value = match *self.function.op(value) {
                Op::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend, source) => source,
                Op::Unary(UnaryOp::Truncate, source) if self.range(source).bits <= self.ty(value).mask() => source,
                _ => return value,
            };
        }
    }

    /// A comparison that holds when `test` is not zero, or its constant outcome.
    fn as_comparison(&mut self, test: Value) -> Value {
        let zero = self.constant(self.ty(test), 0);
        self.make(Op::Compare(Condition::Ne, test, zero), Type::I32)
    }

    pub(super) fn simplify_select(&mut self, test: Value, then: Value, otherwise: Value) -> Option<Value> {
        let (ty, condition) = (self.ty(then), self.as_comparison(test));
        let arms = (self.function.as_constant(then), self.function.as_constant(otherwise));
        Some(match (self.function.as_constant(condition), arms) {
            (Some(0), _) => otherwise,
            (Some(_), _) => then,
            _ if then == otherwise => then,
            (_, (Some(1), Some(0))) if ty == Type::I32 => condition,
            (_, (Some(0), Some(1))) if ty == Type::I32 => self.binary_imm(BinaryOp::Xor, condition, 1),
            _ if condition != test => self.make(Op::Select(condition, then, otherwise), ty),
            _ => return None,
        })
    }

    pub(super) fn simplify_terminator(&mut self, terminator: &mut Terminator) {
        match terminator {
            Terminator::Branch { condition, edges } => {
                *condition = self.as_comparison(*condition);
                // A float ordering has no inverse, but a branch can swap its edges.
                if let Op::Compare(Condition::Eq, inner, zero) = *self.function.op(*condition)
                    && self.function.as_constant(zero) == Some(0)
                    && let Op::Compare(..) = self.function.op(inner)
                {
                    *condition = inner;
                    edges.swap(0, 1);
                }
            }
            Terminator::Switch { .. } => {}
            _ => return,
        }
        if let Some(edge) = self.function.as_constant(terminator.inputs()[0]).and_then(|bits| terminator.edge_for(bits))
        {
            *terminator = Terminator::Jump(edge.clone());
        }
    }
}
