//! A sequential file that is a standard stream, a pipe or a device, used through a C stream.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::os::fd::IntoRawFd;

use super::descriptor::check_result;
use super::open_file::Content;
use super::status::Result;
use crate::stdio::{self, FileLayout};
use crate::{signals, text};

const BUFFER_LENGTH: usize = 64 << 10;

unsafe extern "C" {
    fn __fpurge(stream: *mut libc::FILE);
}

pub(super) enum Stream {
    /// By its descriptor.
    Standard(c_int),
    Owned {
        stream: *mut libc::FILE,
        is_output: bool,
        _buffer: Box<[u8]>,
    },
}

// SAFETY: a C stream may be used from any thread.
unsafe impl Send for Stream {}

/// The standard descriptor that `path` names, if it can be used in that direction.
pub(super) fn find_standard_descriptor(path: &std::path::Path, is_output: bool) -> Option<c_int> {
    let descriptor = match path.to_str()? {
        "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0" => libc::STDIN_FILENO,
        "/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1" => libc::STDOUT_FILENO,
        "/dev/stderr" | "/dev/fd/2" | "/proc/self/fd/2" => libc::STDERR_FILENO,
        _ => return None,
    };
    (is_output == (descriptor != libc::STDIN_FILENO)).then_some(descriptor)
}

impl Stream {
    pub fn open_standard(descriptor: c_int) -> Self {
        let stream = stdio::get_stream(descriptor);
        // SAFETY: the stream is a standard one. Its new buffer is never freed, and it has no old one that holds input.
        unsafe {
            if descriptor == libc::STDIN_FILENO && (*stream.cast::<FileLayout>()).buffer_base.is_null() {
                let buffer = vec![0; BUFFER_LENGTH].leak();
                libc::setvbuf(stream, buffer.as_mut_ptr(), libc::_IOFBF, buffer.len());
            }
        }
        Self::Standard(descriptor)
    }

    pub fn open(file: File, is_output: bool) -> io::Result<Self> {
        let buffering = if io::IsTerminal::is_terminal(&file) { libc::_IOLBF } else { libc::_IOFBF };
        let mut buffer = vec![0; BUFFER_LENGTH].into_boxed_slice();
        // SAFETY: the descriptor is ours to give away, and the buffer outlives the stream.
        unsafe {
            let stream = libc::fdopen(file.into_raw_fd(), if is_output { c"a" } else { c"r" }.as_ptr());
            check_result(-c_int::from(stream.is_null()))?;
            libc::setvbuf(stream, buffer.as_mut_ptr().cast(), buffering, buffer.len());
            Ok(Self::Owned { stream, is_output, _buffer: buffer })
        }
    }

    fn as_ptr(&self) -> *mut libc::FILE {
        match *self {
            Self::Standard(descriptor) => stdio::get_stream(descriptor),
            Self::Owned { stream, .. } => stream,
        }
    }

    /// For the child of a `fork`: what is buffered for output is the parent's to write.
    pub fn discard_output(&mut self) {
        if let Self::Owned { stream, is_output: true, .. } = *self {
            // SAFETY: the stream is open.
            unsafe { __fpurge(stream) };
        }
    }

    /// Whatever the program has written to standard output may be on its way to the same destination.
    pub fn start_append(&self) {
        if !matches!(self, Self::Standard(libc::STDOUT_FILENO)) {
            stdio::flush_stdout();
        }
    }

    #[cold]
    fn refill(&mut self) -> io::Result<()> {
        // The other end may be waiting for a prompt or a reply.
        stdio::flush_stdout();
        let stream = self.as_ptr();
        // SAFETY: the stream is open, and the character that was just read can always be pushed back.
        unsafe {
            loop {
                match signals::block_on(|| libc::fgetc(stream)) {
                    libc::EOF if libc::feof(stream) != 0 => return Ok(()),
                    libc::EOF => {
                        let error = io::Error::last_os_error();
                        libc::clearerr(stream);
                        if error.kind() != io::ErrorKind::Interrupted {
                            return Err(error);
                        }
                    }
                    character => return check_result(libc::ungetc(character, stream)),
                }
            }
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Self::Owned { stream, .. } = *self {
            // SAFETY: the stream is open, and is not used again.
            unsafe { libc::fclose(stream) };
        }
    }
}

impl Read for Stream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = text::put(self.fill_buf()?, out);
        self.consume(count);
        Ok(count)
    }
}

/// Reads the stream's buffer in place, as the `getc_unlocked` macro does.
impl BufRead for Stream {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let layout = self.as_ptr().cast::<FileLayout>();
        // SAFETY: the stream is open, and the bytes between its two pointers stay until it is next used.
        unsafe {
            if (*layout).read_pointer >= (*layout).read_end {
                self.refill()?;
            }
            match (*layout).read_end.addr().checked_sub((*layout).read_pointer.addr()) {
                Some(length @ 1..) => Ok(std::slice::from_raw_parts((*layout).read_pointer.cast(), length)),
                _ => Ok(&[]),
            }
        }
    }

    #[inline]
    fn consume(&mut self, count: usize) {
        // SAFETY: the stream is open, and `count` is within what `fill_buf` returned.
        unsafe {
            let layout = self.as_ptr().cast::<FileLayout>();
            (*layout).read_pointer = (*layout).read_pointer.wrapping_add(count);
        }
    }
}

impl Write for Stream {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the stream is open, and the bytes are readable.
        let count = unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.as_ptr()) };
        if count == bytes.len() { Ok(count) } else { Err(io::Error::last_os_error()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        if matches!(self, Self::Standard(libc::STDIN_FILENO) | Self::Owned { is_output: false, .. }) {
            return Ok(());
        }
        // SAFETY: the stream is open.
        check_result(unsafe { libc::fflush(self.as_ptr()) })
    }
}

impl Content for Stream {
    fn publish(&mut self) -> Result<()> {
        Ok(self.flush()?)
    }

    fn salvage(&mut self, _: bool) -> io::Result<()> {
        // Nothing is lost to a reader that has gone.
        self.flush().or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
    }
}
