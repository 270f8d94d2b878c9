//! `--profile` and `--coverage`: adds the counting to a module's IR, so that it works in both languages and on every
//! engine. The runtime writes the results when the program exits.

use std::collections::BTreeMap;
use std::sync::Arc;

use mycc_ir::{
    Builder, Condition, Data, Definition, Effects, Function, Hook, Linkage, Module, Op, Signature, Symbol, SymbolId,
    SymbolKind, Type, Value,
};
use mycc_source::{Name, SourceMap, Span};

const MARK: &str = "mycc_profile_mark";

fn runtime_entry(module: &mut Module, name: &str) -> SymbolId {
    let symbol = Symbol {
        effects: Effects::Leaf,
        ..Symbol::new(Name::new(name), SymbolKind::Function, Linkage::Global, Span::NONE)
    };
    module.find(name).unwrap_or_else(|| module.symbols.push(symbol))
}

fn call(code: &mut Builder, entry: SymbolId, arguments: &[Value]) {
    let callee = code.address(entry);
    code.call(callee, Arc::new(Signature::new(&vec![Type::I64; arguments.len()], Type::I64)), arguments);
}

/// Has `entry` called with these whole buffers when the program exits.
fn call_at_exit(module: &mut Module, entry: &str, buffers: &[SymbolId]) {
    let (symbol, mut code) = (runtime_entry(module, entry), Builder::new(Signature::new(&[], Type::Void)));
    let size = |buffer: SymbolId| module.symbols[buffer].data().map_or(0, |data| data.size as i64);
    let arguments: Vec<Value> =
        buffers.iter().flat_map(|&buffer| [code.address(buffer), code.int(Type::I64, size(buffer))]).collect();
    call(&mut code, symbol, &arguments);
    code.ret(None);
    let symbol = Symbol::new(Name::new(&format!(".{entry}")), SymbolKind::Function, Linkage::Local, Span::NONE);
    let function = module.symbols.push(Symbol { definition: Definition::Function(Box::new(code.finish())), ..symbol });
    module.destructors.push(Hook { function, priority: 0 });
}

/// Rewrites a function's blocks. `visit` is called before each instruction, and with `None` before each terminator.
fn rewrite(
    module: &mut Module,
    id: SymbolId,
    start: impl FnOnce(&mut Builder),
    mut visit: impl FnMut(&mut Builder, Option<Value>, Span),
) {
    let Definition::Function(function) = std::mem::replace(&mut module.symbols[id].definition, Definition::External)
    else {
        return;
    };
    let (mut code, mut start) = (Builder::resume(*function), Some(start));
    for block in code.function.blocks.ids() {
        let instructions = std::mem::take(&mut code.function.blocks[block].insts);
        code.switch_to(block);
        start.take_if(|_| block == Function::ENTRY).into_iter().for_each(|start| start(&mut code));
        for instruction in instructions {
            code.span = code.function.values[instruction].span;
            let span = code.span;
            visit(&mut code, Some(instruction), span);
            code.place(instruction);
        }
        let span = code.function.blocks[block].span;
        visit(&mut code, None, span);
    }
    let symbol = &mut module.symbols[id];
    (symbol.definition, symbol.effects) = (Definition::Function(Box::new(code.finish())), Effects::Any);
}

/// Marks the entry to each C function, and each return to it. The COBOL front end marks its own paragraphs, and its
/// other functions, which have a period in their names or are programs, count towards those.
pub fn profile(module: &mut Module, sources: &SourceMap) {
    let (mark, programs) = (runtime_entry(module, MARK), mycc_sema::cobol::programs(module));
    let is_c = |&id: &SymbolId| {
        let symbol = &module.symbols[id];
        let starts_cobol = symbol.linkage == Linkage::Weak && symbol.name.as_str() == "main" && !programs.is_empty();
        !symbol.name.as_str().contains('.') && !programs.contains(&id) && !starts_cobol
    };
    for id in module.functions().map(|(id, _)| id).filter(is_c).collect::<Vec<_>>() {
        let label =
            format!("{} ({})", module.symbols[id].name, sources.describe(module.symbols[id].span).unwrap_or_default());
        let (length, label) =
            (label.len() as i64, module.add_anonymous(Data::constant(label.into_bytes(), 1), Span::NONE));
        let mark = |code: &mut Builder, entered| {
            let arguments = [code.address(label), code.int(Type::I64, length), code.int(Type::I64, entered)];
            call(code, mark, &arguments);
        };
        let mut after_call = false;
        rewrite(
            module,
            id,
            |code| mark(code, 1),
            |code, instruction, _| {
                if std::mem::replace(
                    &mut after_call,
                    instruction.is_some_and(|value| matches!(code.function.op(value), Op::Call(_))),
                ) {
                    mark(code, 0);
                }
            },
        );
    }
    call_at_exit(module, "mycc_profile_report", &[]);
}

/// Counts, for each line, the times that control comes to it from another line of the same function.
pub fn coverage(module: &mut Module, sources: &SourceMap) {
    let counts = module.add_anonymous(Data::zeroed(0, 8), Span::NONE);
    let mut counters: BTreeMap<(&std::path::Path, u32), i64> = BTreeMap::new();
    for id in module.functions().map(|(id, _)| id).collect::<Vec<_>>() {
        let (last, mut previous) = (std::cell::Cell::new(Value(0)), None);
        let start = |code: &mut Builder| {
            let (slot, none) = (code.temporary(8, 8), code.int(Type::I64, -1));
            code.store(slot, 0, none);
            last.set(slot);
        };
        rewrite(module, id, start, |code, instruction, span| {
            let place = sources.location(span).map(|at| (&*sources.file(at.file).path, at.line));
            // The jump that ends a branch belongs to no line of its own.
            let counted =
                instruction.is_some() || code.current_block().is_some_and(|block| is_statement(&code.function, block));
            if let Some(place) = place.filter(|&place| counted && previous.replace(place) != Some(place)) {
                let next = counters.len() as i64;
                let counter = *counters.entry(place).or_insert(next);
                let (here, before, base) =
                    (code.int(Type::I64, counter), code.load(Type::I64, last.get(), 0), code.address(counts));
                let (arrived, address) = (code.compare(Condition::Ne, here, before), code.offset(base, 8 * counter));
                let (step, count) = (code.resize(arrived, Type::I64, false), code.load(Type::I64, address, 0));
                let count = code.add(count, step);
                code.store(address, 0, count);
                code.store(last.get(), 0, here);
            }
            previous = previous.filter(|_| instruction.is_some());
        });
    }
    module.symbols[counts].definition = Definition::Data(Data::zeroed(8 * counters.len().max(1) as u64, 8));
    let (mut layout, mut order, places) = (String::new(), Vec::new(), Vec::from_iter(counters));
    for lines in places.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
        let path = lines[0].0.0;
        layout += &format!("SF:{}\n", std::path::absolute(path).as_deref().unwrap_or(path).display());
        for &((_, line), counter) in lines {
            layout += &format!("DA:{line},\0\n");
            order.extend((counter as u32).to_le_bytes());
        }
        layout += "end_of_record\n";
    }
    let [layout, order] =
        [layout.into_bytes(), order].map(|bytes| module.add_anonymous(Data::constant(bytes, 4), Span::NONE));
    call_at_exit(module, "mycc_coverage_write", &[layout, order, counts]);
}

/// Whether a block's terminator is something that the programmer wrote.
fn is_statement(function: &Function, block: mycc_ir::BlockId) -> bool {
    matches!(
        function.blocks[block].terminator,
        mycc_ir::Terminator::Return(_) | mycc_ir::Terminator::Branch { .. } | mycc_ir::Terminator::Switch { .. }
    )
}
