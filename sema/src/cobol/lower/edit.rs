//! Numeric editing, in line.
//!
//! What an edited item shows depends only on the sign, on how many leading zeros the value has, and on its digits.
//! So the compiler edits one sample for each sign and count, with zeros for the digits, and the generated code adds
//! the real digits to the right sample.

use mycc_ir::BinaryOp::{Add, And, LShr, Mul, Shl};
use mycc_ir::{Condition, Type, UnaryOp, Value};
use mycc_runtime::number::{EditPicture, POWERS};

use super::Lowering;
use super::codec::{INLINE_DIGITS, pieces};
use super::number::Number;

const INLINE_SIZE: usize = 32;

impl Lowering<'_, '_> {
    /// The number fits the picture.
    pub(super) fn edit(&mut self, address: Value, picture: &EditPicture, number: Number) {
        if let Some(value) = number.known() {
            return self.store_constant(address, &picture.edit(value));
        }
        if picture.digits > INLINE_DIGITS.into() || picture.size > INLINE_SIZE || !self.frame.repeats {
            let ([low, high], [program, length], size) =
                (self.halves(number), self.buffer(&picture.bytes), self.size(picture.size));
            self.runtime("number_edit", &[low, high, program, length, address, size]);
            return;
        }
        // Digits that the value cannot reach are left to the samples.
        let offsets: Vec<usize> = picture.digit_offsets().take(number.reach().ilog10() as usize + 1).collect();
        let (negative, magnitude) = (self.is_negative(number), self.magnitude(number));
        let mut rest = self.as_type(magnitude, Type::I64);
        let mut groups = Vec::new();
        for (index, places) in offsets.chunks(8).enumerate() {
            let (high, low) = self.split_digits(rest, places.len(), offsets.len() - 8 * index);
            groups.push((self.spread_digits(low, places.len(), false), places));
            rest = high;
        }
        let sample = self.sample(picture, &offsets, &groups, negative);
        for (start, ty) in pieces(picture.size) {
            let end = start + ty.bytes() as usize;
            let mut word = self.load_word(sample, start, end - start, false);
            for &(digits, places) in &groups {
                // Each digit with its byte in `digits`, and its byte in this word.
                let moves: Vec<(usize, usize)> = places
                    .iter()
                    .rev()
                    .enumerate()
                    .filter(|(_, place)| (start..end).contains(place))
                    .map(|(from, place)| (from, place - start))
                    .collect();
                for run in moves.chunk_by(|a, b| b.1 == a.1 + 1) {
                    let mask = (u64::MAX >> (64 - 8 * run.len())) as i64;
                    let placed =
                        self.chain(digits, &[(LShr, 8 * run[0].0 as i64), (And, mask), (Shl, 8 * run[0].1 as i64)]);
                    word = self.code.add(word, placed);
                }
            }
            self.store_word(address, start, end - start, false, word);
        }
    }

    /// The address of the sample that suits the value.
    fn sample(
        &mut self,
        picture: &EditPicture,
        offsets: &[usize],
        groups: &[(Value, &[usize])],
        negative: Value,
    ) -> Value {
        let count = offsets.len();
        let edited = |sign: i128, zeros: usize| {
            let Some(place) = (count - zeros).checked_sub(1) else { return picture.edit(0) };
            let mut bytes = picture.edit(sign * POWERS[place]);
            bytes[offsets[place]] = b'0';
            bytes
        };
        let signs: &[i128] = if self.known(negative) == Some(0) { &[1] } else { &[1, -1] };
        let samples: Vec<Vec<u8>> = signs
            .iter()
            .flat_map(|&sign| (0..=count).map(move |zeros| (sign, zeros)))
            .map(|(sign, zeros)| edited(sign, zeros))
            .collect();
        if samples.iter().all(|sample| *sample == samples[0]) {
            return self.constant(&samples[0]);
        }
        let (mut zeros, mut higher) = (self.size(count), count);
        for &(digits, places) in groups {
            higher -= places.len();
            let (any, bits) = (self.is(Condition::Ne, digits, 0), self.code.unary(UnaryOp::Ctz, digits));
            let here = self.chain(bits, &[(LShr, 3), (Add, higher as i64)]);
            zeros = self.code.select(any, here, zeros);
        }
        let negative = self.code.resize(negative, Type::I64, false);
        let half = self.imm(Mul, negative, count as i64 + 1);
        let index = self.plus(zeros, half);
        let (table, offset) = (self.constant(&samples.concat()), self.imm(Mul, index, picture.size as i64));
        self.plus(table, offset)
    }
}
