//! The ordered map of an indexed file as a program sees it: the changes, over the entries of the last checkpoint.

use std::collections::BTreeMap;
use std::io;
use std::ops::{Bound, Range};
use std::path::Path;

use super::base::Base;
use super::changes::Changes;
use super::entry::{Entry, Seek, compare_keys};
use super::hash_index::hash_key;
use crate::file::status::Result;

/// A scan remembers a stretch of tombstones once it has stepped over this many.
const MIN_GAP_LENGTH: usize = if cfg!(test) { 2 } else { 32 };

pub struct Map {
    pub base: Base,
    pub changes: Changes,
    /// From start to end, ranges of keys that have only tombstones. Without them, a file that is used as a queue would
    /// take quadratic time.
    gaps: BTreeMap<Vec<u8>, Vec<u8>>,
    /// Above every serial number that is or was in use.
    pub next_serial: u64,
}

fn get_successor(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}

impl Map {
    pub fn new(base: Base, directory: &Path) -> Self {
        Self { base, changes: Changes::new(directory), gaps: BTreeMap::new(), next_serial: 0 }
    }

    #[inline]
    pub fn put(&mut self, entry: Entry) {
        self.changes.put(entry);
        if let Some((_, serial)) = entry.split_serial() {
            self.next_serial = self.next_serial.max(serial.saturating_add(1));
        }
        if entry.value.is_some()
            && let Some(Range { start, end }) = find_gap(&self.gaps, entry.key)
        {
            self.gaps.insert(start, entry.key.to_vec());
            self.gaps.entry(get_successor(entry.key)).or_insert(end);
        }
    }

    /// For an entry that is not part of a statement.
    pub fn replay(&mut self, entry: Entry) -> io::Result<()> {
        self.changes.reserve().map(|()| self.put(entry))
    }

    /// Passes on the value of `key`, which has no serial number.
    #[inline]
    pub fn get<T>(&mut self, key: &[u8], mut take: impl FnMut(&[u8]) -> T) -> Result<Option<T>> {
        let hash = hash_key(key);
        self.base.prefetch(hash);
        match self.changes.get(key, hash, |entry| entry.value.map(&mut take))? {
            Some(changed) => Ok(changed),
            None => self.base.get(key, hash, take),
        }
    }

    /// Whether any key is `prefix` and a serial number.
    #[inline]
    pub fn has_group(&mut self, prefix: &[u8]) -> Result<bool> {
        let (seek, mut is_found) = (Seek::at_or_after(prefix), false);
        let mut visit = |key: &[u8], _: &[u8]| {
            is_found = key.starts_with(prefix);
            false
        };
        match self.changes.get_group(prefix) {
            Some(true) => return Ok(true),
            Some(false) => self.scan(seek, visit)?,
            None => self.base.scan(seek, |key, value| Ok(visit(key, value)))?,
        }
        Ok(is_found)
    }

    /// The nearest key, if it starts with `prefix`.
    pub fn find_key(&mut self, seek: Seek, prefix: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut found = None;
        self.scan(seek, |key, _| {
            found = key.starts_with(prefix).then(|| key.to_vec());
            false
        })?;
        Ok(found)
    }

    /// Visits entries, nearest first, until `visit` returns false.
    pub fn scan(&mut self, seek: Seek, mut visit: impl FnMut(&[u8], &[u8]) -> bool) -> Result<()> {
        // The stretch of tombstones that the scan is in, and the key from which it resumes after a known gap.
        let (mut stretch, mut tombstone_count, mut resume_key) = (None::<Range<Vec<u8>>>, 0, None::<Vec<u8>>);
        loop {
            let key = resume_key.take();
            let seek = key.as_deref().map_or(seek, if seek.is_forward { Seek::at_or_after } else { Seek::before });
            scan_layers(&mut self.changes, &mut self.base, seek, |entry| {
                if let Some(value) = entry.value {
                    record_gap(&mut self.gaps, stretch.take(), std::mem::take(&mut tombstone_count));
                    return visit(entry.key, value);
                }
                let known = find_gap(&self.gaps, entry.key);
                tombstone_count += if known.is_some() { MIN_GAP_LENGTH } else { 1 };
                resume_key = known.as_ref().map(|gap| if seek.is_forward { &gap.end } else { &gap.start }).cloned();
                let step = known.unwrap_or_else(|| entry.key.to_vec()..get_successor(entry.key));
                stretch = Some(match stretch.take() {
                    Some(stretch) => stretch.start.min(step.start)..stretch.end.max(step.end),
                    None => step,
                });
                resume_key.is_none()
            })?;
            if resume_key.is_none() {
                record_gap(&mut self.gaps, stretch, tombstone_count);
                return Ok(());
            }
        }
    }
}

#[inline]
fn find_gap(gaps: &BTreeMap<Vec<u8>, Vec<u8>>, key: &[u8]) -> Option<Range<Vec<u8>>> {
    let (start, end) = gaps.range::<[u8], _>((Bound::Unbounded, Bound::Included(key))).next_back()?;
    (key < end).then(|| start.clone()..end.clone())
}

#[inline]
fn record_gap(gaps: &mut BTreeMap<Vec<u8>, Vec<u8>>, stretch: Option<Range<Vec<u8>>>, tombstone_count: usize) {
    if let Some(mut gap) = stretch.filter(|_| tombstone_count >= MIN_GAP_LENGTH) {
        // Gaps must not overlap, or an insertion would end only one of them.
        gap.start = find_gap(gaps, &gap.start).map_or(gap.start, |earlier| earlier.start);
        let end = gaps.extract_if(gap.clone(), |_, _| true).map(|(_, end)| end).fold(gap.end, Vec::max);
        gaps.insert(gap.start, end);
    }
}

/// Visits the newest entry of each key, tombstones included, until `visit` returns false.
#[inline]
fn scan_layers(changes: &mut Changes, base: &mut Base, seek: Seek, mut visit: impl FnMut(Entry) -> bool) -> Result<()> {
    let (mut cursor, mut continues) = (changes.open_cursor(seek)?, true);
    base.scan(seek, |key, value| {
        let mut is_replaced = false;
        while continues && let Some(entry) = cursor.peek() {
            let order = compare_keys(entry.key, key);
            if if seek.is_forward { order.is_gt() } else { order.is_lt() } {
                break;
            }
            (is_replaced, continues) = (order.is_eq(), visit(entry));
            cursor.advance()?;
        }
        continues = continues && (is_replaced || visit(Entry::new(key, Some(value))));
        Ok(continues)
    })?;
    while continues && let Some(entry) = cursor.peek() {
        continues = visit(entry);
        cursor.advance()?;
    }
    Ok(())
}
