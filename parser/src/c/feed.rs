//! Hands tokens to the grammar, settling what an LR(1) grammar cannot.
//!
//! - An identifier is given as two terminals: `Identifier`, then whether it names a type. The second is worked out only
//!   when the parser asks for it, by which time every scope that ends before the name has been closed.
//! - Attributes may stand almost anywhere, so they are taken out here, and each construct claims those beside it.
//! - The repairs made after syntax errors are applied.

use lalrpop_util::ParseError;
use mycc_lexer::c::Kind;
use mycc_lexer::c::vocabulary::{AttributeClass, classify_attribute};

use super::ast::{Attribute, Expr};
use super::context::{Context, LooseAttribute, Meaning, Position};
use super::{bracket_step, grammar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Terminal {
    Token(Kind),
    IsType,
    IsValue,
    /// `_Atomic` before `(`, which is a type specifier and not a qualifier (C17 6.7.2.4p4).
    AtomicSpecifier,
    /// The `:` that gives an enumeration its type, rather than a bit-field its width.
    EnumColon,
    /// Comes first when the input is an attribute's arguments rather than a translation unit.
    Arguments,
    /// A repair's stand-in for an expression.
    Missing,
}

impl Terminal {
    #[inline]
    pub fn kind(self) -> Kind {
        if let Self::Token(kind) = self { kind } else { Kind::End }
    }
}

/// Replaces the tokens from `start` up to `end`, which may be none, by a terminal or by nothing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edit {
    pub start: Position,
    pub end: Position,
    pub replacement: Option<Terminal>,
}

/// Attributes within the arguments of attributes are parsed by recursion.
const MAX_ATTRIBUTE_DEPTH: u8 = 8;

pub(super) struct Feed<'c, 'a, 't> {
    context: &'c Context<'a, 't>,
    position: Position,
    end: Position,
    /// Sorted.
    edits: &'c [Edit],
    /// The end of the token last given.
    previous_end: Position,
    queued: Option<Terminal>,
    name_needs_class: bool,
    attribute_depth: u8,
}

type Fed = Result<(Position, Terminal, Position), Position>;

impl<'c, 'a, 't> Feed<'c, 'a, 't> {
    pub fn new(context: &'c Context<'a, 't>, start: Position, end: Position, edits: &'c [Edit]) -> Self {
        let edits = &edits[edits.partition_point(|edit| edit.start < start)..];
        Self {
            context,
            position: start,
            end,
            edits,
            previous_end: start,
            queued: None,
            name_needs_class: false,
            attribute_depth: 0,
        }
    }

    /// Runs the grammar. On failure, gives the position of the first token that cannot be right.
    pub fn parse(self) -> Result<&'a [&'a Expr<'a>], Position> {
        let end = self.end;
        grammar::InputParser::new().parse(self.context, self).map_err(|error| match error {
            ParseError::UnrecognizedToken { token: (position, ..), .. }
            | ParseError::ExtraToken { token: (position, ..) } => position,
            ParseError::InvalidToken { location: position } | ParseError::User { error: position } => position,
            ParseError::UnrecognizedEof { .. } => end,
        })
    }

    #[inline]
    fn kind(&self, position: Position) -> Kind {
        self.context.tokens.get(position as usize).map_or(Kind::End, |token| token.kind)
    }

    fn classify(&self, position: Position) -> Terminal {
        match self.context.meaning(self.context.token(position).text) {
            Some(Meaning::Type) => Terminal::IsType,
            None if self.starts_pointer_declaration(position) => Terminal::IsType,
            _ => Terminal::IsValue,
        }
    }

    /// `FILE *f = ...` with `FILE` undeclared would pass for a product, and the errors would miss the point.
    fn starts_pointer_declaration(&self, position: Position) -> bool {
        let stars = (position + 1..).take_while(|&next| self.kind(next) == Kind::Star).count() as Position;
        stars > 0
            && matches!(self.kind(position.wrapping_sub(1)), Kind::Semicolon | Kind::LeftBrace | Kind::RightBrace)
            && self.kind(position + stars + 1) == Kind::Identifier
            && matches!(self.kind(position + stars + 2), Kind::Equal | Kind::Semicolon)
    }

    fn colon_gives_enum_type(&self, colon: Position) -> bool {
        let before = |back: Position| self.kind(colon.wrapping_sub(back));
        (before(1) == Kind::Enum || (before(1) == Kind::Identifier && before(2) == Kind::Enum))
            && match self.kind(colon + 1) {
                Kind::Identifier => self.classify(colon + 1) == Terminal::IsType,
                kind => kind.is_keyword() && !matches!(kind, Kind::Sizeof | Kind::Alignof | Kind::Generic),
            }
    }

    /// The position of the bracket that closes the one at `open`.
    fn closer(&self, open: Position) -> Result<Position, Position> {
        let mut depth = 0;
        let closes = |&position: &Position| {
            depth += bracket_step(self.kind(position));
            depth <= 0
        };
        (open..self.end).find(closes).ok_or(open)
    }

    fn starts_standard_attribute(&self, position: Position) -> bool {
        self.kind(position) == Kind::LeftBracket && self.kind(position + 1) == Kind::LeftBracket
    }

    /// Reads `__attribute__((...))` or `[[...]]`, whose doubled bracket starts at `open`.
    fn attribute_list(&mut self, open: Position, bracket: Kind) -> Result<(), Position> {
        if let Some(wrong) = (open..open + 2).find(|&position| self.kind(position) != bracket) {
            return Err(wrong);
        }
        let close = self.closer(open + 1)?;
        if bracket_step(self.kind(close + 1)) != -1 || self.attribute_depth == MAX_ATTRIBUTE_DEPTH {
            return Err(close + 1);
        }
        let mut position = open + 2;
        while position < close {
            position = if self.kind(position) == Kind::Comma { position + 1 } else { self.attribute(position)? };
        }
        self.position = close + 2;
        if self.kind(self.position) == Kind::Attribute || self.starts_standard_attribute(self.position) {
            return Ok(());
        }
        let mut loose = self.context.loose_attributes.borrow_mut();
        let run = loose.iter_mut().rev().take_while(|loose| loose.previous_end == self.previous_end);
        let next = (self.position..).find(|&position| self.kind(position) != Kind::Extension).unwrap_or(self.position);
        run.for_each(|loose| loose.next = next);
        Ok(())
    }

    /// Reads one attribute, and gives the position after it.
    fn attribute(&self, mut position: Position) -> Result<Position, Position> {
        let mut foreign = false;
        if self.kind(position + 1) == Kind::Colon && self.kind(position + 2) == Kind::Colon {
            foreign = !matches!(self.context.token(position).spelling(), "gnu" | "__gnu__");
            position += 3;
        }
        if self.kind(position) != Kind::Identifier && !self.kind(position).is_keyword() {
            return Err(position);
        }
        let name = self.context.identifier(position);
        let close = if self.kind(position + 1) == Kind::LeftParen { self.closer(position + 1)? } else { position };
        let mut arguments = &[][..];
        match classify_attribute(name.name.as_str()) {
            _ if foreign => return Ok(close + 1),
            AttributeClass::Harmless => return Ok(close + 1),
            AttributeClass::Implemented if close > position + 2 => {
                let (queued, attribute_depth) = (Some(Terminal::Arguments), self.attribute_depth + 1);
                let lookahead = self.context.lookahead.get();
                arguments =
                    Self { queued, attribute_depth, ..Self::new(self.context, position + 2, close, &[]) }.parse()?;
                self.context.lookahead.set(lookahead);
            }
            _ => {}
        }
        let attribute = Attribute { name, arguments };
        let loose = LooseAttribute { attribute, previous_end: self.previous_end, next: position };
        self.context.loose_attributes.borrow_mut().push(loose);
        Ok(close + 1)
    }

    #[inline]
    fn give(&mut self, start: Position, terminal: Terminal, end: Position) -> Option<Fed> {
        self.context.lookahead.set((start, terminal.kind()));
        (self.position, self.previous_end) = (end, end);
        Some(Ok((start, terminal, end)))
    }
}

impl Iterator for Feed<'_, '_, '_> {
    type Item = Fed;

    #[inline]
    fn next(&mut self) -> Option<Fed> {
        if std::mem::take(&mut self.name_needs_class) {
            return Some(Ok((self.position - 1, self.classify(self.position - 1), self.position)));
        }
        if let Some(terminal) = self.queued.take() {
            return Some(Ok((self.position, terminal, self.position)));
        }
        loop {
            let position = self.position;
            if let [edit, rest @ ..] = self.edits
                && edit.start <= position
            {
                self.edits = rest;
                self.position = position.max(edit.end);
                match edit.replacement {
                    Some(terminal) => return self.give(position, terminal, self.position),
                    None => continue,
                }
            }
            if position >= self.end {
                return None;
            }
            let token = self.context.token(position);
            let skipped = match token.kind {
                Kind::Attribute => self.attribute_list(position + 1, Kind::LeftParen),
                Kind::LeftBracket if self.starts_standard_attribute(position) => {
                    self.attribute_list(position, token.kind)
                }
                Kind::Extension => {
                    self.position += 1;
                    Ok(())
                }
                Kind::Identifier => {
                    let keyword =
                        self.context.parser.borrow().c23_keywords.as_ref().and_then(|table| table.get(token.text));
                    self.name_needs_class = keyword.is_none();
                    return self.give(position, Terminal::Token(keyword.unwrap_or(Kind::Identifier)), position + 1);
                }
                Kind::Atomic if self.kind(position + 1) == Kind::LeftParen => {
                    return self.give(position, Terminal::AtomicSpecifier, position + 1);
                }
                Kind::Colon if self.colon_gives_enum_type(position) => {
                    return self.give(position, Terminal::EnumColon, position + 1);
                }
                kind => return self.give(position, Terminal::Token(kind), position + 1),
            };
            if let Err(wrong) = skipped {
                return Some(Err(wrong));
            }
        }
    }
}
