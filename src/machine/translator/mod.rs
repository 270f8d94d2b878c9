//! Translates hot regions of RV64 code to our IR, and has the JIT compile that for the host.
//!
//! A register's value stays in a variable once it is known, and is also written to the CPU's register file by the end
//! of its block. Leaving, calling and faulting therefore have almost nothing to save. Whatever is rare or might trap
//! is only tested for, and left to the interpreter.

mod atomic;
mod control;
mod float;
mod integer;
mod memory;
mod writer;

use std::sync::LazyLock;

use mycc_backend::Jit;
use mycc_host::Program;
use mycc_ir::{Definition, Function, Level, Linkage, Module, Optimiser, Scope, Symbol, SymbolId, SymbolKind, Target};
use mycc_machine::cpu::{Environment, HostCode, Region, Translator};
use mycc_machine::isa::{Format, Instruction, Opcode};
use mycc_source::{Name, Span};

/// The first symbol of every region's module.
const FUSED_MULTIPLY_ADD: SymbolId = SymbolId(0);

static CAN_MAP_CODE: LazyLock<bool> = LazyLock::new(|| mycc_host::reserve_code_memory().is_ok());

/// Costs nothing until it is first used.
#[derive(Default)]
pub struct HostTranslator {
    /// All regions have the same symbols, so one program stands for them all.
    jit: Option<(&'static Jit, &'static Program)>,
}

// SAFETY: the JIT's code lasts as long as the process, `memory` checks every access and `control` checks the fuel.
unsafe impl Translator for HostTranslator {
    fn supports(&self, instruction: &Instruction) -> bool {
        match instruction.opcode.format() {
            // Where writable code is forbidden, everything is interpreted.
            _ if !*CAN_MAP_CODE => false,
            Format::Csr => float::reads_flags(instruction) || float::writes_flags(instruction),
            _ if float::is_computation(instruction) => float::supports(instruction),
            _ => !matches!(instruction.opcode, Opcode::Ebreak | Opcode::FenceI),
        }
    }

    fn translate(&mut self, region: &Region, environment: &Environment) -> HostCode {
        let (optimiser, id) = optimiser_of(control::function_of(region, environment));
        let function = optimiser.lowered(id, Target::X86_64, None);
        let (jit, program) = *self.jit.get_or_insert_with(|| {
            let jit = &*Box::leak(Box::<Jit>::default());
            let program = Program::load(optimiser, jit, |_| None);
            (jit, program.unwrap_or_else(|errors| mycc_host::exit_with_fatal_error(&errors[0].message)))
        });
        // SAFETY: the function has that signature.
        unsafe { std::mem::transmute::<usize, HostCode>(jit.compile(program, id, &function)) }
    }
}

fn optimiser_of(function: Function) -> (Optimiser, SymbolId) {
    let mut module = Module::new("guest");
    let fused = Symbol::new(Name::new(Jit::FUSED_MULTIPLY_ADD), SymbolKind::Function, Linkage::Weak, Span::NONE);
    module.symbols.push(fused);
    let symbol = Symbol::new(Name::new("region"), SymbolKind::Function, Linkage::Global, Span::NONE);
    let id = module.symbols.push(Symbol { definition: Definition::Function(Box::new(function)), ..symbol });
    (Optimiser::new(module, Level::Optimised, Scope::Object), id)
}
