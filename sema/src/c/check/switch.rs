//! `switch` and its labels (C17 6.8.4.2).

use mycc_parser::c::ast;
use mycc_source::{Diagnostic, Span};

use super::Checker;
use crate::c::tree::{Case, ExprId, GuardId, LabelId, Operator, StatementKind};
use crate::c::types::Type;

#[derive(Clone)]
pub(super) struct OpenSwitch {
    ty: Type,
    guard: Option<GuardId>,
    expression_depth: u32,
    cases: Vec<Case>,
    default: Option<(LabelId, Span)>,
}

impl Checker {
    pub(super) fn switch(&mut self, value: &ast::Expr, body: &ast::Statement, span: Span) {
        let mut value = self.value(value);
        if !self.types.is_integer(self.ty(value)) && !self.is_erroneous(value) {
            let mut diagnostic = Diagnostic::error(
                self.span(value),
                format!("`switch` needs an integer, not {}", self.quote(self.ty(value))),
            );
            if self.types.pointee(self.ty(value)).is_some_and(|target| self.types.size(target) == 1) {
                diagnostic = diagnostic.note("strings are compared with `strcmp`");
            }
            self.report(diagnostic);
            value = self.erroneous(span);
        }
        let value = self.promote(value);
        let (end, position) = (self.new_label(), self.body.statements.len());
        self.emit(StatementKind::Evaluate(value), self.span(value));
        let (ty, guard, expression_depth) = (self.ty(value), self.function.guard, self.function.expression_depth);
        self.function.switches.push(OpenSwitch { ty, guard, expression_depth, cases: Vec::new(), default: None });
        let outer = self.function.break_to.replace(end);
        self.check_substatement(body);
        self.function.break_to = outer;
        self.place_label(end, span);
        let Some(OpenSwitch { mut cases, default, .. }) = self.function.switches.pop() else { return };
        cases.sort_by_key(|case| case.first);
        for pair in cases.windows(2).filter(|pair| pair[1].first <= pair[0].last) {
            let [first, second] =
                if pair[0].span.start <= pair[1].span.start { [pair[0], pair[1]] } else { [pair[1], pair[0]] };
            let diagnostic =
                Diagnostic::error(second.span, format!("this `switch` has two cases for {}", pair[1].first));
            self.report(diagnostic.related(first.span, "the first"));
        }
        let value = if self.types.size(ty) > 8 { self.number_of_case(value, &mut cases) } else { value };
        self.body.statements[position].kind =
            StatementKind::Switch(value, cases, default.map_or(end, |(label, _)| label));
    }

    /// The IR switches on at most 64 bits, so a wider value is compared with each case, which is renumbered from 1.
    fn number_of_case(&mut self, value: ExprId, cases: &mut [Case]) -> ExprId {
        let (ty, span) = (self.ty(value), self.span(value));
        self.bind(value, |this, value| {
            let none = this.integer(0, Type::INT, span);
            cases.iter_mut().zip(1..).fold(none, |otherwise, (case, number)| {
                let (first, last) = (this.integer(case.first, ty, span), this.integer(case.last, ty, span));
                let (above, below) = (
                    this.operate(Operator::GreaterEqual, value, first, span),
                    this.operate(Operator::LessEqual, value, last, span),
                );
                let (inside, then) =
                    (this.operate(Operator::And, above, below, span), this.integer(number, Type::INT, span));
                (case.first, case.last) = (number, number);
                this.choose(inside, then, otherwise, span)
            })
        })
    }

    /// Places a label that the innermost `switch` jumps to, and gives that switch.
    fn switch_label(&mut self, keyword: &str, span: Span) -> Option<(LabelId, &mut OpenSwitch)> {
        let Some(switch) =
            self.function.switches.last().filter(|switch| switch.expression_depth == self.function.expression_depth)
        else {
            self.error(span, format!("`{keyword}` is not inside a `switch`"));
            return None;
        };
        self.check_entry(switch.guard, self.function.guard, span);
        let label = self.new_label();
        self.place_label(label, span);
        self.function.entry_count += 1;
        Some((label, self.function.switches.last_mut()?))
    }

    pub(super) fn case(&mut self, first: &ast::Expr, last: Option<&ast::Expr>, span: Span) {
        let ty = self.function.switches.last().map_or(Type::ERROR, |switch| switch.ty);
        let mut bound = |expr| {
            let value = self.value(expr);
            self.require_integer_constant(value, "a `case` value")?;
            let converted = self.convert(value, ty);
            Some(self.constant_bits(converted).filter(|_| !self.types.is_error(ty))? as i128)
        };
        let first = bound(first);
        let range = first.zip(last.map_or(first, bound));
        if let (Some((label, switch)), Some((first, last))) = (self.switch_label("case", span), range)
            && first <= last
        {
            switch.cases.push(Case { first, last, label, span });
        }
    }

    pub(super) fn default_case(&mut self, span: Span) {
        if let Some((_, earlier)) =
            self.switch_label("default", span).and_then(|(label, switch)| switch.default.replace((label, span)))
        {
            self.report(Diagnostic::error(span, "this `switch` has two `default`s").related(earlier, "the first"));
        }
    }
}
