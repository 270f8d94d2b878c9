//! Ways of changing a function that several passes share.

use mycc_source::{Id, IdVec};

use crate::analysis::{Cfg, Dominators, Incoming, Loops, defining_blocks};
use crate::{BlockId, Builder, Edge, Function, Op, Terminator, Type, Value};

/// Values that stand for others.
#[derive(Default)]
pub struct Replacements {
    by: Vec<Option<Value>>,
}

impl Replacements {
    pub fn insert(&mut self, old: Value, new: Value) {
        if self.by.len() <= old.index() {
            self.by.resize(old.index() + 1, None);
        }
        self.by[old.index()] = Some(new);
    }

    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(&Some(new)) = self.by.get(value.index()) {
            value = new;
        }
        value
    }

    pub fn is_empty(&self) -> bool {
        self.by.is_empty()
    }

    pub fn apply(&self, function: &mut Function) {
        if !self.is_empty() {
            function.map_operands(|operand| self.resolve(operand));
        }
    }
}

pub enum Rewrite {
    Keep,
    Remove,
    Replace(Value),
}

/// Runs `edit` with a builder over the function.
pub fn with_builder<T>(function: &mut Function, edit: impl FnOnce(&mut Builder) -> T) -> T {
    let mut builder = Builder::resume(std::mem::take(function));
    let result = edit(&mut builder);
    *function = builder.finish();
    result
}

/// Offers each instruction to `visit`, which may write others before it, new blocks included, and drop or replace it.
pub fn rewrite(function: &mut Function, visit: impl FnMut(&mut Builder, Value) -> Rewrite) {
    rewrite_blocks(function, function.blocks.ids(), visit);
}

pub fn rewrite_blocks(
    function: &mut Function,
    blocks: impl IntoIterator<Item = BlockId>,
    mut visit: impl FnMut(&mut Builder, Value) -> Rewrite,
) {
    let mut replacements = Replacements::default();
    with_builder(function, |builder| {
        for id in blocks {
            let block = &mut builder.function.blocks[id];
            let (terminator, span) = (std::mem::take(&mut block.terminator), block.span);
            let room = Vec::with_capacity(block.insts.len());
            let insts = std::mem::replace(&mut block.insts, room);
            builder.switch_to(id);
            for inst in insts {
                builder.span = builder.function.values[inst].span;
                match visit(builder, inst) {
                    Rewrite::Keep => builder.place(inst),
                    Rewrite::Remove => {}
                    Rewrite::Replace(new) => replacements.insert(inst, new),
                }
            }
            builder.span = span;
            builder.terminate(terminator);
        }
    });
    replacements.apply(function);
}

/// Lets `write` put instructions, in that one block, before those already in `block`.
pub fn prepend<T>(builder: &mut Builder, block: BlockId, write: impl FnOnce(&mut Builder) -> T) -> T {
    let rest = std::mem::take(&mut builder.function.blocks[block].insts);
    builder.switch_to(block);
    let result = write(builder);
    builder.function.blocks[block].insts.extend(rest);
    result
}

/// Replaces each `return` with what `write` writes, given the values returned.
pub fn rewrite_returns(builder: &mut Builder, mut write: impl FnMut(&mut Builder, &[Value])) {
    for block in builder.function.blocks.ids() {
        if let Terminator::Return(values) = &builder.function.blocks[block].terminator {
            let values = values.clone();
            builder.span = builder.function.blocks[block].span;
            builder.switch_to(block);
            write(builder, &values);
        }
    }
}

/// Gives each loop one way in, from a block that goes nowhere else. That edge is then first among the header's.
pub fn add_preheaders(function: &mut Function) {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    for (id, header) in loops.all.iter().map(|(id, this)| (id, this.header)) {
        let entries: Vec<&Incoming> =
            cfg.incoming(header).iter().filter(|edge| !loops.contains(id, edge.block)).collect();
        if matches!(entries[..], [only] if function.blocks[only.block].terminator.edges().len() == 1) {
            continue;
        }
        let preheader = function.add_block();
        let args = match entries[..] {
            [only] => std::mem::take(&mut only.edge_mut(function).args),
            _ => function.blocks[header]
                .params
                .clone()
                .into_iter()
                .map(|param| function.add_param(preheader, function.ty(param)))
                .collect(),
        };
        entries.iter().for_each(|entry| entry.edge_mut(function).target = preheader);
        function.blocks[preheader].terminator = Terminator::Jump(Edge { target: header, args });
    }
}

/// Removes the block's other parameters, and their arguments on each edge into it.
pub fn retain_params(function: &mut Function, cfg: &Cfg, block: BlockId, keeps: impl Fn(Value) -> bool) {
    if function.blocks[block].params.iter().all(|&param| keeps(param)) {
        return;
    }
    let params = function.blocks[block].params.clone();
    function.blocks[block].params.retain(|param| keeps(*param));
    for edge in cfg.incoming(block) {
        let mut kept = params.iter().map(|&param| keeps(param));
        edge.edge_mut(function).args.retain(|_| kept.next() == Some(true));
    }
}

/// Drops the blocks that nothing reaches, and numbers the rest in the graph's order.
pub fn sort_blocks(function: &mut Function) {
    reorder_blocks(function, &Cfg::new(function).order);
}

/// Keeps only these blocks, numbered in this order. No edge among them may lead elsewhere.
pub fn reorder_blocks(function: &mut Function, order: &[BlockId]) {
    let mut old = std::mem::take(&mut function.blocks);
    let mut numbers = IdVec::filled(Function::ENTRY, old.len());
    for &block in order {
        numbers[block] = function.blocks.push(std::mem::take(&mut old[block]));
    }
    for edge in function.blocks.values_mut().flat_map(|block| block.terminator.edges_mut()) {
        edge.target = numbers[edge.target];
    }
}

/// Passes values through new slots wherever `crosses(defining block, using block)`, and gives each one's.
///
/// This is how passes copy blocks without repairing SSA form themselves: once no value crosses the border of the
/// blocks, they can be copied freely, and promotion then puts the parameters where the new graph needs them.
pub fn demote(function: &mut Function, crosses: impl Fn(BlockId, BlockId) -> bool) -> IdVec<Value, Option<Value>> {
    let homes = defining_blocks(function);
    let mut slots: IdVec<Value, Option<Value>> = IdVec::filled(None, function.values.len());
    let mut stored_in = Vec::new();
    with_builder(function, |builder| {
        for block in builder.function.blocks.ids() {
            let mut reload = |builder: &mut Builder, operand: Value| {
                if homes[operand] == block
                    || !crosses(homes[operand], block)
                    || builder.function.op(operand).is_floating()
                {
                    return operand;
                }
                let ty = builder.ty(operand);
                let slot = *slots[operand].get_or_insert_with(|| {
                    stored_in.push(homes[operand]);
                    builder.temporary(ty.bytes().into(), ty.bytes())
                });
                builder.load(ty, slot, 0)
            };
            builder.switch_to(block);
            for inst in std::mem::take(&mut builder.function.blocks[block].insts) {
                let mut op = std::mem::replace(&mut builder.function.values[inst].op, Op::Param);
                op.map_operands(|operand| reload(builder, operand));
                builder.function.values[inst].op = op;
                builder.place(inst);
            }
            let mut terminator = std::mem::take(&mut builder.function.blocks[block].terminator);
            terminator.map_operands(|operand| reload(builder, operand));
            builder.function.blocks[block].terminator = terminator;
        }
        stored_in.sort_unstable();
        stored_in.dedup();
        for block in stored_in {
            builder.switch_to(block);
            let defined = &builder.function.blocks[block];
            for value in defined.params.iter().chain(&defined.insts).copied().collect::<Vec<_>>() {
                if let Some(&Some(slot)) = slots.get(value) {
                    builder.store(slot, 0, value);
                }
            }
        }
    });
    slots
}

/// Copies blocks within a function. Edges and operands among them lead to the copies; all others stay as they are.
pub fn copy_blocks(function: &mut Function, blocks: &[BlockId]) -> Copies {
    let mut copies = Copies::default();
    for &block in blocks {
        let copy = function.add_block();
        copies.blocks.insert(block, copy);
        function.blocks[copy] = function.blocks[block].clone();
        let copy = &mut function.blocks[copy];
        for value in copy.params.iter_mut().chain(&mut copy.insts) {
            let new = function.values.push(function.values[*value].clone());
            copies.values.insert(std::mem::replace(value, new), new);
        }
    }
    for block in blocks {
        let copy = &mut function.blocks[copies.blocks[block]];
        for &inst in &copy.insts {
            function.values[inst].op.map_operands(|operand| copies.value(operand));
        }
        copy.terminator.map_operands(|operand| copies.value(operand));
        for edge in copy.terminator.edges_mut() {
            edge.target = copies.blocks.get(&edge.target).copied().unwrap_or(edge.target);
        }
    }
    copies
}

#[derive(Default)]
pub struct Copies {
    pub blocks: rustc_hash::FxHashMap<BlockId, BlockId>,
    values: rustc_hash::FxHashMap<Value, Value>,
}

impl Copies {
    pub fn value(&self, original: Value) -> Value {
        self.values.get(&original).copied().unwrap_or(original)
    }
}

/// Cuts `length` bytes into the fewest pieces that one load each can move: offsets and types.
pub fn chunks(length: u64, widest: Type) -> impl Iterator<Item = (i32, Type)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let left = length - at;
        let ty = if left >= widest.bytes().into() { widest } else { Type::integer(1 << left.checked_ilog2()?)? };
        at += u64::from(ty.bytes());
        Some((at as i32 - ty.bytes() as i32, ty))
    })
}
