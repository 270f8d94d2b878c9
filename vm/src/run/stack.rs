//! Handlers for what few functions do: move the stack pointer, and pass vectors. Ordinary calls pay nothing for either.
//!
//! `rsp` stays 8 below the lowest address that the function owns, so it is aligned as every handler expects.

use std::arch::naked_asm;
use std::mem::offset_of;

use super::Instruction;
use crate::bytecode::INSTRUCTION_SIZE;
use crate::step::{FLOAT_ARGUMENTS, SPARE_CELLS, STACK_ARGUMENTS, UPPER_HALF_RESULT};

/// The return address lies just below the frame, and no block may overlap it.
#[unsafe(naked)]
pub unsafe extern "sysv64" fn get_stack_top(_: *const Instruction, _: *mut u8, _: u64, _: f64, _: f32) {
    naked_asm!(
        "lea rdx, [rsp + 8]",
        "lea rax, [rsi - 16]",
        "cmp rdx, rax",
        "cmova rdx, rax",
        "mov ecx, [rdi + {result}]",
        "mov [rsi + rcx], rdx",
        "add rdi, {size}",
        "jmp [rdi]",
        size = const INSTRUCTION_SIZE,
        result = const offset_of!(Instruction, result),
    )
}

#[unsafe(naked)]
pub unsafe extern "sysv64" fn move_stack(_: *const Instruction, _: *mut u8, _: u64, _: f64, _: f32) {
    naked_asm!(
        "mov ecx, [rdi + {inputs}]",
        "mov rcx, [rsi + rcx]",
        "sub rcx, 8",
        "2: lea rax, [rsp - 4096]",
        "cmp rax, rcx",
        "cmovb rax, rcx",
        "mov rsp, rax",
        "mov eax, [rsp]",
        "ja 2b",
        "add rdi, {size}",
        "jmp [rdi]",
        size = const INSTRUCTION_SIZE,
        inputs = const offset_of!(Instruction, inputs),
    )
}

/// Only assembly runs between a caller and a function's first steps, so the registers are still the caller's.
#[unsafe(naked)]
pub unsafe extern "sysv64" fn save_upper_halves(_: *const Instruction, _: *mut u8, _: u64, _: f64, _: f32) {
    naked_asm!(
        ".irp index, 0, 1, 2, 3, 4, 5, 6, 7",
        "movhps [rsi + {floats} + 8 * \\index], xmm\\index",
        ".endr",
        "add rdi, {size}",
        "jmp [rdi]",
        size = const INSTRUCTION_SIZE,
        floats = const FLOAT_ARGUMENTS,
    )
}

/// Calls any function as machine code, through its stub if it is interpreted. What it needs afterwards is in `rbx`,
/// `rbp`, `r12` and the frame's spare cells, all of which are as they were when `setjmp` returns a second time.
#[unsafe(naked)]
pub unsafe extern "sysv64" fn call_general(_: *const Instruction, _: *mut u8, _: u64, _: f64, _: f32) {
    naked_asm!(
        "mov [rsi + {spare}], rbx",
        "mov [rsi + {spare} + 8], r12",
        "lea rbx, [rdi + {size}]",
        "mov r12, rsi",
        "push rbx",
        "push rbp",
        "mov rbp, rsp",
        "mov ecx, [rdi + {details}]",
        ".irp index, 0, 1, 2, 3, 4, 5, 6, 7",
        "movsd xmm\\index, [rsi + {floats} + 8 * \\index]",
        "movhps xmm\\index, [rsi + rcx + {stack} + 8 * \\index]",
        ".endr",
        "mov edx, [rdi + {inputs} + 4]",
        "mov rax, rsp",
        "sub rax, rcx",
        "and rax, [rdi + rdx]",
        "lea rsp, [rax + rcx]",
        "jrcxz 3f",
        "2: push [rsi + rcx + {stack} - 8]",
        "sub ecx, 8",
        "jnz 2b",
        "3: mov eax, [rdi + {inputs}]",
        "mov r11, [rsi + rax]",
        "mov rdi, [rsi]",
        "mov rdx, [rsi + 16]",
        "mov rcx, [rsi + 24]",
        "mov r8, [rsi + 32]",
        "mov r9, [rsi + 40]",
        "mov rsi, [rsi + 8]",
        "mov eax, 8",
        "call r11",
        "lea rsp, [rbp + 16]",
        "mov rdi, rbx",
        "mov rsi, r12",
        "mov rbx, [rsi + {spare}]",
        "mov r12, [rsi + {spare} + 8]",
        "mov ecx, [rdi + {details} + 4 - {size}]",
        "lea rbp, [rsi + rcx]",
        "mov [rsi], rax",
        "mov [rsi + 8], rdx",
        "movsd [rsi + 16], xmm0",
        "movsd [rsi + 24], xmm1",
        "movhps [rsi + {upper_half}], xmm0",
        "jmp [rdi]",
        spare = const SPARE_CELLS,
        floats = const FLOAT_ARGUMENTS,
        stack = const STACK_ARGUMENTS,
        upper_half = const UPPER_HALF_RESULT,
        size = const INSTRUCTION_SIZE,
        details = const offset_of!(Instruction, details),
        inputs = const offset_of!(Instruction, inputs),
    )
}
