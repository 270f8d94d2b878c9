//! The part of a disk file that a sequential reader has read ahead.

use std::io::{self, BufRead, Read};

use crate::file::buffer::Buffer;
use crate::text;

/// Reads start short, for a program that wants one record, and double.
const MIN_READ_LENGTH: usize = 4 << 10;
const MAX_READ_LENGTH: usize = 128 << 10;

#[derive(Default)]
pub struct Window {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    /// The file offset of the byte at `end`.
    end_offset: u64,
    /// The buffer's version for which the bytes hold.
    pub version: u64,
}

impl Window {
    #[inline]
    pub fn open<'a>(&'a mut self, buffer: &'a mut Buffer) -> WindowReader<'a> {
        if self.version != buffer.version {
            self.end_offset -= (self.end - self.start) as u64;
            (self.start, self.end, self.version) = (0, 0, buffer.version);
        }
        WindowReader { window: self, buffer }
    }
}

pub struct WindowReader<'a> {
    window: &'a mut Window,
    buffer: &'a mut Buffer,
}

impl WindowReader<'_> {
    #[cold]
    fn refill(&mut self) -> io::Result<()> {
        let window = &mut *self.window;
        let length = (2 * window.end).clamp(MIN_READ_LENGTH, MAX_READ_LENGTH);
        window.bytes.resize(window.bytes.len().max(length), 0);
        let count = self.buffer.read_uncached(window.end_offset, &mut window.bytes[..length])?;
        (window.start, window.end, window.end_offset) = (0, count, window.end_offset + count as u64);
        Ok(())
    }
}

impl Read for WindowReader<'_> {
    #[inline]
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = text::put(self.fill_buf()?, out);
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for WindowReader<'_> {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.window.start == self.window.end {
            self.refill()?;
        }
        Ok(&self.window.bytes[self.window.start..self.window.end])
    }

    #[inline]
    fn consume(&mut self, count: usize) {
        self.window.start += count;
    }
}
