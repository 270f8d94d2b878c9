//! Replaces calls with copies of their callees, from the top down, where that is likely to pay.

use mycc_source::{IdVec, InlinedCall, InlinedCallId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::memory::declared_effects;
use crate::analysis::{Cfg, Dominators, Loops, cold_blocks};
use crate::edit::{Rewrite, rewrite_blocks};
use crate::{
    Block, BlockId, Builder, Call, Edge, Effects, Function, Inlining, Inst, Op, Optimiser, Passed, SlotId, SymbolId,
    Terminator, Type, Value,
};

/// Sizes are in instructions. A callee this small is hardly larger than its call.
const TINY: usize = 8;
const SMALL: usize = 24;
/// For a callee that makes no calls itself, and so leaves the loop free of them.
const LEAF_IN_A_LOOP: usize = 120;
const RECURSIVE: usize = 60;
/// Its only copy is the inlined one, but Cranelift's register allocation suffers in very large functions.
const CALLED_ONCE: usize = 500;
/// What a function may grow by, beside half its own size. Callees that are called once cost a quarter.
const GROWTH: usize = 250;
const DEEPEST: usize = 8;
/// Bytes of stack that a callee may add to each of its caller's frames.
const LARGEST_FRAME: u64 = 512;

/// Where a call stands.
#[derive(Clone, Default)]
struct Site {
    is_in_loop: bool,
    is_cold: bool,
    /// The functions that it is inside, outermost first.
    within: SmallVec<SymbolId, 4>,
}

/// `is_hot` says that the function is known to run often. Tells whether it inlined anything.
pub fn inline_calls(function: &mut Function, id: SymbolId, optimiser: &Optimiser, is_hot: bool) -> bool {
    let is_recursive = function.calls().any(|(_, call)| function.direct_callee(call) == Some(id));
    let outermost = Site { is_in_loop: is_hot || is_recursive, ..Site::default() };
    let mut sites: FxHashMap<Value, Site> = sites_in(function, &outermost, id).collect();
    let mut room = GROWTH + size(function) / 2;
    let original_blocks = function.blocks.len();
    let mut blocks: Vec<BlockId> = function.blocks.ids().collect();
    while !sites.is_empty() {
        let mut offered = std::mem::take(&mut sites);
        let first_new = function.blocks.len();
        rewrite_blocks(function, blocks, |builder, inst| {
            let (Op::Call(call), Some(site)) = (builder.function.op(inst), offered.remove(&inst)) else {
                return Rewrite::Keep;
            };
            let Some((callee, body)) = choose(optimiser, &builder.function, call, &site, room) else {
                return Rewrite::Keep;
            };
            let growth = size(body).saturating_sub(TINY);
            room = room.saturating_sub(if optimiser.facts().is_called_once(callee) { growth / 4 } else { growth });
            let inlined =
                InlinedCall::register(optimiser.module.symbols[callee].name, builder.function.values[inst].span);
            let (result, values) = splice(builder, &call.clone(), body, inlined);
            sites.extend(sites_in(body, &site, callee).filter_map(|(inner, site)| Some((values[inner]?, site))));
            result.map_or(Rewrite::Remove, Rewrite::Replace)
        });
        blocks = function.blocks.ids().skip(first_new).collect();
    }
    function.blocks.len() > original_blocks
}

/// Error paths count for less, since they are out of the way.
fn size(function: &Function) -> usize {
    let of_inst = |&inst: &Value| if let Op::Call(call) = function.op(inst) { 3 + call.args.len() } else { 1 };
    let of_block =
        |block: &Block| (1 + block.insts.iter().map(of_inst).sum::<usize>()) / if stops(block) { 4 } else { 1 };
    function.blocks.values().map(of_block).sum()
}

fn stops(block: &Block) -> bool {
    matches!(block.terminator, Terminator::Trap(_))
}

/// Whether no call of the program's functions need be left in it, error paths aside.
fn is_leaf(optimiser: &Optimiser, function: &Function, depth: u32) -> bool {
    let mut insts = function.blocks.values().filter(|block| !stops(block)).flat_map(|block| &block.insts);
    insts.all(|&inst| {
        let Op::Call(call) = function.op(inst) else { return true };
        let callee = function.direct_callee(call).and_then(|callee| optimiser.module.symbols[callee].function());
        let will_vanish = |callee: &Function| callee.values.len() <= 3 * SMALL && is_leaf(optimiser, callee, depth - 1);
        declared_effects(optimiser, function, call) != Effects::Any || (depth > 0 && callee.is_some_and(will_vanish))
    })
}

/// The direct calls in `function`, which is the body of `id` and stands at `outer`.
fn sites_in<'a>(function: &'a Function, outer: &'a Site, id: SymbolId) -> impl Iterator<Item = (Value, Site)> + 'a {
    let is_direct =
        |inst: &&Value| matches!(function.op(**inst), Op::Call(call) if function.direct_callee(call).is_some());
    let shape = function.insts().any(|inst| is_direct(&&inst)).then(|| {
        let cfg = Cfg::new(function);
        (Loops::new(&cfg, &Dominators::new(&cfg)), cold_blocks(function, &cfg))
    });
    shape.into_iter().flat_map(move |(loops, cold)| {
        let site = move |block| Site {
            is_in_loop: outer.is_in_loop || loops.depth(block) > 0,
            is_cold: outer.is_cold || cold[block],
            within: outer.within.iter().copied().chain([id]).collect(),
        };
        let calls = function
            .blocks
            .iter()
            .flat_map(move |(id, block)| block.insts.iter().filter(is_direct).map(move |&inst| (inst, id)));
        calls.map(move |(inst, block)| (inst, site(block)))
    })
}

fn choose<'a>(
    optimiser: &'a Optimiser,
    caller: &Function,
    call: &Call,
    site: &Site,
    room: usize,
) -> Option<(SymbolId, &'a Function)> {
    let callee =
        caller.direct_callee(call).filter(|&callee| optimiser.is_final(callee) && site.within.len() <= DEEPEST)?;
    let written = optimiser.module.symbols[callee].function()?;
    let constants = call.args.iter().filter(|&&arg| caller.as_constant(arg).is_some()).count();
    // A structure costs far more to pass than a scalar does.
    let copies = if call.signature.has_aggregates() { SMALL } else { 0 };
    let bonus = copies + 4 * constants.min(2) + if written.inlining == Inlining::Hinted { SMALL } else { 0 };
    let limit = match (written.inlining, site.within.iter().filter(|&&outer| outer == callee).count()) {
        (Inlining::Never, _) => return None,
        (_, 1) if site.within.len() <= 2 => RECURSIVE.min(room),
        (_, 1..) => return None,
        (Inlining::Always, _) => CALLED_ONCE * 20,
        _ if site.is_cold => TINY / 2,
        _ if site.is_in_loop && optimiser.facts().is_called_once(callee) => CALLED_ONCE.min(room * 4),
        _ if site.is_in_loop && is_leaf(optimiser, written, 2) => (LEAF_IN_A_LOOP + bonus).min(room).max(TINY),
        _ if site.is_in_loop => (SMALL * 2 + bonus).min(room).max(TINY),
        _ if is_leaf(optimiser, written, 2) => (SMALL + bonus).min(room).max(TINY),
        _ => (TINY + bonus).min(room).max(TINY),
    };
    // Simplifying a callee that cannot shrink enough would be work for nothing.
    if written.values.len() > 5 * limit + 32 || optimiser.resumes(written) {
        return None;
    }
    let body = optimiser.tidied(callee);
    let needs_own_frame = body.insts().any(|inst| matches!(body.op(inst), Op::VaStart(_) | Op::Alloca { .. }));
    let frame_fits =
        written.inlining == Inlining::Always || body.slots.values().map(|slot| slot.size).sum::<u64>() <= LARGEST_FRAME;
    let agrees = body.signature.params == call.signature.params && body.signature.results == call.signature.results;
    (size(body) <= limit && !needs_own_frame && frame_fits && agrees).then_some((callee, body))
}

/// Writes a copy of `body` where the builder stands. Gives the call's value, and the copy of each of the body's.
fn splice(
    builder: &mut Builder,
    call: &Call,
    body: &Function,
    inlined: InlinedCallId,
) -> (Option<Value>, IdVec<Value, Option<Value>>) {
    let mut args = call.args.clone();
    for (arg, passed) in args.iter_mut().rev().zip(call.signature.params.iter().rev()) {
        if let Passed::Aggregate(shape) = passed {
            let copy = builder.temporary(shape.size, shape.align);
            builder.copy(copy, std::mem::replace(arg, copy), shape.size);
        }
    }
    let function = &mut builder.function;
    let slots: IdVec<SlotId, SlotId> = body.slots.values().map(|&slot| function.slots.push(slot)).collect();
    let blocks: IdVec<BlockId, BlockId> = body.blocks.ids().map(|_| function.add_block()).collect();
    let after = function.add_block();
    let mut values = IdVec::filled(None, body.values.len());
    for &value in body.blocks.values().flat_map(|block| block.params.iter().chain(&block.insts)) {
        let Inst { ref op, ty, span } = body.values[value];
        values[value] = Some(function.add_value(op.clone(), ty, span.inline_into(inlined)));
    }
    let copy_of = |function: &mut Function, value: Value| {
        values[value].unwrap_or_else(|| match *body.op(value) {
            Op::Slot(slot, offset) => function.floating(Op::Slot(slots[slot], offset), Type::ADDRESS),
            ref op => function.floating(op.clone(), body.ty(value)),
        })
    };
    for (id, block) in body.blocks.iter() {
        let mut copy = Block { span: block.span.inline_into(inlined), ..block.clone() };
        copy.params.iter_mut().for_each(|param| *param = copy_of(function, *param));
        for inst in &mut copy.insts {
            *inst = copy_of(function, *inst);
            let mut op = std::mem::replace(&mut function.values[*inst].op, Op::Param);
            op.map_operands(|operand| copy_of(function, operand));
            function.values[*inst].op = op;
        }
        copy.terminator.map_operands(|operand| copy_of(function, operand));
        copy.terminator.edges_mut().iter_mut().for_each(|edge| edge.target = blocks[edge.target]);
        if let Terminator::Return(returned) = &mut copy.terminator {
            copy.terminator = Terminator::Jump(Edge { target: after, args: std::mem::take(returned) });
        }
        function.blocks[blocks[id]] = copy;
    }
    builder.jump_with(blocks[Function::ENTRY], &args);
    builder.switch_to(after);
    (Some(call.signature.result_type()).filter(|&ty| ty != Type::Void).map(|ty| builder.block_param(after, ty)), values)
}
