//! Writes the vector form of a loop's values, each in the narrowest lanes that hold the bits its user needs.

use mycc_source::IdVec;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::survey::{Access, Carried, Reduction, Survey};
use crate::{BinaryOp, BlockId, Builder, Op, Type, UnaryOp, Value};

/// One value for all the rounds done at once: as many vectors as that takes.
pub type Parts = SmallVec<Value, 4>;

/// For each reduced parameter of the loop, what its lanes have gathered.
pub type Totals = FxHashMap<Value, Parts>;

const VECTOR_BYTES: u32 = 16;

pub struct Lanes<'a> {
    survey: &'a Survey,
    homes: &'a IdVec<Value, BlockId>,
    starts: &'a [Value],
    prepare: BlockId,
    body: BlockId,
    known: FxHashMap<(Value, Type), Parts>,
    /// For each vector parameter of the body: its first value, and its next if that is known yet.
    carried: Vec<(Value, Option<Value>)>,
}

impl<'a> Lanes<'a> {
    /// Code goes in the second block, and what is the same every round in the first.
    pub fn new(
        builder: &mut Builder,
        survey: &'a Survey,
        homes: &'a IdVec<Value, BlockId>,
        starts: &'a [Value],
        [prepare, body]: [BlockId; 2],
    ) -> Self {
        let mut lanes = Self { survey, homes, starts, prepare, body, known: FxHashMap::default(), carried: Vec::new() };
        for (index, param, reduction) in lanes.reductions(builder) {
            let ty = builder.ty(param);
            let seed = if let Reduction::Extreme(_) = reduction { starts[index] } else { builder.int(ty, 0) };
            let parts =
                lanes.splat(builder, seed, ty).into_iter().flatten().map(|first| lanes.carry(builder, first)).collect();
            lanes.known.insert((param, ty), parts);
        }
        lanes
    }

    fn reductions(&self, builder: &Builder) -> Vec<(usize, Value, Reduction)> {
        let params =
            builder.function.blocks[self.survey.counter.header].params.iter().zip(&self.survey.carried).enumerate();
        params
            .filter_map(
                |(index, (&param, carried))| {
                    if let Carried::Reduced(how) = *carried { Some((index, param, how)) } else { None }
                },
            )
            .collect()
    }

    fn carry(&mut self, builder: &mut Builder, first: Value) -> Value {
        self.carried.push((first, None));
        builder.block_param(self.body, builder.ty(first))
    }

    /// Gives the first and next values of the body's vector parameters, and each reduction's totals.
    pub fn finish(mut self, builder: &mut Builder) -> Option<(Vec<Value>, Vec<Value>, Totals)> {
        let mut totals = FxHashMap::default();
        let mut filled = 0;
        for (index, param, _) in self.reductions(builder) {
            let next = self.survey.counter.back_edge.edge(&builder.function).args[index];
            let parts = self.value(builder, next, builder.ty(param))?;
            self.carried[filled..].iter_mut().zip(&parts).for_each(|((_, next), &part)| *next = Some(part));
            filled += parts.len();
            totals.insert(param, parts);
        }
        let (first, next): (Vec<_>, Vec<_>) = self.carried.into_iter().unzip();
        Some((first, next.into_iter().collect::<Option<_>>()?, totals))
    }

    /// How many vectors a value takes in lanes of this type, if a whole number that is worth it.
    fn count(&self, lane: Type) -> Option<u32> {
        Some(self.survey.width * lane.bytes() / VECTOR_BYTES).filter(|count| (1..=4).contains(count))
    }

    pub fn access(&mut self, builder: &mut Builder, access: &Access, address: Value) -> Option<()> {
        let (vector, offsets) =
            (access.ty.vector()?, (0..self.count(access.ty)?).map(|part| (part * VECTOR_BYTES) as i32));
        if let Op::Store { value, .. } = *builder.function.op(access.inst) {
            let parts = self.value(builder, value, access.ty)?;
            offsets.zip(parts).for_each(|(offset, part)| builder.store(address, offset, part));
        } else if access.stride == 0 {
            let scalar = builder.load(access.ty, address, 0);
            let part = builder.convert(UnaryOp::Splat, scalar, vector);
            self.known.insert((access.inst, access.ty), offsets.map(|_| part).collect());
        } else {
            self.known.insert(
                (access.inst, access.ty),
                offsets.map(|offset| builder.load(vector, address, offset)).collect(),
            );
        }
        Some(())
    }

    fn before_loop<T>(&self, builder: &mut Builder, write: impl FnOnce(&mut Builder) -> T) -> T {
        builder.switch_to(self.prepare);
        let result = write(builder);
        builder.switch_to(self.body);
        result
    }

    fn splat(&self, builder: &mut Builder, scalar: Value, lane: Type) -> Option<Parts> {
        let (vector, count) = (lane.vector()?, self.count(lane)?);
        let part = self.before_loop(builder, |builder| {
            let scalar = builder.resize(scalar, lane, false);
            builder.convert(UnaryOp::Splat, scalar, vector)
        });
        Some((0..count).map(|_| part).collect())
    }

    /// The low bits of `value` in lanes of type `lane`, which is its own type or a narrower integer.
    fn value(&mut self, builder: &mut Builder, value: Value, lane: Type) -> Option<Parts> {
        if let Some(known) = self.known.get(&(value, lane)) {
            return Some(known.clone());
        }
        let (own, vector) = (builder.ty(value), self.count(lane).and(lane.vector())?);
        let parts = match *builder.function.op(value) {
            _ if self.homes.get(value) != Some(&self.survey.counter.header) => self.splat(builder, value, lane)?,
            Op::Param => self.counter(builder, value, lane)?,
            Op::Load { .. } => {
                let whole = self.known.get(&(value, own))?.clone();
                resize(builder, whole, lane, UnaryOp::ZeroExtend)?
            }
            Op::Unary(op @ (UnaryOp::ZeroExtend | UnaryOp::SignExtend | UnaryOp::Truncate), source) => {
                let narrower = if builder.ty(source).bytes() < lane.bytes() { builder.ty(source) } else { lane };
                let parts = self.value(builder, source, narrower)?;
                resize(builder, parts, lane, op)?
            }
            Op::Unary(op @ (UnaryOp::Neg | UnaryOp::Not | UnaryOp::FNeg | UnaryOp::FAbs | UnaryOp::FSqrt), source) => {
                self.value(builder, source, lane)?.into_iter().map(|part| builder.unary(op, part)).collect()
            }
            Op::Unary(op @ UnaryOp::SignedToFloat, source) if (builder.ty(source), own) == (Type::I32, Type::F32) => {
                self.value(builder, source, Type::I32)?
                    .into_iter()
                    .map(|part| builder.convert(op, part, vector))
                    .collect()
            }
            Op::Binary(op, left, right) => self.binary(builder, op, left, right, lane)?,
            Op::Compare(..) => {
                self.mask(builder, value, lane)?.into_iter().map(|part| builder.unary(UnaryOp::Neg, part)).collect()
            }
            Op::Select(test, then, otherwise) => {
                let masks = self.mask(builder, test, Type::integer(lane.bytes().into())?)?;
                let arms = self.value(builder, then, lane)?.into_iter().zip(self.value(builder, otherwise, lane)?);
                masks
                    .into_iter()
                    .zip(arms)
                    .map(|(mask, (then, otherwise))| builder.select(mask, then, otherwise))
                    .collect()
            }
            _ => return None,
        };
        Some(self.known.entry((value, lane)).or_insert(parts).clone())
    }

    fn binary(&mut self, builder: &mut Builder, op: BinaryOp, left: Value, right: Value, lane: Type) -> Option<Parts> {
        let own = builder.ty(left);
        let count = builder.function.as_constant(right).map(|count| count as u32 % own.bits());
        // x86-64 can neither multiply nor shift bytes.
        let holding = |bits: u32| {
            Type::integer(bits.next_power_of_two().clamp(16, own.bits().max(16)) as u64 / 8)
                .filter(|ty| ty.bytes() <= own.bytes())
        };
        let working = match (op, count) {
            (BinaryOp::Add | BinaryOp::Sub | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, _) => lane,
            (BinaryOp::Mul, _) => holding(lane.bits()).filter(|&ty| ty != Type::I64)?,
            (BinaryOp::Shl, Some(count)) => holding(lane.bits().max(count + 1))?,
            (BinaryOp::LShr | BinaryOp::AShr, Some(count)) => holding(lane.bits() + count)?,
            (BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr, None)
                if self.homes.get(right) != Some(&self.survey.counter.header) =>
            {
                holding(own.bits())?
            }
            _ if op.is_float() => lane,
            _ => return None,
        };
        let lefts = self.value(builder, left, working)?;
        let rights = if op.is_shift() {
            let count = self.before_loop(builder, |builder| builder.resize(right, working, false));
            lefts.iter().map(|_| count).collect()
        } else {
            self.value(builder, right, working)?
        };
        let parts = lefts.into_iter().zip(rights).map(|(left, right)| builder.binary(op, left, right)).collect();
        resize(builder, parts, lane, UnaryOp::ZeroExtend)
    }

    /// All ones in each lane where the comparison holds.
    fn mask(&mut self, builder: &mut Builder, test: Value, lane: Type) -> Option<Parts> {
        let Op::Compare(condition, left, right) = *builder.function.op(test) else { return None };
        let compared = builder.ty(left);
        let mask_type = Type::integer(compared.bytes().into())?.vector()?;
        let sides = self.value(builder, left, compared)?.into_iter().zip(self.value(builder, right, compared)?);
        let masks = sides.map(|(left, right)| builder.emit(Op::Compare(condition, left, right), mask_type)).collect();
        resize(builder, masks, lane, UnaryOp::SignExtend)
    }

    /// A counter that is used as data: its first values are laid out in memory, and move on together.
    fn counter(&mut self, builder: &mut Builder, param: Value, lane: Type) -> Option<Parts> {
        let index =
            builder.function.blocks[self.survey.counter.header].params.iter().position(|&other| other == param)?;
        let Carried::Stepped(step) = self.survey.carried[index] else { return None };
        let (width, vector, count) = (self.survey.width, lane.vector()?, self.count(lane)?);
        let firsts: Parts = self.before_loop(builder, |builder| {
            let (table, start) = (
                builder.temporary((count * VECTOR_BYTES).into(), VECTOR_BYTES),
                builder.resize(self.starts[index], lane, false),
            );
            for round in 0..width {
                let value = builder.binary_imm(BinaryOp::Add, start, step.wrapping_mul(round.into()));
                builder.store(table, (round * lane.bytes()) as i32, value);
            }
            (0..count).map(|part| builder.load(vector, table, (part * VECTOR_BYTES) as i32)).collect()
        });
        let leap = builder.int(lane, step.wrapping_mul(width.into()));
        let leap = self.splat(builder, leap, lane)?[0];
        let carry = |first| {
            let current = self.carry(builder, first);
            self.carried.last_mut()?.1 = Some(builder.add(current, leap));
            Some(current)
        };
        firsts.into_iter().map(carry).collect()
    }
}

/// Halves or doubles the width of the lanes until it is `lane`'s.
fn resize(builder: &mut Builder, mut parts: Parts, lane: Type, extension: UnaryOp) -> Option<Parts> {
    loop {
        let bytes = u64::from(builder.ty(parts[0]).lane().bytes());
        parts = match bytes.cmp(&lane.bytes().into()) {
            std::cmp::Ordering::Equal => return Some(parts),
            std::cmp::Ordering::Less => {
                let wider = Type::integer(bytes * 2)?.vector()?;
                let halves: Parts = parts.iter().flat_map(|&part| [part, builder.unary(UnaryOp::High, part)]).collect();
                halves.into_iter().map(|half| builder.convert(extension, half, wider)).collect()
            }
            std::cmp::Ordering::Greater => {
                let narrower = Type::integer(bytes / 2)?.vector()?;
                parts
                    .chunks(2)
                    .map(|pair| Some(builder.emit(Op::Pair(pair[0], *pair.get(1)?), narrower)))
                    .collect::<Option<_>>()?
            }
        };
    }
}

/// Gathers every lane of `parts` into `total`.
pub fn reduce(builder: &mut Builder, reduction: Reduction, mut total: Value, parts: &Parts) -> Value {
    let gather = |builder: &mut Builder, old: Value, new: Value| match reduction {
        Reduction::Combine(op) => builder.binary(op, old, new),
        Reduction::Extreme(condition) => {
            let ty = builder.ty(old);
            let keeps = builder.emit(Op::Compare(condition, old, new), if ty.is_vector() { ty } else { Type::I32 });
            builder.select(keeps, old, new)
        }
    };
    let vector = parts[1..].iter().fold(parts[0], |old, &new| gather(builder, old, new));
    let (table, lane) = (builder.temporary(VECTOR_BYTES.into(), VECTOR_BYTES), builder.ty(total));
    builder.store(table, 0, vector);
    for offset in (0..VECTOR_BYTES).step_by(lane.bytes() as usize) {
        let new = builder.load(lane, table, offset as i32);
        total = gather(builder, total, new);
    }
    total
}
