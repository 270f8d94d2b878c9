//! File statuses.

use std::io::{self, ErrorKind};

pub const SUCCESS: u8 = 0;
pub const DUPLICATE_FOLLOWS: u8 = 2;
pub const WRONG_LENGTH: u8 = 4;
pub const OPTIONAL_ABSENT: u8 = 5;
pub const LINE_CONTINUES: u8 = 6;
pub const NOT_A_REEL: u8 = 7;
pub const CONTROL_CHARACTER_READ: u8 = 9;

macro_rules! failures {
    ($($name:ident = $code:literal $text:literal,)*) => {
        $(pub const $name: Failure = Failure { status: $code, kind: Kind::$name, detail: None };)*

        #[expect(non_camel_case_types, clippy::upper_case_acronyms)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        enum Kind { $($name,)* }

        fn describe(kind: Kind) -> &'static str {
            match kind {
                $(Kind::$name => $text,)*
            }
        }
    };
}

failures! {
    END_OF_FILE = 10 "end of file",
    KEY_TOO_LARGE = 14 "the record number does not fit the RELATIVE KEY",
    OUT_OF_SEQUENCE = 21 "the key is out of sequence",
    DUPLICATE_KEY = 22 "a record with this key exists",
    NOT_FOUND = 23 "no record has this key",
    KEY_OUT_OF_BOUNDS = 24 "the key is out of bounds",
    PERMANENT_ERROR = 30 "input or output failed",
    BAD_NAME = 31 "the file's name is not valid",
    NO_SPACE = 34 "there is no space for the file",
    MISSING = 35 "the file does not exist",
    DENIED = 37 "the file cannot be opened in this mode",
    CLOSED_WITH_LOCK = 38 "the file was closed WITH LOCK",
    CONFLICT = 39 "the file does not match its description",
    ALREADY_OPEN = 41 "the file is already open",
    NOT_OPEN = 42 "the file is not open",
    NO_READ = 43 "no successful READ came just before",
    BAD_LENGTH = 44 "the record's length is not allowed",
    NO_NEXT_RECORD = 46 "there is no next record after the last READ or START failed",
    NOT_FOR_INPUT = 47 "the file is not open for input",
    NOT_FOR_OUTPUT = 48 "the file is not open for output",
    NOT_FOR_UPDATE = 49 "the file is not open for I-O",
    RECORD_LOCKED = 51 "another process has locked the record",
    LOCALLY_LOCKED = 51 "another file of this run has locked the record",
    DEADLOCK = 52 "another file of this run has locked the record, so waiting for it would never end",
    TOO_MANY_LOCKS = 54 "the file has 10,000 locked records, which is the limit",
    BAD_LINAGE = 57 "the LINAGE values are not valid",
    SHARING_CONFLICT = 61 "the file is open elsewhere in a way that excludes this use",
    CONTROL_CHARACTER = 71 "a line sequential record holds a control character",
    NO_UNDO = 91 "the file was opened before the program with the ROLLBACK statement was loaded",
}

/// A status of 10 or more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub status: u8,
    kind: Kind,
    detail: Option<Box<str>>,
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn because(self, detail: impl ToString) -> Self {
        Self { detail: Some(detail.to_string().into()), ..self }
    }

    pub fn get_reason(&self) -> &str {
        self.detail.as_deref().unwrap_or(describe(self.kind))
    }

    /// The statement did nothing, and may succeed later.
    pub fn is_lock_conflict(&self) -> bool {
        (51..=54).contains(&self.status)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} (status {:02})", self.get_reason(), self.status)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let failure = match error.kind() {
            ErrorKind::NotFound => return MISSING,
            ErrorKind::PermissionDenied | ErrorKind::IsADirectory | ErrorKind::ReadOnlyFilesystem => DENIED,
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => NO_SPACE,
            _ => PERMANENT_ERROR,
        };
        failure.because(error.to_string().split(" (os error").next().unwrap_or_default())
    }
}

pub fn require(condition: bool, failure: Failure) -> Result<()> {
    condition.ok_or(failure)
}
