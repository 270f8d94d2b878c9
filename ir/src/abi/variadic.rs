//! `va_start` and `va_arg`.
//!
//! Both targets use x86-64's `va_list` (psABI 3.5.7), since one front end run serves both. On RV64 every variadic
//! argument is in an integer register or on the stack, so its float offset goes unused.

use std::sync::Arc;

use super::calls::store_part;
use super::{Location, Parts, Used, riscv64, x86_64};
use crate::{BinaryOp, Builder, Condition, Edge, Function, Op, Passed, Shape, Signature, Target, Type, Value};

const INTEGER_OFFSET: i32 = 0;
const FLOAT_OFFSET: i32 = 4;
const STACK_POINTER: i32 = 8;
const SAVED_REGISTERS: i32 = 16;
const FLOATS_START: u32 = x86_64::INTEGER_REGISTERS * 8;
const FLOATS_END: u32 = FLOATS_START + x86_64::FLOAT_REGISTERS * 16;

/// Where a variadic function keeps the argument registers that its named parameters left over.
pub struct SaveArea {
    address: Value,
    named: Used,
}

impl SaveArea {
    /// Makes those registers further parameters, and stores them.
    pub fn fill(builder: &mut Builder, signature: &mut Signature, named: Used, target: Target) -> Self {
        let address = builder.temporary(FLOATS_END.into(), 16);
        let float_registers = if target == Target::Riscv64 { 0 } else { x86_64::FLOAT_REGISTERS };
        let integers =
            (named.integers..target.integer_argument_registers()).map(|index| (Passed::Scalar(Type::I64), index * 8));
        // A vector fills its register. Bytecode has no vector types, so it saves each half.
        let halves: &[Passed] = match target {
            Target::Bytecode => &[Passed::Scalar(Type::F64), Passed::UpperHalf],
            _ => &[Passed::Scalar(Type::F64x2)],
        };
        let floats = (named.floats..float_registers)
            .flat_map(|index| halves.iter().cloned().zip((FLOATS_START + index * 16..).step_by(8)));
        for (passed, offset) in integers.chain(floats) {
            let ty = passed.value_type();
            signature.params.push(passed);
            let register = builder.block_param(Function::ENTRY, ty);
            builder.store(address, offset as i32, register);
        }
        Self { address, named }
    }

    pub fn start(&self, builder: &mut Builder, list: Value) {
        for (field, offset) in
            [(INTEGER_OFFSET, self.named.integers * 8), (FLOAT_OFFSET, FLOATS_START + self.named.floats * 16)]
        {
            let offset = builder.int(Type::I32, offset.into());
            builder.store(list, field, offset);
        }
        let stack = builder.emit(Op::StackArguments, Type::ADDRESS);
        let stack = builder.offset(stack, i64::from(self.named.stack_words) * 8);
        builder.store(list, STACK_POINTER, stack);
        builder.store(list, SAVED_REGISTERS, self.address);
    }
}

pub fn next_scalar(builder: &mut Builder, list: Value, ty: Type, target: Target) -> Value {
    let address = next_word(builder, list, ty.is_float() && target != Target::Riscv64, target);
    builder.load(ty, address, 0)
}

pub fn next_aggregate(builder: &mut Builder, list: Value, to: Value, shape: Shape, target: Target) {
    let (size, align) = (shape.size, shape.align);
    if target == Target::Riscv64 {
        return next_riscv64_aggregate(builder, list, to, size, align);
    }
    let (on_stack, done, is_empty) = (builder.new_block(), builder.new_block(), x86_64::is_empty(&shape));
    if let Some(parts) = x86_64::register_parts(&Passed::Aggregate(Arc::new(shape))) {
        let (integers, floats) = x86_64::demand(&parts);
        require_room(builder, list, INTEGER_OFFSET, FLOATS_START - integers * 8, on_stack.into());
        require_room(builder, list, FLOAT_OFFSET, FLOATS_END - floats * 16, on_stack.into());
        copy_parts(builder, to, &parts, |builder, is_float| take_register(builder, list, is_float));
        builder.jump(done);
    }
    builder.continue_in(on_stack);
    if !is_empty {
        let from = take_stack(builder, list, size, align);
        builder.copy(to, from, size);
    }
    builder.continue_in(done);
}

fn next_riscv64_aggregate(builder: &mut Builder, list: Value, to: Value, size: u64, align: u32) {
    let Some(parts) = riscv64::variadic_words(size) else {
        let from = next_scalar(builder, list, Type::ADDRESS, Target::Riscv64);
        return builder.copy(to, from, size);
    };
    if align >= 16 && size > 0 {
        for (ty, field) in [(Type::I32, INTEGER_OFFSET), (Type::ADDRESS, STACK_POINTER)] {
            let position = builder.load(ty, list, field);
            let position = builder.align_up(position, 16);
            builder.store(list, field, position);
        }
    }
    copy_parts(builder, to, &parts, |builder, _| next_word(builder, list, false, Target::Riscv64));
}

fn copy_parts(builder: &mut Builder, to: Value, parts: &Parts, mut next: impl FnMut(&mut Builder, bool) -> Value) {
    let mut previous = None;
    for &part in parts {
        let from = match previous {
            Some(lower_half) if part.location == Location::UpperHalf => builder.offset(lower_half, 8),
            _ => next(builder, part.ty.is_float()),
        };
        previous = Some(from);
        let word = builder.load(part.ty, from, 0);
        store_part(builder, to, part, word);
    }
}

/// The address of the next saved register of one kind, or of the next stack word when those are used up.
fn next_word(builder: &mut Builder, list: Value, is_float: bool, target: Target) -> Value {
    let (on_stack, done) = (builder.new_block(), builder.new_block());
    let (field, last) = if is_float {
        (FLOAT_OFFSET, FLOATS_END - 16)
    } else {
        (INTEGER_OFFSET, target.integer_argument_registers() * 8 - 8)
    };
    require_room(builder, list, field, last, on_stack.into());
    let register = take_register(builder, list, is_float);
    builder.jump_with(done, &[register]);
    builder.switch_to(on_stack);
    let word = take_stack(builder, list, 8, 8);
    builder.jump_with(done, &[word]);
    builder.switch_to(done);
    builder.block_param(done, Type::ADDRESS)
}

/// Goes on only if the offset in `field` is at most `limit`.
fn require_room(builder: &mut Builder, list: Value, field: i32, limit: u32, otherwise: Edge) {
    let offset = builder.load(Type::I32, list, field);
    let fits = builder.compare_imm(Condition::ULe, offset, limit.into());
    let next = builder.new_block();
    builder.branch(fits, next, otherwise);
    builder.switch_to(next);
}

fn take_register(builder: &mut Builder, list: Value, is_float: bool) -> Value {
    let (field, step) = if is_float { (FLOAT_OFFSET, 16) } else { (INTEGER_OFFSET, 8) };
    let offset = builder.load(Type::I32, list, field);
    let next = builder.binary_imm(BinaryOp::Add, offset, step);
    builder.store(list, field, next);
    let area = builder.load(Type::ADDRESS, list, SAVED_REGISTERS);
    let offset = builder.resize(offset, Type::ADDRESS, false);
    builder.add(area, offset)
}

fn take_stack(builder: &mut Builder, list: Value, size: u64, align: u32) -> Value {
    let mut address = builder.load(Type::ADDRESS, list, STACK_POINTER);
    if align > 8 {
        address = builder.align_up(address, align);
    }
    let next = builder.offset(address, size.next_multiple_of(8) as i64);
    builder.store(list, STACK_POINTER, next);
    address
}
