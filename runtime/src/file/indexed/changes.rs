//! The changes that the B-tree does not have yet: a memtable, and sorted runs when that overflows.
//!
//! They reach the tree together and in key order, which is many times faster than one by one. Hash indices in memory
//! answer the two questions that every WRITE asks without touching the runs.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{Ordering, compiler_fence};

use rustc_hash::FxHashMap;

use super::entry::{Entry, Seek};
use super::hash_index::{HashIndex, hash_key};
use super::memtable::Memtable;
use super::merge::Merge;
use super::runs::Runs;
use crate::signals;

const MEMTABLE_LIMIT: usize = if cfg!(test) { 2 << 10 } else { 24 << 20 };
const OFFSET_BITS: u32 = 26;
/// A location has room for the index of this many runs, and for that of the memtable.
const MAX_RUN_COUNT: usize = (1 << (u32::BITS - OFFSET_BITS)) - 1;
/// About how many bytes can be merged in the time of one search of a run.
const BYTES_PER_SEEK: u64 = if cfg!(test) { 16 } else { 2 << 10 };

/// An alternate key's value if it fits, and else a 120-bit hash of it.
type GroupId = [u8; 15];

fn get_group_id(prefix: &[u8]) -> GroupId {
    let mut id = GroupId::default();
    match id.get_mut(..prefix.len()) {
        Some(start) => start.copy_from_slice(prefix),
        None => id.copy_from_slice(&xxhash_rust::xxh3::xxh3_128(prefix).to_le_bytes()[1..]),
    }
    id
}

pub struct Changes {
    directory: PathBuf,
    memtable: Memtable,
    runs: Option<Runs>,
    /// By the hash of a key without a serial number, where the newest entry with that hash is: the index of a run, and
    /// an offset if that run is still the memtable.
    locations: HashIndex,
    /// The offsets of the memtable's entries that `locations` cannot give.
    displaced: FxHashMap<Box<[u8]>, u32>,
    /// For each value of an alternate key with duplicates, whether its last change was an insertion.
    groups: FxHashMap<GroupId, bool>,
    /// The searches of runs that a single run would have saved.
    extra_seek_count: u64,
    /// How much of the memtable whole statements wrote, and how much of it the log has.
    complete_length: usize,
    logged_length: usize,
    are_runs_logged: bool,
}

impl Changes {
    pub fn new(directory: &Path) -> Self {
        Self {
            directory: directory.to_owned(),
            memtable: Memtable::default(),
            runs: None,
            locations: HashIndex::default(),
            displaced: FxHashMap::default(),
            groups: FxHashMap::default(),
            extra_seek_count: 0,
            complete_length: 0,
            logged_length: 0,
            are_runs_logged: true,
        }
    }

    fn count_runs(&self) -> usize {
        self.runs.as_ref().map_or(0, |runs| runs.list.len())
    }

    fn get_runs_length(&self) -> u64 {
        self.runs.as_ref().map_or(0, |runs| runs.length)
    }

    /// About how many different keys, apart from those with serial numbers, have changed.
    pub fn count_keys(&self) -> u64 {
        self.locations.len() as u64
    }

    pub fn get_length(&self) -> u64 {
        self.get_runs_length() + self.memtable.as_bytes().len() as u64
    }

    #[inline]
    pub fn put(&mut self, entry: Entry) {
        let offset = self.memtable.push(entry);
        if let Some((prefix, _)) = entry.split_serial() {
            self.groups.insert(get_group_id(prefix), entry.value.is_some());
            return;
        }
        let (run_index, fits) = (self.count_runs() as u32, offset < 1 << OFFSET_BITS);
        let location = run_index << OFFSET_BITS | if fits { offset } else { 0 };
        let previous = self.locations.insert(hash_key(entry.key), location).map(split_location);
        if let Some((_, previous)) = previous.filter(|&(index, _)| index == run_index as usize)
            && let key = self.memtable.get_entry(previous).key
            && key != entry.key
        {
            self.displaced.entry(key.into()).or_insert(previous);
        }
        if !fits || !self.displaced.is_empty() && self.displaced.contains_key(entry.key) {
            self.displaced.insert(entry.key.into(), offset);
        }
    }

    /// Passes on the newest entry for `key`, which has no serial number, if there is one.
    #[inline]
    pub fn get<T>(&self, key: &[u8], hash: u32, mut take: impl FnMut(Entry) -> T) -> io::Result<Option<T>> {
        let Some((run_index, offset)) = self.locations.get(hash).map(split_location) else {
            return Ok(None);
        };
        if run_index == self.count_runs() {
            let entry = self.memtable.get_entry(self.displaced.get(key).copied().unwrap_or(offset));
            if entry.key == key {
                return Ok(Some(take(entry)));
            }
        }
        let Some(runs) = &self.runs else { return Ok(None) };
        // The first run that is tried has the key, unless two keys have one hash.
        for index in (0..runs.list.len().min(run_index + 1)).rev() {
            let mut cursor = runs.open_cursor(index, Seek::at_or_after(key))?;
            if cursor.advance()? && cursor.get_entry().key == key {
                return Ok(Some(take(cursor.get_entry())));
            }
        }
        Ok(None)
    }

    /// Whether the last change to the keys that are `prefix` and a serial number was an insertion, if there was any.
    #[inline]
    pub fn get_group(&self, prefix: &[u8]) -> Option<bool> {
        self.groups.get(&get_group_id(prefix)).copied()
    }

    pub fn open_cursor(&mut self, seek: Seek) -> io::Result<Merge<'_>> {
        self.extra_seek_count += self.count_runs().saturating_sub(1) as u64;
        if self.extra_seek_count * BYTES_PER_SEEK > self.get_runs_length() {
            // The scan is right with or without it, as on a full disk.
            _ = self.merge_runs();
        }
        self.memtable.order();
        Merge::new(self.memtable.open_cursors(seek), open_run_cursors(self.runs.as_ref(), seek), seek.is_forward)
    }

    fn merge_runs(&mut self) -> io::Result<()> {
        self.extra_seek_count = 0;
        let mut merged = Runs::create(&self.directory)?;
        let cursor = Merge::new(std::iter::empty(), open_run_cursors(self.runs.as_ref(), Seek::ALL), true)?;
        write_run(cursor, &mut merged)?;
        let (_critical, memtable_index) = (signals::enter_critical_section(), self.count_runs());
        self.locations.map_locations(|location| {
            let (run_index, offset) = split_location(location);
            u32::from(run_index == memtable_index) << OFFSET_BITS | offset
        });
        self.runs = Some(merged);
        Ok(())
    }

    /// Empties the memtable if it is full. Called between statements, so that a failure leaves none half done.
    #[inline]
    pub fn reserve(&mut self) -> io::Result<()> {
        if self.memtable.as_bytes().len() < MEMTABLE_LIMIT { Ok(()) } else { self.spill() }
    }

    #[cold]
    fn spill(&mut self) -> io::Result<()> {
        if self.count_runs() == MAX_RUN_COUNT {
            self.merge_runs()?;
        }
        self.memtable.order();
        let _critical = signals::enter_critical_section();
        let runs = match &mut self.runs {
            Some(runs) => runs,
            None => self.runs.insert(Runs::create(&self.directory)?),
        };
        write_run(Merge::new(self.memtable.open_cursors(Seek::ALL), std::iter::empty(), true)?, runs)?;
        self.are_runs_logged &= self.logged_length == self.memtable.as_bytes().len();
        self.memtable.clear();
        self.displaced.clear();
        (self.complete_length, self.logged_length) = (0, 0);
        Ok(())
    }

    /// Makes the entries so far part of what a signal handler saves.
    #[inline]
    pub fn end_statement(&mut self) {
        compiler_fence(Ordering::SeqCst);
        self.complete_length = self.memtable.as_bytes().len();
    }

    pub fn get_unlogged_length(&self) -> u64 {
        (self.complete_length - self.logged_length) as u64
            + if self.are_runs_logged { 0 } else { self.get_runs_length() }
    }

    /// Passes on, in pieces, the entries that the log lacks. Entries that it has may come before them, which is
    /// harmless, since each gives its key's whole value. Does not allocate.
    pub fn visit_unlogged(&self, visit: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        if let Some(runs) = self.runs.as_ref().filter(|_| !self.are_runs_logged) {
            let mut buffer = [0; 32 << 10];
            for offset in (0..runs.length).step_by(buffer.len()) {
                let length = buffer.len().min((runs.length - offset) as usize);
                std::os::unix::fs::FileExt::read_exact_at(&runs.scratch.file, &mut buffer[..length], offset)?;
                visit(&buffer[..length])?;
            }
        }
        visit(&self.memtable.as_bytes()[self.logged_length..self.complete_length])
    }

    pub fn mark_logged(&mut self) {
        self.end_statement();
        (self.logged_length, self.are_runs_logged) = (self.complete_length, true);
    }
}

#[inline]
fn split_location(location: u32) -> (usize, u32) {
    ((location >> OFFSET_BITS) as usize, location & ((1 << OFFSET_BITS) - 1))
}

fn open_run_cursors<'a>(
    runs: Option<&'a Runs>,
    seek: Seek,
) -> impl Iterator<Item = io::Result<super::runs::RunCursor<'a>>> {
    runs.into_iter().flat_map(move |runs| (0..runs.list.len()).rev().map(move |index| runs.open_cursor(index, seek)))
}

fn write_run(mut cursor: Merge, runs: &mut Runs) -> io::Result<()> {
    let mut writer = runs.start_run();
    while let Some(entry) = cursor.peek() {
        writer.push(entry)?;
        cursor.advance()?;
    }
    let run = writer.finish()?;
    runs.push(run);
    Ok(())
}
