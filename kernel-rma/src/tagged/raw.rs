//! Tagged messages on raw memory, for a C interface.
//!
//! The caller names nodes, picks a [`Channel`], states its own source rank, and owns the
//! [`Request`] of each non-blocking call, so there can be any number.
//!
//! Invariant: a request is in one of the engine's queues only while it stays in place: because the
//! caller that started it has promised that, or because the blocking call that owns it withdraws it
//! on any exit.
#![expect(unsafe_code, reason = "links requests that the caller owns")]

use core::ptr::NonNull;

pub use super::buffer::{Buffer, SharedMemory};
use super::engine::{Engine, mark_ready, peer, poll};
pub use super::envelope::{Channel, Envelope, Pattern};
use super::pool::Slot;
use super::record::Record;
pub use super::send::Mode;
use super::send::eager_limit;
use super::{Status, Supply};
use crate::context::Waits;
use crate::context::wait::BUDGET;
use crate::hal::Device;
use crate::layout::Layout;
use crate::{Arena, Context, ErrorKind, Plain, Port, Rank, Result, Runtime};

// SAFETY: the engine links records and blocks that other threads may own. They read and write those
// only with the context's port in hand, which is also the only way to the engine.
unsafe impl Send for Engine {}

/// A slot of the pool, for an owner that may move between threads.
pub(super) struct SlotHandle(pub(super) &'static Slot);

// SAFETY: an `Arrival` reads its slot only in closures that have the engine, and so the port.
unsafe impl Send for SlotHandle {}
// SAFETY: as for `Send`: the port admits one thread at a time.
unsafe impl Sync for SlotHandle {}

/// The state of a non-blocking send or receive. It can be started again once it has ended.
pub struct Request(Record);

impl Request {
    /// A request that has ended, with success.
    #[inline]
    pub const fn new() -> Self {
        Self(Record::new())
    }

    /// What a receive has matched, also if it was truncated. Ask only once a call of [`Messages`]
    /// has shown that it has ended.
    #[inline]
    pub fn status(&self) -> Status {
        self.0.status()
    }

    /// The record, with `buffer` as its memory.
    ///
    /// # Safety
    ///
    /// The request stays in place until it has ended.
    #[inline]
    unsafe fn record(&self, buffer: Buffer) -> &'static Record {
        self.0.buffer.set(buffer);
        // SAFETY: the engine drops its references to a record when that ends, and until then the
        // caller keeps it in place.
        unsafe { NonNull::from(&self.0).as_ref() }
    }
}

impl Default for Request {
    fn default() -> Self {
        Self::new()
    }
}

/// A world's tagged messages.
pub struct Messages<'a, D: Device>(&'a Runtime<D>);

impl<D: Device> Clone for Messages<'_, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Device> Copy for Messages<'_, D> {}

impl<D: Device> Runtime<D> {
    /// The raw form of tagged messages, and the calls that give them more room.
    #[inline]
    pub fn messages(&self) -> Messages<'_, D> {
        Messages(self)
    }
}

/// Withdraws a blocking call's request, unless it is forgotten.
struct Withdrawal<'a, D: Device>(Messages<'a, D>, &'a Request);

impl<D: Device> Drop for Withdrawal<'_, D> {
    fn drop(&mut self) {
        self.0.abandon(self.1);
    }
}

impl<D: Device> Messages<'_, D> {
    /// Sends a message to `node`, and waits as `mode` says. After an error the buffer is free, and
    /// a receive that the message matches later ends with `Abandoned`.
    #[inline(always)]
    pub fn send(self, node: Rank, envelope: Envelope, mode: Mode, buffer: Buffer) -> Result {
        if crate::CHECKED {
            // The race checker knows a message by its record.
            return self.send_offer((node, envelope, mode), buffer);
        }
        let sent = mode == Mode::Standard
            && self
                .fast_path(
                    Context::poll_and_relax,
                    #[inline(always)]
                    |engine, port| {
                        let short = port.check(peer(port, node)).is_ok()
                            && buffer.len() <= eager_limit(port);
                        (short && engine.send_eager(port, node, envelope, buffer).is_ok())
                            .then_some(())
                    },
                )
                .is_some();
        if sent { Ok(()) } else { self.send_slow(node, envelope, mode, buffer) }
    }

    #[inline(never)]
    fn send_slow(self, node: Rank, envelope: Envelope, mode: Mode, buffer: Buffer) -> Result {
        let sent = self.retry("send", |engine, port| {
            port.check(peer(port, node))?;
            let short = mode == Mode::Standard && buffer.len() <= eager_limit(port);
            if short {
                engine.send_eager(port, node, envelope, buffer).map(|()| true)
            } else {
                Ok(false)
            }
        })?;
        if sent { Ok(()) } else { self.send_offer((node, envelope, mode), buffer) }
    }

    fn send_offer(self, to: (Rank, Envelope, Mode), buffer: Buffer) -> Result {
        self.run("send", &Request::new(), buffer, |engine, port, record| {
            engine.start_send(port, record, to)
        })?
    }

    /// Waits for a message. The inner error is that of a message which has been matched, and which
    /// the status describes: `Truncated` once as much as fits has been stored, or `Abandoned`.
    #[inline(always)]
    pub fn receive(self, pattern: Pattern, buffer: Buffer) -> Result<(Status, Result)> {
        if crate::CHECKED {
            return self.receive_slow(pattern, buffer);
        }
        let received = self.fast_path(
            Context::poll_sometimes,
            #[inline(always)]
            |engine, port| {
                port.check(port.endpoint()).ok()?;
                engine.receive_at_once(port, &pattern, buffer)
            },
        );
        received.map_or_else(|| self.receive_slow(pattern, buffer), |status| Ok((status, Ok(()))))
    }

    #[inline(never)]
    fn receive_slow(self, pattern: Pattern, buffer: Buffer) -> Result<(Status, Result)> {
        let request = Request::new();
        let outcome = self.run("receive", &request, buffer, |engine, port, record| {
            engine.post(port, record, pattern)
        })?;
        Ok((request.status(), outcome))
    }

    /// Starts a send. It never waits: one that finds no room is queued, in order.
    ///
    /// # Safety
    ///
    /// `request` has ended or is new. Until it has ended again it stays in place, and is used only
    /// with this world's calls.
    #[inline]
    pub unsafe fn start_send(
        self,
        request: &Request,
        node: Rank,
        envelope: Envelope,
        mode: Mode,
        buffer: Buffer,
    ) -> Result {
        // SAFETY: the caller keeps the request in place until it has ended.
        let record = unsafe { request.record(buffer) };
        self.start(|engine, port| {
            port.check(peer(port, node))?;
            engine.start_send(port, record, (node, envelope, mode));
            Ok(())
        })
    }

    /// Starts a receive. It never waits.
    ///
    /// # Safety
    ///
    /// As for [`start_send`](Self::start_send).
    #[inline]
    pub unsafe fn start_receive(
        self,
        request: &Request,
        pattern: Pattern,
        buffer: Buffer,
    ) -> Result {
        // SAFETY: the caller keeps the request in place until it has ended.
        let record = unsafe { request.record(buffer) };
        self.start(|engine, port| {
            port.check(port.endpoint())?;
            engine.post(port, record, pattern);
            Ok(())
        })
    }

    /// The request's result if it has ended, without advancing. The port is that of the world's
    /// context, so one [`wait_until`](crate::Progress::wait_until) can wait for any or all of many requests.
    #[inline]
    pub fn outcome(self, port: &mut Port<D>, request: &Request) -> Option<Result> {
        self.0.tagged().0.with(port, |_, port| poll(port, &request.0))
    }

    /// Advances once, and gives the request's result if it has ended.
    #[inline]
    pub fn test(self, request: &Request) -> Option<Result> {
        self.advance(|_, port| poll(port, &request.0))
    }

    /// Waits until the request has ended. The inner result is its own; after the outer error, such
    /// as a time-out, it goes on.
    #[inline]
    pub fn wait(self, request: &Request) -> Result<Result> {
        self.retry("wait", |engine, port| engine.outcome(port, &request.0))
    }

    /// Ends, with `Cancelled`, a receive that no message has matched or a send that is still
    /// queued. It says whether it has; any other request goes on.
    pub fn cancel(self, request: &Request) -> bool {
        self.0.context().lock(|context| self.cancel_in(context, request))
    }

    /// As [`cancel`](Self::cancel), with the port of the world's context in hand.
    pub fn cancel_in(self, port: &mut Port<D>, request: &Request) -> bool {
        self.0.tagged().0.with(port, |engine, port| engine.cancel(port, &request.0))
    }

    /// Cancels a send whose message may have left, also a short one that has ended. The request then
    /// ends with `Cancelled` if no receive has matched the message and no probe has found it, and
    /// else as it would have. That takes an advance of the receiver. The port is that of the world's
    /// context.
    ///
    /// # Safety
    ///
    /// `request` was last started by [`start_send`](Self::start_send), whose rules hold for it again.
    #[cold]
    pub unsafe fn recall(self, port: &mut Port<D>, request: &Request) {
        self.0.tagged().0.with(port, |engine, port| {
            // SAFETY: the caller keeps the request in place until it has ended again.
            engine.cancel_send(port, unsafe { request.record(request.0.buffer.get()) });
        });
    }

    /// Whether a send to this very node is being [recalled](Self::recall), and needs only further
    /// advances to learn its fate.
    pub fn awaits_own_answer(self, port: &mut Port<D>, request: &Request) -> bool {
        self.0.tagged().0.with(port, |engine, port| engine.awaits_own_answer(port, &request.0))
    }

    /// Frees the buffer of a send that [`recall`](Self::recall) could not cancel because a probe has
    /// found it, and that now waits for its receive. For such a send it calls `copy`, and sends from
    /// the result, which holds the same bytes. It says whether it has.
    pub fn replace_probed_buffer(
        self,
        port: &mut Port<D>,
        Request(record): &Request,
        copy: impl FnOnce() -> Option<Buffer>,
    ) -> bool {
        let replaced = self.0.tagged().0.with(port, |_, _| {
            let waits = record.probed.get() && record.outcome().is_none();
            waits.then(copy).flatten().map(|copy| record.buffer.set(copy)).is_some()
        });
        note!(replaced.then(|| super::race::observe(port, record)));
        replaced
    }

    /// Ends a request with `Abandoned`, whatever it has done so far.
    #[cold]
    pub fn abandon(self, request: &Request) {
        self.lock(|engine, port| {
            engine.withdraw(port, &request.0, ErrorKind::Abandoned);
            note!(super::race::test(port, &request.0));
        });
    }

    /// Waits for a message that a receive with `pattern` would get, and leaves it there. Its sender
    /// can no longer cancel it.
    pub fn probe(self, pattern: Pattern) -> Result<Status> {
        self.await_message(pattern, |engine, port| engine.probe(port, &pattern))
    }

    /// A matched probe: as [`probe`](Self::probe), and moves the message to the channel `into`. With
    /// a channel that has no other use, only the caller can then receive it.
    pub fn claim(self, pattern: Pattern, into: Channel) -> Result<Status> {
        self.await_message(pattern, |engine, port| engine.claim(port, &pattern, into))
    }

    /// As [`claim`](Self::claim), if such a message is there after one advance.
    pub fn try_claim(self, pattern: Pattern, into: Channel) -> Option<Status> {
        self.advance(|engine, port| engine.claim(port, &pattern, into))
    }

    #[inline]
    fn await_message(
        self,
        pattern: Pattern,
        find: impl Fn(&mut Engine, &Port<D>) -> Option<Status>,
    ) -> Result<Status> {
        self.retry("probe", |engine, port| {
            port.check(port.endpoint())?;
            port.waits_for_call_by(|_| pattern.awaited);
            find(engine, port).ok_or_else(|| match pattern.awaited {
                Some(peer) if port.node().is_lost(peer) => ErrorKind::Unreachable.at(peer),
                awaited => engine.not_yet(port, awaited),
            })
        })
    }

    /// Advances once, and looks for such a message.
    pub fn try_probe(self, pattern: Pattern) -> Option<Status> {
        self.advance(|engine, port| engine.probe(port, &pattern))
    }

    /// The longest message whose standard send ends without a receive: at least 504 bytes.
    pub fn eager_limit(self) -> usize {
        self.lock(|_, port| eager_limit(port))
    }

    /// Adds to [`Capacity::unexpected`](crate::Capacity::unexpected).
    pub fn extend_unexpected(self, arena: &mut Arena, cells: usize) -> Result {
        self.lock(|engine, port| {
            engine.stall = None;
            mark_ready(port);
            engine.unexpected.extend(arena, cells)
        })
    }

    /// Adds to [`Capacity::messages`](crate::Capacity::messages).
    pub fn extend_requests(self, arena: &mut Arena, requests: usize) -> Result {
        self.lock(|engine, port| {
            mark_ready(port);
            engine.pool.extend(arena, requests)
        })
    }

    /// Has `supply`, in place of the node's allocator, asked for more memory whenever an unexpected
    /// message finds no room. That memory is used again for later messages, and is never given back.
    pub fn supply_unexpected(self, supply: &'static Supply) {
        self.lock(|engine, port| {
            (engine.unexpected.supply, engine.stall) = (Some(supply), None);
            mark_ready(port);
        });
    }

    /// Has long messages that are sent from one block of `memory` copied once, by their receivers.
    /// A peer that has not made this call gets them in packets.
    pub fn share(self, memory: SharedMemory) {
        self.lock(|engine, _| engine.shared = memory);
    }

    /// Starts a request on the caller's stack, and waits for it.
    #[inline]
    fn run(
        self,
        call: &'static str,
        request: &Request,
        buffer: Buffer,
        start: impl FnOnce(&mut Engine, &mut Port<D>, &'static Record),
    ) -> Result<Result> {
        let (withdrawal, mut start) = (Withdrawal(self, request), Some(start));
        // SAFETY: the withdrawal is forgotten only once the request has ended.
        let record = unsafe { request.record(buffer) };
        let outcome = self.retry(call, |engine, port| {
            port.check(port.endpoint())?;
            if let Some(start) = start.take() {
                start(engine, port, record);
            }
            engine.outcome(port, record)
        });
        if outcome.is_err() {
            // If this unwinds, the withdrawal tries again, and a second panic aborts.
            self.abandon(request);
        }
        core::mem::forget(withdrawal);
        // Another thread's advance may have ended it since the last look.
        outcome.or_else(|error| {
            record.outcome().filter(|&ended| start.is_none() && !is_abandoned(ended)).ok_or(error)
        })
    }

    /// As [`send`](Self::send), for a slice, or the bytes of `layout` in it.
    #[inline(always)]
    pub(super) fn send_slice<T: Plain>(
        self,
        (node, envelope, mode): (Rank, Envelope, Mode),
        data: &[T],
        layout: Option<&Layout<'_>>,
    ) -> Result {
        // SAFETY: a send only reads its buffer, and has ended when the call returns or unwinds.
        self.send(node, envelope, mode, unsafe { slice_buffer(data, layout) }?)
    }

    /// As [`receive`](Self::receive), into a slice, or the bytes of `layout` in it.
    #[inline(always)]
    pub(super) fn receive_slice<T: Plain>(
        self,
        pattern: Pattern,
        out: &mut [T],
        layout: Option<&Layout<'_>>,
    ) -> Result<Status> {
        // SAFETY: the slice is ours alone, any bytes are a `T`, and the receive has ended when the
        // call returns or unwinds.
        let (status, result) =
            self.receive(pattern, unsafe { slice_buffer(&raw mut *out, layout) }?)?;
        result.map(|()| status)
    }

    /// Starts a request. Only some of these calls advance, so that a run of receives is posted before
    /// its messages are taken from the ring, and leaves the ring's cache lines to their sender.
    #[inline(always)]
    fn start(self, start: impl FnOnce(&mut Engine, &mut Port<D>) -> Result) -> Result {
        self.0.context().lock_for_spin(
            #[inline(always)]
            |context| self.0.tagged().0.with(context, start).map(|()| context.poll_sometimes()),
        )
    }

    /// Tries a blocking call's fast path, and advances if that has done it.
    #[inline(always)]
    fn fast_path<R>(
        self,
        advance: impl FnOnce(&mut Context<D>),
        attempt: impl FnOnce(&mut Engine, &mut Port<D>) -> Option<R>,
    ) -> Option<R> {
        self.0.context().lock_for_spin(
            #[inline(always)]
            |context| {
                let done = self.0.tagged().0.with(context, attempt)?;
                advance(context);
                Some(done)
            },
        )
    }

    #[inline]
    pub(super) fn retry<R>(
        self,
        call: &'static str,
        mut attempt: impl FnMut(&mut Engine, &mut Port<D>) -> Result<R>,
    ) -> Result<R> {
        self.0.context().retry_in(call, |port| self.0.tagged().0.with(port, &mut attempt))
    }

    #[inline]
    pub(super) fn lock<R>(self, access: impl FnOnce(&mut Engine, &mut Port<D>) -> R) -> R {
        self.0.context().lock(|context| self.0.tagged().0.with(context, access))
    }

    #[inline]
    pub(super) fn advance<R>(self, look: impl FnOnce(&mut Engine, &mut Port<D>) -> R) -> R {
        self.0.context().lock(|context| {
            context.advance(BUDGET);
            self.0.tagged().0.with(context, look)
        })
    }
}

/// # Safety
///
/// The slice is valid as [`Buffer::contiguous`] asks, and the layout stays in place for as long.
#[inline(always)]
unsafe fn slice_buffer<T>(slice: *const [T], layout: Option<&Layout<'_>>) -> Result<Buffer> {
    let len = slice.len() * size_of::<T>();
    layout.map_or(Ok(()), |layout| layout.check_within(0, len as u64))?;
    // SAFETY: the buffer's bytes lie within the slice, which the caller keeps valid.
    unsafe {
        match layout {
            None => Ok(Buffer::contiguous(slice.cast(), len)),
            Some(layout) => Buffer::laid_out(slice.cast(), layout),
        }
    }
}

fn is_abandoned(result: Result) -> bool {
    result.is_err_and(|error| error.kind() == ErrorKind::Abandoned)
}
