//! Chooses how a program runs, and runs it in this process unless it must be linked.

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::RwLock;

use mycc_backend::Jit;
use mycc_host::{Libraries, Program, Requirements};
use mycc_ir::Module;
use mycc_vm::Vm;

use crate::cli::{LinkInput, Options};
use crate::failure::{Failure, Outcome};
use crate::process::system_failure;
use crate::session::Session;
use crate::tiered::Tiered;
use crate::{machine, native};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Vm,
    Jit,
    Native,
    Machine,
}

impl Engine {
    pub const NAMES: &[(&str, Self)] =
        &[("vm", Self::Vm), ("jit", Self::Jit), ("native", Self::Native), ("machine", Self::Machine)];
}

/// Compiles the program and runs it. Returns only if it ran in another process, or could not start.
pub fn run(mut session: Session) -> Outcome<i32> {
    let options = &mut session.options;
    if options.machine.is_used() || options.cpu == Some(mycc_backend::Cpu::Riscv64) {
        if *options.engine.get_or_insert(Engine::Machine) != Engine::Machine {
            return Err(Failure::Usage("those options need `--engine machine`".to_owned()));
        }
        if options.machine.link != Default::default() {
            return machine::run(session);
        }
    }
    let module = session.compile_program()?;
    run_module(session, module)
}

pub fn run_module(session: Session, module: Module) -> Outcome<i32> {
    let options = &session.options;
    let name = options.sources.first().map(|source| &*source.path).or(options.link_files().next());
    let arguments: Vec<OsString> =
        name.map(OsString::from).into_iter().chain(options.program_arguments.clone()).collect();
    let analysis = match options.engine {
        Some(Engine::Machine) => return machine::run_module(session, module),
        Some(Engine::Native) => return native::run(session, module, &arguments),
        _ => open_libraries(options).and_then(|libraries| Ok((Requirements::analyse(&module, &libraries)?, libraries))),
    };
    match (analysis, options.engine) {
        (Ok((requirements, libraries)), engine) => {
            let engine: Box<dyn mycc_host::Engine> = match engine {
                Some(Engine::Vm) => Box::<Vm>::default(),
                None if !requirements.allocates_stacks => Box::<Tiered>::default(),
                _ => Box::<Jit>::default(),
            };
            run_in_process(session, module, &libraries, &requirements, Box::leak(engine), arguments)
        }
        (Err(_), None) => native::run(session, module, &arguments),
        (Err(reason), Some(_)) => Err(Failure::Error(format!("{reason}, so the program needs `--engine native`"))),
    }
}

pub fn no_main() -> Failure {
    Failure::Error("the program has no `main` function and no COBOL program to start at".to_owned())
}

/// The program's shared libraries, or why it cannot run without the system's linker.
pub fn open_libraries(options: &Options) -> Result<Libraries, String> {
    let directories = options
        .link_inputs
        .iter()
        .filter_map(|input| if let LinkInput::Directory(path) = input { Some(path) } else { None });
    let mut libraries = Libraries::default();
    for input in &options.link_inputs {
        match input {
            LinkInput::Library(name) if !name.to_str().is_some_and(Libraries::is_standard) => {
                let file = |extension| PathBuf::from(format!("lib{}.{extension}", name.display()));
                let mut nearby = directories
                    .clone()
                    .flat_map(|directory| ["so", "a"].map(|extension| directory.join(file(extension))));
                libraries.open(&nearby.find(|path| path.exists()).unwrap_or_else(|| file("so")))?;
            }
            LinkInput::File(path) if path.to_string_lossy().contains(".so") => {
                libraries.open(&Path::new(".").join(path))?
            }
            LinkInput::File(path) => return Err(format!("{} has to be linked", path.display())),
            LinkInput::Flag(flag) => return Err(format!("`{}` is for a linker", flag.display())),
            LinkInput::Library(_) | LinkInput::Directory(_) => {}
        }
    }
    Ok(libraries)
}

fn run_in_process(
    session: Session,
    mut module: Module,
    libraries: &Libraries,
    requirements: &Requirements,
    engine: &'static dyn mycc_host::Engine,
    arguments: Vec<OsString>,
) -> Outcome<i32> {
    let main = module
        .find("main")
        .filter(|&main| module.symbols[module.resolve_alias(main)].function().is_some())
        .ok_or_else(no_main)?;
    libraries.share_commons(&mut module);
    let program = Program::load(session.optimiser(module, true), engine, |symbol| libraries.resolve(symbol))
        .map_err(|errors| session.fail(errors))?;
    let sources = Box::leak(Box::new(RwLock::new(session.sources)));
    mycc_host::report_faults(engine, sources)
        .map_err(|error| Failure::Error(format!("cannot watch for faults: {error}")))?;
    let arguments: Vec<Vec<u8>> = arguments.into_iter().map(OsString::into_vec).collect();
    mycc_runtime::set_arguments(arguments.clone());
    if requirements.bypasses_fork_handlers {
        mycc_host::prepare_all_functions();
    }
    // SAFETY: running the user's program with the user's rights is what was asked for.
    let start = || unsafe {
        libraries.interpose(program).map_err(|error| system_failure("bind the libraries' symbols", &error))?;
        program.run(main, arguments.into_iter().flat_map(CString::new).collect())
    };
    if requirements.sets_stack_limit {
        mycc_host::on_stack_for_limit(|limit| limit.rlim_max, start)
            .map_err(|error| system_failure("map a stack", &error))?
    } else {
        start()
    }
}
