//! Chooses a step for each instruction, folding address arithmetic into accesses and dropping conversions that are free.

use mycc_ir::analysis::defining_blocks;
use mycc_ir::{
    AtomicOp, BinaryOp, BlockId, Call, Callee, Condition, Function, Op, Passed, STACK_ALIGNMENT, SlotId, Terminator,
    Type, UnaryOp, Value,
};
use mycc_source::{Id, IdVec, Span};

use super::{Block, Body, Edge};
use crate::step::{
    Action, CELL, FLOAT_ARGUMENTS, Mode, Operand, Results, STACK_ARGUMENTS, Step, UPPER_HALF_RESULT, UPPER_HALVES_SIZE,
};

const LARGEST_FRAME: u64 = 1 << 30;

pub fn select(function: &Function) -> Option<Body> {
    let (stack_alignment, signature) = (function.get_dynamic_stack_alignment(), &function.signature.params);
    let receives_vectors = signature.contains(&Passed::UpperHalf);
    let arguments_ends = function.calls().map(|(_, call)| {
        argument_cells(&call.signature.params).1 + if is_general(call, stack_alignment) { UPPER_HALVES_SIZE } else { 0 }
    });
    let mut end = u64::from(arguments_ends.chain(receives_vectors.then_some(STACK_ARGUMENTS)).max().unwrap_or(0));
    let mut slots = IdVec::new();
    for slot in function.slots.values() {
        let start = end.next_multiple_of(slot.align.into());
        end = Some(start + slot.size.max(1)).filter(|&end| end <= LARGEST_FRAME)?;
        slots.push(start as i32);
    }
    let mut selector = Selector {
        function,
        homes: defining_blocks(function),
        slots,
        stack_alignment,
        value_count: function.values.len(),
        block: Function::ENTRY,
        span: Span::NONE,
        steps: Vec::new(),
    };
    let mut params = Vec::new();
    if receives_vectors {
        selector.push(Action::SaveUpperHalves, Operand::None, &[]);
    }
    let cells = argument_cells(signature).0;
    for (index, &param) in function.blocks[Function::ENTRY].params.iter().enumerate() {
        let offset = cells[index];
        match signature[index] {
            Passed::UpperHalf => {
                selector.push(Action::Move { target: None }, Operand::Value(param), &[Operand::Cell(cells[index - 1])])
            }
            Passed::StackBlock(_) => selector.push(
                Action::FrameAddress { offset: offset as i32, is_callers: true },
                Operand::Value(param),
                &[],
            ),
            _ => params.push((param, offset)),
        }
    }
    let blocks = function.blocks.ids().map(|id| selector.block(id)).collect();
    Some(Body { blocks, params, value_count: selector.value_count, cells_start: (end as u32).next_multiple_of(CELL) })
}

/// Whether it needs an [`Action::GeneralCall`].
fn is_general(call: &Call, stack_alignment: Option<u32>) -> bool {
    let mut all_passed = call.signature.params.iter().chain(&call.signature.results);
    stack_alignment.is_some() || all_passed.any(|passed| *passed == Passed::UpperHalf)
}

/// The offset of each argument in the caller's frame, and where the stack words end. Upper halves lie after that.
fn argument_cells(params: &[Passed]) -> (Vec<u32>, u32) {
    let (mut integer, mut float, mut stack) = (0, FLOAT_ARGUMENTS, STACK_ARGUMENTS);
    let place = |passed: &Passed| {
        let (next, size) = match *passed {
            Passed::UpperHalf => return float - CELL - FLOAT_ARGUMENTS,
            Passed::Scalar(ty) if ty.is_float() => (&mut float, CELL),
            Passed::StackWord(_) => (&mut stack, CELL),
            Passed::StackBlock(size) => (&mut stack, size),
            _ => (&mut integer, CELL),
        };
        std::mem::replace(next, *next + size)
    };
    let mut cells: Vec<u32> = params.iter().map(place).collect();
    let end = stack.next_multiple_of(16);
    cells.iter_mut().zip(params).filter(|(_, passed)| **passed == Passed::UpperHalf).for_each(|(cell, _)| *cell += end);
    (cells, end)
}

/// Which of `rax`, `rdx`, `xmm0` and `xmm1` holds each result.
fn result_registers(types: impl Iterator<Item = Type>) -> impl Iterator<Item = u32> {
    let mut next = [0, 2];
    types.map(move |ty| {
        let next = &mut next[usize::from(ty.is_float())];
        std::mem::replace(next, *next + 1)
    })
}

struct Selector<'a> {
    function: &'a Function,
    homes: IdVec<Value, BlockId>,
    slots: IdVec<SlotId, i32>,
    /// For a function that moves its stack pointer.
    stack_alignment: Option<u32>,
    value_count: usize,
    block: BlockId,
    span: Span,
    steps: Vec<Step>,
}

impl Selector<'_> {
    fn block(&mut self, id: BlockId) -> Block {
        let block = &self.function.blocks[id];
        self.block = id;
        for &inst in &block.insts {
            self.span = self.function.values[inst].span;
            if self.same_cell(inst).is_none() {
                self.inst(inst);
            }
        }
        self.span = block.span;
        let edge = |edge: &mycc_ir::Edge| {
            let params = self.function.blocks[edge.target].params.iter();
            Edge {
                target: edge.target,
                moves: params
                    .zip(&edge.args)
                    .map(|(&param, &arg)| (Operand::Value(param), self.operand(arg)))
                    .collect(),
            }
        };
        let edges = block.terminator.edges().iter().map(edge).collect();
        self.terminator(&block.terminator);
        let cases = if let Terminator::Switch { cases, .. } = &block.terminator { cases.clone() } else { Vec::new() };
        let params = if id == Function::ENTRY { Vec::new() } else { block.params.to_vec() };
        Block { params, steps: std::mem::take(&mut self.steps), edges, cases }
    }

    fn push(&mut self, action: Action, result: Operand, inputs: &[Operand]) {
        self.steps.push(Step::new(action, result, inputs, self.span));
    }

    fn temporary(&mut self, action: Action, inputs: &[Operand]) -> Operand {
        let result = Operand::Value(Value::new(self.value_count));
        self.value_count += 1;
        self.push(action, result, inputs);
        result
    }

    /// The value whose cell already holds this conversion's result.
    fn same_cell(&self, value: Value) -> Option<Value> {
        let Op::Unary(op, source) = *self.function.op(value) else { return None };
        // Every step that computes leaves zeros above its result.
        let is_computed = || matches!(self.function.op(source), Op::Load { .. } | Op::Binary(..) | Op::Compare(..));
        (matches!(op, UnaryOp::Truncate | UnaryOp::Bitcast) || (op == UnaryOp::ZeroExtend && is_computed()))
            .then_some(source)
    }

    fn operand(&mut self, mut value: Value) -> Operand {
        while let Some(source) = self.same_cell(value) {
            value = source;
        }
        match *self.function.op(value) {
            Op::Const(bits) if self.function.ty(value).is_integer() => {
                Operand::Constant(self.function.ty(value).signed(bits) as u64)
            }
            Op::Const(bits) => Operand::Constant(bits),
            Op::Address(symbol, offset) => Operand::Address(symbol, offset),
            Op::Slot(slot, offset) => {
                let near = i32::try_from(offset).ok().and_then(|offset| offset.checked_add(self.slots[slot]));
                let start = self.temporary(
                    Action::FrameAddress { offset: near.unwrap_or(self.slots[slot]), is_callers: false },
                    &[],
                );
                let add = Action::Binary { op: BinaryOp::Add, ty: Type::ADDRESS };
                if near.is_some() { start } else { self.temporary(add, &[start, Operand::Constant(offset as u64)]) }
            }
            _ => Operand::Value(value),
        }
    }

    /// For the steps that take no constants.
    fn in_cell(&mut self, value: Value) -> Operand {
        let operand = self.operand(value);
        if operand.is_fixed() { self.temporary(Action::Move { target: None }, &[operand]) } else { operand }
    }

    /// The operation behind a value, if this block computes it. Work that was hoisted out of a loop stays out.
    fn local_op(&self, value: Value) -> Option<&Op> {
        (self.homes[value] == self.block).then(|| self.function.op(value))
    }

    fn address(&mut self, address: Value, offset: i32) -> (Mode, Operand, Operand) {
        let mut mode = Mode { extension: None, scale: 1, offset };
        let (mut base, mut index) = (address, None);
        if let Some(&Op::Binary(BinaryOp::Add, left, right)) = self.local_op(address) {
            let looks_like_index = |value| {
                matches!(self.local_op(value), Some(Op::Unary(..) | Op::Binary(BinaryOp::Shl | BinaryOp::Mul, ..)))
            };
            let is_swapped =
                self.function.op(right).is_floating() || (looks_like_index(left) && !looks_like_index(right));
            (base, index) = if is_swapped { (right, Some(left)) } else { (left, Some(right)) };
        }
        if let Some(&Op::Binary(op, scaled, factor)) = index.and_then(|index| self.local_op(index)) {
            let scale = match (op, self.function.as_constant(factor)) {
                (BinaryOp::Shl, Some(count @ ..31)) => Some(1 << count),
                (BinaryOp::Mul, Some(factor)) => i32::try_from(factor as i64).ok(),
                _ => None,
            };
            (mode.scale, index) = scale.map_or((1, index), |scale| (scale, Some(scaled)));
        }
        if let Some(&Op::Unary(op @ (UnaryOp::SignExtend | UnaryOp::ZeroExtend), narrow)) =
            index.and_then(|index| self.local_op(index))
            && self.function.ty(narrow) == Type::I32
        {
            (mode.extension, index) = (Some(op), Some(narrow));
        }
        let in_frame = |slot, start: i64| i32::try_from(start).ok()?.checked_add(self.slots[slot])?.checked_add(offset);
        let base = match *self.function.op(base) {
            Op::Slot(slot, start) if let Some(offset) = in_frame(slot, start) => {
                mode.offset = offset;
                Operand::Frame
            }
            _ => self.operand(base),
        };
        (mode, base, index.map_or(Operand::None, |index| self.in_cell(index)))
    }

    fn inst(&mut self, inst: Value) {
        let (op, ty) = (self.function.op(inst), self.function.ty(inst));
        let result = if ty == Type::Void { Operand::None } else { Operand::Value(inst) };
        let type_of = |value| self.function.ty(value);
        let action = match *op {
            Op::Load { address, offset, volatile } => return self.load(result, ty, address, offset, volatile),
            Op::AtomicLoad(address) => return self.load(result, ty, address, 0, true),
            Op::Store { address, offset, value, .. } => {
                let ((mode, base, index), stored) = (self.address(address, offset), self.operand(value));
                return self.push(Action::Store { ty: type_of(value), mode }, result, &[base, index, stored]);
            }
            Op::Call(ref call) => return self.call(result, call),
            Op::SecondResult(call) => return self.take_result(result, call, 1),
            Op::Barrier => return,
            Op::ThreadLocal(symbol) => Action::ThreadLocal(symbol),
            Op::Unary(op, operand) => Action::Unary { op, from: type_of(operand), to: ty },
            Op::Binary(op, ..) => Action::Binary { op, ty },
            Op::Compare(condition, left, _) => Action::Compare { condition, ty: type_of(left) },
            Op::Select(condition, ..) => Action::Select { ty: type_of(condition) },
            Op::AtomicStore { value, .. } => Action::Atomic { op: AtomicOp::Exchange, ty: type_of(value) },
            Op::AtomicUpdate { op, .. } => Action::Atomic { op, ty },
            Op::CompareExchange { .. } => Action::CompareExchange { ty },
            Op::Fence => Action::Fence,
            Op::StackSave => Action::StackTop,
            Op::StackMove { .. } => Action::MoveStack,
            Op::StackArguments => Action::FrameAddress { offset: STACK_ARGUMENTS as i32, is_callers: true },
            _ => unreachable!("lowering leaves no {op:?}"),
        };
        let takes_constants = matches!(action, Action::Binary { .. } | Action::Compare { .. } | Action::Select { .. });
        let mut inputs = smallvec::SmallVec::<Operand, 3>::new();
        op.for_each_operand(|operand| {
            inputs.push(if takes_constants { self.operand(operand) } else { self.in_cell(operand) })
        });
        self.push(action, result, &inputs);
    }

    /// On x86-64 a plain load is as ordered as an atomic one must be.
    fn load(&mut self, result: Operand, ty: Type, address: Value, offset: i32, is_pinned: bool) {
        let (mode, base, index) = self.address(address, offset);
        self.push(Action::Load { ty, to: ty, mode, is_pinned }, result, &[base, index]);
    }

    fn call(&mut self, result: Operand, call: &Call) {
        let (cells, end) = argument_cells(&call.signature.params);
        for ((&arg, passed), offset) in call.args.iter().zip(&call.signature.params).zip(cells) {
            if let Passed::StackBlock(size) = *passed {
                let from = self.in_cell(arg);
                self.push(Action::CopyArgument { offset, size }, Operand::None, &[from]);
            } else {
                let from = self.operand(arg);
                self.push(Action::Move { target: None }, Operand::Cell(offset), &[from]);
            }
        }
        let callee = match call.callee {
            Callee::Value(callee) => self.operand(callee),
            Callee::Helper(helper) => Operand::Helper(helper),
        };
        let stack_bytes = end - STACK_ARGUMENTS;
        if is_general(call, self.stack_alignment) {
            let callee = self.temporary(Action::Move { target: None }, &[callee]);
            let mask = Operand::Constant(u64::from(self.stack_alignment.unwrap_or(STACK_ALIGNMENT)).wrapping_neg());
            self.push(Action::GeneralCall { stack_bytes }, Operand::None, &[callee, mask]);
            return result.value().into_iter().for_each(|inst| self.take_result(result, inst, 0));
        }
        match (&call.signature.results[..], result) {
            ([_, _] | [Passed::Scalar(Type::F32 | Type::F64)], Operand::Value(inst)) => {
                self.push(Action::Call { stack_bytes, results: Results::Registers }, Operand::None, &[callee]);
                self.take_result(result, inst, 0);
            }
            _ => self.push(Action::Call { stack_bytes, results: Results::Integer }, result, &[callee]),
        }
    }

    fn take_result(&mut self, result: Operand, call: Value, index: usize) {
        let Op::Call(call) = self.function.op(call) else { return };
        let register = result_registers(call.signature.results.iter().map(Passed::value_type)).nth(index).unwrap_or(0);
        let cell = if call.signature.results[index] == Passed::UpperHalf { UPPER_HALF_RESULT } else { register * CELL };
        self.push(Action::Move { target: None }, result, &[Operand::Cell(cell)]);
    }

    fn terminator(&mut self, terminator: &Terminator) {
        let (action, inputs) = match *terminator {
            Terminator::Jump(_) => (Action::Jump { target: 0 }, [Operand::None; 3]),
            Terminator::Branch { condition: test, .. } => {
                let (condition, ty, left, right) = match self.local_op(test) {
                    Some(&Op::Compare(condition, left, right)) => {
                        (condition, self.function.ty(left), self.operand(left), self.operand(right))
                    }
                    _ => (Condition::Ne, self.function.ty(test), self.operand(test), Operand::Constant(0)),
                };
                (Action::Branch { condition, ty, when: true, target: 0 }, [left, right, Operand::None])
            }
            Terminator::Switch { value, ref cases, .. } => (
                Action::Table { length: cases.last().map_or(0, |case| case.last as u32 + 1) },
                [self.in_cell(value), Operand::None, Operand::None],
            ),
            Terminator::Return(ref values) => {
                let mut inputs = [Operand::None; 3];
                for (&value, register) in
                    values.iter().zip(result_registers(values.iter().map(|&value| self.function.ty(value))))
                {
                    let is_alone = values.len() == 1 && register == 0;
                    inputs[[0, 2, 1, 2][register as usize]] =
                        if is_alone { self.operand(value) } else { self.in_cell(value) };
                }
                if self.stack_alignment.is_some() {
                    let frame = self.temporary(Action::FrameAddress { offset: 0, is_callers: false }, &[]);
                    self.push(Action::MoveStack, Operand::None, &[frame]);
                }
                (Action::Return, inputs)
            }
            Terminator::Trap(_) => (Action::Trap, [Operand::None; 3]),
        };
        self.push(action, Operand::None, &inputs);
    }
}
