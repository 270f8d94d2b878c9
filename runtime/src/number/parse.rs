//! Numbers written as text: the source of a MOVE, and the argument of NUMVAL.

use super::{Encoding, Format, MAX_DIGITS, POWERS, SLOT, put};

/// The integer that a MOVE of `text` stores in an item of this format. Text that is no number gives zero.
pub fn value_of_text(text: &[u8], format: Format, point: u8) -> i128 {
    let separator = if point == b'.' { b',' } else { b'.' };
    let text = text.trim_ascii_start();
    let (negative, text) = match text {
        [sign @ (b'+' | b'-'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    };
    let (integer, fraction) = text.split_at(text.iter().position(|&byte| byte == point).unwrap_or(text.len()));
    let digits = if format.full_range { 20 } else { i64::from(format.digits) };
    // As in GnuCOBOL, a move to a zoned item never validates the characters that it truncates.
    let skips_excess = format.encoding == Encoding::Zoned;
    // The place of the next digit in the stored integer.
    let mut place = integer.iter().filter(|byte| byte.is_ascii_digit()).count() as i64 - 1 + i64::from(format.scale);
    let mut value = 0;
    for &byte in integer.iter().chain(fraction.iter().skip(1)) {
        match byte {
            _ if place < 0 && skips_excess => break,
            b'0'..=b'9' => {
                value +=
                    if (0..digits).contains(&place) { i128::from(byte - b'0') * POWERS[place as usize] } else { 0 };
                place -= 1;
            }
            _ if byte.is_ascii_whitespace() || byte == separator || place >= digits && skips_excess => {}
            _ => return 0,
        }
    }
    if negative && format.signed { -value } else { value }
}

/// `out` starts with the decimal point to use.
pub(crate) fn from_text(text: &[u8], format: i64, out: &mut [u8]) {
    put(value_of_text(text, Format::from_code(format), out[0]), out);
}

/// NUMVAL and its kin. `style` is the decimal point, then `E` for NUMVAL-F or `C` and the currency for NUMVAL-C.
///
/// Writes the value and its scale as two operands, and returns what TEST-NUMVAL does: 0, or the position of the first
/// character in error.
pub(crate) fn parse(text: &[u8], style: &[u8], out: &mut [u8]) -> usize {
    let (point, kind, currency) = (style[0], style.get(1).copied(), style.get(2..).unwrap_or_default().trim_ascii());
    let (mut value, mut scale, mut digits) = (0i128, 0i128, 0);
    let (mut sign, mut in_fraction, mut started, mut ended, mut error) = (None, false, false, false, None);
    let mut index = 0;
    while let Some(&byte) = text.get(index) {
        let (rest, mut length) = (&text[index..], 1);
        let credit =
            || rest.get(..2).is_some_and(|two| two.eq_ignore_ascii_case(b"CR") || two.eq_ignore_ascii_case(b"DB"));
        let expected = match byte {
            b'0'..=b'9' => {
                if value < POWERS[MAX_DIGITS as usize - 1] && scale < 64 {
                    (value, scale) = (value * 10 + i128::from(byte - b'0'), scale + i128::from(in_fraction));
                }
                (digits, started) = (digits + 1, true);
                !ended
            }
            b' ' => {
                ended = started;
                true
            }
            _ if byte == point => {
                started = true;
                !std::mem::replace(&mut in_fraction, true) && !ended
            }
            b'+' | b'-' => {
                ended = started;
                sign.replace(byte).is_none()
            }
            _ if started && credit() => {
                (ended, length) = (true, 2);
                sign.replace(b'-').is_none()
            }
            b',' | b'.' => kind == Some(b'C') && started && !in_fraction && !ended,
            b'E' | b'e' if kind == Some(b'E') && started => {
                let exponent = String::from_utf8_lossy(&rest[1..]).replace(' ', "").parse::<i16>();
                (scale, length) = (scale - i128::from(exponent.clone().unwrap_or(0)), rest.len());
                exponent.is_ok()
            }
            _ if !currency.is_empty() && rest.starts_with(currency) => {
                length = currency.len();
                !started
            }
            _ => false,
        };
        error = error.or((!expected).then_some(index + 1));
        index += length;
    }
    put(if sign == Some(b'-') { -value } else { value }, out);
    put(scale, &mut out[SLOT..]);
    error.unwrap_or(if digits == 0 { text.len() + 1 } else { 0 })
}
