//! Removes loads whose value is already at hand, and stores that are overwritten before anything reads them.

use mycc_source::IdVec;

use crate::analysis::memory::{Memory, Place, Write};
use crate::analysis::{Cfg, Incoming};
use crate::edit::Replacements;
use crate::{BlockId, Function, Op, Optimiser, UnaryOp, Value};

/// Places remembered at once, which bounds the work for each instruction.
const REMEMBERED: usize = 48;

/// What memory is known to hold.
type Contents = Vec<(Place, Value)>;

pub fn forward_memory(function: &mut Function, optimiser: &Optimiser) {
    let cfg = Cfg::new(function);
    let memory = Memory::new(optimiser, function, &cfg);
    let mut replacements = Replacements::default();
    let mut at_end: IdVec<BlockId, Contents> = IdVec::filled(Vec::new(), function.blocks.len());
    for &block in &cfg.order {
        let mut contents = if cfg.has_retreating_edge(block) {
            Vec::new()
        } else {
            on_entry(function, cfg.incoming(block), block, &at_end)
        };
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.retain(|&inst| {
            function.values[inst].op.map_operands(|operand| replacements.resolve(operand));
            step(function, &memory, inst, &mut contents, &mut replacements)
        });
        remove_overwritten(function, &memory, &mut insts);
        function.blocks[block].insts = insts;
        at_end[block] = contents;
    }
    replacements.apply(function);
}

/// What holds on every edge into a block. Where the edges bring different values, a new parameter carries them; dead
/// code removal takes it away again if no load wants it.
fn on_entry(
    function: &mut Function,
    incoming: &[Incoming],
    block: BlockId,
    at_end: &IdVec<BlockId, Contents>,
) -> Contents {
    const MOST_EDGES: usize = 8;
    let Some((first, others)) = incoming.split_first().filter(|_| incoming.len() <= MOST_EDGES) else {
        return Vec::new();
    };
    let mut merge = |&(place, value): &(Place, Value)| {
        let ty = function.ty(value);
        let held = |edge: &Incoming| {
            at_end[edge.block].iter().find(|known| known.0 == place && function.ty(known.1) == ty).map(|known| known.1)
        };
        let values: smallvec::SmallVec<Value, 4> = others.iter().map(held).collect::<Option<_>>()?;
        if values.iter().all(|&other| other == value) {
            return Some((place, value));
        }
        incoming
            .iter()
            .zip([value].into_iter().chain(values))
            .for_each(|(edge, value)| edge.edge_mut(function).args.push(value));
        Some((place, function.add_param(block, ty)))
    };
    at_end[first.block].iter().filter_map(&mut merge).collect()
}

/// Updates what is known, and tells whether the instruction stays.
fn step(
    function: &mut Function,
    memory: &Memory,
    inst: Value,
    contents: &mut Contents,
    replacements: &mut Replacements,
) -> bool {
    let access = memory.access(function, inst);
    let known = access.and_then(|(place, _)| contents.iter().rfind(|known| known.0 == place)).map(|known| known.1);
    let stored = if let Op::Store { value, .. } = *function.op(inst) { Some(value) } else { None };
    match (known, stored) {
        (Some(known), Some(stored)) if known == stored => return false,
        (Some(known), None) if function.ty(known) == function.ty(inst) => {
            replacements.insert(inst, known);
            return false;
        }
        (Some(known), None) => {
            function.values[inst].op = Op::Unary(UnaryOp::Bitcast, known);
            return true;
        }
        _ => {}
    }
    match memory.write(function, inst) {
        Write::Nothing => {}
        // Holding a value across a call costs a spill, which is no better than loading it again.
        _ if matches!(function.op(inst), Op::Call(_)) => {
            let write = memory.write(function, inst);
            contents.retain(|&(place, value)| function.op(value).is_floating() && !memory.changes(write, place));
        }
        write => contents.retain(|&(place, _)| !memory.changes(write, place)),
    }
    if let Some((place, _)) = access {
        if contents.len() == REMEMBERED {
            contents.remove(0);
        }
        contents.push((place, stored.unwrap_or(inst)));
    }
    true
}

fn remove_overwritten(function: &Function, memory: &Memory, insts: &mut Vec<Value>) {
    let mut overwritten: Vec<Place> = Vec::new();
    insts.reverse();
    insts.retain(|&inst| {
        match (function.op(inst), memory.access(function, inst)) {
            (Op::Store { .. }, Some((place, _))) if overwritten.contains(&place) => return false,
            (Op::Store { .. }, Some((place, _))) => {
                overwritten.extend((overwritten.len() < REMEMBERED).then_some(place))
            }
            (_, Some((read, _))) => overwritten.retain(|&place| !memory.overlap(place, read)),
            (op, None) if op.is_pure() => {}
            _ => overwritten.clear(),
        }
        true
    });
    insts.reverse();
}
