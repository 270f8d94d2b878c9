//! The activation record of a RECURSIVE program: what belongs to one call, and so to one thread.
//!
//! It is a stack slot of the program's entry function, and each function made from its paragraphs takes its address.
//! The first word points to the heap block for large temporaries, once one is needed. Each other word is the
//! [`Cell::Base`] of one area.

use mycc_ir::{BinaryOp, Condition, Data, Definition, Type, Value};
use mycc_source::{IdVec, Span};

use super::code::Cell;
use super::plan::Survey;
use super::{Input, Lowering};
use crate::cobol::data::{AreaId, Storage, has_contained_programs};

const WORD: u64 = 8;

pub(super) struct ActivationLayout {
    /// For each program. Contained programs reach their container's GLOBAL items through static cells, so a program
    /// that has any has no record.
    record_sizes: Vec<Option<u64>>,
    base_offsets: IdVec<AreaId, Option<u64>>,
    /// The LOCAL-STORAGE areas that need storage.
    pub is_used: IdVec<AreaId, bool>,
}

impl ActivationLayout {
    pub fn new(Input { programs, data, .. }: Input, survey: &Survey) -> Self {
        let has_record = |index: usize| programs[index].recursive && !has_contained_programs(programs, index);
        let mut record_sizes: Vec<_> = (0..programs.len()).map(|index| has_record(index).then_some(WORD)).collect();
        let mut is_used = IdVec::filled(false, data.areas.len());
        data.items.iter().for_each(|(id, item)| is_used[item.area] |= survey.uses[id].touched);
        let assign_offset = |(id, area): (AreaId, &crate::cobol::data::Area)| {
            let size = record_sizes[area.program].as_mut()?;
            let mut parameters = programs[area.program].header.using.iter().filter_map(|parameter| {
                Some(data.items[data.item(area.program, parameter.operand.identifier()?).ok()?].area)
            });
            let is_in_record = match area.storage {
                Storage::Local => is_used[id],
                Storage::Based => data.scopes[area.program].is_reentrant || parameters.any(|area| area == id),
                _ => false,
            };
            is_in_record.then(|| std::mem::replace(size, *size + WORD))
        };
        let base_offsets = data.areas.iter().map(assign_offset).collect();
        Self { record_sizes, base_offsets, is_used }
    }
}

impl Lowering<'_, '_> {
    pub(super) fn has_activation_record(&self, program: usize) -> bool {
        self.plan.is_some_and(|plan| plan.activations.record_sizes[program].is_some())
    }

    /// The cell's address, if it is in the activation record.
    pub(super) fn get_activation_cell(&mut self, cell: Cell) -> Option<Value> {
        let Cell::Base(area) = cell else { return None };
        let offset = self.plan?.activations.base_offsets[area]?;
        Some(self.imm(BinaryOp::Add, self.frame.activation?, offset as i64))
    }

    pub(super) fn begin_activation(&mut self) {
        let Some(size) = self.plan.and_then(|plan| plan.activations.record_sizes[self.program]) else { return };
        let (record, null) = (self.code.temporary(size, WORD as u32), self.int(0));
        (0..size).step_by(WORD as usize).for_each(|offset| self.code.store(record, offset as i32, null));
        self.frame.activation = Some(record);
    }

    pub(super) fn end_activation(&mut self) {
        let Some(record) = self.frame.activation else { return };
        let block = self.code.load(Type::I64, record, 0);
        self.when(block, |this| this.libc("free", &[block], Type::Void));
    }

    /// A temporary that is too large for the stack. `record` is the activation record.
    pub(super) fn allocate_large_temporary(&mut self, record: Value, size: usize) -> Value {
        // The total is known only when all of the program is lowered, so the code reads it from a constant.
        let (symbol, total) = (self.scratch_sizes.entry(self.program))
            .or_insert_with(|| (self.module.add_anonymous(Data::zeroed(WORD, WORD as u32), Span::NONE), 0));
        let (symbol, offset) = (*symbol, *total);
        *total += (size as u64).next_multiple_of(WORD);
        self.module.symbols[symbol].definition =
            Definition::Data(Data::constant(total.to_le_bytes().into(), WORD as u32));
        let block = self.code.load(Type::I64, record, 0);
        let is_null = self.is(Condition::Eq, block, 0);
        let block = self.unless(is_null, block, |this| {
            let total = this.code.address(symbol);
            let total = this.code.load(Type::I64, total, 0);
            let block = this.allocate_bytes(total);
            this.code.store(record, 0, block);
            block
        });
        self.imm(BinaryOp::Add, block, offset as i64)
    }
}
