//! The commands that write files and run nothing, as `cc`'s do.

use std::path::{Path, PathBuf};

use mycc_backend::{Cpu, ObjectOptions};
use mycc_ir::{Level, Optimiser};
use mycc_source::meter::{self, Work};

use crate::cli::{Source, Stop};
use crate::failure::{Failure, Outcome};
use crate::session::Session;
use crate::{frontend, native, output};

pub fn build(mut session: Session) -> Outcome<()> {
    let Some(stop) = session.options.stop else { return link(session) };
    if let Some(file) = session.options.link_files().next() {
        let reason = "it is not C (.c), COBOL (.cob, .cbl), both (.src) or IR (.ir); `-x` names a file's language";
        return Err(Failure::Error(format!("cannot compile {}: {reason}", file.display())));
    }
    if stop == Stop::Check {
        return session.compile_program().map(drop);
    }
    if session.options.output.is_some() && session.options.sources.len() > 1 {
        return Err(Failure::Usage("with `-c`, `-S` or `-E`, `-o` takes one source file".to_owned()));
    }
    session.for_each_source(|session, source| translate(session, source, stop)).map(drop)
}

/// Takes one file as far as `stop`.
fn translate(session: &mut Session, source: &Source, stop: Stop) -> Outcome<()> {
    let named = |extension| Path::new(source.path.file_name().unwrap_or_default()).with_extension(extension);
    if session.options.dependencies.is_only_output {
        return session.with_unit(source, frontend::preprocess).map(drop);
    }
    let (bytes, default_path) = if stop == Stop::Preprocess {
        (session.with_unit(source, frontend::preprocess)?, PathBuf::from("-"))
    } else {
        let module = session.compile(source)?;
        let optimiser = session.optimiser(module, false);
        let cpu = session.options.cpu.unwrap_or(Cpu::X86_64);
        let object = object(session, &optimiser, cpu)?;
        match (stop, cpu) {
            (Stop::Assembly, Cpu::Riscv64) => {
                return Err(Failure::Usage("`-S` is for x86-64; `--emit asm` prints RV64 code".to_owned()));
            }
            (Stop::Assembly, _) => {
                (mycc_backend::assembly_text(&object).map_err(|error| session.fail([error]))?.into(), named("s"))
            }
            _ => (object, named("o")),
        }
    };
    session.write(session.options.output.as_ref().unwrap_or(&default_path), &bytes, output::DATA_MODE)
}

pub fn object(session: &Session, optimiser: &Optimiser, cpu: Cpu) -> Outcome<Vec<u8>> {
    let _working = meter::start(Work::Generate);
    mycc_backend::emit_object(optimiser, &session.sources, get_object_options(session, cpu))
        .map_err(|error| session.fail([error]))
}

pub fn get_object_options(session: &Session, cpu: Cpu) -> ObjectOptions {
    ObjectOptions {
        cpu,
        has_lines: session.options.debug_info || cpu == Cpu::Riscv64,
        keeps_statics: session.options.level != Some(Level::Optimised) && session.options.stop.is_some(),
    }
}

fn link(mut session: Session) -> Outcome<()> {
    let cpu = session.options.cpu.unwrap_or(Cpu::X86_64);
    if cpu == Cpu::Riscv64 || session.options.machine.is_used() {
        return crate::machine::link::build(session);
    }
    let module = session.compile_program()?;
    let scratch = output::scratch_directory()?;
    let path = session.options.output.as_deref().unwrap_or(Path::new("a.out"));
    let linked = native::link(&session, &session.optimiser(module, true), cpu, scratch.path(), None)?;
    let bytes = std::fs::read(&linked).map_err(|error| Failure::io("read", &linked, &error))?;
    session.write(path, &bytes, output::EXECUTABLE_MODE)
}
