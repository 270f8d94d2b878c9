//! Calls and returns, between bytecode and machine code in either direction.
//!
//! Frames live on the thread's own stack, just above the return address that every handler sees. So threads, signal
//! handlers, `longjmp` and coroutines need nothing of the interpreter. Rust cannot move the stack pointer, which is why
//! these few routines are assembly. Results come back in the registers that compiled code would use.

use std::arch::naked_asm;
use std::mem::offset_of;
use std::sync::atomic::Ordering;

use mycc_host::Slot;
use mycc_ir::Type;

use super::{CONSTANT, Handler, Instruction, Machine, Source};
use crate::bytecode::INSTRUCTION_SIZE;
use crate::step::{Action, FLOAT_ARGUMENTS, Results, SPARE_CELLS, STACK_ARGUMENTS};

pub(super) fn choose(action: Action, [a, b, c]: [Source; 3]) -> Option<Handler> {
    match action {
        Action::Call { results, .. } => specialise!(RESULTS = results, Results[Integer Registers], Some(match (a, b) {
            (Source::Constant, Source::Constant) => call_slot::<RESULTS> as Handler,
            (Source::Constant, _) => call_library::<RESULTS>,
            _ => call_pointer::<RESULTS>,
        })),
        Action::Return if b == Source::None && c == Source::None => {
            specialise!(A = a, Source[None Cell Accumulator Constant], Some(return_integer::<A> as Handler))
        }
        Action::Return => Some(return_registers),
        _ => Some(grow),
    }
}

impl Machine {
    #[inline(always)]
    unsafe fn call<const RESULTS: u8>(self, slot: Option<&Slot>, address: impl FnOnce() -> u64) {
        // SAFETY: see the module's contract.
        unsafe {
            match slot.map_or(0, |slot| slot.interpreted.load(Ordering::Acquire)) {
                0 => Self { integer: address(), ..self }.continue_with(enter_native::<RESULTS>),
                bytecode => Self { integer: bytecode as u64, ..self }.continue_with(enter_bytecode::<RESULTS>),
            }
        }
    }
}

/// Defines a handler that ends in a call.
macro_rules! call_handler {
    ($name:ident, $source:expr, |$machine:ident| $slot:expr) => {
        unsafe extern "sysv64" fn $name<const RESULTS: u8>(
            at: *const Instruction,
            frame: *mut u8,
            integer: u64,
            double: f64,
            single: f32,
        ) {
            let $machine = Machine { at, frame, integer, double, single };
            // SAFETY: see the module's contract. A direct call's second input is the address of its callee's slot.
            unsafe { $machine.call::<RESULTS>($slot, || $machine.input(0, $source, Type::ADDRESS)) }
        }
    };
}

call_handler!(call_slot, CONSTANT, |machine| Some(&*(machine.input(1, CONSTANT, Type::ADDRESS) as *const Slot)));
call_handler!(call_library, CONSTANT, |machine| None);
call_handler!(call_pointer, super::CELL, |machine| Slot::behind(machine.input(0, super::CELL, Type::ADDRESS) as usize));

/// Makes a frame for the bytecode at `rdx`, and runs it.
macro_rules! run_bytecode {
    () => {
        "push rbp
         mov rbp, rsp
         mov eax, [rdx + {details}]
         sub rsp, rax
         mov rsi, rsp
         lea rdi, [rdx + {size}]
         call [rdi]
         leave"
    };
}

/// Stores the results of the call just before the instruction at `rdi`, and runs that instruction.
macro_rules! finish_call {
    () => {
        ".if {is_integer}
         mov ecx, [rdi + {result} - {size}]
         mov [rsi + rcx], rax
         mov rdx, rax
         .else
         mov [rsi], rax
         mov [rsi + 8], rdx
         movsd [rsi + 16], xmm0
         movsd [rsi + 24], xmm1
         .endif
         jmp [rdi]"
    };
}

/// The next instruction stands where a return address would, so that a backtrace reads all frames alike.
#[unsafe(naked)]
unsafe extern "sysv64" fn enter_bytecode<const RESULTS: u8>(
    _: *const Instruction,
    _: *mut u8,
    _bytecode: u64,
    _: f64,
    _: f32,
) {
    naked_asm!(
        "add rdi, {size}",
        "push rdi",
        run_bytecode!(),
        "pop rdi",
        "lea rsi, [rsp + 8]",
        finish_call!(),
        size = const INSTRUCTION_SIZE,
        details = const offset_of!(Instruction, details),
        result = const offset_of!(Instruction, result),
        is_integer = const (RESULTS == Results::Integer as u8) as u8,
    )
}

/// What it needs afterwards is in `rbx`, `rbp` and the frame's spare cells, all of which are as they were when `setjmp`
/// returns a second time.
#[unsafe(naked)]
unsafe extern "sysv64" fn enter_native<const RESULTS: u8>(
    _: *const Instruction,
    _: *mut u8,
    _address: u64,
    _: f64,
    _: f32,
) {
    naked_asm!(
        "mov [rsi + {spare}], rbx",
        "mov [rsi + {spare} + 8], rbp",
        "lea rbx, [rdi + {size}]",
        "push rbx",
        "push rbp",
        "mov rbp, rsp",
        "push rax",
        "mov ecx, [rdi + {details}]",
        "jrcxz 3f",
        "2: push [rsi + rcx + {stack} - 8]",
        "sub ecx, 8",
        "jnz 2b",
        "3: mov r11, rdx",
        ".irp index, 0, 1, 2, 3, 4, 5, 6, 7",
        "movsd xmm\\index, [rsi + {floats} + 8 * \\index]",
        ".endr",
        "mov rdi, [rsi]",
        "mov rdx, [rsi + 16]",
        "mov rcx, [rsi + 24]",
        "mov r8, [rsi + 32]",
        "mov r9, [rsi + 40]",
        "mov rsi, [rsi + 8]",
        "mov eax, 8",
        "call r11",
        "lea rsp, [rbp + 16]",
        "lea rsi, [rbp + 24]",
        "mov rdi, rbx",
        "mov rbx, [rsi + {spare}]",
        "mov rbp, [rsi + {spare} + 8]",
        finish_call!(),
        spare = const SPARE_CELLS,
        floats = const FLOAT_ARGUMENTS,
        stack = const STACK_ARGUMENTS,
        size = const INSTRUCTION_SIZE,
        details = const offset_of!(Instruction, details),
        result = const offset_of!(Instruction, result),
        is_integer = const (RESULTS == Results::Integer as u8) as u8,
    )
}

/// What a function's stub jumps to, with its slot in `r11`. It stores the argument registers just below the stack
/// arguments, which gives the start of an interpreted caller's frame.
#[unsafe(naked)]
pub unsafe extern "C" fn enter_from_native() {
    naked_asm!(
        "mov r10, [r11 + {interpreted}]",
        "test r10, r10",
        "jz 2f",
        "push rbp",
        "mov rbp, rsp",
        "sub rsp, 64",
        ".irp index, 0, 1, 2, 3, 4, 5, 6, 7",
        "movsd [rsp + 8 * \\index], xmm\\index",
        ".endr",
        ".irp register, r9, r8, rcx, rdx, rsi, rdi, 0, 0",
        "push \\register",
        ".endr",
        "mov rdx, r10",
        run_bytecode!(),
        "leave",
        "ret",
        // Another thread has just given the function machine code.
        "2: jmp [r11]",
        interpreted = const offset_of!(Slot, interpreted),
        size = const INSTRUCTION_SIZE,
        details = const offset_of!(Instruction, details),
    )
}

#[unsafe(naked)]
unsafe extern "sysv64" fn return_integer<const A: u8>(_: *const Instruction, _: *mut u8, _: u64, _: f64, _: f32) {
    naked_asm!(
        "mov eax, [rdi + {inputs}]",
        ".if {source} == {cell}",
        "mov rax, [rsi + rax]",
        ".elseif {source} == {constant}",
        "mov rax, [rdi + rax]",
        ".else",
        "mov rax, rdx",
        ".endif",
        "ret",
        inputs = const offset_of!(Instruction, inputs),
        source = const A,
        cell = const super::CELL,
        constant = const CONSTANT,
    )
}

/// The second result goes to each register that can carry one. An absent input names the spare cell, which is harmless to read.
#[unsafe(naked)]
unsafe extern "sysv64" fn return_registers(_: *const Instruction, _: *mut u8, _: u64, _: f64, _: f32) {
    naked_asm!(
        "mov eax, [rdi + {inputs}]",
        "mov ecx, [rdi + {inputs} + 4]",
        "mov edx, [rdi + {inputs} + 8]",
        "mov rax, [rsi + rax]",
        "movsd xmm0, [rsi + rcx]",
        "movhps xmm0, [rsi + rdx]",
        "movsd xmm1, [rsi + rdx]",
        "mov rdx, [rsi + rdx]",
        "ret",
        inputs = const offset_of!(Instruction, inputs),
    )
}

#[unsafe(naked)]
unsafe extern "sysv64" fn grow(_: *const Instruction, _: *mut u8, _: u64, _: f64, _: f32) {
    naked_asm!(
        "pop rax",
        "mov ecx, [rdi + {details}]",
        "2: sub rsp, 4096",
        "mov [rsp], ecx",
        "dec ecx",
        "jnz 2b",
        "mov rsi, rsp",
        "push rax",
        "add rdi, {size}",
        "jmp [rdi]",
        size = const INSTRUCTION_SIZE,
        details = const offset_of!(Instruction, details),
    )
}
