//! Reports program text that the fixed format ignores, since what is left may be a valid but different program.
//!
//! The ignored columns rightly hold sequence numbers and change tags, so only text that reads as COBOL is reported.

use std::cell::LazyCell;

use mycc_source::{Diagnostic, Diagnostics, SourceMap, Span};
use rustc_hash::FxHashSet;

use super::{Keyword, Lexeme, Token};

/// The width of the identification area, columns 73 to 80.
pub(super) const IDENTIFICATION_WIDTH: usize = 8;

#[derive(Clone, Copy)]
pub(super) enum Area {
    /// The text starts in columns 1 to 6, and runs to the end of its line.
    Sequence { is_whole_line: bool },
    /// The text starts with the `D` in column 7 of a debugging line that is not compiled.
    Indicator,
    /// The text is past column 72.
    Identification { splits_word: bool },
}

pub(super) struct IgnoredText {
    pub span: Span,
    pub area: Area,
    /// No option, directive, sequence number or comment line says that the file is in fixed format.
    pub is_format_assumed: bool,
}

fn find_keyword(word: &str) -> Option<Keyword> {
    Keyword::find(word).or_else(|| Keyword::find(word.strip_prefix("END-")?))
}

pub(super) fn report_program_text(
    ignored: &[IgnoredText],
    tokens: &[Lexeme],
    sources: &SourceMap,
    diagnostics: &mut Diagnostics,
) {
    let names = LazyCell::new(|| {
        let get_name = |lexeme: &Lexeme| if let Token::Word(name) = lexeme.token { Some(name.as_str()) } else { None };
        tokens.iter().filter_map(get_name).collect::<FxHashSet<_>>()
    });
    let is_known_word = |word: &str| find_keyword(word).is_some() || names.contains(word);
    let is_program_word = |word: &str| {
        let is_short_number = word.len() < 6 && word.parse::<f64>().is_ok();
        let is_operator = matches!(word, "+" | "-" | "*" | "/" | "**" | "=" | "<" | ">" | "<=" | ">=" | "<>" | "&");
        is_short_number
            || is_operator
            || word.ends_with('.')
            || word.contains(['"', '\'', '(', ')'])
            || is_known_word(word)
    };
    for &IgnoredText { span, area, is_format_assumed } in ignored {
        let text = String::from_utf8_lossy(sources.text(span)).to_uppercase();
        let first_word =
            text.split(|letter: char| !letter.is_alphanumeric() && letter != '-').next().unwrap_or_default();
        let is_statement_word =
            |keyword: Keyword| keyword.is_verb() || matches!(keyword, Keyword::Else | Keyword::When);
        let location = match area {
            Area::Sequence { is_whole_line }
                if find_keyword(first_word).is_some_and(is_statement_word) || is_whole_line && text.ends_with('.') =>
            {
                "starts before column 7"
            }
            Area::Identification { splits_word }
                if splits_word || text.split([' ', '\t', ',', ';']).any(is_program_word) =>
            {
                "is past column 72"
            }
            Area::Indicator if is_known_word(first_word) => {
                let message = format!("`{first_word}` starts in column 7, so this is a debugging line and is ignored");
                diagnostics.push(Diagnostic::warning(span, message).note("program text starts in column 8"));
                continue;
            }
            _ => continue,
        };
        diagnostics.push(if is_format_assumed {
            Diagnostic::error(span, format!("this text {location}, and the source format is ambiguous"))
                .note("`-free` selects free format, which compiles this text; `-fixed` ignores it")
        } else {
            Diagnostic::warning(span, format!("this text {location}, where fixed format ignores it"))
                .note("`-free` selects free format, where lines have no margins")
        });
    }
}
