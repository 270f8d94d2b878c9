//! `alloca` and variable-length arrays, as arithmetic on the stack pointer.

use mycc_source::IdVec;
use rustc_hash::FxHashSet;

use super::STACK_ALIGNMENT;
use crate::analysis::Cfg;
use crate::edit::{Rewrite, rewrite};
use crate::{BinaryOp, BlockId, Condition, Function, Op, Signature, Type, Value};

/// Afterwards a function has `StackSave` only if it has `StackMove`.
pub fn lower_alloca(function: &mut Function) {
    let is_stack_operation =
        |inst| matches!(function.op(inst), Op::Alloca { .. } | Op::StackSave | Op::StackRestore(_));
    if !function.insts().any(is_stack_operation) {
        return;
    }
    let (has_alloca, required_restores) = (has_alloca(function), find_required_restores(function));
    rewrite(function, |builder, inst| match *builder.function.op(inst) {
        Op::Alloca { size, align } => {
            let (top, align) = (builder.emit(Op::StackSave, Type::ADDRESS), align.max(STACK_ALIGNMENT));
            // An impossible size must overflow the stack, not wrap around and shrink it.
            let limit = builder.binary_imm(BinaryOp::LShr, top, 1);
            let fits = builder.compare(Condition::ULt, size, limit);
            let size = builder.select(fits, size, limit);
            let top = builder.sub(top, size);
            let top = builder.binary_imm(BinaryOp::And, top, -i64::from(align));
            builder.emit(Op::StackMove { top, align: align.min(Signature::MAX_ARGUMENT_ALIGNMENT) }, Type::Void);
            Rewrite::Replace(top)
        }
        Op::StackSave if !has_alloca => Rewrite::Replace(builder.int(Type::ADDRESS, 0)),
        Op::StackRestore(top) => {
            if required_restores.contains(&inst) {
                builder.emit(Op::StackMove { top, align: STACK_ALIGNMENT }, Type::Void);
            }
            Rewrite::Remove
        }
        _ => Rewrite::Keep,
    });
}

fn has_alloca(function: &Function) -> bool {
    function.insts().any(|inst| matches!(function.op(inst), Op::Alloca { .. }))
}

/// The `StackRestore`s whose space a later `Alloca` or call can reuse. A return does the work of the others.
pub fn find_required_restores(function: &Function) -> FxHashSet<Value> {
    let mut restores = FxHashSet::default();
    if !has_alloca(function) {
        return restores;
    }
    let cfg = Cfg::new(function);
    let uses_stack = |inst: &Value| matches!(function.op(*inst), Op::Alloca { .. } | Op::Call(_));
    let mut pending: Vec<BlockId> =
        cfg.order.iter().copied().filter(|&block| function.blocks[block].insts.iter().any(uses_stack)).collect();
    let mut precedes_use = IdVec::filled(false, function.blocks.len());
    while let Some(block) = pending.pop() {
        let predecessors = cfg.incoming(block).iter().map(|edge| edge.block);
        pending.extend(predecessors.filter(|&source| !std::mem::replace(&mut precedes_use[source], true)));
    }
    for (id, block) in function.blocks.iter() {
        let end =
            if precedes_use[id] { block.insts.len() } else { block.insts.iter().rposition(uses_stack).unwrap_or(0) };
        restores.extend(block.insts[..end].iter().filter(|&&inst| matches!(function.op(inst), Op::StackRestore(_))));
    }
    restores
}
