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
    #[inline]
    pub(crate) fn poll(&mut self, budget: usize) -> usize {
        let arrived = self.port.queue.pending();
        if arrived || !self.port.agenda.is_empty() || self.work.has_new() {
            self.run(budget)
        } else {
            0
        }
    }

    fn run(&mut self, budget: usize) -> usize {
        // A handler could swap its port into another context, and release the packet that it is shown.
        assert!(
            !self.port.advancing,
            "a context was advanced from inside its own advance, or after a panic there"
        );
        (self.port.advancing, self.port.fresh) = (true, false);
        let mut left = budget;
        if self.first_source == 0 {
            for source in 0..SOURCES {
                if self.run_source(source, &mut left) {
                    break;
                }
            }
        } else {
            self.run_in_turn(&mut left);
        }
        self.port.advancing = false;
        self.stirred |= left < budget;
        budget - left
    }

    /// Starts behind the source that used up the last budget.
    #[cold]
    fn run_in_turn(&mut self, left: &mut usize) {
        let first = core::mem::take(&mut self.first_source);
        for source in (first..SOURCES).chain(0..first) {
            if self.run_source(source, left) {
                break;
            }
        }
    }

    /// Takes work from one source, and says whether the budget is used up.
    #[inline(always)]
    fn run_source(&mut self, source: u8, left: &mut usize) -> bool {
        let Self { port, handlers, .. } = self;
        match source {
            0 => {
                while *left > 0
                    && let Some(event) = port.queue.event()
                {
                    port.take_event(event);
                    *left -= 1;
                }
            }
            1 => port.drain(Channel::Reply, left, Port::take_reply),
            2 => port.drain(Channel::Request, left, Port::take_request),
            3 => {
                port.drain(Channel::User, left, |port, packet| port.take_message(handlers, packet))
            }
            _ if port.agenda.is_empty() && !self.work.has_new() => {}
            _ => self.run_agenda(left),
        }
        if *left == 0 {
            self.first_source = if source + 1 < SOURCES { source + 1 } else { 0 };
        }
        *left == 0
    }

    fn run_agenda(&mut self, left: &mut usize) {
        const ITEMS: [Agenda; 7] = [
            Agenda::OWED,
            Agenda::CHORES,
            Agenda::BARRIER,
            Agenda::SERVICES,
            Agenda::FENCES,
            Agenda::CALLBACKS,
            Agenda::WORK,
        ];
        let Self { port, work, first_item, .. } = self;
        port.keep(Agenda::WORK, port.agenda.contains(Agenda::WORK) || work.has_new());
        let first = core::mem::take(first_item);
        for index in (first..ITEMS.len()).chain(0..first) {
            if *left == 0 {
                *first_item = index;
                return;
            }
            let done = match ITEMS[index] {
                item if !port.agenda.intersects(item) => 0,
                Agenda::OWED => port.send_owed(),
                Agenda::CHORES => port.run_chores(*left),
                Agenda::BARRIER => port.run_barrier(),
                Agenda::SERVICES => port.run_services(*left),
                Agenda::FENCES => port.run_fences(),
                Agenda::CALLBACKS => port.run_callbacks(*left),
                _ => work.run(port, *left),
            };
            *left = left.saturating_sub(done);
        }
    }
}

impl<D: Device> Port<D> {
    /// Shows `take` the packets of one channel, until one has to wait.
    #[inline(always)]
    fn drain(
        &mut self,
        channel: Channel,
        left: &mut usize,
        mut take: impl FnMut(&mut Self, &Incoming<'_>) -> Step,
    ) {
        while *left > 0
            && let Some(packet) = self.queue.peek(channel)
            && (channel == Channel::Reply || self.can_reply())
        {
            // SAFETY: the payload is valid until the release below, and `take` cannot keep it.
            let payload = unsafe { packet.payload.as_ref() };
            match take(
                self,
                &Incoming { from: packet.from, head: Head::decode(packet.header), payload },
            ) {
                Step::Done => self.queue.release(channel),
                Step::More => {}
                Step::Again => return,
            }
            *left -= 1;
        }
    }

    fn take_reply(&mut self, packet: &Incoming<'_>) -> Step {
        match packet.head.kind {
            kind::ACK => self.acknowledged(packet.from, packet.head),
            kind::DATA => return self.take_data(packet),
            _ => return self.pass_to_service(Channel::Reply, packet),
        }
        Step::Done
    }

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
