//! Loads a module: gives every symbol an address, fills in the data, and starts `main`.

use std::alloc::Layout;
use std::ffi::{CString, c_char, c_int};
use std::io;
use std::sync::OnceLock;

use mycc_ir::{Data, Definition, Linkage, Module, Optimiser, Symbol, SymbolId, SymbolKind, undefined_symbols};
use mycc_source::meter::{self, Work};
use mycc_source::{Diagnostic, IdVec, Span, describe_io_error};

use crate::interposition::is_library_variable;
use crate::memory::{allocate_data, seal_constants};
use crate::shared_objects::TlsIndex;
use crate::slot::{register_slots, unregister_slots};
use crate::thread_local::{Storage, ThreadLocal};
use crate::{Frame, Libraries, Registers, Slot};

/// A way of running functions.
pub trait Engine: Send + Sync {
    /// Fills the slot of a function that is being called for the first time.
    fn prepare(&self, slot: &'static Slot);

    /// The place in the program that an address in this engine's code stands for.
    fn locate(&self, address: usize) -> Option<Frame>;

    /// For an interpreter: the address of the instruction that it was running when it faulted.
    fn interpreting(&self, _registers: &Registers) -> Option<usize> {
        None
    }

    /// The size of stack that this engine needs for what an executable does in `native_size` bytes. At least as large.
    fn scale_stack_size(&self, native_size: usize) -> usize {
        // For the first call of a function, and for differences between code in memory and in an object.
        native_size.saturating_add(native_size / 4 + (64 << 10))
    }
}

pub struct Program {
    pub optimiser: Optimiser,
    pub engine: &'static dyn Engine,
    addresses: IdVec<SymbolId, usize>,
}

type Main = unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char) -> c_int;

unsafe extern "C" {
    static environ: *const *const c_char;
    static mut program_invocation_name: *const c_char;
    static mut program_invocation_short_name: *const c_char;
}

impl Program {
    /// Symbols that the module leaves undefined are looked for through `find`.
    pub fn load(
        optimiser: Optimiser,
        engine: &'static dyn Engine,
        find: impl Fn(&Symbol) -> Option<usize>,
    ) -> Result<&'static Self, Vec<Diagnostic>> {
        let _working = meter::start(Work::Load);
        let module = &optimiser.module;
        let mut addresses = IdVec::filled(0, module.symbols.len());
        let mut missing = Vec::new();
        for (id, symbol) in
            module.symbols.iter().filter(|(_, symbol)| !symbol.is_defined() || is_library_variable(symbol))
        {
            match find(symbol) {
                Some(address) => addresses[id] = address,
                None if symbol.linkage != Linkage::Weak => missing.push(id),
                None => {}
            }
        }
        let errors = if missing.is_empty() { Vec::new() } else { undefined_symbols(&optimiser, &missing) };
        if !errors.is_empty() {
            return Err(errors);
        }
        let slots = place(module, &mut addresses).map_err(|error| {
            vec![Diagnostic::error(Span::NONE, format!("cannot load the program: {}", describe_io_error(&error)))]
        })?;
        let program = &*Box::leak(Box::new(Self { optimiser, engine, addresses }));
        slots.iter().for_each(|slot| _ = slot.program.set(program));
        register_slots(&slots);
        Ok(program)
    }

    /// Frees the IR. The data stays.
    ///
    /// # Safety
    /// None of the program's functions is running or is ever called again, and nothing uses this reference again.
    pub unsafe fn unload(program: *const Self) {
        unregister_slots(program);
        // SAFETY: `load` leaked the box, and only the slots of its functions still point to it.
        drop(unsafe { Box::from_raw(program.cast_mut()) });
    }

    /// For a thread-local symbol, a handle for [`thread_local_address`](crate::thread_local_address).
    #[inline]
    pub fn address(&self, symbol: SymbolId) -> usize {
        self.addresses[symbol]
    }

    /// Runs the constructors and `main`, and ends the process as returning from `main` does.
    ///
    /// # Safety
    /// The program runs with this process's rights and memory, and can do anything to either.
    pub unsafe fn run(&'static self, main: SymbolId, arguments: Vec<CString>) -> ! {
        static DESTRUCTORS: OnceLock<Vec<Main>> = OnceLock::new();
        extern "C" fn run_destructors() {
            // SAFETY: the promise made to `run`.
            DESTRUCTORS.wait().iter().rev().for_each(|hook| _ = unsafe { hook(0, std::ptr::null(), environ) });
        }
        _ = DESTRUCTORS.set(self.hooks(&self.optimiser.module.destructors).collect());
        let constructors = self.hooks(&self.optimiser.module.constructors).collect::<Vec<_>>().leak();
        meter::program_starts();
        let count = arguments.len() as c_int;
        let name_start = arguments[0].as_bytes().iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
        let pointers = arguments.into_iter().map(|argument| argument.into_raw().cast_const());
        let vector = pointers.chain([std::ptr::null()]).collect::<Vec<_>>().leak().as_ptr();
        // SAFETY: the caller's promise; the vector and its strings are leaked, and no other thread runs yet.
        unsafe {
            program_invocation_name = *vector;
            program_invocation_short_name = (*vector).add(name_start);
            libc::atexit(run_destructors);
            // Resolving the program's symbols may have left an error pending.
            libc::dlerror();
            *libc::__errno_location() = 0;
            constructors.iter().for_each(|hook| _ = hook(count, vector, environ));
            libc::exit(self.entry(main)(count, vector, environ))
        }
    }

    fn entry(&self, function: SymbolId) -> Main {
        // SAFETY: a function's address is its stub, and calling the result is still unsafe.
        unsafe { std::mem::transmute::<usize, Main>(self.address(function)) }
    }

    /// Constructors or destructors, lowest priority first.
    pub fn hooks(&self, hooks: &[mycc_ir::Hook]) -> impl DoubleEndedIterator<Item = Main> {
        let mut hooks = hooks.to_vec();
        hooks.sort_by_key(|hook| hook.priority);
        hooks.into_iter().map(|hook| self.entry(hook.function))
    }
}

impl Libraries {
    /// The address for [`Program::load`] of a symbol that a library defines.
    pub fn resolve(&self, symbol: &Symbol) -> Option<usize> {
        let address = self.find(symbol.name.as_str())?;
        if symbol.kind != SymbolKind::ThreadLocal {
            return Some(address);
        }
        Some(ThreadLocal::register(Storage::Library(TlsIndex::from_address(address)?)))
    }
}

/// Gives each definition that has no address yet its memory, and gives back the functions' slots.
fn place(module: &Module, addresses: &mut IdVec<SymbolId, usize>) -> io::Result<Vec<&'static Slot>> {
    let slot_room =
        allocate_data(module.functions().count() * size_of::<Slot>(), align_of::<Slot>(), false)? as *mut Slot;
    let mut slots = Vec::new();
    for (id, _) in module.functions() {
        // SAFETY: there is room for one slot for each function, and each is used once.
        let slot = unsafe { Slot::create(slot_room.add(slots.len()), id)? };
        addresses[id] = slot.stub;
        slots.push(slot);
    }
    let data = || module.symbols.iter().filter_map(|(id, symbol)| Some((id, symbol.data()?)));
    let (constants, variables): (Vec<_>, Vec<_>) =
        data().filter(|&(id, _)| addresses[id] == 0).partition(|(_, data)| data.read_only);
    let (constants_start, constants_size) = lay_out(&constants, addresses, true)?;
    lay_out(&variables, addresses, false)?;
    let images = addresses.clone();
    for (id, data) in data().filter(|&(id, _)| module.symbols[id].kind == SymbolKind::ThreadLocal) {
        let layout =
            Layout::from_size_align(data.size.max(1) as usize, data.align as usize).map_err(io::Error::other)?;
        addresses[id] = ThreadLocal::register(Storage::Program { image: addresses[id], layout });
    }
    for (id, _) in module.symbols.iter().filter(|(_, symbol)| matches!(symbol.definition, Definition::Alias(_))) {
        addresses[id] = addresses[module.resolve_alias(id)];
    }
    // SAFETY: each object's bytes and pointers lie within the room it was given, and constants are not written again.
    unsafe {
        for (id, data) in data() {
            let start = images[id] as *mut u8;
            start.copy_from_nonoverlapping(data.bytes.as_ptr(), data.bytes.len());
            for pointer in &data.relocations {
                let target = addresses[pointer.symbol].wrapping_add(pointer.addend as usize);
                start.add(pointer.offset as usize).cast::<usize>().write_unaligned(target);
            }
        }
        seal_constants(constants_start, constants_size)?;
    }
    Ok(slots)
}

/// Puts the objects one after another in new memory, and gives its start and size.
fn lay_out(
    objects: &[(SymbolId, &Data)],
    addresses: &mut IdVec<SymbolId, usize>,
    is_constant: bool,
) -> io::Result<(usize, usize)> {
    let mut size = 0usize;
    for &(id, data) in objects {
        addresses[id] = size.next_multiple_of(data.preferred_align() as usize);
        size = addresses[id]
            .checked_add(data.size.max(1) as usize)
            .filter(|&size| size < 1 << 47)
            .ok_or(io::ErrorKind::OutOfMemory)?;
    }
    let align = objects.iter().map(|(_, data)| data.preferred_align() as usize).fold(1, usize::max);
    let start = allocate_data(size, align, is_constant)?;
    objects.iter().for_each(|&(id, _)| addresses[id] += start);
    Ok((start, size))
}
