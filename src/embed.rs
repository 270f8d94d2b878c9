//! mycc as a library: compile a string, supply functions of the host's, and call the result.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use mycc_backend::Jit;
use mycc_host::Libraries;
use mycc_ir::{Level, Optimiser, Scope};
use mycc_source::{Colour, Diagnostic, Diagnostics, Severity, SourceMap, Span};

use crate::frontend::{self, Language, Settings, Unit};

/// Compiles C, COBOL or both for this process. `examples/embed.rs` shows it in use.
#[derive(Default)]
pub struct Compiler {
    supplied: HashMap<String, usize>,
}

/// Compiled code and its data, which last as long as the process. Each function goes to the JIT on its first call.
pub struct Program(&'static mycc_host::Program);

/// Why a text could not be compiled. It displays as the command would have printed it.
#[derive(Debug)]
pub struct Error {
    /// The mistakes, each in one line.
    pub messages: Vec<String>,
    rendered: String,
}

impl Compiler {
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets compiled code use an `extern "C"` function or a variable of the host's. The C library is always there.
    #[must_use]
    pub fn supply(mut self, name: &str, address: *const ()) -> Self {
        self.supplied.insert(name.to_owned(), address as usize);
        self
    }

    /// Compiles `text` as if it were a file called `name`, whose extension gives its language, and runs its constructors.
    /// Warnings are dropped.
    ///
    /// # Safety
    /// The text's code runs in this process and can do anything to it, and each supplied address must be what the text
    /// declares it to be.
    pub unsafe fn compile(&self, name: &str, text: &str) -> Result<Program, Error> {
        // The front ends' limits on nesting are set for a stack of this size.
        const STACK_SIZE: usize = 256 << 20;
        let mut sources = SourceMap::default();
        let loaded = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new()
                .stack_size(STACK_SIZE)
                .spawn_scoped(scope, || self.load(name, text, &mut sources));
            thread.map_err(io_error)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        let program = loaded.map_err(|errors| Error::new(errors, &sources))?;
        for constructor in program.hooks(&program.optimiser.module.constructors) {
            // SAFETY: the caller's promise.
            unsafe { constructor(0, std::ptr::null(), std::ptr::null()) };
        }
        Ok(Program(program))
    }

    fn load(
        &self,
        name: &str,
        text: &str,
        sources: &mut SourceMap,
    ) -> Result<&'static mycc_host::Program, Vec<Diagnostic>> {
        let file = sources.add(name, text.as_bytes(), Span::NONE).map_err(io_error)?;
        let unit = Unit { file, language: Language::of(Path::new(name)).unwrap_or(Language::Mixed) };
        let mut diagnostics = Diagnostics::default();
        let module = frontend::compile(unit, &Settings::default(), sources, &mut diagnostics);
        let module = module.filter(|_| !diagnostics.has_errors()).ok_or_else(|| diagnostics.into_vec())?;
        let libraries = Libraries::default();
        let find = |symbol: &mycc_ir::Symbol| {
            self.supplied.get(symbol.name.as_str()).copied().or_else(|| libraries.resolve(symbol))
        };
        mycc_host::Program::load(
            Optimiser::new(module, Level::Optimised, Scope::Object),
            Box::leak(Box::<Jit>::default()),
            find,
        )
    }
}

impl Program {
    /// The address of a function, COBOL program or variable that the text defines and does not keep `static`.
    pub fn address(&self, name: &str) -> Option<*const ()> {
        let module = &self.0.optimiser.module;
        let is_shared = |symbol: &mycc_ir::Symbol| {
            symbol.is_defined()
                && symbol.linkage != mycc_ir::Linkage::Local
                && symbol.kind != mycc_ir::SymbolKind::ThreadLocal
        };
        module.find(name).filter(|&id| is_shared(&module.symbols[id])).map(|id| self.0.address(id) as *const ())
    }
}

fn io_error(error: std::io::Error) -> Vec<Diagnostic> {
    vec![Diagnostic::error(Span::NONE, mycc_source::describe_io_error(&error))]
}

impl Error {
    fn new(mut diagnostics: Vec<Diagnostic>, sources: &SourceMap) -> Self {
        diagnostics.retain(|diagnostic| diagnostic.severity == Severity::Error);
        let rendered = diagnostics.iter().map(|error| error.render(sources, Colour::Plain)).collect();
        Self { messages: diagnostics.into_iter().map(|error| error.message).collect(), rendered }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}

impl std::error::Error for Error {}
