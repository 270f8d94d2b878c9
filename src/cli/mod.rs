//! The command line: which command was asked for, and its exit status.

mod arguments;
mod completions;
mod options;

use std::ffi::OsString;

pub use arguments::Arguments;
pub use options::{LinkInput, Options, Source, Stop};

use crate::failure::{Failure, Outcome};
use crate::session::Session;
use crate::{build, compare, emit, engine, explain, native, output, repl, timing};

const HELP: &str = include_str!("help.txt");
/// A paragraph for each of [`COMMANDS`], which starts with its usage.
const COMMAND_HELP: &str = include_str!("commands.txt");

type Command = fn(Arguments) -> Outcome<i32>;

const COMMANDS: [(&str, Command); 4] = [
    ("repl", repl::repl),
    ("compare", compare::compare),
    ("explain", explain::explain),
    ("completions", completions::completions),
];

/// Does what the arguments, without the command's own name, ask. Gives the exit status.
pub fn run_command(words: Vec<OsString>) -> i32 {
    let outcome = mycc_host::on_large_stack(|| dispatch(Arguments::new(words)));
    outcome
        .unwrap_or_else(|error| Err(Failure::Error(format!("cannot make a stack: {error}"))))
        .unwrap_or_else(Failure::report)
}

fn dispatch(mut arguments: Arguments) -> Outcome<i32> {
    if arguments.flag("run") {
        return run_script(arguments);
    }
    if arguments.flag(native::DESCRIBE_CRASH_COMMAND) {
        return native::describe_crash();
    }
    if arguments.flag("indexed") {
        return crate::indexed::indexed(arguments);
    }
    if arguments.is_empty() {
        return repl::repl(arguments);
    }
    if let Some((name, command)) = COMMANDS.into_iter().find(|(name, _)| arguments.flag(name)) {
        let help = COMMAND_HELP.split("\n\n").find(|text| text.starts_with(&format!("mycc {name} ")));
        return match help.filter(|_| arguments.asks_for_help()) {
            Some(help) => output::to_stdout(format!("{}\n", help.trim_end()).as_bytes()).map(|()| 0),
            None => command(arguments),
        };
    }
    if let Some(command) = crate::machine::command(&mut arguments) {
        return command(arguments);
    }
    let (is_cc, is_check) = (arguments.flag("cc"), arguments.flag("check"));
    let mut answer = None;
    let mut is_verbose = false;
    let mut options = Options::parse(arguments, |arguments| {
        is_verbose |= arguments.peek() == "-v";
        let asked = question(arguments.peek());
        let is_taken = (asked.is_some() || arguments.peek() == "-v") && arguments.take().is_some();
        answer = answer.take().or(asked);
        Ok(is_taken)
    })?;
    if let Some(answer) = answer {
        return output::to_stdout(answer.as_bytes()).map(|()| 0);
    }
    if is_verbose {
        output::to_stderr(&question("--version").unwrap_or_default());
    }
    if options.sources.is_empty() && options.link_files().next().is_none() {
        return if is_verbose { Ok(0) } else { Err(Failure::Usage("no input files".to_owned())) };
    }
    if is_check {
        options.stop = Some(Stop::Check);
    }
    options.frontend.c.options.permissive |= is_cc;
    // A build system's debug configuration says `-g` alone, and expects to see local variables.
    options.level = options.level.or((is_cc && options.debug_info).then_some(mycc_ir::Level::Unoptimised));
    carry_out(options, is_cc)
}

fn carry_out(mut options: Options, is_cc: bool) -> Outcome<i32> {
    if std::mem::take(&mut options.is_timed) {
        return timing::timed(|| carry_out(options, is_cc));
    }
    let session = Session::new(options);
    if let Some(stage) = session.options.emit {
        emit::emit(session, stage).map(|()| 0)
    } else if is_cc || session.options.stop.is_some() || session.options.output.is_some() {
        build::build(session).map(|()| 0)
    } else {
        engine::run(session)
    }
}

/// The answer to an option that only asks about the compiler.
fn question(option: &str) -> Option<String> {
    Some(match option {
        "--help" | "-h" => HELP.to_owned(),
        "--version" => format!("mycc {}\n", env!("CARGO_PKG_VERSION")),
        "-dumpversion" => format!("{}\n", env!("CARGO_PKG_VERSION")),
        "-dumpmachine" => "x86_64-linux-gnu\n".to_owned(),
        _ => return None,
    })
}

/// `mycc run [OPTIONS] FILE ARGS...`: everything after the file is the program's.
fn run_script(mut arguments: Arguments) -> Outcome<i32> {
    let mut options = Options::default();
    while options.sources.is_empty() {
        if arguments.is_empty() {
            return Err(Failure::Usage("`mycc run` needs a file".to_owned()));
        }
        options.take(&mut arguments)?;
        // A script's name need have no extension.
        if let Some(LinkInput::File(path)) = options.link_inputs.pop_if(|input| matches!(input, LinkInput::File(_))) {
            options.sources.push(Source { path, language: crate::frontend::Language::Mixed });
        }
    }
    options.program_arguments = arguments.take_rest();
    carry_out(options, false)
}
