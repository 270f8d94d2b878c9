//! Compiles, on every core, the functions that an object needs: those others can see, and whatever their code still
//! refers to after inlining.

use std::sync::atomic::{AtomicUsize, Ordering};

use mycc_ir::{Inlining, Linkage, Optimiser, Scope, SymbolId};
use mycc_source::{Diagnostic, IdVec};

use super::{ObjectOptions, is_anonymous};
use crate::codegen::{Code, CodeGenerator, Linking, Referent};

pub struct Compiled {
    pub is_needed: IdVec<SymbolId, bool>,
    pub code: IdVec<SymbolId, Option<Code>>,
}

pub fn compile_needed(optimiser: &Optimiser, options: ObjectOptions) -> Result<Compiled, Diagnostic> {
    let module = &optimiser.module;
    let is_root = |symbol: &mycc_ir::Symbol| {
        let is_inline =
            symbol.function().is_some_and(|function| matches!(function.inlining, Inlining::Hinted | Inlining::Always));
        let is_kept = options.keeps_statics && !is_anonymous(symbol) && !is_inline;
        // In a whole program, a library can still reach `main`, and may expect a variable or its allocator there.
        let is_visible = symbol.linkage != Linkage::Local
            && (optimiser.scope != Scope::WholeProgram || !is_inline || symbol.name.as_str() == "main");
        symbol.is_defined() && (is_visible || symbol.retained || is_kept)
    };
    let mut pending: Vec<SymbolId> =
        module.symbols.iter().filter(|(_, symbol)| is_root(symbol)).map(|(id, _)| id).collect();
    pending.extend(module.constructors.iter().chain(&module.destructors).map(|hook| hook.function));
    let mut compiled = Compiled {
        is_needed: IdVec::filled(false, module.symbols.len()),
        code: module.symbols.ids().map(|_| None).collect(),
    };
    while !pending.is_empty() {
        let mut wave = Vec::new();
        while let Some(id) = pending.pop() {
            match module.symbols[id].function() {
                _ if std::mem::replace(&mut compiled.is_needed[id], true) => {}
                Some(function) => wave.push((function.values.len(), id)),
                None => module.symbols[id].for_each_reference(|referred, _| pending.push(referred)),
            }
        }
        // The largest go first, so that no thread is left with one at the end.
        wave.sort_unstable_by(|one, other| other.cmp(one));
        for (id, code) in compile_wave(optimiser, options, &wave) {
            let referents = compiled.code[id].insert(code?).relocations.iter().map(|relocation| relocation.referent);
            pending.extend(
                referents
                    .filter_map(|referent| if let Referent::Symbol(symbol) = referent { Some(symbol) } else { None }),
            );
        }
    }
    Ok(compiled)
}

/// `wave` holds each function with its size.
fn compile_wave(
    optimiser: &Optimiser,
    options: ObjectOptions,
    wave: &[(usize, SymbolId)],
) -> Vec<(SymbolId, Result<Code, Diagnostic>)> {
    const VALUES_WORTH_A_THREAD: usize = 1000;
    let next = AtomicUsize::new(0);
    let work = || {
        let mut generator = CodeGenerator::new(options.cpu, true, optimiser.verifies);
        let taken = std::iter::from_fn(|| wave.get(next.fetch_add(1, Ordering::Relaxed)));
        taken.map(|&(_, id)| (id, generator.compile(optimiser, id, Linking::Object))).collect::<Vec<_>>()
    };
    let wanted = (wave.iter().map(|&(size, _)| size).sum::<usize>() / VALUES_WORTH_A_THREAD).min(wave.len());
    let threads = if wanted < 2 { 1 } else { std::thread::available_parallelism().map_or(1, usize::from).min(wanted) };
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, work).ok();
        let others: Vec<_> = (1..threads).filter_map(spawn).collect();
        let mut results = work();
        results.extend(
            others
                .into_iter()
                .flat_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        );
        results.sort_unstable_by_key(|&(id, _)| id);
        results
    })
}
