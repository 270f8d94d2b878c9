//! `mycc explain`: every stage of one compilation, side by side in a self-contained page.
//!
//! This side gathers the stages as data; `page.js` draws them. The user's text reaches the page only inside that data.

mod difference;
mod passes;
mod pictures;
mod rows;

use std::path::Path;

use mycc_backend::Cpu;
use mycc_ir::{Optimiser, SymbolId};
use mycc_source::{Diagnostics, SourceMap};
use serde_json::{Value, json};

use self::rows::Rows;
use crate::cli::{Arguments, Options};
use crate::emit::{self, Stage};
use crate::failure::{Failure, Outcome};
use crate::session::Session;
use crate::{build, frontend, machine, output};

pub fn explain(arguments: Arguments) -> Outcome<i32> {
    let options = Options::parse(arguments, |_| Ok(false))?;
    let Some(first) = options.sources.first().map(|source| source.path.clone()) else {
        return Err(Failure::Usage("`mycc explain` needs a source file".to_owned()));
    };
    let path = options.output.clone().ok_or_else(|| {
        let name = Path::new(first.file_name().unwrap_or_default()).with_extension("html");
        Failure::Usage(format!("`mycc explain` needs a name for the page, as in `-o {}`", name.display()))
    })?;
    let mut session = emit::new_object_session(options);
    let data = gather(&mut session)?;
    session.write(&path, page(&data).as_bytes(), output::DATA_MODE).map(|()| 0)
}

fn page(data: &Value) -> String {
    // Without a `<`, no text can end the element that holds it.
    let data = data.to_string().replace('<', "\\u003c");
    include_str!("page.html")
        .replacen("/* style */", include_str!("page.css"), 1)
        .replacen("/* graph */", include_str!("graph.js"), 1)
        .replacen("/* page */", include_str!("page.js"), 1)
        .replacen("\"data to come\"", &data, 1)
}

fn gather(session: &mut Session) -> Outcome<Value> {
    let module = session.compile_program()?;
    // Read from the session, since standard input can be read only once.
    let units: Vec<_> = (session.options.sources.iter())
        .filter_map(|source| {
            let path = if source.path.as_os_str() == "-" { Path::new("<stdin>") } else { &source.path };
            let (file, _) =
                session.sources.files().find(|(_, file)| file.path == path && file.included_at.is_none())?;
            Some(frontend::Unit { file, language: source.language })
        })
        .collect();
    let [tokens, tree, symbols] = [Stage::Tokens, Stage::Ast, Stage::Symbols].map(|stage| {
        let Session { options, sources, .. } = &mut *session;
        let list = |&unit| frontend::listing(stage, unit, &options.frontend, sources, &mut Diagnostics::default());
        units.iter().flat_map(list).collect::<Vec<_>>()
    });
    let session = &*session;
    let link_map = pictures::link_map(machine::link::try_linking(session, vec![module.clone()], true)?.0, &module);
    let optimiser = session.optimiser(module, false);
    let mut rows = Rows::new(&session.sources, &units);
    let functions = own_functions(&optimiser, &session.sources, &rows);
    let bytecode: Vec<_> = functions.iter().map(|&id| mycc_vm::bytecode_lines(&optimiser, id)).collect();
    let disassemble = |cpu| -> Outcome<Vec<_>> {
        let mut code = emit::disassemble_object(session, &optimiser, cpu).map_err(|error| session.fail([error]))?;
        Ok(functions.iter().map(|&id| code[id].take().unwrap_or_default()).collect())
    };
    let (x86_64, riscv64) = (disassemble(Cpu::X86_64)?, disassemble(Cpu::Riscv64)?);
    let object = build::object(session, &optimiser, Cpu::X86_64)?;
    let object = pictures::ObjectFile::read(&object, &optimiser.module, functions.iter().copied().zip(&x86_64))
        .map_err(|error| Failure::Error(format!("cannot read the object back: {error}")))?;

    let listings = json!({
        "tokens": rows.add_own(&tokens),
        "tree": rows.add_own(&tree),
        "symbols": rows.add_own(&symbols),
        "bytecode": rows.add_all(bytecode.iter().flatten()),
        "x86": rows.add_all(x86_64.iter().flatten()),
        "riscv": rows.add_all(riscv64.iter().flatten()),
        "table": rows.add_all(&object.symbol_table),
        "relocations": rows.add_all(&object.relocations),
    });
    let passes: Vec<_> = functions.iter().map(|&id| passes::of_function(&optimiser, id, &mut rows)).collect();
    let mut data = json!({
        "listings": listings,
        "functions": passes,
        "tableNames": object.symbol_names,
        "symbolLines": symbol_lines(&optimiser, &rows),
        "memory": object.memory_map,
        "link": link_map,
    });
    rows.write_to(&mut data);
    Ok(data)
}

/// In the order of the source. The inline functions of the system's headers are left out.
fn own_functions(optimiser: &Optimiser, sources: &SourceMap, rows: &Rows) -> Vec<SymbolId> {
    let span = |id| optimiser.module.symbols[id].span;
    let is_own = |&id: &SymbolId| sources.resolve(span(id)).is_none() || rows.line(span(id)).is_some();
    let mut functions: Vec<_> = optimiser.module.functions().map(|(id, _)| id).filter(is_own).collect();
    functions.sort_by_key(|&id| rows.line(span(id)).unwrap_or(u32::MAX));
    functions
}

/// For each symbol, the lines that define it, make up its code, or refer to it.
fn symbol_lines(optimiser: &Optimiser, rows: &Rows) -> Value {
    let symbols = &optimiser.module.symbols;
    let mut lines = mycc_source::IdVec::<SymbolId, _>::filled(std::collections::BTreeSet::new(), symbols.len());
    for (id, symbol) in symbols.iter() {
        lines[id].extend(rows.line(symbol.span));
        symbol.for_each_reference(|referred, span| lines[referred].extend(rows.line(span)));
        if let Some(function) = symbol.function() {
            let ends = function.blocks.values().map(|block| block.span);
            lines[id].extend(
                function.values.values().map(|value| value.span).chain(ends).filter_map(|span| rows.line(span)),
            );
        }
    }
    symbols.iter().map(|(id, symbol)| json!([symbol.name.as_str(), lines[id]])).collect()
}
