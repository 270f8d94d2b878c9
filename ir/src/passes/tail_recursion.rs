//! Turns a function's last call of itself into a jump, also when the result still has something added to it.

use crate::edit::with_builder;
use crate::{BinaryOp, BlockId, Edge, Function, Op, SymbolId, Terminator, Type, Value};

struct TailCall {
    block: BlockId,
    call: Value,
    /// The sum that the block returns, and its other term.
    sum: Option<(Value, Value)>,
}

/// Tells whether it changed anything.
pub fn remove_tail_recursion(function: &mut Function, id: SymbolId) -> bool {
    let signature = function.signature.clone();
    // Each call needs its own copy of whatever is in memory.
    if signature.has_aggregates()
        || signature.variadic.is_some()
        || !function.slots.is_empty()
        || function.insts().any(|inst| matches!(function.op(inst), Op::Alloca { .. }))
    {
        return false;
    }
    let (mut tail_calls, mut other_returns) = (Vec::new(), Vec::new());
    for block in function.blocks.ids() {
        if let Some(returned) = returned_from(function, block) {
            match tail_call(function, id, block, returned) {
                Some(found) => tail_calls.push(found),
                None => other_returns.push((block, returned)),
            }
        }
    }
    // Recursion with no way out is a mistake, and a stack overflow shows it better than an endless loop.
    let has_way_out = other_returns.iter().any(|&(block, _)| is_reached_without(function, block, &tail_calls));
    if tail_calls.is_empty() || !has_way_out {
        return false;
    }
    let sum_type = tail_calls.iter().any(|found| found.sum.is_some()).then(|| signature.result_type());
    with_builder(function, |builder| {
        let header = builder.new_block();
        let total = sum_type.map(|ty| builder.function.add_value(Op::Param, ty, Default::default()));
        for TailCall { block, call, sum } in tail_calls {
            let Op::Call(made) = builder.function.op(call) else { continue };
            let mut args = made.args.clone();
            builder.function.blocks[block].insts.retain(|&inst| inst != call && sum.is_none_or(|(sum, _)| inst != sum));
            builder.span = builder.function.values[call].span;
            builder.switch_to(block);
            args.extend(total.map(|total| sum.map_or(total, |(_, term)| builder.add(total, term))));
            builder.jump_with(header, &args);
        }
        for (block, returned) in other_returns {
            builder.span = builder.function.blocks[block].span;
            builder.switch_to(block);
            let result = returned.map(|value| total.map_or(value, |total| builder.add(total, value)));
            builder.ret(result);
        }
        builder.function.blocks[header] = std::mem::take(&mut builder.function.blocks[Function::ENTRY]);
        builder.function.blocks[header].params.extend(total);
        let mut args: Vec<Value> =
            signature.argument_types().map(|ty| builder.block_param(Function::ENTRY, ty)).collect();
        args.extend(sum_type.map(|ty: Type| builder.int(ty, 0)));
        builder.switch_to(Function::ENTRY);
        builder.jump_with(header, &args);
    });
    true
}

/// If the block returns, at once or through an empty one: the value it returns, if any.
fn returned_from(function: &Function, block: BlockId) -> Option<Option<Value>> {
    match &function.blocks[block].terminator {
        Terminator::Return(values) => Some(values.first().copied()),
        Terminator::Jump(Edge { target, args }) => {
            let next = &function.blocks[*target];
            let Terminator::Return(values) = &next.terminator else { return None };
            let actual =
                |value: &Value| next.params.iter().position(|param| param == value).map_or(*value, |index| args[index]);
            next.insts.is_empty().then(|| values.first().map(actual))
        }
        _ => None,
    }
}

/// Whether some way into `block` does not come from a tail call.
fn is_reached_without(function: &Function, block: BlockId, tail_calls: &[TailCall]) -> bool {
    let mut others = function.blocks.iter().filter(|(id, _)| tail_calls.iter().all(|found| found.block != *id));
    others.any(|(_, source)| source.terminator.edges().iter().any(|edge| edge.target == block))
}

fn tail_call(function: &Function, id: SymbolId, block: BlockId, returned: Option<Value>) -> Option<TailCall> {
    let insts = &function.blocks[block].insts;
    let position = insts.iter().rposition(|&inst| !function.op(inst).is_pure())?;
    let call = insts[position];
    let Op::Call(made) = function.op(call) else { return None };
    if function.direct_callee(made) != Some(id) || made.signature != function.signature {
        return None;
    }
    let sum = match returned.filter(|&value| value != call).map(|value| (value, function.op(value))) {
        None => None,
        Some((sum, &Op::Binary(BinaryOp::Add, left, right))) if (left == call) != (right == call) => {
            Some((sum, if left == call { right } else { left }))
        }
        Some(_) => return None,
    };
    let mut has_other_use = false;
    for &later in insts[position + 1..].iter().filter(|&&later| sum.is_none_or(|(sum, _)| later != sum)) {
        function
            .op(later)
            .for_each_operand(|operand| has_other_use |= operand == call || sum.is_some_and(|(sum, _)| operand == sum));
    }
    (!has_other_use).then_some(TailCall { block, call, sum })
}
