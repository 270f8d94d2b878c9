//! Semantic checks of C and COBOL for mycc, and lowering to its IR.

pub mod c;
pub mod cobol;
