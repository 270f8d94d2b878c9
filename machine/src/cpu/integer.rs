//! What the integer instructions do: the ALU, branches, loads, stores and atomics.

use super::dispatch::{Core, Cursor, Exit, Handler, NO_RESERVATION};
use crate::isa::Opcode;
use crate::memory::Window;

/// Whether rs1 and rs2 are the previous operation's result, which is still in a host register.
#[derive(Clone, Copy)]
pub struct Forwarded(pub bool, pub bool);

/// Picks the instance of a handler that is generic over `Forwarded`.
macro_rules! variant {
    ($forwarded:expr, $handler:ident $(, $parameter:tt)*) => {
        match $forwarded {
            Forwarded(true, _) => $handler::<true, false $(, $parameter)*> as Handler,
            Forwarded(false, true) => $handler::<false, true $(, $parameter)*>,
            Forwarded(false, false) => $handler::<false, false $(, $parameter)*>,
        }
    };
}
pub(super) use variant;

/// The commonest instructions. One handler can run any of these and then the next operation, saving a dispatch.
pub const LEADS: [Opcode; 8] = {
    use Opcode::*;
    [Addi, Add, Addiw, Addw, Slli, Ld, Lw, Sd]
};

/// A handler's index into `LEADS` if it runs no such instruction first.
pub const ALONE: usize = LEADS.len();

/// Runs the leading operation, if there is one, and moves on to the handler's own. A memory access that needs more
/// care leaves for a slower handler, which then dispatches as usual.
macro_rules! lead {
    ($lead:ident, $at:ident, $core:ident, $last:ident, $fuel:ident, $window:ident) => {
        let ($at, $last) = if $lead == ALONE {
            ($at, $last)
        } else {
            let (a, b, immediate) = ($core.get($at.rs1), $core.get($at.rs2), $at.immediate as u64);
            let sum = a.wrapping_add(immediate);
            let result = match LEADS[$lead % ALONE] {
                Opcode::Addi => sum,
                Opcode::Add => a.wrapping_add(b),
                Opcode::Addiw => word(sum),
                Opcode::Addw => word(a.wrapping_add(b)),
                Opcode::Slli => a << (immediate & 63),
                Opcode::Ld if let Some(value) = $window.load_aligned::<8>(sum) => value,
                Opcode::Ld => return load_anywhere::<8, UNSIGNED>($at, $core, sum, $fuel, $window),
                Opcode::Lw if let Some(value) = $window.load_aligned::<4>(sum) => word(value),
                Opcode::Lw => return load_anywhere::<4, SIGNED>($at, $core, sum, $fuel, $window),
                _ if $window.store_aligned::<8>(sum, b) => $last,
                _ => return store_anywhere::<8>($at, $core, $last, $fuel, $window),
            };
            if LEADS[$lead % ALONE] != Opcode::Sd {
                $core.set($at.rd, result);
            }
            ($at.following(), result)
        };
    };
}

/// Defines a handler from the effect of an instruction on its operands.
macro_rules! handler {
    ($forwarded:expr, $lead:tt, |$a:ident, $b:ident, $immediate:ident| $effect:ident($value:expr)) => {{
        fn run<const A: bool, const B: bool, const LEAD: usize>(
            at: Cursor,
            core: &mut Core,
            last: u64,
            fuel: i64,
            window: Window,
        ) -> Exit {
            lead!(LEAD, at, core, last, fuel, window);
            let ($a, $b) = (core.operand::<A>(at.rs1, last), core.operand::<B>(at.rs2, last));
            let $immediate = at.immediate as u64;
            $effect(at, core, last, fuel, window, $value)
        }
        variant!($forwarded, run, $lead)
    }};
}

#[inline(always)]
fn write(at: Cursor, core: &mut Core, _: u64, fuel: i64, window: Window, value: u64) -> Exit {
    at.finish(core, value, fuel, window)
}

#[inline(always)]
fn branch_if(at: Cursor, core: &mut Core, last: u64, fuel: i64, window: Window, taken: bool) -> Exit {
    if taken { at.branch(core, last, fuel, window) } else { at.next(core, last, fuel, window) }
}

/// The 32-bit results of the `W` instructions are sign-extended.
#[inline(always)]
pub fn word(value: u64) -> u64 {
    value as i32 as u64
}

/// The handler of an integer instruction, other than the jumps and `auipc`, which depend on their block. With a `lead`,
/// it is the handler for the operation before, and runs both.
pub fn select(lead: usize, opcode: Opcode, forwarded: Forwarded) -> Option<Handler> {
    let selectors: [fn(_, _) -> _; ALONE + 1] = [
        after::<0>,
        after::<1>,
        after::<2>,
        after::<3>,
        after::<4>,
        after::<5>,
        after::<6>,
        after::<7>,
        after::<ALONE>,
    ];
    selectors[lead](opcode, forwarded)
}

fn after<const LEAD: usize>(opcode: Opcode, forwarded: Forwarded) -> Option<Handler> {
    macro_rules! alu {
        (|$a:ident, $b:ident| $value:expr) => {
            handler!(forwarded, LEAD, |$a, $b, _immediate| write($value))
        };
    }
    macro_rules! alu_immediate {
        (|$a:ident, $b:ident| $value:expr) => {
            handler!(Forwarded(forwarded.0, false), LEAD, |$a, _rs2, $b| write($value))
        };
    }
    macro_rules! branch {
        (|$a:ident, $b:ident| $taken:expr) => {
            handler!(forwarded, LEAD, |$a, $b, _immediate| branch_if($taken))
        };
    }
    macro_rules! atomic {
        (|$old:ident, $b:ident| $new:expr) => {{
            fn run<const SIZE: usize>(at: Cursor, core: &mut Core, _: u64, fuel: i64, window: Window) -> Exit {
                update::<SIZE>(at, core, fuel, window, |$old, $b| $new)
            }
            if opcode.mnemonic().ends_with('w') { run::<4> as Handler } else { run::<8> }
        }};
    }
    use Opcode::*;
    Some(match opcode {
        Lui => alu_immediate!(|_a, b| b),
        Addi => alu_immediate!(|a, b| a.wrapping_add(b)),
        Slti => alu_immediate!(|a, b| ((a as i64) < b as i64).into()),
        Sltiu => alu_immediate!(|a, b| (a < b).into()),
        Xori => alu_immediate!(|a, b| a ^ b),
        Ori => alu_immediate!(|a, b| a | b),
        Andi => alu_immediate!(|a, b| a & b),
        Slli => alu_immediate!(|a, b| a << (b & 63)),
        Srli => alu_immediate!(|a, b| a >> (b & 63)),
        Srai => alu_immediate!(|a, b| (a as i64 >> (b & 63)) as u64),
        Addiw => alu_immediate!(|a, b| word(a.wrapping_add(b))),
        Slliw => alu_immediate!(|a, b| word(a << (b & 31))),
        Srliw => alu_immediate!(|a, b| word((a as u32 >> (b & 31)).into())),
        Sraiw => alu_immediate!(|a, b| (a as i32 >> (b & 31)) as u64),
        Add => alu!(|a, b| a.wrapping_add(b)),
        Sub => alu!(|a, b| a.wrapping_sub(b)),
        Slt => alu!(|a, b| ((a as i64) < b as i64).into()),
        Sltu => alu!(|a, b| (a < b).into()),
        Xor => alu!(|a, b| a ^ b),
        Or => alu!(|a, b| a | b),
        And => alu!(|a, b| a & b),
        Sll => alu!(|a, b| a << (b & 63)),
        Srl => alu!(|a, b| a >> (b & 63)),
        Sra => alu!(|a, b| (a as i64 >> (b & 63)) as u64),
        Addw => alu!(|a, b| word(a.wrapping_add(b))),
        Subw => alu!(|a, b| word(a.wrapping_sub(b))),
        Sllw => alu!(|a, b| word(a << (b & 31))),
        Srlw => alu!(|a, b| word((a as u32 >> (b & 31)).into())),
        Sraw => alu!(|a, b| (a as i32 >> (b & 31)) as u64),
        Mul => alu!(|a, b| a.wrapping_mul(b)),
        Mulh => alu!(|a, b| ((i128::from(a as i64) * i128::from(b as i64)) >> 64) as u64),
        Mulhsu => alu!(|a, b| ((i128::from(a as i64) * i128::from(b)) >> 64) as u64),
        Mulhu => alu!(|a, b| ((u128::from(a) * u128::from(b)) >> 64) as u64),
        Mulw => alu!(|a, b| word(a.wrapping_mul(b))),
        Div => alu!(|a, b| if b == 0 { !0 } else { (a as i64).wrapping_div(b as i64) as u64 }),
        Divu => alu!(|a, b| a.checked_div(b).unwrap_or(!0)),
        Rem => alu!(|a, b| if b == 0 { a } else { (a as i64).wrapping_rem(b as i64) as u64 }),
        Remu => alu!(|a, b| a.checked_rem(b).unwrap_or(a)),
        Divw => alu!(|a, b| if b as i32 == 0 { !0 } else { (a as i32).wrapping_div(b as i32) as u64 }),
        Divuw => alu!(|a, b| word((a as u32).checked_div(b as u32).unwrap_or(!0).into())),
        Remw => alu!(|a, b| if b as i32 == 0 { word(a) } else { (a as i32).wrapping_rem(b as i32) as u64 }),
        Remuw => alu!(|a, b| word((a as u32).checked_rem(b as u32).map_or(a, u64::from))),
        FmvXD | FmvDX => alu!(|a, _b| a),
        FmvXW => alu!(|a, _b| word(a)),
        FmvWX => alu!(|a, _b| a | BOX),
        Beq => branch!(|a, b| a == b),
        Bne => branch!(|a, b| a != b),
        Blt => branch!(|a, b| (a as i64) < b as i64),
        Bge => branch!(|a, b| a as i64 >= b as i64),
        Bltu => branch!(|a, b| a < b),
        Bgeu => branch!(|a, b| a >= b),
        Lb => variant!(forwarded, load, LEAD, 1, SIGNED),
        Lh => variant!(forwarded, load, LEAD, 2, SIGNED),
        Lw => variant!(forwarded, load, LEAD, 4, SIGNED),
        Lbu => variant!(forwarded, load, LEAD, 1, UNSIGNED),
        Lhu => variant!(forwarded, load, LEAD, 2, UNSIGNED),
        Lwu => variant!(forwarded, load, LEAD, 4, UNSIGNED),
        Ld | Fld => variant!(forwarded, load, LEAD, 8, UNSIGNED),
        Flw => variant!(forwarded, load, LEAD, 4, BOXED),
        Sb => variant!(forwarded, store, LEAD, 1),
        Sh => variant!(forwarded, store, LEAD, 2),
        Sw | Fsw => variant!(forwarded, store, LEAD, 4),
        Sd | Fsd => variant!(forwarded, store, LEAD, 8),
        _ if LEAD != ALONE => return None,
        LrW => load_reserved::<4>,
        LrD => load_reserved::<8>,
        ScW => store_conditional::<4>,
        ScD => store_conditional::<8>,
        AmoswapW | AmoswapD => atomic!(|_old, b| b),
        AmoaddW | AmoaddD => atomic!(|old, b| old.wrapping_add(b)),
        AmoxorW | AmoxorD => atomic!(|old, b| old ^ b),
        AmoandW | AmoandD => atomic!(|old, b| old & b),
        AmoorW | AmoorD => atomic!(|old, b| old | b),
        AmominW | AmominD => atomic!(|old, b| (old as i64).min(b as i64) as u64),
        AmomaxW | AmomaxD => atomic!(|old, b| (old as i64).max(b as i64) as u64),
        AmominuW | AmominuD => atomic!(|old, b| old.min(b)),
        AmomaxuW | AmomaxuD => atomic!(|old, b| old.max(b)),
        // Threads take turns on one CPU, so memory is always in order.
        Fence => |at, core, last, fuel, window| at.next(core, last, fuel, window),
        _ => return None,
    })
}

/// One handler for `first` then `second`, when the second consumes and overwrites the first's result.
/// The first's immediate is the low byte of the pair's, the second's the rest; rs2 is the second's other operand.
pub fn select_pair(first: Opcode, second: Opcode, forwarded: Forwarded) -> Option<Handler> {
    use Opcode::*;
    Some(match (first, second) {
        (Slli, Srli) => handler!(forwarded, ALONE, |a, _b, both| write(a << (both & 63) >> (both >> 8 & 63))),
        (Slli, Srai) => {
            handler!(forwarded, ALONE, |a, _b, both| write(((a << (both & 63)) as i64 >> (both >> 8 & 63)) as u64))
        }
        (Slli, Add) => handler!(forwarded, ALONE, |a, b, shift| write((a << (shift & 63)).wrapping_add(b))),
        _ => return None,
    })
}

const UNSIGNED: u8 = 0;
const SIGNED: u8 = 1;
const BOXED: u8 = 2;

/// The upper half of a register that holds a single-precision number.
pub const BOX: u64 = 0xffff_ffff << 32;

#[inline(always)]
fn extend<const SIZE: usize, const HOW: u8>(value: u64) -> u64 {
    let unused = 64 - 8 * SIZE;
    match HOW {
        SIGNED => ((value << unused) as i64 >> unused) as u64,
        BOXED => value | BOX,
        _ => value,
    }
}

fn load<const A: bool, const B: bool, const LEAD: usize, const SIZE: usize, const HOW: u8>(
    at: Cursor,
    core: &mut Core,
    last: u64,
    fuel: i64,
    window: Window,
) -> Exit {
    lead!(LEAD, at, core, last, fuel, window);
    let address = core.operand::<A>(at.rs1, last).wrapping_add(at.immediate as u64);
    match window.load_aligned::<SIZE>(address) {
        Some(value) => at.finish(core, extend::<SIZE, HOW>(value), fuel, window),
        None => load_anywhere::<SIZE, HOW>(at, core, address, fuel, window),
    }
}

#[cold]
#[inline(never)]
fn load_anywhere<const SIZE: usize, const HOW: u8>(
    at: Cursor,
    core: &mut Core,
    address: u64,
    fuel: i64,
    window: Window,
) -> Exit {
    match window.load::<SIZE>(address) {
        Some(value) => at.finish(core, extend::<SIZE, HOW>(value), fuel, window),
        None => at.trap(core, fuel, Exit::Load, address),
    }
}

fn store<const A: bool, const B: bool, const LEAD: usize, const SIZE: usize>(
    at: Cursor,
    core: &mut Core,
    last: u64,
    fuel: i64,
    window: Window,
) -> Exit {
    lead!(LEAD, at, core, last, fuel, window);
    let address = core.operand::<A>(at.rs1, last).wrapping_add(at.immediate as u64);
    if window.store_aligned::<SIZE>(address, core.operand::<B>(at.rs2, last)) {
        at.next(core, last, fuel, window)
    } else {
        store_anywhere::<SIZE>(at, core, last, fuel, window)
    }
}

#[cold]
#[inline(never)]
fn store_anywhere<const SIZE: usize>(at: Cursor, core: &mut Core, last: u64, fuel: i64, window: Window) -> Exit {
    let address = core.get(at.rs1).wrapping_add(at.immediate as u64);
    if window.store::<SIZE>(address, core.get(at.rs2)) {
        at.next(core, last, fuel, window)
    } else {
        at.trap(core, fuel, Exit::Store, address)
    }
}

fn load_reserved<const SIZE: usize>(at: Cursor, core: &mut Core, _: u64, fuel: i64, window: Window) -> Exit {
    let address = core.get(at.rs1);
    if !address.is_multiple_of(SIZE as u64) {
        return at.trap(core, fuel, Exit::MisalignedAtomic, address);
    }
    core.reservation = address;
    load_anywhere::<SIZE, SIGNED>(at, core, address, fuel, window)
}

fn store_conditional<const SIZE: usize>(at: Cursor, core: &mut Core, _: u64, fuel: i64, window: Window) -> Exit {
    let address = core.get(at.rs1);
    let reserved = std::mem::replace(&mut core.reservation, NO_RESERVATION) == address && address != NO_RESERVATION;
    if reserved && !window.store::<SIZE>(address, core.get(at.rs2)) {
        return at.trap(core, fuel, Exit::Store, address);
    }
    at.finish(core, u64::from(!reserved), fuel, window)
}

/// Sign-extending both operands keeps their signed and their unsigned order.
#[inline(always)]
fn update<const SIZE: usize>(
    at: Cursor,
    core: &mut Core,
    fuel: i64,
    window: Window,
    combine: fn(u64, u64) -> u64,
) -> Exit {
    let address = core.get(at.rs1);
    if !address.is_multiple_of(SIZE as u64) {
        return at.trap(core, fuel, Exit::MisalignedAtomic, address);
    }
    let operand = extend::<SIZE, SIGNED>(core.get(at.rs2));
    match window.load::<SIZE>(address).map(extend::<SIZE, SIGNED>) {
        Some(old) if window.store::<SIZE>(address, combine(old, operand)) => at.finish(core, old, fuel, window),
        _ => at.trap(core, fuel, Exit::Store, address),
    }
}
