//! Loads each input's module into this process, joining it to the earlier ones by name.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicUsize, Ordering};

use mycc_backend::Jit;
use mycc_host::{Frame, Libraries, Program, Registers, Slot};
use mycc_ir::{
    Builder, Data, Definition, Level, Linkage, Module, Optimiser, Scope, Signature, Symbol, SymbolKind, Type,
};
use mycc_source::{Diagnostic, Name};
use mycc_vm::Vm;
use rustc_hash::FxHashMap;

use crate::engine::Engine;

pub const ENGINES: &[(&str, Engine)] = &[("vm", Engine::Vm), ("jit", Engine::Jit)];

/// Both engines, of which one takes each function when it is next called.
pub struct Engines {
    all: [&'static dyn mycc_host::Engine; ENGINES.len()],
    chosen: AtomicUsize,
}

impl mycc_host::Engine for Engines {
    fn prepare(&self, slot: &'static Slot) {
        self.all[self.chosen.load(Ordering::Relaxed)].prepare(slot);
    }

    fn locate(&self, address: usize) -> Option<Frame> {
        self.all.iter().find_map(|engine| engine.locate(address))
    }

    fn interpreting(&self, registers: &Registers) -> Option<usize> {
        self.all.iter().find_map(|engine| engine.interpreting(registers))
    }

    fn scale_stack_size(&self, native_size: usize) -> usize {
        self.all.iter().map(|engine| engine.scale_stack_size(native_size)).fold(native_size, usize::max)
    }
}

pub struct Linker {
    pub engines: &'static Engines,
    libraries: Libraries,
    level: Level,
    symbols: FxHashMap<Name, Defined>,
    /// The functions whose code is their own, not a redirection.
    slots: FxHashMap<usize, &'static Slot>,
}

#[derive(Clone, Copy)]
struct Defined {
    /// That of the name's first definition, which a function keeps through every later one.
    address: usize,
    /// The latest definition's.
    current: usize,
    size: u64,
    is_promised: bool,
}

impl Linker {
    pub fn new(libraries: Libraries, level: Level) -> Self {
        let (vm, jit) = (Box::leak(Box::<Vm>::default()), Box::leak(Box::<Jit>::default()));
        let engines = Engines { all: [vm, jit], chosen: AtomicUsize::new(0) };
        let (symbols, slots) = Default::default();
        Self { engines: Box::leak(Box::new(engines)), libraries, level, symbols, slots }
    }

    pub fn engine(&self) -> &'static str {
        ENGINES[self.engines.chosen.load(Ordering::Relaxed)].0
    }

    /// Moves every function, old and new, to this engine.
    pub fn choose(&mut self, engine: Engine) {
        let index = ENGINES.iter().position(|&(_, own)| own == engine).unwrap_or_default();
        if self.engines.chosen.swap(index, Ordering::Relaxed) != index {
            self.slots.values().for_each(|slot| slot.forget_code());
        }
    }

    pub fn optimiser(&self, module: Module) -> Optimiser {
        Optimiser::new(module, self.level, Scope::Interposable)
    }

    /// The latest definition of a function.
    pub fn function(&self, name: &str) -> Option<&'static Slot> {
        Slot::behind(self.symbols.get(&Name::new(name)).filter(|defined| !defined.is_promised)?.current)
    }

    pub fn address(&self, name: Name) -> Option<usize> {
        self.symbols.get(&name).map(|defined| defined.address)
    }

    pub fn define(&mut self, name: Name, address: usize, size: u64) {
        self.symbols.insert(name, Defined { address, current: address, size, is_promised: false });
    }

    pub fn forget(&mut self, name: Name) {
        self.symbols.remove(&name);
    }

    /// Forgets the functions of an input that has run.
    pub fn drop_functions(&mut self, program: &Program, entry: Name) {
        self.forget(entry);
        program.optimiser.module.functions().for_each(|(id, _)| _ = self.slots.remove(&program.address(id)));
    }

    /// Makes the module's common symbols refer to the session's storage of their names, where that is large enough.
    pub fn share_commons(&self, module: &mut Module) {
        for symbol in module.symbols.values_mut().filter(|symbol| symbol.linkage == Linkage::Common) {
            if self
                .symbols
                .get(&symbol.name)
                .zip(symbol.data())
                .is_some_and(|(defined, data)| defined.size >= data.size)
            {
                (symbol.linkage, symbol.definition) = (Linkage::Global, Definition::External);
            }
        }
    }

    /// Callers of the functions named in `replaces` get the module's. With `may_wait`, so do callers of a function that
    /// is defined only later.
    pub fn load(
        &mut self,
        module: Module,
        replaces: &[Name],
        may_wait: bool,
    ) -> Result<&'static Program, Vec<Diagnostic>> {
        let is_missing = |symbol: &&Symbol| {
            may_wait && symbol.kind == SymbolKind::Function && !symbol.is_defined() && self.find(symbol).is_none()
        };
        for symbol in module.symbols.values().filter(is_missing).cloned().collect::<Vec<_>>() {
            if symbol.linkage != Linkage::Weak {
                self.load(promise(&symbol), &[], false)?;
                self.symbols.entry(symbol.name).and_modify(|defined| defined.is_promised = true);
            }
        }
        let program = Program::load(self.optimiser(module), self.engines, |symbol| self.find(symbol))?;
        for (id, symbol) in program.optimiser.module.symbols.iter().filter(|(_, symbol)| symbol.is_defined()) {
            let current = program.address(id);
            let slot = symbol.function().and_then(|_| Slot::behind(current));
            self.slots.extend(slot.map(|slot| (current, slot)));
            if symbol.linkage == Linkage::Local {
                continue;
            }
            let earlier = self.symbols.get(&symbol.name).filter(|_| slot.is_some() && replaces.contains(&symbol.name));
            for old in earlier.iter().flat_map(|earlier| [earlier.address, earlier.current]) {
                self.slots.remove(&old);
                Slot::behind(old).inspect(|old| old.run_code(current));
            }
            let address = earlier.map_or(current, |earlier| earlier.address);
            let size = symbol.data().map_or(0, |data| data.size);
            self.symbols.insert(symbol.name, Defined { address, current, size, is_promised: false });
        }
        Ok(program)
    }

    fn find(&self, symbol: &Symbol) -> Option<usize> {
        let complaint = (symbol.name.as_str() == COMPLAINT).then_some(complain as *const () as usize);
        complaint.or(self.address(symbol.name)).or_else(|| self.libraries.resolve(symbol))
    }
}

const COMPLAINT: &str = "(not defined yet)";

/// # Safety
/// `name` is a C string.
unsafe extern "C" fn complain(name: *const c_char) {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    mycc_host::exit_with_fatal_error(&format_args!("`{name}` was called, but has only been declared"));
}

/// A module whose one function stands in for `symbol`, and complains if it is called.
fn promise(symbol: &Symbol) -> Module {
    let mut module = Module::default();
    let name = module.add_anonymous(Data::constant(format!("{}\0", symbol.name).into_bytes(), 1), symbol.span);
    let new = |name| Symbol::new(name, SymbolKind::Function, Linkage::Global, symbol.span);
    let complaint = module.symbols.push(new(Name::new(COMPLAINT)));
    let mut code = Builder::new(Signature::new(&[], Type::Void));
    let name = code.address(name);
    let complaint = code.address(complaint);
    code.call(complaint, Signature::new(&[Type::I64], Type::Void).into(), &[name]);
    code.ret(None);
    module.symbols.push(Symbol { definition: Definition::Function(Box::new(code.finish())), ..new(symbol.name) });
    module
}
