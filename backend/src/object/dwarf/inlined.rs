//! Entries for inlined calls, from which a debugger or a crash report recovers the source's frames.

use gimli::write::{AttributeValue, Range, UnitEntryId};
use mycc_ir::SymbolId;
use mycc_source::{InlinedCall, InlinedCallId, Name};
use rustc_hash::FxHashMap;

use super::{UnitWriter, address_of};
use crate::codegen::Code;

impl UnitWriter<'_> {
    /// `entry` is that of the function `symbol`. Calls are described in the order of their first instructions.
    pub(super) fn describe_inlined_calls(&mut self, entry: UnitEntryId, symbol: SymbolId, code: &Code) {
        let mut indices: FxHashMap<InlinedCallId, usize> = FxHashMap::default();
        let mut calls: Vec<(UnitEntryId, Vec<std::ops::Range<u32>>)> = Vec::new();
        let ends = code.spans.iter().skip(1).map(|&(offset, _)| offset).chain([code.bytes.len() as u32]);
        for (&(start, span), end) in code.spans.iter().zip(ends).filter(|&(&(start, _), end)| start < end) {
            let mut parent = entry;
            for call in span.list_inlined_calls().collect::<Vec<_>>().into_iter().rev() {
                let index = *indices.entry(call.id).or_insert_with(|| {
                    calls.push((self.add_inlined_call(parent, call), Vec::new()));
                    calls.len() - 1
                });
                let (call_entry, ranges) = &mut calls[index];
                match ranges.last_mut() {
                    Some(last) if last.end == start => last.end = end,
                    _ => ranges.push(start..end),
                }
                parent = *call_entry;
            }
        }
        for (call_entry, ranges) in calls {
            let convert = |range: std::ops::Range<u32>| Range::StartLength {
                begin: address_of(symbol, range.start.into()),
                length: range.len() as u64,
            };
            self.set_ranges(call_entry, ranges.into_iter().map(convert).collect());
        }
    }

    fn add_inlined_call(&mut self, parent: UnitEntryId, call: &InlinedCall) -> UnitEntryId {
        let origin = self.get_abstract_function(call.callee);
        let entry = self.unit.add(parent, gimli::DW_TAG_inlined_subroutine);
        self.set(entry, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
        if let Some(location) = self.sources.location(call.span) {
            let file = self.file(location.file);
            self.set(entry, gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
            self.set(entry, gimli::DW_AT_call_line, AttributeValue::Udata(location.line.into()));
        }
        entry
    }

    fn get_abstract_function(&mut self, name: Name) -> UnitEntryId {
        if let Some(&entry) = self.abstract_functions.get(&name) {
            return entry;
        }
        let entry = self.unit.add(self.unit.root(), gimli::DW_TAG_subprogram);
        self.set_name(entry, Some(name));
        self.set(entry, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
        self.abstract_functions.insert(name, entry);
        entry
    }
}
