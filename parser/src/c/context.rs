//! What the grammar's actions share with the token feed: the arena, the scopes of names, and attributes not yet placed.
//!
//! A position is the index of a token. Scopes need no opening: closing one forgets all declared since its start.

use std::cell::{Cell, RefCell};

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;
use mycc_lexer::c::{Kind, Preprocessed, Token};
use mycc_source::{Name, Span};

use super::Parser;
use super::ast::*;

pub(super) type Position = u32;

/// A list being built. It is one word, which keeps the parser's stack entries small.
pub(super) type List<'a, T> = &'a mut ArenaVec<'a, T>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Type,
    Value,
}

/// Specifiers, with the positions that they lie between.
pub(super) struct SpecifierList<'a> {
    items: ArenaVec<'a, Specifier<'a>>,
    start: Position,
    end: Position,
}

/// A declaration up to its `;`.
pub(super) struct PartialDeclaration<'a> {
    pub specifiers: &'a Specifiers<'a>,
    pub declarators: ArenaVec<'a, InitDeclarator<'a>>,
    meaning: Meaning,
}

/// An attribute that lies after the token ending at `previous_end` and before the one at `next`.
pub(super) struct LooseAttribute<'a> {
    pub attribute: Attribute<'a>,
    pub previous_end: Position,
    pub next: Position,
}

pub(super) struct Context<'a, 't> {
    pub arena: &'a Bump,
    input: &'t Preprocessed,
    pub tokens: &'t [Token],
    pub parser: RefCell<Parser>,
    /// Each declaration's position, name, and the meaning that it hid.
    hidden: RefCell<Vec<(Position, Name, Option<Meaning>)>>,
    pub loose_attributes: RefCell<Vec<LooseAttribute<'a>>>,
    pub unit: RefCell<TranslationUnit<'a>>,
    /// The end of the last whole external declaration.
    pub settled: Cell<Position>,
    /// The position and kind of the token last given to the parser.
    pub lookahead: Cell<(Position, Kind)>,
}

impl<'a, 't> Context<'a, 't> {
    pub fn new(parser: Parser, input: &'t Preprocessed, arena: &'a Bump) -> Self {
        Self {
            arena,
            input,
            tokens: &input.tokens,
            parser: RefCell::new(parser),
            hidden: RefCell::default(),
            loose_attributes: RefCell::default(),
            unit: RefCell::default(),
            settled: Cell::new(0),
            lookahead: Cell::new((0, Kind::End)),
        }
    }

    pub fn finish(self) -> (Parser, TranslationUnit<'a>) {
        (self.parser.into_inner(), self.unit.into_inner())
    }

    #[inline]
    pub fn token(&self, position: Position) -> Token {
        self.tokens[position as usize]
    }

    #[inline]
    pub fn span(&self, start: Position, end: Position) -> Span {
        self.token(start).span.to(self.token(end.max(start + 1) - 1).span)
    }

    #[inline]
    pub fn identifier(&self, position: Position) -> Identifier {
        Identifier { name: self.token(position).text, span: self.token(position).span }
    }

    #[inline]
    pub fn new_node<T>(&self, node: T) -> &'a T {
        self.arena.alloc(node)
    }

    #[inline]
    pub fn expr(&self, start: Position, kind: ExprKind<'a>, end: Position) -> &'a Expr<'a> {
        self.new_node(Expr { kind, span: self.span(start, end) })
    }

    #[inline]
    pub fn statement(&self, start: Position, kind: StatementKind<'a>, end: Position) -> &'a Statement<'a> {
        self.new_node(Statement { kind, span: self.span(start, end) })
    }

    /// A statement that is a scope of its own (C17 6.8.4p3, 6.8.5p5).
    pub fn scoped(&self, start: Position, kind: StatementKind<'a>, end: Position) -> &'a Statement<'a> {
        self.close_scope(start);
        self.statement(start, kind, end)
    }

    #[inline]
    pub fn list<T>(&self, first: T) -> List<'a, T> {
        let list = self.arena.alloc(ArenaVec::with_capacity_in(1, self.arena));
        list.push(first);
        list
    }

    pub fn specifier(&self, start: Position, kind: SpecifierKind<'a>, end: Position) -> &'a Specifier<'a> {
        self.new_node(Specifier { kind, span: self.span(start, end) })
    }

    pub fn add_specifier(
        &self,
        list: Option<&'a mut SpecifierList<'a>>,
        start: Position,
        specifier: &'a Specifier<'a>,
        end: Position,
    ) -> &'a mut SpecifierList<'a> {
        let list = list.unwrap_or_else(|| {
            self.arena.alloc(SpecifierList { items: ArenaVec::with_capacity_in(2, self.arena), start, end })
        });
        list.items.push(*specifier);
        list.end = end;
        list
    }

    pub fn specifiers(&self, list: &'a SpecifierList<'a>) -> &'a Specifiers<'a> {
        self.new_node(Specifiers {
            items: &list.items,
            attributes: self.attributes(list.start, list.end),
            hidden: in_force(&self.input.hiding, list.start),
            span: self.span(list.start, list.end),
        })
    }

    /// The specifiers of a declaration that starts with its declarator.
    pub fn no_specifiers(&self, position: Position) -> &'a mut SpecifierList<'a> {
        self.arena.alloc(SpecifierList { items: ArenaVec::new_in(self.arena), start: position, end: position })
    }

    pub fn packing(&self, position: Position) -> Option<u8> {
        in_force(&self.input.packing, position)
    }

    /// Takes the attributes among and beside these tokens that no smaller construct has taken.
    #[inline]
    pub fn attributes(&self, start: Position, end: Position) -> &'a [Attribute<'a>] {
        let mut loose = self.loose_attributes.borrow_mut();
        if loose.is_empty() {
            return &[];
        }
        let first = loose.partition_point(|loose| loose.next < start);
        let last = loose.partition_point(|loose| loose.previous_end <= end).max(first);
        self.arena.alloc_slice_fill_iter(loose.drain(first..last).map(|loose| loose.attribute))
    }

    pub fn derive(
        &self,
        start: Position,
        derivation: Derivation<'a>,
        inner: &'a Declarator<'a>,
        end: Position,
    ) -> &'a Declarator<'a> {
        self.new_node(Declarator { name: inner.name, step: Some((derivation, inner)), span: self.span(start, end) })
    }

    pub fn parameter(
        &self,
        start: Position,
        specifiers: &'a SpecifierList<'a>,
        declarator: &'a Declarator<'a>,
        end: Position,
    ) -> &'a Parameter<'a> {
        if let Some(name) = declarator.name {
            self.declare(start, name.name, Meaning::Value);
        }
        let specifiers = self.specifiers(specifiers);
        self.new_node(Parameter {
            specifiers,
            declarator,
            attributes: self.attributes(start, end),
            span: self.span(start, end),
        })
    }

    pub fn start_declaration(&self, specifiers: &'a SpecifierList<'a>) -> &'a mut PartialDeclaration<'a> {
        let is_typedef = specifiers.items.iter().any(|item| matches!(item.kind, SpecifierKind::Keyword(Kind::Typedef)));
        self.arena.alloc(PartialDeclaration {
            specifiers: self.specifiers(specifiers),
            declarators: ArenaVec::with_capacity_in(1, self.arena),
            meaning: if is_typedef { Meaning::Type } else { Meaning::Value },
        })
    }

    /// A name's scope begins just after its declarator (C17 6.2.1p7).
    pub fn add_declarator(
        &self,
        declaration: &'a mut PartialDeclaration<'a>,
        start: Position,
        declarator: &'a Declarator<'a>,
        asm_label: Option<&'a Expr<'a>>,
        end: Position,
    ) -> &'a mut PartialDeclaration<'a> {
        if let Some(name) = declarator.name {
            self.declare(start, name.name, declaration.meaning);
        }
        let attributes = self.attributes(start, end);
        declaration.declarators.push(InitDeclarator { declarator, asm_label, attributes, initializer: None });
        declaration
    }

    /// Declares a function that is being defined, and brings its parameters back into scope.
    /// Fails, with a position, if what follows the declarator can only be a mistake.
    pub fn start_function(
        &self,
        specifiers: &'a SpecifierList<'a>,
        start: Position,
        declarator: &'a Declarator<'a>,
        end: Position,
    ) -> Result<&'a mut PartialDeclaration<'a>, Position> {
        let (position, next) = self.lookahead.get();
        let names: Vec<_> = match declarator.parameters() {
            Some(Parameters::Identifiers(names)) if next == Kind::LeftBrace || !names.is_empty() => {
                names.iter().map(|parameter| parameter.name).collect()
            }
            Some(Parameters::Prototype { names, .. }) if next == Kind::LeftBrace => names.to_vec(),
            _ => return Err(position),
        };
        let head = self.add_declarator(self.start_declaration(specifiers), start, declarator, None, end);
        names.into_iter().for_each(|name| self.declare(end, name, Meaning::Value));
        Ok(head)
    }

    pub fn declare(&self, position: Position, name: Name, meaning: Meaning) {
        let hidden = self.parser.borrow_mut().meanings.set(name, Some(meaning));
        self.hidden.borrow_mut().push((position, name, hidden));
    }

    #[inline]
    pub fn meaning(&self, name: Name) -> Option<Meaning> {
        self.parser.borrow().meanings.get(name)
    }

    pub fn close_scope(&self, start: Position) {
        let (mut hidden, mut parser) = (self.hidden.borrow_mut(), self.parser.borrow_mut());
        while let Some((_, name, meaning)) = hidden.pop_if(|(position, ..)| *position >= start) {
            parser.meanings.set(name, meaning);
        }
    }

    /// Returns the names that the scope declared, which a definition's body still sees (C17 6.2.1p4).
    pub fn close_prototype_scope(&self, start: Position) -> &'a [Name] {
        let names = {
            let hidden = self.hidden.borrow();
            let first = hidden.iter().rposition(|(position, ..)| *position < start).map_or(0, |index| index + 1);
            self.arena.alloc_slice_fill_iter(hidden[first..].iter().map(|&(_, name, _)| name))
        };
        self.close_scope(start);
        names
    }

    pub fn settle(&self, declaration: ExternalDeclaration<'a>, end: Position) {
        self.unit.borrow_mut().declarations.push(declaration);
        self.loose_attributes.borrow_mut().retain(|loose| loose.next >= end);
        self.settled.set(end);
    }

    /// Undoes all parsing from `position`, where `declarations` external declarations had been settled.
    pub fn rewind(&self, position: Position, declarations: usize) {
        self.close_scope(position);
        self.loose_attributes.borrow_mut().clear();
        self.unit.borrow_mut().declarations.truncate(declarations);
        self.settled.set(position);
    }
}

/// The setting that the last pragma before `position` made.
fn in_force<T: Copy>(changes: &[(Position, Option<T>)], position: Position) -> Option<T> {
    changes[..changes.partition_point(|(from, _)| *from <= position)].last()?.1
}

#[inline]
pub(super) fn push<'a, T>(list: List<'a, T>, item: T) -> List<'a, T> {
    list.push(item);
    list
}

#[inline]
pub(super) fn items<'a, T>(list: Option<List<'a, T>>) -> &'a [T] {
    list.map_or(&[], |list| &**list)
}
