//! An indexed file's transactions. A commit appends the changes to the log and syncs it once; a checkpoint moves them
//! to the B-tree when the log has grown. However a process dies, the file is as it was at a commit.

use std::fs::TryLockError;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::base::Base;
use super::checkpoint;
use super::container::{Container, HEADER_LENGTH, Header};
use super::entry::{self, Entry};
use super::map::Map;
use crate::file::descriptor::Descriptor;
use crate::file::open_file::Content;
use crate::file::status::{self, Result};
use crate::signals;

/// Sorts after every key's entries.
const NEXT_SERIAL_KEY: &[u8] = b"\xffserial";
/// The lengths of log that cause a checkpoint. Every OPEN reads the log, so CLOSE leaves a short one.
const LOG_LIMIT: u64 = if cfg!(test) { 8 << 10 } else { 16 << 20 };
const CLOSED_LOG_LIMIT: u64 = if cfg!(test) { 1 << 10 } else { 32 << 10 };
const PREALLOCATION_LENGTH: u64 = if cfg!(test) { 4 << 10 } else { 128 << 10 };

pub struct Database {
    container: Container,
    directory: PathBuf,
    pub map: Map,
    /// Counts changes, so that a cursor can tell whether what it has read ahead still holds.
    pub version: u64,
    /// `map` does not describe the file, and holds no change that the file lacks.
    is_stale: bool,
    /// The file still has the contents that the first commit is to replace.
    is_replacing: bool,
    needs_sync: bool,
    commit_count: u64,
    allocated_end: u64,
    /// The entries that reverse the transaction's changes, if it can be rolled back.
    undo: Option<Vec<u8>>,
}

impl Database {
    /// The file is read by the first [`Content::refresh`].
    pub fn new(descriptor: Arc<Descriptor>, directory: &Path) -> Self {
        Self {
            container: Container::new(descriptor, Header::new(HEADER_LENGTH as u64)),
            directory: directory.to_owned(),
            map: Map::new(Base::Empty, directory),
            version: 0,
            is_stale: true,
            is_replacing: false,
            needs_sync: false,
            commit_count: 0,
            allocated_end: 0,
            undo: None,
        }
    }

    /// Empties the file in place, whatever it held, so that it keeps its mode, owner and links.
    pub fn clear(&mut self) -> Result<()> {
        let descriptor = self.container.descriptor.clone();
        match Header::read(&descriptor) {
            Ok(header) if header.version == 1 => exclude_version_1_users(&descriptor)?,
            // The file has just been created.
            Ok(header) if header.is_empty() && descriptor.get_length()? == HEADER_LENGTH as u64 => {
                return self.refresh();
            }
            _ => {}
        }
        self.is_stale = true;
        self.container.write_header(Header::new(HEADER_LENGTH as u64))?;
        descriptor.sync()?;
        descriptor.truncate(HEADER_LENGTH as u64)?;
        self.refresh()
    }

    /// Like [`Self::clear`], but the file keeps its contents until the first commit.
    pub fn start_replacing(&mut self) -> Result<()> {
        let descriptor = self.container.descriptor.clone();
        exclude_version_1_users(&descriptor)?;
        let header = Header::new(descriptor.get_length()?.max(HEADER_LENGTH as u64));
        (self.container, self.is_stale, self.is_replacing) = (Container::new(descriptor, header), false, true);
        Ok(())
    }

    /// Migrates a version 1 file for a writer. A reader that admits no writer keeps out those of that release too.
    pub fn adopt_version_1(&mut self, is_writer: bool, admits_writers: bool) -> Result<()> {
        let descriptor = self.container.descriptor.clone();
        match self.container.header.version {
            1 if is_writer => {
                exclude_version_1_users(&descriptor)?;
                self.container.switch_header(self.container.header.clone())?;
            }
            1 if !admits_writers => check_flock(descriptor.file.try_lock_shared())?,
            _ => {}
        }
        Ok(())
    }

    #[inline]
    pub fn load(&mut self) -> Result<()> {
        if self.is_stale { self.refresh() } else { Ok(()) }
    }

    fn reload(&mut self, header: Header) -> Result<()> {
        let _critical = signals::enter_critical_section();
        self.discard_map();
        self.container = Container::new(self.container.descriptor.clone(), header);
        self.map.base = Base::open(&self.container)?;
        let serial = self.map.get(NEXT_SERIAL_KEY, |bytes| bytes.try_into().map_or(0, u64::from_be_bytes))?;
        self.map.next_serial = serial.unwrap_or(0);
        Ok(())
    }

    fn discard_map(&mut self) {
        (self.map, self.is_stale, self.allocated_end) = (Map::new(Base::Empty, &self.directory), true, 0);
        self.version += 1;
    }

    /// Changes an entry whose value was `previous`. The caller has reserved room, and then ends the statement.
    #[inline]
    pub fn put(&mut self, entry: Entry, previous: Option<&[u8]>) {
        if let Some(undo) = &mut self.undo {
            Entry { value: previous, ..entry }.encode(undo);
        }
        self.map.put(entry);
        self.version += 1;
    }

    fn append_to_log(&mut self) -> io::Result<()> {
        if self.is_stale || self.map.changes.get_unlogged_length() == 0 {
            return Ok(());
        }
        let _critical = signals::enter_critical_section();
        self.container.append_frame(|write| self.map.changes.visit_unlogged(write)).inspect_err(|_| {
            // This gives back the space of the torn frame.
            _ = self.container.descriptor.truncate(self.container.get_log_end());
            self.allocated_end = 0;
        })?;
        self.map.changes.mark_logged();
        self.needs_sync = true;
        Ok(())
    }

    fn sync_log(&mut self) -> io::Result<()> {
        self.append_to_log()?;
        if self.is_replacing {
            self.container.switch_header(self.container.header.clone())?;
        } else if self.needs_sync {
            self.container.descriptor.sync()?;
        }
        (self.is_replacing, self.needs_sync) = (false, false);
        Ok(())
    }

    fn exceeds(&self, log_limit: u64) -> bool {
        !self.is_stale && self.container.log_length + self.map.changes.get_unlogged_length() > log_limit
    }

    /// Commits, and moves the changes to the tree if it can. They are safe in the log if it cannot.
    fn commit_with_checkpoint(&mut self) -> Result<()> {
        let _critical = signals::enter_critical_section();
        let serial = self.map.next_serial.to_be_bytes();
        self.map.put(Entry::new(NEXT_SERIAL_KEY, Some(&serial)));
        self.map.changes.end_statement();
        let (rebuilds, had_tree) = (checkpoint::should_rebuild(&self.map)?, self.container.header.tree_length > 0);
        let is_logged = !rebuilds || self.is_replacing || had_tree && self.container.log_length > 0;
        if is_logged {
            if !self.is_replacing {
                // The log would otherwise be copied once it is long.
                let offset = checkpoint::estimate_tree_end(&self.container.header, self.map.changes.get_length());
                self.container.move_log(offset)?;
            }
            // Frames that other processes have published may not be on disk.
            self.needs_sync = true;
            self.sync_log()?;
        }
        let log_offset = self.container.header.log_offset;
        if checkpoint::run(&mut self.container, &mut self.map, rebuilds).is_err() && !is_logged {
            // The log takes less space than a tree. If it fails too, the changes stay in memory.
            let fallback = self.discard_unused_pages(log_offset, had_tree).and_then(|()| self.sync_log());
            if fallback.is_err() {
                self.map.base = Base::open(&self.container)?;
                return Ok(fallback?);
            }
        }
        self.needs_sync = false;
        self.discard_map();
        Ok(())
    }

    /// After a checkpoint has failed to build a first tree, moves an empty log back to `log_offset`.
    fn discard_unused_pages(&mut self, log_offset: u64, had_tree: bool) -> io::Result<()> {
        self.needs_sync = true;
        if had_tree || self.container.header.tree_length > 0 || self.container.log_length > 0 {
            return Ok(());
        }
        self.container.switch_header(Header { log_offset, ..self.container.header.clone() })?;
        self.container.descriptor.truncate(log_offset)
    }
}

/// Release 0.1.0 locks an indexed file with `flock`, which does not see our byte-range locks.
fn exclude_version_1_users(descriptor: &Descriptor) -> Result<()> {
    check_flock(descriptor.file.try_lock())?;
    Ok(descriptor.file.unlock()?)
}

fn check_flock(result: std::result::Result<(), TryLockError>) -> Result<()> {
    match result {
        Err(TryLockError::WouldBlock) => Err(status::SHARING_CONFLICT),
        result => Ok(result.map_err(io::Error::from)?),
    }
}

impl Content for Database {
    fn reopen(&self, descriptor: Arc<Descriptor>) -> Result<Box<dyn Content>> {
        Ok(Box::new(Self { version: self.version + 1, ..Self::new(descriptor, &self.directory) }))
    }

    fn refresh(&mut self) -> Result<()> {
        // Changes remain only if the disk refused them, and those of other processes cannot be merged with them.
        let has_unlogged = self.map.changes.get_unlogged_length() > 0;
        let header = Header::read(&self.container.descriptor)?;
        if self.is_stale || has_unlogged || header != self.container.header {
            self.reload(header)?;
        }
        // A signal handler must not take replayed entries for new ones.
        self.is_stale = true;
        let log_length = self.container.log_length;
        self.container.replay(|entry| self.map.replay(entry))?;
        self.map.changes.mark_logged();
        self.version += u64::from(self.container.log_length != log_length);
        self.is_stale = false;
        Ok(())
    }

    fn publish(&mut self) -> Result<()> {
        self.append_to_log()?;
        if self.exceeds(LOG_LIMIT) { self.commit_with_checkpoint() } else { Ok(()) }
    }

    fn commit(&mut self) -> Result<()> {
        if self.exceeds(LOG_LIMIT) {
            return self.commit_with_checkpoint();
        }
        self.append_to_log()?;
        self.commit_count += u64::from(self.needs_sync);
        if self.needs_sync && self.commit_count > 2 && self.container.get_log_end() > self.allocated_end {
            // Only an optimisation, which a full disk may refuse.
            _ = self.container.preallocate(PREALLOCATION_LENGTH);
            self.allocated_end = self.container.get_log_end() + PREALLOCATION_LENGTH;
        }
        Ok(self.sync_log()?)
    }

    fn close(&mut self) -> Result<()> {
        // What a replaced file held lies below the log until a checkpoint.
        if self.exceeds(CLOSED_LOG_LIMIT) || self.is_replacing {
            self.commit_with_checkpoint()?;
        } else {
            // A process that was killed may have left frames that are not on disk.
            self.needs_sync |= self.container.header.synced_log_length < self.container.log_length;
            self.sync_log()?;
        }
        let Container { log_length, ref header, .. } = self.container;
        if !self.is_stale && header.synced_log_length < log_length {
            // The transaction is durable without these.
            _ = self.container.write_header(Header { synced_log_length: log_length, ..header.clone() });
            _ = self.container.descriptor.truncate(self.container.get_log_end());
            self.allocated_end = 0;
        }
        Ok(())
    }

    fn start_transaction(&mut self, _: bool) {
        self.undo = Some(Vec::new());
    }

    fn roll_back(&mut self) -> Result<()> {
        self.load()?;
        let undo = self.undo.replace(Vec::new()).ok_or(status::NO_UNDO)?;
        let offsets: Vec<usize> = entry::decode_all(&undo).map(|(offset, _)| offset).collect();
        // There is no spill in between, which could fail with the transaction half reversed.
        offsets.into_iter().rev().for_each(|offset| self.map.put(Entry::decode(&undo[offset..])));
        self.map.changes.end_statement();
        self.version += 1;
        Ok(())
    }

    fn salvage(&mut self, rolls_back: bool) -> io::Result<()> {
        if rolls_back || self.is_replacing { Ok(()) } else { self.sync_log() }
    }
}
