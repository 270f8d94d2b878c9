//! Relative files, in GnuCOBOL's layout: each slot is a length in eight bytes, low byte first, and room for the
//! largest record. A length of zero marks an empty slot.

use super::buffer::Buffer;
use super::connection::Context;
use super::status::{self, Result, require};
use super::{Description, Mode, Reading, Record, Relation, Store};

const HEADER_LENGTH: u64 = 8;

struct Relative {
    min_length: usize,
    max_length: usize,
    sequential_access: bool,
    /// Another connector may have written beyond `current`.
    is_extending: bool,
    /// The record last read or written.
    current: i64,
    /// Where a sequential READ looks first: going forwards, and going backwards.
    next: [i64; 2],
}

pub(super) fn open(file: &mut Buffer, mode: Mode, description: &Description) -> Result<Box<dyn Store>> {
    let Description { min_length, max_length, sequential_access, .. } = *description;
    let mut first_header = [0; HEADER_LENGTH as usize];
    file.read_at(0, &mut first_header)?;
    if u64::from_le_bytes(first_header) > max_length as u64 {
        return Err(
            status::CONFLICT.because(format!("it is not a relative file of records of up to {max_length} bytes"))
        );
    }
    let is_extending = mode == Mode::Extend;
    Ok(Box::new(Relative { min_length, max_length, sequential_access, is_extending, current: 0, next: [1, 0] }))
}

impl Relative {
    fn count_slots(&self, file: &Buffer) -> i64 {
        file.length.div_ceil(HEADER_LENGTH + self.max_length as u64) as i64
    }

    fn get_offset(&self, number: i64) -> u64 {
        (number - 1) as u64 * (HEADER_LENGTH + self.max_length as u64)
    }

    /// The length of a record, which is 0 if there is none.
    fn read_length(&self, file: &mut Buffer, number: i64) -> Result<usize> {
        if !(1..=self.count_slots(file)).contains(&number) {
            return Ok(0);
        }
        let (mut header, offset) = ([0; HEADER_LENGTH as usize], self.get_offset(number));
        file.read_at(offset, &mut header)?;
        let problem = match u64::from_le_bytes(header) {
            length if length > self.max_length as u64 => "is longer than the program's records",
            length if offset + HEADER_LENGTH + length > file.length => "is truncated by the end of the file",
            length => return Ok(length as usize),
        };
        Err(status::PERMANENT_ERROR.because(format!("record {number} {problem}")))
    }

    /// The first record at `from` or beyond it, in the direction of `step`.
    fn seek(&self, file: &mut Buffer, from: i64, step: i64) -> Result<Option<i64>> {
        let slot_count = self.count_slots(file);
        let mut number = if step > 0 { from.max(1) } else { from.min(slot_count) };
        while (1..=slot_count).contains(&number) {
            if self.read_length(file, number)? > 0 {
                return Ok(Some(number));
            }
            number += step;
        }
        Ok(None)
    }

    fn put(&self, file: &mut Buffer, number: i64, record: &[u8]) -> Result<()> {
        let (offset, slot_length) = (self.get_offset(number), HEADER_LENGTH + self.max_length as u64);
        file.start_write(offset, slot_length as usize)?;
        file.write_at(offset + HEADER_LENGTH, record)?;
        if record.len() < self.max_length && offset + slot_length > file.length {
            file.write_at(offset + slot_length - 1, &[0])?;
        }
        Ok(file.write_at(offset, &(record.len() as u64).to_le_bytes())?)
    }

    fn replace(&mut self, context: &mut Context, key: i64, record: &[u8]) -> Result<()> {
        let number = if self.sequential_access { self.current } else { key };
        context.access_record(number as u64)?;
        let file = context.content.expect();
        require(self.read_length(file, number)? > 0, status::NOT_FOUND)?;
        self.put(file, number, record)
    }
}

impl Store for Relative {
    fn read(
        &mut self,
        Context { content, locks }: &mut Context,
        out: &mut [u8],
        reading: Reading,
        key: i64,
    ) -> Result<Record> {
        let file = content.expect();
        let number = match reading {
            Reading::ByKey => Some(key),
            Reading::Next => self.seek(file, self.next[0], 1)?,
            Reading::Previous => self.seek(file, self.next[1], -1)?,
        };
        let Some(number) = number else {
            self.next = if reading == Reading::Next { [i64::MAX; 2] } else { [0; 2] };
            return Err(status::END_OF_FILE);
        };
        require(number <= key, status::KEY_TOO_LARGE)?;
        locks.as_mut().map(|locks| locks.access_record(number as u64)).transpose()?;
        let length = self.read_length(file, number)?;
        require(length > 0, status::NOT_FOUND)?;
        file.read_at(self.get_offset(number) + HEADER_LENGTH, &mut out[..length])?;
        (self.current, self.next) = (number, [number + 1, number - 1]);
        if length < self.min_length {
            out[length..].fill(b' ');
            return Ok((status::WRONG_LENGTH, length));
        }
        Ok((status::SUCCESS, length))
    }

    fn write(&mut self, context: &mut Context, record: &[u8], key: i64) -> Result<Record> {
        if self.is_extending {
            self.current = self.seek(context.content.expect(), i64::MAX, -1)?.unwrap_or(0);
        }
        let number = if self.sequential_access { self.current + 1 } else { key };
        require((1..=key.min(i32::MAX.into())).contains(&number), status::KEY_OUT_OF_BOUNDS)?;
        context.access_record(number as u64)?;
        let file = context.content.expect();
        require(self.read_length(file, number)? == 0, status::DUPLICATE_KEY)?;
        self.put(file, number, record)?;
        self.current = number;
        Ok((status::SUCCESS, 0))
    }

    fn rewrite(&mut self, context: &mut Context, record: &[u8], key: i64) -> Result<u8> {
        self.replace(context, key, record).map(|()| status::SUCCESS)
    }

    fn delete(&mut self, context: &mut Context, _: &[u8], key: i64) -> Result<()> {
        self.replace(context, key, &[])
    }

    fn start(&mut self, context: &mut Context, _: &[u8], relation: Relation, key: i64, _: usize) -> Result<()> {
        let file = context.content.expect();
        let found = match relation {
            Relation::Equal => (self.read_length(file, key)? > 0).then_some(key),
            Relation::Greater => self.seek(file, key.saturating_add(1), 1)?,
            Relation::NotLess => self.seek(file, key, 1)?,
            Relation::Less => self.seek(file, key.saturating_sub(1), -1)?,
            Relation::NotGreater => self.seek(file, key, -1)?,
            Relation::First => self.seek(file, 1, 1)?,
            Relation::Last => self.seek(file, i64::MAX, -1)?,
        };
        self.next = [found.ok_or(status::NOT_FOUND)?; 2];
        Ok(())
    }

    fn get_position(&self) -> i64 {
        self.current
    }
}
