//! The REPL: C and COBOL, a line at a time.
//!
//! This process only reads and edits the input. A `worker` process compiles and runs it, and before each input leaves a
//! sleeping copy of itself, which takes over if the input crashes. So nothing runs twice, and no crash costs the session.

mod cobol;
mod commands;
mod editor;
mod interpreter;
mod journal;
mod linker;
mod syntax;
mod worker;

use std::io::IsTerminal;

use self::editor::Reader;
use self::worker::{Reply, Request, Worker};
use crate::cli::{Arguments, Options};
use crate::engine::Engine;
use crate::failure::{Failure, Outcome};
use crate::output;

/// From a pipe, the status is 1 if any input failed.
pub fn repl(arguments: Arguments) -> Outcome<i32> {
    let options = Options::parse(arguments, |_| Ok(false))?;
    if options.output.is_some() || options.stop.is_some() || options.emit.is_some() {
        return Err(Failure::Usage("the REPL writes no files; `:ir` and the like show its stages".to_owned()));
    }
    if options.engine.is_some_and(|engine| !linker::ENGINES.iter().any(|&(_, own)| own == engine)) {
        return Err(Failure::Usage("the REPL runs on `--engine vm` or `--engine jit`".to_owned()));
    }
    let is_interactive = std::io::stdin().is_terminal();
    if is_interactive {
        let greeting = format!("mycc {}. Type C or COBOL, or :help.\n", env!("CARGO_PKG_VERSION"));
        output::to_stdout(greeting.as_bytes())?;
    }
    let mut reader = Reader::new(Worker::start(&options, is_interactive)?, is_interactive)?;
    let mut has_failed = false;
    while let Some(text) = reader.entry()? {
        match text.trim() {
            "" => {}
            ":quit" | ":q" => break,
            ":reset" => reader.worker().restart(&options)?,
            _ => has_failed |= reader.worker().ask(&Request::Run(text))? != Reply::Done,
        }
    }
    reader.worker().finish();
    Ok(i32::from(has_failed && !is_interactive))
}

/// The engine that a session starts on.
const FIRST_ENGINE: Engine = Engine::Jit;
