//! Walks a crashed thread's stack: the program's frames by their frame pointers, and libraries' by their unwind tables.
//!
//! Compiled and interpreted frames alike hold their caller's frame pointer and then a return address.

use std::arch::naked_asm;
use std::ffi::{c_int, c_void};

use crate::{Engine, Frame, Registers};

const MAX_FRAMES: usize = 1000;

pub fn collect_frames(engine: &dyn Engine, registers: Registers, stack_pointer: usize) -> Vec<Frame> {
    let locate_call = |return_address: usize| engine.locate(return_address.wrapping_sub(1));
    let locate_interpreted = |registers: &Registers| engine.locate(engine.interpreting(registers)?);
    let mut frames = Vec::new();
    let mut frame_pointer = registers.frame_pointer;
    if let Some(frame) = engine.locate(registers.pc).or_else(|| locate_interpreted(&registers)) {
        frames.push(frame);
    } else if let Some(frame) = read_word(stack_pointer).and_then(locate_call) {
        // A call through a bad pointer, or to a library function that has no frame yet.
        frames.push(frame);
    } else if let Some((caller, callees)) = unwind_library_frames(registers.pc, None).split_last() {
        // An interpreter's handler may itself have called the library.
        frames.extend(locate_call(caller.pc).or_else(|| callees.iter().skip(1).find_map(locate_interpreted)));
        frame_pointer = caller.frame_pointer;
    }
    for _ in 0..MAX_FRAMES {
        let Some((mut outer, mut return_address)) =
            read_word(frame_pointer).zip(read_word(frame_pointer.wrapping_add(8)))
        else {
            break;
        };
        // A callback or a signal handler returns to a library.
        if locate_call(return_address).is_none()
            && let Some(caller) = unwind_library_frames(return_address, Some(frame_pointer)).last()
        {
            (outer, return_address) = (caller.frame_pointer, caller.pc);
        }
        frames.extend(locate_call(return_address));
        if outer <= frame_pointer {
            break;
        }
        frame_pointer = outer;
    }
    frames
}

/// Reads through the kernel, so that a damaged stack gives `None` and not a second fault.
fn read_word(address: usize) -> Option<usize> {
    let mut word = 0usize;
    let local = libc::iovec { iov_base: (&raw mut word).cast(), iov_len: 8 };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: 8 };
    // SAFETY: only `word` is written.
    (unsafe { libc::process_vm_readv(libc::gettid(), &local, 1, &remote, 1, 0) } == 8).then_some(word)
}

type Visitor = unsafe extern "C" fn(context: *mut c_void, state: *mut c_void) -> c_int;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: Visitor, state: *mut c_void) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetGR(context: *mut c_void, register: c_int) -> usize;
}

/// `_Unwind_Backtrace`, as if called by the frame at `frame_pointer`: its unwind table says that it is that frame.
#[unsafe(naked)]
unsafe extern "C" fn unwind_from_frame(visit: Visitor, state: *mut c_void, frame_pointer: usize) -> c_int {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        "mov rbp, rdx",
        ".cfi_def_cfa rbp, 16",
        ".cfi_offset rbp, -16",
        "call {unwind}@PLT",
        "pop rbp",
        "ret",
        ".cfi_endproc",
        unwind = sym _Unwind_Backtrace,
    )
}

/// Returns each frame from the one at `first_pc` to the next that is the program's, where the unwind tables run out.
///
/// `first_pc` is where the fault happened, or else where the frame at `callee_frame_pointer` returns to.
fn unwind_library_frames(first_pc: usize, callee_frame_pointer: Option<usize>) -> Vec<Registers> {
    unsafe extern "C" fn append_frame(context: *mut c_void, state: *mut c_void) -> c_int {
        // DWARF's numbers for rbp, and for rbx and r12 to r15.
        const RBP: c_int = 6;
        const CALLEE_SAVED: [c_int; 5] = [3, 12, 13, 14, 15];
        // SAFETY: the state is the pair below, and the unwinder knows every callee-saved register.
        unsafe {
            let ((first_pc, frames), pc) = (&mut *state.cast::<(usize, Vec<Registers>)>(), _Unwind_GetIP(context));
            if frames.len() == MAX_FRAMES || pc == 0 {
                return 1;
            } else if pc == *first_pc || !frames.is_empty() {
                let mut general = [0; _];
                for (value, number) in general[1..].iter_mut().zip(CALLEE_SAVED) {
                    *value = _Unwind_GetGR(context, number);
                }
                frames.push(Registers { pc, frame_pointer: _Unwind_GetGR(context, RBP), general });
            }
        }
        0
    }
    let mut state = (first_pc, Vec::new());
    if read_word(first_pc).is_some() {
        // SAFETY: the callback fits, the state outlives the call, and the frame's two words are readable.
        unsafe {
            match callee_frame_pointer {
                Some(frame_pointer) => unwind_from_frame(append_frame, (&raw mut state).cast(), frame_pointer),
                None => _Unwind_Backtrace(append_frame, (&raw mut state).cast()),
            }
        };
    }
    state.1
}
