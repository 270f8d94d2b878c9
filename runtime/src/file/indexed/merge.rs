//! Merges cursors over the memtable and the sorted runs. Of the entries for one key, only the newest is seen.

use std::cmp::Ordering;
use std::io;

use super::entry::{Entry, compare_keys, get_head};
use super::memtable::MemtableCursor;
use super::runs::RunCursor;

enum Source<'a> {
    Memtable(MemtableCursor<'a>, Entry<'a>),
    Run(RunCursor<'a>),
}

impl Source<'_> {
    #[inline]
    fn get_entry(&self) -> Entry<'_> {
        match self {
            Self::Memtable(_, entry) => *entry,
            Self::Run(cursor) => cursor.get_entry(),
        }
    }

    #[inline]
    fn advance(&mut self) -> io::Result<bool> {
        match self {
            Self::Memtable(cursor, entry) => Ok(cursor.next().map(|next| *entry = next).is_some()),
            Self::Run(cursor) => cursor.advance(),
        }
    }
}

pub struct Merge<'a> {
    /// Newest first.
    sources: Vec<Source<'a>>,
    /// The head of the current key and the index of each source that has one, the next in turn last. No two of these
    /// keys are equal.
    queue: Vec<(u128, usize)>,
    is_forward: bool,
}

impl<'a> Merge<'a> {
    /// Each iterator yields the newest first.
    pub fn new(
        memtable: impl Iterator<Item = MemtableCursor<'a>>,
        runs: impl Iterator<Item = io::Result<RunCursor<'a>>>,
        is_forward: bool,
    ) -> io::Result<Self> {
        let sources = memtable.map(|cursor| Ok(Source::Memtable(cursor, Entry::new(&[], None))));
        let sources = sources.chain(runs.map(|cursor| cursor.map(Source::Run))).collect::<io::Result<Vec<_>>>()?;
        let mut merge = Self { queue: Vec::with_capacity(sources.len()), sources, is_forward };
        (0..merge.sources.len()).try_for_each(|index| merge.enqueue_next(index))?;
        Ok(merge)
    }

    #[inline]
    pub fn peek(&self) -> Option<Entry<'_>> {
        self.queue.last().map(|&(_, index)| self.sources[index].get_entry())
    }

    #[inline]
    pub fn advance(&mut self) -> io::Result<()> {
        self.queue.pop().map_or(Ok(()), |(_, index)| self.enqueue_next(index))
    }

    /// Advances a source that is not in the queue, and puts it there.
    #[inline]
    fn enqueue_next(&mut self, mut index: usize) -> io::Result<()> {
        while self.sources[index].advance()? {
            let key = self.sources[index].get_entry().key;
            let head = get_head(key);
            let compare = |&(other_head, other): &(u128, usize)| -> Ordering {
                let order = head.cmp(&other_head).then_with(|| compare_keys(key, self.sources[other].get_entry().key));
                if self.is_forward { order } else { order.reverse() }
            };
            match self.queue.binary_search_by(compare) {
                Err(position) => {
                    self.queue.insert(position, (head, index));
                    break;
                }
                // The older of the two entries is skipped.
                Ok(position) if self.queue[position].1 > index => {
                    std::mem::swap(&mut self.queue[position].1, &mut index)
                }
                Ok(_) => {}
            }
        }
        Ok(())
    }
}
