//! The initial contents of storage.

use mycc_parser::cobol::ast::Usage;
use mycc_runtime::number::{Encoding, Format, POWERS, value_of_text};
use mycc_source::{Diagnostic, Span};

use super::{Class, Declarations, ItemId, Literal};

/// Bytes to place at offsets, in order. A large table is its first element and an instruction to repeat it.
#[derive(Default)]
pub(in crate::cobol) struct Image {
    pub pieces: Vec<Piece>,
}

pub(in crate::cobol) struct Piece {
    pub offset: usize,
    pub bytes: Vec<u8>,
    /// Then the first `unit` bytes from the offset are repeated until there are `length`.
    pub unit: usize,
    pub length: usize,
}

impl Image {
    pub fn put(&mut self, offset: usize, mut bytes: Vec<u8>) {
        match self.pieces.last_mut() {
            Some(last) if last.length == 0 && last.offset + last.bytes.len() == offset => last.bytes.append(&mut bytes),
            _ => self.pieces.push(Piece { offset, bytes, unit: 0, length: 0 }),
        }
    }

    pub fn repeat(&mut self, offset: usize, unit: usize, length: usize) {
        if length > unit {
            self.pieces.push(Piece { offset, bytes: Vec::new(), unit, length });
        }
    }

    /// Short runs are spelt out, so that they can join their neighbours.
    fn fill(&mut self, offset: usize, pattern: &[u8], length: usize) {
        let spelt = if length <= 256 { length } else { pattern.len().min(length) };
        self.put(offset, pattern.iter().copied().cycle().take(spelt).collect());
        self.repeat(offset, spelt, length);
    }

    pub fn flatten(&self, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        for piece in &self.pieces {
            bytes[piece.offset..][..piece.bytes.len()].copy_from_slice(&piece.bytes);
            mycc_runtime::text::repeat(&mut bytes[piece.offset..][..piece.length], piece.unit as i64);
        }
        bytes
    }
}

/// The integer that an item of this format holds after a MOVE of the number.
fn stored(value: i128, scale: i32, format: Format) -> i128 {
    let digits = if format.full_range { 20 } else { i32::from(format.digits) };
    let power = |exponent: i32| POWERS[exponent.clamp(0, 38) as usize];
    let shift = i32::from(format.scale) - scale;
    let value = value / power(-shift) % power(digits - shift.max(0)) * power(shift);
    if format.signed { value } else { value.abs() }
}

impl Declarations<'_> {
    /// The bytes of a numeric or numeric-edited item whose VALUE is `literal`.
    fn number_bytes(&self, id: ItemId, literal: &Literal) -> Option<Vec<u8>> {
        let item = &self.items[id];
        let (Class::Numeric(format) | Class::NumericEdited(_, format)) = item.class else { return None };
        let value = match (literal.number(), literal) {
            (Some((value, scale)), _) if format.encoding == Encoding::Float => {
                format!("{value}e{}", -scale).parse::<f64>().ok()?.to_bits().into()
            }
            (Some((value, scale)), _) => stored(value, scale, format),
            (None, Literal::Text(text)) if format.encoding != Encoding::Zoned => value_of_text(text, format, b'.'),
            (None, _) => return None,
        };
        if let Class::NumericEdited(picture, _) = &item.class {
            return Some(picture.edit(value));
        }
        let mut bytes = vec![0; item.size];
        format.encode(value, &mut bytes);
        Some(bytes)
    }

    /// Adds one occurrence of an elementary item, or of a group that has a VALUE, at `offset`.
    pub fn draw_item(&self, id: ItemId, use_value: bool, offset: usize, image: &mut Image) {
        let item = &self.items[id];
        let value =
            item.values.first().filter(|_| use_value).and_then(|value| self.constant(self.program_of(id), value).ok());
        let default = Literal::integer((item.level == 0).into());
        match (self.number_bytes(id, value.as_ref().unwrap_or(&default)), value, &item.class) {
            (Some(bytes), ..) => image.put(offset, bytes),
            (_, Some(Literal::Repeated { pattern, .. }), _) => image.fill(offset, &pattern, item.size),
            (_, Some(literal), _) => {
                let length = literal.characters().len().min(item.size);
                image.put(offset, literal.padded(length));
                image.fill(offset + length, b" ", item.size - length);
            }
            (_, None, Class::AlphanumericEdited(template)) => {
                image.put(offset, template.iter().map(|&byte| byte.max(b' ')).collect())
            }
            (_, None, _) => image.fill(offset, b" ", item.size),
        }
    }

    /// Adds every occurrence of an item, as its VALUE clauses and the defaults make it.
    pub fn draw(&self, id: ItemId, image: &mut Image) {
        let item = &self.items[id];
        if item.children.is_empty() || !item.values.is_empty() {
            self.draw_item(id, true, item.offset, image);
        } else {
            item.children
                .iter()
                .filter(|&&child| self.items[child].redefines.is_none())
                .for_each(|&child| self.draw(child, image));
        }
        image.repeat(item.offset, item.size, item.size * item.count());
    }

    /// A numeric item's first value, if its first bytes are exactly what storing that value would make them.
    pub fn initial_value(&self, id: ItemId) -> Option<i128> {
        let (item, mut image) = (&self.items[id], Image::default());
        let format = item.format().filter(|format| format.encoding != Encoding::Float)?;
        self.draw_item(id, true, 0, &mut image);
        let (bytes, mut again) = (image.flatten(item.size), vec![0; item.size]);
        let value = format.decode(&bytes);
        format.encode(value, &mut again);
        let fits = format.full_range || value.abs() < POWERS[usize::from(format.digits)];
        let overlaid = self.lineage(id).skip(1).any(|group| !self.items[group].values.is_empty());
        (bytes == again && fits && !overlaid).then_some(value)
    }

    /// The warning for a literal that loses something when it is put in the item.
    pub fn misfit(&self, id: ItemId, literal: &Literal, span: Span) -> Option<Diagnostic> {
        let item = &self.items[id];
        let loss = match (&item.class, literal) {
            _ if matches!(item.usage, Usage::Float | Usage::Double) => {
                let (value, scale) = literal.number()?;
                let float = format!("{value}e{}", -scale).parse::<f64>().ok()?;
                let float = if item.usage == Usage::Float { f64::from(float as f32) } else { float };
                float.is_infinite().then_some("it overflows to infinity")?
            }
            (Class::Numeric(format) | Class::NumericEdited(_, format), &Literal::Number { value, scale, .. }) => {
                let room = i32::from(format.digits) - i32::from(format.scale) + scale;
                let too_large = !format.full_range && room < 38 && value.abs() >= POWERS[room.max(0) as usize];
                if value < 0 && !format.signed {
                    "the item has no sign"
                } else {
                    too_large.then_some("its leading digits are lost")?
                }
            }
            (Class::Numeric(_), Literal::Text(text)) if text.iter().any(u8::is_ascii_alphabetic) => {
                "it is not a number"
            }
            (Class::Group | Class::Alphabetic | Class::Alphanumeric, Literal::Text(text))
                if text.trim_ascii_end().len() > item.size =>
            {
                "it is cut short"
            }
            _ => return None,
        };
        let warning = Diagnostic::warning(span, format!("this literal does not fit `{}`: {loss}", item.label()));
        Some(if item.span.is_none() { warning } else { warning.related(item.span, "declared here") })
    }
}
