//! Initialisers (C17 6.7.9) and compound literals, flattened to a list of stores.

use std::sync::Arc;

use mycc_parser::c::ast::{self, Designator};
use mycc_source::{Diagnostic, Name, Span};

use super::Checker;
use super::convert::Purpose;
use crate::c::globals::Definition;
use crate::c::tree::{ExprId, ExprKind, Initializer, LocalId, StatementKind, Store};
use crate::c::types::{BitField, CONST, Length, MAX_OBJECT_SIZE, Type, TypeKind};

/// The most stores that range designators may make of one initialiser.
const MAX_REPEATED_STORES: u64 = 1 << 24;
/// A local with at least this many constant stores is copied from a static image instead.
const STORES_WORTH_AN_IMAGE: usize = 16;

/// A subobject.
#[derive(Clone, Copy)]
struct Part {
    ty: Type,
    offset: u64,
    bits: Option<BitField>,
}

/// An aggregate being filled, and which of its parts comes next.
#[derive(Clone, Copy)]
struct Cursor {
    whole: Part,
    index: u64,
}

#[derive(Default)]
struct Filling {
    initializer: Initializer,
    /// No store so far reaches past this offset.
    reach: u64,
}

/// `count` more copies of what a designator's initialiser stores, `stride` bytes apart.
struct Repeat {
    count: u64,
    stride: u64,
}

impl Checker {
    /// Also gives the object's type, with the length that the initialiser implies.
    pub(super) fn initializer(&mut self, ty: Type, syntax: ast::Initializer) -> (Type, Initializer) {
        let (mut filling, whole) = (Filling::default(), Part { ty, offset: 0, bits: None });
        let length = match syntax {
            ast::Initializer::List(list) => self.fill_from_list(whole, list, &mut filling),
            ast::Initializer::Expr(expr) => {
                let value = self.inferred_value.take().unwrap_or_else(|| self.expr(expr));
                if self.types.is_array(ty) && !self.initializes_whole(ty, value) {
                    self.error(
                        expr.span,
                        format!(
                            "{} must be initialised by a list in braces, or by a string of its kind",
                            self.quote(ty)
                        ),
                    );
                    return (Type::ERROR, Initializer::default());
                }
                self.fill_from_value(whole, value, &mut filling)
            }
        };
        let ty = match self.types.kind(ty) {
            TypeKind::Array(element, Length::Unknown) => {
                self.sized_array(element, Length::Fixed(length), syntax.span())
            }
            _ => ty,
        };
        (ty, filling.initializer)
    }

    /// Whether a value initialises all of an object, rather than just its first scalar.
    fn initializes_whole(&self, ty: Type, value: ExprId) -> bool {
        let given = self.ty(value);
        match (self.types.kind(ty), self.types.kind(given)) {
            (_, TypeKind::Error) => true,
            (TypeKind::Array(element, _), TypeKind::Array(unit, _))
                if matches!(self.kind(value), ExprKind::String(_)) =>
            {
                let is_character =
                    |ty| self.types.is_integer(ty) && self.types.size(ty) == 1 && !self.types.is_bool(ty);
                (is_character(element) && is_character(unit)) || self.types.compatible_unqualified(element, unit)
            }
            // GNU C lets a compound literal initialise an array.
            (TypeKind::Array(..), TypeKind::Array(..)) if self.is_compound_literal(value) => {
                self.types.compatible_targets(ty, given)
            }
            (TypeKind::Array(..), _) => false,
            (TypeKind::Record(_) | TypeKind::Vector(..), _) => self.types.compatible_unqualified(ty, given),
            _ => true,
        }
    }

    fn is_compound_literal(&self, expr: ExprId) -> bool {
        matches!(*self.kind(expr), ExprKind::Global(id) if self.globals[id].name.as_str() == LITERAL_NAME)
    }

    /// Gives the number of elements, if the object is an array.
    fn fill_from_value(&mut self, part: Part, value: ExprId, filling: &mut Filling) -> u64 {
        let (mut ty, mut length) = (part.ty, 0);
        let value = match (self.types.kind(ty), self.types.kind(self.ty(value))) {
            (TypeKind::Array(_, room), TypeKind::Array(_, Length::Fixed(given))) => {
                length = given;
                match room {
                    Length::Fixed(room) if room + 1 < given => {
                        let message =
                            format!("this string has {} characters, but the array has room for {room}", given - 1);
                        self.violation(Diagnostic::error(self.span(value), message));
                    }
                    Length::Unknown => ty = self.ty(value),
                    _ => {}
                }
                value
            }
            _ => {
                let value = self.load(value);
                self.convert_for(Purpose::Initialization, value, ty)
            }
        };
        self.clear_if_filled(Part { ty, ..part }, filling);
        filling.initializer.stores.push(Store { offset: part.offset, ty, bits: part.bits, value: Some(value) });
        filling.reach = filling.reach.max(part.offset.saturating_add(self.types.size(ty)));
        length
    }

    /// An aggregate that is initialised again starts again from zero.
    fn clear_if_filled(&self, part: Part, filling: &mut Filling) {
        if part.offset < filling.reach && self.types.is_in_memory(part.ty) {
            filling.initializer.stores.push(Store { offset: part.offset, ty: part.ty, bits: None, value: None });
        }
    }

    /// Gives the number of elements, if the object is an array.
    fn fill_from_list(&mut self, whole: Part, list: &ast::InitializerList, filling: &mut Filling) -> u64 {
        self.clear_if_filled(whole, filling);
        if list.items.is_empty() {
            self.new_in_c23(list.span, "before C23, an initialiser list cannot be empty");
        }
        if self.fill_from_table(whole, list, filling).is_some() {
            return list.items.len() as u64;
        }
        let (mut cursors, mut length) = (vec![Cursor { whole, index: 0 }], 0);
        for (position, item) in list.items.iter().enumerate() {
            let mut repeats = Vec::new();
            if !item.designators.is_empty() {
                cursors.truncate(1);
                if self.designate(&mut cursors, item.designators, &mut repeats, filling).is_none() {
                    return length.max(1);
                }
            }
            let value = match item.value {
                ast::Initializer::Expr(expr) => Some(self.expr(expr)),
                ast::Initializer::List(_) => None,
            };
            let is_only_string = |&value: &ExprId| {
                position == 0
                    && item.designators.is_empty()
                    && self.types.is_array(whole.ty)
                    && self.types.is_array(self.ty(value))
            };
            if let Some(string) = value.filter(is_only_string).filter(|&value| self.initializes_whole(whole.ty, value))
            {
                length = self.fill_from_value(whole, string, filling);
                cursors[0].index = u64::MAX;
                continue;
            }
            let Some(part) = self.next_part(&mut cursors, value) else {
                if !self.types.is_error(whole.ty) {
                    self.violation(Diagnostic::error(
                        item.value.span(),
                        format!("{} has no room for this initialiser", self.quote(whole.ty)),
                    ));
                }
                break;
            };
            let first_store = filling.initializer.stores.len();
            match (item.value, value) {
                (ast::Initializer::List(inner), _) => {
                    _ = self.deeper(inner.span, |this| this.fill_from_list(part, inner, filling))
                }
                (_, value) => _ = value.map(|value| self.fill_from_value(part, value, filling)),
            }
            self.repeat(first_store, &repeats, filling, item.value.span());
            length = length.max(cursors[0].index + 1);
            self.advance(&mut cursors);
        }
        length
    }

    /// Stores a long list of plain numbers as one block of bytes. That halves the memory that a 10 MB table needs.
    fn fill_from_table(&mut self, whole: Part, list: &ast::InitializerList, filling: &mut Filling) -> Option<()> {
        let (TypeKind::Array(element, room), count) = (self.types.kind(whole.ty), list.items.len() as u64) else {
            return None;
        };
        let numbers = list.items.iter().map(|item| match (item.designators, item.value) {
            ([], ast::Initializer::Expr(expr @ ast::Expr { kind: ast::ExprKind::Number(_), .. })) => Some(expr),
            _ => None,
        });
        let fits = !matches!(room, Length::Fixed(room) if room < count);
        if list.items.len() < STORES_WORTH_AN_IMAGE
            || !fits
            || !self.types.is_real(element)
            || numbers.clone().any(|number| number.is_none())
        {
            return None;
        }
        let (mark, size, mut bytes) = (self.body.exprs.len(), self.types.size(element) as usize, Vec::new());
        for number in numbers {
            let value = self.value(number?);
            let value = self.convert(value, element);
            bytes.extend(&self.constant_bits(value)?.to_le_bytes()[..size]);
            self.body.exprs.truncate(mark);
        }
        let ty = self.types.array_of(element, Length::Fixed(count));
        let table = self.node(ExprKind::String(bytes.into()), ty, list.span);
        self.fill_from_value(whole, table, filling);
        Some(())
    }

    /// The part that a cursor is at, moving it past padding. `None` if the aggregate is full.
    fn current_part(&self, cursor: &mut Cursor) -> Option<Part> {
        let Cursor { whole, index } = *cursor;
        let element = |ty: Type, count: u64| {
            (index < count).then(|| Part {
                ty,
                offset: whole.offset.saturating_add(index.saturating_mul(self.types.size(ty))),
                bits: None,
            })
        };
        match self.types.kind(whole.ty) {
            TypeKind::Array(ty, Length::Fixed(count)) => element(ty, count),
            TypeKind::Array(ty, _) => element(ty, u64::MAX),
            TypeKind::Vector(ty, lanes) => element(ty, lanes.into()),
            TypeKind::Record(id) => {
                let members = self.types.records[id].members.get(index as usize..)?;
                let skipped = members.iter().position(|member| !member.is_padding())?;
                cursor.index += skipped as u64;
                Some(Part {
                    ty: members[skipped].ty,
                    offset: whole.offset.saturating_add(members[skipped].offset),
                    bits: members[skipped].bits,
                })
            }
            _ => (index == 0).then_some(whole),
        }
    }

    /// Steps past the part just filled. One member fills a union.
    fn advance(&self, cursors: &mut [Cursor]) {
        if let Some(cursor) = cursors.last_mut() {
            let is_union = self.types.as_record(cursor.whole.ty).is_some_and(|record| record.is_union);
            cursor.index = if is_union { u64::MAX } else { cursor.index + 1 };
        }
    }

    /// The part that the next initialiser is for, entering aggregates whose braces were left out (C17 6.7.9p20).
    fn next_part(&self, cursors: &mut Vec<Cursor>, value: Option<ExprId>) -> Option<Part> {
        loop {
            match self.current_part(cursors.last_mut()?) {
                Some(part) if value.is_none_or(|value| self.initializes_whole(part.ty, value)) => return Some(part),
                // An empty aggregate uses up the value, as in gcc; and an array of them would never end.
                Some(part) if self.types.size(part.ty) == 0 && self.types.is_complete(part.ty) => return None,
                Some(whole) => cursors.push(Cursor { whole, index: 0 }),
                None if cursors.len() == 1 => return None,
                None => {
                    cursors.pop();
                    self.advance(cursors);
                }
            }
        }
    }

    /// Moves the cursors to the part that a designation names: for a range, to its last element.
    fn designate(
        &mut self,
        cursors: &mut Vec<Cursor>,
        path: &[&Designator],
        repeats: &mut Vec<Repeat>,
        filling: &mut Filling,
    ) -> Option<()> {
        for (position, designator) in path.iter().enumerate() {
            if position > 0 {
                let whole = self.current_part(cursors.last_mut()?)?;
                cursors.push(Cursor { whole, index: 0 });
            }
            let ty = cursors.last()?.whole.ty;
            match **designator {
                Designator::Member(name) => {
                    self.find_member(ty, name)?;
                    self.designate_member(cursors, name.name, filling)?;
                }
                Designator::Index(first, last) => {
                    let (first, last) = self.designated_range(ty, first, last)?;
                    cursors.last_mut()?.index = last;
                    if last > first {
                        repeats.push(Repeat { count: last - first, stride: self.types.size(self.types.element(ty)?) });
                    }
                }
            }
        }
        Some(())
    }

    fn designate_member(&self, cursors: &mut Vec<Cursor>, name: Name, filling: &mut Filling) -> Option<()> {
        loop {
            let cursor = cursors.last_mut()?;
            let record = self.types.as_record(cursor.whole.ty)?;
            let index = *record.by_name.get(&name)?;
            let member = record.members[index as usize];
            // A scalar member replaces whichever member of the union was given before.
            if record.is_union && !self.types.is_in_memory(member.ty) {
                self.clear_if_filled(cursor.whole, filling);
            }
            cursor.index = index.into();
            if member.name.is_some() {
                return Some(());
            }
            let whole = self.current_part(cursor)?;
            cursors.push(Cursor { whole, index: 0 });
        }
    }

    fn designated_range(&mut self, array: Type, first: &ast::Expr, last: Option<&ast::Expr>) -> Option<(u64, u64)> {
        let span = first.span.to(last.unwrap_or(first).span);
        let first = self.integer_constant(first, "a designator")?;
        let last = last.map_or(Some(first), |last| self.integer_constant(last, "a designator"))?;
        let length = match self.types.kind(array) {
            TypeKind::Error => return None,
            TypeKind::Array(_, Length::Fixed(length)) => length,
            TypeKind::Array(element, _) => MAX_OBJECT_SIZE / 4 / self.types.size(element).max(1),
            _ => {
                self.error(span, format!("{} is not an array, so it has no numbered elements", self.quote(array)));
                return None;
            }
        };
        if first < 0 || last < first || last >= length.into() {
            self.error(span, format!("this designates no element of {}", self.quote(array)));
            return None;
        }
        Some((first as u64, last as u64))
    }

    /// Copies the stores just made for the last element of each range to the elements before it.
    fn repeat(&mut self, first_store: usize, repeats: &[Repeat], filling: &mut Filling, span: Span) {
        let stores = &mut filling.initializer.stores;
        for &Repeat { count, stride } in repeats {
            let originals = first_store..stores.len();
            if count.saturating_mul(originals.len() as u64).saturating_add(stores.len() as u64) > MAX_REPEATED_STORES {
                return self
                    .error(span, format!("range designators may initialise at most {MAX_REPEATED_STORES} elements"));
            }
            for step in (1..=count).take_while(|_| !originals.is_empty()) {
                let start = stores.len();
                stores.extend_from_within(originals.clone());
                stores[start..].iter_mut().for_each(|store| store.offset = store.offset.saturating_sub(step * stride));
            }
            filling.initializer.repeats = true;
        }
    }

    pub(super) fn initialize_local(&mut self, local: LocalId, initializer: Initializer, span: Span) {
        let ty = self.body.locals[local].ty;
        self.forbid_flexible_stores(ty, &initializer, span);
        let is_constant = |store: &Store| store.value.is_none_or(|value| self.constant_bits(value).is_some());
        let is_dense = self.types.size(ty) / 64 < initializer.stores.len() as u64;
        if initializer.stores.len() < STORES_WORTH_AN_IMAGE || !is_dense || !initializer.stores.iter().all(is_constant)
        {
            return self.emit(StatementKind::Initialize(local, initializer), span);
        }
        let constant = self.types.qualified(ty, CONST);
        let image = self.static_literal(constant, &initializer, span);
        let stores = vec![Store { offset: 0, ty, bits: None, value: Some(image) }];
        self.emit(StatementKind::Initialize(local, Initializer { stores, repeats: false }), span);
    }

    fn forbid_flexible_stores(&mut self, ty: Type, initializer: &Initializer, span: Span) {
        let size = self.types.size(ty);
        let overflows =
            |store: &Store| store.bits.is_none() && store.offset.saturating_add(self.types.size(store.ty)) > size;
        if !self.types.is_error(ty) && initializer.stores.iter().any(overflows) {
            self.error(span, "only a static object can initialise a flexible array member");
        }
    }

    fn static_literal(&mut self, ty: Type, initializer: &Initializer, span: Span) -> ExprId {
        let id = self.new_unlinked(LITERAL_NAME, ty, span);
        self.globals[id].definition = Definition::Data(Arc::new(self.static_data(ty, initializer)));
        self.node(ExprKind::Global(id), ty, span)
    }

    /// C17 6.5.2.5.
    pub(super) fn compound_literal(&mut self, name: &ast::TypeName, list: &ast::InitializerList, span: Span) -> ExprId {
        let mark = self.pending_lengths.len();
        let ty = self.type_name(name);
        if self.types.is_variable(ty) {
            return self.invalid(name.span, "a compound literal cannot have a variable length");
        }
        if !self.types.is_complete(ty) && !self.types.is_array(ty) {
            return self.incomplete(name.span, ty, "a compound literal");
        }
        let (ty, mut initializer) = self.initializer(ty, ast::Initializer::List(list));
        let ty = self.variable_type(ty, ast::Identifier { name: Name::new("this literal"), span });
        if self.in_static_initializer || self.names.at_file_scope() {
            return self.static_literal(ty, &initializer, span);
        }
        self.forbid_flexible_stores(ty, &initializer, span);
        if let Some(Store { value: Some(value), .. }) = initializer.stores.first_mut() {
            *value = self.after_lengths(mark, *value);
        }
        let local = self.new_local(None, ty, span);
        self.node(ExprKind::Literal(local, Box::new(initializer)), ty, span)
    }
}

/// The name of an unnamed static object. The dot keeps its symbol out of symbol tables.
pub(super) const LITERAL_NAME: &str = ".literal";
