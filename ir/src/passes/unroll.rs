//! Unrolls short loops with a known number of rounds completely.
//!
//! It only copies the loop in front of itself, once for each round. Folding then settles every test.

use crate::analysis::counter::Counter;
use crate::analysis::{Cfg, Dominators, Incoming, LoopId, Loops};
use crate::edit::{copy_blocks, demote};
use crate::{BinaryOp, Function, evaluate_binary, evaluate_compare};

const MOST_ROUNDS: usize = 16;
/// Instructions that one loop may become.
const LARGEST: usize = 200;

/// Tells whether it unrolled any, which leaves variables to promote.
pub fn unroll_loops(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let plan = |id: LoopId| {
        let this = &loops.all[id];
        let (&[entry, _], true) = (cfg.incoming(this.header), this.is_innermost) else { return None };
        let counter = Counter::of(function, &cfg, this.header)?;
        let size: usize = this.blocks.iter().map(|&block| function.blocks[block].insts.len()).sum();
        let has_calls = this
            .blocks
            .iter()
            .flat_map(|&block| &function.blocks[block].insts)
            .any(|&inst| matches!(function.op(inst), crate::Op::Call(_)));
        let rounds = rounds(function, entry, counter)
            .filter(|rounds| rounds * size <= LARGEST && (!has_calls || *rounds <= 2))?;
        Some((id, entry, counter.back_edge, rounds))
    };
    let plans: Vec<_> = loops.all.ids().filter_map(plan).collect();
    if plans.is_empty() {
        return false;
    }
    let chosen: rustc_hash::FxHashSet<LoopId> = plans.iter().map(|&(id, ..)| id).collect();
    demote(function, |home, user| {
        loops.innermost[home].is_some_and(|id| chosen.contains(&id)) && loops.innermost[home] != loops.innermost[user]
    });
    // Later loops go first, so that a copy has its exits as they will finally be.
    for &(id, mut entry, back_edge, rounds) in &plans {
        let header = loops.all[id].header;
        for _ in 0..rounds {
            let copies = copy_blocks(function, &loops.all[id].blocks).blocks;
            entry.edge_mut(function).target = copies[&header];
            entry = Incoming { block: copies[&back_edge.block], ..back_edge };
        }
        entry.edge_mut(function).target = header;
    }
    true
}

fn rounds(function: &Function, entry: Incoming, counter: Counter) -> Option<usize> {
    let ty = function.ty(counter.param);
    let (mut value, bound) =
        (function.as_constant(entry.edge(function).args[counter.index])?, function.as_constant(counter.bound)?);
    (1..=MOST_ROUNDS).find(|_| {
        value = evaluate_binary(BinaryOp::Add, ty, value, counter.step as u64).unwrap_or(value);
        !evaluate_compare(counter.condition, ty, value, bound)
    })
}
