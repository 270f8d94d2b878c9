//! What compiled code calls for lack of an instruction: 128-bit division and conversions, and x87 arithmetic.

use super::Handler;
use crate::Process;
use crate::fault::{Cause, Served};
use crate::isa::Register;
use std::arch::asm;

/// An x87 computation on up to two operands in memory, which leaves a result in memory.
macro_rules! x87 {
    ($process:ident, $first:expr, $second:expr, $($instruction:literal),*) => {{
        let (first, second, mut result): ([u8; 16], [u8; 16], _) = ($first, $second, [0u8; 16]);
        // SAFETY: the instructions touch only these three locals, and leave the x87 stack empty.
        $process.on_host(|| unsafe {
            asm!($($instruction),*, in("rsi") &first, in("rdx") &second, in("rdi") &mut result, clobber_abi("C"))
        })?;
        u128::from_le_bytes(result)
    }};
}

macro_rules! binary {
    ($instruction:literal) => {
        |process| {
            let [_, left, right] = process.arguments();
            let (left, right) = (process.extended(left)?, process.extended(right)?);
            let result = x87!(
                process,
                left,
                right,
                "fld tbyte ptr [rsi]",
                "fld tbyte ptr [rdx]",
                $instruction,
                "fstp tbyte ptr [rdi]"
            );
            process.store_extended(result)
        }
    };
}

/// Runs on the `long double` that the first argument points to.
macro_rules! from_extended {
    ($process:ident, $($instruction:literal),*) => {
        x87!($process, $process.extended($process.arguments::<1>()[0])?, [0; 16], "fld tbyte ptr [rsi]", $($instruction),*) as u64
    };
}

macro_rules! to_extended {
    ($process:ident, $operand:expr, $($instruction:literal),*) => {{
        let result = x87!($process, $operand, [0; 16], $($instruction),*, "fstp tbyte ptr [rdi]");
        $process.store_extended(result)
    }};
}

pub const SERVICES: &[(&str, Handler)] = &[
    ("__divti3", |process| {
        process.divide(|a, b| (a as i128).checked_div(b as i128).map_or(a, |result| result as u128))
    }),
    ("__modti3", |process| process.divide(|a, b| (a as i128).wrapping_rem(b as i128) as u128)),
    ("__udivti3", |process| process.divide(|a, b| a / b)),
    ("__umodti3", |process| process.divide(|a, b| a % b)),
    ("__floattisf", |process| process.return_single(process.wide_argument(0) as i128 as f32)),
    ("__floatuntisf", |process| process.return_single(process.wide_argument(0) as f32)),
    ("__floattidf", |process| process.return_float((process.wide_argument(0) as i128 as f64).to_bits())),
    ("__floatuntidf", |process| process.return_float((process.wide_argument(0) as f64).to_bits())),
    ("__fixdfti", |process| process.return_wide(f64::from_bits(process.register(Register::FA0)) as i128 as u128)),
    ("__fixunsdfti", |process| process.return_wide(f64::from_bits(process.register(Register::FA0)) as u128)),
    // RV64GC has no instructions for these, so gcc's code calls them.
    ("__clzdi2", |process| Ok(process.arguments::<1>()[0].leading_zeros().into())),
    ("__ctzdi2", |process| Ok(process.arguments::<1>()[0].trailing_zeros().into())),
    ("__popcountdi2", |process| Ok(process.arguments::<1>()[0].count_ones().into())),
    ("__bswapsi2", |process| Ok((process.arguments::<1>()[0] as i32).swap_bytes() as u64)),
    ("__bswapdi2", |process| Ok(process.arguments::<1>()[0].swap_bytes())),
    ("__mycc_f80_add", binary!("faddp st(1), st")),
    ("__mycc_f80_sub", binary!("fsubp st(1), st")),
    ("__mycc_f80_mul", binary!("fmulp st(1), st")),
    ("__mycc_f80_div", binary!("fdivp st(1), st")),
    ("__mycc_f80_sqrt", |process| {
        to_extended!(process, process.extended(process.register(Register::A1))?, "fld tbyte ptr [rsi]", "fsqrt")
    }),
    ("__mycc_f80_from_f64", |process| {
        to_extended!(process, u128::from(process.register(Register::FA0)).to_le_bytes(), "fld qword ptr [rsi]")
    }),
    ("__mycc_f80_from_i64", |process| {
        to_extended!(process, u128::from(process.register(Register::A1)).to_le_bytes(), "fild qword ptr [rsi]")
    }),
    ("__mycc_f80_to_f32", |process| {
        let bits = from_extended!(process, "fstp dword ptr [rdi]");
        process.return_single(f32::from_bits(bits as u32))
    }),
    ("__mycc_f80_to_f64", |process| {
        let bits = from_extended!(process, "fstp qword ptr [rdi]");
        process.return_float(bits)
    }),
    ("__mycc_f80_to_i64", |process| Ok(from_extended!(process, "fisttp qword ptr [rdi]"))),
    ("__mycc_f80_compare", |process| {
        let [left, right] = process.arguments();
        let (left, right) = (process.extended(left)?, process.extended(right)?);
        let flags = x87!(
            process,
            left,
            right,
            "fld tbyte ptr [rdx]",
            "fld tbyte ptr [rsi]",
            "fucomip st, st(1)",
            "fstp st(0)",
            "setp byte ptr [rdi]",
            "setb byte ptr [rdi + 1]",
            "seta byte ptr [rdi + 2]"
        );
        let [unordered, less, greater, ..] = flags.to_le_bytes();
        Ok(((unordered * 3) | less | greater << 1).into())
    }),
];

impl Process {
    fn wide_argument(&self, index: usize) -> u128 {
        let words = self.arguments::<4>();
        u128::from(words[2 * index + 1]) << 64 | u128::from(words[2 * index])
    }

    fn divide(&mut self, operation: fn(u128, u128) -> u128) -> Served<u64> {
        match (self.wide_argument(0), self.wide_argument(1)) {
            (_, 0) => Err(Cause::Division.into()),
            (dividend, divisor) => self.return_wide(operation(dividend, divisor)),
        }
    }

    fn return_wide(&mut self, value: u128) -> Served<u64> {
        self.set_register(Register::A1, (value >> 64) as u64);
        Ok(value as u64)
    }

    fn return_float(&mut self, bits: u64) -> Served<u64> {
        self.set_register(Register::FA0, bits);
        Ok(0)
    }

    fn return_single(&mut self, value: f32) -> Served<u64> {
        self.return_float(0xffff_ffff << 32 | u64::from(value.to_bits()))
    }

    fn extended(&self, address: u64) -> Served<[u8; 16]> {
        let mut bytes = [0; 16];
        bytes[..10].copy_from_slice(self.memory.bytes(address, 10)?);
        Ok(bytes)
    }

    fn store_extended(&mut self, value: u128) -> Served<u64> {
        self.memory.write(self.register(Register::A0), &value.to_le_bytes()[..10])?;
        Ok(0)
    }
}
