//! Each thread's copies of the program's thread-local data, made on the thread's first access.
//!
//! That may be in a signal handler or a callback while another thread forks, and `fork` holds the allocators' locks. So
//! the memory comes straight from the kernel.

use std::alloc::Layout;
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::compiler_lock::run_uninterrupted;
use crate::memory::map;
use crate::shared_objects::TlsIndex;
use crate::threads::create_key;

pub struct ThreadLocal {
    /// Its position in each thread's table.
    index: usize,
    storage: Storage,
}

pub enum Storage {
    /// `image` is the address of its initial bytes.
    Program {
        image: usize,
        layout: Layout,
    },
    Library(TlsIndex),
}

static VARIABLE_COUNT: AtomicUsize = AtomicUsize::new(0);
/// Its value is the thread's newest [`Chunk`].
static RELEASE_KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

impl ThreadLocal {
    /// Returns a handle for [`thread_local_address`].
    pub fn register(storage: Storage) -> usize {
        RELEASE_KEY.get_or_init(|| create_key(release_chunks));
        Box::into_raw(Box::new(Self { index: VARIABLE_COUNT.fetch_add(1, Ordering::Relaxed), storage })) as usize
    }
}

/// The header of a mapping that one thread allocates from. Nothing is freed before the thread ends, since interrupted
/// code may still be reading an outgrown table.
struct Chunk {
    previous: *mut Chunk,
    size: usize,
    next_free: usize,
    destructor_iteration: u32,
}

thread_local! {
    /// The table's length, and then this thread's address for each variable, or 0. One word, so that a signal handler
    /// replaces it atomically.
    static TABLE: Cell<*mut usize> = const { Cell::new(EMPTY_TABLE) };
}

/// Never written, since it has no entries.
const EMPTY_TABLE: *mut usize = std::ptr::from_ref(&0usize).cast_mut();

/// Defers itself to POSIX's last iteration of destructors, because the program's may use thread-locals.
unsafe extern "C" fn release_chunks(newest: *mut c_void) {
    const DESTRUCTOR_ITERATIONS: u32 = 4;
    // SAFETY: the key holds only this thread's chain of chunks.
    unsafe {
        let mut chunk = newest.cast::<Chunk>();
        (*chunk).destructor_iteration += 1;
        if (*chunk).destructor_iteration < DESTRUCTOR_ITERATIONS {
            libc::pthread_setspecific(*RELEASE_KEY.wait(), newest);
            return;
        }
        TABLE.set(EMPTY_TABLE);
        while let Some(&Chunk { previous, size, .. }) = chunk.as_ref() {
            libc::munmap(chunk.cast(), size);
            chunk = previous;
        }
    }
}

/// Zeroed memory that lasts as long as this thread.
fn allocate_for_thread(layout: Layout) -> *mut u8 {
    const MIN_CHUNK_SIZE: usize = 64 << 10;
    let key = *RELEASE_KEY.wait();
    // SAFETY: the key holds null or this thread's newest chunk, and a new chunk has room for its header and `layout`.
    unsafe {
        let mut chunk = libc::pthread_getspecific(key).cast::<Chunk>();
        let padded_size = layout.size() + layout.align();
        if chunk.is_null() || (*chunk).next_free + padded_size > chunk as usize + (*chunk).size {
            let size = (size_of::<Chunk>() + padded_size).max(MIN_CHUNK_SIZE);
            let start = map(size, libc::PROT_READ | libc::PROT_WRITE, 0).unwrap_or_else(|_| {
                crate::exit_with_fatal_error(&format_args!("cannot allocate {size} bytes of thread-local data"))
            });
            let destructor_iteration = chunk.as_ref().map_or(0, |previous| previous.destructor_iteration);
            let header = Chunk { previous: chunk, size, next_free: start + size_of::<Chunk>(), destructor_iteration };
            chunk = start as *mut Chunk;
            chunk.write(header);
            libc::pthread_setspecific(key, chunk.cast());
        }
        let block = (*chunk).next_free.next_multiple_of(layout.align());
        (*chunk).next_free = block + layout.size();
        block as *mut u8
    }
}

/// This thread's address for a thread-local symbol.
///
/// # Safety
/// `handle` is what [`Program::address`](crate::Program::address) gave for that symbol.
pub unsafe extern "C" fn thread_local_address(handle: usize) -> usize {
    // SAFETY: the handle points to a leaked `ThreadLocal`, and the table starts with its length.
    unsafe {
        let (variable, table) = (&*(handle as *const ThreadLocal), TABLE.get());
        match if variable.index < *table { *table.add(variable.index).add(1) } else { 0 } {
            0 => instantiate_variable(variable),
            address => address,
        }
    }
}

#[cold]
#[inline(never)]
extern "C" fn instantiate_variable(variable: &ThreadLocal) -> usize {
    let mut address = 0;
    // SAFETY: each table starts with its length, and an image has its layout's size.
    run_uninterrupted(&mut || unsafe {
        let old_table = TABLE.get();
        if *old_table <= variable.index {
            let length = VARIABLE_COUNT.load(Ordering::Relaxed).max(2 * *old_table);
            let layout = Layout::from_size_align_unchecked((length + 1) * size_of::<usize>(), align_of::<usize>());
            let table = allocate_for_thread(layout).cast::<usize>();
            table.copy_from_nonoverlapping(old_table, *old_table + 1);
            *table = length;
            TABLE.set(table);
        }
        let entry = TABLE.get().add(variable.index + 1);
        // A signal handler may have filled the entry since the caller read it.
        if *entry == 0 {
            *entry = match variable.storage {
                Storage::Program { image, layout } => {
                    let copy = allocate_for_thread(layout);
                    copy.copy_from_nonoverlapping(image as *const u8, layout.size());
                    copy as usize
                }
                Storage::Library(ref index) => index.get_address(),
            };
        }
        address = *entry;
    });
    address
}
