//! The layout of an indexed file, and its write-ahead log.
//!
//! | Offset | Contents |
//! |---|---|
//! | 0 | The header: one disk sector, so that it changes atomically |
//! | 4116 | Pages 1 and up of a redb database, if there is one yet; see `pages` |
//! | `log_offset` | The log: one frame for each transaction that the database may lack |
//!
//! A frame is the length of its payload (8 bytes), a CRC-32, and the payload, which is a sequence of entries. The
//! checksum continues that of the frame before, so nothing after a torn frame, or left from an earlier log, is valid.
//!
//! Version 1 has no log, and its header is page 0 of the database. Writing a version 2 header over it migrates it.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use super::entry::{self, Entry};
use super::pages::{self, PAGE_LENGTH};
use crate::file::descriptor::Descriptor;
use crate::file::status::{self, Failure, Result, require};

pub const MAGIC: &[u8; 12] = b"mycc indexed";
const VERSION: u32 = 2;
pub const HEADER_LENGTH: usize = 512;
/// How much of its page 0 redb uses.
pub const TREE_HEADER_LENGTH: usize = 320;
const FRAME_HEADER_LENGTH: u64 = 12;
const WRITEBACK_LENGTH: u64 = 4 << 20;
static ZEROS: [u8; 4 << 10] = [0; _];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub version: u32,
    pub tree_header: [u8; TREE_HEADER_LENGTH],
    /// The database's length as redb sees it, which need not all be written; 0 if there is none.
    pub tree_length: u64,
    /// Every page in use lies below this.
    pub log_offset: u64,
    pub log_seed: u64,
    /// How much of the log is known to have been synced. An invalid frame within it is corruption, not a torn write.
    pub synced_log_length: u64,
}

pub fn corrupt(detail: impl std::fmt::Display) -> Failure {
    status::PERMANENT_ERROR.because(format!("the file is corrupt: {detail}"))
}

impl Header {
    /// The header of a file with no records.
    pub fn new(log_offset: u64) -> Self {
        let (tree_header, log_seed) = ([0; _], crate::file::generate_nonce());
        Self { version: VERSION, tree_header, tree_length: 0, log_offset, log_seed, synced_log_length: 0 }
    }

    pub fn is_empty(&self) -> bool {
        (self.tree_length, self.log_offset, self.synced_log_length) == (0, HEADER_LENGTH as u64, 0)
    }

    pub fn encode(&self) -> [u8; HEADER_LENGTH] {
        let mut bytes = [0; HEADER_LENGTH];
        bytes[..12].copy_from_slice(MAGIC);
        bytes[12..16].copy_from_slice(&VERSION.to_le_bytes());
        bytes[20..340].copy_from_slice(&self.tree_header);
        let words = [self.tree_length, self.log_offset, self.log_seed, self.synced_log_length];
        bytes[340..372].copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        let checksum = crc32fast::hash(&bytes[20..]);
        bytes[16..20].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    pub fn read(descriptor: &Descriptor) -> Result<Self> {
        let mut bytes = [0; HEADER_LENGTH];
        let length = descriptor.read_at(&mut bytes, 0)?;
        if !bytes.starts_with(MAGIC) {
            return Err(status::CONFLICT.because("it is not an indexed file of mycc's; `mycc indexed load` makes one"));
        }
        require(length == HEADER_LENGTH, status::PERMANENT_ERROR)
            .map_err(|_| corrupt(format_args!("its header is truncated to {length} bytes")))?;
        let [version, checksum] = [3, 4].map(|index| u32::from_le_bytes(bytes.as_chunks().0[index]));
        let tree_header = *bytes[20..].first_chunk().expect("the header holds redb's");
        let [tree_length, log_offset, log_seed, synced_log_length] = match version {
            1 => {
                pages::read_page(descriptor, 0, &mut [0; PAGE_LENGTH])?;
                let page_count = pages::count_pages_below(descriptor.get_length()?);
                [page_count * PAGE_LENGTH as u64, pages::get_page_offset(page_count), 0, 0]
            }
            VERSION if checksum == crc32fast::hash(&bytes[20..]) => {
                std::array::from_fn(|index| u64::from_le_bytes(bytes[340..].as_chunks().0[index]))
            }
            VERSION => return Err(corrupt("its header fails its checksum")),
            _ => {
                return Err(status::CONFLICT.because(format!("a later release of mycc wrote it, as version {version}")));
            }
        };
        Ok(Self { version, tree_header, tree_length, log_offset, log_seed, synced_log_length })
    }
}

#[derive(Clone, Debug)]
pub struct Container {
    pub descriptor: Arc<Descriptor>,
    pub header: Header,
    pub log_length: u64,
    log_checksum: u32,
}

impl Container {
    /// No frame has been read.
    pub fn new(descriptor: Arc<Descriptor>, header: Header) -> Self {
        Self { descriptor, log_checksum: header.log_seed as u32, header, log_length: 0 }
    }

    pub fn get_log_end(&self) -> u64 {
        self.header.log_offset + self.log_length
    }

    pub fn write_header(&mut self, header: Header) -> io::Result<()> {
        self.descriptor.write_at(&header.encode(), 0)?;
        self.header = Header { version: VERSION, ..header };
        Ok(())
    }

    /// Syncs what `header` refers to, then `header` itself.
    pub fn switch_header(&mut self, header: Header) -> io::Result<()> {
        self.descriptor.sync()?;
        self.write_header(header)?;
        self.descriptor.sync()
    }

    /// Appends a frame, without syncing it. `visit_payload` passes the payload, in pieces, to its argument.
    pub fn append_frame(
        &mut self,
        visit_payload: impl FnOnce(&mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()>,
    ) -> io::Result<()> {
        let (mut hasher, start) = (crc32fast::Hasher::new_with_initial(self.log_checksum), self.get_log_end());
        let (mut end, mut writeback_offset) = (start + FRAME_HEADER_LENGTH, start);
        visit_payload(&mut |bytes| {
            bytes.chunks(WRITEBACK_LENGTH as usize).try_for_each(|piece| {
                hasher.update(piece);
                self.descriptor.write_at(piece, end)?;
                end += piece.len() as u64;
                if end - writeback_offset >= WRITEBACK_LENGTH {
                    self.descriptor.start_writeback(writeback_offset, (end - writeback_offset) as usize);
                    writeback_offset = end;
                }
                Ok(())
            })
        })?;
        let (mut frame_header, checksum) = ([0; FRAME_HEADER_LENGTH as usize], hasher.finalize());
        frame_header[..8].copy_from_slice(&(end - start - FRAME_HEADER_LENGTH).to_le_bytes());
        frame_header[8..].copy_from_slice(&checksum.to_le_bytes());
        self.descriptor.write_at(&frame_header, start)?;
        (self.log_length, self.log_checksum) = (end - self.header.log_offset, checksum);
        Ok(())
    }

    /// Allocates `length` bytes after the log, so that syncing a frame there changes no file system metadata.
    pub fn preallocate(&self, length: u64) -> io::Result<()> {
        (0..length)
            .step_by(ZEROS.len())
            .try_for_each(|offset| self.descriptor.write_at(&ZEROS, self.get_log_end() + offset))
    }

    /// Passes on the entries of the valid frames that have not been read yet.
    pub fn replay(&mut self, mut apply: impl FnMut(Entry) -> io::Result<()>) -> Result<()> {
        let (start, mut entry) = (self.get_log_end(), Vec::new());
        let (length, checksum) = self.verify_frames()?;
        let mut reader = self.open_reader(start).take(length);
        while reader.limit() > 0 {
            let frame_end = read_frame_header(&mut reader).map(|(length, _)| reader.limit() - length)?;
            while reader.limit() > frame_end {
                let mut header = [0; entry::HEADER_LENGTH];
                reader.read_exact(&mut header)?;
                let body_length = entry::get_body_length(header);
                require(frame_end + body_length as u64 <= reader.limit(), status::PERMANENT_ERROR)
                    .map_err(|_| corrupt(format_args!("a log entry of {body_length} bytes overruns its frame")))?;
                header.as_slice().clone_into(&mut entry);
                entry.resize(header.len() + body_length, 0);
                reader.read_exact(&mut entry[header.len()..])?;
                apply(Entry::decode(&entry))?;
            }
        }
        (self.log_length, self.log_checksum) = (self.log_length + length, checksum);
        require(self.log_length >= self.header.synced_log_length, status::PERMANENT_ERROR)
            .map_err(|_| corrupt(format_args!("the log frame at offset {} is invalid", self.get_log_end())))
    }

    /// Returns the total length of the valid frames after those read, and the last one's checksum.
    fn verify_frames(&self) -> io::Result<(u64, u32)> {
        let (mut reader, mut valid) = (self.open_reader(self.get_log_end()), (0, self.log_checksum));
        loop {
            let (length, expected) = match read_frame_header(&mut reader) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(valid),
                frame_header => frame_header?,
            };
            let (mut hasher, mut payload) =
                (crc32fast::Hasher::new_with_initial(valid.1), reader.by_ref().take(length));
            while let bytes @ [_, ..] = payload.fill_buf()? {
                hasher.update(bytes);
                let count = bytes.len();
                payload.consume(count);
            }
            if length == 0 || payload.limit() > 0 || hasher.finalize() != expected {
                return Ok(valid);
            }
            valid = (valid.0 + FRAME_HEADER_LENGTH + length, expected);
        }
    }

    fn open_reader(&self, offset: u64) -> BufReader<PositionalReader<'_>> {
        BufReader::with_capacity(16 << 10, PositionalReader { descriptor: &self.descriptor, offset })
    }

    /// Moves the log to `offset` or beyond, unless it is there, so that pages can be written below that.
    pub fn move_log(&mut self, offset: u64) -> io::Result<()> {
        if self.header.log_offset >= offset {
            return Ok(());
        }
        let (log_offset, mut buffer) = (offset.max(self.get_log_end()), vec![0; self.log_length.min(1 << 20) as usize]);
        for done in (0..self.log_length).step_by(buffer.len().max(1)) {
            let length = buffer.len().min((self.log_length - done) as usize);
            let length = self.descriptor.read_at(&mut buffer[..length], self.header.log_offset + done)?;
            self.descriptor.write_at(&buffer[..length], log_offset + done)?;
        }
        self.switch_header(Header { log_offset, ..self.header.clone() })
    }
}

fn read_frame_header(reader: &mut impl Read) -> io::Result<(u64, u32)> {
    let (mut length, mut checksum) = ([0; 8], [0; 4]);
    reader.read_exact(&mut length)?;
    reader.read_exact(&mut checksum)?;
    Ok((u64::from_le_bytes(length), u32::from_le_bytes(checksum)))
}

struct PositionalReader<'a> {
    descriptor: &'a Descriptor,
    offset: u64,
}

impl Read for PositionalReader<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = std::os::unix::fs::FileExt::read_at(&self.descriptor.file, out, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
