//! A compiler and virtual machine for C and COBOL.
//!
//! [`Compiler`] compiles text inside a Rust program. The rest of this crate is the `mycc` command, which reads the
//! command line, joins the stages together, and does all the input and output.

mod build;
mod cli;
mod compare;
mod dependencies;
mod embed;
mod emit;
mod engine;
mod error_format;
mod explain;
mod failure;
mod frontend;
mod indexed;
mod instrument;
mod machine;
mod native;
mod output;
mod process;
mod repl;
mod session;
mod tiered;
mod timing;

pub use cli::run_command;
pub use embed::{Compiler, Error, Program};
#[doc(hidden)]
pub use machine::HostTranslator;
