//! Numeric editing. The compiler works out all that the picture decides, so that little is left for each value.

use super::{digits_of, join, put};

/// One position of a numeric-edited picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EditSymbol {
    Nine,
    /// `Z` or `*`, with what replaces a leading zero.
    Suppress(u8),
    /// `+`, `-` or the currency sign. It floats if it stands more than once.
    Sign(u8),
    Currency(u8),
    /// A character that is inserted as it is. `B` is a space.
    Insert(u8),
    Point(u8),
    /// `V`, which takes no room.
    AssumedPoint,
    /// `CR` or `DB`.
    Credit([u8; 2]),
}

const NOWHERE: u8 = u8::MAX;
const HEADER: usize = 8;

/// A header, the item's characters for a positive and for a negative value before any digit is filled in, and the
/// offset of each digit from the lowest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EditPicture {
    pub bytes: Vec<u8>,
    pub size: usize,
    pub digits: usize,
    /// How many of the digits follow the point.
    pub decimals: usize,
    pub signed: bool,
}

impl EditPicture {
    pub const MAX_SIZE: usize = 254;

    pub fn new(symbols: &[EditSymbol], blank_when_zero: bool) -> Self {
        use EditSymbol::*;
        let floats = |symbol: &EditSymbol| {
            matches!(symbol, Sign(_) | Currency(_)) && symbols.iter().filter(|&other| other == symbol).count() > 1
        };
        let (mut positive, mut negative, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
        let (mut start, mut end, mut point, mut fill, mut floating) = (NOWHERE, NOWHERE, NOWHERE, b' ', [0; 2]);
        let mut integers = None;
        for symbol in symbols {
            let here = positive.len() as u8;
            let shown = match *symbol {
                Sign(b'+') => *b"+-",
                Sign(_) => *b" -",
                Currency(character) | Insert(character) | Point(character) => [character; 2],
                _ => [b'0'; 2],
            };
            match *symbol {
                Nine => end = end.min(here),
                Point(_) | AssumedPoint => {
                    (end, integers) = (end.min(here), Some(offsets.len()));
                    point = if *symbol == AssumedPoint { NOWHERE } else { here };
                }
                Suppress(character) => (start, fill) = (start.min(here), character),
                _ => {}
            }
            match *symbol {
                AssumedPoint => continue,
                Credit(letters) => {
                    positive.extend(b"  ");
                    negative.extend(letters);
                    continue;
                }
                _ if floats(symbol) && floating[0] == 0 => (start, floating) = (here, shown),
                Nine | Suppress(_) => offsets.push(here),
                _ if floats(symbol) => offsets.push(here),
                _ => {}
            }
            positive.push(shown[0]);
            negative.push(shown[1]);
        }
        let (size, digits) = (positive.len(), offsets.len());
        end = end.min(offsets.last().map_or(0, |last| last + 1));
        // What a zero becomes throughout, if it is not edited like any other value.
        let zero = if blank_when_zero && fill != b'*' {
            b' '
        } else if symbols.contains(&Nine) {
            0
        } else {
            fill
        };
        let header = [size as u8, start.min(end), end, fill, floating[0], floating[1], zero, point];
        let bytes = header.into_iter().chain(positive).chain(negative).chain(offsets.into_iter().rev()).collect();
        let signed = symbols.iter().any(|symbol| matches!(symbol, Sign(_) | Credit(_)));
        Self { bytes, size, digits, decimals: digits - integers.unwrap_or(digits), signed }
    }

    /// Where each digit goes, from the lowest.
    pub fn digit_offsets(&self) -> impl Iterator<Item = usize> {
        self.bytes[HEADER + 2 * self.size..].iter().map(|&offset| offset.into())
    }

    pub fn edit(&self, value: i128) -> Vec<u8> {
        let mut out = vec![0; self.size];
        edit(value as i64, (value >> 64) as i64, &self.bytes, &mut out);
        out
    }
}

/// The value has no more digits than the picture.
pub(crate) fn edit(low: i64, high: i64, picture: &[u8], out: &mut [u8]) {
    let Some((&[size, start, end, fill, plus, minus, zero, point], rest)) = picture.split_first_chunk::<HEADER>()
    else {
        return;
    };
    let (value, size) = (join(low, high), usize::from(size));
    let template = &rest[if value < 0 { size } else { 0 }..][..size];
    if value == 0 && zero != 0 {
        out.fill(zero);
        if let Some(kept) = out.get_mut(usize::from(point)).filter(|_| zero == b'*') {
            *kept = template[usize::from(point)];
        }
        return;
    }
    out.copy_from_slice(template);
    let mut significant = end;
    for (&offset, digit) in rest[2 * size..].iter().zip(digits_of(value.unsigned_abs())) {
        out[usize::from(offset)] = b'0' + digit;
        significant = if digit == 0 { significant } else { offset };
    }
    let suppressed = &mut out[usize::from(start)..usize::from(significant.clamp(start, end))];
    suppressed.fill(fill);
    if let Some(last) = suppressed.last_mut().filter(|_| plus != 0) {
        *last = if value < 0 { minus } else { plus };
    }
}

/// The value that an edited item shows.
pub(crate) fn unedit(text: &[u8], picture: &[u8], out: &mut [u8]) {
    let digit = |&offset: &u8| char::from(text[usize::from(offset)]).to_digit(10).unwrap_or(0);
    let value =
        picture[HEADER + 2 * text.len()..].iter().rev().fold(0, |value, offset| value * 10 + i128::from(digit(offset)));
    let negative = text.contains(&b'-') || text.ends_with(b"CR") || text.ends_with(b"DB");
    put(if negative { -value } else { value }, out);
}
