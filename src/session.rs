//! One run of the compiler: its options, the files it has read, and the reporting of what is wrong with them.

use std::io::Read;
use std::path::Path;

use mycc_backend::Cpu;
use mycc_ir::{Level, Module, Optimiser, Scope};
use mycc_source::meter::{self, Work};
use mycc_source::{Diagnostic, Diagnostics, Severity, SourceMap, Span};

use crate::cli::{Options, Source, Stop};
use crate::error_format::ErrorFormat;
use crate::failure::{Failure, Outcome};
use crate::frontend::{self, Unit};
use crate::output;

pub struct Session {
    pub options: Options,
    pub sources: SourceMap,
}

impl Session {
    pub fn new(mut options: Options) -> Self {
        let meets_other_code = matches!(options.stop, Some(Stop::Assembly | Stop::Object))
            || options.is_shareable
            || options.link_files().next().is_some();
        options.frontend.c.options.meets_avx_code =
            meets_other_code && matches!(options.cpu, Some(Cpu::Host | Cpu::X86_64V3 | Cpu::X86_64V4));
        options.frontend.c.options.describes_variables = options.debug_info;
        options.frontend.cobol.options.describes_items = options.debug_info;
        Self { options, sources: SourceMap::default() }
    }

    pub fn read(&mut self, source: &Source) -> Outcome<Unit> {
        let _working = meter::start(Work::Read);
        let file = if source.path.as_os_str() == "-" {
            let mut text = Vec::new();
            std::io::stdin().read_to_end(&mut text).and_then(|_| self.sources.add("<stdin>", text, Span::NONE))
        } else {
            self.sources.load(&source.path, Span::NONE)
        };
        let file = file.map_err(|error| Failure::io("read", &source.path, &error))?;
        Ok(Unit { file, language: source.language })
    }

    /// Runs a stage on one source file, and reports what it finds.
    pub fn with_unit<T>(
        &mut self,
        source: &Source,
        stage: impl FnOnce(Unit, &frontend::Settings, &mut SourceMap, &mut Diagnostics) -> Option<T>,
    ) -> Outcome<T> {
        let unit = self.read(source)?;
        let _working = meter::start(Work::Parse);
        let mut diagnostics = Diagnostics::default();
        let result = stage(unit, &self.options.frontend, &mut self.sources, &mut diagnostics);
        self.report(diagnostics.into_vec())?;
        crate::dependencies::write(self, source, unit.file)?;
        result.ok_or(Failure::Reported)
    }

    pub fn compile(&mut self, source: &Source) -> Outcome<Module> {
        let module = self.with_unit(source, frontend::compile)?;
        if self.options.verifies || cfg!(debug_assertions) {
            self.report(mycc_ir::verify(&module))?;
        }
        Ok(module)
    }

    /// Does `work` for every source file, even after one has failed, so that one run reports all the mistakes.
    pub fn for_each_source<T>(&mut self, mut work: impl FnMut(&mut Self, &Source) -> Outcome<T>) -> Outcome<Vec<T>> {
        let sources = self.options.sources.clone();
        let results: Vec<_> = sources.iter().map(|source| work(self, source).map_err(Failure::report)).collect();
        results.into_iter().collect::<Result<_, _>>().map_err(|_| Failure::Reported)
    }

    /// All the source files as one module.
    pub fn compile_program(&mut self) -> Outcome<Module> {
        let _working = meter::start(Work::Check);
        let mut modules = self.for_each_source(Self::compile)?;
        self.options.get_wrapped_names().into_iter().for_each(|name| mycc_ir::wrap_symbol(&mut modules, name));
        let mut diagnostics = Diagnostics::default();
        let module = frontend::join(modules, &mut diagnostics);
        self.report(diagnostics.into_vec())?;
        Ok(module)
    }

    /// Each source file as a module of its own.
    pub fn compile_units(&mut self) -> Outcome<Vec<Module>> {
        self.for_each_source(Self::compile)
    }

    /// `is_program` says that no other source file will be linked with the module.
    pub fn optimiser(&self, mut module: Module, is_program: bool) -> Optimiser {
        let scope = match () {
            () if self.options.is_shareable => Scope::Interposable,
            () if is_program && self.options.is_self_contained() => Scope::WholeProgram,
            () => Scope::Object,
        };
        mycc_host::retain_shared_definitions(&mut module);
        let mut optimiser = Optimiser::new(module, self.options.level.unwrap_or(Level::Optimised), scope);
        optimiser.verifies = self.options.verifies;
        optimiser
    }

    /// Writes a result, unless that would destroy something that the compilation read.
    pub fn write(&self, path: &Path, bytes: &[u8], mode: u32) -> Outcome<()> {
        let sources = self
            .sources
            .files()
            .map(|(_, file)| &*file.path)
            .chain(self.options.sources.iter().map(|source| &*source.path));
        output::refuse_overwriting(path, sources.chain(self.options.link_files()))?;
        output::write_file(path, bytes, mode)
    }

    /// Prints the diagnostics, and fails if any is an error.
    pub fn report(&self, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Outcome<()> {
        let mut outcome = Ok(());
        for mut diagnostic in diagnostics {
            if diagnostic.severity == Severity::Warning && self.options.hides_warnings {
                continue;
            }
            if self.options.warnings_are_errors {
                diagnostic.severity = Severity::Error;
            }
            if diagnostic.severity == Severity::Error {
                outcome = Err(Failure::Reported);
            }
            output::to_stderr(&ErrorFormat::chosen().render(&diagnostic, &self.sources));
        }
        outcome
    }

    /// Prints errors that end the run.
    pub fn fail(&self, errors: impl IntoIterator<Item = Diagnostic>) -> Failure {
        self.report(errors).err().unwrap_or(Failure::Reported)
    }
}
