//! Conditions, IF and EVALUATE.

use std::collections::VecDeque;

use mycc_ir::{BinaryOp, BlockId, Condition, Type, Value};
use mycc_parser::cobol::ast::{self, Block, Comparison, Expr, ExprKind, Identifier, When};
use mycc_runtime::number::{Encoding, Format};
use mycc_source::Span;

use super::Lowering;
use super::place::{Operand, Place};
use super::plan::Home;
use super::term::Term;
use super::text::Text;
use crate::cobol::data::{Checked, Class, ItemId, Literal, Named, error};

/// What an abbreviated relation leaves out: the subject and comparison of the one before.
#[derive(Clone, Copy)]
struct Implied<'e> {
    subject: Subject<'e>,
    comparison: Comparison,
}

#[derive(Clone, Copy)]
enum Subject<'e> {
    /// Evaluated at each use, since the relation that named it may have been skipped.
    Written(&'e Expr),
    Selection(&'e Operand),
}

/// A subject of EVALUATE.
enum Selection {
    Value(Operand),
    Truth(Value),
}

impl Lowering<'_, '_> {
    /// Branches on the condition.
    pub(super) fn condition(&mut self, expr: &Expr, yes: BlockId, no: BlockId) {
        let result = self.test(expr, &mut None, yes, no);
        if self.report(result).is_none() {
            let unknown = self.code.emit(mycc_ir::Op::StackSave, Type::I64);
            self.code.branch(unknown, yes, no);
        }
    }

    /// Leaves for `target` if the condition's truth is `wanted`, and else goes on.
    pub(super) fn leave_when(&mut self, expr: &Expr, wanted: bool, target: BlockId) {
        let next = self.code.new_block();
        if wanted {
            self.condition(expr, target, next)
        } else {
            self.condition(expr, next, target)
        }
        self.code.switch_to(next);
    }

    pub(super) fn if_statement(&mut self, arms: &VecDeque<(Expr, Block)>, otherwise: &Block) {
        let done = self.code.new_block();
        for (condition, body) in arms {
            let next = self.code.new_block();
            self.code.span = condition.span;
            self.leave_when(condition, false, next);
            self.block(body);
            self.code.jump(done);
            self.code.switch_to(next);
        }
        self.block(otherwise);
        self.code.continue_in(done);
    }

    fn subject(&mut self, subject: Subject) -> Checked<Operand> {
        match subject {
            Subject::Written(expr) => self.operand(expr),
            Subject::Selection(operand) => Ok(operand.clone()),
        }
    }

    fn test<'e>(
        &mut self,
        expr: &'e Expr,
        implied: &mut Option<Implied<'e>>,
        yes: BlockId,
        no: BlockId,
    ) -> Checked<()> {
        let earlier = |implied: &Option<Implied<'e>>| {
            implied.map_or_else(|| error(expr.span, "expected a condition, such as a comparison"), Ok)
        };
        let holds = match &expr.kind {
            ExprKind::Not(inner) => return self.test(inner, implied, no, yes),
            ExprKind::And(parts) | ExprKind::Or(parts) => {
                let all = matches!(expr.kind, ExprKind::And(_));
                for part in parts {
                    let next = self.code.new_block();
                    if all { self.test(part, implied, next, no) } else { self.test(part, implied, yes, next) }?;
                    self.code.switch_to(next);
                }
                self.code.jump(if all { yes } else { no });
                return Ok(());
            }
            ExprKind::Relation(subject, comparison, object) => {
                let subject = subject.as_deref().map_or_else(
                    || earlier(implied).map(|last| last.subject),
                    |subject| Ok(Subject::Written(subject)),
                )?;
                *implied = Some(Implied { subject, comparison: *comparison });
                return self.test_object(object, implied, yes, no);
            }
            ExprKind::Class(Some(subject), ast::Class::Omitted) if let Some(name) = subject.identifier() => {
                let address = self.address_of(name)?;
                self.is(Condition::Eq, address, 0)
            }
            ExprKind::Class(subject, class) => {
                let subject = subject.as_deref().map_or_else(
                    || earlier(implied).map(|last| last.subject),
                    |subject| Ok(Subject::Written(subject)),
                )?;
                let operand = self.subject(subject)?;
                self.class_test(&operand, *class, expr.span)?
            }
            ExprKind::Identifier(name)
                if let Some(&Named::Switch(number, Some(on))) = self.data.find(self.program, name.name.name) =>
            {
                let arguments = [self.int(number), self.int(-1)];
                let status = self.runtime("switch", &arguments);
                self.is(Condition::Eq, status, on.into())
            }
            ExprKind::Identifier(name) if let Some(condition) = self.condition_name(name)? => {
                return self.test_condition_name(condition, name, yes, no);
            }
            _ => return earlier(implied).and_then(|_| self.test_object(expr, implied, yes, no)),
        };
        self.branch(holds, yes, no);
        Ok(())
    }

    /// The object of a relation whose subject and comparison are known. `A = (B OR C)` has several.
    fn test_object<'e>(
        &mut self,
        object: &'e Expr,
        implied: &mut Option<Implied<'e>>,
        yes: BlockId,
        no: BlockId,
    ) -> Checked<()> {
        let Some(Implied { subject, comparison }) =
            implied.filter(|_| !matches!(object.kind, ExprKind::And(_) | ExprKind::Or(_) | ExprKind::Not(_)))
        else {
            return self.test(object, implied, yes, no);
        };
        let (left, right) = (self.subject(subject)?, self.operand(object)?);
        let holds = self.relation(&left, comparison, &right, object.span)?;
        self.branch(holds, yes, no);
        Ok(())
    }

    pub(super) fn condition_name(&self, name: &Identifier) -> Checked<Option<ItemId>> {
        if !matches!(self.data.find(self.program, name.name.name), Some(Named::Item(_))) {
            let is_function = self.environment().bare_functions;
            let is_undefined = self.data.find(self.program, name.name.name).is_none() && !is_function;
            return if is_undefined { Err(self.data.undefined(self.program, name.name).into()) } else { Ok(None) };
        }
        Ok(Some(self.data.item(self.program, name)?).filter(|&item| self.data.items[item].class == Class::Condition))
    }

    /// The item that a condition name tests.
    pub(super) fn conditional_variable(&mut self, condition: ItemId, name: &Identifier) -> Checked<Place> {
        self.locate(self.data.items[condition].parent.unwrap_or(condition), name)
    }

    pub(super) fn value_of_condition(&self, condition: ItemId, value: &Expr) -> Checked<Operand> {
        self.data.constant(self.data.program_of(condition), value).map(Operand::Literal)
    }

    fn test_condition_name(&mut self, condition: ItemId, name: &Identifier, yes: BlockId, no: BlockId) -> Checked<()> {
        let variable = Operand::Item(self.conditional_variable(condition, name)?);
        for value in self.data.items[condition].values {
            let holds = self.matches(&variable, value, |this, value| this.value_of_condition(condition, value))?;
            self.leave_if(holds, yes);
        }
        self.code.jump(no);
        Ok(())
    }

    /// Whether the operand equals a value, or lies in a range of them.
    fn matches(
        &mut self,
        operand: &Operand,
        value: &Expr,
        evaluate: impl Fn(&mut Self, &Expr) -> Checked<Operand>,
    ) -> Checked<Value> {
        let compare = |this: &mut Self, comparison, value: &Expr| {
            let other = evaluate(this, value)?;
            this.relation(operand, comparison, &other, value.span)
        };
        let ExprKind::Range(low, high) = &value.kind else { return compare(self, Comparison::Equal, value) };
        let (above, below) =
            (compare(self, Comparison::GreaterOrEqual, low)?, compare(self, Comparison::LessOrEqual, high)?);
        Ok(self.code.and(above, below))
    }

    pub(super) fn relation(
        &mut self,
        left: &Operand,
        comparison: Comparison,
        right: &Operand,
        span: Span,
    ) -> Checked<Value> {
        if self.is_numeric(left) && self.is_numeric(right) {
            let (left, right) = (self.term_of(left, false, span)?, self.term_of(right, false, span)?);
            return Ok(self.compare_terms(left, comparison, right));
        }
        let repeats = |operand: &Operand| matches!(operand, Operand::Literal(Literal::Repeated { .. }));
        if repeats(left) && !repeats(right) {
            return self.relation(right, comparison.mirrored(), left, span);
        }
        // SPACES or LOW-VALUES can only be meant as a test of the bytes themselves.
        let raw = matches!(right, Operand::Literal(Literal::Repeated { pattern, .. }) if !pattern[0].is_ascii_digit());
        let (first, second) = (if raw { self.raw_text(left) } else { self.characters(left) }?, self.characters(right)?);
        Ok(self.compare_text(&first, comparison, &second, repeats(right)))
    }

    fn class_test(&mut self, operand: &Operand, class: ast::Class, span: Span) -> Checked<Value> {
        let members = |test: fn(&u8) -> bool| (0..=u8::MAX).map(|byte| u8::from(test(&byte))).collect::<Vec<u8>>();
        let table = match class {
            ast::Class::Positive | ast::Class::Negative | ast::Class::Zero => {
                let comparison = match class {
                    ast::Class::Positive => Comparison::Greater,
                    ast::Class::Negative => Comparison::Less,
                    _ => Comparison::Equal,
                };
                return self.relation(
                    operand,
                    comparison,
                    &Operand::Literal(Literal::Repeated { pattern: (*b"0").into(), zero: true }),
                    span,
                );
            }
            ast::Class::Numeric => match operand {
                Operand::Item(place) if let Some(format) = self.format(place) => {
                    return Ok(self.holds_number(place, format));
                }
                _ if self.is_numeric(operand) => return Ok(self.truth(true)),
                _ => members(u8::is_ascii_digit),
            },
            ast::Class::Alphabetic => members(|byte| byte.is_ascii_alphabetic() || *byte == b' '),
            ast::Class::Lower => members(|byte| byte.is_ascii_lowercase() || *byte == b' '),
            ast::Class::Upper => members(|byte| byte.is_ascii_uppercase() || *byte == b' '),
            ast::Class::Named(word) => match self.data.find(self.program, word.name) {
                Some(Named::Class(table)) => table.clone(),
                Some(_) => {
                    return error(word.span, format!("expected a comparison or a class name before `{}`", word.name));
                }
                None => return Err(self.data.undefined(self.program, word).into()),
            },
            ast::Class::Omitted => return error(span, "only a parameter can be OMITTED"),
        };
        let text = self.raw_text(operand)?;
        if matches!(class, ast::Class::Numeric)
            && self.frame.repeats
            && let Some(length @ 2..=18) = self.fixed_length(&text)
        {
            let digits = self.decode_decimal(text.address, Format::new(Encoding::Zoned, length as u8, 0, false));
            return Ok(self.is(Condition::Eq, digits.flaws, 0));
        }
        let count = self.count_members(&text, &table);
        Ok(self.code.compare(Condition::Eq, count, text.length))
    }

    /// The sum of the table's entries for the text's characters.
    pub(super) fn count_members(&mut self, text: &Text, table: &[u8]) -> Value {
        if self.fixed_length(text) != Some(1) {
            let [table, size] = self.buffer(table);
            return self.runtime("text_count", &[text.address, text.length, table, size]);
        }
        let byte = self.load_word(text.address, 0, 1, false);
        self.look_up_byte(table, byte)
    }

    fn holds_number(&mut self, place: &Place, format: Format) -> Value {
        if !format.is_decimal() || self.home(place) != Home::Bytes {
            return self.truth(true);
        }
        let address = self.readable(place);
        if !self.converts_in_line(format) {
            let arguments = self.described(address, format);
            let valid = self.runtime("number_is_valid", &arguments);
            return self.is(Condition::Ne, valid, 0);
        }
        let digits = self.decode_decimal(address, format);
        let mut flaws = digits.flaws;
        if format.encoding == Encoding::Packed {
            let sign = self.imm(BinaryOp::Or, digits.sign, format.signed.into());
            let wrong = self.imm(BinaryOp::Xor, sign, if format.signed { 0xd } else { 0xf });
            flaws = self.code.or(flaws, wrong);
        }
        self.is(Condition::Eq, flaws, 0)
    }

    fn is_condition(&self, expr: &Expr) -> Checked<bool> {
        Ok(match &expr.kind {
            ExprKind::Identifier(name) => {
                matches!(self.data.find(self.program, name.name.name), Some(Named::Switch(..)))
                    || self.condition_name(name)?.is_some()
            }
            kind => matches!(
                kind,
                ExprKind::Relation(..) | ExprKind::Class(..) | ExprKind::Not(_) | ExprKind::And(_) | ExprKind::Or(_)
            ),
        })
    }

    fn truth_of(&mut self, expr: &Expr) -> Value {
        if let ExprKind::Truth(truth) = expr.kind {
            return self.truth(truth);
        }
        let [yes, no, next] = [(); 3].map(|()| self.code.new_block());
        self.condition(expr, yes, no);
        for (block, truth) in [(yes, true), (no, false)] {
            let truth = self.truth(truth);
            self.code.switch_to(block);
            self.code.jump_with(next, &[truth]);
        }
        self.code.switch_to(next);
        self.code.block_param(next, Type::I32)
    }

    fn selection(&mut self, subject: &Expr) -> Checked<Selection> {
        if matches!(subject.kind, ExprKind::Truth(_)) || self.is_condition(subject)? {
            return Ok(Selection::Truth(self.truth_of(subject)));
        }
        self.operand(subject).map(Selection::Value)
    }

    pub(super) fn evaluate_statement(&mut self, subjects: &[Expr], whens: &[When]) -> Checked<()> {
        let selections = subjects.iter().map(|subject| self.selection(subject)).collect::<Checked<Vec<_>>>()?;
        let done = self.code.new_block();
        for When { alternatives, body } in whens {
            let chosen = self.code.new_block();
            for objects in alternatives {
                let (next, span) = (self.code.new_block(), objects[0].span);
                if objects.len() != subjects.len() {
                    self.diagnostics
                        .error(span, format!("this WHEN must have {} objects, one for each subject", subjects.len()));
                }
                self.code.span = span;
                for (selection, object) in selections.iter().zip(objects) {
                    let result = self.select(selection, object, next);
                    self.report(result);
                }
                self.code.jump(chosen);
                self.code.switch_to(next);
            }
            let rest = self.code.new_block();
            self.code.jump(if alternatives.is_empty() { chosen } else { rest });
            self.code.switch_to(chosen);
            self.block(body);
            self.code.jump(done);
            self.code.switch_to(rest);
        }
        self.code.continue_in(done);
        Ok(())
    }

    /// Goes on if the object matches.
    fn select(&mut self, selection: &Selection, object: &Expr, no: BlockId) -> Checked<()> {
        let yes = self.code.new_block();
        match (selection, &object.kind) {
            (_, ExprKind::Any) => self.code.jump(yes),
            (Selection::Truth(truth), kind) if self.known(*truth) == Some(1) && !matches!(kind, ExprKind::Truth(_)) => {
                self.condition(object, yes, no)
            }
            (Selection::Truth(truth), _) => {
                let other = self.truth_of(object);
                let same = self.code.compare(Condition::Eq, *truth, other);
                self.branch(same, yes, no);
            }
            (Selection::Value(operand), ExprKind::Range(low, high)) => {
                let (low, inside, outside) =
                    if let ExprKind::Not(low) = &low.kind { (low, no, yes) } else { (low, yes, no) };
                let range = Expr { kind: ExprKind::Range(low.clone(), high.clone()), span: object.span };
                let holds = self.matches(operand, &range, Self::operand)?;
                self.branch(holds, inside, outside);
            }
            (Selection::Value(operand), _) => {
                self.test(
                    object,
                    &mut Some(Implied { subject: Subject::Selection(operand), comparison: Comparison::Equal }),
                    yes,
                    no,
                )?;
            }
        }
        self.code.switch_to(yes);
        Ok(())
    }

    pub(super) fn number_operand(number: super::number::Number) -> Operand {
        Operand::Computed(Term::Exact(number))
    }
}
