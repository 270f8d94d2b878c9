//! Runs simple loops several rounds at a time in 128-bit vectors.
//!
//! The vector loop goes in front of the original, behind run-time tests of the count and of overlap, and always leaves
//! it at least the last round. So nothing after the loop changes. Sums of floats are never reordered.

mod lanes;
mod survey;

use mycc_source::IdVec;
use rustc_hash::FxHashMap;

use self::lanes::Lanes;
use self::survey::{Access, Carried, Survey};
use crate::analysis::memory::Memory;
use crate::analysis::{Cfg, defining_blocks};
use crate::edit::{add_preheaders, with_builder};
use crate::{BinaryOp, BlockId, Builder, Condition, Edge, Function, Op, Optimiser, Type, Value};

/// Tells whether it vectorised any. Leaves unreachable blocks behind.
pub fn vectorise_loops(function: &mut Function, optimiser: &Optimiser) -> bool {
    let loops_on_itself = |function: &Function, block: BlockId| {
        function.blocks[block].terminator.edges().iter().any(|edge| edge.target == block)
    };
    let headers: Vec<BlockId> = function.blocks.ids().filter(|&block| loops_on_itself(function, block)).collect();
    if headers.is_empty() {
        return false;
    }
    add_preheaders(function);
    let cfg = Cfg::new(function);
    let memory = Memory::new(optimiser, function, &cfg);
    let homes = defining_blocks(function);
    let surveys: Vec<Survey> =
        headers.into_iter().filter_map(|header| Survey::of(function, &cfg, &homes, &memory, header)).collect();
    with_builder(function, |builder| {
        surveys.iter().fold(false, |any, survey| vectorise(builder, survey, &homes).is_some() | any)
    })
}

/// Builds in new blocks, and links them in only if all went well.
fn vectorise(builder: &mut Builder, survey: &Survey, homes: &IdVec<Value, BlockId>) -> Option<()> {
    let header = survey.counter.header;
    let starts = survey.entry.edge(&builder.function).args.clone();
    let [test, prepare, body, finish] = [(); 4].map(|()| builder.new_block());
    builder.span = builder.function.blocks[header].span;
    builder.switch_to(test);
    let (rounds, mut is_safe) = vector_rounds(builder, survey, starts[survey.counter.index]);
    let zero = builder.int(Type::I64, 0);
    let mut first = Round::new(builder, survey, homes, &starts, zero);
    let mut after = Round::new(builder, survey, homes, &starts, rounds);
    let mut spans = Vec::new();
    for access in &survey.accesses {
        let start = first.address(builder, access);
        let length = builder.binary_imm(BinaryOp::Mul, rounds, access.stride);
        let end = builder.add(start, length);
        // An `int` index might wrap on the way.
        let true_end = if access.may_wrap { after.address(builder, access) } else { end };
        is_safe.push(builder.compare(Condition::Eq, end, true_end));
        spans.push((start, builder.offset(end, access.ty.bytes().into())));
    }
    for &(earlier, later) in &survey.conflicts {
        is_safe.push(keeps_order(
            builder,
            survey,
            [earlier, later].map(|index| (&survey.accesses[index], spans[index])),
        ));
    }
    let all_safe = is_safe.into_iter().reduce(|one, other| builder.and(one, other))?;
    builder.branch(all_safe, prepare, Edge { target: header, args: starts.clone() });

    let round = builder.block_param(body, Type::I64);
    let mut lanes = Lanes::new(builder, survey, homes, &starts, [prepare, body]);
    builder.switch_to(body);
    for (access, &(start, _)) in survey.accesses.iter().zip(&spans) {
        builder.span = builder.function.values[access.inst].span;
        let distance = builder.binary_imm(BinaryOp::Mul, round, access.stride);
        let address = builder.add(start, distance);
        lanes.access(builder, access, address)?;
    }
    let (initial, next, totals) = lanes.finish(builder)?;
    let next_round = builder.binary_imm(BinaryOp::Add, round, survey.width.into());
    let more = builder.compare(Condition::ULt, next_round, rounds);
    builder.branch(more, Edge { target: body, args: [next_round].into_iter().chain(next).collect() }, finish);
    builder.switch_to(prepare);
    builder.jump_with(body, &[&[zero], &initial[..]].concat());

    builder.switch_to(finish);
    let params = builder.function.blocks[header].params.clone();
    let resumed = |((param, carried), start): ((&Value, &Carried), Value)| match carried {
        Carried::Stepped(_) => after.value(builder, *param),
        Carried::Reduced(reduction) => lanes::reduce(builder, *reduction, start, &totals[param]),
    };
    let args: Vec<Value> = params.iter().zip(&survey.carried).zip(starts).map(resumed).collect();
    builder.jump_with(header, &args);
    *survey.entry.edge_mut(&mut builder.function) = Edge::from(test);
    Some(())
}

/// How many rounds the vectors take: whole vectors of those that are sure not to be the last. And what that relies on.
fn vector_rounds(builder: &mut Builder, survey: &Survey, start: Value) -> (Value, Vec<Value>) {
    let counter = &survey.counter;
    let (low, high) = if counter.step > 0 { (start, counter.bound) } else { (counter.bound, start) };
    let below = if counter.condition.is_signed() { Condition::SLt } else { Condition::ULt };
    let is_ahead = builder.compare(below, low, high);
    let distance = builder.sub(high, low);
    let distance = builder.resize(distance, Type::I64, false);
    let inside = builder.binary_imm(BinaryOp::Sub, distance, 1);
    let rounds = builder.binary_imm(BinaryOp::UDiv, inside, counter.step.abs());
    let rounds = builder.binary_imm(BinaryOp::And, rounds, -i64::from(survey.width));
    // An upper limit keeps the lengths from overflowing.
    let fewer = builder.binary_imm(BinaryOp::Sub, rounds, 1);
    let is_enough = builder.compare_imm(Condition::ULt, fewer, 1 << 47);
    (rounds, vec![is_ahead, is_enough])
}

/// Whether doing a whole vector of the earlier access, and then of the later, gives what the rounds in turn would.
fn keeps_order(builder: &mut Builder, survey: &Survey, [earlier, later]: [(&Access, (Value, Value)); 2]) -> Value {
    let ((first, (start, end)), (second, (other_start, other_end))) = (earlier, later);
    if first.stride == second.stride {
        let lead = builder.sub(other_start, start);
        let lead = builder.binary_imm(BinaryOp::Sub, lead, 1);
        return builder.compare_imm(Condition::UGe, lead, first.stride * i64::from(survey.width) - 1);
    }
    let (is_below, is_above) =
        (builder.compare(Condition::ULe, end, other_start), builder.compare(Condition::ULe, other_end, start));
    builder.or(is_below, is_above)
}

/// The values of the loop's counters in one round, and of what is computed from them alone.
struct Round<'a> {
    header: BlockId,
    homes: &'a IdVec<Value, BlockId>,
    known: FxHashMap<Value, Value>,
}

impl<'a> Round<'a> {
    fn new(
        builder: &mut Builder,
        survey: &Survey,
        homes: &'a IdVec<Value, BlockId>,
        starts: &[Value],
        number: Value,
    ) -> Self {
        let mut known = FxHashMap::default();
        for (index, (carried, &start)) in survey.carried.iter().zip(starts).enumerate() {
            if let Carried::Stepped(step) = *carried {
                let distance = builder.binary_imm(BinaryOp::Mul, number, step);
                let distance = builder.resize(distance, builder.ty(start), true);
                known
                    .insert(builder.function.blocks[survey.counter.header].params[index], builder.add(start, distance));
            }
        }
        Self { header: survey.counter.header, homes, known }
    }

    fn value(&mut self, builder: &mut Builder, value: Value) -> Value {
        if self.homes.get(value) != Some(&self.header) {
            return value;
        } else if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let mut op: Op = builder.function.op(value).clone();
        op.map_operands(|operand| self.value(builder, operand));
        *self.known.entry(value).or_insert(builder.emit(op, builder.ty(value)))
    }

    fn address(&mut self, builder: &mut Builder, access: &Access) -> Value {
        let address = self.value(builder, access.address);
        builder.offset(address, access.offset.into())
    }
}
