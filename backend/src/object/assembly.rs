//! An object as text for the GNU assembler, which turns it back into an equivalent object.
//!
//! Cranelift chooses encodings and lays out jump tables itself, so instructions stand as their bytes, each with its
//! mnemonic beside it.

use std::collections::BTreeMap;
use std::fmt::Write;

use mycc_source::Diagnostic;
use object::read::elf::{ElfFile64, ElfSection64, ElfSymbol64, SectionHeader};
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind, SymbolKind, elf,
};

use super::failure;
use crate::listing::X86Disassembler;

type File<'a> = ElfFile64<'a, Endianness>;

/// `object` is an x86-64 one from [`emit_object`](super::emit_object).
pub fn assembly_text(object: &[u8]) -> Result<String, Diagnostic> {
    let file = File::parse(object).map_err(failure)?;
    let mut text = String::new();
    // What is to be written at each offset of each section, before the bytes there.
    let mut marks: BTreeMap<(usize, u64), String> = BTreeMap::new();
    for symbol in file.symbols().filter(|symbol| symbol.kind() != SymbolKind::Section) {
        text += &declaration(&symbol).map_err(failure)?;
        if let Some(section) = symbol.section_index() {
            _ = writeln!(
                marks.entry((section.0, symbol.address())).or_default(),
                "{}:",
                quoted(symbol.name().map_err(failure)?)
            );
        }
    }
    for section in file.sections().filter(|section| section.kind() != SectionKind::Metadata) {
        let index = section.index().0;
        for (offset, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(target), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                continue;
            };
            let target = file.symbol_by_index(target).map_err(failure)?;
            let name = match target.section_index().filter(|_| target.kind() == SymbolKind::Section) {
                Some(section) => format!(".Lsection{}", section.0),
                None => quoted(target.name().map_err(failure)?),
            };
            let line = format!(
                "\t.reloc .Lsection{index}+{offset}, {}, {name}{:+}\n",
                relocation_name(r_type)?,
                relocation.addend()
            );
            *marks.entry((index, offset)).or_default() += &line;
        }
        text += &section_heading(&section).map_err(failure)?;
        write_contents(&mut text, &section, &marks).map_err(failure)?;
    }
    Ok(text)
}

fn quoted(name: &str) -> String {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte))
        && !name.starts_with(char::is_numeric);
    if is_plain {
        name.to_owned()
    } else {
        format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
    }
}

fn declaration(symbol: &ElfSymbol64<Endianness>) -> object::Result<String> {
    let (name, entry) = (quoted(symbol.name()?), symbol.elf_symbol());
    if symbol.kind() == SymbolKind::File {
        return Ok(format!("\t.file \"{}\"\n", name.trim_matches('"')));
    }
    let kind = [(elf::STT_FUNC, "function"), (elf::STT_OBJECT, "object"), (elf::STT_TLS, "tls_object")];
    let directives = [
        (entry.st_bind() == elf::STB_GLOBAL).then(|| format!(".globl {name}")),
        symbol.is_weak().then(|| format!(".weak {name}")),
        (entry.st_visibility() == elf::STV_HIDDEN).then(|| format!(".hidden {name}")),
        (entry.st_visibility() == elf::STV_PROTECTED).then(|| format!(".protected {name}")),
        kind.iter().find(|&&(number, _)| number == entry.st_type()).map(|(_, kind)| format!(".type {name}, @{kind}")),
        symbol.section_index().map(|_| format!(".size {name}, {}", symbol.size())),
        symbol.is_common().then(|| format!(".comm {name}, {}, {}", symbol.size(), symbol.address())),
    ];
    Ok(directives.into_iter().flatten().map(|directive| format!("\t{directive}\n")).collect())
}

fn section_heading(section: &ElfSection64<Endianness>) -> object::Result<String> {
    let (header, endian) = (section.elf_section_header(), Endianness::Little);
    let letters = [(elf::SHF_ALLOC, 'a'), (elf::SHF_WRITE, 'w'), (elf::SHF_EXECINSTR, 'x'), (elf::SHF_TLS, 'T')];
    let flags: String = letters
        .iter()
        .filter(|&&(flag, _)| header.sh_flags(endian).contains(flag))
        .map(|&(_, letter)| letter)
        .collect();
    let kind = match header.sh_type(endian) {
        elf::SHT_NOBITS => "nobits",
        elf::SHT_INIT_ARRAY => "init_array",
        elf::SHT_FINI_ARRAY => "fini_array",
        _ => "progbits",
    };
    Ok(format!(
        "\n\t.section {}, \"{flags}\", @{kind}\n\t.balign {}\n.Lsection{}:\n",
        section.name()?,
        section.align().max(1),
        section.index().0
    ))
}

fn write_contents(
    text: &mut String,
    section: &ElfSection64<Endianness>,
    marks: &BTreeMap<(usize, u64), String>,
) -> object::Result<()> {
    let (index, bytes) = (section.index().0, section.data()?);
    let mut offset = 0;
    while offset < section.size() {
        let mut later = marks.range((index, offset + 1)..(index + 1, 0));
        let end = later.find(|(_, mark)| mark.contains(":\n")).map_or(section.size(), |(&(_, label), _)| label);
        let mut disassembler = X86Disassembler::new();
        while offset < end {
            let rest = bytes.get(offset as usize..end as usize).unwrap_or_default();
            let (comment, length) = match rest {
                [] => (String::new(), (end - offset) as usize),
                _ if section.kind() == SectionKind::Text => disassembler.decode(rest, offset),
                _ => (rest[..rest.len().min(16)].escape_ascii().to_string(), rest.len().min(16)),
            };
            marks.range((index, offset)..(index, offset + length as u64)).for_each(|(_, mark)| *text += mark);
            let listed: Vec<String> = rest.iter().take(length).map(|byte| format!("{byte:#04x}")).collect();
            _ = if rest.is_empty() {
                writeln!(text, "\t.zero {length}")
            } else {
                writeln!(text, "\t.byte {:<40} # {comment}", listed.join(","))
            };
            offset += length as u64;
        }
    }
    Ok(())
}

fn relocation_name(r_type: elf::RelocationType) -> Result<&'static str, Diagnostic> {
    Ok(match r_type {
        elf::R_X86_64_64 => "R_X86_64_64",
        elf::R_X86_64_32 => "R_X86_64_32",
        elf::R_X86_64_PC32 => "R_X86_64_PC32",
        elf::R_X86_64_PLT32 => "R_X86_64_PLT32",
        elf::R_X86_64_REX_GOTPCRELX => "R_X86_64_REX_GOTPCRELX",
        elf::R_X86_64_DTPOFF64 => "R_X86_64_DTPOFF64",
        elf::R_X86_64_TLSGD => "R_X86_64_TLSGD",
        _ => return Err(failure(format_args!("relocation {r_type} has no name"))),
    })
}
