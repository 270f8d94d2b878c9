//! The tokens of COBOL. The last few kinds are made by the parser's filter, from runs of the others.

use std::fmt;
use std::rc::Rc;

use mycc_source::{Name, Span};

use super::Keyword;

pub type Bytes = Rc<[u8]>;

/// What stands before a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spacing {
    None,
    Space,
    /// The token opens a line, in area A if the format has one.
    AreaA,
    /// A separator comma or semicolon.
    Comma,
}

#[derive(Clone, Debug)]
pub struct Lexeme {
    pub token: Token,
    pub span: Span,
    pub spacing: Spacing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
        }
    }

    /// The same test with its operands exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Equal | Self::NotEqual => self,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        }
    }

    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}

/// The conditional phrases of statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phrase {
    SizeError,
    AtEnd,
    InvalidKey,
    Overflow,
    Exception,
    EndOfPage,
}

impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SizeError => "ON SIZE ERROR",
            Self::AtEnd => "AT END",
            Self::InvalidKey => "INVALID KEY",
            Self::Overflow => "ON OVERFLOW",
            Self::Exception => "ON EXCEPTION",
            Self::EndOfPage => "AT END-OF-PAGE",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Key(Keyword),
    /// `END-IF`, `END-READ` and so on, with the verb.
    End(Keyword),
    /// In upper case.
    Word(Name),
    /// As written, but with a period for the decimal point. It may also be the name of a paragraph.
    Number(Name),
    Text(Bytes),
    Picture(Name),
    Compare(Comparison),
    Period,
    Open,
    Close,
    Colon,
    Plus,
    Minus,
    Star,
    Slash,
    Power,
    Ampersand,

    /// A conditional phrase, and whether NOT comes before it.
    Phrase(Phrase, bool),
    OpenSubscripts,
    OpenSlice,
    UnaryPlus,
    UnaryMinus,
    /// The ALL of a figurative constant.
    AllLiteral,
    InlinePerform,
    ExitPerform,
    NextSentence,
    /// The words of these phrases are not reserved.
    Retry,
    IgnoringLock,
    AdvancingOnLock,
    WithWait,
    /// LOCK ON RECORD, and whether MULTIPLE stands in it.
    LockOn(bool),
    /// The first token of whatever is parsed; it names the division or section that the text belongs to.
    Within(Keyword),
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Key(keyword) | Self::Within(keyword) => keyword.as_str(),
            Self::End(verb) => return write!(f, "END-{}", verb.as_str()),
            Self::Word(name) | Self::Number(name) | Self::Picture(name) => name.as_str(),
            Self::Text(bytes) => return write!(f, "\"{}\"", bytes.escape_ascii()),
            Self::Phrase(phrase, negated) => return write!(f, "{}{phrase}", if *negated { "NOT " } else { "" }),
            Self::Compare(Comparison::Equal) => "=",
            Self::Compare(Comparison::NotEqual) => "<>",
            Self::Compare(Comparison::Less) => "<",
            Self::Compare(Comparison::LessOrEqual) => "<=",
            Self::Compare(Comparison::Greater) => ">",
            Self::Compare(Comparison::GreaterOrEqual) => ">=",
            Self::Period => ".",
            Self::Open | Self::OpenSubscripts | Self::OpenSlice => "(",
            Self::Close => ")",
            Self::Colon => ":",
            Self::Plus | Self::UnaryPlus => "+",
            Self::Minus | Self::UnaryMinus => "-",
            Self::Star => "*",
            Self::Slash => "/",
            Self::Power => "**",
            Self::Ampersand => "&",
            Self::AllLiteral => "ALL",
            Self::InlinePerform => "PERFORM",
            Self::ExitPerform => "EXIT PERFORM",
            Self::NextSentence => "NEXT SENTENCE",
            Self::Retry => "RETRY",
            Self::IgnoringLock => "IGNORING LOCK",
            Self::AdvancingOnLock => "ADVANCING ON LOCK",
            Self::WithWait => "WITH WAIT",
            Self::LockOn(_) => "LOCK ON",
        })
    }
}
