//! COBOL's statements on an indexed file, for one connector.

use std::collections::VecDeque;

use super::container::corrupt;
use super::database::Database;
use super::entry::{Entry, SERIAL_LENGTH, Seek};
use crate::file::connection::{Context, RecordAccess};
use crate::file::status::{self, Result, require};
use crate::file::{Key, Reading, Record, Relation, Store};
use crate::text;

const FIRST_READ_AHEAD: usize = 2;
const READ_AHEAD_AFTER_START: usize = 8;
const MAX_READ_AHEAD: usize = 128;

pub struct Records {
    /// Those of the file, which may be more than the program declares.
    keys: Vec<Key>,
    sequential_access: bool,
    /// The key of the entry that the last READ or START found.
    position: Vec<u8>,
    /// Whether a sequential READ delivers that entry itself, as it does after START.
    is_inclusive: bool,
    /// The entries that follow, and how many to fetch when they run out.
    ahead: VecDeque<(Vec<u8>, Vec<u8>)>,
    read_ahead_count: usize,
    spare_buffers: Vec<(Vec<u8>, Vec<u8>)>,
    /// The key of the prime entry of the record last read, and its value if that is known.
    current: Vec<u8>,
    current_value: Vec<u8>,
    /// The greatest prime entry's key, where writing is in sequence and it is known.
    highest: Option<Vec<u8>>,
    /// The database's version for which `ahead`, `current_value` and `highest` hold.
    version: u64,
    scratch: Scratch,
}

/// Buffers that each statement uses again.
#[derive(Default)]
struct Scratch {
    prime: Vec<u8>,
    alternate: Vec<u8>,
    new_value: Vec<u8>,
    changed_keys: Vec<usize>,
}

/// Makes `out` the start of the keys of the entries for the value that `record` has of a key.
#[inline]
fn encode_prefix(keys: &[Key], index: usize, record: &[u8], out: &mut Vec<u8>) {
    out.clear();
    out.push(index as u8);
    out.extend_from_slice(keys[index].of(record));
}

/// How many bytes of serial numbers `keys` have at the end of a prime entry.
#[inline]
fn get_serials_length(keys: &[Key]) -> usize {
    SERIAL_LENGTH * keys.iter().filter(|key| key.duplicates).count()
}

/// The serial number, if it has one, of an alternate key in the value of a prime entry.
#[inline]
fn get_serial<'a>(keys: &[Key], index: usize, value: &'a [u8]) -> &'a [u8] {
    &value[value.len() - get_serials_length(&keys[index..])..][..get_serials_length(&keys[index..=index])]
}

/// Every release must give a key the same lock, or their processes would not see each other's.
fn get_lock_id(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

#[inline]
fn access_record(locks: &mut Option<RecordAccess>, prime: &[u8]) -> Result<()> {
    locks.as_mut().map_or(Ok(()), |locks| locks.access_record(get_lock_id(prime)))
}

impl Records {
    pub fn new(keys: Vec<Key>, sequential_access: bool) -> Self {
        Self {
            keys,
            sequential_access,
            position: vec![0],
            is_inclusive: true,
            ahead: VecDeque::new(),
            read_ahead_count: FIRST_READ_AHEAD,
            spare_buffers: Vec::new(),
            current: Vec::new(),
            current_value: Vec::new(),
            highest: None,
            version: 0,
            scratch: Scratch::default(),
        }
    }

    /// Forgets what another connector may have made untrue.
    #[inline]
    fn start_statement<'a>(&mut self, content: &'a mut dyn crate::file::Content) -> Result<&'a mut Database> {
        let database = content.expect::<Database>();
        database.load()?;
        if self.version != database.version {
            self.discard_read_ahead();
            self.current_value.clear();
            (self.highest, self.version) = (None, database.version);
        }
        Ok(database)
    }

    #[inline]
    fn discard_read_ahead(&mut self) {
        if !self.ahead.is_empty() {
            self.spare_buffers.extend(self.ahead.drain(..));
        }
        self.read_ahead_count = FIRST_READ_AHEAD;
    }

    fn read_ahead(&mut self, database: &mut Database, is_forward: bool) -> Result<()> {
        let (key_index, count) = (self.position[0], self.read_ahead_count);
        self.read_ahead_count = (count * 4).min(MAX_READ_AHEAD);
        database.map.scan(Seek { key: &self.position, is_inclusive: self.is_inclusive, is_forward }, |key, value| {
            if key[0] == key_index {
                let mut copy = self.spare_buffers.pop().unwrap_or_default();
                key.clone_into(&mut copy.0);
                value.clone_into(&mut copy.1);
                self.ahead.push_back(copy);
            }
            key[0] == key_index && self.ahead.len() < count
        })
    }

    /// Returns whether the record exists.
    #[inline]
    fn fetch_current(&mut self, database: &mut Database) -> Result<bool> {
        self.current_value.clear();
        Ok(database.map.get(&self.current, |value| self.current_value.extend_from_slice(value))?.is_some())
    }

    #[inline]
    fn deliver(&self, out: &mut [u8]) -> usize {
        text::put(&self.current_value[..self.current_value.len() - get_serials_length(&self.keys)], out)
    }

    fn read_in_sequence(&mut self, context: &mut Context, out: &mut [u8], is_forward: bool) -> Result<Record> {
        let database = self.start_statement(context.content)?;
        if !is_forward {
            self.discard_read_ahead();
        }
        let result = self.advance(database, &mut context.locks, out, is_forward);
        if !is_forward {
            self.discard_read_ahead();
        }
        result
    }

    fn advance(
        &mut self,
        database: &mut Database,
        locks: &mut Option<RecordAccess>,
        out: &mut [u8],
        is_forward: bool,
    ) -> Result<Record> {
        if self.ahead.is_empty() {
            self.read_ahead(database, is_forward)?;
        }
        let key_index = usize::from(self.position[0]);
        if let Some((key, value)) = self.ahead.front() {
            access_record(locks, if key_index == 0 { key } else { value })?;
        }
        let Some((key, mut value)) = self.ahead.pop_front() else {
            // Reading the other way now starts from this end.
            self.position.truncate(1);
            self.position.resize(if is_forward { 2 + self.keys[key_index].size + SERIAL_LENGTH } else { 1 }, 0xff);
            return Err(status::END_OF_FILE);
        };
        let passed = std::mem::replace(&mut self.position, key);
        self.is_inclusive = false;
        std::mem::swap(if key_index == 0 { &mut self.current_value } else { &mut self.current }, &mut value);
        self.spare_buffers.push((passed, value));
        if key_index == 0 {
            self.current.clone_from(&self.position);
        } else if !self.fetch_current(database)? {
            return Err(corrupt("an alternate key has no record"));
        }
        let (length, has_duplicates) = (self.deliver(out), self.keys[key_index].duplicates);
        if has_duplicates && self.ahead.is_empty() {
            self.read_ahead(database, is_forward)?;
        }
        let is_same =
            |(next, _): &(Vec<u8>, _)| next.starts_with(&self.position[..self.position.len() - SERIAL_LENGTH]);
        let has_more = has_duplicates && self.ahead.front().is_some_and(is_same);
        Ok((if has_more { status::DUPLICATE_FOLLOWS } else { status::SUCCESS }, length))
    }

    /// The key of the entry that START would find.
    fn find(
        &self,
        database: &mut Database,
        record: &[u8],
        relation: Relation,
        key: usize,
        size: usize,
    ) -> Result<Vec<u8>> {
        let mut low = Vec::new();
        encode_prefix(&self.keys, key, record, &mut low);
        let longest = low.len() + SERIAL_LENGTH;
        low.truncate(if matches!(relation, Relation::First | Relation::Last) { 1 } else { size.saturating_add(1) });
        let mut high = Vec::new();
        if matches!(relation, Relation::Greater | Relation::NotGreater | Relation::Last) {
            high.clone_from(&low);
            high.resize(longest + 1, 0xff);
        }
        let seek = match relation {
            Relation::Equal | Relation::NotLess | Relation::First => Seek::at_or_after(&low),
            Relation::Greater => Seek::at_or_after(&high),
            Relation::Less => Seek::before(&low),
            Relation::NotGreater | Relation::Last => Seek::before(&high),
        };
        database
            .map
            .find_key(seek, if relation == Relation::Equal { &low } else { &low[..1] })?
            .ok_or(status::NOT_FOUND)
    }

    fn set_position(&mut self, key: Vec<u8>) {
        self.discard_read_ahead();
        (self.position, self.is_inclusive) = (key, true);
    }

    #[inline]
    fn set_prime(&mut self, record: &[u8]) -> Result<()> {
        require(self.keys.iter().all(|key| key.offset + key.size <= record.len()), status::BAD_LENGTH)?;
        encode_prefix(&self.keys, 0, record, &mut self.scratch.prime);
        Ok(())
    }

    /// Replaces or removes the record with the prime key in `scratch`.
    fn update(&mut self, context: &mut Context, record: Option<&[u8]>) -> Result<u8> {
        let database = self.start_statement(context.content)?;
        access_record(&mut context.locks, &self.scratch.prime)?;
        let mut old = std::mem::take(&mut self.current_value);
        if self.scratch.prime != self.current || old.is_empty() {
            old.clear();
            database.map.get(&self.scratch.prime, |value| old.extend_from_slice(value))?.ok_or(status::NOT_FOUND)?;
        }
        let result = self.store(database, &mut context.locks, record, Some(&old));
        old.clear();
        self.current_value = old;
        result
    }

    /// Puts `record` in place of `old`, a prime entry's value. Nothing changes unless every key allows it.
    #[inline]
    fn store(
        &mut self,
        database: &mut Database,
        locks: &mut Option<RecordAccess>,
        record: Option<&[u8]>,
        old: Option<&[u8]>,
    ) -> Result<u8> {
        let (keys, Scratch { prime, alternate, new_value, changed_keys }) = (&self.keys[..], &mut self.scratch);
        let (mut status, serial) = (status::SUCCESS, database.map.next_serial.to_be_bytes());
        new_value.clear();
        new_value.extend_from_slice(record.unwrap_or_default());
        changed_keys.clear();
        for (index, key) in keys.iter().enumerate().skip(1) {
            if let Some((record, old)) = record.zip(old)
                && key.of(old) == key.of(record)
            {
                new_value.extend_from_slice(get_serial(keys, index, old));
                continue;
            }
            changed_keys.push(index);
            if let Some(locks) = locks.as_mut().filter(|_| !key.duplicates) {
                for version in [old, record].into_iter().flatten() {
                    encode_prefix(keys, index, version, alternate);
                    locks.access_key(get_lock_id(alternate))?;
                }
            }
            let Some(record) = record else { continue };
            encode_prefix(keys, index, record, alternate);
            if key.duplicates {
                new_value.extend_from_slice(&serial);
                status = if database.map.has_group(alternate)? { status::DUPLICATE_FOLLOWS } else { status };
            } else {
                require(database.map.get(alternate, |_| ())?.is_none(), status::DUPLICATE_KEY)?;
            }
        }
        database.map.changes.reserve()?;
        let new = record.map(|_| &new_value[..]);
        database.put(Entry::new(prime, new), old);
        for &index in &*changed_keys {
            for (version, value) in [(old, None), (new, Some(&prime[..]))] {
                let Some(version) = version else { continue };
                encode_prefix(keys, index, version, alternate);
                alternate.extend_from_slice(get_serial(keys, index, version));
                let entry = Entry { key: alternate, value, has_serial: keys[index].duplicates };
                database.put(entry, value.xor(Some(prime)));
            }
        }
        database.map.changes.end_statement();
        self.version = database.version;
        // The usual loop changes the record that it has just read, which leaves those after it as they were.
        let is_behind = if self.position[0] == 0 { *prime <= self.position } else { changed_keys.is_empty() };
        if !is_behind || self.is_inclusive {
            self.discard_read_ahead();
        }
        Ok(status)
    }
}

impl Store for Records {
    fn read(&mut self, context: &mut Context, out: &mut [u8], reading: Reading, key: i64) -> Result<Record> {
        if reading != Reading::ByKey {
            return self.read_in_sequence(context, out, reading == Reading::Next);
        }
        let database = self.start_statement(context.content)?;
        if key != 0 {
            let found = self.find(database, out, Relation::Equal, key as usize, usize::MAX)?;
            let previous = (std::mem::take(&mut self.position), self.is_inclusive);
            self.set_position(found);
            return self.advance(database, &mut context.locks, out, true).inspect_err(|_| {
                // A READ that meets a lock leaves the position as it was.
                self.discard_read_ahead();
                (self.position, self.is_inclusive) = previous;
            });
        }
        self.set_prime(out)?;
        access_record(&mut context.locks, &self.scratch.prime)?;
        self.discard_read_ahead();
        std::mem::swap(&mut self.current, &mut self.scratch.prime);
        self.position.clone_from(&self.current);
        self.is_inclusive = false;
        require(self.fetch_current(database)?, status::NOT_FOUND)?;
        Ok((status::SUCCESS, self.deliver(out)))
    }

    fn write(&mut self, context: &mut Context, record: &[u8], _: i64) -> Result<Record> {
        let database = self.start_statement(context.content)?;
        self.set_prime(record)?;
        if self.sequential_access {
            if self.highest.is_none() {
                self.highest = Some(database.map.find_key(Seek::before(&[1]), &[0])?.unwrap_or_default());
            }
            require(Some(&self.scratch.prime) > self.highest.as_ref(), status::OUT_OF_SEQUENCE)?;
        }
        access_record(&mut context.locks, &self.scratch.prime)?;
        let is_new = self.sequential_access || database.map.get(&self.scratch.prime, |_| ())?.is_none();
        require(is_new, status::DUPLICATE_KEY)?;
        let status = self.store(database, &mut context.locks, Some(record), None)?;
        self.highest.iter_mut().for_each(|highest| highest.clone_from(&self.scratch.prime));
        Ok((status, 0))
    }

    fn rewrite(&mut self, context: &mut Context, record: &[u8], _: i64) -> Result<u8> {
        self.set_prime(record)?;
        require(!self.sequential_access || self.scratch.prime == self.current, status::OUT_OF_SEQUENCE)?;
        self.update(context, Some(record))
    }

    fn delete(&mut self, context: &mut Context, record: &[u8], _: i64) -> Result<()> {
        if self.sequential_access {
            self.scratch.prime.clone_from(&self.current);
        } else {
            self.set_prime(record)?;
        }
        self.update(context, None).map(drop)
    }

    fn start(&mut self, context: &mut Context, record: &[u8], relation: Relation, key: i64, size: usize) -> Result<()> {
        let database = self.start_statement(context.content)?;
        let found = self.find(database, record, relation, key as usize, size)?;
        self.set_position(found);
        self.read_ahead_count = READ_AHEAD_AFTER_START;
        Ok(())
    }
}
