//! What the floating-point and CSR instructions do.
//!
//! Rounding to nearest, the host gives the same bits and flags as RISC-V unless the result is a NaN. Everything else
//! goes to `softfloat`. Flags raised by the host stay in its status register until someone asks for them.
//! An operation's immediate holds the instruction word, for the rounding mode and rs3.

use super::dispatch::{Core, Cursor, Exit, Handler};
use super::integer::{BOX, Forwarded, variant, word};
use super::softfloat::{self, DOUBLE, Precision, Rounding, SINGLE, Unit};
use crate::isa::{Instruction, Opcode};
use crate::memory::Window;
use std::arch::asm;
use std::cmp::Ordering::{Equal, Greater, Less};

const DYNAMIC: u8 = 7;

#[inline(always)]
fn host_status() -> u32 {
    let mut status = 0u32;
    // SAFETY: stores MXCSR in a local.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut status, options(nostack)) };
    status
}

/// The x87 unit, which does `long double` arithmetic, has its own flags in the same bits.
#[inline(always)]
fn read_x87_status() -> u32 {
    let status: u16;
    // SAFETY: reads the x87 status word into a register.
    unsafe { asm!("fnstsw ax", out("ax") status, options(nostack)) };
    status.into()
}

/// The flags that the host has raised since they were last taken, as `fflags` has them.
#[inline(always)]
pub fn host_flags() -> u8 {
    use softfloat::*;
    let status = host_status() | read_x87_status();
    // The denormal-operand flag has no counterpart.
    [(0, INVALID), (2, DIVIDE_BY_ZERO), (3, OVERFLOW), (4, UNDERFLOW), (5, INEXACT)]
        .into_iter()
        .fold(0, |flags, (bit, flag)| flags | ((status >> bit & 1) as u8 * flag))
}

#[inline(always)]
pub fn take_host_flags() -> u8 {
    let flags = host_flags();
    if flags != 0 {
        let cleared = host_status() & !0x3f;
        // SAFETY: only the sticky flags change, on which compiled code never depends.
        unsafe {
            asm!("ldmxcsr [{}]", in(reg) &raw const cleared, options(nostack));
            if read_x87_status() & 0x3f != 0 {
                asm!("fnclex", options(nostack));
            }
        }
    }
    flags
}

trait Float: Copy + PartialOrd {
    const PRECISION: Precision;
    /// The number in a register. A single that is not NaN-boxed counts as a NaN.
    fn unbox(register: u64) -> u64;
    fn boxed(bits: u64) -> u64;
    fn from_register(register: u64) -> Self;
    fn to_register(self) -> u64;
    fn is_number(self) -> bool {
        self.partial_cmp(&self).is_some()
    }
}

impl Float for f32 {
    const PRECISION: Precision = SINGLE;
    fn unbox(register: u64) -> u64 {
        if register >= BOX { register & !BOX } else { SINGLE.nan() }
    }
    fn boxed(bits: u64) -> u64 {
        bits | BOX
    }
    fn from_register(register: u64) -> Self {
        Self::from_bits(Self::unbox(register) as u32)
    }
    fn to_register(self) -> u64 {
        Self::boxed(self.to_bits().into())
    }
}

impl Float for f64 {
    const PRECISION: Precision = DOUBLE;
    fn unbox(register: u64) -> u64 {
        register
    }
    fn boxed(bits: u64) -> u64 {
        bits
    }
    fn from_register(register: u64) -> Self {
        Self::from_bits(register)
    }
    fn to_register(self) -> u64 {
        self.to_bits()
    }
}

#[inline(always)]
fn rs3(at: Cursor) -> u8 {
    32 + (at.immediate as u32 >> 27) as u8
}

/// Runs an instruction from its definition.
#[cold]
#[inline(never)]
fn exact<F: Float>(at: Cursor, core: &mut Core, _: u64, fuel: i64, window: Window) -> Exit {
    match compute::<F>(at, core) {
        Some(value) => at.finish(core, value, fuel, window),
        None => at.trap(core, fuel, Exit::Illegal, 0),
    }
}

#[inline(never)]
fn compute<F: Float>(at: Cursor, core: &mut Core) -> Option<u64> {
    use Opcode::*;
    let instruction = Instruction::decode(at.immediate as u32)?;
    let mode = if instruction.rounding() == DYNAMIC { core.registers.rounding } else { instruction.rounding() };
    let mut unit = Unit { precision: F::PRECISION, rounding: Rounding::from_bits(mode)?, flags: 0 };
    let source = core.get(at.rs1);
    let [a, b, c] = [source, core.get(at.rs2), core.get(rs3(at))].map(F::unbox);
    let sign = F::PRECISION.sign();
    let result = match instruction.opcode {
        FaddS | FaddD => unit.add(a, b),
        FsubS | FsubD => unit.subtract(a, b),
        FmulS | FmulD => unit.multiply(a, b),
        FdivS | FdivD => unit.divide(a, b),
        FsqrtS | FsqrtD => unit.square_root(a),
        FmaddS | FmaddD => unit.multiply_add(a, b, c),
        FmsubS | FmsubD => unit.multiply_add(a, b, c ^ sign),
        FnmsubS | FnmsubD => unit.multiply_add(a ^ sign, b, c),
        FnmaddS | FnmaddD => unit.multiply_add(a ^ sign, b, c ^ sign),
        FminS | FminD => unit.extreme(a, b, Less),
        FmaxS | FmaxD => unit.extreme(a, b, Greater),
        FeqS | FeqD => (unit.compare(a, b, true) == Some(Equal)).into(),
        FltS | FltD => (unit.compare(a, b, false) == Some(Less)).into(),
        FleS | FleD => matches!(unit.compare(a, b, false), Some(Less | Equal)).into(),
        FclassS | FclassD => F::PRECISION.classify(a),
        FcvtWS | FcvtWD => unit.integer_of(a, i32::MIN.into(), i32::MAX.into()) as u64,
        FcvtWuS | FcvtWuD => word(unit.integer_of(a, 0, u32::MAX.into()) as u64),
        FcvtLS | FcvtLD => unit.integer_of(a, i64::MIN.into(), i64::MAX.into()) as u64,
        FcvtLuS | FcvtLuD => unit.integer_of(a, 0, u64::MAX.into()) as u64,
        FcvtSW | FcvtDW => unit.float_of((source as i32).into()),
        FcvtSWu | FcvtDWu => unit.float_of((source as u32).into()),
        FcvtSL | FcvtDL => unit.float_of((source as i64).into()),
        FcvtSLu | FcvtDLu => unit.float_of(source.into()),
        FcvtSD => unit.convert(source, DOUBLE),
        FcvtDS => unit.convert(f32::unbox(source), SINGLE),
        _ => return None,
    };
    core.registers.flags |= unit.flags;
    if !instruction.rd?.is_float() {
        return Some(result);
    }
    let is_replaced = core.has_x86_nans && F::PRECISION.is_nan(result);
    Some(F::boxed(if is_replaced { x86_nan(&instruction, source, [a, b, c], F::PRECISION) } else { result }))
}

fn x86_nan(instruction: &Instruction, source: u64, operands: [u64; 3], precision: Precision) -> u64 {
    const EXTRA_FRACTION_BITS: u32 = 52 - 23;
    let used = [instruction.rs1, instruction.rs2, instruction.rs3].into_iter().flatten().count();
    let passed_on = match instruction.opcode {
        Opcode::FcvtSD => source >> 32 & SINGLE.sign() | source >> EXTRA_FRACTION_BITS & (SINGLE.sign() - 1),
        Opcode::FcvtDS => source << 32 & DOUBLE.sign() | (source & !BOX) << EXTRA_FRACTION_BITS,
        _ => operands.into_iter().take(used).find(|&operand| precision.is_nan(operand)).unwrap_or(precision.sign()),
    };
    passed_on | precision.nan()
}

/// A handler that tries the host first. The short cut sees the raw operands and gives up with `None`.
macro_rules! short_cut {
    ($float:ty, $forwarded:expr, |$at:ident, $core:ident, $a:ident, $b:ident| $attempt:expr) => {{
        fn run<const A: bool, const B: bool>(
            $at: Cursor,
            $core: &mut Core,
            last: u64,
            fuel: i64,
            window: Window,
        ) -> Exit {
            let ($a, $b) = ($core.operand::<A>($at.rs1, last), $core.operand::<B>($at.rs2, last));
            let attempt: Option<u64> = $attempt;
            match attempt {
                Some(value) => $at.finish($core, value, fuel, window),
                None => exact::<$float>($at, $core, last, fuel, window),
            }
        }
        variant!($forwarded, run)
    }};
}

/// The register holding `result()`, if the host can be trusted with it.
#[inline(always)]
fn on_host<F: Float>(core: &Core, result: impl FnOnce() -> F) -> Option<u64> {
    if core.registers.rounding != 0 {
        return None;
    }
    Some(result()).filter(|result| result.is_number()).map(F::to_register)
}

/// The handlers of one precision.
macro_rules! precision {
    ($name:ident, $float:ty, $suffix:literal, [$($opcode:ident),*] as [$($alias:ident),*]) => {
        fn $name(instruction: &Instruction, forwarded: Forwarded) -> Option<Handler> {
            $(const $alias: Opcode = Opcode::$opcode;)*
            type F = $float;
            const SIGN: u64 = F::PRECISION.sign();

            #[inline(always)]
            fn fused(a: F, b: F, mut c: F) -> F {
                // SAFETY: these handlers are chosen only when the host has FMA.
                unsafe {
                    asm!(concat!("vfmadd231", $suffix, " {}, {}, {}"), inout(xmm_reg) c, in(xmm_reg) a, in(xmm_reg) b,
                        options(nomem, nostack));
                }
                c
            }

            /// Rounds toward zero a number known to be in range, raising the inexact flag if it should.
            #[inline(always)]
            fn truncate(a: F) -> u64 {
                let integer;
                // SAFETY: a conversion between registers.
                unsafe {
                    asm!(concat!("cvtt", $suffix, "2si {}, {}"), out(reg) integer, in(xmm_reg) a, options(nomem, nostack));
                }
                integer
            }

            macro_rules! arithmetic {
                (|$a:ident, $b:ident, $c:ident| $value:expr) => {
                    short_cut!(F, forwarded, |at, core, a, b| {
                        let [$a, $b, $c] = [a, b, core.get(rs3(at))].map(F::from_register);
                        on_host::<F>(core, || $value)
                    })
                };
            }
            macro_rules! from_integer {
                ($integer:ty) => {
                    short_cut!(F, forwarded, |at, core, a, _b| on_host(core, || a as $integer as F))
                };
            }
            macro_rules! to_integer {
                ($integer:ty, $extend:expr) => {
                    short_cut!(F, forwarded, |at, core, a, _b| {
                        let a = F::from_register(a);
                        const LEAST: F = <$integer>::MIN as F;
                        const BOUND: F = (<$integer>::MAX as i64 & i64::MAX) as F;
                        (LEAST..BOUND).contains(&a).then(|| $extend(truncate(a)))
                    })
                };
            }
            macro_rules! compare {
                ($method:ident) => {
                    short_cut!(F, forwarded, |at, core, a, b| {
                        let (a, b) = (F::from_register(a), F::from_register(b));
                        (a.is_number() && b.is_number()).then(|| a.$method(&b).into())
                    })
                };
            }
            macro_rules! sign {
                (|$a:ident, $b:ident| $sign:expr) => {
                    short_cut!(F, forwarded, |at, core, a, b| {
                        let ($a, $b) = (F::unbox(a), F::unbox(b));
                        Some(F::boxed($a & !SIGN | $sign & SIGN))
                    })
                };
            }

            let nearest = matches!(instruction.rounding(), 0 | DYNAMIC);
            let has_fma = nearest && is_x86_feature_detected!("fma");
            let truncates = instruction.rounding() == 1;
            Some(match instruction.opcode {
                ADD if nearest => arithmetic!(|a, b, _c| a + b),
                SUB if nearest => arithmetic!(|a, b, _c| a - b),
                MUL if nearest => arithmetic!(|a, b, _c| a * b),
                DIV if nearest => arithmetic!(|a, b, _c| a / b),
                SQRT if nearest => arithmetic!(|a, _b, _c| a.sqrt()),
                MADD if has_fma => arithmetic!(|a, b, c| fused(a, b, c)),
                MSUB if has_fma => arithmetic!(|a, b, c| fused(a, b, -c)),
                NMSUB if has_fma => arithmetic!(|a, b, c| fused(-a, b, c)),
                NMADD if has_fma => arithmetic!(|a, b, c| fused(-a, b, -c)),
                FROM_W if nearest => from_integer!(i32),
                FROM_WU if nearest => from_integer!(u32),
                FROM_L if nearest => from_integer!(i64),
                FROM_LU if nearest => short_cut!(F, forwarded, |at, core, a, _b| {
                    i64::try_from(a).ok().and_then(|a| on_host(core, || a as F))
                }),
                TO_W if truncates => to_integer!(i32, word),
                TO_WU if truncates => to_integer!(u32, word),
                TO_L if truncates => to_integer!(i64, u64::from),
                TO_LU if truncates => to_integer!(u64, u64::from),
                EQ => compare!(eq),
                LT => compare!(lt),
                LE => compare!(le),
                SGNJ => sign!(|a, b| b),
                SGNJN => sign!(|a, b| !b),
                SGNJX => sign!(|a, b| a ^ b),
                _ => return None,
            })
        }
    };
}

precision!(select_single, f32, "ss",
    [FaddS, FsubS, FmulS, FdivS, FsqrtS, FmaddS, FmsubS, FnmsubS, FnmaddS, FcvtSW, FcvtSWu, FcvtSL, FcvtSLu,
     FcvtWS, FcvtWuS, FcvtLS, FcvtLuS, FeqS, FltS, FleS, FsgnjS, FsgnjnS, FsgnjxS] as
    [ADD, SUB, MUL, DIV, SQRT, MADD, MSUB, NMSUB, NMADD, FROM_W, FROM_WU, FROM_L, FROM_LU,
     TO_W, TO_WU, TO_L, TO_LU, EQ, LT, LE, SGNJ, SGNJN, SGNJX]);
precision!(select_double, f64, "sd",
    [FaddD, FsubD, FmulD, FdivD, FsqrtD, FmaddD, FmsubD, FnmsubD, FnmaddD, FcvtDW, FcvtDWu, FcvtDL, FcvtDLu,
     FcvtWD, FcvtWuD, FcvtLD, FcvtLuD, FeqD, FltD, FleD, FsgnjD, FsgnjnD, FsgnjxD] as
    [ADD, SUB, MUL, DIV, SQRT, MADD, MSUB, NMSUB, NMADD, FROM_W, FROM_WU, FROM_L, FROM_LU,
     TO_W, TO_WU, TO_L, TO_LU, EQ, LT, LE, SGNJ, SGNJN, SGNJX]);

/// The handler of a floating-point computation or a CSR instruction.
pub fn select(instruction: &Instruction, forwarded: Forwarded) -> Handler {
    use Opcode::*;
    let nearest = matches!(instruction.rounding(), 0 | DYNAMIC);
    match instruction.opcode {
        Csrrw | Csrrs | Csrrc | Csrrwi | Csrrsi | Csrrci => control_register,
        FcvtSD if nearest => short_cut!(f32, forwarded, |at, core, a, _b| on_host(core, || f64::from_bits(a) as f32)),
        FcvtDS if nearest => {
            short_cut!(f64, forwarded, |at, core, a, _b| on_host(core, || f64::from(f32::from_register(a))))
        }
        // Bit 25 is the low bit of the format field.
        _ if instruction.word >> 25 & 1 == 1 => select_double(instruction, forwarded).unwrap_or(exact::<f64>),
        _ => select_single(instruction, forwarded).unwrap_or(exact::<f32>),
    }
}

fn control_register(at: Cursor, core: &mut Core, _: u64, fuel: i64, window: Window) -> Exit {
    match exchange_control_register(at, core, fuel) {
        Some(old) => at.finish(core, old, fuel, window),
        None => at.trap(core, fuel, Exit::Illegal, 0),
    }
}

#[inline(never)]
fn exchange_control_register(at: Cursor, core: &mut Core, fuel: i64) -> Option<u64> {
    const FFLAGS: u32 = 1;
    const FRM: u32 = 2;
    const FCSR: u32 = 3;
    const CYCLE: u32 = 0xc00;
    const INSTRET: u32 = 0xc02;
    let word = at.immediate as u32;
    let (number, field, action) = (word >> 20, word >> 15 & 31, word >> 12 & 3);
    let operand = if word >> 14 & 1 == 1 { field as u8 } else { core.get(at.rs1) as u8 };
    core.registers.flags |= take_host_flags();
    let (flags, rounding) = (core.registers.flags, core.registers.rounding);
    let old = match number {
        FFLAGS => flags,
        FRM => rounding,
        FCSR => rounding << 5 | flags,
        // Cycles and time are counted in instructions, so that runs repeat.
        CYCLE..=INSTRET if action != 1 && field == 0 => {
            return Some(core.horizon.wrapping_add_signed(i64::from(at.count) - 1 - fuel));
        }
        _ => return None,
    };
    let new = match action {
        1 => operand,
        2 => old | operand,
        _ => old & !operand,
    };
    (core.registers.flags, core.registers.rounding) = match number {
        FFLAGS => (new & 31, rounding),
        FRM => (flags, new & 7),
        _ => (new & 31, new >> 5),
    };
    Some(old.into())
}
