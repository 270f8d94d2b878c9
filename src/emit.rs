//! `--emit`: any stage of the pipeline, as text.
//!
//! The sources are compiled as `-c` compiles them. They may be only part of a program, so nothing is assumed about what
//! other files do to their symbols.

use std::path::Path;

use mycc_backend::Cpu;
use mycc_ir::text::Line;
use mycc_ir::{Level, Optimiser, SymbolId};
use mycc_source::{Diagnostic, IdVec};

use crate::cli::{Options, Stop};
use crate::failure::Outcome;
use crate::session::Session;
use crate::{build, frontend, output};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Tokens,
    Ast,
    Symbols,
    Ir,
    /// The IR after each pass that changes it.
    Passes,
    Bytecode,
    Clif,
    Asm,
}

impl Stage {
    pub const NAMES: &[(&str, Self)] = &[
        ("tokens", Self::Tokens),
        ("ast", Self::Ast),
        ("symbols", Self::Symbols),
        ("ir", Self::Ir),
        ("passes", Self::Passes),
        ("bytecode", Self::Bytecode),
        ("clif", Self::Clif),
        ("asm", Self::Asm),
    ];
}

/// A session that compiles as `-c` does.
pub fn new_object_session(mut options: Options) -> Session {
    options.stop = Some(Stop::Object);
    Session::new(options)
}

pub fn emit(session: Session, stage: Stage) -> Outcome<()> {
    let mut session = new_object_session(session.options);
    let text = if let Stage::Tokens | Stage::Ast | Stage::Symbols = stage {
        let list = |session: &mut Session, source: &_| {
            session.with_unit(source, |unit, settings, sources, diagnostics| {
                Some(frontend::listing(stage, unit, settings, sources, diagnostics))
            })
        };
        join_lines(session.for_each_source(list)?.concat())
    } else {
        let module = session.compile_program()?;
        back_end_text(&session, &session.optimiser(module, false), stage).map_err(|error| session.fail([error]))?
    };
    session.write(session.options.output.as_deref().unwrap_or(Path::new("-")), text.as_bytes(), output::DATA_MODE)
}

fn back_end_text(session: &Session, optimiser: &Optimiser, stage: Stage) -> Result<String, Diagnostic> {
    let cpu = session.options.cpu.unwrap_or(Cpu::X86_64);
    let each_function = |lines: &dyn Fn(SymbolId) -> Result<String, Diagnostic>| {
        Ok(optimiser.module.functions().map(|(id, _)| lines(id)).collect::<Result<Vec<_>, _>>()?.join("\n"))
    };
    match stage {
        Stage::Passes => each_function(&|id| {
            Ok(passes(optimiser, id, cpu)
                .into_iter()
                .map(|(pass, lines)| format!("; {pass}\n{}", join_lines(lines)))
                .collect())
        }),
        Stage::Bytecode => each_function(&|id| Ok(join_lines(mycc_vm::bytecode_lines(optimiser, id)))),
        Stage::Clif => mycc_backend::clif_text(optimiser, cpu),
        Stage::Asm => {
            let functions = disassemble_object(session, optimiser, cpu)?;
            Ok(functions.values().flatten().cloned().map(join_lines).collect::<Vec<_>>().join("\n"))
        }
        _ if optimiser.level == Level::Unoptimised => Ok(mycc_ir::text::print(&optimiser.module)),
        _ => Ok(mycc_ir::text::print(&optimiser.optimised_module())),
    }
}

/// The function as the front end wrote it, and then after each pass that changed it.
pub fn passes(optimiser: &Optimiser, id: SymbolId, cpu: Cpu) -> Vec<(&'static str, Vec<Line>)> {
    let lines = |function: &_| mycc_ir::text::function_lines(&optimiser.module, id, function);
    let mut stages =
        Vec::from_iter(optimiser.module.symbols[id].function().map(|function| ("front end", lines(function))));
    optimiser.lowered(id, cpu.target(), Some(&mut |pass, function| stages.push((pass, lines(function)))));
    stages.dedup_by(|(_, after), (_, before)| {
        after.iter().map(|line| &line.text).eq(before.iter().map(|line| &line.text))
    });
    stages
}

/// The machine code of each function that the object holds.
pub fn disassemble_object(
    session: &Session,
    optimiser: &Optimiser,
    cpu: Cpu,
) -> Result<IdVec<SymbolId, Option<Vec<Line>>>, Diagnostic> {
    build::get_object_options(session, cpu).disassemble_object(optimiser, &mycc_machine::isa::describe)
}

pub fn assembly(optimiser: &Optimiser, id: SymbolId, cpu: Cpu) -> Result<Vec<Line>, Diagnostic> {
    mycc_backend::assembly_lines(optimiser, id, cpu, &mycc_machine::isa::describe)
}

fn join_lines(lines: Vec<Line>) -> String {
    lines.into_iter().map(|line| line.text + "\n").collect()
}
