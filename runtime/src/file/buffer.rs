//! The one buffer of a sequential or relative disk file: appended bytes, and a cache of blocks that are updated in place.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{Ordering, compiler_fence};

use super::descriptor::Descriptor;
use super::open_file::Content;
use super::status::{self, Result};
use crate::signals;

const TAIL_LIMIT: usize = 128 << 10;
const BLOCK_LENGTH: usize = 4096;
const SLOT_COUNT: usize = 8192;

struct Block {
    number: Option<u64>,
    is_dirty: bool,
    bytes: Box<[u8; BLOCK_LENGTH]>,
}

/// What reverses the changes of a transaction.
struct Undo {
    /// Each offset that was written in place, with what was there.
    before_images: Vec<(u64, Box<[u8]>)>,
    length: u64,
    undoes_appends: bool,
    has_appended: bool,
}

pub(super) struct Buffer {
    descriptor: Arc<Descriptor>,
    /// Includes what is not written yet.
    pub length: u64,
    /// Changes whenever bytes that a reader may have copied do.
    pub version: u64,
    /// Another process may change the file between statements, so few blocks are worth caching.
    is_volatile: bool,
    /// Appended bytes, and how many of them whole statements wrote. While there are any, no block is cached.
    tail: Vec<u8>,
    complete_length: usize,
    /// A block's slot follows from its number, and it is written when another needs that slot.
    slots: Vec<Option<Block>>,
    needs_sync: bool,
    undo: Option<Undo>,
}

impl Buffer {
    /// The file counts as empty until [`Self::read_length`].
    pub fn new(descriptor: Arc<Descriptor>) -> Self {
        let (tail, slots, is_volatile, needs_sync) = (Vec::new(), Vec::new(), false, false);
        Self { descriptor, length: 0, version: 0, is_volatile, tail, complete_length: 0, slots, needs_sync, undo: None }
    }

    /// For a buffer that holds nothing unwritten.
    pub fn read_length(&mut self) -> io::Result<()> {
        self.length = self.descriptor.get_length()?;
        self.version += 1;
        Ok(())
    }

    /// Enough of the start of the file to tell its kind.
    pub fn read_prefix(&mut self) -> io::Result<Vec<u8>> {
        let mut prefix = vec![0; BLOCK_LENGTH.min(self.length as usize)];
        let length = self.read_uncached(0, &mut prefix)?;
        prefix.truncate(length);
        Ok(prefix)
    }

    /// Discards the contents from `length` on.
    pub fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.flush()?;
        self.discard_blocks();
        self.descriptor.truncate(length)?;
        (self.length, self.needs_sync) = (self.length.min(length), true);
        self.version += 1;
        Ok(())
    }

    fn discard_blocks(&mut self) {
        if !self.slots.is_empty() {
            let _critical = signals::enter_critical_section();
            self.slots.clear();
        }
    }

    /// Makes room for a record to be appended, so that a full disk fails its WRITE before any of it is buffered.
    #[inline]
    pub fn start_append(&mut self) -> io::Result<()> {
        if self.tail.len() >= TAIL_LIMIT || !self.slots.is_empty() {
            self.flush()?;
            self.discard_blocks();
        }
        if let Some(undo) = &mut self.undo {
            undo.has_appended = true;
        }
        Ok(())
    }

    /// Makes what was appended part of what a signal handler saves.
    #[inline]
    pub fn end_append(&mut self) {
        compiler_fence(Ordering::SeqCst);
        self.complete_length = self.tail.len();
    }

    #[cold]
    fn grow_tail(&mut self, length: usize) -> io::Result<()> {
        // Only ADVANCING by a great many lines gets here with so much.
        if self.tail.len() >= 64 * TAIL_LIMIT {
            self.end_append();
            self.flush_tail()?;
        }
        let _critical = signals::enter_critical_section();
        self.tail.reserve(length.max(4096));
        Ok(())
    }

    fn flush_tail(&mut self) -> io::Result<()> {
        if self.complete_length == 0 {
            return Ok(());
        }
        // A handler must not find bytes in the buffer that are already in the file.
        let _critical = signals::enter_critical_section();
        while self.complete_length > 0 {
            let count = self.descriptor.append(&self.tail[..self.complete_length])?;
            self.tail.drain(..count);
            (self.complete_length, self.needs_sync) = (self.complete_length - count, true);
        }
        Ok(())
    }

    fn write_back(&mut self, slot: usize) -> io::Result<()> {
        if let Some(Block { number: Some(number), is_dirty: is_dirty @ true, bytes }) = &mut self.slots[slot] {
            let offset = *number * BLOCK_LENGTH as u64;
            self.needs_sync = true;
            self.descriptor.write_at(&bytes[..BLOCK_LENGTH.min((self.length - offset) as usize)], offset)?;
            *is_dirty = false;
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.flush_tail()?;
        (0..self.slots.len()).try_for_each(|slot| self.write_back(slot))
    }

    #[cold]
    fn load_block(&mut self, slot: usize, number: u64) -> io::Result<()> {
        self.flush_tail()?;
        if slot >= self.slots.len() {
            let _critical = signals::enter_critical_section();
            self.slots.resize_with((slot + 1).next_power_of_two(), || None);
        }
        self.write_back(slot)?;
        let new_block = || Block { number: None, is_dirty: false, bytes: Box::new([0; _]) };
        let (block, offset) = (self.slots[slot].get_or_insert_with(new_block), number * BLOCK_LENGTH as u64);
        let stored_length = self.length.saturating_sub(offset).min(BLOCK_LENGTH as u64) as usize;
        block.number = None;
        let length = self.descriptor.read_at(&mut block.bytes[..stored_length], offset)?;
        block.bytes[length..].fill(0);
        block.number = Some(number);
        Ok(())
    }

    /// Visits the parts of the blocks that hold `length` bytes from `offset`, with how many bytes came before each.
    #[inline]
    fn visit_blocks(
        &mut self,
        offset: u64,
        length: usize,
        mut visit: impl FnMut(&mut Block, std::ops::Range<usize>, usize),
    ) -> io::Result<()> {
        let (mut done, slot_mask) = (0, if self.is_volatile { 3 } else { SLOT_COUNT - 1 });
        while done < length {
            let (number, start) =
                ((offset + done as u64) / BLOCK_LENGTH as u64, (offset as usize + done) % BLOCK_LENGTH);
            let (slot, count) = (number as usize & slot_mask, (length - done).min(BLOCK_LENGTH - start));
            match self.slots.get_mut(slot) {
                Some(Some(block)) if block.number == Some(number) => {
                    visit(block, start..start + count, done);
                    done += count;
                }
                _ => self.load_block(slot, number)?,
            }
        }
        Ok(())
    }

    /// Past the end of the file there are zeros.
    #[inline]
    pub fn read_at(&mut self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.visit_blocks(offset, out.len(), |block, range, done| {
            out[done..done + range.len()].copy_from_slice(&block.bytes[range]);
        })
    }

    /// Reads from the file itself, and returns the length, which is 0 at its end.
    pub fn read_uncached(&mut self, offset: u64, out: &mut [u8]) -> io::Result<usize> {
        self.flush()?;
        self.descriptor.read_at(out, offset)
    }

    /// Brings a range into the cache, so that a failure comes before any of a record is changed.
    #[inline]
    pub fn start_write(&mut self, offset: u64, length: usize) -> io::Result<()> {
        self.visit_blocks(offset, length, |_, _, _| {})?;
        if self.undo.is_some() {
            let mut image = vec![0; length].into_boxed_slice();
            self.read_at(offset, &mut image)?;
            let _critical = signals::enter_critical_section();
            self.undo.iter_mut().for_each(|undo| undo.before_images.push((offset, std::mem::take(&mut image))));
        }
        Ok(())
    }

    /// Writes within a range that was given to [`Self::start_write`].
    #[inline]
    pub fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.length = self.length.max(offset + bytes.len() as u64);
        self.version += 1;
        self.visit_blocks(offset, bytes.len(), |block, range, done| {
            block.is_dirty = true;
            block.bytes[range.clone()].copy_from_slice(&bytes[done..done + range.len()]);
        })
    }

    fn reverse_changes(&mut self) -> io::Result<()> {
        self.flush()?;
        let Some(undo) = &self.undo else { return Ok(()) };
        undo.before_images.iter().rev().try_for_each(|(offset, image)| self.descriptor.write_at(image, *offset))?;
        // What other processes have added lies beyond the old end too.
        if if undo.has_appended { undo.undoes_appends } else { !self.is_volatile } {
            self.descriptor.truncate(undo.length)?;
        }
        self.needs_sync = true;
        Ok(())
    }
}

impl Write for Buffer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.tail.capacity() - self.tail.len() < bytes.len() {
            self.grow_tail(bytes.len())?;
        }
        self.tail.extend_from_slice(bytes);
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Buffer::flush(self)
    }
}

impl Content for Buffer {
    fn reopen(&self, descriptor: Arc<Descriptor>) -> Result<Box<dyn Content>> {
        let mut buffer = Self { version: self.version, ..Self::new(descriptor) };
        buffer.read_length()?;
        Ok(Box::new(buffer))
    }

    fn refresh(&mut self) -> Result<()> {
        // Anything unwritten is from a statement that failed.
        (self.complete_length, self.is_volatile) = (0, true);
        self.tail.clear();
        self.slots.iter_mut().flatten().for_each(|block| (block.number, block.is_dirty) = (None, false));
        Ok(self.read_length()?)
    }

    fn publish(&mut self) -> Result<()> {
        Ok(self.flush()?)
    }

    fn commit(&mut self) -> Result<()> {
        self.flush()?;
        if self.needs_sync {
            self.descriptor.sync()?;
        }
        self.needs_sync = false;
        Ok(())
    }

    fn start_transaction(&mut self, undoes_appends: bool) {
        let _critical = signals::enter_critical_section();
        self.undo = Some(Undo { before_images: Vec::new(), length: self.length, undoes_appends, has_appended: false });
    }

    fn roll_back(&mut self) -> Result<()> {
        status::require(self.undo.is_some(), status::NO_UNDO)?;
        self.reverse_changes()?;
        self.discard_blocks();
        Ok(self.read_length()?)
    }

    fn salvage(&mut self, rolls_back: bool) -> io::Result<()> {
        if rolls_back { self.reverse_changes() } else { self.flush() }
    }
}
