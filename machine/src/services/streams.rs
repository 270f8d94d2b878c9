//! Opening and closing streams.
//!
//! A guest's `FILE` has glibc's layout but is only a ticket: its `_fileno` field numbers one of the host's streams.
//! Its buffer pointers stay null, so the macros in glibc's headers always call a function.

use super::Handler;
use crate::Process;
use crate::fault::Served;
use std::ffi::c_char;

const FILE_SIZE: usize = 216;
const TICKET_OFFSET: usize = 112;

unsafe extern "C" {
    static stdin: *mut libc::FILE;
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

/// By ticket; null once closed.
pub struct Streams(Vec<*mut libc::FILE>);

impl Default for Streams {
    fn default() -> Self {
        // SAFETY: the C library sets these before `main`, and we never assign them.
        Self(unsafe { vec![stdin, stdout, stderr] })
    }
}

#[derive(Clone, Copy)]
pub struct Stream {
    guest: u64,
    ticket: usize,
    pub host: *mut libc::FILE,
}

pub const SERVICES: &[(&str, Handler)] = &[
    ("fopen", fopen),
    ("fopen64", fopen),
    ("freopen", freopen),
    ("freopen64", freopen),
    ("tmpfile", tmpfile),
    ("tmpfile64", tmpfile),
    ("fdopen", |process| {
        let [descriptor, mode] = process.arguments();
        let (descriptor, mode) = (process.descriptor(descriptor), process.c_string(mode)?);
        // SAFETY: the mode is a C string.
        process.open_stream(|| unsafe { libc::fdopen(descriptor, mode) })
    }),
    ("fclose", |process| process.close_stream(process.arguments::<1>()[0])),
    ("fflush", |process| {
        let [guest] = process.arguments();
        let host = if guest == 0 { std::ptr::null_mut() } else { process.stream(guest)?.host };
        // SAFETY: an open stream, or null for all of them.
        process.on_host(|| unsafe { libc::fflush(host) } as u64)
    }),
    ("setvbuf", |process| {
        let [guest, _, mode, size] = process.arguments();
        let host = process.stream(guest)?.host;
        // SAFETY: an open stream. The guest's buffer is not used, as C17 7.21.5.6 allows.
        process.on_host(|| unsafe { libc::setvbuf(host, std::ptr::null_mut(), mode as i32, size as usize) } as u64)
    }),
];

fn fopen(process: &mut Process) -> Served<u64> {
    let [path, mode] = process.arguments();
    let (path, mode) = (process.c_string(path)?, process.c_string(mode)?);
    // SAFETY: both are C strings.
    process.open_stream(|| unsafe { libc::fopen(path, mode) })
}

fn tmpfile(process: &mut Process) -> Served<u64> {
    // SAFETY: takes no arguments.
    process.open_stream(|| unsafe { libc::tmpfile() })
}

fn freopen(process: &mut Process) -> Served<u64> {
    let [path, mode, guest] = process.arguments();
    let path = if path == 0 { std::ptr::null() } else { process.c_string(path)? };
    let (mode, stream) = (process.c_string(mode)?, process.stream(guest)?);
    // SAFETY: C strings, the first of which may be null, and an open stream.
    let reopened = process.on_host(|| unsafe { libc::freopen(path, mode, stream.host) })?;
    if reopened.is_null() {
        process.services.streams.0[stream.ticket] = reopened;
    } else if process.is_usable(reopened) {
        return Ok(guest);
    } else {
        process.close_stream(guest)?;
        process.set_errno(libc::EACCES)?;
    }
    Ok(0)
}

impl Process {
    /// Makes what the program prints appear at once, for someone who is stepping through it.
    pub fn unbuffer_output(&self) {
        // SAFETY: standard output is never freed.
        unsafe { libc::setvbuf(stdout, std::ptr::null_mut(), libc::_IONBF, 0) };
    }

    pub(super) fn stream(&self, guest: u64) -> Served<Stream> {
        let flags = self.memory.read_u32(guest);
        let ticket = flags.and_then(|_| self.memory.read_u32(guest + TICKET_OFFSET as u64))? as usize;
        // Tickets count from 1, so that zeroed memory is not mistaken for standard input.
        match self.services.streams.0.get(ticket.wrapping_sub(1)) {
            Some(&host) if !host.is_null() => Ok(Stream { guest, ticket: ticket - 1, host }),
            _ => Err(format!("address {guest:#x} is not an open stream").into()),
        }
    }

    /// Keeps the end-of-file and error flags where `feof_unlocked` looks for them.
    pub(super) fn mirror_flags(&mut self, stream: Stream) -> Served {
        // SAFETY: the stream is open, and glibc's headers fix its flags as its first field.
        let flags = unsafe { stream.host.cast::<u32>().read() };
        Ok(self.memory.write(stream.guest, &flags.to_le_bytes())?)
    }

    pub(super) fn standard_output(&self) -> Served<*mut libc::FILE> {
        Ok(Some(self.services.streams.0[1])
            .filter(|host| !host.is_null())
            .ok_or("standard output is closed".to_owned())?)
    }

    fn c_string(&self, address: u64) -> Served<*const c_char> {
        Ok(self.memory.terminated(address, 1)?.cast())
    }

    fn is_usable(&self, host: *mut libc::FILE) -> bool {
        // SAFETY: the stream is open.
        self.may_use(unsafe { libc::fileno(host) })
    }

    fn open_stream(&mut self, open: impl FnOnce() -> *mut libc::FILE) -> Served<u64> {
        let host = self.on_host(open)?;
        if host.is_null() {
            return Ok(0);
        }
        let table = &mut self.services.streams.0;
        let ticket = (3..table.len()).find(|&ticket| table[ticket].is_null()).unwrap_or(table.len());
        table.resize(table.len().max(ticket + 1), host);
        table[ticket] = host;
        let mut file = [0; FILE_SIZE];
        file[TICKET_OFFSET..][..4].copy_from_slice(&(ticket as u32 + 1).to_le_bytes());
        let guest = self.allocate_pinned(&file)?;
        if self.is_usable(host) {
            return Ok(guest);
        }
        self.close_stream(guest)?;
        self.set_errno(libc::EACCES).map(|()| 0)
    }

    fn close_stream(&mut self, guest: u64) -> Served<u64> {
        let Stream { ticket, host, .. } = self.stream(guest)?;
        // The standard streams are never freed, and may be used again, to no effect, as on the other engines.
        if ticket >= 3 {
            self.services.streams.0[ticket] = std::ptr::null_mut();
            self.memory.write(guest + TICKET_OFFSET as u64, &[0; 4])?;
            self.release(guest)?;
        }
        // SAFETY: the stream is open, and unless it is a standard one the guest can no longer name it.
        self.on_host(|| unsafe { libc::fclose(host) } as u64)
    }
}
