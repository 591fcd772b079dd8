//! The polling loop.
//!
//! Invariant: a packet's payload is borrowed only between its `peek` and its `release`, and nothing
//! that is lent the port can release a packet: a port is in one `advance` at a time.
#![expect(unsafe_code, reason = "borrows payloads in place")]

use super::wire::{Head, Incoming, kind};
use super::{Context, Port, Step};
use crate::hal::{Channel, Device, Queue};

bitflags::bitflags! {
    /// The context's own work, as against what has arrived.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Agenda: u32 {
        const OWED = 1;
        const CHORES = 1 << 1;
        const BARRIER = 1 << 2;
        const FENCES = 1 << 3;
        const CALLBACKS = 1 << 4;
        const WORK = 1 << 5;
        const SERVICES = 0xff << 8;
    }
}

impl Agenda {
    #[inline]
    pub(super) fn service(id: usize) -> Self {
        Self::from_bits_retain(1 << (8 + id))
    }
}

/// How deeply a wait may rest after a round that did nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rest {
    /// Not at all: a lock is held, and is about to be free.
    Spin,
    /// Briefly: nothing need wake the context when what it waits for comes about.
    Nap,
    /// Until it is woken.
    Sleep,
}

/// Where work comes from, in the order in which one source's work makes room for the next's.
const SOURCES: u8 = 5;

impl<D: Device> Context<D> {
    /// Does at most `budget` pieces of work, and says how many: packets taken or sent, completions,
    /// callbacks and posted items. It never blocks. Over several calls no kind of work is starved,
    /// whatever the budget.
    #[inline]
    pub fn advance(&mut self, budget: usize) -> usize {
        let work = self.poll(budget);
        if work == 0 {
            self.port.node.device().relax();
        }
        work
    }

    /// As `advance`, without the hook.
    #[inline(always)]
    pub(crate) fn poll(&mut self, budget: usize) -> usize {
        if self.port.queue.pending() || self.has_own_work() { self.run(budget) } else { 0 }
    }

    #[inline(always)]
    fn has_own_work(&self) -> bool {
        !self.port.agenda.is_empty() || self.work.has_new()
    }

    #[inline(never)]
    fn run(&mut self, budget: usize) -> usize {
        // A handler could swap its port into another context, and release the packet that it is shown.
        assert!(
            self.port.advancing == 0,
            "a context was advanced from inside its own advance, or after a panic there"
        );
        self.port.advancing = (&raw const self.port).addr();
        let left = if self.port.first_source == 0 {
            let left = self.run_source(0, budget);
            let left = self.run_source(1, left);
            let left = self.run_source(2, left);
            let left = self.run_source(3, left);
            self.run_source(4, left)
        } else {
            self.run_in_turn(budget)
        };
        self.port.check_unmoved();
        self.port.advancing = 0;
        if left < budget {
            self.stirred = true;
        }
        budget - left
    }

    /// Starts behind the source that used up the last budget.
    #[cold]
    #[inline(never)]
    fn run_in_turn(&mut self, budget: usize) -> usize {
        let first = self.port.first_source;
        if budget > 0 {
            self.port.first_source = 0;
        }
        (first..SOURCES).chain(0..first).fold(budget, |left, source| self.run_source(source, left))
    }

    /// Takes work from one source, and gives what is left of the budget. Each source has a function
    /// of its own, so that an advance pays for the registers of only those that have work.
    #[inline(always)]
    fn run_source(&mut self, source: u8, left: usize) -> usize {
        let queue = &mut self.port.queue;
        match source {
            0 if queue.has_event() => self.port.drain_events(left),
            1 if queue.has_packet(Channel::Reply) => self.port.drain_replies(left),
            2 if queue.has_packet(Channel::Request) => self.port.drain_requests(left),
            3 if queue.has_packet(Channel::User) => self.drain_messages(left),
            4 if self.has_own_work() => self.run_agenda(left),
            _ => left,
        }
    }

    #[inline(never)]
    fn drain_messages(&mut self, left: usize) -> usize {
        let Self { port, handlers, .. } = self;
        port.drain(Channel::User, 4, left, |port, packet| port.take_message(handlers, packet))
    }

    #[inline(never)]
    fn run_agenda(&mut self, mut left: usize) -> usize {
        const ITEMS: [Agenda; 7] = [
            Agenda::OWED,
            Agenda::CHORES,
            Agenda::BARRIER,
            Agenda::SERVICES,
            Agenda::FENCES,
            Agenda::CALLBACKS,
            Agenda::WORK,
        ];
        let Self { port, work, first_item, stirred, .. } = self;
        // New items may stay without counting as work, and a sharer that sleeps has not seen them.
        *stirred |= core::mem::take(&mut port.fresh);
        port.keep(Agenda::WORK, port.agenda.contains(Agenda::WORK) || work.has_new());
        let first = core::mem::take(first_item);
        for index in (first..ITEMS.len()).chain(0..first) {
            if left == 0 {
                *first_item = index;
                break;
            }
            let done = match ITEMS[index] {
                item if !port.agenda.intersects(item) => 0,
                Agenda::OWED => port.send_owed(),
                Agenda::CHORES => port.run_chores(left),
                Agenda::BARRIER => port.run_barrier(),
                Agenda::SERVICES => port.run_services(left),
                Agenda::FENCES => port.run_fences(),
                Agenda::CALLBACKS => port.run_callbacks(left),
                _ => work.run(port, left),
            };
            left = left.saturating_sub(done);
        }
        // An item that came and went in this pass leaves nothing for another to look at.
        port.fresh &= !port.agenda.is_empty();
        left
    }
}

impl<D: Device> Port<D> {
    /// A port that was swapped in here may be lending a packet to a handler further up the stack.
    #[inline(always)]
    fn check_unmoved(&self) {
        assert!(
            self.advancing == (&raw const *self).addr(),
            "a port was swapped during an advance"
        );
    }

    /// Repeats `step` while it finds work and the budget lasts. If the budget is what ends it, the
    /// next advance starts at source `next`.
    #[inline(always)]
    fn spend(
        &mut self,
        next: u8,
        mut left: usize,
        mut step: impl FnMut(&mut Self) -> bool,
    ) -> usize {
        while left > 0 && step(self) {
            left -= 1;
            if left == 0 {
                self.first_source = next;
            }
        }
        left
    }

    #[inline(never)]
    fn drain_events(&mut self, left: usize) -> usize {
        self.spend(1, left, |port| port.queue.event().map(|event| port.take_event(event)).is_some())
    }

    #[inline(never)]
    fn drain_replies(&mut self, left: usize) -> usize {
        self.drain(Channel::Reply, 2, left, Self::take_reply)
    }

    #[inline(never)]
    fn drain_requests(&mut self, left: usize) -> usize {
        self.drain(Channel::Request, 3, left, Self::take_request)
    }

    /// Shows `take` the packets of one channel, until one has to wait.
    #[inline(always)]
    fn drain(
        &mut self,
        channel: Channel,
        next: u8,
        left: usize,
        mut take: impl FnMut(&mut Self, &Incoming<'_>) -> Step,
    ) -> usize {
        self.spend(next, left, |port| {
            let Some(packet) = port.queue.peek(channel) else { return false };
            if channel != Channel::Reply && !port.can_reply() {
                return false;
            }
            // SAFETY: the payload is valid until the release below, and `take` cannot keep it.
            let payload = unsafe { packet.payload.as_ref() };
            let step = take(
                port,
                &Incoming { from: packet.from, head: Head::decode(packet.header), payload },
            );
            if step == Step::Done {
                port.check_unmoved();
                port.queue.release(channel);
            }
            step != Step::Again
        })
    }

    #[inline]
    fn take_reply(&mut self, packet: &Incoming<'_>) -> Step {
        match packet.head.kind {
            kind::ACK => self.acknowledged(packet.from, packet.head),
            kind::DATA => return self.take_data(packet),
            _ => return self.pass_to_service(Channel::Reply, packet),
        }
        Step::Done
    }

    #[inline]
    fn take_request(&mut self, packet: &Incoming<'_>) -> Step {
        match packet.head.kind {
            kind::PUT => self.serve_put(packet),
            kind::BARRIER => self.take_barrier(packet),
            kind::GET => return self.serve_get(packet),
            kind::ATOMIC => return self.serve_atomic(packet),
            kind::PULL => return self.serve_pull(packet),
            _ => return self.pass_to_service(Channel::Request, packet),
        }
        Step::Done
    }
}
