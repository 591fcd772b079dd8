//! The calls that advance a context until something holds.
//!
//! Invariant: a borrowed slice is lent to an operation only under a [`Loan`], which takes it back
//! before the call returns or unwinds.
#![expect(unsafe_code, reason = "lends borrowed slices to operations")]

use core::ptr::NonNull;

use super::loan::{self, Loan};
use super::wait::{BUDGET, Scope, block, block_any};
use super::{Atomic, Context, Handle, Notify, Port, Rest, Word};
use crate::hal::Device;
use crate::{CHECKED, Endpoint, ErrorKind, Plain, Region, Remote, Result, Span};

pub(super) mod sealed {
    pub trait Sealed {
        /// What is advanced along with the context.
        #[inline]
        fn companion(&self) -> Option<&'static dyn crate::Companion> {
            None
        }
    }
}

/// The blocking calls, on a [`Context`] or a [`&SharedContext`](super::SharedContext).
///
/// Each advances the context, sleeps when there is nothing to do, and ends with `TimedOut` and the
/// awaited peer once the context's [time-out](Port::set_timeout) has passed. A time-out cancels
/// nothing: the operation goes on and its region stays busy. Only a borrowed slice is taken back.
pub trait Progress: sealed::Sealed {
    /// The back end.
    type Device: Device;

    /// Lends the context for a moment.
    fn with<R>(&mut self, access: impl FnOnce(&mut Context<Self::Device>) -> R) -> R;

    /// Calls `attempt` until its answer is not `Again`. This is how to start an operation whatever
    /// the back-pressure.
    #[inline]
    fn retry<R>(&mut self, attempt: impl FnMut(&mut Port<Self::Device>) -> Result<R>) -> Result<R> {
        self.retry_in("retry", attempt)
    }

    /// Waits until `condition` holds. It is looked at again whenever a packet or put reaches this
    /// node, a shared context has worked, or [`Node::wake`](crate::Node::wake) is called.
    #[inline]
    fn wait_until(&mut self, mut condition: impl FnMut(&mut Port<Self::Device>) -> bool) -> Result {
        #[cfg(checked)]
        let mut condition = super::race::polling(&mut condition);
        block(self, Scope::Node, "wait_until", |port| {
            if condition(port) { Ok(()) } else { Err(ErrorKind::Again.into()) }
        })
    }

    /// Advances once, then answers as [`Port::is_complete`] does.
    #[inline]
    fn test(&mut self, handle: Handle) -> Result<bool> {
        if let Some(companion) = self.companion() {
            companion.advance(false);
        }
        self.with(|context| {
            context.advance(BUDGET);
            context.is_complete(handle)
        })
    }

    /// Waits until the handle's count is zero, and gives its first error. It can then be used again.
    #[inline]
    fn wait(&mut self, handle: Handle) -> Result {
        self.wait_in("wait", handle)
    }

    /// Starts an operation on a handle of its own, as [`retry`](Self::retry) does, and waits for it.
    #[inline]
    fn complete(&mut self, start: impl FnMut(&mut Port<Self::Device>, Handle) -> Result) -> Result {
        self.complete_in("complete", start)
    }

    /// Waits until all that this context has started towards `to` is remotely complete, and gives
    /// the first error with that node that no handle has had.
    fn fence(&mut self, to: impl Into<Endpoint>) -> Result {
        let to = to.into();
        self.complete_in("fence", |port, handle| port.start_fence(to, handle))
    }

    /// As [`fence`](Self::fence), for every endpoint.
    fn fence_all(&mut self) -> Result {
        self.complete_in("fence_all", Port::start_fence_all)
    }

    /// Waits until the context of the same number on every node has entered. It completes no
    /// earlier operation: fence first. After a time-out, the next call waits for the same barrier.
    fn barrier(&mut self) -> Result {
        self.with(|context| match core::mem::replace(&mut context.in_barrier, true) {
            true => Ok(()),
            false => {
                context.start_barrier(Notify::NONE).inspect_err(|_| context.in_barrier = false)
            }
        })?;
        let mut over = |port: &mut Port<Self::Device>, ()| port.barrier.check_over();
        block_any(self, Scope::Context, "barrier", &mut over)?;
        self.with(|context| context.in_barrier = false);
        Ok(())
    }

    /// Does an atomic, and gives the word's old value.
    #[inline]
    fn fetch<T: Word>(&mut self, word: Remote<T>, atomic: Atomic<T>) -> Result<T> {
        // A second try finds the same error, as a failed first one has done nothing.
        let at_once = self.with(|context| {
            let old = (!CHECKED).then(|| context.port.atomic_on_mapping(word, atomic))??;
            context.poll_and_relax();
            Some(old)
        });
        at_once.map_or_else(|| fetch_slowly(self, word, atomic), Ok)
    }

    /// Puts a slice, and waits for remote completion.
    fn write<T: Plain>(&mut self, data: &[T], to: Remote<T>) -> Result {
        // SAFETY: a put only reads it, and the loan takes it back.
        let source = unsafe { Span::from_raw(NonNull::from(data)) };
        Loan::new(self)?.borrowing().run("write", |port, handle| port.put(source, to, handle))
    }

    /// Gets into a slice, and waits for it.
    fn read<T: Plain>(&mut self, out: &mut [T], from: Remote<T>) -> Result {
        // SAFETY: it is ours alone, and the loan takes it back.
        let destination = unsafe { Span::from_raw(NonNull::from(out)) };
        Loan::new(self)?.borrowing().run("read", |port, handle| port.get(destination, from, handle))
    }

    /// Sends a message with a slice of any length, and waits for remote completion.
    fn deliver<T: Plain>(
        &mut self,
        to: impl Into<Endpoint>,
        id: u16,
        header: &[u8],
        payload: &[T],
    ) -> Result {
        // SAFETY: a send only reads it, and the loan takes it back.
        let (to, payload) = (to.into(), unsafe { Span::from_raw(NonNull::from(payload)) });
        Loan::new(self)?
            .borrowing()
            .run("deliver", |port, handle| port.send(to, id, header, payload, handle))
    }

    /// As [`Node::deregister`](crate::Node::deregister), waiting while the region is busy.
    fn deregister<T: Plain>(&mut self, region: &mut Region<T>) -> Result<&'static mut [T]> {
        self.retry_in("deregister", |port| match port.node.deregister(region) {
            Err(error) if error.kind() == ErrorKind::Busy => {
                port.rest_at_most(Rest::Nap);
                Err(ErrorKind::Again.into())
            }
            outcome => outcome,
        })
    }
}

/// The blocking calls, on behalf of a `call` that a report of a hang then names.
pub(crate) trait Waits: Progress {
    #[inline]
    fn retry_in<R>(
        &mut self,
        call: &'static str,
        attempt: impl FnMut(&mut Port<Self::Device>) -> Result<R>,
    ) -> Result<R> {
        block(self, Scope::Context, call, attempt)
    }

    #[inline]
    fn wait_in(&mut self, call: &'static str, handle: Handle) -> Result {
        let mut over = false;
        let outcome = self.retry_in(call, |port| match port.is_complete(handle) {
            Ok(false) => Err(ErrorKind::Again.into()),
            outcome => {
                over = true;
                outcome.map(drop)
            }
        });
        outcome.map_err(|error| match over {
            true => error,
            false => error.kind().concerning(self.with(|context| context.awaited(handle))),
        })
    }

    #[inline]
    fn complete_in(
        &mut self,
        call: &'static str,
        mut start: impl FnMut(&mut Port<Self::Device>, Handle) -> Result,
    ) -> Result {
        loan::complete(self, call, &mut start)
    }

    /// Runs an operation that reads two inputs and writes two outputs, and gives its fetched word.
    fn exchange_in(
        &mut self,
        call: &'static str,
        [a, b]: [&[u8]; 2],
        [c, d]: [&mut [u8]; 2],
        mut start: impl FnMut(&mut Port<Self::Device>, [Span; 4], Handle) -> Result,
    ) -> Result<u64> {
        let slices: [NonNull<[u8]>; 4] = [a.into(), b.into(), c.into(), d.into()];
        // SAFETY: the operation writes only the outputs, which are borrowed exclusively. The loan
        // takes all four slices back before this function returns or unwinds.
        let spans = slices.map(|slice| unsafe { Span::from_raw(slice) });
        let mut loan = Loan::new(self)?.borrowing();
        loan.run(call, |port, handle| start(port, spans, handle))?;
        loan.outcome(Port::fetched)
    }
}

impl<P: Progress + ?Sized> Waits for P {}

#[cold]
#[inline(never)]
fn fetch_slowly<P: Progress + ?Sized, T: Word>(
    progress: &mut P,
    word: Remote<T>,
    atomic: Atomic<T>,
) -> Result<T> {
    if !CHECKED
        && let Some(old) = progress.retry_in("fetch", |port| port.atomic_in_place(word, atomic))?
    {
        return Ok(old);
    }
    let mut loan = Loan::new(progress)?;
    loan.run("fetch", |port, handle| port.atomic(word, atomic, handle))?;
    loan.outcome(Port::fetched)
}

impl<D: Device> sealed::Sealed for Context<D> {}

impl<D: Device> Progress for Context<D> {
    type Device = D;

    #[inline]
    fn with<R>(&mut self, access: impl FnOnce(&mut Self) -> R) -> R {
        access(self)
    }
}
