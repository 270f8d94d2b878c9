//! Makes libraries use the program's definitions of their symbols, as the dynamic loader does for an executable.

use std::collections::HashMap;
use std::io;
use std::sync::LazyLock;

use mycc_ir::{Definition, Linkage, Module, Symbol, SymbolId, Visibility};

use crate::shared_objects::{Import, SharedObject};
use crate::threads::find_thread_wrapper;
use crate::{Libraries, Program, loads_cobol_libraries};

pub(crate) static LIBC_IMPORTS: LazyLock<Vec<Import>> = LazyLock::new(|| {
    let libc = SharedObject::list_all().into_iter().find(|object| object.path.to_bytes().ends_with(b"/libc.so.6"));
    libc.map_or_default(|libc| libc.list_imports())
});

/// A variable of the C library's that old programs define again. A linker makes the two one, and so do we.
pub(crate) fn is_library_variable(symbol: &Symbol) -> bool {
    let is_named = matches!(symbol.name.as_str(), "environ" | "optarg" | "optind" | "opterr" | "optopt" | "signgam");
    is_named && symbol.linkage != Linkage::Local && symbol.data().is_some_and(|data| data.size <= 8)
}

/// Pairs each of `imports` that the module exports a definition for with that definition.
pub(crate) fn find_interposed<'a>(
    module: &Module,
    imports: impl IntoIterator<Item = &'a Import>,
) -> Vec<(&'a Import, SymbolId)> {
    let is_exported = |symbol: &Symbol| {
        symbol.is_defined()
            && symbol.linkage != Linkage::Local
            && symbol.visibility != Visibility::Hidden
            && !is_library_variable(symbol)
    };
    let exported = module.symbols.iter().filter(|(_, symbol)| is_exported(symbol));
    let exports: HashMap<_, _> = exported.map(|(id, symbol)| (symbol.name.as_str(), id)).collect();
    imports.into_iter().filter_map(|import| Some((import, *exports.get(import.name)?))).collect()
}

/// Keeps the optimiser from assuming that only the program uses the definitions that a library also refers to.
pub fn retain_shared_definitions(module: &mut Module) {
    module.symbols.values_mut().for_each(|symbol| symbol.retained |= is_library_variable(symbol));
    find_interposed(module, &*LIBC_IMPORTS).into_iter().for_each(|(_, id)| module.symbols[id].retained = true);
    if loads_cobol_libraries(module) {
        module.symbols.values_mut().for_each(|symbol| symbol.retained |= symbol.linkage == Linkage::Common);
    }
}

impl Libraries {
    pub(crate) fn list_imports(&self) -> impl Iterator<Item = &Import> {
        LIBC_IMPORTS.iter().chain(&self.imports)
    }

    /// Makes each common symbol, such as a COBOL EXTERNAL item, refer to a library's definition that is large enough.
    pub fn share_commons(&self, module: &mut Module) {
        for (import, id) in find_interposed(module, &self.imports) {
            let symbol = &mut module.symbols[id];
            if symbol.linkage == Linkage::Common && symbol.data().is_some_and(|data| data.size <= import.defined_size) {
                (symbol.linkage, symbol.definition) = (Linkage::Global, Definition::External);
            }
        }
    }

    /// Binds the libraries' imports to the program's definitions, and their threads to the engine's wrappers.
    ///
    /// # Safety
    /// The libraries may run the program's code from now on.
    pub unsafe fn interpose(&self, program: &Program) -> io::Result<()> {
        let wrappers = self.imports.iter().filter_map(|import| Some((import, find_thread_wrapper(import.name)?)));
        let definitions = find_interposed(&program.optimiser.module, self.list_imports()).into_iter();
        let mut bindings = wrappers.chain(definitions.map(|(import, id)| (import, program.address(id))));
        // SAFETY: the caller's promise, and the dynamic loader would bind each name in the same way.
        bindings.try_for_each(|(import, address)| unsafe { import.rebind(address) })
    }
}
