//! Text-words to tokens. Words that touch are joined again first, since replacement can make one word of several.

use logos::Logos;
use mycc_source::{Diagnostics, Name, Span};

use super::format::{NO_BREAK_SPACE, NO_BREAK_SPACE_ERROR};
use super::words::{Kind, TextWord};
use super::{Comparison, Keyword, Lexeme, Spacing, Token};

#[derive(Logos, Clone, Debug)]
#[logos(utf8 = false)]
enum Piece {
    #[regex(br"[A-Za-z0-9_\x80-\xff#@]([A-Za-z0-9_\x80-\xff#@-]*[A-Za-z0-9_\x80-\xff#@])?", priority = 1)]
    Word,
    #[regex(br"[+-]?([0-9]+|[0-9]*\.[0-9]+([Ee][+-]?[0-9]{1,3})?)", priority = 3)]
    Number,
    #[regex(br"[,;]")]
    Comma,
    #[token(b".", |_| Token::Period)]
    #[token(b"(", |_| Token::Open)]
    #[token(b")", |_| Token::Close)]
    #[token(b":", |_| Token::Colon)]
    #[token(b"+", |_| Token::Plus)]
    #[token(b"-", |_| Token::Minus)]
    #[token(b"*", |_| Token::Star)]
    #[token(b"/", |_| Token::Slash)]
    #[token(b"**", |_| Token::Power)]
    #[token(b"^", |_| Token::Power)]
    #[token(b"&", |_| Token::Ampersand)]
    #[token(b"=", |_| Token::Compare(Comparison::Equal))]
    #[token(b"<>", |_| Token::Compare(Comparison::NotEqual))]
    #[token(b"<", |_| Token::Compare(Comparison::Less))]
    #[token(b"<=", |_| Token::Compare(Comparison::LessOrEqual))]
    #[token(b">", |_| Token::Compare(Comparison::Greater))]
    #[token(b">=", |_| Token::Compare(Comparison::GreaterOrEqual))]
    Mark(Token),
}

struct Scanner<'a> {
    tokens: Vec<Lexeme>,
    decimal_comma: bool,
    diagnostics: &'a mut Diagnostics,
}

pub(super) fn tokens(bytes: &[u8], words: &[TextWord], diagnostics: &mut Diagnostics) -> Vec<Lexeme> {
    let mut scanner = Scanner { tokens: Vec::with_capacity(words.len()), decimal_comma: false, diagnostics };
    let joins = |word: &TextWord| matches!(word.kind, Kind::Word | Kind::Mark);
    let mut joined = Vec::new();
    for run in words.chunk_by(|last, next| joins(last) && joins(next) && next.spacing == Spacing::None) {
        let (first, span) = (&run[0], run[0].span.to(run[run.len() - 1].span));
        let token = match first.kind {
            _ if first.dormant => continue,
            Kind::Literal => scanner.literal(&bytes[first.text.clone()], span),
            Kind::OpenLiteral => Token::Text(bytes[first.text.clone()].into()),
            Kind::Period => Token::Period,
            _ => {
                joined.clear();
                run.iter().for_each(|word| joined.extend_from_slice(&bytes[word.text.clone()]));
                scanner.characters(&mut joined, span, first.spacing);
                continue;
            }
        };
        scanner.tokens.push(Lexeme { token, span, spacing: first.spacing });
    }
    scanner.tokens
}

impl Scanner<'_> {
    fn follows(&self, keywords: &[Keyword]) -> bool {
        let recent = self.tokens.iter().rev().map(|lexeme| &lexeme.token);
        let mut recent = recent.take(2).filter(|token| !matches!(token, Token::Key(Keyword::Is) | Token::Period));
        matches!(recent.next(), Some(Token::Key(keyword)) if keywords.contains(keyword))
    }

    fn characters(&mut self, text: &mut [u8], span: Span, mut spacing: Spacing) {
        if self.follows(&[Keyword::ProgramId, Keyword::FunctionId]) {
            // C calls a program by its name as written.
            return self.tokens.push(Lexeme { token: Token::Text((*text).into()), span, spacing });
        }
        if self.follows(&[Keyword::Picture]) && !text.eq_ignore_ascii_case(b"IS") {
            let token = Token::Picture(Name::new(&String::from_utf8_lossy(text)));
            return self.tokens.push(Lexeme { token, span, spacing });
        }
        if !text.is_ascii() && str::from_utf8(text).is_ok_and(|text| text.contains(NO_BREAK_SPACE)) {
            return self.diagnostics.error(span, NO_BREAK_SPACE_ERROR);
        }
        text.make_ascii_uppercase();
        if self.decimal_comma {
            for index in 0..text.len().saturating_sub(1) {
                let in_number = text[..index].iter().rev().find(|byte| !byte.is_ascii_digit());
                let in_number = in_number.is_none_or(|&byte| !byte.is_ascii_alphabetic() && byte != b'.');
                if text[index] == b',' && text[index + 1].is_ascii_digit() && in_number {
                    text[index] = b'.';
                }
            }
        }
        let exact = (span.end - span.start) as usize == text.len();
        for (piece, mut range) in Piece::lexer(text).spanned() {
            let at = |offset: usize| span.start + offset as u32;
            let span = if exact { Span::new(at(range.start), at(range.end)) } else { span };
            let token = match piece {
                Ok(Piece::Word) => self.word(&text[range]),
                Ok(Piece::Number) => {
                    // In `A+1` and `(A)-1` the sign is an operator.
                    let after_operand = range.start > 0 && !b"(,;:=<>*/".contains(&text[range.start - 1]);
                    if let (true, sign @ (b'+' | b'-')) = (after_operand, text[range.start]) {
                        let token = if sign == b'+' { Token::Plus } else { Token::Minus };
                        self.tokens.push(Lexeme { token, span, spacing });
                        range.start += 1;
                    }
                    Token::Number(Name::new(&String::from_utf8_lossy(&text[range])))
                }
                Ok(Piece::Comma) => {
                    spacing = Spacing::Comma;
                    continue;
                }
                Ok(Piece::Mark(token)) => token,
                Err(()) => {
                    let character = text[range].escape_ascii();
                    return self.diagnostics.error(span, format!("`{character}` has no meaning here"));
                }
            };
            self.tokens.push(Lexeme { token, span, spacing: std::mem::replace(&mut spacing, Spacing::None) });
        }
    }

    fn word(&mut self, text: &[u8]) -> Token {
        // Bytes that are not UTF-8 must still tell two names apart.
        let escaped = || text.escape_ascii().to_string().into();
        let text: std::borrow::Cow<str> = str::from_utf8(text).map_or_else(|_| escaped(), Into::into);
        if let Some(keyword) = Keyword::find(&text) {
            self.decimal_comma |= keyword == Keyword::DecimalPoint;
            return Token::Key(keyword);
        }
        match text.strip_prefix("END-").and_then(Keyword::find) {
            Some(verb) if verb.has_scope_terminator() => Token::End(verb),
            _ => Token::Word(Name::new(&text)),
        }
    }

    fn literal(&mut self, text: &[u8], span: Span) -> Token {
        let quote = text[text.len() - 1];
        let prefix = (text[0] != quote).then(|| text[0].to_ascii_uppercase());
        let body = &text[1 + usize::from(prefix.is_some())..text.len() - 1];
        let mut bytes = Vec::with_capacity(body.len() + 1);
        let mut rest = body.iter();
        while let Some(&byte) = rest.next() {
            bytes.push(byte);
            if byte == quote {
                rest.next();
            }
        }
        let hexadecimal = |digits: &[u8]| {
            let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?;
            u64::from_str_radix(digits, 16).ok()
        };
        match prefix {
            Some(b'X') => {
                let pairs = body.chunks(2).map(|pair| hexadecimal(pair).filter(|_| pair.len() == 2).map(|n| n as u8));
                match pairs.collect() {
                    Some(decoded) => bytes = decoded,
                    None => self.diagnostics.error(span, "a hexadecimal literal holds pairs of the digits 0-9 and A-F"),
                }
            }
            Some(b'H') => match hexadecimal(body) {
                Some(value) => return Token::Number(Name::new(&value.to_string())),
                None => self.diagnostics.error(span, "an H literal holds up to 16 of the digits 0-9 and A-F"),
            },
            Some(b'Z') => bytes.push(0),
            Some(_) => self.diagnostics.error(span, "national literals are not supported"),
            None => {}
        }
        // An empty literal stands for one space, as in GnuCOBOL.
        Token::Text(if bytes.is_empty() { (*b" ").into() } else { bytes.into() })
    }
}
