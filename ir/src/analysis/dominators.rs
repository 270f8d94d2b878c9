//! The dominator tree, by the Semi-NCA algorithm, which stays fast on long `else if` chains.

use mycc_source::IdVec;

use super::Cfg;
use crate::{BlockId, Function};

pub struct Dominators {
    /// The entry is its own.
    pub immediate: IdVec<BlockId, BlockId>,
    /// The tree in preorder, with children in the graph's order. So a block follows all that jump forward to it.
    pub preorder: Vec<BlockId>,
    /// Each block's place in `preorder`, and the size of its subtree.
    subtree: IdVec<BlockId, (u32, u32)>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let immediate = immediate_dominators(cfg);
        let mut subtree = IdVec::filled((0, 1), cfg.block_count());
        for &block in cfg.order[1..].iter().rev() {
            subtree[immediate[block]].1 += subtree[block].1;
        }
        let mut next_free: IdVec<BlockId, u32> = IdVec::filled(1, cfg.block_count());
        let mut preorder = vec![Function::ENTRY; cfg.order.len()];
        for &block in &cfg.order[1..] {
            let place = next_free[immediate[block]];
            next_free[immediate[block]] += subtree[block].1;
            next_free[block] = place + 1;
            subtree[block].0 = place;
            preorder[place as usize] = block;
        }
        Self { immediate, preorder, subtree }
    }

    /// Whether every path to `later` passes through `earlier`. Both must be reachable.
    #[inline]
    pub fn dominates(&self, earlier: BlockId, later: BlockId) -> bool {
        let (start, size) = self.subtree[earlier];
        self.subtree[later].0.wrapping_sub(start) < size
    }

    /// For each block, the joins at which its dominance ends.
    pub fn frontiers(&self, cfg: &Cfg) -> IdVec<BlockId, smallvec::SmallVec<BlockId, 2>> {
        let mut frontiers = IdVec::filled(smallvec::SmallVec::new(), cfg.block_count());
        for &join in cfg.order.iter().filter(|&&block| cfg.incoming(block).len() > 1) {
            for edge in cfg.incoming(join) {
                let mut runner = edge.block;
                while runner != self.immediate[join] && frontiers[runner].last() != Some(&join) {
                    frontiers[runner].push(join);
                    runner = self.immediate[runner];
                }
            }
        }
        frontiers
    }
}

/// Works on depth-first numbers.
fn immediate_dominators(cfg: &Cfg) -> IdVec<BlockId, BlockId> {
    let count = cfg.preorder.len();
    let mut numbers = IdVec::filled(0, cfg.block_count());
    for (number, &(block, _)) in cfg.preorder.iter().enumerate() {
        numbers[block] = number;
    }
    let mut dominator: Vec<usize> = cfg.preorder.iter().map(|&(_, parent)| parent as usize).collect();
    let mut ancestor = dominator.clone();
    let mut semi: Vec<usize> = (0..count).collect();
    // The least semidominator on the compressed path above each node.
    let mut least = semi.clone();
    let mut path = Vec::new();
    for node in (1..count).rev() {
        for edge in cfg.incoming(cfg.preorder[node].0) {
            let source = numbers[edge.block];
            let mut top = source;
            while top > node && ancestor[top] > node {
                path.push(top);
                top = ancestor[top];
            }
            while let Some(below) = path.pop() {
                least[below] = least[below].min(least[top]);
                ancestor[below] = ancestor[top];
                top = below;
            }
            semi[node] = semi[node].min(least[source]);
        }
        least[node] = semi[node];
    }
    let mut immediate = IdVec::filled(Function::ENTRY, cfg.block_count());
    for node in 1..count {
        while dominator[node] > semi[node] {
            dominator[node] = dominator[dominator[node]];
        }
        immediate[cfg.preorder[node].0] = cfg.preorder[dominator[node]].0;
    }
    immediate
}
