//! Writes a lowered signature so that Cranelift puts each argument where the IR's `abi` decided it goes.
//!
//! Cranelift fills registers first and the stack after. So registers are listed first, and unused integer registers
//! are padded out before any stack word, which is always listed as an integer.

use cranelift_codegen::ir::{self as clif, AbiParam, ArgumentPurpose, types};
use cranelift_codegen::isa::CallConv;
use mycc_ir::{Passed, Signature, Target, Type};

pub struct Arrangement {
    pub signature: clif::Signature,
    /// For each of Cranelift's parameters, the IR's that it carries, or `None` for padding.
    pub sources: Vec<Option<usize>>,
    /// For a call that goes through a variadic thunk: the size of its real stack arguments. The callee follows them.
    pub thunk_stack_bytes: Option<u32>,
}

pub fn clif_type(ty: Type) -> clif::Type {
    match ty {
        Type::I8 => types::I8,
        Type::I16 => types::I16,
        Type::I32 => types::I32,
        Type::I64 => types::I64,
        Type::F32 => types::F32,
        Type::F64 => types::F64,
        Type::I8x16 => types::I8X16,
        Type::I16x8 => types::I16X8,
        Type::I32x4 => types::I32X4,
        Type::I64x2 => types::I64X2,
        Type::F32x4 => types::F32X4,
        Type::F64x2 => types::F64X2,
        Type::Void | Type::I128 | Type::F80 => types::INVALID,
    }
}

pub fn arrange(signature: &Signature, target: Target) -> Arrangement {
    let (registers, stack): (Vec<_>, Vec<_>) =
        join_halves(&signature.params).partition(|(_, passed)| matches!(passed, Passed::Scalar(_)));
    let has_thunk = signature.variadic.is_some() && target == Target::X86_64;
    let integers = registers.iter().filter(|(_, passed)| passed.value_type().is_integer()).count();
    let padding =
        if stack.is_empty() && !has_thunk { 0 } else { target.integer_argument_registers() as usize - integers };
    let listed = registers.iter().map(Some).chain(std::iter::repeat_n(None, padding)).chain(stack.iter().map(Some));

    let mut arranged = clif::Signature::new(CallConv::SystemV);
    let word = AbiParam::new(types::I64);
    arranged.params.extend(listed.clone().map(|entry| entry.map_or(word, |(_, passed)| param(passed))));
    arranged.params.extend(has_thunk.then_some(word));
    arranged.returns.extend(join_halves(&signature.results).map(|(_, passed)| param(passed)));
    if target == Target::Riscv64 {
        arranged.params.iter_mut().chain(&mut arranged.returns).for_each(crate::riscv64::extend);
    }
    let stack_bytes =
        stack.iter().map(|(_, passed)| if let Passed::StackBlock(size) = passed { *size } else { 8 }).sum();
    Arrangement {
        signature: arranged,
        sources: listed.map(|entry| entry.map(|&(index, _)| index)).collect(),
        thunk_stack_bytes: has_thunk.then_some(stack_bytes),
    }
}

/// Lists each item with its index, but a lower half and its [`Passed::UpperHalf`] as one vector.
fn join_halves(list: &[Passed]) -> impl Iterator<Item = (usize, &Passed)> {
    static VECTOR: Passed = Passed::Scalar(Type::F64x2);
    let items = list.iter().enumerate().filter(|(_, passed)| **passed != Passed::UpperHalf);
    items.map(|(index, passed)| (index, if has_upper_half(list, index) { &VECTOR } else { passed }))
}

pub fn has_upper_half(list: &[Passed], index: usize) -> bool {
    list.get(index + 1) == Some(&Passed::UpperHalf)
}

fn param(passed: &Passed) -> AbiParam {
    match *passed {
        Passed::StackWord(ty) => AbiParam::new(clif_type(ty).as_int()),
        Passed::StackBlock(size) => AbiParam::special(types::I64, ArgumentPurpose::StructArgument(size)),
        _ => AbiParam::new(clif_type(passed.value_type())),
    }
}
