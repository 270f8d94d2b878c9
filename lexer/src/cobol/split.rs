//! Finds the COBOL programs in a `.src` file. Everything else in it is C.

use std::ops::Range;

use super::format::starts_with_word;

/// Byte ranges of whole lines, in order. Together they cover the file.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Sections {
    pub c: Vec<Range<usize>>,
    pub cobol: Vec<Range<usize>>,
}

/// A program runs from its identification division to its `END PROGRAM` or the end of the file, and takes the COBOL
/// comment and directive lines just above it.
pub fn split(text: &[u8]) -> Sections {
    let mut sections = Sections::default();
    let (mut start, mut offset) = (0, 0);
    let (mut preamble, mut in_cobol, mut in_c_comment, mut depth) = (None, false, false, 0usize);
    let line_end = mycc_source::line_end(text);
    for line in text.split_inclusive(|&byte| byte == line_end) {
        let end = offset + line.len();
        let line = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line);
        if !in_cobol {
            let opens = [["IDENTIFICATION", "DIVISION"], ["ID", "DIVISION"]].iter().any(|words| begins(line, words));
            if !in_c_comment && (opens || begins(line, &["PROGRAM-ID"])) {
                let first = preamble.take().unwrap_or(offset);
                sections.c.extend(Some(start..first).filter(|range| !range.is_empty()));
                (start, in_cobol) = (first, true);
            } else if !in_c_comment && is_cobol_comment(line) {
                preamble.get_or_insert(offset);
            } else if !line.trim_ascii().is_empty() {
                preamble = None;
                in_c_comment = ends_in_c_comment(line, in_c_comment);
            }
        }
        if in_cobol && begins(line, &["PROGRAM-ID"]) {
            depth += 1;
        } else if in_cobol && begins(line, &["END", "PROGRAM"]) {
            depth = depth.saturating_sub(1);
            if depth == 0 {
                sections.cobol.push(start..end);
                (start, in_cobol) = (end, false);
            }
        }
        offset = end;
    }
    if start < text.len() {
        if in_cobol { &mut sections.cobol } else { &mut sections.c }.push(start..text.len());
    }
    sections
}

/// Whether the line starts with these words, perhaps after a sequence area or after `IDENTIFICATION DIVISION.`.
fn begins(line: &[u8], words: &[&str]) -> bool {
    fn after<'a>(line: &'a [u8], words: &[&str]) -> Option<&'a [u8]> {
        words.iter().try_fold(line, |rest, word| {
            let rest = rest.trim_ascii_start();
            starts_with_word(rest, word).then(|| &rest[word.len()..])
        })
    }
    let numbered =
        line.get(..6).is_some_and(|area| area.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b' '));
    [Some(line), line.get(6..).filter(|_| numbered)].into_iter().flatten().any(|line| {
        let header = after(line, &["IDENTIFICATION", "DIVISION"]).or_else(|| after(line, &["ID", "DIVISION"]));
        after(line, words).is_some() || header.is_some_and(|rest| after(rest.get(1..).unwrap_or(rest), words).is_some())
    })
}

fn is_cobol_comment(line: &[u8]) -> bool {
    let content = line.trim_ascii();
    let sequence_area =
        line.get(..6).is_some_and(|area| area.iter().all(|&byte| byte.is_ascii_digit() || byte == b' '));
    content.starts_with(b"*>")
        || content.starts_with(b">>")
        || sequence_area && (matches!(line.get(6), Some(b'*' | b'$')) || line[6..].trim_ascii() == b"/")
        || !content.is_empty() && sequence_area && line[6..].trim_ascii().is_empty()
}

fn ends_in_c_comment(line: &[u8], mut in_comment: bool) -> bool {
    let (mut index, mut quote) = (0, None);
    while index < line.len() {
        let mut step = 1;
        match (&line[index..], in_comment, quote) {
            ([b'*', b'/', ..], true, _) | ([b'/', b'*', ..], false, None) => (in_comment, step) = (!in_comment, 2),
            ([b'/', b'/', ..], false, None) => break,
            ([b'\\', ..], false, Some(_)) => step = 2,
            ([mark @ (b'"' | b'\''), ..], false, None) => quote = Some(*mark),
            ([mark, ..], false, Some(open)) if *mark == open => quote = None,
            _ => {}
        }
        index += step;
    }
    in_comment
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_takes_its_comments_and_its_nested_programs() {
        let c = "/*\n       * C\nPROGRAM-ID. NO.\n*/\nint f(void);\n";
        let cobol = "*> about\nID DIVISION. PROGRAM-ID. A.\nPROGRAM-ID. B.\nEND PROGRAM B.\nEND PROGRAM A.\n";
        let text = format!("{c}{cobol}int g;\n");
        let Sections { c: c_ranges, cobol: cobol_ranges } = split(text.as_bytes());
        let texts = |ranges: Vec<Range<usize>>| ranges.into_iter().map(|range| &text[range]).collect::<Vec<_>>();
        assert_eq!(texts(c_ranges), [c, "int g;\n"]);
        assert_eq!(texts(cobol_ranges), [cobol]);
    }
}
