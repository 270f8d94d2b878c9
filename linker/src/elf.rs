//! Static ELF executables: writing ours, and reading anyone's.

use crate::input::{self, Class, Home, Problem};
use crate::layout::{ELF_HEADERS, Layout};
use crate::module::{Linkage, Module, PAGE, Role, Segment, overlay_tag};
use crate::relocate::Image;
use crate::resolve::Program;
use object::LittleEndian as Le;
use object::elf::*;
use object::read::elf::{FileHeader as _, ProgramHeader as _, SectionHeader as _};
use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer};

const LINKAGE_SECTION: &[u8] = b".mycc.linkage";

/// The error completes "cannot load it: ...".
pub fn parse_executable(file: &[u8]) -> Result<Module<'_>, String> {
    read(file).map_err(|Problem(problem)| problem)
}

fn read(file: &[u8]) -> Result<Module<'_>, Problem> {
    let header = input::header(file)?;
    let programs = header.program_headers(Le, file)?;
    match header.e_type(Le) {
        ET_REL => return Err("it is an object, which has to be linked first".into()),
        ET_EXEC if programs.iter().all(|program| program.p_type(Le) != PT_INTERP) => {}
        _ => return Err("it is not a static executable; link it with -static".into()),
    }
    let mut module = Module { entry: header.e_entry(Le), alignment: PAGE, symbols: file.into(), ..Module::default() };
    for program in programs.iter().filter(|program| program.p_type(Le) == PT_LOAD) {
        let (address, size) = (program.p_vaddr(Le), program.p_memsz(Le));
        let bytes = program.data(Le, file).map_err(|()| "it is truncated: a segment is missing")?;
        if bytes.len() as u64 > size || (address | size) >> 40 != 0 {
            return Err("it is damaged: a segment has an impossible address or size".into());
        }
        let role = match (program.p_flags(Le).contains(PF_X), program.p_flags(Le).contains(PF_W)) {
            (true, true) => Role::Mixed,
            (true, false) => Role::Code,
            (false, true) => Role::Data,
            (false, false) => Role::Constants,
        };
        let headers = header.e_phoff(Le).checked_sub(program.p_offset(Le)).filter(|&at| at < bytes.len() as u64);
        if let Some(offset) = headers {
            module.program_headers = (address + offset, programs.len() as u64);
        }
        module.segments.push(Segment { role, address, size, bytes: bytes.into() });
    }
    if let Some((_, section)) = header.sections(Le, file)?.section_by_name(Le, LINKAGE_SECTION) {
        module.linkage = Linkage::from_section(section.data(Le, file)?).map_err(Problem)?;
    }
    Ok(module)
}

/// An executable, or without `contents` only its symbols and debug sections.
pub fn write(program: &Program, layout: &Layout, image: &Image, contents: bool) -> object::write::Result<Vec<u8>> {
    let programs = if contents { program_headers(layout) } else { Vec::new() };
    let resident = image.resident.get(ELF_HEADERS as usize..).filter(|_| contents).unwrap_or_default();
    let linkage = contents.then(|| image.linkage.to_section());
    let mut file = Vec::new();
    let mut writer = Writer::new(object::Endianness::Little, true, &mut file);
    writer.reserve_file_header();
    writer.reserve_program_headers(programs.len() as u32);
    writer.reserve_until(ELF_HEADERS + resident.len() as u64);

    let (mut headers, mut unloaded) = (Vec::new(), Vec::new());
    let mut indices = vec![None; program.sections.len()];
    for (position, section) in layout.sections.iter().enumerate() {
        let index = writer.reserve_section_index();
        section.members.iter().for_each(|member| indices[member.0] = Some(index));
        let mut header = blank_header(section.range.end - section.range.start);
        if section.class == Class::Debug {
            header.sh_offset = writer.reserve(header.sh_size, 1);
            unloaded.push(&image.apart[&position]);
        } else {
            let (kind, flags) = match section.class {
                Class::Code => (SHT_PROGBITS, SHF_EXECINSTR),
                Class::Constants => (SHT_PROGBITS, SHF_ALLOC),
                Class::ThreadData => (SHT_PROGBITS, SHF_WRITE | SHF_TLS),
                Class::ThreadZeros => (SHT_NOBITS, SHF_WRITE | SHF_TLS),
                Class::Zeros => (SHT_NOBITS, SHF_WRITE),
                _ => (SHT_PROGBITS, SHF_WRITE),
            };
            (header.sh_type, header.sh_flags) = (if contents { kind } else { SHT_NOBITS }, SHF_ALLOC | flags);
            header.sh_addr = section.range.start + section.overlay.map_or(0, overlay_tag);
            header.sh_offset = if contents { section.range.start - layout.origin } else { 0 };
            header.sh_addralign = section.alignment.min(1 << section.range.start.trailing_zeros().min(32));
        }
        headers.push((writer.add_section_name(section.name), header));
    }
    if let Some(linkage) = &linkage {
        writer.reserve_section_index();
        let size = linkage.len() as u64;
        let header = SectionHeader { sh_offset: writer.reserve(size, 1), ..blank_header(size) };
        headers.push((writer.add_section_name(LINKAGE_SECTION), header));
        unloaded.push(linkage);
    }

    let is_label = |name: &[u8]| name.is_empty() || name.starts_with(b".L") || name.starts_with(b"$");
    let mut listed: Vec<_> = program.defined_symbols().filter(|(_, symbol)| !is_label(symbol.name)).collect();
    listed.retain(|(_, symbol)| symbol.kind() != STT_SECTION);
    listed.sort_by_key(|(_, symbol)| !symbol.is_local());
    let locals = 1 + listed.partition_point(|(_, symbol)| symbol.is_local());
    writer.reserve_null_symbol_index();
    let mut symbols = Vec::with_capacity(listed.len());
    for (_, symbol) in listed {
        let Home::Section(home) = symbol.home else { continue };
        let base = if symbol.kind() == STT_TLS { layout.thread_data.start } else { 0 };
        writer.reserve_symbol_index(indices[home.0]);
        let entry = Sym {
            st_name: 0,
            section: indices[home.0].map(|index| index.0),
            st_info: symbol.info,
            st_other: SymbolOther::default().with_visibility(if symbol.hidden { STV_HIDDEN } else { STV_DEFAULT }),
            st_shndx: SHN_ABS,
            st_value: layout.tagged_address(program, home).wrapping_add(symbol.value).wrapping_sub(base),
            st_size: symbol.size,
        };
        symbols.push((writer.add_string(symbol.name), entry));
    }
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab()?;
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    writer.write_file_header(&FileHeader {
        os_abi: ELFOSABI_NONE,
        abi_version: 0,
        e_type: ET_EXEC,
        e_machine: EM_RISCV,
        e_entry: image.entry,
        e_flags: EF_RISCV_RVC | EF_RISCV_FLOAT_ABI_DOUBLE,
    })?;
    writer.write_align_program_headers();
    programs.iter().for_each(|header| writer.write_program_header(header));
    writer.pad_until(ELF_HEADERS);
    writer.write(resident);
    unloaded.into_iter().for_each(|bytes| writer.write(bytes));
    writer.write_null_symbol();
    for (name, symbol) in symbols {
        writer.write_symbol(&Sym { st_name: writer.string_offset(Some(name)), ..symbol });
    }
    writer.write_strtab();
    writer.write_shstrtab();
    writer.write_null_section_header();
    for (name, header) in headers {
        writer.write_section_header(&SectionHeader { sh_name: writer.section_name_offset(Some(name)), ..header });
    }
    writer.write_symtab_section_header(locals as u32);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(file)
}

fn blank_header(size: u64) -> SectionHeader {
    SectionHeader {
        sh_name: 0,
        sh_type: SHT_PROGBITS,
        sh_flags: SectionFlags(0),
        sh_addr: 0,
        sh_offset: 0,
        sh_size: size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: 1,
        sh_entsize: 0,
    }
}

fn program_headers(layout: &Layout) -> Vec<ProgramHeader> {
    let header = |p_type, p_flags, range: &std::ops::Range<u64>, stored_end: u64, p_align| ProgramHeader {
        p_type,
        p_flags,
        p_offset: range.start - layout.origin,
        p_vaddr: range.start,
        p_paddr: range.start,
        p_filesz: stored_end.clamp(range.start, range.end) - range.start,
        p_memsz: range.end - range.start,
        p_align,
    };
    let mut headers = Vec::new();
    for segment in &layout.segments {
        let flags = match segment.role {
            Role::Code => PF_X,
            Role::Constants => PF_R,
            Role::Data => PF_W,
            Role::Mixed => PF_W | PF_X,
        };
        headers.push(header(PT_LOAD, PF_R | flags, &segment.range, layout.contents_end, PAGE));
    }
    let template =
        layout.sections.iter().filter(|section| matches!(section.class, Class::ThreadData | Class::ThreadZeros));
    if let Some(alignment) = template.map(|section| section.alignment).max() {
        headers.push(header(PT_TLS, PF_R, &layout.thread_data, layout.contents_end, alignment));
    }
    let stack = header(PT_GNU_STACK, PF_R | PF_W, &(layout.origin..layout.origin), 0, 16);
    headers.push(ProgramHeader { p_vaddr: 0, p_paddr: 0, ..stack });
    headers
}
