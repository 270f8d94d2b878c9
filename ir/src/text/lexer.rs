//! The tokens of the IR's text, and a cursor over them.

use logos::Logos;
use mycc_source::{Diagnostic, SourceFile, Span};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(utf8 = false)]
#[logos(skip br"[ \t\r]+|\xEF\xBB\xBF")]
#[logos(skip(br";[^\n]*", allow_greedy = true))]
pub enum Token {
    #[regex(b"[a-zA-Z_][a-zA-Z0-9_.]*|mycc-ir")]
    Word,
    #[regex(br"[-+]?[0-9]+|0x[0-9a-fA-F]+")]
    Integer,
    #[regex(br"-?[0-9]+(\.[0-9]+(e-?[0-9]+)?|e-?[0-9]+)")]
    Float,
    #[regex(br#""([^"\\\n]|\\[0-9a-fA-F]{2})*""#)]
    Text,
    #[regex(br#"@([a-zA-Z0-9_.$]+|"([^"\\\n]|\\[0-9a-fA-F]{2})*")"#)]
    Symbol,
    #[regex(b"%[a-zA-Z0-9_.]+")]
    Value,
    #[regex(br"\$[0-9]+")]
    Slot,
    #[regex(br"[=:,(){}\[\]]|->|\.\.\.")]
    Punctuation,
    #[token(b"\n")]
    LineEnd,
    Unknown,
    End,
}

pub type Parsed<T> = Result<T, Box<Diagnostic>>;

pub struct Cursor<'a> {
    lexer: logos::Lexer<'a, Token>,
    base: u32,
    pub token: Token,
    /// Where the token before this one ended.
    last_end: u32,
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a SourceFile) -> Self {
        let mut cursor = Self { lexer: Token::lexer(&file.text), base: file.base, token: Token::End, last_end: 0 };
        cursor.advance();
        cursor
    }

    /// Moves on, and gives the text of the token passed.
    pub fn advance(&mut self) -> &'a [u8] {
        let text = self.text();
        self.last_end = self.span().end;
        self.token = self.lexer.next().map_or(Token::End, |token| token.unwrap_or(Token::Unknown));
        text
    }

    pub fn text(&self) -> &'a [u8] {
        self.lexer.slice()
    }

    /// The token's text if that is ASCII, as words and numbers are.
    pub fn word(&self) -> &'a str {
        str::from_utf8(self.text()).unwrap_or_default()
    }

    pub fn span(&self) -> Span {
        let range = self.lexer.span();
        Span::new(self.base + range.start as u32, self.base + range.end as u32)
    }

    pub fn span_from(&self, start: Span) -> Span {
        Span::new(start.start, self.last_end)
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        Err(Box::new(Diagnostic::error(self.span(), format!("expected {what}"))))
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.named(|word| (word == text).then_some(())).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    /// Takes the token if `look_up` knows its text.
    pub fn named<T>(&mut self, look_up: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        look_up(self.word()).inspect(|_| _ = self.advance())
    }

    pub fn expect_named<T>(&mut self, what: &str, look_up: impl FnOnce(&str) -> Option<T>) -> Parsed<T> {
        self.named(look_up).map_or_else(|| self.expected(what), Ok)
    }

    pub fn integer<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        self.expect_named("a number that fits here", |word| {
            let number =
                word.strip_prefix("0x").map_or_else(|| word.parse(), |digits| i128::from_str_radix(digits, 16));
            T::try_from(number.ok()?).ok()
        })
    }

    /// The `+8` or `-8` after an address, or else 0.
    pub fn offset(&mut self) -> Parsed<i64> {
        if self.token == Token::Integer && self.word().starts_with(['+', '-']) { self.integer() } else { Ok(0) }
    }

    pub fn at_line_end(&self) -> bool {
        matches!(self.token, Token::LineEnd | Token::End)
    }

    pub fn end_line(&mut self) -> Parsed<()> {
        if !self.at_line_end() {
            return self.expected("the end of the line");
        }
        self.skip_blank_lines();
        Ok(())
    }

    pub fn skip_blank_lines(&mut self) {
        while self.token == Token::LineEnd {
            self.advance();
        }
    }
}

/// The bytes that a quoted token stands for.
pub fn unquote(text: &[u8]) -> Vec<u8> {
    let mut rest = text[1..text.len() - 1].iter().copied();
    let digit = |byte: Option<u8>| byte.and_then(|byte| char::from(byte).to_digit(16)).unwrap_or(0) as u8;
    std::iter::from_fn(|| {
        Some(rest.next()?).map(|byte| if byte == b'\\' { digit(rest.next()) << 4 | digit(rest.next()) } else { byte })
    })
    .collect()
}
