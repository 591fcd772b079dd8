//! Operations on a window: checking the epoch, finding the memory, and the short paths.
//!
//! Invariant: raw memory is touched only as the caller of an `unsafe` method has allowed.
#![expect(unsafe_code, reason = "moves bytes to and from the caller's memory")]

use core::ptr::NonNull;
use core::slice;

use super::{Epoch, Memory, RawWindow};
use crate::hal::Device;
use crate::reduce::Reduction;
use crate::region::{Exposed, Locked, Target};
use crate::rma::Operation;
use crate::window::grants::Grant;
use crate::window::peers::Peer;
use crate::{ErrorKind, Key, Notify, Rank, Remote, Result, Span};

/// The most bytes that the short path of an accumulate holds a node's lock for.
const SHORT_ACCUMULATE: usize = 4096;
/// The most bytes that the short path of a put hands straight to the context.
const SHORT_PUT: usize = 32;

impl<T> Remote<T> {
    /// A member of a window and a displacement in its units, or an address in a dynamic window. Only
    /// [`RawWindow::start_operation`] can use it.
    #[inline]
    pub fn in_window(rank: Rank, displacement: u64) -> Self {
        Remote::<u8>::new(rank, Key::NONE).at(displacement).cast()
    }
}

/// Each operation is complete, and `notify` does not count it, if this node reaches the memory. Else
/// `notify` counts it, and a flush or the end of the epoch completes it.
///
/// # Errors
/// `WrongEpoch`, and `OutOfRange` if any byte lies outside the member's memory.
impl<D: Device> RawWindow<D> {
    /// Starts any operation, whose far side is a [`Remote::in_window`].
    ///
    /// # Safety
    /// As for [`World::start_raw`](crate::World::start_raw).
    pub unsafe fn start_operation(&self, operation: Operation<'_>, notify: Notify) -> Result {
        // SAFETY: the caller's word.
        self.run(operation, |operation| unsafe { self.world.start_raw(operation, notify) })
    }

    /// Starts a put of bytes in a row, by a shorter path.
    ///
    /// # Safety
    /// `source` is valid, and nothing writes it, until the put is locally complete.
    #[inline]
    pub unsafe fn put(
        &self,
        source: NonNull<[u8]>,
        rank: Rank,
        displacement: u64,
        notify: Notify,
    ) -> Result {
        // SAFETY: the caller's word.
        unsafe {
            match self.direct(rank, displacement, source.len()) {
                Some((far, _)) => far.copy_from(exposed(source)),
                None => return self.put_slowly(source, rank, displacement, notify),
            }
        }
        Ok(())
    }

    /// Starts a get of bytes in a row, by a shorter path.
    ///
    /// # Safety
    /// `sink` is valid, and nothing else reads or writes it, until the get is complete.
    #[inline]
    pub unsafe fn get(
        &self,
        sink: NonNull<[u8]>,
        rank: Rank,
        displacement: u64,
        notify: Notify,
    ) -> Result {
        // SAFETY: the caller's word.
        unsafe {
            match self.direct(rank, displacement, sink.len()) {
                Some((far, _)) => exposed(sink).copy_from(far),
                None => {
                    return self.get_slowly(sink, Remote::in_window(rank, displacement), notify);
                }
            }
        }
        Ok(())
    }

    /// Starts an accumulate of elements in a row, by a shorter path. With `old`, which is as long as
    /// `source`, it fetches. A no-op reads no `source`, and takes only its length.
    ///
    /// # Safety
    /// As for [`put`](Self::put) and [`get`](Self::get). The last element's padding is not touched.
    #[inline]
    pub unsafe fn accumulate(
        &self,
        how: &Reduction,
        (source, old): (NonNull<[u8]>, Option<NonNull<u8>>),
        rank: Rank,
        displacement: u64,
        notify: Notify,
    ) -> Result {
        let (len, count) = (source.len(), how.elements_in(source.len()));
        if len <= SHORT_ACCUMULATE
            && count * how.element_size() == len
            && how.is_named()
            && let Some((far, target)) = self.direct(rank, displacement, len)
            && let Some(lock) = Locked::try_new(target.lock)
        {
            let (far, source) = (far.as_ptr(), source.as_ptr().cast());
            // SAFETY: the caller's word, and `far` has as many elements.
            unsafe {
                match old {
                    Some(old) => how.fetch_apply_raw(far, source, old.as_ptr(), count),
                    None => how.apply_raw(far, source, count),
                }
            }
            lock.hand_over(|| self.world.node().device().relax());
            return Ok(());
        }
        // SAFETY: the caller's word.
        unsafe {
            self.accumulate_slowly(
                how,
                (source, old),
                Remote::in_window(rank, displacement),
                notify,
            )
        }
    }

    /// The bytes that an access names, if it needs no wait and this node reaches them.
    #[inline]
    pub(in crate::window) fn direct(
        &self,
        rank: Rank,
        displacement: u64,
        len: usize,
    ) -> Option<(Exposed<'_>, Target<'_>)> {
        let (target, unit) = self.peer(rank)?.data()?;
        let far = target.memory.slice(displacement.checked_mul(unit.into())?, len as u64).ok()?;
        self.surely_admits(rank).then_some((far, target))
    }

    /// # Safety
    /// As for [`put`](Self::put).
    #[inline(never)]
    unsafe fn put_slowly(
        &self,
        source: NonNull<[u8]>,
        rank: Rank,
        displacement: u64,
        notify: Notify,
    ) -> Result {
        if (1..=SHORT_PUT).contains(&source.len())
            && let Some(far) = self.uniform(rank, displacement, source.len())
        {
            // SAFETY: the caller's word.
            let data = unsafe { slice::from_raw_parts(source.as_ptr().cast::<u8>(), source.len()) };
            if self.world.context().lock(|context| context.put_immediate(data, far, notify)).is_ok()
            {
                self.note_traffic();
                return Ok(());
            }
        }
        // SAFETY: the caller's word.
        unsafe {
            let to = Remote::in_window(rank, displacement);
            self.start_operation(Operation::put(Span::from_raw(source), to), notify)
        }
    }

    /// # Safety
    /// As for [`get`](Self::get).
    #[inline(never)]
    unsafe fn get_slowly(&self, sink: NonNull<[u8]>, from: Remote, notify: Notify) -> Result {
        // SAFETY: the caller's word.
        unsafe { self.start_operation(Operation::get(Span::from_raw(sink), from), notify) }
    }

    /// # Safety
    /// As for [`accumulate`](Self::accumulate).
    #[inline(never)]
    unsafe fn accumulate_slowly(
        &self,
        how: &Reduction,
        (source, old): (NonNull<[u8]>, Option<NonNull<u8>>),
        to: Remote,
        notify: Notify,
    ) -> Result {
        // SAFETY: the caller's word.
        unsafe {
            let old =
                old.map(|old| Span::from_raw(NonNull::slice_from_raw_parts(old, source.len())));
            let operation = match (Span::from_raw(source), old) {
                (source, Some(old)) => Operation::get_accumulate(source, old, to, *how),
                (source, None) => Operation::accumulate(source, to, *how),
            };
            self.start_operation(operation, notify)
        }
    }

    /// The far place of an access that needs no wait and no question, on another member.
    #[inline]
    fn uniform(&self, rank: Rank, displacement: u64, len: usize) -> Option<Remote> {
        let offset = displacement.checked_mul(self.units.common()?)?;
        let fits = offset.checked_add(len as u64)? <= self.sizes.least;
        let node = self
            .node(rank)
            .ok()
            .filter(|_| fits && rank != self.rank && self.surely_admits(rank))?;
        Some(Remote::new(self.endpoint(node), self.own_region().key()).at(offset))
    }

    /// Checks an operation, and does it if this node reaches the memory. Else it is `queue`'s.
    #[inline]
    pub(in crate::window) fn run<'a>(
        &self,
        mut operation: Operation<'a>,
        queue: impl FnOnce(Operation<'a>) -> Result,
    ) -> Result {
        if self.do_or_aim(&mut operation)? {
            return Ok(());
        }
        let outcome = queue(operation);
        self.note_traffic();
        outcome
    }

    /// Does an operation and says so, or else points it at its region.
    fn do_or_aim(&self, operation: &mut Operation<'_>) -> Result<bool> {
        let Remote { endpoint, key, offset: displacement, .. } = operation.far_origin();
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
            operation.aim(at(Key::NONE), 0, scaled(unit.into())?)?;
            return self.world.apply(operation, target).map(|()| true);
        }
        if matches!(self.memory, Memory::Dynamic) {
            let Some(bytes) = operation.far_bytes(displacement)? else { return Ok(false) };
            let range = self.attached(rank, node, bytes)?;
            return operation.aim(at(range.key), range.base, displacement).map(|()| false);
        }
        let unit =
            self.units.common().map_or_else(|| self.extent_of(node).map(|e| e.unit.into()), Ok)?;
        let origin = scaled(unit)?;
        if let Some(bytes) = operation.far_bytes(origin)?
            && bytes.end > self.sizes.least
            && (bytes.end > self.sizes.greatest || bytes.end > self.extent_of(node)?.len)
        {
            return Err(ErrorKind::OutOfRange.into());
        }
        operation.aim(at(self.own_region().key()), 0, origin).map(|()| false)
    }

    #[inline]
    fn surely_admits(&self, rank: Rank) -> bool {
        self.epoch.admits_all() || self.grants.surely_admits(rank)
    }

    /// Waits until the epoch lets a member be accessed, unless it never will.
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

/// # Safety
/// The memory is valid while the result is used.
#[inline]
unsafe fn exposed<'a>(memory: NonNull<[u8]>) -> Exposed<'a> {
    // SAFETY: the caller's word.
    unsafe { Exposed::new(memory.as_ptr().cast(), memory.len()) }
}
