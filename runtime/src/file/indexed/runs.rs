//! Sorted runs of entries in an unnamed scratch file: the changes that no longer fit the memtable.

use std::io;
use std::ops::Range;
use std::path::Path;

use super::entry::{self, Entry, Seek};
use crate::file::descriptor::Descriptor;

/// A block is the unit of a search. It ends with the first entry that takes it past this length.
const BLOCK_LENGTH: usize = if cfg!(test) { 128 } else { 4 << 10 };
const WRITE_LENGTH: usize = 96 << 10;
/// A forward cursor doubles its reads up to this many blocks.
const MAX_READ_AHEAD: usize = 8;

struct Block {
    first_key: Box<[u8]>,
    offset: u64,
}

pub struct Run {
    blocks: Vec<Block>,
    end_offset: u64,
}

/// The runs follow each other in the file, oldest first, so its contents are a valid log payload.
pub struct Runs {
    pub scratch: Descriptor,
    pub list: Vec<Run>,
    pub length: u64,
}

impl Runs {
    /// Prefers the data file's `directory`, since the temporary one is often in memory. A reader may not be able to
    /// write there.
    pub fn create(directory: &Path) -> io::Result<Self> {
        let file = tempfile::tempfile_in(directory).or_else(|_| tempfile::tempfile())?;
        Ok(Self { scratch: Descriptor::new(file, false), list: Vec::new(), length: 0 })
    }

    pub fn start_run(&self) -> RunWriter<'_> {
        let run = Run { blocks: Vec::new(), end_offset: self.length };
        RunWriter { scratch: &self.scratch, run, buffer: Vec::new(), block_end: 0 }
    }

    pub fn push(&mut self, run: Run) {
        self.length = run.end_offset;
        self.list.push(run);
    }

    pub fn open_cursor(&self, index: usize, seek: Seek) -> io::Result<RunCursor<'_>> {
        let run = &self.list[index];
        let block = run.blocks.partition_point(|block| seek.is_above(&block.first_key)).saturating_sub(1);
        let mut cursor = RunCursor {
            scratch: &self.scratch,
            run,
            blocks: 0..0,
            bytes: Vec::new(),
            offsets: Vec::new(),
            remaining: 0..0,
            current: 0,
            is_forward: seek.is_forward,
        };
        cursor.load(block..run.blocks.len().min(block + 1))?;
        let index = cursor.offsets.partition_point(|&offset| seek.is_above(Entry::decode(&cursor.bytes[offset..]).key));
        cursor.remaining = if seek.is_forward { index..cursor.offsets.len() } else { 0..index };
        Ok(cursor)
    }
}

impl Run {
    fn get_block_offset(&self, index: usize) -> u64 {
        self.blocks.get(index).map_or(self.end_offset, |block| block.offset)
    }
}

pub struct RunWriter<'a> {
    scratch: &'a Descriptor,
    run: Run,
    buffer: Vec<u8>,
    block_end: u64,
}

impl RunWriter<'_> {
    /// Entries come in key order.
    #[inline]
    pub fn push(&mut self, entry: Entry) -> io::Result<()> {
        let offset = self.run.end_offset + self.buffer.len() as u64;
        if offset >= self.block_end {
            self.run.blocks.push(Block { first_key: entry.key.into(), offset });
            self.block_end = offset + BLOCK_LENGTH as u64;
        }
        entry.encode(&mut self.buffer);
        if self.buffer.len() >= WRITE_LENGTH { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.scratch.write_at(&self.buffer, self.run.end_offset)?;
        self.run.end_offset += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Run> {
        self.flush().map(|()| self.run)
    }
}

pub struct RunCursor<'a> {
    scratch: &'a Descriptor,
    run: &'a Run,
    /// The blocks that are in `bytes`, and the offsets there of their entries.
    blocks: Range<usize>,
    bytes: Vec<u8>,
    offsets: Vec<usize>,
    /// The indices in `offsets` that have not been visited.
    remaining: Range<usize>,
    current: usize,
    is_forward: bool,
}

impl RunCursor<'_> {
    fn load(&mut self, blocks: Range<usize>) -> io::Result<()> {
        let (start, end) = (self.run.get_block_offset(blocks.start), self.run.get_block_offset(blocks.end));
        self.bytes.resize((end - start) as usize, 0);
        if self.scratch.read_at(&mut self.bytes, start)? < self.bytes.len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.offsets.clear();
        self.offsets.extend(entry::decode_all(&self.bytes).map(|(offset, _)| offset));
        (self.blocks, self.remaining) = (blocks, 0..self.offsets.len());
        Ok(())
    }

    /// Moves to the next entry, and returns whether there is one.
    #[inline]
    pub fn advance(&mut self) -> io::Result<bool> {
        if self.remaining.is_empty() {
            let Range { start, end } = self.blocks;
            let read_ahead = (2 * (end - start)).min(MAX_READ_AHEAD);
            self.load(match self.is_forward {
                true => end..self.run.blocks.len().min(end + read_ahead),
                false => start.saturating_sub(1)..start,
            })?;
        }
        let index = if self.is_forward { self.remaining.next() } else { self.remaining.next_back() };
        Ok(index.map(|index| self.current = self.offsets[index]).is_some())
    }

    #[inline]
    pub fn get_entry(&self) -> Entry<'_> {
        Entry::decode(&self.bytes[self.current..])
    }
}
