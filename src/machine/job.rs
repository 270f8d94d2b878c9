//! `mycc job`: checks a whole job stream, then runs its steps, each in a process of its own.
//!
//! Steps that run on the machine at the same time are forks that share one physical memory, and so their code.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::rc::Rc;
use std::time::Instant;

use mycc_linker::library::{Library, Member};
use mycc_machine::job_stream::{self, Assignment, Job, Problem, Step};
use mycc_machine::memory::PhysicalMemory;

use super::executable::{Executable, physical_memory};
use super::settings::RunSettings;
use super::{librarian, load};
use crate::cli::{Arguments, Options};
use crate::engine::Engine;
use crate::failure::{Failure, Outcome};
use crate::output;
use crate::session::Session;

/// A step, with what it names looked up.
struct Task<'a> {
    step: &'a Step,
    /// None if it is run by another `mycc`, on one of the host's engines.
    executable: Option<Executable>,
    arguments: Vec<OsString>,
}

pub fn command(arguments: Arguments) -> Outcome<i32> {
    let (mut restart, mut only_checks, mut settings) = (None, false, RunSettings::default());
    let operands = super::operands(arguments, |arguments| {
        let switches = [
            ("--check", &mut only_checks),
            ("--stats", &mut settings.stats),
            ("--memory-map", &mut settings.memory_map),
        ];
        let step = arguments.value("--restart")?.map(|step| restart = Some(step.to_string_lossy().into_owned()));
        Ok(step.is_some() || super::take_switch(arguments, switches))
    })?;
    let [path] = &operands[..] else { return Err(Failure::Usage("`mycc job` takes one file".into())) };
    let path = Path::new(path);
    let refuse = |problems: Vec<Problem>| {
        problems.iter().for_each(|(line, problem)| log(format_args!("error: {}:{line}: {problem}", path.display())));
        Failure::Reported
    };
    let job = job_stream::parse(&super::read_file(path)?).map_err(refuse)?;
    let first = match restart {
        Some(name) => (job.steps.iter().position(|step| step.name.eq_ignore_ascii_case(&name)))
            .ok_or_else(|| Failure::Usage(format!("{} has no step `{name}` to restart from", path.display())))?,
        None => 0,
    };
    std::env::set_current_dir(super::directory_of(path))
        .map_err(|error| Failure::io("enter the directory of", path, &error))?;
    let tasks = prepare(&job).map_err(refuse)?;
    if only_checks {
        return Ok(0);
    }

    let name = job.name.clone().unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
    log(format_args!("job {name}: {} steps", tasks.len()));
    let (started, mut codes) = (Instant::now(), vec![Some(0); first]);
    tasks[..first].iter().for_each(|task| log(format_args!("step {:<16} before the restart", task.step.name)));
    for group in tasks[first..].chunk_by(|one, next| one.step.group == next.step.group) {
        let ended = run_group(group, &codes, &settings).map_err(|error| Failure::io("run a step of", path, &error))?;
        codes.extend(ended);
    }
    let highest = codes.into_iter().flatten().max().unwrap_or(0);
    log(format_args!("job {name}: highest return code {highest}, {:.3} s", started.elapsed().as_secs_f64()));
    Ok(highest)
}

fn log(entry: std::fmt::Arguments) {
    output::to_stderr(&format!("{entry}\n"));
}

fn prepare(job: &Job) -> Result<Vec<Task<'_>>, Vec<Problem>> {
    let mut problems = Vec::new();
    let mut note = |line: usize, failure: Failure| match failure {
        Failure::Usage(message) | Failure::Error(message) => problems.push((line, message)),
        Failure::Reported => problems.push((line, "this step's program has errors".into())),
    };
    let libraries: Vec<Library> = job
        .libraries
        .iter()
        .filter_map(|(line, path)| librarian::open(path.as_ref()).map_err(|failure| note(*line, failure)).ok())
        .collect();
    let member = |name: &str| libraries.iter().find_map(|library| library.members.get(name));
    let mut tasks = Vec::new();
    for step in &job.steps {
        let mut arguments: Vec<_> = step.arguments.iter().map(OsString::from).collect();
        for (line, name) in &step.parameter_members {
            let text = member(name)
                .and_then(librarian::parameters)
                .ok_or_else(|| format!("no library has a parameter member `{name}`"));
            match text.and_then(|text| job_stream::words(text.trim_start_matches('\u{feff}'))) {
                Ok(words) => arguments.extend(words.into_iter().map(OsString::from)),
                Err(problem) => note(*line, Failure::Error(problem)),
            }
        }
        match find_program(step, member(&step.programs[0])) {
            Ok(executable) => tasks.push(Task { step, executable, arguments }),
            Err(failure) => note(step.line, failure),
        }
    }
    if problems.is_empty() { Ok(tasks) } else { Err(problems) }
}

/// Compiles, links and loads as far as is possible without running, so that mistakes show before the job starts.
fn find_program(step: &Step, member: Option<&Member>) -> Outcome<Option<Executable>> {
    let name = &step.programs[0];
    let options = Options::parse(Arguments::new(step.command_line().collect::<Vec<_>>()), |_| Ok(false))?;
    let is_module = member.is_some() || options.sources.is_empty();
    let problem = match member {
        None if !name.starts_with('-') && !Path::new(name).exists() => "is neither a member of a library nor a file",
        _ if options.sources.is_empty() && options.link_files().next().is_none() => "is not a program",
        _ if is_module && options.engine.is_some_and(|engine| engine != Engine::Machine) => "runs only on the machine",
        Some(_) if step.programs.len() > 1 => "is a load module, which runs by itself; its arguments go after --",
        _ => "",
    };
    if !problem.is_empty() {
        return Err(Failure::Error(format!("`{name}` {problem}")));
    }
    let mut session = Session::new(options);
    let executable = match member.cloned() {
        Some(Member { contents, side_file }) => Executable {
            name: name.into(),
            module: contents,
            side_file: Some(side_file),
            library_path: vec![".".into()],
        },
        None if is_module || session.options.engine == Some(Engine::Machine) => Executable::obtain(&mut session)?,
        None => {
            // Its warnings appear when it runs.
            session.options.hides_warnings = true;
            return session.compile_program().map(|_| None);
        }
    };
    executable.load(physical_memory()?, &RunSettings::default(), &[])?;
    Ok(Some(executable))
}

/// Runs the steps whose conditions hold, all at once, and gives each one's return code.
fn run_group(group: &[Task], earlier: &[Option<i32>], options: &RunSettings) -> io::Result<Vec<Option<i32>>> {
    let (physical, scratch, started) = (Rc::new(PhysicalMemory::new()?), tempfile::tempdir()?, Instant::now());
    let mut running = Vec::new();
    for (index, task) in group.iter().enumerate() {
        let is_due = match &task.step.conditions {
            None => earlier.iter().flatten().all(|&code| code == 0),
            Some(conditions) => conditions.iter().all(|condition| {
                earlier[condition.step].is_some_and(|code| condition.accepts.contains(&code.cmp(&condition.code)))
            }),
        };
        // Output is held back and shown in the order of the steps, so that a job always prints the same.
        let held = if group.len() > 1 { Some([tempfile::tempfile()?, tempfile::tempfile()?]) } else { None };
        let start = || start(task, &scratch.path().join(index.to_string()), held.as_ref(), &physical, options);
        running.push((is_due.then(start).transpose()?, held));
    }

    let mut results = vec![None; group.len()];
    for _ in running.iter().filter(|(process, _)| process.is_some()) {
        let mut status = 0;
        // SAFETY: fills in a local.
        let ended = unsafe { libc::wait(&mut status) };
        let index =
            running.iter().position(|&(process, _)| process == Some(ended)).ok_or_else(io::Error::last_os_error)?;
        let status = ExitStatus::from_raw(status);
        results[index] = Some((status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)), started.elapsed()));
    }
    for ((task, (_, held)), result) in group.iter().zip(running).zip(&results) {
        for (mut file, out) in held.into_iter().flatten().zip([&mut io::stdout() as &mut dyn Write, &mut io::stderr()])
        {
            file.rewind().and_then(|()| io::copy(&mut file, out)).and_then(|_| out.flush())?;
        }
        match result {
            Some((code, time)) => {
                log(format_args!("step {:<16} return code {code:>3}  {:.3} s", task.step.name, time.as_secs_f64()))
            }
            None => log(format_args!("step {:<16} skipped", task.step.name)),
        }
    }
    if options.stats && group.len() > 1 {
        let (used, saved) = (physical.bytes_in_use(), physical.bytes_saved());
        log(format_args!("physical memory: {used} bytes used, {saved} bytes saved by sharing"));
    }
    Ok(results.into_iter().map(|result| result.map(|(code, _)| code)).collect())
}

/// Returns the id of the step's process. Its inline data goes in `scratch`.
fn start(
    task: &Task,
    scratch: &Path,
    held: Option<&[File; 2]>,
    physical: &Rc<PhysicalMemory>,
    options: &RunSettings,
) -> io::Result<libc::pid_t> {
    std::fs::create_dir(scratch)?;
    let inline = |name: String, data: &[u8]| std::fs::write(scratch.join(&name), data).map(|()| scratch.join(name));
    let input = File::open(inline("input".into(), task.step.input.as_deref().unwrap_or_default())?)?;
    let mut variables = Vec::new();
    for (number, (name, assignment)) in task.step.assignments.iter().enumerate() {
        let path = match assignment {
            Assignment::File(path) => path.into(),
            Assignment::Inline(data) => inline(number.to_string(), data)?,
        };
        variables.push((format!("DD_{name}"), path));
    }

    crate::process::keep_child_statuses();
    // SAFETY: no other thread is at work, so the child inherits no lock that is held.
    match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => crate::process::restore_child_signal(),
        child => return Ok(child),
    }
    for (file, standard) in std::iter::once(&input).chain(held.into_iter().flatten()).zip(0..) {
        // SAFETY: replaces a standard descriptor of this new process, which has only one thread.
        unsafe { libc::dup2(file.as_raw_fd(), standard) };
    }
    for (name, value) in variables {
        // SAFETY: this new process has only one thread.
        unsafe { std::env::set_var(name, value) };
    }
    let failure = match &task.executable {
        Some(executable) => match executable.load(physical.clone(), options, &task.arguments) {
            Ok(process) => load::run_to_the_end(process, &RunSettings { stats: false, ..options.clone() }),
            Err(failure) => failure,
        },
        None => {
            let error =
                Command::new("/proc/self/exe").args(task.step.command_line()).arg("--").args(&task.arguments).exec();
            Failure::io("run", "mycc".as_ref(), &error)
        }
    };
    // SAFETY: ends the child without running the parent's clean-up.
    unsafe { libc::_exit(failure.report()) }
}
