//! What x86-64 code needs that Cranelift does not do.

use cranelift_codegen::MachTrap;
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::TrapCode;
use object::elf;

use crate::dynamic_frame::Stub;

pub const TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// A variadic call must set `al`, which Cranelift cannot. So it calls this, with the real callee as one more word after
/// its `stack_bytes` of stack arguments: `mov al, 8; jmp [rsp + 8 + stack_bytes]`.
pub fn variadic_thunk(stack_bytes: u32) -> Vec<u8> {
    [&[0xb0, 0x08, 0xff, 0xa4, 0x24][..], &(8 + stack_bytes).to_le_bytes()].concat()
}

/// With the new stack pointer in `rdi`, and the size of Cranelift's frame, a multiple of 16, in `ecx`.
/// A signal handler must never find live data below `rsp`, so `rsp` falls before the copy, and rises after it.
const MOVE_FRAME: &[&[u8]] = &[
    b"\x48\x89\xe6",                     // mov rsi, rsp
    b"\x48\x39\xf7",                     // cmp rdi, rsi
    b"\x73\x2a",                         // jae shrink
    b"\x48\x8d\x84\x24\x00\xf0\xff\xff", // probe: lea rax, [rsp - 4096]
    b"\x48\x39\xf8",                     // cmp rax, rdi
    b"\x48\x0f\x42\xc7",                 // cmovb rax, rdi
    b"\x48\x89\xc4",                     // mov rsp, rax
    b"\x8b\x04\x24",                     // mov eax, [rsp]
    b"\x77\xe9",                         // ja probe
    b"\x31\xc0",                         // xor eax, eax
    b"\x39\xc8",                         // grow: cmp eax, ecx
    b"\x73\x1c",                         // jae done
    b"\x0f\x10\x04\x06",                 // movups xmm0, [rsi + rax]
    b"\x0f\x11\x04\x07",                 // movups [rdi + rax], xmm0
    b"\x83\xc0\x10",                     // add eax, 16
    b"\xeb\xef",                         // jmp grow
    b"\x83\xe9\x10",                     // shrink: sub ecx, 16
    b"\x72\x0a",                         // jb done
    b"\x0f\x10\x04\x0e",                 // movups xmm0, [rsi + rcx]
    b"\x0f\x11\x04\x0f",                 // movups [rdi + rcx], xmm0
    b"\xeb\xf1",                         // jmp shrink
    b"\x48\x89\xfc",                     // done: mov rsp, rdi
];

const RESTORE_FRAME: &[&[u8]] = &[
    b"\x48\xf7\xd9",         // neg rcx
    b"\x48\x8d\x64\x0d\x00", // lea rsp, [rbp + rcx]
    b"\x48\x89\xf8",         // mov rax, rdi
    b"\x48\x89\xf2",         // mov rdx, rsi
];

/// `site` is the offset of a call's displacement.
pub fn append_stub(code: &mut Vec<u8>, stub: Stub, site: usize, frame_size: u32) {
    const MOV_ECX: u8 = 0xb9;
    let encode_jump = |end: usize, target: usize| {
        let [a, b, c, d] = (target.wrapping_sub(end) as u32).to_le_bytes();
        [0xe9, a, b, c, d]
    };
    let (continuation, start) = (site + 4, code.len());
    code[site - 1..continuation].copy_from_slice(&encode_jump(continuation, start));
    code.push(MOV_ECX);
    code.extend(frame_size.to_le_bytes());
    code.extend(if stub == Stub::MoveFrame { MOVE_FRAME } else { RESTORE_FRAME }.concat());
    code.extend(encode_jump(code.len() + 5, continuation));
}

/// Cranelift tests a signed divisor itself and raises SIGILL, where a C program expects SIGFPE.
/// `div edx` is as long as `ud2`, and always overflows.
pub fn raise_division_faults(code: &mut [u8], traps: &[MachTrap]) {
    const UD2: [u8; 2] = [0x0f, 0x0b];
    const DIV_EDX: [u8; 2] = [0xf7, 0xf2];
    for trap in traps.iter().filter(|trap| trap.code == TrapCode::INTEGER_DIVISION_BY_ZERO) {
        let instruction = &mut code[trap.offset as usize..][..2];
        if instruction == UD2 {
            instruction.copy_from_slice(&DIV_EDX);
        }
    }
}

/// Turns the `mov` whose displacement is at `offset` into `lea`.
pub fn bypass_got(code: &mut [u8], offset: u32) -> Reloc {
    code[offset as usize - 2] = 0x8d;
    Reloc::X86PCRel4
}

pub fn elf_relocation(kind: Reloc) -> Option<elf::RelocationType> {
    Some(match kind {
        Reloc::Abs8 => elf::R_X86_64_64,
        Reloc::X86PCRel4 => elf::R_X86_64_PC32,
        Reloc::X86CallPCRel4 | Reloc::X86CallPLTRel4 => elf::R_X86_64_PLT32,
        Reloc::X86GOTPCRel4 => elf::R_X86_64_REX_GOTPCRELX,
        Reloc::ElfX86_64TlsGd => elf::R_X86_64_TLSGD,
        _ => return None,
    })
}

pub const CACHE_LINE: u32 = 64;

/// How far into a cache line to start a function so that its first jump through a table comes at the end of one.
///
/// An interpreter ran 2.5 times as long on Zen 3 when its dispatch straddled two lines, and Cranelift cannot align a
/// block. The answer is a multiple of 16, for the function's constants. A false match costs only padding.
pub fn lead_for_dispatch(code: &[u8]) -> Option<u32> {
    let table = code.array_windows().enumerate().find_map(|(at, window)| match *window {
        // `lea` of the table, which lies just after a load, an addition and the jump.
        [0x48 | 0x4c, 0x8d, mode, distance @ 9..=11, 0, 0, 0] if mode & 0xc7 == 5 => {
            Some(at + window.len() + usize::from(distance)).filter(|&table| code.get(table - 2) == Some(&0xff))
        }
        _ => None,
    })?;
    Some(!(table as u32 - 1) & (CACHE_LINE - 16))
}
