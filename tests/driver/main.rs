//! The `mycc` command as a compiler: its command line, its objects, and its agreement with gcc on generated programs.

mod command_line;
mod conventions;
mod debugging;
mod folding;
mod hosting;
mod linking;
mod manual;
mod signature_generator;
mod targets;
mod workshop;

const ENGINES: [&str; 4] = ["vm", "jit", "native", "machine"];
