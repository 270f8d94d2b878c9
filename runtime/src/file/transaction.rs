//! What acts on all of a run's files at once: COMMIT, ROLLBACK and the end of the run.

use std::path::Path;

use super::buffer::Buffer;
use super::open_file::{Identity, OpenFile};
use super::status::Result;
use super::{Files, Recovery};
use crate::{State, process};

/// Returns whether `action` succeeded for each file that this process has open for writing. Its failures have no FILE
/// STATUS item to go to.
fn for_each_writable(files: &mut Files, verb: &str, action: impl Fn(&mut OpenFile) -> Result<()>) -> bool {
    let mut has_succeeded = true;
    for file in files.open.iter_mut().filter(|file| !file.is_inherited && file.get_claim().writes) {
        if let Err(failure) = action(file) {
            process::write_error(
                format!("error: cannot {verb} file \"{}\": {failure}\n", file.path.display()).as_bytes(),
            );
            has_succeeded = false;
        }
    }
    has_succeeded
}

fn end_transaction(file: &mut OpenFile, can_roll_back: bool) {
    file.disk.iter_mut().for_each(|disk| disk.locks.release_all(&disk.descriptor));
    file.start_transaction(can_roll_back);
}

pub(crate) fn commit(state: &mut State) -> bool {
    let can_roll_back = state.files.open.can_roll_back;
    for_each_writable(&mut state.files, "write", |file| {
        file.synchronize(true, |file| file.content.commit())?;
        end_transaction(file, can_roll_back);
        file.sync_directory()
    })
}

/// Called before any statement of a program that has a ROLLBACK. Other runs record nothing.
pub(crate) fn enable_rollback(state: &mut State) {
    state.files.open.can_roll_back = true;
}

pub(crate) fn roll_back(state: &mut State) -> bool {
    for_each_writable(&mut state.files, "roll back", |file| {
        if file.recovery != Recovery::None {
            file.synchronize(true, |file| file.content.roll_back())?;
        }
        end_transaction(file, true);
        Ok(())
    })
}

/// Makes every change visible to the process that may take this one's place.
pub(crate) fn publish(files: &mut Files) {
    for_each_writable(files, "write", |file| if file.is_concurrent { Ok(()) } else { file.content.publish() });
}

/// Lets a library routine see what this process has written to a sequential or relative file. Returns whether the file
/// is open.
pub(crate) fn flush_path(state: &mut State, path: &Path) -> std::io::Result<bool> {
    let files = &mut state.files.open;
    let index = path.metadata().ok().and_then(|metadata| files.find(Identity::of_disk_file(&metadata)));
    let Some(file) = index.map(|index| files.get(index)) else { return Ok(false) };
    if let Some(buffer) = file.content.get::<Buffer>().filter(|_| !file.is_inherited && !file.is_concurrent) {
        buffer.flush()?;
    }
    Ok(true)
}

/// Closes what is still open at the end of the run, and returns whether all of it was written.
pub(crate) fn finish(state: &mut State) -> bool {
    let Files { connectors, open, has_failed } = &mut state.files;
    let mut has_succeeded = true;
    for connector in connectors {
        if let Err(failure) = connector.close(open, *has_failed) {
            process::write_error(format!("error: cannot write file {}\n", connector.describe(&failure)).as_bytes());
            has_succeeded = false;
        }
    }
    has_succeeded
}

/// For a signal handler: saves the disk files, or else the streams.
pub(crate) fn salvage(files: &mut Files, saves_streams: bool) {
    files.open.iter_mut().filter(|file| file.disk.is_none() == saves_streams).for_each(OpenFile::salvage);
}

/// For the child of a `fork`.
pub(crate) fn disown(files: &mut Files) {
    files.open.iter_mut().for_each(OpenFile::disown);
}
