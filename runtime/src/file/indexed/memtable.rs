//! Encoded entries in an append-only arena. They are put in key order only when a scan needs that.

use std::collections::{BTreeMap, btree_map};
use std::ops::{Bound, Range};

use super::entry::{Entry, Seek, compare_keys, get_head};
use super::hash_index::{prefetch, request_huge_pages};
use crate::signals;

const HEAD_LENGTH: usize = 16;
/// How many entries ahead of a cursor the arena is prefetched.
const PREFETCH_DISTANCE: usize = 4;
const MAX_PREFETCH_LINE_COUNT: usize = 8;

/// An entry's head and offset. Packed, since sorting time goes with its size.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Slot {
    head: u128,
    offset: u32,
}

/// Orders as its bytes do, mostly without looking past `head`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct OwnedKey {
    head: u128,
    tail: Box<[u8]>,
    length: usize,
}

impl OwnedKey {
    #[inline]
    fn new(key: &[u8]) -> Self {
        Self { head: get_head(key), tail: key.get(HEAD_LENGTH..).map(Box::from).unwrap_or_default(), length: key.len() }
    }
}

#[derive(Default)]
pub struct Memtable {
    arena: Vec<u8>,
    /// How many cache lines the longest entry spans, up to a limit.
    line_count: usize,
    /// The entries that were written after `sorted` and `recent` were brought up to date.
    unordered: Vec<Slot>,
    /// The newest entry of each key as of the last sort.
    sorted: Vec<Slot>,
    /// The newest entry of each key that has been ordered since.
    recent: BTreeMap<OwnedKey, u32>,
}

impl Memtable {
    pub fn as_bytes(&self) -> &[u8] {
        &self.arena
    }

    pub fn count_sorted(&self) -> usize {
        self.sorted.len()
    }

    #[cold]
    pub fn reserve(&mut self, length: usize) {
        // A signal handler may read the arena, so it must not see it move.
        let _critical = signals::enter_critical_section();
        self.arena.reserve(length);
        request_huge_pages(self.arena.as_ptr(), self.arena.capacity());
    }

    /// Like [`Self::push`], while every entry has a greater key than those before it.
    #[inline]
    pub fn push_in_order(&mut self, entry: Entry) -> u32 {
        let offset = self.push(entry);
        self.sorted.append(&mut self.unordered);
        offset
    }

    /// Returns the entry's offset.
    #[inline]
    pub fn push(&mut self, entry: Entry) -> u32 {
        let offset = self.arena.len();
        if self.arena.capacity() - offset < entry.encoded_length() {
            self.reserve(entry.encoded_length().max(4096));
        }
        entry.encode(&mut self.arena);
        self.line_count = self.line_count.max(entry.encoded_length() / 64 + 2).min(MAX_PREFETCH_LINE_COUNT);
        // Otherwise each store to the arena would wait for its cache line.
        prefetch(self.arena.as_ptr().wrapping_add(offset + 1024), entry.encoded_length().min(512).div_ceil(64));
        self.unordered.push(Slot { head: get_head(entry.key), offset: offset as u32 });
        offset as u32
    }

    #[inline]
    pub fn get_entry(&self, offset: u32) -> Entry<'_> {
        Entry::decode(&self.arena[offset as usize..])
    }

    /// Starts loading an entry, so that its cache misses overlap.
    #[inline]
    pub fn prefetch_entry(&self, offset: u32) {
        prefetch(self.arena.as_ptr().wrapping_add(offset as usize), self.line_count);
    }

    /// Keeps the allocations.
    pub fn clear(&mut self) {
        self.arena.clear();
        self.sorted.clear();
        self.recent.clear();
        self.unordered.clear();
    }

    /// Makes [`Self::open_cursors`] cover every entry.
    #[inline]
    pub fn order(&mut self) {
        if self.unordered.len() * 4 > self.sorted.len() + self.recent.len() {
            return self.sort();
        }
        for Slot { offset, .. } in self.unordered.drain(..) {
            self.recent.insert(OwnedKey::new(Entry::decode(&self.arena[offset as usize..]).key), offset);
        }
    }

    fn sort(&mut self) {
        let get_key = |slot: &Slot| Entry::decode(&self.arena[slot.offset as usize..]).key;
        let recent = std::mem::take(&mut self.recent).into_iter().map(|(key, offset)| Slot { head: key.head, offset });
        self.sorted.extend(recent.chain(self.unordered.drain(..)));
        self.sorted.sort_unstable_by_key(|slot| slot.head);
        for ties in self.sorted.chunk_by_mut(|a, b| a.head == b.head).filter(|ties| ties.len() > 1) {
            ties.sort_unstable_by(|a, b| compare_keys(get_key(a), get_key(b)).then(b.offset.cmp(&a.offset)));
        }
        self.sorted.dedup_by(|older, newer| older.head == newer.head && get_key(older) == get_key(newer));
    }

    /// Cursors over the ordered entries, the newer first.
    pub fn open_cursors(&self, seek: Seek) -> impl Iterator<Item = MemtableCursor<'_>> + use<'_> {
        let recent = (!self.recent.is_empty()).then(|| {
            let bound = seek.to_bound().map(OwnedKey::new);
            let bounds = if seek.is_forward { (bound, Bound::Unbounded) } else { (Bound::Unbounded, bound) };
            Offsets::Recent(self.recent.range(bounds))
        });
        let sorted = (!self.sorted.is_empty()).then(|| {
            let head = get_head(seek.key);
            let is_below = |slot: &Slot| {
                let slot_head = slot.head;
                slot_head < head || slot_head == head && seek.is_above(self.get_entry(slot.offset).key)
            };
            let index = self.sorted.partition_point(is_below);
            Offsets::Sorted(if seek.is_forward { index..self.sorted.len() } else { 0..index })
        });
        let is_forward = seek.is_forward;
        [recent, sorted].into_iter().flatten().map(move |offsets| MemtableCursor { table: self, offsets, is_forward })
    }
}

enum Offsets<'a> {
    Sorted(Range<usize>),
    Recent(btree_map::Range<'a, OwnedKey, u32>),
}

pub struct MemtableCursor<'a> {
    table: &'a Memtable,
    offsets: Offsets<'a>,
    is_forward: bool,
}

impl<'a> Iterator for MemtableCursor<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        let sorted = &self.table.sorted;
        let offset = match &mut self.offsets {
            Offsets::Recent(range) => *if self.is_forward { range.next() } else { range.next_back() }?.1,
            Offsets::Sorted(range) => {
                let index = if self.is_forward { range.next() } else { range.next_back() }?;
                if let Some(ahead) = sorted.get(index + PREFETCH_DISTANCE).filter(|_| self.is_forward) {
                    self.table.prefetch_entry(ahead.offset);
                }
                sorted[index].offset
            }
        };
        Some(self.table.get_entry(offset))
    }
}
