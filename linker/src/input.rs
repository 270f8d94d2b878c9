//! Reads a relocatable ELF object into sections and symbols, checking everything that later phases rely on.

use object::LittleEndian as Le;
use object::elf;
use object::read::elf::{FileHeader, SectionHeader, Sym};
use rustc_hash::FxHashSet;
use std::ops::Range;

pub type Rela = elf::Rela64<Le>;

/// No section is larger or more aligned, which keeps sums of addresses far from overflow.
const SIZE_LIMIT: u64 = 1 << 33;
const ALIGNMENT_LIMIT: u64 = 1 << 24;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct SectionId(pub usize);

/// What a section holds, in the order in which most forms lay them out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Class {
    Code,
    Constants,
    ThreadData,
    ThreadZeros,
    Data,
    Zeros,
    Debug,
    Ignored,
}

pub struct Section<'a> {
    pub unit: usize,
    pub name: &'a [u8],
    pub class: Class,
    /// Empty for zeros, and for what the linker writes itself.
    pub bytes: &'a [u8],
    pub size: u64,
    pub alignment: u64,
    pub relocations: &'a [Rela],
    pub live: bool,
    pub overlay: Option<usize>,
}

impl<'a> Section<'a> {
    pub fn blank(unit: usize, name: &'a [u8], class: Class, size: u64, alignment: u64) -> Self {
        Self { unit, name, class, bytes: &[], size, alignment, relocations: &[], live: true, overlay: None }
    }

    pub fn is_loaded(&self) -> bool {
        self.live && self.class < Class::Debug
    }

    /// The section of the output that this one joins.
    pub fn output_name(&self) -> &'a [u8] {
        let kept: [&[u8]; 6] =
            [b".init_array", b".fini_array", b".preinit_array", b".eh_frame", b".gcc_except_table", b".got"];
        if let Some(name) = kept.into_iter().find(|name| self.name.starts_with(name)) {
            return name;
        }
        match self.class {
            Class::ThreadData => b".tdata",
            Class::ThreadZeros => b".tbss",
            // A name that C can spell gets `__start_` and `__stop_` symbols, so it stays apart.
            _ if !self.name.starts_with(b".") => self.name,
            Class::Code => b".text",
            Class::Constants => b".rodata",
            Class::Data => b".data",
            Class::Zeros => b".bss",
            Class::Debug | Class::Ignored => self.name,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Home {
    Undefined,
    Absolute,
    /// The symbol's value is its alignment.
    Common,
    Section(SectionId),
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a [u8],
    pub home: Home,
    pub value: u64,
    pub size: u64,
    pub info: elf::SymbolInfo,
    pub hidden: bool,
    /// Its entry among the program's globals, once resolved.
    pub global: Option<usize>,
}

impl Symbol<'_> {
    pub fn is_local(&self) -> bool {
        self.info.st_bind() == elf::STB_LOCAL
    }

    pub fn is_weak(&self) -> bool {
        self.info.st_bind() == elf::STB_WEAK
    }

    pub fn kind(&self) -> elf::SymbolType {
        self.info.st_type()
    }
}

/// A compile unit: one object.
#[derive(Default)]
pub struct Unit<'a> {
    pub name: String,
    pub system: bool,
    /// The place of its file, or its archive, among the inputs.
    pub position: usize,
    pub sections: Range<usize>,
    pub symbols: Vec<Symbol<'a>>,
}

impl Unit<'_> {
    /// The file it was compiled from.
    pub fn source(&self) -> Option<String> {
        self.symbols.iter().find(|symbol| symbol.kind() == elf::STT_FILE).map(|symbol| crate::text(symbol.name))
    }
}

/// The error that `parse` gives, which completes "cannot link it: ...".
pub struct Problem(pub String);

impl From<object::Error> for Problem {
    fn from(error: object::Error) -> Self {
        Self(format!("it is truncated or damaged ({error})"))
    }
}

impl From<&str> for Problem {
    fn from(message: &str) -> Self {
        Self(message.into())
    }
}

/// The header of an RV64 ELF file.
pub fn header(bytes: &[u8]) -> Result<&elf::FileHeader64<Le>, Problem> {
    if !bytes.starts_with(&elf::ELFMAG) {
        return Err("it is not an object, an archive or a load module".into());
    }
    let header = elf::FileHeader64::<Le>::parse(bytes)?;
    header.endian()?;
    match header.e_machine(Le) {
        elf::EM_RISCV => Ok(header),
        elf::EM_X86_64 => Err("it holds x86-64 code; compile it with --target riscv64".into()),
        _ => Err("it does not hold RV64 code".into()),
    }
}

/// Appends the object's sections, dropping those of a COMDAT group that is already in `groups`.
pub fn parse<'a>(
    bytes: &'a [u8],
    (index, mut unit): (usize, Unit<'a>),
    sections: &mut Vec<Section<'a>>,
    groups: &mut FxHashSet<&'a [u8]>,
) -> Result<Unit<'a>, Problem> {
    let header = header(bytes)?;
    if header.e_type(Le) != elf::ET_REL {
        return Err("it is already linked".into());
    }
    let table = header.sections(Le, bytes)?;
    let symbols = table.symbols(Le, bytes, elf::SHT_SYMTAB)?;
    let first = sections.len();
    unit.sections = first..first + table.len();
    let compressed = table.iter().any(|section| section.sh_flags(Le).contains(elf::SHF_COMPRESSED));
    for section in table.iter() {
        let name = table.section_name(Le, section)?;
        let (size, alignment) = (section.sh_size(Le), section.sh_addralign(Le).max(1));
        if size > SIZE_LIMIT || alignment > ALIGNMENT_LIMIT || !alignment.is_power_of_two() {
            return Err(Problem(format!("section {} has an impossible size or alignment", crate::text(name))));
        }
        // A fault inside the machine's library is reported at the program's call, so it needs no lines or unwinding.
        let class = match classify(section, name) {
            Class::Debug if compressed || unit.system => Class::Ignored,
            _ if unit.system && name == b".eh_frame" => Class::Ignored,
            class => class,
        };
        // Padding between unwind tables would read as their end.
        let alignment = if name == b".eh_frame" { 4 } else { alignment };
        let contents = section.data(Le, bytes)?;
        sections.push(Section { bytes: contents, live: false, ..Section::blank(index, name, class, size, alignment) });
    }
    let own = &mut sections[first..];
    if own.iter().any(|section| section.class == Class::Code && section.size > 0)
        && header.e_flags(Le).riscv_float_abi() != elf::EF_RISCV_FLOAT_ABI_DOUBLE
    {
        return Err("it does not follow the LP64D calling convention".into());
    }

    let mut dropped = FxHashSet::default();
    for section in table.iter() {
        if let Some((relocations, _)) = section.rela(Le, bytes)? {
            let target = own.get_mut(section.sh_info(Le) as usize).ok_or("relocations apply to a missing section")?;
            if relocations.iter().any(|relocation| relocation.r_sym(Le, false) as usize >= symbols.len()) {
                return Err("a relocation refers to a missing symbol".into());
            }
            target.relocations = relocations;
            // Constants that hold addresses are written by whoever relocates them.
            let holds_address = |relocation: &Rela| relocation.r_type(Le, false) == elf::R_RISCV_64;
            if target.class == Class::Constants && relocations.iter().any(holds_address) {
                target.class = Class::Data;
            }
        } else if let Some((elf::GRP_COMDAT, members)) = section.group(Le, bytes)? {
            let signature = symbols.symbol(object::SymbolIndex(section.sh_info(Le) as usize))?;
            if !groups.insert(symbols.symbol_name(Le, signature)?) {
                dropped.extend(members.iter().map(|member| member.get(Le) as usize));
            }
        }
    }
    for &member in &dropped {
        own.get_mut(member).ok_or("a group names a missing section")?.class = Class::Ignored;
    }

    unit.symbols.reserve(symbols.len());
    for (index, symbol) in symbols.enumerate() {
        let (value, size) = (symbol.st_value(Le), symbol.st_size(Le));
        let home = match (symbol.st_shndx(Le), symbols.symbol_section(Le, symbol, index)?) {
            (_, Some(section)) if section.0 >= table.len() => return Err("a symbol lies in a missing section".into()),
            (_, Some(section)) if !symbol.is_local() && dropped.contains(&section.0) => Home::Undefined,
            (_, Some(section)) => Home::Section(SectionId(first + section.0)),
            (elf::SHN_COMMON, _) if size > SIZE_LIMIT || value > ALIGNMENT_LIMIT => {
                return Err("a common symbol has an impossible size or alignment".into());
            }
            (elf::SHN_COMMON, _) => Home::Common,
            (elf::SHN_ABS, _) => Home::Absolute,
            _ => Home::Undefined,
        };
        if symbol.st_type() == elf::STT_GNU_IFUNC {
            return Err("it defines an indirect function (ifunc), which this linker does not bind".into());
        }
        let (name, hidden) = (symbols.symbol_name(Le, symbol)?, symbol.st_visibility() == elf::STV_HIDDEN);
        unit.symbols.push(Symbol { name, home, value, size, info: symbol.st_info(), hidden, global: None });
    }
    Ok(unit)
}

fn classify(section: &elf::SectionHeader64<Le>, name: &[u8]) -> Class {
    let has = |flag| section.sh_flags(Le).contains(flag);
    let zeros = section.sh_type(Le) == elf::SHT_NOBITS;
    match () {
        () if !has(elf::SHF_ALLOC) && name.starts_with(b".debug_") && !zeros => Class::Debug,
        () if !has(elf::SHF_ALLOC) || section.sh_type(Le) == elf::SHT_NOTE => Class::Ignored,
        () if has(elf::SHF_TLS) && zeros => Class::ThreadZeros,
        () if has(elf::SHF_TLS) => Class::ThreadData,
        () if zeros => Class::Zeros,
        () if has(elf::SHF_EXECINSTR) => Class::Code,
        () if has(elf::SHF_WRITE) => Class::Data,
        () => Class::Constants,
    }
}
