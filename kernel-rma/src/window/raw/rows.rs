//! Short paths for bytes in a row. Whatever they cannot do is left to the general one.
//!
//! Invariant: raw memory is touched only as the caller of an `unsafe` method has allowed.
#![expect(unsafe_code, reason = "moves bytes to and from the caller's memory")]

use core::ptr::NonNull;
use core::slice;

use super::RawWindow;
use super::direct::{CHUNK, Direct};
use crate::context::Rest;
use crate::hal::Device;
use crate::reduce::Reduction;
use crate::region::Locked;
use crate::rma::{MAX_ELEMENT, Operation, Row};
use crate::{Context, ErrorKind, Key, Notify, Progress, Rank, Remote, Result, Span};

/// The most bytes of a put that is copied as it starts.
const SHORT_PUT: usize = 32;

impl<D: Device> RawWindow<D> {
    /// Starts any operation, whose far side is a [`Remote::in_window`]. If this node reaches the
    /// memory, it is complete on return and `notify` is not looked at. Else `notify` counts it, and a
    /// flush or the end of the epoch completes it.
    ///
    /// # Errors
    /// `WrongEpoch`, and `OutOfRange` if any byte lies outside the member's memory.
    ///
    /// # Safety
    /// As for [`Runtime::start_raw`](crate::Runtime::start_raw).
    pub unsafe fn start_operation(&self, operation: Operation<'_>, notify: Notify) -> Result {
        // SAFETY: the caller keeps the operation's memory and layouts until it is locally complete.
        self.run(operation, |operation| unsafe { self.runtime.start_raw(operation, notify) })
    }
}

/// These end and fail as [`start_operation`](Self::start_operation) does.
impl<D: Device> RawWindow<D> {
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
            if let Some(far) = self.reach(rank, displacement, source.len())? {
                far.put(source.cast());
                return Ok(());
            }
            let put = |context: &mut Context<D>, far| match source.len() {
                len @ ..=SHORT_PUT => {
                    let data = slice::from_raw_parts(source.as_ptr().cast::<u8>(), len);
                    context.put_immediate(data, far, notify).is_ok()
                }
                _ => context
                    .put(Span::from_raw(source), far, notify)
                    .map(|()| context.glance())
                    .is_ok(),
            };
            self.hand_over(rank, displacement, source.len(), put).or_else(|to| {
                self.start_late(|| Ok(Operation::put(Span::from_raw(source), to)), notify)
            })
        }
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
            if let Some(far) = self.reach(rank, displacement, sink.len())? {
                far.get(sink.cast());
                return Ok(());
            }
            let sink = Span::from_raw(sink);
            self.hand_over(rank, displacement, sink.len(), |context, far| {
                context.get(sink, far, notify).is_ok()
            })
            .or_else(|from| self.start_late(|| Ok(Operation::get(sink, from)), notify))
        }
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
        let len = source.len();
        // SAFETY: the caller's word.
        unsafe {
            if how.is_whole(len)
                && how.is_named()
                && how.element_size() <= MAX_ELEMENT
                && let Some(far) = self.reach(rank, displacement, len)?
            {
                return self.combine_all(&far, how, (source.cast(), old), rank);
            }
            let old = old.map(|old| Span::from_raw(NonNull::slice_from_raw_parts(old, len)));
            let row = Row { how, expected: None, source: Span::from_raw(source), old };
            self.start_row(row, rank, displacement, notify)
        }
    }

    /// Starts a compare-and-swap of the one element at a [`Remote::in_window`], by a shorter path. It
    /// is as [`Operation::compare_swap`].
    ///
    /// # Safety
    /// As for [`put`](Self::put) of `expected` and `new`, and [`get`](Self::get) of `old`.
    #[inline]
    pub unsafe fn compare_swap(
        &self,
        how: &Reduction,
        [expected, new, old]: [NonNull<[u8]>; 3],
        at: Remote,
    ) -> Result {
        if at.key != Key::NONE {
            return Err(ErrorKind::StaleKey.into());
        }
        // SAFETY: the caller's word.
        unsafe {
            let (source, old) = (Span::from_raw(new), Some(Span::from_raw(old)));
            let row = Row { how, expected: Some(expected.as_ref()), source, old };
            self.start_row(row, at.endpoint.rank, at.offset, Notify::NONE)
        }
    }

    /// The bytes that an access names, once the epoch allows it, if this node reaches them.
    #[inline]
    pub(in crate::window) fn reach(
        &self,
        rank: Rank,
        displacement: u64,
        len: usize,
    ) -> Result<Option<Direct<'_, D>>> {
        let reached = self.mapped(rank, displacement, len);
        if reached.is_some() && !self.surely_admits(rank) {
            self.enter(rank)?;
        }
        Ok(reached)
    }

    /// Combines a chunk at a time, each under the lock of the member's node.
    ///
    /// # Safety
    /// As for [`Direct::try_accumulate`], and `far` is whole elements that each fit a chunk.
    unsafe fn combine_all(
        &self,
        far: &Direct<'_, D>,
        how: &Reduction,
        near: (NonNull<u8>, Option<NonNull<u8>>),
        rank: Rank,
    ) -> Result {
        let (len, mut done) = (far.memory().len(), 0);
        while done < len {
            let count = how.elements_in(CHUNK.min(len - done));
            // The lock must not outlast a step: a wait runs handlers, which may accumulate too.
            let step = || {
                let lock = Locked::try_new(far.target.lock)?;
                // SAFETY: the caller's word, and these elements are not yet done.
                unsafe { far.combine(lock, how, near, done, count) };
                Some(())
            };
            if step().is_none() {
                self.runtime.context().retry(|port| {
                    // Nothing wakes a context when a lock is let go of.
                    port.rest_at_most(Rest::Spin);
                    step().ok_or(ErrorKind::Again.concerning(self.node(rank).ok()))
                })?;
            }
            done += count * how.element_size();
        }
        Ok(())
    }

    /// # Safety
    /// As for [`start_operation`](Self::start_operation).
    #[inline]
    unsafe fn start_row(
        &self,
        row: Row<'_>,
        rank: Rank,
        displacement: u64,
        notify: Notify,
    ) -> Result {
        let send = |context: &mut Context<D>, far| {
            self.runtime.one_sided().send_row(context, &row, far, notify).is_some()
        };
        self.hand_over(rank, displacement, row.source.len(), send)
            // SAFETY: the caller's word.
            .or_else(|to| unsafe { self.start_late(|| row.operation(to), notify) })
    }

    /// Has `start` give an access to the context, if it is on a member whose memory is not mapped,
    /// and needs no wait and no question. Unless `start` says yes, gives the general path's place.
    #[inline(always)]
    fn hand_over(
        &self,
        rank: Rank,
        displacement: u64,
        len: usize,
        start: impl FnOnce(&mut Context<D>, Remote) -> bool,
    ) -> Result<(), Remote> {
        match self.uniform(rank, displacement, len) {
            Some(far) if self.runtime.context().lock(|context| start(context, far)) => {
                self.note_traffic();
                Ok(())
            }
            _ => Err(Remote::in_window(rank, displacement)),
        }
    }

    /// Makes an operation out of line, since it is large.
    ///
    /// # Safety
    /// As for [`start_operation`](Self::start_operation).
    #[inline(never)]
    unsafe fn start_late<'a>(
        &self,
        operation: impl FnOnce() -> Result<Operation<'a>>,
        notify: Notify,
    ) -> Result {
        // SAFETY: the caller's word.
        unsafe { self.start_operation(operation()?, notify) }
    }

    #[inline]
    fn uniform(&self, rank: Rank, displacement: u64, len: usize) -> Option<Remote> {
        let offset = displacement.checked_mul(self.units.common()?)?;
        let fits = len > 0 && offset.checked_add(len as u64)? <= self.sizes.least;
        let node = self
            .node(rank)
            .ok()
            .filter(|_| fits && rank != self.rank && self.surely_admits(rank))?;
        Some(Remote::new(self.endpoint(node), self.own_region().key()).at(offset))
    }
}
