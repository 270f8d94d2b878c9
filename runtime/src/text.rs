//! Alphanumeric moves, comparisons and searches whose lengths are known only at run time, or are large.
//!
//! A `table` has one byte for each of the 256 characters. An empty one stands for the native order.

use std::cmp::Ordering;

use crate::scan;

fn weigh(table: &[u8], byte: u8) -> u8 {
    table.get(usize::from(byte)).copied().unwrap_or(byte)
}

/// Compares as if the shorter operand were extended with spaces.
pub fn compare(left: &[u8], right: &[u8], table: &[u8]) -> Ordering {
    if left.len() == right.len() && table.is_empty() {
        return left.cmp(right);
    }
    let common = left.len().min(right.len());
    let ((left, left_rest), (right, right_rest)) = (left.split_at(common), right.split_at(common));
    let weight = |&byte: &u8| weigh(table, byte);
    let order = if table.is_empty() { left.cmp(right) } else { left.iter().map(weight).cmp(right.iter().map(weight)) };
    order
        .then_with(|| compare_repeated(left_rest, b" ", table))
        .then_with(|| compare_repeated(right_rest, b" ", table).reverse())
}

/// Compares with a figurative constant: `pattern`, repeated to the length of `text`.
pub fn compare_repeated(mut text: &[u8], pattern: &[u8], table: &[u8]) -> Ordering {
    if let [byte] = *pattern {
        text = &text[leading(text, byte.into())..];
    }
    let orders = text.iter().zip(pattern.iter().cycle()).map(|(&a, &b)| weigh(table, a).cmp(&weigh(table, b)));
    { orders }.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

/// An alphanumeric MOVE.
pub fn move_padded(from: &[u8], to: &mut [u8], justified: i64) {
    let length = from.len().min(to.len());
    let (skipped, padding) = (from.len() - length, to.len() - length);
    let (source, target, spaces) = if justified == 0 { (0, 0, length) } else { (skipped, padding, 0) };
    to[target..][..length].copy_from_slice(&from[source..][..length]);
    to[spaces..spaces + padding].fill(b' ');
}

/// Fills `text` with copies of its first `unit` bytes.
pub fn repeat(text: &mut [u8], unit: i64) {
    let mut filled = unit.max(1) as usize;
    while filled < text.len() {
        let length = filled.min(text.len() - filled);
        text.copy_within(..length, filled);
        filled += length;
    }
}

/// An empty `from` translates `to` in place.
pub fn translate(from: &[u8], to: &mut [u8], table: &[u8]) {
    let Some(table) = table.first_chunk::<256>() else { return };
    if from.is_empty() {
        to.iter_mut().for_each(|byte| *byte = table[usize::from(*byte)]);
    } else {
        to.iter_mut().zip(from).for_each(|(to, &from)| *to = table[usize::from(from)]);
    }
}

/// The sum of the table's entries for the characters of `text`.
pub fn count(text: &[u8], table: &[u8]) -> usize {
    table.first_chunk::<256>().map_or(0, |table| text.iter().map(|&byte| usize::from(table[usize::from(byte)])).sum())
}

/// Where `pattern` first occurs, or else the length of `text`.
#[inline]
pub fn find(text: &[u8], pattern: &[u8]) -> usize {
    match *pattern {
        [] => text.len(),
        [byte] => scan::first(text, |lanes| lanes.equal(byte)),
        _ if text.len() > 256 => memchr::memmem::find(text, pattern).unwrap_or(text.len()),
        [first, ..] => {
            let mut at = 0;
            loop {
                at += scan::first(&text[at..], |lanes| lanes.equal(first));
                match text.get(at..at + pattern.len()) {
                    None => return text.len(),
                    Some(found) if found.iter().zip(pattern).all(|(a, b)| a == b) => return at,
                    Some(_) => at += 1,
                }
            }
        }
    }
}

/// Where any of the low four bytes of `bytes` first occurs, or else the length of `text`.
pub fn find_any(text: &[u8], bytes: i64) -> usize {
    let [a, b, c, d, ..] = bytes.to_le_bytes();
    scan::first(text, |lanes| lanes.equal(a) | lanes.equal(b) | lanes.equal(c) | lanes.equal(d))
}

/// How many times `byte` stands at the start.
pub fn leading(text: &[u8], byte: i64) -> usize {
    scan::first(text, |lanes| lanes.equal(byte as u8) ^ 0xffff)
}

/// How many times `byte` stands at the end.
pub fn trailing(text: &[u8], byte: i64) -> usize {
    let (rest, words) = text.as_rchunks::<8>();
    for (index, &word) in words.iter().rev().enumerate() {
        let differences = u64::from_le_bytes(word) ^ u64::from_le_bytes([byte as u8; 8]);
        if differences != 0 {
            return index * 8 + differences.leading_zeros() as usize / 8;
        }
    }
    words.len() * 8 + rest.iter().rev().take_while(|&&other| other == byte as u8).count()
}

pub(crate) fn trim_end(text: &[u8]) -> &[u8] {
    &text[..text.len() - trailing(text, b' '.into())]
}

/// Copies what fits, and returns its length.
pub(crate) fn put(from: &[u8], to: &mut [u8]) -> usize {
    let length = from.len().min(to.len());
    to[..length].copy_from_slice(&from[..length]);
    length
}

crate::coded! {
    Function { Reverse, HexOf, HexToChar, EscapeJson, EscapeXml }
}

/// Returns the length of the result.
pub fn function(function: i64, text: &[u8], out: &mut [u8]) -> usize {
    let mut write =
        |bytes: &mut dyn Iterator<Item = u8>| out.iter_mut().zip(bytes).map(|(out, byte)| *out = byte).count();
    let nibble = |&digit: &u8| char::from(digit).to_digit(16).unwrap_or(0) as u8;
    let escape = |byte: u8, json: bool| match (byte, json) {
        (b'"' | b'\\', true) => vec![b'\\', byte],
        (..b' ', true) => format!("\\u{byte:04x}").into_bytes(),
        (b'"', false) => b"&quot;".to_vec(),
        (b'&', false) => b"&amp;".to_vec(),
        (b'<', false) => b"&lt;".to_vec(),
        (b'>', false) => b"&gt;".to_vec(),
        _ => vec![byte],
    };
    match Function::from_code(function) {
        Function::Reverse => write(&mut text.iter().rev().copied()),
        Function::HexOf => write(&mut text.iter().flat_map(|byte| format!("{byte:02X}").into_bytes())),
        Function::HexToChar => write(&mut text.as_chunks().0.iter().map(|[high, low]| nibble(high) << 4 | nibble(low))),
        kind => write(&mut text.iter().flat_map(|&byte| escape(byte, kind == Function::EscapeJson))),
    }
}

/// The EBCDIC (code page 500) code of each Latin-1 character.
pub const EBCDIC: [u8; 256] = *b"\
    \x00\x01\x02\x03\x37\x2d\x2e\x2f\x16\x05\x25\x0b\x0c\x0d\x0e\x0f\
    \x10\x11\x12\x13\x3c\x3d\x32\x26\x18\x19\x3f\x27\x1c\x1d\x1e\x1f\
    \x40\x4f\x7f\x7b\x5b\x6c\x50\x7d\x4d\x5d\x5c\x4e\x6b\x60\x4b\x61\
    \xf0\xf1\xf2\xf3\xf4\xf5\xf6\xf7\xf8\xf9\x7a\x5e\x4c\x7e\x6e\x6f\
    \x7c\xc1\xc2\xc3\xc4\xc5\xc6\xc7\xc8\xc9\xd1\xd2\xd3\xd4\xd5\xd6\
    \xd7\xd8\xd9\xe2\xe3\xe4\xe5\xe6\xe7\xe8\xe9\x4a\xe0\x5a\x5f\x6d\
    \x79\x81\x82\x83\x84\x85\x86\x87\x88\x89\x91\x92\x93\x94\x95\x96\
    \x97\x98\x99\xa2\xa3\xa4\xa5\xa6\xa7\xa8\xa9\xc0\xbb\xd0\xa1\x07\
    \x20\x21\x22\x23\x24\x15\x06\x17\x28\x29\x2a\x2b\x2c\x09\x0a\x1b\
    \x30\x31\x1a\x33\x34\x35\x36\x08\x38\x39\x3a\x3b\x04\x14\x3e\xff\
    \x41\xaa\xb0\xb1\x9f\xb2\x6a\xb5\xbd\xb4\x9a\x8a\xba\xca\xaf\xbc\
    \x90\x8f\xea\xfa\xbe\xa0\xb6\xb3\x9d\xda\x9b\x8b\xb7\xb8\xb9\xab\
    \x64\x65\x62\x66\x63\x67\x9e\x68\x74\x71\x72\x73\x78\x75\x76\x77\
    \xac\x69\xed\xee\xeb\xef\xec\xbf\x80\xfd\xfe\xfb\xfc\xad\xae\x59\
    \x44\x45\x42\x46\x43\x47\x9c\x48\x54\x51\x52\x53\x58\x55\x56\x57\
    \x8c\x49\xcd\xce\xcb\xcf\xcc\xe1\x70\xdd\xde\xdb\xdc\x8d\x8e\xdf";
