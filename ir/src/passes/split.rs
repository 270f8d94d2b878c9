//! Splits small structures, arrays and unions into one slot for each piece, ready for promotion.
//!
//! A slot is cut wherever any access starts or ends. An access that spans pieces is put together from them with shifts.

use mycc_source::IdVec;
use smallvec::SmallVec;

use crate::edit::{Rewrite, chunks, rewrite};
use crate::lower::repeated;
use crate::{BinaryOp, Builder, Function, Op, SlotId, Type, UnaryOp, Value};

/// One bit for each byte of a slot.
type Bytes = u128;
const LARGEST: u64 = Bytes::BITS as u64;

#[derive(Clone, Copy, Default)]
struct Usage {
    /// Where pieces start.
    cuts: Bytes,
    /// Where an `F32` or an `F64` starts.
    floats: Bytes,
    is_used: bool,
    stays_whole: bool,
}

#[derive(Clone, Copy)]
struct Piece {
    offset: u64,
    ty: Type,
    slot: Value,
}

type Pieces = IdVec<SlotId, SmallVec<Piece, 4>>;

/// Tells whether any slot was split.
pub fn split_aggregates(function: &mut Function) -> bool {
    let usages = survey(function);
    if !usages.values().any(|usage| usage.is_used && !usage.stays_whole) {
        return false;
    }
    let pieces: Pieces = usages.iter().map(|(slot, usage)| cut(function, slot, usage)).collect();
    rewrite(function, |builder, inst| {
        let is_split = |builder: &Builder, address| {
            locate(&builder.function, address, 0).is_some_and(|(slot, _)| !pieces[slot].is_empty())
        };
        match *builder.function.op(inst) {
            Op::Load { address, offset, .. } if is_split(builder, address) => {
                return Rewrite::Replace(read(builder, &pieces, address, offset, builder.ty(inst)));
            }
            Op::Store { address, offset, value, .. } if is_split(builder, address) => {
                write(builder, &pieces, address, offset, value)
            }
            Op::Copy { to, from, length } if is_split(builder, to) || is_split(builder, from) => {
                let parts = covering(builder, &pieces, if is_split(builder, to) { to } else { from }, length);
                let values: Vec<_> = parts.iter().map(|&(at, ty)| (at, read(builder, &pieces, from, at, ty))).collect();
                values.into_iter().for_each(|(at, value)| write(builder, &pieces, to, at, value));
            }
            Op::Fill { to, byte, length } if is_split(builder, to) => {
                for (at, ty) in covering(builder, &pieces, to, length) {
                    let value = repeated(builder, byte, bits_type(ty));
                    write(builder, &pieces, to, at, value);
                }
            }
            _ => return Rewrite::Keep,
        }
        Rewrite::Remove
    });
    true
}

fn locate(function: &Function, address: Value, offset: i32) -> Option<(SlotId, u64)> {
    if let Op::Slot(slot, start) = *function.op(address) {
        Some((slot, start.wrapping_add(offset.into()) as u64))
    } else {
        None
    }
}

fn bit(at: u64) -> Bytes {
    if at < LARGEST { 1 << at } else { 0 }
}

fn survey(function: &Function) -> IdVec<SlotId, Usage> {
    let mut usages: IdVec<SlotId, Usage> =
        function.slots.values().map(|slot| Usage { stays_whole: slot.size > LARGEST, ..Usage::default() }).collect();
    // A size of `None` means that the address is used for something else.
    let mut note = |address: Value, offset: i32, size: Option<u64>, is_float: bool| {
        let Some((slot, start)) = locate(function, address, offset) else { return };
        let (usage, end) = (&mut usages[slot], size.and_then(|size| start.checked_add(size)));
        usage.is_used = true;
        usage.stays_whole |= end.is_none_or(|end| end > function.slots[slot].size);
        usage.cuts |= bit(start) | end.map_or(0, bit);
        usage.floats |= if is_float { bit(start) } else { 0 };
    };
    let mut copies = Vec::new();
    for block in function.blocks.values() {
        for &inst in &block.insts {
            let size_of = |ty: Type| Some(u64::from(ty.bytes())).filter(|&size| size <= 8);
            match *function.op(inst) {
                Op::Load { address, offset, volatile: false } => {
                    note(address, offset, size_of(function.ty(inst)), function.ty(inst).is_float())
                }
                Op::Store { address, offset, value, volatile: false } => {
                    note(address, offset, size_of(function.ty(value)), function.ty(value).is_float());
                    note(value, 0, None, false);
                }
                Op::Copy { to, from, length } if function.as_constant(length).is_some() => {
                    [to, from].into_iter().for_each(|address| note(address, 0, function.as_constant(length), false));
                    copies.extend(
                        locate(function, to, 0).zip(locate(function, from, 0)).zip(function.as_constant(length)),
                    );
                }
                Op::Fill { to, length, .. } if function.as_constant(length).is_some() => {
                    note(to, 0, function.as_constant(length), false)
                }
                ref op => op.for_each_operand(|operand| note(operand, 0, None, false)),
            }
        }
        block.terminator.for_each_operand(|operand| note(operand, 0, None, false));
    }
    // Slots that are copied to each other are best cut alike. Chains of temporaries are short.
    copies.retain(|&(((_, to), (_, from)), length)| to.max(from).max(length) < LARGEST);
    for &((one, other), length) in copies.iter().chain(copies.iter().rev()).cycle().take(copies.len() * 4) {
        for ((to, to_start), (from, from_start)) in [(one, other), (other, one)] {
            let moved = |bytes: Bytes| (bytes >> from_start & (bit(length) - 1)) << to_start;
            usages[to].cuts |= moved(usages[from].cuts);
            usages[to].floats |= moved(usages[from].floats);
        }
    }
    usages
}

fn cut(function: &mut Function, slot: SlotId, usage: &Usage) -> SmallVec<Piece, 4> {
    let mut pieces = SmallVec::new();
    let size = if usage.is_used && !usage.stays_whole { function.slots[slot].size } else { 0 };
    let mut start = 0;
    while start < size {
        let end = (start + 1..size).find(|&at| usage.cuts & bit(at) != 0).unwrap_or(size);
        for (at, bits) in chunks(end - start, Type::I64) {
            let offset = start + at as u64;
            let ty = [Type::F32, Type::F64]
                .into_iter()
                .find(|float| usage.floats & bit(offset) != 0 && float.bytes() == bits.bytes())
                .unwrap_or(bits);
            let slot = function.slots.push(crate::Slot { size: ty.bytes().into(), align: ty.bytes(), variable: None });
            pieces.push(Piece { offset, ty, slot: function.floating(Op::Slot(slot, 0), Type::ADDRESS) });
        }
        start = end;
    }
    pieces
}

/// The pieces that an access overlaps, each with its distance from the access's start; `None` if it is not to a split slot.
fn overlapped(
    function: &Function,
    pieces: &Pieces,
    address: Value,
    offset: i32,
    size: u64,
) -> Option<SmallVec<(i64, Piece), 4>> {
    let (slot, start) = locate(function, address, offset).filter(|&(slot, _)| !pieces[slot].is_empty())?;
    let overlaps = |piece: &&Piece| piece.offset < start + size && start < piece.offset + u64::from(piece.ty.bytes());
    Some(pieces[slot].iter().filter(overlaps).map(|&piece| (piece.offset as i64 - start as i64, piece)).collect())
}

/// The offset and type of each piece of a copy or fill.
fn covering(builder: &Builder, pieces: &Pieces, address: Value, length: Value) -> Vec<(i32, Type)> {
    let parts = overlapped(&builder.function, pieces, address, 0, builder.function.as_constant(length).unwrap_or(0));
    parts.into_iter().flatten().map(|(at, piece)| (at as i32, piece.ty)).collect()
}

fn bits_type(ty: Type) -> Type {
    Type::integer(ty.bytes().into()).unwrap_or(ty)
}

fn reinterpret(builder: &mut Builder, value: Value, to: Type) -> Value {
    if builder.ty(value) == to { value } else { builder.convert(UnaryOp::Bitcast, value, to) }
}

/// The bytes of `value`, moved up by `distance` (or down, if that is negative), in an integer of type `to`.
fn shifted(builder: &mut Builder, value: Value, distance: i64, to: Type) -> Value {
    let bits = reinterpret(builder, value, bits_type(builder.ty(value)));
    let bits = if distance < 0 { builder.binary_imm(BinaryOp::LShr, bits, -distance * 8) } else { bits };
    let bits = builder.resize(bits, to, false);
    if distance > 0 { builder.binary_imm(BinaryOp::Shl, bits, distance * 8) } else { bits }
}

fn read(builder: &mut Builder, pieces: &Pieces, address: Value, offset: i32, ty: Type) -> Value {
    let Some(parts) = overlapped(&builder.function, pieces, address, offset, ty.bytes().into()) else {
        return builder.load(ty, address, offset);
    };
    let mut bits = builder.int(bits_type(ty), 0);
    for (distance, piece) in parts {
        let value = builder.load(piece.ty, piece.slot, 0);
        let part = shifted(builder, value, distance, bits_type(ty));
        bits = builder.or(bits, part);
    }
    reinterpret(builder, bits, ty)
}

fn write(builder: &mut Builder, pieces: &Pieces, address: Value, offset: i32, value: Value) {
    let ty = builder.ty(value);
    let Some(parts) = overlapped(&builder.function, pieces, address, offset, ty.bytes().into()) else {
        return builder.store(address, offset, value);
    };
    for (distance, piece) in parts {
        let piece_bits = bits_type(piece.ty);
        let mut bits = shifted(builder, value, -distance, piece_bits);
        // Only a copy between slots that are cut differently can fill part of a piece.
        let written = if distance < 0 { ty.mask() << (-distance * 8) } else { ty.mask() >> (distance * 8) };
        if !written & piece_bits.mask() != 0 {
            let old = builder.load(piece.ty, piece.slot, 0);
            let old = reinterpret(builder, old, piece_bits);
            let kept = builder.binary_imm(BinaryOp::And, old, !written as i64);
            bits = builder.or(kept, bits);
        }
        let new = reinterpret(builder, bits, piece.ty);
        builder.store(piece.slot, 0, new);
    }
}
