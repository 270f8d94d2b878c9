//! Rules for unary operations, most of which are conversions.

use super::Simplifier;
use crate::UnaryOp::{self, *};
use crate::analysis::counter::stepped;
use crate::{BinaryOp, Op, Type, Value, evaluate_unary};

impl Simplifier<'_> {
    pub(super) fn simplify_unary(&mut self, op: UnaryOp, operand: Value, to: Type) -> Option<Value> {
        let from = self.ty(operand);
        if let Some(bits) = self.function.as_constant(operand) {
            return Some(self.constant(to, evaluate_unary(op, from, to, bits)?));
        }
        let range = self.range(operand);
        let inner =
            if let Op::Unary(inner, source) = *self.function.op(operand) { Some((inner, source)) } else { None };
        Some(match (op, inner) {
            (Neg | Not | FNeg | ByteSwap | Bitcast, Some((inner, source))) if inner == op && self.ty(source) == to => {
                source
            }
            (FloatConvert, Some((FloatConvert, source))) if to == Type::F32 => source,
            (ByteSwap, _) if from == Type::I8 => operand,
            (UnsignedToFloat, _) if range.is_non_negative() => self.make(Op::Unary(SignedToFloat, operand), to),
            (Truncate | SignExtend, Some((SignExtend, source))) => self.resize(source, to, SignExtend),
            (Truncate | SignExtend | ZeroExtend, Some((ZeroExtend, source))) => self.resize(source, to, ZeroExtend),
            (Truncate, Some((Truncate, source))) => self.resize(source, to, ZeroExtend),
            (SignExtend, Some((Truncate, source))) if self.range(source).fits(from) => {
                self.resize(source, to, SignExtend)
            }
            (ZeroExtend, Some((Truncate, source))) if self.range(source).bits <= from.mask() => {
                self.resize(source, to, ZeroExtend)
            }
            (SignExtend, _) if range.is_non_negative() => self.make(Op::Unary(ZeroExtend, operand), to),
            (Truncate, _) => {
                let narrower = self.demanded(operand, to.mask())?;
                self.make(Op::Unary(Truncate, narrower), to)
            }
            // The constant of an index such as `i + 1` can then join its address.
            (SignExtend | ZeroExtend, _) if to == Type::I64 && (op == SignExtend || range.is_non_negative()) => {
                let (source, step) =
                    stepped(self.function, operand).filter(|&(source, step)| self.range(source).can_add(from, step))?;
                let source = self.make(Op::Unary(SignExtend, source), to);
                self.binary_imm(BinaryOp::Add, source, step as u64)
            }
            _ => return None,
        })
    }

    fn resize(&mut self, value: Value, to: Type, extension: UnaryOp) -> Value {
        match self.ty(value).bytes().cmp(&to.bytes()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.make(Op::Unary(extension, value), to),
            std::cmp::Ordering::Greater => self.make(Op::Unary(Truncate, value), to),
        }
    }
}
