//! Syntax errors, in COBOL's words.

use lalrpop_util::ParseError;
use mycc_lexer::cobol::{Keyword, Lexeme, Spacing, Token};
use mycc_source::{Diagnostic, Span};

pub(super) type Error = ParseError<super::filter::Boundary, Token, Box<Diagnostic>>;

pub(super) fn refuse<T>(start: u32, end: u32, message: &str) -> Result<T, Error> {
    Err(ParseError::User { error: Diagnostic::error(Span::new(start, end), message).into() })
}

/// `lexemes` is the entry or sentence that failed, and `end` the place of its period.
pub(super) fn describe(error: Error, within: Keyword, lexemes: &[Lexeme], end: Span) -> Diagnostic {
    let (span, token, expected) = match error {
        ParseError::User { error } => return *error,
        ParseError::UnrecognizedToken { token: (start, token, end), expected } => {
            (Span::new(start.next, end.previous), token, expected)
        }
        ParseError::ExtraToken { token: (start, token, end) } => {
            (Span::new(start.next, end.previous), token, Vec::new())
        }
        ParseError::UnrecognizedEof { expected, .. } => (end, Token::Period, expected),
        ParseError::InvalidToken { .. } => (end, Token::Period, Vec::new()),
    };
    let expected: Vec<&str> = expected.iter().map(|terminal| terminal.trim_matches('"')).collect();
    let index = lexemes.iter().position(|lexeme| lexeme.span.start == span.start).unwrap_or(lexemes.len());
    let found = if token == Token::Period { "the period".to_owned() } else { format!("`{token}`") };
    let message = match summary(&expected, within) {
        Some(wanted) => format!("expected {wanted}, but found {found}"),
        None => format!("{found} does not belong here"),
    };
    let error = Diagnostic::error(span, message);
    // A misspelt verb is taken for one more operand of the statement before, so look a little way back.
    let mut recent = lexemes[..lexemes.len().min(index + 1)].iter().rev().take(4);
    let suggestion = recent.find_map(|lexeme| {
        let Token::Word(word) = lexeme.token else { return None };
        let fits = |keyword: &Keyword| {
            within == Keyword::Procedure && keyword.is_verb() || expected.contains(&keyword.as_str())
        };
        let close =
            |keyword: &Keyword| word.as_str().len() > 2 && strsim::osa_distance(word.as_str(), keyword.as_str()) == 1;
        Some((word, Keyword::ALL.iter().copied().filter(fits).find(close)?))
    });
    match (suggestion, token) {
        (Some((word, keyword)), _) => error.note(format!("is `{word}` a misspelling of `{}`?", keyword.as_str())),
        (None, Token::Key(keyword)) if expected.contains(&"name") && !keyword.is_verb() => {
            error.note(format!("`{}` is a reserved word, so it cannot be a name", keyword.as_str()))
        }
        _ if index > 0 && lexemes.get(index).is_some_and(|lexeme| lexeme.spacing == Spacing::AreaA) => {
            error.related(lexemes[index - 1].span, "is a period missing after this?")
        }
        _ => error,
    }
}

/// Names whole kinds of thing, where the parser lists every token that can start one.
fn summary(expected: &[&str], within: Keyword) -> Option<String> {
    let has = |terminal| expected.contains(&terminal);
    if has("MOVE") {
        return (!has("name")).then(|| "a statement".into());
    }
    if has("PICTURE") && within == Keyword::Data {
        return Some("a clause such as PICTURE, VALUE or OCCURS, or a period".into());
    }
    const OPERANDS: &[&str] = &[
        "name",
        "number",
        "text",
        "ZERO",
        "SPACE",
        "HIGH-VALUE",
        "LOW-VALUE",
        "QUOTE",
        "NULL",
        "ALL literal",
        "FUNCTION",
        "LENGTH",
        "ADDRESS",
        "(",
        "unary +",
        "unary -",
    ];
    const CONTINUATIONS: &[&str] = &["OF", "subscripts (", "slice (", "ROUNDED", "+", "-", "*", "/", "**"];
    let operand = has("name") && has("number") && has("text");
    let continues = has("slice (") || has("**");
    let hidden =
        |terminal: &str| operand && OPERANDS.contains(&terminal) || continues && CONTINUATIONS.contains(&terminal);
    let mut wanted: Vec<String> = Vec::new();
    wanted.extend(operand.then(|| "a name or a literal".into()));
    wanted.extend(expected.iter().filter(|terminal| !hidden(terminal)).map(|&terminal| match terminal {
        "name" | "number" | "picture" | "comparison" => format!("a {terminal}"),
        "text" => "a literal".into(),
        _ => format!("`{terminal}`"),
    }));
    match &wanted[..] {
        [] => None,
        [only] => Some(only.clone()),
        [first @ .., last] if first.len() < 4 => Some(format!("{} or {last}", first.join(", "))),
        [first, ..] => operand.then(|| first.clone()),
    }
}
