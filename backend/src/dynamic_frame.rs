//! Frames of functions that move the stack pointer, which Cranelift cannot do.
//!
//! Cranelift addresses spill slots and outgoing arguments from the stack pointer. So its part of the frame is copied
//! along with every move, by a stub after the function's code, and the IR's slots are addressed from the frame pointer.
//!
//! ```text
//! frame pointer   Cranelift's frame as the prologue made it; the epilogue and unwinders find the saved registers here
//!                 the function's slots
//! top             the blocks from `alloca`, newest lowest
//! stack pointer   the working copy of Cranelift's frame
//! ```

use std::ops::Range;

use cranelift_codegen::ir::UserExternalName;
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::isa::unwind::UnwindInst;
use gimli::Register;
use gimli::write::{Address, CallFrameInstruction, FrameDescriptionEntry};
use mycc_ir::{Function, STACK_ALIGNMENT, SlotId, Target};
use mycc_source::IdVec;

use crate::{riscv64, x86_64};

pub struct DynamicFrame {
    /// At least the size of Cranelift's frame, which is known only after register allocation.
    pub capacity: u32,
    /// From the frame pointer.
    pub slot_offsets: IdVec<SlotId, i64>,
    /// The offset of `top` from the frame pointer before the first `alloca`.
    pub initial_top: i64,
}

impl DynamicFrame {
    /// Enough for most functions. Any other is compiled again.
    pub const INITIAL_CAPACITY: u32 = 128;

    /// `None` for a function that never moves its stack pointer.
    pub fn new(function: &Function, capacity: u32) -> Option<Self> {
        function.get_dynamic_stack_alignment()?;
        let mut lowest = -i64::from(capacity);
        let allocate_slot = |slot: &mycc_ir::Slot| {
            lowest = (lowest - slot.size.max(1) as i64) & -i64::from(slot.align);
            lowest
        };
        let slot_offsets = function.slots.values().map(allocate_slot).collect();
        Some(Self { capacity, slot_offsets, initial_top: lowest & -i64::from(STACK_ALIGNMENT) })
    }
}

/// Cranelift sees a call to each of these. It becomes a jump to a stub of its own, which jumps back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stub {
    /// Takes the new stack pointer. Touches each new page, and copies Cranelift's frame.
    MoveFrame,
    /// Returns to the prologue's frame without copying, so it takes the function's results and gives them back. After
    /// `longjmp` the working copy may have been overwritten, and its saved registers with it.
    RestoreFrame,
}

impl Stub {
    /// Beyond those of [`Referent`](crate::codegen::Referent).
    const NAMESPACE: u32 = 3;

    pub fn encode(self) -> UserExternalName {
        UserExternalName::new(Self::NAMESPACE, self as u32)
    }

    pub fn decode(name: &UserExternalName) -> Option<Self> {
        (name.namespace == Self::NAMESPACE).then(|| [Self::MoveFrame, Self::RestoreFrame][name.index as usize])
    }

    /// Appends the stub to `code` for the call whose relocation is at `site`. `frame_size` is Cranelift's.
    pub fn append(self, code: &mut Vec<u8>, site: u32, frame_size: u32, target: Target) {
        let append_stub = if target == Target::Riscv64 { riscv64::append_stub } else { x86_64::append_stub };
        append_stub(code, self, site as usize, frame_size);
    }
}

/// How to unwind from a function's stubs, which lie beyond the code that Cranelift describes.
#[derive(Clone)]
pub struct StubUnwindInfo {
    range: Range<u32>,
    rules: Vec<CallFrameInstruction>,
}

impl StubUnwindInfo {
    /// The rules that hold after `prologue`, for the code in `range`.
    pub fn new(prologue: &[(u32, UnwindInst)], range: Range<u32>, isa: &dyn TargetIsa, target: Target) -> Self {
        const FRAME_RECORD_SIZE: i32 = 16;
        let (frame_pointer, return_address) = match target {
            Target::Riscv64 => (gimli::RiscV::S0, gimli::RiscV::RA),
            _ => (gimli::X86_64::RBP, gimli::X86_64::RA),
        };
        let mut rules = vec![
            CallFrameInstruction::Cfa(frame_pointer, FRAME_RECORD_SIZE),
            CallFrameInstruction::Offset(frame_pointer, -FRAME_RECORD_SIZE),
            CallFrameInstruction::Offset(return_address, -8),
        ];
        let mut save_area = 0;
        for (_, instruction) in prologue {
            match *instruction {
                UnwindInst::DefineNewFrame { offset_downward_to_clobbers, .. } => {
                    save_area = -FRAME_RECORD_SIZE - offset_downward_to_clobbers as i32;
                }
                UnwindInst::SaveReg { clobber_offset, reg }
                    if let Ok(number) = isa.map_regalloc_reg_to_dwarf(reg.into()) =>
                {
                    rules.push(CallFrameInstruction::Offset(Register(number), save_area + clobber_offset as i32));
                }
                _ => {}
            }
        }
        Self { range, rules }
    }

    /// `get_address` maps an offset in the function to an address.
    pub fn to_fde(&self, get_address: impl FnOnce(u32) -> Address) -> FrameDescriptionEntry {
        let mut entry = FrameDescriptionEntry::new(get_address(self.range.start), self.range.len() as u32);
        self.rules.iter().for_each(|rule| entry.add_instruction(0, rule.clone()));
        entry
    }
}
