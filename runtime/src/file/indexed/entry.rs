//! One change to the ordered map, in the encoding that the memtable, the sorted runs and the log share.
//!
//! An entry is two little-endian 32-bit words, the key and the value. The first word is the key's length, with the top
//! bit set if the key ends in a serial number. The second is the value's length, or all ones for a removal.

use std::cmp::Ordering;

pub const HEADER_LENGTH: usize = 8;
pub const SERIAL_LENGTH: usize = 8;
const HAS_SERIAL: u32 = 1 << 31;
const REMOVAL: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub key: &'a [u8],
    /// `None` is a tombstone.
    pub value: Option<&'a [u8]>,
    /// The entry belongs to an alternate key with duplicates.
    pub has_serial: bool,
}

impl<'a> Entry<'a> {
    pub fn new(key: &'a [u8], value: Option<&'a [u8]>) -> Self {
        Self { key, value, has_serial: false }
    }

    #[inline]
    pub fn encoded_length(&self) -> usize {
        HEADER_LENGTH + self.key.len() + self.value.map_or(0, <[u8]>::len)
    }

    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        let key_word = self.key.len() as u32 | if self.has_serial { HAS_SERIAL } else { 0 };
        let value_word = self.value.map_or(REMOVAL, |value| value.len() as u32);
        out.extend_from_slice(&(u64::from(key_word) | u64::from(value_word) << 32).to_le_bytes());
        out.extend_from_slice(self.key);
        out.extend_from_slice(self.value.unwrap_or_default());
    }

    /// `bytes` starts with a whole entry.
    #[inline]
    pub fn decode(bytes: &'a [u8]) -> Self {
        let (header, rest) = bytes.split_first_chunk().expect("an entry has a header");
        let (key_length, value_length, has_serial) = decode_header(*header);
        let (key, rest) = rest.split_at(key_length);
        Self { key, value: value_length.map(|length| &rest[..length]), has_serial }
    }

    /// The key without its serial number, which all duplicates share, and that number.
    pub fn split_serial(&self) -> Option<(&'a [u8], u64)> {
        let (prefix, serial) = self.key.split_last_chunk::<SERIAL_LENGTH>().filter(|_| self.has_serial)?;
        Some((prefix, u64::from_be_bytes(*serial)))
    }
}

#[inline]
fn decode_header(header: [u8; HEADER_LENGTH]) -> (usize, Option<usize>, bool) {
    let words = u64::from_le_bytes(header);
    let (key_word, value_word) = (words as u32, (words >> 32) as u32);
    ((key_word & !HAS_SERIAL) as usize, (value_word != REMOVAL).then_some(value_word as usize), key_word >= HAS_SERIAL)
}

/// The length of the key and value that follow `header`.
pub fn get_body_length(header: [u8; HEADER_LENGTH]) -> usize {
    let (key_length, value_length, _) = decode_header(header);
    key_length + value_length.unwrap_or(0)
}

/// Each entry of `bytes`, with its offset.
pub fn decode_all(bytes: &[u8]) -> impl Iterator<Item = (usize, Entry<'_>)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let entry = (offset < bytes.len()).then(|| Entry::decode(&bytes[offset..]))?;
        let next_offset = offset + entry.encoded_length();
        Some((std::mem::replace(&mut offset, next_offset), entry))
    })
}

/// Byte order, a word at a time. Keys are short, and calling `memcmp` took a tenth of the time.
#[inline]
pub fn compare_keys(mut left: &[u8], mut right: &[u8]) -> Ordering {
    while let Some(((a, left_rest), (b, right_rest))) = left.split_first_chunk().zip(right.split_first_chunk()) {
        if a != b {
            return u64::from_be_bytes(*a).cmp(&u64::from_be_bytes(*b));
        }
        (left, right) = (left_rest, right_rest);
    }
    left.iter().cmp(right)
}

/// The first 16 bytes of `key`, padded with zeros. Keys whose heads differ are ordered as their heads are.
#[inline]
pub fn get_head(key: &[u8]) -> u128 {
    match (key.first_chunk(), key.first_chunk(), key.last_chunk()) {
        (Some(whole), ..) => u128::from_be_bytes(*whole),
        // The two words overlap, and agree where they do.
        (None, Some(first), Some(last)) => {
            u128::from(u64::from_be_bytes(*first)) << 64
                | u128::from(u64::from_be_bytes(*last)) << (8 * (16 - key.len()))
        }
        _ => key.iter().zip((0..16).rev()).fold(0, |head, (&byte, index)| head | u128::from(byte) << (8 * index)),
    }
}

/// Where a scan starts and which way it goes.
#[derive(Clone, Copy, Debug)]
pub struct Seek<'a> {
    pub key: &'a [u8],
    pub is_inclusive: bool,
    pub is_forward: bool,
}

impl<'a> Seek<'a> {
    pub const ALL: Self = Self::at_or_after(&[]);

    pub const fn at_or_after(key: &'a [u8]) -> Self {
        Self { key, is_inclusive: true, is_forward: true }
    }

    pub const fn before(key: &'a [u8]) -> Self {
        Self { key, is_inclusive: false, is_forward: false }
    }

    /// Whether `key` lies below the point between two keys from which the scan starts.
    #[inline]
    pub fn is_above(&self, key: &[u8]) -> bool {
        let order = compare_keys(key, self.key);
        order.is_lt() || order.is_eq() && self.is_inclusive != self.is_forward
    }

    pub fn to_bound(self) -> std::ops::Bound<&'a [u8]> {
        if self.is_inclusive { std::ops::Bound::Included(self.key) } else { std::ops::Bound::Excluded(self.key) }
    }
}
