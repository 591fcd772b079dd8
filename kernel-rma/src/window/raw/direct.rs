//! Bytes of a window that this node loads and stores itself.
//!
//! Nothing here waits, advances or reports an error. What cannot be done at once is left undone, for
//! the general call that does all three, so a caller's usual path needs no frame of its own.
//!
//! Invariant: raw memory is touched only as the caller of an `unsafe` method has allowed.
#![expect(unsafe_code, reason = "moves bytes to and from the caller's memory")]

use core::ptr::NonNull;

use super::RawWindow;
use crate::Rank;
use crate::hal::Device;
use crate::reduce::Reduction;
use crate::region::{Exposed, Locked, Target};
use crate::rma::MAX_ELEMENT;

/// The most bytes that are combined under one hold of a node's lock.
pub(super) const CHUNK: usize = 32 << 10;

/// Some bytes of a member's memory, which the present epoch lets this node access.
///
/// Its calls are complete on return, but for the fence of a flush.
pub struct Direct<'a, D: Device> {
    window: &'a RawWindow<D>,
    pub(super) target: Target<'a>,
}

impl<D: Device> RawWindow<D> {
    /// The `len` bytes at a displacement, if they are mapped here and accessing them needs no wait.
    /// After `None`, the general calls do the access or tell why not.
    #[inline(always)]
    pub fn direct(&self, rank: Rank, displacement: u64, len: usize) -> Option<Direct<'_, D>> {
        let peer = self.peer(rank)?;
        if !self.epoch.admits_all() && !peer.grant().admits(rank) {
            return None;
        }
        Some(Direct { window: self, target: peer.bytes(displacement, len)? })
    }

    /// As [`direct`](Self::direct), whatever the epoch.
    #[inline(always)]
    pub(super) fn mapped(
        &self,
        rank: Rank,
        displacement: u64,
        len: usize,
    ) -> Option<Direct<'_, D>> {
        Some(Direct { window: self, target: self.peer(rank)?.bytes(displacement, len)? })
    }
}

impl<'a, D: Device> Direct<'a, D> {
    /// The first byte.
    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        self.target.memory.as_ptr()
    }

    #[inline]
    pub(in crate::window) fn memory(&self) -> Exposed<'a> {
        self.target.memory
    }

    /// Overwrites all the bytes.
    ///
    /// # Safety
    /// As many can be read at `source`.
    #[inline(always)]
    pub unsafe fn put(self, source: NonNull<u8>) {
        // SAFETY: the caller's word.
        self.memory().copy_from(unsafe { self.alike(source) });
    }

    /// Copies all the bytes out.
    ///
    /// # Safety
    /// As many can be written at `sink`.
    #[inline(always)]
    pub unsafe fn get(self, sink: NonNull<u8>) {
        // SAFETY: the caller's word.
        unsafe { self.alike(sink) }.copy_from(self.memory());
    }

    /// Combines `source` into the bytes, stores their earlier values at `old`, and says so. It does
    /// nothing if they are many or not whole elements, or if another has their node's lock.
    ///
    /// # Safety
    /// Padding aside, as many bytes can be written at `old`, and but for a no-op read at `source`.
    #[inline(always)]
    #[must_use]
    pub unsafe fn try_accumulate(
        self,
        how: &Reduction,
        source: NonNull<u8>,
        old: Option<NonNull<u8>>,
    ) -> bool {
        let len = self.memory().len();
        let count = match len {
            _ if !how.is_named() || how.element_size() > MAX_ELEMENT => return false,
            _ if len == how.element_size() => 1,
            _ if len > CHUNK => return false,
            _ if how.is_whole(len) => how.elements_in(len),
            _ => return false,
        };
        let Some(lock) = Locked::try_new(self.target.lock) else { return false };
        // SAFETY: the caller's word, and there are `count` elements.
        unsafe { self.combine(lock, how, (source, old), 0, count) };
        true
    }

    /// Combines `count` elements from byte `at` of every side on, and lets go of the lock.
    ///
    /// # Safety
    /// As for [`try_accumulate`](Self::try_accumulate), and the elements lie inside.
    #[inline(always)]
    pub(super) unsafe fn combine(
        &self,
        lock: Locked<'_>,
        how: &Reduction,
        (source, old): (NonNull<u8>, Option<NonNull<u8>>),
        at: usize,
        count: usize,
    ) {
        let (far, source) = (self.as_ptr().wrapping_add(at), source.as_ptr().wrapping_add(at));
        // SAFETY: the caller's word.
        unsafe {
            match old {
                Some(old) => how.fetch_apply_raw(far, source, old.as_ptr().add(at), count),
                None => how.apply_raw(far, source, count),
            }
        }
        self.let_go(lock);
    }

    /// Stores the bytes at `old`, replaces them with `new` if they equal `expected`, and says so. It
    /// does nothing unless they are 4 or 8, or if another has their node's lock.
    ///
    /// # Safety
    /// As many bytes can be read at `expected` and `new`, and written at `old`.
    #[inline(always)]
    #[must_use]
    pub unsafe fn try_compare_swap(self, [expected, new, old]: [NonNull<u8>; 3]) -> bool {
        // SAFETY: the caller's word.
        let sides = unsafe { [self.alike(expected), self.alike(new), self.alike(old)] };
        match self.memory().len() {
            8 => self.swap_word::<8>(sides),
            4 => self.swap_word::<4>(sides),
            _ => false,
        }
    }

    #[inline(always)]
    fn swap_word<const N: usize>(self, [expected, new, old]: [Exposed<'_>; 3]) -> bool {
        let Some(lock) = Locked::try_new(self.target.lock) else { return false };
        let [mut found, mut wanted] = [[0; N]; 2];
        self.memory().read(&mut found);
        expected.read(&mut wanted);
        if found == wanted {
            self.memory().copy_from(new);
        }
        old.write(&found);
        self.let_go(lock);
        true
    }

    #[inline(always)]
    fn let_go(&self, lock: Locked<'_>) {
        lock.hand_over(|| self.window.runtime.node().device().relax());
    }

    /// # Safety
    /// As many bytes as these are valid at `start` while the result is used.
    #[inline(always)]
    unsafe fn alike(&self, start: NonNull<u8>) -> Exposed<'a> {
        // SAFETY: the caller's word.
        unsafe { Exposed::new(start.as_ptr(), self.memory().len()) }
    }
}
