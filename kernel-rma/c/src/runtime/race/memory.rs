//! Where the recorder's objects live, and in a symmetric job all those of a checked runtime.
//!
//! Not in `malloc`'s memory, since a load or store may be inside `malloc`, and the runtime's objects would
//! shift the program's blocks. Nor in the [heap](crate::runtime::heap), since the checker also allocates
//! while that is locked.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::Cell;
use core::ops::Range;
use core::ptr;

use dlmalloc::Dlmalloc;
use kernel_rma_check::record::recording;
use spin::Once;

use crate::runtime::Lock;

/// Only the pages that are touched cost memory.
const BYTES: usize = 1 << 30;

/// One mapping, which is as large on every rank.
static ADDRESSES: Once<Range<usize>> = Once::new();
static BLOCKS: Lock<Dlmalloc<Pages>> = Lock::new(Dlmalloc::new_with_allocator(Pages(Cell::new(0))));

/// Those of all the blocks that [`Reserve`] gives.
pub(crate) fn addresses() -> Range<usize> {
    ADDRESSES.get().cloned().unwrap_or_default()
}

fn map() -> Range<usize> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new mapping at an address of the kernel's choice replaces nothing.
    match unsafe { libc::mmap(ptr::null_mut(), BYTES, access, flags, -1, 0) } {
        libc::MAP_FAILED => 0..0,
        start => start.expose_provenance()..start.addr() + BYTES,
    }
}

/// How many bytes of the mapping have been handed out.
struct Pages(Cell<usize>);

// SAFETY: each byte of the mapping is handed out once, and is zero until then.
unsafe impl dlmalloc::Allocator for Pages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let (all, used) = (ADDRESSES.call_once(map), self.0.get());
        if size > all.len() - used {
            return (ptr::null_mut(), 0, 0);
        }
        self.0.set(used + size);
        (ptr::with_exposed_provenance_mut(all.start + used), size, 0)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        ptr::null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        4096
    }
}

pub(crate) struct Reserve;

impl Reserve {
    /// Whether it has its addresses, which `ulimit -v` may deny it.
    pub(crate) fn exists() -> bool {
        !ADDRESSES.call_once(map).is_empty()
    }
}

// SAFETY: dlmalloc gives each block out once, as large and as aligned as asked.
unsafe impl GlobalAlloc for Reserve {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: a layout's alignment is a power of two.
        recording(|| unsafe { BLOCKS.lock().malloc(layout.size(), layout.align()) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller is done with a block that `alloc` gave for this layout.
        recording(|| unsafe { BLOCKS.lock().free(block, layout.size(), layout.align()) })
    }
}
