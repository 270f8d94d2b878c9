//! What the fuzz targets share.

mod mutate;

use std::ops::Range;

pub use mutate::mutate_text;
use mycc_ir::{Level, Module, Optimiser, Scope, Target};
use mycc_source::{Colour, Diagnostics, FileId, SourceMap, Span};

/// Gives `text` to a stage as a whole file, and renders what that reports.
pub fn read_text<T>(
    text: &[u8],
    stage: impl FnOnce(&mut SourceMap, FileId, &[Range<usize>], &mut Diagnostics) -> Option<T>,
) -> Option<T> {
    let (mut sources, mut diagnostics) = (SourceMap::default(), Diagnostics::default());
    let file = sources.add("input", text, Span::NONE).ok()?;
    let whole = 0..sources.file(file).text.len();
    let result = stage(&mut sources, file, &[whole], &mut diagnostics);
    diagnostics.iter().for_each(|diagnostic| _ = diagnostic.render(&sources, Colour::Plain));
    result.filter(|_| !diagnostics.has_errors())
}

/// Takes a module that was accepted through the passes for each target, verifying it after every one.
pub fn optimise(accepted: Option<Module>) {
    let Some(module) = accepted else { return };
    let problems = mycc_ir::verify(&module);
    assert!(problems.is_empty(), "{}", problems[0].message);
    let mut optimiser = Optimiser::new(module, Level::Optimised, Scope::Object);
    optimiser.verifies = true;
    for (id, function) in optimiser.module.functions() {
        // One target for each function keeps runs quick, and mutation soon reaches the others.
        match function.values.len() % 3 {
            0 => _ = mycc_vm::bytecode_lines(&optimiser, id),
            1 => _ = optimiser.lowered(id, Target::X86_64, None),
            _ => _ = optimiser.lowered(id, Target::Riscv64, None),
        }
    }
}

/// The limits on nesting are set for the stack that the command runs on.
pub fn on_large_stack(work: impl FnOnce()) {
    stacker::grow(256 << 20, work);
}

/// Mends the length and checksum of one of our own files, so that a mutation reaches the fields behind them.
pub fn resealed(file: &[u8]) -> Vec<u8> {
    match file.split_at_checked(24) {
        Some((header, body)) if file.starts_with(b"MYCC") => {
            [&header[..12], &crc32fast::hash(body).to_le_bytes(), &(body.len() as u64).to_le_bytes(), body].concat()
        }
        _ => file.to_vec(),
    }
}
