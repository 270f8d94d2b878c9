//! Function names and source lines for guest addresses. Nothing is parsed until someone asks.
//!
//! An address within an overlay must carry that overlay's tag.

use gimli::{AttributeValue, EndianSlice, LittleEndian};
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::cell::OnceCell;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Line {
    pub file: Rc<SourceFile>,
    pub number: u32,
}

#[derive(PartialEq, Eq, Debug)]
pub struct SourceFile {
    /// As it was given to the compiler.
    pub name: PathBuf,
    /// With the directory in which the compiler ran.
    pub path: PathBuf,
}

impl fmt::Display for Line {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.file.name.display(), self.number)
    }
}

/// One range of the code of an inlined call.
struct InlinedRange {
    addresses: Range<u64>,
    callee: String,
    call_line: Option<Line>,
}

#[derive(Default)]
pub struct Symbols {
    /// Each module's ELF file, and what was added to its addresses.
    files: Vec<(Vec<u8>, u64)>,
    functions: OnceCell<Vec<(Range<u64>, String)>>,
    lines: OnceCell<Vec<(Range<u64>, Line)>>,
    /// A call comes before those within it.
    inlined_ranges: OnceCell<Vec<InlinedRange>>,
}

impl Symbols {
    /// The symbols of any ELF file, at the addresses it was linked for.
    pub fn of(elf: &[u8]) -> Self {
        Self { files: vec![(elf.to_vec(), 0)], ..Self::default() }
    }

    pub(crate) fn add(&mut self, elf: &[u8], bias: u64) {
        self.files.push((elf.to_vec(), bias));
        self.functions.take();
        self.lines.take();
        self.inlined_ranges.take();
    }

    /// The program's own ELF file, and what was added to its addresses.
    pub fn program(&self) -> Option<(&[u8], u64)> {
        self.files.first().map(|(elf, bias)| (&elf[..], *bias))
    }

    fn objects(&self) -> impl Iterator<Item = (object::File<'_>, u64)> {
        self.files.iter().filter_map(|(elf, bias)| Some((object::File::parse(&elf[..]).ok()?, *bias)))
    }

    fn functions(&self) -> &[(Range<u64>, String)] {
        self.functions.get_or_init(|| {
            let mut functions = Vec::new();
            for (file, bias) in self.objects() {
                for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0) {
                    let start = symbol.address().wrapping_add(bias);
                    functions
                        .push((start..start.saturating_add(symbol.size()), symbol.name().unwrap_or("?").to_owned()));
                }
            }
            // Of several names for one function the last is used, so the plainest goes there.
            functions.sort_by_key(|(range, name)| (range.start, !name.starts_with('_')));
            functions
        })
    }

    fn lines(&self) -> &[(Range<u64>, Line)] {
        self.lines.get_or_init(|| {
            let mut lines = Vec::new();
            for (file, bias) in self.objects() {
                // A damaged table still gives the lines before the damage.
                let _ = read_lines(&file, bias, &mut lines);
            }
            lines.sort_by_key(|(range, _)| range.start);
            lines
        })
    }

    /// The start and the name of the function that holds `address`.
    pub fn function_at(&self, address: u64) -> Option<(u64, &str)> {
        containing(self.functions(), address).map(|(range, name)| (range.start, name.as_str()))
    }

    pub fn line_at(&self, address: u64) -> Option<&Line> {
        containing(self.lines(), address).map(|(_, line)| line)
    }

    /// The source-level frames at `address`, innermost first: each inlined call, and then the function that holds it.
    pub fn list_frames(&self, address: u64) -> Vec<(&str, Option<&Line>)> {
        let Some((_, function)) = self.function_at(address) else { return Vec::new() };
        let ranges = self.inlined_ranges.get_or_init(|| {
            let mut ranges = Vec::new();
            self.objects().for_each(|(file, bias)| _ = read_inlined_ranges(&file, bias, &mut ranges));
            ranges
        });
        let calls = ranges.iter().rev().filter(|range| range.addresses.contains(&address));
        let names = calls.clone().map(|call| call.callee.as_str()).chain([function]);
        names.zip([self.line_at(address)].into_iter().chain(calls.map(|call| call.call_line.as_ref()))).collect()
    }

    pub fn function_named(&self, name: &str) -> Option<u64> {
        self.functions().iter().find(|(_, found)| found == name).map(|(range, _)| range.start)
    }

    /// The address and the size of a variable.
    pub fn variable_named(&self, name: &str) -> Option<(u64, u64)> {
        self.objects().find_map(|(file, bias)| {
            let symbol = file.symbol_by_name(name).filter(|symbol| symbol.kind() == SymbolKind::Data)?;
            Some((symbol.address().wrapping_add(bias), symbol.size()))
        })
    }

    /// Where the first line with code at or after `number` starts, in each function that has it.
    pub fn addresses_of_line(&self, file: &Path, number: u32) -> Vec<u64> {
        let candidates =
            || self.lines().iter().filter(|(_, line)| line.number >= number && line.file.path.ends_with(file));
        let nearest = candidates().map(|(_, line)| line.number).min();
        let mut starts: Vec<u64> =
            candidates().filter(|(_, line)| Some(line.number) == nearest).map(|(range, _)| range.start).collect();
        starts.dedup_by_key(|start| self.function_at(*start).map(|(function, _)| function));
        starts
    }
}

fn containing<T>(sorted: &[(Range<u64>, T)], address: u64) -> Option<&(Range<u64>, T)> {
    sorted[..sorted.partition_point(|(range, _)| range.start <= address)].last().filter(|found| address < found.0.end)
}

type Reader<'a> = EndianSlice<'a, LittleEndian>;

fn load_dwarf<'a>(file: &object::File<'a>) -> gimli::Result<gimli::Dwarf<Reader<'a>>> {
    gimli::Dwarf::load(|id| {
        let bytes = file.section_by_name(id.name()).and_then(|section| section.data().ok()).unwrap_or_default();
        Ok(EndianSlice::new(bytes, LittleEndian))
    })
}

/// File number `index` of the unit's line table.
fn read_source_file(unit: gimli::UnitRef<Reader>, index: u64) -> Option<Rc<SourceFile>> {
    let header = unit.line_program.as_ref()?.header();
    let entry = header.file(index)?;
    let compiled_in = PathBuf::from(unit.comp_dir.map(|name| name.to_string_lossy().into_owned()).unwrap_or_default());
    let read_path = |value| unit.attr_string(value).ok().map(|name| PathBuf::from(&*name.to_string_lossy()));
    let directory = entry.directory(header).and_then(read_path).unwrap_or_default();
    let path = compiled_in.join(directory).join(read_path(entry.path_name()).unwrap_or_default());
    Some(Rc::new(SourceFile { name: path.strip_prefix(&compiled_in).unwrap_or(&path).into(), path }))
}

fn read_inlined_ranges(file: &object::File, bias: u64, ranges: &mut Vec<InlinedRange>) -> gimli::Result<()> {
    let dwarf = load_dwarf(file)?;
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let unit = unit.unit_ref(&dwarf);
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            let (gimli::DW_TAG_inlined_subroutine, Some(AttributeValue::UnitRef(origin))) =
                (entry.tag(), entry.attr_value(gimli::DW_AT_abstract_origin))
            else {
                continue;
            };
            let Some(name) = unit.entry(origin)?.attr_value(gimli::DW_AT_name) else { continue };
            let callee = unit.attr_string(name)?.to_string_lossy().into_owned();
            let call_line = match (entry.attr_value(gimli::DW_AT_call_file), entry.attr_value(gimli::DW_AT_call_line)) {
                (Some(AttributeValue::FileIndex(index)), Some(AttributeValue::Udata(number))) => {
                    read_source_file(unit, index).map(|file| Line { file, number: number as u32 })
                }
                _ => None,
            };
            let mut addresses = unit.die_ranges(entry)?;
            while let Some(range) = addresses.next()? {
                let addresses = range.begin.wrapping_add(bias)..range.end.wrapping_add(bias);
                ranges.push(InlinedRange { addresses, callee: callee.clone(), call_line: call_line.clone() });
            }
        }
    }
    Ok(())
}

fn read_lines(file: &object::File, bias: u64, lines: &mut Vec<(Range<u64>, Line)>) -> gimli::Result<()> {
    let dwarf = load_dwarf(file)?;
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let Some(program) = unit.line_program.clone() else { continue };
        let (mut rows, mut files) = (program.rows(), rustc_hash::FxHashMap::default());
        let mut open: Option<(u64, Line)> = None;
        while let Some((_, row)) = rows.next_row()? {
            let address = row.address().wrapping_add(bias);
            lines.extend(open.take().filter(|(start, _)| *start < address).map(|(start, line)| (start..address, line)));
            let (Some(number), false) = (row.line(), row.end_sequence()) else { continue };
            let index = row.file_index();
            let Some(file) = files.entry(index).or_insert_with(|| read_source_file(unit.unit_ref(&dwarf), index))
            else {
                continue;
            };
            open = Some((address, Line { file: file.clone(), number: number.get() as u32 }));
        }
    }
    Ok(())
}
