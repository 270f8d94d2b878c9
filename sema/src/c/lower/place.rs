//! Where objects are, and how to read and write them.

use mycc_ir::{self as ir, BinaryOp, Op, Value};

use super::function::Lowering;
use crate::c::tree::{ExprId, ExprKind};
use crate::c::types::{ATOMIC, BitField, Type, VOLATILE};

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub base: Value,
    pub offset: i32,
    pub ty: Type,
    pub bits: Option<BitField>,
}

impl Place {
    pub fn new(base: Value, ty: Type) -> Self {
        Self { base, offset: 0, ty, bits: None }
    }
}

/// Splits a number of bytes into powers of two, each with its offset.
fn pieces(bytes: u8) -> impl Iterator<Item = (i32, ir::Type)> {
    let sizes = [16, 8, 4, 2, 1].into_iter().filter(move |size| bytes & size != 0);
    sizes.filter_map(move |size| Some((i32::from(bytes & !(2 * size - 1)), ir::Type::integer(size.into())?)))
}

impl Lowering<'_> {
    pub fn place(&mut self, mut expr: ExprId) -> Place {
        let ty = self.ty(expr);
        let bits = if let ExprKind::Member { bits, .. } = self.body.exprs[expr].kind { bits } else { None };
        let mut offset = 0_u64;
        while let ExprKind::Member { base, offset: more, .. } = self.body.exprs[expr].kind {
            (expr, offset) = (base, offset + more);
        }
        let node = &self.body.exprs[expr];
        let base = match node.kind {
            ExprKind::Local(id) => {
                let slot = self.local_address(id);
                if self.types.is_variable(node.ty) { self.builder.load(ir::Type::ADDRESS, slot, 0) } else { slot }
            }
            ExprKind::Global(id) => {
                let symbol = self.emitter.symbol(id, self.types, self.globals);
                match self.globals[id].thread_local {
                    true => self.builder.emit(Op::ThreadLocal(symbol), ir::Type::ADDRESS),
                    false => self.builder.address(symbol),
                }
            }
            ExprKind::String(ref bytes) => {
                let symbol = self.emitter.string(bytes, self.types.alignment(node.ty), node.span);
                self.builder.address(symbol)
            }
            ExprKind::Deref(pointer) => self.value(pointer),
            ExprKind::Literal(local, ref initializer) => self.initialize(local, initializer, true),
            _ => self.value(expr),
        };
        match offset < 1 << 30 {
            true => Place { base, offset: offset as i32, ty, bits },
            false => Place { base: self.builder.offset(base, offset as i64), offset: 0, ty, bits },
        }
    }

    pub fn address(&mut self, place: Place) -> Value {
        self.builder.offset(place.base, place.offset.into())
    }

    fn load_piece(&mut self, place: Place, offset: i32, ty: ir::Type) -> Value {
        self.builder
            .emit(Op::Load { address: place.base, offset: place.offset + offset, volatile: place.ty.has(VOLATILE) }, ty)
    }

    fn store_piece(&mut self, place: Place, offset: i32, value: Value) {
        let (address, offset, volatile) = (place.base, place.offset + offset, place.ty.has(VOLATILE));
        self.builder.emit(Op::Store { address, offset, value, volatile }, ir::Type::Void);
    }

    pub fn load(&mut self, place: Place) -> Value {
        if place.ty.has(ATOMIC) {
            let address = self.address(place);
            return self.atomic_load(address, place.ty);
        }
        self.load_plainly(place)
    }

    pub fn load_plainly(&mut self, place: Place) -> Value {
        match (place.bits, self.scalar_type(place.ty)) {
            _ if self.types.is_in_memory(place.ty) => self.address(place),
            (_, ir::Type::Void) => place.base,
            (None, ty) => self.load_piece(place, 0, ty),
            (Some(field), ty) => {
                let unit = self.load_unit(place, field);
                let value = self.extract(unit, field, place.ty);
                self.builder.resize(value, ty, self.types.is_signed(place.ty))
            }
        }
    }

    pub fn store(&mut self, place: Place, value: Value) {
        if place.ty.has(ATOMIC) {
            let address = self.address(place);
            return self.atomic_store(address, value, place.ty);
        }
        self.store_plainly(place, value);
    }

    pub fn store_plainly(&mut self, place: Place, value: Value) {
        match place.bits {
            _ if self.types.is_in_memory(place.ty) => {
                let to = self.address(place);
                self.builder.copy(to, value, self.types.size(place.ty));
            }
            None => self.store_piece(place, 0, value),
            Some(field) => {
                let unit = self.load_unit(place, field);
                let ty = self.builder.ty(unit);
                let mask = (u128::MAX >> (128 - field.width)) << field.shift;
                let (mask, others) = (self.builder.bits(ty, mask), self.builder.bits(ty, !mask));
                let value = self.builder.resize(value, ty, false);
                let value = self.shift(BinaryOp::Shl, value, field.shift.into());
                let (value, kept) = (self.builder.and(value, mask), self.builder.and(unit, others));
                let unit = self.builder.or(kept, value);
                for (offset, ty) in pieces(field.bytes) {
                    let piece = self.shift(BinaryOp::LShr, unit, offset as u32 * 8);
                    let piece = self.builder.resize(piece, ty, false);
                    self.store_piece(place, offset, piece);
                }
            }
        }
    }

    /// The value that a place holds once `value` has been stored there.
    pub fn stored_value(&mut self, place: Place, value: Value) -> Value {
        match place.bits {
            Some(field) => self.extract(value, BitField { shift: 0, ..field }, place.ty),
            None if self.types.is_in_memory(place.ty) && !place.ty.has(ATOMIC) => self.address(place),
            None => value,
        }
    }

    /// The bytes that hold a bit-field, as one integer of at least 32 bits.
    fn load_unit(&mut self, place: Place, field: BitField) -> Value {
        let ty = ir::Type::integer(field.bytes.next_power_of_two().max(4).into()).unwrap_or(ir::Type::I128);
        let mut unit = None;
        for (offset, piece) in pieces(field.bytes) {
            let piece = self.load_piece(place, offset, piece);
            let piece = self.builder.resize(piece, ty, false);
            let piece = self.shift(BinaryOp::Shl, piece, offset as u32 * 8);
            unit = Some(unit.map_or(piece, |unit| self.builder.or(unit, piece)));
        }
        unit.unwrap_or_else(|| self.builder.bits(ty, 0))
    }

    /// A field of an integer, extended to that integer's width as `ty` says.
    pub fn extract(&mut self, unit: Value, BitField { shift, width, .. }: BitField, ty: Type) -> Value {
        let (bits, shift, width) = (self.builder.ty(unit).bits(), u32::from(shift), u32::from(width));
        if self.types.is_signed(ty) {
            let top = self.shift(BinaryOp::Shl, unit, bits - shift - width);
            return self.shift(BinaryOp::AShr, top, bits - width);
        }
        let (low, mask) = (
            self.shift(BinaryOp::LShr, unit, shift),
            self.builder.bits(self.builder.ty(unit), u128::MAX >> (128 - width)),
        );
        self.builder.and(low, mask)
    }

    fn shift(&mut self, op: BinaryOp, value: Value, count: u32) -> Value {
        if count == 0 { value } else { self.builder.binary_imm(op, value, count.into()) }
    }

    pub fn temporary(&mut self, ty: Type) -> Value {
        self.builder.temporary(self.types.size(ty), self.types.alignment(ty))
    }

    /// A copy of a value that lives in memory; any other value as it is.
    pub fn copy_of(&mut self, value: Value, ty: Type) -> Value {
        if !self.types.is_in_memory(ty) {
            return value;
        }
        self.spill(value, ty)
    }

    /// The address of a new temporary that holds the value.
    pub fn spill(&mut self, value: Value, ty: Type) -> Value {
        let temporary = self.temporary(ty);
        self.store_plainly(Place::new(temporary, ty.unqualified()), value);
        temporary
    }

    /// The value of an expression, safe from later stores to the object that it came from.
    pub fn snapshot(&mut self, expr: ExprId) -> Value {
        let value = self.value(expr);
        match self.body.exprs[expr].kind {
            ExprKind::Call(..) | ExprKind::Compose(_) | ExprKind::String(_) => value,
            _ => self.copy_of(value, self.ty(expr)),
        }
    }
}
