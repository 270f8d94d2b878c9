//! One process's virtual address space: its regions, their permissions and the frames behind them.

use super::bounds::Bounds;
use super::window::{PARTIAL_SHIFT, Window};
use super::{ADDRESS_LIMIT, Access, BadAccess, HostMapping, PAGE, PhysicalMemory, RESERVED_BYTES};
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::rc::Rc;

/// A host address that fits in an instruction, and leaves nearly all of the others that do to the JIT.
const LOW_BASE: usize = 0x7ff0_0000;

/// How logical addresses become physical ones.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Mmu {
    /// Each page has a frame of its own.
    Paged,
    /// The process is one stretch of physical memory: an address below `limit` has `relocation` added to it.
    Relocating { relocation: u64, limit: u64 },
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RegionKind {
    Text,
    Data,
    Heap,
    Stack,
    Mapping,
}

#[derive(Clone, Debug)]
pub struct Region {
    pub range: Range<u64>,
    pub access: Access,
    pub kind: RegionKind,
    pub name: Rc<str>,
    /// The physical address of its first byte.
    pub physical: u64,
    /// Whether other processes may be using the same frames.
    pub shared: bool,
}

/// What some memory held before the supervisor wrote to it.
pub struct Change {
    pub address: u64,
    pub bytes: Vec<u8>,
}

pub struct AddressSpace {
    physical: Rc<PhysicalMemory>,
    /// Host addresses reserved for the guest's, into which frames are mapped. The rest reads as zeros, so the host's
    /// library stops there even if a guest has it overwrite the terminator of a string that it is reading.
    reservation: HostMapping,
    pages: HostMapping,
    window: Window,
    /// Made when translated code first needs it.
    bounds: Option<Bounds>,
    regions: BTreeMap<u64, Region>,
    mmu: Mmu,
    code_version: u64,
    /// When set, collects what the supervisor overwrites.
    pub(crate) journal: Option<Vec<Change>>,
}

impl AddressSpace {
    pub fn paged(physical: Rc<PhysicalMemory>) -> io::Result<Self> {
        let reservation =
            HostMapping::preferably_at(LOW_BASE, (ADDRESS_LIMIT + PAGE) as usize, libc::PROT_READ, libc::MAP_PRIVATE)?;
        let writable = libc::PROT_READ | libc::PROT_WRITE;
        let pages = HostMapping::new((ADDRESS_LIMIT / PAGE) as usize, writable, libc::MAP_PRIVATE)?;
        let window = Window { base: reservation.start, pages: pages.start };
        let (regions, mmu) = (BTreeMap::new(), Mmu::Paged);
        Ok(Self { physical, reservation, pages, window, bounds: None, regions, mmu, code_version: 0, journal: None })
    }

    /// A space under a relocation register, which is `base` if given.
    pub fn relocating(physical: Rc<PhysicalMemory>, base: Option<u64>) -> io::Result<Self> {
        let mut space = Self::paged(physical)?;
        let first_frame = (space.physical.allocate(ADDRESS_LIMIT + PAGE, base.map(|base| base & !(PAGE - 1))))
            .ok_or_else(|| io::Error::other("that part of physical memory is not free"))?;
        let relocation = base.unwrap_or(first_frame);
        space.attach(0..ADDRESS_LIMIT + PAGE, first_frame).ok_or_else(io::Error::last_os_error)?;
        space.window.base = space.window.base.wrapping_add((relocation % PAGE) as usize);
        space.mmu = Mmu::Relocating { relocation, limit: 0 };
        Ok(space)
    }

    pub fn mmu(&self) -> Mmu {
        self.mmu
    }

    pub fn physical(&self) -> &PhysicalMemory {
        &self.physical
    }

    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        self.regions.values()
    }

    pub fn region_at(&self, address: u64) -> Option<&Region> {
        self.regions.range(..=address).next_back().map(|(_, region)| region).filter(|found| address < found.range.end)
    }

    /// The physical address that the MMU gives for `address`.
    pub fn translate(&self, address: u64) -> Option<u64> {
        self.region_at(address).map(|region| region.physical + (address - region.range.start))
    }

    pub(crate) fn window(&self) -> Window {
        self.window
    }

    /// The addresses of the tables of `Bounds`. They cannot describe the first page under a relocation register.
    pub(crate) fn bounds(&mut self) -> Option<[usize; 2]> {
        if self.bounds.is_none() && self.mmu == Mmu::Paged {
            let mut bounds = Bounds::new().ok()?;
            // SAFETY: the mapping is ours, has this length and is borrowed through `&mut self`.
            let pages = unsafe { std::slice::from_raw_parts(self.pages.start, self.pages.length) };
            self.regions.values().for_each(|region| bounds.update(pages, region.range.clone()));
            self.bounds = Some(bounds);
        }
        self.bounds.as_ref().map(Bounds::tables)
    }

    /// Changes whenever decoded instructions may have gone stale.
    pub(crate) fn code_version(&self) -> u64 {
        self.code_version
    }

    pub(crate) fn code_changed(&mut self) {
        self.code_version += 1;
    }

    /// The whole pages that cover `length` bytes at `start`, if the address space reaches that far.
    pub(crate) fn pages_of(start: u64, length: u64) -> Option<Range<u64>> {
        let end = start.checked_add(length).filter(|&end| end <= ADDRESS_LIMIT)?;
        Some(start & !(PAGE - 1)..end.next_multiple_of(PAGE))
    }

    pub(crate) fn is_free(&self, range: &Range<u64>) -> bool {
        self.regions.range(..range.end).next_back().is_none_or(|(_, region)| region.range.end <= range.start)
    }

    /// A place for `length` bytes with a free page on either side. Paged spaces fill from the top, leaving the
    /// program break room to grow; under a limit register everything is kept low.
    pub(crate) fn find_free(&self, length: u64) -> Option<u64> {
        let length = length.checked_next_multiple_of(PAGE).filter(|&length| length < ADDRESS_LIMIT)?;
        // Nothing goes just below a stack, so that an overflow by a large frame is still caught.
        let margin = |region: &Region| if region.kind == RegionKind::Stack { 256 * PAGE } else { PAGE };
        let mut above = ADDRESS_LIMIT - PAGE;
        for region in self.regions.values().rev() {
            let below = region.range.end + PAGE;
            if below + length <= above {
                return Some(if self.mmu == Mmu::Paged { above - length } else { below });
            }
            above = region.range.start.saturating_sub(margin(region));
        }
        None
    }

    /// Maps zeroed frames over the free pages that cover `length` bytes at `start`.
    pub(crate) fn map(&mut self, start: u64, length: u64, access: Access, kind: RegionKind, name: &str) -> Option<()> {
        let range = self.vacancy(start, length)?;
        let physical = match &mut self.mmu {
            Mmu::Relocating { relocation, limit } => {
                *limit = range.end.max(*limit);
                *relocation + range.start
            }
            Mmu::Paged => {
                let frames = self.physical.allocate(range.end - range.start, None)?;
                self.attach(range.clone(), frames)?;
                frames
            }
        };
        self.insert(Region { range, access, kind, name: name.into(), physical, shared: false });
        Some(())
    }

    pub(crate) fn map_anywhere(&mut self, length: u64, access: Access, kind: RegionKind, name: &str) -> Option<u64> {
        // The extra room becomes the margin below a stack.
        let margin = if kind == RegionKind::Stack { 256 * PAGE } else { 0 };
        let start = self.find_free(length.checked_add(margin)?)? + margin;
        self.map(start, length, access, kind, name).map(|()| start)
    }

    /// Maps read-only code at a page boundary, in the frames that any other process has for the same bytes.
    /// Returns whether there was such a process.
    pub(crate) fn map_shared(&mut self, start: u64, code: &[u8], name: &str) -> Option<bool> {
        let range = self.vacancy(start, code.len() as u64).filter(|range| range.start == start)?;
        let (physical, reused) = self.physical.share(code).filter(|_| self.mmu == Mmu::Paged)?;
        self.attach(range.clone(), physical)?;
        let (access, kind) = (Access::CODE, RegionKind::Text);
        self.insert(Region { range, access, kind, name: name.into(), physical, shared: true });
        Some(reused)
    }

    fn vacancy(&self, start: u64, length: u64) -> Option<Range<u64>> {
        let range = Self::pages_of(start, length)?;
        (length > 0 && self.is_free(&range) && (range.start > 0 || self.mmu != Mmu::Paged)).then_some(range)
    }

    fn insert(&mut self, region: Region) {
        self.set_pages(region.range.clone(), region.access);
        if let Some((_, before)) = self.regions.range_mut(..region.range.start).next_back()
            && (before.range.end, before.access, &before.name) == (region.range.start, region.access, &region.name)
            && before.physical + (before.range.end - before.range.start) == region.physical
            && !(before.shared || region.shared)
        {
            before.range.end = region.range.end;
        } else {
            self.regions.insert(region.range.start, region);
        }
    }

    pub(crate) fn unmap(&mut self, range: Range<u64>) {
        for start in self.isolate(&range) {
            let Some(region) = self.regions.remove(&start) else { continue };
            self.set_pages(region.range.clone(), Access::NONE);
            self.code_version += u64::from(region.access.includes(Access::EXECUTE));
            if !region.shared {
                self.physical.discard(region.physical..region.physical + (region.range.end - start));
            }
            if self.mmu == Mmu::Paged {
                self.remap(region.range, libc::PROT_READ, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
            }
        }
    }

    /// Fails if part of the range is not mapped, or if it would make shared frames writable.
    pub(crate) fn protect(&mut self, range: Range<u64>, access: Access) -> Option<()> {
        let starts = self.isolate(&range);
        let usable = |region: &&Region| !(region.shared && access.includes(Access::WRITE));
        let regions = starts.iter().map(|start| &self.regions[start]).filter(usable);
        if regions.map(|region| region.range.end - region.range.start).sum::<u64>() != range.end - range.start {
            return None;
        }
        for region in self.regions.range_mut(range.clone()).map(|(_, region)| region) {
            self.code_version += u64::from(region.access.includes(Access::EXECUTE));
            region.access = access;
        }
        self.set_pages(range, access);
        Some(())
    }

    /// Zeroes writable pages and gives their storage back.
    pub(crate) fn discard(&mut self, range: Range<u64>) {
        let overlapping = self.regions.range(..range.end).rev().take_while(|(_, found)| found.range.end > range.start);
        for (_, region) in overlapping.filter(|(_, region)| region.access.includes(Access::WRITE)) {
            let physical = |address: u64| region.physical + (address - region.range.start);
            let (start, end) = (range.start.max(region.range.start), range.end.min(region.range.end));
            self.physical.discard(physical(start)..physical(end));
        }
    }

    /// Splits regions at both ends of `range`, and returns the starts of those within it.
    fn isolate(&mut self, range: &Range<u64>) -> Vec<u64> {
        for at in [range.start, range.end] {
            let Some((_, low)) = self.regions.range_mut(..at).next_back().filter(|(_, low)| low.range.end > at) else {
                continue;
            };
            let high =
                Region { range: at..low.range.end, physical: low.physical + (at - low.range.start), ..low.clone() };
            low.range.end = at;
            self.regions.insert(at, high);
        }
        self.regions.range(range.clone()).map(|(&start, _)| start).collect()
    }

    fn attach(&mut self, range: Range<u64>, physical: u64) -> Option<()> {
        self.remap(range, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED, self.physical.descriptor(), physical)
    }

    fn remap(&mut self, range: Range<u64>, protection: i32, flags: i32, file: i32, offset: u64) -> Option<()> {
        assert!(range.start <= range.end && range.end as usize <= self.reservation.length);
        let start = self.reservation.start.wrapping_add(range.start as usize).cast();
        let (length, flags) = ((range.end - range.start) as usize, flags | libc::MAP_FIXED | libc::MAP_NORESERVE);
        // SAFETY: replaces part of our own reservation, to which `&mut self` shows there are no references.
        (unsafe { libc::mmap(start, length, protection, flags, file, offset as i64) } == start).then_some(())
    }

    fn set_pages(&mut self, range: Range<u64>, access: Access) {
        // SAFETY: the mapping is ours, has this length and is borrowed through `&mut self`.
        let pages = unsafe { std::slice::from_raw_parts_mut(self.pages.start, self.pages.length) };
        pages[(range.start / PAGE) as usize..(range.end / PAGE) as usize].fill(access.0);
        if range.start < RESERVED_BYTES && !range.is_empty() {
            pages[0] <<= PARTIAL_SHIFT;
        }
        if let Some(bounds) = &mut self.bounds {
            bounds.update(pages, range);
        }
        self.code_version += u64::from(access.includes(Access::EXECUTE));
    }

    /// The host's pointer to `length` bytes that allow `access`.
    #[inline]
    pub(crate) fn check(&self, address: u64, length: u64, access: Access) -> Result<*mut u8, BadAccess> {
        let mut next = address;
        while next - address < length {
            if !self.window.allows(next, access) {
                return Err(BadAccess { address: next, access });
            }
            next = (next | (PAGE - 1)) + 1;
        }
        Ok(self.get_host_pointer(address))
    }

    /// The guest's address for a pointer that came from `check`.
    pub(crate) fn guest_address(&self, pointer: u64) -> Option<u64> {
        pointer.checked_sub(self.window.base as u64).filter(|&address| address <= ADDRESS_LIMIT)
    }

    #[inline]
    pub fn bytes(&self, address: u64, length: u64) -> Result<&[u8], BadAccess> {
        // SAFETY: the bytes are mapped, and the guest does not run while `self` is borrowed.
        Ok(unsafe { std::slice::from_raw_parts(self.check(address, length, Access::READ)?, length as usize) })
    }

    #[inline]
    pub fn bytes_mut(&mut self, address: u64, length: u64) -> Result<&mut [u8], BadAccess> {
        self.modify(address, length, Access::WRITE)
    }

    /// The pointer is not derived from a slice, so it stays valid beside pointers to bytes that overlap these.
    #[inline]
    pub(crate) fn get_writable_pointer(&mut self, address: u64, length: u64) -> Result<*mut u8, BadAccess> {
        self.bytes_mut(address, length)?;
        Ok(self.get_host_pointer(address))
    }

    #[inline]
    fn get_host_pointer(&self, address: u64) -> *mut u8 {
        self.window.base.wrapping_add((address % ADDRESS_LIMIT) as usize)
    }

    #[inline]
    fn modify(&mut self, address: u64, length: u64, access: Access) -> Result<&mut [u8], BadAccess> {
        // SAFETY: as in `bytes`, and the borrow is exclusive.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.check(address, length, access)?, length as usize) };
        if let Some(journal) = &mut self.journal {
            journal.push(Change { address, bytes: bytes.to_vec() });
        }
        Ok(bytes)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAccess> {
        self.bytes_mut(address, bytes.len() as u64).map(|target| target.copy_from_slice(bytes))
    }

    /// Writes as the loader and the debugger do, even to memory that the guest can only read.
    pub fn patch(&mut self, address: u64, bytes: &[u8]) -> Result<(), BadAccess> {
        self.code_version += u64::from(self.window.allows(address, Access::EXECUTE));
        self.modify(address, bytes.len() as u64, Access::READ).map(|target| target.copy_from_slice(bytes))
    }

    /// Swaps `bytes` with memory, if that is still mapped.
    pub(crate) fn exchange(&mut self, address: u64, bytes: &mut [u8]) {
        self.code_version += u64::from(self.window.allows(address, Access::EXECUTE));
        if let Ok(target) = self.modify(address, bytes.len() as u64, Access::READ) {
            target.swap_with_slice(bytes);
        }
    }

    pub fn read_u64(&self, address: u64) -> Result<u64, BadAccess> {
        self.window.load::<8>(address).ok_or(BadAccess { address, access: Access::READ })
    }

    pub fn read_u32(&self, address: u64) -> Result<u32, BadAccess> {
        self.window.load::<4>(address).map(|value| value as u32).ok_or(BadAccess { address, access: Access::READ })
    }

    pub fn write_u64(&mut self, address: u64, value: u64) -> Result<(), BadAccess> {
        self.write(address, &value.to_le_bytes())
    }

    /// The bytes at `address` before the first `terminator`, or `limit` bytes if there is none so soon.
    #[inline]
    pub(crate) fn until(&self, address: u64, terminator: u8, limit: u64) -> Result<&[u8], BadAccess> {
        let mut length = 0;
        while length < limit {
            let next = address + length;
            let page = self.bytes(next, (PAGE - next % PAGE).min(limit - length))?;
            if let Some(found) = memchr::memchr(terminator, page) {
                return self.bytes(address, length + found as u64);
            }
            length += page.len() as u64;
        }
        self.bytes(address, length)
    }

    /// A C string, without its terminator, which does follow the slice in memory.
    #[inline]
    pub fn string(&self, address: u64) -> Result<&[u8], BadAccess> {
        self.until(address, 0, u64::MAX)
    }

    /// The host's pointer to a C string of `width`-byte characters. Any terminator further on shows that it ends in
    /// mapped memory, which spares scanning a long text each time a little of it is looked at.
    #[inline]
    pub(crate) fn terminated(&self, address: u64, width: u64) -> Result<*const u8, BadAccess> {
        let start = self.check(address, width, Access::READ)?;
        let is_zero = |at: u64| self.bytes(at, width).map(|character| character.iter().all(|&byte| byte == 0));
        let last_before = |end: u64| address + (end - address).saturating_sub(width) / width * width;
        if is_zero(last_before((address | (PAGE - 1)) + 1))?
            || width == 1 && self.until(address, 0, 256)?.len() < 256
            || self.region_at(address).is_some_and(|region| is_zero(last_before(region.range.end)) == Ok(true))
        {
            return Ok(start);
        }
        let mut next = address;
        while !is_zero(next)? {
            next += width;
        }
        Ok(start)
    }
}
