//! Takes away what engines have no instruction for, so that the VM and Cranelift each translate the same small set.

mod alloca;
mod atomics;
mod blocks;
mod division;
mod extended;
mod frame;
mod int128;
mod switch;
mod wide;

pub(crate) use alloca::{find_required_restores, lower_alloca};
pub(crate) use atomics::widen_atomics;
pub(crate) use blocks::{lower_copies, repeated};
pub(crate) use division::lower_divisions;
pub use frame::STACK_ALIGNMENT;
pub(crate) use frame::{align_slots, drop_unused_slots, keep_values_in_memory};
pub(crate) use switch::lower_switches;
pub(crate) use wide::{has_wide_operations, split_wide_values};

/// What a function is lowered for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    X86_64,
    Riscv64,
    /// x86-64's calling convention, with an interpreter's costs: every instruction is about as dear as any other.
    Bytecode,
}
