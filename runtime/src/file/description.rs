//! What a program declares about a file, and the words in which it asks for each operation.

crate::coded! {
    Organization { Sequential, LineSequential, Relative, Indexed }
}

crate::coded! {
    Mode { Closed, Input, Output, InputOutput, Extend }
}

crate::coded! {
    Closing {
        Normal,
        Lock,
        /// REEL or UNIT, which leaves a disk file open.
        Reel,
        NoRewind,
        /// For CANCEL: closes the file if it is open, and lifts a lock.
        Reset,
    }
}

crate::coded! {
    Reading { Next, Previous, ByKey }
}

crate::coded! {
    /// The relation of START.
    Relation { Equal, Greater, NotLess, Less, NotGreater, First, Last }
}

crate::coded! {
    /// Which other connectors may have the file open, from the most to the fewest.
    Sharing { Unspecified, AllOther, ReadOnly, NoOther }
}

crate::coded! {
    LockMode { Manual, Automatic, ManualMultiple, AutomaticMultiple }
}

impl LockMode {
    pub(super) fn is_automatic(self) -> bool {
        matches!(self, Self::Automatic | Self::AutomaticMultiple)
    }

    pub(super) fn is_multiple(self) -> bool {
        matches!(self, Self::ManualMultiple | Self::AutomaticMultiple)
    }
}

crate::coded! {
    /// What ROLLBACK undoes in a file.
    Recovery {
        /// Everything but the records added to a sequential file, which is often a log or a report.
        Updates,
        /// WITH ROLLBACK.
        All,
        /// APPLY COMMIT: everything, and an abnormal end of the run does so too.
        Transactional,
        /// The program has an APPLY COMMIT clause that omits the file.
        None,
    }
}

crate::coded! {
    LockPhrase { None, Lock, NoLock, IgnoringLock }
}

crate::coded! {
    /// What a statement does when it meets a lock.
    Retry { None, Times, Milliseconds, Forever, Advance }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct OpenOptions {
    pub sharing: Sharing,
    pub lock_mode: LockMode,
    pub recovery: Recovery,
}

/// A statement's phrases about locks.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Phrases {
    pub lock: LockPhrase,
    pub retry: Retry,
    pub retry_amount: i64,
}

/// The ADVANCING phrase of a WRITE, as bits above the count of lines.
pub mod advancing {
    pub const LINES: i64 = 0xffff_ffff;
    pub const AFTER: i64 = 1 << 32;
    pub const BEFORE: i64 = 1 << 33;
    pub const PAGE: i64 = 1 << 34;
}

/// The result of an operation is its status, with this bit for END-OF-PAGE, or a record's length from this bit up.
pub const DETAIL_SHIFT: i64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub offset: usize,
    pub size: usize,
    pub duplicates: bool,
}

impl Key {
    pub(super) fn of(self, record: &[u8]) -> &[u8] {
        &record[self.offset..self.offset + self.size]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub organization: Organization,
    pub sequential_access: bool,
    pub optional: bool,
    pub ebcdic: bool,
    pub min_length: usize,
    pub max_length: usize,
    /// The prime key first.
    pub keys: Vec<Key>,
}

impl Description {
    /// Indexed files store these bytes, so their layout must not change.
    pub fn to_bytes(&self) -> Vec<u8> {
        let flags = [self.sequential_access, self.optional, self.ebcdic].map(usize::from);
        let keys = self.keys.iter().flat_map(|key| [key.offset, key.size, key.duplicates.into()]);
        let words = [self.organization as usize, self.min_length, self.max_length].into_iter().chain(flags).chain(keys);
        words.flat_map(|word| (word as u32).to_le_bytes()).collect()
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let words: Vec<usize> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word) as usize).collect();
        let (&[organization, min_length, max_length, access, optional, ebcdic], keys) = words.split_first_chunk()?;
        let keys = keys.as_chunks().0.iter().map(|&[offset, size, flag]| Key { offset, size, duplicates: flag != 0 });
        Some(Self {
            organization: Organization::from_code(organization as i64),
            sequential_access: access != 0,
            optional: optional != 0,
            ebcdic: ebcdic != 0,
            min_length,
            max_length,
            keys: keys.collect(),
        })
    }

    pub(super) fn is_variable(&self) -> bool {
        self.min_length != self.max_length
    }
}
