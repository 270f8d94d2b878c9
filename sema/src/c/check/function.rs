//! Function definitions (C17 6.9.1), and the labels that belong to a whole function.

use std::sync::Arc;

use mycc_lexer::c::vocabulary::closest;
use mycc_parser::c::ast::{self, Identifier, Parameters};
use mycc_source::{Diagnostic, Name, Span};
use rustc_hash::FxHashMap;

use super::declaration::Entity;
use super::declarator::{ParameterScope, Role};
use super::scope::Scopes;
use super::switch::OpenSwitch;
use super::{Binding, Checker};
use crate::c::globals::{Definition, GlobalId, Linkage};
use crate::c::tree::{ExprId, GuardId, Label, LabelId, LocalId, StatementKind};
use crate::c::types::{FunctionType, Type};

/// What is known about the function being checked.
#[derive(Clone, Default)]
pub(super) struct FunctionState {
    /// `None` outside a function.
    pub name: Option<Name>,
    pub result: Option<Type>,
    pub variadic: bool,
    pub guard: Option<GuardId>,
    pub break_to: Option<LabelId>,
    pub continue_to: Option<LabelId>,
    pub switches: Vec<OpenSwitch>,
    /// How many statement expressions are open.
    pub expression_depth: u32,
    /// How many named labels and cases there have been. A loop that holds one can be entered in the middle.
    pub entry_count: u32,
    /// GNU C's `__label__` names, which have block scope.
    pub local_labels: Scopes<LabelId>,
    labels: FxHashMap<Name, LabelId>,
    definitions: FxHashMap<LabelId, Span>,
    /// Each mention of a label, and for a `goto` the guard in force there.
    uses: Vec<(Identifier, LabelId, Option<Option<GuardId>>)>,
}

impl Checker {
    pub(super) fn function_definition(&mut self, definition: &ast::FunctionDefinition) {
        let syntax = definition.declarator;
        let Some(name) = syntax.declarator.name else { return };
        let specified = self.specifiers(definition.specifiers, false);
        self.assume_int(&specified, name.span);
        let mut scope = ParameterScope::default();
        let (ty, attributes) =
            self.declared_type(&specified, syntax.declarator, syntax.attributes, Role::Definition(&mut scope));
        let Some(mut function) = self.types.as_function(ty).cloned() else { return };
        if let Some(Parameters::Identifiers(names @ [_, ..])) = syntax.declarator.parameters() {
            scope = self.old_style_parameters(names, definition.parameter_declarations);
            function.parameters =
                scope.parameters.iter().map(|&local| self.body.locals[local].ty.unqualified()).collect();
        }
        let ty = if function.prototyped { ty } else { self.types.function(function.clone()) };
        let id = self.function_declaration(&Entity { name, ty, specified: &specified, attributes, syntax }, true);
        let global = &mut self.globals[id];
        let replaces_inline = matches!(global.definition, Definition::Deferred(_))
            && (global.properties.gnu_inline || self.options.has_gnu_inline());
        let earlier = std::mem::replace(&mut global.span, name.span);
        if global.is_defined() && !replaces_inline {
            self.report_redefinition(name, earlier);
        }
        self.receive_parameters(id, &function, &scope.parameters, name);

        let local_labels = std::mem::take(&mut self.function.local_labels);
        let variadic = self.types.as_function(self.globals[id].ty).is_some_and(|declared| declared.variadic);
        self.function = FunctionState {
            name: Some(name.name),
            result: Some(function.result),
            variadic,
            local_labels,
            ..Default::default()
        };
        self.open_block();
        scope.names.iter().for_each(|declared| self.names.declare(declared.name, declared.meaning, declared.span));
        scope.tags.iter().for_each(|declared| self.tags.declare(declared.name, declared.meaning, declared.span));
        for length in std::mem::take(&mut self.pending_lengths) {
            self.evaluate(length);
        }
        self.block_items(definition.body.items);
        let end = definition.body.span.end;
        self.body.end = Span::new(end.saturating_sub(1), end);
        self.close_block(None, self.body.end);
        self.check_label_uses();
        (self.function.name, self.function.result, self.function.variadic) = (None, None, false);

        let global = &mut self.globals[id];
        if global.is_inline && !(global.linkage == Linkage::External && global.has_external_definition) {
            global.definition = Definition::Deferred(Arc::new(std::mem::take(&mut self.body)));
            return;
        }
        global.definition = Definition::Emitted;
        if self.errors == 0 {
            self.emitter.emit_function(id, &self.body, &self.types, &self.globals);
        }
    }

    /// Notes the type in which each parameter arrives. Without a prototype that is the promoted type.
    fn receive_parameters(&mut self, id: GlobalId, function: &FunctionType, parameters: &[LocalId], name: Identifier) {
        if !self.types.is_complete(function.result) && !self.types.is_void(function.result) {
            self.incomplete(name.span, function.result, "a function's result");
        }
        let prototype = self
            .types
            .as_function(self.globals[id].ty)
            .filter(|declared| declared.prototyped)
            .map(|declared| declared.parameters.clone());
        if prototype.as_ref().is_some_and(|prototype| prototype.len() != parameters.len()) {
            self.error(name.span, format!("`{}` was declared with parameters, but is defined with none", name.name));
        }
        for (index, &local) in parameters.iter().enumerate() {
            let ty = self.body.locals[local].ty;
            if !self.types.is_complete(ty) {
                self.incomplete(self.body.locals[local].span, ty, "a parameter");
                self.body.locals[local].ty = Type::ERROR;
            }
            let declared = prototype.as_ref().and_then(|prototype| prototype.get(index).copied());
            let passed = if function.prototyped { ty } else { declared.unwrap_or(self.types.promoted_argument(ty)) };
            self.body.parameters.push((local, passed));
        }
    }

    fn old_style_parameters(&mut self, names: &[Identifier], declarations: &[&ast::Declaration]) -> ParameterScope {
        self.old_fashioned = true;
        self.open_scope();
        for declaration in declarations {
            let specified = self.specifiers(declaration.specifiers, false);
            for item in declaration.declarators {
                self.parameter(&specified, item.declarator, item.attributes, item.declarator.span);
                if item.initializer.is_some()
                    || !names.iter().any(|name| item.declarator.name.is_some_and(|own| own.name == name.name))
                {
                    self.error(
                        item.declarator.span,
                        "only the listed parameters can be declared here, and with no initialiser",
                    );
                }
            }
        }
        let mut parameters = Vec::new();
        for &name in names {
            let local = match self.names.find_here(name.name).map(|declared| declared.meaning) {
                Some(Binding::Local(local)) if !parameters.contains(&local) => local,
                _ => {
                    let local = self.new_local(Some(name.name), Type::INT, name.span);
                    self.declare_new(name, Binding::Local(local));
                    local
                }
            };
            parameters.push(local);
        }
        let scope = ParameterScope { parameters, names: self.names.here().to_vec(), tags: self.tags.here().to_vec() };
        self.close_scope();
        scope
    }

    fn named_label(&mut self, name: Name) -> LabelId {
        let local = self.function.local_labels.find(name).map(|declared| declared.meaning);
        local.unwrap_or_else(|| {
            *self.function.labels.entry(name).or_insert_with(|| self.body.labels.push(Label::default()))
        })
    }

    pub(super) fn define_label(&mut self, name: Identifier) {
        let label = self.named_label(name.name);
        if let Some(earlier) = self.function.definitions.insert(label, name.span) {
            return self.report_redefinition(name, earlier);
        }
        self.body.labels[label].backward = true;
        self.function.entry_count += 1;
        self.body.has_nested_labels |= self.function.expression_depth > 0;
        self.place_label(label, name.span);
    }

    pub(super) fn goto(&mut self, name: Identifier, span: Span) {
        let label = self.named_label(name.name);
        self.function.uses.push((name, label, Some(self.function.guard)));
        self.emit(StatementKind::Jump(label, self.function.guard), span);
    }

    /// A label's address is its number plus one, which a computed goto switches on.
    pub(super) fn label_address(&mut self, name: Identifier, span: Span) -> ExprId {
        if self.function.name.is_none() {
            return self.invalid(span, "a label's address can be taken only inside its function");
        }
        let label = self.named_label(name.name);
        self.function.uses.push((name, label, None));
        self.body.labels[label].address_taken = true;
        let pointer = self.types.pointer_to(Type::VOID);
        self.integer(label.0 + 1, pointer, span)
    }

    pub(super) fn check_label_uses(&mut self) {
        for (name, label, from) in std::mem::take(&mut self.function.uses) {
            if self.function.definitions.contains_key(&label) {
                from.into_iter().for_each(|from| self.check_entry(from, self.body.labels[label].guard, name.span));
            } else if self.errors <= super::MAX_ERRORS && self.excused.insert(name.name) {
                let defined =
                    self.function.labels.iter().filter(|(_, label)| self.function.definitions.contains_key(label));
                let mut defined: Vec<_> = defined.map(|(name, _)| name.as_str()).collect();
                defined.sort_unstable();
                let diagnostic = Diagnostic::error(name.span, format!("this function has no label `{}`", name.name));
                self.report(match closest(name.name.as_str(), defined.into_iter()) {
                    Some(similar) => diagnostic.label(format!("did you mean `{similar}`?")),
                    None => diagnostic,
                });
            }
        }
    }

    /// A jump may leave the scope of a guard, but not enter one.
    pub(super) fn check_entry(&mut self, from: Option<GuardId>, to: Option<GuardId>, span: Span) {
        let Some(to) = to else { return };
        if !std::iter::successors(from, |&guard| self.body.guards[guard].outer).any(|guard| guard == to) {
            let diagnostic = Diagnostic::error(
                span,
                "a jump cannot enter a statement expression, or the scope of a variable-length array or cleanup",
            );
            self.report(diagnostic.related(self.body.guards[to].span, "it enters this"));
        }
    }
}
