//! Where the interfaces' own objects live.
//!
//! On bare metal that is the [`heap`], which `malloc` uses too. On Linux it is `malloc`, except in a
//! symmetric job: what the runtime allocates differs from rank to rank, and would shift the
//! program's blocks.
//!
//! Invariant: a block is from the heap exactly if it lies in the arena.
#![expect(unsafe_code, reason = "implements an allocator")]

use alloc::vec::Vec;
use core::alloc::{GlobalAlloc, Layout};
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};

use kernel_rma::Arena;

use super::heap::{self, Pool};

/// Memory for a table of the core to grow into.
pub(super) fn for_tables(bytes: usize) -> Option<Arena> {
    let mut memory = Vec::new();
    memory.try_reserve_exact(bytes).ok()?;
    memory.resize_with(bytes, MaybeUninit::uninit);
    Some(Arena::new(memory.leak()))
}

struct Heap;

// SAFETY: the heap gives each block out once, as large and as aligned as asked.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = heap::allocate(Pool::General, layout.size(), layout.align());
        block.map_or(ptr::null_mut(), NonNull::as_ptr)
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

    use super::Heap;
    use crate::runtime::platform;

    /// Relaxed: either answer gives a valid block.
    static APART: AtomicBool = AtomicBool::new(false);

    struct Either;

    #[global_allocator]
    static ALLOCATOR: Either = Either;

    /// Leaves `malloc` to the program from now on.
    pub(crate) fn keep_apart() {
        APART.store(true, Ordering::Relaxed);
    }

    // SAFETY: each block goes back to where it came from, by the module's invariant.
    unsafe impl GlobalAlloc for Either {
        #[inline]
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let apart = APART.load(Ordering::Relaxed);
            // SAFETY: the caller's word.
            unsafe { if apart { Heap.alloc(layout) } else { System.alloc(layout) } }
        }

        #[inline]
        unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
            let ours = platform::arena_addresses().contains(&block.addr());
            // SAFETY: the caller's word.
            unsafe {
                if ours { Heap.dealloc(block, layout) } else { System.dealloc(block, layout) }
            }
        }
    }
}
