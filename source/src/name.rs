//! Interned names. Ids are small and dense, so a table keyed by name can be a plain vector.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::{LazyLock, Mutex, PoisonError};

use bumpalo::Bump;
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// A string stored once for the life of the process.
///
/// Names have no order: ids depend on what was interned first, and output must not.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(u32);

struct Interner {
    table: HashTable<(&'static str, Name)>,
    storage: Bump,
}

static TEXTS: boxcar::Vec<&'static str> = boxcar::Vec::new();
static INTERNER: LazyLock<Mutex<Interner>> =
    LazyLock::new(|| Mutex::new(Interner { table: HashTable::with_capacity(1500), storage: Bump::new() }));

impl Name {
    pub fn new(text: &str) -> Self {
        let hash = FxBuildHasher.hash_one(text);
        let mut interner = INTERNER.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, name)) = interner.table.find(hash, |&(known, _)| known == text) {
            return name;
        }
        // SAFETY: the arena is in a static and is never reset, so its allocations live for ever.
        let text: &'static str = unsafe { &*std::ptr::from_ref(interner.storage.alloc_str(text)) };
        let name = Self(TEXTS.push(text) as u32);
        interner.table.insert_unique(hash, (text, name), |&(known, _)| FxBuildHasher.hash_one(known));
        name
    }

    #[inline]
    pub fn as_str(self) -> &'static str {
        TEXTS[self.index()]
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
