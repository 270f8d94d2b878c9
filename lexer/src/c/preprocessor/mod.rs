//! The preprocessor (C17 6.10): runs directives and replaces macros, giving one flat list of tokens.
//!
//! Macros outlive a call to [`Preprocessor::run`], so a unit may be fed piece by piece.

mod condition;
mod directive;
mod expand;
mod include;
mod macros;
mod pragma;
mod predefined;

use std::mem;
use std::ops::Range;

use mycc_source::{Diagnostic, Diagnostics, FileId, Name, SourceMap, Span};

use self::condition::Conditional;
use self::include::{Guard, Includes, OpenFile};
use self::macros::Macros;
use self::pragma::Pragmas;
use super::Options;
use super::token::{self, Kind, NameTable, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Keywords get their kinds, and stray characters are errors.
    Compile,
    /// `-E`: pragmas stay among the tokens.
    Print,
}

#[derive(Debug, Default)]
pub struct Preprocessed {
    /// Ends with one [`Kind::End`].
    pub tokens: Vec<Token>,
    /// From each of these token indices on, `#pragma pack` limits the alignment of members to this, if to anything.
    pub packing: Vec<(u32, Option<u8>)>,
    /// `#pragma STDC FENV_ACCESS ON` occurs somewhere.
    pub accesses_float_environment: bool,
    /// From each of these token indices on, `#pragma GCC visibility` hides symbols, shows them, or says nothing.
    pub hiding: Vec<(u32, Option<bool>)>,
    /// `#pragma weak NAME` and `#pragma weak NAME = TARGET`.
    pub weak: Vec<(Token, Option<Name>)>,
    /// An error such as a missing header cut the tokens short, so parsing them would only mislead.
    pub abandoned: bool,
}

#[derive(Clone)]
pub struct Preprocessor {
    options: Options,
    keywords: NameTable<Kind>,
    macros: Macros,
    includes: Includes,
    pragmas: Pragmas,
    counter: u32,
    started: bool,
}

/// One call to [`Preprocessor::run`].
struct Run<'a> {
    unit: &'a mut Preprocessor,
    sources: &'a mut SourceMap,
    diagnostics: &'a mut Diagnostics,
    purpose: Purpose,
    output: Preprocessed,
    file: OpenFile,
    includers: Vec<OpenFile>,
    /// The parts of the main file still to be read, last first.
    ranges: Vec<Range<usize>>,
    conditionals: Vec<Conditional>,
    /// Tokens to read before the file's, last first.
    pending: Vec<Token>,
    expansion: expand::State,
    /// A [`Kind::End`] with no place, from which other tokens are made.
    blank: Token,
}

impl Preprocessor {
    pub fn new(options: &Options) -> Self {
        Self {
            options: options.clone(),
            keywords: token::keywords(options),
            macros: Macros::new(),
            includes: Includes::new(options),
            pragmas: Pragmas::default(),
            counter: 0,
            started: false,
        }
    }

    /// Preprocesses `ranges` of `file` as if nothing lay between them.
    pub fn run(
        &mut self,
        sources: &mut SourceMap,
        file: FileId,
        ranges: &[Range<usize>],
        purpose: Purpose,
        diagnostics: &mut Diagnostics,
    ) -> Preprocessed {
        self.includes.forget_files();
        let first_run = !mem::replace(&mut self.started, true);
        let mut run = Run {
            output: Preprocessed { packing: vec![(0, self.pragmas.packing)], ..Preprocessed::default() },
            unit: self,
            file: OpenFile::new(sources, file, 0..0),
            sources,
            diagnostics,
            purpose,
            includers: Vec::new(),
            ranges: ranges.iter().rev().cloned().collect(),
            conditionals: Vec::new(),
            pending: Vec::new(),
            expansion: expand::State::default(),
            blank: Token { kind: Kind::End, flags: 0, parameter: 0, text: Name::new(""), span: Span::NONE },
        };
        run.prepare_main_file();
        if first_run {
            run.enter_predefined();
        }
        run.read_all();
        run.output
    }

    /// Whether `span` lies in one of the system's headers, about which nobody wants warnings.
    pub fn is_system(&self, sources: &SourceMap, span: Span) -> bool {
        sources.resolve(span).is_some_and(|(file, _)| self.includes.is_system(file))
    }

    pub fn macro_names(&self) -> impl Iterator<Item = Name> {
        self.macros.names()
    }

    /// Every macro now defined, as `#define` lines.
    pub fn list_macros(&self) -> String {
        self.macros.list()
    }
}

impl Run<'_> {
    fn read_all(&mut self) {
        loop {
            let mut token = self.next_expanded();
            match token.kind {
                Kind::End => break,
                _ if self.purpose == Purpose::Print => {}
                Kind::Identifier if token.flags & Token::NOT_ASCII != 0 => self.check_characters(token),
                Kind::Identifier => token.kind = self.unit.keywords.get(token.text).unwrap_or(Kind::Identifier),
                Kind::Stray | Kind::Hash | Kind::HashHash => {
                    self.report_stray(token);
                    continue;
                }
                _ => {}
            }
            self.output.tokens.push(token);
            if self.output.tokens.len() > expand::MAX_TOKENS {
                let limit = expand::MAX_TOKENS;
                self.abandon(Diagnostic::error(token.span, format!("a file is limited to {limit} tokens")));
            }
        }
        self.unit.macros.deactivate_all();
        let end = self.output.tokens.last().map_or(self.file.scanner.here().end, |last| last.span.end);
        self.output.tokens.push(Token { span: Span::new(end, end), ..self.blank });
    }

    /// Text from a word processor or a web page brings punctuation that is not C's.
    #[cold]
    fn check_characters(&mut self, name: Token) {
        let error = |message: String| Diagnostic::error(name.span, message);
        let diagnostic = name.spelling().chars().find_map(|character| {
            let meant = match character {
                '\u{a0}' | '\u{2000}'..='\u{200b}' | '\u{202f}' | '\u{3000}' | '\u{feff}' => ' ',
                '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
                '\u{2018}'..='\u{201b}' | '\u{b4}' => '\'',
                '\u{201c}'..='\u{201f}' | '\u{ab}' | '\u{bb}' => '"',
                '\u{d7}' => '*',
                '\u{37e}' => ';',
                '\u{ff01}'..='\u{ff0f}' | '\u{ff1a}'..='\u{ff20}' => char::from_u32(u32::from(character) - 0xfee0)?,
                _ => {
                    return token::raw_byte(character).map(|byte| {
                        error(format!("the byte {byte:#04x} is not UTF-8, so it cannot be part of a name"))
                    });
                }
            };
            let meant = if meant == ' ' { "a space".to_owned() } else { format!("`{meant}`") };
            Some(error(format!("the character U+{:04X} looks like {meant}, but is not", u32::from(character))))
        });
        diagnostic.into_iter().for_each(|diagnostic| self.abandon(diagnostic));
    }

    #[cold]
    fn report_stray(&mut self, token: Token) {
        let diagnostic = match token.spelling() {
            text if text.starts_with('"') => {
                Diagnostic::error(token.span, "this string has no closing `\"` on its line")
            }
            text if text.starts_with('\'') => {
                Diagnostic::error(token.span, "this character constant has no closing `'` on its line")
            }
            "#" => Diagnostic::error(token.span, "stray `#`").note("a directive must be first on its line"),
            text if text.contains(char::is_control) => {
                Diagnostic::error(token.span, format!("stray control character `{}`", text.escape_default()))
            }
            text => Diagnostic::error(token.span, format!("stray `{text}`")),
        };
        // The rest of a broken literal would be read as code, and binary data would give an error a byte.
        if token.spelling().starts_with(['"', '\'', '#']) || self.diagnostics.error_count() >= 10 {
            return self.abandon(diagnostic);
        }
        self.diagnostics.push(diagnostic);
    }

    /// The next token of the files, after any directives before it have been carried out.
    fn next_from_file(&mut self) -> Token {
        while !self.output.abandoned {
            let token = self.file.scanner.next();
            match token.kind {
                Kind::Hash if token.starts_line() => {
                    self.directive(token);
                    // `#embed` leaves tokens behind.
                    if let Some(token) = self.pending.pop() {
                        return token;
                    }
                }
                Kind::End if self.leave_file() => {}
                _ => {
                    if self.conditionals.len() == self.file.outer_conditionals {
                        self.file.guard = Guard::Absent;
                    }
                    self.expansion.start_afresh();
                    return token;
                }
            }
        }
        self.blank
    }

    fn error(&mut self, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::error(span, message));
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        if !self.output.abandoned {
            self.diagnostics.push(diagnostic);
        }
    }

    fn warn(&mut self, diagnostic: Diagnostic) {
        if !self.unit.includes.is_system(self.file.id) {
            self.report(diagnostic);
        }
    }

    /// Reports an error after which nothing more can be read.
    fn abandon(&mut self, diagnostic: Diagnostic) {
        self.report(diagnostic);
        self.output.abandoned = true;
        self.pending.clear();
    }
}
