//! The lock's blocking calls.

use core::time::Duration;

use super::{Lock, Mode, Words, wire};
use crate::context::loan::Loan;
use crate::context::{Rest, Waits};
use crate::hal::{Device, Instant};
use crate::{ErrorKind, Handle, Members, Port, Progress, Rank, Result, Runtime};

/// How long a reader that holds other locks waits in the queue before it first tries to join the
/// sharers. Each later try comes after twice as long, up to [`LONGEST_PATIENCE`].
const PATIENCE: Duration = Duration::from_millis(1);
const LONGEST_PATIENCE: Duration = Duration::from_millis(128);

/// Asks for a lock until its answer is not `Again`. It sets the flag while the handle stands for a hold.
type Request<'a, D> = dyn FnMut(&mut Port<D>, Handle, &mut bool) -> Result + 'a;

impl<D: Device> Runtime<D> {
    /// Waits until this node holds `lock`, which `users` share. After any error, a time-out too, it does not.
    pub(crate) fn acquire(&self, lock: Lock, users: Members<'static>, mode: Mode) -> Result {
        self.acquire_by(lock, mode, &mut |port, handle, started| {
            self.global().locks.start_acquire(port, (lock, users), mode, handle)?;
            *started = true;
            Ok(())
        })
    }

    /// As [`acquire`](Self::acquire), for a shared hold that a node wants while it holds other locks.
    /// It does not wait for good behind a writer, or for a place in the queue, while others share the lock.
    pub(crate) fn acquire_or_join(&self, lock: Lock, users: Members<'static>) -> Result {
        let (locks, mut patience, mut due) = (&self.global().locks, PATIENCE, None::<Instant>);
        self.acquire_by(lock, Mode::Shared, &mut |port, handle, started| {
            if !*started {
                match locks.start_acquire(port, (lock, users), Mode::Shared, handle) {
                    Err(error) if error.is_again() => {}
                    outcome => *started = outcome.map(|()| true)?,
                }
            }
            match port.is_complete(handle) {
                Ok(true) if *started => return Ok(()),
                Err(error) if error.kind() == ErrorKind::Busy => *started = false,
                outcome => _ = outcome?,
            }
            let now = port.node().device().now();
            if now >= *due.get_or_insert(now.after(patience)) {
                match *started {
                    true => locks.hurry(port, lock),
                    false => *started = locks.start_join(port, (lock, users), handle)?,
                }
                (patience, due) = (LONGEST_PATIENCE.min(2 * patience), None);
            }
            port.rest_at_most(Rest::Nap);
            Err(ErrorKind::Again.at(lock.home))
        })
    }

    fn acquire_by(&self, lock: Lock, mode: Mode, request: &mut Request<'_, D>) -> Result {
        let (locks, mut context, mut started) = (&self.global().locks, self.context(), false);
        if context.retry(|port| at_once(port, lock, |words, rank| words.try_acquire(mode, rank)))? {
            return Ok(());
        }
        let mut loan = Loan::new(&mut context)?;
        let outcome = loan.run("lock", |port, handle| request(port, handle, &mut started));
        match outcome {
            // Another core may have finished the request since the deadline.
            Err(error) if started && error.kind() == ErrorKind::TimedOut => {
                loan.outcome(|port, handle| match port.is_complete(handle) {
                    Ok(true) => Ok(()),
                    Err(error) if error.kind() != ErrorKind::Busy => Err(error),
                    _ => locks.give_up(port, handle).and(outcome),
                })
            }
            _ => outcome,
        }
    }

    /// Gives up one hold, and waits until the words say so. A time-out leaves it open whether they
    /// will; a second try is safe for an exclusive hold alone.
    pub(crate) fn release_lock(&self, lock: Lock, mode: Mode) -> Result {
        let (locks, mut context) = (&self.global().locks, self.context());
        let released = context.retry_in("unlock", |port| {
            locks.check_hold(port, lock, mode)?;
            at_once(port, lock, |words, rank| words.try_release(mode, rank))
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
fn at_once<D: Device>(
    port: &mut Port<D>,
    lock: Lock,
    step: impl FnOnce(&Words, Rank) -> bool,
) -> Result<bool> {
    let (home, rank) = (wire::endpoint(port, lock.home)?.rank, port.endpoint().rank);
    let done = port.reachable(home, lock.key, |at| Ok(step(Words::at(at, lock.offset)?, rank)))?;
    Ok(done == Some(true))
}
