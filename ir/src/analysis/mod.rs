//! Facts about functions and programs. An analysis changes nothing, and is stale once its subject changes.

mod cfg;
pub(crate) mod counter;
mod dominators;
mod loops;
pub(crate) mod memory;
pub(crate) mod program;
pub(crate) mod range;

pub use cfg::{Cfg, Incoming};
pub use dominators::Dominators;
pub use loops::{Loop, LoopId, Loops};

use mycc_source::IdVec;

use crate::{BlockId, Function, Terminator, Value};

/// How often each value is an operand.
pub fn use_counts(function: &Function) -> IdVec<Value, u32> {
    let mut counts = IdVec::filled(0, function.values.len());
    function.for_each_use(|operand, _| counts[operand] += 1);
    counts
}

/// The block that defines each value. Constants count as the entry's.
pub fn defining_blocks(function: &Function) -> IdVec<Value, BlockId> {
    let mut homes = IdVec::filled(Function::ENTRY, function.values.len());
    for (id, block) in function.blocks.iter() {
        block.params.iter().chain(&block.insts).for_each(|&value| homes[value] = id);
    }
    homes
}

/// The blocks from which the function can only stop the program: error paths, best kept out of the way.
pub fn cold_blocks(function: &Function, cfg: &Cfg) -> IdVec<BlockId, bool> {
    let mut cold = IdVec::filled(false, function.blocks.len());
    for &block in cfg.order.iter().rev() {
        let terminator = &function.blocks[block].terminator;
        cold[block] =
            !matches!(terminator, Terminator::Return(_)) && terminator.edges().iter().all(|edge| cold[edge.target]);
    }
    cold[Function::ENTRY] = false;
    cold
}
