//! INSPECT, the delimiters of UNSTRING, and SUBSTITUTE.
//!
//! Their operands arrive as one list. Each has a header of two `u32`s, its length and the room it takes, so that
//! generated code can fill in those that vary. An operand that is absent is empty.

use std::ops::Range;

use crate::text;

pub const OPERAND_HEADER: usize = 8;

crate::coded! {
    Matching { All, Leading, Trailing, First, Characters }
}

struct Operands<'a>(&'a [u8]);

impl<'a> Iterator for Operands<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let (header, rest) = self.0.split_first_chunk::<OPERAND_HEADER>()?;
        let header = u64::from_le_bytes(*header);
        let (room, rest) = rest.split_at_checked((header >> 32) as usize)?;
        self.0 = rest;
        room.get(..header as u32 as usize)
    }
}

/// Five operands: the [`Matching`] as one byte, the pattern, the replacement, and the BEFORE and AFTER delimiters.
struct Clause<'a> {
    matching: Matching,
    pattern: &'a [u8],
    replacement: &'a [u8],
    /// Where it can still match.
    range: Range<usize>,
}

impl<'a> Clause<'a> {
    #[inline]
    fn read(operands: &mut Operands<'a>, text: &[u8]) -> Option<Self> {
        let matching = Matching::from_code((*operands.next()?.first()?).into());
        let (pattern, replacement, before, after) =
            (operands.next()?, operands.next()?, operands.next()?, operands.next()?);
        let mut start = if after.is_empty() { 0 } else { (text::find(text, after) + after.len()).min(text.len()) };
        let end = start + text::find(&text[start..], before);
        if matching == Matching::Trailing {
            let repeats = text[start..end].rchunks(pattern.len().max(1)).take_while(|&chunk| chunk == pattern).count();
            start = end - repeats * pattern.len();
        }
        Some(Self { matching, pattern, replacement, range: start..end })
    }

    fn length(&self) -> usize {
        self.pattern.len().max(1)
    }

    #[inline]
    fn matches(&self, text: &[u8], at: usize) -> bool {
        let placed = if self.matching == Matching::Leading { at == self.range.start } else { at >= self.range.start };
        placed && at + self.length() <= self.range.end && self.pattern.iter().zip(&text[at..]).all(|(a, b)| a == b)
    }

    fn consume(&mut self, at: usize) {
        self.range.start = if self.matching == Matching::First { usize::MAX } else { at + self.length() };
    }
}

/// One pass from left to right; at each position the first clause that matches wins.
#[inline]
fn each_match<Text: AsRef<[u8]>>(
    mut text: Text,
    operands: &[u8],
    mut found: impl FnMut(&mut Text, usize, &Clause, usize),
) {
    let mut operands = Operands(operands);
    let Some(mut clause) = Clause::read(&mut operands, text.as_ref()) else { return };
    if operands.0.is_empty() {
        while clause.range.start < clause.range.end {
            let mut at = clause.range.start;
            if matches!(clause.matching, Matching::All | Matching::First) {
                at += text::find(&text.as_ref()[clause.range.clone()], clause.pattern);
            }
            if !clause.matches(text.as_ref(), at) {
                return;
            }
            found(&mut text, 0, &clause, at);
            clause.consume(at);
        }
        return;
    }
    let mut clauses = vec![clause];
    clauses.extend(std::iter::from_fn(|| Clause::read(&mut operands, text.as_ref())));
    // With few patterns, go straight to the next place where one could start.
    let firsts = clauses.iter().try_fold(0, |bytes, clause| Some(bytes << 8 | i64::from(*clause.pattern.first()?)));
    let firsts = firsts.filter(|_| clauses.len() <= 4).map(|bytes| bytes | bytes << (8 * clauses.len()));
    let mut at = 0;
    while at < text.as_ref().len() {
        at += firsts.map_or(0, |bytes| text::find_any(&text.as_ref()[at..], bytes));
        match clauses.iter_mut().enumerate().find(|(_, clause)| clause.matches(text.as_ref(), at)) {
            Some((index, clause)) => {
                found(&mut text, index, clause, at);
                clause.consume(at);
                at += clause.length();
            }
            None => at += 1,
        }
    }
}

/// Writes each clause's count to `counts`, as a `u64`.
pub fn tally(text: &[u8], operands: &[u8], counts: &mut [u8]) {
    counts.fill(0);
    let counts = counts.as_chunks_mut().0;
    each_match(text, operands, |_, clause, _, _| {
        counts[clause] = (u64::from_le_bytes(counts[clause]) + 1).to_le_bytes()
    });
}

/// A replacement shorter than its pattern is a figurative constant, and repeats.
pub fn replace(text: &mut [u8], operands: &[u8]) {
    each_match(text, operands, |text, _, clause, at| {
        text[at..at + clause.length()]
            .iter_mut()
            .zip(clause.replacement.iter().cycle())
            .for_each(|(old, &new)| *old = new);
    });
}

/// CONVERTING, given as one clause.
pub fn convert(text: &mut [u8], operands: &[u8]) {
    let Some(clause) = Clause::read(&mut Operands(operands), text) else { return };
    text::translate(&[], &mut text[clause.range], &conversion(clause.pattern, clause.replacement));
}

/// The table that CONVERTING `from` TO `to` applies. The first mention of a character counts.
pub fn conversion(from: &[u8], to: &[u8]) -> [u8; 256] {
    let mut table = std::array::from_fn(|byte| byte as u8);
    for (index, &old) in from.iter().enumerate().rev().filter(|_| !to.is_empty()) {
        table[usize::from(old)] = to[if index < to.len() { index } else { index % to.len() }];
    }
    table
}

/// Finds the first of UNSTRING's delimiters, each of which starts with a byte that says whether ALL precedes it.
///
/// Returns the length of the field in bits 0 to 27, where the next one starts in bits 28 to 55, and above them which
/// delimiter was found, counted from 1.
pub fn delimit(text: &[u8], operands: &[u8]) -> i64 {
    let (mut field, mut next, mut which) = (text.len(), text.len(), 0);
    for (index, operand) in Operands(operands).enumerate() {
        let [all, ref delimiter @ ..] = *operand else { continue };
        let searched = &text[..text.len().min(field + delimiter.len().saturating_sub(1))];
        let at = text::find(searched, delimiter);
        if at < searched.len() {
            let repeats = match *delimiter {
                _ if all == 0 => 1,
                [byte] => text::leading(&text[at..], byte.into()),
                _ => text[at..].chunks(delimiter.len()).take_while(|&chunk| chunk == delimiter).count(),
            };
            (field, next, which) = (at, at + repeats * delimiter.len(), index + 1);
        }
    }
    (field | next << 28 | which << 56) as i64
}

/// The operands are pairs of old and new text. Returns the length of the result.
pub fn substitute(mut text: &[u8], operands: &[u8], out: &mut [u8]) -> usize {
    let operands: Vec<&[u8]> = Operands(operands).collect();
    let mut length = 0;
    while !text.is_empty() {
        let pair = operands.as_chunks().0.iter().find(|[old, _]| !old.is_empty() && text.starts_with(old));
        let [old, new] = pair.copied().unwrap_or([&text[..1]; 2]);
        length += text::put(new, &mut out[length..]);
        text = &text[old.len()..];
    }
    length
}
