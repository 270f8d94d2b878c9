//! Gives a load its own span back when Cranelift has fused it into the instruction that uses it.
//!
//! The fused instruction has the user's source location, but keeps the load's trap code. So each load's trap code holds
//! the low bits of its location, and a crash there can name the load's line and inlined function.

use cranelift_codegen::ir::{Function, InstructionData, TrapCode};
use cranelift_codegen::{MachSrcLoc, MachTrap};

/// Lower codes are for the IR's traps.
const FIRST_CODE: u8 = 128;
const CODE_COUNT: u32 = 64;

/// Gives each load the trap code for its source location.
pub fn mark_loads(function: &mut Function) {
    let base = function.params.base_srcloc();
    let function = &mut function.stencil;
    for block in function.layout.blocks() {
        let mut last_load = None;
        for inst in function.layout.block_insts(block) {
            let location = function.srclocs[inst].expand(base);
            let (flags, load_location) = match &mut function.dfg.insts[inst] {
                _ if location.is_default() => continue,
                InstructionData::Load { arg, offset, flags, .. } => {
                    last_load = Some(((*arg, *offset), location.bits()));
                    (flags, location.bits())
                }
                // Cranelift makes a read-modify-write instruction only of a load and a store with equal flags.
                InstructionData::Store { args: [_, address], offset, flags, .. } => match last_load.take() {
                    Some((loaded, at)) if loaded == (*address, *offset) && location.bits() - at < CODE_COUNT => {
                        (flags, at)
                    }
                    _ => continue,
                },
                _ => continue,
            };
            let code = TrapCode::user(FIRST_CODE + (load_location % CODE_COUNT) as u8);
            let marked = function.dfg.mem_flags[*flags].with_trap_code(code);
            *flags = function.dfg.mem_flags.insert_unchecked(marked);
        }
    }
}

/// Each offset at which the source location changes, with the number of the new one.
pub fn list_locations(ranges: &[MachSrcLoc], traps: &[MachTrap]) -> Vec<(u32, usize)> {
    let mut traps = traps.iter().peekable();
    let mut locations = Vec::with_capacity(ranges.len());
    let mut last_load = None;
    for range in ranges.iter().filter(|range| !range.loc.as_abs().is_default()) {
        let user = range.loc.as_abs().bits();
        locations.push((range.start, user as usize));
        while let Some(trap) = traps.next_if(|trap| trap.offset < range.end) {
            let low_bits = u32::from(trap.code.as_raw().get().wrapping_sub(FIRST_CODE));
            // The load comes shortly before its user.
            let load = user.checked_sub(user.wrapping_sub(low_bits) % CODE_COUNT).filter(|_| low_bits < CODE_COUNT);
            // A second access with the same code is the store that follows the load.
            if let Some(load) = load
                && last_load.replace(load) != Some(load)
                && load != user
                && trap.offset >= range.start
            {
                locations.pop_if(|&mut (start, _)| start == trap.offset);
                locations.push((trap.offset, load as usize));
            }
        }
    }
    locations
}
