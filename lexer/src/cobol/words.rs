//! Cuts program text into the text-words that COPY and REPLACE compare.

use std::ops::Range;

use logos::Logos;
use mycc_source::{Diagnostic, Diagnostics, Span};

use super::Spacing;
use super::format::Text;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(utf8 = false)]
pub(super) enum Kind {
    #[regex(br"[ \t\x0b]+")]
    Space,
    #[token(b"\n")]
    Line,
    #[token(b"\x0c")]
    AreaA,
    #[token(b"\r")]
    DebuggingLine,
    #[regex(br#"[XxZzNnHh]?"([^"\n]|"")*""#)]
    #[regex(br"[XxZzNnHh]?'([^'\n]|'')*'")]
    Literal,
    #[regex(br#""([^"\n]|"")*"#)]
    #[regex(br"'([^'\n]|'')*")]
    OpenLiteral,
    #[token(b"==")]
    Delimiter,
    #[token(b".")]
    Period,
    #[regex(br"[,;]")]
    Comma,
    #[regex(br"[():=]")]
    Mark,
    #[regex(br#"[^ \t\r\n\x0b\x0c"'.,;():=]+"#)]
    Word,
}

#[derive(Clone, Debug)]
pub(super) struct TextWord {
    pub kind: Kind,
    pub text: Range<usize>,
    pub span: Span,
    pub spacing: Spacing,
    /// On a debugging line that is not compiled. It can still be replaced.
    pub dormant: bool,
}

impl TextWord {
    pub fn is(&self, bytes: &[u8], word: &str) -> bool {
        self.kind == Kind::Word && bytes[self.text.clone()].eq_ignore_ascii_case(word.as_bytes())
    }
}

pub(super) fn text_words(text: &Text, range: Range<usize>, diagnostics: &mut Diagnostics) -> Vec<TextWord> {
    let mut words: Vec<TextWord> = Vec::new();
    let (mut spacing, mut dormant) = (Spacing::Space, false);
    for (kind, found) in Kind::lexer(&text.bytes[range.clone()]).spanned() {
        let found = range.start + found.start..range.start + found.end;
        let rest = &text.bytes[found.end..];
        let separates =
            rest.first().is_none_or(|&next| next.is_ascii_whitespace() || next == 0x0b) || rest.starts_with(b"==");
        let kind = match kind.unwrap_or(Kind::Word) {
            Kind::Space => {
                spacing = spacing.max(Spacing::Space);
                continue;
            }
            kind @ (Kind::Line | Kind::DebuggingLine) => {
                (spacing, dormant) = (spacing.max(Spacing::Space), kind == Kind::DebuggingLine);
                continue;
            }
            Kind::AreaA => {
                spacing = spacing.max(Spacing::AreaA);
                continue;
            }
            // In a picture that ends `,.` the comma is an editing symbol.
            Kind::Comma if separates => {
                spacing = Spacing::Comma;
                continue;
            }
            Kind::Period if separates => Kind::Period,
            Kind::Period | Kind::Comma => Kind::Word,
            Kind::OpenLiteral if dormant => continue,
            Kind::OpenLiteral => {
                let mut error =
                    Diagnostic::error(text.span(found.clone()), "this literal has no closing quotation mark");
                let end = error.primary.span.end;
                if let Some(&beyond) = text.cut_off.iter().find(|beyond| beyond.start == end) {
                    error = error.related(beyond, "this text is past column 72, where a fixed-format line ends");
                }
                diagnostics.push(error);
                Kind::OpenLiteral
            }
            kind => kind,
        };
        match words.last_mut() {
            Some(last) if kind == Kind::Word && last.kind == Kind::Word && spacing == Spacing::None => {
                last.text.end = found.end;
                last.span = last.span.to(text.span(found));
            }
            _ => words.push(TextWord { kind, span: text.span(found.clone()), text: found, spacing, dormant }),
        }
        spacing = Spacing::None;
    }
    words
}
