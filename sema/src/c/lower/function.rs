//! Lowers a function's parameters, statements and initialisers. Every variable gets a stack slot.

use std::sync::Arc;

use mycc_ir::{self as ir, BlockId, Builder, Op, Value};
use mycc_source::{Diagnostic, IdVec};
use rustc_hash::FxHashMap;

use super::place::Place;
use super::{Emitter, variable_alignment};
use crate::c::globals::{Global, Globals};
use crate::c::tree::{Body, ExprId, ExprKind, GuardId, Initializer, LabelId, LocalId, Statement, StatementKind, Store};
use crate::c::types::{Type, Types};

/// So few stores of a compound literal are all evaluated before any is made, as they may read its last value.
const MAX_BUFFERED_STORES: usize = 32;

pub(super) struct Lowering<'a> {
    pub emitter: &'a mut Emitter,
    pub types: &'a Types,
    pub globals: &'a Globals,
    pub body: &'a Body,
    pub builder: Builder,
    /// The values that [`ExprKind::Bound`] stands for, innermost last.
    pub bound: Vec<(ExprId, Value)>,
    pub depth: u32,
    /// What floating-point operations go through under `FENV_ACCESS`.
    pub volatile_slot: Option<Value>,
    result: Type,
    /// Each variable's address, once it has been needed.
    slots: IdVec<LocalId, Option<Value>>,
    /// Each label's block, once something has jumped to it.
    blocks: IdVec<LabelId, Option<BlockId>>,
    /// The block that every computed goto goes through.
    dispatch: Option<(BlockId, Value)>,
}

pub(super) fn lower(
    emitter: &mut Emitter,
    global: &Global,
    body: &Body,
    types: &Types,
    globals: &Globals,
) -> ir::Function {
    let (result, variadic) =
        types.as_function(global.ty).map_or((Type::VOID, false), |function| (function.result, function.variadic));
    // `void main` would otherwise exit with whatever was in a register.
    let result = if types.is_void(result) && global.name.as_str() == "main" { Type::INT } else { result };
    let passed = body.parameters.iter().map(|&(_, passed)| passed);
    let signature = super::call::signature(types, passed, result, variadic.then_some(body.parameters.len()));
    emitter.refuse_huge_arguments(&signature, global.span);
    let mut lowering = Lowering {
        emitter,
        types,
        globals,
        body,
        builder: Builder::new(Arc::new(signature)),
        bound: Vec::new(),
        depth: 0,
        volatile_slot: None,
        result,
        slots: IdVec::filled(None, body.locals.len()),
        blocks: IdVec::filled(None, body.labels.len()),
        dispatch: None,
    };
    lowering.builder.span = global.span;
    lowering.receive_parameters();
    lowering.statements(&body.statements);
    lowering.finish(global)
}

impl Lowering<'_> {
    fn receive_parameters(&mut self) {
        let first = usize::from(self.types.is_in_memory(self.result));
        for (index, &(local, passed)) in self.body.parameters.iter().enumerate() {
            let (ty, value) = (self.body.locals[local].ty, self.builder.param(first + index));
            if self.types.is_in_memory(ty) {
                let is_underaligned = self.types.alignment(ty) > self.types.get_natural_alignment(ty);
                let value = if is_underaligned { self.copy_of(value, ty) } else { value };
                self.slots[local] = Some(value);
                if self.emitter.describer.is_some() {
                    let pointer = self.builder.temporary(8, 8);
                    self.builder.mark_variable(pointer, Some(local.0));
                    self.builder.store(pointer, 0, value);
                }
            } else {
                let value = self.accept_scalar(value, passed);
                let (value, address) = (self.convert(value, passed, ty), self.local_address(local));
                self.store(Place::new(address, ty.unqualified()), value);
            }
        }
    }

    fn finish(mut self, global: &Global) -> ir::Function {
        let last = self.builder.current_block();
        self.builder.span = self.body.end;
        self.leave(None);
        if let Some((block, number)) = self.dispatch {
            let targets = self.body.labels.iter().filter(|(_, label)| label.address_taken);
            let cases: Vec<_> =
                targets.map(|(id, _)| (u64::from(id.0) + 1, u64::from(id.0) + 1, self.block(id))).collect();
            let nowhere = self.builder.new_block();
            self.builder.switch_to(block);
            self.builder.switch(number, cases, nowhere);
        }
        let mut function = self.builder.finish();
        let needs_value = !self.types.is_void(self.result) && global.name.as_str() != "main";
        if needs_value && last.is_some_and(|last| is_reachable(&function, last)) {
            let message = format!("`{}` can reach its end without returning a value", global.name);
            self.emitter.diagnostics.push(Diagnostic::warning(self.body.end, message));
        }
        function.inlining = global.properties.inlining.unwrap_or(if global.is_inline {
            ir::Inlining::Hinted
        } else {
            ir::Inlining::Default
        });
        function
    }

    /// The address of a variable's slot. For a variable-length array, the slot holds the array's address.
    pub fn local_address(&mut self, id: LocalId) -> Value {
        let local = &self.body.locals[id];
        *self.slots[id].get_or_insert_with(|| {
            let (size, align) = match self.types.is_variable(local.ty) {
                true => (8, 8),
                false => (self.types.size(local.ty), variable_alignment(self.types, local.ty).max(local.alignment)),
            };
            let slot = self.builder.temporary(size, align);
            self.builder.mark_variable(slot, self.emitter.describer.is_some().then_some(id.0));
            slot
        })
    }

    fn block(&mut self, label: LabelId) -> BlockId {
        *self.blocks[label].get_or_insert_with(|| self.builder.new_block())
    }

    pub fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            self.builder.span = statement.span;
            let is_live = self.builder.current_block().is_some() || self.body.has_nested_labels;
            match statement.kind {
                StatementKind::Label(label)
                    if self.blocks[label].is_some() || self.body.labels[label].backward || self.is_loop_top(label) =>
                {
                    let block = self.block(label);
                    self.builder.continue_in(block);
                }
                _ if is_live => self.statement(&statement.kind),
                _ => {}
            }
        }
    }

    /// A loop's first label needs a block even though nothing has jumped to it yet.
    fn is_loop_top(&self, label: LabelId) -> bool {
        self.body.labels[label].starts_loop && (self.builder.current_block().is_some() || self.body.has_nested_labels)
    }

    fn statement(&mut self, statement: &StatementKind) {
        match *statement {
            StatementKind::Label(_) => {}
            StatementKind::Evaluate(expr) => _ = self.value(expr),
            StatementKind::Initialize(local, ref initializer) => _ = self.initialize(local, initializer, false),
            StatementKind::Forget(local) => self.forget(local),
            StatementKind::Allocate(id, size) => {
                let local = &self.body.locals[id];
                let (size, align) = (self.value(size), self.types.alignment(local.ty).max(local.alignment).max(16));
                let (array, slot) =
                    (self.builder.emit(Op::Alloca { size, align }, ir::Type::ADDRESS), self.local_address(id));
                self.builder.store(slot, 0, array);
            }
            StatementKind::Jump(label, guard) => {
                self.run_guards(guard, self.body.labels[label].guard);
                let block = self.block(label);
                self.builder.jump(block);
            }
            StatementKind::Branch(condition, then, otherwise) => {
                if let ExprKind::Constant(bits) = self.body.exprs[condition].kind {
                    let holds = crate::c::constant::is_true(self.types, bits, self.ty(condition));
                    let target = self.block(if holds { then } else { otherwise });
                    return self.builder.jump(target);
                }
                let (then, otherwise) = (self.block(then), self.block(otherwise));
                self.branch(condition, then, otherwise);
            }
            StatementKind::Switch(value, ref cases, default) => {
                let value = self.value(value);
                let cases: Vec<_> =
                    cases.iter().map(|case| (case.first as u64, case.last as u64, self.block(case.label))).collect();
                let default = self.block(default);
                self.builder.switch(value, cases, default);
            }
            StatementKind::ComputedJump(target) => {
                let number = self.value(target);
                let (dispatch, _) = *self.dispatch.get_or_insert_with(|| {
                    let block = self.builder.new_block();
                    (block, self.builder.block_param(block, ir::Type::ADDRESS))
                });
                self.builder.jump_with(dispatch, &[number]);
            }
            StatementKind::Return(value, guard) => {
                let mut value = value.map(|value| self.value(value));
                if let Some(aggregate) = value.take_if(|_| self.types.is_in_memory(self.result)) {
                    self.builder.copy(self.builder.param(0), aggregate, self.types.size(self.result));
                }
                self.run_guards(guard, None);
                self.leave(value);
            }
        }
    }

    /// Otherwise a variable that only some paths set would hold a register all the way round an enclosing loop.
    fn forget(&mut self, local: LocalId) {
        let ty = self.body.locals[local].ty;
        let may_repeat = self.builder.current_block().is_some_and(|block| block != ir::Function::ENTRY);
        if may_repeat && !self.types.is_in_memory(ty) && !self.scalar_type(ty).is_wide() {
            let (address, zero) = (self.local_address(local), self.builder.bits(self.scalar_type(ty), 0));
            self.builder.store(address, 0, zero);
        }
    }

    fn run_guards(&mut self, mut from: Option<GuardId>, to: Option<GuardId>) {
        while let Some(guard) = from.filter(|_| from != to).map(|id| self.body.guards[id]) {
            guard.action.map(|action| self.value(action));
            from = guard.outer;
        }
    }

    /// Returns. A missing value is zero, as `main` requires.
    fn leave(&mut self, value: Option<Value>) {
        let value = match (self.builder.function.signature.result_type(), value) {
            _ if self.builder.current_block().is_none() => return,
            (ir::Type::Void, _) => None,
            (_, Some(value)) => Some(self.offer_scalar(value, self.result)),
            (ty, None) => Some(self.builder.bits(ty, 0)),
        };
        self.builder.ret(value);
    }

    /// Gives the variable's address.
    pub fn initialize(&mut self, local: LocalId, initializer: &Initializer, is_literal: bool) -> Value {
        let (ty, address) = (self.body.locals[local].ty, self.local_address(local));
        let mut evaluated = FxHashMap::default();
        if is_literal && initializer.stores.len() <= MAX_BUFFERED_STORES {
            for value in initializer.stores.iter().filter_map(|store| store.value) {
                evaluated.entry(value).or_insert_with(|| self.snapshot(value));
            }
        }
        if !self.covers(&initializer.stores, self.types.size(ty)) {
            self.builder.fill(address, 0, self.types.size(ty));
        }
        for &Store { offset, ty, bits, value } in &initializer.stores {
            let Some(expr) = value else {
                let to = self.builder.offset(address, offset as i64);
                self.builder.fill(to, 0, self.types.size(ty));
                continue;
            };
            let value = evaluated.get(&expr).copied().unwrap_or_else(|| self.value(expr));
            if initializer.repeats {
                evaluated.insert(expr, value);
            }
            let to = self.builder.offset(address, offset as i64);
            match self.types.is_array(ty) {
                true => self.builder.copy(to, value, self.stored_size(ty, expr)),
                false => self.store_plainly(Place { bits, ..Place::new(to, ty) }, value),
            }
        }
        address
    }

    fn stored_size(&self, ty: Type, value: ExprId) -> u64 {
        self.types.size(ty).min(self.types.size(self.ty(value)))
    }

    /// Whether the stores leave no byte of an object of this size unwritten.
    fn covers(&self, stores: &[Store], size: u64) -> bool {
        let end = stores.iter().try_fold(0, |end, store| {
            (store.offset == end && store.bits.is_none()).then_some(end + self.stored_size(store.ty, store.value?))
        });
        end == Some(size)
    }
}

fn is_reachable(function: &ir::Function, target: BlockId) -> bool {
    let mut seen = IdVec::filled(false, function.blocks.len());
    let mut pending = vec![ir::Function::ENTRY];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut seen[block], true) {
            pending.extend(function.blocks[block].terminator.edges().iter().map(|edge| edge.target));
        }
    }
    seen[target]
}
