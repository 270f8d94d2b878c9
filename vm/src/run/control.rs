//! Handlers that move values and jump.

use mycc_ir::{Condition, Type, evaluate_compare};

use super::{CONSTANT, Handler, Instruction, Machine, NONE, Source, type_of};
use crate::step::Action;

pub(super) fn choose(action: Action, [a, b, c]: [Source; 3]) -> Option<Handler> {
    match action {
        Action::Move { target } => {
            specialise!(A = a, Source[Cell Accumulator Constant], specialise!(B = b, Source[None Cell Constant],
            Some(if target.is_some() { copy::<A, B, true> as Handler } else { copy::<A, B, false> })))
        }
        Action::Jump { .. } => Some(jump),
        Action::Branch { condition, ty, .. } if c != Source::None => {
            specialise!(CONDITION = condition, Condition[Eq Ne SLt SLe SGt SGe ULt ULe UGt UGe], specialise!(TY = ty, Type[I32 I64],
                specialise!(A = a, Source[Cell Accumulator], specialise!(B = b.in_memory(), Source[Cell Constant],
                    Some(branch::<CONDITION, TY, A, B, true, true> as Handler)))))
        }
        Action::Branch { condition, ty, when: true, .. } => {
            each_comparison!(condition, ty, two_sources!(a, b, branch::<CONDITION, TY, A, B, false, true>))
        }
        Action::Branch { condition, ty, .. } => specialise!(CONDITION = condition, Condition[FLt FLe FGt FGe],
            specialise!(TY = ty, Type[F32 F64], two_sources!(a, b, branch::<CONDITION, TY, A, B, false, false>))),
        Action::Table { .. } => specialise!(A = a, Source[Cell Accumulator], Some(table::<A> as Handler)),
        _ => Some(trap),
    }
}

handler! {
    fn copy[const A: u8, const B: u8, const JUMPS: bool](machine) {
        machine.set_cell(machine.instruction().result, machine.input(0, A, Type::I64));
        if B != NONE {
            machine.set_cell(machine.instruction().inputs[2], machine.input(1, B, Type::I64));
        }
        if JUMPS { machine.jump() } else { machine.next() }
    }
}

handler! {
    fn jump(machine) {
        machine.jump()
    }
}

handler! {
    fn branch[const CONDITION: u8, const TY: u8, const A: u8, const B: u8, const ADDS: bool, const WHEN: bool](machine) {
        let ty = type_of(TY);
        let (mut left, right) = (machine.input(0, A, ty), machine.input(1, B, ty));
        if ADDS {
            left = left.wrapping_add(machine.input(2, CONSTANT, ty)) & ty.mask();
            machine.keep(ty, left);
        }
        if evaluate_compare(Condition::ALL[usize::from(CONDITION)], ty, left, right) == WHEN {
            // A real branch, which the processor predicts; a conditional move would make it wait for the comparison.
            machine.mark();
            return machine.jump().run();
        }
        machine.next()
    }
}

handler! {
    fn table[const A: u8](machine) {
        let entry = machine.input(0, A, Type::I32).min(machine.instruction().details[0] as u64);
        machine.at = machine.at.add(1 + entry as usize);
        machine.jump()
    }
}

#[unsafe(naked)]
pub unsafe extern "sysv64" fn trap(_: *const Instruction, _: *mut u8, _: u64, _: f64, _: f32) {
    std::arch::naked_asm!("ud2")
}
