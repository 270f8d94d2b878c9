//! Relocatable ELF objects, for the system's linker or for ours.

mod assembly;
mod compile;
mod dwarf;

use mycc_ir::{Data, Definition, Hook, Linkage, Optimiser, Symbol, SymbolId, SymbolKind, Visibility};
use mycc_source::{Diagnostic, IdVec, SourceMap, Span};
use object::write::{self, Object, SectionId, StandardSection, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, RelocationFlags, SectionFlags, SectionKind, SymbolFlags,
    SymbolScope, elf,
};
use rustc_hash::FxHashMap;

pub use self::assembly::assembly_text;
pub(crate) use self::compile::compile_needed;
use crate::codegen::{Code, Cpu, Referent};
use crate::{riscv64, x86_64};
use cranelift_codegen::binemit::Reloc;

#[derive(Clone, Copy, Debug)]
pub struct ObjectOptions {
    pub cpu: Cpu,
    /// Adds DWARF: line tables, and whatever the module describes.
    pub has_lines: bool,
    /// Keeps `static` functions and variables that nothing uses any more, as `cc` does without `-O`.
    pub keeps_statics: bool,
}

/// The same input always gives the same bytes.
pub fn emit_object(optimiser: &Optimiser, sources: &SourceMap, options: ObjectOptions) -> Result<Vec<u8>, Diagnostic> {
    let compile::Compiled { is_needed, code } = compile::compile_needed(optimiser, options)?;
    let needed = || optimiser.module.symbols.iter().filter(|&(id, _)| is_needed[id]);
    needed().try_for_each(|(_, symbol)| check_fits(symbol))?;
    let mut writer = Writer::new(optimiser, options.cpu);
    for (id, symbol) in needed() {
        match (&symbol.definition, &code[id]) {
            (Definition::Data(data), _) => writer.place_data(id, data),
            (_, Some(code)) => writer.place_code(id, code),
            _ => {}
        }
    }
    needed().for_each(|(id, symbol)| writer.declare(id, symbol));
    for (id, symbol) in needed() {
        let Some(place) = writer.places[id] else { continue };
        for pointer in symbol.data().iter().flat_map(|data| &data.relocations) {
            writer.relocate(place, pointer.offset, Reloc::Abs8, Referent::Symbol(pointer.symbol), pointer.addend)?;
        }
        if let Some(code) = &code[id] {
            for relocation in &code.relocations {
                writer.relocate(
                    place,
                    relocation.offset.into(),
                    relocation.kind,
                    relocation.referent,
                    relocation.addend,
                )?;
            }
        }
    }
    writer.add_hooks(".init_array", elf::SHT_INIT_ARRAY, &optimiser.module.constructors)?;
    writer.add_hooks(".fini_array", elf::SHT_FINI_ARRAY, &optimiser.module.destructors)?;
    dwarf::add_unwind_tables(&mut writer, &code)?;
    if options.has_lines {
        dwarf::add_debug_info(&mut writer, sources, &code)?;
    }
    // Its presence tells the linker that the stack need not be executable.
    writer.object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    writer.object.write().map_err(failure)
}

fn check_fits(symbol: &Symbol) -> Result<(), Diagnostic> {
    let problem = match symbol.data() {
        _ if symbol.name.as_str().contains('\0') => "its name has a NUL character in it",
        Some(data) if data.size >= 1 << 31 => "it takes 2 GiB or more",
        Some(data) if data.align > 1 << 28 => "it is aligned to more than 256 MiB",
        _ => return Ok(()),
    };
    Err(Diagnostic::error(
        symbol.span,
        format!("`{}` cannot go in an object: {problem}", symbol.name.as_str().escape_debug()),
    ))
}

fn failure(reason: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(Span::NONE, format!("cannot write the object: {reason}"))
}

#[derive(Clone, Copy)]
struct Place {
    section: SectionId,
    offset: u64,
    size: u64,
}

struct Writer<'a> {
    optimiser: &'a Optimiser,
    cpu: Cpu,
    object: Object<'static>,
    places: IdVec<SymbolId, Option<Place>>,
    /// The ELF symbol for each referent, and the offset from it.
    symbols: FxHashMap<Referent, (write::SymbolId, u64)>,
}

impl<'a> Writer<'a> {
    fn new(optimiser: &'a Optimiser, cpu: Cpu) -> Self {
        let (architecture, e_flags) = if cpu == Cpu::Riscv64 {
            (Architecture::Riscv64, riscv64::ELF_FLAGS)
        } else {
            (Architecture::X86_64, elf::FileFlags(0))
        };
        let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
        object.flags = FileFlags::Elf { os_abi: elf::ELFOSABI_NONE, abi_version: 0, e_flags };
        object.add_file_symbol(optimiser.module.name.rsplit(['/', '\0']).next().unwrap_or_default().into());
        Self {
            optimiser,
            cpu,
            object,
            places: IdVec::filled(None, optimiser.module.symbols.len()),
            symbols: FxHashMap::default(),
        }
    }

    /// Our linker places functions one by one, for overlays and to leave out what is unused.
    fn place_code(&mut self, id: SymbolId, code: &Code) {
        let section = if self.cpu == Cpu::Riscv64 {
            self.object
                .add_subsection(StandardSection::Text, self.optimiser.module.symbols[id].name.as_str().as_bytes())
        } else {
            self.object.section_id(StandardSection::Text)
        };
        let offset = self.object.append_section_data(section, &code.padded(), code.align.into()) + u64::from(code.lead);
        self.places[id] = Some(Place { section, offset, size: code.bytes.len() as u64 });
    }

    fn place_data(&mut self, id: SymbolId, data: &Data) {
        let symbol = &self.optimiser.module.symbols[id];
        let kind = match (symbol.kind == SymbolKind::ThreadLocal, data.read_only, data.is_zeroed()) {
            _ if symbol.linkage == Linkage::Common => return,
            (true, _, true) => StandardSection::UninitializedTls,
            (true, _, false) => StandardSection::Tls,
            (false, true, _) if data.relocations.is_empty() => StandardSection::ReadOnlyData,
            (false, true, _) => StandardSection::ReadOnlyDataWithRel,
            (false, false, true) => StandardSection::UninitializedData,
            (false, false, false) => StandardSection::Data,
        };
        let (section, align) = (
            self.object.section_id(kind),
            u64::from(if is_anonymous(symbol) { data.align } else { data.preferred_align() }),
        );
        let offset = if self.object.section(section).is_bss() {
            self.object.append_section_bss(section, data.size.max(1), align)
        } else {
            let offset = self.object.append_section_data(section, &data.bytes, align);
            self.object.append_section_data(section, &vec![0; data.size.max(1) as usize - data.bytes.len()], 1);
            offset
        };
        self.places[id] = Some(Place { section, offset, size: data.size });
    }

    fn declare(&mut self, id: SymbolId, symbol: &Symbol) {
        let place = self.places[self.optimiser.module.resolve_alias(id)];
        if let Some(place) = place.filter(|_| is_anonymous(symbol) && symbol.kind != SymbolKind::ThreadLocal) {
            let section = self.object.section_symbol(place.section);
            self.symbols.insert(Referent::Symbol(id), (section, place.offset));
            return;
        }
        let name = if self.cpu == Cpu::Riscv64 {
            riscv64::object_name(symbol, &self.optimiser.module)
        } else {
            symbol.name.as_str().into()
        };
        let mut entry = undefined(&name);
        entry.kind = match symbol.kind {
            SymbolKind::ThreadLocal => object::SymbolKind::Tls,
            _ if !symbol.is_defined() => object::SymbolKind::Unknown,
            SymbolKind::Function => object::SymbolKind::Text,
            SymbolKind::Data => object::SymbolKind::Data,
        };
        entry.weak = symbol.linkage == Linkage::Weak;
        entry.scope = match (symbol.linkage, symbol.visibility) {
            (Linkage::Local, _) => SymbolScope::Compilation,
            (_, Visibility::Hidden) => SymbolScope::Linkage,
            _ => SymbolScope::Dynamic,
        };
        if let Some(place) = place {
            (entry.section, entry.value, entry.size) =
                (SymbolSection::Section(place.section), place.offset, place.size);
        } else if let Some(data) = symbol.data() {
            (entry.section, entry.value, entry.size) =
                (SymbolSection::Common, data.preferred_align().into(), data.size.max(1));
        }
        let added = self.object.add_symbol(entry);
        if let SymbolFlags::Elf { st_info, st_other } = self.object.symbol_flags_mut(added) {
            // Left to itself, the library gives a common symbol `STT_COMMON`, and an undefined thread-local no type.
            let binding = st_info.st_bind();
            match symbol.kind {
                SymbolKind::ThreadLocal => *st_info = elf::SymbolInfo::new(binding, elf::STT_TLS),
                SymbolKind::Data if symbol.is_defined() => *st_info = elf::SymbolInfo::new(binding, elf::STT_OBJECT),
                _ => {}
            }
            if symbol.visibility == Visibility::Protected {
                *st_other = st_other.with_visibility(elf::STV_PROTECTED);
            }
        }
        self.symbols.insert(Referent::Symbol(id), (added, 0));
    }

    fn symbol_for(&mut self, referent: Referent, within: Place) -> (write::SymbolId, u64) {
        if let Some(&known) = self.symbols.get(&referent) {
            return known;
        }
        let found = match referent {
            Referent::Label(offset) => return (self.label(within.section, within.offset + u64::from(offset)), 0),
            Referent::VariadicThunk { stack_bytes } => self.anonymous_code(&x86_64::variadic_thunk(stack_bytes)),
            Referent::Helper(helper) => match mycc_host::x87_code(helper).filter(|_| self.cpu != Cpu::Riscv64) {
                Some(code) => self.anonymous_code(code),
                None => self.library_function(helper.name()),
            },
            Referent::Library(name) => self.library_function(name),
            Referent::Symbol(_) => unreachable!("every symbol that is referred to is needed"),
        };
        *self.symbols.entry(referent).or_insert(found)
    }

    /// The second half of an RV64 address names the instruction that holds the first.
    fn label(&mut self, section: SectionId, value: u64) -> write::SymbolId {
        let (section, kind, scope) =
            (SymbolSection::Section(section), object::SymbolKind::Label, SymbolScope::Compilation);
        self.object.add_symbol(write::Symbol { value, section, kind, scope, ..undefined(".L0 ") })
    }

    fn anonymous_code(&mut self, code: &[u8]) -> (write::SymbolId, u64) {
        let section = self.object.section_id(StandardSection::Text);
        (self.object.section_symbol(section), self.object.append_section_data(section, code, 16))
    }

    fn library_function(&mut self, name: &str) -> (write::SymbolId, u64) {
        (self.object.symbol_id(name.as_bytes()).unwrap_or_else(|| self.object.add_symbol(undefined(name))), 0)
    }

    fn relocate(
        &mut self,
        place: Place,
        offset: u64,
        kind: Reloc,
        referent: Referent,
        addend: i64,
    ) -> Result<(), Diagnostic> {
        let r_type =
            if self.cpu == Cpu::Riscv64 { riscv64::elf_relocation(kind) } else { x86_64::elf_relocation(kind) };
        let flags = RelocationFlags::Elf {
            r_type: r_type.ok_or_else(|| failure(format_args!("ELF has no {kind:?} relocation")))?,
        };
        let (symbol, from_symbol) = self.symbol_for(referent, place);
        let relocation = write::Relocation {
            offset: place.offset + offset,
            symbol,
            addend: addend.wrapping_add_unsigned(from_symbol),
            flags,
        };
        self.object.add_relocation(place.section, relocation).map_err(failure)
    }

    /// Linkers order these sections by the priority in their names.
    fn add_hooks(&mut self, name: &str, sh_type: elf::SectionType, hooks: &[Hook]) -> Result<(), Diagnostic> {
        let mut sections = FxHashMap::default();
        for hook in hooks {
            let section = *sections.entry(hook.priority).or_insert_with(|| {
                let suffix = if hook.priority == Hook::DEFAULT_PRIORITY {
                    String::new()
                } else {
                    format!(".{:05}", hook.priority)
                };
                let section =
                    self.object.add_section(Vec::new(), format!("{name}{suffix}").into_bytes(), SectionKind::Data);
                self.object.section_mut(section).flags =
                    SectionFlags::Elf { sh_type, sh_flags: elf::SHF_ALLOC | elf::SHF_WRITE };
                section
            });
            let place = Place { section, offset: self.object.append_section_data(section, &[0; 8], 8), size: 8 };
            self.relocate(place, 0, Reloc::Abs8, Referent::Symbol(hook.function), 0)?;
        }
        Ok(())
    }
}

fn is_anonymous(symbol: &Symbol) -> bool {
    symbol.linkage == Linkage::Local && symbol.name.as_str().starts_with('.')
}

fn undefined(name: &str) -> write::Symbol {
    write::Symbol {
        name: name.into(),
        value: 0,
        size: 0,
        kind: object::SymbolKind::Text,
        scope: SymbolScope::Dynamic,
        weak: false,
        section: SymbolSection::Undefined,
        flags: SymbolFlags::None,
    }
}
