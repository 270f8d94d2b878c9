//! COBOL source text to tokens.
//!
//! The text passes through four steps: the reference format is removed (`format`, `directive`), what remains is cut
//! into text-words (`words`), COPY and REPLACE rewrite those (`library`), and they become tokens (`scan`).

mod directive;
mod format;
mod ignored_text;
mod keyword;
mod library;
mod program_options;
mod scan;
mod split;
mod token;
mod words;

use std::ops::Range;
use std::path::PathBuf;

use mycc_source::{Diagnostics, FileId, SourceMap, Span};

pub use format::Format;
pub use keyword::Keyword;
pub use program_options::ProgramOptions;
pub use split::{Sections, split};
pub use token::{Bytes, Comparison, Lexeme, Phrase, Spacing, Token};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where copybooks are looked for, after the current directory and that of the source file.
    pub copybook_directories: Vec<PathBuf>,
    /// `None` tells the format from the text.
    pub format: Option<Format>,
    /// Compile debugging lines even without `WITH DEBUGGING MODE`.
    pub debugging_lines: bool,
    /// Compile-time constants for `>>IF`, as name and value.
    pub definitions: Vec<(String, String)>,
}

#[derive(Debug, Default)]
pub struct Lexed {
    pub tokens: Vec<Lexeme>,
    /// Text past column 72, other than 8-character identification fields.
    pub cut_off: Vec<Span>,
    pub options: ProgramOptions,
}

/// Reads the given byte ranges of `file`, one after the other.
pub fn lex(
    sources: &mut SourceMap,
    file: FileId,
    ranges: &[Range<usize>],
    options: &Options,
    diagnostics: &mut Diagnostics,
) -> Lexed {
    let mut reader = library::Reader::new(sources, options, diagnostics);
    let words = reader.program_text(file, ranges);
    let (text, options) = reader.finish();
    let tokens = scan::tokens(&text.bytes, &words, diagnostics);
    ignored_text::report_program_text(&text.ignored, &tokens, sources, diagnostics);
    Lexed { tokens, cut_off: text.cut_off, options }
}
