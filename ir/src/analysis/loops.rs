//! Natural loops and their nesting. A cycle with two ways in is not a loop here, and is simply left alone.

use mycc_source::{IdVec, define_id};

use super::{Cfg, Dominators, Incoming};
use crate::{BlockId, Function};

define_id!(pub LoopId, "loop");

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: BlockId,
    pub parent: Option<LoopId>,
    /// With those of inner loops, in the graph's order: the header is first.
    pub blocks: Vec<BlockId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    pub is_innermost: bool,
}

pub struct Loops {
    /// Inner loops come before the loops around them.
    pub all: IdVec<LoopId, Loop>,
    pub innermost: IdVec<BlockId, Option<LoopId>>,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        let mut all: IdVec<LoopId, Loop> = IdVec::new();
        let mut innermost: IdVec<BlockId, Option<LoopId>> = IdVec::filled(None, cfg.block_count());
        let mut pending = Vec::new();
        let sources = |block| cfg.incoming(block).iter().map(|edge| edge.block);
        for &header in cfg.order.iter().rev().filter(|&&block| cfg.has_retreating_edge(block)) {
            pending.extend(sources(header).filter(|&source| dominators.dominates(header, source)));
            if pending.is_empty() {
                continue;
            }
            let id = all.push(Loop { header, parent: None, blocks: Vec::new(), depth: 1, is_innermost: true });
            innermost[header] = Some(id);
            while let Some(block) = pending.pop() {
                let Some(mut inner) = innermost[block] else {
                    innermost[block] = Some(id);
                    pending.extend(sources(block));
                    continue;
                };
                while let Some(parent) = all[inner].parent {
                    inner = parent;
                }
                if inner != id {
                    all[inner].parent = Some(id);
                    all[id].is_innermost = false;
                    pending.extend(sources(all[inner].header));
                }
            }
        }
        for id in all.ids().rev() {
            all[id].depth += all[id].parent.map_or(0, |parent| all[parent].depth);
        }
        for &block in &cfg.order {
            let mut around = innermost[block];
            while let Some(id) = around {
                all[id].blocks.push(block);
                around = all[id].parent;
            }
        }
        Self { all, innermost }
    }

    /// Blocks made after the analysis are in no loop.
    #[inline]
    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        let mut around = self.innermost.get(block).copied().flatten();
        while let Some(inner) = around.filter(|&inner| inner < id) {
            around = self.all[inner].parent;
        }
        around == Some(id)
    }

    pub fn depth(&self, block: BlockId) -> u32 {
        self.innermost[block].map_or(0, |id| self.all[id].depth)
    }

    /// The edges that leave the loop.
    pub fn exits<'a>(&'a self, id: LoopId, function: &'a Function) -> impl Iterator<Item = Incoming> + 'a {
        self.all[id].blocks.iter().flat_map(move |&block| {
            let edges = function.blocks[block].terminator.edges().iter().enumerate();
            edges
                .filter(move |(_, edge)| !self.contains(id, edge.target))
                .map(move |(index, _)| Incoming { block, index: index as u32 })
        })
    }
}
