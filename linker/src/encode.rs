//! The few RV64 instructions that stubs and start-up code are made of, and the immediate fields that relocation fills.

pub const ZERO: u32 = 0;
pub const RA: u32 = 1;
pub const SP: u32 = 2;
pub const T0: u32 = 5;
pub const T1: u32 = 6;
pub const T2: u32 = 7;
pub const FP: u32 = 8;
pub const A0: u32 = 10;
pub const A5: u32 = 15;
pub const A6: u32 = 16;
pub const A7: u32 = 17;
pub const T3: u32 = 28;

pub const ECALL: u32 = 0x73;
pub const EBREAK: u32 = 0x0010_0073;
pub const RET: u32 = jalr(ZERO, RA, 0);

pub const fn with_immediate(word: u32, value: u32) -> u32 {
    word & 0x000f_ffff | value << 20
}

pub const fn with_store_offset(word: u32, offset: u32) -> u32 {
    word & 0x01ff_f07f | offset >> 5 << 25 | (offset & 31) << 7
}

pub const fn with_branch_offset(word: u32, offset: u32) -> u32 {
    word & 0x01ff_f07f | offset >> 12 << 31 | (offset & 0x7e0) << 20 | (offset & 0x1e) << 7 | (offset & 0x800) >> 4
}

pub const fn with_jump_offset(word: u32, offset: u32) -> u32 {
    word & 0xfff | offset >> 20 << 31 | (offset & 0x7fe) << 20 | (offset & 0x800) << 9 | offset & 0xf_f000
}

/// The upper part of `value`, allowing for the sign of the 12 bits that a later instruction adds.
pub const fn with_upper(word: u32, value: u32) -> u32 {
    word & 0xfff | value.wrapping_add(0x800) & !0xfff
}

const fn i_type(bits: u32, rd: u32, rs1: u32, value: u32) -> u32 {
    with_immediate(bits | rd << 7 | rs1 << 15, value)
}

pub const fn addi(rd: u32, rs1: u32, value: u32) -> u32 {
    i_type(0x13, rd, rs1, value)
}

pub const fn slli(rd: u32, rs1: u32, shift: u32) -> u32 {
    i_type(0x1013, rd, rs1, shift)
}

pub const fn add(rd: u32, rs1: u32, rs2: u32) -> u32 {
    i_type(0x33, rd, rs1, rs2)
}

pub const fn ld(rd: u32, base: u32, offset: u32) -> u32 {
    i_type(0x3003, rd, base, offset)
}

pub const fn lwu(rd: u32, base: u32, offset: u32) -> u32 {
    i_type(0x6003, rd, base, offset)
}

pub const fn sd(source: u32, base: u32) -> u32 {
    i_type(0x3023, 0, base, source)
}

pub const fn jalr(rd: u32, base: u32, offset: u32) -> u32 {
    i_type(0x67, rd, base, offset)
}

pub const fn lui(rd: u32, value: u32) -> u32 {
    with_upper(0x37 | rd << 7, value)
}

pub const fn auipc(rd: u32, offset: u32) -> u32 {
    with_upper(0x17 | rd << 7, offset)
}

pub const fn beqz(source: u32, offset: i32) -> u32 {
    with_branch_offset(0x63 | source << 15, offset as u32)
}

pub const fn jump(offset: i32) -> u32 {
    with_jump_offset(0x6f, offset as u32)
}

/// The number of the supervisor service called `name`. Numbers follow from names, so a load module keeps working
/// when services are added; all lie above Linux's.
pub const fn service_number(name: &str) -> u32 {
    let (bytes, mut hash, mut index) = (name.as_bytes(), 0x811c_9dc5u32, 0);
    while index < bytes.len() {
        hash = (hash ^ bytes[index] as u32).wrapping_mul(0x0100_0193);
        index += 1;
    }
    0x2000_0000 | hash >> 3
}

/// Calls a supervisor service. The number takes `a7`, so an eighth argument moves to `t0`.
pub const fn call_service(name: &str) -> [u32; 4] {
    let number = service_number(name);
    [addi(T0, A7, 0), lui(A7, number), addi(A7, A7, number), ECALL]
}

/// Has the loader bring in the overlay numbered in `t1`, and divert the return.
pub const ENTER_OVERLAY: &str = "__mycc_enter_overlay";
/// Has the loader bring back the caller's overlay, and restore `ra`.
pub const LEAVE_OVERLAY: &str = "__mycc_leave_overlay";
/// Has the loader bind the stub that made the call, and go on to the routine.
pub const BIND: &str = "__mycc_bind";

pub fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
