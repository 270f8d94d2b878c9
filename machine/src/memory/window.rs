//! The checked path from a guest address to its bytes.

use super::{ADDRESS_LIMIT, Access, PAGE, RESERVED_BYTES};

/// In a page-table entry, the permissions that apply only from `RESERVED_BYTES` on are shifted left by this.
pub const PARTIAL_SHIFT: u8 = 4;

/// A view of an address space, which must outlive it and not be remapped while it is in use.
///
/// Invariant: `pages` has an entry for each page below `ADDRESS_LIMIT`, and where an entry is not 0 the host has
/// that page mapped, readable and writable, at `base` plus its address.
#[derive(Clone, Copy)]
pub struct Window {
    pub(super) base: *mut u8,
    pub(super) pages: *const u8,
}

impl Window {
    pub fn base(self) -> usize {
        self.base as usize
    }

    /// The page-table entry for `address`, or 0 if it is out of range or not a multiple of `alignment`.
    #[inline(always)]
    fn entry(self, address: u64, alignment: u64) -> u8 {
        if address & (!(ADDRESS_LIMIT - 1) | (alignment - 1)) != 0 {
            return 0;
        }
        // SAFETY: the address is below the limit, so its page has an entry.
        unsafe { *self.pages.add((address / PAGE) as usize) }
    }

    #[inline(always)]
    pub fn allows(self, address: u64, access: Access) -> bool {
        let entry = self.entry(address, 1);
        entry & access.0 != 0 || entry >> PARTIAL_SHIFT & access.0 != 0 && address >= RESERVED_BYTES
    }

    #[inline(always)]
    fn allows_all<const SIZE: usize>(self, address: u64, access: Access) -> bool {
        self.allows(address, access) && self.allows(address + SIZE as u64 - 1, access)
    }

    /// # Safety
    /// The page table must allow some access to all `SIZE` bytes.
    #[inline(always)]
    unsafe fn read<const SIZE: usize>(self, address: u64) -> u64 {
        let mut bytes = [0; 8];
        // SAFETY: by the invariant, the host has those bytes mapped.
        bytes[..SIZE].copy_from_slice(&unsafe { self.base.add(address as usize).cast::<[u8; SIZE]>().read() });
        u64::from_le_bytes(bytes)
    }

    /// # Safety
    /// As for `read`.
    #[inline(always)]
    unsafe fn write<const SIZE: usize>(self, address: u64, value: u64) {
        // SAFETY: by the invariant, the host has those bytes mapped.
        unsafe { self.base.add(address as usize).copy_from_nonoverlapping(value.to_le_bytes().as_ptr(), SIZE) }
    }

    /// The common case of `load`. `None` does not mean that `load` would fail.
    #[inline(always)]
    pub fn load_aligned<const SIZE: usize>(self, address: u64) -> Option<u64> {
        // SAFETY: an aligned access stays within the page that was checked.
        (self.entry(address, SIZE as u64) & Access::READ.0 != 0).then(|| unsafe { self.read::<SIZE>(address) })
    }

    #[inline(always)]
    pub fn store_aligned<const SIZE: usize>(self, address: u64, value: u64) -> bool {
        let allowed = self.entry(address, SIZE as u64) & Access::WRITE.0 != 0;
        // SAFETY: an aligned access stays within the page that was checked.
        allowed.then(|| unsafe { self.write::<SIZE>(address, value) }).is_some()
    }

    #[inline(always)]
    pub fn load<const SIZE: usize>(self, address: u64) -> Option<u64> {
        // SAFETY: both ends were checked.
        self.allows_all::<SIZE>(address, Access::READ).then(|| unsafe { self.read::<SIZE>(address) })
    }

    #[inline(always)]
    pub fn store<const SIZE: usize>(self, address: u64, value: u64) -> bool {
        // SAFETY: both ends were checked.
        self.allows_all::<SIZE>(address, Access::WRITE).then(|| unsafe { self.write::<SIZE>(address, value) }).is_some()
    }

    pub fn fetch(self, address: u64) -> Option<u16> {
        // SAFETY: both ends were checked.
        self.allows_all::<2>(address, Access::EXECUTE).then(|| unsafe { self.read::<2>(address) } as u16)
    }
}
