//! The target's side of active messages. `send.rs` shows the exchange.

use super::function::Function;
use super::message::Payload;
use super::operations::{State, Stream};
use super::wire::{Head, Incoming, Token, kind, padded};
use super::{Action, Counter, Counters, Handler, Message, Port, Receive, Rest, Step};
use crate::hal::{Channel, Device, Queue, Route};
use crate::region::Pinned;
use crate::{Arena, Endpoint, ErrorKind, Key, Remote, Result, Rights, Span};

/// What a long message on its way in needs, beside its slot in the table of operations.
#[derive(Clone, Copy)]
struct Inbound {
    destination: Span,
    function: Function,
    /// The origin's token.
    offer: Token,
}

/// A handler's answer that has been checked, and whose handle counts it.
struct Accepted {
    memory: Pinned,
    function: Function,
    counter: Counter,
}

pub(super) struct Receives {
    inbound: &'static mut [Inbound],
    active: usize,
    /// The answer for the short message at the head of the ring, which found the lock held.
    held: Option<Accepted>,
}

impl Receives {
    pub(super) fn new(len: usize, arena: &mut Arena) -> Result<Self> {
        let idle =
            Inbound { destination: Span::EMPTY, function: Function::Copy, offer: Token::NONE };
        Ok(Self { inbound: arena.slice(len, |_| idle)?, active: 0, held: None })
    }

    /// The data function of a receive, or that of a get.
    #[inline]
    pub(super) fn function(&self, index: Option<usize>) -> &Function {
        index
            .and_then(|index| self.inbound.get(index))
            .map_or(&Function::Copy, |inbound| &inbound.function)
    }

    pub(super) fn unpin_all(&mut self) {
        self.held = None;
    }
}

pub(super) type Handlers<D> = [Option<&'static mut Handler<D>>];

impl<D: Device> Port<D> {
    /// Whether a short message can go to its handler with no look at its origin.
    #[inline(always)]
    pub(super) fn is_ready_for_messages(&self) -> bool {
        self.receives.active == 0 && self.can_reply()
    }

    /// Takes the packet at the head of the user's ring.
    #[inline]
    pub(super) fn take_message(
        &mut self,
        handlers: &mut Handlers<D>,
        packet: &Incoming<'_>,
    ) -> Step {
        if self.receives.active > 0 {
            if let Some(accepted) = self.receives.held.take() {
                self.receives.active -= 1;
                return self.land_short(packet, accepted);
            }
            if self.is_receiving_from(packet.from) {
                return Step::Again;
            }
        }
        match packet.head.kind {
            kind::SHORT => match self.ask(handlers, packet, short_message(packet)) {
                Ok(action) => self.obey_short(packet, &action),
                Err(step) => step,
            },
            kind::LONG => self.take_long(handlers, packet),
            kind::FLUSH => self.conclude(packet, Ok(())),
            _ => self.pass_to_service(Channel::User, packet),
        }
    }

    fn is_receiving_from(&self, origin: Endpoint) -> bool {
        self.operations
            .incoming()
            .any(|(_, operation)| operation.state != State::Free && operation.peer == origin)
    }

    #[inline(never)]
    fn conclude(&mut self, packet: &Incoming<'_>, outcome: Result<(), ErrorKind>) -> Step {
        self.answer(packet, outcome.map(|()| 0));
        Step::Done
    }

    /// The answer of the message's handler, or what becomes of a message that reaches none.
    fn ask(
        &mut self,
        handlers: &mut Handlers<D>,
        packet: &Incoming<'_>,
        message: Result<Message<'_>, ErrorKind>,
    ) -> Result<Action, Step> {
        match (message, handlers.get_mut(usize::from(packet.head.id))) {
            (Ok(message), Some(Some(handler))) => Ok(handler(self, &message)),
            (Ok(_), Some(None)) => Err(Step::Again),
            (message, _) => Err(self.conclude(packet, message.and(Err(ErrorKind::NoSuchDispatch)))),
        }
    }

    /// Does what a handler has answered, with `receive` if that is to receive.
    #[inline]
    fn obey(
        &mut self,
        packet: &Incoming<'_>,
        action: &Action,
        receive: impl FnOnce(&mut Self, &Receive) -> Result<Step, ErrorKind>,
    ) -> Step {
        let outcome = match action {
            Action::Done => Ok(()),
            Action::Again => {
                self.rest_at_most(Rest::Nap);
                return Step::Again;
            }
            Action::Reject => Err(ErrorKind::Rejected),
            Action::Receive(answer) => match receive(self, answer) {
                Ok(step) => return step,
                Err(kind) => Err(kind),
            },
        };
        self.conclude(packet, outcome)
    }

    fn accept(
        &mut self,
        origin: Endpoint,
        receive: &Receive,
        len: usize,
    ) -> Result<Accepted, ErrorKind> {
        let counter = receive.handle.map_or(Ok(Counter::NONE), |handle| self.counter(handle));
        let counter = counter.map_err(crate::Error::kind)?;
        self.count(counter);
        let memory = receive.destination.pin(&self.node.regions);
        let checked =
            memory.and_then(|memory| receive.function.check(&memory, len).map(|()| memory));
        let memory = checked.inspect_err(|kind| self.tell(counter, Err(kind.at(origin.rank))))?;
        Ok(Accepted { memory, function: receive.function, counter })
    }

    /// Does what the handler of a short message has answered.
    pub(super) fn obey_short(&mut self, packet: &Incoming<'_>, action: &Action) -> Step {
        self.obey(packet, action, |port, receive| {
            let accepted =
                port.accept(packet.from, receive, short_message(packet)?.payload_len())?;
            Ok(port.land_short(packet, accepted))
        })
    }

    fn land_short(&mut self, packet: &Incoming<'_>, accepted: Accepted) -> Step {
        let payload = short_message(packet)
            .ok()
            .and_then(|message| message.payload.in_place())
            .unwrap_or_default();
        let outcome = accepted.function.apply(
            self.node.device().lock(),
            accepted.memory.memory(),
            0,
            payload,
        );
        if outcome == Err(ErrorKind::Again) {
            self.receives.held = Some(accepted);
            self.receives.active += 1;
            return self.contended();
        }
        self.tell(accepted.counter, outcome.map_err(|kind| kind.at(packet.from.rank)));
        self.conclude(packet, outcome)
    }

    fn take_long(&mut self, handlers: &mut Handlers<D>, packet: &Incoming<'_>) -> Step {
        let free = self
            .operations
            .incoming()
            .enumerate()
            .find(|(_, (_, operation))| operation.state == State::Free);
        let Some((index, (slot, _))) = free else { return Step::Again };
        let message =
            packet.words::<2>().and_then(|(_, header)| match usize::try_from(packet.head.word) {
                Ok(0) => Err(ErrorKind::Malformed),
                Ok(len) => {
                    Ok(Message { origin: packet.from, header, payload: Payload::Offered(len) })
                }
                Err(_) => Err(ErrorKind::TooLong),
            });
        let action = match self.ask(handlers, packet, message) {
            Ok(action) => action,
            Err(step) => return step,
        };
        self.obey(packet, &action, |port, receive| {
            let (([key, offset], _), len) = (packet.words()?, message?.payload_len());
            let Accepted { memory, function, counter } = port.accept(packet.from, receive, len)?;
            let inbound =
                Inbound { destination: receive.destination, function, offer: packet.head.token };
            port.receives.inbound[index] = inbound;
            port.receives.active += 1;
            let operation = port.operations.slot(slot);
            operation.serial += 1;
            (operation.state, operation.peer, operation.memory) =
                (State::Pulling, packet.from, Some(memory));
            operation.counters = Counters { local: counter, ..Counters::NONE };
            operation.stream = Stream { key: Key::from_bits(key), offset, len, done: 0 };
            port.continue_receive(slot);
            if matches!(port.operations.slot(slot).state, State::Pulling | State::Acking) {
                port.add_chore(slot);
            }
            Ok(Step::Done)
        })
    }

    /// Pulls or acknowledges a long message if there is room, and counts the work.
    pub(super) fn continue_receive(&mut self, slot: u16) -> usize {
        let Some(index) = self.operations.incoming_index(slot) else { return 0 };
        let inbound = self.receives.inbound[index];
        let pulled = self.operations.slot(slot).state == State::Pulling && self.pull(slot, inbound);
        let operation = self.operations.slot(slot);
        let (origin, outcome) = (operation.peer, operation.error.map_or(Ok(0), Err));
        let acked = operation.state == State::Acking
            && self.signal(origin, Channel::Reply, Head::ack(inbound.offer, outcome)).is_ok();
        if acked {
            let operation = self.operations.slot(slot);
            (operation.state, operation.error) = (State::Free, None);
            self.receives.active -= 1;
        }
        usize::from(pulled || acked)
    }

    /// Fetches a payload by loads, or asks the device or the origin for it. Says whether it could.
    fn pull(&mut self, slot: u16, inbound: Inbound) -> bool {
        let operation = self.operations.slot(slot);
        let (origin, token, stream) = (operation.peer, operation.token(slot), operation.stream);
        let source = Remote::<u8>::new(origin, stream.key).at(stream.offset);
        let plain = matches!(inbound.function, Function::Copy) && stream.key != Key::NONE;
        if let Some(memory) = operation.memory.take_if(|_| plain) {
            let copied = self.copy_mapped(source, Rights::READ, stream.len, |far| {
                memory.memory().copy_from(far)
            });
            let by_device = self.device_moves(Route::GET, inbound.destination, source);
            self.operations.slot(slot).memory = Some(memory);
            if copied != Ok(false) {
                self.landed(slot, copied.map(drop).map_err(crate::Error::kind));
                return true;
            }
            if by_device {
                let (key, offset) = inbound.destination.place();
                let started =
                    self.queue.get(source.transfer(token), key, offset, stream.len).is_ok();
                return self.await_payload(slot, started, State::Device);
            }
        }
        let (limit, element) = (self.packet_limit(), inbound.function.element_size());
        let piece = (limit - limit % element) as u16;
        let request = Head { id: piece, ..Head::new(kind::PULL, token, inbound.offer.0.into()) };
        let started = self.signal(origin, Channel::Request, request).is_ok();
        self.await_payload(slot, started, State::Data)
    }

    fn await_payload(&mut self, slot: u16, started: bool, state: State) -> bool {
        if started {
            self.operations.slot(slot).state = state;
        }
        started
    }

    /// Tells the target's handle that a long message has landed, which leaves the origin to be told.
    fn landed(&mut self, slot: u16, outcome: Result<(), ErrorKind>) {
        let operation = self.operations.slot(slot);
        (operation.state, operation.memory) = (State::Acking, None);
        operation.error = operation.error.or(outcome.err());
        let result = operation.error.map_or(Ok(()), |kind| Err(kind.at(operation.peer.rank)));
        let counter = core::mem::replace(&mut operation.counters.local, Counter::NONE);
        self.tell(counter, result);
    }

    /// Ends the pull of a long message.
    pub(super) fn received(&mut self, slot: u16, outcome: Result<(), ErrorKind>) {
        self.landed(slot, outcome);
        if self.continue_receive(slot) == 0 {
            self.add_chore(slot);
        }
    }

    /// Leaves a packet where it is, because the accumulate lock is held.
    #[cold]
    pub(crate) fn contended(&mut self) -> Step {
        self.rest_at_most(Rest::Spin);
        Step::Again
    }
}

#[inline]
pub(super) fn short_message<'a>(packet: &Incoming<'a>) -> Result<Message<'a>, ErrorKind> {
    let (header, len) = (usize::from(packet.head.word as u16), packet.head.word >> 16);
    let payload = packet.payload.get(padded(header)..).ok_or(ErrorKind::Malformed)?;
    if payload.len() as u64 != len {
        return Err(ErrorKind::Malformed);
    }
    let header = packet.payload.get(..header).ok_or(ErrorKind::Malformed)?;
    Ok(Message { origin: packet.from, header, payload: Payload::InPlace(payload) })
}
