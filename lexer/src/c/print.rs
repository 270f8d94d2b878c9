//! Writes preprocessed tokens as text that reads back as the same tokens (`-E`).

use std::io::Write;

use mycc_source::{FileId, SourceMap};

use super::scanner::first_token;
use super::token::{Kind, Token, spelling_bytes};

/// A longer gap is bridged by a line marker instead.
const MAX_BLANK_LINES: u32 = 8;

pub fn print_tokens(tokens: &[Token], sources: &SourceMap, main: FileId, line_markers: bool) -> Vec<u8> {
    let mut text = Vec::new();
    let mark = |text: &mut Vec<u8>, file: FileId, line: u32| {
        if line_markers {
            let path = sources.file(file).path.to_string_lossy();
            let _ = writeln!(text, "# {line} \"{}\"", path.replace('\\', "\\\\").replace('"', "\\\""));
        }
    };
    mark(&mut text, main, 1);
    let (mut file, mut line) = (main, 1);
    let mut previous: Option<Token> = None;
    for &token in tokens.iter().filter(|token| token.kind != Kind::End) {
        let is_pragma = |token: Token| token.kind == Kind::Pragma;
        if (token.starts_line() || is_pragma(token) || previous.is_none_or(is_pragma))
            && let Some(place) = sources.location(token.span)
        {
            if previous.is_some() {
                text.push(b'\n');
                line += 1;
            }
            match place.line.checked_sub(line).filter(|&gap| place.file == file && gap <= MAX_BLANK_LINES) {
                Some(gap) if line_markers => text.extend(std::iter::repeat_n(b'\n', gap as usize)),
                _ => mark(&mut text, place.file, place.line),
            }
            (file, line) = (place.file, place.line);
            if token.starts_line() {
                text.extend(std::iter::repeat_n(b' ', (place.column as usize - 1).min(80)));
            }
        } else if token.after_space() || previous.is_some_and(|previous| would_merge(previous, token)) {
            text.push(b' ');
        }
        text.extend(spelling_bytes(token.spelling()).iter());
        previous = Some(token);
    }
    text.push(b'\n');
    text
}

fn would_merge(left: Token, right: Token) -> bool {
    let were_neighbours = left.span.end == right.span.start && left.span.expansion == right.span.expansion;
    if were_neighbours || matches!(left.kind, Kind::LeftParen | Kind::RightParen | Kind::Comma | Kind::String) {
        return false;
    }
    let joined = [left.spelling(), right.spelling()].concat();
    ["//", "/*", ".."].iter().any(|start| joined.starts_with(start))
        || first_token(joined.as_bytes()).1 > left.spelling().len()
}
