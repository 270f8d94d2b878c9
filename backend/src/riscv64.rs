//! What is particular to RV64 code and objects.

use std::borrow::Cow;
use std::ops::Range;

use cranelift_codegen::MachTrap;
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{AbiParam, TrapCode, types};
use mycc_ir::{Function, Linkage, Module, Symbol, SymbolKind, Type};
use object::elf;

use crate::dynamic_frame::Stub;

pub const TRIPLE: &str = "riscv64gc-unknown-linux-gnu";
pub const EXTENSIONS: &[&str] =
    &["has_m", "has_a", "has_f", "has_d", "has_zicsr", "has_zifencei", "has_zca", "has_zcd"];
pub const ELF_FLAGS: elf::FileFlags = elf::EF_RISCV_RVC.with(elf::EF_RISCV_FLOAT_ABI_DOUBLE);

/// Functions that take a `jmp_buf`, a `va_list`, a `struct stat` or x86-64's floating-point constants.
const CONVERTED: &str = "setjmp _setjmp __sigsetjmp longjmp _longjmp siglongjmp \
    vprintf vfprintf vsprintf vsnprintf vasprintf vdprintf vwprintf vfwprintf vswprintf \
    vscanf vfscanf vsscanf vwscanf vfwscanf vswscanf \
    stat lstat fstat fstatat stat64 lstat64 fstat64 fstatat64 \
    feclearexcept feraiseexcept fetestexcept fegetexceptflag fesetexceptflag fegetround fesetround \
    fegetenv fesetenv feholdexcept feupdateenv strtold wcstold nexttoward nexttowardf";

const FORMATTING: &str = "printf fprintf sprintf snprintf asprintf dprintf wprintf fwprintf swprintf \
    scanf fscanf sscanf wscanf fwscanf swscanf";

/// Functions whose `long double` version ends in `l`.
const MATHEMATICAL: &str = "acos asin atan cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 exp10 expm1 \
    log log10 log1p log2 logb cbrt fabs sqrt erf erfc lgamma tgamma j0 j1 y0 y1 jn yn \
    ceil floor nearbyint rint round roundeven trunc significand atan2 hypot pow fmod remainder drem copysign \
    nextafter nexttoward fdim fmax fmin fma ldexp scalbn scalbln frexp remquo modf sincos nan ilogb \
    isinf isnan finite __isinf __isnan __finite __fpclassify __signbit __issignaling lrint llrint lround llround \
    cabs carg creal cimag cacos casin catan ccos csin ctan cacosh casinh catanh ccosh csinh ctanh \
    cexp clog csqrt conj cproj cpow";

/// A symbol's name in an object. The program was compiled against x86-64's headers, so a library function whose
/// arguments RV64 lays out differently gets a private name: the machine's library has it, and RV64 glibc does not.
pub fn object_name(symbol: &Symbol, module: &Module) -> Cow<'static, str> {
    let name = symbol.name.as_str();
    let plain = name.strip_prefix("__isoc99_").or_else(|| name.strip_prefix("__isoc23_")).unwrap_or(name);
    let is_in = |list: &str, name: &str| list.split(' ').any(|listed| listed == name);
    // A `long double` may reach these without their type showing it.
    let has_f80 = |(_, function): (_, &Function)| function.values.values().any(|inst| inst.ty == Type::F80);
    let formats_f80 = || is_in(FORMATTING, plain) && !symbol.is_defined() && module.functions().any(has_f80);
    let is_private = symbol.kind == SymbolKind::Function
        && symbol.linkage != Linkage::Local
        && (is_in(CONVERTED, plain)
            || formats_f80()
            || plain.strip_suffix('l').is_some_and(|stem| is_in(MATHEMATICAL, stem)));
    match name.strip_prefix("__isoc23_") {
        _ if is_private => format!("__mycc_{plain}").into(),
        // Newer headers ask for C23's versions, which differ only in reading `0b`.
        Some(plain) if plain.ends_with("scanf") => format!("__isoc99_{plain}").into(),
        Some(plain) => plain.into(),
        None => name.into(),
    }
}

/// LP64D keeps a 32-bit integer sign-extended in its register, whether or not its type is signed.
pub fn extend(param: &mut AbiParam) {
    if param.value_type == types::I32 {
        *param = param.sext();
    }
}

/// With the new stack pointer in `a0`, and the size of Cranelift's frame in `t0`.
/// A signal handler must never find live data below `sp`, so `sp` falls before the copy, and rises after it.
const MOVE_FRAME: &[u32] = &[
    0x0001_0313, // mv t1, sp
    0x0053_03b3, // add t2, t1, t0
    0x0465_7063, // bgeu a0, t1, shrink
    0x0000_1e37, // lui t3, 1
    0x41c1_0eb3, // probe: sub t4, sp, t3
    0x01d5_7863, // bgeu a0, t4, last_page
    0x000e_8113, // mv sp, t4
    0x0001_3e83, // ld t4, 0(sp)
    0xff1f_f06f, // j probe
    0x0005_0113, // last_page: mv sp, a0
    0x0001_3e83, // ld t4, 0(sp)
    0x0005_0e13, // mv t3, a0
    0x0273_7a63, // copy_ascending: bgeu t1, t2, done
    0x0003_3e83, // ld t4, 0(t1)
    0x01de_3023, // sd t4, 0(t3)
    0x0083_0313, // addi t1, t1, 8
    0x008e_0e13, // addi t3, t3, 8
    0xfedf_f06f, // j copy_ascending
    0x0055_0e33, // shrink: add t3, a0, t0
    0x0073_7c63, // copy_descending: bgeu t1, t2, done
    0xff83_8393, // addi t2, t2, -8
    0xff8e_0e13, // addi t3, t3, -8
    0x0003_be83, // ld t4, 0(t2)
    0x01de_3023, // sd t4, 0(t3)
    0xfedf_f06f, // j copy_descending
    0x0005_0113, // done: mv sp, a0
];

/// `sub sp, s0, t0`
const RESTORE_FRAME: &[u32] = &[0x4054_0133];

/// `site` is the offset of a call's `auipc` and `jalr`.
pub fn append_stub(code: &mut Vec<u8>, stub: Stub, site: usize, frame_size: u32) {
    const LUI_ADDI_T0: [u32; 2] = [0x0000_02b7, 0x0002_8293];
    // Not through `t0`, which a return address predictor takes for a link register.
    const AUIPC_JR_T1: [u32; 2] = [0x0000_0317, 0x0003_0067];
    let encode_pair = |[upper, lower]: [u32; 2], value: u32| {
        [upper | value.wrapping_add(0x800) & !0xfff, lower | value << 20].map(u32::to_le_bytes).concat()
    };
    let encode_jump = |source: usize, target: usize| encode_pair(AUIPC_JR_T1, target.wrapping_sub(source) as u32);
    let start = code.len().next_multiple_of(2);
    code.resize(start, 0);
    code[site..site + 8].copy_from_slice(&encode_jump(site, start));
    code.extend(encode_pair(LUI_ADDI_T0, frame_size));
    let body = if stub == Stub::MoveFrame { MOVE_FRAME } else { RESTORE_FRAME };
    code.extend(body.iter().flat_map(|word| word.to_le_bytes()));
    code.extend(encode_jump(code.len(), site + 8));
}

/// Cranelift traps with `unimp` before a division that has no result. Another reserved instruction takes its place,
/// by which the machine can name the cause.
pub fn mark_division_faults(code: &mut [u8], traps: &[MachTrap]) {
    let divides = [TrapCode::INTEGER_DIVISION_BY_ZERO, TrapCode::INTEGER_OVERFLOW];
    for trap in traps.iter().filter(|trap| divides.contains(&trap.code)) {
        if let [first @ 0, 0, ..] = &mut code[trap.offset as usize..] {
            *first = 4;
        }
    }
}

/// Cranelift writes "to nearest" into each floating-point instruction, where C wants the mode that `fesetround` set.
/// `range` starts at an instruction. Any constants within it are jumped over, and so are they here.
pub fn round_dynamically(code: &mut [u8], range: Range<u32>) {
    let mut at = range.start as usize;
    while let Some(bytes) = code.get_mut(at..range.end as usize).and_then(<[u8]>::first_chunk_mut) {
        let word = u32::from_le_bytes(*bytes);
        at += match (word & 0x7f, word >> 27) {
            (0x53, 0..=3 | 8 | 11 | 26) | (0x43 | 0x47 | 0x4b | 0x4f, _) if word & 0x7000 == 0 => {
                bytes[1] |= 0x70;
                4
            }
            // A jump forwards is followed. After any other, nothing of this range is run.
            (0x6f, ..16) if word & 0xf80 == 0 => {
                (word & 0xf_f000 | word >> 9 & 0x800 | word >> 20 & 0x7fe).max(4) as usize
            }
            (0x6f | 0x67, _) if word & 0xf80 == 0 => return,
            _ if word & 0xf003 == 0xa001 => {
                let high = word >> 7 & 0x10 | word >> 1 & 0x340 | word << 2 & 0x400;
                (high | word << 1 & 0x80 | word >> 2 & 0xe | word << 3 & 0x20).max(2) as usize
            }
            _ if word & 0xf003 == 0xb001 || word & 0xf07f == 0x8002 => return,
            _ if word & 3 == 3 => 4,
            _ => 2,
        };
    }
}

/// Turns the `ld` after the `auipc` at `offset` into `addi`.
pub fn bypass_got(code: &mut [u8], offset: u32) -> Reloc {
    code[offset as usize + 4] |= 0x10;
    code[offset as usize + 5] &= !0x70;
    Reloc::RiscvPCRelHi20
}

pub fn elf_relocation(kind: Reloc) -> Option<elf::RelocationType> {
    Some(match kind {
        Reloc::Abs8 => elf::R_RISCV_64,
        Reloc::RiscvCallPlt => elf::R_RISCV_CALL_PLT,
        Reloc::RiscvGotHi20 => elf::R_RISCV_GOT_HI20,
        Reloc::RiscvPCRelHi20 => elf::R_RISCV_PCREL_HI20,
        Reloc::RiscvPCRelLo12I => elf::R_RISCV_PCREL_LO12_I,
        Reloc::RiscvTlsGdHi20 => elf::R_RISCV_TLS_GD_HI20,
        _ => return None,
    })
}
