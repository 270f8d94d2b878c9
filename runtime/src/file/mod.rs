//! COBOL files. This module holds the entries for single statements, and the rules that all organisations share.
//!
//! | Type | There is one for each | Holds |
//! |---|---|---|
//! | [`Connector`] | SELECT entry | The description and the state that outlast CLOSE. A handle is its index plus 1. |
//! | [`Store`] | open connector | The position, and the rules of one organisation |
//! | `OpenFile` | device and inode | The descriptor, the locks and the buffered content |

mod buffer;
mod connection;
mod description;
mod descriptor;
mod indexed;
mod naming;
mod open_file;
mod opening;
mod record_locks;
mod relative;
mod sequential;
mod sharing;
mod sorting;
mod status;
mod stream;
#[cfg(test)]
mod tests;
pub(crate) mod transaction;
pub mod transfer;

use std::path::PathBuf;

use connection::{Connection, Context, Verb};
pub use description::{
    Closing, DETAIL_SHIFT, Description, Key, LockMode, LockPhrase, Mode, Organization, Reading, Recovery, Relation,
    Retry, Sharing, advancing,
};
use description::{OpenOptions, Phrases};
pub(crate) use naming::{resolve_path, trim_name};
use open_file::{Content, OpenFiles};
use opening::OpenRequest;
use sequential::Linage;
pub(crate) use sorting::{begin_sort, release, return_record};
use status::{Failure, Result, require};

use crate::sort::Sorter;
use crate::{State, process, signals};

/// A successful status, and the length of the record.
type Record = (u8, usize);

/// `key` is a relative record number, or the index of a key in the description.
trait Store: Send {
    fn read(&mut self, _context: &mut Context, _out: &mut [u8], _reading: Reading, _key: i64) -> Result<Record> {
        Err(status::NOT_FOR_INPUT)
    }

    /// For a sequential file, `key` is the ADVANCING phrase, and the length that is returned says END-OF-PAGE.
    fn write(&mut self, _context: &mut Context, _record: &[u8], _key: i64) -> Result<Record> {
        Err(status::NOT_FOR_OUTPUT)
    }

    fn rewrite(&mut self, _context: &mut Context, _record: &[u8], _key: i64) -> Result<u8> {
        Err(status::NOT_FOR_UPDATE)
    }

    fn delete(&mut self, _context: &mut Context, _record: &[u8], _key: i64) -> Result<()> {
        Err(status::NOT_FOR_UPDATE)
    }

    /// Only the first `size` bytes of an indexed file's key count.
    fn start(&mut self, _: &mut Context, _record: &[u8], _relation: Relation, _key: i64, _size: usize) -> Result<()> {
        Err(status::NOT_FOR_INPUT)
    }

    /// The number of the last relative record used, or the LINAGE-COUNTER.
    fn get_position(&self) -> i64 {
        0
    }

    fn set_linage(&mut self, _linage: Linage) {}

    /// Writes what CLOSE adds to the file.
    fn finish(&mut self, _content: &mut dyn Content) -> Result<()> {
        Ok(())
    }
}

/// An OPTIONAL file that is not there.
struct Absent;

impl Store for Absent {
    fn read(&mut self, _: &mut Context, _: &mut [u8], reading: Reading, _: i64) -> Result<Record> {
        Err(if reading == Reading::ByKey { status::NOT_FOUND } else { status::END_OF_FILE })
    }

    fn start(&mut self, _: &mut Context, _: &[u8], _: Relation, _: i64, _: usize) -> Result<()> {
        Err(status::NOT_FOUND)
    }
}

impl Content for Absent {}

#[derive(Default)]
pub(crate) struct Files {
    connectors: Vec<Connector>,
    open: OpenFiles,
    /// The run is ending because of an error.
    pub has_failed: bool,
}

struct Connector {
    name: String,
    description: Description,
    path: PathBuf,
    /// While the file is being opened, the mode that was asked for.
    mode: Mode,
    connection: Option<Connection>,
    sorter: Option<Sorter>,
    is_closed_with_lock: bool,
    /// For the next OPEN, and for the next statement.
    options: OpenOptions,
    phrases: Phrases,
    has_just_read: bool,
    /// The directions in which a sequential READ has no record to go on from: forwards, backwards.
    exhausted: [bool; 2],
    failure: Option<Failure>,
}

/// What the statements before it leave for a statement.
#[derive(Clone, Copy)]
struct Statement {
    phrases: Phrases,
    follows_read: bool,
}

impl Connector {
    #[inline]
    fn get_connection(&mut self, modes: [Mode; 2], failure: Failure) -> Result<&mut Connection> {
        self.connection.as_mut().filter(|_| modes.contains(&self.mode)).ok_or(failure)
    }

    #[inline]
    fn check_length(&self, record: &[u8]) -> Result<()> {
        let Description { min_length, max_length, organization, .. } = self.description;
        let least = if organization == Organization::LineSequential { 0 } else { min_length };
        require((least..=max_length).contains(&record.len()), status::BAD_LENGTH)
    }

    fn get_connection_for_update(&mut self, statement: Statement) -> Result<&mut Connection> {
        let is_in_turn = statement.follows_read || !self.description.sequential_access;
        self.get_connection([Mode::InputOutput; 2], status::NOT_FOR_UPDATE)
            .and_then(|connection| require(is_in_turn, status::NO_READ).map(|()| connection))
    }

    fn close(&mut self, files: &mut OpenFiles, has_failed: bool) -> Result<()> {
        self.mode = Mode::Closed;
        self.connection.take().map_or(Ok(()), |connection| connection.close(files, has_failed))
    }

    fn describe(&self, failure: &Failure) -> String {
        match self.path.as_os_str().is_empty() {
            true => format!("`{}`: {failure}", self.name),
            false => format!("`{}` (\"{}\"): {failure}", self.name, self.path.display()),
        }
    }

    #[cold]
    fn record_failure(&mut self, failure: Failure) -> i64 {
        // A status cannot say which file is corrupt, or how it differs from its description, so the user is told too.
        let is_indexed = self.description.organization == Organization::Indexed;
        if (failure.status == 39 || failure.status == 30 && is_indexed) && self.failure.as_ref() != Some(&failure) {
            process::write_error(format!("warning: file {}\n", self.describe(&failure)).as_bytes());
        }
        self.failure.insert(failure).status.into()
    }
}

/// A number that no other call, in any process, is likely to return.
fn generate_nonce() -> u64 {
    use std::hash::BuildHasher;
    // A child of `fork` inherits the hasher's keys.
    std::hash::RandomState::new().hash_one(std::process::id())
}

fn get_connector(state: &mut State, handle: i64) -> Option<&mut Connector> {
    state.files.connectors.get_mut((handle as usize).wrapping_sub(1))
}

/// Runs one statement, and returns its status and detail.
#[inline]
fn operate(
    state: &mut State,
    handle: i64,
    operation: impl FnOnce(&mut Connector, &mut OpenFiles, Statement) -> Result<Record>,
) -> i64 {
    let Some(connector) = state.files.connectors.get_mut((handle as usize).wrapping_sub(1)) else {
        return status::NOT_OPEN.status.into();
    };
    let (phrases, follows_read) =
        (std::mem::take(&mut connector.phrases), std::mem::take(&mut connector.has_just_read));
    match operation(connector, &mut state.files.open, Statement { phrases, follows_read }) {
        Ok((status, detail)) => i64::from(status) | (detail as i64) << DETAIL_SHIFT,
        Err(failure) => {
            // A statement that met a lock can be tried again.
            connector.has_just_read = follows_read && failure.is_lock_conflict();
            connector.record_failure(failure)
        }
    }
}

pub(crate) fn define(state: &mut State, name: &[u8], description: &[u8]) -> usize {
    let Some(description) = Description::from_bytes(description) else { return 0 };
    state.files.connectors.push(Connector {
        name: String::from_utf8_lossy(name).into_owned(),
        description,
        path: PathBuf::new(),
        mode: Mode::Closed,
        connection: None,
        sorter: None,
        is_closed_with_lock: false,
        options: OpenOptions::default(),
        phrases: Phrases::default(),
        has_just_read: false,
        exhausted: [false; 2],
        failure: None,
    });
    state.files.connectors.len()
}

/// Applies to the next OPEN only.
pub(crate) fn set_options(state: &mut State, handle: i64, sharing: i64, lock_mode: i64, recovery: i64) {
    if let Some(connector) = get_connector(state, handle) {
        let (sharing, lock_mode) = (Sharing::from_code(sharing), LockMode::from_code(lock_mode));
        connector.options = OpenOptions { sharing, lock_mode, recovery: Recovery::from_code(recovery) };
    }
}

/// Applies to the next statement only.
pub(crate) fn set_phrases(state: &mut State, handle: i64, lock: i64, retry: i64, retry_amount: i64) {
    if let Some(connector) = get_connector(state, handle) {
        connector.phrases = Phrases { lock: LockPhrase::from_code(lock), retry: Retry::from_code(retry), retry_amount };
    }
}

pub(crate) fn open(state: &mut State, handle: i64, mode: i64, name: &[u8]) -> i64 {
    signals::install_handlers();
    let name = trim_name(name);
    let (mode, path) = (Mode::from_code(mode), resolve_path(state, name));
    operate(state, handle, |connector, files, statement| {
        let options = std::mem::take(&mut connector.options);
        require(connector.connection.is_none(), status::ALREADY_OPEN)?;
        connector.mode = mode;
        require(!connector.is_closed_with_lock, status::CLOSED_WITH_LOCK)?;
        require(!name.is_empty(), status::BAD_NAME)?;
        (connector.path, connector.exhausted) = (path, [false; 2]);
        let Connector { path, description, .. } = &*connector;
        let request =
            OpenRequest { connector: handle as usize, path, mode, description, options, replaces_atomically: false };
        let (connection, is_absent) = connection::retry(statement.phrases, || opening::open(files, request))?;
        connector.connection = Some(connection);
        Ok((if is_absent { status::OPTIONAL_ABSENT } else { status::SUCCESS }, 0))
    })
}

pub(crate) fn close(state: &mut State, handle: i64, closing: i64) -> i64 {
    let closing = Closing::from_code(closing);
    operate(state, handle, |connector, files, _| {
        require(connector.connection.is_some() || closing == Closing::Reset, status::NOT_OPEN)?;
        if closing != Closing::Reel {
            (connector.is_closed_with_lock, connector.sorter) = (closing == Closing::Lock, None);
            connector.close(files, false)?;
        }
        Ok((if matches!(closing, Closing::Reel | Closing::NoRewind) { status::NOT_A_REEL } else { status::SUCCESS }, 0))
    })
}

/// For a sequential READ of a relative file, `key` is the largest number that the RELATIVE KEY can hold.
pub(crate) fn read(state: &mut State, handle: i64, out: &mut [u8], reading: i64, key: i64) -> i64 {
    let reading = Reading::from_code(reading);
    operate(state, handle, |connector, files, Statement { phrases, .. }| {
        let is_exhausted = connector.exhausted.get(reading as usize) == Some(&true);
        let connection = connector.get_connection([Mode::Input, Mode::InputOutput], status::NOT_FOR_INPUT)?;
        require(!is_exhausted, status::NO_NEXT_RECORD)?;
        let result =
            connection.execute(files, Verb::Read, phrases, |store, context| store.read(context, out, reading, key));
        connector.has_just_read = result.is_ok();
        if !result.as_ref().is_err_and(Failure::is_lock_conflict) {
            connector.exhausted = [Reading::Previous, Reading::Next].map(|other| result.is_err() && reading != other);
        }
        result
    })
}

/// Where records are written in sequence to a relative file, `key` is the largest number allowed.
pub(crate) fn write(state: &mut State, handle: i64, record: &[u8], key: i64) -> i64 {
    operate(state, handle, |connector, files, Statement { phrases, .. }| {
        let other_mode = if connector.description.sequential_access { Mode::Extend } else { Mode::InputOutput };
        let fits = connector.check_length(record);
        let connection = connector.get_connection([Mode::Output, other_mode], status::NOT_FOR_OUTPUT)?;
        fits?;
        connection.execute(files, Verb::Write, phrases, |store, context| store.write(context, record, key))
    })
}

pub(crate) fn rewrite(state: &mut State, handle: i64, record: &[u8], key: i64) -> i64 {
    operate(state, handle, |connector, files, statement| {
        let fits = connector.check_length(record);
        let connection = connector.get_connection_for_update(statement)?;
        fits?;
        connection.execute(files, Verb::Rewrite, statement.phrases, |store, context| {
            Ok((store.rewrite(context, record, key)?, 0))
        })
    })
}

pub(crate) fn delete(state: &mut State, handle: i64, record: &[u8], key: i64) -> i64 {
    operate(state, handle, |connector, files, statement| {
        connector.get_connection_for_update(statement)?.execute(
            files,
            Verb::Delete,
            statement.phrases,
            |store, context| store.delete(context, record, key).map(|()| (status::SUCCESS, 0)),
        )
    })
}

pub(crate) fn start(state: &mut State, handle: i64, record: &[u8], relation: i64, key: i64, size: i64) -> i64 {
    operate(state, handle, |connector, files, Statement { phrases, .. }| {
        let connection = connector.get_connection([Mode::Input, Mode::InputOutput], status::NOT_FOR_INPUT)?;
        let result = connection.execute(files, Verb::Start, phrases, |store, context| {
            store
                .start(context, record, Relation::from_code(relation), key, size as usize)
                .map(|()| (status::SUCCESS, 0))
        });
        connector.exhausted = [result.is_err(); 2];
        result
    })
}

pub(crate) fn unlock(state: &mut State, handle: i64) -> i64 {
    operate(state, handle, |connector, files, _| {
        connector.connection.iter_mut().for_each(|connection| connection.unlock(files));
        Ok((status::SUCCESS, 0))
    })
}

fn get_store(state: &mut State, handle: i64) -> Option<&mut Box<dyn Store>> {
    Some(&mut get_connector(state, handle)?.connection.as_mut()?.store)
}

/// Gives an open file the size of its next page.
pub(crate) fn set_linage(state: &mut State, handle: i64, lines: i64, footing: i64, top: i64, bottom: i64) {
    get_store(state, handle).into_iter().for_each(|store| store.set_linage(Linage { lines, footing, top, bottom }));
}

pub(crate) fn get_position(state: &mut State, handle: i64) -> i64 {
    get_store(state, handle).map_or(0, |store| store.get_position())
}

/// The mode in which the file is open, or in which OPEN has just failed.
pub(crate) fn get_mode(state: &mut State, handle: i64) -> i64 {
    let Some(connector) = get_connector(state, handle) else { return Mode::Closed as i64 };
    let Connector { connection, mode, .. } = connector;
    (if connection.is_some() { *mode } else { std::mem::replace(mode, Mode::Closed) }) as i64
}

/// Writes the message for the last failure on a file, which the program did not handle.
pub(crate) fn report(state: &mut State, template: &[u8], line: i64, handle: i64) {
    let described =
        get_connector(state, handle).and_then(|connector| Some(connector.describe(connector.failure.as_ref()?)));
    process::report_failure(state, template, &[line.to_string(), described.unwrap_or_default()]);
}
