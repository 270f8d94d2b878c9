//! STRING and UNSTRING.

use mycc_ir::{BinaryOp, BlockId, Condition, Edge, Type, UnaryOp, Value};
use mycc_parser::cobol::ast::{Expr, Handlers, Unstring, UnstringField};

use super::Lowering;
use super::codec::repeated;
use super::place::{Operand, Place};
use super::text::Text;
use crate::cobol::data::Checked;

/// How `mycc_inspect_delimit` packs its three results.
const FIELD_BITS: i64 = 28;
const INLINE_SEARCH: usize = 24;

impl Lowering<'_, '_> {
    /// The POINTER item's value as an offset into `text`. If it is outside, control leaves for `finished`, which takes
    /// whether there was an overflow.
    fn starting_offset(&mut self, pointer: Option<&Place>, text: &Text, finished: BlockId) -> Checked<Value> {
        let Some(pointer) = pointer else { return Ok(self.int(0)) };
        let position = self.integer_in(pointer)?;
        let position = self.as_type(position, Type::I64);
        let offset = self.imm(BinaryOp::Add, position, -1);
        let (outside, yes) = (self.code.compare(Condition::UGe, offset, text.length), self.truth(true));
        self.leave_with_if(outside, finished, &[yes]);
        Ok(offset)
    }

    fn leave_with_if(&mut self, condition: Value, target: BlockId, args: &[Value]) {
        let next = self.code.new_block();
        self.code.branch(condition, Edge { target, args: args.into() }, next);
        self.code.switch_to(next);
    }

    fn store_pointer(&mut self, pointer: Option<&Place>, offset: Value, text: &Text) -> Checked<()> {
        let position = self.next_number(offset);
        let position = self.counted(position, text.max + 1);
        pointer.map_or(Ok(()), |pointer| self.set_number(pointer, position))
    }

    /// How much of the text comes before the delimiter.
    fn delimited_length(&mut self, text: &Text, delimiter: &Text) -> Value {
        match text.constant.as_ref().zip(delimiter.constant.as_ref()) {
            Some((text, delimiter)) => self.size(mycc_runtime::text::find(text, delimiter)),
            None if let Some((pattern, length @ ..=INLINE_SEARCH)) =
                delimiter.constant.as_deref().filter(|pattern| pattern.len() <= 2).zip(self.fixed_length(text)) =>
            {
                self.find_in_words(text.address, length, pattern)
            }
            None => self.runtime("text_find", &[text.address, text.length, delimiter.address, delimiter.length]),
        }
    }

    /// Searches a short field eight places at a time, with no branch to mispredict.
    fn find_in_words(&mut self, address: Value, length: usize, pattern: &[u8]) -> Value {
        let (places, mut found) = ((length + 1).saturating_sub(pattern.len()), self.size(length));
        for start in (0..places).step_by(8).rev() {
            let (count, mut differences) = ((places - start).min(8), None);
            for (index, &byte) in pattern.iter().enumerate() {
                let word = self.load_word(address, start + index, count, false);
                let word = self.imm(BinaryOp::Xor, word, repeated(byte, count));
                differences = Some(differences.map_or(word, |others| self.code.or(others, word)));
            }
            let Some(differences) = differences else { break };
            // The lowest byte that is zero is the lowest to get its top bit set.
            let (borrowed, clear) =
                (self.imm(BinaryOp::Add, differences, -repeated(1, count)), self.code.unary(UnaryOp::Not, differences));
            let marks = self.code.and(borrowed, clear);
            let marks = self.imm(BinaryOp::And, marks, repeated(0x80, count));
            let bits = self.code.unary(UnaryOp::Ctz, marks);
            let here = self.chain(bits, &[(BinaryOp::LShr, 3), (BinaryOp::Add, start as i64)]);
            found = self.code.select(marks, here, found);
        }
        found
    }

    pub(super) fn string(
        &mut self,
        sources: &[(Vec<Expr>, Option<Expr>)],
        target: &Expr,
        pointer: Option<&Expr>,
        handlers: &Handlers,
    ) -> Checked<()> {
        let (target, pointer) = (self.target(target)?, pointer.map(|pointer| self.target(pointer)).transpose()?);
        let (to, [full, moved, finished]) = (self.receiver(&target)?, [(); 3].map(|()| self.code.new_block()));
        let mut offset = self.starting_offset(pointer.as_ref(), &to, finished)?;
        for (group, delimiter) in sources {
            let delimiter = delimiter.as_ref().map(|delimiter| self.text(delimiter)).transpose()?;
            for source in group {
                let from = self.text(source)?;
                let length =
                    delimiter.as_ref().map_or(from.length, |delimiter| self.delimited_length(&from, delimiter));
                let end = self.plus(offset, length);
                if self.known(end).zip(self.known(to.length)).is_none_or(|(end, room)| end > room) {
                    let overflows = self.code.compare(Condition::SGt, end, to.length);
                    self.leave_with_if(overflows, full, &[from.address, offset]);
                }
                let address = self.plus(to.address, offset);
                self.copy_bytes(address, &from, length);
                offset = end;
            }
        }
        let [no, yes] = [false, true].map(|truth| self.truth(truth));
        self.code.jump_with(moved, &[offset, no]);
        self.code.switch_to(full);
        let [rest, offset] = [(); 2].map(|()| self.code.block_param(full, Type::I64));
        let (address, room) = (self.plus(to.address, offset), self.minus(to.length, offset));
        self.copy_bytes(address, &Text::new(rest, room, to.max), room);
        self.code.jump_with(moved, &[to.length, yes]);
        self.code.switch_to(moved);
        let [offset, overflowed] = [Type::I64, Type::I32].map(|ty| self.code.block_param(moved, ty));
        self.store_pointer(pointer.as_ref(), offset, &to)?;
        self.finish_with_overflow(finished, overflowed, handlers);
        Ok(())
    }

    fn finish_with_overflow(&mut self, finished: BlockId, overflowed: Value, handlers: &Handlers) {
        self.code.jump_with(finished, &[overflowed]);
        self.code.switch_to(finished);
        let overflowed = self.code.block_param(finished, Type::I32);
        self.handle(overflowed, handlers);
    }

    pub(super) fn unstring(
        &mut self,
        Unstring { source, delimiters, fields, pointer, tally }: &Unstring,
        handlers: &Handlers,
    ) -> Checked<()> {
        let (from, pointer) = (self.text(source)?, pointer.as_ref().map(|pointer| self.target(pointer)).transpose()?);
        let texts = delimiters.iter().map(|(_, delimiter)| self.text(delimiter)).collect::<Checked<Vec<_>>>()?;
        // Up to four constant characters, each with whether ALL precedes it, can be looked for at once.
        let characters: Option<Vec<(u8, bool)>> =
            texts.iter().zip(delimiters).map(|(text, &(all, _))| Some((text.byte()?, all))).collect();
        let characters = characters.filter(|characters| (1..=4).contains(&characters.len()));
        let list = (characters.is_none() && (texts.len() > 1 || delimiters.iter().any(|&(all, _)| all))).then(|| {
            let flagged = delimiters.iter().zip(&texts).map(|(&(all, _), text)| {
                let flag = self.literal_text(&[all.into()]);
                self.concatenate(&[flag, text.clone()])
            });
            let flagged: Vec<Text> = flagged.collect();
            self.operand_list(&flagged)
        });
        let [split, finished] = [(); 2].map(|()| self.code.new_block());
        let mut offset = self.starting_offset(pointer.as_ref(), &from, finished)?;
        for (index, field) in fields.iter().enumerate() {
            let (exhausted, count) = (self.code.compare(Condition::SGe, offset, from.length), self.size(index));
            self.leave_with_if(exhausted, split, &[offset, count]);
            let rest = Text {
                area: from.area,
                ..Text::new(self.plus(from.address, offset), self.minus(from.length, offset), from.max)
            };
            let consumed = self.unstring_field(field, &rest, &texts, list, characters.as_deref())?;
            offset = self.plus(offset, consumed);
        }
        let count = self.size(fields.len());
        self.code.jump_with(split, &[offset, count]);
        self.code.switch_to(split);
        let [offset, count] = [(); 2].map(|()| self.code.block_param(split, Type::I64));
        self.store_pointer(pointer.as_ref(), offset, &from)?;
        if let Some(tally) = tally {
            let (tally, count) = (self.target(tally)?, self.counted(count, fields.len()));
            self.add_count(&tally, count)?;
        }
        let overflowed = self.code.compare(Condition::SLt, offset, from.length);
        self.finish_with_overflow(finished, overflowed, handlers);
        Ok(())
    }

    /// The field's length, how many characters it and its delimiter use up, and 1 if there was a delimiter.
    fn delimit_by_characters(&mut self, rest: &Text, characters: &[(u8, bool)]) -> (Value, Value, Value) {
        let bytes =
            self.int(characters.iter().cycle().take(4).fold(0, |bytes, &(byte, _)| bytes << 8 | i64::from(byte)));
        let length = self.runtime("text_find_any", &[rest.address, rest.length, bytes]);
        let found = self.code.compare(Condition::SLt, length, rest.length);
        let found = self.code.resize(found, Type::I64, false);
        let mut consumed = self.plus(length, found);
        for (index, &(byte, _)) in characters.iter().enumerate().filter(|(_, (_, all))| *all) {
            if characters[..index].iter().all(|&(earlier, _)| earlier != byte) {
                let (address, room, byte) =
                    (self.plus(rest.address, length), self.minus(rest.length, length), self.int(byte.into()));
                let run = self.runtime("text_leading", &[address, room, byte]);
                let end = self.plus(length, run);
                consumed = self.code.select(run, end, consumed);
            }
        }
        (length, consumed, found)
    }

    /// Fills one field from the start of `rest`, and returns how many characters that used up.
    fn unstring_field(
        &mut self,
        field: &UnstringField,
        rest: &Text,
        delimiters: &[Text],
        list: Option<[Value; 2]>,
        characters: Option<&[(u8, bool)]>,
    ) -> Checked<Value> {
        let target = self.target(&field.target)?;
        let (length, consumed, found) = match (list, delimiters.first()) {
            _ if let Some(characters) = characters => self.delimit_by_characters(rest, characters),
            (Some([list, size]), _) => {
                let packed = self.runtime("inspect_delimit", &[rest.address, rest.length, list, size]);
                let [length, consumed, found] = [0, 1, 2].map(|part| {
                    let shifted = self.imm(BinaryOp::LShr, packed, part * FIELD_BITS);
                    self.imm(BinaryOp::And, shifted, (1 << FIELD_BITS) - 1)
                });
                (length, consumed, found)
            }
            (None, Some(only)) => {
                let length = self.delimited_length(rest, only);
                let (found, end) =
                    (self.code.compare(Condition::SLt, length, rest.length), self.plus(length, only.length));
                (length, self.least(end, rest.length), found)
            }
            (None, None) => {
                let size = self.length(&target, true)?;
                let size = self.imm(
                    BinaryOp::Add,
                    size,
                    -i64::from(self.format(&target).is_some_and(|format| format.sign_separate)),
                );
                let length = self.least(size, rest.length);
                (length, length, self.int(0))
            }
        };
        self.move_to(&Operand::Text(Text { length, ..rest.clone() }), &target)?;
        if let Some(holder) = &field.delimiter {
            let (holder, mut size) = (self.target(holder)?, self.int(0));
            for (index, delimiter) in delimiters.iter().enumerate() {
                let is_this = self.is(Condition::Eq, found, index as i64 + 1);
                size = self.code.select(is_this, delimiter.length, size);
            }
            let delimiter = Text::new(self.plus(rest.address, length), size, rest.max);
            self.move_to(&Operand::Text(delimiter), &holder)?;
        }
        if let Some(count) = &field.count {
            let (count, length) = (self.target(count)?, self.counted(length, rest.max));
            self.set_number(&count, length)?;
        }
        Ok(consumed)
    }
}
