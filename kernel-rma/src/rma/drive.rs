//! Starting an operation on the fastest path that it can take, and waiting for it.
//!
//! Invariant: an operation stays in the queue beyond its call only if all that it names is
//! `'static`, or the caller of `start_raw` has vouched for it. A blocking call takes its own back.
#![expect(unsafe_code, reason = "lends borrowed memory and layouts to the queue")]

use super::opcode::Opcode;
use super::place::ADDRESS_SPACE;
use super::plan::{Checked, Plan};
use super::{Contiguous, Operation, Rma};
use crate::context::Rest;
use crate::context::Waits;
use crate::context::loan::Loan;
use crate::hal::{ContextSet, Device};
use crate::region::Target;
use crate::{
    Endpoint, ErrorKind, FAST_PATHS, Handle, Key, Notify, Port, Progress, Rank, Result, Runtime,
};

impl<D: Device> Runtime<D> {
    /// Carries out `operation`, and waits for its remote completion.
    ///
    /// # Errors
    /// A refused operation has changed no byte. One that has timed out may have had part of its
    /// effect, but never again touches a slice or layout that it borrowed.
    #[inline]
    pub fn complete(&self, operation: Operation<'_>) -> Result {
        noted!(
            super::race::complete(self, &operation, true),
            self.complete_with(&operation, Notify::remote)
        )
    }

    /// As [`complete`](Self::complete), but waits only until the local memory is free again. What the
    /// target then refuses is reported by the next flush.
    #[inline]
    pub fn complete_locally(&self, operation: Operation<'_>) -> Result {
        noted!(
            super::race::complete(self, &operation, false),
            self.complete_with(&operation, Notify::local)
        )
    }

    /// Starts `operation`. It waits only while the queue or the table of operations in flight is
    /// full, or for a turn with the lock of mapped memory.
    ///
    /// # Errors
    /// What the origin can see. The rest arrives through `notify`, or else the next flush.
    #[inline]
    pub fn start(&self, operation: Operation<'static>, notify: impl Into<Notify>) -> Result {
        // SAFETY: all that it names is `'static`.
        unsafe { self.start_raw(operation, notify) }
    }

    /// As [`start`](Self::start), with memory and layouts that the caller keeps alive.
    ///
    /// # Safety
    /// What `operation` borrows stays so until its local completion, also after a time-out. That is
    /// its local memory, and the lists and children of its layouts; the layouts themselves are copied.
    #[inline]
    pub unsafe fn start_raw(&self, operation: Operation<'_>, notify: impl Into<Notify>) -> Result {
        let notify = notify.into();
        noted!(super::race::start(self, &operation, notify), {
            // SAFETY: the caller keeps what the operation borrows valid until its local completion.
            unsafe { self.launch(&operation, Some(notify)) }.map(drop)
        })
    }

    /// As [`start_raw`](Self::start_raw), but it never advances, and waits for no peer.
    ///
    /// # Errors
    /// Also `Again`, if there is no room for it.
    ///
    /// # Safety
    /// As for [`start_raw`](Self::start_raw).
    pub unsafe fn try_start_raw(&self, operation: Operation<'_>, notify: Notify) -> Result {
        noted!(super::race::start(self, &operation, notify), {
            let (notify, mut done) = (Some(notify), 0);
            loop {
                // SAFETY: the caller keeps what the operation borrows valid until its local completion.
                let mut round =
                    |port: &mut _| unsafe { self.round(port, &operation, notify, &mut done) };
                match self.context().lock(|context| round(context)) {
                    Ok(None) => {}
                    // Part of it is done, so it cannot be handed back. Only a lock is in its way.
                    Err(error) if error.is_again() && done > 0 => self.node().device().relax(),
                    outcome => return outcome.map(drop),
                }
            }
        })
    }

    /// Carries out `operation` at once on its remote region, which the caller has pinned as `target`.
    /// It takes the context only to wait for the lock. The remote key is not looked at, and a flag is
    /// refused.
    #[inline]
    pub(crate) fn apply(&self, operation: &Operation<'_>, target: Target<'_>) -> Result {
        if matches!(operation.opcode, Opcode::PutFlag(_)) {
            return Err(ErrorKind::UndefinedOperation.into());
        }
        let checked = &operation.check(&self.node().regions)?;
        let (plan, mut done) = (Plan { operation, checked }, 0);
        if operation.does_nothing(checked.len) {
            return Ok(());
        }
        match plan.step(target, &mut done, || self.node().device().relax()) {
            Ok(()) if done == checked.len => Ok(()),
            Ok(()) | Err(ErrorKind::Again) => self.apply_rest(plan, target, done),
            Err(kind) => Err(kind.at(operation.peer().rank)),
        }
    }

    fn apply_rest(&self, plan: Plan<'_>, target: Target<'_>, mut done: usize) -> Result {
        let (device, peer) = (self.node().device(), plan.operation.peer().rank);
        while done < plan.checked.len {
            let mut step =
                || plan.step(target, &mut done, || device.relax()).map_err(|k| k.at(peer));
            match step() {
                Err(error) if error.is_again() => {
                    self.context().retry(|port| spin_if_again(step(), port))?;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn complete_with(&self, operation: &Operation<'_>, notify: fn(Handle) -> Notify) -> Result {
        // SAFETY: with no `Notify`, nothing is queued.
        if unsafe { self.launch(operation, None) }? {
            return Ok(());
        }
        Loan::new(&mut self.context())?.borrowing().run(operation.opcode.name(), |port, handle| {
            let checked = operation.check(&port.node().regions)?;
            // SAFETY: the loan makes the queue forget the operation before this call returns or unwinds.
            unsafe { self.one_sided().send(port, operation, checked, notify(handle)) }
        })
    }

    /// Does all of an operation that this node can do alone. It starts any other if there is a
    /// `notify`, and says whether it did either.
    ///
    /// # Safety
    /// With a `notify`, as for [`start_raw`](Self::start_raw).
    unsafe fn launch(&self, operation: &Operation<'_>, notify: Option<Notify>) -> Result<bool> {
        let mut done = 0;
        // A round is one chunk, so that the context is let go of and advanced in between.
        loop {
            // SAFETY: the caller keeps what the operation borrows valid until its local completion.
            let round = |port: &mut _| unsafe { self.round(port, operation, notify, &mut done) };
            let launched = self.context().retry_in(operation.opcode.name(), round)?;
            if let Some(launched) = launched {
                return Ok(launched);
            }
        }
    }

    /// One round of [`launch`](Self::launch), which gives its answer once it has one.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    #[inline]
    unsafe fn round(
        &self,
        port: &mut Port<D>,
        operation: &Operation<'_>,
        notify: Option<Notify>,
        done: &mut usize,
    ) -> Result<Option<bool>> {
        port.counters(notify.unwrap_or_default())?;
        if operation.peer().rank != Rank::NULL {
            port.check(operation.peer())?;
        }
        let checked = operation.check(&port.node().regions)?;
        if operation.does_nothing(checked.len) {
            return Ok(Some(true));
        }
        operation
            .opcode
            .reduction()
            .map_or(Ok(()), |how| self.one_sided().reductions.check(how))?;
        let plan = Plan { operation, checked: &checked };
        if spin_if_again(self.one_sided().in_place(port, plan, done), port)? {
            return Ok((*done == checked.len).then_some(true));
        }
        let Some(notify) = notify else { return Ok(Some(false)) };
        // SAFETY: the caller keeps what the operation borrows valid until its local completion.
        unsafe { self.one_sided().send(port, operation, checked, notify) }.map(|()| Some(true))
    }

    /// Waits until all that this world has started towards `to` is remotely complete, and gives the
    /// first error with that node that no handle has had.
    pub fn flush(&self, to: impl Into<Endpoint>) -> Result {
        let to = to.into();
        if to.rank == Rank::NULL {
            return Ok(());
        }
        let soon = self.fence_soon(Some(to));
        soon.unwrap_or_else(|| self.context().fence(to))
    }

    /// As [`flush`](Self::flush), for every target.
    pub fn flush_all(&self) -> Result {
        let soon = self.fence_soon(None);
        soon.unwrap_or_else(|| self.context().fence_all())
    }

    #[inline]
    fn fence_soon(&self, peer: Option<Endpoint>) -> Option<Result> {
        FAST_PATHS.then(|| self.context().lock_for_spin(|context| context.fence_soon(peer)))?
    }

    /// As [`flush`](Self::flush), but waits only for local completion: sources may change, and sinks
    /// have their data.
    pub fn flush_local(&self, to: impl Into<Endpoint>) -> Result {
        let to = to.into();
        if to.rank == Rank::NULL { Ok(()) } else { self.flush_locally(Some(to)) }
    }

    /// As [`flush_local`](Self::flush_local), for every target.
    pub fn flush_local_all(&self) -> Result {
        self.flush_locally(None)
    }

    fn flush_locally(&self, peer: Option<Endpoint>) -> Result {
        let mut before = None;
        self.context().retry_in("flush_local", |port| {
            peer.map_or(Ok(()), |peer| port.check(peer))?;
            let before = *before.get_or_insert(port.serial());
            port.hasten_earlier(peer, before);
            match self.one_sided().queue.with(port, |queue, _| queue.awaited(peer, before)) {
                Some(peer) => Err(ErrorKind::Again.at(peer.rank)),
                None => port.local_fence(peer, before).inspect(|()| {
                    note!(super::race::flush_local(port, peer));
                }),
            }
        })
    }
}

/// Nothing wakes a context when a lock is let go of.
#[inline]
fn spin_if_again<D: Device, R>(outcome: Result<R>, port: &mut Port<D>) -> Result<R> {
    if outcome.as_ref().is_err_and(|error| error.is_again()) {
        port.rest_at_most(Rest::Spin);
    }
    outcome
}

impl Rma {
    /// Takes a [step](Plan::step), if this node can load and store all that `plan` names.
    #[inline]
    fn in_place<D: Device>(
        &self,
        port: &mut Port<D>,
        plan: Plan<'_>,
        done: &mut usize,
    ) -> Result<bool> {
        let (device, remote) = (port.node().device(), plan.operation.remote.base);
        let peer = remote.endpoint.rank;
        let step = |target: Target<'_>| plan.step(target, done, || device.relax());
        let Opcode::PutFlag(flag) = &plan.operation.opcode else {
            return self.reach(port, peer, remote.key, step);
        };
        let reached = self.reach(port, peer, flag.key, |target| flag.word(target).map(drop))?
            && (plan.checked.len == 0 || self.reach(port, peer, remote.key, step)?)
            && self.reach(port, peer, flag.key, |target| flag.raise(target))?;
        if reached {
            device.wake(peer, ContextSet::ALL);
        }
        Ok(reached)
    }

    /// Lends `access` a region that is this node's or mapped here, and says whether it is.
    #[inline]
    fn reach<D: Device>(
        &self,
        port: &mut Port<D>,
        peer: Rank,
        key: Key,
        access: impl FnOnce(Target<'_>) -> Result<(), ErrorKind>,
    ) -> Result<bool> {
        if peer == port.endpoint().rank {
            let node = port.node();
            let accessed = self.pin(node, key).and_then(|region| access(region.target(node)));
            return accessed.map(|()| true).map_err(|kind| kind.at(peer));
        }
        Ok(key != ADDRESS_SPACE && port.mapped(peer, key, access)?.is_some())
    }

    /// Hands an operation to the core if it is contiguous that has room now, and else to the queue.
    ///
    /// # Safety
    /// As for [`Runtime::start_raw`], unless `notify` names the handle of a borrowing loan.
    #[inline]
    unsafe fn send<D: Device>(
        &self,
        port: &mut Port<D>,
        operation: &Operation<'_>,
        checked: Checked,
        notify: Notify,
    ) -> Result {
        let remote = operation
            .remote
            .contiguous()
            .filter(|remote| FAST_PATHS && remote.key != ADDRESS_SPACE);
        let handed = remote.and_then(|remote| match operation.opcode {
            Opcode::Put => Some(port.put(operation.source.contiguous()?, remote, notify)),
            Opcode::Get => Some(port.get(operation.sink.contiguous()?, remote, notify)),
            _ => None,
        });
        if let Some(outcome) = handed.filter(|outcome| !outcome.is_err_and(|e| e.is_again())) {
            return outcome;
        }
        if FAST_PATHS
            && let (Some(remote), Some(accumulate)) =
                (operation.remote.contiguous(), Contiguous::of(operation))
            && self.emit_contiguous(port, &accumulate, remote, notify).is_some()
        {
            return Ok(());
        }
        let counters = port.counters(notify)?;
        // SAFETY: an operation owns nothing and is used once, and the caller vouches for its borrows.
        let keep = || unsafe { core::ptr::from_ref(operation).cast::<Operation<'static>>().read() };
        self.queue.with(port, |queue, port| queue.start(port, (operation, checked), counters, keep))
    }
}
