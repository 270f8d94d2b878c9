//! Writes modules and functions as text.

use std::fmt::Write;

use mycc_source::{Id, IdVec, Name, Span};

use crate::{
    Callee, Data, Definition, Edge, Effects, Field, Function, Inlining, Module, Op, Passed, Shape, Signature, Symbol,
    SymbolId, Terminator, Type, Value, Visibility,
};

/// A line of a listing, and the source text that it came from.
#[derive(Clone, Debug)]
pub struct Line {
    pub text: String,
    pub span: Span,
}

pub fn print(module: &Module) -> String {
    let mut text = format!("mycc-ir {}\nmodule {}\n\n", super::VERSION, quoted(module.name.as_bytes()));
    for symbol in module.symbols.values().filter(|symbol| symbol.function().is_none()) {
        text += &heading(symbol);
        match &symbol.definition {
            Definition::Data(data) => text += &data_text(module, data),
            Definition::Alias(target) => _ = write!(text, " = alias {}", address(module, *target, 0)),
            Definition::External | Definition::Function(_) => {}
        }
        text.push('\n');
    }
    for (word, hooks) in [("constructor", &module.constructors), ("destructor", &module.destructors)] {
        for hook in hooks {
            _ = writeln!(text, "{word} {} {}", address(module, hook.function, 0), hook.priority);
        }
    }
    for (id, function) in module.functions() {
        for line in function_lines(module, id, function) {
            _ = write!(text, "\n{}", line.text);
        }
        text.push('\n');
    }
    text
}

/// The text of `function` as the body of symbol `id`, which it may be at any stage of optimisation.
pub fn function_lines(module: &Module, id: SymbolId, function: &Function) -> Vec<Line> {
    let symbol = &module.symbols[id];
    let printer = Printer::new(module, function);
    let mut lines = Vec::new();
    let mut add = |text, span| lines.push(Line { text, span });
    let inlining =
        if function.inlining == Inlining::Default { String::new() } else { format!(" {}", function.inlining) };
    add(format!("{} = {}{inlining} {{", heading(symbol), signature(&function.signature)), symbol.span);
    for (id, slot) in function.slots.iter() {
        add(format!("    {id} = slot {} align {}", slot.size, slot.align), Span::NONE);
    }
    for (id, block) in function.blocks.iter() {
        let params = list(&block.params, |&param| format!("{}: {}", printer.value(param), function.ty(param)));
        add(if params.is_empty() { format!("{id}:") } else { format!("{id}({params}):") }, Span::NONE);
        for &inst in &block.insts {
            add(format!("    {}", printer.inst(inst)), function.values[inst].span);
        }
        add(format!("    {}", printer.terminator(&block.terminator)), block.span);
    }
    add("}".to_owned(), Span::NONE);
    lines
}

/// One instruction with its operands' types, for an error message.
pub(crate) fn describe(module: &Module, function: &Function, inst: Value) -> String {
    let mut types = Vec::new();
    function.op(inst).for_each_operand(|operand| types.push(function.ty(operand)));
    format!("{} ; operands: {}", Printer::new(module, function).inst(inst), list(&types, Type::to_string))
}

fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(", ")
}

fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if !matches!(byte, b'"' | b'\\') => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:02x}"),
        }
    }
    text + "\""
}

fn symbol_name(name: Name) -> String {
    let text = name.as_str();
    let is_plain = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte));
    if is_plain { format!("@{text}") } else { format!("@{}", quoted(text.as_bytes())) }
}

fn offset(bytes: i64) -> String {
    if bytes == 0 { String::new() } else { format!("{bytes:+}") }
}

fn address(module: &Module, symbol: SymbolId, bytes: i64) -> String {
    symbol_name(module.symbols[symbol].name) + &offset(bytes)
}

fn heading(symbol: &Symbol) -> String {
    let flags = [
        (symbol.visibility != Visibility::Default, symbol.visibility.name()),
        (symbol.effects != Effects::Any, symbol.effects.name()),
        (symbol.never_returns, "noreturn"),
        (symbol.returns_twice, "returns_twice"),
        (symbol.retained, "retained"),
    ];
    let start = format!("{} {} {}", symbol.kind, symbol_name(symbol.name), symbol.linkage);
    flags.iter().filter(|(is_set, _)| *is_set).fold(start, |text, (_, flag)| text + " " + flag)
}

fn data_text(module: &Module, data: &Data) -> String {
    let mut text =
        format!(" = {} {} align {}", if data.read_only { "constant" } else { "size" }, data.size, data.align);
    if let Some(last) = data.bytes.iter().rposition(|&byte| byte != 0) {
        _ = write!(text, " {}", quoted(&data.bytes[..=last]));
    }
    if !data.relocations.is_empty() {
        let pointers = list(&data.relocations, |pointer| {
            format!("{}: {}", pointer.offset, address(module, pointer.symbol, pointer.addend))
        });
        _ = write!(text, " [{pointers}]");
    }
    text
}

fn shape(aggregate: &Shape) -> String {
    let fields = list(&aggregate.fields, |(offset, field)| match field {
        Field::Scalar(ty) => format!("{offset}: {ty}"),
        Field::Pointer => format!("{offset}: pointer"),
        Field::BitField { shift, width, is_padding } => {
            format!("{offset}: {} {shift} {width}", if *is_padding { "padding" } else { "bits" })
        }
        Field::Aggregate(inner) => format!("{offset}: {}", shape(inner)),
    });
    format!("{} {} align {} [{fields}]", aggregate.kind, aggregate.size, aggregate.align)
}

fn signature(signature: &Signature) -> String {
    let passed = |passed: &Passed| match passed {
        Passed::Scalar(ty) => ty.to_string(),
        Passed::Aggregate(aggregate) => shape(aggregate),
        Passed::StackWord(ty) => format!("stack {ty}"),
        Passed::StackBlock(size) => format!("stack {size}"),
        Passed::UpperHalf => "upper f64".to_owned(),
    };
    let mut params: Vec<String> = signature.params.iter().map(passed).collect();
    if let Some(named) = signature.variadic {
        params.insert(params.len().min(named as usize), "...".to_owned());
    }
    let arrow = if signature.results.is_empty() { "" } else { " -> " };
    format!("({}){arrow}{}", params.join(", "), list(&signature.results, passed))
}

fn constant(ty: Type, bits: u64) -> String {
    match ty {
        Type::F32 if f32::from_bits(bits as u32).is_finite() => format!("{:?}:{ty}", f32::from_bits(bits as u32)),
        Type::F64 if f64::from_bits(bits).is_finite() => format!("{:?}:{ty}", f64::from_bits(bits)),
        Type::F32 | Type::F64 => format!("{bits:#x}:{ty}"),
        _ => format!("{}:{ty}", ty.signed(bits)),
    }
}

struct Printer<'a> {
    module: &'a Module,
    function: &'a Function,
    /// Values are numbered as they appear, so the text shows nothing of the function's history.
    numbers: IdVec<Value, Option<Value>>,
}

impl<'a> Printer<'a> {
    fn new(module: &'a Module, function: &'a Function) -> Self {
        let mut numbers = IdVec::filled(None, function.values.len());
        let defined = function.blocks.values().flat_map(|block| block.params.iter().chain(&block.insts));
        for (number, &value) in defined.filter(|&&value| function.ty(value) != Type::Void).enumerate() {
            numbers[value] = Some(Value::new(number));
        }
        Self { module, function, numbers }
    }

    fn value(&self, value: Value) -> String {
        match *self.function.op(value) {
            Op::Const(bits) => constant(self.function.ty(value), bits),
            Op::Address(symbol, bytes) => address(self.module, symbol, bytes),
            Op::Slot(slot, bytes) => format!("{slot}{}", offset(bytes)),
            _ => self.numbers[value].map_or_else(|| "%undefined".to_owned(), |number| number.to_string()),
        }
    }

    fn values(&self, values: &[Value]) -> String {
        list(values, |&value| self.value(value))
    }

    fn inst(&self, value: Value) -> String {
        let (op, ty) = (self.function.op(value), self.function.ty(value));
        let mut operands = Vec::new();
        op.for_each_operand(|operand| operands.push(self.value(operand)));
        let access = |plain: &str, volatile| if volatile { format!("{plain}.volatile") } else { plain.to_owned() };
        let mnemonic = match op {
            Op::Unary(op, _) => op.to_string(),
            Op::Binary(op, ..) => op.to_string(),
            Op::Compare(condition, ..) => condition.to_string(),
            Op::Load { volatile, .. } => access("load", *volatile),
            Op::Store { volatile, .. } => access("store", *volatile),
            Op::AtomicUpdate { op, .. } => format!("atomic.{op}"),
            _ => plain_mnemonic(op).to_owned(),
        };
        match op {
            Op::Load { offset: bytes, .. } | Op::Store { offset: bytes, .. } if *bytes != 0 => {
                operands.push(bytes.to_string())
            }
            Op::ThreadLocal(symbol) => operands.push(address(self.module, *symbol, 0)),
            Op::Alloca { align, .. } | Op::StackMove { align, .. } => operands.push(align.to_string()),
            Op::VaArgAggregate { shape: aggregate, .. } => operands.push(shape(aggregate)),
            Op::Call(call) => {
                let call = match call.callee {
                    Callee::Value(callee) => {
                        format!("{}({}) as {}", self.value(callee), self.values(&call.args), signature(&call.signature))
                    }
                    Callee::Helper(helper) => format!("{helper}({})", self.values(&call.args)),
                };
                operands = vec![call];
            }
            _ => {}
        }
        let result = if ty == Type::Void { String::new() } else { format!("{}: {ty} = ", self.value(value)) };
        format!("{result}{mnemonic} {}", operands.join(", ")).trim_end().to_owned()
    }

    fn edge(&self, edge: &Edge) -> String {
        if edge.args.is_empty() {
            edge.target.to_string()
        } else {
            format!("{}({})", edge.target, self.values(&edge.args))
        }
    }

    fn terminator(&self, terminator: &Terminator) -> String {
        let inputs = self.values(terminator.inputs());
        match terminator {
            Terminator::Jump(edge) => format!("jump {}", self.edge(edge)),
            Terminator::Branch { edges, .. } => format!("branch {inputs}, {}", list(edges, |edge| self.edge(edge))),
            Terminator::Switch { cases, edges, .. } => {
                let cases = list(cases, |case| {
                    let last = if case.first == case.last { String::new() } else { format!(" to {}", case.last) };
                    format!("{}{last}: {}", case.first, self.edge(&edges[case.edge as usize]))
                });
                format!("switch {inputs}, {} [{cases}]", self.edge(&edges[0]))
            }
            Terminator::Return(_) => format!("return {inputs}").trim_end().to_owned(),
            Terminator::Trap(trap) => trap.to_string(),
        }
    }
}

fn plain_mnemonic(op: &Op) -> &'static str {
    match op {
        Op::ThreadLocal(_) => "threadlocal",
        Op::Pair(..) => "pair",
        Op::Select(..) => "select",
        Op::Copy { .. } => "copy",
        Op::Fill { .. } => "fill",
        Op::AtomicLoad(_) => "atomic.load",
        Op::AtomicStore { .. } => "atomic.store",
        Op::CompareExchange { .. } => "atomic.cas",
        Op::Fence => "fence",
        Op::Barrier => "barrier",
        Op::Call(_) => "call",
        Op::SecondResult(_) => "second",
        Op::VaStart(_) => "va_start",
        Op::VaArg(_) => "va_arg",
        Op::VaArgAggregate { .. } => "va_arg.struct",
        Op::StackArguments => "stack.arguments",
        Op::Alloca { .. } => "alloca",
        Op::StackSave => "stack.save",
        Op::StackRestore(_) => "stack.restore",
        Op::StackMove { .. } => "stack.move",
        _ => "misplaced",
    }
}
