//! A function: blocks of instructions, each of which defines one value.

use std::sync::Arc;

use mycc_source::{IdVec, Span, define_id};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Call, Callee, Op, Signature, SymbolId, Type};

define_id!(
    /// An instruction and its result, a block parameter, or a constant.
    pub Value, "%"
);
define_id!(pub BlockId, "bb");
define_id!(pub SlotId, "$");

pub type Values = SmallVec<Value, 4>;

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub signature: Arc<Signature>,
    pub inlining: Inlining,
    pub slots: IdVec<SlotId, Slot>,
    /// The first is the entry: its parameters are the function's, and no edge leads to it.
    pub blocks: IdVec<BlockId, Block>,
    pub values: IdVec<Value, Inst>,
    /// Equal constants are one value, so comparing ids compares them.
    floating: FxHashMap<(Op, Type), Value>,
}

crate::spelled! {
    #[derive(Default)]
    Inlining {
        #[default]
        Default "default",
        Hinted "inline",
        Always "always_inline",
        Never "noinline",
    }
}

/// Memory that lasts for one call of the function. Its contents start undefined.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub size: u64,
    pub align: u32,
    /// The number by which debugging information knows it.
    pub variable: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub params: Values,
    pub insts: Vec<Value>,
    pub terminator: Terminator,
    /// Where the terminator comes from.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: BlockId,
    pub args: Values,
}

impl From<BlockId> for Edge {
    fn from(target: BlockId) -> Self {
        Self { target, args: Values::new() }
    }
}

/// Values from `first` to `last`, read as unsigned, take the switch's edge number `edge`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    pub first: u64,
    pub last: u64,
    pub edge: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the condition, an integer, is not zero.
    Branch {
        condition: Value,
        edges: [Edge; 2],
    },
    /// On an integer up to `I64`. Cases are sorted and disjoint; edge 0 is the default.
    Switch {
        value: Value,
        cases: Vec<Case>,
        edges: Vec<Edge>,
    },
    Return(Values),
    Trap(Trap),
}

crate::spelled! {
    /// Both stop the program with an illegal instruction.
    Trap {
        /// The program promised not to come here.
        Unreachable "unreachable",
        Requested "trap",
    }
}

impl Default for Terminator {
    fn default() -> Self {
        Self::Trap(Trap::Unreachable)
    }
}

impl Terminator {
    #[inline]
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch { edges, .. } => edges,
            Self::Switch { edges, .. } => edges,
            Self::Return(_) | Self::Trap(_) => &[],
        }
    }

    #[inline]
    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch { edges, .. } => edges,
            Self::Switch { edges, .. } => edges,
            Self::Return(_) | Self::Trap(_) => &mut [],
        }
    }

    /// The edge that a branch or switch takes when its input has these bits.
    pub fn edge_for(&self, bits: u64) -> Option<&Edge> {
        match self {
            Self::Branch { edges, .. } => Some(&edges[usize::from(bits == 0)]),
            Self::Switch { cases, edges, .. } => {
                let case = cases.get(cases.partition_point(|case| case.last < bits)).filter(|case| case.first <= bits);
                Some(&edges[case.map_or(0, |case| case.edge as usize)])
            }
            _ => None,
        }
    }

    /// The operands that are not arguments of an edge.
    #[inline]
    pub fn inputs(&self) -> &[Value] {
        match self {
            Self::Branch { condition: value, .. } | Self::Switch { value, .. } => std::slice::from_ref(value),
            Self::Return(values) => values,
            Self::Jump(_) | Self::Trap(_) => &[],
        }
    }

    #[inline]
    pub fn inputs_mut(&mut self) -> &mut [Value] {
        match self {
            Self::Branch { condition: value, .. } | Self::Switch { value, .. } => std::slice::from_mut(value),
            Self::Return(values) => values,
            Self::Jump(_) | Self::Trap(_) => &mut [],
        }
    }

    #[inline]
    pub fn for_each_operand(&self, visit: impl FnMut(Value)) {
        self.inputs().iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied().for_each(visit);
    }

    #[inline]
    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        self.inputs_mut().iter_mut().for_each(|input| *input = map(*input));
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = map(*arg));
    }
}

impl Function {
    pub const ENTRY: BlockId = BlockId(0);

    /// A function with an empty entry block that has the signature's parameters.
    pub fn new(signature: Arc<Signature>) -> Self {
        let mut function = Self {
            signature: signature.clone(),
            inlining: Inlining::Default,
            slots: IdVec::new(),
            blocks: IdVec::new(),
            values: IdVec::new(),
            floating: FxHashMap::default(),
        };
        let entry = function.add_block();
        for ty in signature.argument_types() {
            function.add_param(entry, ty);
        }
        function
    }

    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block::default())
    }

    pub fn add_param(&mut self, block: BlockId, ty: Type) -> Value {
        let param = self.add_value(Op::Param, ty, Span::NONE);
        self.blocks[block].params.push(param);
        param
    }

    /// A new value, which the caller puts in a block.
    #[inline]
    pub fn add_value(&mut self, op: Op, ty: Type, span: Span) -> Value {
        self.values.push(Inst { op, ty, span })
    }

    /// The one value for a constant or a fixed address.
    pub fn floating(&mut self, op: Op, ty: Type) -> Value {
        let values = &mut self.values;
        *self
            .floating
            .entry((op, ty))
            .or_insert_with_key(|(op, _)| values.push(Inst { op: op.clone(), ty, span: Span::NONE }))
    }

    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.floating(Op::Const(bits & ty.mask()), ty)
    }

    #[inline]
    pub fn op(&self, value: Value) -> &Op {
        &self.values[value].op
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        if let Op::Const(bits) = *self.op(value) { Some(bits) } else { None }
    }

    /// Whether a pure instruction can raise a floating-point exception, and so must not run unless the program runs it.
    pub fn may_raise_float_exception(&self, inst: Value) -> bool {
        use crate::UnaryOp::*;
        match *self.op(inst) {
            Op::Binary(op, ..) => op.is_float(),
            Op::Compare(condition, ..) => condition.is_float(),
            Op::Unary(SignedToFloat | UnsignedToFloat, operand) => self.ty(operand).bytes() >= self.ty(inst).bytes(),
            Op::Unary(op, _) => matches!(op, FSqrt | FloatConvert | FloatToSigned | FloatToUnsigned),
            _ => false,
        }
    }

    /// The symbol that a direct call names.
    pub fn direct_callee(&self, call: &Call) -> Option<SymbolId> {
        let Callee::Value(callee) = call.callee else { return None };
        if let Op::Address(symbol, 0) = *self.op(callee) { Some(symbol) } else { None }
    }

    /// Every instruction that is in a block.
    pub fn insts(&self) -> impl Iterator<Item = Value> {
        self.blocks.values().flat_map(|block| &block.insts).copied()
    }

    /// Visits every operand of every instruction and terminator, with the place that uses it.
    pub fn for_each_use(&self, mut visit: impl FnMut(Value, Span)) {
        for block in self.blocks.values() {
            for &inst in &block.insts {
                self.op(inst).for_each_operand(|operand| visit(operand, self.values[inst].span));
            }
            block.terminator.for_each_operand(|operand| visit(operand, block.span));
        }
    }

    /// Visits every use of a symbol, with the place that uses it.
    pub fn for_each_symbol(&self, mut visit: impl FnMut(SymbolId, Span)) {
        self.for_each_use(|operand, span| {
            if let Op::Address(symbol, _) | Op::ThreadLocal(symbol) = *self.op(operand) {
                visit(symbol, span);
            }
        });
    }

    /// For a lowered function that moves its stack pointer: the largest alignment that its stack arguments need.
    pub fn get_dynamic_stack_alignment(&self) -> Option<u32> {
        let get_alignment = |inst| if let Op::StackMove { align, .. } = *self.op(inst) { Some(align) } else { None };
        self.insts().filter_map(get_alignment).max()
    }

    pub fn calls(&self) -> impl Iterator<Item = (Value, &Call)> {
        self.insts().filter_map(|inst| if let Op::Call(call) = self.op(inst) { Some((inst, &**call)) } else { None })
    }

    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        for block in self.blocks.values_mut() {
            for &inst in &block.insts {
                self.values[inst].op.map_operands(&mut map);
            }
            block.terminator.map_operands(&mut map);
        }
    }

    /// Renumbers the symbols that the function refers to.
    pub fn map_symbols(&mut self, map: impl Fn(SymbolId) -> SymbolId) {
        for inst in self.values.values_mut() {
            if let Op::Address(symbol, _) | Op::ThreadLocal(symbol) = &mut inst.op {
                *symbol = map(*symbol);
            }
        }
        let known = std::mem::take(&mut self.floating);
        self.floating = known.into_iter().map(|((_, ty), value)| ((self.op(value).clone(), ty), value)).collect();
    }
}
