//! The files that this process has open. There is one [`OpenFile`] for each, however many connectors use it.

use std::any::Any;
use std::ffi::c_int;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Recovery;
use super::descriptor::Descriptor;
use super::record_locks::RecordLocks;
use super::sharing::{self, Claim};
use super::status::{self, Result, require};
use super::stream::Stream;
use crate::signals;

/// What a process holds in memory of a file's contents.
pub(super) trait Content: Any + Send {
    /// A new view of the same file, for a process that inherited this one.
    fn reopen(&self, _descriptor: Arc<Descriptor>) -> Result<Box<dyn Content>> {
        Err(status::NOT_OPEN)
    }

    /// Takes in what other processes have written.
    fn refresh(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes every change visible to other processes.
    fn publish(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes every change durable.
    fn commit(&mut self) -> Result<()> {
        self.publish()
    }

    /// For the CLOSE of a connector that could write.
    fn close(&mut self) -> Result<()> {
        self.publish()
    }

    /// Starts recording what [`Self::roll_back`] needs.
    fn start_transaction(&mut self, _undoes_appends: bool) {}

    fn roll_back(&mut self) -> Result<()> {
        Ok(())
    }

    /// Writes what whole statements have changed, or with `rolls_back` leaves the file as the transaction found it. It
    /// runs in a signal handler, perhaps in the middle of a statement, and must not allocate.
    fn salvage(&mut self, _rolls_back: bool) -> io::Result<()> {
        Ok(())
    }
}

impl dyn Content {
    #[inline]
    pub fn get<T: Content>(&mut self) -> Option<&mut T> {
        (self as &mut dyn Any).downcast_mut()
    }

    /// OPEN has checked that the content is of the kind that the connector's organisation uses.
    #[inline]
    pub fn expect<T: Content>(&mut self) -> &mut T {
        self.get().expect("the content matches the organisation")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Identity {
    Standard(c_int),
    Stream { device: u64, inode: u64, is_output: bool },
    Disk { device: u64, inode: u64 },
}

impl Identity {
    pub fn of_disk_file(metadata: &std::fs::Metadata) -> Self {
        Self::Disk { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// The part of an [`OpenFile`] that a stream lacks.
pub(super) struct Disk {
    pub descriptor: Arc<Descriptor>,
    pub locks: RecordLocks,
    /// A device is everyone's, and is not locked.
    is_regular: bool,
    is_writable: bool,
    nonce: u64,
    /// The file's directory entry may not be durable.
    pub is_new: bool,
}

impl Disk {
    pub fn new(descriptor: Descriptor, is_regular: bool, is_writable: bool) -> Self {
        let (descriptor, locks, nonce) = (Arc::new(descriptor), RecordLocks::default(), super::generate_nonce());
        Self { descriptor, locks, is_regular, is_writable, nonce, is_new: false }
    }

    fn set_claim(&self, claim: Claim) -> Result<()> {
        if self.is_regular { sharing::set_claim(&self.descriptor, claim, self.nonce) } else { Ok(()) }
    }
}

pub(super) struct OpenFile {
    pub identity: Identity,
    /// Absolute, since the program may change its directory.
    pub path: PathBuf,
    pub content: Box<dyn Content>,
    pub disk: Option<Disk>,
    /// By connector.
    claims: Vec<(usize, Claim)>,
    /// Another process may be using the file, and one of the two may be writing it.
    pub is_concurrent: bool,
    /// This process is the child of a `fork`, and `content` and `disk` are its parent's.
    pub is_inherited: bool,
    /// False if a statement needs no lock and no reattachment.
    pub needs_coordination: bool,
    pub recovery: Recovery,
}

impl OpenFile {
    pub fn new(identity: Identity, path: PathBuf, content: Box<dyn Content>, disk: Option<Disk>) -> Self {
        Self {
            identity,
            path,
            content,
            disk,
            claims: Vec::new(),
            is_concurrent: false,
            is_inherited: false,
            needs_coordination: false,
            recovery: Recovery::None,
        }
    }

    pub fn count_connectors(&self) -> usize {
        self.claims.len()
    }

    pub fn get_claim(&self) -> Claim {
        Claim::combine(self.claims.iter().map(|&(_, claim)| claim))
    }

    fn update_flags(&mut self) {
        let is_regular = self.disk.as_ref().is_some_and(|disk| disk.is_regular);
        self.is_concurrent = is_regular && self.get_claim().is_concurrent();
        let is_shared = is_regular && self.claims.iter().any(|(_, claim)| claim.is_concurrent());
        self.needs_coordination = is_shared || self.is_inherited;
    }

    /// `newer` is a descriptor that the connector has opened, if another connector had the file open before.
    pub fn add_claim(&mut self, connector: usize, claim: Claim, newer: Option<Descriptor>) -> Result<()> {
        let previous = self.get_claim();
        if let Some(disk) = self.disk.as_mut().filter(|disk| disk.is_regular || newer.is_some()) {
            let is_admitted = self.claims.iter().all(|&(_, other)| other.admits(claim) && claim.admits(other));
            require(is_admitted || !disk.is_regular, status::SHARING_CONFLICT)?;
            if let Some(newer) = newer.filter(|_| claim.writes && !disk.is_writable) {
                // The shared locks of a reader can be taken a second time, so there is no moment without them.
                disk.is_regular.then(|| sharing::set_claim(&newer, previous, disk.nonce)).transpose()?;
                sharing::unlock_all(&disk.descriptor);
                disk.descriptor.replace(newer)?;
                disk.is_writable = true;
            }
            let claims = self.claims.iter().map(|&(_, claim)| claim).chain([claim]);
            disk.set_claim(Claim::combine(claims)).inspect_err(|_| _ = disk.set_claim(previous))?;
        }
        let was_concurrent = self.is_concurrent;
        self.claims.push((connector, claim));
        self.update_flags();
        // No later statement would look for what other processes wrote last.
        if was_concurrent && !self.is_concurrent { self.content.refresh() } else { Ok(()) }
    }

    pub fn remove_claim(&mut self, connector: usize) {
        self.claims.retain(|&(other, _)| other != connector);
        self.update_flags();
        let claim = self.get_claim();
        if let Some(disk) = self.disk.as_mut().filter(|_| !self.is_inherited) {
            disk.locks.release_connector(&disk.descriptor, connector);
            if self.claims.is_empty() {
                sharing::unlock_all(&disk.descriptor);
            } else {
                // A weaker claim conflicts with nothing.
                _ = disk.set_claim(claim);
            }
        }
    }

    /// Runs `operation` as one step among the statements of all processes.
    pub fn synchronize<T>(&mut self, writes: bool, operation: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let descriptor = self.disk.as_ref().filter(|_| self.is_concurrent).map(|disk| disk.descriptor.clone());
        let Some(descriptor) = descriptor else { return operation(self) };
        signals::block_on(|| sharing::lock_statement(&descriptor, writes))?;
        let result = self.content.refresh().and_then(|()| operation(self));
        let result = result.and_then(|value| if writes { self.content.publish() } else { Ok(()) }.map(|()| value));
        sharing::unlock_statement(&descriptor);
        result
    }

    /// Whether changes are recorded for ROLLBACK, given whether the run has such a statement.
    pub fn records_undo(&self, can_roll_back: bool) -> bool {
        self.recovery == Recovery::Transactional || can_roll_back && self.recovery != Recovery::None
    }

    pub fn start_transaction(&mut self, can_roll_back: bool) {
        if self.records_undo(can_roll_back) && self.get_claim().writes && !self.is_inherited {
            self.content.start_transaction(self.recovery != Recovery::Updates);
        }
    }

    pub fn sync_directory(&mut self) -> Result<()> {
        if let Some(disk) = self.disk.as_mut().filter(|disk| disk.is_new) {
            match self.path.canonicalize().and_then(|path| File::open(get_directory(&path))) {
                // The program has since renamed the file, or may not read its directory.
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => {}
                directory => Descriptor::new(directory?, false).sync()?,
            }
            disk.is_new = false;
        }
        Ok(())
    }

    /// For the child of a `fork`. It must not hold the parent's locks, nor ever write the parent's buffers.
    pub fn disown(&mut self) {
        match &self.disk {
            _ if self.is_inherited => {}
            Some(disk) => {
                // SAFETY: an inherited file's descriptor is never used again, and is forgotten instead of dropped.
                unsafe { libc::close(disk.descriptor.as_raw_fd()) };
                (self.is_inherited, self.needs_coordination) = (true, true);
            }
            None => self.content.get::<Stream>().into_iter().for_each(Stream::discard_output),
        }
    }

    /// Opens an inherited file anew, as any other process would.
    pub fn reattach(&mut self, can_roll_back: bool) -> Result<()> {
        if !self.is_inherited {
            return Ok(());
        }
        let claim = self.get_claim();
        let file = File::options().read(true).write(claim.writes).open(&self.path)?;
        let metadata = file.metadata()?;
        let disk = Disk::new(Descriptor::new(file, false), metadata.is_file(), claim.writes);
        disk.set_claim(claim)?;
        let content = self.content.reopen(disk.descriptor.clone())?;
        let _critical = signals::enter_critical_section();
        std::mem::forget((std::mem::replace(&mut self.content, content), self.disk.replace(disk)));
        (self.identity, self.is_inherited) = (Identity::of_disk_file(&metadata), false);
        self.update_flags();
        self.start_transaction(can_roll_back);
        Ok(())
    }

    /// See [`Content::salvage`]. A concurrent file has nothing to save, as each statement publishes its changes.
    pub fn salvage(&mut self) {
        if !self.is_inherited
            && !self.is_concurrent
            && self.content.salvage(self.recovery == Recovery::Transactional).is_err()
        {
            let path = self.path.as_os_str().as_encoded_bytes();
            for part in [b"error: cannot write the last records to \"", path, b"\"\n"] {
                // SAFETY: the bytes are readable.
                unsafe { libc::write(libc::STDERR_FILENO, part.as_ptr().cast(), part.len()) };
            }
        }
    }
}

pub(super) fn get_directory(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

#[derive(Default)]
pub(super) struct OpenFiles {
    /// A signal handler reads this, so it changes only in a critical section.
    slots: Vec<Option<OpenFile>>,
    /// Some program of the run has a ROLLBACK statement.
    pub can_roll_back: bool,
}

impl OpenFiles {
    pub fn find(&self, identity: Identity) -> Option<usize> {
        self.slots.iter().position(|file| file.as_ref().is_some_and(|file| file.identity == identity))
    }

    #[inline]
    pub fn get(&mut self, index: usize) -> &mut OpenFile {
        self.slots[index].as_mut().expect("a connector's file is open")
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut OpenFile> {
        self.slots.iter_mut().flatten()
    }

    pub fn insert(&mut self, file: OpenFile) -> usize {
        let _critical = signals::enter_critical_section();
        let index = self.slots.iter().position(Option::is_none).unwrap_or(self.slots.len());
        self.slots.resize_with(self.slots.len().max(index + 1), || None);
        self.slots[index] = Some(file);
        index
    }

    /// Closes the file if no other connector uses it.
    pub fn detach(&mut self, index: usize, connector: usize) {
        self.get(index).remove_claim(connector);
        let critical = signals::enter_critical_section();
        let unused = self.slots[index].take_if(|file| file.claims.is_empty());
        drop(critical);
        std::mem::forget(unused.filter(|file| file.is_inherited));
    }
}
