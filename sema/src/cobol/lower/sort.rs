//! SORT, MERGE, RELEASE and RETURN. Generated code drives the input and output; the runtime only orders records.

use mycc_ir::{BinaryOp, BlockId, Condition, Value};
use mycc_parser::cobol::ast::{Expr, Handlers, Identifier, Phrase, Sort, SortEnd, SortKeys, Word};
use mycc_runtime::file::{Closing, DETAIL_SHIFT, Mode, Organization, Reading};
use mycc_runtime::sort::{Key, Keys};

use super::Lowering;
use super::files::Operation;
use super::place::Place;
use super::text::Text;
use crate::cobol::data::{Checked, FileId, ItemId, Named, error};

const SORT_FAILED: i128 = 16;

impl Lowering<'_, '_> {
    /// `element` is the table being sorted, if it is one; a phrase that names no key then means the whole element.
    fn sort_keys(
        &self,
        sort: &Sort,
        phrases: &[&SortKeys],
        element: Option<ItemId>,
        wanted: impl Fn(ItemId) -> bool,
    ) -> Checked<Vec<u8>> {
        let (mut keys, base) = (Vec::new(), element.map_or(0, |element| self.data.items[element].offset));
        for SortKeys { descending, keys: names } in phrases {
            let items = names
                .iter()
                .map(|name| {
                    // As in GnuCOBOL, a key of a file may be described in the record of another.
                    let elsewhere = || {
                        self.data.item_where(self.program, name, |item| {
                            element.is_none() && self.data.items[item].file.is_some()
                        })
                    };
                    self.data
                        .item_where(self.program, name, &wanted)
                        .or_else(|failure| elsewhere().map_err(|_| failure))
                })
                .collect::<Checked<Vec<_>>>()?;
            for item in items.into_iter().chain(element.filter(|_| names.is_empty())).map(|item| &self.data.items[item])
            {
                keys.push(Key {
                    offset: item.offset - base,
                    size: item.size,
                    descending: *descending,
                    format: item.format(),
                });
            }
        }
        if keys.is_empty() {
            return error(sort.subject.span, "this SORT has no ASCENDING or DESCENDING KEY");
        }
        let collation = sort
            .collating_sequence
            .map_or(Ok(self.environment().collation.clone()), |name| self.data.collation(self.program, name))?;
        Ok(Keys { keys, collation }.to_bytes())
    }

    fn sort_table(&mut self, sort: &Sort) -> Checked<()> {
        let table = self.data.item(self.program, &sort.subject)?;
        let Some(occurs) = &self.data.items[table].occurs else {
            return error(sort.subject.span, "SORT takes a sort file (SD) or a table");
        };
        let phrases = if sort.keys.is_empty() { occurs.keys.clone() } else { sort.keys.iter().collect() };
        let keys =
            self.sort_keys(sort, &phrases, Some(table), |item| self.data.lineage(item).any(|group| group == table))?;
        let mut first = match self.data.items[table].parent {
            Some(parent) => self.locate(parent, &sort.subject)?.member(table),
            None => Place::whole(table, sort.subject.span),
        };
        first.subscripts.push(self.int(0));
        let (address, count, size) = (self.expose(&first), self.occurrences(table, true)?, self.data.items[table].size);
        let (length, size, [keys, key_length]) =
            (self.imm(BinaryOp::Mul, count, size as i64), self.size(size), self.buffer(&keys));
        self.runtime("sort_table", &[address, length, size, keys, key_length]);
        Ok(())
    }

    pub(super) fn sort(&mut self, sort: &Sort) -> Checked<()> {
        let Some(Named::File(_)) = self.data.find(self.program, sort.subject.name.name) else {
            return self.sort_table(sort);
        };
        let file = self.sort_file(sort.subject.name)?;
        let keys = self.sort_keys(sort, &sort.keys.iter().collect::<Vec<_>>(), None, |item| {
            self.data.items[item].file == Some(file)
        })?;
        let Some((input, output)) = sort.input.as_ref().zip(sort.output.as_ref()) else {
            return error(sort.subject.span, "a SORT needs USING or INPUT PROCEDURE, and GIVING or OUTPUT PROCEDURE");
        };
        let keys = self.buffer(&keys);
        self.file_call("sort_begin", file, &keys);
        let (abandoned, success) = (self.code.new_block(), self.exactly(0, 0));
        self.set_number(&self.sort_return(), success)?;
        match input {
            SortEnd::Procedure(range) => self.perform(self.range(*range)?),
            SortEnd::Files(names) => {
                names.iter().try_for_each(|&name| self.sort_using(file, self.data_file(name)?, abandoned))?
            }
        }
        match output {
            SortEnd::Procedure(range) => self.perform(self.range(*range)?),
            SortEnd::Files(names) => {
                self.sort_giving(file, &names.iter().map(|&name| self.data_file(name)).collect::<Checked<Vec<_>>>()?)?
            }
        }
        self.code.continue_in(abandoned);
        let reset = self.int(Closing::Reset as i64);
        self.file_call("file_close", file, &[reset]);
        Ok(())
    }

    fn sort_file(&self, name: Word) -> Checked<FileId> {
        let file = self.data.file(self.program, name)?;
        if self.data.files[file].sort {
            Ok(file)
        } else {
            error(name.span, format!("`{}` must be described by an SD entry", name.name))
        }
    }

    /// A SORT that cannot read or write one of its files would lose records, so it stops the run.
    fn insist(&mut self, file: FileId, verb: &str, result: Value) {
        let status = self.imm(BinaryOp::And, result, (1 << DETAIL_SHIFT) - 1);
        let failed = self.is(Condition::UGe, status, 10);
        self.when(failed, |this| this.fail_with_file(file, verb));
    }

    /// Moves the record that one file has just delivered to another's record area.
    fn hand_over(&mut self, from: FileId, result: Value, to: FileId) -> Checked<Text> {
        let (source, mut target) = (self.record_area(from)?, self.record_area(to)?);
        let [given, taken] = [from, to].map(|file| &self.data.files[file].description);
        let length = if given.min_length == given.max_length {
            source.length
        } else {
            self.imm(BinaryOp::LShr, result, DETAIL_SHIFT)
        };
        self.move_text(&Text { length, ..source }, &target, false);
        if taken.min_length != taken.max_length {
            let least = self.size(taken.min_length);
            let short = self.code.compare(Condition::SLt, length, least);
            let length = self.code.select(short, least, length);
            target.length = self.least(length, target.length);
        }
        Ok(target)
    }

    /// Runs `body` with the result of each read, up to the end of the file.
    fn each_record(&mut self, file: FileId, mut body: impl FnMut(&mut Self, Value) -> Checked<()>) -> Checked<()> {
        let (head, done, area) = (self.code.new_block(), self.code.new_block(), self.record_area(file)?);
        self.code.continue_in(head);
        let result = if self.data.files[file].sort {
            self.file_call("sort_return", file, &[area.address, area.length])
        } else {
            let [next, any] = [Reading::Next as i64, i64::MAX].map(|value| self.int(value));
            self.file_call("file_read", file, &[area.address, area.length, next, any])
        };
        let at_end = self.is(Condition::Eq, result, 10);
        self.leave_if(at_end, done);
        self.insist(file, "SORT cannot read", result);
        body(self, result)?;
        self.code.jump(head);
        self.code.switch_to(done);
        Ok(())
    }

    fn sort_return(&self) -> Place {
        Place::whole(self.data.scopes[self.program].sort_return, self.code.span)
    }

    fn sort_using(&mut self, sort: FileId, input: FileId, abandoned: BlockId) -> Checked<()> {
        // A program that looks at SORT-RETURN deals with the failure itself. The survey cannot know yet if it does.
        let register = self.sort_return();
        if self.plan.is_none_or(|plan| plan.survey.uses[register.item].loaded) {
            let (opened, failure) = (self.emit_open(input, Mode::Input, None)?, self.exactly(SORT_FAILED, 0));
            let failed = self.is(Condition::UGe, opened, 10);
            self.when(failed, |this| this.set_number(&register, failure).map(|()| this.code.jump(abandoned)))?;
        }
        if self.plan.is_none_or(|plan| !plan.survey.uses[register.item].loaded) {
            let opened = self.open(input, Mode::Input)?;
            self.insist(input, "SORT cannot open", opened);
        }
        self.each_record(input, |this, result| {
            let record = this.hand_over(input, result, sort)?;
            this.release_record(sort, &record);
            Ok(())
        })?;
        self.close(input, Closing::Normal)
    }

    fn sort_giving(&mut self, sort: FileId, outputs: &[FileId]) -> Checked<()> {
        for &output in outputs {
            let opened = self.open(output, Mode::Output)?;
            self.insist(output, "SORT cannot open", opened);
        }
        self.each_record(sort, |this, result| {
            outputs.iter().try_for_each(|&output| {
                let (record, description) =
                    (this.hand_over(sort, result, output)?, &this.data.files[output].description);
                let key = match (description.organization, description.sequential_access) {
                    (Organization::Relative, true) => this.int(i64::MAX),
                    (Organization::Relative, false) => {
                        let last = this.file_call("file_position", output, &[]);
                        this.next_number(last)
                    }
                    _ => this.int(0),
                };
                let written = this.file_call("file_write", output, &[record.address, record.length, key]);
                this.insist(output, "SORT cannot write", written);
                Ok(())
            })
        })?;
        for &output in outputs {
            let normal = self.int(Closing::Normal as i64);
            let closed = self.file_call("file_close", output, &[normal]);
            self.insist(output, "SORT cannot write", closed);
        }
        Ok(())
    }

    fn release_record(&mut self, file: FileId, record: &Text) {
        let area = self.size(self.data.files[file].description.max_length);
        let length = self.least(record.length, area);
        let result = self.file_call("sort_release", file, &[record.address, length]);
        self.insist(file, "cannot release to", result);
    }

    pub(super) fn release(&mut self, record: &Identifier, from: Option<&Expr>) -> Checked<()> {
        let (file, record) = self.outgoing(record, from, true)?;
        self.release_record(file, &record);
        Ok(())
    }

    pub(super) fn return_statement(&mut self, name: Word, into: Option<&Expr>, handlers: &Handlers) -> Checked<()> {
        let file = self.sort_file(name)?;
        let area = self.record_area(file)?;
        let result = self.file_call("sort_return", file, &[area.address, area.length]);
        let operation =
            Operation { file, verb: "cannot return from", result, handlers: Some(handlers), phrase: Phrase::AtEnd };
        self.conclude(operation, |this| this.deliver(file, result, into))
    }
}
