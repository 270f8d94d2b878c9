//! The meaning of number, character and string tokens (C17 6.4.4, 6.4.5). Errors are messages for the user.

use std::borrow::Cow;
use std::iter::Peekable;
use std::str::Chars;

use super::token::raw_byte;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Number<'a> {
    Integer(Integer),
    /// `digits` has no suffix and no separators, and is well formed.
    Floating {
        digits: Cow<'a, str>,
        precision: Precision,
        imaginary: bool,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Integer {
    pub value: u64,
    pub decimal: bool,
    pub unsigned: bool,
    /// How many `l`s the suffix has.
    pub longs: u8,
    pub imaginary: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Float,
    Double,
    LongDouble,
}

pub fn number(spelling: &str) -> Result<Number<'_>, String> {
    if spelling.contains('\'') {
        return Ok(match number(&spelling.replace('\'', ""))? {
            Number::Integer(integer) => Number::Integer(integer),
            Number::Floating { digits, precision, imaginary } => {
                Number::Floating { digits: Cow::Owned(digits.into_owned()), precision, imaginary }
            }
        });
    }
    let (radix, start) = match spelling.as_bytes() {
        [b'0', b'x' | b'X', next, ..] if next.is_ascii_hexdigit() || *next == b'.' => (16, 2),
        [b'0', b'b' | b'B', b'0' | b'1', ..] => (2, 2),
        [b'0', ..] => (8, 0),
        _ => (10, 0),
    };
    let end = digits_end(spelling, start, radix.max(10));
    match (spelling.as_bytes().get(end), radix) {
        (Some(b'.' | b'p' | b'P'), 16) | (Some(b'.' | b'e' | b'E'), 8 | 10) => floating(spelling, end, radix.max(10)),
        _ => integer(&spelling[start..end], radix, &spelling[end..]).map(Number::Integer),
    }
}

fn digits_end(text: &str, start: usize, radix: u32) -> usize {
    start + text.as_bytes()[start..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count()
}

fn integer(digits: &str, radix: u32, suffix: &str) -> Result<Integer, String> {
    let value = u64::from_str_radix(digits, radix).map_err(|_| match digits.chars().find(|c| !c.is_digit(radix)) {
        Some(digit) if radix == 8 => format!("`{digit}` is not an octal digit, and a leading 0 makes a number octal"),
        Some(digit) => format!("`{digit}` is not a binary digit"),
        None => "this integer constant does not fit in 64 bits".to_owned(),
    })?;
    let mut integer = Integer { value, decimal: radix == 10, ..Integer::default() };
    let mut rest = suffix.as_bytes();
    loop {
        rest = match rest {
            [] => return Ok(integer),
            [b'u' | b'U', rest @ ..] if !integer.unsigned => {
                integer.unsigned = true;
                rest
            }
            [b'l', b'l', rest @ ..] | [b'L', b'L', rest @ ..] if integer.longs == 0 => {
                integer.longs = 2;
                rest
            }
            [b'l' | b'L', rest @ ..] if integer.longs == 0 => {
                integer.longs = 1;
                rest
            }
            [b'i' | b'I' | b'j' | b'J', rest @ ..] if !integer.imaginary => {
                integer.imaginary = true;
                rest
            }
            _ => return Err(format!("`{suffix}` is not a suffix of an integer constant")),
        };
    }
}

fn floating(spelling: &str, mut end: usize, radix: u32) -> Result<Number<'_>, String> {
    if spelling[end..].starts_with('.') {
        end = digits_end(spelling, end + 1, radix);
    }
    if spelling[..end].eq_ignore_ascii_case("0x.") {
        return Err("this hexadecimal floating constant has no digits".to_owned());
    }
    if spelling[end..].starts_with(if radix == 16 { ['p', 'P'] } else { ['e', 'E'] }) {
        let start = end + 1 + usize::from(spelling[end + 1..].starts_with(['+', '-']));
        end = digits_end(spelling, start, 10);
        if end == start {
            return Err("the exponent of this floating constant has no digits".to_owned());
        }
    } else if radix == 16 {
        return Err("a hexadecimal floating constant needs an exponent, such as `p0`".to_owned());
    }
    let suffix = spelling[end..].to_ascii_lowercase();
    let real = suffix.strip_prefix(['i', 'j']).or(suffix.strip_suffix(['i', 'j']));
    let precision = match real.unwrap_or(&suffix) {
        "" | "f64" | "f32x" => Precision::Double,
        "f" | "f32" => Precision::Float,
        "l" | "f64x" | "w" => Precision::LongDouble,
        "q" | "f16" | "f128" | "df" | "dd" | "dl" => {
            return Err(format!("floating constants with the suffix `{}` are not supported", &spelling[end..]));
        }
        _ => return Err(format!("`{}` is not a suffix of a floating constant", &spelling[end..])),
    };
    Ok(Number::Floating { digits: Cow::Borrowed(&spelling[..end]), precision, imaginary: real.is_some() })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Plain,
    Utf8,
    Utf16,
    Utf32,
    Wide,
}

impl Encoding {
    /// The size of one code unit in bytes.
    pub fn width(self) -> usize {
        match self {
            Self::Plain | Self::Utf8 => 1,
            Self::Utf16 => 2,
            Self::Utf32 | Self::Wide => 4,
        }
    }
}

/// The encoding of a character or string token, and the text between its quotes.
pub fn unquote(spelling: &str) -> (Encoding, &str) {
    let (encoding, prefix) = match spelling.as_bytes() {
        [b'u', b'8', ..] => (Encoding::Utf8, 2),
        [b'u', ..] => (Encoding::Utf16, 1),
        [b'U', ..] => (Encoding::Utf32, 1),
        [b'L', ..] => (Encoding::Wide, 1),
        _ => (Encoding::Plain, 0),
    };
    (encoding, &spelling[prefix + 1..spelling.len() - 1])
}

/// The value of a character constant, in the type that its encoding gives it.
pub fn character(spelling: &str, unsigned_char: bool) -> Result<(i64, Encoding), String> {
    let (encoding, body) = unquote(spelling);
    let mut bytes = Vec::new();
    encode(body, encoding.width(), &mut bytes)?;
    let value = match (encoding, bytes.as_slice()) {
        (_, []) => return Err("a character constant cannot be empty".to_owned()),
        (Encoding::Plain, &[byte]) if !unsigned_char => i64::from(byte as i8),
        (Encoding::Plain, _) => i64::from(bytes.iter().fold(0, |value: i32, &byte| value << 8 | i32::from(byte))),
        (Encoding::Utf8, &[byte]) => i64::from(byte),
        (Encoding::Utf16, &[low, high]) => i64::from(u16::from_le_bytes([low, high])),
        (Encoding::Utf32, &[.., a, b, c, d]) => i64::from(u32::from_le_bytes([a, b, c, d])),
        (Encoding::Wide, &[.., a, b, c, d]) => i64::from(i32::from_le_bytes([a, b, c, d])),
        _ => return Err("this character does not fit in one code unit".to_owned()),
    };
    Ok((value, encoding))
}

/// The bytes that the text between the quotes of a plain string stands for.
pub fn narrow_bytes(body: &str) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    encode(body, 1, &mut bytes).map(|()| bytes)
}

/// Appends the little-endian code units, `width` bytes each, that the text between a literal's quotes stands for.
pub fn encode(body: &str, width: usize, bytes: &mut Vec<u8>) -> Result<(), String> {
    let mut push = |unit: u32| bytes.extend(&unit.to_le_bytes()[..width]);
    let mut characters = body.chars().peekable();
    while let Some(character) = characters.next() {
        let element = match raw_byte(character) {
            Some(byte) => Element::Unit(byte.into()),
            None if character == '\\' => escape(&mut characters)?,
            None => Element::Character(character),
        };
        match (element, width) {
            (Element::Unit(unit), _) => push(unit),
            (Element::Character(c), 1) => c.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| push(byte.into())),
            (Element::Character(c), 2) => c.encode_utf16(&mut [0; 2]).iter().for_each(|&unit| push(unit.into())),
            (Element::Character(c), _) => push(c.into()),
        }
    }
    Ok(())
}

/// The first escape in `body` that C does not define. It stands for the character after the backslash.
pub fn unknown_escape(body: &str) -> Option<char> {
    let mut rest = body;
    while let Some((_, after)) = rest.split_once('\\') {
        let escaped = after.chars().next()?;
        if escaped.is_ascii() && !"'\"?\\abefnrtvxuUE01234567".contains(escaped) {
            return Some(escaped);
        }
        rest = &after[escaped.len_utf8()..];
    }
    None
}

enum Element {
    Character(char),
    Unit(u32),
}

fn escape(characters: &mut Peekable<Chars>) -> Result<Element, String> {
    fn digits(characters: &mut Peekable<Chars>, radix: u32, most: usize) -> (u32, usize) {
        let digits = std::iter::from_fn(|| characters.next_if(|c| c.is_digit(radix))?.to_digit(radix)).take(most);
        digits.fold((0, 0), |(value, count), digit| (value.wrapping_mul(radix) + digit, count + 1))
    }
    if let (value, 1..) = digits(characters, 8, 3) {
        return Ok(Element::Unit(value));
    }
    Ok(Element::Unit(match characters.next().unwrap_or('\\') {
        'a' => 7,
        'b' => 8,
        't' => 9,
        'n' => 10,
        'v' => 11,
        'f' => 12,
        'r' => 13,
        'e' | 'E' => 27,
        'x' => match digits(characters, 16, usize::MAX) {
            (_, 0) => return Err("`\\x` must be followed by hexadecimal digits".to_owned()),
            (value, _) => value,
        },
        letter @ ('u' | 'U') => {
            let wanted = if letter == 'u' { 4 } else { 8 };
            let (value, count) = digits(characters, 16, wanted);
            if count < wanted {
                return Err(format!("`\\{letter}` must be followed by {wanted} hexadecimal digits"));
            }
            return char::from_u32(value).map(Element::Character).ok_or(format!("U+{value:04X} is not a character"));
        }
        other => return Ok(raw_byte(other).map_or(Element::Character(other), |byte| Element::Unit(byte.into()))),
    }))
}
