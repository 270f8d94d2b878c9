//! A session's COBOL: each input is compiled as a program of its own, whose records and files are shared by name.

use std::fmt::Write as _;
use std::ops::Range;

use mycc_ir::Module;
use mycc_parser::cobol::ast::Clause;
use mycc_runtime::number::{Encoding, Format, is_valid};
use mycc_source::{Diagnostics, FileId, Name, SourceMap};

use super::data::{Class, Declarations, Image, ItemId, Storage};
use super::{Options, lower};

const MOST_ELEMENTS: usize = 50;
const LONGEST_TEXT: usize = 400;

pub struct Compiled {
    pub module: Module,
    pub records: Vec<Record>,
}

/// Storage that the module refers to as a common symbol, and leaves for the session to fill.
pub struct Record {
    pub symbol: Name,
    pub size: usize,
    /// The items that start it, each with all that is inside.
    pub fields: Vec<Field>,
    image: Image,
}

pub struct Field {
    pub name: Option<Name>,
    /// Its picture, usage and occurrences, as they were written.
    pub description: String,
    /// From the start of the record.
    pub offset: usize,
    pub size: usize,
    pub occurs: Option<usize>,
    pub children: Vec<Field>,
    format: Option<Format>,
}

pub fn compile(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Option<Compiled> {
    let (programs, lexed) = super::parse(sources, file, ranges, options, diagnostics)?;
    let mut data = Declarations::new(&programs, lexed.options, diagnostics);
    if diagnostics.has_errors() {
        return None;
    }
    let mut records = Vec::new();
    data.files.values_mut().for_each(|file| file.external = true);
    for id in data.areas.ids() {
        let area = &data.areas[id];
        let name = area.records.iter().find_map(|&record| data.items[record].name);
        let symbol = match (area.storage, name) {
            (Storage::Working | Storage::File, Some(name)) => symbol_of(name.as_str()),
            (Storage::External(name), _) => Name::new(&name.as_str().replace('-', "_")),
            _ => continue,
        };
        let mut image = Image::default();
        area.records.first().into_iter().for_each(|&record| data.draw(record, &mut image));
        let fields = area.records.iter().map(|&record| field(&data, record, sources)).collect();
        records.push(Record { symbol, size: area.size, fields, image });
        data.areas[id].storage = Storage::External(symbol);
    }
    let options = &Options { observable: true, ..options.clone() };
    let module = lower::lower(lower::Input { programs: &programs, data: &data, sources, options }, diagnostics)?;
    Some(Compiled { module, records })
}

/// The symbol for the record of this name. It is none that C can spell, and lowering leaves it as it is.
pub fn symbol_of(record: &str) -> Name {
    Name::new(&format!("{}.record", record.replace('-', ".")))
}

fn field(data: &Declarations, id: ItemId, sources: &SourceMap) -> Field {
    let item = &data.items[id];
    let written = item.clauses.iter().filter_map(|(clause, span)| match clause {
        Clause::Picture(picture) => Some(format!("PIC {picture}")),
        Clause::Usage(_) => Some(String::from_utf8_lossy(sources.text(*span)).to_uppercase()),
        _ => None,
    });
    let mut description = written.collect::<Vec<_>>().join(" ");
    if description.is_empty() {
        description += if item.class == Class::Group { "group" } else { "number" };
    }
    let children = item.children.iter().map(|&child| field(data, child, sources)).collect();
    let occurs = item.occurs.as_ref().map(|occurs| occurs.max);
    Field {
        name: item.name,
        description,
        offset: item.offset,
        size: item.size,
        occurs,
        children,
        format: item.format(),
    }
}

impl Record {
    pub fn first_contents(&self) -> Vec<u8> {
        self.image.flatten(self.size)
    }
}

impl Field {
    /// The value of one occurrence, given its bytes.
    pub fn show(&self, bytes: &[u8]) -> String {
        match self.format {
            Some(format) => number(format, &bytes[..self.size]),
            None if self.children.is_empty() => quoted(&bytes[..self.size]),
            None => {
                let named = self.children.iter().filter(|child| child.name.is_some() || !child.children.is_empty());
                let parts = named.map(|child| {
                    let value = child.show_all(&bytes[child.offset - self.offset..]);
                    child.name.map_or(value.clone(), |name| format!("{name} = {value}"))
                });
                format!("{{{}}}", parts.collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// The value of every occurrence, given the bytes from the first on.
    pub fn show_all(&self, bytes: &[u8]) -> String {
        let Some(count) = self.occurs else { return self.show(bytes) };
        let mut text = String::from("[");
        for index in 0..count {
            text += if index == 0 { "" } else { ", " };
            if index == MOST_ELEMENTS || text.len() > 2 * LONGEST_TEXT {
                _ = write!(text, "... {} more", count - index);
                break;
            }
            text += &self.show(&bytes[index * self.size..]);
        }
        text + "]"
    }
}

fn number(format: Format, bytes: &[u8]) -> String {
    if format.encoding == Encoding::Float {
        let double = bytes.try_into().map(|bytes| format!("{:?}", f64::from_le_bytes(bytes)));
        return double.or(bytes.try_into().map(|bytes| format!("{:?}", f32::from_le_bytes(bytes)))).unwrap_or_default();
    }
    if format.is_decimal() && !is_valid(bytes, format.code()) {
        return format!("{}, which is no number", quoted(bytes));
    }
    let (value, places) = (format.decode(bytes), format.scale.unsigned_abs().into());
    let sign = if value < 0 { "-" } else { "" };
    if format.scale <= 0 {
        return format!("{value}{}", "0".repeat(if value == 0 { 0 } else { places }));
    }
    let digits = format!("{:0width$}", value.unsigned_abs(), width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    format!("{sign}{whole}.{fraction}")
}

/// A literal: in hexadecimal if it is not all text.
fn quoted(bytes: &[u8]) -> String {
    let (shown, more) = (&bytes[..bytes.len().min(LONGEST_TEXT)], if bytes.len() > LONGEST_TEXT { "..." } else { "" });
    match str::from_utf8(shown).ok().filter(|text| !text.contains(char::is_control)) {
        Some(text) => format!("\"{}\"{more}", text.replace('"', "\"\"")),
        None => format!("X\"{}\"{more}", shown.iter().map(|byte| format!("{byte:02X}")).collect::<String>()),
    }
}
