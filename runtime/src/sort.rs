//! SORT and MERGE. Each record's keys are turned into bytes that compare the way the keys do, so the sort itself
//! knows nothing of COBOL. It is always stable, which also makes it a merge.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use crate::number::{Encoding, Format};
use crate::text;

/// The memory for records and their index, past which sorted runs go to temporary files.
pub(crate) const DEFAULT_BUDGET: usize = 256 << 20;
const RUN_BUFFER: usize = 256 << 10;
/// With this many runs, they are merged into one, so that open files and buffers stay bounded.
const MAX_RUNS: usize = 200;
/// The bytes of a key that the index holds, beside four for the record's offset.
const PREFIX: usize = 12;

#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub offset: usize,
    pub size: usize,
    pub descending: bool,
    pub format: Option<Format>,
}

#[derive(Clone, Debug)]
pub struct Keys {
    pub keys: Vec<Key>,
    /// The weight of each character, or nothing for the native order.
    pub collation: Vec<u8>,
}

impl Keys {
    pub fn to_bytes(&self) -> Vec<u8> {
        let words = |key: &Key| {
            [key.offset as i64, key.size as i64, key.descending.into(), key.format.map_or(-1, Format::code)]
        };
        let words = [self.keys.len() as i64].into_iter().chain(self.keys.iter().flat_map(words));
        words.flat_map(i64::to_le_bytes).chain(self.collation.iter().copied()).collect()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        let mut words = bytes.as_chunks().0.iter().map(|&word| i64::from_le_bytes(word));
        let mut next = || words.next().unwrap_or(0);
        let keys: Vec<Key> = (0..next().min(bytes.len() as i64 / 32))
            .map(|_| Key {
                offset: next() as usize,
                size: next() as u32 as usize,
                descending: next() != 0,
                format: Some(next()).filter(|&code| code >= 0).map(Format::from_code),
            })
            .collect();
        Self { collation: bytes[8 + 32 * keys.len()..].to_vec(), keys }
    }

    fn length(&self) -> usize {
        self.keys.iter().map(Key::length).sum()
    }

    fn normalise(&self, record: &[u8], out: &mut Vec<u8>) {
        for key in &self.keys {
            let (start, length) = (out.len(), key.length());
            match (record.get(key.offset..key.offset + key.size), key.format) {
                (Some(bytes), Some(format)) if format.encoding == Encoding::Float => {
                    let bits = (f64::from_bits(format.decode(bytes) as u64) + 0.0).to_bits();
                    out.extend((if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }).to_be_bytes());
                }
                (Some(bytes), Some(format)) => {
                    out.extend_from_slice(&format.decode(bytes).to_be_bytes()[16 - length..]);
                    out[start] ^= if format.signed { 0x80 } else { 0 };
                }
                (Some(bytes), None) => out.extend_from_slice(bytes),
                (None, _) => {
                    out.extend_from_slice(record.get(key.offset..).unwrap_or_default());
                    out.resize(start + length, b' ');
                }
            }
            if key.format.is_none() {
                text::translate(&[], &mut out[start..], &self.collation);
            }
            if key.descending {
                out[start..].iter_mut().for_each(|byte| *byte = !*byte);
            }
        }
    }
}

impl Key {
    fn length(&self) -> usize {
        match self.format {
            Some(format) if format.encoding == Encoding::Float => 8,
            // A digit takes under 10/3 bits; two more are for the sign and for nibbles above 9.
            Some(format) if format.is_decimal() => (usize::from(format.digits) * 10 / 3 + 2).div_ceil(8).min(16),
            _ => self.size,
        }
    }
}

/// A run's next key and record, with the run's number between them to keep ties in order.
type Head = (Vec<u8>, usize, Vec<u8>);

/// In memory and in runs alike, an entry is the normalised key, the record's length as a `u32`, and the record.
pub(crate) struct Sorter {
    keys: Keys,
    key_length: usize,
    budget: usize,
    entries: Vec<u8>,
    /// A key's prefix above the entry's offset, which is also its place in the input.
    index: Vec<u128>,
    runs: Vec<BufReader<File>>,
    heads: BinaryHeap<Reverse<Head>>,
    /// How many records have been returned, once that has begun.
    returned: Option<usize>,
}

impl Sorter {
    pub fn new(keys: Keys, budget: usize) -> Self {
        let (entries, index, runs, heads) = Default::default();
        Self {
            key_length: keys.length(),
            keys,
            budget: budget.min(2 << 30),
            entries,
            index,
            runs,
            heads,
            returned: None,
        }
    }

    pub fn is_returning(&self) -> bool {
        self.returned.is_some()
    }

    pub fn release(&mut self, record: &[u8]) -> io::Result<()> {
        if self.entries.len() + size_of_val(&self.index[..]) > self.budget {
            self.spill()?;
        }
        let (offset, mut prefix) = (self.entries.len(), [0; 16]);
        self.keys.normalise(record, &mut self.entries);
        text::put(&self.entries[offset..], &mut prefix[..PREFIX]);
        self.index.push(u128::from_be_bytes(prefix) | offset as u128);
        self.entries.extend_from_slice(&(record.len() as u32).to_le_bytes());
        self.entries.extend_from_slice(record);
        Ok(())
    }

    /// Sorts by the first twelve bytes of the keys, then each group of equals by the next twelve, and so on.
    fn sort(&mut self) {
        let mut groups = vec![(0..self.index.len(), 0)];
        while let Some((range, depth)) = groups.pop() {
            let (mut start, next) = (range.start, depth + PREFIX);
            let group = &mut self.index[range];
            group.sort_unstable();
            for equals in group.chunk_by_mut(|a, b| a >> 32 == b >> 32).take_while(|_| next < self.key_length) {
                if equals.len() > 1 {
                    for item in equals.iter_mut() {
                        let (offset, mut prefix) = (*item as u32 as usize, [0; 16]);
                        text::put(&self.entries[offset + next..offset + self.key_length], &mut prefix[..PREFIX]);
                        *item = u128::from_be_bytes(prefix) | offset as u128;
                    }
                    groups.push((start..start + equals.len(), next));
                }
                start += equals.len();
            }
        }
    }

    fn entry(&self, place: usize) -> Option<&[u8]> {
        #[cfg(target_arch = "x86_64")]
        if let Some(&later) = self.index.get(place + 8) {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            let later = self.entries.as_ptr().wrapping_add(later as u32 as usize + self.key_length);
            for line in [0, 64] {
                // SAFETY: a prefetch reads nothing, and SSE is part of x86-64.
                unsafe { _mm_prefetch::<_MM_HINT_T0>(later.wrapping_add(line).cast()) };
            }
        }
        let entry = &self.entries[*self.index.get(place)? as u32 as usize..];
        let length = u32::from_le_bytes(*entry[self.key_length..].first_chunk()?);
        Some(&entry[..self.key_length + 4 + length as usize])
    }

    fn spill(&mut self) -> io::Result<()> {
        self.sort();
        let mut run = BufWriter::with_capacity(RUN_BUFFER, tempfile::tempfile()?);
        (0..).map_while(|place| self.entry(place)).try_for_each(|entry| run.write_all(entry))?;
        self.entries.clear();
        self.index.clear();
        self.add_run(run)?;
        if self.runs.len() == MAX_RUNS {
            let mut merged = BufWriter::with_capacity(RUN_BUFFER, tempfile::tempfile()?);
            let mut write = |key: &[u8], record: &[u8]| {
                [key, &(record.len() as u32).to_le_bytes(), record].iter().try_for_each(|part| merged.write_all(part))
            };
            while self.take_least(&mut write)?.transpose()?.is_some() {}
            self.runs.clear();
            self.add_run(merged)?;
        }
        Ok(())
    }

    fn add_run(&mut self, run: BufWriter<File>) -> io::Result<()> {
        let mut run = BufReader::with_capacity(RUN_BUFFER, run.into_inner()?);
        run.rewind()?;
        let (mut key, mut record) = (vec![0; self.key_length], Vec::new());
        if read_entry(&mut run, &mut key, &mut record)? {
            self.heads.push(Reverse((key, self.runs.len(), record)));
        }
        self.runs.push(run);
        Ok(())
    }

    fn take_least<T>(&mut self, take: impl FnOnce(&[u8], &[u8]) -> T) -> io::Result<Option<T>> {
        let Some(mut head) = self.heads.peek_mut() else { return Ok(None) };
        let Reverse((key, run, record)) = &mut *head;
        let taken = take(key, record);
        if !read_entry(&mut self.runs[*run], key, record)? {
            PeekMut::pop(head);
        }
        Ok(Some(taken))
    }

    /// Copies the next record to `out` and returns its length.
    pub fn next(&mut self, out: &mut [u8]) -> io::Result<Option<usize>> {
        match self.returned {
            None if self.runs.is_empty() => self.sort(),
            None => {
                self.spill()?;
                (self.entries, self.index) = Default::default();
            }
            Some(_) => {}
        }
        let place = self.returned.unwrap_or(0);
        self.returned = Some(place + 1);
        if self.runs.is_empty() {
            return Ok(self.entry(place).map(|entry| text::put(&entry[self.key_length + 4..], out)));
        }
        self.take_least(|_, record| text::put(record, out))
    }
}

fn read_entry(run: &mut BufReader<File>, key: &mut [u8], record: &mut Vec<u8>) -> io::Result<bool> {
    if run.fill_buf()?.is_empty() {
        return Ok(false);
    }
    let mut length = [0; 4];
    run.read_exact(key)?;
    run.read_exact(&mut length)?;
    record.resize(u32::from_le_bytes(length) as usize, 0);
    run.read_exact(record).map(|()| true)
}

/// SORT of a table whose elements have `size` bytes.
pub(crate) fn table(elements: &mut [u8], size: i64, keys: &[u8]) {
    let (keys, size, mut normalised) = (Keys::from_bytes(keys), size.max(1) as usize, Vec::new());
    let (original, length) = (elements.to_vec(), keys.length());
    original.chunks(size).for_each(|element| keys.normalise(element, &mut normalised));
    let mut order: Vec<u32> = (0..(original.len() / size) as u32).collect();
    order.sort_by_key(|&index| &normalised[index as usize * length..][..length]);
    for (element, index) in elements.chunks_mut(size).zip(order) {
        element.copy_from_slice(&original[index as usize * size..][..size]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilling_gives_the_order_of_a_stable_sort() {
        let mut random = fastrand::Rng::with_seed(7);
        let records: Vec<Vec<u8>> = (0..6000u32)
            .map(|number| (0..14).map(|_| random.u8(b'a'..=b'b')).chain(number.to_be_bytes()).collect())
            .collect();
        let mut expected = records.clone();
        expected.sort_by(|a, b| b[..14].cmp(&a[..14]));
        for budget in [500, 20_000, DEFAULT_BUDGET] {
            let keys = vec![Key { offset: 0, size: 14, descending: true, format: None }];
            let mut sorter = Sorter::new(Keys { keys, collation: Vec::new() }, budget);
            records.iter().for_each(|record| sorter.release(record).unwrap());
            let mut out = [0; 18];
            let sorted: Vec<_> = std::iter::from_fn(|| sorter.next(&mut out).unwrap().map(|_| out.to_vec())).collect();
            assert!(sorted == expected, "with a budget of {budget}");
        }
    }
}
