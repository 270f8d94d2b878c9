//! Finds the code around a hot address that is to be translated as one piece: the rest of its function, loops
//! included, as far as that has been seen to run.

use super::fetch;
use crate::isa::{Format, Instruction, Opcode, Register};
use crate::memory::AddressSpace;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

/// The most instructions in a region, and so the most by which translated code can overshoot its fuel.
pub const LARGEST_REGION: usize = 1000;
const LONGEST_RUN: usize = 128;

pub struct Region {
    /// In reverse postorder from the entry, so every loop has an edge that leads backwards in this list.
    pub blocks: Vec<BasicBlock>,
    indices: FxHashMap<u64, usize>,
}

pub struct BasicBlock {
    pub start: u64,
    /// With their addresses, and including any that transfers control.
    pub instructions: Vec<(u64, Instruction)>,
    pub end: End,
}

/// Where control goes after a block. An address at which no block starts is outside the region.
pub enum End {
    Jump(u64),
    Branch {
        taken: u64,
        next: u64,
    },
    /// Without a target, it is through a register.
    Call {
        target: Option<u64>,
        resume: u64,
    },
    /// A jump through a register, with the places it has gone to unless it is a return.
    Indirect(Vec<u64>),
    SupervisorCall {
        resume: u64,
    },
    /// The instruction at this address is the interpreter's to run.
    Interpret(u64),
}

impl End {
    pub fn successors(&self) -> Vec<u64> {
        match *self {
            Self::Jump(next) | Self::Call { resume: next, .. } => vec![next],
            Self::Branch { taken, next } => vec![taken, next],
            Self::Indirect(ref targets) => targets.clone(),
            Self::SupervisorCall { .. } | Self::Interpret(_) => Vec::new(),
        }
    }
}

/// What is known of the code.
pub struct Survey<'a> {
    pub memory: &'a AddressSpace,
    pub supports: &'a dyn Fn(&Instruction) -> bool,
    /// Whether a branch or a return has ever led to an address.
    pub was_reached: &'a dyn Fn(u64) -> bool,
    pub jump_targets: &'a FxHashMap<u64, Vec<u64>>,
}

impl Region {
    pub fn index_of(&self, address: u64) -> Option<usize> {
        self.indices.get(&address).copied()
    }

    pub fn successors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.blocks[block].end.successors().into_iter().filter_map(|address| self.index_of(address))
    }

    pub fn instruction_count(&self) -> usize {
        self.blocks.iter().map(|block| block.instructions.len()).sum()
    }
}

impl Survey<'_> {
    pub fn region_at(&self, entry: u64) -> Region {
        let starts = self.block_starts(entry);
        // Scanning again cuts each block where a later one turned out to start.
        let mut seen = FxHashSet::from_iter([entry]);
        let visit = |start| {
            let block = self.scan(start, &starts);
            (block.end.successors().into_iter(), block)
        };
        let (mut path, mut blocks) = (vec![visit(entry)], Vec::new());
        while let Some((successors, _)) = path.last_mut() {
            match successors.find(|next| starts.contains(next) && seen.insert(*next)) {
                Some(next) => path.push(visit(next)),
                None => blocks.extend(path.pop().map(|(_, block)| block)),
            }
        }
        blocks.reverse();
        Region { indices: blocks.iter().map(|block| block.start).zip(0..).collect(), blocks }
    }

    /// Nearest first, until the region is full.
    fn block_starts(&self, entry: u64) -> FxHashSet<u64> {
        let (mut starts, mut pending, mut size) = (FxHashSet::default(), VecDeque::from([entry]), 0);
        while let Some(start) = pending.pop_front().filter(|_| size + LONGEST_RUN <= LARGEST_REGION) {
            if !starts.insert(start) {
                continue;
            }
            let block = self.scan(start, &starts);
            size += block.instructions.len();
            match block.end {
                End::Branch { taken, next } if !(self.was_reached)(taken) => pending.push_back(next),
                End::Call { resume, .. } if !(self.was_reached)(resume) => {}
                end => pending.extend(end.successors()),
            }
        }
        starts
    }

    fn decode(&self, pc: u64) -> Option<Instruction> {
        fetch(self.memory, pc).and_then(Instruction::decode)
    }

    fn scan(&self, start: u64, starts: &FxHashSet<u64>) -> BasicBlock {
        let (mut instructions, mut pc) = (Vec::new(), start);
        let end = loop {
            let Some(instruction) = self.decode(pc).filter(self.supports) else { break End::Interpret(pc) };
            let next = pc + u64::from(instruction.length);
            let end = self.end_at(pc, &instruction, instructions.last());
            instructions.push((pc, instruction));
            match end {
                Some(end) => break end,
                None if starts.contains(&next) || instructions.len() == LONGEST_RUN => break End::Jump(next),
                None => pc = next,
            }
        };
        BasicBlock { start, instructions, end }
    }

    fn end_at(&self, pc: u64, instruction: &Instruction, previous: Option<&(u64, Instruction)>) -> Option<End> {
        let (next, offset) = (pc + u64::from(instruction.length), i64::from(instruction.immediate));
        let target = match (instruction.opcode, previous) {
            (Opcode::Ecall, _) => return Some(End::SupervisorCall { resume: next }),
            (Opcode::Jal, _) => Some(pc.wrapping_add_signed(offset)),
            (Opcode::Jalr, Some((at, upper)))
                if upper.opcode == Opcode::Auipc && upper.rd == instruction.rs1 && upper.rd != Some(Register::ZERO) =>
            {
                Some(at.wrapping_add_signed(i64::from(upper.immediate) + offset) & !1)
            }
            (Opcode::Jalr, _) => None,
            (opcode, _) if opcode.format() == Format::Branch => {
                return Some(End::Branch { taken: pc.wrapping_add_signed(offset), next });
            }
            _ => return None,
        };
        Some(match target {
            _ if instruction.is_call() && !target.is_some_and(|target| self.is_stub(target)) => {
                End::Call { target, resume: next }
            }
            Some(target) => End::Jump(target),
            None => End::Indirect(self.jump_targets.get(&pc).cloned().unwrap_or_default()),
        })
    }

    /// Whether a function goes straight to the supervisor, so that a call would never return to translated code.
    fn is_stub(&self, mut pc: u64) -> bool {
        let opcodes = std::iter::from_fn(|| {
            let instruction = self.decode(pc)?;
            pc += u64::from(instruction.length);
            Some(instruction.opcode)
        });
        opcodes.take(8).find(|opcode| !matches!(opcode.format(), Format::Immediate | Format::Upper | Format::Shift))
            == Some(Opcode::Ecall)
    }
}
