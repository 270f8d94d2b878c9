//! Decodes straight runs of instructions into blocks of operations.
//!
//! A block is entered only at its start. It continues past conditional branches and through direct jumps, and ends
//! in an operation that never falls through. A branch first leads to an exit of its own, and is linked to its
//! target's block once taken.

use super::dispatch::{Core, Cursor, Exit, Handler, Operation, SINK, leave};
use super::integer::{self, ALONE, Forwarded, LEADS};
use super::{fetch, float};
use crate::isa::{Format, Instruction, Opcode, Register};
use crate::memory::{AddressSpace, Window};

/// The most instructions in a block, and so the most by which a run can overshoot its fuel.
pub const LONGEST_BLOCK: u8 = 96;

/// Appends the block that starts at `pc`, of at most `limit` instructions.
pub fn decode_block(code: &mut Vec<Operation>, memory: &AddressSpace, pc: u64, limit: u8) {
    let mut block =
        Builder { start: code.len(), code, exits: Vec::new(), count: 0, last: None, previous: None, plain: Vec::new() };
    let mut next = Some(pc);
    while let Some(pc) = next {
        if block.count == limit {
            block.push_branch(block.bare(jump, pc), pc);
            break;
        }
        block.count += 1;
        next = match fetch(memory, pc).map(Instruction::decode) {
            Some(Some(instruction)) => block.add(&instruction, pc),
            Some(None) => block.end(|at, core, _, fuel, _| at.trap(core, fuel, Exit::Illegal, at.pc), pc),
            None => block.end(|at, core, _, fuel, _| at.trap(core, fuel, Exit::Fetch, at.pc), pc),
        };
    }
    block.pair_up();
    for (branch, target) in std::mem::take(&mut block.exits) {
        let exit = block.code.len();
        block.code.push(Operation { immediate: branch as i32, ..block.bare(unlinked, target) });
        link(block.code, branch, exit);
    }
}

pub fn link(code: &mut [Operation], branch: usize, target: usize) {
    code[branch].immediate = (target as i32 - branch as i32) * size_of::<Operation>() as i32;
}

struct Builder<'a> {
    code: &'a mut Vec<Operation>,
    start: usize,
    /// Each branch, with the address it goes to.
    exits: Vec<(usize, u64)>,
    count: u8,
    /// The register whose value the handlers are passing along.
    last: Option<u8>,
    /// The instruction behind the newest operation, if another may be fused with it.
    previous: Option<(Instruction, Forwarded)>,
    /// The operations that do just what their instructions say, by index.
    plain: Vec<(usize, Opcode, Forwarded)>,
}

impl Builder<'_> {
    /// Returns the address at which the block continues.
    fn add(&mut self, instruction: &Instruction, pc: u64) -> Option<u64> {
        let following = pc + u64::from(instruction.length);
        let relative = pc.wrapping_add_signed(instruction.immediate.into());
        let [rs1, rs2] = [instruction.rs1, instruction.rs2].map(|source| source.map_or(0, |register| register.0));
        let rd = instruction.rd.filter(|&rd| rd != Register::ZERO).map_or(SINK, |register| register.0);
        let forwarded = Forwarded(self.last == Some(rs1), self.last == Some(rs2));
        let mut operation = Operation { rd, rs1, rs2, immediate: instruction.immediate, ..self.bare(jump, pc) };
        let previous = self.previous.take();
        if previous.is_some_and(|(first, forwarded)| self.fuse(&first, forwarded, instruction)) {
            self.plain.pop();
            return Some(following);
        }
        match instruction.opcode {
            Opcode::Ecall => return self.end(|at, core, _, fuel, _| retire(at, core, fuel, Exit::SupervisorCall), pc),
            Opcode::FenceI => return self.end(|at, core, _, fuel, _| retire(at, core, fuel, Exit::FlushCode), pc),
            Opcode::Ebreak => return self.end(|at, core, _, fuel, _| at.trap(core, fuel, Exit::Breakpoint, at.pc), pc),
            Opcode::Auipc => operation.handler = pc_relative,
            Opcode::Jal => return self.follow(operation, instruction.length, relative),
            Opcode::Jalr => {
                // `auipc` then `jalr` is a direct call.
                if let Some((first, _)) = previous.filter(|(first, _)| first.opcode == Opcode::Auipc)
                    && forwarded.0
                {
                    let target = (relative - 4).wrapping_add_signed(first.immediate.into()) & !1;
                    return self.follow(operation, instruction.length, target);
                }
                self.code.push(Operation { handler: jump_register, rs2: instruction.length, ..operation });
                return None;
            }
            opcode => {
                operation.handler = integer::select(ALONE, opcode, forwarded).unwrap_or_else(|| {
                    operation.immediate = instruction.word as i32;
                    float::select(instruction, forwarded)
                });
            }
        }
        self.plain.push((self.code.len(), instruction.opcode, forwarded));
        if instruction.opcode.format() == Format::Branch {
            self.push_branch(operation, relative);
        } else {
            self.code.push(operation);
            self.previous = Some((*instruction, forwarded));
        }
        if instruction.rd.is_some() {
            self.last = Some(rd);
        }
        Some(following)
    }

    /// Folds `second` into the newest operation if it only finishes that one's result. Neither can fault.
    fn fuse(&mut self, first: &Instruction, forwarded: Forwarded, second: &Instruction) -> bool {
        let result = first.rd.filter(|&rd| rd != Register::ZERO);
        let other = if second.rs1 == result { second.rs2 } else { second.rs1 };
        if result.is_none() || second.rd != result || other == result || ![second.rs1, second.rs2].contains(&result) {
            return false;
        }
        let Some(operation) = self.code.last_mut() else { return false };
        let sum = first.immediate.checked_add(second.immediate);
        if let (Opcode::Lui | Opcode::Auipc, Opcode::Addi, Some(sum)) | (Opcode::Lui, Opcode::Addiw, Some(sum)) =
            (first.opcode, second.opcode, sum)
        {
            operation.immediate = sum;
        } else if let Some(handler) = integer::select_pair(first.opcode, second.opcode, Forwarded(forwarded.0, false)) {
            operation.handler = handler;
            operation.immediate |= second.immediate << 8;
            operation.rs2 = other.map_or(0, |register| register.0);
        } else {
            return false;
        }
        true
    }

    /// Lets each leading operation's handler run the next operation too.
    fn pair_up(&mut self) {
        let mut rest = &self.plain[..];
        while let [(index, first, _), (next, second, forwarded), ..] = *rest {
            let first = match first {
                Opcode::Fld => Opcode::Ld,
                Opcode::Fsd => Opcode::Sd,
                other => other,
            };
            let lead = LEADS.iter().position(|&lead| lead == first && next == index + 1);
            let handler = lead.and_then(|lead| integer::select(lead, second, forwarded));
            handler.into_iter().for_each(|handler| self.code[index].handler = handler);
            rest = &rest[1 + usize::from(handler.is_some())..];
        }
    }

    /// A direct jump: what remains of it is setting the link register.
    fn follow(&mut self, operation: Operation, length: u8, target: u64) -> Option<u64> {
        // A block's first operation tells its address, so that one is always kept.
        if operation.rd != SINK || self.code.len() == self.start {
            self.code.push(Operation { handler: pc_relative, immediate: length.into(), ..operation });
            self.last = Some(operation.rd);
        }
        Some(target)
    }

    fn bare(&self, handler: Handler, pc: u64) -> Operation {
        Operation { handler, rd: SINK, rs1: 0, rs2: 0, count: self.count, immediate: 0, pc }
    }

    fn push_branch(&mut self, operation: Operation, target: u64) {
        self.exits.push((self.code.len(), target));
        self.code.push(operation);
    }

    fn end(&mut self, handler: Handler, pc: u64) -> Option<u64> {
        self.code.push(self.bare(handler, pc));
        None
    }
}

fn pc_relative(at: Cursor, core: &mut Core, _: u64, fuel: i64, window: Window) -> Exit {
    at.finish(core, at.pc.wrapping_add(at.immediate as u64), fuel, window)
}

fn jump(at: Cursor, core: &mut Core, last: u64, fuel: i64, window: Window) -> Exit {
    at.branch(core, last, fuel, window)
}

/// `jalr`, whose length is in `rs2`.
fn jump_register(at: Cursor, core: &mut Core, _: u64, fuel: i64, window: Window) -> Exit {
    let target = core.get(at.rs1).wrapping_add(at.immediate as u64) & !1;
    core.set(at.rd, at.pc + u64::from(at.rs2));
    at.jump_to(core, target, fuel, window)
}

fn unlinked(at: Cursor, core: &mut Core, _: u64, fuel: i64, _: Window) -> Exit {
    core.detail = at.immediate as u64;
    leave(core, at.pc, fuel, Exit::Unlinked)
}

/// Completes a 4-byte instruction whose work is done outside the handlers.
fn retire(at: Cursor, core: &mut Core, fuel: i64, exit: Exit) -> Exit {
    leave(core, at.pc + 4, fuel - i64::from(at.count), exit)
}
