//! Tokens: small `Copy` values whose spelling is an interned name.

use std::borrow::Cow;

use logos::Logos;
use mycc_source::{Name, Span};

use super::{Options, Standard};

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub(super) flags: u8,
    /// Which parameter a [`Kind::Parameter`] stands for.
    pub(super) parameter: u16,
    /// The spelling of a name or literal. See [`Token::spelling`] for any token's.
    pub text: Name,
    pub span: Span,
}

impl Token {
    pub(super) const AFTER_SPACE: u8 = 1;
    pub(super) const STARTS_LINE: u8 = 2;
    /// A macro's name met during that macro's own expansion is never replaced (C17 6.10.3.4p2).
    pub(super) const NEVER_EXPANDS: u8 = 4;
    /// A punctuator whose `text` holds its spelling.
    pub(super) const DIGRAPH: u8 = 8;
    /// An identifier that has yet to be checked for characters that only look like C's.
    pub(super) const NOT_ASCII: u8 = 16;

    pub fn after_space(self) -> bool {
        self.flags & (Self::AFTER_SPACE | Self::STARTS_LINE) != 0
    }

    pub fn starts_line(self) -> bool {
        self.flags & Self::STARTS_LINE != 0
    }

    pub fn spelling(self) -> &'static str {
        match self.kind.punctuator() {
            Some(spelling) if self.flags & Self::DIGRAPH == 0 => spelling,
            _ => self.text.as_str(),
        }
    }

    pub(super) fn is_identifier(self, name: &str) -> bool {
        self.kind == Kind::Identifier && self.text.as_str() == name
    }

    pub(super) fn spaced_like(mut self, other: Self) -> Self {
        const SPACING: u8 = Token::AFTER_SPACE | Token::STARTS_LINE;
        self.flags = self.flags & !SPACING | other.flags & SPACING;
        self
    }
}

macro_rules! kinds {
    (
        punctuators { $($spelling:literal $(| $digraph:literal)? => $punctuator:ident,)* }
        keywords { $($keyword:ident)* }
    ) => {
        /// The preprocessing tokens of C17 6.4, and the keywords that some identifiers finally become.
        #[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
        #[logos(utf8 = false)]
        pub enum Kind {
            #[regex(br"([A-Za-z_$\x80-\xff]|\\[uU][0-9a-fA-F])([A-Za-z0-9_$\x80-\xff]|\\[uU][0-9a-fA-F])*")]
            Identifier,
            #[regex(br"\.?[0-9]([eEpP][+-]|'[0-9A-Za-z_]|[0-9A-Za-z_$.])*")]
            Number,
            #[regex(br"(u8|[uUL])?'([^'\\\n]|\\[^\n])*'")]
            Character,
            #[regex(br#"(u8|[uUL])?"([^"\\\n]|\\[^\n])*""#)]
            String,
            $(#[token($spelling)] $(#[token($digraph)])? $punctuator,)*
            /// A character that starts no token, or a quote that is never closed.
            Stray,
            /// A whole `#pragma` line, kept only for `-E`.
            Pragma,
            /// The end of the input, of a directive or of a macro argument.
            End,
            /// In a macro's body, the name of one of its parameters.
            Parameter,
            /// In the preprocessor's pending input, the point at which macro `text` may expand again.
            EndOfMacro,
            /// An empty argument, while `##` is applied (C17 6.10.3.3p2).
            Placemarker,
            $($keyword,)*
        }

        impl Kind {
            pub fn punctuator(self) -> Option<&'static str> {
                match self {
                    $(Self::$punctuator => Some($spelling),)*
                    _ => None,
                }
            }

            pub fn is_keyword(self) -> bool {
                matches!(self, $(Self::$keyword)|*)
            }
        }
    };
}

kinds! {
    punctuators {
        "[" | "<:" => LeftBracket, "]" | ":>" => RightBracket, "(" => LeftParen, ")" => RightParen,
        "{" | "<%" => LeftBrace, "}" | "%>" => RightBrace, "." => Dot, "->" => Arrow, "++" => PlusPlus,
        "--" => MinusMinus, "&" => Ampersand, "*" => Star, "+" => Plus, "-" => Minus, "~" => Tilde, "!" => Bang,
        "/" => Slash, "%" => Percent, "<<" => ShiftLeft, ">>" => ShiftRight, "<" => Less, ">" => Greater,
        "<=" => LessEqual, ">=" => GreaterEqual, "==" => EqualEqual, "!=" => BangEqual, "^" => Caret, "|" => Bar,
        "&&" => AndAnd, "||" => BarBar, "?" => Question, ":" => Colon, ";" => Semicolon, "..." => Ellipsis,
        "=" => Equal, "*=" => StarEqual, "/=" => SlashEqual, "%=" => PercentEqual, "+=" => PlusEqual,
        "-=" => MinusEqual, "<<=" => ShiftLeftEqual, ">>=" => ShiftRightEqual, "&=" => AmpersandEqual,
        "^=" => CaretEqual, "|=" => BarEqual, "," => Comma, "#" | "%:" => Hash, "##" | "%:%:" => HashHash,
    }
    keywords {
        Alignas Alignof Asm Atomic Attribute Auto AutoType Bool Break Case Char Complex Const Constexpr Continue
        ConvertVector Default Do Double Else Enum Extension Extern Float For Generic Goto If Imag Inline Int Int128
        Label Long Noreturn Offsetof Real Register Restrict Return Short Signed Sizeof Static StaticAssert Struct
        Switch ThreadLocal Typedef Typeof TypeofUnqual TypesCompatible Union Unsigned VaArg Void Volatile While
    }
}

#[rustfmt::skip]
const KEYWORDS: &[(&str, Kind)] = &[
    ("_Alignas", Kind::Alignas), ("_Alignof", Kind::Alignof), ("__alignof", Kind::Alignof),
    ("__alignof__", Kind::Alignof), ("__asm__", Kind::Asm), ("__asm", Kind::Asm), ("_Atomic", Kind::Atomic),
    ("__attribute__", Kind::Attribute), ("__attribute", Kind::Attribute), ("auto", Kind::Auto),
    ("__auto_type", Kind::AutoType), ("_Bool", Kind::Bool), ("break", Kind::Break), ("case", Kind::Case),
    ("char", Kind::Char), ("_Complex", Kind::Complex), ("__complex", Kind::Complex), ("__complex__", Kind::Complex),
    ("const", Kind::Const), ("__const", Kind::Const), ("__const__", Kind::Const), ("continue", Kind::Continue),
    ("__builtin_convertvector", Kind::ConvertVector), ("default", Kind::Default), ("do", Kind::Do),
    ("double", Kind::Double), ("else", Kind::Else), ("enum", Kind::Enum), ("__extension__", Kind::Extension),
    ("extern", Kind::Extern), ("float", Kind::Float), ("for", Kind::For), ("_Generic", Kind::Generic),
    ("goto", Kind::Goto), ("if", Kind::If), ("__imag__", Kind::Imag), ("__imag", Kind::Imag),
    ("__inline__", Kind::Inline), ("__inline", Kind::Inline), ("int", Kind::Int), ("__int128", Kind::Int128),
    ("__label__", Kind::Label), ("long", Kind::Long), ("_Noreturn", Kind::Noreturn),
    ("__builtin_offsetof", Kind::Offsetof), ("__real__", Kind::Real), ("__real", Kind::Real),
    ("register", Kind::Register), ("__restrict__", Kind::Restrict), ("__restrict", Kind::Restrict),
    ("return", Kind::Return), ("short", Kind::Short), ("signed", Kind::Signed), ("__signed", Kind::Signed),
    ("__signed__", Kind::Signed), ("sizeof", Kind::Sizeof), ("static", Kind::Static),
    ("_Static_assert", Kind::StaticAssert), ("struct", Kind::Struct), ("switch", Kind::Switch),
    ("_Thread_local", Kind::ThreadLocal), ("__thread", Kind::ThreadLocal), ("typedef", Kind::Typedef),
    ("__typeof__", Kind::Typeof), ("__typeof", Kind::Typeof), ("__typeof_unqual__", Kind::TypeofUnqual),
    ("__builtin_types_compatible_p", Kind::TypesCompatible), ("union", Kind::Union), ("unsigned", Kind::Unsigned),
    ("__builtin_va_arg", Kind::VaArg), ("void", Kind::Void), ("volatile", Kind::Volatile),
    ("__volatile", Kind::Volatile), ("__volatile__", Kind::Volatile), ("while", Kind::While),
];

impl Kind {
    /// A keyword's usual spelling.
    pub fn keyword(self) -> Option<&'static str> {
        let spelling = KEYWORDS.iter().chain(C23_KEYWORDS).find(|(_, kind)| *kind == self)?.0;
        Some(spelling.strip_circumfix("__", "__").unwrap_or(spelling))
    }

    /// The keyword that C23 made of an ordinary name. `true`, `false` and `nullptr` are left to the checker.
    pub fn c23_keyword(name: &str) -> Option<Self> {
        C23_KEYWORDS.iter().find(|(spelling, _)| *spelling == name).map(|&(_, kind)| kind)
    }
}

const C23_KEYWORDS: &[(&str, Kind)] = &[
    ("alignas", Kind::Alignas),
    ("alignof", Kind::Alignof),
    ("bool", Kind::Bool),
    ("constexpr", Kind::Constexpr),
    ("static_assert", Kind::StaticAssert),
    ("thread_local", Kind::ThreadLocal),
    ("typeof", Kind::Typeof),
    ("typeof_unqual", Kind::TypeofUnqual),
];

pub(super) fn keywords(options: &Options) -> NameTable<Kind> {
    let (gnu, c99) = (!options.strict, options.standard >= Standard::C99);
    let optional = [
        (gnu, ("asm", Kind::Asm)),
        (gnu, ("typeof", Kind::Typeof)),
        (gnu || c99, ("inline", Kind::Inline)),
        (c99, ("restrict", Kind::Restrict)),
    ];
    let optional = optional.iter().filter(|(enabled, _)| *enabled).map(|(_, keyword)| keyword);
    let c23 = C23_KEYWORDS.iter().filter(|_| options.standard == Standard::C23);
    let mut table = NameTable::default();
    for &(spelling, kind) in KEYWORDS.iter().chain(optional).chain(c23) {
        table.set(Name::new(spelling), Some(kind));
    }
    table
}

/// A map from names to small values, with no hashing.
#[derive(Clone, Debug)]
pub struct NameTable<T>(Vec<Option<T>>);

impl<T> Default for NameTable<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> NameTable<T> {
    #[inline]
    pub fn get(&self, name: Name) -> Option<T> {
        self.0.get(name.index()).copied().flatten()
    }

    /// Returns the value replaced.
    #[inline]
    pub fn set(&mut self, name: Name, value: Option<T>) -> Option<T> {
        if name.index() >= self.0.len() {
            self.0.resize(name.index() + 64, None);
        }
        std::mem::replace(&mut self.0[name.index()], value)
    }
}

/// A name is UTF-8 and source text need not be, so in a spelling this code point plus a byte stands for that byte.
const RAW_BYTES: u32 = 0x10_ff00;

pub(super) fn raw_byte(character: char) -> Option<u8> {
    u32::from(character).checked_sub(RAW_BYTES).map(|byte| byte as u8)
}

#[inline]
pub(super) fn intern_spelling(bytes: &[u8]) -> Name {
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8.
        return Name::new(unsafe { str::from_utf8_unchecked(bytes) });
    }
    let stand_in = |byte: &u8| char::from_u32(RAW_BYTES + u32::from(*byte));
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match raw_byte(character) {
                Some(_) => text.extend(character.to_string().as_bytes().iter().filter_map(stand_in)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(stand_in));
    }
    Name::new(&text)
}

/// The bytes that a spelling had in its file.
pub fn spelling_bytes(spelling: &str) -> Cow<'_, [u8]> {
    if spelling.is_ascii() {
        return Cow::Borrowed(spelling.as_bytes());
    }
    let mut bytes = Vec::with_capacity(spelling.len());
    for character in spelling.chars() {
        match raw_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    Cow::Owned(bytes)
}
