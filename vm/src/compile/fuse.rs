//! Joins neighbouring steps into one, since dispatching a step costs more than most steps do.

use mycc_ir::{BinaryOp, Type, UnaryOp, Value};
use mycc_source::IdVec;

use super::Body;
use crate::run::has_pair;
use crate::step::{Action, Operand, Step};

pub fn fuse(body: &mut Body) {
    let mut uses: IdVec<Value, u32> = IdVec::filled(0, body.value_count);
    body.blocks.values().flat_map(super::Block::uses).for_each(|value| uses[value] += 1);
    for block in body.blocks.values_mut() {
        let mut output: Vec<Step> = Vec::with_capacity(block.steps.len());
        for mut step in std::mem::take(&mut block.steps) {
            while let Some(both) =
                output.last().and_then(|before| joined(before, &step, uses[before.result.value()?] == 1))
            {
                step = both;
                output.pop();
            }
            output.push(step);
        }
        block.steps = output;
    }
}

/// `is_only_use` says that nothing but `after` can want the result of `before`.
fn joined(before: &Step, after: &Step, is_only_use: bool) -> Option<Step> {
    let side = after.inputs.iter().position(|&input| input == before.result)?;
    let [left, right, _] = before.inputs;
    match (before.action, after.action) {
        (Action::Binary { op: BinaryOp::Add, ty }, Action::Branch { ty: compared, .. }) => {
            let fits = ty == compared && ty.bytes() >= 4 && side == 0 && !left.is_fixed() && right.is_fixed();
            let is_free = after.result == Operand::None && after.inputs[1] != before.result;
            (fits && is_free).then_some(Step {
                result: before.result,
                inputs: [left, after.inputs[1], right],
                ..*after
            })
        }
        _ if !is_only_use => None,
        (_, Action::Move { .. }) => Some(Step { result: after.result, ..*before }),
        (Action::Load { ty, to, mode, is_pinned }, Action::Unary { op: UnaryOp::SignExtend, from, to: wider })
            if ty == to && from == ty =>
        {
            (wider != Type::I16).then_some(Step {
                action: Action::Load { ty, to: wider, mode, is_pinned },
                result: after.result,
                ..*before
            })
        }
        (Action::Binary { op: first, ty }, Action::Binary { op: second, ty: same })
            if ty == same && !left.is_fixed() =>
        {
            let is_swapped = side == 1 && !second.is_commutative();
            let action = Action::Pair { first, second, is_swapped, ty };
            has_pair(first, second, is_swapped, ty).then_some(Step {
                action,
                inputs: [left, right, after.inputs[1 - side]],
                ..*after
            })
        }
        _ => None,
    }
}
