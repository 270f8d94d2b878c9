//! A connector's link to an open file. Runs each statement under the file's sharing and record locking rules.

use std::time::{Duration, Instant};

use super::descriptor::Descriptor;
use super::open_file::{Content, OpenFile, OpenFiles};
use super::record_locks::{LockRequest, RecordLocks};
use super::sharing::Claim;
use super::status::{self, Result};
use super::{Absent, LockMode, LockPhrase, Phrases, Record, Recovery, Retry, Store};
use crate::signals;

/// The wait between two attempts of RETRY n TIMES, and the longest between those of the other forms.
const RETRY_INTERVAL: Duration = Duration::from_millis(10);
const FIRST_RETRY_INTERVAL: Duration = Duration::from_micros(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Read,
    Start,
    Write,
    Rewrite,
    Delete,
}

/// What a [`Store`] works on during one statement.
pub(super) struct Context<'a> {
    pub content: &'a mut dyn Content,
    pub locks: Option<RecordAccess<'a>>,
}

pub(super) struct RecordAccess<'a> {
    descriptor: &'a Descriptor,
    locks: &'a mut RecordLocks,
    request: LockRequest,
    skips_locked: bool,
    has_skipped: bool,
    record: Option<u64>,
}

impl RecordAccess<'_> {
    /// To be called before the statement reads or changes a record, or moves its position.
    pub fn access_record(&mut self, record: u64) -> Result<()> {
        self.record = Some(record);
        match self.locks.request(self.descriptor, record, self.request) {
            Err(status::RECORD_LOCKED) if self.skips_locked => self.has_skipped = true,
            result => result?,
        }
        Ok(())
    }

    /// For the value of a unique key that the statement adds or removes, and that a ROLLBACK may need back.
    pub fn access_key(&mut self, key: u64) -> Result<()> {
        self.locks.request(self.descriptor, key, LockRequest { acquires: false, ..self.request })
    }
}

impl Context<'_> {
    #[inline]
    pub fn access_record(&mut self, record: u64) -> Result<()> {
        self.locks.as_mut().map_or(Ok(()), |locks| locks.access_record(record))
    }
}

pub(super) struct Connection {
    connector: usize,
    /// `None` for an OPTIONAL file that does not exist.
    file_index: Option<usize>,
    pub store: Box<dyn Store>,
    writes: bool,
    /// `None` if the connector takes no record locks.
    lock_mode: Option<LockMode>,
    /// Under single record locking, the record that is locked.
    locked_record: Option<u64>,
}

impl Connection {
    pub fn new(connector: usize, file_index: usize, store: Box<dyn Store>, claim: Claim, lock_mode: LockMode) -> Self {
        let lock_mode = (claim.writes && claim.is_concurrent()).then_some(lock_mode);
        Self { connector, file_index: Some(file_index), store, writes: claim.writes, lock_mode, locked_record: None }
    }

    pub fn to_absent_file(connector: usize) -> Self {
        Self {
            connector,
            file_index: None,
            store: Box::new(Absent),
            writes: false,
            lock_mode: None,
            locked_record: None,
        }
    }

    #[inline]
    pub fn execute(
        &mut self,
        files: &mut OpenFiles,
        verb: Verb,
        phrases: Phrases,
        mut operation: impl FnMut(&mut dyn Store, &mut Context) -> Result<Record>,
    ) -> Result<Record> {
        let can_roll_back = files.can_roll_back;
        let content: &mut dyn Content = match self.file_index.map(|index| files.get(index)) {
            Some(file) if file.needs_coordination => {
                return retry(phrases, || self.coordinate(file, can_roll_back, verb, phrases, &mut operation));
            }
            Some(file) => &mut *file.content,
            None => &mut Absent,
        };
        operation(&mut *self.store, &mut Context { content, locks: None })
    }

    #[cold]
    fn coordinate(
        &mut self,
        file: &mut OpenFile,
        can_roll_back: bool,
        verb: Verb,
        Phrases { lock: phrase, retry, .. }: Phrases,
        operation: &mut dyn FnMut(&mut dyn Store, &mut Context) -> Result<Record>,
    ) -> Result<Record> {
        file.reattach(can_roll_back)?;
        let writes = !matches!(verb, Verb::Read | Verb::Start);
        let request = LockRequest {
            connector: self.connector,
            ignores_locks: phrase == LockPhrase::IgnoringLock,
            acquires: self.lock_mode.is_some_and(|mode| match phrase {
                LockPhrase::Lock => true,
                LockPhrase::NoLock | LockPhrase::IgnoringLock => false,
                LockPhrase::None => verb == Verb::Read && mode.is_automatic(),
            }),
            holds_until_commit: writes && file.is_concurrent && file.records_undo(can_roll_back),
        };
        let (is_shared, skips_locked) = (file.needs_coordination, retry == Retry::Advance);
        let mut record = None;
        let result = file.synchronize(writes, |OpenFile { content, disk, .. }| {
            loop {
                let locks = disk.as_mut().filter(|_| is_shared).map(|disk| {
                    let (descriptor, locks) = (&*disk.descriptor, &mut disk.locks);
                    RecordAccess { descriptor, locks, request, skips_locked, has_skipped: false, record: None }
                });
                let mut context = Context { content: &mut **content, locks };
                let result = operation(&mut *self.store, &mut context);
                record = context.locks.as_ref().and_then(|locks| locks.record);
                if result.is_err() || !context.locks.is_some_and(|locks| locks.has_skipped) {
                    return result;
                }
            }
        });
        let Some(disk) = &mut file.disk else { return result };
        disk.locks.end_statement(&disk.descriptor, result.is_ok());
        let record = record.filter(|_| result.is_ok());
        let released = match self.lock_mode {
            Some(mode) if mode.is_multiple() => record.filter(|_| verb == Verb::Delete || phrase == LockPhrase::NoLock),
            // Any statement but START ends a single lock.
            Some(_) if verb != Verb::Start => {
                let kept = record.filter(|_| request.acquires);
                std::mem::replace(&mut self.locked_record, kept).filter(|&previous| Some(previous) != kept)
            }
            _ => None,
        };
        released.into_iter().for_each(|record| disk.locks.release(&disk.descriptor, record, self.connector));
        result.map_err(|failure| match failure {
            status::RECORD_LOCKED if disk.locks.is_conflict_local => status::LOCALLY_LOCKED,
            other => other,
        })
    }

    pub fn unlock(&mut self, files: &mut OpenFiles) {
        if let Some(OpenFile { disk: Some(disk), is_inherited: false, .. }) =
            self.file_index.map(|index| files.get(index))
        {
            disk.locks.release_connector(&disk.descriptor, self.connector);
        }
    }

    /// `has_failed` says that the run is ending abnormally.
    pub fn close(mut self, files: &mut OpenFiles, has_failed: bool) -> Result<()> {
        let Some(index) = self.file_index else { return Ok(()) };
        let can_roll_back = files.can_roll_back;
        let file = files.get(index);
        let mut result = Ok(());
        if self.writes && !file.is_inherited {
            result = file.synchronize(true, |OpenFile { content, recovery, .. }| {
                let finished = match has_failed && *recovery == Recovery::Transactional {
                    true => content.roll_back(),
                    false => self.store.finish(&mut **content),
                };
                content.close().and(finished)
            });
            file.disk.iter_mut().for_each(|disk| disk.locks.release_uncommitted(&disk.descriptor));
            file.start_transaction(can_roll_back);
        }
        files.detach(index, self.connector);
        result
    }
}

/// Repeats `attempt` while it meets a lock, for as long as the RETRY phrase says.
pub(super) fn retry<T>(phrases: Phrases, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let (mut start, mut retry_count, mut interval) = (None, 0, FIRST_RETRY_INTERVAL);
    loop {
        let failure = match attempt() {
            // Only this process could release the lock, and it would be waiting.
            Err(status::LOCALLY_LOCKED) if phrases.retry == Retry::Forever => return Err(status::DEADLOCK),
            Err(failure @ (status::RECORD_LOCKED | status::SHARING_CONFLICT)) => failure,
            result => return result,
        };
        let elapsed = start.get_or_insert_with(Instant::now).elapsed();
        let delay = match phrases.retry {
            Retry::Times if retry_count < phrases.retry_amount => RETRY_INTERVAL,
            Retry::Milliseconds if (elapsed.as_millis() as i64) < phrases.retry_amount => interval,
            Retry::Forever => interval,
            _ => return Err(failure),
        };
        signals::block_on(|| std::thread::sleep(delay));
        (retry_count, interval) = (retry_count + 1, RETRY_INTERVAL.min(2 * interval));
    }
}
