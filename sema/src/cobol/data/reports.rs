//! The report section. Each printable item gets storage of its own, and each SUM a counter that takes its name.

use mycc_parser::cobol::ast::{Clause, Expr, GroupType, Identifier, Position, ReportClause, Word};
use mycc_runtime::number::{Encoding, Format};
use mycc_source::{Name, Span};

use super::{Checked, Class, Declarer, FileId, ItemId, Named, ReportId, error};

pub(in crate::cobol) struct Report<'a> {
    pub name: Word,
    pub file: FileId,
    pub width: usize,
    pub code: Option<&'a Expr>,
    /// Major to minor, without FINAL.
    pub controls: Vec<&'a Identifier>,
    pub page: Option<Page>,
    pub groups: Vec<Group<'a>>,
    pub line_counter: ItemId,
    pub page_counter: ItemId,
}

#[derive(Clone, Copy)]
pub(in crate::cobol) struct Page {
    pub limit: i64,
    pub heading: i64,
    pub first_detail: i64,
    pub last_detail: i64,
    pub footing: i64,
}

pub(in crate::cobol) struct Group<'a> {
    pub item: ItemId,
    pub kind: GroupType,
    /// For a control heading or footing: 0 for FINAL, then 1 for the major control and so on.
    pub level: usize,
    pub next_page: bool,
    pub next_group: Option<Position>,
    pub lines: Vec<Line<'a>>,
    pub sums: Vec<Sum<'a>>,
}

pub(in crate::cobol) struct Line<'a> {
    pub position: Position,
    pub fields: Vec<Field<'a>>,
}

pub(in crate::cobol) struct Field<'a> {
    pub item: ItemId,
    /// Counted from 0.
    pub column: usize,
    pub source: Option<&'a Expr>,
    pub counter: Option<ItemId>,
    pub indicate: bool,
}

pub(in crate::cobol) struct Sum<'a> {
    pub counter: ItemId,
    /// Each addend, with the detail groups that it is counted for; none means all.
    pub addends: Vec<(&'a Identifier, &'a [Identifier])>,
    pub reset_level: usize,
}

impl Report<'_> {
    fn level(&self, control: Option<&Identifier>) -> Checked<usize> {
        let Some(control) = control else { return Ok(0) };
        let names = |name: &Identifier| {
            name.qualifiers.iter().map(|word| word.name).chain([name.name.name]).collect::<Vec<_>>()
        };
        let exact = self.controls.iter().position(|known| names(known) == names(control));
        match exact.or_else(|| self.controls.iter().position(|known| known.name.name == control.name.name)) {
            Some(index) => Ok(index + 1),
            None => error(control.span, format!("`{}` is not in the report's CONTROL clause", control.name.name)),
        }
    }
}

impl<'a> Declarer<'a, '_> {
    pub(super) fn announce_report(&mut self, name: Word, file: FileId) {
        let [line_counter, page_counter] = ["LINE-COUNTER", "PAGE-COUNTER"].map(|counter| {
            let counter = self.register(Some(Name::new(counter)), name.span);
            self.all.items[counter].owner = Some(name.name);
            counter
        });
        let (controls, groups) = Default::default();
        let report =
            Report { name, file, width: 1, code: None, controls, page: None, groups, line_counter, page_counter };
        let id = self.all.reports.push(report);
        self.name(name.name, Named::Report(id));
    }

    pub(super) fn describe_report(&mut self, name: Word, clauses: &'a [ReportClause]) -> Checked<ReportId> {
        let Some(&Named::Report(id)) = self.all.find(self.program, name.name) else {
            return error(name.span, format!("no FD has `{}` in its REPORT clause", name.name));
        };
        let mut lines = [None; 5];
        for clause in clauses {
            let (index, line) = match clause {
                ReportClause::PageLimit(line) => (0, line),
                ReportClause::Heading(line) => (1, line),
                ReportClause::FirstDetail(line) => (2, line),
                ReportClause::LastDetail(line) => (3, line),
                ReportClause::Footing(line) => (4, line),
                ReportClause::Controls(controls) => {
                    self.all.reports[id].controls = controls.iter().flatten().collect();
                    continue;
                }
                ReportClause::Code(code) => {
                    self.all.reports[id].code = Some(code);
                    continue;
                }
                ReportClause::Global => return error(name.span, "GLOBAL reports are not supported"),
            };
            lines[index] = Some(self.all.count(self.program, line)? as i64);
        }
        if let [Some(limit), heading, first_detail, last_detail, footing] = lines {
            let heading = heading.unwrap_or(1);
            let (last_detail, footing) =
                (last_detail.or(footing).unwrap_or(limit), footing.or(last_detail).unwrap_or(limit));
            let page = Page { limit, heading, first_detail: first_detail.unwrap_or(heading), last_detail, footing };
            if ![1, heading, page.first_detail, last_detail, footing, limit].is_sorted() {
                return error(
                    name.span,
                    "HEADING, FIRST DETAIL, LAST DETAIL, FOOTING and PAGE LIMIT must be in that order",
                );
            }
            self.all.reports[id].page = Some(page);
        }
        Ok(id)
    }

    pub(super) fn report_group(&mut self, report: ReportId, item: ItemId) {
        let (lines, sums) = Default::default();
        let mut group =
            Group { item, kind: GroupType::Detail, level: 0, next_page: false, next_group: None, lines, sums };
        let result = self.report_entry(report, item, &mut group);
        self.report(result);
        self.all.reports[report].groups.push(group);
    }

    fn report_entry(&mut self, report: ReportId, id: ItemId, group: &mut Group<'a>) -> Checked<()> {
        let (mut column, mut source, mut indicate, mut addends, mut reset) = (None, None, false, Vec::new(), None);
        for (clause, span) in self.all.items[id].clauses {
            match clause {
                Clause::Type(kind, control) => {
                    (group.kind, group.level) = (*kind, self.all.reports[report].level(control.as_ref())?)
                }
                Clause::Line(Position::NextPage) => {
                    group.next_page = true;
                    group.lines.push(Line { position: Position::Plus(1), fields: Vec::new() });
                }
                Clause::Line(position) => group.lines.push(Line { position: *position, fields: Vec::new() }),
                Clause::NextPage => group.next_page = true,
                Clause::NextGroup(position) => group.next_group = Some(*position),
                Clause::Column(position) => column = Some(*position),
                Clause::Source(expr) => source = Some(expr),
                Clause::GroupIndicate => indicate = true,
                Clause::Sum { addends: names, upon } => addends.extend(names.iter().map(|name| (name, &upon[..]))),
                Clause::Reset(control) => reset = Some(self.all.reports[report].level(control.as_ref())?),
                Clause::Occurs(..) => return error(*span, "OCCURS in a report group is not supported"),
                _ => {}
            }
        }
        let children = std::mem::take(&mut self.all.items[id].children);
        let has_data =
            column.is_some() || source.is_some() || !addends.is_empty() || !self.all.items[id].values.is_empty();
        if !children.is_empty() || !has_data {
            return children.into_iter().try_for_each(|child| self.report_entry(report, child, group));
        }
        let (class, size) = self.classify(id)?;
        let super::Item { values, justified, span, .. } = self.all.items[id];
        let item = self.implicit_item(None, span, class.clone(), size);
        (self.all.items[item].values, self.all.items[item].justified) = (values, justified);
        let counter = (!addends.is_empty()).then(|| self.sum_counter(id, &class, span)).transpose()?;
        group.sums.extend(counter.map(|counter| Sum { counter, addends, reset_level: reset.unwrap_or(group.level) }));
        let Some(position) = column else { return Ok(()) };
        let Some(line) = group.lines.last_mut() else { return error(span, "an item with a COLUMN must be on a LINE") };
        let end = line.fields.last().map_or(0, |last| last.column + self.all.items[last.item].size);
        let column = match position {
            Position::At(column @ 1..) => column as usize - 1,
            Position::Plus(gap @ 1..) => end + gap as usize - 1,
            _ => return error(span, "columns are counted from 1"),
        };
        line.fields.push(Field { item, column, source, counter, indicate });
        let width = &mut self.all.reports[report].width;
        *width = (*width).max(column + size + 2);
        Ok(())
    }

    /// Makes the entry itself the counter, so that its name and qualifiers lead there.
    fn sum_counter(&mut self, id: ItemId, class: &Class, span: Span) -> Checked<ItemId> {
        let (Class::Numeric(shown) | Class::NumericEdited(_, shown)) = class else {
            return error(span, "an item with a SUM clause must be numeric or numeric-edited");
        };
        let format = Format::new(Encoding::Packed, shown.digits, shown.scale, true);
        let area = self.new_area(super::Storage::Working);
        (self.all.areas[area].size, self.all.areas[area].records) = (format.size.into(), vec![id]);
        let item = &mut self.all.items[id];
        (item.class, item.size, item.area) = (Class::Numeric(format), format.size.into(), area);
        Ok(id)
    }
}
