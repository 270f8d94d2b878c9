//! Report Writer: INITIATE, GENERATE, TERMINATE and SUPPRESS.
//!
//! Each report group, and each step that several statements share, is a function. Every line is a record,
//! and a page is filled out with blank lines to its limit.

use mycc_ir::{BinaryOp, Condition, Type, Value};
use mycc_parser::cobol::ast::{Comparison, GroupType, Identifier, Operator, Position, Use, Word};
use mycc_runtime::file::advancing;
use mycc_runtime::number::Rounding;
use mycc_source::Span;

use super::Lowering;
use super::code::Cell;
use super::flow::Range;
use super::place::{Operand, Place};
use super::routines::Routine;
use super::text::Text;
use crate::cobol::data::reports::{Group, Line, Report};
use crate::cobol::data::{Checked, Image, ItemId, Named, ReportId, error};

/// A report's own variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Register {
    /// 0 when not initiated, 1 before the first GENERATE, and then 2.
    Stage,
    /// The lines of the page that have been written; NEXT GROUP can put LINE-COUNTER further on.
    Written,
    /// A body group has been presented on this page.
    HasBody,
    /// Where NEXT GROUP wants the next page's body to resume, or -1 for at its start, or 0 if it asked for no page.
    NextPage,
    Suppressed,
    /// GROUP INDICATE items of this detail group have been shown since the last break or page.
    Indicated(usize),
    /// Not a word, but the bytes that a control item had at the last GENERATE.
    Prior(usize),
}

/// The functions of a report. Each takes one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Task {
    Present(usize),
    /// Starts the report, or obeys a control break, as each GENERATE must first.
    Prepare,
    /// Takes the most major level that has broken.
    Footings,
    EndPage,
    TurnPage,
}

impl<'a> Lowering<'a, '_> {
    fn report_named(&self, name: Word) -> Checked<ReportId> {
        match self.data.find(self.program, name.name) {
            Some(&Named::Report(report)) => Ok(report),
            _ => error(name.span, format!("`{}` is not a report", name.name)),
        }
    }

    fn run_task(&mut self, report: ReportId, task: Task, argument: i64) {
        let argument = self.int(argument);
        self.call_routine(Routine::Report(report, task), &[argument]);
    }

    fn counter(&mut self, item: ItemId) -> Checked<Value> {
        let number = self.integer_in(&Place::whole(item, Span::NONE))?;
        Ok(self.as_type(number, Type::I64))
    }

    fn set_counter(&mut self, item: ItemId, value: Value) -> Checked<()> {
        let number = self.counted(value, i32::MAX as usize);
        self.set_number(&Place::whole(item, Span::NONE), number)
    }

    fn groups_of(&self, report: ReportId, kind: GroupType) -> impl Iterator<Item = (usize, &'a Group<'a>)> + use<'a> {
        self.data.reports[report].groups.iter().enumerate().filter(move |(_, group)| group.kind == kind)
    }

    fn present_all(&mut self, report: ReportId, kind: GroupType, level: usize) {
        self.groups_of(report, kind)
            .filter(|(_, group)| group.level == level)
            .for_each(|(index, _)| self.run_task(report, Task::Present(index), 0));
    }

    fn reset_sums(&mut self, report: ReportId, level: Option<usize>) -> Checked<()> {
        let (zero, sums) = (self.int(0), self.data.reports[report].groups.iter().flat_map(|group| &group.sums));
        sums.filter(|sum| level.is_none_or(|level| sum.reset_level == level))
            .try_for_each(|sum| self.set_counter(sum.counter, zero))
    }

    fn clear_indicators(&mut self, report: ReportId) {
        self.groups_of(report, GroupType::Detail)
            .for_each(|(index, _)| self.set_to(Cell::Report(report, Register::Indicated(index)), 0));
    }

    fn start_page(&mut self, id: ReportId, number: Value) -> Checked<()> {
        let (report, zero) = (&self.data.reports[id], self.int(0));
        self.set_to(Cell::Report(id, Register::Written), 0);
        self.set_to(Cell::Report(id, Register::HasBody), 0);
        self.clear_indicators(id);
        self.set_counter(report.line_counter, zero)?;
        self.set_counter(report.page_counter, number)
    }

    pub(super) fn initiate(&mut self, name: Word) -> Checked<()> {
        let (report, one) = (self.report_named(name)?, self.int(1));
        self.set_to(Cell::Report(report, Register::Stage), 1);
        self.set_to(Cell::Report(report, Register::NextPage), 0);
        self.reset_sums(report, None)?;
        self.start_page(report, one)
    }

    pub(super) fn generate(&mut self, name: &Identifier) -> Checked<()> {
        let (id, detail) = match self.report_named(name.name) {
            Ok(report) => (report, None),
            Err(_) => {
                let item = self.data.item(self.program, name)?;
                let mut groups = self.data.reports.ids().flat_map(|report| {
                    self.groups_of(report, GroupType::Detail).map(move |(index, group)| (report, index, group))
                });
                let Some((report, index, _)) = groups.find(|(.., group)| group.item == item) else {
                    return error(name.span, "GENERATE takes a detail group or a report");
                };
                (report, Some((index, item)))
            }
        };
        let (stage, report) = (self.get(Cell::Report(id, Register::Stage)), &self.data.reports[id]);
        let idle = self.is(Condition::Eq, stage, 0);
        self.fail_if(idle, name.span, format_args!("the report `{}` has not been initiated", report.name.name), &[]);
        self.run_task(id, Task::Prepare, 0);
        for sum in report.groups.iter().flat_map(|group| &group.sums) {
            for &(addend, upon) in &sum.addends {
                let wanted =
                    upon.iter().map(|group| self.data.item(self.program, group)).collect::<Checked<Vec<_>>>()?;
                if self.group_summing(report, addend).is_none()
                    && (upon.is_empty() || detail.is_none_or(|(_, item)| wanted.contains(&item)))
                {
                    self.accumulate(sum.counter, addend)?;
                }
            }
        }
        detail.into_iter().for_each(|(index, _)| self.run_task(id, Task::Present(index), 0));
        Ok(())
    }

    /// The group in which an addend is itself a sum counter.
    fn group_summing(&self, report: &Report, addend: &Identifier) -> Option<usize> {
        let item = self.data.item(self.program, addend).ok()?;
        report.groups.iter().position(|group| group.sums.iter().any(|sum| sum.counter == item))
    }

    fn accumulate(&mut self, counter: ItemId, addend: &Identifier) -> Checked<()> {
        let term = self.term(&addend.clone().into())?;
        self.update(&Place::whole(counter, addend.span), Operator::Add, term, Rounding::Truncation)
    }

    pub(super) fn terminate(&mut self, name: Word) -> Checked<()> {
        let report = self.report_named(name)?;
        let stage = self.get(Cell::Report(report, Register::Stage));
        let started = self.is(Condition::Eq, stage, 2);
        self.when(started, |this| {
            this.run_task(report, Task::Footings, 0);
            this.present_all(report, GroupType::PageFooting, 0);
            this.present_all(report, GroupType::ReportFooting, 0);
            this.run_task(report, Task::EndPage, 0);
        });
        self.set_to(Cell::Report(report, Register::Stage), 0);
        Ok(())
    }

    pub(super) fn suppress(&mut self) -> Checked<()> {
        let program = &self.programs[self.program];
        let Some(Use::Reporting(name)) = program.paragraphs[self.frame.paragraph]
            .section
            .and_then(|section| program.sections[section].usage.as_ref())
        else {
            return error(self.code.span, "SUPPRESS must be in a USE BEFORE REPORTING section");
        };
        let item = self.data.item(self.program, name)?;
        for (id, _) in
            self.data.reports.iter().filter(|(_, report)| report.groups.iter().any(|group| group.item == item))
        {
            self.set_to(Cell::Report(id, Register::Suppressed), 1);
        }
        Ok(())
    }

    pub(super) fn report_task(&mut self, id: ReportId, task: Task) -> Checked<()> {
        let report = &self.data.reports[id];
        self.code.span = report.name.span;
        match task {
            Task::Present(index) => self.present(id, index)?,
            Task::Prepare => self.prepare(id)?,
            Task::Footings => {
                // The footings show the values that the controls had before they changed.
                self.exchange_controls(id)?;
                for level in (0..=report.controls.len()).rev() {
                    let broken = self.is(Condition::SLe, self.code.param(0), level as i64);
                    self.when(broken, |this| {
                        for (index, _) in
                            this.groups_of(id, GroupType::ControlFooting).filter(|(_, group)| group.level == level)
                        {
                            let minor = this.is(Condition::SLt, this.code.param(0), level as i64);
                            let minor = this.code.resize(minor, Type::I64, false);
                            this.call_routine(Routine::Report(id, Task::Present(index)), &[minor]);
                        }
                        this.reset_sums(id, Some(level))
                    })?;
                }
                self.exchange_controls(id)?;
            }
            Task::EndPage => {
                let (written, blank) = (self.get(Cell::Report(id, Register::Written)), self.literal_text(b""));
                let limit = self.int(report.page.map_or(0, |page| page.limit));
                let missing = self.is_short_of(written, limit);
                self.when(missing, |this| this.write_line(id, &blank, limit))?;
            }
            Task::TurnPage => {
                self.present_all(id, GroupType::PageFooting, 0);
                self.next_page(id)?;
                self.present_all(id, GroupType::PageHeading, 0);
            }
        }
        Ok(())
    }

    fn is_short_of(&mut self, value: Value, limit: Value) -> Value {
        self.code.compare(Condition::SLt, value, limit)
    }

    fn next_page(&mut self, id: ReportId) -> Checked<()> {
        self.run_task(id, Task::EndPage, 0);
        let page = self.counter(self.data.reports[id].page_counter)?;
        let next = self.next_number(page);
        self.start_page(id, next)
    }

    /// A control item, and the place that holds its earlier value.
    fn control(&mut self, report: ReportId, index: usize) -> Checked<(Text, Text)> {
        let place = self.place(self.data.reports[report].controls[index])?;
        let (now, cell) = (self.receiver(&place)?, Cell::Report(report, Register::Prior(index)));
        let address = self.cell(cell);
        self.module.symbols[self.cells[&cell]].definition =
            mycc_ir::Definition::Data(mycc_ir::Data::zeroed(now.max as u64, 8));
        Ok((Text { address, ..now.clone() }, now))
    }

    fn exchange_controls(&mut self, report: ReportId) -> Checked<()> {
        (0..self.data.reports[report].controls.len()).try_for_each(|index| {
            let (prior, now) = self.control(report, index)?;
            let held = self.scratch(now.max);
            [(&now, &held), (&prior, &now), (&held, &prior)]
                .into_iter()
                .for_each(|(from, to)| self.move_text(from, to, false));
            Ok(())
        })
    }

    fn prepare(&mut self, id: ReportId) -> Checked<()> {
        let (count, stage, headings) =
            (self.data.reports[id].controls.len(), self.get(Cell::Report(id, Register::Stage)), self.code.new_block());
        let (level, first) = (self.code.block_param(headings, Type::I64), self.is(Condition::Eq, stage, 1));
        self.when(first, |this| {
            this.set_to(Cell::Report(id, Register::Stage), 2);
            this.present_all(id, GroupType::ReportHeading, 0);
            this.present_all(id, GroupType::PageHeading, 0);
            let all = this.int(0);
            this.code.jump_with(headings, &[all]);
        });
        for index in 0..count {
            let (prior, now) = self.control(id, index)?;
            let changed = self.compare_text(&now, Comparison::NotEqual, &prior, false);
            self.when(changed, |this| {
                this.run_task(id, Task::Footings, index as i64 + 1);
                let level = this.size(index + 1);
                this.code.jump_with(headings, &[level]);
            });
        }
        self.code.ret(None);
        self.code.switch_to(headings);
        self.clear_indicators(id);
        for heading in 0..=count {
            if heading < count {
                let (prior, now) = self.control(id, heading)?;
                self.move_text(&now, &prior, false);
            }
            let broken = self.is(Condition::SLe, level, heading as i64);
            self.when(broken, |this| this.present_all(id, GroupType::ControlHeading, heading));
        }
        Ok(())
    }

    /// The argument says that this is a control footing below the level that broke, whose NEXT GROUP is ignored.
    fn present(&mut self, id: ReportId, index: usize) -> Checked<()> {
        let (report, group) = (&self.data.reports[id], &self.data.reports[id].groups[index]);
        self.code.span = self.data.items[group.item].span;
        // Counters of this group are added to each other first, and then rolled forward into other groups.
        let sums = group
            .sums
            .iter()
            .chain(report.groups.iter().filter(|other| other.item != group.item).flat_map(|other| &other.sums));
        for (counter, addend) in sums.flat_map(|sum| sum.addends.iter().map(|&(addend, _)| (sum.counter, addend))) {
            if self.group_summing(report, addend) == Some(index) {
                self.accumulate(counter, addend)?;
            }
        }
        let program = self.program;
        for (section, &(first, last)) in self.programs[program].sections.iter().zip(&self.labels[program].extents) {
            if matches!(&section.usage, Some(Use::Reporting(name)) if self.data.item(program, name).ok() == Some(group.item))
            {
                self.set_to(Cell::Report(id, Register::Suppressed), 0);
                self.call_range(Range { program, first, last });
                let suppressed = self.get(Cell::Report(id, Register::Suppressed));
                self.when(suppressed, |this| this.code.ret(None));
            }
        }
        let is_body = matches!(group.kind, GroupType::ControlHeading | GroupType::Detail | GroupType::ControlFooting);
        if !group.lines.is_empty() {
            let mut number = self.first_line(id, group, is_body)?;
            for (position, line) in group.lines.iter().enumerate() {
                number = match line.position {
                    _ if position == 0 => number,
                    Position::At(line) => self.int(line.into()),
                    Position::Plus(lines) => self.imm(BinaryOp::Add, number, lines.into()),
                    Position::NextPage => number,
                };
                self.set_counter(report.line_counter, number)?;
                let text = self.compose(id, index, line)?;
                self.write_line(id, &text, number)?;
            }
            self.set_to(Cell::Report(id, Register::Indicated(index)), 1);
            if is_body {
                self.set_to(Cell::Report(id, Register::HasBody), 1);
            }
        }
        let obeyed = self.is(Condition::Eq, self.code.param(0), 0);
        group.next_group.map_or(Ok(()), |next| self.when(obeyed, |this| this.next_group(id, group, next)))
    }

    /// Turns the page if the group does not fit, and gives the number of its first line.
    fn first_line(&mut self, id: ReportId, group: &Group, is_body: bool) -> Checked<Value> {
        let (report, first) = (&self.data.reports[id], group.lines[0].position);
        let step = |position| if let Position::Plus(lines) = position { i64::from(lines) } else { 0 };
        let Some(page) = report.page else {
            return self.counter(report.line_counter).map(|line| self.imm(BinaryOp::Add, line, step(first).max(1)));
        };
        let (has_body, wanted) = (Cell::Report(id, Register::HasBody), Cell::Report(id, Register::NextPage));
        if is_body {
            let (line, used, asked) = (self.counter(report.line_counter)?, self.get(has_body), self.get(wanted));
            let limit = if group.kind == GroupType::ControlFooting { page.footing } else { page.last_detail };
            let full = match first {
                _ if group.next_page => self.truth(true),
                Position::At(at) => self.is(Condition::SGe, line, at.into()),
                _ => self.is(
                    Condition::SGt,
                    line,
                    limit - group.lines.iter().map(|line| step(line.position)).sum::<i64>(),
                ),
            };
            let (requested, no) = (self.is(Condition::Ne, asked, 0), self.truth(false));
            let needed = self.code.or(full, requested);
            let turn = self.code.select(used, needed, no);
            self.when(turn, |this| this.run_task(id, Task::TurnPage, 0));
            self.set_to(wanted, 0);
            let resumes = self.is(Condition::SGt, asked, 0);
            self.when(resumes, |this| this.set_counter(report.line_counter, asked))?;
        } else if group.next_page && group.kind == GroupType::ReportFooting {
            self.next_page(id)?;
        }
        if let Position::At(line) = first {
            return Ok(self.int(line.into()));
        }
        let line = self.counter(report.line_counter)?;
        let (after, floor) = (
            self.imm(BinaryOp::Add, line, step(first)),
            match group.kind {
                GroupType::ReportHeading | GroupType::PageHeading => page.heading - 1,
                GroupType::PageFooting | GroupType::ReportFooting => page.footing,
                _ => page.first_detail,
            },
        );
        let (early, top) =
            (self.is(Condition::SLt, line, floor), self.int(if is_body { floor } else { floor + step(first) }));
        Ok(self.code.select(early, top, after))
    }

    fn next_group(&mut self, id: ReportId, group: &Group, next: Position) -> Checked<()> {
        let (counter, wanted) = (self.data.reports[id].line_counter, Cell::Report(id, Register::NextPage));
        let line = self.counter(counter)?;
        match next {
            Position::Plus(lines) => {
                let later = self.imm(BinaryOp::Add, line, lines.into());
                self.set_counter(counter, later)
            }
            Position::At(target) => {
                let target = self.int(target.into());
                let passed = self.code.compare(Condition::SGe, line, target);
                self.when(passed, |this| this.set(wanted, target));
                let line = self.code.select(passed, line, target);
                self.set_counter(counter, line)
            }
            Position::NextPage if group.kind == GroupType::ReportHeading => self.next_page(id),
            Position::NextPage => {
                self.set_to(wanted, -1);
                Ok(())
            }
        }
    }

    fn compose(&mut self, id: ReportId, group: usize, line: &Line) -> Checked<Text> {
        let (report, indicated) = (&self.data.reports[id], self.get(Cell::Report(id, Register::Indicated(group))));
        let text = self.scratch(
            line.fields.iter().map(|field| field.column + self.data.items[field.item].size).max().unwrap_or(0),
        );
        self.fill(&text, b" ");
        for field in &line.fields {
            let (place, span) =
                (Place::whole(field.item, self.data.items[field.item].span), self.data.items[field.item].span);
            let shown = if field.indicate { self.is(Condition::Eq, indicated, 0) } else { self.truth(true) };
            self.when(shown, |this| {
                let address = this.imm(BinaryOp::Add, text.address, field.column as i64);
                let source = match (field.counter, field.source) {
                    (Some(counter), _) => Operand::Item(Place::whole(counter, span)),
                    // In a report's own entries its counters need no qualifier.
                    (_, Some(source)) => match source
                        .identifier()
                        .filter(|name| name.qualifiers.is_empty())
                        .map(|name| name.name.name.as_str())
                    {
                        Some("PAGE-COUNTER") => Operand::Item(Place::whole(report.page_counter, span)),
                        Some("LINE-COUNTER") => Operand::Item(Place::whole(report.line_counter, span)),
                        _ => this.operand(source)?,
                    },
                    _ => {
                        let mut image = Image::default();
                        this.data.draw_item(field.item, true, 0, &mut image);
                        this.paint(address, &image);
                        return Ok(());
                    }
                };
                this.move_to(&source, &place)?;
                this.bytes_of(&place).map(|bytes| this.copy_bytes(address, &bytes, bytes.length))
            })?;
        }
        let code = report.code.map(|code| self.text(code)).transpose()?;
        Ok(self.concatenate(&code.into_iter().chain([text]).collect::<Vec<_>>()))
    }

    /// Writes the blank lines that come before line `number` of the page, and then that line.
    fn write_line(&mut self, id: ReportId, text: &Text, number: Value) -> Checked<()> {
        let (file, written) = (self.data.reports[id].file, self.get(Cell::Report(id, Register::Written)));
        let (gap, blank, next) = (self.minus(number, written), self.literal_text(b""), self.int(advancing::BEFORE | 1));
        let blanks = self.imm(BinaryOp::Add, gap, -1);
        self.count_up(blanks, |this, _| this.write_report_record(file, &blank, next));
        self.write_report_record(file, text, next);
        self.set(Cell::Report(id, Register::Written), number);
        Ok(())
    }

    fn write_report_record(&mut self, file: crate::cobol::data::FileId, text: &Text, phrase: Value) {
        let result = self.file_call("file_write", file, &[text.address, text.length, phrase]);
        self.when(result, |this| this.fail_with_file(file, "cannot write a report to"));
    }
}
