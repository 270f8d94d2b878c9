//! Small pieces of IR that everything else is written with: constants, variables, calls and run-time checks.

use std::fmt::Display;
use std::sync::Arc;

use mycc_ir::{
    BinaryOp, BlockId, Condition, Data, Definition, Effects, Linkage, Module, Signature, Symbol, SymbolId, SymbolKind,
    Type, Value,
};
use mycc_runtime::Parameter;
use mycc_runtime::process::PLACEHOLDER;
use mycc_source::{Name, Span};
use rustc_hash::FxHashMap;

use super::Lowering;
use super::routines::Routine;
use crate::cobol::data::{AreaId, FileId, ItemId, ReportId};

/// Stands in a run-time message for the next value.
pub(super) const VALUE: char = PLACEHOLDER as char;
/// A site is one word: its message's offset in the pool, the message's length, and the line.
pub(super) const SITE_LENGTH_SHIFT: i64 = 30;
pub(super) const SITE_LINE_SHIFT: i64 = 42;
const MAX_MESSAGE: usize = (1 << (SITE_LINE_SHIFT - SITE_LENGTH_SHIFT)) - 1;
/// Larger temporaries are static, or on the heap in a RECURSIVE program, so that no frame is huge.
const MAX_TEMPORARY: usize = 4096;

/// All of a module's constant bytes, in one symbol.
pub(super) struct Pool {
    pub symbol: SymbolId,
    bytes: Vec<u8>,
    offsets: FxHashMap<Vec<u8>, usize>,
}

impl Pool {
    pub fn new(module: &mut Module) -> Self {
        let symbol = module.add_anonymous(Data::constant(Vec::new(), 1), Span::NONE);
        Self { symbol, bytes: Vec::new(), offsets: FxHashMap::default() }
    }

    fn add(&mut self, bytes: &[u8]) -> usize {
        self.offsets.get(bytes).copied().unwrap_or_else(|| {
            let offset = self.bytes.len();
            self.bytes.extend_from_slice(bytes);
            self.offsets.insert(bytes.to_vec(), offset);
            offset
        })
    }

    pub fn finish(self, module: &mut Module) {
        module.symbols[self.symbol].definition = Definition::Data(Data::constant(self.bytes, 1));
    }
}

/// The module's variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Cell {
    Area(AreaId),
    /// A numeric item, or every occurrence of one, kept as a binary integer.
    Binary(ItemId),
    /// The rest are one word each, zero at first. This one points to a based area.
    Base(AreaId),
    Handle(FileId),
    /// A program's `program::State`.
    State(usize),
    /// For a program and a paragraph, where ALTER has sent its GO TO, counted from 1.
    Altered(usize, usize),
    /// Whether the first program was started as the main program.
    IsMain,
    Report(ReportId, super::report::Register),
}

impl Lowering<'_, '_> {
    pub(super) fn int(&mut self, value: i64) -> Value {
        self.code.int(Type::I64, value)
    }

    pub(super) fn size(&mut self, size: usize) -> Value {
        self.int(size as i64)
    }

    pub(super) fn known(&self, value: Value) -> Option<i64> {
        self.code.function.as_constant(value).map(|bits| bits as i64)
    }

    pub(super) fn imm(&mut self, op: BinaryOp, left: Value, right: i64) -> Value {
        match (op, right, self.known(left).filter(|_| self.code.ty(left) == Type::I64)) {
            (BinaryOp::Add | BinaryOp::Or | BinaryOp::Shl | BinaryOp::LShr, 0, _) | (BinaryOp::Mul, 1, _) => left,
            (BinaryOp::Add, _, Some(left)) => self.int(left.wrapping_add(right)),
            (BinaryOp::Mul, _, Some(left)) => self.int(left.wrapping_mul(right)),
            (BinaryOp::Add, ..) if self.code.ty(left) == Type::I64 => self.code.offset(left, right),
            _ => self.code.binary_imm(op, left, right),
        }
    }

    pub(super) fn plus(&mut self, left: Value, right: Value) -> Value {
        match (self.known(left), self.known(right)) {
            (_, Some(right)) => self.imm(BinaryOp::Add, left, right),
            (Some(left), _) => self.imm(BinaryOp::Add, right, left),
            _ => self.code.add(left, right),
        }
    }

    pub(super) fn minus(&mut self, left: Value, right: Value) -> Value {
        match self.known(right) {
            Some(right) => self.imm(BinaryOp::Add, left, right.wrapping_neg()),
            None => self.code.sub(left, right),
        }
    }

    pub(super) fn truth(&mut self, holds: bool) -> Value {
        self.code.int(Type::I32, holds.into())
    }

    pub(super) fn is(&mut self, condition: Condition, left: Value, right: i64) -> Value {
        self.code.compare_imm(condition, left, right)
    }

    pub(super) fn constant(&mut self, bytes: &[u8]) -> Value {
        let (offset, pool) = (self.pool.add(bytes), self.code.address(self.pool.symbol));
        self.code.offset(pool, offset as i64)
    }

    /// Constant bytes as the two arguments of a buffer.
    pub(super) fn buffer(&mut self, bytes: &[u8]) -> [Value; 2] {
        [self.constant(bytes), self.size(bytes.len())]
    }

    /// Room that lasts for the statement.
    pub(super) fn temporary(&mut self, size: usize) -> Value {
        if size <= MAX_TEMPORARY {
            return self.code.temporary(size.max(1) as u64, 8);
        }
        if let Some(record) = self.frame.activation {
            return self.allocate_large_temporary(record, size);
        }
        let symbol = self.module.add_anonymous(Data::zeroed(size as u64, 8), Span::NONE);
        self.code.address(symbol)
    }

    /// `name` need not be unique.
    pub(super) fn define(
        &mut self,
        name: impl Display,
        kind: SymbolKind,
        definition: Definition,
        span: Span,
    ) -> SymbolId {
        let name = Name::new(&format!("{}.{name}.{}", self.programs[self.program].name, self.module.symbols.len()));
        self.module.symbols.push(Symbol { definition, ..Symbol::new(name, kind, Linkage::Local, span) })
    }

    /// The one symbol of this name, which stays undefined unless the caller defines it.
    pub(super) fn import(&mut self, name: &str, kind: SymbolKind, linkage: Linkage) -> SymbolId {
        let symbols = &mut self.module.symbols;
        let id = self.imports.get(name).copied().unwrap_or_else(|| {
            let id = symbols.push(Symbol::new(Name::new(name), kind, linkage, self.code.span));
            self.imports.insert(name.to_owned(), id);
            id
        });
        if symbols[id].linkage == Linkage::Weak && !symbols[id].is_defined() {
            symbols[id].linkage = linkage;
        }
        id
    }

    /// Zeroed storage that every program of the run shares.
    pub(super) fn common(&mut self, name: &str, size: usize) -> SymbolId {
        let id = self.import(name, SymbolKind::Data, Linkage::Common);
        let symbol = &mut self.module.symbols[id];
        if symbol.kind == SymbolKind::Function {
            self.diagnostics
                .error(self.code.span, format!("`{name}` is the name of both an EXTERNAL item and a program"));
            return id;
        }
        let size = symbol.data().map_or(0, |data| data.size).max(size as u64);
        symbol.definition = Definition::Data(Data::zeroed(size, 16));
        id
    }

    pub(super) fn cell(&mut self, cell: Cell) -> Value {
        self.get_activation_cell(cell).unwrap_or_else(|| self.get_static_cell(cell))
    }

    pub(super) fn get_static_cell(&mut self, cell: Cell) -> Value {
        let symbol = self.cells.get(&cell).copied().unwrap_or_else(|| {
            let symbol = self.define_cell(cell);
            self.cells.insert(cell, symbol);
            symbol
        });
        self.code.address(symbol)
    }

    pub(super) fn get(&mut self, cell: Cell) -> Value {
        let address = self.cell(cell);
        self.code.load(Type::I64, address, 0)
    }

    pub(super) fn set(&mut self, cell: Cell, value: Value) {
        let in_activation = self.get_activation_cell(cell);
        // A debugger finds an area through its static cell.
        let in_module = (in_activation.is_none() || self.options.describes_items).then(|| self.get_static_cell(cell));
        in_activation.into_iter().chain(in_module).for_each(|address| self.code.store(address, 0, value));
    }

    pub(super) fn set_to(&mut self, cell: Cell, value: i64) {
        let value = self.int(value);
        self.set(cell, value);
    }

    pub(super) fn call_address(&mut self, callee: Value, args: &[Value], result: Type) -> Value {
        let params: Vec<Type> = args.iter().map(|&arg| self.code.ty(arg)).collect();
        self.code.call(callee, Arc::new(Signature::new(&params, result)), args)
    }

    /// Calls `mycc_<name>` in the runtime's table.
    pub(super) fn runtime(&mut self, name: &str, args: &[Value]) -> Value {
        let name = format!("mycc_{name}");
        let known = self.imports.contains_key(&name);
        let symbol = self.import(&name, SymbolKind::Function, Linkage::Global);
        if !known {
            let entry = mycc_runtime::entry(&name).expect("the runtime has every entry that is called");
            assert_eq!(entry.words(), args.len(), "the arguments of {name}");
            let stateless =
                name.starts_with("mycc_text") || name.starts_with("mycc_number") || name.starts_with("mycc_inspect");
            let reads_only = stateless && !entry.parameters.contains(&Parameter::Write);
            self.module.symbols[symbol].effects = if reads_only { Effects::ReadOnly } else { Effects::Leaf };
        }
        let callee = self.code.address(symbol);
        self.call_address(callee, args, Type::I64)
    }

    pub(super) fn libc(&mut self, name: &str, args: &[Value], result: Type) -> Value {
        let symbol = self.import(name, SymbolKind::Function, Linkage::Global);
        let declared = &mut self.module.symbols[symbol];
        declared.never_returns = name == "exit";
        declared.effects = if name == "exit" { Effects::Any } else { Effects::Leaf };
        let callee = self.code.address(symbol);
        self.call_address(callee, args, result)
    }

    /// C's `stdout` or `stderr`.
    pub(super) fn stream(&mut self, name: &str) -> Value {
        let symbol = self.import(name, SymbolKind::Data, Linkage::Global);
        let address = self.code.address(symbol);
        self.code.load(Type::I64, address, 0)
    }

    pub(super) fn flush_output(&mut self) -> Value {
        let stdout = self.stream("stdout");
        self.libc("fflush", &[stdout], Type::I32)
    }

    pub(super) fn branch(&mut self, condition: Value, then: BlockId, otherwise: BlockId) {
        match self.known(condition) {
            Some(holds) => self.code.jump(if holds != 0 { then } else { otherwise }),
            None => self.code.branch(condition, then, otherwise),
        }
    }

    /// Leaves for `target` if the condition holds, and else goes on.
    pub(super) fn leave_if(&mut self, condition: Value, target: BlockId) {
        let next = self.code.new_block();
        self.branch(condition, target, next);
        self.code.switch_to(next);
    }

    pub(super) fn when<T>(&mut self, condition: Value, body: impl FnOnce(&mut Self) -> T) -> T {
        let (then, next) = (self.code.new_block(), self.code.new_block());
        self.branch(condition, then, next);
        self.code.switch_to(then);
        let result = body(self);
        self.code.continue_in(next);
        result
    }

    pub(super) fn either<T>(&mut self, condition: Value, mut side: impl FnMut(&mut Self, bool) -> T) -> [T; 2] {
        let [then, otherwise, next] = [(); 3].map(|()| self.code.new_block());
        self.branch(condition, then, otherwise);
        let results = [(then, true), (otherwise, false)].map(|(block, holds)| {
            self.code.switch_to(block);
            let result = side(self, holds);
            self.code.jump(next);
            result
        });
        self.code.switch_to(next);
        results
    }

    /// `usual`, unless the condition holds, which is rare; then what `rare` computes.
    pub(super) fn unless(&mut self, condition: Value, usual: Value, rare: impl FnOnce(&mut Self) -> Value) -> Value {
        let (aside, next) = (self.code.new_block(), self.code.new_block());
        let result = self.code.block_param(next, self.code.ty(usual));
        self.code.branch(condition, aside, mycc_ir::Edge { target: next, args: [usual][..].into() });
        self.code.switch_to(aside);
        let value = rare(self);
        self.code.jump_with(next, &[value]);
        self.code.switch_to(next);
        result
    }

    /// Runs `body` with each number from 0 up to `count`.
    pub(super) fn count_up<T>(&mut self, count: Value, body: impl FnOnce(&mut Self, Value) -> T) -> T {
        let (head, done, zero) = (self.code.new_block(), self.code.new_block(), self.int(0));
        let index = self.code.block_param(head, Type::I64);
        self.code.jump_with(head, &[zero]);
        self.code.switch_to(head);
        let finished = self.code.compare(Condition::SGe, index, count);
        self.leave_if(finished, done);
        let result = body(self, index);
        let next = self.imm(BinaryOp::Add, index, 1);
        self.code.jump_with(head, &[next]);
        self.code.switch_to(done);
        result
    }

    /// The place and words of a run-time error.
    pub(super) fn site(&mut self, span: Span, message: impl Display) -> Value {
        if self.plan.is_none() {
            return self.int(0);
        }
        let location = self.sources.location(if span.is_none() { self.code.span } else { span });
        let path = location.map_or("".into(), |at| self.sources.file(at.file).path.to_string_lossy());
        let template = format!("{}:{VALUE}: error: {message}", path.replace(VALUE, "?"));
        let template = &template.as_bytes()[..template.len().min(MAX_MESSAGE)];
        let (offset, line) = (self.pool.add(template) as i64, location.map_or(0, |at| i64::from(at.line)));
        self.int(offset | (template.len() as i64) << SITE_LENGTH_SHIFT | line << SITE_LINE_SHIFT)
    }

    /// Stops the run. The message has a [`VALUE`] for each value that it shows.
    pub(super) fn fail(&mut self, span: Span, message: impl Display, values: &[Value]) {
        let (site, zero) = (self.site(span, message), self.int(0));
        let value = |index: usize| values.get(index).copied().unwrap_or(zero);
        self.call_routine(Routine::Fail, &[site, value(0), value(1)]);
    }

    pub(super) fn fail_if(&mut self, condition: Value, span: Span, message: impl Display, values: &[Value]) {
        if self.known(condition) != Some(0) {
            self.when(condition, |this| this.fail(span, message, values));
        }
    }
}
