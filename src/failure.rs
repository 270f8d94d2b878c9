//! Why a command stopped early.

use std::io;
use std::path::Path;

use mycc_source::{Diagnostic, SourceMap, Span, describe_io_error};

use crate::error_format::ErrorFormat;

#[derive(Debug)]
pub enum Failure {
    /// The command line is wrong: exit status 2.
    Usage(String),
    Error(String),
    /// The user has been told already.
    Reported,
}

pub type Outcome<T> = Result<T, Failure>;

impl Failure {
    /// "cannot `action` `path`", and the system's reason.
    pub fn io(action: &str, path: &Path, error: &io::Error) -> Self {
        Self::Error(format!("cannot {action} {}: {}", path.display(), describe_io_error(error)))
    }

    /// Prints the message, and gives the exit status.
    pub fn report(self) -> i32 {
        let (message, hint, status) = match self {
            Self::Usage(message) => (message, "try `mycc --help`\n", 2),
            Self::Error(message) => (message, "", 1),
            Self::Reported => return 1,
        };
        crate::output::to_stderr(&match ErrorFormat::chosen() {
            ErrorFormat::Human => format!("error: {message}\n{hint}"),
            format => format.render(&Diagnostic::error(Span::NONE, message), &SourceMap::default()),
        });
        status
    }
}
