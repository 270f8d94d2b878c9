//! C's translation phases 1 to 4: source bytes in, preprocessed tokens out. Knows no grammar.

mod headers;
pub mod literal;
mod options;
mod preprocessor;
mod print;
mod scanner;
mod token;
pub mod vocabulary;

pub use options::{MacroOption, Options, Standard};
pub use preprocessor::{Preprocessed, Preprocessor, Purpose};
pub use print::print_tokens;
pub use token::{Kind, NameTable, Token, spelling_bytes};
