//! Operands as characters: copying, filling and comparing them.

use mycc_ir::{BinaryOp, Condition, Op, Type, Value};
use mycc_parser::cobol::ast::{Bytes, Comparison, Expr};
use mycc_runtime::inspect::OPERAND_HEADER;
use mycc_runtime::number::{Encoding, Format, NATIVE_SIGN_BYTES, Step};

use super::Lowering;
use super::codec::pieces;
use super::number::signed_condition;
use super::place::{Operand, Place};
use super::term::Term;
use crate::cobol::data::{AreaId, Checked, Storage};

/// Up to this many characters are stored or compared without a call.
const INLINE: usize = 32;
/// Room for any number written out.
pub(super) const NUMBER_TEXT: usize = 128;

#[derive(Clone, Debug)]
pub(super) struct Text {
    pub address: Value,
    pub length: Value,
    /// The largest that the length can be.
    pub max: usize,
    pub constant: Option<Bytes>,
    /// Where it is known to lie, if that is storage which nothing else overlaps.
    pub area: Option<AreaId>,
}

impl Text {
    pub fn new(address: Value, length: Value, max: usize) -> Self {
        Self { address, length, max, constant: None, area: None }
    }

    pub fn byte(&self) -> Option<u8> {
        if let Some(&[byte]) = self.constant.as_deref() { Some(byte) } else { None }
    }
}

impl Lowering<'_, '_> {
    pub(super) fn literal_text(&mut self, bytes: &[u8]) -> Text {
        let [address, length] = self.buffer(bytes);
        Text { address, length, max: bytes.len(), constant: Some(bytes.into()), area: None }
    }

    pub(super) fn scratch(&mut self, size: usize) -> Text {
        Text::new(self.temporary(size), self.size(size), size)
    }

    pub(super) fn fixed_length(&self, text: &Text) -> Option<usize> {
        self.known(text.length).map(|length| length.max(0) as usize)
    }

    fn extent(&mut self, place: &Place, address: Value, receiving: bool) -> Checked<Text> {
        let length = self.length(place, receiving)?;
        let item = &self.data.items[place.item];
        let area = Some(item.area)
            .filter(|&area| !matches!(self.data.areas[area].storage, Storage::Based | Storage::External(_)));
        Ok(Text {
            area,
            ..Text::new(address, length, self.known(length).map_or(item.size, |length| length.max(0) as usize))
        })
    }

    /// An item's bytes, whatever they mean, for reading.
    pub(super) fn bytes_of(&mut self, place: &Place) -> Checked<Text> {
        let address = self.readable(place);
        self.extent(place, address, false)
    }

    /// An item's bytes, to be written.
    pub(super) fn receiver(&mut self, place: &Place) -> Checked<Text> {
        let address = self.expose(place);
        self.extent(place, address, true)
    }

    /// An item's bytes, to be changed where they are. A variable-length group has its current length.
    pub(super) fn get_mutable_bytes(&mut self, place: &Place) -> Checked<Text> {
        let address = self.expose(place);
        self.extent(place, address, false)
    }

    /// An operand's bytes as they stand. A figurative constant is one copy of its characters.
    pub(super) fn raw_text(&mut self, operand: &Operand) -> Checked<Text> {
        Ok(match operand {
            Operand::Item(place) => self.bytes_of(place)?,
            Operand::Literal(literal) => self.literal_text(&literal.characters()),
            Operand::Text(text) => text.clone(),
            Operand::Computed(term) => self.written_out(term.clone(), true),
            Operand::Formatted(result) => self.format_result(result, true),
        })
    }

    pub(super) fn text(&mut self, expr: &Expr) -> Checked<Text> {
        let operand = self.operand(expr)?;
        self.raw_text(&operand)
    }

    pub(super) fn written_out(&mut self, term: Term, digits_only: bool) -> Text {
        let (out, point) = (self.scratch(NUMBER_TEXT), self.environment().point);
        let (slot, _) = self.evaluate(term, Step::ToText { point, digits_only }, Some([out.address, out.length]), None);
        Text { length: self.code.load(Type::I64, slot, 0), ..out }
    }

    /// The characters that an operand stands for beside an alphanumeric one: of a number, its digits with no sign.
    pub(super) fn characters(&mut self, operand: &Operand) -> Checked<Text> {
        let Operand::Item(place) = operand else { return self.raw_text(operand) };
        let Some(format) = self.format(place) else { return self.bytes_of(place) };
        let digits = match format.encoding {
            Encoding::Float => return self.displayed(operand),
            Encoding::Zoned if !format.signed && format.scale >= 0 => return self.bytes_of(place),
            _ => format.digits,
        };
        let out = self.scratch(usize::from(digits) + usize::from(format.scale.min(0).unsigned_abs()));
        if format.encoding == Encoding::Zoned {
            let from = self.readable(place);
            let from = self.imm(BinaryOp::Add, from, format.digits_offset() as i64);
            self.code.copy(out.address, from, digits.into());
            if format.has_embedded_sign() {
                self.remove_sign(out.address, format);
            }
        } else {
            let (zoned, number) =
                (Format::new(Encoding::Zoned, digits, format.scale, false), self.load(place, format, false));
            let number = self.magnitude(number);
            let number = self.cut(number, zoned);
            self.encode(out.address, zoned, number);
        }
        let zeros = self.imm(BinaryOp::Add, out.address, digits.into());
        self.store_constant(zeros, &vec![b'0'; out.max - usize::from(digits)]);
        Ok(out)
    }

    /// Makes the digit that carries a zoned item's sign plain, and returns 0x40 if the sign was a minus, else 0.
    pub(super) fn remove_sign(&mut self, address: Value, format: Format) -> Value {
        let byte = self.load_word(address, format.sign_offset(), 1, false);
        let byte = self.look_up_byte(&NATIVE_SIGN_BYTES, byte);
        let zone = self.imm(BinaryOp::And, byte, 0xf0);
        let negative = self.is(Condition::Eq, zone, 0x70);
        let negative = self.code.resize(negative, Type::I64, false);
        let minus = self.imm(BinaryOp::Shl, negative, 6);
        let plain = self.code.xor(byte, minus);
        self.store_word(address, format.sign_offset(), 1, false, plain);
        minus
    }

    pub(super) fn store_constant(&mut self, address: Value, bytes: &[u8]) {
        if bytes.len() > INLINE {
            let from = self.constant(bytes);
            return self.code.copy(address, from, bytes.len() as u64);
        }
        for (offset, ty) in pieces(bytes.len()) {
            let bits =
                bytes[offset..][..ty.bytes() as usize].iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
            let value = self.code.bits(ty, bits);
            self.code.store(address, offset as i32, value);
        }
    }

    pub(super) fn copy_bytes(&mut self, to: Value, from: &Text, length: Value) {
        match (&from.constant, self.known(length)) {
            (_, Some(..=0)) => {}
            (Some(bytes), Some(length)) => self.store_constant(to, &bytes[..length as usize]),
            _ => drop(self.code.emit(Op::Copy { to, from: from.address, length }, Type::Void)),
        }
    }

    pub(super) fn fill(&mut self, to: &Text, pattern: &[u8]) {
        match (pattern, self.fixed_length(to)) {
            (_, Some(length @ ..=INLINE)) => self.store_constant(to.address, &pattern.repeat(length)[..length]),
            (&[byte], _) => {
                let byte = self.code.int(Type::I8, byte.into());
                self.code.emit(Op::Fill { to: to.address, byte, length: to.length }, Type::Void);
            }
            _ => {
                let first = self.literal_text(pattern);
                let length = self.least(first.length, to.length);
                self.copy_bytes(to.address, &first, length);
                self.runtime("text_repeat", &[to.address, to.length, first.length]);
            }
        }
    }

    pub(super) fn least(&mut self, a: Value, b: Value) -> Value {
        if let Some((a, b)) = self.known(a).zip(self.known(b)) {
            return self.int(a.min(b));
        }
        let less = self.code.compare(Condition::SLt, a, b);
        self.code.select(less, a, b)
    }

    /// An alphanumeric MOVE.
    pub(super) fn move_text(&mut self, from: &Text, to: &Text, justified: bool) {
        let Some((length, room)) = self.fixed_length(from).zip(self.fixed_length(to)) else {
            if from.byte() == Some(b' ') {
                return self.fill(to, b" ");
            }
            let apart = from.area.zip(to.area).is_some_and(|(from, to)| from != to) && !self.options.unchecked;
            if apart && self.fixed_length(to).is_some_and(|room| room <= 4 * INLINE) {
                self.fill(to, b" ");
                let length = self.least(from.length, to.length);
                let [source, target] = [from, to].map(|text| {
                    let skipped = if justified { self.minus(text.length, length) } else { self.int(0) };
                    self.plus(text.address, skipped)
                });
                return self.copy_bytes(target, &Text::new(source, length, to.max), length);
            }
            let justified = self.int(justified.into());
            self.runtime("text_move", &[from.address, from.length, to.address, to.length, justified]);
            return;
        };
        let (copied, padding) = (length.min(room), room.saturating_sub(length));
        let (skipped, start, spaces) = if justified { (length - copied, padding, 0) } else { (0, 0, copied) };
        if let Some(bytes) = from.constant.as_ref().filter(|_| room <= 4 * INLINE) {
            let mut padded = vec![b' '; room];
            padded[start..][..copied].copy_from_slice(&bytes[skipped..][..copied]);
            return self.store_constant(to.address, &padded);
        }
        let [source, target, blank] = [(from, skipped), (to, start), (to, spaces)]
            .map(|(text, offset)| self.imm(BinaryOp::Add, text.address, offset as i64));
        self.code.copy(target, source, copied as u64);
        let blank = Text::new(blank, self.size(padding), padding);
        self.fill(&blank, b" ");
    }

    pub(super) fn concatenate(&mut self, parts: &[Text]) -> Text {
        if let [only] = parts {
            return only.clone();
        }
        if let Some(constants) = parts.iter().map(|part| part.constant.as_deref()).collect::<Option<Vec<_>>>() {
            return self.literal_text(&constants.concat());
        }
        let (out, mut length) = (self.scratch(parts.iter().map(|part| part.max).sum()), self.int(0));
        for part in parts {
            let to = self.plus(out.address, length);
            let count = self.within_max(part);
            self.copy_bytes(to, part, count);
            length = self.plus(length, count);
        }
        Text { length, ..out }
    }

    /// An unchecked reference modifier can be longer than its item, but must not overrun the compiler's own storage.
    pub(super) fn within_max(&mut self, text: &Text) -> Value {
        if !self.options.unchecked || self.known(text.length).is_some() {
            return text.length;
        }
        let max = self.size(text.max);
        let fits = self.code.compare(Condition::ULe, text.length, max);
        self.code.select(fits, text.length, max)
    }

    /// Operands in the form that the runtime's `inspect` module reads.
    pub(super) fn operand_list(&mut self, operands: &[Text]) -> [Value; 2] {
        let (mut bytes, mut varying) = (Vec::new(), Vec::new());
        for operand in operands {
            varying.extend(operand.constant.is_none().then_some((bytes.len(), operand)));
            bytes.extend([operand.max as u32; 2].map(u32::to_le_bytes).as_flattened());
            bytes.extend(operand.constant.as_deref().map_or_else(|| vec![0; operand.max], <[u8]>::to_vec));
        }
        if varying.is_empty() {
            return self.buffer(&bytes);
        }
        let list = self.scratch(bytes.len());
        self.store_constant(list.address, &bytes);
        for (offset, operand) in varying {
            let (to, length) =
                (self.imm(BinaryOp::Add, list.address, (offset + OPERAND_HEADER) as i64), self.within_max(operand));
            self.store_word(list.address, offset, 4, false, length);
            self.copy_bytes(to, operand, length);
        }
        [list.address, list.length]
    }

    /// The collating sequence as an argument, unless it cannot affect this comparison.
    fn weights(&mut self, comparison: Comparison) -> Option<[Value; 2]> {
        let weights = &self.environment().collation;
        let distinct = || weights.iter().collect::<rustc_hash::FxHashSet<_>>().len() == weights.len();
        let immaterial =
            weights.is_empty() || matches!(comparison, Comparison::Equal | Comparison::NotEqual) && distinct();
        (!immaterial).then(|| self.buffer(weights))
    }

    /// With `repeats`, the right operand is a figurative constant.
    pub(super) fn compare_text(&mut self, left: &Text, comparison: Comparison, right: &Text, repeats: bool) -> Value {
        let weights = self.weights(comparison);
        if let (None, Some(length), Some(other)) = (weights, self.fixed_length(left), self.fixed_length(right)) {
            let is_cheap = self.frame.repeats && matches!(comparison, Comparison::Equal | Comparison::NotEqual);
            let longest = if is_cheap { 2 * INLINE } else { INLINE };
            match right.constant.as_ref().filter(|_| repeats) {
                Some(pattern) if length <= longest => {
                    let spelt = self.literal_text(&pattern.repeat(length)[..length]);
                    return self.compare_words(left, comparison, &spelt, length);
                }
                None if length.max(other) <= longest => {
                    return self.compare_words(left, comparison, right, length.max(other));
                }
                _ => {}
            }
        }
        let [table, size] = weights.unwrap_or_else(|| self.buffer(&[]));
        let entry = if repeats { "text_compare_repeated" } else { "text_compare" };
        let by_runtime = |this: &mut Self| {
            let order = this.runtime(entry, &[left.address, left.length, right.address, right.length, table, size]);
            this.is(signed_condition(comparison), order, 0)
        };
        let start = right
            .constant
            .as_ref()
            .filter(|_| repeats)
            .map_or(right.clone(), |pattern| self.literal_text(&pattern.repeat(8)[..8]));
        if weights.is_some() || !self.frame.repeats || self.fixed_length(left).zip(self.fixed_length(&start)).is_none()
        {
            return by_runtime(self);
        }
        // Long items mostly differ early.
        let [same, decided] =
            [Comparison::Equal, comparison].map(|comparison| self.compare_words(left, comparison, &start, 8));
        self.unless(same, decided, by_runtime)
    }

    /// Up to eight characters of a text of fixed length, with spaces past its end.
    fn padded_word(&mut self, text: &Text, offset: usize, count: usize, big_endian: bool) -> Value {
        let stored = if text.constant.is_some() { 0 } else { text.max.saturating_sub(offset).min(count) };
        let place = |index: usize| 8 * if big_endian { count - 1 - index } else { index };
        let known =
            |index: usize| text.constant.as_ref().and_then(|bytes| bytes.get(offset + index).copied()).unwrap_or(b' ');
        let rest = (stored..count).fold(0, |word, index| word | i64::from(known(index)) << place(index));
        if stored == 0 {
            return self.int(rest);
        }
        let word = self.load_word(text.address, offset, stored, big_endian);
        let word = self.imm(BinaryOp::Shl, word, if big_endian { 8 * (count - stored) as i64 } else { 0 });
        self.imm(BinaryOp::Or, word, rest)
    }

    fn compare_words(&mut self, left: &Text, comparison: Comparison, right: &Text, length: usize) -> Value {
        let ordered = !matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        let [left, right] =
            [left, right].map(|text| Text { max: self.fixed_length(text).unwrap_or(0), ..text.clone() });
        // Working backwards, the first pair of words that differ is the one that stays.
        let mut deciding: Option<[Value; 2]> = None;
        for offset in (0..length).step_by(8).rev() {
            let [a, b] = [&left, &right].map(|text| self.padded_word(text, offset, (length - offset).min(8), ordered));
            deciding = Some(match deciding {
                None => [a, b],
                Some([later_a, later_b]) if ordered => {
                    let differ = self.code.compare(Condition::Ne, a, b);
                    [self.code.select(differ, a, later_a), self.code.select(differ, b, later_b)]
                }
                Some([later_a, later_b]) => {
                    let later = if self.known(later_b) == Some(0) { later_a } else { self.code.xor(later_a, later_b) };
                    let here = self.code.xor(a, b);
                    [self.code.or(here, later), self.int(0)]
                }
            });
        }
        let [a, b] = deciding.unwrap_or_else(|| [self.int(0); 2]);
        self.code.compare(signed_condition(comparison).unsigned(), a, b)
    }
}
