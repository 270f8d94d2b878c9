//! The heap behind `malloc`, and its conservative collector.
//!
//! Blocks of one size fill spans that start at multiples of `GRANULE`, so any address leads straight to its block.
//! All bookkeeping is outside guest memory: a guest that overruns a block damages only its own data.

use crate::backtrace::Frame;
use crate::fault::Served;
use crate::memory::{ADDRESS_LIMIT, Access, RegionKind};
use crate::{Process, isa::Register};
use rustc_hash::FxHashMap;
use std::ops::Range;

const GRANULE: u64 = 1 << 16;
/// A larger block is a mapping of its own, which is given back when it is freed.
const LARGEST_CLASS: u64 = 32 << 20;
/// Beyond the first, free blocks this large give their frames back.
const DISCARDED: u64 = 1 << 20;
/// The least that is allocated between collections.
const COLLECTION_INTERVAL: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Block {
    /// Never used, so still zero.
    Fresh,
    Free,
    Used,
    Marked,
    /// The supervisor's: never collected, and a root.
    Pinned,
}

struct Span {
    start: u64,
    block_size: u64,
    blocks: Vec<Block>,
}

/// The innermost calls on the way to an allocation.
type Site = [u64; 4];

/// Blocks from one place that nothing pointed to any more.
pub struct Leak {
    pub frame: Frame,
    pub blocks: u64,
    pub bytes: u64,
}

#[derive(Default)]
pub(crate) struct Heap {
    spans: Vec<Span>,
    /// For each granule, one more than the index of its span.
    owners: Vec<u32>,
    free: FxHashMap<u64, Vec<u64>>,
    /// Mapped, and not yet in a span.
    reserve: Range<u64>,
    mapped: u64,
    pub collects: bool,
    /// When leaks are to be listed: where each block was asked for, and its size.
    pub origins: Option<FxHashMap<u64, (Site, u64)>>,
    lost: FxHashMap<Site, (u64, u64)>,
    allocated_since: u64,
    traced_last_time: u64,
    pub collections: u64,
    pub collected_bytes: u64,
}

/// Four sizes for each doubling, so at most a fifth of a block is wasted.
fn block_size(size: u64, alignment: u64) -> u64 {
    match size.max(alignment) {
        size if size > LARGEST_CLASS => size.next_multiple_of(GRANULE),
        size if alignment > 16 => size.next_power_of_two(),
        size => size.next_multiple_of((1 << size.ilog2() >> 2).max(16)),
    }
}

impl Heap {
    /// The span and the block that hold `address`.
    #[inline]
    fn locate(&self, address: u64) -> Option<(usize, usize)> {
        let index = (*self.owners.get((address / GRANULE) as usize)? as usize).checked_sub(1)?;
        let span = &self.spans[index];
        let block = ((address - span.start) / span.block_size) as usize;
        (block < span.blocks.len()).then_some((index, block))
    }

    fn set(&mut self, address: u64, state: Block) -> Option<Block> {
        let (span, block) = self.locate(address)?;
        Some(std::mem::replace(&mut self.spans[span].blocks[block], state))
    }

    /// The size of the allocated block that starts at `address`.
    pub fn size_of(&self, address: u64, caller: &str) -> Result<u64, String> {
        let found = self.locate(address).map(|(span, block)| (&self.spans[span], block));
        match found.filter(|(span, block)| span.start + *block as u64 * span.block_size == address) {
            Some((span, block)) if span.blocks[block] == Block::Free => {
                Err(format!("{caller} of the block at {address:#x}, which is already free"))
            }
            Some((span, block)) if span.blocks[block] != Block::Fresh => Ok(span.block_size),
            _ => Err(format!("{caller} of address {address:#x}, which malloc did not return")),
        }
    }
}

impl Process {
    /// A block of at least `size` bytes, unless memory has run out. `alignment` is a power of two.
    pub(crate) fn allocate(&mut self, size: u64, alignment: u64, zeroed: bool) -> Option<u64> {
        if size >= ADDRESS_LIMIT || alignment > GRANULE {
            return None;
        }
        let traced = self.heap.collects || self.heap.origins.is_some();
        // With a byte to spare, a pointer just past the end still points into the block.
        let block_size = block_size(size + u64::from(traced), alignment.max(16));
        self.heap.allocated_since += block_size;
        if self.heap.collects && self.heap.allocated_since > self.heap.traced_last_time.max(COLLECTION_INTERVAL) {
            self.collect();
        }
        let address = match self.heap.free.get_mut(&block_size).and_then(Vec::pop) {
            Some(address) => address,
            None => self.add_span(block_size)?,
        };
        // Stale pointers in a reused block would keep garbage alive.
        if self.heap.set(address, Block::Used)? != Block::Fresh && (zeroed || traced) {
            self.memory.bytes_mut(address, block_size).ok()?.fill(0);
        }
        if self.heap.origins.is_some() {
            let mut site = Site::default();
            site.iter_mut().zip(self.call_chain()).for_each(|(slot, (address, _))| *slot = address);
            self.heap.origins.as_mut()?.insert(address, (site, size));
        }
        Some(address)
    }

    /// A copy of `bytes` in a block that only the supervisor frees.
    pub(crate) fn allocate_pinned(&mut self, bytes: &[u8]) -> Served<u64> {
        let address = self.allocate(bytes.len() as u64, 16, false).ok_or("the machine's memory is full".to_owned())?;
        self.heap.set(address, Block::Pinned);
        self.memory.write(address, bytes)?;
        Ok(address)
    }

    pub(crate) fn release(&mut self, address: u64) -> Served {
        let size = self.heap.size_of(address, "free")?;
        self.heap.set(address, Block::Free);
        if let Some(origins) = &mut self.heap.origins {
            origins.remove(&address);
        }
        if size > LARGEST_CLASS {
            self.memory.unmap(address..address + size);
            self.heap.owners[(address / GRANULE) as usize..][..(size / GRANULE) as usize].fill(0);
            return Ok(());
        }
        let free = self.heap.free.entry(size).or_default();
        free.push(address);
        if size >= DISCARDED && free.len() > 1 {
            self.memory.discard(address..address + size);
        }
        Ok(())
    }

    /// Returns the new span's first block; the others go on the free list.
    #[cold]
    fn add_span(&mut self, block_size: u64) -> Option<u64> {
        let length = if block_size <= GRANULE / 4 { GRANULE } else { block_size.next_multiple_of(GRANULE) };
        let start = if block_size > LARGEST_CLASS {
            self.map_granules(length)?
        } else {
            if self.heap.reserve.end - self.heap.reserve.start < length {
                let growth =
                    (self.heap.mapped / 2).clamp(16 * GRANULE, 2 * LARGEST_CLASS).next_multiple_of(GRANULE).max(length);
                let start = self.map_granules(growth)?;
                (self.heap.reserve, self.heap.mapped) = (start..start + growth, self.heap.mapped + growth);
            }
            self.heap.reserve.start += length;
            self.heap.reserve.start - length
        };
        let (heap, count) = (&mut self.heap, length / block_size);
        heap.spans.push(Span { start, block_size, blocks: vec![Block::Fresh; count as usize] });
        if heap.owners.is_empty() {
            heap.owners = vec![0; (ADDRESS_LIMIT / GRANULE) as usize];
        }
        heap.owners[(start / GRANULE) as usize..][..(length / GRANULE) as usize].fill(heap.spans.len() as u32);
        heap.free.entry(block_size).or_default().extend((1..count).rev().map(|block| start + block * block_size));
        Some(start)
    }

    fn map_granules(&mut self, length: u64) -> Option<u64> {
        let start = self.memory.find_free(length + GRANULE)?.next_multiple_of(GRANULE);
        self.memory.map(start, length, Access::DATA, RegionKind::Heap, "heap").map(|()| start)
    }

    /// Frees every block that no register, stack, static data or reachable block seems to point into.
    fn collect(&mut self) {
        self.mark();
        let mut garbage = Vec::new();
        for span in &mut self.heap.spans {
            for (block, index) in span.blocks.iter_mut().zip(0..) {
                match block {
                    Block::Marked => *block = Block::Used,
                    Block::Used => garbage.push((span.start + index * span.block_size, span.block_size)),
                    _ => {}
                }
            }
        }
        for (address, size) in garbage {
            if let Some(&(site, asked)) = self.heap.origins.as_ref().and_then(|origins| origins.get(&address)) {
                let (blocks, bytes) = self.heap.lost.entry(site).or_default();
                (*blocks, *bytes) = (*blocks + 1, *bytes + asked);
            }
            self.heap.collected_bytes += if self.release(address).is_ok() { size } else { 0 };
        }
        (self.heap.allocated_since, self.heap.collections) = (0, self.heap.collections + 1);
    }

    fn mark(&mut self) {
        let contexts: Vec<_> = self.threads.all_registers(self.cpu.registers()).collect();
        let mut pending = Vec::new();
        for region in self.memory.regions().filter(|region| region.kind != RegionKind::Heap) {
            let stack_pointers = contexts.iter().map(|registers| registers[Register::SP]);
            let lowest =
                stack_pointers.filter(|at| region.kind == RegionKind::Stack && region.range.contains(at)).min();
            if region.access.includes(Access::DATA) {
                pending.push(
                    lowest.unwrap_or(region.range.start).max(crate::memory::RESERVED_BYTES) & !7..region.range.end,
                );
            }
        }
        for span in &self.heap.spans {
            let pinned = span.blocks.iter().zip(0..).filter(|&(&block, _)| block == Block::Pinned);
            pending.extend(
                pinned.map(|(_, index)| span.start + index * span.block_size).map(|at| at..at + span.block_size),
            );
        }
        let heap = &mut self.heap;
        let mut visit = |word: u64, pending: &mut Vec<Range<u64>>| {
            if let Some((span, block)) = heap.locate(word)
                && let span = &mut heap.spans[span]
                && span.blocks[block] == Block::Used
            {
                span.blocks[block] = Block::Marked;
                let start = span.start + block as u64 * span.block_size;
                pending.push(start..start + span.block_size);
            }
        };
        let registers = contexts.iter().flat_map(|registers| registers.all()).copied();
        registers
            .chain(self.services.exit_handlers.iter().map(|handler| handler.1))
            .for_each(|word| visit(word, &mut pending));
        let mut traced = 0;
        while let Some(range) = pending.pop() {
            traced += range.end - range.start;
            let (words, _) = self.memory.bytes(range.start, range.end - range.start).unwrap_or_default().as_chunks();
            words.iter().for_each(|&word| visit(u64::from_le_bytes(word), &mut pending));
        }
        self.heap.traced_last_time = traced;
    }

    /// The blocks that were lost, by the line that allocated them, largest total first.
    pub fn leaks(&mut self) -> Vec<Leak> {
        self.collect();
        let mut by_call = FxHashMap::<u64, (u64, u64)>::default();
        for (site, (blocks, bytes)) in &self.heap.lost {
            // The library's own frames, such as `strdup`'s, have no lines.
            let call = site.iter().find(|&&call| self.symbols.line_at(call).is_some()).unwrap_or(&site[1]);
            let total = by_call.entry(*call).or_default();
            *total = (total.0 + blocks, total.1 + bytes);
        }
        let mut leaks: Vec<_> = by_call
            .into_iter()
            .map(|(call, (blocks, bytes))| Leak { frame: self.frame_at(call, 0), blocks, bytes })
            .collect();
        leaks.sort_by_key(|leak| (std::cmp::Reverse(leak.bytes), leak.frame.pc));
        leaks
    }
}
