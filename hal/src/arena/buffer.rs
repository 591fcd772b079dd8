//! Memory that goes back to its arena.
//!
//! Buffers come from the arena's far end, so that the allocations that last for good, at its near
//! end, never lie between them. A buffer may be dropped on any core: it pushes its block on a stack,
//! which the arena empties when it next needs memory. The arena then merges neighbouring blocks, and
//! keeps those that do not adjoin its unused bytes in a list of holes.
//!
//! Invariant: a block is whole [`LINE`]s of one arena. A free one starts with a [`Hole`], and belongs
//! to the stack or the list that links it.
#![expect(unsafe_code, reason = "keeps a list in free memory")]

use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut, Range};
use core::ptr::{self, NonNull};

use zerocopy::FromZeros;

use super::{Arena, OutOfMemory};
use crate::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::atomic::{AtomicPtr, AtomicUsize};

const LINE: usize = 64;

struct Hole {
    next: *mut Hole,
    len: usize,
}

/// What an arena shares with its buffers.
#[derive(Debug)]
pub(super) struct Returns {
    /// The stack of blocks that have been dropped.
    stack: AtomicPtr<Hole>,
    /// The list of holes, by rising address. Relaxed: only the arena uses it.
    holes: AtomicPtr<Hole>,
    /// The bytes in both. Relaxed: it is only reported.
    pub(super) bytes: AtomicUsize,
    /// [`Arena::reclaim`], which a kernel that takes no buffer does not link.
    pub(super) reclaim: fn(&mut Arena, &Returns),
    #[cfg(target_os = "linux")]
    discard: Option<super::Discard>,
}

/// Elements that are either a `&'static mut [T]`, or come from [`Arena::buffer`] and go back to that
/// arena when this is dropped.
pub struct Buffer<T> {
    elements: NonNull<[T]>,
    /// Where its block goes, and the block's length.
    block: Option<(&'static Returns, usize)>,
    /// Makes it invariant in `T`, as the slice is.
    owns: PhantomData<*mut T>,
}

// SAFETY: a buffer owns its elements as a `&'static mut [T]` does, and any core may push its block.
unsafe impl<T: Send> Send for Buffer<T> {}
// SAFETY: a shared reference gives only a `&[T]`.
unsafe impl<T: Sync> Sync for Buffer<T> {}

impl Arena {
    /// Takes `len` zeroed elements, which start on a cache line, until the buffer is dropped.
    pub fn buffer<T: FromZeros>(&mut self, len: usize) -> Result<Buffer<T>, OutOfMemory> {
        let layout = Layout::array::<T>(len).or(Err(OutOfMemory { asked: usize::MAX }))?;
        let (start, block) = match layout.size() {
            0 => (NonNull::dangling(), None),
            _ => self.take_block(layout).map(|(start, block)| (start.cast(), Some(block)))?,
        };
        // SAFETY: the block is ours alone and holds `len` aligned elements, which may be all zero.
        unsafe { start.write_bytes(0, len) };
        Ok(Buffer { elements: NonNull::slice_from_raw_parts(start, len), block, owns: PhantomData })
    }

    /// Cuts a block from the end of the first hole that has room, or else of the unused bytes.
    fn take_block(
        &mut self,
        layout: Layout,
    ) -> Result<(NonNull<u8>, (&'static Returns, usize)), OutOfMemory> {
        let full = OutOfMemory { asked: layout.size() };
        let returns = self.returns.map_or_else(|| self.open_returns().or(Err(full)), Ok)?;
        self.reclaim(returns);
        let cut = |start: usize, len: usize| {
            let block = (start + len.checked_sub(layout.size())?) & !(layout.align().max(LINE) - 1);
            block.checked_sub(start)
        };
        let mut link = returns.holes.as_ptr();
        // SAFETY: `&mut self` owns the list, whose holes are valid, and `cut` stays inside its bytes.
        unsafe {
            while let Some(hole) = NonNull::new(*link) {
                let Hole { next, len } = hole.read();
                let Some(kept) = cut(hole.addr().get(), len) else {
                    link = &raw mut (*hole.as_ptr()).next;
                    continue;
                };
                if kept == 0 {
                    *link = next
                } else {
                    (*hole.as_ptr()).len = kept
                }
                returns.bytes.fetch_sub(len - kept, Relaxed);
                return Ok((hole.cast().add(kept), (returns, len - kept)));
            }
            let Range { start, end } = self.addresses();
            let len = (end / LINE * LINE).saturating_sub(start);
            self.left = cut(start, len).ok_or(full)?;
            Ok((self.next.add(self.left), (returns, len - self.left)))
        }
    }

    fn open_returns(&mut self) -> Result<&'static Returns, OutOfMemory> {
        let [stack, holes] = [const { AtomicPtr::new(ptr::null_mut()) }; 2];
        let returns = Returns {
            stack,
            holes,
            bytes: AtomicUsize::new(0),
            reclaim: Self::reclaim,
            #[cfg(target_os = "linux")]
            discard: self.discard,
        };
        let returns = &*self.place(returns)?;
        self.returns = Some(returns);
        Ok(returns)
    }

    /// Moves the dropped blocks to the list, and the lowest hole back to the unused bytes if it
    /// adjoins them. `returns` is this arena's.
    fn reclaim(&mut self, returns: &Returns) {
        // Acquire: pairs with `Buffer::drop`.
        let (mut dropped, first) =
            (returns.stack.swap(ptr::null_mut(), Acquire), returns.holes.as_ptr());
        // SAFETY: the swap has made the stack's blocks ours, and `&mut self` owns the list.
        unsafe {
            let merge_next = |hole: *mut Hole| {
                let Hole { next, len } = hole.read();
                if hole.addr() + len == next.addr() && !next.is_null() {
                    hole.write(Hole { next: (*next).next, len: len + (*next).len });
                }
            };
            while !dropped.is_null() {
                let (block, mut before, mut link) = (dropped, None, first);
                while !(*link).is_null() && *link < block {
                    (before, link) = (Some(*link), &raw mut (**link).next);
                }
                dropped = ptr::replace(&raw mut (*block).next, link.replace(block));
                merge_next(block);
                before.into_iter().for_each(merge_next);
            }
            if (*first).addr() == self.addresses().end {
                let Hole { next, len } = (*first).read();
                (*first, self.left) = (next, self.left + len);
                returns.bytes.fetch_sub(len, Relaxed);
            }
        }
    }
}

impl<T> Buffer<T> {
    /// Keeps the elements for good.
    pub fn leak(self) -> &'static mut [T]
    where
        T: 'static,
    {
        // SAFETY: the buffer was their only owner, and its block never goes back.
        unsafe { ManuallyDrop::new(self).elements.as_mut() }
    }

    /// Gives the elements away as a slice. The receipt makes them this buffer again.
    pub fn lend(self) -> (&'static mut [T], Receipt<T>)
    where
        T: 'static,
    {
        let receipt = Receipt(ManuallyDrop::new(Self { ..self }));
        (self.leak(), receipt)
    }

    /// The elements, with no reference to them, for memory that a device or a peer may write.
    pub fn as_non_null(&self) -> NonNull<[T]> {
        self.elements
    }
}

/// What is left of a [`Buffer`] while its elements are [lent](Buffer::lend). If it is dropped, they never
/// go back to their arena.
pub struct Receipt<T>(ManuallyDrop<Buffer<T>>);

impl<T> Receipt<T> {
    /// The buffer again, if these are its elements. Any others make a buffer that belongs to no arena.
    pub fn redeem(self, elements: &'static mut [T]) -> Buffer<T> {
        // Whoever has the whole slice is its only user, so the buffer is their only owner again.
        match ptr::eq(elements, self.0.elements.as_ptr()) {
            true => ManuallyDrop::into_inner(self.0),
            false => elements.into(),
        }
    }
}

impl<T: 'static> Default for Receipt<T> {
    fn default() -> Self {
        Buffer::default().lend().1
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        let Some((returns, len)) = self.block else { return };
        let hole = self.elements.as_ptr().cast::<Hole>();
        let _waiting = returns.bytes.fetch_add(len, Relaxed) + len;
        #[cfg(target_os = "linux")]
        if let Some(discard) = returns.discard.filter(|_| _waiting > 32 << 20) {
            // SAFETY: the block has `len` bytes, and is ours alone until it is pushed.
            discard(unsafe { core::slice::from_raw_parts_mut(hole.cast(), len) });
        }
        // Release: pairs with the swap in `reclaim`.
        let _always = returns.stack.fetch_update(Release, Relaxed, |next| {
            // SAFETY: the block is at least one aligned line, and ours until the update succeeds.
            unsafe { hole.write(Hole { next, len }) };
            Some(hole)
        });
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the elements are initialised and the buffer's own.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the elements are initialised and the buffer's own, and it is borrowed uniquely.
        unsafe { self.elements.as_mut() }
    }
}

impl<T> From<&'static mut [T]> for Buffer<T> {
    fn from(elements: &'static mut [T]) -> Self {
        Self { elements: elements.into(), block: None, owns: PhantomData }
    }
}

impl<T, const N: usize> From<&'static mut [T; N]> for Buffer<T> {
    fn from(elements: &'static mut [T; N]) -> Self {
        elements.as_mut_slice().into()
    }
}

impl<T: 'static> Default for Buffer<T> {
    fn default() -> Self {
        (&mut []).into()
    }
}

impl<T: fmt::Debug> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: PartialEq, U: AsRef<[T]> + ?Sized> PartialEq<U> for Buffer<T> {
    fn eq(&self, other: &U) -> bool {
        **self == *other.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use crate::Storage;

    #[test]
    fn a_receipt_gives_a_block_back_only_for_all_of_its_own_elements() {
        static MEMORY: Storage<4096> = Storage::new();
        let mut arena = MEMORY.take().unwrap();
        drop(arena.buffer::<u8>(1).unwrap());
        let room = arena.remaining();

        let (elements, receipt) = arena.buffer::<u8>(64).unwrap().lend();
        elements.fill(7);
        assert!(receipt.redeem(elements) == [7; 64]);
        assert_eq!(arena.remaining(), room);

        let (elements, receipt) = arena.buffer::<u8>(64).unwrap().lend();
        assert_eq!(receipt.redeem(&mut elements[..63]).len(), 63);
        assert_eq!(arena.remaining(), room - 64);
    }

    #[test]
    fn buffers_of_any_sizes_come_and_go_in_any_order_and_leave_the_arena_whole() {
        static MEMORY: Storage<65536> = Storage::new();
        #[derive(zerocopy::FromZeros)]
        #[repr(align(256))]
        struct Wide(u8);

        let mut arena = MEMORY.take().unwrap();
        drop(arena.buffer::<u8>(1).unwrap());
        let (room, mut random) = (arena.remaining(), 1u32);
        let (mut live, mut wide) = ([const { None }; 8], None);
        for round in 0..5000 {
            random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let (slot, len) = ((random >> 29) as usize, (random >> 8) as usize % 3000);
            let mut buffer = arena.buffer::<u8>(len).unwrap();
            assert!(buffer.len() == len && buffer.iter().all(|&byte| byte == 0));
            buffer.fill(slot as u8 + 1);
            let old = live[slot].replace(buffer);
            assert!(old.iter().flat_map(|old| old.iter()).all(|&byte| byte == slot as u8 + 1));
            assert!(
                wide.insert(arena.buffer::<Wide>(1 + round % 3).unwrap()).as_ptr().is_aligned()
            );
        }
        assert_eq!(arena.buffer::<u8>(room).unwrap_err().asked, room);
        drop((live, wide));
        assert_eq!(arena.remaining(), room);
        assert_eq!(arena.slice(room, |_| 0u8).unwrap().len(), room);
    }
}
