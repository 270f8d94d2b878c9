//! Writes a function one instruction at a time. Front ends and lowering passes both use it.

use std::sync::Arc;

use mycc_source::Span;
use rustc_hash::FxHashMap;

use crate::{
    BinaryOp, BlockId, Call, Callee, Case, Condition, Edge, Function, Helper, Op, Signature, Slot, SlotId, SymbolId,
    Terminator, Trap, Type, UnaryOp, Value, Values,
};

/// After a terminator there is no current block. Instructions written then go to a new block that nothing reaches,
/// so a front end need not know which of its code is dead.
///
/// Variables go in slots, which the optimiser turns into values. Operations without a method go through [`Self::emit`].
pub struct Builder {
    pub function: Function,
    /// Given to everything written from now on.
    pub span: Span,
    current: Option<BlockId>,
}

macro_rules! binary_methods {
    ($($method:ident $op:ident,)*) => {$(
        pub fn $method(&mut self, left: Value, right: Value) -> Value {
            self.binary(BinaryOp::$op, left, right)
        }
    )*};
}

impl Builder {
    /// Starts a function, in its entry block.
    pub fn new(signature: impl Into<Arc<Signature>>) -> Self {
        Self { function: Function::new(signature.into()), span: Span::NONE, current: Some(Function::ENTRY) }
    }

    /// Goes on writing a function, with no current block.
    pub fn resume(function: Function) -> Self {
        Self { function, span: Span::NONE, current: None }
    }

    /// A block that was given no terminator is unreachable at its end.
    pub fn finish(self) -> Function {
        self.function
    }

    /// The function's parameter, counting the address of an aggregate result as the first.
    pub fn param(&self, index: usize) -> Value {
        self.function.blocks[Function::ENTRY].params[index]
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    pub fn new_block(&mut self) -> BlockId {
        self.function.add_block()
    }

    pub fn block_param(&mut self, block: BlockId, ty: Type) -> Value {
        self.function.add_param(block, ty)
    }

    /// Writes at the end of `block` from now on, before its terminator if it has one.
    pub fn switch_to(&mut self, block: BlockId) {
        self.current = Some(block);
    }

    /// Falls through into `block` and writes there.
    pub fn continue_in(&mut self, block: BlockId) {
        self.jump(block);
        self.switch_to(block);
    }

    pub fn current_block(&self) -> Option<BlockId> {
        self.current
    }

    pub fn new_slot(&mut self, size: u64, align: u32) -> SlotId {
        self.function.slots.push(Slot { size, align, variable: None })
    }

    pub fn slot_address(&mut self, slot: SlotId) -> Value {
        self.function.floating(Op::Slot(slot, 0), Type::ADDRESS)
    }

    /// The address of a new slot. Like a constant, it can be used in any block.
    pub fn temporary(&mut self, size: u64, align: u32) -> Value {
        let slot = self.new_slot(size, align);
        self.slot_address(slot)
    }

    /// Sets the [`Slot::variable`] of a temporary.
    pub fn mark_variable(&mut self, temporary: Value, variable: Option<u32>) {
        if let Op::Slot(slot, _) = *self.function.op(temporary) {
            self.function.slots[slot].variable = variable;
        }
    }

    /// The address of a function, or of data that is not thread-local.
    pub fn address(&mut self, symbol: SymbolId) -> Value {
        self.function.floating(Op::Address(symbol, 0), Type::ADDRESS)
    }

    /// An integer of any type, cut or sign-extended to its width.
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.bits(ty, i128::from(value) as u128)
    }

    /// A constant of any type, from its bits.
    pub fn bits(&mut self, ty: Type, bits: u128) -> Value {
        if !ty.is_wide() {
            return self.function.constant(ty, bits as u64);
        }
        let low = self.function.constant(Type::I64, bits as u64);
        let high = self.function.constant(Type::I64, (bits >> 64) as u64);
        self.emit(Op::Pair(low, high), ty)
    }

    pub fn f64(&mut self, value: f64) -> Value {
        self.function.constant(Type::F64, value.to_bits())
    }

    #[inline]
    pub fn emit(&mut self, op: Op, ty: Type) -> Value {
        let value = self.function.add_value(op, ty, self.span);
        self.place(value);
        value
    }

    /// Puts an instruction that is in no block at the end of the current one.
    #[inline]
    pub fn place(&mut self, inst: Value) {
        let block = *self.current.get_or_insert_with(|| self.function.add_block());
        self.function.blocks[block].insts.push(inst);
    }

    pub fn unary(&mut self, op: UnaryOp, operand: Value) -> Value {
        self.emit(Op::Unary(op, operand), self.ty(operand))
    }

    pub fn convert(&mut self, op: UnaryOp, operand: Value, to: Type) -> Value {
        self.emit(Op::Unary(op, operand), to)
    }

    /// Extends or truncates an integer, or leaves it alone, to make it a `to`.
    pub fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        match to.bytes().cmp(&self.ty(value).bytes()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.convert(UnaryOp::Truncate, value, to),
            _ if signed => self.convert(UnaryOp::SignExtend, value, to),
            _ => self.convert(UnaryOp::ZeroExtend, value, to),
        }
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.emit(Op::Binary(op, left, right), self.ty(left))
    }

    binary_methods! { add Add, sub Sub, mul Mul, and And, or Or, xor Xor, }

    /// An integer operation whose right operand is a constant.
    pub fn binary_imm(&mut self, op: BinaryOp, left: Value, right: i64) -> Value {
        let right = self.int(self.ty(left), right);
        self.binary(op, left, right)
    }

    /// `address` plus a constant number of bytes.
    pub fn offset(&mut self, address: Value, bytes: i64) -> Value {
        match *self.function.op(address) {
            _ if bytes == 0 => address,
            Op::Address(symbol, at) => {
                self.function.floating(Op::Address(symbol, at.wrapping_add(bytes)), Type::ADDRESS)
            }
            Op::Slot(slot, at) => self.function.floating(Op::Slot(slot, at.wrapping_add(bytes)), Type::ADDRESS),
            _ => self.binary_imm(BinaryOp::Add, address, bytes),
        }
    }

    /// Rounds up to a multiple of `align`, a power of two.
    pub fn align_up(&mut self, value: Value, align: u32) -> Value {
        let past = self.binary_imm(BinaryOp::Add, value, i64::from(align) - 1);
        self.binary_imm(BinaryOp::And, past, -i64::from(align))
    }

    pub fn compare(&mut self, condition: Condition, left: Value, right: Value) -> Value {
        self.emit(Op::Compare(condition, left, right), Type::I32)
    }

    pub fn compare_imm(&mut self, condition: Condition, left: Value, right: i64) -> Value {
        let right = self.int(self.ty(left), right);
        self.compare(condition, left, right)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.emit(Op::Select(condition, then, otherwise), self.ty(then))
    }

    pub fn load(&mut self, ty: Type, address: Value, offset: i32) -> Value {
        self.emit(Op::Load { address, offset, volatile: false }, ty)
    }

    pub fn store(&mut self, address: Value, offset: i32, value: Value) {
        self.emit(Op::Store { address, offset, value, volatile: false }, Type::Void);
    }

    /// Copies a constant number of bytes. Short copies and fills become loads and stores.
    pub fn copy(&mut self, to: Value, from: Value, length: u64) {
        let length = self.function.constant(Type::I64, length);
        self.emit(Op::Copy { to, from, length }, Type::Void);
    }

    pub fn fill(&mut self, to: Value, byte: u8, length: u64) {
        let byte = self.function.constant(Type::I8, byte.into());
        let length = self.function.constant(Type::I64, length);
        self.emit(Op::Fill { to, byte, length }, Type::Void);
    }

    /// Calls the function at an address. The value is `Void` unless the result is a scalar.
    pub fn call(&mut self, callee: Value, signature: Arc<Signature>, args: &[Value]) -> Value {
        self.emit_call(Callee::Value(callee), signature, args)
    }

    pub fn call_helper(&mut self, helper: Helper, args: &[Value]) -> Value {
        self.emit_call(Callee::Helper(helper), Arc::new(helper.signature()), args)
    }

    pub(crate) fn emit_call(&mut self, callee: Callee, signature: Arc<Signature>, args: &[Value]) -> Value {
        let ty = signature.result_type();
        self.emit(Op::Call(Box::new(Call { callee, signature, args: args.into() })), ty)
    }

    /// Ends the current block, if there is one.
    pub fn terminate(&mut self, terminator: Terminator) {
        if let Some(block) = self.current.take() {
            self.function.blocks[block].terminator = terminator;
            self.function.blocks[block].span = self.span;
        }
    }

    pub fn jump(&mut self, target: BlockId) {
        self.terminate(Terminator::Jump(target.into()));
    }

    pub fn jump_with(&mut self, target: BlockId, args: &[Value]) {
        self.terminate(Terminator::Jump(Edge { target, args: args.into() }));
    }

    pub fn branch(&mut self, condition: Value, then: impl Into<Edge>, otherwise: impl Into<Edge>) {
        self.terminate(Terminator::Branch { condition, edges: [then.into(), otherwise.into()] });
    }

    /// Each case is `(first, last, target)`: disjoint ranges, in any order, of bits that are cut to the value's width.
    /// A range whose `last` is then below its `first`, such as -2 to 3, wraps round through zero.
    pub fn switch(&mut self, value: Value, cases: impl IntoIterator<Item = (u64, u64, BlockId)>, default: BlockId) {
        let mask = self.ty(value).mask();
        let mut edges = vec![Edge::from(default)];
        let mut edge_numbers = FxHashMap::from_iter([(default, 0)]);
        let mut sorted = Vec::new();
        for (first, last, target) in cases {
            let edge = *edge_numbers.entry(target).or_insert_with(|| {
                edges.push(target.into());
                edges.len() as u32 - 1
            });
            let (first, last) = (first & mask, last & mask);
            if first <= last {
                sorted.push(Case { first, last, edge });
            } else {
                sorted.extend([Case { first, last: mask, edge }, Case { first: 0, last, edge }]);
            }
        }
        sorted.sort_unstable_by_key(|case| case.first);
        self.terminate(Terminator::Switch { value, cases: sorted, edges });
    }

    pub fn ret(&mut self, value: Option<Value>) {
        self.terminate(Terminator::Return(Values::from_iter(value)));
    }

    pub fn trap(&mut self, trap: Trap) {
        self.terminate(Terminator::Trap(trap));
    }
}
