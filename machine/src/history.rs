//! Running backwards. Each step leaves a record of what it overwrote; exchanging a record with the machine's state
//! undoes the step, and exchanging it again redoes it. So nothing runs twice, and no output is repeated.

use crate::cpu::{self, Registers};
use crate::isa::{Instruction, Opcode, Register};
use crate::loader::ShadowEntry;
use crate::memory::Change;
use crate::supervisor::PROCESS_ID;
use crate::{Outcome, Process};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::mem::{replace, swap};

/// The oldest records are dropped beyond this many bytes.
const BUDGET: usize = 256 << 20;

enum Record {
    Instruction {
        pc: u64,
        register: Register,
        value: u64,
        fcsr: (u8, u8),
        address: u64,
        size: u8,
        bytes: [u8; 8],
    },
    /// A step in which the supervisor took part.
    Supervised(Box<Snapshot>),
}

struct Snapshot {
    registers: Registers,
    retired: u64,
    changes: Vec<Change>,
    resident_overlays: Vec<usize>,
    shadow_stack: Vec<ShadowEntry>,
    thread: u64,
}

/// Steps a process in both directions. While it is in the past, nothing else may change the process.
#[derive(Default)]
pub struct History {
    /// With how each step changed the depth of calls.
    records: VecDeque<(Record, i8)>,
    /// How many of the newest records are undone.
    undone: usize,
    bytes: usize,
    /// The running thread, counted from the first, and for each the calls minus the returns so far.
    thread: u64,
    depths: FxHashMap<u64, i64>,
    /// How the program ended, once it has.
    ending: Option<Outcome>,
}

impl History {
    pub fn thread(&self) -> u64 {
        self.thread
    }

    /// The running thread's calls minus its returns.
    pub fn depth(&self) -> i64 {
        self.depths.get(&self.thread).copied().unwrap_or(0)
    }

    pub fn is_in_the_past(&self) -> bool {
        self.undone > 0
    }

    /// How the program ended, if that is the present.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.ending.as_ref().filter(|_| self.undone == 0)
    }

    /// Takes one step, unless the program has ended.
    pub fn forward(&mut self, process: &mut Process) -> bool {
        if self.undone > 0 {
            let index = self.records.len() - self.undone;
            let (record, change) = &mut self.records[index];
            *self.depths.entry(self.thread).or_default() += i64::from(*change);
            record.exchange(process, &mut self.thread, 1);
            self.undone -= 1;
        } else if self.ending.is_none() {
            self.record(process);
        } else {
            return false;
        }
        true
    }

    /// Undoes one step, unless the records reach no further.
    pub fn backward(&mut self, process: &mut Process) -> bool {
        let Some(index) = (self.records.len() - self.undone).checked_sub(1) else { return false };
        let (record, change) = &mut self.records[index];
        record.exchange(process, &mut self.thread, -1);
        *self.depths.entry(self.thread).or_default() -= i64::from(*change);
        self.undone += 1;
        true
    }

    fn record(&mut self, process: &mut Process) {
        let (registers, retired) = (process.cpu.registers(), process.cpu.retired);
        let instruction = cpu::fetch(&process.memory, registers.pc).and_then(Instruction::decode);
        let store = instruction.and_then(|found| process.access_of(&found)).filter(|&(.., writes)| writes);
        let (address, old) =
            store.map_or((0, &[][..]), |(at, size, _)| (at, process.memory.bytes(at, size).unwrap_or_default()));
        let switches = retired + 1 >= process.threads.turn_ends;
        let record = if let Some(plain) = instruction.filter(|found| found.opcode != Opcode::Ecall && !switches) {
            let (register, mut bytes) = (plain.rd.unwrap_or(Register::ZERO), [0; 8]);
            bytes[..old.len()].copy_from_slice(old);
            let (pc, value, fcsr) = (registers.pc, registers[register], (registers.flags, registers.rounding));
            let record = Record::Instruction { pc, register, value, fcsr, address, size: old.len() as u8, bytes };
            self.ending = process.step();
            if process.cpu.retired == retired {
                return;
            }
            record
        } else {
            let mut snapshot = Snapshot {
                registers: registers.clone(),
                retired,
                changes: Vec::new(),
                resident_overlays: process.overlays.resident.clone(),
                shadow_stack: process.threads.current().shadow_stack.clone(),
                thread: self.thread,
            };
            process.memory.journal = Some(vec![Change { address, bytes: old.to_vec() }]);
            self.ending = process.step();
            snapshot.changes = process.memory.journal.take().unwrap_or_default();
            Record::Supervised(Box::new(snapshot))
        };
        // A call into an overlay returns twice: to the stub, and from it.
        let to_stub = Some(process.cpu.registers().pc) == process.overlays.return_stub();
        let change = match instruction {
            Some(found) => i8::from(found.is_call()) - i8::from(found.is_return() && !to_stub),
            None => 1,
        };
        *self.depths.entry(self.thread).or_default() += i64::from(change);
        self.thread = process.threads.current().id - PROCESS_ID;
        self.bytes += record.size();
        self.records.push_back((record, change));
        while self.bytes > BUDGET
            && let Some((oldest, _)) = self.records.pop_front()
        {
            self.bytes -= oldest.size();
        }
    }
}

impl Record {
    fn size(&self) -> usize {
        let Self::Supervised(snapshot) = self else { return size_of::<Self>() };
        size_of::<Snapshot>() + snapshot.changes.iter().map(|change| change.bytes.len()).sum::<usize>()
    }

    fn exchange(&mut self, process: &mut Process, thread: &mut u64, direction: i64) {
        match self {
            Self::Instruction { pc, register, value, fcsr, address, size, bytes } => {
                let registers = process.cpu.registers_mut();
                swap(pc, &mut registers.pc);
                swap(value, &mut registers[*register]);
                *fcsr = (replace(&mut registers.flags, fcsr.0), replace(&mut registers.rounding, fcsr.1));
                process.cpu.retired = process.cpu.retired.wrapping_add_signed(direction);
                process.memory.exchange(*address, &mut bytes[..usize::from(*size)]);
            }
            Self::Supervised(snapshot) => {
                swap(&mut snapshot.registers, process.cpu.registers_mut());
                swap(&mut snapshot.retired, &mut process.cpu.retired);
                swap(&mut snapshot.resident_overlays, &mut process.overlays.resident);
                swap(&mut snapshot.shadow_stack, &mut process.threads.current_mut().shadow_stack);
                swap(&mut snapshot.thread, thread);
                snapshot.changes.reverse();
                snapshot
                    .changes
                    .iter_mut()
                    .for_each(|change| process.memory.exchange(change.address, &mut change.bytes));
            }
        }
    }
}
