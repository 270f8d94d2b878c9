//! Dynamic linking: brings shared libraries in and binds imports to exports, at load or on first call.
//!
//! A name means its first definition among the modules in memory, the program first.

use crate::Process;
use crate::fault::Served;
use crate::isa::Register;
use crate::memory::{BadAccess, PAGE};
use mycc_linker::module::{Import, Linkage, Module};
use mycc_linker::{Binding, Form};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};

/// The libraries' thread-local variables lie within this many bytes, ending a page below the thread pointer. The C
/// library leaves that room in each thread.
const THREAD_AREA: u64 = 1 << 17;

struct Loaded {
    name: String,
    /// The libraries that it names.
    needs: Vec<String>,
    exports: FxHashMap<String, u64>,
}

pub struct Libraries {
    path: Vec<PathBuf>,
    binding: Binding,
    /// The program, then each library.
    modules: Vec<Loaded>,
    /// Call stubs not yet bound, by the address of their binder.
    unbound: FxHashMap<u64, (usize, Import)>,
    /// The constructors of newly loaded libraries, in order.
    constructors: Vec<u64>,
    /// What each thread starts with in its area, from the lowest address.
    thread_template: Vec<u8>,
    pub bindings: u64,
}

impl Libraries {
    pub fn new(path: Vec<PathBuf>, binding: Binding) -> Self {
        Self {
            path,
            binding,
            modules: Vec::new(),
            unbound: FxHashMap::default(),
            constructors: Vec::new(),
            thread_template: Vec::new(),
            bindings: 0,
        }
    }

    /// A library's file. Only a name with a slash is looked for outside the library path.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        let directories = if name.contains('/') { &[PathBuf::new()][..] } else { &self.path };
        directories.iter().map(|directory| directory.join(name)).find(|path| path.is_file())
    }

    /// The address of `name` in one module, or in the first that has it, with that module.
    pub fn export(&self, name: &str, module: Option<usize>) -> Option<(u64, usize)> {
        let mut candidates =
            self.modules.iter().enumerate().filter(|&(index, _)| module.is_none_or(|only| only == index));
        candidates.find_map(|(index, loaded)| Some((*loaded.exports.get(name)?, index)))
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.modules.iter().position(|loaded| Path::new(&loaded.name).file_name() == Path::new(name).file_name())
    }
}

impl Process {
    pub(super) fn link_program(&mut self, linkage: &Linkage, bias: u64) -> Result<(), String> {
        self.link_module("the program", linkage, bias).map(drop)
    }

    fn link_module(&mut self, name: &str, linkage: &Linkage, bias: u64) -> Result<usize, String> {
        let (index, binding) = (self.libraries.modules.len(), self.libraries.binding);
        let exports = linkage.exports.iter().map(|export| (export.name.clone(), export.address.wrapping_add(bias)));
        self.libraries.modules.push(Loaded {
            name: name.into(),
            needs: linkage.libraries.clone(),
            exports: exports.collect(),
        });
        if binding == Binding::AtLoad {
            linkage.libraries.iter().try_for_each(|library| self.load_library(library).map(drop))?;
        }
        for import in &linkage.imports {
            let import = Import { word: import.word.wrapping_add(bias), ..import.clone() };
            let binder = import.binder.map(|binder| binder.wrapping_add(bias));
            if let Some(binder) = binder.filter(|_| binding == Binding::Lazy) {
                self.set_word(import.word, binder)?;
                self.narrate(|| format!("leave {} unbound: its stub leads to the loader", import.name));
                self.libraries.unbound.insert(binder, (index, import));
            } else {
                self.bind(index, &import)?;
            }
        }
        Ok(index)
    }

    /// Brings a library in unless it is there already, and returns its index. Its constructors are queued.
    pub(crate) fn load_library(&mut self, name: &str) -> Result<usize, String> {
        if let Some(index) = self.libraries.position(name) {
            return Ok(index);
        }
        let path = self.libraries.find(name).ok_or_else(|| {
            let searched: Vec<_> =
                self.libraries.path.iter().map(|directory| directory.display().to_string()).collect();
            format!("the shared library {name} is not in {}; name its directory with -L", searched.join(" or "))
        })?;
        let refuse = |problem: String| format!("the shared library {} cannot be loaded: {problem}", path.display());
        let file = std::fs::read(&path).map_err(|error| refuse(error.to_string()))?;
        let module = Module::parse(&file, None).map_err(refuse)?;
        if module.form != Form::Shared {
            return Err(refuse("it was not linked with --form shared".into()));
        }
        let size = module.segments.iter().map(|segment| segment.address + segment.size).max().unwrap_or(0);
        let alignment = module.alignment.max(PAGE);
        let base = self.memory.find_free(size + alignment - PAGE).ok_or_else(|| refuse("there is no room".into()))?;
        let base = base.next_multiple_of(alignment);
        self.narrate(|| format!("load the shared library {name} at {base:#x}"));
        self.place(&module, base, &format!("{name} ")).map_err(refuse)?;
        self.add_thread_data(&module, base).map_err(refuse)?;
        let known = self.libraries.modules.len();
        let index =
            self.link_module(name, &module.linkage, base).inspect_err(|_| self.libraries.modules.truncate(known))?;

        let functions = |array: &std::ops::Range<u64>| -> Result<Vec<u64>, String> {
            let read = |at: u64| self.memory.read_u64(at.wrapping_add(base)).map_err(|bad| refuse(super::damaged(bad)));
            array.clone().step_by(8).map(read).collect()
        };
        let (constructors, destructors) =
            (functions(&module.linkage.constructors)?, functions(&module.linkage.destructors)?);
        self.libraries.constructors.extend(constructors);
        self.services.exit_handlers.extend(destructors.into_iter().map(|function| (function, 0)));
        Ok(index)
    }

    /// Gives a library's thread-local variables a place in every thread, present and future.
    fn add_thread_data(&mut self, module: &Module, base: u64) -> Result<(), String> {
        let Linkage { thread_data, thread_words, .. } = &module.linkage;
        let size = thread_data.end.saturating_sub(thread_data.start);
        let offset = (self.libraries.thread_template.len() as u64).next_multiple_of(module.alignment.min(PAGE));
        if size > THREAD_AREA.saturating_sub(offset) {
            return Err(format!("the libraries' thread-local variables may take {THREAD_AREA} bytes in all"));
        }
        for word in thread_words.iter().map(|word| word.wrapping_add(base)) {
            let within = self.memory.read_u64(word).map_err(super::damaged)?;
            self.set_word(word, within.wrapping_add(offset).wrapping_sub(THREAD_AREA + PAGE))?;
        }
        let contents = self.memory.bytes(thread_data.start.wrapping_add(base), size).map_err(super::damaged)?;
        self.libraries.thread_template.resize(offset as usize, 0);
        self.libraries.thread_template.extend(contents);
        let pointers: Vec<_> =
            self.threads.all_registers(self.cpu.registers()).map(|registers| registers[Register::TP]).collect();
        pointers
            .into_iter()
            .filter(|&pointer| pointer != 0)
            .try_for_each(|pointer| self.fill_thread_area(pointer, offset))
            .map_err(super::damaged)
    }

    /// Sets the libraries' variables in one thread, from this offset in their area on.
    pub(crate) fn fill_thread_area(&mut self, thread_pointer: u64, offset: u64) -> Result<(), BadAccess> {
        let start = thread_pointer.wrapping_sub(THREAD_AREA + PAGE - offset);
        self.memory.write(start, &self.libraries.thread_template[offset as usize..])
    }

    /// Brings in the libraries that have been named but not needed so far, one by one, until `done`.
    pub(crate) fn load_libraries_until(&mut self, done: impl Fn(&Self) -> bool) -> Result<(), String> {
        while !done(self) {
            let mut named = self.libraries.modules.iter().flat_map(|loaded| &loaded.needs);
            let Some(name) = named.find(|name| self.libraries.position(name).is_none()).cloned() else { break };
            self.load_library(&name)?;
        }
        Ok(())
    }

    /// Sets an import's word, loading libraries until one defines it.
    fn bind(&mut self, module: usize, import: &Import) -> Result<u64, String> {
        let find = |process: &Self| process.libraries.export(&import.name, None);
        if let Some(library) = import.library.filter(|_| find(self).is_none()) {
            self.load_library(&self.libraries.modules[module].needs[library].clone())?;
        }
        self.load_libraries_until(|process| import.weak || find(process).is_some())?;
        let found = find(self);
        if found.is_none() && !import.weak {
            return Err(format!(
                "no module defines `{}`, which {} needs",
                import.name, self.libraries.modules[module].name
            ));
        }
        let address = found.map_or(0, |(address, _)| address).wrapping_add_signed(import.addend);
        self.set_word(import.word, address)?;
        if let Some((_, owner)) = found {
            self.libraries.bindings += 1;
            let owner = &self.libraries.modules[owner].name;
            self.narrate(|| format!("bind {} to {address:#x} in {owner}, at the word {:#x}", import.name, import.word));
        }
        Ok(address)
    }

    /// Serves a call stub's request: from now on it jumps straight to the routine.
    pub(crate) fn bind_stub(&mut self) -> Served {
        let binder = self.cpu.registers().pc.wrapping_sub(16);
        let unknown = || format!("a request for binding from {binder:#x}, which is no call stub");
        // The entry stays, since another thread may be in the stub too.
        let (module, import) = self.libraries.unbound.get(&binder).cloned().ok_or_else(unknown)?;
        let current = self.memory.read_u64(import.word)?;
        self.cpu.registers_mut().pc = if current == binder { self.bind(module, &import)? } else { current } & !1;
        self.run_constructors()
    }

    /// Arranges for the queued constructors to run before the thread goes on.
    pub(crate) fn run_constructors(&mut self) -> Served {
        std::mem::take(&mut self.libraries.constructors)
            .into_iter()
            .rev()
            .try_for_each(|function| self.upcall(function))
    }
}
