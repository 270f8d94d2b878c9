//! The options of every command that compiles. They are `cc`'s, and a few of our own.

use std::ffi::OsString;
use std::path::PathBuf;

use mycc_backend::Cpu;
use mycc_ir::Level;

use super::Arguments;
use crate::emit::Stage;
use crate::engine::Engine;
use crate::error_format::ErrorFormat;
use crate::failure::{Failure, Outcome};
use crate::frontend::{self, Language};

#[derive(Clone, Debug)]
pub struct Source {
    /// `-` is standard input.
    pub path: PathBuf,
    pub language: Language,
}

/// What goes to the linker, in the order given.
#[derive(Clone, Debug)]
pub enum LinkInput {
    /// An object, an archive or a shared library.
    File(PathBuf),
    Library(OsString),
    Directory(PathBuf),
    Flag(OsString),
}

/// Where to stop, if short of a whole program. An earlier stop wins, as with `cc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    Check,
    Preprocess,
    Assembly,
    Object,
}

#[derive(Clone, Default)]
pub struct Options {
    pub sources: Vec<Source>,
    pub link_inputs: Vec<LinkInput>,
    pub program_arguments: Vec<OsString>,
    pub output: Option<PathBuf>,
    pub stop: Option<Stop>,
    pub emit: Option<Stage>,
    pub engine: Option<Engine>,
    /// From `--target` and `-march`.
    pub cpu: Option<Cpu>,
    /// From `-O`.
    pub level: Option<Level>,
    pub debug_info: bool,
    /// `-fPIC` or `-shared`: the code may go in a shared library.
    pub is_shareable: bool,
    pub hides_warnings: bool,
    pub warnings_are_errors: bool,
    pub verifies: bool,
    pub is_timed: bool,
    pub frontend: frontend::Settings,
    pub dependencies: crate::dependencies::Settings,
    pub machine: crate::machine::Settings,
    /// From `-x`, for the files after it.
    language: Option<Language>,
}

/// These ask for nothing that changes what a correct program does here. A trailing `*` matches anything.
const HARMLESS: &[&str] = &[
    "-pipe",
    "-m64",
    "-mtune=*",
    "-mcmodel=small",
    "-mno-omit-leaf-frame-pointer",
    "-momit-leaf-frame-pointer",
    "-msse",
    "-msse2",
    "-mfpmath=sse",
    "-W*",
    "-pedantic",
    "--param=*",
    "-fPIE",
    "-fpie",
    "-fno-pie",
    "-fno-PIE",
    "-fno-pic",
    "-fno-PIC",
    "-fwrapv",
    "-fno-strict-*",
    "-fstrict-*",
    "-fomit-frame-pointer",
    "-fno-omit-frame-pointer",
    "-ffunction-sections",
    "-fdata-sections",
    "-fno-stack-protector",
    "-fstack-clash-protection",
    "-fdiagnostics-*",
    "-fno-diagnostics-*",
    "-fmessage-length=*",
    "-fmax-errors=*",
    "-finline*",
    "-fno-inline*",
    "-funroll-*",
    "-fno-unroll-*",
    "-ftree-*",
    "-fno-tree-*",
    "-fno-ipa-*",
    "-flto*",
    "-fno-lto",
    "-fno-plt",
    "-ffat-lto-objects",
    "-fno-fat-lto-objects",
    "-fasynchronous-unwind-tables",
    "-fno-asynchronous-unwind-tables",
    "-funwind-tables",
    "-fno-unwind-tables",
    "-fno-exceptions",
    "-fno-delete-null-pointer-checks",
    "-ffp-contract=*",
    "-ffast-math",
    "-fno-fast-math",
    "-fno-math-errno",
    "-ftrapping-math",
    "-fno-trapping-math",
    "-fexcess-precision=*",
    "-fno-ident",
    "-fsemantic-interposition",
    "-fno-semantic-interposition",
    "-fno-optimize-sibling-calls",
    "-fcf-protection=none",
    "-falign-*",
    "-frandom-seed=*",
];

const ARCHITECTURES: &[(&str, Cpu)] = &[
    ("-march=native", Cpu::Host),
    ("-march=x86-64", Cpu::X86_64V1),
    ("-march=x86-64-v2", Cpu::X86_64),
    ("-march=x86-64-v3", Cpu::X86_64V3),
    ("-march=x86-64-v4", Cpu::X86_64V4),
];

const FOR_THE_LINKER: &[&str] = &[
    "-Wl,*",
    "-static",
    "-static-*",
    "-shared",
    "-pie",
    "-no-pie",
    "-rdynamic",
    "-s",
    "-r",
    "-nostdlib",
    "-nostartfiles",
    "-nodefaultlibs",
    "-fuse-ld=*",
];

fn matches_any(patterns: &[&str], word: &str) -> bool {
    patterns.iter().any(|pattern| pattern.strip_suffix('*').map_or(word == *pattern, |prefix| word.starts_with(prefix)))
}

impl Options {
    /// Reads all the arguments. `own` is offered each first, for a command that has options of its own.
    pub fn parse(mut arguments: Arguments, mut own: impl FnMut(&mut Arguments) -> Outcome<bool>) -> Outcome<Self> {
        let mut options = Self::default();
        while !arguments.is_empty() {
            if !own(&mut arguments)? {
                options.take(&mut arguments)?;
            }
        }
        Ok(options)
    }

    /// Reads one option or file name.
    pub fn take(&mut self, arguments: &mut Arguments) -> Outcome<()> {
        if arguments.flag("--") {
            self.program_arguments = arguments.take_rest();
        } else if arguments.expand_response_file()?
            || self.dependencies.take(arguments)?
            || self.take_action(arguments)?
            || self.frontend.take(arguments)?
            || self.machine.take(arguments)?
            || self.take_linking(arguments)?
            || self.take_code_generation(arguments)?
        {
        } else if matches_any(HARMLESS, arguments.peek()) {
            arguments.take();
        } else if let Some(word) = arguments.take() {
            self.add_file(word)?;
        }
        Ok(())
    }

    fn take_action(&mut self, arguments: &mut Arguments) -> Outcome<bool> {
        let stops =
            [("-fsyntax-only", Stop::Check), ("-E", Stop::Preprocess), ("-S", Stop::Assembly), ("-c", Stop::Object)];
        if let Some((_, stop)) = stops.into_iter().find(|(flag, _)| arguments.flag(flag)) {
            self.stop = Some(self.stop.map_or(stop, |earlier| earlier.min(stop)));
        } else if let Some(path) = arguments.value("-o")? {
            self.output = Some(path.into());
        } else if let Some(stage) = arguments.choice("--emit", Stage::NAMES)? {
            self.emit = Some(stage);
        } else if let Some(engine) = arguments.choice("--engine", Engine::NAMES)? {
            self.engine = Some(engine);
        } else if let Some(language) = arguments.choice("-x", Language::NAMES)? {
            self.language = language;
        } else if let Some(format) = arguments.choice("--error-format", ErrorFormat::NAMES)? {
            format.choose();
        } else if arguments.flag("--time") {
            self.is_timed = true;
        } else if arguments.flag("-w") {
            self.hides_warnings = true;
            // Whoever wants no warnings has no wish to be stopped by what other compilers only warn of.
            self.frontend.c.options.permissive = true;
        } else if arguments.flag("-Werror") {
            self.warnings_are_errors = true;
        } else if arguments.flag("-Wno-error") {
            self.warnings_are_errors = false;
        } else if let Some(list) = arguments.suffix("-Wp,") {
            arguments.insert(list.to_string_lossy().split(',').map(OsString::from));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn take_linking(&mut self, arguments: &mut Arguments) -> Outcome<bool> {
        if matches_any(FOR_THE_LINKER, arguments.peek()) {
            self.is_shareable |= arguments.peek() == "-shared";
            self.link_inputs.extend(arguments.take().map(LinkInput::Flag));
        } else if arguments.flag("-pthread") {
            self.link_inputs.push(LinkInput::Library("pthread".into()));
            arguments.insert(["-D_REENTRANT".into()].into_iter());
        } else if let Some(name) = arguments.value("-l")? {
            self.link_inputs.push(LinkInput::Library(name));
        } else if let Some(directory) = arguments.value("-L")? {
            self.link_inputs.push(LinkInput::Directory(directory.into()));
        } else if let Some(word) = arguments.value("-Xlinker")? {
            self.link_inputs.extend(["-Xlinker".into(), word].map(LinkInput::Flag));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn take_code_generation(&mut self, arguments: &mut Arguments) -> Outcome<bool> {
        if let Some(cpu) = arguments.choice("--target", &[("x86_64", Cpu::X86_64), ("riscv64", Cpu::Riscv64)])? {
            // `-march` is more precise, wherever it stands.
            self.cpu = self.cpu.filter(|earlier| earlier.target() == cpu.target()).or(Some(cpu));
            return Ok(true);
        }
        match arguments.peek() {
            "-O0" => self.level = Some(Level::Unoptimised),
            "-O" | "-O1" | "-O2" | "-O3" | "-Os" | "-Oz" | "-Og" | "-Ofast" => self.level = Some(Level::Optimised),
            "-g0" => self.debug_info = false,
            word if matches_any(&["-g", "-g1", "-g2", "-g3", "-ggdb*", "-gdwarf*"], word) => self.debug_info = true,
            "-fPIC" | "-fpic" => self.is_shareable = true,
            word if let Some(&(_, cpu)) = ARCHITECTURES.iter().find(|(flag, _)| *flag == word) => {
                self.cpu = self.cpu.filter(|&earlier| earlier == Cpu::Riscv64).or(Some(cpu));
            }
            "--verify" => self.verifies = true,
            _ => return Ok(false),
        }
        Ok(arguments.take().is_some())
    }

    fn add_file(&mut self, word: OsString) -> Outcome<()> {
        if word.len() > 1 && word.as_encoded_bytes().starts_with(b"-") {
            return Err(Failure::Usage(format!("unknown or unsupported option `{}`", word.display())));
        }
        let path = PathBuf::from(word);
        match self.language.or_else(|| Language::of(&path)) {
            Some(language) => self.sources.push(Source { path, language }),
            None => self.link_inputs.push(LinkInput::File(path)),
        }
        Ok(())
    }

    pub fn link_files(&self) -> impl Iterator<Item = &std::path::Path> {
        self.link_inputs.iter().filter_map(|input| if let LinkInput::File(path) = input { Some(&**path) } else { None })
    }

    /// Each `NAME` of a `--wrap=NAME` for the linker, however that is spelt.
    pub fn get_wrapped_names(&self) -> Vec<&str> {
        let flags = self.link_inputs.iter().filter_map(|input| match input {
            LinkInput::Flag(flag) => flag.to_str().filter(|&flag| flag != "-Xlinker"),
            _ => None,
        });
        let mut words = flags.flat_map(|flag| flag.strip_prefix("-Wl,").unwrap_or(flag).split(','));
        let mut names = Vec::new();
        while let Some(word) = words.next() {
            match word.strip_prefix("--wrap").or_else(|| word.strip_prefix("-wrap")) {
                Some("") => names.extend(words.next()),
                rest => names.extend(rest.and_then(|rest| rest.strip_prefix('='))),
            }
        }
        names
    }

    /// Whether the sources and the C library are all there is to the program.
    pub fn is_self_contained(&self) -> bool {
        self.link_inputs.iter().all(|input| match input {
            LinkInput::Library(name) => name.to_str().is_some_and(mycc_host::Libraries::is_standard),
            LinkInput::Directory(_) => true,
            LinkInput::File(_) | LinkInput::Flag(_) => false,
        })
    }
}
