//! COBOL programs to IR: `data` works out what is declared, and `lower` checks the procedures and writes the module.

mod causes;
mod data;
mod dump;
mod joined;
mod lower;
pub mod repl;

use std::ops::Range;

use causes::suggest;
pub use dump::{dump_ast, dump_symbols, dump_tokens};
pub use joined::{programs, reconcile_calls};
use mycc_ir::Module;
use mycc_lexer::cobol::Lexed;
pub use mycc_lexer::cobol::{Format, Options as SourceOptions, Sections, split};
use mycc_parser::cobol::ast::Program;
use mycc_source::meter::{self, Work};
use mycc_source::{Diagnostics, FileId, SourceMap, Span};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The reference format, copybook directories and compile-time constants.
    pub source: SourceOptions,
    /// Leave out the run-time checks, as GnuCOBOL does.
    pub unchecked: bool,
    /// Keep every item in its record's bytes, where something outside the program can look at it.
    pub observable: bool,
    /// Tell the runtime's profiler whenever control enters a paragraph, or comes back to one.
    pub profile: bool,
    /// Write code even for the paragraphs that nothing reaches, so that coverage can report them.
    pub coverage: bool,
    /// Describe the data items for a debugger.
    pub describes_items: bool,
}

/// Compiles the programs in the given byte ranges of `file`.
///
/// The module has a weak `main` that starts the first of them, so any `main` in C takes its place.
pub fn compile(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Option<Module> {
    let (programs, Lexed { cut_off, options: program_options, .. }) =
        parse(sources, file, ranges, options, diagnostics)?;
    let (_working, mut found) = (meter::start(Work::Check), Diagnostics::default());
    let data = data::Declarations::new(&programs, program_options, &mut found);
    let options = &Options { unchecked: options.unchecked && !program_options.requires_checks, ..options.clone() };
    let input = lower::Input { programs: &programs, data: &data, sources, options };
    let module = if found.has_errors() { None } else { lower::lower(input, &mut found) };
    diagnostics.extend(causes::explain(found.into_vec(), sources, &cut_off));
    Some(module?.named(sources.file(file).path.display().to_string()))
}

/// Also gives what the lexer found, less its tokens. `None` after a syntax error, since whatever a faulty entry declared would then seem to be undefined.
fn parse(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Option<(Vec<Program>, Lexed)> {
    let errors = diagnostics.error_count();
    let lexed = mycc_lexer::cobol::lex(sources, file, ranges, &options.source, diagnostics);
    if diagnostics.error_count() > errors {
        return None;
    }
    let programs = mycc_parser::cobol::parse(&lexed, diagnostics);
    if programs.is_empty() && diagnostics.error_count() == errors {
        let start = sources.file(file).base;
        diagnostics.error(Span::new(start, start), "this file holds no COBOL program");
    }
    (diagnostics.error_count() == errors).then_some((programs, Lexed { tokens: Vec::new(), ..lexed }))
}
