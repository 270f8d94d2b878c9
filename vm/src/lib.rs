//! The virtual machine: register bytecode, and an interpreter that shares the host's memory and C library.
//!
//! `compile` turns a lowered function into [`step::Step`]s over the cells of a frame, and `run` holds a handler for each.
//! Knows no source language and no code generator.

mod bytecode;
mod compile;
mod run;
mod step;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use mycc_host::{Engine, Frame, INTERPRETED_FRAME_FACTOR, Registers, Slot, exit_with_fatal_error};
use mycc_ir::text::Line;
use mycc_ir::{Function, Optimiser, SymbolId, Target};
use mycc_source::{Name, Span, meter};

use bytecode::{Bytecode, INSTRUCTION_SIZE, Instruction};

#[derive(Default)]
pub struct Vm {
    /// By the address of the first instruction: the function, and each instruction's span.
    compiled: Mutex<BTreeMap<usize, (Name, Vec<Span>)>>,
}

impl Engine for Vm {
    fn prepare(&self, slot: &'static Slot) {
        self.install(slot, &slot.program().optimiser.lowered(slot.symbol, Target::Bytecode, None));
    }

    fn locate(&self, address: usize) -> Option<Frame> {
        let compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let (start, (function, spans)) = compiled.range(..=address).next_back()?;
        Some(Frame { function: *function, span: *spans.get((address - start) / INSTRUCTION_SIZE)? })
    }

    /// A handler gets its instruction in `rdi`, but may have moved it to another register, or advanced it. So the answer
    /// is the instruction whose handler starts closest before the fault.
    fn interpreting(&self, registers: &Registers) -> Option<usize> {
        const MAX_HANDLER_SIZE: usize = 1024;
        let previous = registers.general.map(|value| value.wrapping_sub(INSTRUCTION_SIZE));
        let candidates = registers.general.into_iter().chain(previous);
        let instructions =
            candidates.filter(|&value| value.is_multiple_of(INSTRUCTION_SIZE) && self.locate(value).is_some());
        let measure_distance = |&address: &usize| {
            // SAFETY: the address is that of an instruction, and bytecode is never freed.
            registers.pc.wrapping_sub(unsafe { (*(address as *const Instruction)).handler } as usize)
        };
        let closest =
            instructions.min_by_key(measure_distance).filter(|address| measure_distance(address) < MAX_HANDLER_SIZE);
        Some(closest.unwrap_or(registers.general[0]))
    }

    fn scale_stack_size(&self, native_size: usize) -> usize {
        native_size.saturating_mul(INTERPRETED_FRAME_FACTOR)
    }
}

impl Vm {
    /// Makes `function`, lowered for [`Target::Bytecode`], the function behind `slot`.
    pub fn install(&self, slot: &'static Slot, function: &Function) {
        let _working = meter::start(meter::Work::Generate);
        let name = slot.program().optimiser.module.symbols[slot.symbol].name;
        let routine = compile::compile(function).unwrap_or_else(|| exit_with_fatal_error(&too_large(name)));
        let bytecode = Bytecode::encode(&routine, slot.program());
        meter::add_code(bytecode.size);
        let spans = routine.steps.iter().map(|step| step.span).collect();
        self.compiled
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(bytecode.first_instruction(), (name, spans));
        slot.interpret(run::enter_from_native, bytecode.address);
    }
}

fn too_large(function: Name) -> String {
    format!("cannot generate code for `{function}`: its local variables take more than 1 GiB")
}

/// A function's bytecode, as text.
pub fn bytecode_lines(optimiser: &Optimiser, id: SymbolId) -> Vec<Line> {
    let symbol = &optimiser.module.symbols[id];
    let Some(routine) = compile::compile(&optimiser.lowered(id, Target::Bytecode, None)) else {
        return vec![Line { text: too_large(symbol.name), span: symbol.span }];
    };
    let heading = Line { text: format!("{}: frame of {} bytes", symbol.name, routine.frame_size), span: symbol.span };
    let line = |(index, step): (usize, &step::Step)| Line {
        text: format!("{index:6}:  {}", step.text(&optimiser.module)),
        span: step.span,
    };
    [heading].into_iter().chain(routine.steps.iter().enumerate().map(line)).collect()
}
