//! The portable SSA form that both languages lower to and all engines run.
//!
//! A front end fills a [`Module`] with symbols, and writes each function through a [`Builder`].
//! Knows no source language and no code generator.

pub mod abi;
pub mod analysis;
mod builder;
pub mod debug;
mod edit;
mod evaluate;
mod function;
mod helper;
mod join;
mod lower;
mod module;
mod op;
mod passes;
mod pipeline;
mod shape;
pub mod text;
mod tiering;
mod types;
mod verify;

pub use builder::Builder;
pub use evaluate::{evaluate_binary, evaluate_compare, evaluate_unary};
pub use function::{
    Block, BlockId, Case, Edge, Function, Inlining, Inst, Slot, SlotId, Terminator, Trap, Value, Values,
};
pub use helper::Helper;
pub use join::{join, undefined_symbols, wrap_symbol};
pub use lower::{STACK_ALIGNMENT, Target};
pub use module::{
    Data, Definition, Effects, Hook, Linkage, Module, Relocation, Symbol, SymbolId, SymbolKind, Visibility,
};
pub use op::{AtomicOp, BinaryOp, Call, Callee, Condition, Op, UnaryOp};
pub use pipeline::{Level, Observer, Optimiser, Scope};
pub use shape::{Field, Shape, ShapeKind};
pub use tiering::Probe;
pub use types::{Passed, Signature, Type};
pub use verify::verify;

/// Declares an enum whose variants each have one spelling in the IR's text.
macro_rules! spelled {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($text => Some(Self::$variant),)* _ => None }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
pub(crate) use spelled;
