//! Makes one entry or sentence fit an LR(1) grammar: drops optional words, fuses phrases into single tokens, and
//! tells the three kinds of parenthesis and the two kinds of sign apart.

use mycc_lexer::cobol::Keyword::*;
use mycc_lexer::cobol::Token::{self, Key};
use mycc_lexer::cobol::{Comparison, Keyword, Lexeme, Phrase, Spacing};
use mycc_source::{Diagnostic, Name};

/// Parentheses, signs and NOT together.
const MAX_NESTING: usize = 200;

pub(super) type Located = (u32, Token, u32);

/// A place between two tokens. The parser puts a phrase that was left out at the start of the next token, so an end
/// has to be looked up as the end of the previous one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Boundary {
    pub previous: u32,
    pub next: u32,
}

pub(super) fn with_boundaries(tokens: Vec<Located>) -> impl Iterator<Item = (Boundary, Token, Boundary)> {
    tokens.into_iter().scan(0, |last, (start, token, end)| {
        Some((
            Boundary { previous: std::mem::replace(last, end), next: start },
            token,
            Boundary { previous: end, next: end },
        ))
    })
}

pub(super) fn filter(within: Keyword, lexemes: &[Lexeme]) -> Result<Vec<Located>, Box<Diagnostic>> {
    let start = lexemes.first().map_or(0, |first| first.span.start);
    let mut out: Vec<Located> = Vec::with_capacity(lexemes.len() + 1);
    out.push((start, Token::Within(within), start));
    let (mut index, mut verb, mut prefixes) = (0, within, 0);
    // For each open parenthesis, its place in `out`.
    let mut open: Vec<usize> = Vec::new();
    let (mut closed_subscripts, mut suppresses) = (false, false);
    while let Some(lexeme) = lexemes.get(index) {
        let rest = &lexemes[index..];
        let previous = &out[out.len() - 1].1;
        let after_comma = lexeme.spacing == Spacing::Comma;
        let (token, length) = match &lexeme.token {
            Key(keyword) if *previous == Key(Function) => (Token::Word(Name::new(keyword.as_str())), 1),
            Key(keyword @ (Length | Sum | Sign | Random)) if within == Procedure && at(rest, 1) == &Token::Open => {
                (Token::Word(Name::new(keyword.as_str())), 1)
            }
            // In JSON GENERATE and XML GENERATE these start phrases, not statements.
            Key(keyword @ (Type | Suppress | When))
                if matches!(verb, Json | Xml) && (*keyword != When || suppresses && is_literal(at(rest, 1))) =>
            {
                suppresses |= *keyword == Suppress;
                (Token::Word(Name::new(keyword.as_str())), 1)
            }
            Key(Of)
                if matches!(verb, Json | Xml)
                    && matches!(previous, Token::Word(word) if ["NAME", "TYPE"].contains(&word.as_str())) =>
            {
                index += 1;
                continue;
            }
            // Words that only the screen forms of ACCEPT and DISPLAY have.
            Key(At | Line | Column | Blank) | Token::Word(_)
                if matches!(verb, Accept | Display) && is_screen_phrase(rest, previous) =>
            {
                return Err(Diagnostic::error(lexeme.span, "screen input and output are not supported").into());
            }
            _ if (within == Select || matches!(verb, Open | Read | Write | Rewrite | Delete))
                && let Some(fused) = fuse_locking(rest, verb) =>
            {
                fused
            }
            _ if matches!(within, Procedure | Division)
                && verb != Use
                && let Some(fused) = fuse(rest, previous) =>
            {
                fused
            }
            Key(keyword) if is_optional(*keyword, within, previous, at(rest, 1)) => {
                index += 1;
                continue;
            }
            Key(All)
                if is_literal(at(rest, 1))
                    && (!matches!(verb, Inspect | Unstring) || matches!(previous, Key(By | To))) =>
            {
                (Token::AllLiteral, 1)
            }
            Token::Open => {
                let follows_name = matches!(previous, Token::Word(_)) || *previous == Token::Close && closed_subscripts;
                open.push(out.len());
                (if follows_name && !after_comma { Token::OpenSubscripts } else { Token::Open }, 1)
            }
            Token::Colon if let Some(&opening) = open.last() => {
                out[opening].1 = Token::OpenSlice;
                (Token::Colon, 1)
            }
            Token::Close if let Some(opening) = open.pop() => {
                closed_subscripts = out[opening].1 == Token::OpenSubscripts;
                // Only a reference modifier may follow subscripts.
                if closed_subscripts && out[opening - 1].1 == Token::Close {
                    (out[opening].1, closed_subscripts) = (Token::Open, false);
                }
                (Token::Close, 1)
            }
            sign @ (Token::Plus | Token::Minus) if !ends_operand(previous) || after_comma && !open.is_empty() => {
                (if *sign == Token::Plus { Token::UnaryPlus } else { Token::UnaryMinus }, 1)
            }
            Token::Ampersand if let (Token::Text(left), Token::Text(right)) = (previous, at(rest, 1)) => {
                let joined = Token::Text([&left[..], right].concat().into());
                let start = out.pop().map_or(0, |(start, ..)| start);
                out.push((start, joined, rest[1].span.end));
                index += 2;
                continue;
            }
            token => (token.clone(), 1),
        };
        match token {
            Key(Generate) if matches!(verb, Json | Xml) => {}
            Key(keyword) if keyword.is_verb() => (verb, suppresses) = (keyword, false),
            Key(When) | Token::InlinePerform | Token::End(_) => verb = Perform,
            _ => {}
        }
        let is_prefix = matches!(token, Token::UnaryMinus | Token::UnaryPlus | Token::AllLiteral | Key(Not | Entry));
        prefixes = if is_prefix { prefixes + 1 } else { 0 };
        if open.len() > MAX_NESTING || prefixes > 8 {
            let error = Diagnostic::error(lexeme.span, "this expression is nested too deeply");
            return Err(error.note(format!("the limit is {MAX_NESTING} levels of parentheses")).into());
        }
        out.push((lexeme.span.start, token, rest[length - 1].span.end));
        index += length;
    }
    Ok(out)
}

fn at(lexemes: &[Lexeme], index: usize) -> &Token {
    const END: &Token = &Token::Period;
    lexemes.get(index).map_or(END, |lexeme| &lexeme.token)
}

fn is_literal(token: &Token) -> bool {
    matches!(token, Token::Text(_) | Token::Number(_) | Key(Zero | Space | HighValue | LowValue | Quote | Null))
}

fn is_screen_phrase(rest: &[Lexeme], previous: &Token) -> bool {
    match at(rest, 0) {
        Key(At) => !matches!(at(rest, 1), Key(End | EndOfPage)),
        Token::Word(word) => {
            ["SECURE", "NO-ECHO", "ERASE", "FOREGROUND-COLOR", "BACKGROUND-COLOR"].contains(&word.as_str())
        }
        _ => *previous != Key(Advancing),
    }
}

fn ends_operand(token: &Token) -> bool {
    is_literal(token) || matches!(token, Token::Word(_) | Token::Close)
}

fn is_optional(keyword: Keyword, within: Keyword, previous: &Token, next: &Token) -> bool {
    match (within, keyword) {
        (_, Is | With) => true,
        (SpecialNames, Sign | Characters | Status) => true,
        (Select, Mode | Keyword::Key | Organization | To | Using | On | Area | Characters | External) => true,
        (Fd | Rd, Contains | Characters | Mode | Size | From | On | At | Line | Limit) => true,
        (
            Data,
            Times | When | Set | On | By | Keyword::Key | Characters | Usage | Sign | Left | Right | Number | As,
        ) => true,
        (Data, To) => *next == Key(False),
        (Procedure | Division, By) => *previous == Key(Delimited) || matches!(next, Key(Reference | Content | Value)),
        (
            Procedure,
            Then | At | Keyword::Key | Record | Line | Advancing | Initial | Standard | Data | Order | Collating,
        ) => true,
        (Procedure, Proceed | Removal | Reversed) => true,
        (Procedure, On) => *previous != Key(To),
        (Procedure, Of) => matches!(previous, Key(Count | Delimiter | Tallying | Duplicates)),
        (Procedure, To) => matches!(previous, Key(Go)) || *next == Key(Proceed),
        _ => false,
    }
}

/// The token for a phrase that starts here, and how many words it has.
fn fuse(rest: &[Lexeme], previous: &Token) -> Option<(Token, usize)> {
    let mut length = 0;
    let mut accept = |wanted: &[Keyword]| {
        let found = matches!(at(rest, length), Key(keyword) if wanted.contains(keyword));
        length += usize::from(found);
        found
    };
    match (at(rest, 0), at(rest, 1)) {
        (Key(Next), Key(Sentence)) => return Some((Token::NextSentence, 2)),
        (Key(Exit), Key(Perform)) if *previous != Key(Until) && rest[1].spacing != Spacing::AreaA => {
            return Some((Token::ExitPerform, 2));
        }
        (Key(Perform), _) if is_inline(&rest[1..]) => return Some((Token::InlinePerform, 1)),
        (Key(Exception), _) if *previous == Key(From) => return None,
        (Key(_), _) => {}
        _ => return None,
    }
    let negated = accept(&[Not]);
    accept(&[On, At]);
    let phrases = [
        (End, Phrase::AtEnd),
        (Invalid, Phrase::InvalidKey),
        (Overflow, Phrase::Overflow),
        (Exception, Phrase::Exception),
        (EndOfPage, Phrase::EndOfPage),
    ];
    if let Some((_, phrase)) = phrases.into_iter().find(|&(keyword, _)| accept(&[keyword])) {
        return Some((Token::Phrase(phrase, negated), length));
    }
    if accept(&[Size]) {
        return accept(&[Error]).then_some((Token::Phrase(Phrase::SizeError, negated), length));
    }
    let mut comparison = match at(rest, length) {
        Token::Compare(comparison) => *comparison,
        Key(Equal) => Comparison::Equal,
        Key(Greater) => Comparison::Greater,
        Key(Less) => Comparison::Less,
        _ => return None,
    };
    length += 1;
    length += usize::from(at(rest, length) == &Key(Than));
    if comparison != Comparison::Equal && (at(rest, length), at(rest, length + 1)) == (&Key(Or), &Key(Equal)) {
        comparison = comparison.mirrored().negated();
        length += 2;
    }
    length += usize::from(at(rest, length) == &Key(To));
    Some((Token::Compare(if negated { comparison.negated() } else { comparison }), length))
}

/// Like [`fuse`], for the phrases about record locks in a statement or a SELECT entry.
fn fuse_locking(rest: &[Lexeme], verb: Keyword) -> Option<(Token, usize)> {
    let is_word =
        |index: usize, words: &[&str]| matches!(at(rest, index), Token::Word(word) if words.contains(&word.as_str()));
    let skip = |index: usize, keyword: Keyword| index + usize::from(at(rest, index) == &Key(keyword));
    match at(rest, 0) {
        Key(Lock) if verb == Select && at(rest, 1) == &Key(On) => {
            let is_multiple = is_word(2, &["MULTIPLE"]);
            let length = 3 + usize::from(is_multiple);
            matches!(at(rest, length - 1), Key(Record | Records)).then_some((Token::LockOn(is_multiple), length))
        }
        _ if verb == Select => None,
        Key(Advancing) if verb == Read && at(rest, skip(1, On)) == &Key(Lock) => {
            Some((Token::AdvancingOnLock, skip(1, On) + 1))
        }
        Key(With) if verb == Read && is_word(1, &["WAIT"]) => Some((Token::WithWait, 2)),
        _ if verb == Read && at(rest, 1) == &Key(Lock) && is_word(0, &["IGNORE", "IGNORING"]) => {
            Some((Token::IgnoringLock, 2))
        }
        _ if at(rest, 1) == &Key(Lock) && is_word(0, &["KEPT"]) => Some((Key(Lock), 2)),
        _ if is_word(0, &["RETRY"]) => {
            let is_other_keyword =
                |index: &usize| matches!(at(rest, *index), Key(keyword) if !matches!(keyword, For | Of | Zero));
            let end = (1..rest.len()).find(|index| is_other_keyword(index) || is_word(*index, &["SECONDS"]))?;
            (matches!(at(rest, end), Key(Times | Forever) | Token::Word(_))).then(|| (Token::Retry, skip(1, For)))
        }
        _ => None,
    }
}

/// An inline PERFORM starts with no name, or with one that counts its TIMES.
fn is_inline(rest: &[Lexeme]) -> bool {
    if !matches!(at(rest, 0), Token::Word(_) | Token::Number(_)) {
        return true;
    }
    let (mut index, mut depth) = (1, 0);
    loop {
        match at(rest, index) {
            Token::Period => return false,
            Token::Open => depth += 1,
            Token::Close if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            Key(Of) => index += 1,
            token => return *token == Key(Times),
        }
        index += 1;
    }
}
