//! Removes the instructions and block parameters whose values reach nothing that has an effect.

use mycc_source::IdVec;

use crate::analysis::Cfg;
use crate::{BinaryOp, Block, BlockId, Callee, Effects, Function, Op, Value};

/// Empties the blocks that nothing reaches.
pub fn remove_dead_code(function: &mut Function) {
    let cfg = Cfg::new(function);
    for block in function.blocks.ids().filter(|&block| !cfg.is_reachable(block)) {
        function.blocks[block] = Block::default();
    }
    let mut param_places: IdVec<Value, (BlockId, u32)> = IdVec::filled(Default::default(), function.values.len());
    let mut pending: Vec<Value> = function.blocks[Function::ENTRY].params.to_vec();
    for (id, block) in function.blocks.iter() {
        for (&param, index) in block.params.iter().zip(0..) {
            param_places[param] = (id, index);
        }
        pending.extend(block.insts.iter().filter(|&&inst| has_effect(function, inst)));
        pending.extend(block.terminator.inputs());
    }
    let mut is_live = IdVec::filled(false, function.values.len());
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut is_live[value], true) {
            continue;
        }
        match function.op(value) {
            Op::Param => {
                let (block, index) = param_places[value];
                pending.extend(cfg.incoming(block).iter().map(|edge| edge.edge(function).args[index as usize]));
            }
            op => op.for_each_operand(|operand| pending.push(operand)),
        }
    }
    for block in function.blocks.ids() {
        function.blocks[block].insts.retain(|&inst| is_live[inst]);
        crate::edit::retain_params(function, &cfg, block, |param| is_live[param]);
    }
}

/// An unused load goes even though it might fault, as it does in any C compiler. An unused division by a variable
/// goes likewise.
fn has_effect(function: &Function, inst: Value) -> bool {
    match function.op(inst) {
        Op::Load { volatile, .. } => *volatile,
        Op::Call(call) => {
            !matches!(call.callee, Callee::Helper(helper) if matches!(helper.effects(), Effects::None | Effects::ReadOnly))
        }
        Op::SecondResult(_) | Op::StackSave => false,
        Op::Binary(BinaryOp::SDiv | BinaryOp::UDiv | BinaryOp::SRem | BinaryOp::URem, _, divisor) => {
            function.as_constant(*divisor) == Some(0)
        }
        op => !op.is_pure(),
    }
}
