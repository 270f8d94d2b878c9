//! Compiles, loads and runs one input after another, in the worker.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::io::IsTerminal;
use std::path::Path;
use std::sync::{PoisonError, RwLock};
use std::time::Instant;

use mycc_host::Program;
use mycc_ir::{Level, Linkage, Module};
use mycc_sema::c::repl::{Input, Session as CSession, Step};
use mycc_source::{Diagnostic, Diagnostics, FileId, Name, SourceMap, Span};

use super::cobol::{self, Cobol};
use super::journal::{Journal, Piece};
use super::linker::Linker;
use super::syntax::{self, Form};
use crate::cli::{Options, Source};
use crate::emit::Stage;
use crate::error_format::has_colour;
use crate::failure::{Failure, Outcome};
use crate::frontend::{self, Language, Unit};
use crate::session::Session;
use crate::timing::duration_text;
use crate::{engine, output};

const HEADERS: &[&str] = &[
    "assert", "ctype", "errno", "float", "inttypes", "limits", "math", "stdarg", "stdbool", "stddef", "stdint",
    "stdio", "stdlib", "string", "time",
];

unsafe extern "C" {
    static stdin: *mut libc::FILE;
    static stdout: *mut libc::FILE;
    fn __fpending(stream: *mut libc::FILE) -> usize;
}

pub struct Interpreter {
    session: Session,
    /// Where the sources are while an input runs, for the report of a crash.
    lent_sources: &'static RwLock<SourceMap>,
    c: CSession,
    journal: Journal,
    cobol: Cobol,
    pub linker: Linker,
    pub is_timed: bool,
    inputs: u32,
    errno: c_int,
}

impl Interpreter {
    pub fn new(options: Options) -> Outcome<Self> {
        let libraries = engine::open_libraries(&options).map_err(Failure::Error)?;
        mycc_host::pack_modules().map_err(|error| crate::process::system_failure("map memory", &error))?;
        let mut linker = Linker::new(libraries, options.level.unwrap_or(Level::Optimised));
        linker.choose(options.engine.unwrap_or(super::FIRST_ENGINE));
        let lent_sources = Box::leak(Box::default());
        mycc_host::report_faults(linker.engines, lent_sources)
            .map_err(|error| crate::process::system_failure("watch for faults", &error))?;
        mycc_runtime::set_arguments(vec![b"mycc".to_vec()]);
        mycc_runtime::enable_rollback();
        // SAFETY: neither stream has been used. What is printed before a crash must not be lost, and in a pipe the
        // program must not read ahead into later inputs.
        unsafe {
            libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IOLBF, 0);
            if !std::io::stdin().is_terminal() {
                libc::setvbuf(stdin, std::ptr::null_mut(), libc::_IONBF, 0);
            }
        }
        let (c, cobol) = (CSession::new(&options.frontend.c.options), Cobol::new(options.frontend.cobol.options()));
        let (is_timed, journal) = (options.is_timed, Journal::new(&c));
        let mut this = Self {
            session: Session::new(options),
            lent_sources,
            c,
            journal,
            cobol,
            linker,
            is_timed,
            inputs: 0,
            errno: 0,
        };
        let includes: String = HEADERS.iter().map(|header| format!("#include <{header}.h>\n")).collect();
        // COBOL, and C that needs no header, work without them.
        _ = this.add_source("<start>", &includes).and_then(|file| this.run_c(file, &all_of(&includes), true));
        for source in this.session.options.sources.clone() {
            this.load_source(&source).map_err(Failure::report).map_err(|_| Failure::Reported)?;
        }
        Ok(this)
    }

    pub fn take(&mut self, text: &str) -> Outcome<()> {
        self.inputs += 1;
        if text.trim_start().starts_with(':') { self.command(text.trim()) } else { self.evaluate(text, self.is_timed) }
    }

    pub fn evaluate(&mut self, text: &str, is_timed: bool) -> Outcome<()> {
        let start = Instant::now();
        if !self.is_cobol(text) {
            let file = self.add_input(text)?;
            self.run_c(file, &all_of(text), false)?;
        } else if syntax::cobol_form(text) == Form::Program {
            let file = self.add_input(text)?;
            self.load_programs(file, &all_of(text))?;
        } else {
            self.run_cobol(text)?;
        }
        if is_timed { say([format!("took {}", duration_text(start.elapsed()))]) } else { Ok(()) }
    }

    /// An expression is COBOL's if it starts with a name that COBOL has and C lacks, or has only from a header.
    fn is_cobol(&self, text: &str) -> bool {
        let starts_with_item = || {
            let written = syntax::first_cobol_word(text)?;
            let declared = self.c.is_users_name(written, &self.session.sources);
            let is_shouted = !written.contains(char::is_lowercase);
            Some(
                self.cobol.knows(&written.to_ascii_uppercase())
                    && declared.is_none_or(|is_users| !is_users && is_shouted),
            )
        };
        syntax::is_cobol(text) || (!text.contains([';', '{']) && starts_with_item() == Some(true))
    }

    fn input_name(&self) -> String {
        format!("<input {}>", self.inputs)
    }

    fn add_input(&mut self, text: &str) -> Outcome<FileId> {
        self.add_source(&self.input_name(), text)
    }

    fn add_source(&mut self, name: &str, text: &str) -> Outcome<FileId> {
        let added = self.session.sources.add(name, text.as_bytes(), Span::NONE);
        added.map_err(|error| Failure::io("add", Path::new(name), &error))
    }

    pub fn fail(&self, errors: impl IntoIterator<Item = Diagnostic>) -> Failure {
        self.session.fail(errors)
    }

    /// Does a stage's `work`, and reports what it finds.
    fn reporting<T>(&mut self, work: impl FnOnce(&mut Self, &mut Diagnostics) -> Option<T>) -> Outcome<T> {
        let mut diagnostics = Diagnostics::default();
        let result = work(self, &mut diagnostics);
        self.session.report(diagnostics.into_vec())?;
        result.ok_or(Failure::Reported)
    }

    /// Does `work` on a copy of the C session, which is given back with the result.
    fn on_copy<T>(
        &mut self,
        (file, ranges, is_file): Piece,
        work: impl FnOnce(&mut CSession, Input) -> Option<T>,
    ) -> Outcome<(CSession, T)> {
        let mut copy = self.c.clone();
        let result = self.reporting(|this, diagnostics| {
            work(&mut copy, Input { sources: &mut this.session.sources, file, ranges, is_file, diagnostics })
        })?;
        Ok((copy, result))
    }

    fn run_c(&mut self, file: FileId, ranges: &[std::ops::Range<usize>], is_file: bool) -> Outcome<()> {
        let steps = self.reporting(|this, diagnostics| {
            this.c.compile(Input { sources: &mut this.session.sources, file, ranges, is_file, diagnostics })
        });
        let mut has_run = false;
        let outcome = steps.and_then(|steps| self.run_steps(steps, &mut has_run));
        if outcome.is_ok() || has_run {
            self.journal.accept(&self.c, &self.session.sources, (file, ranges, is_file));
        } else {
            self.c = self.journal.recover(&mut self.session.sources);
        }
        outcome
    }

    fn run_steps(&mut self, steps: Vec<Step>, has_run: &mut bool) -> Outcome<()> {
        let defined = |step: &Step| {
            let data = step
                .module
                .symbols
                .values()
                .filter(|symbol| symbol.is_defined() && !step.replaces.contains(&symbol.name));
            data.map(|symbol| symbol.name).collect::<Vec<_>>()
        };
        let names: Vec<_> = steps.iter().map(defined).collect();
        for (index, Step { module, entry, value, replaces }) in steps.into_iter().enumerate() {
            if let Err(failure) = self.start(module, entry, &replaces) {
                // Once a step has run there is no way back, and the names of the rest must not reach older storage.
                if *has_run {
                    names[index..].iter().flatten().for_each(|&name| self.linker.forget(name));
                }
                return Err(failure);
            }
            *has_run = true;
            if let Some((value, address)) = value.and_then(|value| Some((value, self.linker.address(value.symbol())?)))
            {
                say_value(&self.c.type_of(value), &self.c.show(value, address, &read_memory))?;
            }
        }
        Ok(())
    }

    fn run_cobol(&mut self, text: &str) -> Outcome<()> {
        let mut prepared = self.prepare_cobol(text)?;
        let (shown, runs) = (std::mem::replace(&mut prepared.shown, cobol::Shown::Nothing), prepared.runs);
        let mut module = self.cobol.accept(prepared, &mut self.linker);
        if runs {
            self.adopt(&mut module);
            self.start(module, Some(Name::new(cobol::PROGRAM)), &[])?;
        }
        match self.cobol.describe(&shown) {
            Some((description, Some(value))) => say_value(&description, &value),
            Some((_, None)) => Err(Failure::Reported),
            None => Ok(()),
        }
    }

    fn prepare_cobol(&mut self, text: &str) -> Outcome<cobol::Prepared> {
        let name = self.input_name();
        self.reporting(|this, diagnostics| this.cobol.prepare(text, &name, &mut this.session.sources, diagnostics))
    }

    fn compile_programs(&mut self, file: FileId, ranges: &[std::ops::Range<usize>]) -> Outcome<Module> {
        self.reporting(|this, diagnostics| {
            let Session { sources, options, .. } = &mut this.session;
            frontend::cobol::compile(sources, file, ranges, &options.frontend.cobol, diagnostics)
        })
    }

    fn load_programs(&mut self, file: FileId, ranges: &[std::ops::Range<usize>]) -> Outcome<()> {
        let mut module = self.compile_programs(file, ranges)?;
        self.adopt(&mut module);
        let programs: Vec<Name> = module.functions().map(|(id, _)| module.symbols[id].name).collect();
        self.start(module, None, &programs)
    }

    /// Makes a COBOL module share the session's storage, and leave C's `main` alone.
    fn adopt(&self, module: &mut Module) {
        self.linker.share_commons(module);
        module
            .find("main")
            .filter(|&main| module.symbols[main].is_defined())
            .into_iter()
            .for_each(|main| module.symbols[main].linkage = Linkage::Local);
    }

    /// Loads a module, and runs its constructors and its entry.
    fn start(&mut self, module: Module, entry: Option<Name>, replaces: &[Name]) -> Outcome<()> {
        if self.session.options.verifies || cfg!(debug_assertions) {
            self.session.report(mycc_ir::verify(&module))?;
        }
        let program = self.linker.load(module, replaces, entry.is_none()).map_err(|errors| self.fail(errors))?;
        self.lend_sources();
        // SAFETY: running the user's code is what was asked for.
        unsafe { run(program, entry.and_then(|entry| self.linker.address(entry)), &mut self.errno) };
        self.lend_sources();
        // A C input may have its own copy of an inline function, and may have kept the address of that.
        let is_spent =
            |entry: &Name| entry.as_str() == cobol::PROGRAM || program.optimiser.module.functions().count() == 1;
        if let Some(entry) = entry.filter(is_spent) {
            self.linker.drop_functions(program, entry);
            // SAFETY: the entry has returned, and nothing else leads to the program's functions. A COBOL input's name
            // is registered anew by the next one before that runs.
            unsafe { Program::unload(program) };
        }
        Ok(())
    }

    /// Lends the sources to the reporter of crashes, or takes them back.
    fn lend_sources(&mut self) {
        std::mem::swap(
            &mut self.session.sources,
            &mut self.lent_sources.write().unwrap_or_else(PoisonError::into_inner),
        );
    }

    pub fn load(&mut self, path: &Path) -> Outcome<()> {
        self.load_source(&Source { path: path.to_owned(), language: Language::of(path).unwrap_or(Language::Mixed) })
    }

    fn load_source(&mut self, source: &Source) -> Outcome<()> {
        if source.path.as_os_str() == "-" {
            return Err(Failure::Error("standard input is the session itself".to_owned()));
        }
        let unit @ Unit { file, language } = self.session.read(source)?;
        if language == Language::Ir {
            let module =
                self.reporting(|this, diagnostics| mycc_ir::text::parse(this.session.sources.file(file), diagnostics))?;
            return self.start(module, None, &[]);
        }
        let parts = unit.parts(&self.session.sources);
        if !parts.c.is_empty() {
            self.run_c(file, &parts.c, true)?;
        }
        if parts.cobol.is_empty() { Ok(()) } else { self.load_programs(file, &parts.cobol) }
    }

    pub fn definitions(&self) -> Vec<String> {
        let c = self.c.definitions(&self.session.sources).into_iter().map(|(declaration, value)| {
            let value =
                value.and_then(|value| Some(self.c.show(value, self.linker.address(value.symbol())?, &read_memory)));
            value.map_or(declaration.clone(), |value| format!("{declaration} = {value}"))
        });
        c.chain(self.cobol.definitions()).collect()
    }

    pub fn type_of(&mut self, code: &str) -> Outcome<String> {
        if self.is_cobol(code) {
            let shown = self.prepare_cobol(code)?.shown;
            let described = self.cobol.describe(&shown).map(|(description, _)| description);
            return described.ok_or_else(|| Failure::Error("only a data item or arithmetic has a type".to_owned()));
        }
        let code = code.trim_end_matches(';');
        let file = self.add_input(code)?;
        let (c, steps) = self.on_copy((file, &all_of(code), false), CSession::compile)?;
        Ok(steps.last().and_then(|step| step.value).map_or("void".to_owned(), |value| c.type_of(value)))
    }

    /// The modules for some code, which neither runs nor is kept.
    pub fn modules_of(&mut self, code: &str) -> Outcome<Vec<Module>> {
        if self.is_cobol(code) {
            let mut module = self.prepare_cobol(code)?.module;
            self.adopt(&mut module);
            return Ok(vec![module]);
        }
        let file = self.add_input(code)?;
        let (_, steps) = self.on_copy((file, &all_of(code), false), CSession::compile)?;
        Ok(steps.into_iter().map(|step| step.module).collect())
    }

    pub fn listing(&mut self, code: &str, stage: Stage) -> Outcome<Vec<String>> {
        if !self.is_cobol(code) {
            let file = self.add_input(code)?;
            let list = if stage == Stage::Tokens { CSession::tokens } else { CSession::syntax };
            let (_, lines) = self.on_copy((file, &all_of(code), false), |c, input| Some(list(c, input)))?;
            return Ok(lines.into_iter().map(|line| line.indented()).collect());
        }
        let (text, ranges) = self.cobol.text(code);
        let file = self.add_input(&text)?;
        let settings = frontend::cobol::Settings { options: self.cobol.options.clone() };
        let lines = self.reporting(|this, diagnostics| {
            Some(frontend::cobol::listing(stage, &mut this.session.sources, file, &ranges, &settings, diagnostics))
        })?;
        let base = self.session.sources.file(file).base;
        let typed: Vec<_> =
            lines.into_iter().filter(|line| (base..=base + code.len() as u32).contains(&line.span.start)).collect();
        let margin = typed.iter().map(|line| line.text.len() - line.text.trim_start().len()).min().unwrap_or(0);
        Ok(typed.into_iter().map(|line| line.text[margin..].to_owned()).collect())
    }

    /// The names that start with `start`. Those reserved to the implementation show only when asked for.
    pub fn complete(&self, start: &str) -> Vec<String> {
        let keywords = syntax::C_TYPE_WORDS.iter().chain(syntax::C_OTHER_WORDS).copied();
        let c = self.c.names().map(Name::as_str).chain(keywords).filter(|name| name.starts_with(start));
        let mut names: BTreeSet<String> = c.map(str::to_owned).collect();
        let shouted = start.to_ascii_uppercase();
        if start == shouted || names.is_empty() {
            let cobol = self.cobol.names().filter(|name| name.starts_with(&shouted));
            names.extend(cobol.map(|name| if start == shouted { name.to_owned() } else { name.to_ascii_lowercase() }));
        }
        names.into_iter().collect()
    }
}

fn all_of(text: &str) -> Vec<std::ops::Range<usize>> {
    std::iter::once(0..text.len()).collect()
}

/// `errno` is the session's, which our own work between inputs must not change.
///
/// # Safety
/// `entry` is a function of no parameters. The code can do anything that this process can.
unsafe fn run(program: &'static Program, entry: Option<usize>, errno: &mut c_int) {
    // SAFETY: the caller's promise. A partial line is ended, so that neither a value nor the prompt joins it.
    unsafe {
        *libc::__errno_location() = *errno;
        program
            .hooks(&program.optimiser.module.constructors)
            .for_each(|hook| _ = hook(0, [std::ptr::null()].as_ptr(), [std::ptr::null()].as_ptr()));
        entry.into_iter().for_each(|entry| std::mem::transmute::<usize, unsafe extern "C" fn()>(entry)());
        *errno = *libc::__errno_location();
        if __fpending(stdout) > 0 {
            libc::fputc(c_int::from(b'\n'), stdout);
        }
        libc::fflush(std::ptr::null_mut());
    }
    // The checkpoint, if it takes over, opens each file anew.
    mycc_runtime::publish_files();
}

/// Reads through the kernel, so that a wild pointer is shown rather than followed to a crash.
pub fn read_memory(address: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0_u8; length];
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: length };
    // SAFETY: only `bytes` is written.
    (unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) } == length as isize).then_some(bytes)
}

pub fn say(lines: impl IntoIterator<Item = String>) -> Outcome<()> {
    output::to_stdout(lines.into_iter().map(|line| line + "\n").collect::<String>().as_bytes())
}

fn say_value(description: &str, value: &str) -> Outcome<()> {
    let (faint, plain) = if has_colour(&std::io::stdout()) { ("\x1b[36m", "\x1b[0m") } else { ("", "") };
    say([format!("{faint}({description}){plain} {value}")])
}
