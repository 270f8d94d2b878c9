//! What the linker is given and what it makes: symbols, relocations, and the regions that the page draws as maps.

use mycc_ir::text::Line;
use mycc_ir::{Module, SymbolId};
use mycc_linker::map::Piece;
use mycc_linker::module::Role;
use mycc_source::Span;
use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind, elf};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::timing::size_text;

pub struct ObjectFile {
    pub symbol_table: Vec<Line>,
    /// One for each line of the table.
    pub symbol_names: Vec<String>,
    pub relocations: Vec<Line>,
    pub memory_map: Vec<Value>,
}

impl ObjectFile {
    /// `listings` holds each function's machine code, whose lines start with their offsets.
    pub fn read<'a>(
        bytes: &[u8],
        module: &Module,
        listings: impl Iterator<Item = (SymbolId, &'a Vec<Line>)>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let file = object::File::parse(bytes)?;
        let spans: FxHashMap<_, _> =
            module.symbols.values().map(|symbol| (symbol.name.as_str(), symbol.span)).collect();
        let listings: FxHashMap<_, _> = listings.map(|(id, lines)| (module.symbols[id].name.as_str(), lines)).collect();
        let span_of = |name: &str| spans.get(name).copied().unwrap_or_default();
        let span_within = |name: &str, offset: u64| {
            let offset_of = |line: &Line| u64::from_str_radix(line.text.split(':').next()?.trim(), 16).ok();
            let instructions = listings.get(name).and_then(|lines| lines.get(1..)).unwrap_or_default();
            let before = instructions.partition_point(|line| offset_of(line) <= Some(offset));
            instructions[..before].last().map_or_else(|| span_of(name), |line| line.span)
        };

        let mut symbols = mycc_linker::nm::list(bytes, None)?.remove(0).symbols?;
        symbols.sort_by(|one, other| one.name.cmp(&other.name));
        let symbol_names: Vec<String> =
            symbols.iter().map(|symbol| String::from_utf8_lossy(&symbol.name).into()).collect();
        let symbol_table = symbols.iter().zip(&symbol_names).map(|(symbol, name)| {
            let value = symbol.value.map_or(String::new(), |value| format!("{value:08x}"));
            Line { text: format!("{value:>8} {} {name}", symbol.letter), span: span_of(name) }
        });
        let (symbol_table, relocations) = (symbol_table.collect(), relocations(&file, span_within)?);
        Ok(Self { symbol_table, symbol_names, relocations, memory_map: memory_map(&file) })
    }
}

fn relocations(file: &object::File, span_within: impl Fn(&str, u64) -> Span) -> object::Result<Vec<Line>> {
    let mut owners: Vec<_> = (file.symbols().filter(|symbol| symbol.size() > 0))
        .filter_map(|symbol| Some((symbol.section_index()?.0, symbol.address(), symbol.size(), symbol.name().ok()?)))
        .collect();
    owners.sort_unstable();
    let mut lines = Vec::new();
    for section in file.sections().filter(|section| !matches!(section.name(), Ok(".eh_frame"))) {
        for (offset, relocation) in section.relocations() {
            let (RelocationTarget::Symbol(target), RelocationFlags::Elf { r_type }) =
                (relocation.target(), relocation.flags())
            else {
                continue;
            };
            let target = file.symbol_by_index(target)?;
            let target = match (target.name()?, target.section_index()) {
                ("", Some(section)) => file.section_by_index(section)?.name()?,
                (name, _) => name,
            };
            let before = owners.partition_point(|owner| (owner.0, owner.1) <= (section.index().0, offset));
            let owner =
                owners[..before].last().filter(|owner| owner.0 == section.index().0 && offset < owner.1 + owner.2);
            let (name, within) = owner.map_or((section.name()?, offset), |owner| (owner.3, offset - owner.1));
            let addend = relocation.addend();
            let (place, sign) = (format!("{name}+{within:#x}"), if addend < 0 { '-' } else { '+' });
            let text = format!("{place:<14} {:<8} {target}{sign}{:#x}", relocation_name(r_type), addend.unsigned_abs());
            lines.push(Line { text, span: span_within(name, within) });
        }
    }
    Ok(lines)
}

/// x86-64 psABI table 4.9, without `R_X86_64_`.
fn relocation_name(kind: elf::RelocationType) -> String {
    let name = match kind {
        elf::R_X86_64_64 => "64",
        elf::R_X86_64_32 => "32",
        elf::R_X86_64_PC32 => "PC32",
        elf::R_X86_64_PLT32 => "PLT32",
        elf::R_X86_64_GOTPCREL => "GOTPCREL",
        elf::R_X86_64_GOTPCRELX => "GOTPCRELX",
        elf::R_X86_64_REX_GOTPCRELX => "REX_GOTPCRELX",
        elf::R_X86_64_TLSGD => "TLSGD",
        _ => return format!("type {kind}"),
    };
    name.to_owned()
}

/// A box in a region. It lights up with any of `symbols`.
fn part(name: &str, size: u64, symbols: Vec<&str>) -> Value {
    json!({ "name": name, "size": size, "detail": size_text(size), "symbols": symbols })
}

fn region(name: &str, kind: &str, detail: &str, parts: Vec<Value>) -> Value {
    json!({ "name": name, "kind": kind, "detail": detail, "parts": parts })
}

/// The native program's address space, lowest first.
fn memory_map(file: &object::File) -> Vec<Value> {
    use SectionKind::{Data, ReadOnlyData, ReadOnlyDataWithRel, ReadOnlyString, Text, Tls};
    use SectionKind::{UninitializedData, UninitializedTls};
    let regions: [(_, _, _, &[_]); 5] = [
        ("code", "code", "read, execute", &[Text]),
        ("constants", "constants", "read", &[ReadOnlyData, ReadOnlyDataWithRel, ReadOnlyString]),
        ("data", "data", "read, write", &[Data]),
        ("zeroed data", "zeroed", "read, write", &[UninitializedData]),
        ("thread-locals", "zeroed", "a copy a thread", &[Tls, UninitializedTls]),
    ];
    let kind_of = |section: &object::Section| match section.name() {
        Ok(name) if name.starts_with(".data.rel.ro") => ReadOnlyDataWithRel,
        Ok(".eh_frame") => SectionKind::Other,
        _ => section.kind(),
    };
    let mut map = Vec::new();
    for (name, kind, access, kinds) in regions {
        let has_commons = kinds == [UninitializedData];
        let is_here = |symbol: &object::Symbol| match symbol.section_index().map(|index| file.section_by_index(index)) {
            Some(Ok(section)) => kinds.contains(&kind_of(&section)) && symbol.size() > 0,
            _ => has_commons && symbol.is_common(),
        };
        let mut symbols: Vec<_> = file.symbols().filter(is_here).collect();
        symbols.sort_by_key(|symbol| (symbol.section_index().map_or(usize::MAX, |index| index.0), symbol.address()));
        let sections =
            file.sections().filter(|section| kinds.contains(&kind_of(section))).map(|section| section.size());
        let size: u64 =
            sections.chain(symbols.iter().filter(|symbol| symbol.is_common()).map(|symbol| symbol.size())).sum();
        let named = |symbol: &object::Symbol| symbol.name().ok().map(|name| part(name, symbol.size(), vec![name]));
        let mut parts: Vec<_> = symbols.iter().filter_map(named).collect();
        let unnamed = size.saturating_sub(symbols.iter().map(|symbol| symbol.size()).sum());
        let filler = if kind == "constants" { "(literals)" } else { "(padding)" };
        parts.extend((unnamed > 0).then(|| part(filler, unnamed, Vec::new())));
        map.extend((size > 0).then(|| region(name, kind, &format!("{}; {access}", size_text(size)), parts)));
    }
    let imported = file.symbols().filter(|symbol| symbol.is_undefined()).filter_map(|symbol| symbol.name().ok());
    let imported = imported
        .filter(|name| !name.is_empty())
        .map(|name| json!({ "name": name, "size": 0, "detail": "", "symbols": [name] }));
    map.push(region("heap", "dynamic", "grows to higher addresses", Vec::new()));
    map.push(region("libraries", "library", "found by the linker", imported.collect()));
    map.push(region("stack", "dynamic", "grows to lower addresses", Vec::new()));
    map
}

/// Where our linker put each unit of the RV64 program, section by section.
pub fn link_map(linked: crate::machine::link::Attempt, module: &Module) -> Vec<Value> {
    let map = match linked.map(|linked| linked.map) {
        Ok(Some(map)) => map,
        unlinked => {
            let reasons: Vec<_> = unlinked.err().iter().flatten().map(ToString::to_string).collect();
            return vec![region("not linked", "dynamic", &reasons.join("; "), Vec::new())];
        }
    };
    let parts = |piece: &Piece, is_code: bool| {
        let unit = &map.units[piece.unit];
        let entries = piece.entries.iter().map(|(name, _)| name.as_str());
        // A library's member goes by its own name, and the program's unit lights up with its static symbols too.
        let name = unit.name.rsplit(['(', '/']).next().unwrap_or_default().trim_end_matches(')');
        let own = module.symbols.values().filter(|symbol| !unit.system && is_code && symbol.function().is_some());
        let symbols = entries.chain(own.map(|symbol| symbol.name.as_str())).collect();
        let size = piece.range.end - piece.range.start;
        let mut part = part(name, size, symbols);
        part["detail"] = format!("{:x}, {}", piece.range.start, size_text(size)).into();
        part
    };
    let mut regions = Vec::new();
    for segment in &map.segments {
        for section in &segment.sections {
            let kind = match segment.role {
                _ if section.is_code => "code",
                _ if section.name.ends_with("bss") => "zeroed",
                Role::Code | Role::Constants => "constants",
                Role::Data | Role::Mixed => "data",
            };
            let std::ops::Range { start, end } = section.range;
            let detail = format!("{start:x} to {end:x}, {}", size_text(end - start));
            let pieces = section.pieces.iter().map(|piece| parts(piece, section.is_code));
            regions.push(region(&section.name, kind, &detail, pieces.collect()));
        }
    }
    regions
}
