//! The pages under the heap on Linux, which go back to the system when they are free.
//!
//! Touching a fresh page costs far more than allocating, so the most recently freed pages are kept
//! for reuse, up to [`RETAINED`] bytes.
#![expect(unsafe_code, reason = "discards pages")]

use core::ops::Range;
use core::ptr::{self, NonNull};

use kernel_rma::tagged::raw::SharedMemory;
use kernel_rma_linux::ARENA_ADDRESS;

use super::area::Pages;
use crate::runtime::platform::view;

/// Memory goes back in multiples of this, which is the largest page size.
const UNIT: usize = 64 << 10;
const RETAINED: usize = 32 << 20;
/// The most that tables may take at one time from an arena that is mapped on demand.
const TABLES: usize = 32 << 20;

pub(super) struct Memory {
    /// Runs of free units that still have their pages, the oldest first. No two touch.
    retained: heapless::Vec<Range<usize>, 16>,
}

fn outward(range: Range<usize>) -> Range<usize> {
    range.start / UNIT * UNIT..range.end.next_multiple_of(UNIT)
}

impl Memory {
    pub(super) const NEW: Self = Self { retained: heapless::Vec::new() };

    pub(super) fn most_for_tables() -> usize {
        if view().is_on_demand() { TABLES } else { usize::MAX }
    }

    /// Makes addresses accessible, without marking them as used.
    pub(super) fn map(addresses: Range<usize>) -> bool {
        view().map(addresses)
    }

    /// As `malloc` does, it refuses a block that the machine could never back with memory.
    pub(super) fn could_hold(size: usize) -> bool {
        size <= RETAINED || size <= view().largest_block()
    }

    fn retain(&mut self, run: Range<usize>) {
        if run.len() > RETAINED {
            return discard(run);
        }
        let held = |runs: &[Range<usize>]| runs.iter().map(Range::len).sum::<usize>();
        while !run.is_empty()
            && (self.retained.is_full() || held(&self.retained) + run.len() > RETAINED)
        {
            discard(self.retained.remove(0));
        }
        self.retained.extend(Some(run).filter(|run| !run.is_empty()));
    }

    /// Takes out one of the retained runs for which `wanted` holds.
    fn withdraw(&mut self, wanted: impl Fn(&Range<usize>) -> bool) -> Option<Range<usize>> {
        self.retained.iter().position(wanted).map(|index| self.retained.remove(index))
    }
}

fn discard(run: Range<usize>) {
    // SAFETY: a run is vacant from `release` until `take` has withdrawn it, and `take` maps it again.
    unsafe { view().discard(run) };
}

impl Pages for Memory {
    fn take(&mut self, addresses: Range<usize>) -> bool {
        let used = outward(addresses.clone());
        let mut rests = [0..0, 0..0];
        while let Some(run) = self.withdraw(|run| run.start < used.end && used.start < run.end) {
            if run.start < used.start {
                rests[0] = run.start..used.start;
            }
            if used.end < run.end {
                rests[1] = used.end..run.end;
            }
        }
        rests.into_iter().for_each(|rest| self.retain(rest));
        view().map(addresses)
    }

    fn is_mapped(&self, address: usize) -> bool {
        view().is_mapped(address..address + 1)
    }

    unsafe fn release(&mut self, freed: Range<usize>, vacant: Range<usize>) {
        let freed = outward(freed);
        let mut run = freed.start.max(vacant.start.next_multiple_of(UNIT))
            ..freed.end.min(vacant.end / UNIT * UNIT);
        if run.is_empty() {
            return;
        }
        while let Some(other) =
            self.withdraw(|other| other.start <= run.end && run.start <= other.end)
        {
            run = run.start.min(other.start)..run.end.max(other.end);
        }
        self.retain(run);
    }
}

/// A block of another rank's heap that the program uses as its own, as it does a shared window. A
/// forked child gets a copy of it, and its pages stop counting as this process's when this is dropped.
pub struct Borrowed(Range<usize>);

impl Borrowed {
    /// Borrows the block that this process sees at `addresses`.
    pub fn new(addresses: Range<usize>) -> Self {
        view().borrow(addresses.clone());
        Self(addresses)
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        view().give_back(self.0.clone());
    }
}

/// Runs `maps`, which maps peers' memory that the program will load and store itself.
pub fn require<R>(maps: impl FnOnce() -> R) -> R {
    view().require(maps)
}

/// Lets go of blocks of other ranks' heaps that are about to be freed. Their pages stop counting as
/// this process's, and under `ulimit -v` their addresses do too.
///
/// # Safety
///
/// This process does not use the blocks again, and their owners have not freed them yet.
pub unsafe fn unmap(blocks: impl IntoIterator<Item = Range<usize>>) {
    // SAFETY: nothing here uses a block, and no other can lie in it before its owner has freed it.
    blocks.into_iter().for_each(|block| unsafe { view().unmap(block) });
}

/// Every rank sees an arena at an address of its own. Given a byte's `address` on any rank, this
/// gives its address here, if it is in the arena that `neighbour` points into.
pub fn relocate(address: usize, neighbour: usize) -> Option<usize> {
    let (arenas, stride) = view().arenas();
    let centred = crate::runtime::platform::arena_addresses().start == ARENA_ADDRESS;
    let in_reach = address.abs_diff(ARENA_ADDRESS) <= arenas.len() && arenas.contains(&neighbour);
    let offset = |address: usize| (address + stride - ARENA_ADDRESS % stride) % stride;
    (centred && in_reach).then(|| neighbour - offset(neighbour) + offset(address))
}

/// The bytes of this heap that the machine's other ranks can use without mapping them first: all of it,
/// or none if this process maps arenas on demand.
pub fn shared_bytes() -> usize {
    if view().is_on_demand() { 0 } else { crate::runtime::platform::arena_addresses().len() }
}

/// All of the machine's arenas, unless this process maps them on demand.
pub fn shared_memory() -> Option<SharedMemory> {
    let (arenas, _) = view().arenas();
    // SAFETY: a view that does not map on demand has mapped every arena, until the process ends.
    let all =
        || unsafe { SharedMemory::new(ptr::with_exposed_provenance(arenas.start), arenas.len()) };
    (!view().is_on_demand()).then(all)
}

/// Where a block lies among the machine's arenas. It is the same for every rank, and never zero.
pub fn shared_offset(block: NonNull<u8>) -> usize {
    block.addr().get() - view().arenas().0.start
}

/// The block of any rank of the machine that has this [`shared_offset`].
pub fn at_shared_offset(offset: usize) -> NonNull<u8> {
    NonNull::new(ptr::with_exposed_provenance_mut(view().arenas().0.start + offset))
        .expect("no arena is at address zero")
}
