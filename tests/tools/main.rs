//! The commands that people use by hand: the REPL, compare, explain, and the command line's help and reports.

mod command_line;
mod compare;
mod explain;
mod listings;
mod repl;
mod terminal;
mod workbench;
