//! Finds a byte in a field. Fields are short, so this uses the SSE2 that every x86-64 has, in line, where a library's
//! search would spend longer choosing and setting up its routine than searching.

use std::arch::x86_64::{__m128i, _mm_cmpeq_epi8, _mm_min_epu8, _mm_movemask_epi8, _mm_set_epi64x, _mm_set1_epi8};

/// Sixteen bytes.
#[derive(Clone, Copy)]
pub struct Lanes(__m128i);

impl Lanes {
    #[inline(always)]
    fn new(low: u64, high: u64) -> Self {
        // SAFETY: x86-64 always has SSE2.
        Self(unsafe { _mm_set_epi64x(high as i64, low as i64) })
    }

    /// A bit for each lane that holds `byte`.
    #[inline(always)]
    pub fn equal(self, byte: u8) -> u32 {
        // SAFETY: x86-64 always has SSE2.
        unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(self.0, _mm_set1_epi8(byte as i8))) as u32 }
    }

    /// A bit for each lane that holds a control character.
    #[inline(always)]
    pub fn control(self) -> u32 {
        // SAFETY: x86-64 always has SSE2.
        unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(self.0, _mm_min_epu8(self.0, _mm_set1_epi8(0x1f)))) as u32 }
    }
}

/// The place of the first byte that `wanted` marks, or else the length. Short text is read as two overlapping halves.
#[inline(always)]
pub fn first(text: &[u8], wanted: impl Fn(Lanes) -> u32) -> usize {
    let length = text.len();
    let halves = |low: u64, high: u64, width: usize| {
        let (marks, used) = (wanted(Lanes::new(low, high)), (1 << width) - 1);
        (marks & used | (marks >> 8 & used) << (length - width) | 1 << length).trailing_zeros() as usize
    };
    if let Some(&last) = text.last_chunk::<16>() {
        let marks = |chunk| {
            let bits = u128::from_le_bytes(chunk);
            wanted(Lanes::new(bits as u64, (bits >> 64) as u64))
        };
        for (index, &chunk) in text.as_chunks().0.iter().enumerate() {
            if let found @ 1.. = marks(chunk) {
                return 16 * index + found.trailing_zeros() as usize;
            }
        }
        length - 16 + (marks(last) | 1 << 16).trailing_zeros() as usize
    } else if let Some((&low, &high)) = text.first_chunk().zip(text.last_chunk()) {
        halves(u64::from_le_bytes(low), u64::from_le_bytes(high), 8)
    } else if let Some((&low, &high)) = text.first_chunk().zip(text.last_chunk()) {
        halves(u32::from_le_bytes(low).into(), u32::from_le_bytes(high).into(), 4)
    } else {
        text.iter().position(|&byte| wanted(Lanes::new(byte.into(), 0)) & 1 != 0).unwrap_or(length)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_a_byte_at_every_place_in_every_length() {
        for length in 0..50 {
            for place in 0..=length {
                let text: Vec<u8> = (0..length).map(|index| u8::from(index < place)).collect();
                assert_eq!(super::first(&text, |lanes| lanes.equal(0)), place);
            }
        }
    }
}
