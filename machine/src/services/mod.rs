//! Supervisor services: the calls that the machine's C library and the COBOL runtime make beyond Linux's.
//!
//! Streams, the heap, mathematics and number formatting are kept by the supervisor and done by the host's own
//! library, so every engine prints the same digits. A service is called like the C function of its name, through a
//! stub; `errno` is the word below the thread pointer.

mod arithmetic;
mod catalogue;
mod control;
mod foreign;
mod format;
mod memory;
mod runtime;
mod streams;
mod stubs;

pub use stubs::stub_objects;

use crate::Process;
use crate::fault::Served;
use crate::isa::Register;
use crate::supervisor::Direction;
use mycc_linker::encode::service_number;
use mycc_runtime::{ENTRIES, Entry};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use std::sync::LazyLock;

/// Reads its arguments from the registers, and returns the value for `a0`.
type Handler = fn(&mut Process) -> Served<u64>;

#[derive(Clone)]
enum Service {
    Own(Handler),
    Host(Rc<foreign::Function>),
    Runtime(&'static Entry),
}

/// The services written here, by the library member that holds their stubs.
const OWN: [(&str, &[(&str, Handler)]); 6] = [
    ("control", control::SERVICES),
    ("heap", memory::HEAP_SERVICES),
    ("string", memory::STRING_SERVICES),
    ("stream", streams::SERVICES),
    ("format", format::SERVICES),
    ("arithmetic", arithmetic::SERVICES),
];

/// Bits in the first field of glibc's `FILE`.
const END_OF_FILE_FLAG: usize = 0x10;
const PUSHED_BACK_FLAG: usize = 0x100;
const LINE_BUFFERED_FLAG: usize = 0x200;

/// The number of each service that reads bytes from a stream, and the index of that argument.
static INPUT_SERVICES: LazyLock<[(u64, usize); 5]> = LazyLock::new(|| {
    [("fgetc", 0), ("getc", 0), ("fgets", 2), ("fread", 3), ("__mycc_vfscanf", 0)]
        .map(|(name, index)| (service_number(name).into(), index))
});

#[derive(Default)]
pub struct Services {
    /// Those called so far, by number.
    known: FxHashMap<u64, Service>,
    streams: streams::Streams,
    /// The guest's copies of text that the host's library owns.
    copies: FxHashMap<Vec<u8>, u64>,
    /// Functions to call at exit, last first, with their arguments.
    pub exit_handlers: Vec<(u64, u64)>,
    /// `argv`, until the runtime is first called and takes it.
    arguments: Option<Vec<Vec<u8>>>,
    library_error: Option<String>,
}

impl Services {
    pub fn new(arguments: Vec<Vec<u8>>) -> Self {
        Self { arguments: Some(arguments), ..Self::default() }
    }

    /// Closes the runtime's files, and says whether all that they held was written.
    pub fn close_runtime(&mut self, has_failed: bool) -> bool {
        if has_failed {
            mycc_runtime::mark_failed();
        }
        let finish = mycc_runtime::entry("mycc_finish").filter(|_| self.arguments.is_none());
        // SAFETY: it takes no arguments.
        finish.is_none_or(|finish| unsafe { (finish.native)(0, 0, 0, 0, 0, 0) } != 0)
    }

    #[cold]
    fn learn(&mut self, number: u64) -> Result<Service, String> {
        let is_wanted = |name: &str| u64::from(service_number(name)) == number;
        let service =
            if let Some(&(_, handler)) = OWN.iter().flat_map(|(_, list)| *list).find(|(name, _)| is_wanted(name)) {
                Service::Own(handler)
            } else if let Some(entry) = ENTRIES.iter().find(|entry| is_wanted(entry.name)) {
                self.arguments.take().into_iter().for_each(runtime::start);
                Service::Runtime(entry)
            } else {
                let function = catalogue::find(is_wanted, foreign::Function::new);
                Service::Host(Rc::new(function.ok_or_else(|| format!("supervisor call {number:#x} does not exist"))??))
            };
        self.known.insert(number, service.clone());
        Ok(service)
    }
}

impl Process {
    #[inline]
    pub(crate) fn call_service(&mut self, number: u64) -> Served {
        if self.must_poll() && self.must_wait_for_input(number) {
            self.retry_later();
            return Ok(());
        }
        self.set_register(Register::A7, self.register(Register::T0));
        let service = match self.services.known.get(&number) {
            Some(service) => service.clone(),
            None => self.services.learn(number)?,
        };
        let result = match service {
            Service::Own(handler) => handler(self)?,
            Service::Host(function) => self.call_host(&function)?,
            Service::Runtime(entry) => self.call_runtime(entry)?,
        };
        self.set_register(Register::A0, result);
        Ok(())
    }

    /// Whether service `number` reads a stream that has nothing buffered, and must be retried when input has arrived.
    fn must_wait_for_input(&self, number: u64) -> bool {
        let index = INPUT_SERVICES.iter().find(|&&(input_number, _)| input_number == number);
        index.and_then(|&(_, index)| self.stream(self.arguments::<4>()[index]).ok()).is_some_and(|stream| {
            // SAFETY: the stream is open, and glibc's headers fix its first fields.
            let ([flags, read_pointer, read_end], descriptor) =
                unsafe { (stream.host.cast::<[usize; 3]>().read(), libc::fileno(stream.host)) };
            if flags & (END_OF_FILE_FLAG | PUSHED_BACK_FLAG) != 0 || read_pointer < read_end {
                return false;
            }
            // SAFETY: standard output is open. glibc too writes out a prompt before it waits for input.
            unsafe {
                if let Ok(output) = self.standard_output()
                    && output.cast::<usize>().read() & LINE_BUFFERED_FLAG != 0
                {
                    libc::fflush(output);
                }
            }
            self.must_retry(descriptor, Direction::Read)
        })
    }

    fn set_errno(&mut self, errno: i32) -> Served {
        Ok(self.memory.write(self.register(Register::TP).wrapping_sub(4), &errno.to_le_bytes())?)
    }

    /// Runs host library code with the guest's `errno` and rounding mode.
    #[inline]
    fn on_host<T>(&mut self, work: impl FnOnce() -> T) -> Served<T> {
        unsafe extern "C" {
            safe fn fesetround(mode: i32) -> i32;
        }
        let errno = self.memory.read_u32(self.register(Register::TP).wrapping_sub(4))? as i32;
        let mode = [0, 0xc00, 0x400, 0x800].get(usize::from(self.cpu.registers().rounding)).copied().unwrap_or(0);
        // SAFETY: this thread's `errno` is always there to be read and written.
        let host_errno = unsafe { &*libc::__errno_location().cast::<std::sync::atomic::AtomicI32>() };
        let order = std::sync::atomic::Ordering::Relaxed;
        host_errno.store(errno, order);
        let rounds = mode != 0 && fesetround(mode) == 0;
        let result = work();
        if rounds {
            fesetround(0);
        }
        if host_errno.load(order) != errno {
            self.set_errno(host_errno.load(order))?;
        }
        Ok(result)
    }

    /// The address of a lasting C string with this text.
    fn lasting_copy(&mut self, text: &[u8]) -> Served<u64> {
        if let Some(&address) = self.services.copies.get(text) {
            return Ok(address);
        }
        let address = self.allocate_pinned(&[text, &[0]].concat())?;
        self.services.copies.insert(text.to_vec(), address);
        Ok(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_services_share_a_number() {
        let mut names: Vec<String> = stubs::members().into_values().flatten().collect();
        names.sort_by_key(|name| service_number(name));
        for pair in names.windows(2) {
            assert_ne!(service_number(&pair[0]), service_number(&pair[1]), "{pair:?}");
        }
    }

    #[test]
    fn the_host_has_every_function_in_the_catalogue() {
        catalogue::for_each(|listed| assert_eq!(foreign::Function::new(listed).err(), None));
    }
}
