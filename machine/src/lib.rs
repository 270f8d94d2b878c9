//! An emulated RV64 computer: CPU, memory management, loader and supervisor. Never knows a source language.
//!
//! Invariant: nothing a guest does can crash or corrupt the host. Every address it supplies, to the CPU or to the
//! supervisor, is checked against its page table, and a bad one stops the guest with a `Fault`.
//!
//! A guest's files, streams and environment are those of the host process, so one host process runs one guest.

mod backtrace;
pub mod cpu;
mod cycle;
mod fault;
mod heap;
mod history;
pub mod isa;
pub mod job_stream;
mod loader;
pub mod memory;
mod process;
mod services;
mod supervisor;
mod symbols;

pub use backtrace::Frame;
pub use cycle::Cycle;
pub use fault::{Cause, Fault};
pub use heap::Leak;
pub use history::History;
pub use loader::LoadOptions;
pub use process::{Outcome, Process, Statistics};
pub use services::stub_objects;
pub use symbols::{Line, Symbols};
