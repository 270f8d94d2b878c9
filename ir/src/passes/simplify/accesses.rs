//! Rules for loads, stores and copies.

use super::Simplifier;
use crate::{BinaryOp, Data, Op, Type, Value};

impl Simplifier<'_> {
    /// May change the operation in place. Gives a value to replace it with, which for one without a result is any.
    pub(super) fn simplify_access(&mut self, op: &mut Op, ty: Type) -> Option<Value> {
        match op {
            Op::Load { address, offset, volatile } => {
                self.gather_offset(address, offset);
                if *volatile || ty.is_vector() { None } else { self.load_constant(*address, *offset, ty) }
            }
            Op::Store { address, offset, .. } => {
                self.gather_offset(address, offset);
                None
            }
            Op::Copy { length, .. } | Op::Fill { length, .. } if self.function.as_constant(*length) == Some(0) => {
                Some(*length)
            }
            &mut Op::Copy { to, from, length } => {
                let ty = Type::integer(self.function.as_constant(length)?).filter(|ty| !ty.is_wide())?;
                let mut load = Op::Load { address: from, offset: 0, volatile: false };
                let value = self.simplify_access(&mut load, ty).unwrap_or_else(|| {
                    let load = self.function.add_value(load, ty, self.span);
                    self.place(load);
                    load
                });
                *op = Op::Store { address: to, offset: 0, value, volatile: false };
                self.simplify_access(op, Type::Void)
            }
            _ => None,
        }
    }

    /// Moves the constant part of an address into the access, so that neighbouring accesses share the rest.
    fn gather_offset(&mut self, address: &mut Value, offset: &mut i32) {
        const DEPTH: u32 = 4;
        if self.function.op(*address).is_floating() {
            *address = self.binary_imm(BinaryOp::Add, *address, i64::from(std::mem::take(offset)) as u64);
            return;
        }
        let constant = self.constant_part(*address, DEPTH);
        if let Some(sum) =
            i32::try_from(constant).ok().and_then(|constant| offset.checked_add(constant)).filter(|_| constant != 0)
        {
            (*address, *offset) = (self.variable_part(*address, DEPTH), sum);
        }
    }

    fn constant_part(&self, value: Value, depth: u32) -> i64 {
        match *self.function.op(value) {
            Op::Const(bits) => bits as i64,
            Op::Address(_, offset) | Op::Slot(_, offset) => offset,
            Op::Binary(op, left, right) if depth > 0 => match (op, self.function.as_constant(right)) {
                (BinaryOp::Add, _) => {
                    self.constant_part(left, depth - 1).wrapping_add(self.constant_part(right, depth - 1))
                }
                (BinaryOp::Shl, Some(count)) => self.constant_part(left, depth - 1).wrapping_shl(count as u32),
                (BinaryOp::Mul, Some(factor)) => self.constant_part(left, depth - 1).wrapping_mul(factor as i64),
                _ => 0,
            },
            _ => 0,
        }
    }

    /// `value` less its constant part.
    fn variable_part(&mut self, value: Value, depth: u32) -> Value {
        match (self.constant_part(value, depth), self.function.op(value)) {
            (0, _) => value,
            (_, &Op::Binary(op, left, right)) => {
                let left = self.variable_part(left, depth - 1);
                let right = if op == BinaryOp::Add { self.variable_part(right, depth - 1) } else { right };
                self.binary(op, left, right)
            }
            (constant, _) => self.binary_imm(BinaryOp::Sub, value, constant as u64),
        }
    }

    fn load_constant(&mut self, address: Value, offset: i32, ty: Type) -> Option<Value> {
        let Op::Address(symbol, start) = *self.function.op(address) else { return None };
        let Data { size, bytes, relocations, .. } = self.optimiser.module.symbols[symbol].data()?;
        let start = u64::try_from(start.checked_add(offset.into())?).ok()?;
        let end = Some(start + u64::from(ty.bytes()))
            .filter(|end| end <= size && self.optimiser.facts().is_constant(symbol))?;
        match relocations.get(relocations.partition_point(|pointer| pointer.offset + 8 <= start)) {
            Some(pointer) if pointer.offset == start && ty == Type::ADDRESS => {
                Some(self.function.floating(Op::Address(pointer.symbol, pointer.addend), ty))
            }
            Some(pointer) if pointer.offset < end => None,
            _ => Some(self.constant(
                ty,
                (start..end).rev().fold(0, |bits, at| bits << 8 | u64::from(*bytes.get(at as usize).unwrap_or(&0))),
            )),
        }
    }
}
