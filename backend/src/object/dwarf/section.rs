//! Collects what gimli writes, and puts it in the object with its relocations.

use gimli::LittleEndian;
use gimli::write::{Address, EndianVec, RelocateWriter, Relocation, RelocationTarget};
use mycc_ir::{SymbolId, SymbolKind};
use mycc_source::{Diagnostic, Id};
use object::write::{self, SectionId};
use object::{RelocationEncoding, RelocationFlags, RelocationKind, elf};
use rustc_hash::FxHashMap;

use crate::codegen::Referent;
use crate::object::{Writer, failure};

/// gimli's symbols here are the module's.
pub fn address_of(symbol: SymbolId, offset: u64) -> Address {
    Address::Symbol { symbol: symbol.index(), addend: offset as i64 }
}

#[derive(Clone)]
pub struct Section {
    pub bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl Default for Section {
    fn default() -> Self {
        Self { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

impl Section {
    pub(in crate::object) fn copy_to(
        &self,
        writer: &mut Writer,
        section: SectionId,
        align: u64,
        debug_sections: &FxHashMap<gimli::SectionId, SectionId>,
    ) -> Result<(), Diagnostic> {
        writer.object.append_section_data(section, self.bytes.slice(), align);
        for relocation in &self.relocations {
            let kind = if relocation.eh_pe.is_some() { RelocationKind::Relative } else { RelocationKind::Absolute };
            let mut flags =
                RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size: relocation.size * 8 };
            let (symbol, offset) = match relocation.target {
                RelocationTarget::Symbol(index) => {
                    let id = SymbolId::new(index);
                    match (writer.optimiser.module.symbols[id].kind, writer.places[id]) {
                        (SymbolKind::Function, Some(place)) => {
                            (writer.object.section_symbol(place.section), place.offset)
                        }
                        (kind, _) => {
                            if kind == SymbolKind::ThreadLocal {
                                flags = RelocationFlags::Elf { r_type: elf::R_X86_64_DTPOFF64 };
                            }
                            writer.symbols[&Referent::Symbol(id)]
                        }
                    }
                }
                RelocationTarget::Section(id) => {
                    let target = debug_sections.get(&id).ok_or_else(|| failure("a DWARF section is missing"))?;
                    (writer.object.section_symbol(*target), 0)
                }
            };
            let addend = relocation.addend + offset as i64;
            let relocation = write::Relocation { offset: relocation.offset as u64, symbol, addend, flags };
            writer.object.add_relocation(section, relocation).map_err(failure)?;
        }
        Ok(())
    }
}
