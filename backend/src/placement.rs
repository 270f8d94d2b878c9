//! Guesses which blocks run often, to keep the others out of their way and constants out of their loops.

use mycc_ir::analysis::{Cfg, Dominators, LoopId, Loops, cold_blocks};
use mycc_ir::{BlockId, Function, Op};
use mycc_source::IdVec;

/// In a larger loop, registers have better uses than constants.
const LARGEST_WITH_CONSTANTS: usize = 150;

pub struct Placement {
    pub is_out_of_line: IdVec<BlockId, bool>,
    /// For a block in a small loop that makes no calls: the block before the loop.
    pub constants_home: IdVec<BlockId, Option<BlockId>>,
}

impl Placement {
    /// `moves_nothing` is for a function that calls `setjmp`, and so may keep nothing in registers from block to block,
    /// or that a debugger is to see run in the order of its lines.
    pub fn new(function: &Function, moves_nothing: bool) -> Self {
        let cfg = Cfg::new(function);
        let mut placement = Self {
            is_out_of_line: cold_blocks(function, &cfg),
            constants_home: IdVec::filled(None, function.blocks.len()),
        };
        if moves_nothing || !cfg.has_cycle() {
            return placement;
        }
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let calls =
            |block: BlockId| function.blocks[block].insts.iter().any(|&inst| matches!(function.op(inst), Op::Call(_)));
        // A call that only some rounds make loses little by a jump, and its spills then leave the other rounds alone.
        for &block in &cfg.order {
            let is_skipped = |id: LoopId| {
                let latch = cfg.incoming(loops.all[id].header).last().map_or(block, |edge| edge.block);
                loops.all[id].header != block
                    && !dominators.dominates(block, latch)
                    && function.blocks[block].terminator.edges().len() == 1
            };
            placement.is_out_of_line[block] |= calls(block) && loops.innermost[block].is_some_and(is_skipped);
        }
        for (id, this) in loops.all.iter() {
            let mut in_line = this.blocks.iter().copied().filter(|&block| !placement.is_out_of_line[block]);
            let size: usize = in_line.clone().map(|block| function.blocks[block].insts.len()).sum();
            if this.is_innermost && size <= LARGEST_WITH_CONSTANTS && !in_line.clone().any(calls) {
                let home = dominators.immediate[loops.all[id].header];
                in_line.by_ref().for_each(|block| placement.constants_home[block] = Some(home));
            }
        }
        placement
    }
}
