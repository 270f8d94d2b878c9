//! Floating point, where the host gives RISC-V's bits and flags: rounding to nearest, with no NaN in sight.
//!
//! The optimiser does not know of flags. So that each operation raises them just when the guest's would, it gets an
//! operand that cannot be folded or hoisted, and its result is always used.

use std::sync::Arc;

use mycc_ir::{BinaryOp, Condition, Op, Signature, Type, UnaryOp, Value};
use mycc_machine::cpu::Registers;
use mycc_machine::isa::{Format, Instruction, Opcode, Register};

use super::writer::{Writer, bit};

/// The upper half of a register that holds a single-precision number.
const BOX: i64 = -1 << 32;

pub fn is_computation(instruction: &Instruction) -> bool {
    instruction.memory_access().is_none()
        && [instruction.rd, instruction.rs1].into_iter().flatten().any(Register::is_float)
}

pub fn supports(instruction: &Instruction) -> bool {
    const NEAREST: u8 = 0;
    const TOWARD_ZERO: u8 = 1;
    const DYNAMIC: u8 = 7;
    let is_nearest = matches!(instruction.rounding(), NEAREST | DYNAMIC);
    match instruction.opcode.format() {
        _ if instruction.rd == Some(Register::ZERO) => false,
        Format::Convert if !instruction.rd.is_some_and(Register::is_float) => instruction.rounding() == TOWARD_ZERO,
        Format::Convert | Format::Rounded => is_nearest,
        Format::Fused => is_nearest && is_x86_feature_detected!("fma"),
        _ => !matches!(instruction.opcode, Opcode::FclassS | Opcode::FclassD),
    }
}

const FFLAGS: i32 = 1;

/// `frflags`, which with `fsflags` surrounds each of gcc's quiet comparisons.
pub fn reads_flags(instruction: &Instruction) -> bool {
    (instruction.opcode, instruction.immediate, instruction.rs1) == (Opcode::Csrrs, FFLAGS, Some(Register::ZERO))
}

pub fn writes_flags(instruction: &Instruction) -> bool {
    (instruction.opcode, instruction.immediate, instruction.rd) == (Opcode::Csrrw, FFLAGS, Some(Register::ZERO))
}

impl Writer<'_> {
    pub fn float(&mut self, instruction: &Instruction) {
        use Opcode::*;
        // Bit 25 is the low bit of the format field.
        let ty = if instruction.word >> 25 & 1 == 1 { Type::F64 } else { Type::F32 };
        let rd = instruction.rd.expect("a computation has a result");
        let result = match instruction.opcode {
            FaddS | FaddD => self.arithmetic(BinaryOp::FAdd, instruction, ty),
            FsubS | FsubD => self.arithmetic(BinaryOp::FSub, instruction, ty),
            FmulS | FmulD => self.arithmetic(BinaryOp::FMul, instruction, ty),
            FdivS | FdivD => self.arithmetic(BinaryOp::FDiv, instruction, ty),
            FsqrtS | FsqrtD => self.convert(UnaryOp::FSqrt, instruction, ty, ty),
            FcvtSD => self.convert(UnaryOp::FloatConvert, instruction, Type::F64, ty),
            FcvtDS => self.convert(UnaryOp::FloatConvert, instruction, Type::F32, ty),
            FmaddS | FmaddD => self.fused(instruction, ty, false, false),
            FmsubS | FmsubD => self.fused(instruction, ty, false, true),
            FnmsubS | FnmsubD => self.fused(instruction, ty, true, false),
            FnmaddS | FnmaddD => self.fused(instruction, ty, true, true),
            FcvtSW | FcvtDW => return self.convert_integer(instruction, ty, Type::I32, true),
            FcvtSWu | FcvtDWu => return self.convert_integer(instruction, ty, Type::I32, false),
            FcvtSL | FcvtDL => return self.convert_integer(instruction, ty, Type::I64, true),
            FcvtSLu | FcvtDLu => return self.convert_integer(instruction, ty, Type::I64, false),
            FcvtWS | FcvtWD => return self.truncate(instruction, ty, Type::I32, -(1 << 31), 1 << 31),
            FcvtWuS | FcvtWuD => return self.truncate(instruction, ty, Type::I32, 0, 1 << 32),
            FcvtLS | FcvtLD => return self.truncate(instruction, ty, Type::I64, -(1 << 63), 1 << 63),
            FcvtLuS | FcvtLuD => return self.truncate(instruction, ty, Type::I64, 0, 1 << 63),
            _ => return self.exact(instruction, ty),
        };
        self.interpret_if(Condition::FNe, result, result);
        self.set_float(rd, result);
        self.opaque |= bit(rd);
    }

    /// The instructions that never round.
    fn exact(&mut self, instruction: &Instruction, ty: Type) {
        use Opcode::*;
        let source = self.get(instruction.rs1);
        let result = match instruction.opcode {
            FmvXD | FmvDX => source,
            FmvWX => self.ir.binary_imm(BinaryOp::Or, source, BOX),
            FmvXW => {
                let bits = self.reinterpret(source, Type::I64);
                let low = self.ir.resize(bits, Type::I32, true);
                self.ir.resize(low, Type::I64, true)
            }
            FeqS | FeqD => self.compare(Condition::FEq, instruction, ty),
            FltS | FltD => self.compare(Condition::FLt, instruction, ty),
            FleS | FleD => self.compare(Condition::FLe, instruction, ty),
            FminS | FminD => self.extreme(Condition::FLt, BinaryOp::Or, instruction, ty),
            FmaxS | FmaxD => self.extreme(Condition::FGt, BinaryOp::And, instruction, ty),
            _ => self.inject_sign(instruction, ty),
        };
        let result = self.boxed(result);
        self.set(instruction.rd, result);
    }

    pub fn set_float(&mut self, register: Register, value: Value) {
        let boxed = self.boxed(value);
        self.set(Some(register), boxed);
        self.singles[usize::from(register.0)] = (boxed != value).then_some(value);
    }

    /// The single-precision number that this block has put in a register.
    pub fn single(&self, register: Option<Register>) -> Option<Value> {
        self.singles[usize::from(register?.0)]
    }

    fn boxed(&mut self, value: Value) -> Value {
        if self.ir.ty(value) != Type::F32 {
            return value;
        }
        let bits = self.bits_of(value);
        let wide = self.ir.resize(bits, Type::I64, false);
        self.ir.binary_imm(BinaryOp::Or, wide, BOX)
    }

    fn unboxed(&mut self, value: Value, ty: Type) -> Value {
        if ty == Type::F64 {
            return value;
        }
        let (bits, least) = (self.bits_of(value), self.word(BOX as u64));
        self.interpret_if(Condition::ULt, bits, least);
        let low = self.ir.resize(bits, Type::I32, false);
        self.reinterpret(low, ty)
    }

    fn bits_of(&mut self, value: Value) -> Value {
        self.reinterpret(value, if self.ir.ty(value) == Type::F32 { Type::I32 } else { Type::I64 })
    }

    /// The sources of an instruction that may raise flags, of which at least one is opaque.
    fn operands<const COUNT: usize>(&mut self, instruction: &Instruction, ty: Type) -> [Value; COUNT] {
        let sources = [instruction.rs1, instruction.rs2, instruction.rs3];
        let has_opaque = sources.iter().flatten().any(|&source| self.opaque & bit(source) != 0);
        std::array::from_fn(|index| {
            if let Some(single) = self.single(sources[index]).filter(|_| has_opaque && ty == Type::F32) {
                return single;
            }
            let value = match sources[index] {
                // The result's own register is the likeliest to be on a loop's critical path.
                Some(source) if !has_opaque && index == usize::from(COUNT > 1 && sources[0] == instruction.rd) => {
                    self.get_opaque(source)
                }
                source => self.get(source),
            };
            self.unboxed(value, ty)
        })
    }

    fn arithmetic(&mut self, op: BinaryOp, instruction: &Instruction, ty: Type) -> Value {
        let [left, right] = self.operands(instruction, ty);
        self.ir.binary(op, left, right)
    }

    fn convert(&mut self, op: UnaryOp, instruction: &Instruction, from: Type, to: Type) -> Value {
        let [operand] = self.operands(instruction, from);
        self.ir.convert(op, operand, to)
    }

    fn fused(&mut self, instruction: &Instruction, ty: Type, negates_product: bool, negates_addend: bool) -> Value {
        let [mut a, b, mut c] = self.operands(instruction, ty);
        for (operand, _) in [(&mut a, negates_product), (&mut c, negates_addend)].into_iter().filter(|pair| pair.1) {
            *operand = self.ir.unary(UnaryOp::FNeg, *operand);
        }
        let callee = self.ir.address(super::FUSED_MULTIPLY_ADD);
        self.ir.call(callee, Arc::new(Signature::new(&[ty; 3], ty)), &[a, b, c])
    }

    /// Translates the last of a block's instructions so far, which reads or writes the flags.
    pub fn flags(&mut self, so_far: &[(u64, Instruction)]) {
        use Opcode::*;
        match so_far {
            // A comparison that might raise a flag has gone to the interpreter, so there is nothing to put back.
            [.., (_, read), (_, compare), (_, write)]
                if reads_flags(read)
                    && writes_flags(write)
                    && matches!(compare.opcode, FltS | FltD | FleS | FleD)
                    && read.rd == write.rs1
                    && ![compare.rd, Some(Register::ZERO)].contains(&read.rd) => {}
            [.., (_, write)] if writes_flags(write) => {
                let arguments = [self.file, self.get(write.rs1)];
                self.call_host(Registers::write_flags as *const (), &arguments, Type::Void);
                // An operation that is repeated must raise its flags again.
                self.opaque = 0;
            }
            [.., (_, read)] => {
                let flags = self.call_host(Registers::read_flags as *const (), &[self.file], Type::I64);
                self.set(read.rd, flags);
            }
            [] => {}
        }
    }

    fn numbers<const COUNT: usize>(&mut self, instruction: &Instruction, ty: Type) -> [Value; COUNT] {
        let operands = self.operands(instruction, ty);
        operands.iter().for_each(|&operand| self.interpret_if(Condition::FNe, operand, operand));
        operands
    }

    fn compare(&mut self, condition: Condition, instruction: &Instruction, ty: Type) -> Value {
        let [left, right] = self.numbers(instruction, ty);
        let holds = self.ir.compare(condition, left, right);
        self.ir.resize(holds, Type::I64, false)
    }

    /// Equal numbers differ at most in the sign of zero, which `tie` settles.
    fn extreme(&mut self, wins: Condition, tie: BinaryOp, instruction: &Instruction, ty: Type) -> Value {
        let [left, right] = self.numbers(instruction, ty);
        let [left_wins, is_tie] = [wins, Condition::FEq].map(|condition| self.ir.compare(condition, left, right));
        let [left, right] = [left, right].map(|operand| self.bits_of(operand));
        let (winner, merged) = (self.ir.select(left_wins, left, right), self.ir.binary(tie, left, right));
        let bits = self.ir.select(is_tie, merged, winner);
        self.reinterpret(bits, ty)
    }

    fn inject_sign(&mut self, instruction: &Instruction, ty: Type) -> Value {
        use Opcode::*;
        let [magnitude, signed] = [instruction.rs1, instruction.rs2].map(|source| {
            let value = self.get(source);
            self.unboxed(value, ty)
        });
        if instruction.rs1 == instruction.rs2 {
            return match instruction.opcode {
                FsgnjS | FsgnjD => magnitude,
                FsgnjnS | FsgnjnD => self.ir.unary(UnaryOp::FNeg, magnitude),
                _ => self.ir.unary(UnaryOp::FAbs, magnitude),
            };
        }
        let [magnitude, signed] = [magnitude, signed].map(|operand| self.bits_of(operand));
        let difference = self.ir.xor(magnitude, signed);
        let flips = match instruction.opcode {
            FsgnjS | FsgnjD => difference,
            FsgnjnS | FsgnjnD => self.ir.unary(UnaryOp::Not, difference),
            _ => signed,
        };
        let flip = self.ir.binary_imm(BinaryOp::And, flips, 1 << (ty.bits() - 1));
        let bits = self.ir.xor(magnitude, flip);
        self.reinterpret(bits, ty)
    }

    fn convert_integer(&mut self, instruction: &Instruction, ty: Type, from: Type, is_signed: bool) {
        let source = self.get_opaque(instruction.rs1.expect("a conversion has a source"));
        let narrow = self.ir.resize(source, from, is_signed);
        let integer = self.ir.resize(narrow, Type::I64, is_signed);
        if !is_signed {
            let zero = self.word(0);
            self.interpret_if(Condition::SLt, integer, zero);
        }
        let result = self.ir.convert(UnaryOp::SignedToFloat, integer, ty);
        let result = self.boxed(result);
        self.set_observed(instruction, result);
    }

    /// To an integer that is at least `least` and less than `bound`.
    fn truncate(&mut self, instruction: &Instruction, ty: Type, to: Type, least: i128, bound: i128) {
        let [number] = self.numbers(instruction, ty);
        for (condition, limit) in [(Condition::FLt, least), (Condition::FGe, bound)] {
            let bits = if ty == Type::F32 { (limit as f32).to_bits().into() } else { (limit as f64).to_bits() };
            let limit = self.ir.bits(ty, bits.into());
            self.interpret_if(condition, number, limit);
        }
        let integer = self.ir.convert(UnaryOp::FloatToSigned, number, Type::I64);
        let narrow = self.ir.resize(integer, to, true);
        let result = self.ir.resize(narrow, Type::I64, true);
        self.set_observed(instruction, result);
    }

    /// Sets the result in such a way that it is computed even if nothing reads it.
    fn set_observed(&mut self, instruction: &Instruction, value: Value) {
        let rd = instruction.rd.expect("a conversion has a result");
        let offset = Registers::offset_of(rd);
        self.ir.emit(Op::Store { address: self.file, offset, value, volatile: true }, Type::Void);
        self.set(Some(rd), value);
        self.opaque |= bit(rd);
    }
}
