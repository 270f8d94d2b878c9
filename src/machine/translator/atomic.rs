//! The atomic instructions. Threads take turns on one CPU, so they are ordinary loads and stores.

use mycc_ir::{BinaryOp, Condition, Type, Value};
use mycc_machine::cpu::NO_RESERVATION;
use mycc_machine::isa::{Instruction, Opcode};

use super::writer::Writer;

impl Writer<'_> {
    /// `host` is where the operand is, and has been checked.
    pub fn atomic(&mut self, instruction: &Instruction, host: Value, ty: Type) {
        use Opcode::*;
        let (address, zero) = (self.get(instruction.rs1), self.word(0));
        let misalignment = self.ir.binary_imm(BinaryOp::And, address, i64::from(ty.bytes()) - 1);
        self.interpret_if(Condition::Ne, misalignment, zero);
        let (old, operand) = (self.ir.load(ty, host, 0), self.get(instruction.rs2));
        let operand = self.ir.resize(operand, ty, true);
        let reservation = self.word(self.environment.reservation as u64);
        let mut result = old;
        let mut keep_if = |condition| {
            let keeps = self.ir.compare(condition, old, operand);
            self.ir.select(keeps, old, operand)
        };
        let new = match instruction.opcode {
            AmominW | AmominD => Some(keep_if(Condition::SLt)),
            AmomaxW | AmomaxD => Some(keep_if(Condition::SGt)),
            AmominuW | AmominuD => Some(keep_if(Condition::ULt)),
            AmomaxuW | AmomaxuD => Some(keep_if(Condition::UGt)),
            AmoswapW | AmoswapD => Some(operand),
            AmoaddW | AmoaddD => Some(self.ir.add(old, operand)),
            AmoxorW | AmoxorD => Some(self.ir.xor(old, operand)),
            AmoandW | AmoandD => Some(self.ir.and(old, operand)),
            AmoorW | AmoorD => Some(self.ir.or(old, operand)),
            ScW | ScD => {
                let (reserved, none) = (self.ir.load(Type::I64, reservation, 0), self.word(NO_RESERVATION));
                self.ir.store(reservation, 0, none);
                result = self.ir.compare(Condition::Ne, reserved, address);
                Some(self.ir.select(result, old, operand))
            }
            _ => None,
        };
        match new {
            Some(new) => self.ir.store(host, 0, new),
            None => self.ir.store(reservation, 0, address),
        }
        let result = self.ir.resize(result, Type::I64, true);
        self.set(instruction.rd, result);
    }
}
