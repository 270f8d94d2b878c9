//! Jump threading: an edge that already decides the branch of a small block gets its own copy of that block.
//!
//! Inlined predicates and flags that are set and soon tested leave such blocks.

use mycc_source::IdVec;
use smallvec::SmallVec;

use crate::analysis::{Cfg, Dominators, Incoming};
use crate::edit::{copy_blocks, demote};
use crate::{Block, BlockId, Function, Op, Terminator, Value, evaluate_compare};

/// Instructions that may be copied for one block.
const LARGEST_COPIED: usize = 6;

/// What is known of a block's branch to an edge into it.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    /// The branch's input has this value.
    Decided(u64),
    /// It tests a comparison made just before, and so can branch on that and need not make a number of it.
    Compared,
}

/// Tells whether it changed anything, in which case it leaves variables to promote and copies to simplify.
pub fn thread_jumps(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    // Copying a loop's header would give the loop a second way in.
    let is_threaded = |block: BlockId| {
        function.blocks[block].insts.len() <= LARGEST_COPIED
            && cfg.incoming(block).len() > 1
            && !cfg.has_retreating_edge(block)
            && cfg.incoming(block).iter().any(|edge| verdict(function, edge).is_some())
    };
    let threaded: IdVec<BlockId, bool> = function.blocks.ids().map(is_threaded).collect();
    if !threaded.values().any(|&is_threaded| is_threaded) {
        return false;
    }
    // Demotion hides the arguments, so these come first. Later blocks go first, so that copies have their final edges.
    let blocks = cfg.order.iter().rev().filter(|&&block| threaded[block]);
    let verdicts =
        |block| cfg.incoming(block).iter().filter_map(|&edge| Some((edge, verdict(function, &edge)?))).collect();
    let plan: Vec<(BlockId, Vec<(Incoming, Verdict)>)> = blocks.map(|&block| (block, verdicts(block))).collect();
    demote(function, |home, _| threaded[home]);
    for (block, verdicts) in plan {
        let mut shared: SmallVec<(u64, BlockId), 2> = SmallVec::new();
        for (edge, verdict) in verdicts {
            let known = shared.iter().find(|&&(bits, _)| verdict == Verdict::Decided(bits));
            let copy = known.map_or_else(|| copy_blocks(function, &[block]).blocks[&block], |&(_, copy)| copy);
            if let (None, Verdict::Decided(bits)) = (known, verdict) {
                let terminator = &mut function.blocks[copy].terminator;
                *terminator = Terminator::Jump(terminator.edge_for(bits).expect("it is a branch or a switch").clone());
                shared.push((bits, copy));
            }
            edge.edge_mut(function).target = copy;
        }
    }
    true
}

/// Where many paths meet only to step a counter and go round again, as an interpreter's cases do, gives each its own
/// copy of that step. It saves a jump in every round, which also leaves more of a processor's history to the dispatch.
pub fn copy_latches(function: &mut Function) -> bool {
    const FEWEST_PATHS: usize = 4;
    let cfg = Cfg::new(function);
    if !cfg.has_cycle() {
        return false;
    }
    let dominators = Dominators::new(&cfg);
    // Such a block dominates no other, so nothing outside it uses its values.
    let is_latch = |&block: &BlockId| {
        let Block { insts, terminator, .. } = &function.blocks[block];
        matches!(terminator, Terminator::Jump(edge) if dominators.dominates(edge.target, block))
            && insts.len() <= LARGEST_COPIED / 2
            && cfg.incoming(block).len() >= FEWEST_PATHS
            && !cfg.has_retreating_edge(block)
    };
    let latches: Vec<BlockId> = cfg.order.iter().copied().filter(is_latch).collect();
    for &latch in &latches {
        for edge in cfg.incoming(latch) {
            if let Terminator::Jump(_) = function.blocks[edge.block].terminator {
                edge.edge_mut(function).target = copy_blocks(function, &[latch]).blocks[&latch];
            }
        }
    }
    !latches.is_empty()
}

fn verdict(function: &Function, incoming: &Incoming) -> Option<Verdict> {
    let edge = incoming.edge(function);
    let block = &function.blocks[edge.target];
    let actual = |value: Value| block.params.iter().position(|&param| param == value).map(|index| edge.args[index]);
    let constant = |value: Value| function.as_constant(actual(value).unwrap_or(value));
    let test = match block.terminator {
        Terminator::Branch { condition, .. } => condition,
        Terminator::Switch { value, .. } => return constant(value).map(Verdict::Decided),
        _ => return None,
    };
    let Op::Compare(condition, left, right) = *function.op(test) else { return None };
    if let (Some(one), Some(other)) = (constant(left), constant(right)) {
        return Some(Verdict::Decided(evaluate_compare(condition, function.ty(left), one, other).into()));
    }
    let falls_in = matches!(function.blocks[incoming.block].terminator, Terminator::Jump(_));
    let is_flag = matches!(function.op(actual(left)?), Op::Compare(..)) && constant(right).is_some();
    (falls_in && is_flag).then_some(Verdict::Compared)
}
