//! The input-output statements, file statuses and declaratives.

use mycc_ir::{BinaryOp, Condition, Value};
use mycc_parser::cobol::ast::{
    self, Access, Advancing, Comparison, Expr, Handlers, Identifier, Locking, OpenMode, Opening, Phrase, Use, Word,
};
use mycc_runtime::file::{Closing, DETAIL_SHIFT, Mode, Organization, Reading, Relation, advancing};
use mycc_runtime::number::{Encoding, Format};
use mycc_source::Span;

use super::Lowering;
use super::code::{Cell, VALUE};
use super::flow::Range;
use super::number::capacity;
use super::place::{Operand, Place};
use super::routines::Routine;
use super::text::Text;
use crate::cobol::data::{Checked, FileId, Named, error};

/// A statement that has just been carried out on a file.
#[derive(Clone, Copy)]
pub(super) struct Operation<'h> {
    pub file: FileId,
    /// For the message if it fails and nothing handles that.
    pub verb: &'static str,
    pub result: Value,
    pub handlers: Option<&'h Handlers>,
    /// The phrase that goes with its statuses from 10 to 19, or from 20 to 29.
    pub phrase: Phrase,
}

fn mode_of(mode: OpenMode) -> Mode {
    Mode::from_code(mode as i64 + 1)
}

impl Lowering<'_, '_> {
    pub(super) fn check_declaratives(&mut self) {
        self.check_apply_commit();
        for section in &self.programs[self.program].sections {
            let result = match &section.usage {
                Some(Use::Files { files, .. }) => {
                    files.iter().try_for_each(|&file| self.data.file(self.program, file).map(drop))
                }
                Some(Use::Reporting(group)) => self.data.item(self.program, group).map(drop),
                _ => Ok(()),
            };
            self.report(result);
        }
    }

    pub(super) fn data_file(&self, name: Word) -> Checked<FileId> {
        let file = self.data.file(self.program, name)?;
        if self.data.files[file].sort {
            error(name.span, format!("`{}` is a sort file; use RELEASE and RETURN", name.name))
        } else {
            Ok(file)
        }
    }

    /// An item that the file's own clauses name.
    fn file_item(&mut self, file: FileId, name: &Identifier) -> Checked<Place> {
        self.in_scope_of(self.data.files[file].program, |this| this.place(name))
    }

    pub(super) fn record_area(&mut self, file: FileId) -> Checked<Text> {
        self.receiver(&Place::whole(self.data.files[file].buffer, self.code.span))
    }

    pub(super) fn file_call(&mut self, entry: &str, file: FileId, arguments: &[Value]) -> Value {
        let handle = self.get(Cell::Handle(file));
        self.runtime(entry, &[&[handle], arguments].concat())
    }

    pub(super) fn fail_with_file(&mut self, file: FileId, verb: &str) {
        let arguments = [self.site(Span::NONE, format_args!("{verb} file {VALUE}")), self.get(Cell::Handle(file))];
        self.call_routine(Routine::FailWithFile, &arguments);
    }

    /// Sets the file status, then runs `succeed` and the NOT phrase, or the statement's own phrase, or a declarative.
    pub(super) fn conclude(
        &mut self,
        operation: Operation,
        succeed: impl FnOnce(&mut Self) -> Checked<()>,
    ) -> Checked<()> {
        let Operation { file, verb, result, handlers, phrase } = operation;
        let (status, span) = (self.imm(BinaryOp::And, result, (1 << DETAIL_SHIFT) - 1), self.code.span);
        if let Some(name) = self.data.files[file].status {
            let (place, digits, number) = (self.file_item(file, name)?, self.scratch(2), self.counted(status, 99));
            self.encode(digits.address, Format::new(Encoding::Zoned, 2, 0, false), number);
            self.move_to(&Operand::Text(digits), &place)?;
        }
        let handlers = handlers.filter(|handlers| handlers.phrase.is_some_and(|written| written != Phrase::EndOfPage));
        if let Some(written) = handlers.and_then(|handlers| handlers.phrase).filter(|&written| written != phrase) {
            return error(span, format!("this statement can have {phrase}, but not {written}"));
        }
        let (failed, done, succeeded) =
            (self.is(Condition::UGe, status, 10), self.code.new_block(), self.code.new_block());
        self.when(failed, |this| {
            if let Some(block) = handlers.and_then(|handlers| handlers.on.as_ref()) {
                let class = this.imm(BinaryOp::Add, status, if phrase == Phrase::AtEnd { -10 } else { -20 });
                let expected = this.is(Condition::ULt, class, 10);
                this.when(expected, |this| {
                    this.block(block);
                    this.code.jump(done);
                });
                this.code.span = span;
            }
            this.file_error(file, verb);
            this.code.jump(done);
        });
        self.code.continue_in(succeeded);
        succeed(self)?;
        handlers.iter().flat_map(|handlers| &handlers.not_on).for_each(|block| self.block(block));
        self.code.continue_in(done);
        self.code.span = span;
        Ok(())
    }

    pub(super) fn conclude_plainly(&mut self, file: FileId, verb: &'static str, result: Value) -> Checked<()> {
        self.conclude(Operation { file, verb, result, handlers: None, phrase: Phrase::AtEnd }, |_| Ok(()))
    }

    /// The nearest program's declarative applies: one that names the file, or else one for its open mode.
    pub(super) fn file_error(&mut self, file: FileId, verb: &str) {
        let (done, mut mode) = (self.code.new_block(), None);
        for program in
            std::iter::successors(Some(self.program), |&program| self.programs[program].parent).collect::<Vec<_>>()
        {
            let extents = self.labels[program].extents.iter().map(|&(first, last)| Range { program, first, last });
            let sections =
                self.programs[program].sections.iter().zip(extents).take_while(|(section, _)| section.usage.is_some());
            let own = program == self.program;
            let names = |files: &[Word]| files.iter().any(|&name| self.data.file(program, name).ok() == Some(file));
            let named = sections.clone().find(|(section, _)| matches!(&section.usage, Some(Use::Files { global, files }) if (own || *global) && names(files)));
            if let Some((_, range)) = named {
                self.perform(range);
                return self.code.continue_in(done);
            }
            for (section, range) in sections {
                let Some(Use::Mode { global, mode: wanted }) = section.usage else { continue };
                let mode = *mode.get_or_insert_with(|| self.file_call("file_mode", file, &[]));
                let applies = if own || global {
                    self.is(Condition::Eq, mode, mode_of(wanted) as i64)
                } else {
                    self.truth(false)
                };
                self.when(applies, |this| {
                    this.perform(range);
                    this.code.jump(done);
                });
            }
        }
        if self.data.files[file].status.is_none() {
            self.fail_with_file(file, verb);
        }
        self.code.continue_in(done);
    }

    fn assigned_name(&mut self, file: FileId) -> Checked<Text> {
        let file = &self.data.files[file];
        let Some(assign) = file.assign else { return Ok(self.literal_text(&[])) };
        match assign
            .identifier()
            .map(|name| name.name.name)
            .filter(|&name| !matches!(self.data.find(file.program, name), Some(Named::Item(_) | Named::Constant(_))))
        {
            Some(word) => Ok(self.literal_text(match word.as_str() {
                "KEYBOARD" => b"/dev/stdin",
                "DISPLAY" => b"/dev/stdout",
                "DISK" | "DISC" | "TAPE" | "PRINT" | "PRINTER" => file.name.name.as_str().as_bytes(),
                // The name is the word as it was written, which matters to a file system.
                _ => Some(self.sources.text(assign.span))
                    .filter(|text| text.eq_ignore_ascii_case(word.as_str().as_bytes()))
                    .unwrap_or(word.as_str().as_bytes()),
            })),
            None => self.in_scope_of(file.program, |this| this.text(assign)),
        }
    }

    /// Tells the runtime the size of the next page.
    fn set_linage(&mut self, id: FileId) -> Checked<()> {
        let file = &self.data.files[id];
        if file.linage_counter.is_some() {
            let sizes = file.linage.map(|size| {
                self.in_scope_of(file.program, |this| size.map_or(Ok(this.int(0)), |size| this.word(size)))
            });
            self.file_call("file_linage", id, &sizes.into_iter().collect::<Checked<Vec<_>>>()?);
        }
        Ok(())
    }

    /// Copies the runtime's position to the LINAGE-COUNTER or the RELATIVE KEY.
    fn store_position(&mut self, id: FileId) -> Checked<()> {
        let file = &self.data.files[id];
        let place = match (file.linage_counter, file.relative_key) {
            (Some(counter), _) => Place::whole(counter, self.code.span),
            (_, Some(key)) => self.file_item(id, key)?,
            _ => return Ok(()),
        };
        let position = self.file_call("file_position", id, &[]);
        let position = self.counted(position, i64::MAX as usize);
        self.set_number(&place, position)
    }

    pub(super) fn open_statement(&mut self, Opening { mode, sharing, retry, files }: &Opening) -> Checked<()> {
        for &(name, is_locked) in files {
            let file = self.data_file(name)?;
            self.emit_locking(file, retry.as_slice())?;
            let result =
                self.emit_open(file, mode_of(*mode), is_locked.then_some(ast::Sharing::NoOther).or(*sharing))?;
            self.conclude_open(file, result)?;
        }
        Ok(())
    }

    /// Returns the status, and does nothing about it.
    pub(super) fn emit_open(&mut self, file: FileId, mode: Mode, sharing: Option<ast::Sharing>) -> Checked<Value> {
        let (name, mode) = (self.assigned_name(file)?, self.int(mode as i64));
        self.emit_open_options(file, sharing)?;
        Ok(self.file_call("file_open", file, &[mode, name.address, name.length]))
    }

    /// Returns the status.
    pub(super) fn open(&mut self, file: FileId, mode: Mode) -> Checked<Value> {
        let result = self.emit_open(file, mode, None)?;
        self.conclude_open(file, result).map(|()| result)
    }

    fn conclude_open(&mut self, file: FileId, result: Value) -> Checked<()> {
        self.conclude(Operation { file, verb: "cannot open", result, handlers: None, phrase: Phrase::AtEnd }, |this| {
            this.set_linage(file)?;
            if this.data.files[file].linage_counter.is_some() { this.store_position(file) } else { Ok(()) }
        })
    }

    pub(super) fn close_statement(&mut self, name: Word, closing: ast::Closing) -> Checked<()> {
        self.close(self.data_file(name)?, Closing::from_code(closing as i64))
    }

    pub(super) fn close(&mut self, file: FileId, closing: Closing) -> Checked<()> {
        let closing = self.int(closing as i64);
        let result = self.file_call("file_close", file, &[closing]);
        self.conclude_plainly(file, "cannot close", result)
    }

    /// The RELATIVE KEY's value, or where records come in sequence the most that it can hold.
    pub(super) fn relative_key(&mut self, file: FileId, in_sequence: bool) -> Checked<Value> {
        let Some(name) = self.data.files[file].relative_key else { return Ok(self.int(i64::MAX)) };
        let place = self.file_item(file, name)?;
        let number = self.integer_in(&place)?;
        match self.format(&place).filter(|_| in_sequence) {
            Some(format) => Ok(self.int(capacity(format).1.min(i64::MAX.into()) as i64)),
            None => Ok(self.as_type(number, mycc_ir::Type::I64)),
        }
    }

    /// Which of an indexed file's keys an item is, or is the start of, and the item's size.
    fn key_of_reference(&self, id: FileId, name: &Identifier) -> Checked<(usize, usize)> {
        let (item, file) = (
            self.data.item_where(self.program, name, |item| self.data.items[item].file == Some(id))?,
            &self.data.files[id],
        );
        let starts = |key: &mycc_runtime::file::Key| {
            key.offset == self.data.items[item].offset && key.size >= self.data.items[item].size
        };
        match file.keys.iter().position(|&key| key == item).or_else(|| file.description.keys.iter().position(starts)) {
            Some(key) => Ok((key, self.data.items[item].size)),
            None => error(name.span, format!("`{}` is not a key of `{}`", name.name.name, file.name.name)),
        }
    }

    /// After a successful READ or RETURN.
    pub(super) fn deliver(&mut self, id: FileId, result: Value, into: Option<&Expr>) -> Checked<()> {
        let (file, length) = (&self.data.files[id], self.imm(BinaryOp::LShr, result, DETAIL_SHIFT));
        if let Some(name) = file.depending {
            let (place, length) = (self.file_item(id, name)?, self.counted(length, file.description.max_length));
            self.set_number(&place, length)?;
        }
        let Some(into) = into else { return Ok(()) };
        let (mut record, target) = (self.record_area(id)?, self.target(into)?);
        let description = &file.description;
        if description.min_length != description.max_length
            && (description.organization != Organization::LineSequential || file.depending.is_some())
        {
            record.length = length;
        }
        if let [only] = file.records[..]
            && self.data.items[only].children.is_empty()
            && file.depending.is_none()
        {
            return self.move_to(&Operand::Item(Place::whole(only, into.span)), &target);
        }
        let to = self.receiver(&target)?;
        self.move_text(&record, &to, self.data.items[target.item].justified);
        Ok(())
    }

    pub(super) fn read(
        &mut self,
        name: Word,
        [next, previous]: [bool; 2],
        into: Option<&Expr>,
        key: Option<&Identifier>,
        locking: &[Locking],
        handlers: &Handlers,
    ) -> Checked<()> {
        let file = self.data_file(name)?;
        let (organization, access) = (self.data.files[file].description.organization, self.data.files[file].access);
        let keyed = matches!(organization, Organization::Relative | Organization::Indexed);
        let reading = match access {
            _ if previous && !keyed => {
                return error(name.span, "only a relative or indexed file can be read backwards");
            }
            _ if previous => Reading::Previous,
            Access::Sequential => Reading::Next,
            _ if next || handlers.phrase == Some(Phrase::AtEnd) => Reading::Next,
            _ => Reading::ByKey,
        };
        let key = match (organization, key) {
            (Organization::Indexed, Some(key)) => self.key_of_reference(file, key).map(|(key, _)| self.size(key))?,
            (Organization::Relative, _) => self.relative_key(file, reading != Reading::ByKey)?,
            (_, Some(key)) => return error(key.span, "only an indexed file has keys"),
            _ => self.int(0),
        };
        if reading == Reading::ByKey && locking.iter().any(|phrase| matches!(phrase, Locking::AdvancingOnLock)) {
            return error(name.span, "ADVANCING ON LOCK needs a sequential READ");
        }
        self.emit_locking(file, locking)?;
        let (area, how) = (self.record_area(file)?, self.int(reading as i64));
        let result = self.file_call("file_read", file, &[area.address, area.length, how, key]);
        let phrase = if reading == Reading::ByKey { Phrase::InvalidKey } else { Phrase::AtEnd };
        self.conclude(Operation { file, verb: "cannot read", result, handlers: Some(handlers), phrase }, |this| {
            if organization == Organization::Relative && reading != Reading::ByKey {
                this.store_position(file)?;
            }
            this.deliver(file, result, into)
        })
    }

    /// The file of a record that is to be written, and its bytes once FROM has been obeyed.
    pub(super) fn outgoing(&mut self, record: &Identifier, from: Option<&Expr>, sort: bool) -> Checked<(FileId, Text)> {
        if let Ok(file) = self.data.file(self.program, record.name) {
            let first = self.data.files[file]
                .records
                .first()
                .map_or("one of its records", |&first| self.data.items[first].label());
            return error(
                record.span,
                format!(
                    "`{}` is a file; this statement takes the name of a record, such as `{first}`",
                    record.name.name
                ),
            );
        }
        let place = self.place(record)?;
        let item = &self.data.items[place.item];
        let Some(id) = item.file.filter(|&file| item.parent.is_none() && self.data.files[file].sort == sort) else {
            return error(
                record.span,
                format!("`{}` is not a record of {}", item.label(), if sort { "an SD entry" } else { "an FD entry" }),
            );
        };
        if let Some(from) = from {
            let source = self.operand(from)?;
            self.move_to(&source, &place)?;
        }
        let (mut text, file) = (self.bytes_of(&place)?, &self.data.files[id]);
        if let Some(name) = file.depending {
            let place = self.file_item(id, name)?;
            let (length, too_long) = (self.integer_in(&place)?, self.size(file.description.max_length + 1));
            // The runtime refuses a length that is out of range without looking at the record.
            let (outside, length) = (
                self.is_outside(length, (0, file.description.max_length as i128)),
                self.as_type(length, mycc_ir::Type::I64),
            );
            text.length = self.code.select(outside, too_long, length);
        } else if file.description.min_length == file.description.max_length
            && file.description.organization != Organization::LineSequential
        {
            text = self.record_area(id)?;
        }
        Ok((id, text))
    }

    pub(super) fn write_record(
        &mut self,
        file: FileId,
        record: &Text,
        phrase: Option<Value>,
        handlers: Option<&Handlers>,
    ) -> Checked<()> {
        let description = &self.data.files[file].description;
        let key = match description.organization {
            Organization::Relative => self.relative_key(file, description.sequential_access)?,
            _ => phrase.unwrap_or_else(|| self.int(0)),
        };
        self.set_linage(file)?;
        let result = self.file_call("file_write", file, &[record.address, record.length, key]);
        self.conclude(Operation { file, verb: "cannot write", result, handlers, phrase: Phrase::InvalidKey }, |this| {
            if description.sequential_access {
                this.store_position(file)?;
            }
            if let Some(handlers) = handlers.filter(|handlers| handlers.phrase == Some(Phrase::EndOfPage)) {
                let end_of_page = this.imm(BinaryOp::LShr, result, DETAIL_SHIFT);
                this.handle(end_of_page, handlers);
            }
            Ok(())
        })
    }

    pub(super) fn write(
        &mut self,
        record: &Identifier,
        from: Option<&Expr>,
        phrase: Option<&Advancing>,
        locking: &[Locking],
        handlers: &Handlers,
    ) -> Checked<()> {
        let (file, text) = self.outgoing(record, from, false)?;
        if handlers.phrase == Some(Phrase::EndOfPage) && self.data.files[file].linage_counter.is_none() {
            return error(record.span, "END-OF-PAGE needs a LINAGE clause in the file's description");
        }
        let phrase = phrase.map(|phrase| self.advancing(phrase)).transpose()?;
        self.emit_locking(file, locking)?;
        self.write_record(file, &text, phrase, Some(handlers))
    }

    fn advancing(&mut self, Advancing { before, lines }: &Advancing) -> Checked<Value> {
        let channel =
            lines.as_ref().and_then(Expr::identifier).and_then(|name| self.data.find(self.program, name.name.name));
        let amount = match (lines, channel) {
            (_, Some(Named::Device(device))) if device.as_str() == "CSP" => self.int(0),
            (None, _) | (_, Some(Named::Device(_))) => self.int(advancing::PAGE),
            (Some(lines), _) => {
                let lines = self.integer(lines)?;
                let (outside, none) = (self.is_outside(lines, (0, advancing::LINES.into())), self.exactly(0, 0));
                let lines = self.choose(outside, none, lines);
                self.as_type(lines, mycc_ir::Type::I64)
            }
        };
        Ok(self.imm(BinaryOp::Add, amount, if *before { advancing::BEFORE } else { advancing::AFTER }))
    }

    fn conclude_keyed(&mut self, file: FileId, verb: &'static str, result: Value, handlers: &Handlers) -> Checked<()> {
        self.conclude(
            Operation { file, verb, result, handlers: Some(handlers), phrase: Phrase::InvalidKey },
            |_| Ok(()),
        )
    }

    pub(super) fn rewrite(
        &mut self,
        record: &Identifier,
        from: Option<&Expr>,
        locking: &[Locking],
        handlers: &Handlers,
    ) -> Checked<()> {
        let (file, text) = self.outgoing(record, from, false)?;
        self.emit_locking(file, locking)?;
        let key = self.relative_key(file, false)?;
        let result = self.file_call("file_rewrite", file, &[text.address, text.length, key]);
        self.conclude_keyed(file, "cannot rewrite", result, handlers)
    }

    fn keyed_file(&self, name: Word) -> Checked<FileId> {
        let file = self.data_file(name)?;
        match self.data.files[file].description.organization {
            Organization::Relative | Organization::Indexed => Ok(file),
            _ => error(
                name.span,
                format!("this statement needs a relative or indexed file, but `{}` is sequential", name.name),
            ),
        }
    }

    pub(super) fn delete(&mut self, name: Word, retry: &[Locking], handlers: &Handlers) -> Checked<()> {
        let file = self.keyed_file(name)?;
        self.emit_locking(file, retry)?;
        let (area, key) = (self.record_area(file)?, self.relative_key(file, false)?);
        let result = self.file_call("file_delete", file, &[area.address, area.length, key]);
        self.conclude_keyed(file, "cannot delete from", result, handlers)
    }

    /// `end` is for FIRST and LAST.
    pub(super) fn start(
        &mut self,
        name: Word,
        key: Option<&(Comparison, Identifier)>,
        end: Option<bool>,
        handlers: &Handlers,
    ) -> Checked<()> {
        let file = self.keyed_file(name)?;
        let relation = match (key.map(|(comparison, _)| comparison), end) {
            (_, Some(last)) => {
                if last {
                    Relation::Last
                } else {
                    Relation::First
                }
            }
            (None | Some(Comparison::Equal), _) => Relation::Equal,
            (Some(Comparison::Greater), _) => Relation::Greater,
            (Some(Comparison::GreaterOrEqual), _) => Relation::NotLess,
            (Some(Comparison::Less), _) => Relation::Less,
            (Some(Comparison::LessOrEqual), _) => Relation::NotGreater,
            (Some(Comparison::NotEqual), _) => {
                return error(name.span, "START cannot look for a key that is NOT EQUAL");
            }
        };
        let [key, size] = match (self.data.files[file].description.keys.first(), key) {
            (Some(prime), None) => [self.int(0), self.size(prime.size)],
            (Some(_), Some((_, name))) => {
                self.key_of_reference(file, name).map(|(key, size)| [self.size(key), self.size(size)])?
            }
            (None, Some((_, name))) => [self.word(&name.clone().into())?, self.int(0)],
            (None, None) => [self.relative_key(file, false)?, self.int(0)],
        };
        let (area, relation) = (self.record_area(file)?, self.int(relation as i64));
        let result = self.file_call("file_start", file, &[area.address, area.length, relation, key, size]);
        self.conclude_keyed(file, "cannot start", result, handlers)
    }
}
