//! Rewrites calls, the entry and the returns of a function to follow a convention.

use std::sync::Arc;

use super::variadic::{self, SaveArea};
use super::{Argument, Part, Returned, Used, shape_of};
use crate::edit::{Replacements, Rewrite, chunks, prepend, rewrite, rewrite_returns, with_builder};
use crate::{
    BinaryOp, Builder, Call, Function, Helper, Op, Passed, STACK_ALIGNMENT, Signature, Target, Terminator, Type,
    UnaryOp, Value, Values,
};

/// Wide values must be gone by now.
pub fn lower_calls(function: &mut Function, target: Target) {
    let save_area = with_builder(function, |builder| lower_definition(builder, target));
    rewrite(function, |builder, inst| match builder.function.op(inst).clone() {
        Op::Call(call) if !is_plain(&call.signature, target) => lower_call(builder, &call, target),
        Op::VaStart(list) => {
            save_area.iter().for_each(|area| area.start(builder, list));
            Rewrite::Remove
        }
        Op::VaArg(list) => Rewrite::Replace(variadic::next_scalar(builder, list, builder.ty(inst), target)),
        Op::VaArgAggregate { list, to, shape } => {
            variadic::next_aggregate(builder, list, to, *shape, target);
            Rewrite::Remove
        }
        _ => Rewrite::Keep,
    });
}

/// Whether the signature already says what the convention does, as most do on x86-64. Helpers' always do there.
fn is_plain(signature: &Signature, target: Target) -> bool {
    let is_register = |passed: &Passed| match passed {
        Passed::Scalar(ty) => {
            target != Target::Riscv64 || *ty == Type::I64 || (ty.is_float() && signature.variadic.is_none())
        }
        _ => false,
    };
    signature.params.len() <= 6 && signature.params.iter().chain(&signature.results).all(is_register)
}

/// Where everything in one signature goes.
struct Layout {
    result: Option<Returned>,
    arguments: Vec<Argument>,
    used: Used,
    lowered: Signature,
}

impl Layout {
    fn new(signature: &Signature, target: Target) -> Self {
        let mut lowered = Signature::default();
        let mut used = Used::default();
        let result = signature.results.first().map(|result| target.returned(result));
        match &result {
            Some(Returned::Parts(parts)) => lowered.results.extend(parts.iter().map(|part| part.passed())),
            Some(Returned::Memory) => {
                used.integers = 1;
                lowered.params.push(Passed::Scalar(Type::ADDRESS));
                lowered.results.push(Passed::Scalar(Type::ADDRESS));
            }
            Some(Returned::X87(_)) | None => {}
        }
        let named = signature.variadic.map_or(usize::MAX, |named| named as usize);
        let classify = |(index, passed)| target.argument(&mut used, passed, index < named);
        let arguments: Vec<Argument> = signature.params.iter().enumerate().map(classify).collect();
        for argument in &arguments {
            match *argument {
                Argument::Parts(ref parts) => lowered.params.extend(parts.iter().map(|part| part.passed())),
                Argument::Reference(part) => lowered.params.push(part.passed()),
                Argument::Block { padding, size } => {
                    lowered.params.extend((0..padding).map(|_| Part::padding().passed()));
                    lowered.params.push(Passed::StackBlock(size));
                }
            }
        }
        lowered.variadic = signature.variadic.map(|_| lowered.params.len() as u32);
        Self { result, arguments, used, lowered }
    }
}

/// One part of a scalar, or of the aggregate at an address. Reads no byte past the aggregate's end.
fn take_part(builder: &mut Builder, whole: Value, passed: &Passed, part: Part) -> Value {
    if part.size == 0 {
        return builder.int(Type::I64, 0);
    }
    if shape_of(passed).is_none() {
        return convert(builder, whole, part.ty);
    }
    if part.ty.is_float() && part.ty.bytes() == part.size {
        return builder.load(part.ty, whole, part.offset as i32);
    }
    let mut word = builder.int(Type::I64, 0);
    for (at, ty) in chunks(part.size.into(), Type::I64) {
        let piece = builder.load(ty, whole, part.offset as i32 + at);
        let piece = builder.resize(piece, Type::I64, false);
        if at == 0 {
            word = piece;
        } else {
            let piece = builder.binary_imm(BinaryOp::Shl, piece, i64::from(at) * 8);
            word = builder.or(word, piece);
        }
    }
    convert(builder, word, part.ty)
}

pub(super) fn store_part(builder: &mut Builder, address: Value, part: Part, value: Value) {
    if builder.ty(value).bytes() == part.size {
        return builder.store(address, part.offset as i32, value);
    }
    let word = convert(builder, value, Type::I64);
    for (at, ty) in chunks(part.size.into(), Type::I64) {
        let piece = if at == 0 { word } else { builder.binary_imm(BinaryOp::LShr, word, i64::from(at) * 8) };
        let piece = builder.resize(piece, ty, false);
        builder.store(address, part.offset as i32 + at, piece);
    }
}

/// The same low bits as another type. RV64 wants 32-bit integers sign-extended, whatever their C type.
fn convert(builder: &mut Builder, mut value: Value, to: Type) -> Value {
    let bits_of = |ty: Type| if ty.bytes() == 4 { Type::I32 } else { Type::I64 };
    let from = builder.ty(value);
    if from == to {
        return value;
    }
    if from.is_float() {
        value = builder.convert(UnaryOp::Bitcast, value, bits_of(from));
    }
    value = builder.resize(value, bits_of(to), true);
    if to.is_float() { builder.convert(UnaryOp::Bitcast, value, to) } else { value }
}

/// A new slot for an aggregate.
fn place_for(builder: &mut Builder, passed: &Passed) -> Value {
    let (size, align) = shape_of(passed).map_or((8, 8), |shape| (shape.size, shape.align));
    builder.temporary(size, align)
}

/// A copy of the aggregate at `from`, in a slot of its own.
fn copy_of(builder: &mut Builder, passed: &Passed, from: Value) -> Value {
    let copy = place_for(builder, passed);
    builder.copy(copy, from, shape_of(passed).map_or(0, |shape| shape.size));
    copy
}

fn lower_call(builder: &mut Builder, call: &Call, target: Target) -> Rewrite {
    let signature = &call.signature;
    let layout = Layout::new(signature, target);
    let (place, given) = call.args.split_at(usize::from(signature.aggregate_result().is_some()));
    let mut args = Values::new();
    if let Some(Returned::Memory) = layout.result {
        args.push(place[0]);
    }
    for ((&value, passed), argument) in given.iter().zip(&signature.params).zip(&layout.arguments) {
        match *argument {
            Argument::Parts(ref parts) => {
                args.extend(parts.iter().map(|&part| take_part(builder, value, passed, part)))
            }
            Argument::Reference(_) => args.push(copy_of(builder, passed, value)),
            Argument::Block { padding, size } => {
                args.extend((0..padding).map(|_| builder.int(Type::I64, 0)));
                // The block is rounded up to whole words, which the original may not have.
                let exact = shape_of(passed).map_or(0, |shape| shape.size);
                let block = if exact == u64::from(size) { value } else { builder.temporary(size.into(), 8) };
                if block != value {
                    builder.copy(block, value, exact);
                }
                args.push(block);
            }
        }
    }
    // The callee may rely on the alignment of its stack arguments, and `va_arg` finds them by it.
    let mark = (layout.used.stack_alignment > STACK_ALIGNMENT).then(|| {
        let (mark, size) = (builder.emit(Op::StackSave, Type::ADDRESS), builder.int(Type::I64, 0));
        builder.emit(Op::Alloca { size, align: layout.used.stack_alignment }, Type::ADDRESS);
        mark
    });
    let first = builder.emit_call(call.callee, Arc::new(layout.lowered), &args);
    let mut outcome = Rewrite::Remove;
    match (layout.result, place) {
        (Some(Returned::Parts(_)), []) => outcome = Rewrite::Replace(convert(builder, first, signature.result_type())),
        (Some(Returned::Parts(parts)), &[place]) => {
            let second = parts.get(1).map(|part| builder.emit(Op::SecondResult(first), part.ty));
            for (&part, value) in parts.iter().zip([Some(first), second].into_iter().flatten()) {
                store_part(builder, place, part, value);
            }
        }
        (Some(Returned::X87(count)), &[place]) => {
            for index in 0..count {
                let number = builder.offset(place, i64::from(index) * 16);
                builder.call_helper(Helper::F80Pop, &[number]);
            }
        }
        _ => {}
    }
    if let Some(mark) = mark {
        builder.emit(Op::StackRestore(mark), Type::Void);
    }
    outcome
}

fn lower_definition(builder: &mut Builder, target: Target) -> Option<SaveArea> {
    let signature = builder.function.signature.clone();
    if signature.variadic.is_none() && is_plain(&signature, target) {
        return None;
    }
    let Layout { result, arguments, used, mut lowered } = Layout::new(&signature, target);
    let old_params = std::mem::take(&mut builder.function.blocks[Function::ENTRY].params);
    let (old_place, old_params) = old_params.split_at(usize::from(signature.aggregate_result().is_some()));
    let mut replacements = Replacements::default();
    let save_area = prepend(builder, Function::ENTRY, |builder| {
        let param = |builder: &mut Builder, ty| builder.block_param(Function::ENTRY, ty);
        if let &[old] = old_place {
            let is_given = matches!(result, Some(Returned::Memory));
            replacements.insert(
                old,
                if is_given { param(builder, Type::ADDRESS) } else { place_for(builder, &signature.results[0]) },
            );
        }
        for ((&old, passed), argument) in old_params.iter().zip(&signature.params).zip(&arguments) {
            let new = match (argument, shape_of(passed)) {
                (Argument::Parts(parts), None) => {
                    let carried = param(builder, parts[0].ty);
                    convert(builder, carried, passed.value_type())
                }
                (Argument::Parts(parts), Some(_)) => {
                    let place = place_for(builder, passed);
                    for &part in parts {
                        let carried = param(builder, part.ty);
                        store_part(builder, place, part, carried);
                    }
                    place
                }
                (Argument::Reference(_), _) => param(builder, Type::ADDRESS),
                (Argument::Block { padding, .. }, _) => {
                    (0..*padding).for_each(|_| _ = param(builder, Type::I64));
                    param(builder, Type::ADDRESS)
                }
            };
            replacements.insert(old, new);
        }
        signature.variadic.map(|_| SaveArea::fill(builder, &mut lowered, used, target))
    });
    let place = old_place.first().copied();
    rewrite_returns(builder, |builder, returned| {
        let whole = place.or(returned.first().copied());
        let values = match (&result, whole) {
            (Some(Returned::Parts(parts)), Some(whole)) => {
                parts.iter().map(|&part| take_part(builder, whole, &signature.results[0], part)).collect()
            }
            (Some(Returned::X87(count)), Some(whole)) => {
                for index in (0..*count).rev() {
                    let number = builder.offset(whole, i64::from(index) * 16);
                    builder.call_helper(Helper::F80Push, &[number]);
                }
                Values::new()
            }
            _ => whole.into_iter().collect(),
        };
        builder.terminate(Terminator::Return(values));
    });
    lowered.variadic = None;
    builder.function.signature = Arc::new(lowered);
    replacements.apply(&mut builder.function);
    save_area
}
