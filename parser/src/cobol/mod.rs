//! COBOL tokens to a syntax tree.
//!
//! `outline` walks the divisions and hands the grammar one entry or sentence at a time, so that a mistake costs no
//! more than its sentence. `filter` first removes optional words and fuses phrases. The grammar sees the statements
//! of a sentence as a flat list, and `nest` gives them their structure.

pub mod ast;
mod error;
mod filter;
mod nest;
mod outline;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, reason = "generated code")]
    grammar,
    "/cobol/grammar.rs"
);

pub use outline::parse;
