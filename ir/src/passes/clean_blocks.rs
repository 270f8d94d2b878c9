//! Tidies the control-flow graph: skips empty blocks, drops unreachable ones and needless parameters, and merges chains.
//!
//! Afterwards every block is reachable, and they are numbered in the graph's order.

use mycc_source::IdVec;

use crate::analysis::{Cfg, use_counts};
use crate::edit::{Replacements, retain_params, sort_blocks};
use crate::{BlockId, Edge, Function, Terminator, Value};

pub fn clean_blocks(function: &mut Function) {
    skip_empty_blocks(function);
    let cfg = Cfg::new(function);
    let mut replacements = Replacements::default();
    while drop_constant_params(function, &cfg, &mut replacements) {}
    merge_chains(function, &cfg, &mut replacements);
    sort_blocks(function);
    replacements.apply(function);
}

/// Sends each edge past blocks that only jump on, or that branch on a parameter which this edge makes constant.
/// The second kind is what `&&`, `||` and inlined predicates leave.
fn skip_empty_blocks(function: &mut Function) {
    let uses = use_counts(function);
    let is_passage = |id: BlockId| {
        let block = &function.blocks[id];
        if !block.insts.is_empty() || id == Function::ENTRY {
            return false;
        }
        // No later block may rely on the parameters.
        let mut own_uses = 0;
        block.terminator.for_each_operand(|operand| own_uses += u32::from(block.params.contains(&operand)));
        own_uses == block.params.iter().map(|&param| uses[param]).sum()
    };
    let passages: IdVec<BlockId, bool> = function.blocks.ids().map(is_passage).collect();
    // Later blocks go first, so that a long chain is not walked again from each of its links.
    for block in Cfg::new(function).order.into_iter().rev() {
        let mut terminator = std::mem::take(&mut function.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            // The limit ends a cycle of empty blocks.
            for _ in 0..8 {
                let Some(onward) = passages[edge.target].then(|| onward_edge(function, edge)).flatten() else { break };
                *edge = onward;
            }
        }
        let known = terminator.inputs().first().and_then(|&input| terminator.edge_for(function.as_constant(input)?));
        let only = terminator.edges().split_first().filter(|(first, rest)| rest.iter().all(|edge| edge == *first));
        let certain = known.or(only.map(|(first, _)| first)).cloned();
        function.blocks[block].terminator = certain.map_or(terminator, Terminator::Jump);
    }
}

/// Where control goes after taking `edge` into an empty block, if that is certain.
fn onward_edge(function: &Function, edge: &Edge) -> Option<Edge> {
    let block = &function.blocks[edge.target];
    let actual =
        |value: Value| block.params.iter().position(|&param| param == value).map_or(value, |index| edge.args[index]);
    let next = match &block.terminator {
        Terminator::Jump(next) => next,
        terminator => terminator.edge_for(function.as_constant(actual(*terminator.inputs().first()?))?)?,
    };
    Some(Edge { target: next.target, args: next.args.iter().copied().map(actual).collect() })
}

/// Replaces each parameter that only ever gets one value. Tells whether a loop's went, which may expose earlier ones.
fn drop_constant_params(function: &mut Function, cfg: &Cfg, replacements: &mut Replacements) -> bool {
    let mut may_expose_more = false;
    let mut in_cycle = false;
    for &block in &cfg.order[1..] {
        in_cycle |= cfg.has_retreating_edge(block);
        for (index, &param) in function.blocks[block].params.iter().enumerate() {
            let args = cfg.incoming(block).iter().map(|edge| replacements.resolve(edge.edge(function).args[index]));
            let mut others = args.filter(|&arg| arg != param);
            if let Some(only) = others.next().filter(|&first| others.all(|arg| arg == first)) {
                replacements.insert(param, only);
                may_expose_more |= in_cycle;
            }
        }
        retain_params(function, cfg, block, |param| replacements.resolve(param) == param);
    }
    may_expose_more
}

fn merge_chains(function: &mut Function, cfg: &Cfg, replacements: &mut Replacements) {
    for &block in &cfg.order {
        while let Terminator::Jump(edge) = &function.blocks[block].terminator
            && cfg.incoming(edge.target).len() == 1
        {
            let edge = edge.clone();
            let next = std::mem::take(&mut function.blocks[edge.target]);
            next.params.iter().zip(edge.args).for_each(|(&param, arg)| replacements.insert(param, arg));
            let merged = &mut function.blocks[block];
            merged.insts.extend(next.insts);
            (merged.terminator, merged.span) = (next.terminator, next.span);
        }
    }
}
