//! Loads and stores. Nearby accesses through one register share a check.

use mycc_ir::{BinaryOp, Condition, Op, Type, Value};
use mycc_machine::isa::{Format, Instruction, Opcode, Register};
use mycc_machine::memory::{BOUNDS_ENTRIES, PAGE};

use super::writer::{Writer, bit};

/// The bytes from `first` to `last` past a register's value, which may be read, and perhaps written.
#[derive(Clone, Copy, PartialEq)]
pub struct Checked {
    pub base: Register,
    first: i32,
    last: i32,
    writes: bool,
}

impl Checked {
    fn needed_by(instruction: &Instruction) -> Option<Self> {
        let ((size, writes), first) = (instruction.memory_access()?, instruction.immediate);
        Some(Self { base: instruction.rs1?, first, last: first + size as i32 - 1, writes })
    }

    /// What covers both, if one look at the bounds can tell.
    fn with(self, other: Self) -> Option<Self> {
        let (first, last) = (self.first.min(other.first), self.last.max(other.last));
        let both = Self { first, last, writes: self.writes || other.writes, ..self };
        (self.base == other.base && last - first < PAGE as i32).then_some(both)
    }
}

impl Writer<'_> {
    /// Translates the first of what is left of a block.
    pub fn access(&mut self, rest: &[(u64, Instruction)]) {
        let instruction = &rest[0].1;
        let needed = Checked::needed_by(instruction).expect("it is a load or a store");
        let base = self.get(instruction.rs1);
        if !self.known.checked.iter().any(|&checked| checked.with(needed) == Some(checked)) {
            let uses = rest.iter().position(|(_, later)| later.rd == instruction.rs1).map_or(rest, |at| &rest[..=at]);
            let later = uses.iter().filter_map(|(_, later)| Checked::needed_by(later));
            self.check(base, later.fold(needed, |all, one| all.with(one).unwrap_or(all)));
        }
        let origin = self.word(self.environment.memory as u64);
        let (address, offset) = (self.ir.add(origin, base), instruction.immediate);
        let ty = match instruction.opcode {
            Opcode::Fld | Opcode::Fsd => Type::F64,
            Opcode::Flw => Type::F32,
            _ => Type::integer((needed.last - needed.first + 1) as u64).expect("accesses have the sizes of integers"),
        };
        if matches!(instruction.opcode.format(), Format::Atomic | Format::Reserve) {
            self.atomic(instruction, address, ty);
        } else if let Some(single) = self.single(instruction.rs2).filter(|_| instruction.opcode == Opcode::Fsw) {
            self.ir.store(address, offset, single);
        } else if needed.writes {
            let mut value = self.get(instruction.rs2);
            if ty != Type::F64 {
                value = self.reinterpret(value, Type::I64);
                value = self.ir.resize(value, ty, false);
            }
            self.ir.store(address, offset, value);
        } else if let Some(rd) = instruction.rd.filter(|rd| rd.is_float()) {
            let value = self.ir.emit(Op::Load { address, offset, volatile: true }, ty);
            self.set_float(rd, value);
            self.opaque |= bit(rd);
        } else {
            let value = self.ir.load(ty, address, offset);
            let is_signed = !matches!(instruction.opcode, Opcode::Lbu | Opcode::Lhu | Opcode::Lwu);
            let value = self.ir.resize(value, Type::I64, is_signed);
            self.set(instruction.rd, value);
        }
    }

    /// If this fails, the interpreter finds which access is at fault, if any is.
    fn check(&mut self, base: Value, range: Checked) {
        let [first, last] = [range.first, range.last].map(|offset| self.ir.offset(base, offset.into()));
        let scaled = self.ir.binary_imm(BinaryOp::LShr, first, (PAGE / 8).ilog2().into());
        let index = self.ir.binary_imm(BinaryOp::And, scaled, 8 * (BOUNDS_ENTRIES as i64 - 1));
        let entry = self.ir.offset(index, self.environment.bounds[usize::from(range.writes)] as i64);
        let bound = self.ir.load(Type::I64, entry, 0);
        self.interpret_if(Condition::UGe, last, bound);
        self.known.checked.push(range);
    }
}
