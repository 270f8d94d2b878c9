//! Folds constants, applies algebra, shares common subexpressions and settles branches, in one walk down the dominator
//! tree. Each integer carries a [`Range`], narrowed by the branches that lead to its use.

mod accesses;
mod arithmetic;
mod comparisons;
mod conversions;

use mycc_source::{IdVec, Span};
use rustc_hash::FxHashMap;

use crate::analysis::counter::{Counter, stepped};
use crate::analysis::range::Range;
use crate::analysis::{Cfg, Dominators};
use crate::edit::Replacements;
use crate::{BinaryOp, BlockId, Condition, Function, Op, Optimiser, Terminator, Type, UnaryOp, Value};

/// Gives the loops whose counters are proven never to wrap. Leaves dead code and unreachable blocks behind.
pub fn simplify(function: &mut Function, optimiser: &Optimiser) -> Vec<BlockId> {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let mut simplifier = Simplifier {
        optimiser,
        dominators: &dominators,
        ranges: IdVec::filled(None, function.values.len()),
        arriving: FxHashMap::default(),
        narrowed: Vec::new(),
        known: FxHashMap::with_capacity_and_hasher(function.values.len() / 4, Default::default()),
        replacements: Replacements::default(),
        is_reached: IdVec::filled(false, function.blocks.len()),
        bounded_loops: Vec::new(),
        block: Function::ENTRY,
        span: Span::NONE,
        depth: 0,
        function,
    };
    simplifier.is_reached[Function::ENTRY] = true;
    for &block in &dominators.preorder {
        // A cycle with two ways in may be entered from a block that comes later.
        let is_entered_later =
            |source: BlockId| cfg.position(source) > cfg.position(block) && !dominators.dominates(block, source);
        if simplifier.is_reached[block] || cfg.incoming(block).iter().any(|edge| is_entered_later(edge.block)) {
            simplifier.enter(block, &cfg);
            simplifier.visit(block);
        }
    }
    simplifier.replacements.apply(simplifier.function);
    simplifier.bounded_loops
}

struct Simplifier<'a> {
    optimiser: &'a Optimiser,
    dominators: &'a Dominators,
    function: &'a mut Function,
    ranges: IdVec<Value, Option<Range>>,
    /// For each block parameter, the ranges that the edges so far bring.
    arriving: FxHashMap<Value, Range>,
    /// Ranges to restore on leaving the blocks that each block dominates.
    narrowed: Vec<(BlockId, Value, Option<Range>)>,
    /// Pure operations already computed, and the block from which on each is valid.
    known: FxHashMap<(Op, Type), (Value, BlockId)>,
    replacements: Replacements,
    is_reached: IdVec<BlockId, bool>,
    bounded_loops: Vec<BlockId>,
    block: BlockId,
    span: Span,
    /// How deep rules are nested, which a long chain of operations must not carry into the stack.
    depth: u32,
}

impl Simplifier<'_> {
    fn enter(&mut self, block: BlockId, cfg: &Cfg) {
        self.block = block;
        while let Some((_, value, range)) =
            self.narrowed.pop_if(|(owner, ..)| !self.dominators.dominates(*owner, block))
        {
            self.ranges[value] = range;
        }
        if cfg.has_retreating_edge(block) {
            return self.bound_counter(block, cfg);
        }
        for &param in &self.function.blocks[block].params {
            self.ranges[param] = self.arriving.remove(&param);
        }
        if let [only] = *cfg.incoming(block)
            && let Terminator::Branch { condition, .. } = self.function.blocks[only.block].terminator
        {
            self.assume(condition, only.index == 0);
        }
    }

    /// A counter lies between its start and its bound, provided that one more step cannot wrap.
    fn bound_counter(&mut self, header: BlockId, cfg: &Cfg) {
        let Some(counter) = Counter::of(self.function, cfg, header) else { return };
        let (Some(&start), ty) = (self.arriving.get(&counter.param), self.ty(counter.param)) else { return };
        let bound = self.range(self.replacements.resolve(counter.bound));
        let later = match counter.condition {
            Condition::Ne if counter.step == 1 && start.max < bound.min && bound.min == bound.max => {
                Range::full(ty).given(ty, Condition::SLt, bound)
            }
            Condition::Ne if counter.step == -1 && start.min > bound.max && bound.min == bound.max => {
                Range::full(ty).given(ty, Condition::SGt, bound)
            }
            condition => Range::full(ty).given(ty, condition, bound),
        };
        let (min, max) = if counter.step > 0 {
            (start.min, start.max.max(later.max))
        } else {
            (start.min.min(later.min), start.max)
        };
        let range = Range::between(ty, min.into(), max.into());
        if range.can_add(ty, counter.step) {
            self.ranges[counter.param] = Some(range);
            self.bounded_loops.push(header);
        }
    }

    /// Learns from having taken one side of a branch.
    fn assume(&mut self, test: Value, holds: bool) {
        let ty = self.ty(test);
        self.narrow(
            test,
            self.range(test).given(ty, if holds { Condition::Ne } else { Condition::Eq }, Range::exactly(ty, 0)),
        );
        match *self.function.op(test) {
            Op::Compare(condition, left, right) if !condition.is_float() => {
                let Some(inverse) = condition.inverted() else { return };
                let (ty, outcome) = (self.ty(left), self.constant(Type::I32, u64::from(!holds)));
                self.known.insert((Op::Compare(inverse, left, right), Type::I32), (outcome, self.block));
                let condition = if holds { condition } else { inverse };
                let (left_range, right_range) = (self.range(left), self.range(right));
                self.narrow(left, left_range.given(ty, condition, right_range));
                self.narrow(right, right_range.given(ty, condition.swapped(), left_range));
            }
            _ => {}
        }
    }

    /// Also narrows what `value` was made from, where that can be undone exactly.
    fn narrow(&mut self, mut value: Value, mut range: Range) {
        while !self.function.op(value).is_floating() && range != self.range(value) {
            self.ranges.resize(self.function.values.len(), None);
            self.narrowed.push((self.block, value, self.ranges[value].replace(range)));
            let (source, shift) = match (self.function.op(value), stepped(self.function, value)) {
                (_, Some((source, step))) => (source, i128::from(step)),
                (&Op::Unary(UnaryOp::SignExtend | UnaryOp::ZeroExtend, source), _) => (source, 0),
                _ => return,
            };
            let ty = self.ty(source);
            let undone = Range::between(ty, i128::from(range.min) - shift, i128::from(range.max) - shift);
            (value, range) = (source, self.range(source).intersection(ty, undone));
        }
    }

    fn visit(&mut self, block: BlockId) {
        let room = Vec::with_capacity(self.function.blocks[block].insts.len());
        for inst in std::mem::replace(&mut self.function.blocks[block].insts, room) {
            let (ty, mut op) = (self.ty(inst), std::mem::replace(&mut self.function.values[inst].op, Op::Param));
            self.span = self.function.values[inst].span;
            op.map_operands(|operand| self.operand(operand));
            let replacement = if op.is_pure() { self.equivalent(&op, ty) } else { self.simplify_access(&mut op, ty) };
            self.function.values[inst].op = op;
            match replacement {
                Some(value) => self.replacements.insert(inst, value),
                None => self.place(inst),
            }
        }
        self.span = self.function.blocks[block].span;
        let mut terminator = std::mem::take(&mut self.function.blocks[block].terminator);
        terminator.map_operands(|operand| self.operand(operand));
        self.simplify_terminator(&mut terminator);
        for (index, edge) in terminator.edges().iter().enumerate() {
            self.is_reached[edge.target] = true;
            for (&param, &arg) in self.function.blocks[edge.target].params.iter().zip(&edge.args) {
                let range = self.range_on_edge(arg, &terminator, index);
                self.arriving.entry(param).and_modify(|known| *known = known.union(range)).or_insert(range);
            }
        }
        self.function.blocks[block].terminator = terminator;
    }

    fn range_on_edge(&self, arg: Value, terminator: &Terminator, edge: usize) -> Range {
        match *terminator {
            Terminator::Branch { condition, .. } => self.range_given(arg, condition, edge == 0),
            _ => self.range(arg),
        }
    }

    /// The range of `value` when `test` is known to hold or to fail.
    fn range_given(&self, value: Value, test: Value, holds: bool) -> Range {
        let Op::Compare(condition, left, right) = *self.function.op(test) else { return self.range(value) };
        match if holds { Some(condition) } else { condition.inverted() } {
            Some(condition) if value == left => self.range(value).given(self.ty(value), condition, self.range(right)),
            Some(condition) if value == right => {
                self.range(value).given(self.ty(value), condition.swapped(), self.range(left))
            }
            _ => self.range(value),
        }
    }

    /// What an operand stands for here: a constant, if its range has come down to one number.
    fn operand(&mut self, operand: Value) -> Value {
        let value = self.replacements.resolve(operand);
        match self.ranges.get(value) {
            Some(&Some(range)) if range.min == range.max && self.ty(value).is_integer() => {
                self.constant(self.ty(value), range.min as u64)
            }
            _ => value,
        }
    }

    /// A value that already exists, or is cheaper, and equals the pure operation.
    fn equivalent(&mut self, op: &Op, ty: Type) -> Option<Value> {
        const DEEPEST: u32 = 24;
        let has_vectors = ty.is_vector();
        self.depth += 1;
        let rewritten = match *op {
            _ if has_vectors || self.depth > DEEPEST => None,
            Op::Unary(op, operand) if !self.ty(operand).is_vector() => self.simplify_unary(op, operand, ty),
            Op::Binary(op, left, right) => self.simplify_binary(op, left, right),
            Op::Compare(condition, left, right) => self.simplify_compare(condition, left, right),
            Op::Select(condition, then, otherwise) => self.simplify_select(condition, then, otherwise),
            _ => None,
        };
        self.depth -= 1;
        let mirrored = || match *op {
            Op::Binary(op, left, right) if op.is_commutative() => Some(Op::Binary(op, right, left)),
            Op::Compare(condition, left, right) => Some(Op::Compare(condition.swapped(), right, left)),
            _ => None,
        };
        rewritten.or_else(|| self.look_up(op.clone(), ty)).or_else(|| self.look_up(mirrored()?, ty))
    }

    fn look_up(&self, op: Op, ty: Type) -> Option<Value> {
        self.known
            .get(&(op, ty))
            .filter(|&&(_, home)| self.dominators.dominates(home, self.block))
            .map(|&(value, _)| value)
    }

    /// Keeps an instruction, at the end of the current block.
    fn place(&mut self, inst: Value) {
        self.function.blocks[self.block].insts.push(inst);
        let (op, ty) = (self.function.op(inst), self.ty(inst));
        if op.is_pure() {
            self.known.insert((op.clone(), ty), (inst, self.block));
        }
        let range = match *op {
            _ if !ty.is_integer() => return,
            Op::Unary(op, operand) => Range::unary(op, self.ty(operand), ty, self.range(operand)),
            Op::Binary(op, left, right) => Range::binary(op, ty, self.range(left), self.range(right)),
            Op::Compare(..) => Range::between(ty, 0, 1),
            Op::Select(test, then, otherwise) => {
                self.range_given(then, test, true).union(self.range_given(otherwise, test, false))
            }
            _ => return,
        };
        self.ranges.resize(self.function.values.len(), None);
        self.ranges[inst] = Some(range);
    }

    /// A value for a pure operation, itself simplified.
    fn make(&mut self, op: Op, ty: Type) -> Value {
        let value = self.equivalent(&op, ty).unwrap_or_else(|| {
            let inst = self.function.add_value(op, ty, self.span);
            self.place(inst);
            inst
        });
        self.operand(value)
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        self.make(Op::Binary(op, left, right), self.ty(left))
    }

    fn binary_imm(&mut self, op: BinaryOp, left: Value, right: u64) -> Value {
        let right = self.constant(self.ty(left), right);
        self.binary(op, left, right)
    }

    fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.function.constant(ty, bits)
    }

    fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    fn range(&self, value: Value) -> Range {
        match self.function.as_constant(value) {
            Some(bits) => Range::exactly(self.ty(value), bits),
            None => self.ranges.get(value).copied().flatten().unwrap_or_else(|| Range::full(self.ty(value))),
        }
    }

    /// The two sides of `value op constant`.
    fn with_constant(&self, value: Value, wanted: BinaryOp) -> Option<(Value, u64)> {
        match *self.function.op(value) {
            Op::Binary(op, left, right) if op == wanted => Some((left, self.function.as_constant(right)?)),
            _ => None,
        }
    }
}
