//! Joins the modules of one program, resolving symbols by name as a linker would.

use mycc_source::{Diagnostic, Diagnostics, IdVec, Name, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Definition, Hook, Linkage, Module, Optimiser, Symbol, SymbolId, SymbolKind};

/// Local symbols whose names clash get a numbered suffix.
pub fn join(mut modules: Vec<Module>, diagnostics: &mut Diagnostics) -> Module {
    if modules.len() == 1 {
        return modules.remove(0);
    }
    let mut joined = Module::new(modules.first().map_or("", |first| &first.name));
    let shared = |symbol: &&Symbol| symbol.linkage != Linkage::Local;
    let mut taken: FxHashSet<Name> =
        modules.iter().flat_map(|module| module.symbols.values().filter(shared)).map(|symbol| symbol.name).collect();
    let mut globals: FxHashMap<Name, SymbolId> = FxHashMap::default();
    // The file that each joined symbol's winning declaration came from.
    let mut origins: IdVec<SymbolId, usize> = IdVec::new();
    let files: Vec<String> = modules.iter().map(|module| module.name.clone()).collect();

    for (file, module) in modules.into_iter().enumerate() {
        let mut place = |symbol: &Symbol| {
            let mut add = |name| {
                origins.push(file);
                joined.symbols.push(Symbol::new(name, symbol.kind, Linkage::Weak, Span::NONE))
            };
            if symbol.linkage != Linkage::Local {
                return *globals.entry(symbol.name).or_insert_with(|| add(symbol.name));
            }
            let mut name = symbol.name;
            while !taken.insert(name) {
                name = Name::new(&format!("{name}.{file}"));
            }
            add(name)
        };
        let ids: IdVec<SymbolId, SymbolId> = module.symbols.values().map(&mut place).collect();
        for (mut symbol, &id) in module.symbols.into_values().zip(ids.values()) {
            renumber(&mut symbol.definition, &ids);
            let known = &mut joined.symbols[id];
            symbol.name = known.name;
            if let Some(problem) = conflict(known, &symbol) {
                let (first, second) = (&files[origins[id]], &files[file]);
                let message = format!("`{}` {problem}: in {first} and in {second}", known.name);
                diagnostics.push(Diagnostic::error(symbol.span, message).related(known.span, "the other is here"));
            } else if merge(known, symbol) {
                origins[id] = file;
            }
        }
        for mut unit in module.debug {
            unit.map_symbols(|symbol| ids[symbol]);
            joined.debug.push(unit);
        }
        let renumbered = |hook: &Hook| Hook { function: ids[hook.function], ..*hook };
        joined.constructors.extend(module.constructors.iter().map(renumbered));
        joined.destructors.extend(module.destructors.iter().map(renumbered));
    }
    joined
}

/// Does a linker's `--wrap=name` for the references that [`join`] will resolve, and so hide from the linker: an undefined
/// `name` becomes `__wrap_name`, and an undefined `__real_name` becomes `name`.
pub fn wrap_symbol(modules: &mut [Module], name: &str) {
    let [name, wrapper, real] = ["", "__wrap_", "__real_"].map(|prefix| Name::new(&format!("{prefix}{name}")));
    let is_definition =
        |symbol: &Symbol| symbol.name == name && symbol.is_defined() && symbol.linkage != Linkage::Local;
    if modules.len() == 1 || !modules.iter().any(|module| module.symbols.values().any(is_definition)) {
        return;
    }
    for symbol in modules.iter_mut().flat_map(|module| module.symbols.values_mut()) {
        if !symbol.is_defined() && [name, real].contains(&symbol.name) {
            symbol.name = if symbol.name == name { wrapper } else { name };
        }
    }
}

fn renumber(definition: &mut Definition, ids: &IdVec<SymbolId, SymbolId>) {
    match definition {
        Definition::External => {}
        Definition::Function(function) => function.map_symbols(|symbol| ids[symbol]),
        Definition::Data(data) => data.relocations.iter_mut().for_each(|pointer| pointer.symbol = ids[pointer.symbol]),
        Definition::Alias(target) => *target = ids[*target],
    }
}

/// Which of two symbols of one name wins.
fn strength(symbol: &Symbol) -> u8 {
    match (symbol.is_defined(), symbol.linkage) {
        (false, Linkage::Weak) => 0,
        (false, _) => 1,
        (true, Linkage::Weak) => 2,
        (true, Linkage::Common) => 3,
        (true, _) => REAL_DEFINITION,
    }
}

const REAL_DEFINITION: u8 = 4;

fn conflict(known: &Symbol, new: &Symbol) -> Option<&'static str> {
    let common_function = |one: &Symbol, other: &Symbol| one.linkage == Linkage::Common && other.function().is_some();
    if strength(known).min(strength(new)) == REAL_DEFINITION {
        Some("is defined twice")
    } else if (known.kind == SymbolKind::ThreadLocal) != (new.kind == SymbolKind::ThreadLocal) {
        Some("is thread-local in only one of its declarations")
    } else if common_function(known, new) || common_function(new, known) {
        Some("is defined both as a variable and as a function")
    } else {
        None
    }
}

/// Keeps the stronger symbol, and tells whether that is the new one.
fn merge(known: &mut Symbol, mut new: Symbol) -> bool {
    let replaces = strength(&new) > strength(known) || strength(known) == 0;
    if replaces {
        std::mem::swap(known, &mut new);
    }
    known.retained |= new.retained;
    // Each file may use as much of a common block as it declared.
    if let (Definition::Data(kept), Definition::Data(other), Linkage::Common) =
        (&mut known.definition, &new.definition, new.linkage)
    {
        kept.size = kept.size.max(other.size);
        kept.align = kept.align.max(other.align);
        kept.read_only = false;
    }
    replaces
}

/// An error for each symbol in `missing` that is still used once dead code is gone, pointing at a use.
pub fn undefined_symbols(optimiser: &Optimiser, missing: &[SymbolId]) -> Vec<Diagnostic> {
    let module = &optimiser.module;
    let mut unreported: FxHashSet<SymbolId> = missing.iter().copied().collect();
    let mut is_suspect = false;
    module.symbols.values().for_each(|user| user.for_each_reference(|id, _| is_suspect |= unreported.contains(&id)));
    if !is_suspect {
        return Vec::new();
    }
    let is_root = |symbol: &Symbol| symbol.linkage != Linkage::Local || symbol.retained;
    let mut pending: Vec<SymbolId> = module.symbols.ids().rev().filter(|&id| is_root(&module.symbols[id])).collect();
    pending.extend(module.constructors.iter().chain(&module.destructors).map(|hook| hook.function));
    let mut seen: FxHashSet<SymbolId> = pending.iter().copied().collect();
    let mut errors = Vec::new();
    while let Some(user) = pending.pop() {
        let visit = |id: SymbolId, span| {
            pending.extend(seen.insert(id).then_some(id));
            if unreported.remove(&id) {
                let symbol = &module.symbols[id];
                let kind = if symbol.kind == SymbolKind::Function { "function" } else { "variable" };
                let error = Diagnostic::error(span, format!("undefined {kind} `{}`", symbol.name))
                    .label("used here")
                    .note("no file of the program defines it; add the file that does, or its library with `-l`");
                errors.push(error);
            }
        };
        match module.symbols[user].function() {
            Some(_) => optimiser.optimised(user, None).for_each_symbol(visit),
            None => module.symbols[user].for_each_reference(visit),
        }
    }
    errors.sort_by_key(|error| error.primary.span.start);
    errors
}
