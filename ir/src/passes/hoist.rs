//! Loop-invariant code motion: moves what every round computes alike to before the loop, and keeps in a variable what
//! a loop reads from one place in memory.
//!
//! Stores stay where they are. They are cheap, and memory is then right whenever a signal or a fault looks at it.

use mycc_source::IdVec;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::memory::{Memory, Place, Write, declared_effects};
use crate::analysis::{Cfg, Dominators, LoopId, Loops, defining_blocks};
use crate::edit::{add_preheaders, with_builder};
use crate::{Block, BlockId, Builder, Edge, Effects, Function, Op, Optimiser, Type, Value};

/// In a loop no larger than this, even code that some rounds skip is hoisted, if it can neither fault nor raise a
/// floating-point exception.
const SMALL_LOOP: usize = 80;
/// Loops that write in more ways than this keep their loads.
const MOST_WRITES: usize = 200;
/// More would only be spilled.
const MOST_VARIABLES: usize = 10;

/// Tells whether it made variables, which are then to be promoted.
pub fn hoist_invariants(function: &mut Function, optimiser: &Optimiser) -> bool {
    add_preheaders(function);
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let memory = Memory::new(optimiser, function, &cfg);
    let mut hoister = Hoister {
        optimiser,
        cfg: &cfg,
        dominators: &dominators,
        loops: &loops,
        memory: &memory,
        homes: defining_blocks(function),
    };
    with_builder(function, |builder| {
        loops.all.ids().fold(false, |made_variables, id| hoister.hoist(builder, id) | made_variables)
    })
}

struct Hoister<'a> {
    optimiser: &'a Optimiser,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: &'a Loops,
    memory: &'a Memory<'a>,
    homes: IdVec<Value, BlockId>,
}

impl Hoister<'_> {
    fn hoist(&mut self, builder: &mut Builder, id: LoopId) -> bool {
        let (blocks, header) = (&self.loops.all[id].blocks, self.loops.all[id].header);
        let (entry, latches) = self.cfg.incoming(header).split_at(1);
        let preheader = entry[0].block;
        let function = &mut builder.function;
        let insts = || blocks.iter().flat_map(|&block| &function.blocks[block].insts).copied();
        let is_small = insts().count() <= SMALL_LOOP;
        let has_calls = insts().any(|inst| matches!(function.op(inst), Op::Call(_)));
        let writes: Vec<(Value, Write)> = insts()
            .map(|inst| (inst, self.memory.write(function, inst)))
            .filter(|(_, write)| !matches!(write, Write::Nothing))
            .collect();
        let moves_loads = writes.len() <= MOST_WRITES && (is_small || !has_calls);
        let mut variables = Variables::default();
        let unguarded_blocks = self.find_unguarded_blocks(function, id);

        for &block in blocks.iter().filter(|&&block| self.loops.innermost[block] == Some(id)) {
            if !is_small && !latches.iter().all(|latch| self.dominators.dominates(block, latch.block)) {
                continue;
            }
            // Until the first call, the header runs whenever the loop does.
            let mut is_certain = block == header;
            let mut insts = std::mem::take(&mut function.blocks[block].insts);
            insts.retain(|&inst| {
                let op = function.op(inst);
                is_certain &= !matches!(op, Op::Call(_));
                let mut is_invariant = true;
                op.for_each_operand(|operand| {
                    is_invariant &= self.homes.get(operand).is_none_or(|&home| !self.loops.contains(id, home))
                });
                let moves = match (op, self.memory.access(function, inst)) {
                    _ if !is_invariant => false,
                    (Op::Load { .. }, Some((place, ty)))
                        if moves_loads && (is_certain || self.memory.is_readable(function, place)) =>
                    {
                        let mut changers =
                            writes.iter().filter(|&&(_, write)| self.memory.changes(write, place)).peekable();
                        let is_unchanged = changers.peek().is_none();
                        if !is_unchanged
                            && !has_calls
                            && changers.all(|&(writer, _)| self.memory.access(function, writer) == Some((place, ty)))
                        {
                            variables.add(place, ty, inst);
                        }
                        is_unchanged
                    }
                    // A comparison is free beside its branch, and costs a register anywhere else.
                    (Op::Compare(..), _) => false,
                    _ if function.may_raise_float_exception(inst) => is_certain || unguarded_blocks.contains(&block),
                    _ => op.is_pure() && (is_certain || !may_fault(function, inst)),
                };
                if moves {
                    function.blocks[preheader].insts.push(inst);
                    self.homes[inst] = preheader;
                }
                !moves
            });
            function.blocks[block].insts = insts;
        }
        variables.introduce(builder, self.memory, preheader, blocks);
        self.homes.resize(builder.function.values.len(), preheader);
        !variables.first_loads.is_empty()
    }

    /// The blocks that the loop's first iteration is sure to run in full: no exit, back edge or call can come before.
    fn find_unguarded_blocks(&self, function: &Function, id: LoopId) -> FxHashSet<BlockId> {
        let header = self.loops.all[id].header;
        let get_dominator = |&block: &BlockId| (block != header).then(|| self.dominators.immediate[block]);
        let may_not_return = |&inst: &Value| match function.op(inst) {
            Op::Call(call) => declared_effects(self.optimiser, function, call) == Effects::Any,
            _ => false,
        };
        let mut last_unguarded = None;
        for &block in &self.loops.all[id].blocks {
            let Block { insts, terminator, .. } = &function.blocks[block];
            let leaves_path = |edge: &Edge| {
                self.cfg.position(edge.target) <= self.cfg.position(block) || !self.loops.contains(id, edge.target)
            };
            let limit = match insts.iter().any(may_not_return) {
                true => get_dominator(&block),
                false if terminator.edges().iter().any(leaves_path) => Some(block),
                false => continue,
            };
            let Some(limit) = limit else { return FxHashSet::default() };
            last_unguarded = std::iter::successors(last_unguarded.or(Some(limit)), get_dominator)
                .find(|&candidate| self.dominators.dominates(candidate, limit));
        }
        std::iter::successors(last_unguarded, get_dominator).collect()
    }
}

/// Whether a pure instruction is a division that is not sure to succeed.
fn may_fault(function: &Function, inst: Value) -> bool {
    let Op::Binary(op, _, divisor) = *function.op(inst) else { return false };
    op.is_division() && function.as_constant(divisor).is_none_or(|bits| bits == 0 || bits == function.ty(inst).mask())
}

/// The places that a loop both loads and stores, always directly.
#[derive(Default)]
struct Variables {
    first_loads: Vec<((Place, Type), Value)>,
}

impl Variables {
    fn add(&mut self, place: Place, ty: Type, load: Value) {
        if self.first_loads.len() < MOST_VARIABLES && self.first_loads.iter().all(|&(known, _)| known != (place, ty)) {
            self.first_loads.push(((place, ty), load));
        }
    }

    /// Gives each place a slot that is loaded before the loop, read in its stead, and stored to along with it.
    fn introduce(&self, builder: &mut Builder, memory: &Memory, preheader: BlockId, blocks: &[BlockId]) {
        let mut slots = FxHashMap::default();
        builder.switch_to(preheader);
        for &((place, ty), load) in &self.first_loads {
            builder.span = builder.function.values[load].span;
            let (slot, initial) =
                (builder.temporary(place.size, ty.bytes()), builder.emit(builder.function.op(load).clone(), ty));
            builder.store(slot, 0, initial);
            slots.insert((place, ty), slot);
        }
        for &block in blocks.iter().filter(|_| !slots.is_empty()) {
            builder.switch_to(block);
            for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
                builder.place(inst);
                match (
                    memory.access(&builder.function, inst).and_then(|access| slots.get(&access)),
                    builder.function.op(inst),
                ) {
                    (Some(&slot), &Op::Store { value, .. }) => builder.store(slot, 0, value),
                    (Some(&slot), _) => {
                        builder.function.values[inst].op = Op::Load { address: slot, offset: 0, volatile: false }
                    }
                    (None, _) => {}
                }
            }
        }
    }
}
