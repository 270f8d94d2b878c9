//! The emulated machine's commands: `nm`, `link`, `load`, `lib`, `job` and `debug`, and the engine.

mod c_library;
mod debug;
mod executable;
mod job;
mod librarian;
pub mod link;
mod load;
mod nm;
mod settings;
mod translator;

pub use load::{run, run_module};
pub use settings::Settings;
pub use translator::HostTranslator;

use std::ffi::OsString;
use std::path::Path;

use crate::cli::{Arguments, Options};
use crate::failure::{Failure, Outcome};
use crate::output;
use crate::session::Session;

type Command = fn(Arguments) -> Outcome<i32>;

const COMMANDS: [(&str, Command); 6] = [
    ("nm", nm::command),
    ("link", link::command),
    ("load", load::command),
    ("lib", librarian::command),
    ("job", job::command),
    ("debug", debug::command),
];

/// A paragraph for each command, which starts with its usage, and then those for the options that they share.
pub const HELP: &str = include_str!("help.txt");

/// Takes the first word if it names one of these commands.
pub fn command(arguments: &mut Arguments) -> Option<impl FnOnce(Arguments) -> Outcome<i32> + use<>> {
    let (name, command) = COMMANDS.into_iter().find(|(name, _)| arguments.flag(name))?;
    Some(move |arguments: Arguments| {
        if !arguments.asks_for_help() {
            return command(arguments);
        }
        let shared = shared_help(name);
        let titles = std::iter::once(format!("mycc {name} ")).chain(shared.iter().map(|&title| title.into()));
        let paragraphs: Vec<_> =
            titles.filter_map(|title| HELP.trim_end().split("\n\n").find(|text| text.starts_with(&title))).collect();
        output::to_stdout((paragraphs.join("\n\n") + "\n").as_bytes()).map(|()| 0)
    })
}

/// The titles of the paragraphs of options that a command shares with others.
pub fn shared_help(command: &str) -> &'static [&'static str] {
    match command {
        "link" | "debug" => &["Linking"],
        "load" => &["Running", "Linking"],
        _ => &[],
    }
}

/// The session of a command that takes a program.
fn open_session(arguments: Arguments, own: impl FnMut(&mut Arguments) -> Outcome<bool>) -> Outcome<Session> {
    let options = Options::parse(arguments, own)?;
    if options.sources.is_empty() && options.link_files().next().is_none() {
        return Err(Failure::Usage("no input files".to_owned()));
    }
    Ok(Session::new(options))
}

/// The words that are not options, once `own` has taken those.
fn operands(mut arguments: Arguments, mut own: impl FnMut(&mut Arguments) -> Outcome<bool>) -> Outcome<Vec<OsString>> {
    let mut operands = Vec::new();
    while !arguments.is_empty() {
        if arguments.flag("--") {
            operands.extend(arguments.take_rest());
        } else if !own(&mut arguments)? {
            if arguments.peek().starts_with('-') {
                return Err(Failure::Usage(format!("unknown option `{}`", arguments.peek())));
            }
            operands.extend(arguments.take());
        }
    }
    Ok(operands)
}

/// Sets the switch whose name is the next word, if there is one.
fn take_switch<const COUNT: usize>(arguments: &mut Arguments, switches: [(&str, &mut bool); COUNT]) -> bool {
    switches
        .into_iter()
        .find(|(names, _)| names.split(' ').any(|name| arguments.flag(name)))
        .map(|(_, switch)| *switch = true)
        .is_some()
}

/// Decimal, or hexadecimal after `0x`.
fn parse_number(text: &str) -> Option<u64> {
    text.strip_prefix("0x")
        .or(text.strip_prefix("0X"))
        .map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
        .ok()
}

fn take_number(arguments: &mut Arguments, name: &str) -> Outcome<Option<u64>> {
    let wrong = |value: &OsString| Failure::Usage(format!("`{name}` takes a number, not `{}`", value.display()));
    arguments.value(name)?.map(|value| value.to_str().and_then(parse_number).ok_or_else(|| wrong(&value))).transpose()
}

fn read_file(path: &Path) -> Outcome<Vec<u8>> {
    std::fs::read(path).map_err(|error| Failure::io("read", path, &error))
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(".".as_ref())
}
