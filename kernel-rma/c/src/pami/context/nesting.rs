//! Refuses an advance from inside a callback of the same context, which could never do anything.

use core::sync::atomic::Ordering::Relaxed;

use kernel_rma::hal::atomic::AtomicUsize;

use crate::pami::status::{Fault, Result};
use crate::runtime::abort;

const CAUSE: &str = "a context was advanced inside one of its own dispatch functions or callbacks";
/// After so many refusals within one advance, the program is in a loop that ignores them.
const MOST_REFUSALS: usize = 1000;

/// Relaxed throughout: only the thread that advances writes, and others only find an id that is not theirs.
#[derive(Default)]
pub(super) struct Nesting {
    /// The id of the thread that is advancing the context, or zero.
    thread: AtomicUsize,
    refusals: AtomicUsize,
}

impl Nesting {
    /// Runs an advance by `thread`, which holds the right to advance.
    #[inline]
    pub(super) fn advance<R>(&self, thread: usize, body: impl FnOnce() -> R) -> R {
        self.thread.store(thread, Relaxed);
        self.refusals.store(0, Relaxed);
        let result = body();
        self.thread.store(0, Relaxed);
        result
    }

    /// Fails if `thread` makes `call` from inside an advance.
    #[inline]
    pub(super) fn check(&self, call: &str, thread: usize) -> Result {
        if thread == 0 || self.thread.load(Relaxed) != thread {
            return Ok(());
        }
        if self.refusals.fetch_add(1, Relaxed) == MOST_REFUSALS {
            abort(call, CAUSE);
        }
        Err(Fault::Invalid(CAUSE))
    }
}
