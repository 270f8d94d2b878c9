//! WRITE, with ADVANCING and LINAGE.

use std::io::{self, Write};

use crate::file::buffer::Buffer;
use crate::file::connection::Context;
use crate::file::open_file::Content;
use crate::file::status::{self, Result, require};
use crate::file::stream::Stream;
use crate::file::{Description, Organization, Record, Store, advancing};
use crate::scan::{self, Lanes};
use crate::text;

#[derive(Clone, Copy)]
pub struct Linage {
    pub lines: i64,
    /// Zero if there is no footing area.
    pub footing: i64,
    pub top: i64,
    pub bottom: i64,
}

pub struct Writer {
    has_lines: bool,
    is_variable: bool,
    is_ebcdic: bool,
    /// Nothing has been written to a text file that is being extended, and whose last line may have no end.
    may_follow_open_line: bool,
    /// The last record was written AFTER ADVANCING, so nothing has ended its line.
    is_line_open: bool,
    /// The page being written, once a record has been, and the sizes for the one after it.
    page: Option<Linage>,
    next_page: Option<Linage>,
    line: i64,
}

fn write_line_feeds(output: &mut impl Write, count: i64) -> io::Result<()> {
    (0..count).try_for_each(|_| output.write_all(b"\n"))
}

impl Writer {
    pub fn new(description: &Description, may_follow_open_line: bool) -> Self {
        Self {
            has_lines: description.organization == Organization::LineSequential,
            is_variable: description.is_variable(),
            is_ebcdic: description.ebcdic,
            may_follow_open_line,
            is_line_open: false,
            page: None,
            next_page: None,
            line: 1,
        }
    }

    fn begin_page(&mut self, output: &mut impl Write, page: Linage) -> Result<()> {
        let is_valid = page.lines >= 1 && (0..=page.lines).contains(&page.footing) && page.top >= 0 && page.bottom >= 0;
        require(is_valid, status::BAD_LINAGE)?;
        (self.page, self.line) = (Some(page), 1);
        Ok(write_line_feeds(output, page.top)?)
    }

    /// Returns whether the end of the page was reached.
    #[inline]
    fn advance(&mut self, output: &mut impl Write, phrase: i64) -> Result<bool> {
        let (lines, to_page) = (phrase & advancing::LINES, phrase & advancing::PAGE != 0);
        let (Some(page), Some(next)) = (self.page, self.next_page) else {
            self.is_line_open = phrase & advancing::AFTER != 0;
            match lines {
                _ if to_page => output.write_all(b"\x0c"),
                // The next line is printed over this one.
                0 => output.write_all(b"\r"),
                _ => write_line_feeds(output, lines),
            }?;
            return Ok(false);
        };
        if to_page || self.line + lines > page.lines {
            write_line_feeds(output, page.lines - self.line + page.bottom)?;
            self.begin_page(output, next)?;
            return Ok(!to_page);
        }
        self.line += lines;
        write_line_feeds(output, lines - 1)?;
        Ok(page.footing > 0 && self.line >= page.footing)
    }

    #[inline]
    fn write_record(&mut self, output: &mut impl Write, mut record: &[u8], phrase: i64) -> Result<Record> {
        let is_paged = self.next_page.is_some();
        if self.has_lines || is_paged {
            record = text::trim_end(record);
        }
        if self.has_lines && !is_paged {
            require(scan::first(record, Lanes::control) == record.len(), status::CONTROL_CHARACTER)?;
        }
        let phrase = if phrase == 0 && (self.has_lines || is_paged) { advancing::BEFORE | 1 } else { phrase };
        if let (None, Some(first)) = (self.page, self.next_page) {
            self.begin_page(output, first)?;
        }
        let mut is_end_of_page = phrase & advancing::AFTER != 0 && self.advance(output, phrase)?;
        if !self.has_lines && !is_paged && self.is_variable {
            let [high, low] = u16::try_from(record.len()).map_err(|_| status::BAD_LENGTH)?.to_be_bytes();
            output.write_all(&[high, low, 0, 0])?;
        }
        let encoded = self.is_ebcdic.then(|| super::to_ebcdic(record));
        output.write_all(encoded.as_deref().unwrap_or(record))?;
        write_line_feeds(output, is_paged.into())?;
        is_end_of_page |= phrase & advancing::BEFORE != 0 && self.advance(output, phrase)?;
        Ok((status::SUCCESS, is_end_of_page.into()))
    }

    /// Many editors leave the last line without a line feed, and a record added to it would be lost in it.
    #[cold]
    fn end_last_line(&mut self, buffer: &mut Buffer, phrase: i64) -> io::Result<()> {
        let mut last = *b"\n";
        // A file that may only be written stays as it is.
        _ = buffer.length.checked_sub(1).map(|offset| buffer.read_uncached(offset, &mut last));
        self.may_follow_open_line = false;
        let is_open = !matches!(last, [b'\n' | b'\r' | b'\x0c']) && phrase & advancing::AFTER == 0;
        write_line_feeds(buffer, is_open.into())
    }
}

impl Store for Writer {
    fn write(&mut self, context: &mut Context, record: &[u8], phrase: i64) -> Result<Record> {
        let Some(buffer) = context.content.get::<Buffer>() else {
            let stream = context.content.expect::<Stream>();
            stream.start_append();
            return self.write_record(stream, record, phrase);
        };
        buffer.start_append()?;
        if self.may_follow_open_line {
            self.end_last_line(buffer, phrase)?;
        }
        let result = self.write_record(buffer, record, phrase);
        buffer.end_append();
        result
    }

    fn get_position(&self) -> i64 {
        self.line
    }

    fn set_linage(&mut self, linage: Linage) {
        self.next_page = Some(linage);
    }

    fn finish(&mut self, content: &mut dyn Content) -> Result<()> {
        match content.get::<Buffer>() {
            _ if !self.is_line_open => {}
            Some(buffer) => {
                buffer.start_append()?;
                buffer.write_all(b"\n")?;
                buffer.end_append();
            }
            None => content.expect::<Stream>().write_all(b"\n")?,
        }
        Ok(())
    }
}
