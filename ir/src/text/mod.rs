//! The IR as text, which prints and parses back. `docs/ir.md` describes it.

mod lexer;
mod parse;
mod parse_body;
mod print;

pub use parse::parse;
pub(crate) use print::describe;
pub use print::{Line, function_lines, print};

/// The number on the first line. A change that older text would not survive needs a new one, and a reader for both.
pub const VERSION: u64 = 1;
