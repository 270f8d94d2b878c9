//! The link map: where everything went and why, as data and as text.

use crate::input::{Class, Home};
use crate::layout::Layout;
use crate::module::{Role, SLOT};
use crate::resolve::{ENTRY, Program, Target};
use crate::{Form, text};
use object::LittleEndian as Le;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

#[derive(Clone, Debug)]
pub struct LinkMap {
    pub form: Form,
    pub entry: Option<u64>,
    /// In order of their numbers.
    pub segments: Vec<Segment>,
    pub units: Vec<Unit>,
    pub members: Vec<PulledMember>,
    pub libraries: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub role: Role,
    pub range: Range<u64>,
    /// The name of the overlay that it is.
    pub overlay: Option<String>,
    pub sections: Vec<Section>,
}

#[derive(Clone, Debug)]
pub struct Section {
    pub name: String,
    pub is_code: bool,
    pub range: Range<u64>,
    pub pieces: Vec<Piece>,
}

/// What one compile unit put in a section.
#[derive(Clone, Debug)]
pub struct Piece {
    /// An index into `LinkMap::units`.
    pub unit: usize,
    pub range: Range<u64>,
    /// The global symbols defined here, with their addresses.
    pub entries: Vec<(String, u64)>,
}

#[derive(Clone, Debug)]
pub struct Unit {
    pub name: String,
    pub source: Option<String>,
    pub language: &'static str,
    /// Whether it belongs to the machine's library.
    pub system: bool,
    /// Each symbol it uses from elsewhere, with the unit or library that has it.
    pub references: Vec<(String, Option<String>)>,
}

#[derive(Clone, Debug)]
pub struct PulledMember {
    pub member: String,
    pub symbol: String,
    /// The unit that referred to the symbol; none for the entry point.
    pub by: Option<String>,
}

fn size(range: &Range<u64>) -> u64 {
    range.end - range.start
}

impl Segment {
    /// The unit with the most bytes in it, preferring the program's own.
    pub fn main_unit<'m>(&self, map: &'m LinkMap) -> Option<&'m Unit> {
        let mut sizes = vec![0; map.units.len()];
        self.sections
            .iter()
            .flat_map(|section| &section.pieces)
            .for_each(|piece| sizes[piece.unit] += size(&piece.range));
        let present = map.units.iter().zip(sizes).filter(|&(_, size)| size > 0);
        present.max_by_key(|&(unit, size)| (!unit.system, size)).map(|(unit, _)| unit)
    }
}

pub(crate) fn build(program: &Program, layout: &Layout, form: Form) -> LinkMap {
    let mut entries = vec![Vec::new(); program.sections.len()];
    for (_, symbol) in program.defined_symbols().filter(|(_, symbol)| !symbol.is_local()) {
        if let Home::Section(id) = symbol.home {
            entries[id.0].push((text(symbol.name), layout.address(id).wrapping_add(symbol.value)));
        }
    }
    let mut segments = Vec::new();
    for extent in &layout.segments {
        let mut sections = Vec::new();
        for output in
            layout.sections.iter().filter(|output| output.overlay == extent.overlay && output.class != Class::Debug)
        {
            let mut pieces = Vec::<Piece>::new();
            for &id in &output.members {
                let (unit, start) = (program.section(id).unit, layout.address(id));
                let range = start.max(extent.range.start)..(start + program.section(id).size).min(extent.range.end);
                if range.is_empty() {
                    continue;
                }
                let mut entries: Vec<_> =
                    entries[id.0].iter().filter(|entry| range.contains(&entry.1)).cloned().collect();
                entries.sort_by_key(|entry| entry.1);
                match pieces.last_mut() {
                    Some(last) if last.unit == unit => {
                        last.range.end = range.end;
                        last.entries.extend(entries);
                    }
                    _ => pieces.push(Piece { unit, range, entries }),
                }
            }
            if let (Some(first), Some(last)) = (pieces.first(), pieces.last()) {
                let range = first.range.start..last.range.end;
                sections.push(Section { name: text(output.name), is_code: output.class == Class::Code, range, pieces });
            }
        }
        let overlay = extent.overlay.map(|overlay| program.overlays[overlay].0.clone());
        segments.push(Segment { role: extent.role, range: extent.range.clone(), overlay, sections });
    }
    let name_of = |unit: usize| program.units[unit].name.clone();
    let members = program.pulls.iter().map(|pull| PulledMember {
        member: name_of(pull.member),
        symbol: pull.symbol.clone(),
        by: pull.by.map(name_of),
    });
    LinkMap {
        form,
        entry: program
            .find(ENTRY)
            .map(|entry| if form.has_header() { layout.address_of(program, entry) } else { layout.origin }),
        segments,
        units: (0..program.units.len()).map(|unit| describe_unit(program, unit)).collect(),
        members: members.collect(),
        libraries: program.libraries.clone(),
    }
}

fn describe_unit(program: &Program, index: usize) -> Unit {
    let unit = &program.units[index];
    let mut references = BTreeSet::new();
    for section in program.sections[unit.sections.clone()].iter().filter(|section| section.is_loaded()) {
        for relocation in section.relocations {
            let symbol = &unit.symbols[relocation.r_sym(Le, false) as usize];
            let Some(global) = symbol.global.map(|id| &program.globals[id]) else { continue };
            let owner = match (global.definition, global.library) {
                (Some((owner, _)), _) if owner == index => continue,
                (Some((owner, _)), _) => Some(program.units[owner].name.clone()),
                (_, Some((library, _))) => Some(program.libraries[library].clone()),
                _ => matches!(program.target(symbol), Target::Boundary(_)).then(|| "(linker)".into()),
            };
            references.insert((text(symbol.name), owner));
        }
    }
    let source = unit.source();
    let extension = source.as_deref().and_then(|source| source.rsplit_once('.')).map(|(_, last)| last.to_lowercase());
    let language = match extension.as_deref() {
        Some("c" | "i") => "C",
        Some("cob" | "cbl") => "COBOL",
        Some("src") => "C/COBOL",
        Some("ir") => "IR",
        Some("f" | "f90") => "Fortran",
        Some("cc" | "cpp") => "C++",
        Some("s" | "o") | None => "assembly",
        Some(_) => "other",
    };
    Unit {
        name: unit.name.clone(),
        source,
        language,
        system: unit.system,
        references: references.into_iter().collect(),
    }
}

/// A size in hexadecimal and in decimal.
fn sizes(range: &Range<u64>) -> String {
    format!("{0:8X} {0:>9}", size(range))
}

fn addresses(range: &Range<u64>) -> String {
    format!("{:08X}-{:08X}", range.start, range.end - 1)
}

impl fmt::Display for LinkMap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mode = self.form.address_mode();
        let form = format!("{}{}", self.form, mode.map(|mode| format!(" ({mode})")).unwrap_or_default());
        writeln!(out, "LINK MAP\n\nForm   {form}")?;
        if let Some(entry) = self.entry {
            writeln!(out, "Entry  {entry:08X}")?;
        }
        let parts: &[_] = match mode {
            Some(_) => &[("DATA PART", Some(false)), ("PROC PART", Some(true))],
            None => &[("SEGMENTS", None)],
        };
        for &(title, code) in parts {
            writeln!(out, "\n{title}\n\n{:<40} {:<17} {:>8} {:>9}  LANGUAGE  FILE", "", "ADDRESSES", "HEX", "DECIMAL")?;
            for (number, segment) in self.segments.iter().enumerate() {
                self.write_segment(out, number, segment, code)?;
            }
        }

        writeln!(out, "\nEXTERNAL REFERENCES\n")?;
        for unit in self.units.iter().filter(|unit| !unit.references.is_empty()) {
            writeln!(out, "{}", unit.name)?;
            for (symbol, owner) in &unit.references {
                writeln!(out, "  {symbol:<38} {}", owner.as_deref().unwrap_or("(not in this link)"))?;
            }
        }
        writeln!(out, "\nLIBRARY MEMBERS\n")?;
        for PulledMember { member, symbol, by } in &self.members {
            writeln!(out, "{member:<40} for {symbol}, wanted by {}", by.as_deref().unwrap_or("the loader"))?;
        }
        for library in &self.libraries {
            writeln!(out, "{library:<40} shared")?;
        }
        if mode.is_some() {
            writeln!(out, "\nSEGMENT SIZES, {form}\n\nSEG LSA     BYTES  0{:>31}  MAIN UNIT", "64 KiB")?;
            for (number, segment) in self.segments.iter().enumerate() {
                let (lsa, size) = (segment.range.start / SLOT, size(&segment.range));
                let bar = "#".repeat((size * 32).div_ceil(SLOT) as usize);
                let unit = segment.main_unit(self).map_or("", |unit| &unit.name);
                writeln!(out, "{number:>3} {lsa:>3} {size:>9}  {bar:.<32}  {unit}")?;
            }
        }
        Ok(())
    }
}

impl LinkMap {
    /// Writes a segment's code, its data, or with `None` both.
    fn write_segment(
        &self,
        out: &mut fmt::Formatter,
        number: usize,
        segment: &Segment,
        code: Option<bool>,
    ) -> fmt::Result {
        let mut sections =
            segment.sections.iter().filter(|section| code.is_none_or(|code| code == section.is_code)).peekable();
        if sections.peek().is_none() {
            return Ok(());
        }
        let lsa = code.map(|_| format!(", LSA {}", segment.range.start / SLOT)).unwrap_or_default();
        let role =
            segment.overlay.as_ref().map_or_else(|| segment.role.name().into(), |name| format!("overlay {name}"));
        let title = format!("Segment {number}{lsa}: {role}");
        writeln!(out, "{title:<40} {} {}", addresses(&segment.range), sizes(&segment.range))?;
        for section in sections {
            writeln!(out, "  {:<38} {} {}", section.name, addresses(&section.range), sizes(&section.range))?;
            for Piece { unit, range, entries } in &section.pieces {
                let Unit { name, language, source, .. } = &self.units[*unit];
                let source = source.as_deref().unwrap_or("-");
                writeln!(out, "    {name:<36} {} {}  {language:<9} {source}", addresses(range), sizes(range))?;
                entries.iter().try_for_each(|(name, address)| writeln!(out, "      {name:<34} {address:08X}"))?;
            }
        }
        Ok(())
    }
}
