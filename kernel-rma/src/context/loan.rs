//! The handle that a blocking call uses while it runs.
//!
//! Such a call may give a borrowed slice to its operation. Dropping the [`Loan`] takes the slice away
//! from the operation again, so the call can return it to its owner even after a time-out or a panic.

use super::wait::{Attempt, Scope, block_any};
use super::{Counter, Handle, Port, Progress, Waits};
use crate::Result;

/// Starts an operation that a handle counts.
type Start<'a, D> = dyn Attempt<D, Handle> + 'a;

/// A handle that is released when this is dropped.
pub(crate) struct Loan<'a, P: Progress + ?Sized> {
    progress: &'a mut P,
    handle: Handle,
    counter: Counter,
    /// The identity of the port that the handle came from.
    port: usize,
    borrowing: bool,
}

impl<'a, P: Progress + ?Sized> Loan<'a, P> {
    #[inline]
    pub(crate) fn new(progress: &'a mut P) -> Result<Self> {
        let (handle, counter, port) = progress.with(|context| {
            let handle = context.handle()?;
            context.counter(handle).map(|counter| (handle, counter, context.operations.identity()))
        })?;
        Ok(Self { progress, handle, counter, port, borrowing: false })
    }

    /// Makes the drop abandon whatever the handle still counts, so that what those operations have
    /// borrowed is out of the runtime's hands however the call ends: by error, time-out or panic.
    #[inline]
    pub(crate) fn borrowing(mut self) -> Self {
        self.borrowing = true;
        self
    }

    /// Starts an operation whatever the back-pressure, and waits for the handle.
    #[inline]
    pub(crate) fn run(
        &mut self,
        call: &'static str,
        mut start: impl FnMut(&mut Port<P::Device>, Handle) -> Result,
    ) -> Result {
        self.run_any(call, &mut start)
    }

    /// One copy serves every operation.
    #[inline(never)]
    fn run_any(&mut self, call: &'static str, start: &mut Start<'_, P::Device>) -> Result {
        let (handle, identity) = (self.handle, self.port);
        block_any(self.progress, Scope::Context, call, &mut |port: &mut Port<P::Device>, ()| {
            assert!(port.operations.identity() == identity, "a blocking call keeps to one context");
            start.attempt(port, handle)
        })?;
        self.progress.wait_in(call, handle)
    }

    /// Reads something of the finished operation.
    #[inline]
    pub(crate) fn outcome<R>(&mut self, read: impl FnOnce(&mut Port<P::Device>, Handle) -> R) -> R {
        self.progress.with(|context| read(context, self.handle))
    }
}

impl<P: Progress + ?Sized> Drop for Loan<'_, P> {
    #[inline]
    fn drop(&mut self) {
        self.progress.with(|context| {
            if self.borrowing {
                if context.operations.identity() != self.port {
                    abort_on_foreign_context();
                }
                if context.is_counting(self.counter) {
                    context.abandon(self.counter);
                }
            }
            // The caller's own closure may have released it already.
            let _stale = context.release(self.handle);
        });
    }
}

/// Runs an operation on a handle of its own. One copy serves every operation.
#[inline(never)]
pub(super) fn complete<P: Progress + ?Sized>(
    progress: &mut P,
    call: &'static str,
    start: &mut Start<'_, P::Device>,
) -> Result {
    Loan::new(progress)?.run_any(call, start)
}

/// A blocking call lends its stack to its context, and cannot take it back through another. Unwinding
/// would free that stack while it is in use, so this is `extern "C"`, out of which no panic unwinds.
#[cold]
pub(super) extern "C" fn abort_on_foreign_context() -> ! {
    panic!(
        "a context was swapped for another, or a layer was used through one that is not its own"
    );
}
