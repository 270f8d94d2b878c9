//! The IR's side of tiering: a function that counts its own work, and one that takes over from it in the middle of a loop.
//!
//! Both are ordinary functions, so neither the interpreter nor the compiler knows of tiers. At a hot loop the first puts
//! the addresses of its slots and its live values in a buffer, calls the second with it, and returns what that returns.

use std::sync::Arc;

use mycc_source::{Id, IdVec, Span};
use rustc_hash::FxHashMap;

use crate::analysis::memory::{Escape, Object, Origins};
use crate::analysis::{Cfg, Dominators, Loops, defining_blocks};
use crate::edit::{copy_blocks, demote, with_builder};
use crate::{BinaryOp, Block, BlockId, Builder, Condition, Function, Op, Passed, Signature, SlotId, Type, Value};

/// The addresses through which a counting function reports.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    /// A `u64`. Its low half counts work, and its high half calls.
    pub heat: usize,
    /// `extern "C" fn(context: usize, block: u32) -> usize`, called when the work passes the cost of compiling. For a
    /// loop's block it may give the address of a [continuation](crate::Optimiser::continuation), and otherwise 0.
    pub on_hot: usize,
    pub context: usize,
}

/// Instructions interpreted in the time that compiling one takes, and that starting a compilation does.
const COST_PER_INSTRUCTION: usize = 1000;
const FIXED_COST: usize = 50_000;
/// Slots up to this size move to the continuation's frame, where it can keep them in registers.
const LARGEST_MOVED: u64 = 4096;
/// The parts of enclosing loops that are copied so that a small hot loop keeps its one way in.
const MOST_COPIED: usize = 1500;
const WORD: i32 = 8;

/// What the two sides must agree on.
struct Handover {
    cfg: Cfg,
    loops: Loops,
    origins: Origins,
    /// For each block that starts a cycle, its parameters and then the other values live there.
    live: FxHashMap<BlockId, Vec<Value>>,
    values_start: i32,
}

impl Handover {
    fn new(function: &Function) -> Self {
        let cfg = Cfg::new(function);
        let headers = cfg.order.iter().filter(|&&block| cfg.has_retreating_edge(block));
        let mut live: FxHashMap<_, _> =
            headers.map(|&header| (header, function.blocks[header].params.to_vec())).collect();
        if !live.is_empty() {
            for_each_live_in(function, &cfg, |value, block| {
                live.get_mut(&block).into_iter().for_each(|values| values.push(value))
            });
        }
        let (loops, origins) = (Loops::new(&cfg, &Dominators::new(&cfg)), Origins::new(function, &cfg));
        Self { cfg, loops, origins, live, values_start: function.slots.len() as i32 * WORD }
    }

    /// A pointer into a known object travels as an offset, so that the continuation knows the object too.
    fn base_of(&self, function: &mut Function, value: Value) -> Option<Value> {
        let op = match self.origins.of(value)? {
            Object::Symbol(symbol) => Op::Address(symbol, 0),
            Object::Slot(slot) => Op::Slot(slot, 0),
        };
        Some(function.floating(op, Type::ADDRESS))
    }
}

fn for_each_live_in(function: &Function, cfg: &Cfg, mut visit: impl FnMut(Value, BlockId)) {
    let homes = defining_blocks(function);
    let mut uses = Vec::new();
    for (id, block) in function.blocks.iter() {
        let mut note = |value: Value| {
            uses.extend((homes[value] != id && !function.op(value).is_floating()).then_some((value, id)))
        };
        block.insts.iter().for_each(|&inst| function.op(inst).for_each_operand(&mut note));
        block.terminator.for_each_operand(note);
    }
    uses.sort_unstable();
    let mut last_visitor = IdVec::filled(None, function.blocks.len());
    let mut pending = Vec::new();
    for (value, block) in uses {
        pending.push(block);
        while let Some(block) = pending.pop() {
            if block != homes[value] && last_visitor[block].replace(value) != Some(value) {
                visit(value, block);
                pending.extend(cfg.incoming(block).iter().map(|edge| edge.block));
            }
        }
    }
}

fn size(function: &Function, blocks: &[BlockId]) -> usize {
    blocks.iter().map(|&block| function.blocks[block].insts.len() + 1).sum()
}

pub fn add_counters(function: &mut Function, probe: Probe) {
    let handover = Handover::new(function);
    let (slots, total) = (function.slots.ids(), size(function, &handover.cfg.order));
    let limit = (FIXED_COST + total * COST_PER_INSTRUCTION).min(1 << 28);
    with_builder(function, |builder| {
        let call_work = (1 << 32) + 10 + total.min(100) as i64;
        count(builder, probe, Function::ENTRY, call_work, limit, |builder, _, rest| builder.jump(rest));
        let Some(most_live) = handover.live.values().map(Vec::len).max() else { return };
        let buffer = builder.temporary((handover.values_start + most_live as i32 * WORD) as u64, 8);
        let leave = builder.new_block();
        for &header in handover.cfg.order.iter().filter(|header| handover.live.contains_key(header)) {
            let (work, depth) = handover.loops.innermost[header].map_or((20, 1), |id| {
                let this = &handover.loops.all[id];
                (this.blocks.len().min(8) * 8, this.depth.min(3) as usize)
            });
            // An outer loop gets the first chance, since starting there needs nothing copied.
            count(builder, probe, header, work as i64, limit * depth, |builder, code, rest| {
                let save = builder.new_block();
                builder.branch(code, save, rest);
                builder.switch_to(save);
                for (&value, index) in handover.live[&header].iter().zip(0..) {
                    let saved =
                        handover.base_of(&mut builder.function, value).map_or(value, |base| builder.sub(value, base));
                    builder.store(buffer, handover.values_start + index * WORD, saved);
                }
                builder.jump_with(leave, &[code]);
            });
        }
        builder.span = Span::NONE;
        builder.switch_to(leave);
        for slot in slots {
            let address = builder.slot_address(slot);
            builder.store(buffer, slot.index() as i32 * WORD, address);
        }
        let code = builder.block_param(leave, Type::ADDRESS);
        let result = builder.call(code, continuation_signature(&builder.function), &[buffer]);
        builder.ret(Some(result).filter(|&result| builder.ty(result) != Type::Void));
    });
}

/// Starts `block` with counting. `when_hot` ends the path that reported, given the answer and the rest of the block.
fn count(
    builder: &mut Builder,
    probe: Probe,
    block: BlockId,
    work: i64,
    limit: usize,
    when_hot: impl FnOnce(&mut Builder, Value, BlockId),
) {
    let (hot, rest) = (builder.new_block(), builder.new_block());
    let blocks = &mut builder.function.blocks;
    let params = std::mem::take(&mut blocks[block].params);
    blocks[rest] = std::mem::replace(&mut blocks[block], Block { params, ..Block::default() });
    builder.span = builder.function.blocks[rest].span;
    builder.switch_to(block);
    let [cell, on_hot, context] =
        [probe.heat, probe.on_hot, probe.context].map(|address| builder.int(Type::ADDRESS, address as i64));
    let heat = builder.load(Type::I64, cell, 0);
    let heat = builder.binary_imm(BinaryOp::Add, heat, work);
    builder.store(cell, 0, heat);
    let work = builder.resize(heat, Type::I32, false);
    let is_cold = builder.compare_imm(Condition::ULt, work, limit as i64);
    builder.branch(is_cold, rest, hot);
    builder.switch_to(hot);
    let place = builder.int(Type::I32, block.0.into());
    let answer =
        builder.call(on_hot, Arc::new(Signature::new(&[Type::ADDRESS, Type::I32], Type::ADDRESS)), &[context, place]);
    when_hot(builder, answer, rest);
}

/// The place for an aggregate result is just another live value.
fn continuation_signature(function: &Function) -> Arc<Signature> {
    let results =
        function.signature.results.iter().filter(|result| matches!(result, Passed::Scalar(_))).cloned().collect();
    Arc::new(Signature { results, ..Signature::new(&[Type::ADDRESS], Type::Void) })
}

/// Makes the function start at `header`, from a buffer. Leaves variables to promote.
pub fn start_at(function: &mut Function, header: BlockId) {
    let handover = Handover::new(function);
    let mut stays: IdVec<SlotId, bool> = function.slots.values().map(|slot| slot.size > LARGEST_MOVED).collect();
    handover.origins.for_each_escape(function, &handover.cfg, |object, escape| {
        if let (Object::Slot(slot), Escape::Lasting) = (object, escape) {
            stays[slot] = true;
        }
    });
    let variables = demote(function, |_, _| true);
    let start = peel_enclosing_loops(function, &handover.loops, header);
    function.signature = continuation_signature(function);
    function.blocks[Function::ENTRY] = Block::default();
    let mut left_behind = FxHashMap::default();
    with_builder(function, |builder| {
        builder.switch_to(Function::ENTRY);
        let buffer = builder.block_param(Function::ENTRY, Type::ADDRESS);
        let bases: Vec<_> =
            handover.live[&header].iter().map(|&value| handover.base_of(&mut builder.function, value)).collect();
        let old_homes: IdVec<SlotId, Value> =
            stays.ids().map(|slot| builder.load(Type::ADDRESS, buffer, slot.index() as i32 * WORD)).collect();
        for value in builder.function.values.ids() {
            if let Op::Slot(slot, offset) = *builder.function.op(value)
                && stays.get(slot) == Some(&true)
            {
                left_behind.insert(value, builder.offset(old_homes[slot], offset));
            }
        }
        for slot in stays.ids().filter(|&slot| !stays[slot]) {
            let new_home = builder.slot_address(slot);
            builder.copy(new_home, old_homes[slot], builder.function.slots[slot].size);
        }
        let mut args = Vec::new();
        for ((&value, base), index) in handover.live[&header].iter().zip(bases).zip(0..) {
            let saved = builder.load(builder.ty(value), buffer, handover.values_start + index * WORD);
            let restored = base.map_or(saved, |base| builder.add(saved, base));
            match variables[value] {
                _ if args.len() < builder.function.blocks[header].params.len() => args.push(restored),
                variable => variable.into_iter().for_each(|variable| builder.store(variable, 0, restored)),
            }
        }
        builder.jump_with(start, &args);
    });
    function.map_operands(|operand| left_behind.get(&operand).copied().unwrap_or(operand));
}

/// A jump into the middle of a nest would make it one tangle. So the rest of the current round of each enclosing loop
/// runs in a copy, which then enters the real loop by its header. Gives the block to start at.
fn peel_enclosing_loops(function: &mut Function, loops: &Loops, header: BlockId) -> BlockId {
    let around = std::iter::successors(loops.innermost[header], |&id| loops.all[id].parent).map(|id| &loops.all[id]);
    let mut enclosing: Vec<_> = around.filter(|this| this.header != header).collect();
    if enclosing.iter().map(|this| size(function, &this.blocks)).sum::<usize>() > MOST_COPIED {
        return header;
    }
    // Where each block is, for control that is in the innermost copy so far.
    let mut places: FxHashMap<BlockId, BlockId> = FxHashMap::default();
    while let Some(this) = enclosing.pop() {
        let mut copies = copy_blocks(function, &this.blocks).blocks;
        let copied_header = copies.remove(&this.header);
        for &copy in copies.values() {
            for edge in function.blocks[copy].terminator.edges_mut() {
                let target = if Some(edge.target) == copied_header { this.header } else { edge.target };
                edge.target = places.get(&target).copied().unwrap_or(target);
            }
        }
        places.extend(copies);
    }
    places.get(&header).copied().unwrap_or(header)
}
