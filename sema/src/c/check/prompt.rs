//! Where C at a prompt differs from C in a file: statements stand beside declarations, initialisers need not be
//! constant, and a name may be defined again.

use std::sync::Arc;

use mycc_lexer::c::Kind;
use mycc_parser::c::ast::{self, ExternalDeclaration, MemberDeclaration, SpecifierKind};
use mycc_source::{Name, Span};

use super::declaration::Entity;
use super::function::FunctionState;
use super::initializer::LITERAL_NAME;
use super::{Binding, Checker};
use crate::c::globals::{Definition, GlobalId, Linkage};
use crate::c::tree::{ExprId, ExprKind, Intrinsic};
use crate::c::types::{FunctionType, Type};

/// The function that holds a line's statements. No program can spell it.
pub const STEP: &str = "(input)";

/// Where a step leaves the value of its last expression.
#[derive(Clone, Copy)]
pub struct Kept {
    pub symbol: Name,
    pub ty: Type,
    /// The symbol holds the address of the value.
    pub is_indirect: bool,
}

impl Checker {
    /// Checks statements, or declarations that are to last, as a function. Gives its symbol, unless there is nothing to
    /// run. With `keeps`, the value of a last expression is kept.
    pub fn check_step(&mut self, items: &[&ast::Statement], keeps: bool, span: Span) -> (Option<Name>, Option<Kept>) {
        self.function = FunctionState::default();
        (self.function.name, self.function.result) = (Some(Name::new(STEP)), Some(Type::VOID));
        let mut kept = None;
        for (index, item) in items.iter().enumerate() {
            if let ast::StatementKind::Declaration(declaration) = item.kind {
                self.declaration(declaration);
                continue;
            }
            let outer = self.open_block();
            match item.kind {
                ast::StatementKind::Expr(expr) if keeps && index + 1 == items.len() => kept = self.keep(expr),
                _ => self.statement(item),
            }
            self.close_block(outer, item.span);
        }
        self.check_label_uses();
        self.make_literals_last();
        self.function = FunctionState::default();
        let entry = (self.errors == 0 && !self.body.statements.is_empty()).then(|| {
            let ty = FunctionType { result: Type::VOID, parameters: Vec::new(), variadic: false, prototyped: true };
            let ty = self.types.function(ty);
            let id = self.new_unlinked(STEP, ty, span);
            (self.globals[id].link_name, self.globals[id].definition) = (Name::new(STEP), Definition::Emitted);
            self.body.end = span;
            self.emitter.emit_function(id, &self.body, &self.types, &self.globals);
            Name::new(STEP)
        });
        self.body.clear();
        self.pending_lengths.clear();
        (entry, kept)
    }

    fn keep(&mut self, expr: &ast::Expr) -> Option<Kept> {
        let (object, span) = (self.expr(expr), expr.span);
        let ty = self.ty(object);
        let is_indirect = self.types.is_function(ty) || (self.types.is_array(ty) && self.is_lvalue(object));
        let value = if self.types.is_array(ty) && !is_indirect { object } else { self.load(object) };
        if self.types.is_void(ty) || self.is_erroneous(value) {
            self.evaluate(value);
            return None;
        }
        if self.types.is_variably_modified(ty) {
            self.error(span, "a value whose type has a variable length cannot be shown");
            return None;
        }
        let id = self.lasting("result", self.ty(value), span);
        let target = self.node(ExprKind::Global(id), self.ty(value), span);
        let store = match self.types.is_array(self.ty(value)) {
            true => self.copy(target, value),
            false => self.assign(target, value, span),
        };
        self.evaluate(store);
        let ty = if is_indirect { ty } else { self.ty(value) };
        Some(Kept { symbol: self.globals[id].link_name, ty, is_indirect })
    }

    fn lasting(&mut self, name: &str, ty: Type, span: Span) -> GlobalId {
        let id = self.new_unlinked(name, ty, span);
        self.globals[id].definition = Definition::Tentative;
        id
    }

    fn copy(&mut self, to: ExprId, from: ExprId) -> ExprId {
        let span = self.span(from);
        let size = self.size_of(self.ty(to), span);
        let operands = [self.address_as(to, Type::VOID, span), self.address_as(from, Type::VOID, span), size];
        self.intrinsic(Intrinsic::Copy, &operands, Type::VOID, span)
    }

    /// A pointer to a compound literal must still be good on the next line.
    fn make_literals_last(&mut self) {
        for id in self.body.exprs.ids().filter(|&id| matches!(self.kind(id), ExprKind::Literal(..))).collect::<Vec<_>>()
        {
            let (ty, span) = (self.ty(id), self.span(id));
            let literal = self.node(self.kind(id).clone(), ty, span);
            let lasting = self.lasting(LITERAL_NAME, ty, span);
            let lasting = self.node(ExprKind::Global(lasting), ty, span);
            let (copy, address) = (self.copy(lasting, literal), self.address_as(lasting, ty, span));
            self.body.exprs[id].kind = ExprKind::Deref(self.sequence(copy, address, span));
        }
    }

    pub(super) fn is_at_prompt(&self) -> bool {
        self.names.at_file_scope() && self.function.name.is_some_and(|name| name.as_str() == STEP)
    }

    /// Defines a variable whose initialiser, unless it is constant, runs with the step.
    pub(super) fn define_at_prompt(&mut self, id: GlobalId, entity: &Entity) {
        let span = entity.name.span;
        self.open_scope();
        let (ty, initializer, known) = self.initialized(self.globals[id].ty, entity);
        self.close_scope();
        let initializer = initializer.unwrap_or_default();
        let (errors, reported) = (self.errors, self.diagnostics.len());
        let mut definition = Definition::Data(Arc::new(self.static_data(ty, &initializer)));
        if self.errors > errors {
            self.errors = errors;
            self.diagnostics.truncate(reported);
            let local = self.new_local(None, ty, span);
            self.initialize_local(local, initializer, span);
            let (target, value) = (self.node(ExprKind::Global(id), ty, span), self.local(local, span));
            let copy = self.copy(target, value);
            self.evaluate(copy);
            definition = Definition::Tentative;
        }
        let global = &mut self.globals[id];
        (global.ty, global.known, global.span, global.definition) = (ty, known, span, definition);
    }

    /// Forgets whatever the declaration is about to define afresh. Gives the function among that, if there is one.
    pub fn make_way_for(&mut self, declaration: ExternalDeclaration) -> Option<GlobalId> {
        match declaration {
            ExternalDeclaration::Function(function) => {
                self.forget_types_in(function.specifiers);
                self.forget(function.declarator.declarator.name?.name)
            }
            ExternalDeclaration::Declaration(declaration) => {
                self.forget_types_in(declaration.specifiers);
                let has = |keyword| {
                    let is_it =
                        |item: &ast::Specifier| matches!(item.kind, SpecifierKind::Keyword(kind) if kind == keyword);
                    declaration.specifiers.items.iter().any(is_it)
                };
                for item in declaration.declarators {
                    let only_declares = item.declarator.parameters().is_some() || has(Kind::Extern);
                    if has(Kind::Typedef) || item.initializer.is_some() || !only_declares {
                        item.declarator.name.and_then(|name| self.forget(name.name));
                    }
                }
                None
            }
            _ => None,
        }
    }

    fn forget(&mut self, name: Name) -> Option<GlobalId> {
        self.names.forget(name);
        self.linked.set(name, None).filter(|&id| self.types.is_function(self.globals[id].ty))
    }

    fn forget_types_in(&mut self, specifiers: &ast::Specifiers) {
        for item in specifiers.items {
            let tag = match item.kind {
                SpecifierKind::Record(&ast::Record { tag, members: Some(members), .. }) => {
                    for member in members {
                        if let MemberDeclaration::Members(specifiers, _) = member {
                            self.forget_types_in(specifiers);
                        }
                    }
                    tag
                }
                SpecifierKind::Enum(&ast::Enum { tag, enumerators: Some(enumerators), .. }) => {
                    enumerators.iter().for_each(|enumerator| _ = self.forget(enumerator.name.name));
                    tag
                }
                _ => None,
            };
            // An incomplete type is completed, so that the pointers to it stay good.
            let earlier = tag.and_then(|tag| self.tags.find(tag.name));
            if let Some(earlier) = earlier.filter(|earlier| self.types.is_complete(earlier.meaning)) {
                self.tags.forget(earlier.name);
            }
        }
    }

    /// The function or object that a name stands for at file scope.
    pub fn global_named(&self, name: Name) -> Option<GlobalId> {
        if let Binding::Global(id) = self.names.find(name)?.meaning { Some(id) } else { None }
    }

    /// Gives an inline function one definition for the session, so that it can be replaced like any other.
    pub fn give_one_definition(&mut self, id: GlobalId) {
        (self.globals[id].linkage, self.globals[id].has_external_definition) = (Linkage::External, true);
    }
}
