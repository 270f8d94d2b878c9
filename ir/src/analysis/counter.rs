//! Finds the counter of a rotated loop.

use super::{Cfg, Incoming};
use crate::{BinaryOp, BlockId, Condition, Function, Op, Terminator, Value};

/// A parameter of a loop's header that moves by a constant step, and decides whether the loop goes round again.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    pub header: BlockId,
    /// The only edge back to the header.
    pub back_edge: Incoming,
    pub param: Value,
    /// The parameter's place among the header's.
    pub index: usize,
    pub step: i64,
    /// The loop goes on while `param + step` stands in `condition` to `bound`, which may itself change in the loop.
    pub condition: Condition,
    pub bound: Value,
}

impl Counter {
    pub fn of(function: &Function, cfg: &Cfg, header: BlockId) -> Option<Self> {
        let (&back_edge, others) = cfg.incoming(header).split_last()?;
        let is_retreating = |edge: &Incoming| cfg.position(edge.block) >= cfg.position(header);
        if !is_retreating(&back_edge) || others.last().is_none_or(is_retreating) {
            return None;
        }
        let Terminator::Branch { condition: test, edges } = &function.blocks[back_edge.block].terminator else {
            return None;
        };
        let Op::Compare(condition, left, right) = *function.op(*test) else { return None };
        let condition = if back_edge.index == 0 { condition } else { condition.inverted()? };
        [(left, condition, right), (right, condition.swapped(), left)].into_iter().find_map(
            |(next, condition, bound)| {
                let (param, step) = stepped(function, next)?;
                let index = function.blocks[header].params.iter().position(|&other| other == param)?;
                (edges[back_edge.index as usize].args[index] == next).then_some(Self {
                    header,
                    back_edge,
                    param,
                    index,
                    step,
                    condition,
                    bound,
                })
            },
        )
    }
}

/// The two sides of `value + constant`.
pub fn stepped(function: &Function, sum: Value) -> Option<(Value, i64)> {
    let Op::Binary(BinaryOp::Add, value, step) = *function.op(sum) else { return None };
    Some((value, function.ty(sum).signed(function.as_constant(step)?)))
}
