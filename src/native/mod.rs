//! The native engine: an object for the system's linker, and a process of its own for the result.

mod run;
mod runtime;

use std::path::{Path, PathBuf};
use std::process::Command;

use mycc_backend::Cpu;
use mycc_ir::{Optimiser, undefined_symbols};
use mycc_source::meter::{self, Work};

pub use self::run::{DESCRIBE_CRASH_COMMAND, describe_crash, run};
use crate::cli::LinkInput;
use crate::failure::{Failure, Outcome};
use crate::session::Session;
use crate::{build, output, process};

/// Links the module, the command line's other inputs and perhaps an extra object into a file in `scratch`.
pub fn link(
    session: &Session,
    optimiser: &Optimiser,
    cpu: Cpu,
    scratch: &Path,
    extra: Option<&Path>,
) -> Outcome<PathBuf> {
    let _working = meter::start(Work::Link);
    let linked = scratch.join("program");
    let mut command = Command::new("cc");
    command.env("LC_ALL", "C").arg("-o").arg(&linked).args(extra);
    if let Some(first) = session.options.sources.first() {
        // The linker's messages name this file.
        let object = scratch.join(first.path.file_name().unwrap_or_default()).with_added_extension("o");
        std::fs::write(&object, build::object(session, optimiser, cpu)?)
            .map_err(|error| Failure::io("write", &object, &error))?;
        command.arg(object);
    }
    let [before, after] = runtime::link_arguments(session, &optimiser.module, scratch)?;
    command.args(before);
    for input in &session.options.link_inputs {
        match input {
            LinkInput::File(path) => command.arg(linkable(path)?),
            LinkInput::Library(name) => command.arg("-l").arg(name),
            LinkInput::Directory(path) => command.arg("-L").arg(path),
            LinkInput::Flag(flag) => command.arg(flag),
        };
    }
    command.args(after);
    // The other engines have the mathematics library without asking.
    if !session
        .options
        .link_inputs
        .iter()
        .any(|input| matches!(input, LinkInput::Flag(flag) if flag == "-nostdlib" || flag == "-r"))
    {
        command.args(["-Wl,--as-needed", "-lm"]);
    }
    process::keep_child_statuses();
    let result = command.output();
    process::restore_child_signal();
    let result = result.map_err(|error| {
        let reason = mycc_source::describe_io_error(&error);
        Failure::Error(format!(
            "cannot run the system's linker, `cc`: {reason}; install a C toolchain, such as Debian's build-essential"
        ))
    })?;
    output::to_stdout(&result.stdout)?;
    let messages = String::from_utf8_lossy(&result.stderr).replace(&format!("{}/", scratch.display()), "");
    if result.status.success() {
        output::to_stderr(&messages);
        return Ok(linked);
    }
    // Our own message can point at the source line.
    let undefined: Vec<&str> =
        messages.split("undefined reference to `").skip(1).filter_map(|rest| rest.split('\'').next()).collect();
    let ours: Option<Vec<_>> = undefined.iter().map(|name| optimiser.module.find(name)).collect();
    session.report(undefined_symbols(optimiser, &ours.unwrap_or_default()))?;
    if undefined.contains(&"main") {
        return Err(crate::engine::no_main());
    }
    output::to_stderr(&messages);
    Err(Failure::Error("linking failed".to_owned()))
}

/// Refuses a file that `cc` would compile, rather than link.
fn linkable(path: &Path) -> Outcome<&Path> {
    std::fs::metadata(path).map_err(|error| Failure::io("read", path, &error))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if [".o", ".a", ".so", ".lo", ".obj"].iter().any(|extension| name.ends_with(extension)) || name.contains(".so.") {
        return Ok(path);
    }
    let kinds = "C (.c), COBOL (.cob, .cbl), both (.src), IR (.ir), an object (.o) or a library (.a, .so)";
    Err(Failure::Error(format!("{} is not named as {kinds}; `-x` names a file's language", path.display())))
}
