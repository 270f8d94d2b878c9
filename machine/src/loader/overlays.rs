//! The overlay manager: brings code into its slot when control reaches it.
//!
//! Every call into an overlay from outside passes a resident stub, and returns through another. In between, its true
//! return address waits on the thread's shadow stack. Invariant: the overlay on top of the running thread's shadow
//! stack is in memory, which is enough, since control reaches any other only through a stub.

use crate::Process;
use crate::fault::Served;
use crate::isa::Register;
use crate::memory::{Access, RegionKind};
use mycc_linker::module::{Module, Overlay, SLOT, overlay_tag};

/// A frame takes at least 16 bytes of stack, but a tail call takes none.
const DEEPEST: usize = 1 << 24;

#[derive(Clone, Copy)]
pub struct ShadowEntry {
    pub overlay: usize,
    pub return_address: u64,
    stack_pointer: u64,
}

#[derive(Default)]
pub struct Overlays {
    all: Vec<Overlay<'static>>,
    /// Those in memory.
    pub resident: Vec<usize>,
    return_stub: u64,
    pub loads: u64,
}

impl Overlays {
    pub fn return_stub(&self) -> Option<u64> {
        (!self.all.is_empty()).then_some(self.return_stub)
    }

    /// `address` as the symbols know it, given what is in memory now.
    pub fn tag(&self, address: u64) -> u64 {
        self.tag_among(address, self.resident.iter().copied())
    }

    /// The same, for a time when `active` and its ancestors were in memory.
    pub fn tag_within(&self, address: u64, active: Option<usize>) -> u64 {
        self.tag_among(address, std::iter::successors(active, |&overlay| self.all[overlay].parent))
    }

    fn tag_among(&self, address: u64, mut overlays: impl Iterator<Item = usize>) -> u64 {
        address
            + overlays.find(|&overlay| address.wrapping_sub(self.all[overlay].address) < SLOT).map_or(0, overlay_tag)
    }

    /// The instruction bits at a tagged address, from the module.
    pub fn fetch(&self, site: u64) -> Option<u32> {
        let index = (site / overlay_tag(0)).checked_sub(1)? as usize;
        let overlay = self.all.get(index)?;
        let bytes = overlay.bytes.get((site - overlay_tag(index)).checked_sub(overlay.address)? as usize..)?;
        Some(bytes.iter().take(4).rev().fold(0, |bits, &byte| bits << 8 | u32::from(byte)))
    }
}

impl Process {
    pub(super) fn reserve_overlay_slots(&mut self, module: &Module) -> Result<(), String> {
        for overlay in &module.overlays {
            let name = format!("LSA {}: overlays", overlay.address / SLOT);
            if self.overlays.all.iter().all(|other| other.address != overlay.address) {
                (self.memory.map(overlay.address, SLOT, Access::CODE, RegionKind::Text, &name))
                    .ok_or("it is damaged: an overlay's slot is taken")?;
            }
            self.narrate(|| {
                format!("overlay {} stays on disk; its slot is LSA {}", overlay.name, overlay.address / SLOT)
            });
            self.overlays.all.push(Overlay {
                name: overlay.name.clone(),
                bytes: overlay.bytes.to_vec().into(),
                ..*overlay
            });
        }
        self.overlays.return_stub = module.overlay_return;
        Ok(())
    }

    pub(crate) fn enter_overlay(&mut self) -> Served {
        let [overlay, return_address, stack_pointer] =
            [Register::T1, Register::RA, Register::SP].map(|from| self.register(from));
        let shadow = &mut self.threads.current_mut().shadow_stack;
        if overlay >= self.overlays.all.len() as u64 || shadow.len() == DEEPEST {
            return Err(format!("overlay {overlay} cannot be entered").into());
        }
        let mut entry = ShadowEntry { overlay: overlay as usize, return_address, stack_pointer };
        // A tail call takes over its caller's entry.
        if let Some(caller) = shadow.pop_if(|_| return_address == self.overlays.return_stub) {
            entry.return_address = caller.return_address;
        }
        shadow.push(entry);
        self.set_register(Register::RA, self.overlays.return_stub);
        self.restore_overlay()
    }

    pub(crate) fn leave_overlay(&mut self) -> Served {
        let entry = self.threads.current_mut().shadow_stack.pop().ok_or("a return from no overlay".to_owned())?;
        self.set_register(Register::RA, entry.return_address);
        self.restore_overlay()
    }

    /// Forgets the calls that a `longjmp` to this stack pointer abandons.
    pub(crate) fn unwind_overlays(&mut self, stack_pointer: u64) -> Served {
        let shadow = &mut self.threads.current_mut().shadow_stack;
        while shadow.pop_if(|entry| entry.stack_pointer <= stack_pointer).is_some() {}
        self.restore_overlay()
    }

    /// Re-establishes the invariant.
    pub(crate) fn restore_overlay(&mut self) -> Served {
        let Some(top) = self.threads.current().shadow_stack.last() else { return Ok(()) };
        let absent = |&overlay: &usize| !self.overlays.resident.contains(&overlay);
        let path: Vec<_> = std::iter::successors(Some(top.overlay), |&overlay| self.overlays.all[overlay].parent)
            .take_while(absent)
            .collect();
        path.into_iter().rev().try_for_each(|overlay| self.load_overlay(overlay))
    }

    fn load_overlay(&mut self, index: usize) -> Served {
        let Overlays { all, resident, loads, .. } = &mut self.overlays;
        let overlay = &all[index];
        let in_the_way = |other: &mut usize| {
            std::iter::successors(Some(*other), |&at| all[at].parent).any(|at| all[at].address == overlay.address)
        };
        let displaced: Vec<_> = resident.extract_if(.., in_the_way).collect();
        for &other in &displaced {
            self.memory.patch(all[other].address, &vec![0; all[other].bytes.len()])?;
        }
        self.memory.patch(overlay.address, &overlay.bytes)?;
        resident.push(index);
        *loads += 1;
        self.narrate(|| {
            let all = &self.overlays.all;
            let names: String = displaced.iter().map(|&other| format!(", displacing {}", all[other].name)).collect();
            let Overlay { name, address, bytes, .. } = &all[index];
            format!("load overlay {name} into LSA {}, {} bytes{names}", address / SLOT, bytes.len())
        });
        Ok(())
    }
}
