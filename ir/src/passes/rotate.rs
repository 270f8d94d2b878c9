//! Moves each loop's test to its bottom, with a copy in front, so that one round takes one branch and code can be
//! hoisted to a place that runs only if the loop does.

use rustc_hash::FxHashSet;

use crate::analysis::{Cfg, Dominators, LoopId, Loops, cold_blocks};
use crate::edit::{copy_blocks, demote};
use crate::{BlockId, Function, Terminator};

const LARGEST_TEST: usize = 20;

/// Tells whether it rotated any, which leaves variables to promote.
pub fn rotate_loops(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let cold = cold_blocks(function, &cfg);
    let exits = |id: LoopId, block: BlockId| match &function.blocks[block].terminator {
        // A program's last loop is followed by nothing but `exit`, and is no error path for that.
        Terminator::Branch { edges, .. } => edges
            .iter()
            .any(|edge| !loops.contains(id, edge.target) && (!cold[edge.target] || block == loops.all[id].header)),
        _ => false,
    };
    let is_worth_it = |&id: &LoopId| {
        let header = loops.all[id].header;
        let mut latches = cfg.incoming(header).iter().filter(|edge| loops.contains(id, edge.block));
        function.blocks[header].insts.len() <= LARGEST_TEST
            && exits(id, header)
            && !latches.all(|latch| exits(id, latch.block))
    };
    let chosen: Vec<LoopId> = loops.all.ids().filter(is_worth_it).collect();
    if chosen.is_empty() {
        return false;
    }
    let headers: FxHashSet<BlockId> = chosen.iter().map(|&id| loops.all[id].header).collect();
    demote(function, |home, _| headers.contains(&home));
    // Later and inner loops go first, so that a header's copy has its edges as they will finally be.
    for id in chosen {
        let header = loops.all[id].header;
        let guard = copy_blocks(function, &[header]).blocks[&header];
        for edge in function.blocks[guard].terminator.edges_mut().iter_mut().filter(|edge| edge.target == guard) {
            edge.target = header;
        }
        for entry in cfg.incoming(header).iter().filter(|edge| !loops.contains(id, edge.block)) {
            entry.edge_mut(function).target = guard;
        }
    }
    true
}
