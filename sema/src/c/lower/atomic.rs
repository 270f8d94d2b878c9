//! Atomic access to objects of any type.
//!
//! An object of 1, 2, 4 or 8 bytes is handled as an integer. Any other is copied under one program-wide spin lock.

use mycc_ir::{self as ir, AtomicOp, Condition, Op, Value};
use mycc_source::Name;

use super::function::Lowering;
use super::place::Place;
use crate::c::tree::ExprId;
use crate::c::types::{Integer, Precision, Type, TypeKind};

impl Lowering<'_> {
    /// The integer type that the processor can access atomically in place of `ty`.
    fn word(&self, ty: Type) -> Option<Type> {
        Integer::of_size(self.types.size(ty), false).filter(|integer| integer.size() <= 8).map(Integer::ty)
    }

    fn locked<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let symbol =
            self.emitter.named_symbol(Name::new("__mycc_atomic_lock"), ir::SymbolKind::Data, self.builder.span);
        let lock = &mut self.emitter.module.symbols[symbol];
        (lock.linkage, lock.definition) = (ir::Linkage::Common, ir::Definition::Data(ir::Data::zeroed(4, 4)));
        let (address, free, held) =
            (self.builder.address(symbol), self.builder.int(ir::Type::I32, 0), self.builder.int(ir::Type::I32, 1));
        let (spin, acquired) = (self.builder.new_block(), self.builder.new_block());
        self.builder.continue_in(spin);
        let was_held =
            self.builder.emit(Op::AtomicUpdate { op: AtomicOp::Exchange, address, value: held }, ir::Type::I32);
        self.builder.branch(was_held, spin, acquired);
        self.builder.switch_to(acquired);
        let result = work(self);
        self.builder.emit(Op::AtomicStore { address, value: free }, ir::Type::Void);
        result
    }

    fn read_copy(&mut self, address: Value, ty: Type) -> Value {
        let value = self.load_plainly(Place::new(address, ty));
        self.copy_of(value, ty)
    }

    pub fn atomic_load(&mut self, address: Value, ty: Type) -> Value {
        let Some(word) = self.word(ty) else { return self.locked(|this| this.read_copy(address, ty)) };
        let bits = self.builder.emit(Op::AtomicLoad(address), self.scalar_type(word));
        self.reinterpret(bits, word, ty)
    }

    pub fn atomic_store(&mut self, address: Value, value: Value, ty: Type) {
        let Some(word) = self.word(ty) else {
            return self.locked(|this| this.store_plainly(Place::new(address, ty), value));
        };
        let value = self.reinterpret(value, ty, word);
        self.builder.emit(Op::AtomicStore { address, value }, ir::Type::Void);
    }

    /// Gives the old value. For a type that is no word, the operation is an exchange.
    pub fn atomic_apply(&mut self, op: AtomicOp, address: Value, value: Value, ty: Type) -> Value {
        let Some(word) = self.word(ty) else {
            return self.locked(|this| {
                let old = this.read_copy(address, ty);
                this.store_plainly(Place::new(address, ty), value);
                old
            });
        };
        let value = self.reinterpret(value, ty, word);
        let old = self.builder.emit(Op::AtomicUpdate { op, address, value }, self.scalar_type(word));
        self.reinterpret(old, word, ty)
    }

    /// Gives the old value.
    pub fn compare_exchange(&mut self, address: Value, expected: Value, replacement: Value, ty: Type) -> Value {
        let Some(word) = self.word(ty) else {
            return self.locked(|this| {
                let old = this.read_copy(address, ty);
                let (same, replace, done) =
                    (this.identical(old, expected, ty), this.builder.new_block(), this.builder.new_block());
                this.builder.branch(same, replace, done);
                this.builder.switch_to(replace);
                this.store_plainly(Place::new(address, ty), replacement);
                this.builder.continue_in(done);
                old
            });
        };
        let (expected, replacement) = (self.reinterpret(expected, ty, word), self.reinterpret(replacement, ty, word));
        let old = self.builder.emit(Op::CompareExchange { address, expected, replacement }, self.scalar_type(word));
        self.reinterpret(old, word, ty)
    }

    /// An `I32`: whether two values have the same bytes.
    pub fn identical(&mut self, a: Value, b: Value, ty: Type) -> Value {
        if let Some(word) = self.word(ty) {
            let (a, b) = (self.reinterpret(a, ty, word), self.reinterpret(b, ty, word));
            return self.builder.compare(Condition::Eq, a, b);
        }
        let size =
            if self.types.kind(ty) == TypeKind::Floating(Precision::LongDouble) { 10 } else { self.types.size(ty) };
        let arguments = [self.spill(a, ty), self.spill(b, ty), self.builder.int(ir::Type::I64, size as i64)];
        let memcmp = self.emitter.named_symbol(Name::new("memcmp"), ir::SymbolKind::Function, self.builder.span);
        let memcmp = self.builder.address(memcmp);
        let order =
            self.builder.call(memcmp, ir::Signature::new(&[ir::Type::I64; 3], ir::Type::I32).into(), &arguments);
        self.builder.compare_imm(Condition::Eq, order, 0)
    }

    /// A compound assignment, tried again until no other thread has come between (C17 6.5.16.2p3).
    /// Gives the old value and the new.
    pub fn atomic_update(&mut self, place: Place, target: ExprId, value: ExprId) -> (Value, Value) {
        let (address, ty) = (self.address(place), place.ty.unqualified());
        let (again, done) = (self.builder.new_block(), self.builder.new_block());
        self.builder.continue_in(again);
        let old = self.atomic_load(address, ty);
        let new = self.with_bound(target, old, value);
        let found = self.compare_exchange(address, old, new, ty);
        let succeeded = self.identical(found, old, ty);
        self.builder.branch(succeeded, done, again);
        self.builder.switch_to(done);
        (old, new)
    }
}
