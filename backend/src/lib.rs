//! Machine code, through Cranelift: in memory for the JIT, or as an ELF object. Knows no source language.

mod codegen;
mod dynamic_frame;
mod jit;
mod listing;
mod object;
mod placement;
mod riscv64;
mod signature;
mod translate;
mod x86_64;

pub use codegen::Cpu;
pub use jit::Jit;
pub use listing::{assembly_lines, clif_text};
pub use object::{ObjectOptions, assembly_text, emit_object};
