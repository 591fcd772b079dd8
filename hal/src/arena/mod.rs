//! Storage that the caller supplies.
//!
//! Invariant: an arena is the only owner of the bytes from `next` to its end, and hands each of
//! them to one user at a time.
#![expect(unsafe_code, reason = "turns raw bytes into typed storage")]

mod buffer;

use crate::atomic::{AtomicBool, Ordering};
use core::alloc::Layout;
use core::cell::UnsafeCell;
use core::fmt;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::NonNull;

use buffer::Returns;
pub use buffer::{Buffer, Receipt};

/// An arena has too little left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct OutOfMemory {
    /// The bytes that were asked for.
    pub asked: usize,
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the arena has too little memory left: asked for {} bytes", self.asked)
    }
}

impl core::error::Error for OutOfMemory {}

/// May set any of the bytes to zero, to free the pages under them.
#[cfg(target_os = "linux")]
type Discard = fn(&mut [MaybeUninit<u8>]);

/// Memory that is handed out once and for good, so that forgetting a buffer which a device still
/// uses only leaks it. Values in it are never dropped. Only a [`Buffer`] comes back.
#[derive(Debug)]
pub struct Arena {
    next: NonNull<u8>,
    left: usize,
    /// Set once a buffer has been taken.
    returns: Option<&'static Returns>,
    #[cfg(target_os = "linux")]
    discard: Option<Discard>,
}

// SAFETY: an arena owns untyped bytes, as a `&'static mut [u8]` does.
unsafe impl Send for Arena {}
// SAFETY: a shared reference reaches none of the bytes.
unsafe impl Sync for Arena {}

impl Arena {
    /// An arena over `memory`.
    pub fn new(memory: &'static mut [MaybeUninit<u8>]) -> Self {
        Self {
            left: memory.len(),
            next: NonNull::from(memory).cast(),
            returns: None,
            #[cfg(target_os = "linux")]
            discard: None,
        }
    }

    /// How many bytes are left, with those of dropped buffers. Buffers in use may lie between them.
    pub fn remaining(&self) -> usize {
        self.left + self.returns.map_or(0, |returns| returns.bytes.load(Ordering::Relaxed))
    }

    /// Takes uninitialised bytes.
    #[inline(never)]
    pub fn bytes(&mut self, layout: Layout) -> Result<&'static mut [MaybeUninit<u8>], OutOfMemory> {
        if let Some(returns) = self.returns {
            (returns.reclaim)(self, returns);
        }
        let gap = self.next.addr().get().wrapping_neg() & (layout.align() - 1);
        let left = self.left.checked_sub(gap).and_then(|left| left.checked_sub(layout.size()));
        self.left = left.ok_or(OutOfMemory { asked: layout.size() })?;
        // SAFETY: the gap and the size fit in what was left, and `next` moves past both.
        unsafe {
            let start = self.next.add(gap);
            self.next = start.add(layout.size());
            Ok(core::slice::from_raw_parts_mut(start.cast().as_ptr(), layout.size()))
        }
    }

    /// The addresses of what is left.
    pub fn addresses(&self) -> Range<usize> {
        self.next.addr().get()..self.next.addr().get() + self.left
    }

    /// Has `discard` give the pages of a dropped [`Buffer`] back to the system, whenever over 32 MiB
    /// of them wait to be reused. Call it before the first buffer is taken.
    #[cfg(target_os = "linux")]
    pub fn set_discard(&mut self, discard: Discard) {
        self.discard = Some(discard);
    }

    /// Makes the next bytes start at a multiple of `align`, rounded up to a power of two.
    pub fn align(&mut self, align: usize) -> Result<(), OutOfMemory> {
        let layout = align
            .checked_next_power_of_two()
            .and_then(|align| Layout::from_size_align(0, align).ok());
        self.bytes(layout.ok_or(OutOfMemory { asked: align })?).map(drop)
    }

    /// Moves `value` into the arena.
    pub fn place<T>(&mut self, value: T) -> Result<&'static mut T, OutOfMemory> {
        let slot = self.bytes(Layout::new::<T>())?.as_mut_ptr().cast::<MaybeUninit<T>>();
        // SAFETY: the bytes are ours alone, with the size and alignment of a `T`.
        Ok(unsafe { &mut *slot }.write(value))
    }

    /// Makes a slice whose element `i` is `element(i)`.
    pub fn slice<T>(
        &mut self,
        len: usize,
        mut element: impl FnMut(usize) -> T,
    ) -> Result<&'static mut [T], OutOfMemory> {
        let layout = Layout::array::<T>(len).or(Err(OutOfMemory { asked: usize::MAX }))?;
        let start = self.bytes(layout)?.as_mut_ptr().cast::<T>();
        for i in 0..len {
            // SAFETY: the bytes are ours alone, and hold `len` aligned elements.
            unsafe { start.add(i).write(element(i)) };
        }
        // SAFETY: every element has just been written.
        Ok(unsafe { core::slice::from_raw_parts_mut(start, len) })
    }
}

/// `BYTES` of static memory, for a kernel that sizes the runtime at compile time.
///
/// ```
/// use kernel_rma_hal::Storage;
///
/// static MEMORY: Storage<4096> = Storage::new();
///
/// let mut arena = MEMORY.take().unwrap();
/// assert_eq!(arena.slice(3, |i| i * i).unwrap(), [0, 1, 4]);
/// assert!(MEMORY.take().is_none());
/// ```
#[repr(C, align(64))]
pub struct Storage<const BYTES: usize> {
    memory: UnsafeCell<[MaybeUninit<u8>; BYTES]>,
    taken: AtomicBool,
}

// SAFETY: `taken` lets one caller reach the memory.
unsafe impl<const BYTES: usize> Sync for Storage<BYTES> {}

impl<const BYTES: usize> Storage<BYTES> {
    /// Untouched storage, which a linker puts in `.bss`.
    pub const fn new() -> Self {
        let memory = UnsafeCell::new([MaybeUninit::uninit(); BYTES]);
        Self { memory, taken: AtomicBool::new(false) }
    }

    /// The memory as an arena, the first time.
    pub fn take(&'static self) -> Option<Arena> {
        // Relaxed: the flag only picks a winner, and guards no earlier write.
        let first = !self.taken.swap(true, Ordering::Relaxed);
        // SAFETY: only the first caller gets here.
        first.then(|| Arena::new(unsafe { &mut *self.memory.get() }))
    }
}

impl<const BYTES: usize> Default for Storage<BYTES> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_does_not_fit_takes_nothing() {
        static MEMORY: Storage<64> = Storage::new();
        let mut arena = MEMORY.take().unwrap();
        assert_eq!(arena.place(1u8), Ok(&mut 1));
        assert_eq!(arena.slice(8, |_| 0u64), Err(OutOfMemory { asked: 64 }));
        assert_eq!(arena.slice(usize::MAX, |_| 0u64), Err(OutOfMemory { asked: usize::MAX }));
        assert_eq!(arena.remaining(), 63);
        let words = arena.slice(7, |i| i as u64).unwrap();
        assert!(words.as_ptr().is_aligned());
        assert_eq!((words[6], arena.remaining()), (6, 0));
    }
}
