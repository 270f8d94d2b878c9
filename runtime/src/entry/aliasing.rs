//! Keeps a `&mut [u8]` argument from aliasing any other argument, as Rust requires.
//!
//! COBOL operands may overlap, as in `MOVE TEXT(2:) TO TEXT`, and a guest on the machine can pass any addresses.

use super::{MAX_WORDS, NativeFunction, Parameter};

const MAX_BUFFERS: usize = MAX_WORDS / 2;

#[derive(Clone, Copy)]
struct Buffer {
    /// The index of the argument word that holds the pointer. The length follows it.
    word_index: usize,
    is_writable: bool,
}

impl Buffer {
    /// A negative length counts as 0.
    #[inline(always)]
    fn get_address_and_length(self, words: [i64; MAX_WORDS]) -> (usize, usize) {
        (words[self.word_index] as usize, words[self.word_index + 1].max(0) as usize)
    }
}

/// The buffers among an entry's argument words. It is a constant, so each overlap test compiles to a few instructions.
pub(crate) struct BufferLayout([Option<Buffer>; MAX_BUFFERS]);

impl BufferLayout {
    pub const fn new(mut parameters: &[Parameter]) -> Self {
        let (mut buffers, mut buffer_count, mut word_index) = ([None; MAX_BUFFERS], 0, 0);
        while let [parameter, rest @ ..] = parameters {
            if !matches!(parameter, Parameter::Integer) {
                buffers[buffer_count] = Some(Buffer { word_index, is_writable: matches!(parameter, Parameter::Write) });
                buffer_count += 1;
                word_index += 1;
            }
            word_index += 1;
            parameters = rest;
        }
        Self(buffers)
    }

    /// Whether a writable buffer shares a byte with another buffer.
    #[inline(always)]
    pub fn has_aliasing(&self, words: [i64; MAX_WORDS]) -> bool {
        let [first, second, third] = self.0;
        are_aliased(first, second, words) || are_aliased(first, third, words) || are_aliased(second, third, words)
    }

    /// Calls `function` with a private copy of every buffer but the last writable one, then writes back the copies of
    /// the other writable buffers.
    ///
    /// # Safety
    /// `function` has this layout, and each buffer in `words` is valid for its length.
    #[cold]
    #[inline(never)]
    pub unsafe fn call_with_copies(&self, function: NativeFunction, words: [i64; MAX_WORDS]) -> i64 {
        let (mut copied, mut arguments) = (self.0, words);
        if let Some(output) = copied.iter_mut().rfind(|buffer| buffer.is_some_and(|buffer| buffer.is_writable)) {
            *output = None;
        }
        let copies = copied.map(|buffer| {
            let buffer = buffer?;
            let (address, length @ 1..) = buffer.get_address_and_length(words) else { return None };
            // SAFETY: the caller vouches for the buffer, and nothing writes to it while this slice exists.
            let mut copy = unsafe { std::slice::from_raw_parts(address as *const u8, length) }.to_vec();
            arguments[buffer.word_index] = copy.as_mut_ptr() as i64;
            Some((buffer, copy))
        });
        let [a, b, c, d, e, f] = arguments;
        // SAFETY: each copy has the length of the buffer that it replaces.
        let result = unsafe { function(a, b, c, d, e, f) };
        for (buffer, copy) in copies.iter().flatten().filter(|(buffer, _)| buffer.is_writable) {
            // SAFETY: the caller vouches for the buffer, whose length the copy has.
            unsafe { copy.as_ptr().copy_to_nonoverlapping(words[buffer.word_index] as *mut u8, copy.len()) };
        }
        result
    }
}

#[inline(always)]
fn are_aliased(left: Option<Buffer>, right: Option<Buffer>, words: [i64; MAX_WORDS]) -> bool {
    let (Some(left), Some(right)) = (left, right) else { return false };
    let ((left_address, left_length), (right_address, right_length)) =
        (left.get_address_and_length(words), right.get_address_and_length(words));
    (left.is_writable || right.is_writable)
        && (right_address.wrapping_sub(left_address) < left_length
            || left_address.wrapping_sub(right_address) < right_length)
        && left_length != 0
        && right_length != 0
}

#[cfg(test)]
mod tests {
    /// Calls an entry with `words`, in which the words at `pointer_indexes` are offsets into `memory`.
    fn call_entry(name: &str, memory: &mut [u8], mut words: [i64; 6], pointer_indexes: &[usize]) {
        let base = memory.as_mut_ptr() as i64;
        pointer_indexes.iter().for_each(|&index| words[index] += base);
        let [a, b, c, d, e, f] = words;
        // SAFETY: each test keeps its buffers inside `memory`.
        unsafe { (crate::entry(name).unwrap().native)(a, b, c, d, e, f) };
    }

    #[test]
    fn overlapping_input_is_read_as_it_was_at_the_call() {
        const LENGTH: usize = 40;
        let original: [u8; 3 * LENGTH] = std::array::from_fn(|index| index as u8 + 1);
        let source = &original[LENGTH..2 * LENGTH];
        let reversed: Vec<u8> = source.iter().rev().copied().collect();
        for target in 0..=2 * LENGTH {
            let (from, to, length) = (LENGTH as i64, target as i64, LENGTH as i64);
            for (name, words, pointer_indexes, result) in [
                ("mycc_text_move", [from, length, to, length, 0, 0], [0, 2], source),
                ("mycc_text_function", [0, from, length, to, length, 0], [1, 3], &reversed),
            ] {
                let (mut actual, mut expected) = (original, original);
                call_entry(name, &mut actual, words, &pointer_indexes);
                expected[target..][..LENGTH].copy_from_slice(result);
                assert_eq!(actual, expected, "{name} to offset {target}");
            }
        }
    }

    #[test]
    fn the_third_buffer_may_be_the_output_too() {
        let mut table: [u8; 256] = std::array::from_fn(|index| !(index as u8));
        call_entry("mycc_text_translate", &mut table, [0, 0, 0, 256, 0, 256], &[2, 4]);
        assert_eq!(table, std::array::from_fn(|index| index as u8));
    }

    #[test]
    fn both_of_two_overlapping_outputs_are_written() {
        use crate::number::Step;
        let steps = [Step::Fixed(0), Step::ToText { point: b'.', digits_only: true }].map(Step::code);
        let mut memory = [steps.as_flattened(), &42_i128.to_le_bytes(), b"........"].concat();
        call_entry("mycc_number_evaluate", &mut memory, [0, 8, 8, 16, 23, 9], &[0, 2, 4]);
        assert_eq!(memory[8..], [&9_i128.to_le_bytes()[..], b"00000042"].concat());
    }
}
