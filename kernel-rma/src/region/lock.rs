//! The lock that makes accumulates atomic.
//!
//! A node has one, for all its memory, so overlapping regions need no care. Direct origins, handlers
//! and the owner all take it, for a bounded chunk at a time. It is only ever tried: whoever fails
//! answers "again", so an interrupt never spins on the code that it interrupted.

use kernel_rma_hal::atomic::{AtomicU32, Ordering};

const HELD: u32 = 1;
/// Someone has tried in vain since the lock was last taken.
const WANTED: u32 = 2;
/// The most spins for which a holder lets another go first. The other may have given up.
const MOST_SPINS: u32 = 64;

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
    #[inline(always)]
    pub(crate) fn hand_over(self, relax: impl FnMut()) {
        // Relaxed, here and in `stand_back`: the mark is a hint.
        if self.0.load(Ordering::Relaxed) & WANTED != 0 {
            self.stand_back(relax);
        }
    }

    #[cold]
    #[inline(never)]
    fn stand_back(self, mut relax: impl FnMut()) {
        let lock = self.0;
        core::mem::forget(self);
        // Release: pairs with the swap in `try_new`, which also clears the mark.
        lock.store(WANTED, Ordering::Release);
        (0..MOST_SPINS)
            .take_while(|_| lock.load(Ordering::Relaxed) == WANTED)
            .for_each(|_| relax());
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release: pairs with the swap in `try_new`.
        self.0.store(0, Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_stands_back_until_whoever_tried_has_had_the_lock() {
        let (lock, mut rounds) = (AtomicU32::new(0), 0);
        let held = Locked::try_new(&lock).unwrap();
        assert!(Locked::try_new(&lock).is_none());
        held.hand_over(|| {
            rounds += 1;
            assert!(rounds < 3 || Locked::try_new(&lock).is_some());
        });
        assert_eq!(rounds, 3);
        Locked::try_new(&lock).unwrap().hand_over(|| panic!("no one wants the lock"));
    }

    #[test]
    fn a_holder_does_not_wait_for_ever_for_one_who_gave_up() {
        let (lock, mut rounds) = (AtomicU32::new(0), 0);
        let held = Locked::try_new(&lock).unwrap();
        assert!(Locked::try_new(&lock).is_none());
        held.hand_over(|| rounds += 1);
        assert_eq!(rounds, MOST_SPINS);
        assert!(Locked::try_new(&lock).is_some());
    }
}
