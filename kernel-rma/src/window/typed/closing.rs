//! Closing an epoch. Its guard is gone afterwards, so the window remembers a close that has timed
//! out, and the error of a guard that was dropped.

use core::mem;
use core::sync::atomic::Ordering::Relaxed;
use kernel_rma_hal::atomic::AtomicBool;

use heapless::Vec;
use spin::mutex::SpinMutex;

use crate::hal::Device;
use crate::window::{Assertions, RawWindow};
use crate::{Error, ErrorKind, Rank, Result};

/// How many closings that have timed out a window keeps. A further epoch stays open.
const UNFINISHED: usize = 8;

/// The call that closes an epoch.
#[derive(Clone, Copy)]
pub(super) enum Close {
    Fence,
    Complete,
    Wait,
    Unlock(Rank),
    UnlockAll,
}

/// The closes that the window's next epoch or its free must first finish, and the error that it must
/// report.
pub(super) struct PendingCloses {
    /// Whether there may be any. Relaxed: the lock guards them.
    any: AtomicBool,
    state: SpinMutex<(Vec<Close, UNFINISHED, u8>, Option<Error>)>,
}

impl PendingCloses {
    pub(super) const fn new() -> Self {
        Self { any: AtomicBool::new(false), state: SpinMutex::new((Vec::new(), None)) }
    }

    /// Closes an epoch, and keeps the closing if it times out.
    pub(super) fn end<D: Device>(&self, raw: &RawWindow<D>, close: Close) -> Result {
        let outcome = match close {
            Close::Fence => raw.fence(Assertions::NO_SUCCEED),
            Close::Complete => raw.complete(),
            Close::Wait => raw.wait(),
            Close::Unlock(rank) => raw.unlock(rank),
            Close::UnlockAll => raw.unlock_all(),
        };
        if outcome.is_err_and(|error| error.kind() == ErrorKind::TimedOut) {
            let _full = self.state.lock().0.push(close);
            self.any.store(true, Relaxed);
        }
        outcome
    }

    /// As `end`, for a guard that is being dropped and cannot return the error.
    #[inline(never)]
    pub(super) fn end_on_drop<D: Device>(&self, raw: &RawWindow<D>, close: Close) {
        if let Some(error) = self.end(raw, close).err().filter(|e| e.kind() != ErrorKind::TimedOut)
        {
            self.state.lock().1.get_or_insert(error);
            self.any.store(true, Relaxed);
        }
    }

    /// Finishes the closings that timed out, and gives the first error that has not been reported.
    #[inline]
    pub(super) fn clear<D: Device>(&self, raw: &RawWindow<D>) -> Result {
        if self.any.load(Relaxed) { self.clear_slowly(raw) } else { Ok(()) }
    }

    #[cold]
    fn clear_slowly<D: Device>(&self, raw: &RawWindow<D>) -> Result {
        self.any.store(false, Relaxed);
        let (unfinished, unreported) = mem::take(&mut *self.state.lock());
        let mut first = unreported.map_or(Ok(()), Err);
        for close in unfinished {
            first = first.and(self.end(raw, close));
        }
        first
    }
}
