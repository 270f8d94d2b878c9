//! Turns checked functions and static objects into an IR module.
//!
//! A symbol is made only for what is defined or used, and an inline function is lowered only once something needs it.

mod atomic;
mod call;
mod debug;
mod expr;
mod float_environment;
mod function;
mod place;
mod shape;

use std::sync::Arc;

use mycc_ir as ir;
use mycc_lexer::c::Options;
use mycc_source::{Diagnostic, Name, Span};
use rustc_hash::FxHashMap;

use super::globals::{Definition, Global, GlobalId, Globals, Linkage, StaticData, Target};
use super::library;
use super::tree::Body;
use super::types::{CONST, FunctionId, Type, Types, VOLATILE};

/// The module being built.
#[derive(Clone, Default)]
pub struct Emitter {
    /// Makes `static` names global too, so that the later modules of an incremental unit can refer to them.
    pub export_all: bool,
    /// `FENV_ACCESS` is on. That is always a valid way to compile, so one pragma decides it for the whole unit.
    pub accesses_float_environment: bool,
    meets_avx_code: bool,
    module: ir::Module,
    symbols: FxHashMap<GlobalId, ir::SymbolId>,
    /// An asm label or a builtin can make two globals one symbol.
    by_name: FxHashMap<Name, ir::SymbolId>,
    /// The globals that have symbols, in the order in which they got them.
    used: Vec<GlobalId>,
    strings: FxHashMap<(Arc<[u8]>, u32), ir::SymbolId>,
    signatures: FxHashMap<FunctionId, Arc<ir::Signature>>,
    describer: Option<debug::Describer>,
    diagnostics: Vec<Diagnostic>,
}

impl Emitter {
    pub fn new(options: &Options) -> Self {
        Self {
            accesses_float_environment: options.accesses_float_environment,
            meets_avx_code: options.meets_avx_code,
            describer: options.describes_variables.then(Default::default),
            ..Self::default()
        }
    }

    fn symbol(&mut self, id: GlobalId, types: &Types, globals: &Globals) -> ir::SymbolId {
        if let Some(&symbol) = self.symbols.get(&id) {
            return symbol;
        }
        let global = &globals[id];
        let kind = match global.thread_local {
            true => ir::SymbolKind::ThreadLocal,
            false if types.is_function(global.ty) => ir::SymbolKind::Function,
            false => ir::SymbolKind::Data,
        };
        let symbol = self.named_symbol(global.link_name, kind, global.span);
        self.symbols.insert(id, symbol);
        self.used.push(id);
        symbol
    }

    fn named_symbol(&mut self, name: Name, kind: ir::SymbolKind, span: Span) -> ir::SymbolId {
        *self
            .by_name
            .entry(name)
            .or_insert_with(|| self.module.symbols.push(ir::Symbol::new(name, kind, ir::Linkage::Global, span)))
    }

    fn string(&mut self, bytes: &Arc<[u8]>, alignment: u32, span: Span) -> ir::SymbolId {
        let add = || self.module.add_anonymous(ir::Data::constant(bytes.to_vec(), alignment), span);
        *self.strings.entry((bytes.clone(), alignment)).or_insert_with(add)
    }

    pub fn emit_function(&mut self, id: GlobalId, body: &Body, types: &Types, globals: &Globals) {
        let symbol = self.symbol(id, types, globals);
        let function = function::lower(self, &globals[id], body, types, globals);
        self.module.symbols[symbol].definition = ir::Definition::Function(Box::new(function));
        if let Some(describer) = &mut self.describer {
            describer.add_function(symbol, id, body, types, globals);
        }
    }

    /// Emits every object and inline function that must exist or that something emitted refers to.
    pub fn emit_remaining(&mut self, types: &Types, globals: &mut Globals, options: &Options) {
        for (id, global) in globals.iter() {
            let is_hook = global.properties.constructor.or(global.properties.destructor).is_some();
            let is_required = match global.definition {
                Definition::Absent | Definition::Emitted => false,
                Definition::Deferred(_) => is_hook || global.properties.used || !is_private_copy(global),
                _ => global.linkage != Linkage::None,
            };
            if is_required {
                self.symbol(id, types, globals);
            }
        }
        let mut done = 0;
        while let Some(&id) = self.used.get(done) {
            self.define(id, types, globals);
            done += 1;
        }
        // Definitions come last, so that theirs are the properties that a shared symbol keeps.
        let (defined, declared): (Vec<_>, Vec<_>) =
            self.used.iter().partition(|&&id| !matches!(globals[id].definition, Definition::Absent));
        for id in declared.into_iter().chain(defined) {
            self.describe(id, &globals[id], options);
            let global = &globals[id];
            let is_private = is_private_copy(global) || global.linkage != Linkage::External;
            if let Some(function) = types.as_function(global.ty).filter(|_| global.address_taken || !is_private) {
                self.refuse_avx_vectors(
                    function.parameters.iter().copied().chain([function.result]),
                    types,
                    global.span,
                );
            }
            let global = &mut globals[id];
            if !matches!(global.definition, Definition::Absent) && !is_private_copy(global) {
                global.definition = Definition::Emitted;
            }
        }
        let described = self.describer.take().map(|describer| describer.finish(self, types, globals));
        self.module.debug.extend(described);
    }

    fn define(&mut self, id: GlobalId, types: &Types, globals: &Globals) {
        let global = &globals[id];
        let definition = match &global.definition {
            Definition::Absent | Definition::Emitted => return,
            // The address of a function with only an inline definition is that of its external one (C17 6.7.4p7).
            Definition::Deferred(_)
                if is_private_copy(global)
                    && global.linkage == Linkage::External
                    && global.address_taken
                    && !self.export_all =>
            {
                return;
            }
            Definition::Deferred(body) => return self.emit_function(id, body, types, globals),
            Definition::Tentative => self.data(global, &StaticData::default(), types, globals),
            Definition::Data(data) => self.data(global, data, types, globals),
            &Definition::Alias(name) => {
                let is_target =
                    |other: &Global| other.link_name == name && !matches!(other.definition, Definition::Absent);
                let Some((target, _)) = globals.iter().find(|&(other, global)| other != id && is_target(global)) else {
                    let message = format!("`{}` is an alias of `{name}`, which this file does not define", global.name);
                    return self.diagnostics.push(Diagnostic::error(global.span, message));
                };
                ir::Definition::Alias(self.symbol(target, types, globals))
            }
        };
        self.module.symbols[self.symbols[&id]].definition = definition;
    }

    fn data(&mut self, global: &Global, data: &StaticData, types: &Types, globals: &Globals) -> ir::Definition {
        let relocations = data.addresses.iter().map(|&(offset, ref target, addend)| {
            let symbol = match *target {
                Target::Global(id) => self.symbol(id, types, globals),
                Target::String(ref bytes, alignment) => self.string(bytes, alignment, global.span),
            };
            ir::Relocation { offset, symbol, addend }
        });
        let element = types.innermost(global.ty);
        let is_initialized = matches!(global.definition, Definition::Data(_));
        ir::Definition::Data(ir::Data {
            size: data.size.max(types.size(global.ty)),
            align: variable_alignment(types, global.ty).max(global.properties.alignment),
            bytes: data.bytes.clone(),
            relocations: relocations.collect(),
            read_only: is_initialized && element.has(CONST) && !element.has(VOLATILE) && !global.thread_local,
        })
    }

    fn refuse_huge_arguments(&mut self, signature: &ir::Signature, span: Span) {
        self.diagnostics.extend(signature.past_limits().map(|problem| Diagnostic::error(span, problem)));
    }

    /// With AVX, gcc passes a vector of 32 bytes or more in one register, which Cranelift cannot.
    fn refuse_avx_vectors(&mut self, mut passed: impl Iterator<Item = Type>, types: &Types, span: Span) {
        if self.meets_avx_code && passed.any(|ty| shape::is_avx_vector(types, ty)) {
            let message = "passing a vector of 32 or 64 bytes to or from other objects is not supported with AVX";
            let note = "pass a pointer to it, or compile both sides with `-march=x86-64-v2`";
            self.diagnostics.push(Diagnostic::error(span, message).note(note));
        }
    }

    /// Gives a symbol the properties that all the declarations of its global add up to.
    fn describe(&mut self, id: GlobalId, global: &Global, options: &Options) {
        let (symbol_id, properties) = (self.symbols[&id], global.properties);
        let symbol = &mut self.module.symbols[symbol_id];
        let is_tentative = matches!(global.definition, Definition::Tentative) && !global.thread_local;
        symbol.linkage = match global.linkage {
            _ if !symbol.is_defined() => {
                if properties.weak {
                    ir::Linkage::Weak
                } else {
                    ir::Linkage::Global
                }
            }
            _ if is_private_copy(global) => ir::Linkage::Local,
            Linkage::Internal | Linkage::None if !self.export_all => ir::Linkage::Local,
            _ if properties.weak => ir::Linkage::Weak,
            Linkage::External if is_tentative && properties.common.unwrap_or(!options.no_common) => ir::Linkage::Common,
            _ => ir::Linkage::Global,
        };
        if global.linkage == Linkage::Internal && matches!(global.definition, Definition::Absent) && !self.export_all {
            let message = format!("`{}` is `static` and is used, but this file never defines it", global.name);
            self.diagnostics.push(Diagnostic::error(global.span, message));
        }
        let hidden = (options.hidden_by_default && symbol.is_defined()).then_some(ir::Visibility::Hidden);
        symbol.visibility = properties
            .visibility
            .or(hidden)
            .filter(|_| symbol.linkage != ir::Linkage::Local)
            .unwrap_or(ir::Visibility::Default);
        symbol.span = global.span;
        symbol.retained |= properties.used && symbol.is_defined();
        if symbol.kind != ir::SymbolKind::Function {
            return;
        }
        let name = symbol.name.as_str();
        let is_library =
            !symbol.is_defined() && matches!(global.definition, Definition::Absent) && !options.no_builtins;
        symbol.effects = if is_library { library::effects(name) } else { ir::Effects::Any };
        symbol.never_returns = properties.never_returns || (is_library && library::never_returns(name));
        symbol.returns_twice = properties.returns_twice || library::returns_twice(name);
        if symbol.is_defined() {
            let hook = |priority| ir::Hook { function: symbol_id, priority };
            self.module.constructors.extend(properties.constructor.map(hook));
            self.module.destructors.extend(properties.destructor.map(hook));
        }
    }

    pub fn finish(self) -> (ir::Module, Vec<Diagnostic>) {
        (self.module, self.diagnostics)
    }
}

pub fn refuse_assembly(span: Span) -> Diagnostic {
    Diagnostic::error(span, "inline assembly is not supported")
        .note("only an `asm` with no instructions is accepted, as a barrier")
}

/// Whether it is an inline function of which each module that needs it has its own copy.
fn is_private_copy(global: &Global) -> bool {
    matches!(global.definition, Definition::Deferred(_))
        && !(global.linkage == Linkage::External && global.has_external_definition)
}

/// psABI 3.1.2: an array variable of 16 bytes or more is aligned to 16.
fn variable_alignment(types: &Types, ty: Type) -> u32 {
    types.alignment(ty).max(if types.is_array(ty) && types.size(ty) >= 16 { 16 } else { 1 })
}
