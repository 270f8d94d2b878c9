//! What every stage shares: files, spans, interned names, typed ids and diagnostics. Knows no language.

mod diagnostic;
mod ids;
mod inlining;
mod map;
pub mod meter;
mod name;
mod render;
mod span;

pub use diagnostic::{Diagnostic, Diagnostics, Label, Severity};
pub use ids::{Id, IdVec};
pub use inlining::{InlinedCall, InlinedCallId};
pub use map::{Expansion, FileId, Location, SourceFile, SourceMap, describe_io_error, line_end};
pub use name::Name;
pub use render::Colour;
pub use span::{ExpansionId, Span};
