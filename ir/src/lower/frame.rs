//! Settles what a function's frame holds.

use mycc_source::IdVec;
use rustc_hash::FxHashMap;

use crate::edit::{Rewrite, demote, prepend, rewrite, with_builder};
use crate::{Function, Module, Op, SlotId, Type, Value};

/// What every engine aligns its frames to.
pub const STACK_ALIGNMENT: u32 = 16;

/// Gives each slot that needs more alignment room to spare, and finds its place at run time.
pub fn align_slots(function: &mut Function) {
    if function.slots.values().all(|slot| slot.align <= STACK_ALIGNMENT) {
        return;
    }
    let mut moved: FxHashMap<Value, Value> = FxHashMap::default();
    with_builder(function, |builder| {
        prepend(builder, Function::ENTRY, |builder| {
            let mut starts: FxHashMap<SlotId, Value> = FxHashMap::default();
            for value in builder.function.values.ids() {
                let Op::Slot(id, offset) = *builder.function.op(value) else { continue };
                let Some(&slot) = builder.function.slots.get(id).filter(|slot| slot.align > STACK_ALIGNMENT) else {
                    continue;
                };
                let start = *starts.entry(id).or_insert_with(|| {
                    let room = builder.temporary(slot.size + u64::from(slot.align - STACK_ALIGNMENT), STACK_ALIGNMENT);
                    builder.mark_variable(room, slot.variable);
                    builder.align_up(room, slot.align)
                });
                moved.insert(value, builder.offset(start, offset));
            }
        });
    });
    function.map_operands(|operand| moved.get(&operand).copied().unwrap_or(operand));
}

/// Numbers the slots that are still used from zero, and forgets the rest.
pub fn drop_unused_slots(function: &mut Function) {
    let mut numbers: IdVec<SlotId, Option<SlotId>> = IdVec::filled(None, function.slots.len());
    let mut kept = IdVec::new();
    let mut used = Vec::new();
    function.for_each_use(|operand, _| {
        if let Op::Slot(slot, offset) = *function.op(operand) {
            used.push((operand, *numbers[slot].get_or_insert_with(|| kept.push(function.slots[slot])), offset));
        }
    });
    function.slots = kept;
    let mut renamed: IdVec<Value, Value> = function.values.ids().collect();
    for (old, slot, offset) in used {
        renamed[old] = function.floating(Op::Slot(slot, offset), Type::ADDRESS);
    }
    function.map_operands(|operand| renamed[operand]);
}

/// For a function that calls `setjmp`: no value stays in a register across that call, so none is stale on its second
/// return.
pub fn keep_values_in_memory(function: &mut Function, module: &Module) {
    rewrite(function, |builder, inst| {
        let function = &builder.function;
        let Op::Call(call) = function.op(inst) else { return Rewrite::Keep };
        if !function.direct_callee(call).is_some_and(|callee| module.symbols[callee].returns_twice) {
            return Rewrite::Keep;
        }
        // With the call first in a block of its own, what lives across it comes from another block.
        let block = builder.new_block();
        builder.continue_in(block);
        Rewrite::Keep
    });
    demote(function, |_, _| true);
}
