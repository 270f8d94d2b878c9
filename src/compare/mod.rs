//! `mycc compare`: runs one program on every engine, each in a process and a directory of its own, and says whether
//! they agree.

mod difference;
mod inputs;
mod peers;
mod report;
mod supervisor;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use mycc_ir::{Level, Module};
use mycc_source::meter::Work;

use self::difference::Difference;
use self::inputs::Inputs;
pub use self::peers::Peer;
use self::supervisor::{Record, Supervisor};
use crate::cli::{Arguments, LinkInput, Options};
use crate::engine::{self, Engine};
use crate::failure::{Failure, Outcome};
use crate::output;
use crate::session::Session;
use crate::timing::Ledger;

const AGREE: i32 = 0;
const DIFFER: i32 = 1;
const COULD_NOT_COMPARE: i32 = 2;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Request {
    options: Options,
    is_json: bool,
    has_levels: bool,
    peers: Vec<Peer>,
    /// The options that another compiler needs too, each as one word.
    shared_options: Vec<OsString>,
    left_out: Vec<Engine>,
    inputs: Vec<PathBuf>,
    timeout: Option<Duration>,
}

/// A line of the table.
struct Row {
    name: String,
    /// Or why the program did not run to its end.
    run: Result<Run, String>,
    verdict: Verdict,
}

struct Run {
    compile: Duration,
    link: Duration,
    run: Duration,
    peak_bytes: u64,
    code_bytes: Option<u64>,
    record: Record,
}

enum Verdict {
    NotCompared,
    Agrees,
    Differs(Difference),
}

pub fn compare(arguments: Arguments) -> Outcome<i32> {
    Ok(Request::parse(arguments).and_then(run).unwrap_or_else(|failure| {
        failure.report();
        supervisor::interruption().map_or(COULD_NOT_COMPARE, |signal| 128 + signal)
    }))
}

impl Request {
    fn parse(arguments: Arguments) -> Outcome<Self> {
        let mut request = Self::default();
        request.options = Options::parse(arguments, |arguments| request.take(arguments))?;
        let mut shared = Arguments::new(request.shared_options.clone());
        while !shared.is_empty() {
            request.options.take(&mut shared)?;
        }
        let options = &request.options;
        if options.sources.is_empty() {
            return Err(Failure::Usage("`mycc compare` needs a source file".to_owned()));
        }
        if options.engine.is_some() || options.output.is_some() || options.stop.is_some() || options.emit.is_some() {
            let reason = "`mycc compare` only runs the program, and on every engine; `--without` leaves engines out";
            return Err(Failure::Usage(reason.to_owned()));
        }
        Ok(request)
    }

    fn take(&mut self, arguments: &mut Arguments) -> Outcome<bool> {
        if arguments.flag("--json") {
            self.is_json = true;
        } else if arguments.flag("--levels") {
            self.has_levels = true;
        } else if let Some(peers) = choices(arguments, "--with", Peer::NAMES)? {
            self.peers.extend(peers);
        } else if let Some(engines) = choices(arguments, "--without", Engine::NAMES)? {
            self.left_out.extend(engines);
        } else if let Some(path) = arguments.value("--input")? {
            self.inputs.push(path.into());
        } else if let Some(seconds) = arguments.value("--timeout")? {
            let timeout = seconds.to_str().and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
            let wrong = || Failure::Usage(format!("`--timeout` takes seconds, not `{}`", seconds.display()));
            self.timeout = Some(timeout.filter(|timeout| !timeout.is_zero()).ok_or_else(wrong)?);
        } else if let Some(name) = ["-I", "-D", "-U", "-std="].iter().find(|name| arguments.peek().starts_with(**name))
        {
            let mut word = OsString::from(name);
            word.extend(arguments.value(name)?);
            self.shared_options.push(word);
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

/// Takes an option whose value is some of `names`, with commas between them.
fn choices<T: Copy>(arguments: &mut Arguments, option: &str, names: &[(&str, T)]) -> Outcome<Option<Vec<T>>> {
    let Some(list) = arguments.value(option)? else { return Ok(None) };
    let choose = |name: &str| Arguments::new([option.into(), name.into()]).choice(option, names);
    list.to_string_lossy().split(',').map(choose).collect()
}

fn run(mut request: Request) -> Outcome<i32> {
    let mut inputs = Inputs::new(&request.inputs)?;
    request.options.program_arguments.iter_mut().for_each(|argument| inputs.redirect(argument));
    // The engines link in their own directories.
    for input in &mut request.options.link_inputs {
        if let LinkInput::File(path) | LinkInput::Directory(path) = input {
            *path = std::path::absolute(&*path).map_err(|error| Failure::io("find", path, &error))?;
        }
    }
    let mut session = Session::new(request.options.clone());
    let start = Instant::now();
    let module = session.compile_program()?;
    let front_end = start.elapsed();
    let opens_files = module.find("mycc_file_open").is_some();
    inputs.redirect_variables(|name| opens_files && has_constant(&module, name));
    let mut program = Program { front_end, compiled: Some((session, module)) };

    let mut supervisor = Supervisor::new(inputs, request.timeout.unwrap_or(DEFAULT_TIMEOUT))?;
    let mut rows = Vec::new();
    let mut add = |name, run| rows.push(Row { name, run, verdict: Verdict::NotCompared });
    let levels = [("", request.options.level), (" -O0", Some(Level::Unoptimised))];
    for (suffix, level) in levels.into_iter().take(1 + usize::from(request.has_levels)) {
        for &(name, engine) in Engine::NAMES.iter().filter(|(_, engine)| !request.left_out.contains(engine)) {
            add(format!("{name}{suffix}"), program.run(engine, level, &mut supervisor)?);
        }
    }
    for &peer in &request.peers {
        add(peer.title(), peer.run(&request, &mut supervisor)?);
    }

    let reference = judge(&mut rows)?;
    let text = if request.is_json { report::json(&rows, reference) } else { report::table(&rows, reference) };
    let status = status(&rows);
    drop(supervisor);
    output::to_stdout(text.as_bytes()).map(|()| status)
}

/// Whether `text` occurs in the module's initialised data, as the name in an ASSIGN clause does.
fn has_constant(module: &Module, text: &[u8]) -> bool {
    // The shell's `_` names the running program.
    text.len() > 1
        && module.symbols.values().any(|symbol| match &symbol.definition {
            mycc_ir::Definition::Data(data) => memchr::memmem::find(&data.bytes, text).is_some(),
            _ => false,
        })
}

/// The front end runs once, and each engine's process takes a copy of its result.
struct Program {
    compiled: Option<(Session, Module)>,
    front_end: Duration,
}

impl Program {
    fn run(
        &mut self,
        engine: Engine,
        level: Option<Level>,
        supervisor: &mut Supervisor,
    ) -> Outcome<Result<Run, String>> {
        let ledger = Ledger::shared()?;
        let ended = supervisor.run_program(|| {
            let (mut session, module) = self.compiled.take().ok_or(Failure::Reported)?;
            (session.options.engine, session.options.level) = (Some(engine), level);
            ledger.open();
            engine::run_module(session, module)
        })?;
        Ok(ended.and_then(|mut ended| {
            if !ledger.has_started() {
                return Err(ended.record.complaint());
            }
            ended.record.stderr_start = ledger.messages_length.load(Ordering::Relaxed);
            let link = ledger.time(Work::Link) + ledger.time(Work::Load);
            Ok(Run {
                compile: self.front_end + ledger.total() - link,
                link,
                run: ended.time.saturating_sub(ledger.total()),
                peak_bytes: ended.peak_bytes,
                code_bytes: Some(ledger.code_bytes()),
                record: ended.record,
            })
        }))
    }
}

/// Gives each row that ran its verdict against the commonest result, and says which row stands for that.
fn judge(rows: &mut [Row]) -> Outcome<Option<usize>> {
    let records: Vec<(usize, &Record)> =
        rows.iter().enumerate().filter_map(|(index, row)| Some((index, &row.run.as_ref().ok()?.record))).collect();
    if records.len() < 2 {
        return Ok(None);
    }
    let mut best: Option<(usize, Vec<Option<Difference>>)> = None;
    let dissent = |differences: &[Option<Difference>]| differences.iter().flatten().count();
    for &(candidate, reference) in &records {
        let differences = records.iter().map(|(_, record)| difference::first(reference, record));
        let differences = differences.collect::<Outcome<Vec<_>>>()?;
        let has_majority = dissent(&differences) * 2 <= records.len();
        if best.as_ref().is_none_or(|(_, best)| dissent(&differences) < dissent(best)) {
            best = Some((candidate, differences));
        }
        if has_majority {
            break;
        }
    }
    let (reference, differences) = best.unzip();
    for (row, difference) in rows.iter_mut().filter(|row| row.run.is_ok()).zip(differences.unwrap_or_default()) {
        row.verdict = difference.map_or(Verdict::Agrees, Verdict::Differs);
    }
    Ok(reference)
}

fn status(rows: &[Row]) -> i32 {
    if rows.iter().any(|row| matches!(row.verdict, Verdict::Differs(_))) {
        DIFFER
    } else if !rows.is_empty() && rows.iter().all(|row| matches!(row.verdict, Verdict::Agrees)) {
        AGREE
    } else {
        COULD_NOT_COMPARE
    }
}
