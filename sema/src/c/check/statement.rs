//! Statements (C17 6.8), turned into labels and jumps as they are checked.

use mycc_lexer::c::Kind;
use mycc_parser::c::ast::{self, StatementKind as Syntax};
use mycc_source::{Diagnostic, Span};

use super::Checker;
use super::convert::Purpose;
use crate::c::tree::{ExprId, ExprKind, Guard, GuardId, Intrinsic, Label, LabelId, Statement, StatementKind};
use crate::c::types::Type;

impl Checker {
    #[inline]
    pub(super) fn emit(&mut self, kind: StatementKind, span: Span) {
        self.body.statements.push(Statement { kind, span });
    }

    pub(super) fn evaluate(&mut self, expr: ExprId) {
        self.emit(StatementKind::Evaluate(expr), self.span(expr));
    }

    /// A label for a place in the present scope.
    pub(super) fn new_label(&mut self) -> LabelId {
        self.body.labels.push(Label { guard: self.function.guard, ..Label::default() })
    }

    pub(super) fn place_label(&mut self, label: LabelId, span: Span) {
        self.body.labels[label].guard = self.function.guard;
        self.emit(StatementKind::Label(label), span);
    }

    pub(super) fn jump(&mut self, label: LabelId, span: Span) {
        self.emit(StatementKind::Jump(label, self.function.guard), span);
    }

    pub(super) fn add_guard(&mut self, action: Option<ExprId>, span: Span) {
        self.function.guard = Some(self.body.guards.push(Guard { outer: self.function.guard, action, span }));
    }

    /// Gives the guard to pass to [`Self::close_block`].
    pub(super) fn open_block(&mut self) -> Option<GuardId> {
        self.open_scope();
        self.function.local_labels.open();
        self.function.guard
    }

    pub(super) fn close_block(&mut self, outer: Option<GuardId>, span: Span) {
        if self.function.guard != outer {
            let after = self.new_label();
            self.jump(after, span);
            self.function.guard = outer;
            self.place_label(after, span);
        }
        if self.options.describes_variables {
            self.body.blocks.push((span, self.names.here().iter().map(|declared| declared.meaning).collect()));
        }
        self.function.local_labels.close();
        self.close_scope();
    }

    pub(super) fn statement(&mut self, statement: &ast::Statement) {
        self.deeper(statement.span, |this| match statement.kind {
            // These are blocks of their own (C17 6.8.4p3, 6.8.5p5).
            Syntax::Block(_)
            | Syntax::If(..)
            | Syntax::Switch(..)
            | Syntax::While(..)
            | Syntax::DoWhile(..)
            | Syntax::For(_) => {
                let outer = this.open_block();
                this.statement_in_scope(statement);
                this.close_block(outer, statement.span);
            }
            _ => this.statement_in_scope(statement),
        });
    }

    /// A branch or a loop body is a scope of its own, with or without braces (C17 6.8.4p3, 6.8.5p5).
    pub(super) fn check_substatement(&mut self, statement: &ast::Statement) {
        self.open_scope();
        self.statement(statement);
        self.close_scope();
    }

    fn statement_in_scope(&mut self, statement: &ast::Statement) {
        let span = statement.span;
        match statement.kind {
            Syntax::Empty => {}
            Syntax::Expr(expr) => self.discard(expr),
            Syntax::Block(block) => self.block_items(block.items),
            Syntax::Declaration(declaration) => self.declaration(declaration),
            Syntax::StaticAssertion(assertion) => self.static_assertion(assertion),
            Syntax::LocalLabels(names) => {
                for name in names {
                    let label = self.new_label();
                    self.function.local_labels.declare(name.name, label, name.span);
                }
            }
            Syntax::Label(name) => self.define_label(name),
            Syntax::Case(first, last) => self.case(first, last, span),
            Syntax::Default => self.default_case(span),
            Syntax::Labeled(label, inner) => [label, inner].into_iter().for_each(|part| self.statement(part)),
            Syntax::If(condition, then, otherwise) => self.if_statement(condition, then, otherwise, span),
            Syntax::Switch(value, body) => self.switch(value, body, span),
            Syntax::While(condition, body) => self.repeat_statement(Some(condition), body, None, None, span),
            Syntax::DoWhile(body, condition) => self.repeat_statement(None, body, None, Some(condition), span),
            Syntax::For(parts) => {
                if let Syntax::Declaration(declaration) = parts.start.kind {
                    self.check_loop_declaration(declaration);
                }
                self.statement(parts.start);
                self.repeat_statement(parts.condition, parts.body, parts.step, None, span);
            }
            Syntax::Goto(name) => self.goto(name, span),
            Syntax::ComputedGoto(target) => {
                let (target, pointer) = (self.value(target), self.types.pointer_to(Type::VOID));
                let target = self.cast(target, pointer, self.span(target));
                self.emit(StatementKind::ComputedJump(target), span);
            }
            Syntax::Continue => match self.function.continue_to {
                Some(label) => self.jump(label, span),
                None => self.error(span, "`continue` is not inside a loop"),
            },
            Syntax::Break => match self.function.break_to {
                Some(label) => self.jump(label, span),
                None => self.error(span, "`break` is not inside a loop or a `switch`"),
            },
            Syntax::Return(value) => self.return_statement(value, span),
            Syntax::Asm(asm) => self.asm(asm),
        }
    }

    pub(super) fn block_items(&mut self, items: &[&ast::Statement]) {
        for (index, item) in items.iter().enumerate() {
            if matches!(item.kind, Syntax::Label(_) | Syntax::Case(..) | Syntax::Default)
                && items.get(index + 1).is_none_or(|next| matches!(next.kind, Syntax::Declaration(_)))
            {
                self.new_in_c23(item.span, "before C23, a label must be followed by a statement");
            }
            self.statement(item);
        }
    }

    fn discard(&mut self, expr: &ast::Expr) {
        let value = self.value(expr);
        self.evaluate(value);
    }

    /// Goes on if the condition holds, and otherwise jumps.
    fn unless(&mut self, condition: &ast::Expr, otherwise: LabelId) {
        let (value, then) = (self.condition(condition), self.new_label());
        self.emit(StatementKind::Branch(value, then, otherwise), condition.span);
        self.place_label(then, condition.span);
    }

    fn if_statement(
        &mut self,
        condition: &ast::Expr,
        then: &ast::Statement,
        otherwise: Option<&ast::Statement>,
        span: Span,
    ) {
        let mut skip = self.new_label();
        self.unless(condition, skip);
        self.check_substatement(then);
        if let Some(otherwise) = otherwise {
            let end = self.new_label();
            self.jump(end, then.span);
            self.place_label(std::mem::replace(&mut skip, end), otherwise.span);
            self.check_substatement(otherwise);
        }
        self.place_label(skip, span);
    }

    /// Any loop: its test comes `before` or `after` the body and step.
    fn repeat_statement(
        &mut self,
        before: Option<&ast::Expr>,
        body: &ast::Statement,
        step: Option<&ast::Expr>,
        after: Option<&ast::Expr>,
        span: Span,
    ) {
        let (top, next, end) = (self.new_label(), self.new_label(), self.new_label());
        self.body.labels[top].starts_loop = true;
        self.place_label(top, span);
        if let Some(condition) = before {
            self.unless(condition, end);
        }
        // The step is checked before the body, so that errors come in the order of the text.
        let step = step.map(|step| self.value(step));
        let labels = self.function.entry_count;
        let outer = (self.function.break_to.replace(end), self.function.continue_to.replace(next));
        self.check_substatement(body);
        (self.function.break_to, self.function.continue_to) = outer;
        self.body.labels[top].backward = self.function.entry_count > labels;
        self.place_label(next, span);
        step.into_iter().for_each(|step| self.evaluate(step));
        match after.map(|condition| self.condition(condition)) {
            Some(condition) => self.emit(StatementKind::Branch(condition, top, end), self.span(condition)),
            None => self.jump(top, span),
        }
        self.place_label(end, span);
    }

    /// C17 6.8.5p3.
    fn check_loop_declaration(&mut self, declaration: &ast::Declaration) {
        let is_forbidden = |item: &ast::Specifier| {
            matches!(item.kind, ast::SpecifierKind::Keyword(Kind::Static | Kind::Extern | Kind::Typedef))
        };
        let declares_function = declaration.declarators.iter().any(|item| item.declarator.parameters().is_some());
        if declares_function
            || declaration.declarators.is_empty()
            || declaration.specifiers.items.iter().any(is_forbidden)
        {
            self.error(declaration.span, "a `for` loop can declare only ordinary local variables");
        }
    }

    fn return_statement(&mut self, value: Option<&ast::Expr>, span: Span) {
        let result = self.function.result.unwrap_or(Type::ERROR);
        let name = self.function.name.map_or("", |name| name.as_str());
        let value = match value.map(|value| self.value(value)) {
            Some(value) if self.types.is_void(result) => {
                if self.types.is_void(self.ty(value)) {
                    self.extension(span, "in ISO C, a function that returns `void` returns no expression");
                } else if !self.is_erroneous(value) {
                    self.violation(Diagnostic::error(
                        self.span(value),
                        format!("`{name}` returns `void`, so it cannot return a value"),
                    ));
                }
                self.evaluate(value);
                None
            }
            Some(value) => Some(self.convert_for(Purpose::Return, value, result)),
            None if self.types.is_void(result) || self.types.is_error(result) => None,
            None => {
                self.violation(Diagnostic::error(
                    span,
                    format!("`{name}` must return a value of type {}", self.quote(result)),
                ));
                None
            }
        };
        self.emit(StatementKind::Return(value, self.function.guard), span);
    }

    /// GNU C's `({ ... })`, whose value is that of its last statement.
    pub(super) fn statement_expression(&mut self, block: &ast::Block, span: Span) -> ExprId {
        if self.function.name.is_none() {
            return self.invalid(span, "a statement expression can stand only inside a function");
        }
        let (first, lengths) = (self.body.statements.len(), std::mem::take(&mut self.pending_lengths));
        let was_static = std::mem::take(&mut self.in_static_initializer);
        self.function.expression_depth += 1;
        let outside = self.function.guard;
        self.add_guard(None, span);
        let outer = self.open_block();
        let mut result = None;
        for (index, item) in block.items.iter().enumerate() {
            match item.kind {
                Syntax::Expr(expr) if index + 1 == block.items.len() => result = Some(self.value(expr)),
                _ => self.statement(item),
            }
        }
        // Leaving the block may run cleanups, so the value is put aside first.
        if let Some(value) = result.filter(|_| self.function.guard != outer) {
            let kept = self.new_local(None, self.ty(value), span);
            let kept = self.local(kept, span);
            result = (!self.types.is_void(self.ty(value))).then(|| self.load(kept));
            let keep = if result.is_some() { self.assign(kept, value, span) } else { value };
            self.evaluate(keep);
        }
        self.close_block(outer, span);
        self.function.guard = outside;
        self.function.expression_depth -= 1;
        (self.pending_lengths, self.in_static_initializer) = (lengths, was_static);
        let statements = self.body.statements.split_off(first);
        self.node(ExprKind::Statements(statements, result), result.map_or(Type::VOID, |value| self.ty(value)), span)
    }

    /// Only `asm` with no instructions is supported: it is a barrier that hands its operands back unchanged.
    pub(super) fn asm(&mut self, asm: &ast::Asm) {
        let Some(template) = self.string_text(asm.template) else { return };
        if !template.trim().is_empty() {
            // Headers have it in inline functions that few programs call, so lowering refuses it, if it gets there.
            let assembly = self.intrinsic(Intrinsic::Assembly, &[], Type::VOID, asm.template.span);
            if self.function.name.is_none() {
                self.report(crate::c::lower::refuse_assembly(asm.template.span));
            }
            return self.evaluate(assembly);
        }
        let operands = |section: usize| asm.sections.get(section).copied().unwrap_or_default().iter();
        let mut outputs: Vec<_> = operands(0).map(|operand| operand.value.map(|value| self.expr(value))).collect();
        for operand in operands(1) {
            let Some(mut effect) = operand.value.map(|value| self.expr(value)) else { continue };
            // An input whose constraint is an output's number shares that output's register.
            let tied = self.string_text(operand.constraint).and_then(|constraint| constraint.parse::<usize>().ok());
            if let Some(output) =
                tied.and_then(|index| outputs.get_mut(index)?.take()).filter(|&output| self.is_lvalue(output))
            {
                let value = self.load(effect);
                let value = self.cast(value, self.ty(output), asm.span);
                effect = self.assign(output, value, asm.span);
            }
            self.evaluate(effect);
        }
        outputs.into_iter().flatten().for_each(|output| self.evaluate(output));
        let barrier = self.intrinsic(Intrinsic::Barrier, &[], Type::VOID, asm.span);
        self.evaluate(barrier);
    }
}
