//! The inlined calls that a span lies within, for backtraces and debugging information.
//!
//! A span has no room for another field, and past the front end nothing needs its macro expansion. So an inlined span
//! keeps the index of its call there, marked by the top bit.

use crate::{ExpansionId, Name, Span};

const INLINED_BIT: u32 = 1 << 31;

static INLINED_CALLS: boxcar::Vec<InlinedCall> = boxcar::Vec::new();

/// One call that was replaced by a copy of its callee.
#[derive(Clone, Copy, Debug)]
pub struct InlinedCall {
    /// Distinct for each call, but dependent on the order of compilation, which output must not be.
    pub id: InlinedCallId,
    pub callee: Name,
    /// The call's own span, which may lie within another inlined call.
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InlinedCallId(u32);

impl InlinedCall {
    pub fn register(callee: Name, span: Span) -> InlinedCallId {
        InlinedCallId(INLINED_CALLS.push_with(|index| Self { id: InlinedCallId(index as u32), callee, span }) as u32)
    }
}

impl Span {
    /// This span of a callee, in the copy made for `call`.
    pub fn inline_into(self, call: InlinedCallId) -> Self {
        if self.is_none() { self } else { Self { expansion: ExpansionId(call.0 | INLINED_BIT), ..self } }
    }

    /// Innermost first.
    pub fn list_inlined_calls(self) -> impl Iterator<Item = &'static InlinedCall> {
        let find_call = |span: Self| INLINED_CALLS.get(span.expansion.0.checked_sub(INLINED_BIT)? as usize);
        std::iter::successors(find_call(self), move |call| find_call(call.span))
    }

    /// The source-level frames for this span in the code of `function`, innermost first.
    pub fn list_frames(self, function: Name) -> impl Iterator<Item = (Name, Self)> {
        let names = self.list_inlined_calls().map(|call| call.callee).chain([function]);
        names.zip([self].into_iter().chain(self.list_inlined_calls().map(|call| call.span)))
    }
}
