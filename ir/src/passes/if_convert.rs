//! Replaces a branch around a little arithmetic with a selection, which a processor cannot mispredict.

use crate::analysis::Cfg;
use crate::edit::with_builder;
use crate::{BinaryOp, Edge, Function, Op, Terminator, Value, Values};

/// Instructions of both arms, and selections, that may stand in for one branch.
const BUDGET: usize = 6;

/// Tells whether it replaced any.
pub fn convert_branches(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let mut has_changed = false;
    // Inner branches go first.
    for &block in cfg.order.iter().rev() {
        let Terminator::Branch { condition, edges } = function.blocks[block].terminator.clone() else { continue };
        let [(then_insts, then), (other_insts, otherwise)] = edges.map(|edge| arm(function, &cfg, edge));
        let differing = || then.args.iter().zip(&otherwise.args).filter(|(one, other)| one != other);
        let cost = then_insts.len() + other_insts.len() + differing().count();
        // x86-64 has no conditional move for floats.
        if then.target != otherwise.target || cost > BUDGET || differing().any(|(&arg, _)| function.ty(arg).is_float())
        {
            continue;
        }
        with_builder(function, |builder| {
            builder.span = builder.function.blocks[block].span;
            builder.switch_to(block);
            then_insts.iter().chain(&other_insts).for_each(|&inst| builder.place(inst));
            let choose = |(&one, &other): (&Value, &Value)| {
                if one == other { one } else { builder.select(condition, one, other) }
            };
            let args: Values = then.args.iter().zip(&otherwise.args).map(choose).collect();
            builder.jump_with(then.target, &args);
        });
        has_changed = true;
    }
    has_changed
}

/// The cheap instructions on one side of a branch, and the edge after them.
fn arm(function: &Function, cfg: &Cfg, edge: Edge) -> (Vec<Value>, Edge) {
    let block = &function.blocks[edge.target];
    let is_cheap = |&inst: &Value| match *function.op(inst) {
        Op::Binary(op, ..) => {
            !op.is_float() && !op.is_division() && !matches!(op, BinaryOp::SMulHigh | BinaryOp::UMulHigh)
        }
        Op::Unary(_, operand) => function.ty(inst).is_integer() && function.ty(operand).is_integer(),
        Op::Compare(..) | Op::Select(..) => !function.may_raise_float_exception(inst),
        _ => false,
    };
    match &block.terminator {
        Terminator::Jump(onward)
            if cfg.incoming(edge.target).len() == 1 && block.params.is_empty() && block.insts.iter().all(is_cheap) =>
        {
            (block.insts.clone(), onward.clone())
        }
        _ => (Vec::new(), edge),
    }
}
