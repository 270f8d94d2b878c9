//! Unwind tables and debugging information, through gimli. Units, functions and lines are here.

mod inlined;
mod section;
mod types;
mod variables;

use std::os::unix::ffi::OsStrExt;

use gimli::write::{
    Address, AttributeValue, Dwarf, EhFrame, Expression, FileId, FrameTable, LineProgram, LineString, Range, RangeList,
    Sections, Unit, UnitEntryId,
};
use gimli::{DwAt, Encoding, Format, LineEncoding};
use mycc_ir::{Level, Linkage, SymbolId, debug};
use mycc_source::{Diagnostic, IdVec, Name, SourceMap, Span};
use object::SectionKind;
use rustc_hash::FxHashMap;

use self::section::{Section, address_of};
use super::{Writer, failure};
use crate::codegen::{Code, CodeGenerator, Cpu};

pub type Compiled = IdVec<SymbolId, Option<Code>>;

pub(super) fn add_unwind_tables(writer: &mut Writer, compiled: &Compiled) -> Result<(), Diagnostic> {
    let has_code = compiled.values().any(Option::is_some);
    let Some(mut common) = CodeGenerator::new(writer.cpu, true, false).isa.create_systemv_cie().filter(|_| has_code)
    else {
        return Ok(());
    };
    // Absolute addresses would need relocating when a position-independent executable starts.
    common.fde_address_encoding = gimli::DwEhPe(gimli::DW_EH_PE_pcrel.0 | gimli::DW_EH_PE_sdata4.0);
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for (id, code) in compiled.iter().filter_map(|(id, code)| Some((id, code.as_ref()?))) {
        code.build_frame_entries(|offset| address_of(id, offset.into())).for_each(|entry| table.add_fde(common, entry));
    }
    let mut frames = EhFrame(Section::default());
    table.write_eh_frame(&mut frames).map_err(failure)?;
    let section = writer.object.add_section(Vec::new(), b".eh_frame".to_vec(), SectionKind::ReadOnlyData);
    frames.0.copy_to(writer, section, 8, &FxHashMap::default())
}

pub(super) fn add_debug_info(writer: &mut Writer, sources: &SourceMap, compiled: &Compiled) -> Result<(), Diagnostic> {
    let module = &writer.optimiser.module;
    // Of several weak definitions, one unit describes the one that was kept.
    let mut unclaimed: IdVec<SymbolId, Option<&Code>> = compiled.values().map(Option::as_ref).collect();
    let mut dwarf = Dwarf::new();
    for source in &module.debug {
        dwarf.units.add(UnitWriter::write(writer, sources, source, &mut unclaimed));
    }
    let bare = |(symbol, _)| {
        let name = module.symbols[symbol].name;
        debug::Subprogram { symbol, name, result: None, parameters: Vec::new(), blocks: Vec::new() }
    };
    let functions: Vec<_> = unclaimed.iter().filter(|(_, code)| code.is_some()).map(bare).collect();
    if !functions.is_empty() {
        let rest = debug::Unit { name: module.name.clone(), functions, ..debug::Unit::default() };
        dwarf.units.add(UnitWriter::write(writer, sources, &rest, &mut unclaimed));
    }

    let mut sections = Sections::new(Section::default());
    dwarf.write(&mut sections).map_err(failure)?;
    let mut added = FxHashMap::default();
    sections.for_each(|id, section| {
        if !section.bytes.slice().is_empty() {
            added.insert(id, writer.object.add_section(Vec::new(), id.name().into(), SectionKind::Debug));
        }
        Ok::<_, Diagnostic>(())
    })?;
    sections.for_each(|id, section| added.get(&id).map_or(Ok(()), |&to| section.copy_to(writer, to, 1, &added)))
}

struct UnitWriter<'a> {
    object: &'a Writer<'a>,
    sources: &'a SourceMap,
    source: &'a debug::Unit,
    unit: Unit,
    /// The entry for each type that has been referred to, and those of them that are still blank.
    types: FxHashMap<debug::TypeId, UnitEntryId>,
    blank_types: Vec<debug::TypeId>,
    /// Where the current function's variables lie from its frame pointer.
    frame: FxHashMap<u32, i64>,
    /// The entry that stands for each function of which there are inlined calls.
    abstract_functions: FxHashMap<Name, UnitEntryId>,
}

/// DWARF 4 has no way to write an empty path.
fn path_text(bytes: &[u8]) -> Vec<u8> {
    if bytes.is_empty() { b"-".to_vec() } else { bytes.to_vec() }
}

impl<'a> UnitWriter<'a> {
    fn write(
        object: &'a Writer<'a>,
        sources: &'a SourceMap,
        source: &'a debug::Unit,
        unclaimed: &mut IdVec<SymbolId, Option<&Code>>,
    ) -> Unit {
        let encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };
        let directory = path_text(std::env::current_dir().unwrap_or_default().as_os_str().as_bytes());
        let [within, file] = [directory.clone(), path_text(source.name.as_bytes())].map(LineString::String);
        let unit = Unit::new(encoding, LineProgram::new(encoding, LineEncoding::default(), within, None, file, None));
        let (root, (types, blank_types, frame, abstract_functions)) = (unit.root(), Default::default());
        let mut this = Self { object, sources, source, unit, types, blank_types, frame, abstract_functions };
        source.variables.iter().for_each(|variable| this.variable(root, gimli::DW_TAG_variable, variable));
        this.fill_types();
        let mut ranges = Vec::new();
        for function in &source.functions {
            let Some(code) = unclaimed[function.symbol].take() else { continue };
            this.lines(function.symbol, code);
            this.function(function, code);
            ranges.push(Range::StartLength { begin: address_of(function.symbol, 0), length: code.bytes.len() as u64 });
        }
        this.set(
            root,
            gimli::DW_AT_producer,
            AttributeValue::String(concat!("mycc ", env!("CARGO_PKG_VERSION")).into()),
        );
        this.set(root, gimli::DW_AT_name, AttributeValue::String(source.name.clone().into()));
        this.set(root, gimli::DW_AT_comp_dir, AttributeValue::String(directory));
        if source.language != 0 {
            this.set(root, gimli::DW_AT_language, AttributeValue::Language(gimli::DwLang(source.language)));
        }
        this.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        this.set_ranges(root, ranges);
        this.unit
    }

    fn lines(&mut self, symbol: SymbolId, code: &Code) {
        self.unit.line_program.begin_sequence(Some(address_of(symbol, 0)));
        let mut previous = None;
        for (index, &(offset, span)) in code.spans.iter().enumerate() {
            let Some(location) = self.sources.location(span) else { continue };
            // The first span is the heading's, under which the parameters are put in their places.
            let ends_prologue = index == 1;
            if previous.replace((location.file, location.line)) != Some((location.file, location.line)) || ends_prologue
            {
                let file = self.file(location.file);
                let row = self.unit.line_program.row();
                (row.file, row.line, row.address_offset) = (file, location.line.into(), offset.into());
                row.prologue_end = ends_prologue;
                self.unit.line_program.generate_row();
            }
        }
        self.unit.line_program.end_sequence(code.bytes.len() as u64);
    }

    fn function(&mut self, function: &debug::Subprogram, code: &Code) {
        let symbol = &self.object.optimiser.module.symbols[function.symbol];
        let entry = self.unit.add(self.unit.root(), gimli::DW_TAG_subprogram);
        self.set_name(entry, Some(function.name));
        self.set_declaration(entry, symbol.span);
        self.set(entry, gimli::DW_AT_external, AttributeValue::Flag(symbol.linkage != Linkage::Local));
        self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(address_of(function.symbol, 0)));
        self.set(entry, gimli::DW_AT_high_pc, AttributeValue::Udata(code.bytes.len() as u64));
        let mut frame_pointer = Expression::new();
        frame_pointer.op_breg(if self.object.cpu == Cpu::Riscv64 { gimli::RiscV::S0 } else { gimli::X86_64::RBP }, 0);
        self.set(entry, gimli::DW_AT_frame_base, AttributeValue::Exprloc(frame_pointer));
        if let Some(result) = function.result {
            self.set(entry, gimli::DW_AT_prototyped, AttributeValue::Flag(true));
            self.set_type(entry, result);
        }
        // After inlining, a slot's number may be that of another function's variable.
        let is_as_written = self.object.optimiser.level == Level::Unoptimised;
        self.frame = code.variables.iter().copied().filter(|_| is_as_written).collect();
        function.parameters.iter().for_each(|variable| self.variable(entry, gimli::DW_TAG_formal_parameter, variable));
        self.blocks(entry, function, code);
        self.describe_inlined_calls(entry, function.symbol, code);
        self.fill_types();
    }

    fn file(&mut self, file: mycc_source::FileId) -> FileId {
        let path = LineString::String(path_text(self.sources.file(file).path.as_os_str().as_bytes()));
        self.unit.line_program.add_file(path, self.unit.line_program.default_directory(), None)
    }

    fn set(&mut self, entry: UnitEntryId, attribute: DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(attribute, value);
    }

    fn set_name(&mut self, entry: UnitEntryId, name: Option<Name>) {
        if let Some(name) = name {
            self.set(entry, gimli::DW_AT_name, AttributeValue::String(name.as_str().into()));
        }
    }

    fn set_declaration(&mut self, entry: UnitEntryId, span: Span) {
        let Some(location) = self.sources.location(span) else { return };
        let file = self.file(location.file);
        self.set(entry, gimli::DW_AT_decl_file, AttributeValue::FileIndex(Some(file)));
        self.set(entry, gimli::DW_AT_decl_line, AttributeValue::Udata(location.line.into()));
    }

    fn set_ranges(&mut self, entry: UnitEntryId, ranges: Vec<Range>) {
        let ranges = self.unit.ranges.add(RangeList(ranges));
        self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    }
}
