//! Tokens of C and COBOL for mycc, preprocessed.

pub mod c;
pub mod cobol;
