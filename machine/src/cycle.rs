//! One turn of the instruction cycle, spelled out: fetch, decode, operand read and execute.

use crate::isa::{self, Format, Instruction, Opcode, Register};
use crate::{Outcome, Process, cpu};
use std::fmt::Write;

/// The next instruction, as far as it can be followed without executing it.
pub struct Cycle {
    pub pc: u64,
    pub physical_pc: Option<u64>,
    /// The instruction register, unless the fetch faults.
    pub bits: Option<u32>,
    pub instruction: Option<Instruction>,
    pub operands: Vec<(Register, u64)>,
    /// The address and the size of its memory access, and whether that writes.
    pub access: Option<(u64, u64, bool)>,
}

impl Cycle {
    pub fn fetch(&self) -> String {
        let physical = self.physical_pc.map_or("not mapped".into(), |address| format!("physical {address:#x}"));
        let contents = self.bits.map_or("nothing to execute".into(), |bits| {
            format!("ir = {bits:#0width$x}", width = 2 + 2 * usize::from(isa::length(bits as u16)))
        });
        format!("pc = {:#x} ({physical}), {contents}", self.pc)
    }

    pub fn decode(&self) -> String {
        self.instruction.map_or("no instruction".into(), |instruction| instruction.text(self.pc))
    }

    pub fn read_operands(&self) -> String {
        let mut parts: Vec<_> = self.operands.iter().map(|&(register, value)| show(register, value)).collect();
        let has_immediate = |found: &Instruction| found.immediate != 0 || found.opcode.format() == Format::Immediate;
        parts.extend(self.instruction.filter(has_immediate).map(|found| format!("immediate = {}", found.immediate)));
        if parts.is_empty() { "none".into() } else { parts.join(", ") }
    }
}

fn show(register: Register, value: u64) -> String {
    match register.is_float() {
        true if value >> 32 == 0xffff_ffff => format!("{} = {:?}f", register.name(), f32::from_bits(value as u32)),
        true => format!("{} = {:?}", register.name(), f64::from_bits(value)),
        false => format!("{} = {value:#x}", register.name()),
    }
}

impl Process {
    pub fn next_cycle(&self) -> Cycle {
        let pc = self.cpu.registers().pc;
        let bits = cpu::fetch(&self.memory, pc);
        let instruction = bits.and_then(Instruction::decode);
        let sources = instruction.map_or([None; 3], |found| match found.opcode {
            Opcode::Ecall => [Register::A7, Register::A0, Register::A1].map(Some),
            _ => [found.rs1, found.rs2, found.rs3],
        });
        let operands = sources.into_iter().flatten().map(|register| (register, self.register(register))).collect();
        let access = instruction.and_then(|found| self.access_of(&found));
        Cycle { pc, physical_pc: self.memory.translate(pc), bits, instruction, operands, access }
    }

    pub(crate) fn access_of(&self, instruction: &Instruction) -> Option<(u64, u64, bool)> {
        let (size, writes) = instruction.memory_access()?;
        Some((self.register(instruction.rs1?).wrapping_add_signed(instruction.immediate.into()), size, writes))
    }

    /// What `cycle` did, now that it has been executed.
    pub fn effect_of(&self, cycle: &Cycle) -> String {
        let mut parts = Vec::new();
        if let Some((address, size, writes)) = cycle.access {
            let bytes = self.memory.bytes(address, size).unwrap_or_default();
            let value = bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
            let place = format!("[{address:#x}] (physical {:#x})", self.memory.translate(address).unwrap_or(0));
            parts.push(if writes { format!("{place} = {value:#x}") } else { format!("read {place}") });
        }
        let calls = cycle.instruction.is_some_and(|found| found.opcode == Opcode::Ecall);
        if calls {
            parts.push("supervisor call".into());
        }
        let result = if calls { Some(Register::A0) } else { cycle.instruction.and_then(|found| found.rd) };
        parts.extend(result.filter(|&rd| rd != Register::ZERO).map(|rd| show(rd, self.register(rd))));
        parts.push(format!("pc = {:#x}", self.cpu.registers().pc));
        parts.join(", ")
    }

    /// Runs one instruction and appends an account of it to `trace`.
    pub fn step_traced(&mut self, trace: &mut String) -> Option<Outcome> {
        let (cycle, number, frame) = (self.next_cycle(), self.cpu.retired + 1, self.frame_at(self.site(), 0));
        let outcome = self.step();
        if number > self.max_steps {
            return outcome;
        }
        let effect = match &outcome {
            None if cycle.bits.is_none() => "the supervisor resumes what it interrupted".into(),
            None => self.effect_of(&cycle),
            Some(Outcome::Exited(status)) => format!("supervisor call, exit with status {status}"),
            Some(Outcome::Stopped(fault)) => format!("fault: {}", fault.cause),
        };
        let function = frame.function.map(|(name, offset)| format!("  {name}+{offset:#x}")).unwrap_or_default();
        let line = frame.line.map(|line| format!("  {line}")).unwrap_or_default();
        let (fetch, decode, operands) = (cycle.fetch(), cycle.decode(), cycle.read_operands());
        let _ = writeln!(
            trace,
            "step {number}{function}{line}\n  fetch    {fetch}\n  decode   {decode}\n  operands {operands}\n  execute  {effect}"
        );
        outcome
    }
}
