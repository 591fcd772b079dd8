//! Tagged messages between the members of a group.

use super::Status;
use super::engine::{Engine, peer};
use super::raw::{Channel, Envelope, Mode, Pattern, SlotHandle};
use crate::group::Group;
use crate::hal::Device;
use crate::layout::Layout;
use crate::{Notify, Plain, Port, Rank, Result, Runtime, Span};

/// Tagged messages. Ranks are those of the group, and `None` is any source or any tag. A layout
/// has its origin at the start of its slice or span.
impl<D: Device> Group<D> {
    /// Sends `data`. A short message returns once it is on its way, a long one once a receive has
    /// taken it.
    #[inline]
    pub fn send<T: Plain>(&self, to: Rank, tag: u32, data: &[T]) -> Result {
        self.runtime().messages().send_slice(self.route(to, tag, Mode::Standard)?, data, None)
    }

    /// Sends `data`, and waits until a receive has matched it.
    #[inline]
    pub fn send_synchronous<T: Plain>(&self, to: Rank, tag: u32, data: &[T]) -> Result {
        self.runtime().messages().send_slice(self.route(to, tag, Mode::Synchronous)?, data, None)
    }

    /// As [`send`](Self::send), for the bytes of `layout`.
    pub fn send_with<T: Plain>(
        &self,
        to: Rank,
        tag: u32,
        data: &[T],
        layout: &Layout<'_>,
    ) -> Result {
        let route = self.route(to, tag, Mode::Standard)?;
        self.runtime().messages().send_slice(route, data, Some(layout))
    }

    /// Waits for a message, which may be shorter than `out`.
    ///
    /// # Errors
    ///
    /// `Truncated` if it is longer: it is then used up, and `out` has its beginning. To learn the
    /// length first, [`probe`](Self::probe).
    #[inline]
    pub fn receive<T: Plain>(
        &self,
        from: Option<Rank>,
        tag: Option<u32>,
        out: &mut [T],
    ) -> Result<Status> {
        self.runtime().messages().receive_slice(self.pattern(from, tag)?, out, None)
    }

    /// As [`receive`](Self::receive), into the bytes of `layout`.
    pub fn receive_with<T: Plain>(
        &self,
        from: Option<Rank>,
        tag: Option<u32>,
        out: &mut [T],
        layout: &Layout<'_>,
    ) -> Result<Status> {
        self.runtime().messages().receive_slice(self.pattern(from, tag)?, out, Some(layout))
    }

    /// Starts a send. Both handles of `notify` count it until `data` is free again.
    pub fn start_send<T: Plain>(
        &self,
        to: Rank,
        tag: u32,
        data: Span<T>,
        notify: impl Into<Notify>,
    ) -> Result {
        self.start_send_with(to, tag, data, &Layout::array::<T>(data.len())?, notify)
    }

    /// As [`start_send`](Self::start_send), for the bytes of `layout`.
    pub fn start_send_with<T: Plain>(
        &self,
        to: Rank,
        tag: u32,
        data: Span<T>,
        layout: &Layout<'static>,
        notify: impl Into<Notify>,
    ) -> Result {
        self.start_pooled_send(to, tag, Mode::Standard, (data.as_bytes(), layout), notify.into())
    }

    /// As [`start_send_with`](Self::start_send_with), and counted until a receive has matched it.
    pub fn start_send_synchronous<T: Plain>(
        &self,
        to: Rank,
        tag: u32,
        data: Span<T>,
        layout: &Layout<'static>,
        notify: impl Into<Notify>,
    ) -> Result {
        self.start_pooled_send(to, tag, Mode::Synchronous, (data.as_bytes(), layout), notify.into())
    }

    /// Starts a receive, which `notify` counts. Keep the result to learn its status or to cancel it.
    pub fn start_receive<T: Plain>(
        &self,
        from: Option<Rank>,
        tag: Option<u32>,
        out: Span<T>,
        notify: impl Into<Notify>,
    ) -> Result<Arrival<D>> {
        self.start_receive_with(from, tag, out, &Layout::array::<T>(out.len())?, notify)
    }

    /// As [`start_receive`](Self::start_receive), into the bytes of `layout`.
    pub fn start_receive_with<T: Plain>(
        &self,
        from: Option<Rank>,
        tag: Option<u32>,
        out: Span<T>,
        layout: &Layout<'static>,
        notify: impl Into<Notify>,
    ) -> Result<Arrival<D>> {
        Arrival::start(
            self.runtime(),
            self.pattern(from, tag)?,
            (out.as_bytes(), layout),
            notify.into(),
        )
    }

    /// Waits for the message that [`receive`](Self::receive) would get, and leaves it there.
    pub fn probe(&self, from: Option<Rank>, tag: Option<u32>) -> Result<Status> {
        self.runtime().messages().probe(self.pattern(from, tag)?)
    }

    /// Advances once, and looks for such a message.
    pub fn try_probe(&self, from: Option<Rank>, tag: Option<u32>) -> Result<Option<Status>> {
        Ok(self.runtime().messages().try_probe(self.pattern(from, tag)?))
    }

    #[inline]
    fn route(&self, to: Rank, tag: u32, mode: Mode) -> Result<(Rank, Envelope, Mode)> {
        Ok((self.node(to)?, Envelope::new(Channel::of_group(self.id()), self.rank(), tag), mode))
    }

    #[inline]
    fn pattern(&self, from: Option<Rank>, tag: Option<u32>) -> Result<Pattern> {
        let pattern = Pattern::new(Channel::of_group(self.id()), from, tag);
        from.map_or(Ok(pattern), |from| Ok(pattern.awaiting(self.node(from)?)))
    }

    fn start_pooled_send(
        &self,
        to: Rank,
        tag: u32,
        mode: Mode,
        data: (Span, &Layout<'static>),
        notify: Notify,
    ) -> Result {
        let route @ (node, ..) = self.route(to, tag, mode)?;
        self.runtime().messages().retry("start_send", |engine, port| {
            port.check(peer(port, node))?;
            let slot = engine.pool.take(port, data, notify, Some(node))?;
            engine.start_send(port, &slot.record, route);
            Ok(())
        })
    }
}

/// A receive that has been started. Dropping this lets it go on, known only to its handles. The next
/// flush gives an error that neither it nor a handle has reported.
pub struct Arrival<D: Device> {
    runtime: &'static Runtime<D>,
    slot: SlotHandle,
}

impl<D: Device> Arrival<D> {
    fn start(
        runtime: &'static Runtime<D>,
        pattern: Pattern,
        out: (Span, &Layout<'static>),
        notify: Notify,
    ) -> Result<Self> {
        let start = |engine: &mut Engine, port: &mut Port<D>| {
            port.check(port.endpoint())?;
            let slot = engine.pool.take(port, out, notify, pattern.awaited)?;
            engine.pool.watch(slot);
            engine.post(port, &slot.record, pattern);
            Ok(SlotHandle(slot))
        };
        Ok(Self { runtime, slot: runtime.messages().retry("start_receive", start)? })
    }

    /// Waits for the message. After a time-out the receive goes on.
    pub fn wait(&self) -> Result<Status> {
        let SlotHandle(slot) = self.slot;
        self.runtime
            .messages()
            .retry("receive", |engine, port| slot.report(engine.outcome(port, &slot.record)?))
    }

    /// Advances once, and gives the status if the message has arrived.
    pub fn test(&self) -> Result<Option<Status>> {
        let SlotHandle(slot) = self.slot;
        self.runtime.messages().advance(|_, port| {
            super::engine::poll(port, &slot.record).map(|outcome| slot.report(outcome)).transpose()
        })
    }

    /// Ends the receive, unless a message has matched it, and says whether it has. Its handles then
    /// count it no more, and [`wait`](Self::wait) answers `Cancelled`.
    pub fn cancel(&self) -> bool {
        self.runtime.messages().lock(|engine, port| engine.cancel(port, &self.slot.0.record))
    }
}

impl<D: Device> Drop for Arrival<D> {
    fn drop(&mut self) {
        self.runtime.messages().lock(|engine, port| engine.pool.unwatch(port, self.slot.0));
    }
}
