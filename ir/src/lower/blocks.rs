//! Copies and fills: loads and stores when short, calls otherwise.

use smallvec::SmallVec;

use crate::edit::{Rewrite, rewrite};
use crate::{BinaryOp, Builder, Function, Helper, Op, Target, Type, UnaryOp, Value};

pub fn lower_copies(function: &mut Function, target: Target) {
    let (widest, longest) = match target {
        Target::X86_64 => (Type::I64x2, 128),
        Target::Riscv64 => (Type::I64, 64),
        Target::Bytecode => (Type::I64, 32),
    };
    let pieces = |builder: &Builder, length| {
        Some(cover(builder.function.as_constant(length).filter(|&length| length <= longest)?, widest))
    };
    rewrite(function, |builder, inst| {
        match *builder.function.op(inst) {
            Op::Copy { to, from, length } => match pieces(builder, length) {
                Some(pieces) => {
                    // Every load comes first, since the two may overlap.
                    let loaded: SmallVec<_, 8> =
                        pieces.iter().map(|&(at, ty)| (at, builder.load(ty, from, at))).collect();
                    loaded.into_iter().for_each(|(at, value)| builder.store(to, at, value));
                }
                None => _ = builder.call_helper(Helper::Memmove, &[to, from, length]),
            },
            Op::Fill { to, byte, length } => match pieces(builder, length) {
                Some(pieces) => {
                    for (at, ty) in pieces {
                        let value = repeated(builder, byte, ty);
                        builder.store(to, at, value);
                    }
                }
                None => {
                    let byte = builder.resize(byte, Type::I64, false);
                    builder.call_helper(Helper::Memset, &[to, byte, length]);
                }
            },
            _ => return Rewrite::Keep,
        }
        Rewrite::Remove
    });
}

/// The fewest accesses that cover `length` bytes. The last may overlap the one before it.
fn cover(length: u64, widest: Type) -> SmallVec<(i32, Type), 8> {
    let of_size = |bytes: u64| Type::integer(bytes).filter(|ty| ty.bytes() < widest.bytes()).unwrap_or(widest);
    let mut pieces = SmallVec::new();
    let mut at = 0;
    while at < length {
        let ty = of_size((length - at).next_power_of_two().min(1 << length.ilog2()));
        let start = at.min(length - u64::from(ty.bytes()));
        pieces.push((start as i32, ty));
        at = start + u64::from(ty.bytes());
    }
    pieces
}

/// A value of type `ty` with `byte` in each of its bytes.
pub(crate) fn repeated(builder: &mut Builder, byte: Value, ty: Type) -> Value {
    const ONES: u64 = u64::MAX / 0xff;
    let lane = ty.lane();
    let word = match builder.function.as_constant(byte) {
        Some(bits) => builder.function.constant(lane, bits * ONES),
        None => {
            let wide = builder.resize(byte, lane, false);
            builder.binary_imm(BinaryOp::Mul, wide, ONES as i64)
        }
    };
    if ty.is_vector() { builder.convert(UnaryOp::Splat, word, ty) } else { word }
}
