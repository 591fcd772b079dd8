//! Operations on the caller's raw memory, with fast paths for contiguous bytes. Whatever those cannot
//! do is left to the general path.
#![expect(unsafe_code, reason = "moves bytes to and from the caller's memory")]

use core::ptr::NonNull;

use super::RawWindow;
use crate::context::mapped::{Direction, Strip};
use crate::hal::{Device, Queue};
use crate::reduce::Reduction;
use crate::region::{Exposed, Target};
use crate::rma::{Contiguous, Operation};
use crate::{CHECKED, Context, ErrorKind, Key, Notify, Rank, Remote, Result, Span};

/// The most bytes of a put that is copied as it starts.
const SHORT_PUT: usize = 32;

impl<D: Device> RawWindow<D> {
    /// Starts any operation, whose remote side is a [`Remote::in_window`]. If this node reaches the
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
    /// Starts a put of contiguous bytes.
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
        // SAFETY: the put only reads `source`, which stays valid until it is locally complete.
        let (bytes, span) = unsafe { (Exposed::of(source), Span::from_raw(source)) };
        if let Some(target) = self.reach(rank, displacement, source.len())? {
            target.copy(Direction::Put, bytes);
            return Ok(());
        }
        let put = |context: &mut Context<D>, to| {
            if self.may_hold_write(rank) {
                context.queue.hold_next();
            }
            match source.len() {
                // SAFETY: nothing writes `source` during this call.
                ..=SHORT_PUT if !context.is_late() => unsafe {
                    context.put_immediate(source.as_ref(), to, notify).is_ok()
                },
                _ => context.put(span, to, notify).map(|()| context.poll_and_relax()).is_ok(),
            }
        };
        self.hand_over(rank, displacement, self.known(rank, displacement, source.len()), put)
            .or_else(|to| self.start_late(|| Ok(Operation::put(span, to)), notify))
    }

    /// Starts a get of contiguous bytes.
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
        // SAFETY: `sink` is valid and the get's alone until that is complete.
        let (bytes, span) = unsafe { (Exposed::of(sink), Span::from_raw(sink)) };
        if let Some(target) = self.reach(rank, displacement, sink.len())? {
            target.copy(Direction::Get, bytes);
            return Ok(());
        }
        let get = |context: &mut Context<D>, from| context.get(span, from, notify).is_ok();
        self.hand_over(rank, displacement, self.known(rank, displacement, sink.len()), get)
            .or_else(|from| self.start_late(|| Ok(Operation::get(span, from)), notify))
    }

    /// Starts an accumulate of contiguous elements. With `old`, which is as long as `source`, it
    /// fetches. A no-op reads no `source`, and takes only its length.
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
        let old = old.map(|old| NonNull::slice_from_raw_parts(old, len));
        if Target::accumulates(how, len)
            && let Some(target) = self.reach(rank, displacement, len)?
        {
            // SAFETY: `source` is readable and `old` writable during this call, padding aside.
            let local = unsafe { (Exposed::of(source), old.map(|old| Exposed::of(old))) };
            let waiter = (self.runtime.context(), self.node(rank)?);
            return target.accumulate(how, local, Strip::contiguous(len), waiter);
        }
        // SAFETY: both stay valid until the accumulate is complete, and `old` is its alone.
        let (source, old) = unsafe { (Span::from_raw(source), old.map(|old| Span::from_raw(old))) };
        self.start_accumulate(
            Contiguous { how, expected: None, source, old },
            rank,
            displacement,
            notify,
        )
    }

    /// Starts a compare-and-swap of the one element at a [`Remote::in_window`]. It is as
    /// [`Operation::compare_swap`].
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
        // SAFETY: all three stay valid until the swap is complete, and only it writes `old`.
        let (expected, source, old) =
            unsafe { (Some(expected.as_ref()), Span::from_raw(new), Some(Span::from_raw(old))) };
        let operands = Contiguous { how, expected, source, old };
        self.start_accumulate(operands, at.endpoint.rank, at.offset, Notify::NONE)?;
        note!(super::race::compare(self, at.endpoint.rank, expected, old));
        Ok(())
    }

    #[inline]
    fn start_accumulate(
        &self,
        operands: Contiguous<'_>,
        rank: Rank,
        displacement: u64,
        notify: Notify,
    ) -> Result {
        let send = |context: &mut Context<D>, to| {
            if operands.old.is_none() && self.may_hold_write(rank) {
                context.queue.hold_next();
            }
            self.runtime.one_sided().send_contiguous(context, &operands, to, notify).is_some()
        };
        // An attached range may be mapped, and then needs no packet.
        self.hand_over(
            rank,
            displacement,
            self.uniform(rank, displacement, operands.source.len()),
            send,
        )
        .or_else(|to| self.start_late(|| operands.operation(to), notify))
    }

    /// Has `start` give an access to the context, if its `remote` place is known with no wait and no
    /// question. Unless `start` says yes, gives the general path's place.
    #[inline(always)]
    fn hand_over(
        &self,
        rank: Rank,
        displacement: u64,
        remote: Option<Remote>,
        start: impl FnOnce(&mut Context<D>, Remote) -> bool,
    ) -> Result<(), Remote> {
        match remote {
            Some(remote) if self.runtime.context().lock(|context| start(context, remote)) => {
                self.note_traffic();
                Ok(())
            }
            _ => Err(Remote::in_window(rank, displacement)),
        }
    }

    /// Makes an operation out of line, since it is large.
    #[inline(never)]
    fn start_late(
        &self,
        operation: impl FnOnce() -> Result<Operation<'static>>,
        notify: Notify,
    ) -> Result {
        self.run(operation()?, |operation| self.runtime.start(operation, notify))
    }

    #[inline]
    fn known(&self, rank: Rank, displacement: u64, len: usize) -> Option<Remote> {
        self.uniform(rank, displacement, len)
            .or_else(|| self.known_attached(rank, displacement, len))
    }

    #[inline]
    fn uniform(&self, rank: Rank, displacement: u64, len: usize) -> Option<Remote> {
        let offset = displacement.checked_mul(self.units.common()?)?;
        let fits = !CHECKED && len > 0 && offset.checked_add(len as u64)? <= self.sizes.least;
        let node = self
            .node(rank)
            .ok()
            .filter(|_| fits && rank != self.rank && self.surely_admits(rank))?;
        Some(Remote::new(self.endpoint(node), self.own_region().key()).at(offset))
    }
}
