//! Splits every `I128` and `F80` into two `I64` halves, and spells out the conversions that x86-64 lacks.
//!
//! It runs before the optimiser, which therefore handles 64 bits at most and still folds, say, a high half of zero.
//! Across calls a wide value becomes an aggregate with one field, which both conventions pass the same way.

use std::sync::Arc;

use mycc_source::IdVec;

use super::extended::Extended;
use super::int128;
use crate::edit::{Replacements, Rewrite, prepend, rewrite, rewrite_returns, sort_blocks, with_builder};
use crate::{
    BinaryOp, Builder, Call, Condition, Function, Op, Passed, Shape, Signature, Terminator, Type, UnaryOp, Value,
    Values,
};

#[derive(Clone, Copy, Default)]
pub(super) struct Halves {
    pub low: Value,
    pub high: Value,
}

pub fn has_wide_operations(function: &Function) -> bool {
    let is_unsigned = |op: &Op| matches!(op, Op::Unary(UnaryOp::FloatToUnsigned | UnaryOp::UnsignedToFloat, _));
    function.signature.result_type().is_wide()
        || function.values.values().any(|inst| inst.ty.is_wide() || is_unsigned(&inst.op))
}

pub fn split_wide_values(function: &mut Function) {
    // In this order, each value is split before its uses are.
    sort_blocks(function);
    let mut splitter = Splitter {
        halves: IdVec::filled(Halves::default(), function.values.len()),
        extended: Extended::default(),
        replacements: Replacements::default(),
    };
    let result_type = function.signature.result_type();
    let result_place = with_builder(function, |builder| splitter.split_params(builder));
    rewrite(function, |builder, inst| splitter.split_inst(builder, inst));
    with_builder(function, |builder| {
        for block in builder.function.blocks.ids() {
            let mut terminator = std::mem::take(&mut builder.function.blocks[block].terminator);
            builder.switch_to(block);
            if let Terminator::Branch { condition, .. } = &mut terminator {
                *condition = splitter.condition(builder, *condition);
            }
            for edge in terminator.edges_mut() {
                edge.args = edge.args.iter().flat_map(|&arg| splitter.narrow_values(builder, arg)).collect();
            }
            builder.function.blocks[block].terminator = terminator;
        }
        if let Some(place) = result_place {
            rewrite_returns(builder, |builder, values| {
                store(builder, result_type, place, 0, splitter.halves[values[0]], false);
                builder.ret(None);
            });
        }
    });
    splitter.replacements.apply(function);
}

fn narrow_signature(signature: &Signature) -> Arc<Signature> {
    let narrow = |passed: &Passed| match *passed {
        Passed::Scalar(ty) if ty.is_wide() => Passed::Aggregate(Arc::new(Shape::of_scalar(ty))),
        _ => passed.clone(),
    };
    let (params, results) =
        (signature.params.iter().map(narrow).collect(), signature.results.iter().map(narrow).collect());
    Arc::new(Signature { params, results, variadic: signature.variadic })
}

/// What holds the high half in memory: an `F80` has 16 bits there.
fn high_type(ty: Type) -> Type {
    if ty == Type::F80 { Type::I16 } else { Type::I64 }
}

pub(super) fn load(builder: &mut Builder, ty: Type, address: Value, offset: i32, volatile: bool) -> Halves {
    let address = builder.offset(address, offset.into());
    let low = builder.emit(Op::Load { address, offset: 0, volatile }, Type::I64);
    let high = builder.emit(Op::Load { address, offset: 8, volatile }, high_type(ty));
    Halves { low, high: builder.resize(high, Type::I64, false) }
}

pub(super) fn store(builder: &mut Builder, ty: Type, address: Value, offset: i32, halves: Halves, volatile: bool) {
    let address = builder.offset(address, offset.into());
    let high = builder.resize(halves.high, high_type(ty), false);
    for (offset, value) in [(0, halves.low), (8, high)] {
        builder.emit(Op::Store { address, offset, value, volatile }, Type::Void);
    }
}

pub(super) fn select(builder: &mut Builder, condition: Value, then: Halves, otherwise: Halves) -> Halves {
    Halves {
        low: builder.select(condition, then.low, otherwise.low),
        high: builder.select(condition, then.high, otherwise.high),
    }
}

struct Splitter {
    halves: IdVec<Value, Halves>,
    extended: Extended,
    replacements: Replacements,
}

impl Splitter {
    /// Gives the address for the result, if that is wide.
    fn split_params(&mut self, builder: &mut Builder) -> Option<Value> {
        let returns_wide = builder.function.signature.result_type().is_wide();
        builder.function.signature = narrow_signature(&builder.function.signature);
        let mut result_place = None;
        for block in builder.function.blocks.ids() {
            let params = std::mem::take(&mut builder.function.blocks[block].params);
            if block == Function::ENTRY && returns_wide {
                result_place = Some(builder.block_param(block, Type::ADDRESS));
            }
            for param in params {
                let ty = builder.ty(param);
                if !ty.is_wide() {
                    builder.function.blocks[block].params.push(param);
                } else if block == Function::ENTRY {
                    let address = builder.block_param(block, Type::ADDRESS);
                    self.halves[param] = prepend(builder, block, |builder| load(builder, ty, address, 0, false));
                } else {
                    self.halves[param] = Halves {
                        low: builder.block_param(block, Type::I64),
                        high: builder.block_param(block, Type::I64),
                    };
                }
            }
        }
        result_place
    }

    fn narrow_values(&self, builder: &Builder, value: Value) -> Values {
        if builder.ty(value).is_wide() {
            Values::from([self.halves[value].low, self.halves[value].high])
        } else {
            Values::from([value])
        }
    }

    fn condition(&self, builder: &mut Builder, value: Value) -> Value {
        if builder.ty(value).is_wide() { builder.or(self.halves[value].low, self.halves[value].high) } else { value }
    }

    fn split_inst(&mut self, builder: &mut Builder, inst: Value) -> Rewrite {
        let ty = builder.ty(inst);
        let op = builder.function.op(inst).clone();
        let is_wide = |value: Value| builder.ty(value).is_wide();
        if let Op::Call(call) = &op {
            return if ty.is_wide() || call.args.iter().any(|&arg| is_wide(arg)) {
                self.call(builder, inst, call)
            } else {
                Rewrite::Keep
            };
        }
        if ty.is_wide() {
            self.halves[inst] = self.wide_result(builder, op, ty);
            return Rewrite::Remove;
        }
        let narrow = match op {
            Op::Store { address, offset, value, volatile } if is_wide(value) => {
                store(builder, builder.ty(value), address, offset, self.halves[value], volatile);
                return Rewrite::Remove;
            }
            Op::Compare(condition, left, right) if is_wide(left) => {
                let (left, right) = (self.halves[left], self.halves[right]);
                if condition.is_float() {
                    self.extended.compare(builder, condition, left, right)
                } else {
                    int128::compare(builder, condition, left, right)
                }
            }
            Op::Select(condition, then, otherwise) if is_wide(condition) => {
                let condition = self.condition(builder, condition);
                builder.select(condition, then, otherwise)
            }
            Op::Unary(op, operand) if builder.ty(operand) == Type::F80 => {
                self.extended.narrowed(builder, op, self.halves[operand], ty)
            }
            Op::Unary(op, operand) if is_wide(operand) => int128::narrowed(builder, op, self.halves[operand], ty),
            Op::Unary(UnaryOp::FloatToUnsigned, operand) => float_to_unsigned(builder, operand, ty),
            Op::Unary(UnaryOp::UnsignedToFloat, operand) if builder.ty(operand) == Type::I32 => {
                let operand = builder.resize(operand, Type::I64, false);
                builder.convert(UnaryOp::SignedToFloat, operand, ty)
            }
            _ => return Rewrite::Keep,
        };
        // Applied last, because the halves on edges may name it.
        self.replacements.insert(inst, narrow);
        Rewrite::Remove
    }

    fn wide_result(&mut self, builder: &mut Builder, op: Op, ty: Type) -> Halves {
        let is_float = ty == Type::F80;
        match op {
            Op::Pair(low, high) => Halves { low, high },
            Op::Load { address, offset, volatile } => load(builder, ty, address, offset, volatile),
            Op::Select(condition, then, otherwise) => {
                let condition = self.condition(builder, condition);
                select(builder, condition, self.halves[then], self.halves[otherwise])
            }
            Op::VaArg(list) => {
                let to = builder.temporary(16, 16);
                builder.emit(Op::VaArgAggregate { list, to, shape: Box::new(Shape::of_scalar(ty)) }, Type::Void);
                load(builder, ty, to, 0, false)
            }
            Op::Binary(op, left, right) if is_float => {
                self.extended.binary(builder, op, self.halves[left], self.halves[right])
            }
            Op::Binary(op, left, right) => int128::binary(builder, op, self.halves[left], self.halves[right]),
            Op::Unary(op, operand) => match (builder.ty(operand), is_float) {
                _ if op == UnaryOp::Bitcast => self.halves[operand],
                (Type::F80, true) => self.extended.unary(builder, op, self.halves[operand]),
                (Type::F80, false) => super::extended::to_int128(builder, self.halves[operand]),
                (Type::I128, true) => {
                    self.extended.of_int128(builder, op == UnaryOp::SignedToFloat, self.halves[operand])
                }
                (Type::I128, false) => int128::unary(builder, op, self.halves[operand]),
                (_, true) => self.extended.widened(builder, op, operand),
                (_, false) => int128::widened(builder, op, operand),
            },
            _ => unreachable!("the verifier allows no other operation a wide result"),
        }
    }

    fn call(&mut self, builder: &mut Builder, inst: Value, call: &Call) -> Rewrite {
        let ty = builder.ty(inst);
        let result_place = ty.is_wide().then(|| builder.temporary(16, 16));
        let mut args = Values::from_iter(result_place);
        for &arg in &call.args {
            let ty = builder.ty(arg);
            args.push(if ty.is_wide() { builder.temporary(16, 16) } else { arg });
            if ty.is_wide() {
                store(builder, ty, args[args.len() - 1], 0, self.halves[arg], false);
            }
        }
        let signature = narrow_signature(&call.signature);
        let Some(place) = result_place else {
            builder.function.values[inst].op = Op::Call(Box::new(Call { callee: call.callee, signature, args }));
            return Rewrite::Keep;
        };
        builder.emit_call(call.callee, signature, &args);
        self.halves[inst] = load(builder, ty, place, 0, false);
        Rewrite::Remove
    }
}

/// Through one signed conversion, which gives gcc's result and raises no exception that the value does not call for.
fn float_to_unsigned(builder: &mut Builder, value: Value, to: Type) -> Value {
    if to != Type::I64 {
        let direct = builder.convert(UnaryOp::FloatToSigned, value, Type::I64);
        return builder.resize(direct, to, false);
    }
    let ty = builder.ty(value);
    let half_range = if ty == Type::F32 { 2f32.powi(63).to_bits().into() } else { 2f64.powi(63).to_bits() };
    let half_range = builder.function.constant(ty, half_range);
    let is_large = builder.compare(Condition::FGe, value, half_range);
    let [large, small, done] = [(); 3].map(|()| builder.new_block());
    builder.branch(is_large, large, small);
    builder.switch_to(small);
    let direct = builder.convert(UnaryOp::FloatToSigned, value, Type::I64);
    builder.jump_with(done, &[direct]);
    builder.switch_to(large);
    let reduced = builder.binary(BinaryOp::FSub, value, half_range);
    let reduced = builder.convert(UnaryOp::FloatToSigned, reduced, Type::I64);
    let restored = builder.binary_imm(BinaryOp::Xor, reduced, i64::MIN);
    builder.jump_with(done, &[restored]);
    builder.switch_to(done);
    builder.block_param(done, Type::I64)
}
