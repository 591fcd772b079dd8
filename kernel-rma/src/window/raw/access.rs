//! Operations on a window: checking the epoch, and finding the memory.

use super::{Epoch, Memory, RawWindow};
use crate::hal::{Device, Queue};
use crate::rma::Operation;
use crate::window::grants::Grant;
use crate::window::peers::Peer;
use crate::{CHECKED, ErrorKind, Key, Rank, Remote, Result};

impl<T> Remote<T> {
    /// A member of a window and a displacement in its units, or an address in a dynamic window. Only
    /// [`RawWindow::start_operation`] can use it.
    #[inline]
    pub fn in_window(rank: Rank, displacement: u64) -> Self {
        Remote::<u8>::new(rank, Key::NONE).at(displacement).cast()
    }
}

impl<D: Device> RawWindow<D> {
    /// Checks an operation, and does it at once if this node maps the memory. Otherwise it passes the
    /// operation to `queue`, with its target translated to a region.
    #[inline]
    pub(in crate::window) fn run<'a>(
        &self,
        mut operation: Operation<'a>,
        mut queue: impl FnMut(Operation<'a>) -> Result,
    ) -> Result {
        note!(operation.window.replace(self.key));
        let rank = operation.remote_origin().endpoint.rank;
        match self.do_or_translate(&mut operation) {
            Ok(true) => Ok(()),
            Ok(false) => {
                if !operation.fetches() && self.may_hold_write(rank) {
                    self.runtime.context().lock(|context| context.queue.hold_next());
                }
                let outcome = queue(operation);
                self.note_traffic();
                outcome
            }
            Err(error)
                if error.kind() == ErrorKind::OutOfRange
                    && matches!(self.memory, Memory::Dynamic) =>
            {
                self.run_in_pieces(&operation, &mut queue)
            }
            Err(error) => Err(error),
        }
    }

    /// Does an operation and gives `true`, or translates its target to a region and gives `false`.
    fn do_or_translate(&self, operation: &mut Operation<'_>) -> Result<bool> {
        let Remote { endpoint, key, offset: displacement, .. } = operation.remote_origin();
        let rank = endpoint.rank;
        if rank == Rank::NULL {
            return Ok(true);
        }
        if key != Key::NONE {
            return Err(ErrorKind::StaleKey.into());
        }
        let node = self.node(rank)?;
        let before = self.epoch.get();
        if before != Epoch::Fenced && !self.surely_admits(rank) {
            self.admit(rank, node)?;
        }
        let done = self.place(operation, rank, node, displacement).map_err(|error| match error
            .kind()
        {
            ErrorKind::OutOfRange if error.peer().is_none() => error.kind().at(node),
            _ => error,
        })?;
        if before == Epoch::Fenced {
            self.epoch.set(Epoch::Fence);
        }
        Ok(done)
    }

    fn place(
        &self,
        operation: &mut Operation<'_>,
        rank: Rank,
        node: Rank,
        displacement: u64,
    ) -> Result<bool> {
        let at = |key| Remote::new(self.endpoint(node), key);
        let scaled = |unit: u64| displacement.checked_mul(unit).ok_or(ErrorKind::OutOfRange);
        if let Some((target, unit)) = self.peer(rank).and_then(Peer::data) {
            // The race checker sees only what the runtime starts, and that finds the mapping too.
            let key = if CHECKED { self.own_region().key() } else { Key::NONE };
            operation.translate(at(key), 0, scaled(unit.into())?)?;
            return if CHECKED {
                Ok(false)
            } else {
                self.runtime.apply(operation, target).map(|()| true)
            };
        }
        if matches!(self.memory, Memory::Dynamic) {
            let Some(bytes) = operation.remote_bytes(displacement)? else { return Ok(false) };
            let range = self.attached(rank, node, bytes)?;
            return operation.translate(at(range.key), range.base, displacement).map(|()| false);
        }
        let unit =
            self.units.common().map_or_else(|| self.extent_of(node).map(|e| e.unit.into()), Ok)?;
        let origin = scaled(unit)?;
        if let Some(bytes) = operation.remote_bytes(origin)?
            && bytes.end > self.sizes.least
            && (bytes.end > self.sizes.greatest || bytes.end > self.extent_of(node)?.len)
        {
            return Err(ErrorKind::OutOfRange.into());
        }
        operation.translate(at(self.own_region().key()), 0, origin).map(|()| false)
    }

    #[inline]
    pub(super) fn surely_admits(&self, rank: Rank) -> bool {
        self.epoch.admits_all() || self.grants.surely_admits(rank)
    }

    /// As [`admit`](Self::admit), for an access that nothing else can refuse.
    #[inline(never)]
    pub(super) fn enter(&self, rank: Rank) -> Result {
        if self.epoch.get() == Epoch::Fenced {
            self.epoch.set(Epoch::Fence);
            return Ok(());
        }
        self.admit(rank, self.node(rank)?)
    }

    /// Waits for the lock or the post that an access to a member needs. It fails if no epoch covers it.
    #[inline(never)]
    fn admit(&self, rank: Rank, node: Rank) -> Result {
        match (self.epoch.get(), self.grants.find(rank)) {
            (_, Some((_, grant))) if grant != Grant::Awaited => Ok(()),
            (Epoch::Started, _) => self.admit_started(rank, node),
            (Epoch::LockingAll, _) => self.admit_locking(rank),
            // Another thread has got there first.
            (Epoch::Fence | Epoch::LockedAll, _) => Ok(()),
            _ => Err(self.wrong_epoch().kind().at(node)),
        }
    }
}
