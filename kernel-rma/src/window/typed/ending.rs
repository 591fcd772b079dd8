//! Closing an epoch whose guard is gone afterwards, whatever happens.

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
pub(super) enum Ending {
    Fence,
    Complete,
    Wait,
    Unlock(Rank),
    UnlockAll,
}

/// What the window's next epoch or its free must first finish, or tell.
pub(super) struct Leftovers {
    /// Whether there may be any. Relaxed: the lock guards them.
    any: AtomicBool,
    state: SpinMutex<(Vec<Ending, UNFINISHED, u8>, Option<Error>)>,
}

impl Leftovers {
    pub(super) const fn new() -> Self {
        Self { any: AtomicBool::new(false), state: SpinMutex::new((Vec::new(), None)) }
    }

    /// Closes an epoch, and keeps the closing if it times out.
    pub(super) fn end<D: Device>(&self, raw: &RawWindow<D>, ending: Ending) -> Result {
        let outcome = match ending {
            Ending::Fence => raw.fence(Assertions::NO_SUCCEED),
            Ending::Complete => raw.complete(),
            Ending::Wait => raw.wait(),
            Ending::Unlock(rank) => raw.unlock(rank),
            Ending::UnlockAll => raw.unlock_all(),
        };
        if outcome.is_err_and(|error| error.kind() == ErrorKind::TimedOut) {
            let _full = self.state.lock().0.push(ending);
            self.any.store(true, Relaxed);
        }
        outcome
    }

    /// As `end`, where nobody hears the error.
    #[inline(never)]
    pub(super) fn end_unheard<D: Device>(&self, raw: &RawWindow<D>, ending: Ending) {
        if let Some(error) = self.end(raw, ending).err().filter(|e| e.kind() != ErrorKind::TimedOut)
        {
            self.state.lock().1.get_or_insert(error);
            self.any.store(true, Relaxed);
        }
    }

    /// Finishes the closings that timed out, and gives the first error that nobody has heard.
    #[inline]
    pub(super) fn clear<D: Device>(&self, raw: &RawWindow<D>) -> Result {
        if self.any.load(Relaxed) { self.clear_slowly(raw) } else { Ok(()) }
    }

    #[cold]
    fn clear_slowly<D: Device>(&self, raw: &RawWindow<D>) -> Result {
        self.any.store(false, Relaxed);
        let (unfinished, unheard) = mem::take(&mut *self.state.lock());
        let mut first = unheard.map_or(Ok(()), Err);
        for ending in unfinished {
            first = first.and(self.end(raw, ending));
        }
        first
    }
}
