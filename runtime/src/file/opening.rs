//! OPEN: finds or creates the file, claims it, and checks that it is of the connector's organisation.

use std::fs::{File, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::buffer::Buffer;
use super::connection::Connection;
use super::descriptor::Descriptor;
use super::indexed::{self, Database};
use super::open_file::{Content, Disk, Identity, OpenFile, OpenFiles, get_directory};
use super::sharing::Claim;
use super::status::{self, Result, require};
use super::stream::{self, Stream};
use super::{Description, Mode, OpenOptions, Organization, Recovery, Sharing, Store, relative, sequential};
use crate::signals;

#[derive(Clone, Copy)]
pub(super) struct OpenRequest<'a> {
    pub connector: usize,
    pub path: &'a Path,
    pub mode: Mode,
    pub description: &'a Description,
    pub options: OpenOptions,
    /// For OUTPUT to an indexed file: it keeps its records until the first commit.
    pub replaces_atomically: bool,
}

impl OpenRequest<'_> {
    fn is_sequential(&self) -> bool {
        matches!(self.description.organization, Organization::Sequential | Organization::LineSequential)
    }

    fn only_appends(&self) -> bool {
        self.is_sequential() && matches!(self.mode, Mode::Output | Mode::Extend)
    }

    fn get_claim(&self) -> Claim {
        // Appended records can be rolled back only if no other process has appended after them.
        let undoes_appends = self.only_appends() && self.options.recovery == Recovery::All;
        let is_limited = undoes_appends && self.options.sharing == Sharing::AllOther;
        Claim::new(self.mode, if is_limited { Sharing::ReadOnly } else { self.options.sharing })
    }
}

/// Also returns whether the file was an OPTIONAL one that did not exist.
pub(super) fn open(files: &mut OpenFiles, request: OpenRequest) -> Result<(Connection, bool)> {
    let OpenRequest { connector, path, mode, description, .. } = request;
    let standard = stream::find_standard_descriptor(path, request.only_appends()).filter(|_| request.is_sequential());
    let metadata = match path.metadata() {
        _ if standard.is_some() => None,
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        metadata => Some(metadata?),
    };
    let is_absent = standard.is_none() && metadata.is_none() && mode != Mode::Output;
    require(!is_absent || description.optional, status::MISSING)?;
    if is_absent && mode == Mode::Input {
        return Ok((Connection::to_absent_file(connector), true));
    }
    require(!metadata.as_ref().is_some_and(Metadata::is_dir), status::DENIED.because("it is a directory"))?;
    // Such a name may lead to a regular file, as /dev/fd/3 can, that must be neither emptied nor locked.
    let is_device = path.starts_with("/dev") && !path.starts_with("/dev/shm");
    let is_stream = metadata.as_ref().is_some_and(|metadata| is_device || !metadata.is_file());
    let (index, newer) = match (standard, &metadata) {
        (Some(descriptor), _) => {
            (find_stream(files, Identity::Standard(descriptor), path, || Ok(Stream::open_standard(descriptor)))?, None)
        }
        (_, Some(metadata)) if is_stream && request.is_sequential() => (open_stream(files, &request, metadata)?, None),
        _ => open_disk_file(files, &request, metadata.is_none()).map_err(|failure| match failure {
            status::MISSING => status::PERMANENT_ERROR.because("its directory does not exist"),
            other => other,
        })?,
    };
    let can_roll_back = files.can_roll_back;
    let file = files.get(index);
    let had_writer = file.get_claim().writes;
    let store = file.reattach(can_roll_back).and_then(|()| file.add_claim(connector, request.get_claim(), newer));
    let store = store.and_then(|()| file.synchronize(mode != Mode::Input, |file| open_store(file, &request)));
    if store.is_ok() && mode != Mode::Input && (!had_writer || mode == Mode::Output) {
        file.recovery = request.options.recovery;
        file.start_transaction(can_roll_back);
    }
    let store = store.inspect_err(|_| files.detach(index, connector))?;
    Ok((Connection::new(connector, index, store, request.get_claim(), request.options.lock_mode), is_absent))
}

fn find_stream(
    files: &mut OpenFiles,
    identity: Identity,
    path: &Path,
    open: impl FnOnce() -> std::io::Result<Stream>,
) -> Result<usize> {
    match files.find(identity) {
        Some(index) => Ok(index),
        None => Ok(files.insert(OpenFile::new(identity, path.to_owned(), Box::new(open()?), None))),
    }
}

fn open_stream(files: &mut OpenFiles, request: &OpenRequest, metadata: &Metadata) -> Result<usize> {
    let is_output = request.only_appends();
    let identity = Identity::Stream { device: metadata.dev(), inode: metadata.ino(), is_output };
    find_stream(files, identity, request.path, || {
        // Opening a FIFO waits for its other end.
        Stream::open(
            signals::block_on(|| File::options().read(!is_output).append(is_output).open(request.path))?,
            is_output,
        )
    })
}

/// Also returns the new descriptor if the file was already open.
fn open_disk_file(files: &mut OpenFiles, request: &OpenRequest, is_new: bool) -> Result<(usize, Option<Descriptor>)> {
    let (path, writes) = (std::path::absolute(request.path)?, request.mode != Mode::Input);
    let is_indexed = request.description.organization == Organization::Indexed;
    if is_new && is_indexed {
        indexed::create_empty_file(&path)?;
    }
    let mut options = File::options();
    options.write(writes).create(writes).truncate(false).append(request.only_appends());
    let file = match options.clone().read(true).open(&path) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied && request.only_appends() => options.open(&path),
        file => file,
    }?;
    let (metadata, descriptor) = (file.metadata()?, Descriptor::new(file, request.only_appends()));
    require(metadata.is_file() || !is_indexed, status::DENIED.because("an indexed file must be a regular file"))?;
    let identity = Identity::of_disk_file(&metadata);
    if let Some(index) = files.find(identity) {
        return Ok((index, Some(descriptor)));
    }
    let mut disk = Disk::new(descriptor, metadata.is_file(), writes);
    disk.is_new = is_new;
    let content: Box<dyn Content> = match is_indexed {
        true => Box::new(Database::new(disk.descriptor.clone(), get_directory(&path))),
        false => Box::new(Buffer::new(disk.descriptor.clone())),
    };
    Ok((files.insert(OpenFile::new(identity, path, content, Some(disk))), None))
}

fn open_store(file: &mut OpenFile, request: &OpenRequest) -> Result<Box<dyn Store>> {
    let OpenRequest { mode, description, .. } = *request;
    let (is_indexed, is_only_connector) =
        (description.organization == Organization::Indexed, file.count_connectors() == 1);
    if is_indexed != file.content.get::<Database>().is_some()
        || is_indexed && mode == Mode::Output && !is_only_connector
    {
        let conflict = status::CONFLICT.because("it is open with another organisation");
        return Err(if mode == Mode::Output { status::SHARING_CONFLICT } else { conflict });
    }
    if is_indexed {
        return indexed::open(file, request);
    }
    if let Some(buffer) = file.content.get::<Buffer>() {
        if is_only_connector {
            // Until the claim, another process could still write.
            buffer.read_length()?;
        }
        if mode == Mode::Output {
            buffer.truncate(0)?;
        }
        let is_indexed = buffer.read_prefix().is_ok_and(|prefix| prefix.starts_with(indexed::MAGIC));
        require(!is_indexed, status::CONFLICT.because("it is an indexed file"))?;
    }
    match description.organization {
        Organization::Relative => relative::open(file.content.expect(), mode, description),
        _ => sequential::open(&mut *file.content, mode, description),
    }
}
