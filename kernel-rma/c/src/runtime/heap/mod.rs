//! The node's arena as memory that can be freed. The device can reach it, and peers can map it.
//!
//! The general pool and the runtime's tables grow up from the arena's start, and the symmetric pool
//! down from its end. Arenas end at one address on all ranks, so equal calls get equal addresses
//! from the symmetric pool.
#![expect(unsafe_code, reason = "hands out raw memory")]

mod area;
mod gaps;
#[cfg_attr(any(target_os = "none", feature = "sim"), path = "flat.rs")]
#[cfg_attr(not(any(target_os = "none", feature = "sim")), path = "paged.rs")]
mod memory;

use core::ptr::{self, NonNull};

use area::{Area, HEADER, Pages, Side};
use kernel_rma::{Arena, Error, ErrorKind, Result};
use memory::Memory;
#[cfg(not(any(target_os = "none", feature = "sim")))]
pub use memory::shared_memory;
pub use memory::{Borrowed, relocate, require, unmap};
#[cfg(not(target_os = "none"))]
pub use memory::{at_shared_offset, shared_bytes, shared_offset};
use spin::Once;

use super::{Lock, platform};

/// What only the runtime's own objects may use, so that it can still say why a call has failed.
const SPARE: usize = 4096;

/// Where a block comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pool {
    /// For any use.
    General,
    /// The general pool, down to its last byte: for the runtime's own small objects.
    Runtime,
    /// Ranks that allocate and free equal sizes in the same order get equal addresses.
    Symmetric,
    /// `malloc`'s in a symmetric job on bare metal: the upper half of the arena.
    Program,
}

struct Heap {
    common: Area,
    /// Empty until [`Pool::Program`] is first used.
    program: Area,
    memory: Memory,
}

/// The heap, which starts the node if nothing has.
fn heap() -> &'static Lock<Heap> {
    static HEAP: Lock<Heap> =
        Lock::new(Heap { common: Area::EMPTY, program: Area::EMPTY, memory: Memory::NEW });
    static CLAIMED: Once = Once::new();
    CLAIMED.call_once(|| {
        let arena = platform::start();
        // SAFETY: the node has given its arena up, and only this call takes it.
        unsafe { HEAP.lock().common.claim(arena) };
    });
    &HEAP
}

impl Heap {
    fn area_of(&mut self, address: usize) -> (&mut Area, &mut Memory) {
        let in_program = self.program.addresses().contains(&address);
        (if in_program { &mut self.program } else { &mut self.common }, &mut self.memory)
    }
}

/// Takes `size` bytes, which may be none and are not cleared, at a multiple of `align` and of 16.
/// It works before any interface is initialised.
///
/// # Errors
///
/// `OutOfMemory`, with the size, or `BadArgument` if `align` is not a power of two.
pub fn allocate(pool: Pool, size: usize, align: usize) -> Result<NonNull<u8>> {
    if !align.is_power_of_two() {
        return Err(ErrorKind::BadArgument.into());
    }
    let Heap { common, program, memory } = &mut *heap().lock();
    if pool == Pool::Program && program.addresses().is_empty() {
        common.split(program);
    }
    let (area, side, spare) = match pool {
        Pool::General => (common, Side::Low, SPARE),
        Pool::Runtime => (common, Side::Low, 0),
        Pool::Symmetric => (common, Side::High, SPARE),
        Pool::Program => (program, Side::Low, 0),
    };
    let address =
        Memory::could_hold(size).then(|| area.allocate(memory, side, (size, align), spare));
    let block = address
        .flatten()
        .and_then(|address| NonNull::new(ptr::with_exposed_provenance_mut(address)));
    block.ok_or_else(|| Error::full(ErrorKind::OutOfMemory, size))
}

/// How many bytes the live block that starts at `block` has, if there is one: at least those asked for.
pub fn size_of(block: *const u8) -> Option<usize> {
    let mut heap = heap().lock();
    let (area, memory) = heap.area_of(block.addr());
    area.block(memory, block.addr()).map(|block| block.len() - HEADER)
}

/// Whether `address` lies in the node's arena.
#[cfg(not(target_os = "none"))]
pub fn contains(address: usize) -> bool {
    platform::arena_addresses().contains(&address)
}

/// Gives a block back to its pool.
///
/// # Errors
///
/// `BadArgument` if no live block starts there.
///
/// # Safety
///
/// Nothing uses the block again.
pub unsafe fn free(block: *mut u8) -> Result {
    let mut heap = heap().lock();
    let (area, memory) = heap.area_of(block.addr());
    // SAFETY: nothing uses the block again, as the caller promises.
    if unsafe { area.free(memory, block.addr()) } {
        Ok(())
    } else {
        Err(ErrorKind::BadArgument.into())
    }
}

/// Lends the unused memory as an arena, for tables that are never freed. `access` must not allocate
/// in any other way.
pub fn with_arena<R>(access: impl FnOnce(&mut Arena) -> R) -> R {
    let Heap { common, memory, .. } = &mut *heap().lock();
    let unused = common.unused();
    let start = unused.start + HEADER;
    let len = unused.len().saturating_sub(HEADER + SPARE).min(Memory::most_for_tables());
    let len = if len != 0 && Memory::map(unused.start..start + len) { len } else { 0 };
    // SAFETY: the bytes are unused and mapped. The lock keeps them from others until `keep` has
    // taken what the arena has handed out, and the arena ends with this call.
    let mut arena = Arena::new(unsafe {
        core::slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(start), len)
    });
    let result = access(&mut arena);
    let left = arena.addresses();
    assert_eq!(left.end, start + len, "tables come from the start of the lent arena");
    if left.start > start {
        let taken = memory.take(unused.start..left.start);
        debug_assert!(taken, "the lent arena was mapped");
        // SAFETY: the arena lay in the unused middle, after a header that is mapped.
        unsafe { common.keep(left.start) };
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn impossible_requests_and_foreign_pointers_are_refused() {
        let error = |size, align| allocate(Pool::General, size, align).unwrap_err();
        assert_eq!(error(usize::MAX, 1).kind(), ErrorKind::OutOfMemory);
        assert_eq!(error(1 << 46, 1).asked(), Some(1 << 46));
        assert_eq!(error(1, 1 << 62).kind(), ErrorKind::OutOfMemory);
        assert_eq!([error(1, 0).kind(), error(1, 24).kind()], [ErrorKind::BadArgument; 2]);
        assert_eq!([size_of(ptr::null()), size_of([0u128; 4].as_ptr().cast())], [None; 2]);
    }
}
