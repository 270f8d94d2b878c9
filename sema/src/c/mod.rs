//! The C front end: source text in, an IR module or diagnostics out.

mod check;
mod constant;
mod globals;
mod library;
mod listing;
mod lower;
pub mod repl;
mod tree;
mod types;

use std::ops::Range;

use bumpalo::Bump;
use mycc_ir::Module;
pub use mycc_lexer::c::{MacroOption, Options, Standard};
use mycc_lexer::c::{Preprocessor, Purpose};
pub use mycc_parser::c::Line;
use mycc_parser::c::Parser;
use mycc_source::meter::{self, Work};
use mycc_source::{Diagnostic, Diagnostics, FileId, Severity, SourceMap, Span};

use self::check::{Checker, EXTENSION_NOTE};
pub use self::listing::{dump_ast, dump_symbols, dump_tokens, preprocess};

/// Compiles the `ranges` of `file` that are C. `None` if there were errors.
pub fn compile(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Option<Module> {
    Unit::new(options).feed(sources, file, ranges, diagnostics)
}

/// A translation unit, which may be fed its text piece by piece. A clone is a checkpoint to go back to.
#[derive(Clone)]
pub struct Unit {
    preprocessor: Preprocessor,
    parser: Parser,
    checker: Checker,
}

impl Unit {
    pub fn new(options: &Options) -> Self {
        let (checker, mut parser) = (Checker::new(options), Parser::default());
        checker.names.all().iter().for_each(|typedef| parser.predeclare_type(typedef.name));
        Self { preprocessor: Preprocessor::new(options), parser, checker }
    }

    /// A unit whose later modules can refer by name to everything in its earlier ones, `static` or not.
    pub fn incremental(options: &Options) -> Self {
        let mut unit = Self::new(options);
        unit.checker.emitter.export_all = true;
        unit
    }

    /// Compiles more external declarations, giving a module of what they define.
    pub fn feed(
        &mut self,
        sources: &mut SourceMap,
        file: FileId,
        ranges: &[Range<usize>],
        diagnostics: &mut Diagnostics,
    ) -> Option<Module> {
        let mut found = Diagnostics::default();
        let input = self.preprocessor.run(sources, file, ranges, Purpose::Compile, &mut found);
        if input.abandoned {
            diagnostics.extend(found.into_vec());
            return None;
        }
        let arena = Bump::new();
        let syntax = self.parser.parse(&input, &arena, &mut found);
        let _working = meter::start(Work::Check);
        self.checker.macro_names = self.preprocessor.macro_names().collect();
        self.checker.emitter.accesses_float_environment |= input.accesses_float_environment;
        self.checker.check(&syntax, found.has_errors());
        let module = self.checker.finish(&input.weak);
        let checked = std::mem::take(&mut self.checker.diagnostics);
        let mut all = found.into_vec();
        all.extend(
            checked.into_iter().filter(|diagnostic| self.is_worth_showing(diagnostic, &syntax.doubtful_spans, sources)),
        );
        all.sort_by_cached_key(|diagnostic| reading_order(sources, diagnostic.primary.span));
        let failed = all.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
        diagnostics.extend(all);
        module.filter(|_| !failed).map(|module| module.named(sources.file(file).path.display().to_string()))
    }

    /// Nobody wants advice on the system's headers, or errors that only echo a syntax error.
    fn is_worth_showing(&self, diagnostic: &Diagnostic, doubtful: &[Span], sources: &SourceMap) -> bool {
        let span = diagnostic.primary.span;
        let is_advice =
            diagnostic.severity == Severity::Warning || diagnostic.notes.iter().any(|note| note == EXTENSION_NOTE);
        let mut origins = sources.expansions(span).map(|expansion| expansion.definition).take(1).chain([span]);
        let is_echo = doubtful.iter().any(|doubtful| (doubtful.start..doubtful.end).contains(&span.start));
        !(is_echo || (is_advice && origins.any(|origin| self.preprocessor.is_system(sources, origin))))
    }
}

/// A key that puts a header's text where it was included.
fn reading_order(sources: &SourceMap, span: Span) -> Vec<u32> {
    let includer = |span: &Span| Some(sources.file(sources.resolve(*span)?.0).included_at).filter(|at| !at.is_none());
    let mut offsets: Vec<_> = std::iter::successors(Some(span), includer).map(|span| span.start).collect();
    offsets.reverse();
    offsets
}
