//! Data description entries: builds the tree of items that their level numbers draw.

use mycc_parser::cobol::ast::{self, Clause, DataEntry, DataSection, ExprKind, Usage};
use mycc_runtime::number::{Encoding, Format};
use mycc_source::{Diagnostic, Name};

use super::{Checked, Class, Declarer, FileId, ItemId, Named, Occurs, ReportId, Storage, binary_long, error, picture};

/// Where in the data division the next entry stands.
#[derive(Clone, Copy)]
struct Context {
    section: DataSection,
    file: Option<FileId>,
    report: Option<ReportId>,
    /// The last item that was not a condition name, and the record it is in.
    last: Option<ItemId>,
    record: Option<ItemId>,
}

impl<'a> Declarer<'a, '_> {
    pub(super) fn entries(&mut self, program: &'a ast::Program) {
        let start = |section| Context { section, file: None, report: None, last: None, record: None };
        let (mut context, first) = (start(DataSection::WorkingStorage), self.all.items.len());
        for entry in &program.data {
            if !matches!(entry, DataEntry::Item(_)) {
                self.finish_record(&context);
            }
            match entry {
                DataEntry::Section(section) => context = start(*section),
                DataEntry::File { name, sort, clauses } => {
                    let file = self.describe_file(*name, *sort, clauses, program);
                    context = Context { file: self.report(file), ..start(DataSection::File) };
                }
                DataEntry::Report { name, clauses } => {
                    let report = self.describe_report(*name, clauses);
                    context = Context { report: self.report(report), ..start(DataSection::Report) };
                }
                DataEntry::Item(entry) => {
                    let result = self.entry(entry, &mut context);
                    self.report(result);
                }
            }
        }
        self.finish_record(&context);
        for item in self.all.items.ids().skip(first) {
            let result = self.check_references(item);
            self.report(result);
        }
    }

    fn finish_record(&mut self, context: &Context) {
        match (context.record, context.report) {
            (Some(record), Some(report)) => self.report_group(report, record),
            (Some(record), None) if context.section != DataSection::Report => self.lay_out_record(record),
            _ => {}
        }
    }

    fn entry(&mut self, entry: &'a ast::Item, context: &mut Context) -> Checked<()> {
        let (name, span) = (entry.name.map(|word| word.name), entry.name.map_or(entry.level.span, |word| word.span));
        let level = match entry.level.name.as_str().parse::<u8>() {
            Ok(level @ (1..=49 | 66 | 77 | 78 | 88)) => level,
            _ => return error(entry.level.span, "a level number is 01 to 49, 66, 77, 78 or 88"),
        };
        let constant = entry.clauses.iter().find_map(|(clause, _)| match clause {
            Clause::Constant(value) => Some(value),
            Clause::Values(values) if level == 78 => values.first(),
            _ => None,
        });
        if matches!(level, 1 | 66 | 77)
            || constant.is_some_and(|value| !matches!(value.kind, ExprKind::Number(_) | ExprKind::Text(_)))
        {
            self.finish_record(context);
        }
        if level == 78 || constant.is_some() {
            let Some((name, value)) = name.zip(constant) else {
                return error(span, "a constant needs a name and a VALUE");
            };
            let literal = self.all.constant(self.program, value)?;
            self.name(name, Named::Constant(literal));
            context.record = context.record.filter(|_| level == 78);
            return Ok(());
        }
        let redefined = entry
            .clauses
            .iter()
            .find_map(|(clause, _)| if let Clause::Redefines(word) = clause { Some(*word) } else { None });
        let item = match level {
            1 | 77 => self.record(entry, level, redefined, context),
            _ => {
                let mut open = context.last.into_iter().flat_map(|last| self.all.lineage(last));
                let parent = match level {
                    88 => context.last,
                    66 => context.record,
                    _ => open.find(|&group| self.all.items[group].level < level),
                };
                drop(open);
                let Some(parent) = parent else { return error(entry.level.span, "a record must start at level 01") };
                let item = self.new_item(name, span, level, self.all.items[parent].area);
                let super::Item { usage, global, owner, file, .. } = self.all.items[parent];
                let new = &mut self.all.items[item];
                (new.parent, new.global, new.owner, new.file) = (Some(parent), global, owner, file);
                if level <= 49 {
                    new.usage = usage;
                    self.all.items[parent].children.push(item);
                }
                item
            }
        };
        self.all.items[item].clauses = &entry.clauses;
        if level == 88 {
            self.all.items[item].class = Class::Condition;
        } else {
            context.last = Some(item);
        }
        self.clauses(item)?;
        match redefined {
            Some(word) if self.all.items[item].parent.is_some() => self.redefine(item, word),
            _ => Ok(()),
        }
    }

    fn record(&mut self, entry: &ast::Item, level: u8, redefined: Option<ast::Word>, context: &mut Context) -> ItemId {
        let (name, span) = (entry.name.map(|word| word.name), entry.name.map_or(entry.level.span, |word| word.span));
        let has = |wanted: fn(&Clause) -> bool| entry.clauses.iter().any(|(clause, _)| wanted(clause));
        let earlier = context.record.map(|record| self.all.items[record].area);
        let names = |word: ast::Word| {
            earlier.filter(|&area| {
                self.all.areas[area].records.iter().any(|&record| self.all.items[record].name == Some(word.name))
            })
        };
        let shared =
            context.file.map(|file| self.all.items[self.all.files[file].buffer].area).or(redefined.and_then(names));
        if let (None, Some(word)) = (shared, redefined) {
            self.diagnostics
                .error(word.span, format!("REDEFINES must name the record just before, not `{}`", word.name));
        }
        let storage = match (context.section, name) {
            (_, Some(name)) if has(|clause| matches!(clause, Clause::External)) => Storage::External(name),
            (DataSection::Linkage, _) => Storage::Based,
            _ if has(|clause| matches!(clause, Clause::Based)) => Storage::Based,
            (DataSection::LocalStorage, _) => Storage::Local,
            _ => Storage::Working,
        };
        self.all.scopes[self.program].is_reentrant &=
            matches!(context.section, DataSection::LocalStorage | DataSection::Linkage);
        let area = shared.unwrap_or_else(|| self.new_area(storage));
        let item = self.new_item(name, span, level, area);
        let record = &mut self.all.items[item];
        record.redefines = self.all.areas[area].records.first().copied();
        record.global = has(|clause| matches!(clause, Clause::Global));
        record.owner = context.report.map(|report| self.all.reports[report].name.name);
        if let Some(id) = context.file {
            let file = &mut self.all.files[id];
            (record.file, record.owner, record.global) = (Some(id), Some(file.name.name), record.global || file.global);
            file.records.push(item);
        }
        self.all.areas[area].records.push(item);
        context.record = Some(item);
        item
    }

    fn redefine(&mut self, item: ItemId, word: ast::Word) -> Checked<()> {
        let items = &self.all.items;
        let siblings = items[item].parent.into_iter().flat_map(|parent| items[parent].children.iter().rev().skip(1));
        match { siblings }.find(|&&sibling| items[sibling].name == Some(word.name)) {
            Some(&sibling) => self.all.items[item].redefines = items[sibling].redefines.or(Some(sibling)),
            None => return error(word.span, format!("`{}` is not an earlier item at the same level", word.name)),
        }
        Ok(())
    }

    fn clauses(&mut self, id: ItemId) -> Checked<()> {
        for (clause, span) in self.all.items[id].clauses {
            let item = &mut self.all.items[id];
            match (clause, &mut item.occurs) {
                (Clause::Usage(usage), _) => item.usage = *usage,
                (Clause::Values(values), _) => item.values = values,
                (Clause::Justified, _) => item.justified = true,
                (Clause::Synchronized, _) => item.synchronized = true,
                (Clause::Occurs(first, second), _) => {
                    let max = self.all.count(self.program, second.as_ref().unwrap_or(first))?;
                    let min = if second.is_some() { self.all.count(self.program, first)? } else { 1 };
                    if max < min.max(1) {
                        return error(*span, "a table must have room for at least one element, and for its minimum");
                    }
                    self.all.items[id].occurs =
                        Some(Occurs { min, max, depending: None, keys: Vec::new(), indexes: Vec::new() });
                }
                (Clause::Depending(name), Some(occurs)) => occurs.depending = Some(name),
                (Clause::Keys(keys), Some(occurs)) => occurs.keys.push(keys),
                (Clause::IndexedBy(names), Some(_)) => {
                    for word in names {
                        let index = self.register(Some(word.name), word.span);
                        let (global, owner) = (self.all.items[id].global, self.all.items[id].name);
                        let item = &mut self.all.items[index];
                        (item.usage, item.level, item.global, item.owner) = (Usage::Index, 0, global, owner);
                        self.all.items[id].occurs.iter_mut().for_each(|occurs| occurs.indexes.push(index));
                    }
                }
                (Clause::Depending(_) | Clause::Keys(_) | Clause::IndexedBy(_), None) => {
                    return error(*span, "this phrase must follow an OCCURS clause");
                }
                (Clause::Renames(first, last), _) => self.rename(id, first, last.as_ref())?,
                _ => {}
            }
        }
        Ok(())
    }

    fn rename(&mut self, id: ItemId, first: &ast::Identifier, last: Option<&ast::Identifier>) -> Checked<()> {
        let in_record = |item: ItemId| item != id && self.all.items[item].area == self.all.items[id].area;
        let start = self.all.item_where(self.program, first, in_record)?;
        let end = last.map_or(Ok(start), |last| self.all.item_where(self.program, last, in_record))?;
        let (start, end) = (&self.all.items[start], &self.all.items[end]);
        if self.all.items[id].level != 66 || end.offset + end.size <= start.offset {
            return error(first.span, "RENAMES belongs at level 66, and its range must run forwards");
        }
        let class = if last.is_some() { Class::Group } else { start.class.clone() };
        let renamed = (start.offset, end.offset + end.size - start.offset, class);
        let item = &mut self.all.items[id];
        (item.offset, item.size, item.class) = renamed;
        Ok(())
    }

    /// The class and size of an elementary item, from its picture and usage.
    pub(super) fn classify(&self, id: ItemId) -> Checked<(Class, usize)> {
        let item = &self.all.items[id];
        let binary = |size, digits, signed| Format { size, digits, signed, ..binary_long() };
        let fixed = match item.usage {
            Usage::Float => Some(Format { encoding: Encoding::Float, ..binary(4, 15, true) }),
            Usage::Double => Some(Format { encoding: Encoding::Float, ..binary(8, 34, true) }),
            Usage::Index => Some(binary_long()),
            Usage::Pointer => Some(binary(8, 18, true)),
            Usage::Sized { bytes, signed } => Some(binary(bytes, [2, 4, 9, 18][bytes.ilog2() as usize], signed)),
            _ => None,
        };
        if let Some(format) = fixed {
            return Ok((Class::Numeric(format), format.size.into()));
        }
        let mut clauses = item.clauses.iter();
        let Some((text, span)) = clauses
            .find_map(|(clause, span)| if let Clause::Picture(text) = clause { Some((text, *span)) } else { None })
        else {
            return match item.values.first().map(|value| &value.kind) {
                Some(ExprKind::Text(text)) => Ok((Class::Alphanumeric, text.len())),
                _ => error(item.span, format!("`{}` has neither a PICTURE nor items under it", item.label())),
            };
        };
        let blank = item.clauses.iter().any(|(clause, _)| matches!(clause, Clause::BlankWhenZero));
        let constant = |name: &str| {
            self.all.count(self.program, &ast::Identifier::from(ast::Word { name: Name::new(name), span }).into()).ok()
        };
        let environment = &self.all.scopes[self.program].environment;
        let (class, size) = picture::analyse(text.as_str(), environment, blank, constant)
            .map_err(|message| Diagnostic::error(span, message))?;
        let format = match (class, item.usage) {
            (Class::Numeric(zoned), _) => self.numeric_format(id, zoned)?,
            (class, Usage::Display) => return Ok((class, size)),
            (Class::Alphanumeric, Usage::CompX | Usage::Native) if size <= 8 => {
                let encoding = if item.usage == Usage::CompX { Encoding::BigEndian } else { Encoding::LittleEndian };
                Format { encoding, ..binary(size as u8, [2, 4, 7, 9, 12, 14, 16, 18][size - 1], false) }
            }
            _ => {
                return error(span, format!("`{}` is not USAGE DISPLAY, so its picture must be numeric", item.label()));
            }
        };
        Ok((Class::Numeric(format), format.size.into()))
    }

    fn numeric_format(&self, id: ItemId, zoned: Format) -> Checked<Format> {
        let item = &self.all.items[id];
        let with = |encoding| Format::new(encoding, zoned.digits, zoned.scale, zoned.signed);
        Ok(match item.usage {
            Usage::Display => {
                let mut clauses = self.all.lineage(id).flat_map(|item| self.all.items[item].clauses);
                match clauses.find(|(clause, _)| matches!(clause, Clause::Sign { .. })) {
                    Some(&(Clause::Sign { leading, separate }, _)) if zoned.signed => Format {
                        sign_leads: leading,
                        sign_separate: separate,
                        size: zoned.size + u8::from(separate),
                        ..zoned
                    },
                    _ => zoned,
                }
            }
            Usage::UnsignedPacked if !zoned.signed => with(Encoding::UnsignedPacked),
            Usage::Packed | Usage::UnsignedPacked => with(Encoding::Packed),
            _ if zoned.digits > 18 => {
                return error(item.span, "a binary item can have at most 18 digits; COMP-3 holds 38");
            }
            Usage::Native => Format { full_range: true, ..with(Encoding::LittleEndian) },
            Usage::CompX => {
                let bits = 10u64.pow(zoned.digits.into()).ilog2() + 1 + u32::from(zoned.signed);
                Format { full_range: true, size: bits.div_ceil(8) as u8, ..with(Encoding::BigEndian) }
            }
            _ => Format { full_range: self.all.options.binary_has_full_range, ..with(Encoding::BigEndian) },
        })
    }

    /// Checks what could not be checked until every item was declared.
    fn check_references(&mut self, id: ItemId) -> Checked<()> {
        let item = &self.all.items[id];
        if let Some(name) = item.occurs.as_ref().and_then(|occurs| occurs.depending) {
            let counter = self.all.item(self.program, name)?;
            if self.all.items[counter].format().is_none()
                || !self.all.dimensions(counter).is_empty()
                || !name.subscripts.is_empty()
                || name.slice.is_some()
            {
                return error(name.span, "DEPENDING ON must name a numeric item that is not in a table");
            }
        }
        if item.class == Class::Condition {
            let ends = item.values.iter().flat_map(|value| match &value.kind {
                ExprKind::Range(low, high) => [&**low, high],
                _ => [value; 2],
            });
            { ends }.try_for_each(|value| self.all.constant(self.program, value).map(drop))?;
            return if item.values.is_empty() { error(item.span, "a condition name needs a VALUE") } else { Ok(()) };
        }
        match item.values {
            [] => {}
            [value] => {
                let literal = self.all.constant(self.program, value)?;
                self.diagnostics.extend(self.all.misfit(id, &literal, value.span));
            }
            [_, second, ..] => {
                return error(second.span, "only a condition name can have several values; is a period missing?");
            }
        }
        Ok(())
    }
}
