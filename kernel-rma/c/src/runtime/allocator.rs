//! Where the interfaces' own objects live.
//!
//! On bare metal that is the [`heap`], which `malloc` uses too. On Linux it is `malloc`, except in a
//! symmetric job: what the runtime allocates differs from rank to rank, and would shift the
//! program's blocks.
#![expect(unsafe_code, reason = "implements an allocator")]

use core::alloc::{GlobalAlloc, Layout};
use core::{ptr, slice};

use kernel_rma::Arena;
use kernel_rma::hal::atomic::{AtomicBool, Ordering};

use super::heap::{self, Pool};

/// Relaxed: only the thread that makes the world uses the runtime meanwhile.
static TABLES_ARE_FIXED: AtomicBool = AtomicBool::new(false);

/// As [`heap::with_arena`], for an `access` that also advances. A peer that is ahead may already send
/// more messages than there is room for. The heap is locked, so they wait in their ring.
pub(super) fn with_arena_while_advancing<R>(access: impl FnOnce(&mut Arena) -> R) -> R {
    TABLES_ARE_FIXED.store(true, Ordering::Relaxed);
    let result = heap::with_arena(access);
    TABLES_ARE_FIXED.store(false, Ordering::Relaxed);
    result
}

/// Memory for a table of the core to grow into. Peers can map it.
pub(super) fn for_tables(bytes: usize) -> Option<Arena> {
    if TABLES_ARE_FIXED.load(Ordering::Relaxed) {
        return None;
    }
    let block = heap::allocate(Pool::General, bytes, 1).ok()?;
    // SAFETY: the block has `bytes`, is never freed, and nothing else names it.
    Some(Arena::new(unsafe { slice::from_raw_parts_mut(block.as_ptr().cast(), bytes) }))
}

#[cfg_attr(
    all(feature = "check", not(target_os = "none")),
    expect(dead_code, reason = "the checker has its own")
)]
struct Heap;

// SAFETY: the heap gives each block out once, as large and as aligned as asked.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = heap::allocate(Pool::Runtime, layout.size(), layout.align());
        match block {
            Ok(block) => block.as_ptr(),
            // No caller could report this, since its message needs memory too. This one needs none.
            Err(error) if cfg!(target_os = "none") && layout.size() <= 1024 => {
                super::abort("the runtime", error)
            }
            Err(_) => ptr::null_mut(),
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller is done with the block.
        if unsafe { heap::free(block) }.is_err() {
            super::abort("free", "the program has written over the runtime's memory");
        }
    }
}

#[cfg(target_os = "none")]
#[global_allocator]
static ALLOCATOR: Heap = Heap;

#[cfg(not(target_os = "none"))]
pub(super) mod linux {
    use core::alloc::{GlobalAlloc, Layout};
    use kernel_rma::hal::atomic::{AtomicBool, Ordering};
    use std::alloc::System;

    cfg_select! {
        feature = "check" => {
            use kernel_rma_check::record::is_recording;

            use crate::runtime::race::memory::{Reserve as Heap, addresses};
        }
        _ => {
            use super::Heap;
            use crate::runtime::platform::arena_addresses as addresses;
        }
    }

    /// Relaxed: either answer gives a valid block.
    static APART: AtomicBool = AtomicBool::new(false);

    struct Either;

    #[global_allocator]
    static ALLOCATOR: Either = Either;

    /// Leaves `malloc` to the program from now on.
    pub(crate) fn keep_apart() {
        APART.store(true, Ordering::Relaxed);
    }

    // SAFETY: each block goes back to where it came from, since only the heap's lie in the arena.
    unsafe impl GlobalAlloc for Either {
        #[inline]
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let apart = APART.load(Ordering::Relaxed);
            #[cfg(feature = "check")]
            let apart = apart || is_recording() && Heap::exists();
            // SAFETY: `GlobalAlloc` requires of the caller that the layout is not empty.
            unsafe { if apart { Heap.alloc(layout) } else { System.alloc(layout) } }
        }

        #[inline]
        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            let ours = addresses().contains(&block.addr());
            // SAFETY: the caller is done with the block, and its address tells which allocator gave it.
            unsafe {
                if ours { Heap.dealloc(block, layout) } else { System.dealloc(block, layout) }
            }
        }
    }
}
