//! The record locks that this process has on one file, and which of its connectors holds each (ISO 2002 9.1.14).

use rustc_hash::FxHashMap;

use super::descriptor::Descriptor;
use super::sharing;
use super::status::{self, Result, require};

/// The kernel keeps a file's locks in a list, so each takes longer than the one before.
pub(super) const MAX_LOCK_COUNT: usize = 10_000;

#[derive(Default)]
struct Lock {
    connector: Option<usize>,
    /// The record was changed, and no other process may use it while ROLLBACK can restore it.
    is_uncommitted: bool,
}

/// What a statement asks for each record that it touches.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LockRequest {
    pub connector: usize,
    pub ignores_locks: bool,
    pub acquires: bool,
    pub holds_until_commit: bool,
}

#[derive(Default)]
pub(super) struct RecordLocks {
    locks: FxHashMap<u64, Lock>,
    /// The records on which the statement under way has taken a lock, with what each was before.
    acquired: Vec<(u64, Option<usize>, bool)>,
    /// The last conflict was with another connector of this process, so waiting cannot end it.
    pub is_conflict_local: bool,
}

impl RecordLocks {
    /// Fails if another connector has a lock on `record`.
    pub fn request(&mut self, descriptor: &Descriptor, record: u64, request: LockRequest) -> Result<()> {
        let (held, locks) = (self.locks.get(&record), request.acquires || request.holds_until_commit);
        self.is_conflict_local = held.and_then(|lock| lock.connector).is_some_and(|holder| holder != request.connector);
        let is_available = match held {
            _ if request.ignores_locks => return Ok(()),
            Some(_) => !self.is_conflict_local,
            None if !locks => sharing::is_record_available(descriptor, record)?,
            None => {
                require(self.locks.len() < MAX_LOCK_COUNT, status::TOO_MANY_LOCKS)?;
                sharing::try_lock_record(descriptor, record)?
            }
        };
        require(is_available, status::RECORD_LOCKED)?;
        if locks {
            let lock = self.locks.entry(record).or_default();
            self.acquired.push((record, lock.connector, lock.is_uncommitted));
            lock.connector = request.acquires.then_some(request.connector).or(lock.connector);
            lock.is_uncommitted |= request.holds_until_commit;
        }
        Ok(())
    }

    /// A statement that failed keeps no lock that it took.
    pub fn end_statement(&mut self, descriptor: &Descriptor, has_succeeded: bool) {
        while let Some((record, connector, is_uncommitted)) = self.acquired.pop() {
            if !has_succeeded {
                self.update(descriptor, record, |lock| *lock = Lock { connector, is_uncommitted });
            }
        }
    }

    fn update(&mut self, descriptor: &Descriptor, record: u64, change: impl FnOnce(&mut Lock)) {
        let Some(lock) = self.locks.get_mut(&record) else { return };
        change(lock);
        if lock.connector.is_none() && !lock.is_uncommitted {
            self.locks.remove(&record);
            sharing::unlock_record(descriptor, record);
        }
    }

    pub fn release(&mut self, descriptor: &Descriptor, record: u64, connector: usize) {
        self.update(descriptor, record, |lock| _ = lock.connector.take_if(|holder| *holder == connector));
    }

    fn update_all(&mut self, descriptor: &Descriptor, change: impl Fn(&mut Lock)) {
        let records: Vec<u64> = self.locks.keys().copied().collect();
        records.into_iter().for_each(|record| self.update(descriptor, record, &change));
    }

    pub fn release_connector(&mut self, descriptor: &Descriptor, connector: usize) {
        self.update_all(descriptor, |lock| _ = lock.connector.take_if(|holder| *holder == connector));
    }

    pub fn release_uncommitted(&mut self, descriptor: &Descriptor) {
        self.update_all(descriptor, |lock| lock.is_uncommitted = false);
    }

    pub fn release_all(&mut self, descriptor: &Descriptor) {
        self.update_all(descriptor, |lock| *lock = Lock::default());
    }
}
