//! Checks the invariants that every pass and engine relies on.

use mycc_source::{Diagnostic, IdVec, Span};
use rustc_hash::FxHashSet;

use crate::analysis::{Cfg, Dominators};
use crate::{
    BinaryOp, BlockId, Callee, Definition, Function, Linkage, Module, Op, Passed, Shape, ShapeKind, Signature, Symbol,
    SymbolKind, Terminator, Type, UnaryOp, Value,
};

/// No object or frame may be larger, which keeps offsets from overflowing.
const LARGEST_OBJECT: u64 = 1 << 46;

/// The first broken invariant of each symbol that has one.
pub fn verify(module: &Module) -> Vec<Diagnostic> {
    let mut names = FxHashSet::default();
    let mut errors = Vec::new();
    for symbol in module.symbols.values() {
        let unique = require(names.insert(symbol.name), symbol.span, "two symbols have this name");
        if let Err((span, problem)) = unique.and_then(|()| verify_symbol(module, symbol)) {
            errors.push(Diagnostic::error(span, format!("invalid IR in `{}`: {problem}", symbol.name)));
        }
    }
    for hook in module.constructors.iter().chain(&module.destructors) {
        let symbol = &module.symbols[hook.function];
        if symbol.kind != SymbolKind::Function {
            errors.push(Diagnostic::error(symbol.span, format!("invalid IR: `{}` is not a function", symbol.name)));
        }
    }
    errors
}

type Checked = Result<(), (Span, String)>;

fn require(holds: bool, span: Span, problem: &str) -> Checked {
    holds.ok_or_else(|| (span, problem.to_owned()))
}

fn verify_symbol(module: &Module, symbol: &Symbol) -> Checked {
    let span = symbol.span;
    let is_function = symbol.kind == SymbolKind::Function;
    let can_be_common = symbol.kind == SymbolKind::Data && symbol.data().is_some_and(|data| data.is_zeroed());
    require(symbol.linkage != Linkage::Common || can_be_common, span, "only zeroed data can be common")?;
    match &symbol.definition {
        Definition::External => require(symbol.linkage != Linkage::Local, span, "a local symbol needs a definition"),
        Definition::Alias(target) => {
            let target = &module.symbols[module.resolve_alias(*target)];
            let is_real = target.function().is_some() || target.data().is_some();
            require(is_real && target.kind == symbol.kind, span, "an alias needs a defined symbol of its own kind")
        }
        Definition::Function(function) => {
            require(is_function, span, "data has a function's body")?;
            verify_function(module, function)
                .map_err(|(place, problem)| (if place.is_none() { span } else { place }, problem))
        }
        Definition::Data(data) => {
            require(!is_function, span, "a function has data for its body")?;
            require(data.align.is_power_of_two(), span, "the alignment is not a power of two")?;
            require(data.size <= LARGEST_OBJECT, span, "the data is too large")?;
            require(data.bytes.len() as u64 <= data.size, span, "there are more bytes than the size allows")?;
            data.relocations.iter().try_for_each(|pointer| {
                require(pointer.offset.saturating_add(8) <= data.size, span, "a pointer lies outside the data")?;
                let kind = module.symbols[pointer.symbol].kind;
                require(kind != SymbolKind::ThreadLocal, span, "a thread-local has no fixed address")
            })
        }
    }
}

pub(crate) fn verify_function(module: &Module, function: &Function) -> Checked {
    let none = Span::NONE;
    require(!function.blocks.is_empty(), none, "the function has no blocks")?;
    verify_signature(&function.signature, none)?;
    let params = function.blocks[Function::ENTRY].params.iter().map(|&param| function.ty(param));
    require(params.eq(function.signature.argument_types()), none, "the entry's parameters differ from the signature")?;
    for slot in function.slots.values() {
        require(
            slot.align.is_power_of_two() && slot.size <= LARGEST_OBJECT,
            none,
            "a slot has a bad size or alignment",
        )?;
    }
    let cfg = Cfg::new(function);
    require(cfg.incoming(Function::ENTRY).is_empty(), none, "an edge leads to the entry")?;
    let mut verifier = Verifier {
        module,
        function,
        dominators: Dominators::new(&cfg),
        homes: IdVec::filled(None, function.values.len()),
    };
    // In this order a definition is met before every use that it dominates.
    for &id in &cfg.order {
        let block = &function.blocks[id];
        for &param in &block.params {
            require(function.ty(param) != Type::Void, block.span, "a parameter has no type")?;
            verifier.define(param, id)?;
        }
        for &value in &block.insts {
            let inst = &function.values[value];
            let mut operands = Ok(());
            inst.op.for_each_operand(|operand| {
                operands = operands.clone().and_then(|()| verifier.operand(operand, id, inst.span))
            });
            operands?;
            if !verifier.is_well_typed(&inst.op, inst.ty) {
                return Err((
                    inst.span,
                    format!("the types do not fit `{}`", crate::text::describe(module, function, value)),
                ));
            }
            match &inst.op {
                Op::Call(call) => verify_signature(&call.signature, inst.span)?,
                Op::VaArgAggregate { shape, .. } => verify_shape(shape, inst.span)?,
                _ => {}
            }
            verifier.define(value, id)?;
        }
        verifier.terminator(id)?;
    }
    Ok(())
}

fn verify_signature(signature: &Signature, span: Span) -> Checked {
    require(
        signature.variadic.is_none_or(|named| named as usize <= signature.params.len()),
        span,
        "too few parameters",
    )?;
    if let Some(problem) = signature.past_limits() {
        return Err((span, problem.to_owned()));
    }
    signature.params.iter().chain(&signature.results).try_for_each(|passed| match passed {
        Passed::Scalar(ty) | Passed::StackWord(ty) => {
            require(ty.bytes() >= 4, span, "a scalar that crosses a call is narrower than i32")
        }
        Passed::Aggregate(shape) => verify_shape(shape, span),
        Passed::StackBlock(_) | Passed::UpperHalf => Ok(()),
    })
}

fn verify_shape(shape: &Shape, span: Span) -> Checked {
    // An array of length 0 still lists an element.
    let limit = if shape.kind == ShapeKind::Array && shape.size == 0 { LARGEST_OBJECT } else { shape.size };
    let inside = shape.fields.iter().all(|(offset, field)| field.get_size().saturating_add((*offset).into()) <= limit);
    require(inside && shape.align.is_power_of_two() && shape.size <= LARGEST_OBJECT, span, "a shape is impossible")?;
    shape.fields.iter().filter_map(|(_, field)| field.as_aggregate()).try_for_each(|inner| verify_shape(inner, span))
}

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
    dominators: Dominators,
    homes: IdVec<Value, Option<BlockId>>,
}

impl Verifier<'_> {
    fn define(&mut self, value: Value, block: BlockId) -> Checked {
        require(
            self.homes[value].replace(block).is_none(),
            self.function.values[value].span,
            "a value is defined twice",
        )
    }

    fn operand(&self, value: Value, block: BlockId, span: Span) -> Checked {
        let ty = self.function.ty(value);
        match *self.function.op(value) {
            Op::Const(_) => require(ty != Type::Void && !ty.is_wide(), span, "a constant has an impossible type"),
            Op::Slot(slot, _) => require(self.function.slots.get(slot).is_some(), span, "a slot is not declared"),
            Op::Address(symbol, _) => require(
                self.module.symbols[symbol].kind != SymbolKind::ThreadLocal,
                span,
                "a thread-local has no fixed address",
            ),
            _ => {
                let is_defined = self.homes[value].is_some_and(|home| self.dominators.dominates(home, block));
                require(is_defined, span, "a value is used where it may not have been defined")?;
                require(ty != Type::Void, span, "an instruction without a result is used as a value")
            }
        }
    }

    fn is_well_typed(&self, op: &Op, ty: Type) -> bool {
        let of = |value: Value| self.function.ty(value);
        let words = |values: &[Value]| values.iter().all(|&value| of(value) == Type::I64);
        let atomic = |ty: Type| ty.is_integer() && !ty.is_wide();
        let void = ty == Type::Void;
        match *op {
            Op::Param | Op::Const(_) | Op::Address(..) | Op::Slot(..) => false,
            Op::ThreadLocal(symbol) => ty == Type::I64 && self.module.symbols[symbol].kind == SymbolKind::ThreadLocal,
            Op::Pair(low, high) if ty.is_vector() => {
                of(low) == of(high) && of(low).lane().bytes() == ty.lane().bytes() * 2
            }
            Op::Pair(low, high) => ty.is_wide() && words(&[low, high]),
            Op::Unary(op, operand) => unary_fits(op, of(operand), ty),
            Op::Binary(op, left, right) => {
                let fits = match op {
                    BinaryOp::SMulHigh | BinaryOp::UMulHigh => ty == Type::I64,
                    _ if op.is_float() => ty.lane().is_float(),
                    _ => ty.lane().is_integer(),
                };
                fits && of(left) == ty && of(right) == if op.is_shift() { ty.lane() } else { ty }
            }
            Op::Compare(condition, left, right) => {
                let operand = of(left);
                let fits = if operand.is_vector() { ty.is_vector() } else { ty == Type::I32 };
                fits && operand == of(right) && operand.lane().is_float() == condition.is_float()
            }
            Op::Select(condition, then, otherwise) => {
                of(condition).lane().is_integer() && of(then) == ty && of(otherwise) == ty
            }
            Op::Load { address, .. } => !void && words(&[address]),
            Op::Store { address, .. } => void && words(&[address]),
            Op::Copy { to, from, length } => void && words(&[to, from, length]),
            Op::Fill { to, byte, length } => void && words(&[to, length]) && of(byte) == Type::I8,
            Op::AtomicLoad(address) => atomic(ty) && words(&[address]),
            Op::AtomicStore { address, value } => void && atomic(of(value)) && words(&[address]),
            Op::AtomicUpdate { address, value, .. } => atomic(ty) && of(value) == ty && words(&[address]),
            Op::CompareExchange { address, expected, replacement } => {
                atomic(ty) && of(expected) == ty && of(replacement) == ty && words(&[address])
            }
            Op::Fence | Op::Barrier => void,
            Op::Call(ref call) => {
                let callee_fits = match call.callee {
                    Callee::Value(callee) => words(&[callee]),
                    Callee::Helper(helper) => call.signature.params.len() == helper.signature().params.len(),
                };
                let args = call.args.iter().map(|&arg| of(arg));
                callee_fits && ty == call.signature.result_type() && args.eq(call.signature.argument_types())
            }
            Op::SecondResult(call) => {
                matches!(self.function.op(call), Op::Call(call) if call.signature.results.get(1).map(Passed::value_type) == Some(ty))
            }
            Op::VaStart(list) => void && words(&[list]) && self.function.signature.variadic.is_some(),
            Op::VaArg(list) => !void && words(&[list]),
            Op::VaArgAggregate { list, to, .. } => void && words(&[list, to]),
            Op::StackArguments | Op::StackSave => ty == Type::I64,
            Op::Alloca { size, align } => ty == Type::I64 && words(&[size]) && align.is_power_of_two(),
            Op::StackRestore(mark) | Op::StackMove { top: mark, .. } => void && words(&[mark]),
        }
    }

    fn terminator(&self, id: BlockId) -> Checked {
        let function = self.function;
        let (terminator, span) = (&function.blocks[id].terminator, function.blocks[id].span);
        let mut operands = Ok(());
        terminator
            .for_each_operand(|operand| operands = operands.clone().and_then(|()| self.operand(operand, id, span)));
        operands?;
        let types = |values: &[Value]| values.iter().map(|&value| function.ty(value)).collect::<Vec<_>>();
        for edge in terminator.edges() {
            let fits = types(&edge.args) == types(&function.blocks[edge.target].params);
            require(fits, span, "an edge's arguments differ from its target's parameters")?;
        }
        match terminator {
            Terminator::Jump(_) | Terminator::Trap(_) => Ok(()),
            Terminator::Branch { condition, .. } => {
                require(function.ty(*condition).is_integer(), span, "a condition is not an integer")
            }
            Terminator::Switch { value, cases, edges } => {
                let ty = function.ty(*value);
                require(ty.is_integer() && !ty.is_wide(), span, "a switch needs an integer up to i64")?;
                let valid = cases.iter().all(|case| {
                    case.first <= case.last && case.last <= ty.mask() && (case.edge as usize) < edges.len()
                });
                require(
                    valid && cases.is_sorted_by(|one, next| one.last < next.first),
                    span,
                    "a switch's cases overlap or are out of order",
                )
            }
            Terminator::Return(values) => {
                let scalars =
                    function.signature.results.iter().filter(|result| !matches!(result, Passed::Aggregate(_)));
                require(scalars.map(Passed::value_type).eq(types(values)), span, "a return differs from the signature")
            }
        }
    }
}

fn unary_fits(op: UnaryOp, from: Type, to: Type) -> bool {
    use UnaryOp::*;
    let integers = from.is_integer() && to.is_integer();
    match op {
        Neg | Not | Clz | Ctz | Popcount | ByteSwap => from == to && to.lane().is_integer(),
        FNeg | FAbs | FSqrt => from == to && to.lane().is_float(),
        ZeroExtend | SignExtend if to.is_vector() => from.is_vector() && from.lane().bytes() * 2 == to.lane().bytes(),
        High if to.is_vector() => from == to,
        ZeroExtend | SignExtend => integers && from.bytes() < to.bytes(),
        Truncate => integers && from.bytes() > to.bytes(),
        FloatConvert => from.is_float() && to.is_float() && from != to,
        SignedToFloat | UnsignedToFloat => from.lane().is_integer() && from.bytes() >= 4 && to.lane().is_float(),
        FloatToSigned | FloatToUnsigned => from.is_float() && to.is_integer() && to.bytes() >= 4,
        Bitcast => from.bytes() == to.bytes() && from != to,
        High => from == Type::I128 && to == Type::I64,
        Splat => from.vector() == Some(to),
    }
}
