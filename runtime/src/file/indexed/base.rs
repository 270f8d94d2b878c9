//! The entries as of the last checkpoint: the B-tree, or a copy of it in memory if it fits and has been searched often
//! enough to pay for reading it.

use super::container::Container;
use super::entry::{Entry, Seek};
use super::hash_index::{HashIndex, hash_key};
use super::memtable::Memtable;
use super::tree::Tree;
use crate::file::status::Result;

const CACHE_SIZE: usize = 128 << 20;
const SNAPSHOT_LIMIT: u64 = if cfg!(test) { 64 << 10 } else { 256 << 20 };
/// What an entry costs in a snapshot beyond what it does in the tree.
const SNAPSHOT_OVERHEAD: u64 = 32;
/// About how many entries can be loaded in the time of one search of the tree.
const LOADS_PER_SEARCH: u64 = 64;

pub enum Base {
    Empty,
    Tree {
        tree: Tree,
        container: Box<Container>,
        searches_until_snapshot: u64,
    },
    /// `offsets` has the prime keys, by hash. The others are mostly reached by scans.
    Snapshot {
        entries: Memtable,
        offsets: HashIndex,
    },
}

fn is_prime(key: &[u8]) -> bool {
    key.first() == Some(&0)
}

impl Base {
    pub fn open(container: &Container) -> Result<Self> {
        if container.header.tree_length == 0 {
            return Ok(Self::Empty);
        }
        let tree = Tree::open(container, CACHE_SIZE)?;
        let count = tree.count_entries()?;
        let fits = container.header.tree_length + count * SNAPSHOT_OVERHEAD <= SNAPSHOT_LIMIT;
        let searches_until_snapshot = if fits { count / LOADS_PER_SEARCH + 16 } else { u64::MAX };
        Ok(Self::Tree { tree, container: Box::new(container.clone()), searches_until_snapshot })
    }

    pub fn count_entries(&self) -> Result<u64> {
        match self {
            Self::Empty => Ok(0),
            Self::Tree { tree, .. } => tree.count_entries(),
            Self::Snapshot { entries, .. } => Ok(entries.count_sorted() as u64),
        }
    }

    #[inline]
    fn count_search(&mut self) {
        if let Self::Tree { searches_until_snapshot, .. } = self {
            *searches_until_snapshot = searches_until_snapshot.wrapping_sub(1);
            if *searches_until_snapshot == 0 {
                // A corrupt page must fail only the statements that need it, and the tree reports it to those.
                _ = self.load_snapshot();
            }
        }
    }

    #[cold]
    fn load_snapshot(&mut self) -> Result<()> {
        let Self::Tree { container, .. } = self else { return Ok(()) };
        // Each page is read once, so a cache would only double the memory.
        let (tree, mut entries, mut offsets) = (Tree::open(container, 0)?, Memtable::default(), Vec::new());
        entries.reserve(container.header.tree_length as usize);
        tree.scan(Seek::ALL, |key, value| {
            let offset = entries.push_in_order(Entry::new(key, Some(value)));
            offsets.extend(is_prime(key).then(|| (hash_key(key), offset)));
            Ok(true)
        })?;
        // In a loop of their own, the cache misses overlap.
        let mut index = HashIndex::with_capacity(offsets.len());
        offsets.into_iter().for_each(|(hash, offset)| _ = index.insert(hash, offset));
        *self = Self::Snapshot { entries, offsets: index };
        Ok(())
    }

    #[inline]
    pub fn prefetch(&self, hash: u32) {
        if let Self::Snapshot { offsets, .. } = self {
            offsets.prefetch(hash);
        }
    }

    #[inline]
    pub fn get<T>(&mut self, key: &[u8], hash: u32, take: impl FnOnce(&[u8]) -> T) -> Result<Option<T>> {
        self.count_search();
        let (entries, offsets) = match self {
            Self::Empty => return Ok(None),
            Self::Tree { tree, .. } => return tree.get(key, take),
            Self::Snapshot { entries, offsets } => (entries, offsets),
        };
        if is_prime(key) {
            let Some(offset) = offsets.get(hash) else { return Ok(None) };
            entries.prefetch_entry(offset);
            if let entry = entries.get_entry(offset)
                && entry.key == key
            {
                return Ok(entry.value.map(take));
            }
        }
        let found = entries.open_cursors(Seek::at_or_after(key)).flatten().next();
        Ok(found.filter(|entry| entry.key == key).and_then(|entry| entry.value).map(take))
    }

    /// Visits entries, nearest first, until `visit` returns false.
    #[inline]
    pub fn scan(&mut self, seek: Seek, mut visit: impl FnMut(&[u8], &[u8]) -> Result<bool>) -> Result<()> {
        self.count_search();
        match self {
            Self::Empty => {}
            Self::Tree { tree, .. } => tree.scan(seek, visit)?,
            Self::Snapshot { entries, .. } => {
                let mut cursor = entries.open_cursors(seek).flatten();
                while let Some(entry) = cursor.next()
                    && visit(entry.key, entry.value.unwrap_or_default())?
                {}
            }
        }
        Ok(())
    }
}
