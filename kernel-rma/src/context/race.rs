//! Tells the race checker of a context's operations, messages, handles and barriers.

use kernel_rma_check::event::{
    self, Awaits, Collective, Completion, Delivery, Elements, Event, Kind, Operation, Scope, Team,
    Token, Update,
};
use kernel_rma_check::record;

use super::service::ServiceId;
use super::wire::{Head, Incoming, kind};
use super::{Action, Atomic, Counter, Counters, Handle, Message, Notify, Port};
use crate::hal::{Channel, Device, Route};
use crate::region::race::{Call, emit, put_kind};
use crate::{Endpoint, Rank, Remote, Span};

impl<D: Device> Port<D> {
    /// Tells the checker of an event on this node.
    pub(crate) fn tell_checker(&self, event: Event) {
        emit(self.endpoint.rank, event);
    }

    pub(crate) fn scope(&self) -> Scope {
        Scope::Context(self.endpoint.context)
    }

    pub(crate) fn token_of(&self, counter: Counter) -> Option<Token> {
        counter.index().map(|index| Token::Handle(self.endpoint.context, index))
    }

    /// An operation on this context that `notify` counts, and that has no bytes yet.
    pub(crate) fn blank_operation(&mut self, notify: Notify) -> Operation {
        let Counters { local, remote } = self.counters(notify).unwrap_or(Counters::NONE);
        let (local, remote) = (self.token_of(local), self.token_of(remote));
        Operation { scope: Some(self.scope()), local, remote, ..Operation::default() }
    }
}

pub(super) fn put_immediate<D: Device>(
    port: &mut Port<D>,
    len: usize,
    to: Remote,
    notify: Notify,
) -> Call {
    let target = to.target(len, put_kind(to.offset, len));
    Call::start(port.endpoint.rank, Operation { target, ..port.blank_operation(notify) }, None)
}

pub(super) fn transfer<D: Device>(
    port: &mut Port<D>,
    way: Route,
    local: Span,
    remote: Remote,
    notify: Notify,
) -> Call {
    let (blank, buffer, len) = (port.blank_operation(notify), local.bytes(None), local.len());
    let operation = match way == Route::PUT {
        true => Operation {
            source: buffer,
            target: remote.target(len, put_kind(remote.offset, len)),
            ..blank
        },
        false => Operation {
            sink: buffer,
            target: remote.target(len, Kind::Read),
            fetches: true,
            ..blank
        },
    };
    Call::start(port.endpoint.rank, operation, None)
}

pub(super) fn atomic<D: Device, T>(
    port: &mut Port<D>,
    word: &Remote<T>,
    atomic: &Atomic<T>,
    handle: Handle,
) -> Call {
    let update = if let Atomic::Load = atomic { Update::Nothing } else { Update::Any };
    let kind = Kind::Accumulate(Elements { size: size_of::<T>() as u32, ty: None, update });
    let (target, blank) = (word.target(size_of::<T>(), kind), port.blank_operation(handle.into()));
    Call::start(port.endpoint.rank, Operation { target, fetches: true, ..blank }, None)
}

/// A message or a remote call is about to start.
pub(crate) fn message<D: Device>(
    port: &mut Port<D>,
    to: Rank,
    payload: Span,
    notify: Notify,
) -> Call {
    let (source, blank) = (payload.bytes(None), port.blank_operation(notify));
    if source.is_none() && blank.remote.is_none() {
        return Call::NONE;
    }
    Call::start(port.endpoint.rank, Operation { source, receiver: Some(to.0), ..blank }, None)
}

/// Whether a packet makes its receiver run a handler or a procedure.
fn is_message(channel: Channel, head: Head) -> bool {
    channel == Channel::User && head.kind != kind::FLUSH && !ServiceId::Tagged.has(head)
}

/// A packet has its room, and is about to leave.
pub(super) fn sending(from: Endpoint, to: Endpoint, channel: Channel, head: Head) {
    if is_message(channel, head) {
        emit(
            from.rank,
            Event::Send(to.rank.0, event::Channel::Active(from.context, to.context), None),
        );
    }
}

/// A packet is at the head of its ring. It may be looked at several times.
pub(super) fn arrived(at: Endpoint, channel: Channel, packet: &Incoming<'_>) {
    if is_message(channel, packet.head) {
        let (from, bit) = (packet.from, 1 << at.context);
        record::with(at.rank.0, |recorder| {
            if recorder.announced & bit == 0 {
                recorder.announced |= bit;
                let channel = event::Channel::Active(from.context, at.context);
                recorder.emit(Event::Receive(from.rank.0, channel, Delivery::Now));
            }
        });
    }
}

/// That packet is about to be released.
pub(super) fn taken(at: Endpoint, channel: Channel) {
    if channel == Channel::User {
        record::with(at.rank.0, |recorder| recorder.announced &= !(1 << at.context));
    }
}

/// A handler has given its answer. A payload that it has copied counts as stored at that moment.
pub(super) fn handled<D: Device>(port: &Port<D>, message: &Message<'_>, action: &Action) {
    if let Action::Receive(receive) = action
        && receive.function.is_copy()
        && let Ok(landing) = receive.destination.slice(..message.payload_len())
    {
        let operation = Operation { sink: landing.bytes(None), ..Operation::default() };
        _ = Call::start(port.endpoint.rank, operation, Some(Completion::Remote)).run(|| Ok(()));
    }
    port.tell_checker(Event::Handled(message.origin.rank.0));
}

/// The program has learnt that a handle's count is zero.
pub(super) fn observe<D: Device>(port: &Port<D>, counter: Counter) {
    port.token_of(counter).inspect(|&token| port.tell_checker(Event::Observe(token)));
}

/// As [`observe`], if that count is zero.
pub(super) fn test<D: Device>(port: &mut Port<D>, handle: Handle) {
    if let Ok(counter) = port.counter(handle)
        && !port.is_counting(counter)
    {
        observe(port, counter);
    }
}

pub(super) fn release<D: Device>(port: &Port<D>, counter: Counter) {
    port.token_of(counter).inspect(|&token| port.tell_checker(Event::Forget(token)));
}

pub(super) fn fence<D: Device>(port: &Port<D>, peer: Option<Endpoint>, counter: Counter) {
    let (peer, token) = (peer.map(|peer| peer.rank.0), port.token_of(counter));
    port.tell_checker(Event::Flush(port.scope(), peer, Completion::Remote, token));
}

pub(super) fn enter_barrier<D: Device>(port: &Port<D>, counter: Counter) {
    let (size, index) = (port.node.nodes(), port.endpoint.rank.0);
    let barrier =
        Collective { team: Team::Barrier(port.scope(), 0), size, index, awaits: Awaits::All };
    let token = port.token_of(counter).unwrap_or(Token::Barrier(port.scope()));
    port.tell_checker(Event::Enter(barrier, token));
}

/// The barrier is over. Unless a handle counts it, a blocking call is waiting for that.
pub(super) fn leave_barrier<D: Device>(port: &Port<D>) {
    port.tell_checker(Event::Observe(Token::Barrier(port.scope())));
}

/// `condition`, with all its loads counted as polls.
pub(super) fn polling<D: Device>(
    mut condition: impl FnMut(&mut Port<D>) -> bool,
) -> impl FnMut(&mut Port<D>) -> bool {
    move |port| {
        let rank = port.endpoint.rank.0;
        record::with(rank, |recorder| recorder.is_polling = true);
        let holds = condition(port);
        record::with(rank, |recorder| recorder.is_polling = false);
        holds
    }
}
