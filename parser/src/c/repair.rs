//! Recovery from syntax errors, by trial (after Burke and Fisher).
//!
//! At an error, the current external declaration is parsed again with each of a few small repairs. The one that gets
//! furthest both words the message and lets parsing go on. If none helps, the statement is skipped.

use std::ops::Range;

use mycc_lexer::c::vocabulary::closest;
use mycc_lexer::c::{Kind, NameTable, Token};
use mycc_source::{Diagnostic, Diagnostics, Name, Span};

use super::bracket_step;
use super::context::{Context, Meaning, Position};
use super::feed::{Edit, Feed, Terminal};

const MAX_REPAIRS: usize = 50;
/// How many tokens all the trials together may parse again.
const MAX_WORK: usize = 4_000_000;
/// A repair must carry the parser this many tokens past the error; the second figure is as far as trials look.
const LEAST_PROGRESS: Position = 3;
const ENOUGH_PROGRESS: Position = 40;

const MISSPELLABLE: &[(&str, Kind)] = &[
    ("return", Kind::Return),
    ("while", Kind::While),
    ("for", Kind::For),
    ("else", Kind::Else),
    ("switch", Kind::Switch),
    ("case", Kind::Case),
    ("struct", Kind::Struct),
    ("union", Kind::Union),
    ("enum", Kind::Enum),
    ("typedef", Kind::Typedef),
    ("static", Kind::Static),
    ("extern", Kind::Extern),
    ("const", Kind::Const),
    ("unsigned", Kind::Unsigned),
    ("sizeof", Kind::Sizeof),
];

#[derive(Clone, Copy)]
enum Repair {
    /// The text is C23, whose new keywords are ordinary names in C17. This is no error.
    ReadAsC23,
    /// The undeclared name is meant as a type. The checker reports it, knowing more.
    AssumeType(Name),
    Misspelt(Position, &'static str, Kind),
    /// A function starts at this position while the one before it is still open.
    CloseFunction(Position),
    Insert(Terminal),
    Replace(Kind),
    Delete,
}

struct Recovery<'c, 'a, 't> {
    context: &'c Context<'a, 't>,
    edits: Vec<Edit>,
    /// Where the faulty external declaration starts, and how many came before it.
    start: Position,
    settled_declarations: usize,
    error: Position,
    /// The position of the final [`Kind::End`].
    end: Position,
    work: usize,
}

pub(super) fn parse_with_repairs(context: &Context, diagnostics: &mut Diagnostics) {
    let end = context.tokens.len() as Position - 1;
    let mut recovery =
        Recovery { context, edits: Vec::new(), start: 0, settled_declarations: 0, error: 0, end, work: 0 };
    for repairs in 0.. {
        let Err(error) = Feed::new(context, recovery.start, end, &recovery.edits).parse() else { return };
        recovery.error = error.min(end);
        recovery.start = context.settled.get();
        recovery.settled_declarations = context.unit.borrow().declarations.len();
        let candidates = recovery.candidates();
        recovery.work += (candidates.len() + 1) * (recovery.error - recovery.start.min(recovery.error)) as usize;
        if recovery.work > MAX_WORK || repairs == MAX_REPAIRS {
            break;
        }
        diagnostics.extend(recovery.recover(candidates));
    }
    diagnostics.push(recovery.unexpected().note("the rest of the file has not been checked"));
    context.rewind(recovery.start, recovery.settled_declarations);
}

impl Recovery<'_, '_, '_> {
    fn recover(&mut self, candidates: Vec<Repair>) -> Option<Diagnostic> {
        self.context.rewind(self.start, self.settled_declarations);
        let mut best = (self.error + LEAST_PROGRESS - 1, None);
        for repair in candidates {
            let reached = self.trial(repair);
            if reached > best.0 {
                best = (reached, Some(repair));
            }
        }
        let Some(repair) = best.1 else { return Some(self.skip()) };
        self.apply(repair);
        if !matches!(
            repair,
            Repair::ReadAsC23 | Repair::AssumeType(_) | Repair::Insert(Terminal::Token(Kind::Semicolon))
        ) {
            self.doubt(self.statement());
        }
        self.explain(repair)
    }

    fn kind(&self, position: Position) -> Kind {
        self.context.token(position).kind
    }

    /// In order of preference. The scopes must still be as they were at the error.
    fn candidates(&self) -> Vec<Repair> {
        let mut repairs = Vec::new();
        let undeclared = |position: &Position| {
            self.kind(*position) == Kind::Identifier
                && self.context.meaning(self.context.token(*position).text).is_none()
        };
        let spelling = |position| self.context.token(position).spelling();
        let statement = self.statement();
        if (statement.start..=self.error)
            .filter(undeclared)
            .any(|position| Kind::c23_keyword(spelling(position)).is_some())
        {
            repairs.push(Repair::ReadAsC23);
        }
        let names: Vec<_> =
            (statement.start..=self.error).rev().take(ENOUGH_PROGRESS as usize).filter(undeclared).take(3).collect();
        for &position in &names {
            let keyword = closest(spelling(position), MISSPELLABLE.iter().map(|(keyword, _)| *keyword));
            let known = MISSPELLABLE.iter().find(|(known, _)| Some(*known) == keyword);
            repairs.extend(known.map(|&(keyword, kind)| Repair::Misspelt(position, keyword, kind)));
        }
        repairs.extend(names.iter().map(|&position| Repair::AssumeType(self.context.token(position).text)));
        if self.lacks_name() || self.short_for().is_some() {
            return repairs;
        }
        if self.at_function_body() {
            if self.braces_are_short() {
                repairs.push(Repair::CloseFunction(statement.start));
            }
            return repairs;
        }
        let insert = |kind| Repair::Insert(Terminal::Token(kind));
        let likely = if self.context.token(self.error).starts_line() {
            [Kind::Semicolon, Kind::Comma]
        } else {
            [Kind::Comma, Kind::Semicolon]
        };
        repairs.extend([Kind::RightParen, Kind::RightBracket].map(insert));
        repairs.extend(likely.map(insert).into_iter().take(if self.inside_parentheses() { 2 } else { 0 }));
        repairs.extend([Kind::Semicolon, Kind::Comma, Kind::Colon, Kind::RightBrace].map(insert));
        repairs.push(Repair::Insert(Terminal::Missing));
        if self.error < self.end {
            repairs.push(Repair::Delete);
            repairs.extend(
                [Kind::Semicolon, Kind::RightParen, Kind::RightBracket, Kind::Comma, Kind::Colon].map(Repair::Replace),
            );
        }
        repairs
    }

    /// Whether the error is where a declaration's name should be.
    fn lacks_name(&self) -> bool {
        use Kind::*;
        let token = self.context.token(self.error);
        matches!(self.kind(self.error.saturating_sub(1)), Int | Char | Short | Long | Float | Double | Unsigned | Bool)
            && (matches!(token.kind, Number | Equal) || token.kind.is_keyword())
            && !token.starts_line()
            && !self.inside_parentheses()
    }

    /// The `)` of the `for` that the error is in, if that has fewer than its two `;`.
    fn short_for(&self) -> Option<Position> {
        let open = self.unclosed_bracket(self.error).filter(|&open| open > 0 && self.kind(open - 1) == Kind::For)?;
        let mut depth = 0;
        let close = (open..self.end).find(|&position| {
            depth += bracket_step(self.kind(position));
            depth == 0
        })?;
        let has_comma = (open..close).any(|position| self.kind(position) == Kind::Comma);
        (has_comma && (open..close).filter(|&position| self.kind(position) == Kind::Semicolon).count() < 2)
            .then_some(close)
    }

    fn inside_parentheses(&self) -> bool {
        self.unclosed_bracket(self.error).is_some_and(|open| self.kind(open) == Kind::LeftParen)
    }

    /// Whether the error is the `{` of a function's definition inside another function.
    fn at_function_body(&self) -> bool {
        let first = self.context.token(self.statement().start);
        let is_control = matches!(
            first.kind,
            Kind::If | Kind::Else | Kind::While | Kind::For | Kind::Switch | Kind::Do | Kind::Return
        );
        self.kind(self.error) == Kind::LeftBrace
            && self.unclosed_bracket(self.error).is_some_and(|open| self.kind(open) == Kind::LeftBrace)
            && self.kind(self.error - 1) == Kind::RightParen
            && (first.kind.is_keyword() && !is_control || self.context.meaning(first.text) == Some(Meaning::Type))
    }

    fn braces_are_short(&self) -> bool {
        let count = |kind| self.context.tokens[self.start as usize..].iter().filter(|token| token.kind == kind).count();
        count(Kind::LeftBrace) > count(Kind::RightBrace)
    }

    /// The innermost bracket that is open at `position`.
    fn unclosed_bracket(&self, position: Position) -> Option<Position> {
        let mut depth = 0;
        (self.start..position).rev().find(|&before| {
            depth += bracket_step(self.kind(before));
            depth > 0
        })
    }

    /// How far parsing gets with the repair made.
    fn trial(&mut self, repair: Repair) -> Position {
        let saved = (self.edits.clone(), self.context.parser.borrow().c23_keywords.clone());
        self.apply(repair);
        let limit = (self.error + ENOUGH_PROGRESS).min(self.end);
        let reached = Feed::new(self.context, self.start, limit, &self.edits).parse().err().unwrap_or(Position::MAX);
        self.context.rewind(self.start, self.settled_declarations);
        (self.edits, self.context.parser.borrow_mut().c23_keywords) = saved;
        if let Repair::AssumeType(name) = repair {
            self.context.parser.borrow_mut().meanings.set(name, None);
        }
        reached.min(self.error + ENOUGH_PROGRESS)
    }

    fn apply(&mut self, repair: Repair) {
        let error = self.error;
        match repair {
            Repair::ReadAsC23 => {
                let mut keywords = NameTable::default();
                let names =
                    self.context.tokens[self.start as usize..].iter().filter(|token| token.kind == Kind::Identifier);
                for token in names.filter(|token| self.context.meaning(token.text).is_none()) {
                    keywords.set(token.text, Kind::c23_keyword(token.spelling()));
                }
                self.context.parser.borrow_mut().c23_keywords = Some(keywords);
            }
            Repair::AssumeType(name) => self.context.parser.borrow_mut().predeclare_type(name),
            Repair::Misspelt(position, _, kind) => self.edit(position..position + 1, Some(Terminal::Token(kind))),
            Repair::CloseFunction(position) => self.edit(position..position, Some(Terminal::Token(Kind::RightBrace))),
            Repair::Insert(terminal) => self.edit(error..error, Some(terminal)),
            Repair::Replace(kind) => self.edit(error..error + 1, Some(Terminal::Token(kind))),
            Repair::Delete => self.edit(error..error + 1, None),
        }
    }

    fn edit(&mut self, Range { start, end }: Range<Position>, replacement: Option<Terminal>) {
        self.edits.retain(|edit| !(start..end).contains(&edit.start));
        self.edits.insert(self.edits.partition_point(|edit| edit.start <= start), Edit { start, end, replacement });
    }

    /// The tokens of the statement or declaration around the error.
    fn statement(&self) -> Range<Position> {
        let is_boundary =
            |&position: &Position| matches!(self.kind(position), Kind::Semicolon | Kind::LeftBrace | Kind::RightBrace);
        let from = self.short_for().and(self.unclosed_bracket(self.error)).unwrap_or(self.error);
        let start = (self.start..from).rev().find(is_boundary).map_or(self.start, |boundary| boundary + 1);
        start..self.end_of_construct(self.short_for().unwrap_or(self.error), 0)
    }

    /// Where a construct that is `depth` braces deep at `from` ends: after its `;` or `}`, or before an outer `}`.
    fn end_of_construct(&self, from: Position, mut depth: usize) -> Position {
        for position in from..self.end {
            match self.kind(position) {
                Kind::LeftBrace => depth += 1,
                Kind::RightBrace if depth == 0 => return position,
                Kind::RightBrace if depth == 1 => return position + 1,
                Kind::RightBrace => depth -= 1,
                Kind::Semicolon if depth == 0 => return position + 1,
                _ => {}
            }
        }
        self.end
    }

    /// Drops the statement, or failing that the whole external declaration.
    fn skip(&mut self) -> Diagnostic {
        let diagnostic = self.unexpected();
        let mut skipped = self.statement();
        let edits = self.edits.clone();
        self.edit(skipped.clone(), Some(Terminal::Token(Kind::Semicolon)));
        let limit = (skipped.end + 1).min(self.end);
        let reached = Feed::new(self.context, self.start, limit, &self.edits).parse().err();
        self.context.rewind(self.start, self.settled_declarations);
        if skipped.is_empty() || reached.is_some_and(|reached| reached < limit || limit == self.end) {
            let count = |kind| (self.start..self.error).filter(|&position| self.kind(position) == kind).count();
            let depth = count(Kind::LeftBrace).saturating_sub(count(Kind::RightBrace));
            skipped = self.start..self.end_of_construct(self.error, depth).max(self.error + 1).min(self.end);
            self.edits = edits;
            self.edit(skipped.clone(), None);
            self.edits.retain(|edit| edit.start < self.end || edit.replacement.is_none());
        }
        self.doubt(skipped);
        diagnostic
    }

    fn doubt(&self, range: Range<Position>) {
        let mut unit = self.context.unit.borrow_mut();
        unit.doubtful_spans.push(self.context.span(range.start, range.end));
        let tokens = range.map(|position| self.context.token(position));
        unit.doubtful_names.extend(tokens.filter(|token| token.kind == Kind::Identifier).map(|token| token.text));
    }

    fn unexpected(&self) -> Diagnostic {
        let token = self.context.token(self.error);
        let previous = self.context.token(self.error.saturating_sub(1));
        let found = describe(token);
        if self.at_function_body() {
            return Diagnostic::error(token.span, "a function cannot be defined inside another function");
        }
        let message = match (previous.kind, token.kind, self.unclosed_bracket(self.error)) {
            (_, Kind::End, Some(open)) => {
                let open = self.context.token(open);
                return Diagnostic::error(open.span, format!("this `{}` is never closed", open.spelling()));
            }
            (Kind::If | Kind::While | Kind::For | Kind::Switch, ..) if token.kind != Kind::LeftParen => {
                format!("expected `(` after `{}`", previous.spelling())
            }
            _ if self.short_for().is_some() => "the three parts of a `for` are separated by `;`, not `,`".to_owned(),
            (_, Kind::Number, _) if self.lacks_name() => "a name cannot start with a digit".to_owned(),
            (_, Kind::Equal, _) if self.lacks_name() => "expected a name before `=`".to_owned(),
            _ if self.lacks_name() => format!("{found} is a keyword, so it cannot be a name"),
            (Kind::Dot | Kind::Arrow, ..) => format!("expected the name of a member, not {found}"),
            (Kind::Goto, ..) => format!("expected the name of a label, not {found}"),
            (Kind::Struct | Kind::Union | Kind::Enum, ..) => format!("expected a name or `{{`, not {found}"),
            (_, Kind::Else, _) => "this `else` has no `if` before it".to_owned(),
            (Kind::Semicolon | Kind::RightBrace, _, None) => format!("expected a declaration, not {found}"),
            (_, Kind::Identifier, _) if self.context.meaning(token.text) == Some(Meaning::Type) => {
                format!("the type {found} cannot stand here")
            }
            (_, Kind::End, _) => "the file ends in the middle of a declaration".to_owned(),
            _ if self.error == 0 => format!("expected a declaration, not {found}"),
            _ => format!("{found} cannot follow {}", describe(previous)),
        };
        Diagnostic::error(token.span, message)
    }

    fn explain(&self, repair: Repair) -> Option<Diagnostic> {
        let token = self.context.token(self.error);
        let found = describe(token);
        let opener = |diagnostic: Diagnostic, closer, position| match self.unclosed_bracket(position) {
            Some(open) if bracket_step(closer) == -1 => {
                diagnostic.related(self.context.token(open).span, "to close this")
            }
            _ => diagnostic,
        };
        let after = |position: Position| {
            let previous = self.context.token(position.saturating_sub(1)).span;
            Span::new(previous.end, previous.end)
        };
        Some(match repair {
            Repair::ReadAsC23 | Repair::AssumeType(_) => return None,
            Repair::Misspelt(position, keyword, _) => {
                let name = self.context.token(position);
                Diagnostic::error(name.span, format!("`{}` is not declared", name.text))
                    .label(format!("did you mean `{keyword}`?"))
            }
            Repair::CloseFunction(position) => {
                let diagnostic = Diagnostic::error(after(position), "expected `}` before the next function");
                opener(diagnostic, Kind::RightBrace, position)
            }
            Repair::Insert(Terminal::Token(kind)) => {
                let wanted = kind.punctuator().unwrap_or_default();
                let diagnostic = Diagnostic::error(after(self.error), format!("expected `{wanted}` before {found}"));
                opener(diagnostic.label(format!("add `{wanted}` here")), kind, self.error)
            }
            Repair::Insert(_) => Diagnostic::error(token.span, format!("expected an expression before {found}")),
            Repair::Replace(kind) => {
                let message = format!("expected `{}`, not {found}", kind.punctuator().unwrap_or_default());
                opener(Diagnostic::error(token.span, message), kind, self.error)
            }
            Repair::Delete if bracket_step(token.kind) == -1 => {
                Diagnostic::error(token.span, format!("this {found} closes nothing"))
            }
            Repair::Delete => self.unexpected(),
        })
    }
}

fn describe(token: Token) -> String {
    match token.kind {
        Kind::End => "the end of the file".to_owned(),
        Kind::String => "a string".to_owned(),
        _ => format!("`{}`", token.spelling()),
    }
}
