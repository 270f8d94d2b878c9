//! The text that DISPLAY shows for an operand, and the width of a function's result.

use mycc_ir::{Type, Value};
use mycc_parser::cobol::ast::{Comparison, Usage};
use mycc_runtime::number::{Encoding, Format, MAX_DIGITS};

use super::Lowering;
use super::place::{Operand, Place};
use super::term::{Demand, Term};
use super::text::{NUMBER_TEXT, Text};
use crate::cobol::data::{Checked, Literal};

/// A function's result that has a format of its own or, as with MAX, that of one of its arguments.
#[derive(Clone, Debug)]
pub(super) struct FormattedResult {
    pub value: Term,
    /// The first whose term equals `value` applies, or else the last. `None` is the width of any computed value.
    pub formats: Vec<(Term, Option<Format>)>,
}

/// The format of a zoned item that shows a numeric literal as it is written.
fn get_literal_format(literal: &Literal) -> Option<Format> {
    let (digit_count, (_, scale)) = (literal.characters().len(), literal.number()?);
    let written = if let Literal::Number { written, .. } = literal { written.as_str() } else { "" };
    (digit_count <= MAX_DIGITS as usize && !written.contains('E'))
        .then(|| Format::new(Encoding::Zoned, digit_count as u8, scale as i8, written.starts_with(['+', '-'])))
}

impl Lowering<'_, '_> {
    /// What DISPLAY shows for an operand.
    pub(super) fn displayed(&mut self, operand: &Operand) -> Checked<Text> {
        let point = self.environment().point;
        match operand {
            Operand::Literal(Literal::Number { written, .. }) => {
                let shown: Vec<u8> =
                    written.as_str().bytes().map(|byte| if byte == b'.' { point } else { byte }).collect();
                Ok(self.literal_text(&shown))
            }
            Operand::Computed(term) => Ok(self.written_out(term.clone(), false)),
            Operand::Item(place) if self.data.items[place.item].usage == Usage::Pointer => {
                let (address, bytes) = (self.readable(place), self.scratch(8));
                let word = self.load_word(address, 0, 8, false);
                self.store_word(bytes.address, 0, 8, true, word);
                let digits = self.text_function(mycc_runtime::text::Function::HexOf, &bytes, 16);
                let parts = [self.literal_text(b"0x"), self.translated(&digits, u8::to_ascii_lowercase)];
                Ok(self.concatenate(&parts))
            }
            Operand::Item(place) if let Some(format) = self.get_display_format(place) => {
                if format.encoding == Encoding::Zoned && !format.signed && format.scale == 0 {
                    return self.bytes_of(place);
                }
                if self.format(place).is_some_and(|stored| stored.encoding != format.encoding) {
                    let value = self.term_in(place, false)?;
                    return Ok(self.format_value(value, Some(format), false));
                }
                let address = self.readable(place);
                Ok(self.displayed_number(address, format))
            }
            Operand::Formatted(result) => Ok(self.format_result(result, false)),
            _ => self.raw_text(operand),
        }
    }

    fn displayed_number(&mut self, address: Value, format: Format) -> Text {
        let ([address, size, code], out) = (self.described(address, format), self.scratch(NUMBER_TEXT));
        self.store_constant(out.address, &[self.environment().point]);
        Text { length: self.runtime("number_display", &[address, size, code, out.address, out.length]), ..out }
    }

    fn get_display_format(&self, place: &Place) -> Option<Format> {
        let (mut format, item) = (self.format(place)?, &self.data.items[place.item]);
        // Index names and registers show nine digits, unlike other native integers.
        format.full_range &= item.usage != Usage::Index && !(item.usage == Usage::Display && item.level == 77);
        if format.full_range && format.encoding == Encoding::BigEndian && self.data.options.binary_has_full_range {
            // Every digit shows, as for COMP-5.
            format.encoding = Encoding::LittleEndian;
        }
        Some(format)
    }

    /// The [`FormattedResult::formats`] of a function that returns its argument `operand`, whose value is `term`.
    pub(super) fn get_formats(&self, operand: &Operand, term: Term) -> Vec<(Term, Option<Format>)> {
        match operand {
            Operand::Item(place) => vec![(term, self.get_display_format(place))],
            Operand::Literal(literal) => vec![(term, get_literal_format(literal))],
            Operand::Formatted(result) if let [(_, format)] = result.formats[..] => vec![(term, format)],
            Operand::Formatted(result) => result.formats.clone(),
            Operand::Text(_) | Operand::Computed(_) => vec![(term, None)],
        }
    }

    /// The result as DISPLAY shows it or, with `digits_only`, as a MOVE to an alphanumeric item sends it.
    pub(super) fn format_result(&mut self, result: &FormattedResult, digits_only: bool) -> Text {
        let FormattedResult { value, formats } = result;
        let last_format = formats.last().and_then(|&(_, format)| format);
        let Some(last_tested) = formats.iter().rposition(|&(_, format)| format != last_format) else {
            return self.format_value(value.clone(), last_format, digits_only);
        };
        let done = self.code.new_block();
        let [address, length] = [(); 2].map(|()| self.code.block_param(done, Type::I64));
        let finish_with = |this: &mut Self, format| {
            let text = this.format_value(value.clone(), format, digits_only);
            this.code.jump_with(done, &[text.address, text.length]);
        };
        for run in formats[..=last_tested].chunk_by(|(_, left), (_, right)| left == right) {
            let mut is_chosen = self.truth(false);
            for (term, _) in run {
                let is_equal = self.compare_terms(value.clone(), Comparison::Equal, term.clone());
                is_chosen = self.code.or(is_chosen, is_equal);
            }
            self.when(is_chosen, |this| finish_with(this, run[0].1));
        }
        finish_with(self, last_format);
        self.code.switch_to(done);
        Text::new(address, length, NUMBER_TEXT)
    }

    fn format_value(&mut self, value: Term, format: Option<Format>, digits_only: bool) -> Text {
        let Some(mut format) = format else { return self.written_out(value, digits_only) };
        if format.encoding == Encoding::Float {
            let (item, skip) = (self.scratch(format.size.into()), self.code.new_block());
            self.fill(&item, &[0]);
            let float = self.float(value, format, skip);
            self.code.store(item.address, 0, float);
            self.code.continue_in(skip);
            return self.displayed_number(item.address, format);
        }
        if digits_only {
            format = Format::new(Encoding::Zoned, format.digits, format.scale, false);
        }
        let (number, _) = self.settle(value, Demand { scale: format.scale.into(), ..Demand::integer() });
        let number = if format.signed { number } else { self.magnitude(number) };
        let (item, number) = (self.scratch(format.size.into()), self.cut(number, format));
        self.encode(item.address, format, number);
        if digits_only { item } else { self.displayed_number(item.address, format) }
    }
}
