//! The envelope and the field encodings that our own file formats share.
//!
//! A file is 8 bytes of magic, a 32-bit version, the CRC-32 of the body, the body's 64-bit length, and the body.
//! Integers are little-endian and 64 bits wide; a string or a list starts with its length.

const HEADER: usize = 24;

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn number(&mut self, value: u64) {
        self.0.extend(value.to_le_bytes());
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    pub fn list<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.number(items.len() as u64);
        items.iter().for_each(|item| write(self, item));
    }

    pub fn seal(self, magic: &[u8; 8], version: u32) -> Vec<u8> {
        let (checksum, length) = (crc32fast::hash(&self.0), self.0.len() as u64);
        [magic, &version.to_le_bytes()[..], &checksum.to_le_bytes(), &length.to_le_bytes(), &self.0].concat()
    }
}

pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// Checks the envelope of a file that starts with the right magic, and reads the body with `read`.
    pub fn open<T>(file: &'a [u8], newest: u32, read: impl FnOnce(&mut Self) -> Option<T>) -> Result<T, String> {
        let (header, body) = file.split_first_chunk::<HEADER>().ok_or("it is truncated")?;
        let field = |at: usize, size: usize| {
            header[at..at + size].iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
        };
        let (version, checksum, length) = (field(8, 4), field(12, 4), field(16, 8));
        if version == 0 || version > newest.into() {
            return Err(format!("its format is version {version}, and this mycc reads up to version {newest}"));
        }
        if length > body.len() as u64 {
            return Err(format!("it is truncated: {} bytes are missing", length - body.len() as u64));
        }
        if length != body.len() as u64 || checksum != crc32fast::hash(body).into() {
            return Err("it is damaged: the checksum does not match".into());
        }
        read(&mut Self(body)).ok_or_else(|| "it is damaged: a field is out of range".into())
    }

    pub fn number(&mut self) -> Option<u64> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*bytes))
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.0.split_off(..length as usize)
    }

    pub fn string(&mut self) -> Option<String> {
        String::from_utf8(self.bytes()?.to_vec()).ok()
    }

    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number()?).map(|_| read(self)).collect()
    }
}
