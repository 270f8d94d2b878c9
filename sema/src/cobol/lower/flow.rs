//! Paragraphs, PERFORM, GO TO and ALTER.
//!
//! As in GnuCOBOL, only the innermost PERFORM can end at a paragraph's end. So a PERFORM is a call of a function that
//! holds every paragraph reachable from the range's start, and returns at the end of its last. The function's result
//! says whether the whole program has ended. Ranges that reach too far share one function, the tangle, which takes
//! the first and last paragraphs as arguments.

use mycc_ir::{BinaryOp, BlockId, Builder, Condition, Function, Signature, Type};
use mycc_parser::cobol::ast::{Block, Expr, Operator, ProcedureName, ProcedureRange, Program, Repeat, Varying};
use mycc_runtime::number::Rounding;
use mycc_source::{Diagnostic, Id, Name};
use rustc_hash::FxHashMap;

use super::code::Cell;
use super::plan::Flow;
use super::routines::Routine;
use super::term::Term;
use super::{Frame, Lowering};
use crate::cobol::data::{Checked, error};

/// Paragraphs by their number in the program. A `last` past them all means until the program ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Range {
    pub program: usize,
    pub first: usize,
    pub last: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Point {
    Start(usize),
    End(usize),
}

/// Segments from this one on start afresh, their ALTERs undone, whenever control enters them.
const INDEPENDENT: u32 = 50;

/// The procedure names of a program.
pub(super) struct Labels {
    paragraphs: FxHashMap<Name, Vec<usize>>,
    sections: FxHashMap<Name, Vec<usize>>,
    /// The first and last paragraphs of each section.
    pub extents: Vec<(usize, usize)>,
}

impl Labels {
    pub fn new(program: &Program) -> Self {
        let (paragraphs, sections) = Default::default();
        let mut labels = Self { paragraphs, sections, extents: vec![(usize::MAX, 0); program.sections.len()] };
        for (index, paragraph) in program.paragraphs.iter().enumerate() {
            paragraph.name.into_iter().for_each(|word| labels.paragraphs.entry(word.name).or_default().push(index));
            if let Some(section) = paragraph.section {
                labels.extents[section] = (labels.extents[section].0.min(index), index);
            }
        }
        for (index, section) in program.sections.iter().enumerate() {
            labels.sections.entry(section.name.name).or_default().push(index);
        }
        labels
    }
}

fn reaches(function: &Function, target: BlockId) -> bool {
    let (mut seen, mut pending) = (vec![false; function.blocks.len()], vec![Function::ENTRY]);
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut seen[block.index()], true) {
            pending.extend(function.blocks[block].terminator.edges().iter().map(|edge| edge.target));
        }
    }
    seen[target.index()]
}

impl Lowering<'_, '_> {
    /// The first and last paragraphs that a name stands for. One in the current section needs no qualifier.
    fn resolve(&self, ProcedureName { name, section }: ProcedureName) -> Checked<(usize, usize)> {
        let (labels, program) = (&self.labels[self.program], &self.programs[self.program]);
        let named = labels.paragraphs.get(&name.name).map_or(&[][..], Vec::as_slice);
        let sections = labels.sections.get(&section.unwrap_or(name).name).map_or(&[][..], Vec::as_slice);
        let home = if section.is_some() {
            sections.first().copied()
        } else {
            program.paragraphs[self.frame.paragraph].section
        };
        let (first, last) = home.map_or((0, 0), |home| labels.extents[home]);
        let local = &named[named.partition_point(|&index| index < first)..];
        let local = &local[..local.partition_point(|&index| index <= last && home.is_some())];
        match (local, named, sections, section) {
            (&[only], ..) | ([], &[only], [], None) => Ok((only, only)),
            ([], [], &[only], None) => Ok(labels.extents[only]),
            ([], .., Some(section)) => {
                error(name.span, format!("there is no paragraph `{}` in a section `{}`", name.name, section.name))
            }
            ([], [], [], None) => {
                let error = Diagnostic::error(name.span, format!("there is no paragraph or section `{}`", name.name));
                let known = labels.paragraphs.keys().chain(labels.sections.keys()).map(|name| name.as_str());
                Err(crate::cobol::suggest(error, name.name, known).into())
            }
            _ => {
                let mut error = Diagnostic::error(
                    name.span,
                    format!("more than one paragraph or section is called `{}`", name.name),
                );
                for word in named.iter().filter_map(|&index| program.paragraphs[index].name).take(2) {
                    error = error.related(word.span, "defined here");
                }
                Err(error.into())
            }
        }
    }

    pub(super) fn range(&self, range: ProcedureRange) -> Checked<Range> {
        let (first, last) = self.resolve(range.first)?;
        let last = range.last.map_or(Ok(last), |last| self.resolve(last).map(|(_, last)| last))?;
        Ok(Range { program: self.program, first, last })
    }

    /// What the survey is learning about the current paragraph. Outside paragraphs there is nothing to learn.
    pub(super) fn note_flow(&mut self, note: impl FnOnce(&mut Flow)) {
        if let Some((program, paragraph)) = self.frame.surveyed {
            note(&mut self.notes.flows[program][paragraph]);
        }
    }

    fn point(&mut self, point: Point) -> BlockId {
        *self.frame.points.entry(point).or_insert_with(|| {
            self.frame.pending.push(point);
            self.code.new_block()
        })
    }

    pub(super) fn survey_paragraph(&mut self, paragraph: usize) {
        self.code = Builder::new(Signature::new(&[], Type::I32));
        self.frame = Frame { surveyed: Some((self.program, paragraph)), ..Frame::default() };
        self.paragraph(paragraph);
        let end = self.point(Point::End(paragraph));
        self.notes.flows[self.program][paragraph].falls_through = reaches(&self.code.function, end);
    }

    fn paragraph(&mut self, index: usize) {
        self.frame.paragraph = index;
        let paragraph = &self.programs[self.program].paragraphs[index];
        if let Some(word) = paragraph.name {
            self.code.span = word.span;
        }
        if paragraph.name.is_some() || !paragraph.sentences.is_empty() {
            self.mark_paragraph(true);
        }
        if let Some(targets) = self.alterations(index) {
            let (altered, unaltered) = (self.get(Cell::Altered(self.program, index)), self.code.new_block());
            self.jump_by_number(altered, targets.iter().map(|&target| (target + 1, target)), unaltered);
        }
        for sentence in &paragraph.sentences {
            self.block(sentence);
            if let Some(next) = self.frame.next_sentence.take() {
                self.code.continue_in(next);
            }
        }
        self.exit_paragraph();
    }

    /// For `--profile`.
    pub(super) fn mark_paragraph(&mut self, entered: bool) {
        let program = &self.programs[self.program];
        let Some(paragraph) = program.paragraphs.get(self.frame.paragraph).filter(|_| self.options.profile) else {
            return;
        };
        let word = paragraph.name.or(paragraph.section.map(|section| program.sections[section].name));
        let place = self.sources.describe(word.map_or(program.span, |word| word.span)).unwrap_or_default();
        let label =
            format!("{}{} ({place})", word.map_or(String::new(), |word| format!("{} of ", word.name)), program.name);
        let ([label, length], entered) = (self.buffer(label.as_bytes()), self.int(entered.into()));
        self.runtime("profile_mark", &[label, length, entered]);
    }

    fn alterations(&self, paragraph: usize) -> Option<Vec<usize>> {
        self.plan?.survey.alterations.get(&(self.program, paragraph)).map(|targets| targets.iter().copied().collect())
    }

    /// Writes the body of a range's function, or with no `range` of the tangle.
    pub(super) fn write_paragraphs(&mut self, range: Option<Range>) {
        let (Some(plan), program) = (self.plan, self.program) else { return };
        let all = range.is_none().then_some(&plan.survey.ranges).into_iter().flatten().copied();
        let tangled: Vec<Range> =
            all.filter(|other| other.program == program && plan.tangled.contains(other)).collect();
        let ends: rustc_hash::FxHashSet<usize> = tangled.iter().map(|range| range.last).collect();
        self.frame.repeats = range.is_none_or(|range| plan.repeated.contains(&range));
        match range {
            Some(range) => self.jump_to(range.first),
            None => {
                let mut starts: Vec<usize> = tangled.iter().map(|range| range.first).collect();
                starts.dedup();
                let cases: Vec<_> = starts
                    .into_iter()
                    .map(|first| (first as u64, first as u64, self.point(Point::Start(first))))
                    .collect();
                self.code.switch(self.code.param(0), cases[1..].iter().copied(), cases[0].2);
            }
        }
        while let Some(point) = self.frame.pending.pop() {
            self.code.switch_to(self.frame.points[&point]);
            match point {
                Point::Start(index) if index >= plan.survey.flows[program].len() => self.leave_range(true),
                Point::Start(index) => self.paragraph(index),
                Point::End(index) if range.is_some_and(|range| range.last == index) => self.leave_range(false),
                Point::End(index) => {
                    if ends.contains(&index) {
                        let done = self.is(Condition::Eq, self.code.param(1), index as i64);
                        self.when(done, |this| this.leave_range(false));
                    }
                    self.frame.paragraph = index;
                    self.go_to(index + 1);
                }
            }
        }
    }

    pub(super) fn leave_range(&mut self, program_ends: bool) {
        self.note_flow(|flow| flow.exits_program |= program_ends);
        let result = self.truth(program_ends);
        self.code.ret(Some(result));
    }

    pub(super) fn exit_paragraph(&mut self) {
        let paragraph = self.frame.paragraph;
        if self.plan.is_some_and(|plan| !plan.survey.flows[self.program][paragraph].falls_through) {
            return self.code.trap(mycc_ir::Trap::Unreachable);
        }
        let end = self.point(Point::End(paragraph));
        self.code.jump(end);
    }

    pub(super) fn exit_section(&mut self) -> Checked<()> {
        let Some(section) = self.programs[self.program].paragraphs[self.frame.paragraph].section else {
            return error(self.code.span, "EXIT SECTION must be inside a section");
        };
        let last = self.labels[self.program].extents[section].1;
        self.note_flow(|flow| flow.leaves_to = Some(last));
        let end = self.point(Point::End(last));
        self.code.jump(end);
        Ok(())
    }

    fn jump_to(&mut self, paragraph: usize) {
        let start = self.point(Point::Start(paragraph));
        self.code.jump(start);
    }

    fn enter_segment(&mut self, target: usize) {
        let (Some(plan), program) = (self.plan, &self.programs[self.program]) else { return };
        let segment = |paragraph: usize| Some(program.sections[program.paragraphs.get(paragraph)?.section?].segment);
        if segment(target) >= Some(INDEPENDENT) && segment(target) != segment(self.frame.paragraph) {
            for &(owner, altered) in plan.survey.alterations.keys() {
                if owner == self.program && segment(altered) == segment(target) {
                    self.set_to(Cell::Altered(owner, altered), 0);
                }
            }
        }
    }

    fn go_to(&mut self, paragraph: usize) {
        self.note_flow(|flow| flow.goes_to.push(paragraph));
        self.enter_segment(paragraph);
        self.jump_to(paragraph);
    }

    /// Goes to the paragraph that is paired with the number, or else goes on in `otherwise`.
    fn jump_by_number(
        &mut self,
        number: mycc_ir::Value,
        targets: impl Iterator<Item = (usize, usize)>,
        otherwise: BlockId,
    ) {
        let cases: Vec<_> = targets.map(|(number, target)| (number as u64, target, self.code.new_block())).collect();
        self.code.switch(number, cases.iter().map(|&(number, _, block)| (number, number, block)), otherwise);
        for (_, target, block) in cases {
            self.code.switch_to(block);
            self.go_to(target);
        }
        self.code.switch_to(otherwise);
    }

    pub(super) fn go_to_statement(&mut self, names: &[ProcedureName], depending: Option<&Expr>) -> Checked<()> {
        let targets =
            names.iter().map(|&name| self.resolve(name).map(|(first, _)| first)).collect::<Checked<Vec<_>>>()?;
        match (&targets[..], depending) {
            ([], None) => {}
            (&[only], None) => self.go_to(only),
            (_, None) => {
                return error(names[1].name.span, "GO TO with several names needs DEPENDING ON; is a period missing?");
            }
            (_, Some(number)) => {
                let (number, otherwise) = (self.word(number)?, self.code.new_block());
                self.jump_by_number(number, (1..).zip(targets), otherwise);
            }
        }
        Ok(())
    }

    pub(super) fn alter(&mut self, paragraph: ProcedureName, target: ProcedureName) -> Checked<()> {
        let ((first, last), (target, _)) = (self.resolve(paragraph)?, self.resolve(target)?);
        let statement = self.programs[self.program].paragraphs[last].sentences.iter().flatten().next();
        if first != last
            || !statement.is_some_and(|statement| {
                matches!(*statement.verb, mycc_parser::cobol::ast::Verb::GoTo { depending: None, .. })
            })
        {
            return error(paragraph.name.span, "ALTER must name a paragraph that starts with GO TO");
        }
        self.notes.alterations.entry((self.program, first)).or_default().insert(target);
        self.set_to(Cell::Altered(self.program, first), target as i64 + 1);
        Ok(())
    }

    /// Runs a range, and gives whether the program ended inside it.
    pub(super) fn call_range(&mut self, range: Range) -> mycc_ir::Value {
        self.notes.ranges.insert(range);
        self.notes.looped.extend(self.frame.repeats.then_some(range));
        let Some(plan) = self.plan else { return self.code.emit(mycc_ir::Op::StackSave, Type::I64) };
        let ended = if plan.tangled.contains(&range) {
            let arguments = [self.size(range.first), self.size(range.last)];
            self.call_routine(Routine::Tangle(range.program), &arguments)
        } else {
            self.call_routine(Routine::Range(range), &[])
        };
        if plan.exiting.contains(&range) { ended } else { self.truth(false) }
    }

    pub(super) fn perform(&mut self, range: Range) {
        self.note_flow(|flow| flow.performs.push(range));
        if range.program == self.program {
            self.enter_segment(range.first);
        }
        let ended = self.call_range(range);
        self.mark_paragraph(false);
        if self.plan.is_some() && self.known(ended).is_none() {
            self.when(ended, |this| this.leave_range(true));
        }
    }

    pub(super) fn perform_inline(&mut self, repeat: &Repeat, body: &Block) -> Checked<()> {
        let done = self.code.new_block();
        let mut lowered = false;
        let mut lower_body = |this: &mut Self| {
            let cycle = this.code.new_block();
            this.frame.loops.push([cycle, done]);
            this.block(body);
            this.frame.loops.pop();
            this.code.continue_in(cycle);
            lowered = true;
        };
        let result = self.repeat(repeat, &mut lower_body);
        self.code.continue_in(done);
        if !lowered {
            // The loop's phrase is faulty, but its body may have mistakes of its own.
            self.frame.loops.push([done; 2]);
            self.block(body);
            self.frame.loops.pop();
        }
        result
    }

    /// `body` is lowered once.
    pub(super) fn repeat(&mut self, repeat: &Repeat, body: &mut dyn FnMut(&mut Self)) -> Checked<()> {
        let span = self.code.span;
        let body = &mut |this: &mut Self| {
            let outer = this.frame.repeats;
            this.frame.repeats |= !matches!(repeat, Repeat::Once);
            body(this);
            this.frame.repeats = outer;
            this.code.span = span;
        };
        let (head, done) = (self.code.new_block(), self.code.new_block());
        match repeat {
            Repeat::Once => body(self),
            Repeat::Times(count) => {
                let count = self.word(count)?;
                self.count_up(count, |this, _| body(this));
            }
            Repeat::Forever => {
                self.code.continue_in(head);
                body(self);
                self.code.jump(head);
            }
            Repeat::Until { test_after, condition } => {
                self.code.continue_in(head);
                if !test_after {
                    self.leave_when(condition, true, done);
                }
                body(self);
                if *test_after { self.condition(condition, done, head) } else { self.code.jump(head) }
            }
            Repeat::Varying { test_after: true, levels } => {
                levels.iter().try_for_each(|level| self.start_varying(level))?;
                self.code.continue_in(head);
                body(self);
                for (depth, level) in levels.iter().enumerate().rev() {
                    let outer = self.code.new_block();
                    self.leave_when(&level.until, true, outer);
                    self.step_varying(level)?;
                    levels[depth + 1..].iter().try_for_each(|inner| self.start_varying(inner))?;
                    self.code.jump(head);
                    self.code.switch_to(outer);
                }
            }
            Repeat::Varying { test_after: false, levels } => {
                levels.iter().try_for_each(|level| self.start_varying(level))?;
                let mut loops = Vec::new();
                for level in levels {
                    let [head, exit] = [(); 2].map(|()| self.code.new_block());
                    self.code.continue_in(head);
                    self.leave_when(&level.until, true, exit);
                    loops.push([head, exit]);
                }
                body(self);
                for (depth, [head, exit]) in loops.into_iter().enumerate().rev() {
                    self.step_varying(&levels[depth])?;
                    levels.get(depth + 1).map(|inner| self.start_varying(inner)).transpose()?;
                    self.code.jump(head);
                    self.code.switch_to(exit);
                }
            }
        }
        self.code.continue_in(done);
        Ok(())
    }

    fn start_varying(&mut self, level: &Varying) -> Checked<()> {
        let (start, variable) = (self.term(&level.from)?, self.target(&level.variable)?);
        self.assign(start, &variable, Rounding::Truncation)
    }

    fn step_varying(&mut self, level: &Varying) -> Checked<()> {
        let one = Term::Exact(self.exactly(1, 0));
        let (step, variable) = (level.by.as_ref().map_or(Ok(one), |by| self.term(by))?, self.target(&level.variable)?);
        self.update(&variable, Operator::Add, step, Rounding::Truncation)
    }

    pub(super) fn next_number(&mut self, value: mycc_ir::Value) -> mycc_ir::Value {
        self.imm(BinaryOp::Add, value, 1)
    }
}
