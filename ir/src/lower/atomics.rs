//! 8-bit and 16-bit atomic updates for RV64, as compare-and-swap loops on the enclosing 32-bit word.
//!
//! Cranelift's own loops renew their reservation between the load and the store, and so lose concurrent updates.

use crate::edit::{Rewrite, rewrite};
use crate::{AtomicOp, BinaryOp, Builder, Condition, Function, Op, Type, UnaryOp, Value};

pub fn widen_atomics(function: &mut Function) {
    rewrite(function, |builder, inst| {
        let ty = builder.ty(inst);
        match *builder.function.op(inst) {
            _ if ty.bytes() >= 4 => Rewrite::Keep,
            Op::AtomicUpdate { op, address, value } => {
                Rewrite::Replace(emit_update_loop(builder, address, ty, |builder, old| match op {
                    AtomicOp::Exchange => value,
                    AtomicOp::Add => builder.add(old, value),
                    AtomicOp::Sub => builder.sub(old, value),
                    AtomicOp::And => builder.and(old, value),
                    AtomicOp::Or => builder.or(old, value),
                    AtomicOp::Xor => builder.xor(old, value),
                    AtomicOp::Nand => {
                        let conjunction = builder.and(old, value);
                        builder.unary(UnaryOp::Not, conjunction)
                    }
                }))
            }
            Op::CompareExchange { address, expected, replacement } => {
                Rewrite::Replace(emit_update_loop(builder, address, ty, |builder, old| {
                    let is_expected = builder.compare(Condition::Eq, old, expected);
                    builder.select(is_expected, replacement, old)
                }))
            }
            _ => Rewrite::Keep,
        }
    });
}

/// Replaces the `ty` at `address` with what `compute_new` makes of it. Returns the old value.
fn emit_update_loop(
    builder: &mut Builder,
    address: Value,
    ty: Type,
    compute_new: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let word_address = builder.binary_imm(BinaryOp::And, address, -4);
    // Shift counts are taken modulo 32, which leaves the byte's index in its word.
    let shift = builder.resize(address, Type::I32, false);
    let shift = builder.binary_imm(BinaryOp::Shl, shift, 3);
    let (retry, done) = (builder.new_block(), builder.new_block());
    builder.continue_in(retry);
    let word = builder.emit(Op::AtomicLoad(word_address), Type::I32);
    let old = builder.binary(BinaryOp::LShr, word, shift);
    let old = builder.resize(old, ty, false);
    let new = compute_new(builder, old);
    let changed_bits = builder.xor(old, new);
    let changed_bits = builder.resize(changed_bits, Type::I32, false);
    let changed_bits = builder.binary(BinaryOp::Shl, changed_bits, shift);
    let replacement = builder.xor(word, changed_bits);
    let found = builder.emit(Op::CompareExchange { address: word_address, expected: word, replacement }, Type::I32);
    let has_succeeded = builder.compare(Condition::Eq, found, word);
    builder.branch(has_succeeded, done, retry);
    builder.switch_to(done);
    old
}
