//! Sequential and line sequential files, in GnuCOBOL's layout.
//!
//! Records of one length follow each other. Records that vary each have a header: their length in two bytes, high
//! byte first, and two zeros. A line is a record less its trailing spaces, and a line feed.

mod reader;
mod window;
mod writer;

pub(super) use writer::Linage;

use super::buffer::Buffer;
use super::open_file::Content;
use super::status::{self, Result};
use super::{Description, Mode, Organization, Store};
use crate::text::EBCDIC;

pub(super) fn open(content: &mut dyn Content, mode: Mode, description: &Description) -> Result<Box<dyn Store>> {
    let has_lines = description.organization == Organization::LineSequential;
    // A file that may only be written cannot be checked, and reading a stream could block.
    let prefix = content.get::<Buffer>().and_then(|buffer| buffer.read_prefix().ok()).unwrap_or_default();
    match prefix[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] if has_lines => {
            return Err(status::CONFLICT.because("it is UTF-16 text; save it as UTF-8 or in a single-byte encoding"));
        }
        // ADVANCING puts these before a header.
        [b'\n' | b'\r' | b'\x0c', ..] if mode == Mode::Extend => {}
        [_, _, third, fourth, ..] if !has_lines && description.is_variable() && [third, fourth] != [0, 0] => {
            let problem = "its records vary in length, but it does not start with a record header";
            return Err(status::CONFLICT.because(format!("{problem}; a text file needs ORGANIZATION LINE SEQUENTIAL")));
        }
        _ => {}
    }
    Ok(match mode {
        Mode::Output | Mode::Extend => Box::new(writer::Writer::new(description, has_lines && mode == Mode::Extend)),
        _ => Box::new(reader::Reader::new(description, prefix.contains(&b'\r') && !prefix.contains(&b'\n'))),
    })
}

fn to_ebcdic(record: &[u8]) -> Vec<u8> {
    record.iter().map(|&byte| EBCDIC[usize::from(byte)]).collect()
}
