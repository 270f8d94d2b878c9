//! Lists the symbols of ELF objects, archives and executables of any machine, as GNU nm classifies them.

use crate::module::Module;
use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, SectionHeader64, Sym64};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader, Sym};

pub struct Symbol {
    pub name: Vec<u8>,
    /// None for an undefined symbol.
    pub value: Option<u64>,
    pub letter: char,
    pub is_global: bool,
}

pub struct Listing {
    /// The member's name, if the file is an archive.
    pub member: Option<String>,
    /// In the order of the symbol table, or what is wrong with the file.
    pub symbols: Result<Vec<Symbol>, String>,
}

/// One listing for a file, or one for each member of an archive.
pub fn list(file: &[u8], side_file: Option<&[u8]>) -> Result<Vec<Listing>, String> {
    if file.starts_with(&object::archive::MAGIC) {
        let listing = |member: object::Result<object::read::archive::ArchiveMember>| {
            let member = member?;
            Ok(Listing { member: Some(crate::text(member.name())), symbols: symbols(member.data(file)?) })
        };
        return ArchiveFile::parse(file).and_then(|archive| archive.members().map(listing).collect()).map_err(damaged);
    }
    let symbols = if Module::is_ours(file) {
        let module = Module::parse(file, side_file)?;
        if module.symbols.is_empty() { Vec::new() } else { symbols(&module.symbols)? }
    } else {
        symbols(file)?
    };
    Ok(vec![Listing { member: None, symbols: Ok(symbols) }])
}

fn damaged(error: object::Error) -> String {
    format!("it is truncated or damaged ({error})")
}

fn symbols(file: &[u8]) -> Result<Vec<Symbol>, String> {
    if !file.starts_with(&elf::ELFMAG) {
        return Err("file format not recognized".into());
    }
    read(file).map_err(damaged)
}

fn read(file: &[u8]) -> object::Result<Vec<Symbol>> {
    let header = FileHeader64::<Le>::parse(file)?;
    header.endian()?;
    let sections = header.sections(Le, file)?;
    let table = sections.symbols(Le, file, elf::SHT_SYMTAB)?;
    let mut symbols = Vec::new();
    for (index, symbol) in table.enumerate().skip(1) {
        let name = table.symbol_name(Le, symbol)?;
        // RISC-V objects keep local labels for their relocations, and mark stretches of code and data.
        let is_label =
            name.is_empty() || name == b"$d" || [&b".L"[..], b"$x"].iter().any(|start| name.starts_with(start));
        if matches!(symbol.st_type(), elf::STT_SECTION | elf::STT_FILE)
            || header.e_machine(Le) == elf::EM_RISCV && is_label
        {
            continue;
        }
        let section = table.symbol_section(Le, symbol, index)?.map(|index| sections.section(index)).transpose()?;
        let section =
            section.map(|section| sections.section_name(Le, section).map(|name| (section, name))).transpose()?;
        let value = match symbol.st_shndx(Le) {
            elf::SHN_UNDEF => None,
            elf::SHN_COMMON => Some(symbol.st_size(Le)),
            _ => Some(symbol.st_value(Le)),
        };
        symbols.push(Symbol {
            name: name.to_vec(),
            value,
            letter: letter(symbol, section),
            is_global: !symbol.is_local(),
        });
    }
    Ok(symbols)
}

fn letter(symbol: &Sym64<Le>, section: Option<(&SectionHeader64<Le>, &[u8])>) -> char {
    let weak = if symbol.st_type() == elf::STT_OBJECT { 'V' } else { 'W' };
    let lower = match (symbol.st_shndx(Le), symbol.st_bind(), section) {
        (elf::SHN_COMMON, ..) => return 'C',
        (elf::SHN_UNDEF, elf::STB_WEAK, _) => return weak.to_ascii_lowercase(),
        (elf::SHN_UNDEF, ..) => return 'U',
        _ if symbol.st_type() == elf::STT_GNU_IFUNC => return 'i',
        (_, elf::STB_WEAK, _) => return weak,
        (_, elf::STB_GNU_UNIQUE, _) => return 'u',
        (.., None) => 'a',
        (.., Some((section, name))) => {
            let has = |flag| section.sh_flags(Le).contains(flag);
            match () {
                () if has(elf::SHF_EXECINSTR) => 't',
                () if section.sh_type(Le) == elf::SHT_NOBITS => 'b',
                () if has(elf::SHF_ALLOC) && has(elf::SHF_WRITE) => 'd',
                () if has(elf::SHF_ALLOC) => 'r',
                () if name.starts_with(b".debug") => 'N',
                () => 'n',
            }
        }
    };
    if symbol.is_local() { lower } else { lower.to_ascii_uppercase() }
}
