//! READ and REWRITE.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use super::window::Window;
use crate::file::buffer::Buffer;
use crate::file::connection::Context;
use crate::file::status::{self, Result, require};
use crate::file::stream::Stream;
use crate::file::{Description, Organization, Reading, Record, Store};
use crate::scan::{self, Lanes};
use crate::text::{self, EBCDIC};

const CONTROL_Z: u8 = 0x1a;

pub struct Reader {
    window: Window,
    parser: Parser,
}

struct Parser {
    description: Description,
    /// A carriage return alone ends a line.
    has_cr_line_ends: bool,
    /// How many bytes have been consumed.
    offset: u64,
    /// Bytes of a long line that were consumed in looking for its end, and that start its next record.
    carried: Vec<u8>,
    /// Where the last record read starts, and where its data is.
    record_offset: u64,
    data: Range<u64>,
}

impl Reader {
    pub fn new(description: &Description, has_cr_line_ends: bool) -> Self {
        let (description, carried) = (description.clone(), Vec::new());
        let parser = Parser { description, has_cr_line_ends, offset: 0, carried, record_offset: 0, data: 0..0 };
        Self { window: Window::default(), parser }
    }
}

impl Store for Reader {
    fn read(&mut self, context: &mut Context, out: &mut [u8], _: Reading, _: i64) -> Result<Record> {
        let record_offset = self.parser.offset - self.parser.carried.len() as u64;
        context.access_record(record_offset)?;
        self.parser.record_offset = record_offset;
        match context.content.get::<Buffer>() {
            Some(buffer) => self.parser.read(&mut self.window.open(buffer), out),
            None => self.parser.read(context.content.expect::<Stream>(), out),
        }
    }

    fn rewrite(&mut self, context: &mut Context, mut record: &[u8], _: i64) -> Result<u8> {
        let Parser { ref description, ref data, record_offset, .. } = self.parser;
        let length = (data.end - data.start) as usize;
        if description.organization == Organization::LineSequential && text::trim_end(record).len() <= length {
            record = &record[..length.min(record.len())];
        }
        require(record.len() == length, status::BAD_LENGTH)?;
        context.access_record(record_offset)?;
        let buffer = context.content.get::<Buffer>().ok_or(status::NOT_FOR_UPDATE)?;
        let (encoded, was_current) =
            (description.ebcdic.then(|| super::to_ebcdic(record)), self.window.version == buffer.version);
        buffer.start_write(data.start, length)?;
        buffer.write_at(data.start, encoded.as_deref().unwrap_or(record))?;
        // The change lies behind the window.
        if was_current {
            self.window.version = buffer.version;
        }
        Ok(status::SUCCESS)
    }
}

impl Parser {
    #[inline]
    fn read(&mut self, input: &mut impl BufRead, out: &mut [u8]) -> Result<Record> {
        match self.description.organization {
            Organization::LineSequential => self.read_line(input, out),
            _ => self.read_record(input, out),
        }
    }

    /// Reads until `out` is full or the file ends.
    #[inline]
    fn fill(&mut self, input: &mut impl BufRead, out: &mut [u8]) -> io::Result<usize> {
        let mut length = 0;
        while length < out.len() {
            match input.read(&mut out[length..])? {
                0 => break,
                count => length += count,
            }
        }
        self.offset += length as u64;
        Ok(length)
    }

    #[inline]
    fn skip(&mut self, input: &mut impl BufRead, count: usize) {
        input.consume(count);
        self.offset += count as u64;
    }

    fn read_record(&mut self, input: &mut impl BufRead, out: &mut [u8]) -> Result<Record> {
        let mut stated_length = self.description.max_length;
        if self.description.is_variable() {
            let mut header = [0; 4];
            let length = self.fill(input, &mut header)?;
            require(length > 0, status::END_OF_FILE)?;
            if length < 4 || header[2..] != [0, 0] {
                let problem = if length < 4 { "truncated" } else { "invalid" };
                let offset = self.record_offset;
                return Err(
                    status::PERMANENT_ERROR.because(format!("the record header at offset {offset} is {problem}"))
                );
            }
            stated_length = usize::from(u16::from_be_bytes([header[0], header[1]]));
        }
        let (start, expected_length) = (self.offset, stated_length.min(out.len()));
        let length = self.fill(input, &mut out[..expected_length])?;
        require(length > 0 || self.description.is_variable(), status::END_OF_FILE)?;
        self.data = start..self.offset;
        if stated_length > expected_length {
            self.offset += io::copy(&mut input.take((stated_length - expected_length) as u64), &mut io::sink())?;
        }
        if self.description.ebcdic {
            static LATIN: std::sync::LazyLock<[u8; 256]> = std::sync::LazyLock::new(|| {
                crate::inspect::conversion(&EBCDIC, &std::array::from_fn::<_, 256, _>(|byte| byte as u8))
            });
            text::translate(&[], &mut out[..length], &*LATIN);
        }
        if length != stated_length || length < self.description.min_length {
            out[length..].fill(b' ');
            return Ok((status::WRONG_LENGTH, length));
        }
        Ok((status::SUCCESS, length))
    }

    #[inline]
    fn read_line(&mut self, input: &mut impl BufRead, out: &mut [u8]) -> Result<Record> {
        if self.offset == 0 && input.fill_buf()?.starts_with(b"\xef\xbb\xbf") {
            self.skip(input, 3);
        }
        let (ahead, start) = (input.fill_buf()?, self.offset);
        // Most lines are whole in the buffer, fit, and hold no control character before their end.
        let length = scan::first(&ahead[..ahead.len().min(out.len() + 1)], Lanes::control);
        let terminator_length = match ahead[length..] {
            _ if length > out.len() || !self.carried.is_empty() => 0,
            [b'\n', ..] => 1,
            [b'\r', b'\n', ..] => 2,
            _ => 0,
        };
        if terminator_length == 0 {
            require(!self.carried.is_empty() || !matches!(ahead, [] | [CONTROL_Z]), status::END_OF_FILE)?;
            return Ok(self.read_irregular_line(input, out)?);
        }
        text::move_padded(&ahead[..length], out, 0);
        self.skip(input, length + terminator_length);
        self.data = start..start + length as u64;
        Ok((status::SUCCESS, length))
    }

    fn read_irregular_line(&mut self, input: &mut impl BufRead, out: &mut [u8]) -> io::Result<Record> {
        let (start, mut length, mut has_ended) = (self.offset - self.carried.len() as u64, 0, false);
        while length < out.len() && !has_ended {
            if !self.carried.is_empty() {
                let count = text::put(&self.carried, &mut out[length..]);
                self.carried.drain(..count);
                length += count;
                continue;
            }
            let ahead = input.fill_buf()?;
            let ahead = &ahead[..ahead.len().min(out.len() - length)];
            let end = memchr::memchr3(b'\n', b'\r', CONTROL_Z, ahead).unwrap_or(ahead.len());
            length += text::put(&ahead[..end], &mut out[length..]);
            self.skip(input, end);
            has_ended = end == 0 && self.take_line_end(input)?;
        }
        // Spaces past the end of the record are padding, unless more text follows them.
        if !has_ended && self.carried.iter().all(|&byte| byte == b' ') {
            while let count @ 1.. = text::leading(input.fill_buf()?, b' '.into()) {
                self.carried.resize(self.carried.len() + count, b' ');
                self.skip(input, count);
            }
            has_ended = self.take_line_end(input)?;
        }
        if has_ended {
            self.carried.clear();
        }
        self.data = start..start + length as u64;
        out[length..].fill(b' ');
        let is_control = |byte: u8| byte < b' ' && !matches!(byte, 8 | 9 | 12 | 15 | 27);
        let has_control = out[..length].iter().fold(false, |found, &byte| found | is_control(byte));
        let status = if has_ended { status::SUCCESS } else { status::LINE_CONTINUES };
        Ok((if has_control { status::CONTROL_CHARACTER_READ } else { status }, length))
    }

    /// Consumes the end of a line if that comes next. A byte that turns out to be data is carried.
    fn take_line_end(&mut self, input: &mut impl BufRead) -> io::Result<bool> {
        let byte = match input.fill_buf()?.first() {
            Some(&byte @ (b'\n' | b'\r' | CONTROL_Z)) => byte,
            other => return Ok(other.is_none()),
        };
        self.skip(input, 1);
        if byte == b'\n' {
            return Ok(true);
        }
        match (byte, input.fill_buf()?.first()) {
            (b'\r', Some(b'\n')) => self.skip(input, 1),
            (_, None) => {}
            (b'\r', _) if self.has_cr_line_ends => {}
            _ => {
                self.carried.push(byte);
                return Ok(false);
            }
        }
        Ok(true)
    }
}
