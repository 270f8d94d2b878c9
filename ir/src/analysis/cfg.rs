//! The control-flow graph: which blocks run, in what order, and the edges into each.

use mycc_source::{Id, IdVec};

use crate::{BlockId, Edge, Function};

/// Edge number `index` of the terminator of `block`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Incoming {
    pub block: BlockId,
    pub index: u32,
}

impl Incoming {
    pub fn edge(self, function: &Function) -> &Edge {
        &function.blocks[self.block].terminator.edges()[self.index as usize]
    }

    pub fn edge_mut(self, function: &mut Function) -> &mut Edge {
        &mut function.blocks[self.block].terminator.edges_mut()[self.index as usize]
    }
}

pub struct Cfg {
    /// The reachable blocks in reverse postorder, with a branch's first edge before its second.
    pub order: Vec<BlockId>,
    position: IdVec<BlockId, u32>,
    /// The reachable blocks in depth-first preorder, each with its parent's place in that order.
    pub(super) preorder: Vec<(BlockId, u32)>,
    incoming: Vec<Incoming>,
    first_incoming: Vec<u32>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let count = function.blocks.len();
        let mut position = IdVec::filled(UNREACHED, count);
        let mut order = Vec::with_capacity(count);
        let mut preorder = Vec::with_capacity(count);
        let mut first_incoming = vec![0; count + 1];
        let edges = |block: BlockId| function.blocks[block].terminator.edges();
        let mut stack = vec![(Function::ENTRY, 0, edges(Function::ENTRY).iter())];
        preorder.push((Function::ENTRY, 0));
        position[Function::ENTRY] = 0;
        while let Some((block, number, successors)) = stack.last_mut() {
            let Some(&Edge { target, .. }) = successors.next_back() else {
                order.push(*block);
                stack.pop();
                continue;
            };
            first_incoming[target.index()] += 1;
            if std::mem::replace(&mut position[target], 0) == UNREACHED {
                preorder.push((target, *number));
                stack.push((target, preorder.len() as u32 - 1, edges(target).iter()));
            }
        }
        for index in 1..=count {
            first_incoming[index] += first_incoming[index - 1];
        }
        let mut incoming = vec![Incoming::default(); first_incoming[count] as usize];
        for &block in &order {
            for (index, edge) in edges(block).iter().enumerate().rev() {
                let next = &mut first_incoming[edge.target.index()];
                *next -= 1;
                incoming[*next as usize] = Incoming { block, index: index as u32 };
            }
        }
        order.reverse();
        for (index, &block) in order.iter().enumerate() {
            position[block] = index as u32;
        }
        Self { order, position, preorder, incoming, first_incoming }
    }

    /// The edges from reachable blocks, in the order of those blocks.
    #[inline]
    pub fn incoming(&self, block: BlockId) -> &[Incoming] {
        &self.incoming[self.first_incoming[block.index()] as usize..self.first_incoming[block.index() + 1] as usize]
    }

    #[inline]
    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.position[block] != UNREACHED
    }

    /// The block's place in [`Self::order`].
    #[inline]
    pub fn position(&self, block: BlockId) -> u32 {
        self.position[block]
    }

    /// Whether some edge comes from this block itself or a later one.
    #[inline]
    pub fn has_retreating_edge(&self, block: BlockId) -> bool {
        self.incoming(block).last().is_some_and(|edge| self.position[edge.block] >= self.position[block])
    }

    pub fn has_cycle(&self) -> bool {
        self.order.iter().any(|&block| self.has_retreating_edge(block))
    }

    pub fn block_count(&self) -> usize {
        self.position.len()
    }
}
