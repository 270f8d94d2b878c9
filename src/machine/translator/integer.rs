//! The integer instructions that only compute a register.

use mycc_ir::{BinaryOp, Condition, Type, Value};
use mycc_machine::isa::{Format, Instruction, Opcode};

use super::float;
use super::writer::Writer;

/// Whether an instruction takes about a cycle, and can have no effect but its result.
pub fn is_cheap(instruction: &Instruction) -> bool {
    const MULTIPLY_OR_DIVIDE: u32 = 1;
    match instruction.opcode.format() {
        Format::Immediate | Format::Shift | Format::ShiftWord => true,
        Format::Register => !float::is_computation(instruction) && instruction.word >> 25 != MULTIPLY_OR_DIVIDE,
        _ => instruction.opcode == Opcode::Lui,
    }
}

impl Writer<'_> {
    pub fn integer(&mut self, instruction: &Instruction) -> Value {
        use Opcode::*;
        let immediate = instruction.immediate as u64;
        let left = self.get(instruction.rs1);
        let right = if instruction.rs2.is_some() { self.get(instruction.rs2) } else { self.word(immediate) };
        let result = match instruction.opcode {
            Lui => right,
            Auipc => self.word(self.pc.wrapping_add(immediate)),
            Slt | Slti => self.ir.compare(Condition::SLt, left, right),
            Sltu | Sltiu => self.ir.compare(Condition::ULt, left, right),
            Mulhsu => {
                let high = self.ir.binary(BinaryOp::UMulHigh, left, right);
                let sign = self.ir.binary_imm(BinaryOp::AShr, left, 63);
                let excess = self.ir.and(sign, right);
                self.ir.sub(high, excess)
            }
            opcode => {
                // Bit 3 sets the `W` instructions apart.
                let ty = if instruction.word & 8 == 0 { Type::I64 } else { Type::I32 };
                let [left, right] = [left, right].map(|operand| self.ir.resize(operand, ty, true));
                self.operate(operation_of(opcode), left, right)
            }
        };
        self.ir.resize(result, Type::I64, true)
    }

    fn operate(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        if op.is_division() {
            // The host traps on 0, and with a sign can on -1.
            let is_signed = i64::from(matches!(op, BinaryOp::SDiv | BinaryOp::SRem));
            let (moved, limit) =
                (self.ir.binary_imm(BinaryOp::Add, right, is_signed), self.ir.int(self.ir.ty(right), is_signed));
            self.interpret_if(Condition::ULe, moved, limit);
        }
        self.ir.binary(op, left, right)
    }
}

fn operation_of(opcode: Opcode) -> BinaryOp {
    use Opcode::*;
    match opcode {
        Add | Addi | Addw | Addiw => BinaryOp::Add,
        Sub | Subw => BinaryOp::Sub,
        And | Andi => BinaryOp::And,
        Or | Ori => BinaryOp::Or,
        Xor | Xori => BinaryOp::Xor,
        Sll | Slli | Sllw | Slliw => BinaryOp::Shl,
        Srl | Srli | Srlw | Srliw => BinaryOp::LShr,
        Sra | Srai | Sraw | Sraiw => BinaryOp::AShr,
        Mul | Mulw => BinaryOp::Mul,
        Mulh => BinaryOp::SMulHigh,
        Mulhu => BinaryOp::UMulHigh,
        Div | Divw => BinaryOp::SDiv,
        Divu | Divuw => BinaryOp::UDiv,
        Rem | Remw => BinaryOp::SRem,
        Remu | Remuw => BinaryOp::URem,
        _ => unreachable!("{opcode:?} is translated elsewhere, or not at all"),
    }
}
