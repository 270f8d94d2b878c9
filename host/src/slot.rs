//! A function's permanent address, and the slot behind it that says how the function runs just now.
//!
//! ```text
//! stub:     jmp [slot.code]
//! stub + 8: mov r11, slot        ; where slot.code points until there is machine code
//!           jmp [r11 + handler]  ; the first call, or an interpreter
//! ```

use std::arch::naked_asm;
use std::io;
use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use mycc_ir::SymbolId;

use crate::Program;
use crate::compiler_lock::run_on_compiler_stack;
use crate::memory::{allocate_stub, is_in_stubs};

const STUB_SIZE: usize = 32;
const HANDLER_PATH: usize = 8;
/// Where the slot's address stands in its stub.
const SLOT_OPERAND: usize = HANDLER_PATH + 2;

#[repr(C)]
pub struct Slot {
    code: AtomicUsize,
    handler: AtomicUsize,
    /// An interpreter's own form of the function, or 0. Interpreted callers use it to skip the stub.
    pub interpreted: AtomicUsize,
    /// The function's address.
    pub stub: usize,
    pub symbol: SymbolId,
    pub(crate) program: OnceLock<&'static Program>,
}

impl Slot {
    /// # Safety
    /// `place` is an unused, aligned place for a slot, below 2 GiB, that is never freed.
    pub(crate) unsafe fn create(place: *mut Self, symbol: SymbolId) -> io::Result<&'static Self> {
        let stub = allocate_stub(STUB_SIZE)?;
        let address = u32::try_from(place as usize).map_err(|_| io::Error::other("there is no low memory left"))?;
        let code = [
            &[0xff, 0x24, 0x25][..],
            &address.to_le_bytes(),
            &[0xcc, 0x41, 0xbb],
            &address.to_le_bytes(),
            &[0x41, 0xff, 0x63, offset_of!(Self, handler) as u8],
        ];
        // SAFETY: the stub is new, writable, and longer than the code; the place is the caller's promise.
        unsafe {
            code.into_iter().flatten().enumerate().for_each(|(index, &byte)| stub.add(index).write(byte));
            place.write(Self {
                code: AtomicUsize::new(stub as usize + HANDLER_PATH),
                handler: AtomicUsize::new(first_call as *const () as usize),
                interpreted: AtomicUsize::new(0),
                stub: stub as usize,
                symbol,
                program: OnceLock::new(),
            });
            Ok(&*place)
        }
    }

    /// The slot of the function at `address`, unless that is a library's.
    #[inline]
    pub fn behind(address: usize) -> Option<&'static Self> {
        // SAFETY: an aligned address among the stubs is a stub, and holds the address of its slot.
        (is_in_stubs(address) && address.is_multiple_of(STUB_SIZE))
            .then(|| unsafe { &*(((address + SLOT_OPERAND) as *const u32).read_unaligned() as usize as *const Self) })
    }

    pub fn program(&self) -> &'static Program {
        self.program.wait()
    }

    /// From now on, calls go to the machine code at `address`.
    pub fn run_code(&self, address: usize) {
        self.code.store(address, Ordering::Release);
        self.interpreted.store(0, Ordering::Release);
    }

    /// From now on, calls go to `handler`, which finds this slot in `r11`.
    pub fn interpret(&self, handler: unsafe extern "C" fn(), interpreted: usize) {
        self.interpreted.store(interpreted, Ordering::Release);
        self.handler.store(handler as usize, Ordering::Release);
    }

    /// From now on, the next call is a first call again. No thread may be on its way through the stub.
    pub fn forget_code(&self) {
        MAY_HAVE_UNPREPARED.store(true, Ordering::Release);
        self.interpret(first_call, 0);
        self.code.store(self.stub + HANDLER_PATH, Ordering::Release);
    }

    /// The machine code that calls go to, if there is any yet.
    pub fn code(&self) -> Option<usize> {
        Some(self.code.load(Ordering::Acquire)).filter(|&code| code != self.stub + HANDLER_PATH)
    }

    fn is_prepared(&self) -> bool {
        self.code().is_some() || self.handler.load(Ordering::Acquire) != first_call as *const () as usize
    }
}

/// Keeps the arguments safe while the function is prepared, and then starts it.
#[unsafe(naked)]
unsafe extern "C" fn first_call() {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        ".irp register, rax, rdi, rsi, rdx, rcx, r8, r9, r11",
        "push \\register",
        ".endr",
        "sub rsp, 128",
        ".irp index, 0, 1, 2, 3, 4, 5, 6, 7",
        "movaps [rsp + 16 * \\index], xmm\\index",
        ".endr",
        "mov rdi, r11",
        "call {prepare}",
        ".irp index, 0, 1, 2, 3, 4, 5, 6, 7",
        "movaps xmm\\index, [rsp + 16 * \\index]",
        ".endr",
        "add rsp, 128",
        ".irp register, r11, r9, r8, rcx, rdx, rsi, rdi, rax",
        "pop \\register",
        ".endr",
        "pop rbp",
        "jmp [r11]",
        prepare = sym prepare,
    )
}

extern "C-unwind" fn prepare(slot: &'static Slot) {
    run_on_compiler_stack(&|| !slot.is_prepared(), &mut || slot.program().engine.prepare(slot));
}

/// The slots of every loaded program. The compiler lock keeps this mutex uncontended.
static ALL_SLOTS: Mutex<Vec<&'static Slot>> = Mutex::new(Vec::new());
static MAY_HAVE_UNPREPARED: AtomicBool = AtomicBool::new(false);

pub(crate) fn register_slots(slots: &[&'static Slot]) {
    run_on_compiler_stack(&|| true, &mut || {
        ALL_SLOTS.lock().unwrap_or_else(PoisonError::into_inner).extend(slots);
        MAY_HAVE_UNPREPARED.store(true, Ordering::Release);
    });
}

pub(crate) fn unregister_slots(program: *const Program) {
    run_on_compiler_stack(&|| true, &mut || {
        ALL_SLOTS.lock().unwrap_or_else(PoisonError::into_inner).retain(|slot| !std::ptr::eq(slot.program(), program));
    });
}

/// Prepares every function that is loaded, so that no call has to wait for the compiler lock.
pub fn prepare_all_functions() {
    run_on_compiler_stack(&|| MAY_HAVE_UNPREPARED.load(Ordering::Acquire), &mut || {
        let slots = ALL_SLOTS.lock().unwrap_or_else(PoisonError::into_inner);
        slots.iter().filter(|slot| !slot.is_prepared()).for_each(|slot| slot.program().engine.prepare(slot));
        MAY_HAVE_UNPREPARED.store(false, Ordering::Release);
    });
}
