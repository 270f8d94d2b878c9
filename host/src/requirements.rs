//! What a program needs beyond ordinary calls, judged by what it and its libraries import.

use mycc_ir::{Linkage, Module, Op, Symbol, SymbolKind};
use mycc_source::describe_io_error;

use crate::Libraries;
use crate::interposition::{LIBC_IMPORTS, find_interposed};
use crate::memory::reserve_code_memory;
use crate::shared_objects::Import;

/// These describe the process's stack or its executable, which in this process are mycc's own.
const PROCESS_LAYOUT_SYMBOLS: &[&str] = &[
    "pthread_getattr_np",
    "__libc_stack_end",
    "__executable_start",
    "__ehdr_start",
    "__data_start",
    "data_start",
    "__bss_start",
    "__etext",
    "_etext",
    "etext",
    "_edata",
    "edata",
    "_end",
    "end",
];

/// These find frames and functions through ELF tables, which code in this process lacks. A library that imports one
/// mostly looks for its own.
const INTROSPECTION_FUNCTIONS: &[&str] = &[
    "backtrace",
    "backtrace_symbols",
    "backtrace_symbols_fd",
    "backtrace_create_state",
    "_Unwind_Backtrace",
    "_Ux86_64_init_local",
    "_ULx86_64_init_local",
    "unw_backtrace",
    "dladdr",
    "dladdr1",
    "dl_iterate_phdr",
    "_dl_find_object",
];

/// What an engine in this process must do for a program.
pub struct Requirements {
    /// The program runs code on stacks that it allocates, and has sized for compiled frames.
    pub allocates_stacks: bool,
    /// The program may start a process without `fork`'s handlers, which would inherit a lock that is held.
    pub bypasses_fork_handlers: bool,
    pub sets_stack_limit: bool,
}

/// The symbols that a module takes from libraries.
struct Imports<'a> {
    module: &'a Module,
    names: Vec<&'static str>,
}

impl<'a> Imports<'a> {
    fn new(module: &'a Module) -> Self {
        // COBOL makes a weak function of any literal that a dynamic CALL might name.
        let is_imported = |symbol: &&Symbol| {
            !symbol.is_defined() && (symbol.linkage, symbol.kind) != (Linkage::Weak, SymbolKind::Function)
        };
        Self { module, names: module.symbols.values().filter(is_imported).map(|symbol| symbol.name.as_str()).collect() }
    }

    fn find_any(&self, names: &[&str]) -> Option<&'static str> {
        self.names.iter().copied().find(|name| names.contains(name))
    }

    /// Whether some call of `name` has one of the constants `values` as its argument number `index`.
    fn has_call_with(&self, name: &str, index: usize, values: &[i64]) -> bool {
        self.names.contains(&name)
            && self.module.functions().any(|(_, function)| {
                function.calls().any(|(_, call)| {
                    function.direct_callee(call).is_some_and(|id| self.module.symbols[id].name.as_str() == name)
                        && call.args.get(index).is_some_and(
                            |&argument| matches!(*function.op(argument), Op::Const(bits) if values.contains(&(bits as i64))),
                        )
                })
            })
    }
}

impl Requirements {
    /// Fails, with the reason, if the program can behave as its executable does only by being one.
    pub fn analyse(module: &Module, libraries: &Libraries) -> Result<Self, String> {
        let imports = Imports::new(module);
        if let Some(name) = imports.find_any(PROCESS_LAYOUT_SYMBOLS).or(imports.find_any(INTROSPECTION_FUNCTIONS)) {
            return Err(format!("`{name}` would describe mycc's own stack or executable"));
        }
        // A library with our runtime in it has Rust's standard library too, whose use of these is never reached.
        let has_runtime = |path| {
            libraries
                .imports
                .iter()
                .any(|import| import.object_path == path && mycc_runtime::entry(import.name).is_some())
        };
        let inspects_process =
            |import: &&Import| PROCESS_LAYOUT_SYMBOLS.contains(&import.name) && !has_runtime(import.object_path);
        if let Some(import) = libraries.imports.iter().find(inspects_process) {
            let (path, name) = (import.object_path.to_string_lossy(), import.name);
            return Err(format!("{path} uses `{name}`, which would describe mycc's own stack or executable"));
        }
        if imports.find_any(&["seccomp_load"]).is_some()
            || imports.has_call_with("prctl", 0, &[libc::PR_SET_SECCOMP.into()])
            || imports.has_call_with("syscall", 0, &[libc::SYS_seccomp])
        {
            return Err("a seccomp filter would apply to the compiler's system calls too".to_owned());
        }
        if loads_cobol_libraries(module) && module.symbols.values().any(|symbol| symbol.linkage == Linkage::Common) {
            return Err("only a linker can share EXTERNAL items with a library that `dlopen` loads".to_owned());
        }
        check_interposition(module, libraries)?;
        reserve_code_memory().map_err(|error| {
            format!("cannot map memory that is both writable and executable ({})", describe_io_error(&error))
        })?;
        let stack_limit = [libc::RLIMIT_STACK.into()];
        let stack_functions =
            ["makecontext", "sigaltstack", "pthread_attr_setstack", "pthread_attr_setstackaddr", "clone"];
        Ok(Self {
            allocates_stacks: imports.find_any(&stack_functions).is_some(),
            bypasses_fork_handlers: imports.find_any(&["_Fork", "clone"]).is_some()
                || imports.has_call_with("syscall", 0, &[libc::SYS_fork, libc::SYS_clone, libc::SYS_clone3]),
            sets_stack_limit: [("setrlimit", 0), ("setrlimit64", 0), ("prlimit", 1), ("prlimit64", 1)]
                .into_iter()
                .any(|(name, index)| imports.has_call_with(name, index, &stack_limit)),
        })
    }
}

/// Whether a program that has COBOL in it may load more at run time.
pub fn loads_cobol_libraries(module: &Module) -> bool {
    let mut imports = module.symbols.values().filter(|symbol| !symbol.is_defined()).map(|symbol| symbol.name.as_str());
    imports.clone().any(|name| name == "dlopen") && imports.any(|name| mycc_runtime::entry(name).is_some())
}

/// Fails for a definition that must be in place before the C library starts, or that has no single address.
fn check_interposition(module: &Module, libraries: &Libraries) -> Result<(), String> {
    let interposed = find_interposed(module, libraries.list_imports());
    let is_interposed = |name| interposed.iter().any(|(import, _)| import.name == name);
    if is_interposed("malloc") && is_interposed("free") {
        return Err("only a linker can make the C library use the program's own `malloc`".to_owned());
    }
    for (import, _) in &interposed {
        let is_libc_state = import.name.starts_with('_') && LIBC_IMPORTS.iter().any(|own| own.name == import.name);
        if is_libc_state || !import.can_rebind() {
            let (path, name) = (import.object_path.to_string_lossy(), import.name);
            return Err(format!("only a linker can make {path} use the program's own `{name}`"));
        }
    }
    match LIBC_IMPORTS.iter().find(|import| libraries.overrides_libc(import.name)) {
        Some(import) => Err(format!("only a linker can make the C library use another library's `{}`", import.name)),
        None => Ok(()),
    }
}
