//! Grammars and syntax trees of C and COBOL for mycc.

pub mod c;
pub mod cobol;
