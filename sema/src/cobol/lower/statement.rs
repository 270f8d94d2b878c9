//! Sends each statement to the code for its verb, and lowers the few that need no module of their own.

use mycc_ir::Value;
use mycc_parser::cobol::ast::{Block, Clause, Expr, ExprKind, Handlers, Statement, Verb};
use mycc_runtime::number::Rounding;

use super::Lowering;
use super::code::Cell;
use crate::cobol::data::{Checked, Named, error};

impl Lowering<'_, '_> {
    pub(super) fn block(&mut self, block: &Block) {
        self.note_flow(|flow| flow.statements += block.len());
        for statement in block {
            self.code.span = statement.span;
            let result = self.statement(statement);
            self.report(result);
        }
    }

    /// Runs a statement's ON phrase if it failed, and else its NOT ON phrase.
    pub(super) fn handle(&mut self, failed: Value, handlers: &Handlers) {
        if handlers.phrase.is_some() {
            self.either(failed, |this, failed| {
                if failed { &handlers.on } else { &handlers.not_on }.iter().for_each(|block| this.block(block))
            });
        }
    }

    fn statement(&mut self, Statement { verb, span, handlers }: &Statement) -> Checked<()> {
        match &**verb {
            Verb::Accept { target, from, detail } => self.accept(target, *from, detail.as_ref(), handlers)?,
            Verb::Allocate { amount, characters, initialized, returning } => {
                self.allocate(amount, *characters, *initialized, returning.as_ref())?
            }
            Verb::Alter(pairs) => pairs.iter().try_for_each(|&(paragraph, target)| self.alter(paragraph, target))?,
            Verb::Call { program, arguments, returning } => {
                self.call(program, arguments, returning.as_ref(), handlers)?
            }
            Verb::Cancel(programs) => programs.iter().try_for_each(|program| self.cancel(program))?,
            Verb::Close(files) => files.iter().try_for_each(|&(file, closing)| self.close_statement(file, closing))?,
            Verb::Commit => self.end_transaction("file_commit", "COMMIT failed"),
            Verb::Compute { value, targets } => self.guarded(handlers, |this| this.compute(value, targets))?,
            Verb::Continue => {}
            Verb::Convert { subject, from, to, bounds } => self.convert(subject, from, to, bounds)?,
            Verb::Corresponding { operator, source, target } => {
                self.guarded(handlers, |this| this.update_corresponding(*operator, source, target))?
            }
            Verb::Delete(file, retry) => self.delete(*file, retry.as_slice(), handlers)?,
            Verb::Display { operands, upon, newline } => self.display(operands, *upon, *newline)?,
            Verb::Evaluate { subjects, whens } => self.evaluate_statement(subjects, whens)?,
            Verb::ExitParagraph => self.exit_paragraph(),
            Verb::ExitPerform { cycle } => match self.frame.loops.last() {
                Some(&[next, done]) => self.code.jump(if *cycle { next } else { done }),
                None => return error(*span, "EXIT PERFORM must be inside an inline PERFORM"),
            },
            Verb::ExitProgram(code) => {
                self.set_return_code(code.as_ref())?;
                // In the main program it does nothing.
                let is_main = if self.program == 0 { self.get(Cell::IsMain) } else { self.truth(false) };
                self.either(is_main, |this, is_main| {
                    if !is_main {
                        this.leave_range(true)
                    }
                });
            }
            Verb::ExitSection => self.exit_section()?,
            Verb::Free(pointers) => pointers.iter().try_for_each(|pointer| self.free(pointer))?,
            Verb::Generate(name) => self.generate(name)?,
            Verb::GoBack(code) => {
                self.set_return_code(code.as_ref())?;
                self.leave_range(true);
            }
            Verb::GoTo { targets, depending } => self.go_to_statement(targets, depending.as_ref())?,
            Verb::If { arms, otherwise } => self.if_statement(arms, otherwise),
            Verb::Initialize(initialize) => self.initialize(initialize)?,
            Verb::Initiate(reports) => reports.iter().try_for_each(|&report| self.initiate(report))?,
            Verb::Inspect { subject, tallying, replacing } => self.inspect(subject, tallying, replacing)?,
            Verb::Markup(markup) => self.markup(markup, handlers)?,
            Verb::Pause => {
                let nowhere = self.scratch(0);
                self.flush_output();
                self.call_routine(super::routines::Routine::ReadLine, &[nowhere.address, nowhere.length]);
            }
            Verb::Move { source, targets } => self.move_statement(source, targets)?,
            Verb::MoveCorresponding { source, targets } => self.move_corresponding(source, targets)?,
            Verb::NextSentence => {
                let next = *self.frame.next_sentence.get_or_insert_with(|| self.code.new_block());
                self.code.jump(next);
            }
            Verb::Open(openings) => openings.iter().try_for_each(|opening| self.open_statement(opening))?,
            Verb::Perform { range, repeat } => {
                let range = self.range(*range)?;
                self.repeat(repeat, &mut |this| this.perform(range))?;
            }
            Verb::PerformInline { repeat, body } => self.perform_inline(repeat, body)?,
            Verb::Read { file, next, previous, into, key, locking } => {
                self.read(*file, [*next, *previous], into.as_ref(), key.as_ref(), locking, handlers)?
            }
            Verb::Release { record, from } => self.release(record, from.as_ref())?,
            Verb::Remainder { dividend, divisor, quotient, remainder } => {
                self.guarded(handlers, |this| this.divide_with_remainder([dividend, divisor], quotient, remainder))?;
            }
            Verb::Return { file, into } => self.return_statement(*file, into.as_ref(), handlers)?,
            Verb::Rewrite { record, from, locking } => self.rewrite(record, from.as_ref(), locking, handlers)?,
            Verb::Rollback => self.end_transaction("file_rollback", "ROLLBACK failed"),
            Verb::Search { table, all: false, varying, whens } => {
                self.search(table, varying.as_ref(), whens, handlers)?
            }
            Verb::Search { table, all: true, whens, .. } => self.search_all(table, whens, handlers)?,
            Verb::Set(groups) => {
                groups.iter().try_for_each(|(targets, value)| {
                    targets.iter().try_for_each(|target| self.set_statement(target, value))
                })?;
            }
            Verb::SetEnvironment { name, value } => self.set_environment(name, value)?,
            Verb::Sort(sort) => self.sort(sort)?,
            Verb::Start { file, key } => self.start(*file, key.as_ref(), None, handlers)?,
            Verb::StartAtEnd { file, last } => self.start(*file, None, Some(*last), handlers)?,
            Verb::StopRun(code) => {
                self.set_return_code(code.as_ref())?;
                let code = self.return_code()?;
                self.stop_run(code);
            }
            Verb::String { sources, target, pointer } => self.string(sources, target, pointer.as_ref(), handlers)?,
            Verb::Suppress => self.suppress()?,
            Verb::Terminate(reports) => reports.iter().try_for_each(|&report| self.terminate(report))?,
            Verb::Unstring(unstring) => self.unstring(unstring, handlers)?,
            Verb::Update { operator, value, targets } => {
                self.guarded(handlers, |this| this.update_all(*operator, value, targets))?
            }
            Verb::Unlock(file) => self.unlock(*file)?,
            Verb::Write { record, from, advancing, locking } => {
                self.write(record, from.as_ref(), advancing.as_ref(), locking, handlers)?
            }
        }
        Ok(())
    }

    fn set_statement(&mut self, target: &Expr, value: &Expr) -> Checked<()> {
        match (&target.kind, &value.kind) {
            (ExprKind::Identifier(name), &ExprKind::Truth(truth)) => {
                if let Some(&Named::Switch(number, None)) = self.data.find(self.program, name.name.name) {
                    let arguments = [self.int(number), self.int(truth.into())];
                    self.runtime("switch", &arguments);
                    return Ok(());
                }
                let Some(condition) = self.condition_name(name)? else {
                    return error(
                        target.span,
                        format!("`{}` is not a condition name (level 88) or a switch", name.name.name),
                    );
                };
                let item = &self.data.items[condition];
                let when_false = item
                    .clauses
                    .iter()
                    .find_map(|(clause, _)| if let Clause::False(value) = clause { Some(value) } else { None });
                let Some(value) = (if truth { item.values.first() } else { when_false }) else {
                    return error(target.span, format!("`{}` has no WHEN SET TO FALSE phrase", name.name.name));
                };
                let value = self.value_of_condition(
                    condition,
                    if let ExprKind::Range(first, _) = &value.kind { first } else { value },
                )?;
                let variable = self.conditional_variable(condition, name)?;
                self.move_to(&value, &variable)
            }
            (ExprKind::AddressOf(name), _) => {
                let (area, address) = (self.based_area(name)?, self.word(value)?);
                self.set(Cell::Base(area), address);
                Ok(())
            }
            _ => {
                let (term, place) = (self.term(value)?, self.target(target)?);
                self.assign(term, &place, Rounding::Truncation)
            }
        }
    }
}
