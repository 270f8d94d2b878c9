//! Cuts an input's tokens into pieces that the grammar of a file can take.

use mycc_lexer::c::{Kind, Preprocessed, Token};
use mycc_parser::c::Parser;
use mycc_source::{Name, Span};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// External declarations from a file or a header.
    File,
    /// One declaration or function definition, typed at the prompt.
    Declaration,
    /// Wrapped in a function.
    Statements,
}

pub struct Piece {
    pub role: Role,
    pub tokens: Preprocessed,
    /// It ends the input, with no `;`.
    pub shows_value: bool,
}

impl Piece {
    /// Takes the piece at `start`, and moves that on. `typed` covers the text that was typed at the prompt.
    pub fn take(all: &Preprocessed, start: &mut usize, typed: Option<Span>, parser: &Parser) -> Self {
        let (rest, end) = (&all.tokens[*start..all.tokens.len() - 1], all.tokens[all.tokens.len() - 1]);
        let role_at = |index: usize| match typed {
            Some(typed) if (typed.start..=typed.end).contains(&rest[index].span.start) => {
                if starts_declaration(&rest[index..], parser) { Role::Declaration } else { Role::Statements }
            }
            _ => Role::File,
        };
        let role = role_at(0);
        let length = match role {
            Role::File => (0..rest.len()).find(|&index| role_at(index) != Role::File),
            Role::Declaration => outer_ends(rest).find(|&index| ends_declaration(&rest[..index])),
            Role::Statements => outer_ends(rest).find(|&index| index == rest.len() || role_at(index) != role),
        };
        let own = &rest[..length.unwrap_or(rest.len())];
        let last = own[own.len() - 1];
        let added = |kind, at: u32| {
            let mut token = end;
            (token.kind, token.text, token.span) = (kind, Name::new("__input"), Span::new(at, at));
            token
        };
        let lacks_end = role != Role::File && last.kind != Kind::Semicolon && !ends_declaration(own);
        let mut tokens = Vec::new();
        if role == Role::Statements {
            let heading =
                [Kind::Void, Kind::Identifier, Kind::LeftParen, Kind::Void, Kind::RightParen, Kind::LeftBrace];
            tokens.extend(heading.map(|kind| added(kind, own[0].span.start)));
        }
        let (first, shift) = (*start as u32, tokens.len() as u32);
        tokens.extend(own);
        let is_open = lacks_end || (role == Role::Statements && last.kind == Kind::RightBrace);
        let closing = [(is_open, Kind::Semicolon), (role == Role::Statements, Kind::RightBrace), (true, Kind::End)];
        tokens.extend(
            closing.into_iter().filter(|&(is_needed, _)| is_needed).map(|(_, kind)| added(kind, last.span.end)),
        );
        *start += own.len();
        let is_last = own.len() == rest.len();
        let tokens = Preprocessed {
            tokens,
            packing: all.packing.iter().map(|&(from, limit)| ((from + shift).saturating_sub(first), limit)).collect(),
            weak: if is_last { all.weak.clone() } else { Vec::new() },
            ..Preprocessed::default()
        };
        Self { role, tokens, shows_value: is_last && is_open }
    }
}

/// The places just after each `;` and `}` that no bracket encloses.
fn outer_ends(tokens: &[Token]) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    tokens.iter().enumerate().filter_map(move |(index, token)| {
        depth += nesting(token.kind);
        (depth == 0 && matches!(token.kind, Kind::Semicolon | Kind::RightBrace)).then_some(index + 1)
    })
}

fn nesting(kind: Kind) -> i32 {
    i32::from(matches!(kind, Kind::LeftParen | Kind::LeftBracket | Kind::LeftBrace))
        - i32::from(matches!(kind, Kind::RightParen | Kind::RightBracket | Kind::RightBrace))
}

/// Whether the last token is a `;`, or closes the body of a function rather than a structure or an initialiser.
fn ends_declaration(tokens: &[Token]) -> bool {
    let mut depth = 0;
    let mut outer = Vec::new();
    for token in tokens {
        outer.extend((depth == 0).then_some(token.kind));
        depth += nesting(token.kind);
    }
    // Each pair of brackets is now just its opening one.
    match outer[..] {
        [.., Kind::Semicolon] => true,
        [.., Kind::Attribute, Kind::LeftParen, Kind::LeftBrace] => false,
        [.., Kind::LeftParen | Kind::LeftBracket, Kind::LeftBrace] => depth == 0 && !outer.contains(&Kind::Equal),
        _ => false,
    }
}

fn starts_declaration(tokens: &[Token], parser: &Parser) -> bool {
    use Kind::*;
    match tokens {
        [first, rest @ ..] if first.kind == Extension => starts_declaration(rest, parser),
        [first, rest @ ..] if first.kind == Identifier => {
            let is_keyword = Kind::c23_keyword(first.text.as_str()).is_some_and(|kind| kind != Alignof);
            // Two names in a row can only be a declaration, though its type be misspelt.
            parser.is_type(first.text) || is_keyword || rest.first().is_some_and(|next| next.kind == Identifier)
        }
        [first, ..] => [
            Alignas,
            Atomic,
            Attribute,
            Auto,
            AutoType,
            Bool,
            Char,
            Complex,
            Const,
            Constexpr,
            Double,
            Enum,
            Extern,
            Float,
            Inline,
            Int,
            Int128,
            Long,
            Noreturn,
            Register,
            Short,
            Signed,
            Static,
            StaticAssert,
            Struct,
            ThreadLocal,
            Typedef,
            Typeof,
            TypeofUnqual,
            Union,
            Unsigned,
            Void,
            Volatile,
        ]
        .contains(&first.kind),
        [] => false,
    }
}
