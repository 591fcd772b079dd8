//! The lock that makes accumulates atomic.
//!
//! A node has one, for all its memory, so overlapping regions need no care. Direct origins, handlers
//! and the owner all take it, for a bounded chunk at a time. It is only ever tried: whoever fails
//! answers "again", so an interrupt never spins on the code that it interrupted.

use core::sync::atomic::{AtomicU32, Ordering};

const HELD: u32 = 1;
/// Someone has tried in vain since the lock was last taken.
const WANTED: u32 = 2;
/// The most rounds that a holder stands back for, since whoever wanted the lock may have given up.
const PATIENCE: u32 = 64;

/// Proof that the lock is held.
pub(crate) struct Locked<'a>(&'a AtomicU32);

impl<'a> Locked<'a> {
    #[inline]
    pub(crate) fn try_new(lock: &'a AtomicU32) -> Option<Self> {
        // Acquire: pairs with the stores in `drop` and `hand_over`.
        if lock.swap(HELD, Ordering::Acquire) & HELD == 0 {
            return Some(Self(lock));
        }
        // Relaxed: the mark is a hint, and guards nothing.
        lock.fetch_or(WANTED, Ordering::Relaxed);
        None
    }

    /// Lets go, and gives whoever has tried meanwhile the time to try again. Without this, one who
    /// takes the lock chunk after chunk would nearly always be the first to get it back.
    #[inline]
    pub(crate) fn hand_over(self, mut relax: impl FnMut()) {
        let lock = self.0;
        // Relaxed, here and in the loop: the mark is a hint.
        if lock.load(Ordering::Relaxed) & WANTED == 0 {
            return;
        }
        core::mem::forget(self);
        // Release: pairs with the swap in `try_new`, which also clears the mark.
        lock.store(WANTED, Ordering::Release);
        (0..PATIENCE).take_while(|_| lock.load(Ordering::Relaxed) == WANTED).for_each(|_| relax());
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release: pairs with the swap in `try_new`.
        self.0.store(0, Ordering::Release);
    }
}
