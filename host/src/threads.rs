//! Starts the program's threads, each with a stack that fits the engine's frames and a stack for the fault handler.

use std::ffi::{c_int, c_void};
use std::io;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::compiler_lock::defer_cancellation;
use crate::faults::get_watched_engine;
use crate::memory::map;

/// A handler that the program installs with `SA_ONSTACK` runs here too, and may be interpreted.
const SIGNAL_STACK_SIZE: usize = 1 << 20;

type StartRoutine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;

/// Passed to a new thread at the base of its signal stack.
struct ThreadStart {
    routine: StartRoutine,
    argument: *mut c_void,
}

/// Mapping a signal stack for each thread would make a short one take half as long again.
static SPARE_SIGNAL_STACKS: [AtomicPtr<c_void>; 16] = [const { AtomicPtr::new(null_mut()) }; _];
/// Its value is the thread's signal stack.
static SIGNAL_STACK_KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();

unsafe extern "C" {
    fn pthread_getattr_default_np(attributes: *mut libc::pthread_attr_t) -> c_int;
    fn pthread_create(
        thread: *mut libc::pthread_t,
        attributes: *const libc::pthread_attr_t,
        routine: StartRoutine,
        argument: *mut c_void,
    ) -> c_int;
}

/// The function that stands in for the C library's `name`, if it starts a thread.
pub(crate) fn find_thread_wrapper(name: &str) -> Option<usize> {
    let wrapper = match name {
        "pthread_create" => create_thread as *const (),
        "thrd_create" => create_c11_thread as *const (),
        _ => return None,
    };
    SIGNAL_STACK_KEY.get_or_init(|| create_key(release_signal_stack));
    Some(wrapper as usize)
}

pub(crate) fn create_key(destructor: unsafe extern "C" fn(*mut c_void)) -> libc::pthread_key_t {
    let mut key = 0;
    // SAFETY: the key is written through a valid pointer.
    match unsafe { libc::pthread_key_create(&mut key, Some(destructor)) } {
        0 => key,
        error => crate::exit_with_fatal_error(&io::Error::from_raw_os_error(error)),
    }
}

pub(crate) fn allocate_signal_stack() -> io::Result<*mut c_void> {
    let take_spare =
        |spare: &AtomicPtr<c_void>| Some(spare.swap(null_mut(), Ordering::Acquire)).filter(|stack| !stack.is_null());
    if let Some(stack) = SPARE_SIGNAL_STACKS.iter().find_map(take_spare) {
        return Ok(stack);
    }
    map(SIGNAL_STACK_SIZE, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_NORESERVE | libc::MAP_STACK)
        .map(|start| start as *mut c_void)
}

/// # Safety
/// `stack` came from [`allocate_signal_stack`], and no other thread uses it.
pub(crate) unsafe fn install_signal_stack(stack: *mut c_void) {
    let description = libc::stack_t { ss_sp: stack, ss_flags: 0, ss_size: SIGNAL_STACK_SIZE };
    // SAFETY: the caller's promise.
    unsafe { libc::sigaltstack(&description, null_mut()) };
}

/// # Safety
/// `stack` came from [`allocate_signal_stack`], and no thread uses it.
unsafe fn free_signal_stack(stack: *mut c_void) {
    let store_spare = |spare: &AtomicPtr<c_void>| {
        spare.compare_exchange(null_mut(), stack, Ordering::Release, Ordering::Relaxed).is_ok()
    };
    if !SPARE_SIGNAL_STACKS.iter().any(store_spare) {
        // SAFETY: the caller's promise.
        unsafe { libc::munmap(stack, SIGNAL_STACK_SIZE) };
    }
}

unsafe extern "C" fn release_signal_stack(stack: *mut c_void) {
    let disabled = libc::stack_t { ss_sp: null_mut(), ss_flags: libc::SS_DISABLE, ss_size: 0 };
    // SAFETY: the key holds only this thread's signal stack, which is freed once the kernel cannot use it.
    unsafe {
        if libc::sigaltstack(&disabled, null_mut()) == 0 {
            free_signal_stack(stack);
        }
    }
}

/// `pthread_create`.
unsafe extern "C" fn create_thread(
    thread: *mut libc::pthread_t,
    requested: *const libc::pthread_attr_t,
    routine: StartRoutine,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: the arguments are the program's for `pthread_create`. glibc's attributes may be copied bitwise if the copy
    // is not destroyed. The signal stack is unused, and belongs to the thread once that is created.
    unsafe {
        let Some(engine) = get_watched_engine() else { return pthread_create(thread, requested, routine, argument) };
        let errno = *libc::__errno_location();
        let mut attributes = requested.as_ref().copied().unwrap_or(std::mem::zeroed());
        if requested.is_null() && pthread_getattr_default_np(&mut attributes) != 0 {
            return libc::EAGAIN;
        }
        let mut status = libc::EAGAIN;
        if let Ok(signal_stack) = allocate_signal_stack() {
            signal_stack.cast::<ThreadStart>().write(ThreadStart { routine, argument });
            let (mut stack_start, mut size) = (null_mut(), 0);
            libc::pthread_attr_getstack(&attributes, &mut stack_start, &mut size);
            let is_stack_supplied = !stack_start.wrapping_byte_add(size).is_null();
            libc::pthread_attr_getstacksize(&attributes, &mut size);
            let mut extra_size = if is_stack_supplied { 0 } else { engine.scale_stack_size(size) - size };
            // Under a limit on memory, a smaller stack is better than no thread.
            loop {
                libc::pthread_attr_setstacksize(&mut attributes, size + extra_size);
                status = pthread_create(thread, &attributes, start_thread, signal_stack);
                if status != libc::EAGAIN || extra_size == 0 {
                    break;
                }
                extra_size /= 4;
            }
            if status != 0 {
                free_signal_stack(signal_stack);
            }
        }
        if requested.is_null() {
            libc::pthread_attr_destroy(&mut attributes);
        }
        *libc::__errno_location() = errno;
        status
    }
}

/// `thrd_create`. glibc's `thrd_join` truncates the routine's result to the `int` that it really is.
unsafe extern "C" fn create_c11_thread(
    thread: *mut libc::pthread_t,
    routine: StartRoutine,
    argument: *mut c_void,
) -> c_int {
    const THRD_ERROR: c_int = 2;
    // SAFETY: the arguments are the program's for `thrd_create`.
    if unsafe { create_thread(thread, std::ptr::null(), routine, argument) } == 0 { 0 } else { THRD_ERROR }
}

unsafe extern "C-unwind" fn start_thread(signal_stack: *mut c_void) -> *mut c_void {
    // SAFETY: `create_thread` allocated the stack for this thread, and wrote a `ThreadStart` at its base.
    unsafe {
        let ThreadStart { routine, argument } = signal_stack.cast::<ThreadStart>().read();
        install_signal_stack(signal_stack);
        libc::pthread_setspecific(*SIGNAL_STACK_KEY.wait(), signal_stack);
        let result = routine(argument);
        defer_cancellation();
        result
    }
}
