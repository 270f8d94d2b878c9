//! redb's storage within a [`Container`]. Each page is stored behind a CRC-32: redb trusts the pages that it reads, so
//! the check here is what turns corruption into a file status.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use redb::{BackendError, StorageBackend};

use super::container::{Container, Header, TREE_HEADER_LENGTH};
use crate::file::descriptor::Descriptor;

pub const PAGE_LENGTH: usize = 4096;
const FRAME_LENGTH: usize = 4 + PAGE_LENGTH;
const FIRST_FRAME_OFFSET: u64 = 16;
const WRITE_LENGTH: usize = 96 << 10;
const MAX_UNWRITTEN_COUNT: usize = if cfg!(test) { 2 } else { 48 };
/// The disk starts on the pages after each so many, but for the latest, whose neighbours are still to come.
const WRITEBACK_PAGE_COUNT: u64 = 2048;
const MAX_READ_AHEAD: u64 = 32;

pub fn get_page_offset(page: u64) -> u64 {
    FIRST_FRAME_OFFSET + page * FRAME_LENGTH as u64
}

pub fn count_pages_below(offset: u64) -> u64 {
    offset.saturating_sub(FIRST_FRAME_OFFSET) / FRAME_LENGTH as u64
}

/// The page's number is part of the sum, so a page at the wrong offset fails too.
fn compute_checksum(page: u64, bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(page as u32);
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

pub fn read_page(descriptor: &Descriptor, page: u64, out: &mut [u8; PAGE_LENGTH]) -> io::Result<()> {
    let mut frame = [0; FRAME_LENGTH];
    let length = descriptor.read_at(&mut frame, get_page_offset(page))?;
    decode_frame(page, &frame[..length], out)
}

/// `bytes` starts at the page's frame.
fn decode_frame(page: u64, bytes: &[u8], out: &mut [u8; PAGE_LENGTH]) -> io::Result<()> {
    let problem = match bytes.first_chunk::<FRAME_LENGTH>() {
        None => "is truncated",
        Some(frame) if frame[..4] != compute_checksum(page, &frame[4..]) => "fails its checksum",
        Some(frame) => {
            out.copy_from_slice(&frame[4..]);
            return Ok(());
        }
    };
    Err(io::Error::other(format!("the file is corrupt: page {page} {problem}")))
}

/// Frames that were read in one system call. A scan mostly asks for pages in ascending order.
#[derive(Debug, Default)]
struct ReadAhead {
    frames: Vec<u8>,
    pages: Range<u64>,
}

impl ReadAhead {
    fn read_page(&mut self, descriptor: &Descriptor, page: u64, out: &mut [u8; PAGE_LENGTH]) -> io::Result<()> {
        if !self.pages.contains(&page) {
            let is_ascending = (self.pages.end..self.pages.end + 4).contains(&page);
            let count =
                if is_ascending { (2 * (self.pages.end - self.pages.start)).clamp(1, MAX_READ_AHEAD) } else { 1 };
            self.pages = page..page;
            self.frames.resize(count as usize * FRAME_LENGTH, 0);
            let length = descriptor.read_at(&mut self.frames, get_page_offset(page))?;
            self.frames.truncate(length);
            self.pages.end += (length / FRAME_LENGTH) as u64;
        }
        decode_frame(page, &self.frames[(page - self.pages.start) as usize * FRAME_LENGTH..], out)
    }
}

#[derive(Debug)]
pub enum WritePolicy {
    /// Pages stay in memory. This lets a reader recover a database whose writer died.
    Private,
    /// Pages go to the file, whose header does not refer to them until the caller switches it.
    Unpublished,
    /// Each of redb's commits is durable.
    Durable,
}

#[derive(Debug)]
pub struct PageStore {
    pub container: Container,
    /// As redb has written them. They reach the file at a sync, and only after the pages that they refer to.
    pub tree_header: [u8; TREE_HEADER_LENGTH],
    pub tree_length: u64,
    policy: WritePolicy,
    /// Pages that wait for their neighbours, since redb writes them in no particular order.
    unwritten: BTreeMap<u64, Box<[u8; PAGE_LENGTH]>>,
    read_ahead: ReadAhead,
    has_unsynced_pages: bool,
    pub written_page_count: u64,
    /// The end of the highest page that has been written, and the same as of the last header that was.
    written_end: u64,
    pub published_end: u64,
}

impl PageStore {
    pub fn flush(&mut self) -> io::Result<()> {
        let Some((&last_page, _)) = self.unwritten.last_key_value() else { return Ok(()) };
        if let end = get_page_offset(last_page + 1)
            && end > self.container.header.log_offset
        {
            self.container.move_log(end + end / 2)?;
        }
        self.read_ahead.pages = 0..0;
        let (mut pages, mut frames) =
            (self.unwritten.iter().peekable(), Vec::with_capacity(WRITE_LENGTH + FRAME_LENGTH));
        while let Some((&page, bytes)) = pages.next() {
            frames.extend_from_slice(&compute_checksum(page, &bytes[..]));
            frames.extend_from_slice(&bytes[..]);
            if frames.len() >= WRITE_LENGTH || pages.peek().is_none_or(|&(&next, _)| next != page + 1) {
                let offset = get_page_offset(page + 1) - frames.len() as u64;
                self.container.descriptor.write_at(&frames, offset)?;
                frames.clear();
            }
        }
        self.unwritten.clear();
        Ok(())
    }

    fn read_page(&mut self, page: u64, out: &mut [u8; PAGE_LENGTH]) -> io::Result<()> {
        match self.unwritten.get(&page) {
            Some(bytes) => *out = **bytes,
            None if page == 0 => {
                out.fill(0);
                out[..TREE_HEADER_LENGTH].copy_from_slice(&self.tree_header);
            }
            None => self.read_ahead.read_page(&self.container.descriptor, page, out)?,
        }
        Ok(())
    }

    fn write_page(&mut self, page: u64, bytes: &[u8; PAGE_LENGTH]) -> io::Result<()> {
        self.unwritten.insert(page, Box::new(*bytes));
        self.has_unsynced_pages = true;
        self.written_page_count += 1;
        self.written_end = self.written_end.max(get_page_offset(page + 1));
        if matches!(self.policy, WritePolicy::Private) {
            return Ok(());
        }
        if self.unwritten.len() >= MAX_UNWRITTEN_COUNT {
            self.flush()?;
        }
        if self.written_page_count.is_multiple_of(WRITEBACK_PAGE_COUNT) {
            self.container.descriptor.start_writeback(0, get_page_offset(page.saturating_sub(1024)) as usize);
        }
        Ok(())
    }

    /// Pages are not synced until a header refers to them, which spares the sync that redb makes whenever it grows.
    fn sync(&mut self) -> io::Result<()> {
        if !matches!(self.policy, WritePolicy::Durable) || self.tree_header == self.container.header.tree_header {
            return Ok(());
        }
        self.flush()?;
        if std::mem::take(&mut self.has_unsynced_pages) {
            self.container.descriptor.sync()?;
        }
        self.published_end = self.written_end;
        let Self { tree_header, tree_length, .. } = *self;
        self.container.write_header(Header { tree_header, tree_length, ..self.container.header.clone() })?;
        self.container.descriptor.sync()
    }
}

#[derive(Clone, Debug)]
pub struct Pages(Arc<Mutex<PageStore>>);

impl Pages {
    pub fn new(container: Container, policy: WritePolicy) -> Self {
        let Header { tree_header, tree_length, .. } = container.header;
        Self(Arc::new(Mutex::new(PageStore {
            container,
            tree_header,
            tree_length,
            policy,
            unwritten: BTreeMap::new(),
            read_ahead: ReadAhead::default(),
            has_unsynced_pages: false,
            written_page_count: 0,
            written_end: 0,
            published_end: 0,
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, PageStore> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

fn refuse_access(offset: u64, length: usize) -> BackendError {
    io::Error::other(format!("the file is corrupt: {length} bytes at offset {offset} are not whole pages")).into()
}

impl StorageBackend for Pages {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.lock().tree_length)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let (mut store, length) = (self.lock(), out.len());
        if let Some(bytes) = store.tree_header.get(offset as usize..offset as usize + length) {
            out.copy_from_slice(bytes);
            return Ok(());
        }
        let ((pages, []), 0) = (out.as_chunks_mut(), offset % PAGE_LENGTH as u64) else {
            return Err(refuse_access(offset, length));
        };
        Ok((offset / PAGE_LENGTH as u64..).zip(pages).try_for_each(|(page, out)| store.read_page(page, out))?)
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        self.lock().tree_length = length;
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.lock().sync()?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut store = self.lock();
        if let Some(bytes) = store.tree_header.get_mut(offset as usize..offset as usize + data.len()) {
            bytes.copy_from_slice(data);
            return Ok(());
        }
        let ((pages, []), 0, first @ 1..) =
            (data.as_chunks(), offset % PAGE_LENGTH as u64, offset / PAGE_LENGTH as u64)
        else {
            return Err(refuse_access(offset, data.len()));
        };
        Ok((first..).zip(pages).try_for_each(|(page, bytes)| store.write_page(page, bytes))?)
    }
}
