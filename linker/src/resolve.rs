//! Matches every reference with one definition, pulling in the archive members that are needed.
//!
//! A strong definition beats a common one, which beats a weak one. The order of archives matters only when several
//! define one symbol. Afterwards each common symbol has a section, and the sections to keep are marked.

use crate::input::{self, Class, Home, Problem, Section, SectionId, Symbol, Unit};
use crate::module::{Form, Module};
use crate::{Error, Input, text};
use object::LittleEndian as Le;
use object::read::archive::{ArchiveFile, ArchiveOffset};
use rustc_hash::{FxHashMap, FxHashSet};

pub const ENTRY: &[u8] = b"_start";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    System,
    Weak,
    Common,
    Strong,
}

pub struct Global<'a> {
    pub name: &'a [u8],
    /// The unit and its symbol.
    pub definition: Option<(usize, usize)>,
    strength: Option<Strength>,
    /// Whether every reference to it is weak.
    pub weak: bool,
    /// The shared library that defines it, if no unit does, and whether it is a function there.
    pub library: Option<(usize, bool)>,
}

impl Global<'_> {
    pub fn is_common(&self) -> bool {
        self.strength == Some(Strength::Common)
    }
}

/// Why an archive member is in the program.
pub struct Pull {
    pub member: usize,
    pub symbol: String,
    pub by: Option<usize>,
}

/// What a symbol stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Placed {
        section: SectionId,
        offset: u64,
        is_function: bool,
    },
    Absolute(u64),
    /// A global that layout defines, such as `_end`.
    Boundary(usize),
    /// A global that the loader finds in another module.
    Import(usize),
}

#[derive(Default)]
pub struct Program<'a> {
    pub units: Vec<Unit<'a>>,
    pub sections: Vec<Section<'a>>,
    pub globals: Vec<Global<'a>>,
    by_name: FxHashMap<&'a [u8], usize>,
    pub pulls: Vec<Pull>,
    pub libraries: Vec<String>,
    /// Whether undefined symbols are left for the loader.
    is_library: bool,
    /// Each overlay's name, its parent, and its slot counted from the first one after the resident segments.
    pub overlays: Vec<(String, Option<usize>, u64)>,
}

impl<'a> Program<'a> {
    pub fn section(&self, id: SectionId) -> &Section<'a> {
        &self.sections[id.0]
    }

    pub fn add_section(&mut self, section: Section<'a>) -> SectionId {
        self.sections.push(section);
        SectionId(self.sections.len() - 1)
    }

    pub fn all_sections(&self) -> impl Iterator<Item = (SectionId, &Section<'a>)> {
        self.sections.iter().enumerate().map(|(index, section)| (SectionId(index), section))
    }

    pub fn find(&self, name: &[u8]) -> Option<Target> {
        self.by_name.get(name).filter(|&&id| self.globals[id].definition.is_some()).map(|&id| self.global_target(id))
    }

    pub fn target(&self, symbol: &Symbol) -> Target {
        symbol.global.map_or_else(|| own_target(symbol), |id| self.global_target(id))
    }

    fn global_target(&self, id: usize) -> Target {
        let global = &self.globals[id];
        match global.definition {
            Some((unit, index)) => own_target(&self.units[unit].symbols[index]),
            None if self.is_boundary(global.name) => Target::Boundary(id),
            None if global.library.is_some() || self.is_library => Target::Import(id),
            None => Target::Absolute(0),
        }
    }

    fn is_boundary(&self, name: &[u8]) -> bool {
        match name.strip_prefix(b"__start_").or_else(|| name.strip_prefix(b"__stop_")) {
            Some(wanted) => self.sections.iter().any(|section| section.name == wanted),
            None => crate::layout::BOUNDARIES.iter().any(|boundary| boundary.as_bytes() == name),
        }
    }

    /// The symbols that are in the output, with their units: every local, and each global's chosen definition.
    pub fn defined_symbols(&self) -> impl Iterator<Item = (usize, &Symbol<'a>)> {
        self.units.iter().enumerate().flat_map(move |(unit, contents)| {
            let chosen = move |&(index, symbol): &(usize, &Symbol)| {
                symbol.global.is_none_or(|id| self.globals[id].definition == Some((unit, index)))
                    && matches!(symbol.home, Home::Section(id) if self.section(id).is_loaded())
            };
            contents.symbols.iter().enumerate().filter(chosen).map(move |(_, symbol)| (unit, symbol))
        })
    }

    fn intern(&mut self, name: &'a [u8]) -> usize {
        *self.by_name.entry(name).or_insert_with(|| {
            self.globals.push(Global { name, definition: None, strength: None, weak: true, library: None });
            self.globals.len() - 1
        })
    }
}

fn own_target(symbol: &Symbol) -> Target {
    match symbol.home {
        Home::Section(section) => {
            Target::Placed { section, offset: symbol.value, is_function: symbol.kind() == object::elf::STT_FUNC }
        }
        Home::Absolute => Target::Absolute(symbol.value),
        Home::Undefined | Home::Common => Target::Absolute(0),
    }
}

#[derive(Default)]
struct Resolver<'a, 'i> {
    program: Program<'a>,
    /// With each one's place among the inputs.
    archives: Vec<(&'i Input<'a>, ArchiveFile<'a>, usize)>,
    /// The archive and member that would define each name.
    offered: FxHashMap<&'a [u8], (usize, u64)>,
    exported: FxHashMap<Vec<u8>, (usize, bool)>,
    /// References in the order met: the global, the unit, and whether it is weak.
    wanted: Vec<(usize, Option<usize>, bool)>,
    groups: FxHashSet<&'a [u8]>,
    errors: Vec<Error>,
}

pub fn resolve<'a>(inputs: &[Input<'a>], form: Form) -> Result<Program<'a>, Vec<Error>> {
    let mut resolver = Resolver::default();
    resolver.program.is_library = form == Form::Shared;
    if form != Form::Shared {
        let entry = resolver.program.intern(ENTRY);
        resolver.wanted.push((entry, None, false));
    }
    let ordered = inputs.iter().filter(|input| !input.system).chain(inputs.iter().filter(|input| input.system));
    for (position, input) in ordered.enumerate() {
        resolver.add_input(input, position).map_err(|problem| unreadable(&input.name, problem))?;
    }
    resolver.pull_members()?;
    let Resolver { mut program, mut errors, .. } = resolver;
    allocate_commons(&mut program);
    errors.extend(mark_live(&mut program, form));
    if errors.is_empty() { Ok(program) } else { Err(errors) }
}

fn unreadable(name: &str, Problem(problem): Problem) -> Error {
    Error::Other(format!("cannot link {name}: {problem}"))
}

impl<'a, 'i> Resolver<'a, 'i> {
    fn add_input(&mut self, input: &'i Input<'a>, position: usize) -> Result<(), Problem> {
        if input.bytes.starts_with(&object::archive::MAGIC) {
            let archive = ArchiveFile::parse(input.bytes)?;
            archive.members().try_for_each(|member| member?.data(input.bytes).map(drop))?;
            let index = archive.symbols()?;
            if index.is_none() && archive.members().next().is_some() {
                return Err("the archive has no index; run ranlib on it".into());
            }
            for symbol in index.into_iter().flatten() {
                let symbol = symbol?;
                self.offered.entry(symbol.name()).or_insert((self.archives.len(), symbol.offset().0));
            }
            self.archives.push((input, archive, position));
            Ok(())
        } else if Module::is_ours(input.bytes) {
            self.add_library(input)
        } else {
            self.add_unit(
                Unit { name: input.name.clone(), system: input.system, position, ..Unit::default() },
                input.bytes,
            )
        }
    }

    fn add_library(&mut self, input: &Input) -> Result<(), Problem> {
        let library = Module::parse(input.bytes, None).map_err(Problem)?;
        if library.form != Form::Shared {
            return Err("it is already linked; a library is made with --form shared".into());
        }
        for export in library.linkage.exports {
            self.exported.entry(export.name.into()).or_insert((self.program.libraries.len(), export.is_function));
        }
        self.program.libraries.push(input.name.rsplit('/').next().unwrap_or_default().into());
        Ok(())
    }

    fn add_unit(&mut self, unit: Unit<'a>, bytes: &'a [u8]) -> Result<(), Problem> {
        let program = &mut self.program;
        let (id, system) = (program.units.len(), unit.system);
        let unit = input::parse(bytes, (id, unit), &mut program.sections, &mut self.groups)?;
        program.units.push(unit);
        for index in 0..program.units[id].symbols.len() {
            let symbol = program.units[id].symbols[index];
            if symbol.is_local() {
                continue;
            }
            let global_id = program.intern(symbol.name);
            program.units[id].symbols[index].global = Some(global_id);
            let global = &mut program.globals[global_id];
            let strength = match symbol.home {
                Home::Undefined => {
                    global.weak &= symbol.is_weak();
                    self.wanted.push((global_id, Some(id), symbol.is_weak()));
                    continue;
                }
                _ if system => Strength::System,
                Home::Common => Strength::Common,
                _ if symbol.is_weak() => Strength::Weak,
                _ => Strength::Strong,
            };
            match (global.definition, strength) {
                _ if Some(strength) > global.strength => {
                    (global.definition, global.strength) = (Some((id, index)), Some(strength));
                }
                (Some((other, _)), Strength::Strong) => {
                    let objects = [other, id].map(|unit| program.units[unit].name.clone());
                    self.errors.push(Error::Duplicate { symbol: text(symbol.name), objects });
                }
                (Some((unit, index)), Strength::Common) if global.is_common() => {
                    let merged = &mut program.units[unit].symbols[index];
                    (merged.size, merged.value) = (merged.size.max(symbol.size), merged.value.max(symbol.value));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn pull_members(&mut self) -> Result<(), Error> {
        let mut pulled = FxHashSet::default();
        let mut next = 0;
        while let Some(&(id, by, weak)) = self.wanted.get(next) {
            next += 1;
            let global = &mut self.program.globals[id];
            // The program's own libraries may still replace what came along with a system member.
            if global.strength > Some(Strength::System) {
                continue;
            }
            let name = global.name;
            let offer = self.offered.get(name).copied();
            let system = offer.is_none_or(|(archive, _)| self.archives[archive].0.system);
            if system && let Some(&export) = self.exported.get(name) {
                (global.library, global.definition, global.strength) = (Some(export), None, Some(Strength::Weak));
            } else if let Some((archive, offset)) = offer
                && if system { global.definition.is_none() } else { !weak }
                && pulled.insert((archive, offset))
            {
                let (input, archive, position) = self.archives[archive];
                let damaged = |error: object::Error| unreadable(&input.name, error.into());
                let member = archive.member(ArchiveOffset(offset)).map_err(damaged)?;
                let member_name = format!("{}({})", input.name, text(member.name()));
                self.program.pulls.push(Pull { member: self.program.units.len(), symbol: text(name), by });
                let unit = Unit { name: member_name.clone(), system, position, ..Unit::default() };
                (self.add_unit(unit, member.data(input.bytes).map_err(damaged)?))
                    .map_err(|problem| unreadable(&member_name, problem))?;
            }
        }
        Ok(())
    }
}

fn allocate_commons(program: &mut Program) {
    for id in 0..program.globals.len() {
        let Some((unit, index)) = program.globals[id].definition else { continue };
        let symbol = program.units[unit].symbols[index];
        if symbol.home == Home::Common {
            let alignment = symbol.value.next_power_of_two();
            let section = program.add_section(Section::blank(unit, b".bss", Class::Zeros, symbol.size, alignment));
            program.units[unit].symbols[index] = Symbol { home: Home::Section(section), value: 0, ..symbol };
        }
    }
}

/// Keeps all of the program, and what it reaches of the system library. Returns the references that lead nowhere.
fn mark_live(program: &mut Program, form: Form) -> Vec<Error> {
    let mut pending = Vec::new();
    for (id, section) in program.all_sections() {
        let unwinds = section.name == b".eh_frame" && form != Form::Elf;
        let is_root = !program.units[section.unit].system || section.output_name().ends_with(b"_array");
        if is_root && section.class != Class::Ignored && !unwinds {
            pending.push(id);
        }
    }
    let mut errors = Vec::new();
    match program.find(ENTRY) {
        Some(Target::Placed { section, .. }) => pending.push(section),
        _ if form == Form::Shared => {}
        _ => errors.push(Error::Other("nothing defines the entry point `_start`".into())),
    }
    let mut undefined = std::collections::BTreeSet::new();
    while let Some(id) = pending.pop() {
        let section = &mut program.sections[id.0];
        if section.class == Class::Ignored || std::mem::replace(&mut section.live, true) || !section.is_loaded() {
            continue;
        }
        let (unit, relocations) = (section.unit, section.relocations);
        for relocation in relocations {
            let symbol = &program.units[unit].symbols[relocation.r_sym(Le, false) as usize];
            match (program.target(symbol), symbol.global) {
                (Target::Placed { section, .. }, _) if !program.section(section).live => pending.push(section),
                (Target::Absolute(_), Some(global))
                    if program.globals[global].definition.is_none() && !symbol.is_weak() =>
                {
                    undefined.insert((global, unit));
                }
                _ => {}
            }
        }
    }
    let undefined: Vec<_> = undefined.into_iter().collect();
    errors.extend(undefined.chunk_by(|left, right| left.0 == right.0).map(|references| Error::Undefined {
        symbol: text(program.globals[references[0].0].name),
        objects: references.iter().map(|&(_, unit)| program.units[unit].name.clone()).collect(),
    }));
    errors
}
