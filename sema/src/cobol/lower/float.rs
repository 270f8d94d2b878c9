//! Arithmetic whose result is a COMP-1 or COMP-2 item.

use mycc_ir::{BinaryOp, BlockId, Condition, Type, UnaryOp, Value};
use mycc_runtime::number::{Format, POWERS, Step};

use super::Lowering;
use super::term::{Deferred, Term};

impl Lowering<'_, '_> {
    /// The value as a float of this format, in the hardware's arithmetic. Where that fails, the runtime says why.
    pub(super) fn float(&mut self, term: Term, format: Format, skip: BlockId) -> Value {
        let deferred = term.deferred();
        let by_runtime = |this: &mut Self| {
            let (slot, _) = this.evaluate(deferred.clone().into(), Step::ToFloat, None, Some(skip));
            this.code.load(Type::F64, slot, 0)
        };
        let double = match self.in_hardware(&deferred) {
            Some((value, failed)) => self.unless(failed, value, by_runtime),
            None => by_runtime(self),
        };
        if format.size == 4 { self.code.convert(UnaryOp::FloatConvert, double, Type::F32) } else { double }
    }

    pub(super) fn is_not_finite(&mut self, float: Value) -> Value {
        let (difference, zero) =
            (self.code.binary(BinaryOp::FSub, float, float), self.code.bits(self.code.ty(float), 0));
        self.code.compare(Condition::FNe, difference, zero)
    }

    /// The result, and whether it, or a quotient or divisor on the way to it is not finite.
    pub(super) fn in_hardware(&mut self, deferred: &Deferred) -> Option<(Value, Value)> {
        let (mut stack, mut operands, mut failed) = (Vec::new(), deferred.operands.iter(), self.truth(false));
        for (index, step) in deferred.steps.iter().enumerate() {
            let op = match *step {
                Step::Float { .. } => {
                    stack.push(self.code.convert(UnaryOp::Bitcast, *operands.next()?, Type::F64));
                    continue;
                }
                // These powers of ten are exact as floats.
                Step::Fixed(scale @ 0..=22) => {
                    stack.push(self.code.convert(UnaryOp::SignedToFloat, *operands.next()?, Type::F64));
                    stack.push(self.code.f64(POWERS[scale as usize] as f64));
                    BinaryOp::FDiv
                }
                Step::Add => BinaryOp::FAdd,
                Step::Subtract => BinaryOp::FSub,
                Step::Multiply => BinaryOp::FMul,
                Step::Divide => BinaryOp::FDiv,
                _ => return None,
            };
            let (right, left) = (stack.pop()?, stack.pop()?);
            // Adding zero turns a negative zero into a plain one.
            let (result, zero) = (self.code.binary(op, left, right), self.code.f64(0.0));
            let is_last = index + 1 == deferred.steps.len();
            stack.push(if is_last { self.code.binary(BinaryOp::FAdd, result, zero) } else { result });
            // A divisor that has overflowed would give a quotient of zero.
            let has_computed_divisor =
                *step == Step::Divide && !matches!(deferred.steps[index - 1], Step::Float { .. } | Step::Fixed(_));
            let checked = [(*step == Step::Divide || is_last).then_some(result), has_computed_divisor.then_some(right)];
            for value in checked.into_iter().flatten() {
                let infinite = self.is_not_finite(value);
                failed = self.code.or(failed, infinite);
            }
        }
        Some((stack.pop()?, failed))
    }
}
