//! A module: the symbols of one source file, or of a whole program once joined.

use mycc_source::{IdVec, Name, Span, define_id};

use crate::Function;

define_id!(pub SymbolId, "symbol");

#[derive(Clone, Debug, Default)]
pub struct Module {
    /// The file it was compiled from.
    pub name: String,
    /// No two have one name. A local symbol whose name starts with `.` stays out of object files' symbol tables.
    pub symbols: IdVec<SymbolId, Symbol>,
    /// Functions to call before `main`, lowest priority first.
    pub constructors: Vec<Hook>,
    /// Functions to call at exit, lowest priority last.
    pub destructors: Vec<Hook>,
    /// Empty unless it was asked for. The IR's text leaves it out.
    pub debug: Vec<crate::debug::Unit>,
}

#[derive(Clone, Copy, Debug)]
pub struct Hook {
    pub function: SymbolId,
    pub priority: u16,
}

impl Hook {
    pub const DEFAULT_PRIORITY: u16 = u16::MAX;
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: Name,
    pub kind: SymbolKind,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub definition: Definition,
    /// For a function: what a call may do.
    pub effects: Effects,
    pub never_returns: bool,
    /// `setjmp` and its like. A function that calls one keeps all its variables in memory.
    pub returns_twice: bool,
    /// Kept, and taken to be reachable from outside, even if local and unused.
    pub retained: bool,
    /// Its definition, or else its declaration.
    pub span: Span,
}

crate::spelled! {
    SymbolKind {
        Function "function",
        Data "data",
        ThreadLocal "threadlocal",
    }
}

crate::spelled! {
    Linkage {
        Local "local",
        Global "global",
        /// A definition yields to any other; a reference that finds none is the null address.
        Weak "weak",
        /// Zeroed data that merges with others of its name, and yields to a `Global` definition.
        Common "common",
    }
}

crate::spelled! {
    /// Whether a shared library exports the symbol.
    Visibility {
        Default "default",
        Hidden "hidden",
        Protected "protected",
    }
}

crate::spelled! {
    Effects {
        Any "any",
        /// Never calls back into the program, so it cannot reach data whose address was never given away.
        Leaf "leaf",
        /// A leaf that writes no memory and always returns.
        ReadOnly "readonly",
        /// The result depends on the arguments alone.
        None "pure",
    }
}

#[derive(Clone, Debug)]
pub enum Definition {
    /// Defined in another module or a library.
    External,
    Function(Box<Function>),
    Data(Data),
    /// Another name for a symbol that this module defines.
    Alias(SymbolId),
}

#[derive(Clone, Debug)]
pub struct Data {
    pub size: u64,
    pub align: u32,
    /// The first bytes. The rest, up to `size`, are zero.
    pub bytes: Vec<u8>,
    /// Sorted by offset.
    pub relocations: Vec<Relocation>,
    pub read_only: bool,
}

/// The eight bytes at `offset` hold the address of `symbol` plus `addend`.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u64,
    pub symbol: SymbolId,
    pub addend: i64,
}

impl Data {
    pub fn zeroed(size: u64, align: u32) -> Self {
        Self { size, align, bytes: Vec::new(), relocations: Vec::new(), read_only: false }
    }

    pub fn constant(bytes: Vec<u8>, align: u32) -> Self {
        Self { size: bytes.len() as u64, align, bytes, relocations: Vec::new(), read_only: true }
    }

    /// gcc's code takes any variable of 16 bytes or more to be aligned to 16 (x86-64 psABI 3.1.2).
    pub fn preferred_align(&self) -> u32 {
        if self.size >= 16 { self.align.max(16) } else { self.align }
    }

    pub fn is_zeroed(&self) -> bool {
        self.relocations.is_empty() && self.bytes.iter().all(|&byte| byte == 0)
    }
}

impl Symbol {
    /// A symbol that has no definition yet.
    pub fn new(name: Name, kind: SymbolKind, linkage: Linkage, span: Span) -> Self {
        Self {
            name,
            kind,
            linkage,
            visibility: Visibility::Default,
            definition: Definition::External,
            effects: Effects::Any,
            never_returns: false,
            returns_twice: false,
            retained: false,
            span,
        }
    }

    pub fn is_defined(&self) -> bool {
        !matches!(self.definition, Definition::External)
    }

    pub fn function(&self) -> Option<&Function> {
        if let Definition::Function(function) = &self.definition { Some(function) } else { None }
    }

    pub fn data(&self) -> Option<&Data> {
        if let Definition::Data(data) = &self.definition { Some(data) } else { None }
    }

    /// Visits every symbol that this one's definition refers to, with the place that does.
    pub fn for_each_reference(&self, mut visit: impl FnMut(SymbolId, Span)) {
        match &self.definition {
            Definition::External => {}
            Definition::Function(function) => function.for_each_symbol(visit),
            Definition::Data(data) => data.relocations.iter().for_each(|pointer| visit(pointer.symbol, self.span)),
            Definition::Alias(target) => visit(*target, self.span),
        }
    }
}

impl Module {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Says which file it was compiled from.
    pub fn named(mut self, name: String) -> Self {
        self.debug.iter_mut().for_each(|unit| unit.name.clone_from(&name));
        Self { name, ..self }
    }

    /// Adds nameless local data, such as a string literal.
    pub fn add_anonymous(&mut self, data: Data, span: Span) -> SymbolId {
        let name = Name::new(&format!(".L{}", self.symbols.len()));
        let symbol = Symbol::new(name, SymbolKind::Data, Linkage::Local, span);
        self.symbols.push(Symbol { definition: Definition::Data(data), ..symbol })
    }

    /// Looks a symbol up by walking them all: for the odd name, not for each of many.
    pub fn find(&self, name: &str) -> Option<SymbolId> {
        let name = Name::new(name);
        self.symbols.iter().find(|(_, symbol)| symbol.name == name).map(|(id, _)| id)
    }

    pub fn functions(&self) -> impl Iterator<Item = (SymbolId, &Function)> {
        self.symbols.iter().filter_map(|(id, symbol)| Some((id, symbol.function()?)))
    }

    /// The symbol that `id` is another name for, or `id` itself.
    pub fn resolve_alias(&self, mut id: SymbolId) -> SymbolId {
        for _ in 0..self.symbols.len() {
            let Definition::Alias(target) = self.symbols[id].definition else { break };
            id = target;
        }
        id
    }
}
