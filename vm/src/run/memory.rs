//! Handlers that reach the program's memory.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst, fence};

use mycc_ir::{AtomicOp, Type, UnaryOp};

use super::{CELL, CONSTANT, Handler, Instruction, Machine, NONE, Source, type_of};
use crate::step::{Action, Mode};

/// How an index becomes 64 bits wide.
#[derive(Clone, Copy)]
enum Width {
    Whole,
    Signed,
    Unsigned,
}

pub(super) fn choose(action: Action, [a, b, c]: [Source; 3]) -> Option<Handler> {
    let width = |mode: Mode| {
        mode.extension
            .map_or(Width::Whole, |op| if op == UnaryOp::SignExtend { Width::Signed } else { Width::Unsigned })
    };
    macro_rules! each_mode {
        ($mode:expr, $body:expr) => {
            specialise!(BASE = a, Source[None Cell Accumulator Constant Frame], if b == Source::None {
                const INDEX: u8 = NONE;
                const WIDTH: u8 = 0;
                $body
            } else {
                specialise!(INDEX = b, Source[Cell Accumulator], specialise!(WIDTH = width($mode), Width[Whole Signed Unsigned], $body))
            })
        };
    }
    match action {
        Action::Load { ty, to, mode, .. } if ty == to => {
            specialise!(TY = ty, Type[I8 I16 I32 I64 F32 F64], each_mode!(mode, Some(load::<TY, TY, BASE, INDEX, WIDTH> as Handler)))
        }
        Action::Load { ty, to, mode, .. } => specialise!(TY = ty, Type[I8 I16 I32], specialise!(TO = to, Type[I32 I64],
            each_mode!(mode, Some(load::<TY, TO, BASE, INDEX, WIDTH> as Handler)))),
        Action::Store { ty, mode } => {
            specialise!(TY = ty, Type[I8 I16 I32 I64 F32 F64], specialise!(VALUE = c, Source[Cell Accumulator Constant],
            each_mode!(mode, Some(store::<TY, VALUE, BASE, INDEX, WIDTH> as Handler))))
        }
        Action::FrameAddress { .. } => Some(frame_address),
        Action::CopyArgument { .. } => Some(copy_argument),
        Action::ThreadLocal(_) => Some(thread_local),
        Action::Atomic { .. } => Some(atomic_update),
        Action::CompareExchange { .. } => Some(compare_exchange),
        _ => Some(full_fence),
    }
}

impl Machine {
    #[inline(always)]
    unsafe fn address(&self, base: u8, index: u8, width: u8) -> *mut u8 {
        // SAFETY: see the module's contract.
        let ([offset, scale], base, index) =
            unsafe { (self.instruction().details, self.input(0, base, Type::I64), self.input(1, index, Type::I64)) };
        let index = match [Width::Whole, Width::Signed, Width::Unsigned][usize::from(width)] {
            Width::Whole => index,
            Width::Signed => index as i32 as u64,
            Width::Unsigned => index as u32 as u64,
        };
        base.wrapping_add(offset as u64).wrapping_add(index.wrapping_mul(scale as u64)) as *mut u8
    }
}

handler! {
    fn load[const TY: u8, const TO: u8, const BASE: u8, const INDEX: u8, const WIDTH: u8](machine) {
        let (address, ty, to) = (machine.address(BASE, INDEX, WIDTH), type_of(TY), type_of(TO));
        let bits = match ty.bytes() {
            1 => address.read().into(),
            2 => address.cast::<u16>().read_unaligned().into(),
            4 => address.cast::<u32>().read_unaligned().into(),
            _ => address.cast::<u64>().read_unaligned(),
        };
        machine.mark();
        machine.finish(to, if TY == TO { bits } else { ty.signed(bits) as u64 & to.mask() })
    }
}

handler! {
    fn store[const TY: u8, const VALUE: u8, const BASE: u8, const INDEX: u8, const WIDTH: u8](machine) {
        let (address, bits) = (machine.address(BASE, INDEX, WIDTH), machine.input(2, VALUE, type_of(TY)));
        match type_of(TY).bytes() {
            1 => address.write(bits as u8),
            2 => address.cast::<u16>().write_unaligned(bits as u16),
            4 => address.cast::<u32>().write_unaligned(bits as u32),
            _ => address.cast::<u64>().write_unaligned(bits),
        }
        machine.mark();
        machine.next()
    }
}

handler! {
    fn frame_address(machine) {
        machine.finish(Type::ADDRESS, (machine.frame as u64).wrapping_add(machine.instruction().details[0] as u64))
    }
}

handler! {
    fn copy_argument(machine) {
        let [offset, size] = machine.instruction().details;
        machine.frame.add(offset as usize).copy_from(machine.input(0, CELL, Type::ADDRESS) as *const u8, size as usize);
        machine.next()
    }
}

handler! {
    fn thread_local(machine) {
        machine.finish(Type::ADDRESS, mycc_host::thread_local_address(machine.input(0, CONSTANT, Type::ADDRESS) as usize) as u64)
    }
}

/// Runs `$body` with `$atomic` as the atomic integer of type `$ty` at the step's first input, and gives the result.
macro_rules! with_atomic {
    ($machine:ident, $ty:expr, |$atomic:ident| $body:expr) => {{
        let address = $machine.input(0, CELL, Type::ADDRESS);
        match $ty {
            Type::I8 => u64::from({
                let $atomic = AtomicU8::from_ptr(address as *mut _);
                $body
            }),
            Type::I16 => u64::from({
                let $atomic = AtomicU16::from_ptr(address as *mut _);
                $body
            }),
            Type::I32 => u64::from({
                let $atomic = AtomicU32::from_ptr(address as *mut _);
                $body
            }),
            _ => {
                let $atomic = AtomicU64::from_ptr(address as *mut _);
                $body
            }
        }
    }};
}

handler! {
    fn atomic_update(machine) {
        let ((op, ty, _), value) = (machine.kinds(), machine.input(1, CELL, Type::I64));
        let old = with_atomic!(machine, ty, |atomic| match AtomicOp::ALL[op] {
            AtomicOp::Exchange => atomic.swap(value as _, SeqCst),
            AtomicOp::Add => atomic.fetch_add(value as _, SeqCst),
            AtomicOp::Sub => atomic.fetch_sub(value as _, SeqCst),
            AtomicOp::And => atomic.fetch_and(value as _, SeqCst),
            AtomicOp::Or => atomic.fetch_or(value as _, SeqCst),
            AtomicOp::Xor => atomic.fetch_xor(value as _, SeqCst),
            AtomicOp::Nand => atomic.fetch_nand(value as _, SeqCst),
        });
        machine.finish(ty, old)
    }
}

handler! {
    fn compare_exchange(machine) {
        let (ty, expected, replacement) = (machine.kinds().1, machine.input(1, CELL, Type::I64), machine.input(2, CELL, Type::I64));
        let old = with_atomic!(machine, ty, |atomic| atomic.compare_exchange(expected as _, replacement as _, SeqCst, SeqCst).unwrap_or_else(|old| old));
        machine.finish(ty, old)
    }
}

handler! {
    fn full_fence(machine) {
        fence(SeqCst);
        machine.next()
    }
}
