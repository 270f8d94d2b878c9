//! Finds what the linker must add to the program: the global offset table, stubs for calls into overlays and shared
//! libraries, and the start-up code of the headerless forms. This phase gives them sections; `relocate` fills them.

use crate::input::{Class, Home, Rela, Section, SectionId, Symbol, Unit};
use crate::resolve::{Program, Target};
use crate::{Binding, Error, Form, Options};
use object::LittleEndian as Le;
use object::elf;
use rustc_hash::FxHashMap;
use std::hash::Hash;

pub const STUB_SIZE: u64 = 32;
pub const START_UP_SIZE: u64 = 24 * 4;

/// An entry of the global offset table.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Slot {
    Address(Route),
    /// The word through which a call stub jumps.
    Call(usize),
    ThreadOffset(Target),
    /// The two words of `__tls_get_addr`'s argument.
    ThreadModule(Target),
    ModuleOffset(Target),
}

/// Where a reference leads: to its target, or to a stub that stands in for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Route {
    Direct(Target),
    Stub(Target),
}

/// A set that remembers the order of insertion.
pub struct Table<T> {
    pub entries: Vec<T>,
    positions: FxHashMap<T, u64>,
    pub section: SectionId,
}

impl<T: Copy + Eq + Hash> Table<T> {
    fn new(section: SectionId) -> Self {
        Self { entries: Vec::new(), positions: FxHashMap::default(), section }
    }

    fn insert(&mut self, entry: T) {
        self.positions.entry(entry).or_insert_with(|| {
            self.entries.push(entry);
            self.entries.len() as u64 - 1
        });
    }

    pub fn position(&self, entry: T) -> u64 {
        self.positions[&entry]
    }
}

pub struct Tables {
    pub slots: Table<Slot>,
    /// With overlays, the return stub follows the last of these.
    pub stubs: Table<Target>,
    pub start_up: SectionId,
    /// The offsets of the words that a `pic` module's start-up code sets, ending in 0.
    pub pointers: SectionId,
}

/// The table entry that a relocation of this type refers to in place of its symbol.
pub fn slot_for(kind: elf::RelocationType, route: Route) -> Option<Slot> {
    let (Route::Direct(target) | Route::Stub(target)) = route;
    match kind {
        elf::R_RISCV_GOT_HI20 => Some(Slot::Address(route)),
        elf::R_RISCV_TLS_GOT_HI20 => Some(Slot::ThreadOffset(target)),
        elf::R_RISCV_TLS_GD_HI20 => Some(Slot::ThreadModule(target)),
        _ => None,
    }
}

pub fn route(program: &Program, from: &Section, relocation: &Rela, options: &Options) -> Route {
    let symbol = &program.units[from.unit].symbols[relocation.r_sym(Le, false) as usize];
    let kind = relocation.r_type(Le, false);
    let calls = matches!(
        kind,
        elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT | elf::R_RISCV_JAL | elf::R_RISCV_BRANCH | elf::R_RISCV_RVC_JUMP
    );
    let through_word = matches!(kind, elf::R_RISCV_GOT_HI20 | elf::R_RISCV_64);
    let target = program.target(symbol);
    match (target, symbol.global) {
        _ if !from.is_loaded() => Route::Direct(target),
        (Target::Placed { section, is_function: true, .. }, _) => {
            let overlay = program.section(section).overlay;
            // A pointer may be called from anywhere, so it always leads to the stub.
            let local = calls && overlay == from.overlay || kind == elf::R_RISCV_PCREL_LO12_I;
            if overlay.is_some() && !local { Route::Stub(target) } else { Route::Direct(target) }
        }
        // A library's common symbols merge with the program's when it is loaded.
        (Target::Placed { .. }, Some(id)) if options.form == Form::Shared && through_word => {
            Route::Direct(if program.globals[id].is_common() { Target::Import(id) } else { target })
        }
        (Target::Import(id), _) => {
            // Testing whether a weak function is present should not bring its library in.
            let is_function = program.globals[id].library.is_some_and(|(_, is_function)| is_function);
            let deferred = is_function && (symbol.is_weak() && options.binding == Binding::Lazy || !through_word);
            if calls || deferred { Route::Stub(target) } else { Route::Direct(target) }
        }
        _ => Route::Direct(target),
    }
}

/// The route by which other modules reach an exported symbol.
pub fn export_route(program: &Program, symbol: &Symbol) -> Route {
    match program.target(symbol) {
        target @ Target::Placed { section, .. } if program.section(section).overlay.is_some() => Route::Stub(target),
        target => Route::Direct(target),
    }
}

pub fn exports<'a>(program: &'a Program) -> impl Iterator<Item = &'a Symbol<'a>> {
    let own = program.defined_symbols().filter(|&(unit, _)| !program.units[unit].system).map(|(_, symbol)| symbol);
    own.filter(|symbol| !symbol.is_local() && !symbol.hidden && symbol.kind() != elf::STT_TLS)
}

pub fn build(program: &mut Program, options: &Options) -> Result<Tables, Error> {
    let form = options.form;
    if !form.has_header() && !program.libraries.is_empty() {
        return Err(Error::Other(format!("a {form} module has no header in which to name shared libraries")));
    }
    let unit = program.units.len();
    program.units.push(Unit { name: "(linker)".into(), system: true, position: usize::MAX, ..Unit::default() });
    let mut add = |name, class| program.add_section(Section::blank(unit, name, class, 0, 8));
    let mut tables = Tables {
        start_up: add(b".text.first", Class::Code),
        stubs: Table::new(add(b".text.stubs", Class::Code)),
        slots: Table::new(add(b".got", Class::Data)),
        pointers: add(b".rodata.pointers", Class::Constants),
    };
    let mut words = 0;
    for section in program.sections.iter().filter(|section| section.is_loaded()) {
        for relocation in section.relocations {
            let (kind, route) = (relocation.r_type(Le, false), route(program, section, relocation, options));
            tables.add_stub(route);
            words += u64::from(kind == elf::R_RISCV_64);
            if let Some(slot) = slot_for(kind, route) {
                tables.slots.insert(slot);
                if let Slot::ThreadModule(target) = slot {
                    tables.slots.insert(Slot::ModuleOffset(target));
                }
            }
        }
    }
    exports(program).for_each(|symbol| tables.add_stub(export_route(program, symbol)));

    let (slots, stubs) = (tables.slots.entries.len() as u64, tables.stubs.entries.len() as u64);
    program.sections[tables.slots.section.0].size = 8 * slots;
    program.sections[tables.stubs.section.0].size = STUB_SIZE * (stubs + u64::from(!program.overlays.is_empty()));
    program.sections[tables.start_up.0].size = if form.has_header() { 0 } else { START_UP_SIZE };
    program.sections[tables.pointers.0].size = if form == Form::Pic { 4 * (words + slots + 1) } else { 0 };
    for (name, section) in [("__mycc_start_up", tables.start_up), ("__mycc_stubs", tables.stubs.section)] {
        let (name, home, size) = (name.as_bytes(), Home::Section(section), program.section(section).size);
        let info = elf::SymbolInfo::new(elf::STB_LOCAL, elf::STT_FUNC);
        let symbol = Symbol { name, home, value: 0, size, info, hidden: true, global: None };
        program.units[unit].symbols.extend((size > 0).then_some(symbol));
    }
    Ok(tables)
}

impl Tables {
    fn add_stub(&mut self, route: Route) {
        if let Route::Stub(target) = route {
            self.stubs.insert(target);
            if let Target::Import(id) = target {
                self.slots.insert(Slot::Call(id));
            }
        }
    }
}
