//! Lowers expressions. The value of a `void` expression is some value that nobody reads.

use mycc_ir::{self as ir, BinaryOp, BlockId, Condition, Op, UnaryOp, Value};
use mycc_source::Diagnostic;

use super::function::Lowering;
use super::place::Place;
use super::shape::build_shape;
use crate::c::tree::{ExprId, ExprKind, Intrinsic, Operator, with_stack};
use crate::c::types::{ATOMIC, BitField, Type, TypeKind, Types};

/// The IR type that holds a value: for one in memory, its address.
pub(super) fn scalar_type(types: &Types, ty: Type) -> ir::Type {
    match types.kind(ty) {
        TypeKind::Void | TypeKind::Error => ir::Type::Void,
        TypeKind::Integer(_) | TypeKind::Enum(_) => ir::Type::integer(types.size(ty)).unwrap_or(ir::Type::I32),
        TypeKind::Floating(precision) => [ir::Type::F32, ir::Type::F64, ir::Type::F80][precision as usize],
        _ => ir::Type::ADDRESS,
    }
}

impl Lowering<'_> {
    #[inline]
    pub fn ty(&self, expr: ExprId) -> Type {
        self.body.exprs[expr].ty
    }

    #[inline]
    pub fn scalar_type(&self, ty: Type) -> ir::Type {
        scalar_type(self.types, ty)
    }

    #[inline]
    fn within<T>(&mut self, expr: ExprId, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.builder.span, self.body.exprs[expr].span);
        self.depth += 1;
        let result = with_stack(self.depth, || lower(self));
        self.depth -= 1;
        self.builder.span = outer;
        result
    }

    pub fn value(&mut self, expr: ExprId) -> Value {
        self.within(expr, |this| this.compute(expr))
    }

    fn unread(&mut self) -> Value {
        self.builder.int(ir::Type::I32, 0)
    }

    fn compute(&mut self, expr: ExprId) -> Value {
        let ty = self.ty(expr);
        match self.body.exprs[expr].kind {
            ExprKind::Constant(bits) => self.builder.bits(self.scalar_type(ty), bits),
            ExprKind::Local(_)
            | ExprKind::Global(_)
            | ExprKind::String(_)
            | ExprKind::Deref(_)
            | ExprKind::Member { .. }
            | ExprKind::Literal(..) => {
                let place = self.place(expr);
                self.address(place)
            }
            ExprKind::AddressOf(object) => self.value(object),
            ExprKind::Load(object) => {
                let place = self.place(object);
                self.load(place)
            }
            ExprKind::Convert(operand) => {
                let value = self.value(operand);
                self.convert(value, self.ty(operand), ty)
            }
            ExprKind::Reinterpret(operand) => {
                let value = self.value(operand);
                self.reinterpret(value, self.ty(operand), ty)
            }
            ExprKind::Negate(operand) => {
                let value = self.value(operand);
                let negated =
                    self.builder.unary(if self.types.is_floating(ty) { UnaryOp::FNeg } else { UnaryOp::Neg }, value);
                self.narrow(negated, ty)
            }
            ExprKind::Binary(operator, left, right) => {
                let (a, b) = (self.value(left), self.value(right));
                self.binary(operator, a, b, self.ty(left))
            }
            ExprKind::And(..) | ExprKind::Or(..) => {
                self.join(expr, ir::Type::I32, |this, holds| this.builder.int(ir::Type::I32, holds.into()))
            }
            ExprKind::Conditional(condition, then, otherwise) => {
                self.join(condition, self.scalar_type(ty), |this, holds| {
                    this.value(if holds { then } else { otherwise })
                })
            }
            ExprKind::Comma(first, second) => {
                self.value(first);
                self.value(second)
            }
            ExprKind::Let(bound, body) => {
                let value = self.snapshot(bound);
                self.with_bound(bound, value, body)
            }
            ExprKind::Bound(bound) => {
                let found = self.bound.iter().rfind(|(expr, _)| *expr == bound);
                found.expect("the checker uses `Bound` only inside the expression that binds it").1
            }
            ExprKind::Assign(target, value) => {
                let (value, place) = (self.value(value), self.place(target));
                self.store(place, value);
                self.stored_value(place, value)
            }
            ExprKind::Update { target, value, gives_old } => {
                let place = self.place(target);
                let (old, new) = if place.ty.has(ATOMIC) {
                    self.atomic_update(place, target, value)
                } else {
                    self.update(place, target, value)
                };
                if gives_old { old } else { self.stored_value(place, new) }
            }
            ExprKind::Compose(ref parts) => {
                let (values, whole): (Vec<_>, _) =
                    (parts.iter().map(|&part| self.value(part)).collect(), self.temporary(ty));
                for (index, value) in values.into_iter().enumerate() {
                    self.builder.store(whole, index as i32 * self.builder.ty(value).bytes() as i32, value);
                }
                whole
            }
            ExprKind::Call(callee, ref arguments) => self.call(callee, arguments, ty),
            ExprKind::Intrinsic(intrinsic, ref operands) => self.intrinsic(intrinsic, operands, ty),
            ExprKind::Statements(ref statements, result) => {
                self.statements(statements);
                match result {
                    Some(result) => self.snapshot(result),
                    None => self.unread(),
                }
            }
        }
    }

    pub fn with_bound(&mut self, bound: ExprId, value: Value, body: ExprId) -> Value {
        self.bound.push((bound, value));
        let result = self.value(body);
        self.bound.pop();
        result
    }

    /// Gives the old value and the new.
    fn update(&mut self, place: Place, target: ExprId, value: ExprId) -> (Value, Value) {
        let old = self.load(place);
        let old = self.copy_of(old, place.ty);
        let new = self.with_bound(target, old, value);
        self.store(place, new);
        (old, new)
    }

    /// Branches on a condition, and joins the values that `arm` gives for true and for false.
    fn join(&mut self, condition: ExprId, ty: ir::Type, arm: impl Fn(&mut Self, bool) -> Value) -> Value {
        let [then, otherwise, end] = [(); 3].map(|()| self.builder.new_block());
        let result = (ty != ir::Type::Void).then(|| self.builder.block_param(end, ty));
        self.branch(condition, then, otherwise);
        for (block, holds) in [(then, true), (otherwise, false)] {
            self.builder.switch_to(block);
            let value = arm(self, holds);
            self.builder.jump_with(end, result.map(|_| value).as_slice());
        }
        self.builder.switch_to(end);
        result.unwrap_or_else(|| self.unread())
    }

    pub fn branch(&mut self, condition: ExprId, then: BlockId, otherwise: BlockId) {
        self.within(condition, |this| {
            let is_zero = |expr| {
                matches!(this.body.exprs[expr].kind, ExprKind::Constant(0)) && !this.types.is_floating(this.ty(expr))
            };
            match this.body.exprs[condition].kind {
                ExprKind::Constant(bits) => {
                    this.builder.jump(if crate::c::constant::is_true(this.types, bits, this.ty(condition)) {
                        then
                    } else {
                        otherwise
                    });
                }
                ExprKind::Binary(Operator::Equal, operand, zero) if is_zero(zero) => {
                    this.branch(operand, otherwise, then)
                }
                ExprKind::Binary(Operator::NotEqual, operand, zero) if is_zero(zero) => {
                    this.branch(operand, then, otherwise)
                }
                ExprKind::Convert(operand) if this.keeps_truth(this.ty(operand), this.ty(condition)) => {
                    this.branch(operand, then, otherwise)
                }
                ExprKind::And(left, right) | ExprKind::Or(left, right) => {
                    let middle = this.builder.new_block();
                    let is_and = matches!(this.body.exprs[condition].kind, ExprKind::And(..));
                    if is_and {
                        this.branch(left, middle, otherwise)
                    } else {
                        this.branch(left, then, middle)
                    }
                    this.builder.switch_to(middle);
                    this.branch(right, then, otherwise);
                }
                _ => {
                    let mut value = this.value(condition);
                    if !matches!(this.builder.ty(value), ir::Type::I32 | ir::Type::I64) {
                        value = this.is_nonzero(value);
                    }
                    this.builder.branch(value, then, otherwise);
                }
            }
        });
    }

    /// Whether a conversion gives zero only for zero.
    fn keeps_truth(&self, from: Type, to: Type) -> bool {
        self.types.is_bool(to)
            || (self.types.is_integer(from)
                && self.types.is_integer(to)
                && self.types.width(to) >= self.types.width(from))
    }

    fn is_nonzero(&mut self, value: Value) -> Value {
        let ty = self.builder.ty(value);
        let zero = self.builder.bits(ty, 0);
        self.builder.compare(if ty.is_float() { Condition::FNe } else { Condition::Ne }, value, zero)
    }

    pub fn convert(&mut self, value: Value, from: Type, to: Type) -> Value {
        let (source, target) = (self.builder.ty(value), self.scalar_type(to));
        let signed = self.types.is_signed(from);
        let converted = match (source.is_float(), target.is_float()) {
            _ if target == ir::Type::Void => return value,
            _ if self.types.is_bool(to) && !self.types.is_bool(from) => {
                let truth = self.is_nonzero(value);
                self.builder.resize(truth, target, false)
            }
            (false, false) => self.builder.resize(value, target, signed),
            (true, true) if source == target => value,
            (true, true) => self.emit_arithmetic(Op::Unary(UnaryOp::FloatConvert, value), target),
            (false, true) if source.bytes() < 4 => {
                let wide = self.builder.resize(value, ir::Type::I32, signed);
                self.builder.convert(UnaryOp::SignedToFloat, wide, target)
            }
            (false, true) => {
                let op = if signed { UnaryOp::SignedToFloat } else { UnaryOp::UnsignedToFloat };
                self.emit_arithmetic(Op::Unary(op, value), target)
            }
            (true, false) if target.bytes() < 4 => {
                let wide = self.emit_arithmetic(Op::Unary(UnaryOp::FloatToSigned, value), ir::Type::I32);
                self.builder.resize(wide, target, true)
            }
            (true, false) => {
                let op = if self.types.is_signed(to) { UnaryOp::FloatToSigned } else { UnaryOp::FloatToUnsigned };
                self.emit_arithmetic(Op::Unary(op, value), target)
            }
        };
        self.narrow(converted, to)
    }

    /// Cuts a result to the width of the bit-field that its type comes from, if any.
    #[inline]
    fn narrow(&mut self, value: Value, ty: Type) -> Value {
        match self.types.precision(ty) {
            Some(width) => self.extract(value, BitField { bytes: 0, shift: 0, width: width as u8 }, ty),
            None => value,
        }
    }

    pub fn reinterpret(&mut self, value: Value, from: Type, to: Type) -> Value {
        match (self.types.is_in_memory(from), self.types.is_in_memory(to)) {
            (true, _) => self.load_plainly(Place::new(value, to.unqualified())),
            (false, true) => self.spill(value, from),
            _ if self.builder.ty(value) == self.scalar_type(to) => value,
            _ => self.builder.convert(UnaryOp::Bitcast, value, self.scalar_type(to)),
        }
    }

    fn binary(&mut self, operator: Operator, left: Value, right: Value, ty: Type) -> Value {
        use {BinaryOp as B, Condition as C};
        // Each row is for floating, signed and unsigned operands.
        let column = if self.types.is_floating(ty) { 0 } else { 2 - usize::from(self.types.is_signed(ty)) };
        let mut compare = |conditions: [Condition; 3]| {
            self.emit_arithmetic(Op::Compare(conditions[column], left, right), ir::Type::I32)
        };
        let ops = match operator {
            Operator::Equal => return compare([C::FEq, C::Eq, C::Eq]),
            Operator::NotEqual => return compare([C::FNe, C::Ne, C::Ne]),
            Operator::Less => return compare([C::FLt, C::SLt, C::ULt]),
            Operator::LessEqual => return compare([C::FLe, C::SLe, C::ULe]),
            Operator::Greater => return compare([C::FGt, C::SGt, C::UGt]),
            Operator::GreaterEqual => return compare([C::FGe, C::SGe, C::UGe]),
            Operator::Add => [B::FAdd, B::Add, B::Add],
            Operator::Subtract => [B::FSub, B::Sub, B::Sub],
            Operator::Multiply => [B::FMul, B::Mul, B::Mul],
            Operator::Divide => [B::FDiv, B::SDiv, B::UDiv],
            Operator::Remainder => [B::SRem, B::SRem, B::URem],
            Operator::And => [B::And; 3],
            Operator::Or => [B::Or; 3],
            Operator::Xor => [B::Xor; 3],
            Operator::ShiftLeft => [B::Shl; 3],
            Operator::ShiftRight => [B::AShr, B::AShr, B::LShr],
        };
        let result = self.emit_arithmetic(Op::Binary(ops[column], left, right), self.builder.ty(left));
        self.narrow(result, ty)
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, operands: &[ExprId], ty: Type) -> Value {
        let values: smallvec::SmallVec<Value, 3> = operands.iter().map(|&operand| self.value(operand)).collect();
        let op = match intrinsic {
            Intrinsic::Unary(op) => Op::Unary(op, values[0]),
            Intrinsic::Alloca { align } => Op::Alloca { size: values[0], align },
            Intrinsic::StackSave => Op::StackSave,
            Intrinsic::StackRestore => Op::StackRestore(values[0]),
            Intrinsic::Copy => Op::Copy { to: values[0], from: values[1], length: values[2] },
            Intrinsic::Fill => Op::Fill { to: values[0], byte: values[1], length: values[2] },
            Intrinsic::VaStart => Op::VaStart(values[0]),
            Intrinsic::VaArg if self.types.is_in_memory(ty) => {
                let (to, shape) = (self.temporary(ty), Box::new(build_shape(self.types, ty)));
                let error = shape.check_field_count().map(|problem| Diagnostic::error(self.builder.span, problem));
                self.emitter.diagnostics.extend(error);
                self.builder.emit(Op::VaArgAggregate { list: values[0], to, shape }, ir::Type::Void);
                return to;
            }
            Intrinsic::VaArg => Op::VaArg(values[0]),
            Intrinsic::Fence => Op::Fence,
            Intrinsic::Barrier => Op::Barrier,
            Intrinsic::Assembly => {
                self.emitter.diagnostics.push(super::refuse_assembly(self.builder.span));
                Op::Barrier
            }
            Intrinsic::Trap(trap) => {
                self.builder.trap(trap);
                return self.unread();
            }
            Intrinsic::AtomicLoad => return self.atomic_load(values[0], ty),
            Intrinsic::AtomicStore => {
                self.atomic_store(values[0], values[1], self.ty(operands[1]));
                return self.unread();
            }
            Intrinsic::AtomicUpdate(op) => return self.atomic_apply(op, values[0], values[1], ty),
            Intrinsic::CompareExchange => return self.compare_exchange(values[0], values[1], values[2], ty),
            Intrinsic::Identical => {
                let same = self.identical(values[0], values[1], self.ty(operands[0]));
                return self.builder.resize(same, ir::Type::I8, false);
            }
        };
        self.builder.emit(op, self.scalar_type(ty))
    }
}
