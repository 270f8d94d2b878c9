//! `--with`: other compilers, as further rows.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use object::{Object, ObjectSection, SectionKind};

use super::supervisor::{Ended, Supervisor};
use super::{Request, Run};
use crate::cli::{LinkInput, Source};
use crate::failure::{Failure, Outcome};
use crate::frontend::{self, Language};

#[derive(Clone, Copy)]
pub struct Peer {
    command: &'static str,
    /// For its best code.
    optimise: Option<&'static str>,
    knows_cobol: bool,
}

/// A step's result, or why the peer cannot go on. The outer failure is ours.
type Attempt<T> = Outcome<Result<T, String>>;

impl Peer {
    pub const NAMES: &[(&str, Self)] = &[
        ("gcc", Self { command: "gcc", optimise: Some("-O2"), knows_cobol: false }),
        ("clang", Self { command: "clang", optimise: Some("-O2"), knows_cobol: false }),
        ("tcc", Self { command: "tcc", optimise: None, knows_cobol: false }),
        ("cobc", Self { command: "cobc", optimise: Some("-O2"), knows_cobol: true }),
    ];

    pub fn title(self) -> String {
        [self.command].into_iter().chain(self.optimise).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn run(self, request: &Request, supervisor: &mut Supervisor) -> Attempt<Run> {
        let (mut compile, mut peak_bytes) = (Duration::ZERO, 0);
        let mut objects = Vec::new();
        for source in &request.options.sources {
            let object = supervisor.new_path("o");
            match self.compile(source, objects.is_empty(), &object, request, supervisor)? {
                Ok(ended) => (compile, peak_bytes) = (compile + ended.time, peak_bytes.max(ended.peak_bytes)),
                Err(reason) => return Ok(Err(reason)),
            }
            objects.push(object);
        }
        let executable = supervisor.new_path("program");
        let linked = match build(self.linker(&objects, &executable, request), supervisor)? {
            Ok(linked) => linked,
            Err(reason) => return Ok(Err(reason)),
        };
        let mut program = Command::new(executable);
        program.arg0(&request.options.sources[0].path).args(&request.options.program_arguments);
        Ok(supervisor.run_program(|| become_command(program))?.map(|ended| Run {
            compile,
            link: linked.time,
            run: ended.time,
            peak_bytes: peak_bytes.max(linked.peak_bytes).max(ended.peak_bytes),
            code_bytes: objects.iter().map(|object| code_bytes(object)).sum(),
            record: ended.record,
        }))
    }

    fn compile(
        self,
        source: &Source,
        is_first: bool,
        object: &Path,
        request: &Request,
        supervisor: &mut Supervisor,
    ) -> Attempt<Ended> {
        let is_cobol = match language(source) {
            Language::C => false,
            Language::Cobol if self.knows_cobol => true,
            _ => return Ok(Err(format!("{} is not in a language that it compiles", source.path.display()))),
        };
        let command = |extra: &[&str]| {
            let mut command = Command::new(self.command);
            let is_wanted =
                |word: &&std::ffi::OsString| !self.knows_cobol || !word.as_encoded_bytes().starts_with(b"-std");
            command.args(self.optimise).args(extra).args(request.shared_options.iter().filter(is_wanted));
            // A name that starts with `@` would be read as a file of options.
            let is_misleading = source.path.as_os_str().as_encoded_bytes().starts_with(b"@");
            command
                .arg("-c")
                .arg(Path::new(if is_misleading { "." } else { "" }).join(&source.path))
                .arg("-o")
                .arg(object);
            command
        };
        if !is_cobol {
            return build(command(if self.knows_cobol { &[] } else { &["-xc"] }), supervisor);
        }
        // GnuCOBOL has to be told which program is the main one, and the reference format.
        let main: &[&str] = if is_first { &["-x"] } else { &[] };
        match build(command(main), supervisor)? {
            Err(reason) => Ok(build(command(&[main, &["-free"]].concat()), supervisor)?.map_err(|_| reason)),
            compiled => Ok(compiled),
        }
    }

    fn linker(self, objects: &[PathBuf], executable: &Path, request: &Request) -> Command {
        let mut command = Command::new(self.command);
        command.args(self.knows_cobol.then_some("-x")).args(objects).arg("-o").arg(executable);
        for input in &request.options.link_inputs {
            match input {
                LinkInput::File(path) => command.arg(path),
                LinkInput::Library(name) => command.arg("-l").arg(name),
                LinkInput::Directory(path) => command.arg("-L").arg(path),
                LinkInput::Flag(flag) => command.arg(flag),
            };
        }
        command.arg("-lm");
        command
    }
}

/// A `.src` file that holds only C counts as C.
fn language(source: &Source) -> Language {
    let is_c = || std::fs::read(&source.path).is_ok_and(|text| frontend::cobol::split(&text, 0).cobol.is_empty());
    if source.language == Language::Mixed && is_c() { Language::C } else { source.language }
}

fn build(mut command: Command, supervisor: &mut Supervisor) -> Attempt<Ended> {
    command.env("LC_ALL", "C");
    let ended = supervisor.run_tool(|| become_command(command))?;
    Ok(ended.and_then(|ended| if ended.record.status == 0 { Ok(ended) } else { Err(ended.record.complaint()) }))
}

fn become_command(mut command: Command) -> Outcome<i32> {
    let error = command.exec();
    Err(match error.kind() {
        std::io::ErrorKind::NotFound => Failure::Error(format!("{} is not installed", command.get_program().display())),
        _ => Failure::io("run", command.get_program().as_ref(), &error),
    })
}

fn code_bytes(object: &Path) -> Option<u64> {
    let bytes = std::fs::read(object).ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    Some(file.sections().filter(|section| section.kind() == SectionKind::Text).map(|section| section.size()).sum())
}
