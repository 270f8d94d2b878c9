//! Moves the records of an indexed file to a sequential one and back, outside any program.

use std::path::Path;

use super::connection::{Connection, Verb};
use super::open_file::OpenFiles;
use super::opening::{self, OpenRequest};
use super::status::{self, Failure, Result};
use super::{Description, Mode, OpenOptions, Organization, Phrases, Reading, Record, indexed};

/// A file that is open in a run of its own. Dropping it discards what has not been written.
struct Transfer {
    files: OpenFiles,
    connection: Connection,
}

impl Transfer {
    fn open(path: &Path, mode: Mode, description: &Description) -> Result<Self> {
        let (mut files, options) = (OpenFiles::default(), OpenOptions::default());
        let request =
            OpenRequest { connector: 1, path, mode, description, options, replaces_atomically: path.exists() };
        opening::open(&mut files, request).map(|(connection, _)| Self { files, connection })
    }

    /// `None` at the end of the file.
    fn read(&mut self, out: &mut [u8]) -> Result<Option<Record>> {
        let Self { files, connection } = self;
        match connection
            .execute(files, Verb::Read, Phrases::default(), |store, context| store.read(context, out, Reading::Next, 0))
        {
            Err(status::END_OF_FILE) => Ok(None),
            record => record.map(Some),
        }
    }

    fn write(&mut self, record: &[u8]) -> Result<Record> {
        let Self { files, connection } = self;
        connection.execute(files, Verb::Write, Phrases::default(), |store, context| store.write(context, record, 0))
    }

    fn close(mut self) -> Result<()> {
        self.connection.close(&mut self.files, false)
    }
}

fn prefix_path(path: &Path) -> impl Fn(Failure) -> String {
    move |failure| format!("{}: {failure}", path.display())
}

fn describe_flat_file(description: &Description, has_lines: bool) -> Description {
    let organization = if has_lines { Organization::LineSequential } else { Organization::Sequential };
    Description { organization, keys: Vec::new(), ebcdic: false, optional: false, ..description.clone() }
}

/// The record lengths and keys that an indexed file was made with.
pub fn describe(path: &Path) -> std::result::Result<Description, String> {
    indexed::describe_file(path).map_err(prefix_path(path))
}

/// Writes the records in the order of the prime key, and returns how many there were.
pub fn unload(indexed: &Path, output: &Path, has_lines: bool) -> std::result::Result<u64, String> {
    let description = Description { optional: false, ..describe(indexed)? };
    let mut source = Transfer::open(indexed, Mode::Input, &description).map_err(prefix_path(indexed))?;
    let target = Transfer::open(output, Mode::Output, &describe_flat_file(&description, has_lines));
    let (mut target, mut record, mut count) =
        (target.map_err(prefix_path(output))?, vec![0; description.max_length], 0);
    while let Some((_, length)) = source.read(&mut record).map_err(prefix_path(indexed))? {
        target.write(&record[..length]).map_err(prefix_path(output))?;
        count += 1;
    }
    target.close().map(|()| count).map_err(prefix_path(output))
}

/// Makes an indexed file, and returns its number of records. If any is refused, what was at `indexed` stays.
pub fn load(
    input: &Path,
    indexed: &Path,
    description: &Description,
    has_lines: bool,
) -> std::result::Result<u64, String> {
    let source = Transfer::open(input, Mode::Input, &describe_flat_file(description, has_lines));
    let (mut source, is_new) = (source.map_err(prefix_path(input))?, indexed.symlink_metadata().is_err());
    let target =
        Transfer::open(indexed, Mode::Output, &Description { sequential_access: false, ..description.clone() });
    let (mut target, mut record, mut count) =
        (target.map_err(prefix_path(indexed))?, vec![0; description.max_length], 0);
    let mut copy_records = || {
        while let Some((status, length)) = source.read(&mut record).map_err(prefix_path(input))? {
            count += 1;
            let length = if has_lines { length.max(description.min_length) } else { length };
            let is_whole = status::require(status == status::SUCCESS, status::BAD_LENGTH);
            is_whole.and_then(|()| target.write(&record[..length])).map_err(|failure| {
                let reason = format!("record {count} of {}: {}", input.display(), failure.get_reason());
                prefix_path(indexed)(failure.because(reason))
            })?;
        }
        Ok(count)
    };
    let result = copy_records().and_then(|count| target.close().map(|()| count).map_err(prefix_path(indexed)));
    if result.is_err() && is_new {
        _ = std::fs::remove_file(indexed);
    }
    result
}
