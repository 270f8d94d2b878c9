//! From a lowered function to steps: selects, schedules and fuses them, gives each value a cell, and lays the blocks out.

mod allocate;
mod fuse;
mod layout;
mod schedule;
mod select;

use mycc_ir::{BlockId, Case, Function, Value};
use mycc_source::IdVec;

use crate::step::{Operand, Routine, Step};

/// `None` if the frame would be too large.
pub fn compile(function: &Function) -> Option<Routine> {
    let mut body = select::select(function)?;
    schedule::schedule(&mut body);
    fuse::fuse(&mut body);
    let frame_size = allocate::allocate(&mut body);
    Some(layout::lay_out(function, body, frame_size))
}

/// A function as steps, in blocks that are in the graph's order.
struct Body {
    blocks: IdVec<BlockId, Block>,
    /// Each parameter of the function, with its offset in the caller's frame.
    params: Vec<(Value, u32)>,
    /// The IR's values, and the temporaries after them.
    value_count: usize,
    /// Where the frame's cells can start.
    cells_start: u32,
}

struct Block {
    params: Vec<Value>,
    /// The last is a jump, branch, table, return or trap, whose target is not set yet.
    steps: Vec<Step>,
    edges: Vec<Edge>,
    /// For a table.
    cases: Vec<Case>,
}

struct Edge {
    target: BlockId,
    /// Each parameter of the target, and what it gets.
    moves: Vec<(Operand, Operand)>,
}

impl Block {
    /// The values that the edges carry.
    fn carried(&self) -> impl Iterator<Item = Value> {
        self.edges.iter().flat_map(|edge| &edge.moves).filter_map(|(_, from)| from.value())
    }

    fn uses(&self) -> impl Iterator<Item = Value> {
        self.steps.iter().flat_map(Step::values).chain(self.carried())
    }
}

impl Body {
    /// Whether each value is used outside the steps of its own block: on an edge, or in another block.
    fn far_uses(&self) -> IdVec<Value, bool> {
        let mut homes = IdVec::filled(None, self.value_count);
        let mut is_far = IdVec::filled(false, self.value_count);
        for (id, block) in self.blocks.iter() {
            for step in &block.steps {
                step.values().for_each(|value| is_far[value] |= homes[value] != Some(id));
                step.result.value().into_iter().for_each(|value| homes[value] = Some(id));
            }
            block.carried().for_each(|value| is_far[value] = true);
        }
        is_far
    }
}
