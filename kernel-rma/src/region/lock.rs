//! The lock that makes accumulates atomic.
//!
//! A node has one, for all its memory, so overlapping regions need no care. Direct origins, handlers
//! and the owner all take it, for a bounded chunk at a time. It is only ever tried: whoever fails
//! answers "again", so an interrupt never spins on the code that it interrupted.

use core::sync::atomic::{AtomicU32, Ordering};

/// Proof that the lock is held.
pub(crate) struct Locked<'a>(&'a AtomicU32);

impl<'a> Locked<'a> {
    #[inline]
    pub(crate) fn try_new(lock: &'a AtomicU32) -> Option<Self> {
        // Acquire: pairs with the store in `drop`.
        (lock.swap(1, Ordering::Acquire) == 0).then(|| Self(lock))
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release: pairs with the swap in `try_new`.
        self.0.store(0, Ordering::Release);
    }
}
