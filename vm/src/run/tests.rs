//! Every handler must jump to the next, not call it, or a long run would overflow the stack.

use std::sync::atomic::{AtomicUsize, Ordering};

use mycc_ir::{AtomicOp, BinaryOp, Condition, Type, UnaryOp};

use super::{Handler, Instruction, Source, choose};
use crate::step::{Action, Mode};

static STACK_POINTER: AtomicUsize = AtomicUsize::new(0);

#[unsafe(naked)]
unsafe extern "sysv64" fn note_stack(_: *const Instruction, _: *mut u8, _: u64, _: f64, _: f32) {
    std::arch::naked_asm!("mov [rip + {}], rsp", "ret", sym STACK_POINTER)
}

fn actions() -> Vec<Action> {
    let types = [Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];
    let mut actions = vec![
        Action::Move { target: None },
        Action::Move { target: Some(0) },
        Action::Jump { target: 0 },
        Action::Fence,
    ];
    actions.extend([
        Action::FrameAddress { offset: 0, is_callers: false },
        Action::Table { length: 0 },
        Action::Select { ty: Type::I8 },
    ]);
    actions.extend([Action::Atomic { op: AtomicOp::Add, ty: Type::I8 }, Action::CompareExchange { ty: Type::I8 }]);
    actions.push(Action::CopyArgument { offset: 0, size: 0 });
    for ty in types {
        for &first in BinaryOp::ALL {
            actions.push(Action::Binary { op: first, ty });
            actions.extend(
                BinaryOp::ALL
                    .iter()
                    .flat_map(|&second| [false, true].map(|is_swapped| Action::Pair { first, second, is_swapped, ty })),
            );
        }
        for &condition in Condition::ALL {
            actions.push(Action::Compare { condition, ty });
            actions.extend([false, true].map(|when| Action::Branch { condition, ty, when, target: 0 }));
        }
        actions.extend(UnaryOp::ALL.iter().flat_map(|&op| types.map(|to| Action::Unary { op, from: ty, to })));
        for extension in [None, Some(UnaryOp::SignExtend), Some(UnaryOp::ZeroExtend)] {
            let mode = Mode { extension, scale: 0, offset: 0 };
            actions.push(Action::Store { ty, mode });
            actions.extend(types.map(|to| Action::Load { ty, to, mode, is_pinned: false }));
        }
    }
    actions
}

/// Runs one instruction, whose every input is a writable address that no division faults on.
#[inline(never)]
fn stack_after(handler: Handler, details: [i32; 2], memory: usize) -> usize {
    let word = memory as u64 + 0x101;
    let mut code = [Instruction { handler: note_stack, result: 8, inputs: [128; 3], details: [0; 2] }; 5];
    code[0] = Instruction { handler, details, ..code[0] };
    let mut frame = [word; 32];
    // SAFETY: the constant lies in the last instruction, which never runs, and the instruction fits its handler.
    unsafe {
        code.as_mut_ptr().add(4).cast::<u64>().write(word);
        std::hint::black_box(handler)(code.as_ptr(), frame.as_mut_ptr().cast(), word, 1.0, 1.0);
    }
    STACK_POINTER.load(Ordering::Relaxed)
}

#[test]
fn no_handler_grows_the_stack() {
    // Low memory, which an instruction's own offset can reach.
    let memory = mycc_host::allocate_code(4096, 4096).unwrap() as usize;
    let level = stack_after(note_stack, [0; 2], memory);
    let mut checked = std::collections::HashSet::new();
    for action in actions() {
        for sources in Source::ALL
            .into_iter()
            .flat_map(|a| Source::ALL.into_iter().flat_map(move |b| Source::ALL.map(|c| [a, b, c])))
        {
            let Some(handler) = choose(action, sources).filter(|&handler| checked.insert(handler as usize)) else {
                continue;
            };
            let details = match action {
                Action::Load { .. } | Action::Store { .. } => {
                    [if sources[0] == Source::None { memory as i32 } else { 0 }, 0]
                }
                Action::Move { .. } | Action::Jump { .. } | Action::Branch { .. } => {
                    [size_of::<Instruction>() as i32, 0]
                }
                Action::Table { .. } | Action::CopyArgument { .. } => [0; 2],
                _ => [0, Type::I8 as i32 * 0x101],
            };
            assert_eq!(stack_after(handler, details, memory), level, "{action:?}");
        }
    }
    assert!(checked.len() > 1000);
}
