//! Which accesses to memory can touch the same bytes.
//!
//! An address that is a symbol's or a slot's, plus anything, stays inside that object. Types play no part: a program
//! that reads a `float` as an `int` gets what it stored.

use mycc_source::IdVec;
use rustc_hash::FxHashSet;

use super::Cfg;
use super::program::Writes;
use crate::{BinaryOp, Call, Callee, Effects, Function, Op, Optimiser, Passed, SlotId, SymbolId, Type, UnaryOp, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Symbol(SymbolId),
    Slot(SlotId),
}

/// The object that each value points into, where that is certain.
pub struct Origins(IdVec<Value, Option<Object>>);

impl Origins {
    /// Starts by trusting the first edge into each block, and goes round again while a later edge disagrees.
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let fixed = |op: &Op| match *op {
            Op::Address(symbol, _) => Some(Object::Symbol(symbol)),
            Op::Slot(slot, _) => Some(Object::Slot(slot)),
            _ => None,
        };
        let mut of: IdVec<Value, Option<Object>> = function.values.values().map(|inst| fixed(&inst.op)).collect();
        let mut is_first_round = true;
        loop {
            for &id in &cfg.order {
                let block = &function.blocks[id];
                if let Some(first) = cfg.incoming(id).first().filter(|_| is_first_round) {
                    block.params.iter().zip(&first.edge(function).args).for_each(|(&param, &arg)| of[param] = of[arg]);
                }
                for &inst in block.insts.iter().filter(|&&inst| function.ty(inst) == Type::ADDRESS) {
                    of[inst] = match *function.op(inst) {
                        Op::Binary(BinaryOp::Add, left, right) => of[left].xor(of[right]),
                        Op::Binary(BinaryOp::Sub, left, right) => of[left].filter(|_| is_number(function.op(right))),
                        Op::Select(_, then, otherwise) => of[then].filter(|_| of[then] == of[otherwise]),
                        _ => None,
                    };
                }
            }
            let mut is_settled = true;
            for edge in cfg.order.iter().flat_map(|&block| function.blocks[block].terminator.edges()) {
                for (&param, &arg) in function.blocks[edge.target].params.iter().zip(&edge.args) {
                    if of[param].is_some() && of[param] != of[arg] {
                        (of[param], is_settled) = (None, false);
                    }
                }
            }
            if is_settled {
                return Self(of);
            }
            is_first_round = false;
        }
    }

    pub fn of(&self, value: Value) -> Option<Object> {
        self.0[value]
    }

    /// Visits each object whose address goes where this analysis cannot follow it.
    pub fn for_each_escape(&self, function: &Function, cfg: &Cfg, mut visit: impl FnMut(Object, Escape)) {
        let mut note = |operand: Value, kept: Option<Object>, escape| {
            self.of(operand)
                .filter(|&object| Some(object) != kept)
                .into_iter()
                .for_each(|object| visit(object, escape));
        };
        for block in cfg.order.iter().map(|&block| &function.blocks[block]) {
            for &inst in &block.insts {
                match *function.op(inst) {
                    Op::Load { .. } | Op::Compare(..) => {}
                    Op::Store { value, .. } | Op::Copy { length: value, .. } | Op::Fill { length: value, .. } => {
                        note(value, None, Escape::Lasting)
                    }
                    Op::Binary(BinaryOp::Sub, left, right) if self.of(left) == self.of(right) => {}
                    Op::Call(ref call) => {
                        if let (Callee::Value(callee), None) = (call.callee, function.direct_callee(call)) {
                            note(callee, None, Escape::Lasting);
                        }
                        let passed = call
                            .signature
                            .aggregate_result()
                            .and(call.signature.results.first())
                            .into_iter()
                            .chain(&call.signature.params);
                        for (&arg, passed) in call.args.iter().zip(passed) {
                            note(
                                arg,
                                None,
                                if let Passed::Aggregate(_) = passed { Escape::ForOneCall } else { Escape::Lasting },
                            );
                        }
                    }
                    ref op => op.for_each_operand(|operand| note(operand, self.of(inst), Escape::Lasting)),
                }
            }
            block.terminator.inputs().iter().for_each(|&input| note(input, None, Escape::Lasting));
            for edge in block.terminator.edges() {
                let carried = edge.args.iter().zip(&function.blocks[edge.target].params);
                carried.for_each(|(&arg, &param)| note(arg, self.of(param), Escape::Lasting));
            }
        }
    }
}

/// Whether the result is surely no address. One address less another is a distance, and points into neither.
fn is_number(op: &Op) -> bool {
    use {BinaryOp::*, UnaryOp::*};
    matches!(op, Op::Const(_) | Op::Unary(SignExtend | ZeroExtend, _) | Op::Binary(Mul | Shl | LShr | AShr, ..))
}

#[derive(Clone, Copy)]
pub enum Escape {
    Lasting,
    /// As an aggregate argument or result.
    ForOneCall,
}

/// Some bytes of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub object: Option<Object>,
    /// What `offset` is from: this value, or else the start of the object.
    pub root: Option<Value>,
    pub offset: i64,
    pub size: u64,
}

const UNKNOWN_SIZE: u64 = 1 << 60;

/// What an instruction may write.
#[derive(Clone, Copy)]
pub enum Write<'a> {
    Nothing,
    At(Place),
    /// Whatever has escaped.
    Shared,
    Function(&'a Writes),
    /// Whatever another function or thread can reach.
    Anything,
}

pub struct Memory<'a> {
    optimiser: &'a Optimiser,
    origins: Origins,
    /// Passes can lose track, within the function, even of a symbol whose address never leaves it.
    lost: FxHashSet<Object>,
}

impl<'a> Memory<'a> {
    pub fn new(optimiser: &'a Optimiser, function: &Function, cfg: &Cfg) -> Self {
        let origins = Origins::new(function, cfg);
        let mut lost = FxHashSet::default();
        origins.for_each_escape(function, cfg, |object, _| _ = lost.insert(object));
        Self { optimiser, origins, lost }
    }

    pub fn place(&self, function: &Function, address: Value, offset: i32, size: u64) -> Place {
        let (object, root, start) = match *function.op(address) {
            Op::Address(symbol, start) => (Some(Object::Symbol(symbol)), None, start),
            Op::Slot(slot, start) => (Some(Object::Slot(slot)), None, start),
            _ => (self.origins.0.get(address).copied().flatten(), Some(address), 0),
        };
        Place { object, root, offset: start.wrapping_add(offset.into()), size }
    }

    /// The place and type of a load or store that is not volatile.
    pub fn access(&self, function: &Function, inst: Value) -> Option<(Place, Type)> {
        let (address, offset, ty) = match *function.op(inst) {
            Op::Load { address, offset, volatile: false } => (address, offset, function.ty(inst)),
            Op::Store { address, offset, value, volatile: false } => (address, offset, function.ty(value)),
            _ => return None,
        };
        Some((self.place(function, address, offset, ty.bytes().into()), ty))
    }

    pub fn block(&self, function: &Function, address: Value, length: Value) -> Place {
        self.place(
            function,
            address,
            0,
            function.as_constant(length).map_or(UNKNOWN_SIZE, |length| length.min(UNKNOWN_SIZE)),
        )
    }

    pub fn write(&self, function: &Function, inst: Value) -> Write<'a> {
        match *function.op(inst) {
            Op::Store { address, offset, value, .. } => {
                Write::At(self.place(function, address, offset, function.ty(value).bytes().into()))
            }
            Op::Copy { to, length, .. } | Op::Fill { to, length, .. } => Write::At(self.block(function, to, length)),
            Op::Load { .. } | Op::SecondResult(_) | Op::StackSave | Op::Alloca { .. } => Write::Nothing,
            Op::VaStart(_) | Op::VaArg(_) | Op::VaArgAggregate { .. } | Op::StackRestore(_) => Write::Shared,
            Op::Call(ref call) => {
                match (declared_effects(self.optimiser, function, call), function.direct_callee(call)) {
                    (Effects::Any, callee) => callee
                        .and_then(|callee| self.optimiser.facts().writes(callee))
                        .map_or(Write::Anything, Write::Function),
                    (Effects::None | Effects::ReadOnly, _) if call.signature.aggregate_result().is_none() => {
                        Write::Nothing
                    }
                    _ => Write::Shared,
                }
            }
            ref op if op.is_pure() => Write::Nothing,
            _ => Write::Anything,
        }
    }

    pub fn changes(&self, write: Write, place: Place) -> bool {
        let symbol = if let Some(Object::Symbol(symbol)) = place.object { Some(symbol) } else { None };
        let facts = self.optimiser.facts();
        match write {
            Write::Nothing => false,
            _ if symbol.is_some_and(|symbol| facts.is_constant(symbol)) => false,
            Write::At(written) => self.overlap(written, place),
            Write::Shared => !self.is_private(place.object),
            Write::Function(writes) if self.is_private(place.object) => {
                symbol.is_some_and(|symbol| facts.includes(writes, symbol))
            }
            Write::Function(writes) => writes.shared,
            Write::Anything => symbol.is_some() || !self.is_private(place.object),
        }
    }

    pub fn overlap(&self, one: Place, other: Place) -> bool {
        if one.root == other.root && (one.root.is_some() || one.object == other.object) {
            let distance = other.offset.wrapping_sub(one.offset);
            return distance.unsigned_abs() < if distance >= 0 { one.size } else { other.size };
        }
        match (one.object, other.object) {
            (Some(Object::Symbol(one)), Some(Object::Symbol(other))) => {
                let facts = self.optimiser.facts();
                one == other || (facts.may_have_other_names(one) && facts.may_have_other_names(other))
            }
            (Some(one), Some(other)) => one == other,
            (one, other) => {
                one.or(other).is_none_or(|object| self.lost.contains(&object)) || !self.is_private(one.or(other))
            }
        }
    }

    /// Whether no other function can have the object's address.
    fn is_private(&self, object: Option<Object>) -> bool {
        match object {
            Some(slot @ Object::Slot(_)) => !self.lost.contains(&slot),
            Some(Object::Symbol(symbol)) => self.optimiser.facts().is_private(symbol),
            None => false,
        }
    }

    /// Whether a load from there can never fault.
    pub fn is_readable(&self, function: &Function, place: Place) -> bool {
        let size = match place.object {
            Some(Object::Slot(slot)) => Some(function.slots[slot].size),
            Some(Object::Symbol(symbol)) => self.optimiser.module.symbols[symbol].data().map(|data| data.size),
            None => None,
        };
        place.root.is_none() && size.is_some_and(|size| place.offset >= 0 && place.offset as u64 + place.size <= size)
    }
}

/// What the callee promises. A promise means nothing for a function whose body is in view: that is analysed instead.
pub fn declared_effects(optimiser: &Optimiser, function: &Function, call: &Call) -> Effects {
    match (call.callee, function.direct_callee(call).map(|callee| &optimiser.module.symbols[callee])) {
        (Callee::Helper(helper), _) => helper.effects(),
        (_, Some(symbol)) if !symbol.is_defined() => symbol.effects,
        _ => Effects::Any,
    }
}
