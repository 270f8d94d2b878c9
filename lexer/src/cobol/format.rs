//! Removes the reference format: sequence areas, indicators, comments and continuation.
//!
//! What is left is appended to one buffer, a logical line at a time, with a map back to the source.

use std::ops::Range;

use mycc_source::{Diagnostic, Diagnostics, SourceFile, Span};

use super::directive::Directives;
use super::ignored_text::{Area, IDENTIFICATION_WIDTH, IgnoredText};
use super::program_options::strip_statement_keyword;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Fixed,
    Free,
    /// Fixed, but with no right margin.
    Variable,
}

const INDICATOR: usize = 6;
const AREA_B: usize = 11;
const MARGIN: usize = 72;
const TAB: usize = 8;
/// Text copied from a web page has these, and they look like spaces.
pub(super) const NO_BREAK_SPACE: &str = "\u{a0}";
pub(super) const NO_BREAK_SPACE_ERROR: &str = "a no-break space (U+00A0) is not a separator; replace it with a space";
const UTF_8_MARK: &[u8] = b"\xef\xbb\xbf";

/// The program text of every file read so far.
#[derive(Default)]
pub(super) struct Text {
    pub bytes: Vec<u8>,
    /// Where each run of `bytes` starts, and the source offset it came from.
    origins: Vec<(u32, u32)>,
    pub cut_off: Vec<Span>,
    pub ignored: Vec<IgnoredText>,
}

impl Text {
    pub fn span(&self, range: Range<usize>) -> Span {
        let origin = |position: usize| {
            let run = self.origins.partition_point(|&(start, _)| start as usize <= position);
            self.origins.get(run.wrapping_sub(1)).map_or(0, |&(start, origin)| origin + position as u32 - start)
        };
        let start = origin(range.start);
        Span::new(start, (origin(range.end.max(range.start + 1) - 1) + 1).max(start))
    }

    fn append(&mut self, bytes: &[u8], origin: u32) {
        self.origins.push((self.bytes.len() as u32, origin));
        self.bytes.extend_from_slice(bytes);
    }
}

/// The offset of the byte that is shown at `column`, counted from 0.
fn offset_of_column(line: &[u8], column: usize) -> usize {
    if memchr::memchr(b'\t', line).is_none() {
        return column.min(line.len());
    }
    let mut at = 0;
    let reaches = |&byte: &u8| {
        at = if byte == b'\t' { (at / TAB + 1) * TAB } else { at + 1 };
        at > column
    };
    line.iter().position(reaches).unwrap_or(line.len())
}

/// Each line with its offset. LF, CR LF and a lone CR all end a line.
fn split_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut next_start = 0;
    memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]).filter_map(move |end| {
        let start = std::mem::replace(&mut next_start, end + 1);
        (start < end).then(|| (start, &text[start..end]))
    })
}

fn width(line: &[u8]) -> usize {
    line.iter().fold(0, |at, &byte| if byte == b'\t' { (at / TAB + 1) * TAB } else { at + 1 })
}

pub(super) fn starts_with_word(text: &[u8], word: &str) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
        && !text.get(word.len()).is_some_and(|&next| next.is_ascii_alphanumeric() || next == b'-' || next == b'_')
}

fn starts_division(text: &[u8], name: &str) -> bool {
    starts_with_word(text, name) && starts_with_word(text[name.len()..].trim_ascii_start(), "DIVISION")
}

/// The format that `text` must be in, if it shows one. A program indented past column 7 shows none.
pub(super) fn detect(text: &[u8]) -> Option<Format> {
    let (mut fixed, mut free) = (0, 0);
    for (_, line) in split_lines(text.strip_prefix(UTF_8_MARK).unwrap_or(text)).take(400) {
        let content = line.trim_ascii();
        let indent = width(&line[..line.len() - line.trim_ascii_start().len()]);
        if content.starts_with(b">>") || content.starts_with(b"$") {
            if content.to_ascii_uppercase().windows(6).any(|word| word == b"SOURCE") {
                break;
            }
            continue;
        }
        let is_valid_in_both = content.starts_with(b"*>") || strip_statement_keyword(content).is_some();
        if content.is_empty() || is_valid_in_both || content.starts_with(b"#!") || indent > INDICATOR {
            continue;
        }
        let (sequence, rest) = line.split_at(offset_of_column(line, INDICATOR));
        let header = |word| starts_with_word(content, word);
        if ["IDENTIFICATION", "PROGRAM-ID", "ID DIVISION", "PROCEDURE DIVISION"].into_iter().any(header) {
            return Some(Format::Free);
        }
        let numbered = sequence.len() == INDICATOR && sequence.iter().all(u8::is_ascii_digit);
        match rest.first() {
            _ if numbered => fixed += 1,
            Some(b'*' | b'/' | b'-') if indent == INDICATOR => fixed += 1,
            None | Some(b' ' | b'\t' | b'*' | b'/' | b'-' | b'D' | b'd') => {
                let level = content.iter().take_while(|byte| byte.is_ascii_digit()).count() == 2;
                free += usize::from(level && content.get(2) == Some(&b' ') && content.ends_with(b"."));
            }
            Some(_) => free += 1,
        }
    }
    (fixed + free > 0).then_some(if fixed >= free { Format::Fixed } else { Format::Free })
}

fn is_identification_field(text: &[u8]) -> bool {
    text.len() <= IDENTIFICATION_WIDTH && !text.ends_with(b".")
}

/// Reads one file, or one range of it.
pub(super) struct Lines<'a> {
    pub text: &'a mut Text,
    pub directives: &'a mut Directives,
    pub diagnostics: &'a mut Diagnostics,
    /// `None` if nothing has shown it. The text is then read as fixed.
    pub format: Option<Format>,
    /// How many lines have had program text, and how many of those an identification field.
    line_count: usize,
    identified_line_count: usize,
    /// The quotation mark of a literal that the last line left open, and the spaces it lacked up to the margin.
    open_literal: Option<(u8, usize)>,
    in_comment_entry: bool,
    in_identification: bool,
    start: usize,
}

impl<'a> Lines<'a> {
    pub fn new(
        text: &'a mut Text,
        directives: &'a mut Directives,
        diagnostics: &'a mut Diagnostics,
        format: Option<Format>,
    ) -> Self {
        let start = text.bytes.len();
        let (in_comment_entry, in_identification) = (false, false);
        Self {
            text,
            directives,
            diagnostics,
            format,
            line_count: 0,
            identified_line_count: 0,
            open_literal: None,
            in_comment_entry,
            in_identification,
            start,
        }
    }

    /// Returns where the program text went.
    pub fn read(&mut self, file: &SourceFile, range: Range<usize>) -> Range<usize> {
        let whole = &file.text[range.clone()];
        let mut origin = file.base + range.start as u32;
        if whole.starts_with(b"\xff\xfe") || whole.starts_with(b"\xfe\xff") || whole.iter().take(2).any(|&b| b == 0) {
            let error = Diagnostic::error(Span::new(origin, origin), "this file is saved as UTF-16");
            self.diagnostics.push(error.note("save it as UTF-8, or in a single-byte encoding"));
            return self.start..self.start;
        }
        let content = whole.strip_prefix(UTF_8_MARK).unwrap_or(whole);
        origin += (whole.len() - content.len()) as u32;
        let content = content.trim_ascii_end().strip_suffix(b"\x1a").unwrap_or(content);
        let first_ignored = self.text.ignored.len();
        for (offset, line) in split_lines(content) {
            if offset > 0 || !line.starts_with(b"#!") {
                self.line(line, origin + offset as u32);
            }
        }
        // Where most lines have an identification field, it may hold anything, such as the program's name.
        if self.identified_line_count > (self.line_count / 2).max(2) {
            let is_field = |ignored: &mut IgnoredText| {
                let text =
                    &file.text[(ignored.span.start - file.base) as usize..(ignored.span.end - file.base) as usize];
                matches!(ignored.area, Area::Identification { .. }) && is_identification_field(text)
            };
            self.text.ignored.extract_if(first_ignored.., is_field).for_each(drop);
        }
        self.text.bytes.push(b'\n');
        self.start..self.text.bytes.len()
    }

    fn line(&mut self, line: &[u8], origin: u32) {
        let span = |range: Range<usize>| Span::new(origin + range.start as u32, origin + range.end as u32);
        let (mut indicator, mut area) = (b' ', 0..line.len());
        let unindented = line.trim_ascii_start();
        if unindented.starts_with(NO_BREAK_SPACE.as_bytes()) && self.directives.active() && !self.in_comment_entry {
            let start = line.len() - unindented.len();
            return self.diagnostics.error(span(start..start + NO_BREAK_SPACE.len()), NO_BREAK_SPACE_ERROR);
        }
        if self.text.bytes.is_empty() && self.directives.active() && self.read_option_line(line, span(area.clone())) {
            return;
        }
        if !self.is_free() && !line.trim_ascii_start().starts_with(b">>") {
            let at = offset_of_column(line, INDICATOR);
            if line[..at].trim_ascii_start().starts_with(b"*>") {
                return;
            }
            indicator = line.get(at).copied().unwrap_or(b' ');
            area.start = if b"$>".contains(&indicator) { at } else { (at + 1).min(line.len()) };
            if self.format != Some(Format::Variable) {
                area.end = offset_of_column(line, MARGIN).max(area.start);
            }
            if !matches!(indicator, b'*' | b'/') && self.directives.active() {
                self.note_left_margin(&line[..area.end], at, origin);
            }
        }
        area.start = area.end - line[area.clone()].trim_ascii_start().len();
        let content = &line[area.clone()];
        if matches!(indicator, b'*' | b'/') || content.starts_with(b"*>") {
            return;
        }
        if content.is_empty() && b" \t-Dd$".contains(&indicator) {
            if self.directives.active() && !self.in_comment_entry {
                self.note_right_margin(line, area.end, origin, false);
            }
            return;
        }
        if starts_with_word(content, ">>D") {
            (indicator, area.start) = (b'D', area.start + 3);
        } else if content.starts_with(b">>") || starts_with_word(content, "$SET") || indicator == b'$' {
            if let Err(message) = self.directives.obey(content, span(area.clone()), &mut self.format) {
                self.diagnostics.error(span(area), message);
            }
            return;
        }
        if !self.directives.active() || self.is_commentary(content, width(&line[..area.start])) {
            return;
        }
        let debugging = indicator.eq_ignore_ascii_case(&b'D') && !self.directives.debugging;
        match indicator {
            b' ' | b'\t' | b'D' | b'd' => {
                self.open_literal = None;
                // The marks tell `words` about debugging lines and area A.
                let in_area_a = self.is_free() || width(&line[..area.start]) < AREA_B;
                self.text.bytes.push(b'\n');
                self.text.bytes.extend_from_slice(if debugging {
                    b"\r"
                } else if in_area_a {
                    b"\x0c"
                } else {
                    b""
                });
            }
            b'-' => area.start += self.continue_line(content),
            _ => {
                let at = offset_of_column(line, INDICATOR);
                let error = Diagnostic::error(span(at..at + 1), "column 7 must hold a space, `*`, `/`, `-` or `D`");
                let note = "in fixed format, program text starts in column 8; `-free` selects free format";
                return self.diagnostics.push(error.note(note));
            }
        }
        let padding = MARGIN.saturating_sub(width(&line[..area.end]));
        let ends_in_comment = self.append(&line[area.clone()], origin + area.start as u32, padding);
        self.note_right_margin(line, area.end, origin, ends_in_comment || debugging || self.open_literal.is_some());
    }

    fn is_free(&self) -> bool {
        self.format == Some(Format::Free)
    }

    /// Applies a `CBL` or `PROCESS` line, which may start in any column. Returns whether `line` is one.
    fn read_option_line(&mut self, mut line: &[u8], span: Span) -> bool {
        let (program_area, beyond) = line.split_at(offset_of_column(line, MARGIN));
        if !self.is_free() && program_area.ends_with(b" ") && is_identification_field(beyond.trim_ascii_end()) {
            line = program_area;
        }
        let after_sequence_area = (!self.is_free()).then_some(&line[offset_of_column(line, INDICATOR)..]);
        let Some(list) = strip_statement_keyword(line).or_else(|| strip_statement_keyword(after_sequence_area?)) else {
            return false;
        };
        self.directives.options.apply_list(list).into_iter().for_each(|message| self.diagnostics.error(span, message));
        true
    }

    fn note_ignored(&mut self, range: Range<usize>, origin: u32, area: Area) {
        let span = Span::new(origin + range.start as u32, origin + range.end as u32);
        self.text.ignored.push(IgnoredText { span, area, is_format_assumed: self.format.is_none() });
    }

    /// Notes a word that starts in the sequence area, or in the indicator area at offset `indicator`.
    fn note_left_margin(&mut self, line: &[u8], indicator: usize, origin: u32) {
        let line = line.trim_ascii_end();
        let start = line.len() - line.trim_ascii_start().len();
        if start < indicator.min(line.len()) && !line[start].is_ascii_digit() {
            self.note_ignored(start..line.len(), origin, Area::Sequence { is_whole_line: line.len() <= indicator });
        }
        if let Some([b'D' | b'd', next, ..]) = line.get(indicator..)
            && next.is_ascii_alphabetic()
            && !self.directives.debugging
            && !self.in_comment_entry
        {
            self.note_ignored(indicator..line.len(), origin, Area::Indicator);
        }
    }

    /// Notes the text from offset `margin` on. `is_harmless` says that ignoring it cannot change the program silently.
    fn note_right_margin(&mut self, line: &[u8], margin: usize, origin: u32, is_harmless: bool) {
        self.line_count += 1;
        let beyond = &line[margin..];
        let beyond = beyond[..memchr::memmem::find(beyond, b"*>").unwrap_or(beyond.len())].trim_ascii_end();
        if beyond.is_empty() {
            return;
        }
        let (range, is_field) = (margin..margin + beyond.len(), is_identification_field(beyond));
        self.identified_line_count += usize::from(is_field);
        if !is_field || beyond.len() < IDENTIFICATION_WIDTH || beyond[0] == b' ' {
            self.text.cut_off.push(Span::new(origin + range.start as u32, origin + range.end as u32));
        }
        if !is_harmless {
            let splits_word = line[..margin].last().is_some_and(u8::is_ascii_graphic) && beyond[0].is_ascii_graphic();
            self.note_ignored(range, origin, Area::Identification { splits_word });
        }
    }

    /// Prepares for a continuation line, and says how many of its bytes to skip.
    fn continue_line(&mut self, content: &[u8]) -> usize {
        let bytes = &mut self.text.bytes;
        match self.open_literal {
            Some((quote, padding)) => {
                bytes.resize(bytes.len() + padding, b' ');
                usize::from(content[0] == quote)
            }
            None => {
                bytes.truncate(self.start + bytes[self.start..].trim_ascii_end().len());
                // The first of two quotation marks that stand for one may be the last thing on its line.
                usize::from(matches!(bytes.last(), Some(&quote @ (b'"' | b'\'')) if content[0] == quote))
            }
        }
    }

    /// Returns whether `content` ends in a comment.
    fn append(&mut self, mut content: &[u8], origin: u32, padding: usize) -> bool {
        let full_length = content.len();
        let mut quote = self.open_literal.map(|(quote, _)| quote);
        for index in memchr::memchr3_iter(b'"', b'\'', b'*', content) {
            match (quote, content[index]) {
                (None, b'*') if content.get(index + 1) == Some(&b'>') => {
                    content = &content[..index];
                    break;
                }
                (None, mark @ (b'"' | b'\'')) => quote = Some(mark),
                (Some(open), mark) if open == mark => quote = None,
                _ => {}
            }
        }
        self.open_literal = quote.map(|quote| (quote, padding));
        self.text.append(content, origin);
        content.len() < full_length
    }

    /// Whether the line is a comment-entry or only directs the listing. Also watches for `DEBUGGING MODE`.
    fn is_commentary(&mut self, content: &[u8], column: usize) -> bool {
        let starts = |words: &[&str]| words.iter().any(|word| starts_with_word(content, word));
        if self.in_comment_entry && !self.is_free() && column >= AREA_B {
            let is_header = ["ENVIRONMENT", "DATA", "PROCEDURE"].into_iter().any(|name| starts_division(content, name));
            if !is_header {
                return true;
            }
        }
        if starts(&["IDENTIFICATION", "ID", "PROGRAM-ID"]) {
            self.in_identification = true;
        }
        const ENTRIES: &[&str] =
            &["AUTHOR", "INSTALLATION", "DATE-WRITTEN", "DATE-COMPILED", "DATE-MODIFIED", "SECURITY", "REMARKS"];
        self.in_comment_entry = self.in_identification && starts(ENTRIES);
        if self.in_identification && !self.in_comment_entry {
            let has_header = |name| (0..content.len()).any(|start| starts_division(&content[start..], name));
            self.in_identification = !(starts(&["DATA", "PROCEDURE"]) || has_header("DATA") || has_header("PROCEDURE"));
            self.directives.debugging |= content.to_ascii_uppercase().windows(14).any(|w| w == b"DEBUGGING MODE");
        }
        let alone = content.trim_ascii_end().len() <= "EJECT.".len();
        self.in_comment_entry || alone && starts(&["EJECT", "SKIP1", "SKIP2", "SKIP3"])
    }
}
