//! The library functions that lowered code calls for what no instruction does. Every engine supplies them.

use crate::{Effects, Signature, Type};

crate::spelled! {
    /// `__mycc_f80_*` take the addresses of their `F80` operands, the result's first. The rest have their C meaning.
    Helper {
        Memmove "memmove",
        Memset "memset",
        /// Lowering no longer calls these two, but stored IR may.
        Malloc "malloc",
        Free "free",
        SDiv128 "__divti3",
        UDiv128 "__udivti3",
        SRem128 "__modti3",
        URem128 "__umodti3",
        /// Lowering no longer calls these four, but stored IR does.
        I128ToF32 "__floattisf",
        I128ToF64 "__floattidf",
        U128ToF32 "__floatuntisf",
        U128ToF64 "__floatuntidf",
        F64ToI128 "__fixdfti",
        F64ToU128 "__fixunsdfti",
        F80Add "__mycc_f80_add",
        F80Sub "__mycc_f80_sub",
        F80Mul "__mycc_f80_mul",
        F80Div "__mycc_f80_div",
        F80Sqrt "__mycc_f80_sqrt",
        /// 0 if equal, 1 if the first is less, 2 if it is greater, 3 if either is NaN.
        F80Compare "__mycc_f80_compare",
        F80FromF64 "__mycc_f80_from_f64",
        F80FromI64 "__mycc_f80_from_i64",
        F80ToF32 "__mycc_f80_to_f32",
        F80ToF64 "__mycc_f80_to_f64",
        /// Towards zero; the least integer if out of range.
        F80ToI64 "__mycc_f80_to_i64",
        /// x86-64 only: puts a function's result on the x87 stack.
        F80Push "__mycc_f80_push",
        /// x86-64 only: takes a call's result off the x87 stack.
        F80Pop "__mycc_f80_pop",
    }
}

impl Helper {
    /// The C signature, with each 128-bit integer as the two registers that both targets use for it.
    pub fn signature(self) -> Signature {
        use Helper::*;
        use Type::{F32, F64, I32, I64};
        let (params, results): (&[Type], &[Type]) = match self {
            Memmove | Memset | F80Add | F80Sub | F80Mul | F80Div => (&[I64, I64, I64], &[]),
            Malloc | F80ToI64 => (&[I64], &[I64]),
            Free | F80Push | F80Pop => (&[I64], &[]),
            SDiv128 | UDiv128 | SRem128 | URem128 => (&[I64; 4], &[I64, I64]),
            I128ToF32 | U128ToF32 => (&[I64, I64], &[F32]),
            I128ToF64 | U128ToF64 => (&[I64, I64], &[F64]),
            F64ToI128 | F64ToU128 => (&[F64], &[I64, I64]),
            F80Sqrt | F80FromI64 => (&[I64, I64], &[]),
            F80Compare => (&[I64, I64], &[I32]),
            F80FromF64 => (&[I64, F64], &[]),
            F80ToF32 => (&[I64], &[F32]),
            F80ToF64 => (&[I64], &[F64]),
        };
        Signature {
            results: results.iter().copied().map(crate::Passed::Scalar).collect(),
            ..Signature::new(params, Type::Void)
        }
    }

    pub fn effects(self) -> Effects {
        use Helper::*;
        match self {
            SDiv128 | UDiv128 | SRem128 | URem128 | F64ToI128 | F64ToU128 => Effects::None,
            I128ToF32 | I128ToF64 | U128ToF32 | U128ToF64 => Effects::None,
            F80Compare | F80ToF32 | F80ToF64 | F80ToI64 => Effects::ReadOnly,
            // A program may bring its own allocator.
            Malloc | Free => Effects::Any,
            _ => Effects::Leaf,
        }
    }
}
