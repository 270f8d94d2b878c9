//! What the runtime remembers about the process.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::file::transaction;
use crate::lock::{Guard, Lock};
use crate::{calendar, file, signals, stdio, text};

/// The process's files, programs and arguments.
pub(crate) struct State {
    pub(crate) files: file::Files,
    arguments: Vec<Vec<u8>>,
    next_argument: usize,
    variables: BTreeMap<Vec<u8>, Vec<u8>>,
    variable_name: Vec<u8>,
    switches: BTreeMap<i64, bool>,
    /// Each program's entry and its CANCEL routine: addresses that mean something only to the program.
    programs: BTreeMap<Vec<u8>, [i64; 2]>,
    random: fastrand::Rng,
    pub(crate) profile: crate::measure::Profile,
    pub(crate) wrote_coverage: bool,
}

impl State {
    /// `arguments` is C's `argv`, the program's name included.
    pub fn new(arguments: Vec<Vec<u8>>) -> Self {
        Self {
            files: file::Files::default(),
            arguments,
            next_argument: 1,
            variables: BTreeMap::new(),
            variable_name: Vec::new(),
            switches: BTreeMap::new(),
            programs: BTreeMap::new(),
            random: fastrand::Rng::with_seed(0),
            profile: Default::default(),
            wrote_coverage: false,
        }
    }

    pub(crate) fn variable(&self, name: &[u8]) -> Option<Vec<u8>> {
        let valid = !name.is_empty() && !name.contains(&0) && !name.contains(&b'=');
        let inherited = || std::env::var_os(OsStr::from_bytes(name)).map(OsString::into_vec).filter(|_| valid);
        self.variables.get(name).cloned().or_else(inherited)
    }
}

static OWN: LazyLock<Lock<State>> = LazyLock::new(|| {
    // SAFETY: `close_files_at_exit` is a function of the type that `atexit` takes.
    unsafe { libc::atexit(close_files_at_exit) };
    Lock::new(State::new(std::env::args_os().map(OsString::into_vec).collect()))
});

/// The process whose files are in [`OWN`]. It differs in a child that ran no `fork` handlers, as after `vfork`.
static OWNER: AtomicU32 = AtomicU32::new(0);

fn is_owner() -> bool {
    OWNER.load(Ordering::Relaxed) == std::process::id()
}

/// For a program that ends through C.
extern "C" fn close_files_at_exit() {
    if !is_owner() {
        return;
    }
    if OWN.is_held() {
        // A signal handler or another thread has called `exit` in the middle of a statement.
        signals::salvage_files();
    } else if !transaction::finish(&mut OWN.hold()) {
        // SAFETY: a null stream means all streams. `exit` may not be called again from its own handler.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(1);
        }
    }
}

#[inline]
pub(crate) fn own_state() -> Guard<'static, State> {
    OWN.hold()
}

pub(crate) fn is_statement_on_this_thread() -> bool {
    LazyLock::get(&OWN).is_some_and(Lock::is_held_by_this_thread)
}

/// Keeps other threads from starting a statement. Returns false while one is in the middle of its own.
pub(crate) fn stop_statements() -> bool {
    LazyLock::get(&OWN).is_none_or(Lock::seize)
}

/// Reaches the files without the lock, for code that runs in place of a statement that will never go on.
fn with_abandoned_files(action: impl FnOnce(&mut file::Files)) {
    if let Some(lock) = LazyLock::get(&OWN) {
        // SAFETY: no statement runs at the same time, and each file keeps what `action` uses consistent; see `signals`.
        action(unsafe { &mut (*lock.as_ptr()).files });
    }
}

pub(crate) fn salvage_disk_files() {
    if is_owner() {
        with_abandoned_files(|files| transaction::salvage(files, false));
    }
}

pub(crate) fn salvage_streams() {
    if is_owner() {
        stdio::flush_stdout();
        with_abandoned_files(|files| transaction::salvage(files, true));
    }
}

/// Makes this the process that saves the files that are opened from now on.
pub(crate) fn become_owner() {
    OWNER.store(std::process::id(), Ordering::Relaxed);
}

/// For the child of a `fork`.
pub(crate) fn disown_files() {
    become_owner();
    with_abandoned_files(transaction::disown);
}

/// Makes every change to a file visible to a child of this process that may take its place.
pub fn publish_files() {
    transaction::publish(&mut own_state().files);
}

/// For a run whose later programs may have a ROLLBACK statement.
pub fn enable_rollback() {
    transaction::enable_rollback(&mut own_state());
}

/// For an emulator whose program has crashed, before it closes the files. Only a COBOL program's output is flushed, as
/// on the other engines.
pub fn mark_failed() {
    if is_owner() {
        own_state().files.has_failed = true;
        stdio::flush_stdout();
    }
}

pub(crate) fn write_error(message: &[u8]) {
    _ = std::io::Write::write_all(&mut std::io::stderr(), message);
}

/// Gives a program that runs inside this process its own `argv`.
pub fn set_arguments(arguments: Vec<Vec<u8>>) {
    own_state().arguments = arguments;
}

crate::coded! {
    /// What ACCEPT can read, and DISPLAY can set.
    Register { CommandLine, ArgumentNumber, ArgumentValue, VariableName, VariableValue, Variable, Now }
}

/// Returns the length of the text, or -1 if there is none. `name` is for [`Register::Variable`].
pub(crate) fn accept(state: &mut State, register: i64, name: &[u8], out: &mut [u8]) -> i64 {
    let given = state.arguments.get(1..).unwrap_or_default();
    let value = match Register::from_code(register) {
        Register::CommandLine => Some(given.join(&b' ')),
        Register::ArgumentNumber => Some(given.len().to_string().into_bytes()),
        Register::ArgumentValue => {
            state.arguments.get(state.next_argument).cloned().inspect(|_| state.next_argument += 1)
        }
        Register::VariableName | Register::VariableValue => state.variable(&state.variable_name),
        Register::Variable => state.variable(text::trim_end(name)),
        Register::Now => Some(calendar::now(&state.variable(b"COB_CURRENT_DATE").unwrap_or_default())),
    };
    value.map_or(-1, |value| text::put(&value, out) as i64)
}

pub(crate) fn assign(state: &mut State, register: i64, value: &[u8]) {
    let value = text::trim_end(value);
    match Register::from_code(register) {
        Register::CommandLine => {
            state.arguments.resize(1, Vec::new());
            state.arguments.push(value.to_vec());
        }
        Register::ArgumentNumber => state.next_argument = String::from_utf8_lossy(value).parse().unwrap_or(usize::MAX),
        Register::VariableName => state.variable_name = value.to_vec(),
        _ => {
            if let (Ok(name), Ok(value)) = (CString::new(&*state.variable_name), CString::new(value)) {
                // SAFETY: both are C strings. As in C, a program must not set variables while other threads read them.
                unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 1) };
            }
            state.variables.insert(state.variable_name.clone(), value.to_vec());
        }
    }
}

/// Sets a switch to `setting` unless that is negative, and returns its status.
pub(crate) fn switch(state: &mut State, number: i64, setting: i64) -> bool {
    if setting >= 0 {
        state.switches.insert(number, setting != 0);
    }
    state.switches.get(&number).copied().unwrap_or_else(|| {
        let value = state.variable(format!("COB_SWITCH_{number}").as_bytes());
        value.is_some_and(|value| value == b"1" || value.eq_ignore_ascii_case(b"ON"))
    })
}

/// Fifteen random digits. A `seed` that is not negative starts a new sequence.
pub(crate) fn random(state: &mut State, seed: i64) -> i64 {
    if seed >= 0 {
        state.random.seed(seed as u64);
    }
    state.random.i64(0..1_000_000_000_000_000)
}

pub(crate) fn register_program(state: &mut State, name: &[u8], entry: i64, cancel: i64) {
    // From here on, the program may DISPLAY.
    signals::install_handlers();
    if entry != 0 && (cancel != 0 || !state.programs.contains_key(name)) {
        state.programs.insert(name.to_vec(), [entry, cancel]);
    }
}

/// The program's entry, or with `cancel` its CANCEL routine; 0 if there is none.
pub(crate) fn find_program(state: &mut State, name: &[u8], cancel: i64) -> i64 {
    let name = name.trim_ascii();
    let in_any_case =
        || state.programs.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, found)| found);
    state.programs.get(name).or_else(in_any_case).map_or(0, |found| found[usize::from(cancel != 0)])
}

/// Stands in a message for the next of its values. The first of those is the source line.
pub const PLACEHOLDER: u8 = 1;

/// Writes the message of an error that ends the run.
pub(crate) fn report_failure(state: &mut State, template: &[u8], values: &[String]) {
    state.files.has_failed = true;
    let mut message = Vec::new();
    for (part, value) in template.split(|&byte| byte == PLACEHOLDER).zip([&String::new()].into_iter().chain(values)) {
        message.extend(value.bytes().chain(part.iter().copied()));
    }
    message.push(b'\n');
    write_error(&message);
}

pub(crate) fn report(state: &mut State, template: &[u8], line: i64, value: i64, limit: i64) {
    report_failure(state, template, &[line, value, limit].map(|number| number.to_string()));
}

/// Shows `bytes` as a literal, in hexadecimal unless all of them are printable.
pub(crate) fn report_bytes(state: &mut State, template: &[u8], line: i64, bytes: &[u8]) {
    let shown = match str::from_utf8(bytes) {
        Ok(text) if !text.contains(char::is_control) => format!("\"{text}\""),
        _ => format!("X\"{}\"", bytes.iter().map(|byte| format!("{byte:02X}")).collect::<String>()),
    };
    report_failure(state, template, &[line.to_string(), shown]);
}
