//! The COBOL runtime's entry points, as supervisor services.

use crate::fault::Served;
use crate::memory::Access;
use crate::{Cause, Fault, Process};
use mycc_runtime::{Entry, MAX_WORDS, Parameter};
use std::cell::Cell;
use std::io::Write;

thread_local! {
    /// The process whose call the runtime is serving, and the entry's name.
    static CALLER: Cell<Option<(*const Process, &'static str)>> = const { Cell::new(None) };
}

/// Readies the runtime for its first call.
///
/// It trusts the descriptions of items that the compiler gives it, and its bounds checks panic on nonsense. A guest can
/// send nonsense, so such a panic is the guest's fault. It cannot unwind, and is reported on the spot.
pub fn start(arguments: Vec<Vec<u8>>) {
    mycc_runtime::set_arguments(arguments);
    let previous = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let Some((process, entry)) = CALLER.get() else { return previous(panic) };
        let cause =
            Cause::Refused(format!("`{entry}` cannot use its arguments ({})", panic.payload_as_str().unwrap_or("")));
        // SAFETY: the process is in `call_runtime`, which does not touch it until the entry returns.
        let fault = Fault { cause, in_supervisor_call: true, frames: unsafe { &*process }.backtrace() };
        _ = writeln!(std::io::stderr(), "error: {fault}");
        // SAFETY: takes only an integer.
        unsafe { libc::_exit(128 + fault.cause.signal()) }
    }));
}

impl Process {
    pub(super) fn call_runtime(&mut self, entry: &Entry) -> Served<u64> {
        let mut words = self.arguments::<MAX_WORDS>();
        let mut index = 0;
        for &parameter in entry.parameters {
            if parameter != Parameter::Integer {
                // The runtime takes a negative length for 0.
                let (address, length) = (words[index], (words[index + 1] as i64).max(0) as u64);
                let access = if parameter == Parameter::Write { Access::WRITE } else { Access::READ };
                words[index] = self.checked_buffer(address, length, access)?;
                index += 1;
            }
            index += 1;
        }
        let [a, b, c, d, e, f] = words.map(|word| word as i64);
        CALLER.set(Some((self, entry.name)));
        // SAFETY: each buffer is now a host address, valid for its length. Entries accept buffers that overlap.
        let result = unsafe { (entry.native)(a, b, c, d, e, f) };
        CALLER.set(None);
        Ok(result as u64)
    }
}
