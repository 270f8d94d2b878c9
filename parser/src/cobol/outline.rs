//! Follows the divisions, sections and paragraphs of a source file, and hands each entry or sentence to the grammar.

use std::string::String;

use mycc_lexer::cobol::Keyword::{self, *};
use mycc_lexer::cobol::Token::{self, Key, Period};
use mycc_lexer::cobol::{Lexed, Lexeme};
use mycc_source::{Diagnostic, Diagnostics, Span};

use super::ast::{self, DataEntry, DataSection, Word};
use super::nest::{Piece, nest};
use super::{error, filter, grammar};

/// What the grammar makes of one entry or sentence.
pub enum Parsed {
    SpecialNames(Vec<(ast::SpecialName, Span)>),
    Select(ast::Select),
    Data(DataEntry),
    Header(ast::ProcedureHeader),
    Use(ast::Use),
    Sentence(Vec<(Piece, Span)>),
}

struct Outline<'a> {
    rest: &'a [Lexeme],
    cut_off: &'a [Span],
    diagnostics: &'a mut Diagnostics,
    programs: Vec<ast::Program>,
    /// The innermost program whose END PROGRAM has not come.
    current: Option<usize>,
    /// The header under which the next entry stands.
    within: Keyword,
    parser: grammar::EntryParser,
}

/// The programs in source order, each container before those it contains.
pub fn parse(lexed: &Lexed, diagnostics: &mut Diagnostics) -> Vec<ast::Program> {
    let mut outline = Outline {
        rest: &lexed.tokens,
        cut_off: &lexed.cut_off,
        diagnostics,
        programs: Vec::new(),
        current: None,
        within: Identification,
        parser: grammar::EntryParser::new(),
    };
    while !outline.rest.is_empty() {
        outline.step();
    }
    outline.programs
}

fn at(lexemes: &[Lexeme], index: usize) -> &Token {
    const END: &Token = &Period;
    lexemes.get(index).map_or(END, |lexeme| &lexeme.token)
}

fn word(lexeme: &Lexeme) -> Option<Word> {
    let (Token::Word(name) | Token::Number(name)) = lexeme.token else { return None };
    Some(Word { name, span: lexeme.span })
}

impl<'a> Outline<'a> {
    fn skip(&mut self, count: usize) {
        self.rest = &self.rest[count.min(self.rest.len())..];
    }

    fn step(&mut self) {
        let span = self.rest[0].span;
        match (at(self.rest, 0), at(self.rest, 1)) {
            (Period, _) => self.skip(1),
            (Key(Procedure), Key(Division)) if let Some(current) = self.current => {
                self.skip(2);
                self.entry(current, Division);
                self.within = Procedure;
            }
            (_, Key(Division)) => {
                self.within = Identification;
                self.skip(2);
            }
            (Key(ProgramId), _) => self.program_id(span),
            (Key(FunctionId), _) => {
                self.diagnostics.error(span, "user-defined functions (FUNCTION-ID) are not supported");
                self.rest = &[];
            }
            (Key(End), Key(Program)) => self.end_program(span),
            _ if let Some(current) = self.current => self.inside(current),
            _ => {
                self.diagnostics.error(span, "a COBOL program starts with IDENTIFICATION DIVISION and PROGRAM-ID");
                let next = self.rest.iter().position(|lexeme| lexeme.token == Key(ProgramId));
                self.skip(next.unwrap_or(usize::MAX));
            }
        }
    }

    fn program_id(&mut self, header: Span) {
        self.skip(if at(self.rest, 1) == &Period { 2 } else { 1 });
        let mut program = ast::Program { span: header, parent: self.current, ..ast::Program::default() };
        while let Some(lexeme) = self.rest.first() {
            match &lexeme.token {
                Token::Text(name) => {
                    (program.name, program.span) = (String::from_utf8_lossy(name).trim().to_owned(), lexeme.span);
                }
                Key(Common) => program.common = true,
                Key(Initial) => program.initial = true,
                Token::Word(word) if word.as_str() == "RECURSIVE" => program.recursive = true,
                Key(Is | As | Program) => {}
                _ => break,
            }
            self.skip(1);
        }
        if program.name.is_empty() {
            self.diagnostics.error(header, "PROGRAM-ID must be followed by the program's name");
        }
        (self.current, self.within) = (Some(self.programs.len()), Identification);
        self.programs.push(program);
    }

    fn end_program(&mut self, span: Span) {
        let name = match at(self.rest, 2) {
            Token::Text(name) => String::from_utf8_lossy(name).into_owned(),
            Period => String::new(),
            token => token.to_string(),
        };
        self.skip(3);
        let Some(program) = self.current.map(|current| &self.programs[current]) else {
            return self.diagnostics.error(span, "this END PROGRAM ends no program");
        };
        if !name.is_empty()
            && !program.name.eq_ignore_ascii_case(name.trim())
            && Keyword::find(&program.name.to_uppercase()).is_none()
        {
            let error = Diagnostic::error(span, format!("expected `END PROGRAM {}`, but found `{name}`", program.name));
            self.diagnostics.push(error.related(program.span, "this program is still open"));
        }
        (self.current, self.within) = (program.parent, End);
    }

    fn inside(&mut self, current: usize) {
        let first = &self.rest[0];
        let program = &mut self.programs[current];
        match (&first.token, at(self.rest, 1)) {
            (Key(header), Key(Section)) => {
                let section = match header {
                    File => Some(DataSection::File),
                    WorkingStorage => Some(DataSection::WorkingStorage),
                    LocalStorage => Some(DataSection::LocalStorage),
                    Linkage => Some(DataSection::Linkage),
                    Report => Some(DataSection::Report),
                    Configuration | InputOutput => None,
                    _ => {
                        self.diagnostics.error(first.span, format!("{} SECTION is not supported", header.as_str()));
                        return self.rest = &[];
                    }
                };
                self.within = if section.is_some() { Data } else { Identification };
                program.data.extend(section.map(DataEntry::Section));
                self.skip(2);
            }
            (
                Key(header @ (SourceComputer | ObjectComputer | SpecialNames | Repository | FileControl | IOControl)),
                _,
            ) => {
                self.within = *header;
                self.skip(1);
            }
            (Key(Declaratives), _) => self.skip(1),
            (Key(End), Key(Declaratives)) => {
                program.declaratives = program.paragraphs.len();
                program.paragraphs.push(ast::Paragraph::default());
                self.skip(2);
            }
            (Key(Select), _) => self.entry(current, Select),
            (Key(Fd | Sd), _) if self.within == Data => self.entry(current, Fd),
            (Key(Rd), _) if self.within == Data => self.entry(current, Rd),
            (_, next @ (Period | Key(Section)))
                if self.within == Procedure
                    && let Some(name) = word(first) =>
            {
                self.skip(1);
                let mut paragraph = ast::Paragraph { name: Some(name), ..ast::Paragraph::default() };
                let program = &mut self.programs[current];
                paragraph.section = program.paragraphs.last().and_then(|last| last.section);
                if *next != Period {
                    let segment = if let Token::Number(n) = at(self.rest, 1) { n.as_str().parse().ok() } else { None };
                    (paragraph.name, paragraph.section) = (None, Some(program.sections.len()));
                    program.sections.push(ast::Section { name, segment: segment.unwrap_or(0), usage: None });
                    self.rest = &self.rest[1 + usize::from(segment.is_some())..];
                }
                program.paragraphs.push(paragraph);
            }
            _ => match self.within {
                SpecialNames | Data | Procedure => self.entry(current, self.within),
                FileControl => self.entry(current, Select),
                SourceComputer | ObjectComputer | Repository | IOControl => self.commentary(current),
                _ => {
                    let error = format!("expected a division or section header, but found `{}`", first.token);
                    self.diagnostics.error(first.span, error);
                    self.sentence(Identification);
                    self.within =
                        if word(first).is_some_and(|word| word.name.as_str() == "01") { Data } else { SourceComputer };
                }
            },
        }
    }

    /// Paragraphs of which only a phrase or two has any effect.
    fn commentary(&mut self, current: usize) {
        let (lexemes, _) = self.sentence(self.within);
        let program = &mut self.programs[current];
        program.bare_functions |= self.within == Repository;
        let collect_names = |rest: &[Lexeme]| -> Vec<ast::Word> {
            let names = rest.iter().skip_while(|lexeme| matches!(lexeme.token, Key(Record | Area | For | On)));
            let is_clause = |word: &ast::Word| ["APPLY", "MULTIPLE", "RERUN"].contains(&word.name.as_str());
            names.map_while(word).take_while(|word| !is_clause(word)).collect()
        };
        for (index, lexeme) in lexemes.iter().enumerate() {
            let rest = &lexemes[index + 1..];
            match (&lexeme.token, at(rest, 0)) {
                (Key(Sequence), _) => program.collating_sequence = rest.iter().find_map(word),
                (Key(Same), Key(Record)) => {
                    program.same_record_areas.push(collect_names(rest));
                }
                (Key(Commit), _) => program.apply_commit.extend(collect_names(rest)),
                _ => {}
            }
        }
    }

    /// Takes the text up to the next period, or up to where one was evidently left out.
    fn sentence(&mut self, within: Keyword) -> (&'a [Lexeme], Span) {
        let rest = self.rest;
        let is_level = |index: usize| {
            let is_number = matches!(at(rest, index), Token::Number(level) if level.as_str().len() <= 2);
            let wants_number =
                matches!(at(rest, index - 1), Key(Value | Occurs | To | Thru | Is | Line | Column | Plus));
            is_number && !wants_number && matches!(at(rest, index + 1), Token::Word(_) | Key(Filler))
        };
        let length = (0..rest.len()).position(|index| match (at(rest, index), at(rest, index + 1)) {
            (Period, _) => true,
            _ if index == 0 => false,
            (Key(End), Key(Program | Declaratives)) | (_, Key(Division)) => true,
            (Key(Exit), Key(Section)) => false,
            (Key(SpecialNames | FileControl | ObjectComputer | Repository), _) | (_, Key(Section)) => true,
            (Key(Select), _) => within == Select,
            (Key(Fd | Sd), _) => true,
            _ => matches!(within, Data | Fd) && is_level(index),
        });
        let (lexemes, after) = rest.split_at(length.unwrap_or(rest.len()));
        let last = lexemes.last().or(after.first()).map_or(Span::NONE, |last| last.span);
        self.rest = after.get(usize::from(at(after, 0) == &Period)..).unwrap_or_default();
        match after.first() {
            Some(Lexeme { token: Period, span, .. }) => return (lexemes, *span),
            // Nothing can be misread when a program's last sentence just stops.
            None | Some(Lexeme { token: Key(End), .. }) => {
                self.diagnostics.warning(last, "a period is missing after this")
            }
            Some(_) => self.report(Diagnostic::error(last, "a period is missing after this"), lexemes),
        }
        (lexemes, last)
    }

    fn report(&mut self, mut error: Diagnostic, lexemes: &[Lexeme]) {
        let (start, end) = (lexemes.first().map_or(0, |first| first.span.start), error.primary.span.end);
        if let Some(&beyond) = self.cut_off.iter().rfind(|beyond| (start..end + 72).contains(&beyond.start)) {
            error = error.related(beyond, "this text is past column 72, where a fixed-format line ends");
        }
        self.diagnostics.push(error);
    }

    fn entry(&mut self, current: usize, within: Keyword) {
        let (lexemes, end) = self.sentence(within);
        if let Some(index) = lexemes.iter().position(|lexeme| lexeme.token == Key(Exec)) {
            let (verb, next) = (&lexemes[index], at(lexemes, index + 1));
            return self.diagnostics.error(verb.span, format!("{} {next} is not supported", verb.token));
        }
        let mut statements =
            lexemes.iter().enumerate().filter(|&(index, _)| at(lexemes, index.wrapping_sub(1)) != &Key(To));
        if let Some((_, verb)) = statements.find(|(_, lexeme)| within == Procedure && lexeme.token == Key(Entry)) {
            return self.diagnostics.error(verb.span, format!("the {} statement is not supported", verb.token));
        }
        let debugging = |section: &ast::Section| matches!(section.usage, Some(ast::Use::Debugging));
        let program = &mut self.programs[current];
        program.has_rollback |= within == Procedure && lexemes.iter().any(|lexeme| lexeme.token == Key(Rollback));
        let section = program.paragraphs.last().and_then(|last| last.section).map(|index| &mut program.sections[index]);
        if let Some(section) = section {
            // Debugging sections are comments, as they are when the object-time switch is off.
            if (at(lexemes, 0), at(lexemes, 1)) == (&Key(Use), &Key(For)) || debugging(section) {
                return section.usage = Some(ast::Use::Debugging);
            }
        }
        let parsed = filter::filter(within, lexemes).and_then(|tokens| {
            let parsed = self.parser.parse(filter::with_boundaries(tokens).map(Ok));
            parsed.map_err(|error| error::describe(error, within, lexemes, end).into())
        });
        if let Err(error) = parsed.and_then(|parsed| self.keep(current, parsed, end)) {
            self.report(*error, lexemes);
        }
    }

    fn keep(&mut self, current: usize, parsed: Parsed, end: Span) -> Result<(), Box<Diagnostic>> {
        let program = &mut self.programs[current];
        match parsed {
            Parsed::SpecialNames(mut clauses) => program.special_names.append(&mut clauses),
            Parsed::Select(select) => program.selects.push(select),
            Parsed::Data(entry) => program.data.push(entry),
            Parsed::Header(header) => program.header = header,
            Parsed::Use(usage) => match program.sections.last_mut().filter(|_| program.declaratives == 0) {
                Some(section) => section.usage = Some(usage),
                None => return Err(Diagnostic::error(end, "USE must follow a section header in DECLARATIVES").into()),
            },
            Parsed::Sentence(pieces) => {
                let sentence = nest(pieces)?;
                match program.paragraphs.last_mut() {
                    Some(paragraph) => paragraph.sentences.push(sentence),
                    None => program
                        .paragraphs
                        .push(ast::Paragraph { sentences: vec![sentence], ..ast::Paragraph::default() }),
                }
            }
        }
        Ok(())
    }
}
