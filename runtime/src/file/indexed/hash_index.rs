//! A map from the 32-bit hash of a key to a 32-bit location.
//!
//! A large one misses the cache on every access. A slot here holds both words, so that is one miss, where a general
//! hash table has two: its control bytes and its buckets lie apart.

const FIRST_SLOT_COUNT: usize = 64;
const HUGE_PAGE_LENGTH: usize = 2 << 20;

/// Open addressing with linear probing. A slot is a hash and a location; a hash of 0 marks it empty.
#[derive(Default)]
pub struct HashIndex {
    slots: Vec<[u32; 2]>,
    count: usize,
}

/// Never 0.
#[inline]
pub fn hash_key(key: &[u8]) -> u32 {
    (xxhash_rust::xxh3::xxh3_64(key) as u32).max(1)
}

impl HashIndex {
    pub fn with_capacity(count: usize) -> Self {
        let slots = vec![[0; 2]; (count * 4 / 3 + 1).next_power_of_two().max(FIRST_SLOT_COUNT)];
        request_huge_pages(slots.as_ptr().cast(), size_of_val(&slots[..]));
        Self { slots, count: 0 }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    /// The slot that has `hash`, or else the one that it would take. The high bits choose the first to try, so growing
    /// the table writes it in order.
    #[inline]
    fn find_slot(&self, hash: u32) -> usize {
        let mut index = self.get_first_slot(hash);
        while self.slots[index][0] != hash && self.slots[index][0] != 0 {
            index = (index + 1) & (self.slots.len() - 1);
        }
        index
    }

    #[inline]
    fn get_first_slot(&self, hash: u32) -> usize {
        (hash as usize * self.slots.len()) >> u32::BITS
    }

    /// Starts loading what [`Self::get`] will read.
    #[inline]
    pub fn prefetch(&self, hash: u32) {
        prefetch(self.slots.as_ptr().wrapping_add(self.get_first_slot(hash)).cast(), 1);
    }

    #[inline]
    pub fn get(&self, hash: u32) -> Option<u32> {
        let [found, location] = *(self.count > 0).then(|| &self.slots[self.find_slot(hash)])?;
        (found == hash).then_some(location)
    }

    /// Returns the location that `hash` had.
    #[inline]
    pub fn insert(&mut self, hash: u32, location: u32) -> Option<u32> {
        if self.count * 4 >= self.slots.len() * 3 {
            self.grow();
        }
        let index = self.find_slot(hash);
        let [found, previous] = std::mem::replace(&mut self.slots[index], [hash, location]);
        self.count += usize::from(found == 0);
        (found != 0).then_some(previous)
    }

    #[cold]
    fn grow(&mut self) {
        let old = std::mem::replace(self, Self::with_capacity(self.slots.len()));
        old.slots
            .into_iter()
            .filter(|&[hash, _]| hash != 0)
            .for_each(|[hash, location]| _ = self.insert(hash, location));
    }

    pub fn map_locations(&mut self, convert: impl Fn(u32) -> u32) {
        self.slots.iter_mut().for_each(|[_, location]| *location = convert(*location));
    }
}

/// Starts loading `line_count` cache lines from `address`.
#[inline]
pub fn prefetch(address: *const u8, line_count: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    for line in 0..line_count {
        // SAFETY: x86-64 always has SSE, and a prefetch of any address is harmless.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.wrapping_add(64 * line).cast()) };
    }
}

/// Random access to a large allocation is bound by TLB misses, and filling it by page faults.
pub fn request_huge_pages(address: *const u8, length: usize) {
    if length >= 2 * HUGE_PAGE_LENGTH {
        let start = address.map_addr(|address| address & !4095);
        // SAFETY: the advice changes no contents. It covers whole pages, so that the mapping is not split.
        unsafe {
            libc::madvise(start.cast_mut().cast(), length + (address.addr() - start.addr()), libc::MADV_HUGEPAGE)
        };
    }
}
