//! Floating-point operations under `FENV_ACCESS` (C17 7.6.1, F.8), where each must run exactly where it is written.
//!
//! An operation takes one operand from a volatile load, so nothing can fold it, share it or move it earlier, and gives
//! its result to a volatile store, so nothing can remove it or move it later. No pass or engine needs to know more.

use mycc_ir::{self as ir, BinaryOp, Condition, Op, UnaryOp, Value};

use super::function::Lowering;

impl Lowering<'_> {
    /// Emits a unary operation, a binary one or a comparison, pinned if it uses the floating-point environment.
    pub fn emit_arithmetic(&mut self, op: Op, ty: ir::Type) -> Value {
        let result = self.builder.function.add_value(op, ty, self.builder.span);
        if !self.emitter.accesses_float_environment || !self.builder.function.may_raise_float_exception(result) {
            self.builder.place(result);
            return result;
        }
        let mut op = self.builder.function.op(result).clone();
        if let Op::Compare(Condition::FLt | Condition::FLe | Condition::FGt | Condition::FGe, left, right) = op {
            self.raise_invalid_if_unordered(left, right);
        }
        if let Op::Unary(_, operand) | Op::Binary(_, _, operand) | Op::Compare(_, _, operand) = &mut op {
            *operand = self.reload_volatile(*operand);
        }
        // A branch would repeat the comparison where it stands, if it could see it.
        let is_comparison = matches!(op, Op::Compare(..));
        self.builder.function.values[result].op = op;
        self.builder.place(result);
        if is_comparison {
            return self.reload_volatile(result);
        }
        self.store_volatile(result);
        result
    }

    /// C17 F.9.3. The engines' own comparisons may be quiet.
    fn raise_invalid_if_unordered(&mut self, left: Value, right: Value) {
        let [left_is_nan, right_is_nan] = [left, right].map(|value| self.builder.compare(Condition::FNe, value, value));
        let is_unordered = self.builder.or(left_is_nan, right_is_nan);
        let bits = self.builder.binary_imm(BinaryOp::Mul, is_unordered, f32::INFINITY.to_bits().into());
        let (factor, zero) =
            (self.builder.convert(UnaryOp::Bitcast, bits, ir::Type::F32), self.builder.bits(ir::Type::F32, 0));
        self.emit_arithmetic(Op::Binary(BinaryOp::FMul, zero, factor), ir::Type::F32);
    }

    /// Returns the address that it stored to.
    fn store_volatile(&mut self, value: Value) -> Value {
        let address = *self.volatile_slot.get_or_insert_with(|| self.builder.temporary(16, 16));
        self.builder.emit(Op::Store { address, offset: 0, value, volatile: true }, ir::Type::Void);
        address
    }

    fn reload_volatile(&mut self, value: Value) -> Value {
        let address = self.store_volatile(value);
        self.builder.emit(Op::Load { address, offset: 0, volatile: true }, self.builder.ty(value))
    }
}
