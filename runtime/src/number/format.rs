//! How numbers are stored in data items.

use super::{digits_of, join, put};
use crate::text;

crate::coded! {
    Encoding {
        /// A character for each digit. A minus that is not separate adds 0x40 to its digit; [`OVERPUNCHES`] are read too.
        Zoned,
        /// A nibble for each digit, then C, D or F for plus, minus or no sign.
        Packed,
        /// COMP-6: packed, without the sign nibble.
        UnsignedPacked,
        BigEndian,
        LittleEndian,
        Float,
    }
}

/// A mainframe's signed digits after conversion from EBCDIC: the first and last byte of a run, and the native byte
/// that the first stands for. No native signed digit is among them, so both conventions are always read.
pub const OVERPUNCHES: [[u8; 3]; 4] = [*b"{{0", *b"AI1", *b"}}p", *b"JRq"];

/// Maps each overpunch to the native byte with the same digit and sign, and any other byte to itself.
pub static NATIVE_SIGN_BYTES: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < table.len() {
        table[byte] = byte as u8;
        let mut runs = OVERPUNCHES.as_slice();
        while let [[first, last, native], rest @ ..] = runs {
            if *first <= byte as u8 && byte as u8 <= *last {
                table[byte] = byte as u8 - *first + *native;
            }
            runs = rest;
        }
        byte += 1;
    }
    table
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub encoding: Encoding,
    /// The bytes it takes.
    pub size: u8,
    /// The digits that are stored; P does not count.
    pub digits: u8,
    /// The value is the stored integer over 10 to this power.
    pub scale: i8,
    pub signed: bool,
    pub sign_leads: bool,
    pub sign_separate: bool,
    /// COMP-5 and its kin hold whatever fits their bytes, whatever their picture says.
    pub full_range: bool,
}

impl Format {
    /// The size follows from the rest, except for the binary encodings.
    pub fn new(encoding: Encoding, digits: u8, scale: i8, signed: bool) -> Self {
        let size = match (encoding, digits) {
            (Encoding::Zoned, _) => digits,
            (Encoding::Packed, _) => digits / 2 + 1,
            (Encoding::UnsignedPacked, _) => digits.div_ceil(2),
            (_, ..=2) => 1,
            (_, ..=4) => 2,
            (_, ..=9) => 4,
            _ => 8,
        };
        Self { encoding, size, digits, scale, signed, sign_leads: false, sign_separate: false, full_range: false }
    }

    pub fn code(self) -> i64 {
        let flags = [self.signed, self.sign_leads, self.sign_separate, self.full_range].map(u8::from);
        let [a, b, c, d] = flags;
        i64::from_le_bytes([self.encoding as u8, self.size, self.digits, self.scale as u8, a, b, c, d])
    }

    pub fn from_code(code: i64) -> Self {
        let [_, size, digits, scale, flags @ ..] = code.to_le_bytes();
        let [signed, sign_leads, sign_separate, full_range] = flags.map(|flag| flag != 0);
        let encoding = Encoding::from_code(code);
        Self { encoding, size, digits, scale: scale as i8, signed, sign_leads, sign_separate, full_range }
    }

    pub fn is_decimal(self) -> bool {
        matches!(self.encoding, Encoding::Zoned | Encoding::Packed | Encoding::UnsignedPacked)
    }

    /// In a zoned item, the offset of the byte that carries the sign.
    pub fn sign_offset(self) -> usize {
        if self.sign_leads { 0 } else { usize::from(self.size) - 1 }
    }

    /// In a zoned item, the offset of the first digit.
    pub fn digits_offset(self) -> usize {
        usize::from(self.sign_leads && self.sign_separate)
    }

    /// Whether it is zoned, with a sign that shares a byte with a digit.
    pub fn has_embedded_sign(self) -> bool {
        self.encoding == Encoding::Zoned && self.signed && !self.sign_separate
    }

    /// The byte that holds an embedded sign, in the native convention.
    #[inline]
    fn get_sign_byte(self, bytes: &[u8]) -> u8 {
        NATIVE_SIGN_BYTES[usize::from(bytes[self.sign_offset()])]
    }

    /// Of a decimal item, as its sign says: a zero can be negative.
    fn is_negative(self, bytes: &[u8]) -> bool {
        match self.encoding {
            _ if !self.signed => false,
            Encoding::Zoned if self.sign_separate => bytes[self.sign_offset()] == b'-',
            Encoding::Zoned => self.get_sign_byte(bytes) & 0xf0 == 0x70,
            _ => bytes[bytes.len() - 1] & 0xf == 0xd,
        }
    }

    /// The digit worth 10 to the power of `place`, as the character that a zoned item would hold.
    #[inline]
    fn digit(self, bytes: &[u8], place: usize) -> u8 {
        if self.encoding == Encoding::Zoned {
            let offset = self.digits_offset() + usize::from(self.digits) - 1 - place;
            if offset == self.sign_offset() && self.has_embedded_sign() {
                return self.get_sign_byte(bytes) - 0x40 * u8::from(self.is_negative(bytes));
            }
            return bytes[offset];
        }
        let nibble = place + usize::from(self.encoding == Encoding::Packed);
        b'0' + (bytes[bytes.len() - 1 - nibble / 2] >> (nibble % 2 * 4) & 0xf)
    }

    /// `digits` are characters, lowest first.
    fn store_digits(self, digits: impl Iterator<Item = u8>, negative: bool, bytes: &mut [u8]) {
        let (digits, negative) = (digits.take(self.digits.into()).enumerate(), negative && self.signed);
        if self.encoding == Encoding::Zoned {
            digits
                .for_each(|(place, digit)| bytes[self.digits_offset() + usize::from(self.digits) - 1 - place] = digit);
            let sign = &mut bytes[self.sign_offset()];
            match (self.sign_separate, negative) {
                (true, _) => *sign = if negative { b'-' } else { b'+' },
                (false, true) => *sign |= 0x40,
                (false, false) => {}
            }
            return;
        }
        bytes.fill(0);
        let (last, has_sign) = (bytes.len() - 1, self.encoding == Encoding::Packed);
        for (nibble, digit) in digits.map(|(place, digit)| (place + usize::from(has_sign), digit)) {
            bytes[last - nibble / 2] |= (digit & 0xf) << (nibble % 2 * 4);
        }
        if has_sign {
            bytes[last] |= if self.signed { 0xc + u8::from(negative) } else { 0xf };
        }
    }

    /// Every numeric key of a sort comes through here, so the encoding is tested once and not for each digit.
    fn magnitude(self, bytes: &[u8]) -> i128 {
        let (count, append) = (usize::from(self.digits), |value: i128, digit: u8| value * 10 + i128::from(digit & 0xf));
        if self.encoding == Encoding::Zoned {
            let append_all = |value, digits: &[u8]| digits.iter().copied().fold(value, append);
            return match (&bytes[self.digits_offset()..][..count], self.has_embedded_sign(), self.sign_leads) {
                ([_, rest @ ..], true, true) => append_all(append(0, self.get_sign_byte(bytes)), rest),
                ([rest @ .., _], true, false) => append(append_all(0, rest), self.get_sign_byte(bytes)),
                (digits, ..) => append_all(0, digits),
            };
        }
        let end = 2 * bytes.len() - usize::from(self.encoding == Encoding::Packed);
        (end - count..end).fold(0, |value, nibble| append(value, bytes[nibble / 2] >> (!nibble % 2 * 4)))
    }

    /// The stored integer. A character that is no digit counts as its low nibble. A float gives its bits as an `f64`.
    pub fn decode(self, bytes: &[u8]) -> i128 {
        let append = |value: i128, &byte: &u8| value << 8 | i128::from(byte);
        let unsigned = match self.encoding {
            Encoding::BigEndian => bytes.iter().fold(0, append),
            Encoding::LittleEndian | Encoding::Float => bytes.iter().rev().fold(0, append),
            _ => {
                let magnitude = self.magnitude(bytes);
                return if self.is_negative(bytes) { -magnitude } else { magnitude };
            }
        };
        let unused = 128 - 8 * bytes.len();
        match (self.encoding, bytes.len()) {
            (Encoding::Float, 4) => f64::from(f32::from_bits(unsigned as u32)).to_bits().into(),
            (Encoding::BigEndian | Encoding::LittleEndian, _) if self.signed => unsigned << unused >> unused,
            _ => unsigned,
        }
    }

    /// The reverse of [`Self::decode`]. What does not fit is cut from the left.
    pub fn encode(self, value: i128, bytes: &mut [u8]) {
        match (self.encoding, bytes.len()) {
            (Encoding::Float, 4) => bytes.copy_from_slice(&(f64::from_bits(value as u64) as f32).to_le_bytes()),
            (Encoding::LittleEndian | Encoding::Float, _) => put(value, bytes),
            (Encoding::BigEndian, length) => bytes.copy_from_slice(&value.to_be_bytes()[16 - length..]),
            _ => self.store_digits(digits_of(value.unsigned_abs()).map(|digit| b'0' + digit), value < 0, bytes),
        }
    }

    fn has_digits(self, bytes: &[u8]) -> bool {
        (0..self.digits.into()).all(|place| self.digit(bytes, place).is_ascii_digit())
    }
}

pub(crate) fn decode(bytes: &[u8], format: i64, out: &mut [u8]) {
    put(Format::from_code(format).decode(bytes), out);
}

/// Stores a magnitude in a decimal item. The top bit of `high` is the sign, so that a zero can have one.
pub(crate) fn encode(low: i64, high: i64, format: i64, bytes: &mut [u8]) {
    let digits = digits_of(join(low, high & i64::MAX) as u128).map(|digit| b'0' + digit);
    Format::from_code(format).store_digits(digits, high < 0, bytes);
}

/// The NUMERIC test of a decimal item.
pub fn is_valid(bytes: &[u8], format: i64) -> bool {
    let format = Format::from_code(format);
    format.has_digits(bytes)
        && match (format.encoding, format.signed) {
            (Encoding::Zoned, _) => !format.sign_separate || b"+-".contains(&bytes[format.sign_offset()]),
            (Encoding::Packed, true) => matches!(bytes[bytes.len() - 1] & 0xf, 0xc | 0xd),
            (Encoding::Packed, false) => bytes[bytes.len() - 1] & 0xf == 0xf,
            _ => true,
        }
}

/// Whether arithmetic may use a decimal item: 1 for its value, 0 as a zero because it is blank, -1 not at all.
pub(crate) fn is_usable(bytes: &[u8], format: i64) -> i64 {
    let format = Format::from_code(format);
    let has_sign = match format.encoding {
        Encoding::Zoned if format.sign_separate => b"+- ".contains(&bytes[format.sign_offset()]),
        Encoding::Packed => bytes[bytes.len() - 1] & 0xf > 9,
        _ => true,
    };
    let blank = [b' ', 0].iter().any(|&blank| bytes.iter().all(|&byte| byte == blank));
    if has_sign && format.has_digits(bytes) { 1 } else { i64::from(blank) - 1 }
}

/// MOVE between decimal items, which carries along bad digits and the sign of a zero.
pub(crate) fn move_digits(from: &[u8], from_format: i64, to: &mut [u8], to_format: i64) {
    let (source, target) = (Format::from_code(from_format), Format::from_code(to_format));
    let digits = (i32::from(source.scale) - i32::from(target.scale)..).map(|place| {
        let stored = (0..source.digits.into()).contains(&place).then(|| source.digit(from, place as usize));
        stored.filter(|&digit| digit != b' ' && digit != 0).unwrap_or(b'0')
    });
    target.store_digits(digits, source.is_negative(from), to);
}

/// What DISPLAY shows for a numeric item; returns the length. `out` starts with the decimal point to use.
pub(crate) fn display(bytes: &[u8], format: i64, out: &mut [u8]) -> usize {
    let (format, point) = (Format::from_code(format), out[0]);
    let value = format.decode(bytes);
    if format.encoding == Encoding::Float {
        let shown = display_float(f64::from_bits(value as u64), format.size == 4);
        return text::put(shown.replace('.', char::from(point).encode_utf8(&mut [0; 4])).as_bytes(), out);
    }
    let (digits, scale) = match format.full_range && format.encoding == Encoding::LittleEndian {
        true => ([3, 5, 8, 10, 13, 15, 17, 20][bytes.len() - 1], 0),
        false => (i32::from(format.digits), i32::from(format.scale)),
    };
    let mut characters = [b'0'; 40];
    for (place, digit) in digits_of(value.unsigned_abs()).take(digits as usize).enumerate() {
        characters[place] = if format.is_decimal() { format.digit(bytes, place) } else { b'0' + digit };
    }
    let sign = format.signed.then_some(if value < 0 { b'-' } else { b'+' });
    let sign_trails = format.sign_separate && !format.sign_leads;
    let body = (scale.min(0)..digits.max(scale)).rev().flat_map(|place| {
        // As in GnuCOBOL, a space shows as it is before the point, and as a zero after it.
        let digit = characters.get(place as usize).copied().filter(|&digit| digit != b' ' || place >= scale);
        (place + 1 == scale && scale > 0).then_some(point).into_iter().chain([digit.unwrap_or(b'0')])
    });
    let shown = sign.filter(|_| !sign_trails).into_iter().chain(body).chain(sign.filter(|_| sign_trails));
    out.iter_mut().zip(shown).map(|(out, byte)| *out = byte).count()
}

fn display_float(value: f64, single: bool) -> String {
    if value.is_infinite() {
        return value.to_string().to_uppercase();
    }
    let plain = value == 0.0 || (1e-4..if single { 1e8 } else { 1e15 }).contains(&value.abs());
    // GnuCOBOL shows eight digits of a COMP-1 item.
    let value = if single { format!("{value:.7e}").parse().unwrap_or(value) } else { value };
    let shown = if plain { value.to_string() } else { format!("{value:E}") };
    if shown.contains("E-") { shown } else { shown.replace('E', "E+") }
}
