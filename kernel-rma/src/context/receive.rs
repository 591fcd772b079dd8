//! The target's side of active messages. `send.rs` shows the exchange.

use super::function::Function;
use super::message::Payload;
use super::operations::{State, Stream};
use super::wire::{Head, Incoming, PREFIX, Token, kind, padded};
use super::{Action, Counter, Counters, Handler, Message, Port, Receive, Rest, Step};
use crate::hal::{Channel, Device, OutOfMemory, Queue, Route};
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
    receive: Receive,
    counter: Counter,
}

pub(super) struct Receives {
    inbound: &'static mut [Inbound],
    active: usize,
    /// The answer for the short message at the head of the ring, which found the lock held.
    held: Option<Accepted>,
}

impl Receives {
    pub(super) fn new(len: usize, arena: &mut Arena) -> Result<Self, OutOfMemory> {
        let idle =
            Inbound { destination: Span::EMPTY, function: Function::COPY, offer: Token::NONE };
        Ok(Self { inbound: arena.slice(len, |_| idle)?, active: 0, held: None })
    }

    /// The data function of a receive, or that of a get.
    #[inline]
    pub(super) fn function(&self, index: Option<usize>) -> &Function {
        index
            .and_then(|index| self.inbound.get(index))
            .map_or(&Function::COPY, |inbound| &inbound.function)
    }

    pub(super) fn unpin_all(&mut self) {
        self.held = None;
    }
}

/// Starts to put a message's payload where its handler has said, or goes on with the one that is held.
pub(super) type Land<D> =
    fn(&mut Port<D>, &Incoming<'_>, &Message<'_>, Option<&Receive>) -> Result<Step, ErrorKind>;

pub(super) type Handlers<D> = [Option<&'static mut Handler<D>>];

impl<D: Device> Port<D> {
    /// Whether a short message can go to its handler with no look at its origin.
    #[inline(always)]
    pub(super) fn is_ready_for_messages(&self) -> bool {
        self.receives.active == 0 && self.can_reply()
    }

    /// Links what handlers need, as the first is set.
    pub(super) fn enable_receives(&mut self) {
        self.optional.payloads = Some(Self::land);
        self.optional.long_messages = Some(Self::continue_receive);
    }

    /// Whether a long message from `origin` is still landing, which nothing of the user's may pass.
    #[inline]
    pub(super) fn is_receiving_from(&self, origin: Endpoint) -> bool {
        self.receives.active > 0
            && (self.operations.incoming())
                .any(|(_, operation)| operation.state != State::Free && operation.peer == origin)
    }

    /// Shows a message to its handler, unless that has given its `answer` already, and does as it says.
    pub(super) fn take_message(
        &mut self,
        handlers: &mut Handlers<D>,
        packet: &Incoming<'_>,
        answer: Option<&Action>,
    ) -> Step {
        let long = packet.head.kind == kind::LONG;
        let outcome = if long { long_message(packet) } else { short_message(packet) };
        let outcome = outcome.and_then(|message| {
            let has_room = !long || self.receives.active < self.receives.inbound.len();
            let asked;
            let action = match (answer, handlers.get_mut(usize::from(packet.head.id))) {
                (None, _) if self.receives.held.is_some() => None,
                (None, None) => return Err(ErrorKind::NoSuchDispatch),
                (None, Some(Some(handler))) if has_room => {
                    asked = handler(self, &message);
                    note!(super::race::handled(self, &message, &asked));
                    Some(&asked)
                }
                (None, Some(None)) => {
                    self.node.note_unhandled(packet.from.rank, packet.head.id);
                    return Ok(Step::Again);
                }
                (None, Some(_)) => return Ok(Step::Again),
                (answer, _) => answer,
            };
            let receive = match action {
                Some(Action::Done) => return Ok(self.conclude(packet, Ok(()))),
                Some(Action::Again) => {
                    self.rest_at_most(Rest::Nap);
                    return Ok(Step::Again);
                }
                Some(Action::Reject) => return Err(ErrorKind::Rejected),
                Some(Action::Receive(receive)) => Some(receive),
                None => None,
            };
            self.optional.payloads.ok_or(ErrorKind::Rejected)?(self, packet, &message, receive)
        });
        outcome.unwrap_or_else(|kind| self.conclude(packet, Err(kind)))
    }

    #[inline]
    pub(super) fn conclude(
        &mut self,
        packet: &Incoming<'_>,
        outcome: Result<(), ErrorKind>,
    ) -> Step {
        self.answer(packet, outcome.map(|()| 0));
        Step::Done
    }

    /// See [`Land`].
    fn land(
        &mut self,
        packet: &Incoming<'_>,
        message: &Message<'_>,
        receive: Option<&Receive>,
    ) -> Result<Step, ErrorKind> {
        let accepted = match receive {
            Some(receive) => self.accept(packet.from, receive, message.payload_len())?,
            None => {
                self.receives.active -= 1;
                self.receives.held.take().ok_or(ErrorKind::Malformed)?
            }
        };
        let Payload::InPlace(payload) = message.payload else {
            return self.start_long(packet, message.payload_len(), accepted).map(|()| Step::Done);
        };
        let (lock, memory) = (self.node.device().lock(), accepted.memory.memory());
        let outcome = accepted.receive.function.apply(lock, memory, 0, payload);
        if outcome == Err(ErrorKind::Again) {
            self.receives.held = Some(accepted);
            self.receives.active += 1;
            return Ok(self.contended());
        }
        self.tell(accepted.counter, outcome.map_err(|kind| kind.at(packet.from.rank)));
        Ok(self.conclude(packet, outcome))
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
        Ok(Accepted { memory, receive: *receive, counter })
    }

    /// Takes a free one of the receiver's slots for a long message, and starts to pull its payload.
    fn start_long(
        &mut self,
        packet: &Incoming<'_>,
        len: usize,
        accepted: Accepted,
    ) -> Result<(), ErrorKind> {
        let Accepted { memory, receive: Receive { destination, function, .. }, counter } = accepted;
        let ([key, offset], _) = packet.words()?;
        let mut slots = self.operations.incoming().zip(&mut *self.receives.inbound);
        let free = slots.find(|((_, operation), _)| operation.state == State::Free);
        let ((slot, _), inbound) = free.ok_or(ErrorKind::Malformed)?;
        *inbound = Inbound { destination, function, offer: packet.head.token };
        drop(slots);
        self.receives.active += 1;
        let operation = self.operations.slot(slot);
        operation.serial += 1;
        (operation.state, operation.peer, operation.memory) =
            (State::Pulling, packet.from, Some(memory));
        operation.counters = Counters { local: counter, ..Counters::NONE };
        operation.stream = Stream { key: Key::from_bits(key), offset, len, done: 0 };
        self.start_sending(slot);
        Ok(())
    }

    /// Pulls a long message, or tells the target's handle and the origin that it has landed, if there
    /// is room. Counts the work.
    fn continue_receive(&mut self, slot: u16, _budget: usize) -> usize {
        let Some(index) = self.operations.incoming_index(slot) else { return 0 };
        let pulled = self.operations.slot(slot).state == State::Pulling && self.pull(slot, index);
        let operation = self.operations.slot(slot);
        if operation.state != State::Acking {
            return pulled.into();
        }
        let (origin, outcome) = (operation.peer, operation.error.map_or(Ok(0), Err));
        let counter = core::mem::replace(&mut operation.counters.local, Counter::NONE);
        operation.memory = None;
        self.tell(counter, outcome.map(drop).map_err(|kind| kind.at(origin.rank)));
        let ack = Head::ack(self.receives.inbound[index].offer, outcome);
        if self.signal(origin, Channel::Reply, ack).is_err() {
            return pulled.into();
        }
        let operation = self.operations.slot(slot);
        (operation.state, operation.error) = (State::Free, None);
        self.receives.active -= 1;
        1
    }

    /// Fetches a payload by loads, or asks the device or the origin for it. Says whether it could.
    fn pull(&mut self, slot: u16, index: usize) -> bool {
        let Inbound { destination, function, offer } = self.receives.inbound[index];
        let operation = self.operations.slot(slot);
        let (origin, token, stream) = (operation.peer, operation.token(slot), operation.stream);
        let source = Remote::<u8>::new(origin, stream.key).at(stream.offset);
        let plain = function.is_copy() && stream.key != Key::NONE;
        if plain && self.is_direct(origin.rank) {
            let memory = self.operations.slot(slot).memory.take();
            let copied = self.copy_mapped(source, Rights::READ, stream.len, |remote| {
                memory.iter().for_each(|memory| memory.memory().copy_from(remote));
            });
            let operation = self.operations.slot(slot);
            operation.memory = memory;
            if !matches!(copied, Ok(false)) {
                operation.land(copied.map(drop).map_err(crate::Error::kind));
                return true;
            }
        }
        let (started, state) = if plain && self.device_moves(Route::GET, destination, source) {
            let (key, offset) = destination.place();
            (self.queue.get(source.transfer(token), key, offset, stream.len).is_ok(), State::Device)
        } else {
            let limit = self.packet_limit();
            let piece = (limit - limit % function.element) as u16;
            let request = Head { id: piece, ..Head::new(kind::PULL, token, offer.0.into()) };
            (self.signal(origin, Channel::Request, request).is_ok(), State::Data)
        };
        if started {
            self.operations.slot(slot).state = state;
        }
        started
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
    if padded(header) as u64 + len != packet.payload.len() as u64 {
        return Err(ErrorKind::Malformed);
    }
    let (padded, payload) =
        packet.payload.split_at_checked(padded(header)).ok_or(ErrorKind::Malformed)?;
    let header = padded.get(..header).ok_or(ErrorKind::Malformed)?;
    Ok(Message { origin: packet.from, header, payload: Payload::InPlace(payload) })
}

fn long_message<'a>(packet: &Incoming<'a>) -> Result<Message<'a>, ErrorKind> {
    let header = packet.payload.get(PREFIX..).filter(|_| packet.head.word != 0);
    let len = usize::try_from(packet.head.word).or(Err(ErrorKind::TooLong))?;
    let header = header.ok_or(ErrorKind::Malformed)?;
    Ok(Message { origin: packet.from, header, payload: Payload::Offered(len) })
}
