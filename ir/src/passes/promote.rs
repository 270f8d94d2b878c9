//! Turns slots that are only loaded and stored whole into SSA values.
//!
//! Parameters go on the iterated dominance frontier of a variable's stores, where it is live (Cytron et al., pruned).

use mycc_source::{Id, IdVec};
use smallvec::SmallVec;

use crate::analysis::{Cfg, Dominators};
use crate::edit::Replacements;
use crate::{BlockId, Function, Op, SlotId, Type, Value};

#[derive(Clone, Default)]
struct Variable {
    /// The one type of all its accesses.
    ty: Option<Type>,
    stays_in_memory: bool,
    stored_in: SmallVec<BlockId, 4>,
    /// Blocks that load it before they store it.
    needed_in: SmallVec<BlockId, 4>,
}

/// Every block must be reachable.
pub fn promote(function: &mut Function) {
    let variables = survey(function);
    if variables.values().all(|variable| variable.promoted_type().is_none()) {
        return;
    }
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let carried = place_params(function, &variables, &cfg, &dominators);
    rename(function, &variables, &carried, &dominators);
}

impl Variable {
    fn promoted_type(&self) -> Option<Type> {
        self.ty.filter(|_| !self.stays_in_memory)
    }
}

fn slot_of(function: &Function, address: Value) -> Option<SlotId> {
    if let Op::Slot(slot, _) = *function.op(address) { Some(slot) } else { None }
}

fn survey(function: &Function) -> IdVec<SlotId, Variable> {
    let mut variables = IdVec::filled(Variable::default(), function.slots.len());
    let escape = |variables: &mut IdVec<SlotId, Variable>, operand| {
        if let Some(slot) = slot_of(function, operand) {
            variables[slot].stays_in_memory = true;
        }
    };
    for (id, block) in function.blocks.iter() {
        for &inst in &block.insts {
            let (address, offset, stored) = match *function.op(inst) {
                Op::Load { address, offset, volatile: false } => (address, offset, None),
                Op::Store { address, offset, value, volatile: false } => (address, offset, Some(value)),
                ref op => {
                    op.for_each_operand(|operand| escape(&mut variables, operand));
                    continue;
                }
            };
            stored.into_iter().for_each(|value| escape(&mut variables, value));
            let Op::Slot(slot, start) = *function.op(address) else { continue };
            let (variable, ty) = (&mut variables[slot], function.ty(stored.unwrap_or(inst)));
            variable.stays_in_memory |= start != 0 || offset != 0 || *variable.ty.get_or_insert(ty) != ty;
            if variable.stored_in.last() != Some(&id) {
                let blocks = if stored.is_some() { &mut variable.stored_in } else { &mut variable.needed_in };
                if blocks.last() != Some(&id) {
                    blocks.push(id);
                }
            }
        }
        block.terminator.for_each_operand(|operand| escape(&mut variables, operand));
    }
    variables
}

/// The variables that each block's new, last parameters carry.
type Carried = IdVec<BlockId, SmallVec<SlotId, 4>>;

fn place_params(
    function: &mut Function,
    variables: &IdVec<SlotId, Variable>,
    cfg: &Cfg,
    dominators: &Dominators,
) -> Carried {
    let frontiers = dominators.frontiers(cfg);
    let mut carried = Carried::filled(SmallVec::new(), function.blocks.len());
    // Each mark names the variable it is for, so none needs clearing.
    let [mut is_join, mut is_stored, mut is_live] = [(); 3].map(|()| IdVec::filled(None, function.blocks.len()));
    let (mut pending, mut joins) = (Vec::new(), Vec::new());
    for (slot, variable) in variables.iter() {
        let Some(ty) = variable.promoted_type().filter(|_| !variable.needed_in.is_empty()) else { continue };
        let mark =
            |marks: &mut IdVec<BlockId, Option<SlotId>>, block: BlockId| marks[block].replace(slot) != Some(slot);
        pending.extend(variable.stored_in.iter().copied().filter(|&block| mark(&mut is_stored, block)));
        while let Some(block) = pending.pop() {
            for &join in frontiers[block].iter().filter(|&&join| mark(&mut is_join, join)) {
                joins.push(join);
                pending.push(join);
            }
        }
        if joins.is_empty() {
            continue;
        }
        pending.extend(variable.needed_in.iter().copied().filter(|&block| mark(&mut is_live, block)));
        while let Some(block) = pending.pop() {
            let sources = cfg.incoming(block).iter().map(|edge| edge.block);
            pending.extend(sources.filter(|&source| is_stored[source] != Some(slot) && mark(&mut is_live, source)));
        }
        for join in joins.drain(..).filter(|&join| is_live[join] == Some(slot)) {
            function.add_param(join, ty);
            carried[join].push(slot);
        }
    }
    carried
}

fn rename(function: &mut Function, variables: &IdVec<SlotId, Variable>, carried: &Carried, dominators: &Dominators) {
    let mut current: IdVec<SlotId, Option<Value>> = IdVec::filled(None, variables.len());
    // What each assignment replaced, to restore on leaving the blocks that it dominates.
    let mut undo: Vec<(BlockId, SlotId, Option<Value>)> = Vec::new();
    let mut replacements = Replacements::default();
    let mut wide_zeros = Vec::new();
    // A variable that is read before it is set is zero.
    let mut read = |function: &mut Function, value: Option<Value>, slot: SlotId| {
        value.unwrap_or_else(|| match variables[slot].ty {
            Some(ty) if !ty.is_wide() => function.constant(ty, 0),
            ty => {
                let zero = function.constant(Type::I64, 0);
                wide_zeros.push(function.add_value(Op::Pair(zero, zero), ty.unwrap_or(Type::I128), Default::default()));
                Value::new(function.values.len() - 1)
            }
        })
    };
    for &block in &dominators.preorder {
        while let Some((_, slot, earlier)) = undo.pop_if(|(owner, ..)| !dominators.dominates(*owner, block)) {
            current[slot] = earlier;
        }
        for (&slot, &param) in carried[block].iter().rev().zip(function.blocks[block].params.iter().rev()) {
            undo.push((block, slot, current[slot].replace(param)));
        }
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        insts.retain(|&inst| {
            let (address, stored) = match *function.op(inst) {
                Op::Load { address, .. } => (address, None),
                Op::Store { address, value, .. } => (address, Some(value)),
                _ => return true,
            };
            let Some(slot) = slot_of(function, address).filter(|&slot| !variables[slot].stays_in_memory) else {
                return true;
            };
            match stored {
                Some(value) => undo.push((block, slot, current[slot].replace(replacements.resolve(value)))),
                None => replacements.insert(inst, read(function, current[slot], slot)),
            }
            false
        });
        function.blocks[block].insts = insts;
        let mut terminator = std::mem::take(&mut function.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            edge.args.extend(carried[edge.target].iter().map(|&slot| read(function, current[slot], slot)));
        }
        function.blocks[block].terminator = terminator;
    }
    function.blocks[Function::ENTRY].insts.splice(0..0, wide_zeros);
    replacements.apply(function);
}
