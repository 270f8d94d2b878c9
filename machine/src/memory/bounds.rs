//! The page table in a form that lets translated code check a run of bytes with one comparison.

use super::{ADDRESS_LIMIT, Access, HostMapping, PAGE};
use std::io;
use std::ops::Range;

/// Twice the pages there are, so that an access which wraps round the top of 64 bits finds an empty entry.
pub const BOUNDS_ENTRIES: u64 = 2 * ADDRESS_LIMIT / PAGE;

/// Two tables of words: for reading, and for both reading and writing. A page's entry is 0 if it forbids that, and
/// otherwise the address where it ends, or where the next page ends if that one allows the same.
pub struct Bounds(HostMapping);

impl Bounds {
    pub fn new() -> io::Result<Self> {
        let (length, writable) = (2 * 8 * BOUNDS_ENTRIES as usize, libc::PROT_READ | libc::PROT_WRITE);
        // A low address fits in an instruction.
        HostMapping::new(length, writable, libc::MAP_PRIVATE | libc::MAP_32BIT)
            .or_else(|_| HostMapping::new(length, writable, libc::MAP_PRIVATE))
            .map(Self)
    }

    pub fn tables(&self) -> [usize; 2] {
        [self.0.start as usize, self.0.start as usize + self.0.length / 2]
    }

    /// Follows a change to the entries of `pages` for these addresses.
    pub fn update(&mut self, pages: &[u8], changed: Range<u64>) {
        // SAFETY: the mapping is ours, has this length and is borrowed through `&mut self`.
        let words = unsafe { std::slice::from_raw_parts_mut(self.0.start.cast::<u64>(), self.0.length / 8) };
        for (table, access) in words.chunks_mut(BOUNDS_ENTRIES as usize).zip([Access::READ, Access::DATA]) {
            for page in (changed.start / PAGE).saturating_sub(1)..changed.end / PAGE {
                let allowed =
                    pages[page as usize..].iter().take(2).take_while(|&&entry| Access(entry).includes(access));
                let end = allowed.zip(page + 1..).last().map_or(0, |(_, next)| next * PAGE);
                // Reserving address space must not commit memory for its entries.
                if table[page as usize] != end {
                    table[page as usize] = end;
                }
            }
        }
    }
}
