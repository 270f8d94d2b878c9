//! Decides whether a loop of one block has the shape that vectors need.

use mycc_source::IdVec;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::counter::{Counter, stepped};
use crate::analysis::memory::{Memory, Place};
use crate::analysis::{Cfg, Incoming};
use crate::{BinaryOp, BlockId, Condition, Function, Op, Type, UnaryOp, Value};

const LARGEST_BODY: usize = 100;
/// Pairs of accesses whose overlap is tested at run time.
const MOST_CONFLICTS: usize = 16;

pub struct Survey {
    pub counter: Counter,
    pub entry: Incoming,
    /// For each parameter of the loop.
    pub carried: Vec<Carried>,
    /// In the order of the loop.
    pub accesses: Vec<Access>,
    /// Indices of accesses that may overlap, one of them a store.
    pub conflicts: Vec<(usize, usize)>,
    /// Rounds done at once.
    pub width: u32,
}

#[derive(Clone, Copy)]
pub enum Carried {
    Stepped(i64),
    Reduced(Reduction),
}

/// A way of gathering integers in which order does not matter.
#[derive(Clone, Copy)]
pub enum Reduction {
    /// By `Add`, `Or` or `Xor`.
    Combine(BinaryOp),
    /// Keeps the old value while it stands in this condition to the new.
    Extreme(Condition),
}

pub struct Access {
    pub inst: Value,
    pub address: Value,
    pub offset: i32,
    pub ty: Type,
    /// The type's size, or 0 for a load from one place.
    pub stride: i64,
    pub may_wrap: bool,
}

impl Survey {
    pub fn of(
        function: &Function,
        cfg: &Cfg,
        homes: &IdVec<Value, BlockId>,
        memory: &Memory,
        header: BlockId,
    ) -> Option<Self> {
        let block = &function.blocks[header];
        let (counter, &[entry, _]) = (Counter::of(function, cfg, header)?, cfg.incoming(header)) else { return None };
        let towards_bound = match counter.condition {
            Condition::SLt | Condition::SLe | Condition::ULt | Condition::ULe => counter.step > 0,
            Condition::SGt | Condition::SGe | Condition::UGt | Condition::UGe => counter.step < 0,
            condition => condition == Condition::Ne && counter.step != 0,
        };
        if !towards_bound
            || counter.step.unsigned_abs() > 1 << 16
            || homes[counter.bound] == header
            || block.insts.len() > LARGEST_BODY
        {
            return None;
        }
        let carry = |(&param, &next): (&Value, &Value)| match stepped(function, next) {
            Some((source, step)) if source == param => Some(Carried::Stepped(step)),
            _ => reduction(function, counter, param, next).map(Carried::Reduced),
        };
        let carried: Vec<Carried> =
            block.params.iter().zip(&counter.back_edge.edge(function).args).map(carry).collect::<Option<_>>()?;
        let strides = strides(function, homes, header, &carried);
        let mut accesses = Vec::new();
        for &inst in block.insts.iter().filter(|&&inst| !function.op(inst).is_pure()) {
            let (Op::Load { address, offset, .. } | Op::Store { address, offset, .. }) = *function.op(inst) else {
                return None;
            };
            let ty = memory.access(function, inst)?.1;
            let (stride, may_wrap) = if homes[address] == header { *strides.get(&address)? } else { (0, false) };
            let is_load = function.ty(inst) != Type::Void;
            accesses.push((stride == ty.bytes().into() || (stride == 0 && is_load)).then_some(Access {
                inst,
                address,
                offset,
                ty,
                stride,
                may_wrap,
            })?);
        }
        // Over all rounds, an access is somewhere in its object.
        let whole = |access: &Access| Place { root: Some(access.inst), ..memory.place(function, access.address, 0, 1) };
        let conflict = |&(earlier, later): &(usize, usize)| {
            let pair = [&accesses[earlier], &accesses[later]];
            pair.iter().any(|access| function.ty(access.inst) == Type::Void)
                && memory.overlap(whole(pair[0]), whole(pair[1]))
        };
        let pairs = (0..accesses.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
        let conflicts: Vec<_> = pairs.filter(conflict).collect();
        let sums = block
            .params
            .iter()
            .zip(&carried)
            .filter(|(_, carried)| matches!(carried, Carried::Reduced(_)))
            .map(|(&param, _)| function.ty(param));
        let sizes =
            accesses.iter().filter(|access| access.stride != 0).map(|access| access.ty).chain(sums).map(Type::bytes);
        let (narrowest, widest) = (sizes.clone().min()?, sizes.max()?);
        // Two vectors a round at least, to halve the loop's own cost.
        let width = (16 / narrowest).max(32 / widest).min(16);
        (conflicts.len() <= MOST_CONFLICTS && width * widest <= 64).then_some(Self {
            counter,
            entry,
            carried,
            accesses,
            conflicts,
            width,
        })
    }
}

/// How much each value grows in a round, where that is constant, and whether it relies on a narrower one not wrapping.
fn strides(
    function: &Function,
    homes: &IdVec<Value, BlockId>,
    header: BlockId,
    carried: &[Carried],
) -> FxHashMap<Value, (i64, bool)> {
    let block = &function.blocks[header];
    let step = |(&param, carried): (&Value, &Carried)| {
        if let Carried::Stepped(step @ 0..=0xffff) = *carried { Some((param, (step, false))) } else { None }
    };
    let mut strides: FxHashMap<Value, (i64, bool)> = block.params.iter().zip(carried).filter_map(step).collect();
    for &inst in &block.insts {
        let of = |value: Value| if homes[value] == header { strides.get(&value).copied() } else { Some((0, false)) };
        let scaled = |value, factor: Option<u64>| {
            of(value)
                .zip(factor.filter(|&factor| factor <= 0xffff))
                .map(|((stride, wraps), factor)| (stride * factor as i64, wraps))
        };
        let stride = match *function.op(inst) {
            Op::Binary(BinaryOp::Add, left, right) => {
                of(left).zip(of(right)).map(|(left, right)| (left.0 + right.0, left.1 || right.1))
            }
            Op::Binary(BinaryOp::Sub, left, right) if homes[right] != header => of(left),
            Op::Binary(BinaryOp::Mul, left, right) => scaled(left, function.as_constant(right)),
            Op::Binary(BinaryOp::Shl, left, right) => {
                scaled(left, function.as_constant(right).filter(|&count| count < 8).map(|count| 1 << count))
            }
            Op::Unary(UnaryOp::Truncate, source) => of(source),
            Op::Unary(UnaryOp::SignExtend | UnaryOp::ZeroExtend, source) => {
                of(source).map(|(stride, _)| (stride, true))
            }
            _ => None,
        };
        strides.extend(stride.filter(|&(stride, _)| stride <= 0xffff).map(|stride| (inst, stride)));
    }
    strides
}

/// How `param` becomes `next`, if each lane can keep a total of its own and nothing else in the loop looks at it.
fn reduction(function: &Function, counter: Counter, param: Value, next: Value) -> Option<Reduction> {
    let block = &function.blocks[counter.header];
    let mut dependent = FxHashSet::from_iter([param]);
    for &inst in &block.insts {
        let mut depends = false;
        function.op(inst).for_each_operand(|operand| depends |= dependent.contains(&operand));
        dependent.extend(depends.then_some(inst));
    }
    let mut carried_uses = 0;
    let back_edge = counter.back_edge.edge(function);
    block
        .terminator
        .inputs()
        .iter()
        .chain(&back_edge.args)
        .for_each(|operand| carried_uses += usize::from(dependent.contains(operand)));
    if !function.ty(param).is_integer() || !dependent.contains(&next) || carried_uses != 1 {
        return None;
    }
    if let (&Op::Select(test, then, otherwise), 3) = (function.op(next), dependent.len())
        && let Op::Compare(condition, left, right) = *function.op(test)
        && dependent.contains(&test)
        && !matches!(condition, Condition::Eq | Condition::Ne)
    {
        let (condition, new) = if left == param { (condition, right) } else { (condition.swapped(), left) };
        let keeps = if (then, otherwise) == (param, new) {
            Some(condition)
        } else {
            condition.inverted().filter(|_| (then, otherwise) == (new, param))
        };
        return keeps.map(Reduction::Extreme);
    }
    let depends = |value: Value| dependent.contains(&value);
    let is_linear = |combine: BinaryOp| {
        block.insts.iter().filter(|&&inst| depends(inst)).all(|&inst| match *function.op(inst) {
            Op::Binary(op, left, right) if op == combine => depends(left) != depends(right),
            Op::Binary(BinaryOp::Sub, _, right) => combine == BinaryOp::Add && !depends(right),
            Op::Select(test, then, otherwise) => !depends(test) && depends(then) && depends(otherwise),
            _ => false,
        })
    };
    [BinaryOp::Add, BinaryOp::Or, BinaryOp::Xor].into_iter().find(|&op| is_linear(op)).map(Reduction::Combine)
}
