//! The lock's blocking calls.

use core::sync::atomic::Ordering::Relaxed;

use kernel_rma_hal::atomic::AtomicU32;

use super::{Lock, Mode, Words, wire};
use crate::context::Waits;
use crate::context::loan::Loan;
use crate::hal::Device;
use crate::{ErrorKind, Members, Port, Progress, Rank, Result, Runtime};

impl<D: Device> Runtime<D> {
    /// Waits until this node holds `lock`, which `users` share. After any error, a time-out too, it
    /// does not.
    ///
    /// `forced` is for a lock that only decides who goes first, and guards no data. If nothing else
    /// ends a deadlock, such a lock is taken in [`Mode::SharedByAll`], which `forced` counts.
    pub(crate) fn acquire(
        &self,
        lock: Lock,
        users: Members<'static>,
        mode: Mode,
        forced: Option<&AtomicU32>,
    ) -> Result {
        let (locks, mut context, mut started) = (&self.global().locks, self.context(), false);
        if context
            .retry(|port| try_in_place(port, lock, |words, rank| words.try_acquire(mode, rank)))?
        {
            return Ok(());
        }
        let mut loan = Loan::new(&mut context)?;
        let mut outcome = loan.run("lock", |port, handle| {
            if !started {
                locks.start_acquire(port, (lock, users), mode, handle)?;
                started = true;
            }
            // Relaxed, here and below: the count only shortens later waits.
            locks.watch(port, lock, forced.map(|count| count.load(Relaxed)));
            if port.is_complete(handle)? { Ok(()) } else { Err(ErrorKind::Again.at(lock.home)) }
        });
        loan.outcome(|port, handle| {
            if started && outcome.is_err_and(|error| error.kind() == ErrorKind::TimedOut) {
                // Another core may have finished the request since the deadline.
                outcome = match port.is_complete(handle)? {
                    true => Ok(()),
                    false => locks.give_up(port, handle).and(outcome),
                };
            }
            if let (Ok(()), Some(count)) = (outcome, forced) {
                count.fetch_add(port.fetched(handle)?, Relaxed);
            }
            outcome
        })
    }

    /// Gives up one hold, and waits until the words say so. A time-out leaves it open whether they
    /// will; a second try is safe for an exclusive hold alone.
    pub(crate) fn release_lock(&self, lock: Lock, mode: Mode) -> Result {
        let (locks, mut context) = (&self.global().locks, self.context());
        let released = context.retry_in("unlock", |port| {
            locks.check_hold(port, lock, mode)?;
            try_in_place(port, lock, |words, rank| words.try_release(mode, rank))
        })?;
        if released {
            return Ok(());
        }
        context.complete_in("unlock", |port, handle| {
            locks.start_release(port, lock, mode, handle.into())
        })
    }
}

/// Tries a step that needs neither a waiter nor a handle, if this node can reach the words.
#[inline]
fn try_in_place<D: Device>(
    port: &mut Port<D>,
    lock: Lock,
    step: impl FnOnce(Words<'_>, Rank) -> bool,
) -> Result<bool> {
    let (home, rank) = (wire::endpoint(port, lock.home)?.rank, port.endpoint().rank);
    let done = port.reachable(home, lock.key, |at| Ok(step(Words::at(at, lock.offset)?, rank)))?;
    Ok(done == Some(true))
}
