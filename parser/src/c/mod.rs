//! Turns preprocessed C tokens into a syntax tree. Knows which names are types, and nothing else about them.

pub mod ast;
mod context;
mod feed;
mod print;
mod repair;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
    grammar,
    "/c/grammar.rs"
);

use bumpalo::Bump;
use mycc_lexer::c::{Kind, NameTable, Preprocessed, Token};
use mycc_source::{Diagnostic, Diagnostics, Name};

use self::context::{Context, Meaning};
pub use self::print::{Line, outline};

/// The deepest that `(`, `[` and `{` may nest.
const MAX_BRACKET_DEPTH: i32 = 10_000;

/// What the parser remembers from one piece of a unit to the next.
#[derive(Clone, Default)]
pub struct Parser {
    meanings: NameTable<Meaning>,
    /// Set once the text has turned out to use C23's new keywords.
    c23_keywords: Option<NameTable<Kind>>,
}

impl Parser {
    /// Tells the parser of a typedef that no text declares.
    pub fn predeclare_type(&mut self, name: Name) {
        self.meanings.set(name, Some(Meaning::Type));
    }

    pub fn is_type(&self, name: Name) -> bool {
        self.meanings.get(name) == Some(Meaning::Type)
    }

    /// Parses as much as can be made sense of, reporting each syntax error once.
    pub fn parse<'a>(
        &mut self,
        input: &Preprocessed,
        arena: &'a Bump,
        diagnostics: &mut Diagnostics,
    ) -> ast::TranslationUnit<'a> {
        if let Some(token) = too_deep(&input.tokens) {
            let message = format!("brackets may nest at most {MAX_BRACKET_DEPTH} deep");
            diagnostics.push(Diagnostic::error(token.span, message));
            return ast::TranslationUnit::default();
        }
        let context = Context::new(std::mem::take(self), input, arena);
        repair::parse_with_repairs(&context, diagnostics);
        let unit;
        (*self, unit) = context.finish();
        unit
    }
}

fn too_deep(tokens: &[Token]) -> Option<&Token> {
    let mut depth = 0;
    tokens.iter().find(|token| {
        depth += bracket_step(token.kind);
        depth > MAX_BRACKET_DEPTH
    })
}

/// 1 for an opening bracket of any shape, -1 for a closing one.
#[inline]
fn bracket_step(kind: Kind) -> i32 {
    i32::from(matches!(kind, Kind::LeftParen | Kind::LeftBracket | Kind::LeftBrace))
        - i32::from(matches!(kind, Kind::RightParen | Kind::RightBracket | Kind::RightBrace))
}
