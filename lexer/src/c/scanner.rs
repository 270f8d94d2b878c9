//! Cuts one file into preprocessing tokens, dropping comments and joining spliced lines (C17 5.1.1.2, phases 2 and 3).

use std::ops::Range;
use std::sync::Arc;

use logos::Logos;
use mycc_source::{Name, Span};

use super::token::{Kind, Token, intern_spelling};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// MS-DOS editors end a file with this.
const CONTROL_Z: u8 = 0x1a;

#[derive(Clone)]
pub(super) struct Scanner {
    text: Arc<[u8]>,
    position: usize,
    end: usize,
    /// The source map's offset for `text[0]`.
    base: u32,
    flags: u8,
    no_text: Name,
    /// While set, the end of the line reads as [`Kind::End`].
    pub in_directive: bool,
    pub unclosed_comment: Option<Span>,
}

impl Scanner {
    pub fn new(mut text: Arc<[u8]>, base: u32, range: Range<usize>) -> Self {
        // Classic Mac OS ended lines with a lone carriage return. Offsets stay as they are.
        if memchr::memchr(b'\n', &text).is_none() && text.contains(&b'\r') {
            text = text.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect();
        }
        let mut scanner = Self {
            text,
            position: 0,
            end: 0,
            base,
            flags: 0,
            no_text: Name::new(""),
            in_directive: false,
            unclosed_comment: None,
        };
        scanner.move_to(range);
        scanner
    }

    pub fn move_to(&mut self, range: Range<usize>) {
        (self.position, self.end, self.flags) = (range.start, range.end, Token::STARTS_LINE);
        if self.rest().starts_with(BYTE_ORDER_MARK) {
            self.position += BYTE_ORDER_MARK.len();
        }
        if self.position <= BYTE_ORDER_MARK.len() && self.rest().starts_with(b"#!") {
            self.position += memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
        }
        while let [.., CONTROL_Z] = self.rest().trim_ascii_end() {
            self.end = self.position + self.rest().trim_ascii_end().len() - 1;
        }
    }

    #[inline]
    fn rest(&self) -> &[u8] {
        &self.text[self.position..self.end]
    }

    pub fn here(&self) -> Span {
        self.span_from(self.position)
    }

    #[inline]
    fn span_from(&self, start: usize) -> Span {
        Span::new(self.base + start as u32, self.base + self.position as u32)
    }

    pub fn next(&mut self) -> Token {
        let more = self.skip_blanks();
        let start = self.position;
        let mut token =
            Token { kind: Kind::End, flags: self.flags, parameter: 0, text: self.no_text, span: self.here() };
        if !more {
            return token;
        }
        self.flags = 0;
        let rest = self.rest();
        let (kind, mut length) = first_token(rest);
        if kind == Kind::Stray || matches!(rest[length..], [b'\\', ..] | [b'.', b'\\', ..]) {
            length = spliced_token(rest, &mut token);
        } else {
            fill(&mut token, kind, &rest[..length]);
        }
        self.position += length;
        token.span = self.span_from(start);
        token
    }

    /// Moves to the next token. False at the end of the text or directive.
    #[inline]
    fn skip_blanks(&mut self) -> bool {
        loop {
            let rest = self.rest();
            let length = match *rest {
                [] => return false,
                [b' ' | b'\t' | b'\r' | 0x0b | 0x0c | 0, ..] => {
                    1 + rest[1..].iter().take_while(|&&b| b == b' ').count()
                }
                [b'\n', ..] if self.in_directive => return false,
                [b'\n', ..] => {
                    self.flags |= Token::STARTS_LINE;
                    1
                }
                [b'/', ..] => match self.comment_length() {
                    0 => return true,
                    length => length,
                },
                [b'\\', ..] => match splice_length(rest) {
                    0 => return true,
                    length => {
                        self.position += length;
                        continue;
                    }
                },
                _ => return true,
            };
            self.position += length;
            self.flags |= Token::AFTER_SPACE;
        }
    }

    /// The length of the comment that the `/` here starts, or 0.
    fn comment_length(&mut self) -> usize {
        let rest = self.rest();
        let second = after_splices(rest, 1);
        match rest.get(second) {
            Some(b'/') => {
                let mut ends = memchr::memchr_iter(b'\n', rest);
                ends.find(|&end| before_splices(rest, end + 1) == end + 1).unwrap_or(rest.len())
            }
            Some(b'*') => {
                let body = &rest[second + 1..];
                let closes = |&slash: &usize| body[..before_splices(body, slash)].ends_with(b"*");
                if let Some(slash) = memchr::memchr_iter(b'/', body).find(closes) {
                    return second + slash + 2;
                }
                let (start, length) = (self.here().start, rest.len());
                self.unclosed_comment = Some(Span::new(start, start + 2));
                length
            }
            _ => 0,
        }
    }

    /// Moves to the end of the logical line without making tokens.
    pub fn skip_line(&mut self) {
        loop {
            let rest = self.rest();
            let plain = rest.iter().position(|byte| matches!(byte, b'\n' | b'/' | b'\\' | b'"' | b'\''));
            self.position += plain.unwrap_or(rest.len());
            self.position += match *self.rest() {
                [] | [b'\n', ..] => return,
                [b'/', ..] => self.comment_length().max(1),
                [b'\\', ..] => splice_length(self.rest()).max(1),
                _ => quoted_length(self.rest()).unwrap_or_else(|line| line),
            };
        }
    }

    /// Skips lines up to the next directive, and gives its name. `None` at the end of the text.
    pub fn skip_to_directive(&mut self) -> Option<Token> {
        loop {
            self.skip_line();
            self.in_directive = false;
            if !self.skip_blanks() {
                return None;
            }
            if matches!(self.rest(), [b'#', ..] | [b'%', b':', ..]) && self.next().kind == Kind::Hash {
                self.in_directive = true;
                return Some(self.next());
            }
        }
    }

    /// Reads `<name>` if it comes next on the line: it is not made of tokens (C17 6.4.7).
    pub fn angled_header_name(&mut self) -> Option<(Name, Span)> {
        self.skip_blanks();
        let name = self.rest().strip_prefix(b"<")?;
        let length = memchr::memchr2(b'>', b'\n', name).filter(|&end| name[end] == b'>')?;
        let (name, start) = (intern_spelling(&name[..length]), self.position);
        self.position += length + 2;
        Some((name, self.span_from(start)))
    }
}

/// The kind and length of the token that `text` starts with.
#[inline]
pub(super) fn first_token(text: &[u8]) -> (Kind, usize) {
    let mut lexer = Kind::lexer(text);
    match lexer.next() {
        Some(Ok(kind)) => (kind, lexer.span().end),
        _ => (Kind::Stray, 1),
    }
}

#[inline]
pub(super) fn fill(token: &mut Token, kind: Kind, spelling: &[u8]) {
    token.kind = kind;
    match kind {
        Kind::Identifier if spelling.iter().fold(false, |odd, &byte| odd | (byte == b'\\') | !byte.is_ascii()) => {
            token.flags |= Token::NOT_ASCII;
            token.text = universal_name(spelling);
        }
        Kind::Identifier | Kind::Number | Kind::Character | Kind::String | Kind::Stray => {
            token.text = intern_spelling(spelling);
        }
        _ if matches!(spelling, b"<:" | b":>" | b"<%" | b"%>" | b"%:" | b"%:%:") => {
            token.flags |= Token::DIGRAPH;
            token.text = intern_spelling(spelling);
        }
        _ => {}
    }
}

/// `caf\u00e9` and `café` are one identifier (C17 6.4.2.1).
#[cold]
fn universal_name(spelling: &[u8]) -> Name {
    let written = intern_spelling(spelling);
    super::literal::narrow_bytes(written.as_str()).map_or(written, |bytes| intern_spelling(&bytes))
}

/// Reads a token that a line splice may run through, and gives its length in `text`.
#[cold]
fn spliced_token(text: &[u8], token: &mut Token) -> usize {
    // As in gcc, a quote that is never closed takes the rest of its line.
    if let [b'"' | b'\'', ..] = text
        && let Err(line) = quoted_length(text)
    {
        fill(token, Kind::Stray, text[..line].trim_ascii_end());
        return line;
    }
    // Only a literal can hold a space, so little of the line has to be copied.
    let quote = text.iter().take(3).position(|byte| matches!(byte, b'"' | b'\''));
    let literal_end = quote.and_then(|quote| Some(quote + quoted_length(&text[quote..]).ok()?)).unwrap_or(0);
    let (mut joined, mut position) = (Vec::new(), 0);
    while let Some(&byte) = text.get(position).filter(|&&byte| byte != b'\n') {
        joined.push(byte);
        position = after_splices(text, position + 1);
        let may_end = position >= literal_end && joined.len() >= 8 && joined.len().is_power_of_two();
        if may_end && first_token(&joined).1 + 4 < joined.len() {
            break;
        }
    }
    let (kind, length) = first_token(&joined);
    fill(token, kind, &joined[..length]);
    (1..length).fold(0, |position, _| after_splices(text, position + 1)) + 1
}

/// The length of the quoted text that `text` starts with. If it is not closed, the error is the length of the line.
fn quoted_length(text: &[u8]) -> Result<usize, usize> {
    let mut position = 0;
    loop {
        position = after_splices(text, position + 1);
        match text.get(position) {
            None | Some(b'\n') => return Err(position.min(text.len())),
            Some(b'\\') => position = after_splices(text, position + 1),
            Some(&byte) if byte == text[0] => return Ok(position + 1),
            _ => {}
        }
    }
}

/// The length of the backslash and line end that `text` starts with, or 0. Blanks between them are forgiven.
fn splice_length(text: &[u8]) -> usize {
    let Some(rest) = text.strip_prefix(b"\\") else { return 0 };
    let blanks = rest.iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r')).count();
    if rest.get(blanks) == Some(&b'\n') { blanks + 2 } else { 0 }
}

fn after_splices(text: &[u8], mut position: usize) -> usize {
    while let length @ 1.. = splice_length(text.get(position..).unwrap_or_default()) {
        position += length;
    }
    position
}

fn before_splices(text: &[u8], mut position: usize) -> usize {
    while let Some(line) = text[..position].strip_suffix(b"\n") {
        match line.iter().rposition(|byte| !matches!(byte, b' ' | b'\t' | b'\r')) {
            Some(last) if line[last] == b'\\' => position = last,
            _ => break,
        }
    }
    position
}

/// The text with its trigraphs replaced (C17 5.2.1.1), if it has any.
pub(super) fn replace_trigraphs(text: &[u8]) -> Option<Vec<u8>> {
    let (mut replaced, mut copied) = (Vec::new(), 0);
    for start in memchr::memchr_iter(b'?', text) {
        let [b'?', b'?', last, ..] = text[start..] else { continue };
        let Some(index) = b"=(/)'<!>-".iter().position(|&known| known == last) else { continue };
        replaced.extend(&text[copied..start]);
        replaced.push(br"#[\]^{|}~"[index]);
        copied = start + 3;
    }
    (copied > 0).then(|| [&replaced, &text[copied..]].concat())
}
