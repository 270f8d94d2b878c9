//! This process's versions of the IR's [`Helper`]s.

use std::arch::global_asm;

use mycc_ir::Helper;

/// Defines each x87 routine between two labels, so that object files can take a copy and need no library of ours.
macro_rules! x87_routines {
    ($($helper:ident: $($line:literal),*;)*) => {
        global_asm!($(
            concat!(".globl mycc_x87_", stringify!($helper), ", mycc_x87_end_", stringify!($helper)),
            concat!(".hidden mycc_x87_", stringify!($helper), ", mycc_x87_end_", stringify!($helper)),
            concat!("mycc_x87_", stringify!($helper), ":"),
            $($line,)*
            "ret",
            concat!("mycc_x87_end_", stringify!($helper), ":"),
        )*);

        /// The position-independent machine code of a helper that works on 80-bit floats.
        pub fn x87_code(helper: Helper) -> Option<&'static [u8]> {
            match helper {
                $(Helper::$helper => {
                    unsafe extern "C" {
                        #[link_name = concat!("mycc_x87_", stringify!($helper))]
                        static START: [u8; 0];
                        #[link_name = concat!("mycc_x87_end_", stringify!($helper))]
                        static END: [u8; 0];
                    }
                    let (start, end) = (&raw const START as usize, &raw const END as usize);
                    // SAFETY: the labels enclose the routine, in text that is readable and never changes.
                    Some(unsafe { std::slice::from_raw_parts(start as *const u8, end - start) })
                })*
                _ => None,
            }
        }
    };
}

x87_routines! {
    F80Add: "fld tbyte ptr [rsi]", "fld tbyte ptr [rdx]", "faddp st(1), st", "fstp tbyte ptr [rdi]";
    F80Sub: "fld tbyte ptr [rsi]", "fld tbyte ptr [rdx]", "fsubp st(1), st", "fstp tbyte ptr [rdi]";
    F80Mul: "fld tbyte ptr [rsi]", "fld tbyte ptr [rdx]", "fmulp st(1), st", "fstp tbyte ptr [rdi]";
    F80Div: "fld tbyte ptr [rsi]", "fld tbyte ptr [rdx]", "fdivp st(1), st", "fstp tbyte ptr [rdi]";
    F80Sqrt: "fld tbyte ptr [rsi]", "fsqrt", "fstp tbyte ptr [rdi]";
    // Carry is set for less and for unordered; "above" and parity give the second bit.
    F80Compare: "fld tbyte ptr [rsi]", "fld tbyte ptr [rdi]", "fucomip st, st(1)", "fstp st(0)",
        "setc al", "seta cl", "setp dl", "or cl, dl", "add cl, cl", "or al, cl", "movzx eax, al";
    F80FromF64: "movsd [rsp - 8], xmm0", "fld qword ptr [rsp - 8]", "fstp tbyte ptr [rdi]";
    F80FromI64: "mov [rsp - 8], rsi", "fild qword ptr [rsp - 8]", "fstp tbyte ptr [rdi]";
    F80ToF32: "fld tbyte ptr [rdi]", "fstp dword ptr [rsp - 8]", "movss xmm0, [rsp - 8]";
    F80ToF64: "fld tbyte ptr [rdi]", "fstp qword ptr [rsp - 8]", "movsd xmm0, [rsp - 8]";
    // `fisttp` is not in the baseline instruction set, so the rounding mode is set to truncation for one store.
    F80ToI64: "fld tbyte ptr [rdi]", "fnstcw [rsp - 10]", "movzx eax, word ptr [rsp - 10]", "or ah, 12", "mov [rsp - 12], ax",
        "fldcw [rsp - 12]", "fistp qword ptr [rsp - 8]", "fldcw [rsp - 10]", "mov rax, [rsp - 8]";
    F80Push: "fld tbyte ptr [rdi]";
    F80Pop: "fstp tbyte ptr [rdi]";
}

/// An `extern "C"` function with the closure's body, as an address.
macro_rules! function {
    (|$($param:ident: $ty:ty),*| -> $result:ty $body:block) => {{
        extern "C" fn helper($($param: $ty),*) -> $result $body
        helper as *const () as usize
    }};
}

pub fn helper_address(helper: Helper) -> usize {
    match helper {
        Helper::Memmove => libc::memmove as *const () as usize,
        Helper::Memset => libc::memset as *const () as usize,
        Helper::Malloc => libc::malloc as *const () as usize,
        Helper::Free => libc::free as *const () as usize,
        Helper::SDiv128 => {
            function!(|left: i128, right: i128| -> i128 { left.wrapping_div(divisor(right as u128) as i128) })
        }
        Helper::UDiv128 => function!(|left: u128, right: u128| -> u128 { left / divisor(right) }),
        Helper::SRem128 => {
            function!(|left: i128, right: i128| -> i128 { left.wrapping_rem(divisor(right as u128) as i128) })
        }
        Helper::URem128 => function!(|left: u128, right: u128| -> u128 { left % divisor(right) }),
        Helper::I128ToF32 => function!(|value: i128| -> f32 { value as f32 }),
        Helper::I128ToF64 => function!(|value: i128| -> f64 { value as f64 }),
        Helper::U128ToF32 => function!(|value: u128| -> f32 { value as f32 }),
        Helper::U128ToF64 => function!(|value: u128| -> f64 { value as f64 }),
        Helper::F64ToI128 => function!(|value: f64| -> i128 { value as i128 }),
        Helper::F64ToU128 => function!(|value: f64| -> u128 { value as u128 }),
        _ => x87_code(helper).map_or(0, |code| code.as_ptr() as usize),
    }
}

/// Faults on zero, as the hardware does for narrower divisions.
fn divisor(value: u128) -> u128 {
    if value == 0 {
        // SAFETY: dividing `edx:eax` by `edx` always faults, so nothing after it runs.
        unsafe { std::arch::asm!("div edx", options(noreturn, nostack)) }
    }
    value
}
