//! The table of operations in flight.
//!
//! A slot is taken as an operation starts and is free again at its remote completion. Long messages
//! on their way in have slots of their own, so that two nodes that have both filled their tables
//! with sends still receive.

use core::convert::Infallible;

use super::service::Notice;
use super::wire::{Head, Token};
use super::{Counter, Counters, Pending, Port};
use crate::hal::{Device, OutOfMemory, Queue};
use crate::region::Pinned;
use crate::{Arena, Endpoint, ErrorKind, Key, Result};

/// What an operation waits for. A reply that does not fit the state is ignored, so nothing that
/// arrives can free memory that the device still uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum State {
    /// An event from the device, for a put that has no handle and no buffer. Being first, it is a
    /// zero, which costs no instruction to make.
    Unwatched,
    Free,
    /// An event from the device.
    Device,
    /// An acknowledgement.
    Ack,
    /// An acknowledgement with an atomic's old value.
    Fetch,
    /// The acknowledgement of a flush.
    Flush,
    /// Data packets.
    Data,
    /// The target's pull of a long message, or its acknowledgement.
    Offered,
    /// An upper layer, which ends the operation itself.
    Service,
    /// Room to send the packets of a put. This and the next two are on the list of operations with
    /// unsent packets.
    Putting,
    /// Room to ask for a long message's payload.
    Pulling,
    /// Room to acknowledge a long message.
    Acking,
}

/// Sends up to this many packets for the operation in a slot, and says how many.
pub(super) type Resume<D> = fn(&mut Port<D>, u16, usize) -> usize;

const END: u16 = u16::MAX;

// Its size is then a power of two, so finding a slot is one shift.
#[repr(align(64))]
pub(super) struct Operation {
    pub(super) state: State,
    pub(super) error: Option<ErrorKind>,
    next: u16,
    /// How many of the device's transfers an upper layer's operation still waits for.
    pub(super) parts: u32,
    pub(super) peer: Endpoint,
    pub(super) counters: Counters,
    /// Rises with each start, so that a fence can tell what came before it.
    pub(super) serial: u64,
    /// This node's buffer, until local completion or until it is abandoned.
    pub(super) memory: Option<Pinned>,
    pub(super) stream: Stream,
}

/// How far the packets of a transfer have come.
#[derive(Clone, Copy, Default)]
pub(super) struct Stream {
    pub(super) key: Key,
    pub(super) offset: u64,
    pub(super) len: usize,
    pub(super) done: usize,
}

impl Operation {
    /// Records that a long message's payload has landed, or has failed to.
    #[inline]
    pub(super) fn land(&mut self, outcome: Result<(), ErrorKind>) {
        (self.state, self.error) = (State::Acking, self.error.or(outcome.err()));
    }

    #[inline]
    pub(super) fn token(&self, slot: u16) -> Token {
        token(slot, self.serial)
    }
}

#[inline]
fn token(slot: u16, serial: u64) -> Token {
    Token((serial as u32) << 16 | u32::from(slot))
}

pub(super) struct Operations {
    /// The origin's slots, then the receiver's.
    slots: &'static mut [Operation],
    outgoing: u16,
    /// The first of the slots that may be taken. With those in flight they make up the limit.
    free: u16,
    limit: u16,
    /// How many operations have ended. `serial` is how many have started.
    ended: u64,
    pub(super) serial: u64,
    first_unsent: u16,
    last_unsent: u16,
}

impl Operations {
    pub(super) const MAX: usize = END as usize;

    pub(super) fn new(
        outgoing: usize,
        incoming: usize,
        arena: &mut Arena,
    ) -> Result<Self, OutOfMemory> {
        let slots = arena.slice(outgoing + incoming, |i| Operation {
            state: State::Free,
            error: None,
            next: if i + 1 == outgoing { END } else { i as u16 + 1 },
            parts: 0,
            peer: Endpoint::default(),
            counters: Counters::NONE,
            serial: 0,
            memory: None,
            stream: Stream::default(),
        })?;
        let outgoing = outgoing as u16;
        Ok(Self {
            slots,
            outgoing,
            free: 0,
            limit: outgoing,
            ended: 0,
            serial: 0,
            first_unsent: END,
            last_unsent: END,
        })
    }

    #[cfg(feature = "inspect")]
    pub(super) fn publish(&self, device: &impl Device, context: u8) {
        crate::inspect::publish_operations(device, context, self.slots);
    }

    /// A number that no other context has.
    pub(super) fn identity(&self) -> usize {
        self.slots.as_ptr().addr()
    }

    /// The token of the next operation, if one may start.
    #[inline]
    pub(super) fn next_token(&self) -> Option<Token> {
        self.slots.get(usize::from(self.free)).map(|_| token(self.free, self.serial))
    }

    /// As `next_token`, for a message. Those can wait on the user for ever, so they leave a slot.
    #[inline]
    pub(super) fn next_message_token(&self) -> Option<Token> {
        self.next_token()
            .filter(|_| self.slots[usize::from(self.free)].next != END || self.limit == 1)
    }

    /// Takes the slot of `next_token` if there is one, and if `launch` succeeds with that token.
    /// A free slot has no counters, buffer or error.
    #[inline(always)]
    pub(super) fn take<E>(
        &mut self,
        state: State,
        peer: Endpoint,
        launch: impl FnOnce(Token) -> Result<(), E>,
    ) -> Option<Result<&mut Operation, E>> {
        let operation = self.slots.get_mut(usize::from(self.free))?;
        Some(launch(token(self.free, self.serial)).map(|()| {
            (operation.state, operation.peer, operation.serial) = (state, peer, self.serial);
            (self.free, self.serial) = (operation.next, self.serial + 1);
            operation
        }))
    }

    /// Frees the slot of a device's token, if that is all that its operation's end needs.
    #[inline(always)]
    pub(super) fn retire_unwatched(&mut self, token: Token) -> Option<&Operation> {
        let slot = token.0 as u16;
        let operation = self.slots.get_mut(usize::from(slot))?;
        (operation.state == State::Unwatched).then(|| {
            (operation.state, operation.next) = (State::Free, self.free);
            (self.free, self.ended) = (slot, self.ended + 1);
            &*operation
        })
    }

    #[inline]
    pub(super) fn slot(&mut self, slot: u16) -> &mut Operation {
        &mut self.slots[usize::from(slot)]
    }

    /// The operation that `token` names, if it is still in flight.
    #[inline]
    pub(super) fn find(&mut self, token: Token) -> Option<(u16, &mut Operation)> {
        let slot = token.0 as u16;
        let operation = self.slots.get_mut(usize::from(slot))?;
        (operation.token(slot) == token && operation.state != State::Free)
            .then_some((slot, operation))
    }

    /// As `find`, for a token that `from` has sent.
    #[inline]
    pub(super) fn find_for(
        &mut self,
        token: Token,
        from: Endpoint,
    ) -> Option<(u16, &mut Operation)> {
        self.find(token).filter(|(_, operation)| operation.peer == from)
    }

    /// The numbers of all slots.
    pub(super) fn numbers(&self) -> core::ops::Range<u16> {
        0..self.slots.len() as u16
    }

    /// Which of the receiver's slots this is, if it is one.
    #[inline]
    pub(super) fn incoming_index(&self, slot: u16) -> Option<usize> {
        slot.checked_sub(self.outgoing).map(usize::from)
    }

    /// The receiver's slots, with their numbers.
    pub(super) fn incoming(&self) -> impl Iterator<Item = (u16, &Operation)> {
        (self.outgoing..).zip(&self.slots[usize::from(self.outgoing)..])
    }

    pub(super) fn outgoing(&self) -> impl Iterator<Item = &Operation> {
        self.slots[..usize::from(self.outgoing)]
            .iter()
            .filter(|operation| operation.state != State::Free)
    }

    pub(super) fn counted_by(&mut self, counter: Counter) -> impl Iterator<Item = &mut Operation> {
        self.slots.iter_mut().filter(move |Operation { state, counters, .. }| {
            *state != State::Free && (counters.local == counter || counters.remote == counter)
        })
    }

    /// Lets go of all memory, once the device has stopped.
    pub(super) fn unpin_all(&mut self) {
        self.slots.iter_mut().for_each(|operation| operation.memory = None);
    }

    fn push_unsent(&mut self, slot: u16) {
        self.slot(slot).next = END;
        let last = core::mem::replace(&mut self.last_unsent, slot);
        *self
            .slots
            .get_mut(usize::from(last))
            .map_or(&mut self.first_unsent, |last| &mut last.next) = slot;
    }

    fn pop_unsent(&mut self) -> Option<u16> {
        let first = self.first_unsent;
        self.first_unsent = self.slots.get(usize::from(first))?.next;
        if self.first_unsent == END {
            self.last_unsent = END;
        }
        Some(first)
    }
}

impl<D: Device> Port<D> {
    /// How many operations that this context started are not yet remotely complete.
    pub fn in_flight(&self) -> usize {
        (self.operations.serial - self.operations.ended) as usize
    }

    /// Lets the next packet share a message with later ones, if more than `own` operations are in flight.
    #[inline(always)]
    pub(crate) fn batch_if_behind(&mut self, own: usize) {
        if self.in_flight() > own {
            self.queue.hold_next();
        }
    }

    /// Lets at most `limit` operations be in flight, from 1 to [`Sizes::operations`](crate::Sizes).
    /// Further ones are answered with `Again`. While more than `limit` are in flight it is `Busy`.
    pub fn limit_in_flight(&mut self, limit: usize) -> Result {
        let (in_flight, operations) = (self.in_flight(), &mut self.operations);
        if !(1..=operations.outgoing.into()).contains(&limit) {
            return Err(ErrorKind::BadSize.into());
        }
        let room = limit.checked_sub(in_flight).ok_or(ErrorKind::Busy)?;
        (operations.limit, operations.free) = (limit as u16, END);
        let slots = (0..operations.outgoing).zip(operations.slots.iter_mut());
        for (slot, operation) in
            slots.filter(|(_, operation)| operation.state == State::Free).take(room)
        {
            operation.next = core::mem::replace(&mut operations.free, slot);
        }
        Ok(())
    }

    /// Takes the slot of `next_token`, for an operation whose first packet or descriptor has gone.
    #[inline(never)]
    pub(super) fn start(
        &mut self,
        state: State,
        peer: Endpoint,
        counters: Counters,
    ) -> &mut Operation {
        self.count(counters.local);
        self.count(counters.remote);
        #[cfg(feature = "inspect")]
        self.record_start(state, peer);
        let Ok(operation) = self
            .operations
            .take(state, peer, |_| Ok::<_, Infallible>(()))
            .expect("a slot was free");
        operation.counters = counters;
        operation
    }

    /// Lets go of an operation's buffer, and tells its local handle.
    #[inline(never)]
    pub(super) fn complete_locally(&mut self, slot: u16) {
        let operation = self.operations.slot(slot);
        operation.memory = None;
        let local = core::mem::replace(&mut operation.counters.local, Counter::NONE);
        self.settle(local, Ok(()));
    }

    /// Ends an operation that this context started.
    #[inline(never)]
    pub(super) fn finish(&mut self, slot: u16, outcome: Result<(), ErrorKind>) {
        #[cfg(feature = "inspect")]
        self.record_end(slot, outcome.err());
        let operations = &mut self.operations;
        let operation = &mut operations.slots[usize::from(slot)];
        (operation.state, operation.next, operations.free) = (State::Free, operations.free, slot);
        operations.ended += 1;
        operation.memory = None;
        let (counters, peer) =
            (core::mem::replace(&mut operation.counters, Counters::NONE), operation.peer.rank);
        if outcome.is_ok() && operation.error.is_none() {
            self.settle(counters.local, Ok(()));
            self.settle(counters.remote, Ok(()));
        } else if let Some(kind) = operation.error.take().or(outcome.err()) {
            self.fail(counters, kind.at(peer));
        }
    }

    #[cold]
    pub(crate) fn fail(&mut self, counters: Counters, error: crate::Error) {
        if !(self.settle(counters.local, Err(error)) | self.settle(counters.remote, Err(error))) {
            self.fences.remember(error);
        }
    }

    /// Takes an acknowledgement.
    #[inline]
    pub(super) fn acknowledged(&mut self, from: Endpoint, head: Head) {
        let (outcome, last) = (head.outcome(), head.id != 0);
        let Some((slot, operation)) = self.operations.find_for(head.token, from) else {
            return match outcome {
                Err(kind) if head.token == Token::NONE => self.fences.remember(kind.at(from.rank)),
                _ => self.note_refusal(from, ErrorKind::Malformed),
            };
        };
        match (operation.state, outcome) {
            (State::Ack | State::Flush | State::Offered, _) if last => {
                self.finish(slot, outcome.map(drop))
            }
            (State::Fetch, _) if last => {
                let remote = operation.counters.remote;
                self.set_fetched(remote, head.word);
                self.finish(slot, outcome.map(drop));
            }
            (State::Data, Err(kind)) if last => self.transferred(slot, Err(kind)),
            (State::Ack | State::Putting | State::Service, Err(kind)) => {
                _ = operation.error.get_or_insert(kind)
            }
            _ => self.note_refusal(from, ErrorKind::Malformed),
        }
    }

    /// Takes the unregistered buffers of a handle's operations from them, so that their owner can
    /// have them back at once. Those operations end with `Abandoned`.
    pub(crate) fn abandon(&mut self, counter: Counter) {
        note!(super::race::observe(self, counter));
        for operation in self.operations.counted_by(counter) {
            if operation.memory.take_if(|memory| !memory.is_registered()).is_some() {
                operation.error.get_or_insert(ErrorKind::Abandoned);
            }
        }
        self.tell_services(Notice::Abandon(counter));
    }

    /// Lets an operation send what it has room for, and has `advance` go on with the rest.
    pub(super) fn start_sending(&mut self, slot: u16) {
        self.resume(slot, 1);
        self.fresh |= self.pending_work.contains(Pending::UNSENT);
    }

    /// Gives an operation that needs room to send a turn, and queues it if it still needs room.
    #[inline(never)]
    fn resume(&mut self, slot: u16, budget: usize) -> usize {
        let resume = match self.operations.slot(slot).state {
            State::Putting => self.optional.put_packets,
            _ => self.optional.long_messages,
        };
        let work = resume.map_or(0, |resume| resume(self, slot, budget));
        if let State::Putting | State::Pulling | State::Acking = self.operations.slot(slot).state {
            self.operations.push_unsent(slot);
            self.keep(Pending::UNSENT, true);
        }
        work
    }

    /// Gives each operation with unsent packets one turn.
    pub(super) fn send_unsent(&mut self, budget: usize) -> usize {
        let (last, mut work) = (self.operations.last_unsent, 0);
        while work < budget
            && let Some(slot) = self.operations.pop_unsent()
        {
            work += self.resume(slot, budget - work);
            if slot == last {
                break;
            }
        }
        self.keep(Pending::UNSENT, self.operations.first_unsent != END);
        work
    }
}
