//! Walks the guest's stack by reading each function's prologue, which works for our code and for gcc's.

use crate::isa::{Instruction, Opcode, Register};
use crate::symbols::Line;
use crate::{Process, cpu};
use std::fmt;

const DEEPEST: usize = 64;
const LONGEST_PROLOGUE: usize = 48;

#[derive(Clone, Debug)]
pub struct Frame {
    pub pc: u64,
    pub stack_pointer: u64,
    /// The function, and the offset in it or in the one that it was inlined into.
    pub function: Option<(String, u64)>,
    pub line: Option<Line>,
}

impl Frame {
    /// Whether both are at one line of one function, which inlining may have copied to several addresses.
    pub(crate) fn is_same_call(&self, other: &Self) -> bool {
        let [name, other_name] = [self, other].map(|frame| frame.function.as_ref().map(|(name, _)| name));
        name == other_name && self.line == other.line && (self.line.is_some() || self.pc == other.pc)
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "in {}", self.function.as_ref().map_or("no known function", |(name, _)| name))?;
        self.line.iter().try_for_each(|line| write!(out, " at {line}"))?;
        write!(out, " (address {:#x})", self.pc)
    }
}

/// What a prologue has done so far, as offsets from the caller's stack pointer.
#[derive(Default)]
struct Prologue {
    stack_pointer: i64,
    frame_pointer: Option<i64>,
    saved_return: Option<i64>,
    saved_frame_pointer: Option<i64>,
}

impl Process {
    /// The running thread's frames, innermost first.
    pub fn backtrace(&self) -> Vec<Frame> {
        let expand_inlined = |(site, stack_pointer)| {
            let frame = self.frame_at(site, stack_pointer);
            let Some((_, offset)) = frame.function else { return vec![frame] };
            let describe = |(name, line): (&str, Option<&Line>)| Frame {
                function: Some((name.into(), offset)),
                line: line.cloned(),
                ..frame
            };
            self.symbols.list_frames(site).into_iter().map(describe).collect()
        };
        self.call_chain().flat_map(expand_inlined).take(DEEPEST).collect()
    }

    /// The address of the next instruction, as the symbols know it.
    pub fn site(&self) -> u64 {
        self.overlays.tag(self.cpu.registers().pc)
    }

    pub(crate) fn frame_at(&self, site: u64, stack_pointer: u64) -> Frame {
        let function = self.symbols.function_at(site).map(|(start, name)| (name.into(), site - start));
        let pc = if function.is_some() { site % crate::memory::ADDRESS_LIMIT } else { site };
        Frame { pc, stack_pointer, function, line: self.symbols.line_at(site).cloned() }
    }

    /// For each frame, the tagged address of the instruction it is at, and its stack pointer.
    pub(crate) fn call_chain(&self) -> impl Iterator<Item = (u64, u64)> {
        let mut shadow = self.threads.current().shadow_stack.iter().rev().peekable();
        let mut link = Some(self.register(Register::RA));
        let mut frame_pointer = self.register(Register::FP);
        std::iter::successors(Some((self.site(), self.register(Register::SP))), move |&(site, stack_pointer)| {
            let prologue = self.prologue(site);
            let base = match prologue.frame_pointer {
                Some(offset) => frame_pointer.wrapping_sub(offset as u64),
                None => stack_pointer.wrapping_sub(prologue.stack_pointer as u64),
            };
            let saved = |offset: i64| self.memory.read_u64(base.wrapping_add_signed(offset)).ok();
            let live_link = link.take();
            let mut address = prologue.saved_return.map_or(live_link, saved)?;
            frame_pointer = prologue.saved_frame_pointer.map_or(Some(frame_pointer), saved)?;
            while Some(address) == self.overlays.return_stub() {
                address = shadow.next()?.return_address;
            }
            let active = shadow.peek().map(|entry| entry.overlay);
            let call =
                [4, 2].into_iter().map(|length| (address.wrapping_sub(length), length)).find_map(|(at, length)| {
                    let site = self.overlays.tag_within(at, active);
                    self.instruction_at(site)
                        .filter(|found| found.is_call() && u64::from(found.length) == length)
                        .map(|_| site)
                });
            call.map(|site| (site, base))
        })
    }

    /// Decodes at a tagged address, even in an overlay that is not in memory.
    fn instruction_at(&self, site: u64) -> Option<Instruction> {
        Instruction::decode(self.overlays.fetch(site).or_else(|| cpu::fetch(&self.memory, site))?)
    }

    fn prologue(&self, site: u64) -> Prologue {
        const SP: Option<Register> = Some(Register::SP);
        let mut prologue = Prologue::default();
        let Some((mut next, _)) = self.symbols.function_at(site) else { return prologue };
        for _ in 0..LONGEST_PROLOGUE {
            let Some(instruction) = self.instruction_at(next).filter(|_| next < site) else { break };
            let offset = prologue.stack_pointer + i64::from(instruction.immediate);
            match (instruction.opcode, instruction.rd, instruction.rs1, instruction.rs2) {
                (Opcode::Addi, SP, SP, _) if instruction.immediate < 0 => prologue.stack_pointer = offset,
                (Opcode::Addi, Some(Register::FP), SP, _)
                | (Opcode::Add, Some(Register::FP), Some(Register::ZERO), SP)
                    if offset == 0 || offset == -16 && prologue.stack_pointer == -16 =>
                {
                    prologue.frame_pointer.get_or_insert(offset);
                }
                (Opcode::Sd, _, SP, Some(Register::RA)) => _ = prologue.saved_return.get_or_insert(offset),
                (Opcode::Sd, _, SP, Some(Register::FP)) => _ = prologue.saved_frame_pointer.get_or_insert(offset),
                _ if instruction.is_call() => break,
                _ => {}
            }
            next += u64::from(instruction.length);
        }
        prologue
    }
}
