//! MOVE, and the CORRESPONDING phrase.

use mycc_ir::{BinaryOp, Value};
use mycc_parser::cobol::ast::{Expr, Usage};
use mycc_runtime::number::{Encoding, Format, POWERS, Rounding, SLOT};

use super::Lowering;
use super::codec::INLINE_DIGITS;
use super::number::{Number, capacity, power_of_ten};
use super::place::{Operand, Place};
use super::plan::Home;
use super::term::Term;
use super::text::Text;
use crate::cobol::data::{Checked, Class, ItemId, Literal, error};

impl Lowering<'_, '_> {
    pub(super) fn move_statement(&mut self, source: &Expr, targets: &[Expr]) -> Checked<()> {
        let operand = self.operand(source)?;
        targets.iter().try_for_each(|target| {
            let place = self.target(target)?;
            if let (Operand::Literal(literal), None, None) = (&operand, place.slice, self.plan) {
                self.diagnostics.extend(self.data.misfit(place.item, literal, source.span));
                self.note_name(literal);
            }
            self.move_to(&operand, &place)
        })
    }

    pub(super) fn group(&mut self, expr: &Expr) -> Checked<Place> {
        let place = self.target(expr)?;
        if *self.class(&place) == Class::Group { Ok(place) } else { error(expr.span, "CORRESPONDING works on groups") }
    }

    /// The pairs of items of one name in two groups, of which at least one is elementary.
    pub(super) fn corresponding(&self, from: ItemId, to: ItemId) -> Vec<(ItemId, ItemId)> {
        let items = &self.data.items;
        let members = |group: ItemId| {
            items[group].children.iter().copied().filter(|&member| {
                let item = &items[member];
                item.name.is_some()
                    && item.redefines.is_none()
                    && item.occurs.is_none()
                    && !matches!(item.usage, Usage::Index | Usage::Pointer)
            })
        };
        let pairs = members(from)
            .filter_map(|source| Some((source, members(to).find(|&target| items[target].name == items[source].name)?)));
        let both_groups = |&(source, target): &(ItemId, ItemId)| {
            items[source].class == Class::Group && items[target].class == Class::Group
        };
        pairs
            .flat_map(|pair| if both_groups(&pair) { self.corresponding(pair.0, pair.1) } else { vec![pair] })
            .collect()
    }

    pub(super) fn move_corresponding(&mut self, source: &Expr, targets: &[Expr]) -> Checked<()> {
        let from = self.group(source)?;
        for target in targets {
            let to = self.group(target)?;
            let pairs = self.corresponding(from.item, to.item);
            if pairs.is_empty() {
                self.diagnostics
                    .warning(target.span, "these groups have no items that correspond, so nothing is moved");
            }
            pairs.into_iter().try_for_each(|(source, member)| {
                self.move_to(&Operand::Item(from.member(source)), &to.member(member))
            })?;
        }
        Ok(())
    }

    pub(super) fn move_to(&mut self, source: &Operand, target: &Place) -> Checked<()> {
        let (class, from_group) =
            (self.class(target), matches!(source, Operand::Item(place) if *self.class(place) == Class::Group));
        let justified = self.data.items[target.item].justified && target.slice.is_none();
        match (source, class) {
            (Operand::Literal(Literal::Repeated { pattern, zero }), _) => {
                self.move_figurative(pattern, *zero, target)?
            }
            _ if from_group || *class == Class::Group => {
                let (from, to) = (self.raw_text(source)?, self.receiver(target)?);
                self.move_text(&from, &to, justified);
            }
            (_, &(Class::Numeric(format) | Class::NumericEdited(_, format))) => {
                self.move_number(source, target, format)?
            }
            (_, Class::AlphanumericEdited(template)) => {
                let (from, data) = (self.characters(source)?, self.scratch(template.len()));
                self.move_text(&from, &data, false);
                self.insert(&data, target, template);
            }
            _ => {
                let (from, to) = (self.characters(source)?, self.receiver(target)?);
                self.move_text(&from, &to, justified);
            }
        }
        Ok(())
    }

    fn move_figurative(&mut self, pattern: &[u8], zero: bool, target: &Place) -> Checked<()> {
        match self.class(target) {
            &(Class::Numeric(format) | Class::NumericEdited(_, format)) if zero => {
                let number = self.exactly(0, format.scale.into());
                return self.set_number(target, number);
            }
            // The digits repeat to the item's size, and are then moved as an unsigned integer.
            class @ &(Class::Numeric(format) | Class::NumericEdited(_, format))
                if pattern.iter().all(u8::is_ascii_digit) =>
            {
                let size =
                    if let Class::NumericEdited(picture, _) = class { picture.size } else { format.digits.into() };
                let digits = pattern.iter().copied().cycle().take(size).collect();
                return self.move_number(&Operand::Literal(Literal::Text(digits)), target, format);
            }
            Class::AlphanumericEdited(template) => {
                let data = self.literal_text(&pattern.repeat(template.len().div_ceil(pattern.len())));
                self.insert(&data, target, template);
            }
            _ => {
                let to = self.receiver(target)?;
                self.fill(&to, pattern);
            }
        }
        Ok(())
    }

    /// Spreads characters over the places of an alphanumeric-edited item.
    fn insert(&mut self, data: &Text, target: &Place, template: &[u8]) {
        let (mut from, mut to) = (data.address, self.expose(target));
        for run in template.chunk_by(|a, b| (*a == 0) == (*b == 0)) {
            if run[0] == 0 {
                self.code.copy(to, from, run.len() as u64);
                from = self.imm(BinaryOp::Add, from, run.len() as i64);
            } else {
                self.store_constant(to, run);
            }
            to = self.imm(BinaryOp::Add, to, run.len() as i64);
        }
    }

    fn move_number(&mut self, source: &Operand, target: &Place, format: Format) -> Checked<()> {
        let (term, from) = match source {
            Operand::Item(place) if let Some(from) = self.format(place) => {
                if self.format(target).is_some() && self.carry_bytes(place, from, target, format) {
                    return Ok(());
                }
                (self.term_in(place, false)?, Some(from))
            }
            Operand::Item(place) if let Class::NumericEdited(picture, shown) = self.class(place) => {
                let (text, [program, length], slot) =
                    (self.bytes_of(place)?, self.buffer(&picture.bytes), self.scratch(SLOT));
                self.runtime("number_unedit", &[text.address, text.length, program, length, slot.address, slot.length]);
                let most = POWERS[picture.digits] - 1;
                (Term::Exact(self.load_slot(slot.address, (-most, most), shown.scale.into())), Some(*shown))
            }
            _ if self.is_numeric(source) => (self.term_of(source, false, target.span)?, None),
            _ => {
                let text = self.raw_text(source)?;
                // The encoding tells the parser only whether the receiver is zoned, which an edited item is not.
                let encoding = if self.format(target).is_some() { format.encoding } else { Encoding::Packed };
                (Term::Exact(self.number_in_text(&text, Format { encoding, ..format })), None)
            }
        };
        let Term::Exact(number) = term else { return self.assign(term, target, Rounding::Truncation) };
        if format.encoding == Encoding::Float || format.full_range {
            return self.assign(term, target, Rounding::Truncation);
        }
        let loses_digits = match (from, source) {
            (Some(from), _) => can_make_negative_zero(from, format),
            (None, Operand::Literal(_)) => number.min < 0 && self.fitted(number, format).known() == Some(0),
            _ => false,
        };
        if loses_digits && format.signed && format.is_decimal() && self.format(target).is_some() {
            let (negative, magnitude) = (self.is_negative(number), self.magnitude(number));
            let (magnitude, address) = (self.fitted(magnitude, format), self.expose(target));
            self.encode_decimal(address, format, magnitude, negative);
            return Ok(());
        }
        let number = if format.signed { number } else { self.magnitude(number) };
        let number = self.fitted(number, format);
        self.put(target, format, number);
        Ok(())
    }

    /// Aligns on the decimal point, and drops the digits at either end that there is no room for.
    fn fitted(&mut self, number: Number, format: Format) -> Number {
        let (scale, added) = (i32::from(format.scale), (i32::from(format.scale) - number.scale).max(0));
        let Some(kept) = u8::try_from(i32::from(format.digits) - added)
            .ok()
            .filter(|&kept| kept > 0 && power_of_ten(added).is_some())
        else {
            return self.exactly(0, scale);
        };
        let shorter = self.rescaled(number, scale - added).unwrap_or(number);
        let shorter = self.cut(shorter, Format { digits: kept, ..format });
        self.rescaled(shorter, scale).unwrap_or(shorter)
    }

    /// Makes the moves that keep something of the source's bytes, if it has any. Returns whether this was one.
    fn carry_bytes(&mut self, source: &Place, from: Format, target: &Place, to: Format) -> bool {
        let identical = from == to;
        if !(identical || from.is_decimal() && to.is_decimal()) {
            return false;
        }
        // Every bit pattern of an item that uses its full range is a proper value.
        if from.full_range && from.encoding != Encoding::Float {
            return false;
        }
        if self.plan.is_none() && from.encoding != Encoding::Float {
            self.notes.copies.push((source.item, target.item));
            return false;
        }
        if self.home(source) != Home::Bytes {
            return false;
        }
        let addresses = self.numeric_address(source, false).zip(self.numeric_address(target, true));
        let (source, target) = addresses.expect("an item that is moved to from bytes has bytes");
        if identical {
            self.code.copy(target, source, from.size.into());
        } else {
            self.move_digits(source, from, target, to);
        }
        true
    }

    fn move_digits(&mut self, source: Value, from: Format, target: Value, to: Format) {
        let digits =
            (self.converts_in_line(from) && self.converts_in_line(to)).then(|| self.decode_decimal(source, from));
        let flawed = digits.as_ref().map_or(self.int(1), |digits| digits.flaws);
        self.either(flawed, |this, flawed| match &digits {
            Some(digits) if !flawed => {
                let magnitude = Number { max: capacity(from).1, ..digits.magnitude };
                let (magnitude, plus) = (this.fitted(magnitude, to), this.truth(false));
                this.encode_decimal(target, to, magnitude, if to.signed { digits.negative } else { plus });
            }
            _ => {
                let arguments = [this.described(source, from), this.described(target, to)];
                this.runtime("number_move", arguments.as_flattened());
            }
        });
    }

    /// What moving the text to an item of this format stores.
    fn number_in_text(&mut self, text: &Text, format: Format) -> Number {
        let format = match format.encoding {
            Encoding::Float => Format::new(Encoding::Zoned, 36, 18, true),
            _ if format.full_range => Format::new(Encoding::Packed, 20, format.scale, format.signed),
            _ => format,
        };
        let (point, scale) = (self.environment().point, format.scale.into());
        if let Some(constant) = &text.constant {
            return self.exactly(mycc_runtime::number::value_of_text(constant, format, point), scale);
        }
        let parse = |this: &mut Self| {
            let (slot, code) = (this.scratch(SLOT), this.int(format.code()));
            this.store_constant(slot.address, &[point]);
            this.runtime("number_from_text", &[text.address, text.length, code, slot.address, slot.length]);
            this.load_slot(slot.address, capacity(format), scale)
        };
        let Some(length) = self
            .fixed_length(text)
            .filter(|&length| self.frame.repeats && (1..=INLINE_DIGITS.into()).contains(&length))
        else {
            return parse(self);
        };
        // Text is usually all digits, which is a zoned integer.
        let zoned = Format::new(Encoding::Zoned, length as u8, 0, false);
        let digits = self.decode_decimal(text.address, zoned);
        let plain = self.fitted(Number { max: capacity(zoned).1, ..digits.magnitude }, format);
        let usual =
            self.as_type(plain, if format.digits > INLINE_DIGITS { mycc_ir::Type::I128 } else { mycc_ir::Type::I64 });
        let value = self.unless(digits.flaws, usual, |this| parse(this).value);
        self.bounded(value, capacity(format), scale)
    }
}

/// A negative number that loses all its digits keeps its sign, as in GnuCOBOL.
fn can_make_negative_zero(from: Format, to: Format) -> bool {
    let integers = |format: Format| i32::from(format.digits) - i32::from(format.scale);
    from.signed && (from.scale > to.scale || integers(from) > integers(to) || from.full_range)
}
