//! Entries for variables, the blocks that they are visible in, and the expressions that find them.

use gimli::write::{AttributeValue, Expression, Range, UnitEntryId};
use mycc_ir::debug::{Base, Digits, Subprogram, Variable};
use mycc_ir::{Linkage, SymbolKind};
use mycc_source::Span;

use super::{UnitWriter, address_of};
use crate::codegen::{Code, Cpu, Referent};

impl UnitWriter<'_> {
    pub(super) fn blocks(&mut self, entry: UnitEntryId, function: &Subprogram, code: &Code) {
        let ends = code.spans.iter().skip(1).map(|&(offset, _)| offset).chain([code.bytes.len() as u32]);
        let mut pieces: Vec<_> =
            code.spans.iter().zip(ends).map(|(&(start, span), end)| (span.start, start, end)).collect();
        pieces.sort_unstable();
        let mut open: Vec<(Span, UnitEntryId)> = Vec::new();
        for (index, block) in function.blocks.iter().enumerate() {
            let mut inner = entry;
            if index > 0 {
                let [first, past] =
                    [block.span.start, block.span.end].map(|at| pieces.partition_point(|piece| piece.0 < at));
                let mut own: Vec<_> =
                    pieces[first..past.max(first)].iter().map(|&(_, start, end)| (start, end)).collect();
                own.sort_unstable();
                own.dedup_by(|next, last| (last.1 == next.0).then(|| last.1 = next.1).is_some());
                own.retain(|(start, end)| start < end);
                if own.is_empty() {
                    continue;
                }
                while open.pop_if(|(outer, _)| block.span.start < outer.start || outer.end < block.span.end).is_some() {
                }
                inner = self.unit.add(open.last().map_or(entry, |&(_, outer)| outer), gimli::DW_TAG_lexical_block);
                let range = |&(start, end): &(u32, u32)| Range::StartLength {
                    begin: address_of(function.symbol, start.into()),
                    length: (end - start).into(),
                };
                self.set_ranges(inner, own.iter().map(range).collect());
                open.push((block.span, inner));
            }
            block.variables.iter().for_each(|variable| self.variable(inner, gimli::DW_TAG_variable, variable));
        }
    }

    /// One with no location shows as optimised out.
    pub(super) fn variable(&mut self, parent: UnitEntryId, tag: gimli::DwTag, variable: &Variable) {
        let entry = self.unit.add(parent, tag);
        self.set_name(entry, Some(variable.name));
        self.set_type(entry, variable.ty);
        self.set_declaration(entry, variable.span);
        let Some(location) = self.location(variable) else { return };
        self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(location));
        if let Base::Symbol(symbol) = variable.base {
            let symbol = &self.object.optimiser.module.symbols[symbol];
            let is_shared = symbol.linkage != Linkage::Local && symbol.name == variable.name;
            self.set(entry, gimli::DW_AT_external, AttributeValue::Flag(is_shared));
        }
    }

    fn location(&self, variable: &Variable) -> Option<Expression> {
        let mut location = Expression::new();
        match variable.base {
            Base::Symbol(symbol) => {
                self.object.symbols.get(&Referent::Symbol(symbol))?;
                location.op_addr(address_of(symbol, 0));
                if self.object.optimiser.module.symbols[symbol].kind == SymbolKind::ThreadLocal {
                    // gdb finds thread-locals through the C library's help, which the machine's does not give.
                    (self.object.cpu != Cpu::Riscv64).then(|| location.op(gimli::DW_OP_GNU_push_tls_address))?;
                }
            }
            Base::Slot { variable, align } => {
                location.op_fbreg(*self.frame.get(&variable)?);
                if align > mycc_ir::STACK_ALIGNMENT {
                    location.op_plus_uconst(u64::from(align) - 1);
                    location.op_consts(-i64::from(align));
                    location.op(gimli::DW_OP_and);
                }
            }
            Base::Constant(value) => {
                location.op_consts(value);
                location.op(gimli::DW_OP_stack_value);
            }
        }
        if variable.is_indirect {
            location.op_deref();
        }
        if variable.offset != 0 {
            location.op_plus_uconst(variable.offset);
        }
        variable.digits.iter().for_each(|digits| decode(&mut location, digits));
        Some(location)
    }
}

/// Turns the address on the stack into the value that is spelt there, since gdb knows none of DWARF's decimal types.
fn decode(expression: &mut Expression, digits: &Digits) {
    let apply = |expression: &mut Expression, op, operand: u8| {
        expression.op_constu(operand.into());
        expression.op(op);
    };
    let byte = |expression: &mut Expression, offset: u8| {
        expression.op_pick(1);
        expression.op_plus_uconst(offset.into());
        expression.op_deref_size(1);
        let is_sign_byte = digits.minus.is_some_and(|[sign_offset, ..]| sign_offset == offset);
        for &[first, last, meaning] in digits.sign_aliases.iter().filter(|_| is_sign_byte) {
            expression.op_pick(0);
            apply(expression, gimli::DW_OP_ge, first);
            expression.op_pick(1);
            apply(expression, gimli::DW_OP_le, last);
            expression.op(gimli::DW_OP_and);
            expression.op_consts(i64::from(meaning) - i64::from(first));
            expression.op(gimli::DW_OP_mul);
            expression.op(gimli::DW_OP_plus);
        }
    };
    expression.op_constu(0);
    for &(offset, shift) in &digits.nibbles {
        apply(expression, gimli::DW_OP_mul, 10);
        byte(expression, offset);
        apply(expression, gimli::DW_OP_shr, shift);
        apply(expression, gimli::DW_OP_and, 0xf);
        expression.op(gimli::DW_OP_plus);
    }
    if let Some([offset, mask, minus]) = digits.minus {
        byte(expression, offset);
        apply(expression, gimli::DW_OP_and, mask);
        // 1 for a minus, which becomes a factor of -1; else 0, which becomes 1.
        apply(expression, gimli::DW_OP_eq, minus);
        expression.op(gimli::DW_OP_neg);
        apply(expression, gimli::DW_OP_or, 1);
        expression.op(gimli::DW_OP_mul);
    }
    expression.op(gimli::DW_OP_stack_value);
}
