//! A program loaded into this process: its data at real addresses, a stub for each function, and the C library.
//!
//! Never knows how code runs: an [`Engine`] fills a function's [`Slot`] when it is first called.

#[cfg(not(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu")))]
compile_error!("mycc runs on x86-64 Linux with glibc");

mod backtrace;
mod compiler_lock;
mod faults;
mod helpers;
mod interposition;
mod libraries;
mod memory;
mod program;
mod requirements;
mod shared_objects;
mod slot;
mod stack;
mod thread_local;
mod threads;

pub use compiler_lock::{exit_with_fatal_error, try_run_on_compiler_stack};
pub use faults::{Fault, Frame, Registers, describe_signal, report_faults};
pub use helpers::{helper_address, x87_code};
pub use interposition::retain_shared_definitions;
pub use libraries::Libraries;
pub use memory::{allocate_code, pack_modules, reserve_code_memory};
pub use program::{Engine, Program};
pub use requirements::{Requirements, loads_cobol_libraries};
pub use slot::{Slot, prepare_all_functions};
pub use stack::{INTERPRETED_FRAME_FACTOR, on_large_stack, on_stack_for_limit};
pub use thread_local::thread_local_address;
