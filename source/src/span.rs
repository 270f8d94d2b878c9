//! Places in source text.

crate::define_id!(
    /// One use of a macro or replacement. The default id stands for none.
    pub ExpansionId, "expansion"
);

/// A range in the one offset space that all files of a [`SourceMap`](crate::SourceMap) share.
///
/// Text that a macro produced lies where the outermost macro was used, and `expansion` says how it got there.
/// So joining spans and finding their lines never needs the expansion table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    pub expansion: ExpansionId,
}

impl Span {
    /// No place: offset 0 belongs to no file.
    pub const NONE: Self = Self::new(0, 0);

    #[inline]
    pub const fn new(start: u32, end: u32) -> Self {
        Self { start, end, expansion: ExpansionId(0) }
    }

    #[inline]
    pub fn is_none(self) -> bool {
        self.start == 0
    }

    /// From the start of `self` to the end of `last`.
    #[inline]
    pub fn to(self, last: Self) -> Self {
        let expansion = if self.expansion == last.expansion { self.expansion } else { ExpansionId::default() };
        Self { start: self.start, end: self.end.max(last.end), expansion }
    }
}
