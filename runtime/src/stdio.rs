//! The C library's standard streams. DISPLAY, ACCEPT, COBOL files assigned to them and C code all use these buffers,
//! so their input and output stay in order.

use std::ffi::{c_char, c_int};
use std::sync::atomic::{AtomicI32, Ordering};

use crate::signals;

/// The start of glibc's `struct _IO_FILE`, which <bits/types/struct_FILE.h> makes part of its ABI.
#[repr(C)]
pub(crate) struct FileLayout {
    _flags: c_int,
    pub read_pointer: *mut c_char,
    pub read_end: *mut c_char,
    _unused: [usize; 4],
    pub buffer_base: *mut c_char,
    _more_unused: [usize; 9],
    /// Its first word is not zero while a call holds the stream.
    lock: *const AtomicI32,
}

unsafe extern "C" {
    static stdin: *mut libc::FILE;
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

/// The stream of descriptor 0, 1 or 2.
pub(crate) fn get_stream(descriptor: c_int) -> *mut libc::FILE {
    // SAFETY: the C library sets these before `main`. They are read each time, since a program may assign them.
    unsafe {
        match descriptor {
            libc::STDIN_FILENO => std::ptr::read_volatile(&raw const stdin),
            libc::STDOUT_FILENO => std::ptr::read_volatile(&raw const stdout),
            _ => std::ptr::read_volatile(&raw const stderr),
        }
    }
}

/// A signal handler that flushed the stream then could write its buffer a second time.
pub(crate) fn is_stdout_locked() -> bool {
    // SAFETY: `stdout` is a stream, and its lock is null or lives as long as it does.
    let lock = unsafe { (*get_stream(libc::STDOUT_FILENO).cast::<FileLayout>()).lock.as_ref() };
    lock.is_some_and(|lock| lock.load(Ordering::Relaxed) != 0)
}

pub(crate) fn flush_stdout() {
    // SAFETY: `stdout` is a stream. An error stays in it, for the end of the run to report.
    unsafe { libc::fflush(get_stream(libc::STDOUT_FILENO)) };
}

/// DISPLAY, to standard output or standard error.
pub(crate) fn display(text: &[u8], descriptor: i64) {
    // SAFETY: the stream is a standard one, and the bytes are readable.
    unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), get_stream(descriptor as c_int)) };
    signals::act_on_pending_signal();
}
