//! The optimiser's passes. Each keeps the function valid and its meaning the same; `pipeline` gives their order.

mod clean_blocks;
mod dead_code;
mod forward;
mod hoist;
mod if_convert;
mod inline;
mod promote;
mod rotate;
mod simplify;
mod split;
mod tail_recursion;
mod thread;
mod unroll;
mod vectorise;
mod widen;

pub use clean_blocks::clean_blocks;
pub use dead_code::remove_dead_code;
pub use forward::forward_memory;
pub use hoist::hoist_invariants;
pub use if_convert::convert_branches;
pub use inline::inline_calls;
pub use promote::promote;
pub use rotate::rotate_loops;
pub use simplify::simplify;
pub use split::split_aggregates;
pub use tail_recursion::remove_tail_recursion;
pub use thread::{copy_latches, thread_jumps};
pub use unroll::unroll_loops;
pub use vectorise::vectorise_loops;
pub use widen::widen_counters;
