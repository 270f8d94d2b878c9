//! The `mycc` command.
//!
//! It has C's `main`, because Rust's would ignore SIGPIPE and take over SIGSEGV for the programs that run in this process.

#![no_main]

use std::ffi::{c_char, c_int};

/// Functions are compiled in the middle of the program, perhaps in a signal handler that has interrupted its `malloc`.
/// With an allocator of our own, that is safe, and the program finds its heap untouched.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[unsafe(no_mangle)]
extern "C" fn main(_count: c_int, _arguments: *const *const c_char) -> c_int {
    mycc::run_command(std::env::args_os().skip(1).collect())
}
