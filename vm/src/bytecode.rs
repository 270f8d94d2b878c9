//! Steps as the interpreter reads them: each a handler's address and six fields, followed by the constants.

use mycc_host::{Program, Slot, helper_address};

use crate::run::{self, Handler};
use crate::step::{Action, CELL, Operand, Routine, Step};

#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub struct Instruction {
    pub handler: Handler,
    /// The offset of a cell in the frame.
    pub result: u32,
    /// Each the offset of a cell in the frame, or of a constant from this instruction.
    pub inputs: [u32; 3],
    /// What these mean depends on the action. A jump's distance in bytes is the first.
    pub details: [i32; 2],
}

pub const INSTRUCTION_SIZE: usize = size_of::<Instruction>();

/// Starts with an instruction that is never run, whose first detail is what a call takes off the stack pointer.
pub struct Bytecode {
    pub address: usize,
    pub size: usize,
}

impl Bytecode {
    /// The memory lasts as long as the process.
    pub fn encode(routine: &Routine, program: &Program) -> Self {
        let grown = if let Action::Grow { pages } = routine.steps[0].action { pages * 4096 } else { 0 };
        let header = Instruction {
            handler: run::trap,
            result: 0,
            inputs: [0; 3],
            details: [(routine.frame_size - grown) as i32, 0],
        };
        let mut instructions = vec![header];
        let mut constants: Vec<u64> = Vec::new();
        for (index, step) in routine.steps.iter().enumerate() {
            let step = bind(*step, program);
            let mut field = |operand| match operand {
                Operand::Cell(offset) | Operand::Accumulator(offset) => offset,
                Operand::Constant(bits) => {
                    constants.push(bits);
                    ((routine.steps.len() - index) * INSTRUCTION_SIZE + (constants.len() - 1) * CELL as usize) as u32
                }
                // An unwanted result goes to the spare cell.
                _ => routine.frame_size - CELL,
            };
            let (result, inputs) = (field(step.result), step.inputs.map(&mut field));
            instructions.push(Instruction {
                handler: run::handler(&step),
                result,
                inputs,
                details: details(&step, index, routine.frame_size),
            });
        }
        let constants_start = instructions.len();
        instructions.resize(constants_start + size_of_val(&constants[..]).div_ceil(INSTRUCTION_SIZE), header);
        let instructions = instructions.leak();
        let (size, start) = (size_of_val(instructions), instructions.as_mut_ptr());
        // SAFETY: room was made for the constants, and it is never again read as instructions.
        unsafe {
            start.add(constants_start).cast::<u64>().copy_from_nonoverlapping(constants.as_ptr(), constants.len())
        };
        Self { address: start as usize, size }
    }

    pub fn first_instruction(&self) -> usize {
        self.address + INSTRUCTION_SIZE
    }
}

/// Puts in the addresses that symbols have in this process.
fn bind(mut step: Step, program: &Program) -> Step {
    for input in &mut step.inputs {
        match *input {
            Operand::Address(symbol, offset) => {
                *input = Operand::Constant(program.address(symbol).wrapping_add(offset as usize) as u64)
            }
            Operand::Helper(helper) => *input = Operand::Constant(helper_address(helper) as u64),
            _ => {}
        }
    }
    match (&mut step.action, step.inputs[0]) {
        (Action::Load { mode, .. } | Action::Store { mode, .. }, Operand::Constant(base)) => {
            if let Ok(address) = i32::try_from((base as i64).wrapping_add(mode.offset.into())) {
                (mode.offset, step.inputs[0]) = (address, Operand::None);
            }
        }
        (Action::ThreadLocal(symbol), _) => step.inputs[0] = Operand::Constant(program.address(*symbol) as u64),
        (Action::Call { .. }, Operand::Constant(callee)) => {
            step.inputs[1] = Slot::behind(callee as usize)
                .map_or(Operand::None, |slot| Operand::Constant(std::ptr::from_ref(slot) as u64));
        }
        _ => {}
    }
    step
}

fn details(step: &Step, index: usize, frame_size: u32) -> [i32; 2] {
    let kinds = |op: u8, first: mycc_ir::Type, second: mycc_ir::Type| [op.into(), first as i32 | (second as i32) << 8];
    match step.action {
        Action::Move { target: Some(target) } | Action::Jump { target } | Action::Branch { target, .. } => {
            [(target as i32 - index as i32) * INSTRUCTION_SIZE as i32, 0]
        }
        Action::Load { mode, .. } | Action::Store { mode, .. } => [mode.offset, mode.scale],
        Action::FrameAddress { offset, .. } => [offset, 0],
        Action::GeneralCall { stack_bytes } => [stack_bytes as i32, frame_size as i32],
        Action::CopyArgument { offset, size } => [offset as i32, size as i32],
        Action::Table { length: count } | Action::Call { stack_bytes: count, .. } | Action::Grow { pages: count } => {
            [count as i32, 0]
        }
        Action::Unary { op, from, to } => kinds(op as u8, from, to),
        Action::Binary { op, ty } => kinds(op as u8, ty, ty),
        Action::Atomic { op, ty } => kinds(op as u8, ty, ty),
        Action::CompareExchange { ty } | Action::Select { ty } => kinds(0, ty, ty),
        _ => [0, 0],
    }
}
