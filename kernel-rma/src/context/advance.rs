//! The polling loop.
//!
//! An advance visits the sources of work in turn: events, replies, requests, the user's messages, and
//! the context's own pending work. Two fast paths go straight to events or to messages when those are
//! the first source that has any.

use super::operations::Resume;
use super::receive::Land;
use super::service::Notice;
use super::{Context, Port};
use crate::FAST_PATHS;
use crate::hal::{Channel, Device, Event, Queue};

bitflags::bitflags! {
    /// The kinds of work that the context still has to do by itself, apart from taking what arrives.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Pending: u16 {
        const DEFERRED_REPLY = 1;
        const UNSENT = 1 << 1;
        const BARRIER = 1 << 2;
        const FENCES = 1 << 3;
        const CALLBACKS = 1 << 4;
        const WORK = 1 << 5;
        /// It stays for good, once a node has been lost.
        const LOSSES = 1 << 6;
        const SERVICES = 0xff << 8;
    }
}

impl Pending {
    #[inline]
    pub(super) fn service(id: usize) -> Self {
        Self::from_bits_retain(1 << (8 + id))
    }
}

/// Does up to about this many pieces of one kind of pending work, and says how many.
type Task<D> = fn(&mut Port<D>, usize) -> usize;

/// The code of the features that a program may never use. The first use of each stores it here, so a
/// kernel links only that of the features which it calls.
pub(super) struct Optional<D: Device> {
    pub(super) services: Option<Task<D>>,
    pub(super) notices: Option<fn(&mut Port<D>, Notice) -> usize>,
    pub(super) parts: Option<fn(&mut Port<D>, Event)>,
    pub(super) fences: Option<Task<D>>,
    pub(super) callbacks: Option<Task<D>>,
    pub(super) put_packets: Option<Resume<D>>,
    pub(super) long_messages: Option<Resume<D>>,
    pub(super) payloads: Option<Land<D>>,
}

impl<D: Device> Optional<D> {
    pub(super) const NONE: Self = Self {
        services: None,
        notices: None,
        parts: None,
        fences: None,
        callbacks: None,
        put_packets: None,
        long_messages: None,
        payloads: None,
    };
}

/// What a blocking call may do after a round in which nothing happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rest {
    /// Keep polling: another core holds a lock, and is about to release it.
    Spin,
    /// Sleep for a short time only: what it waits for may happen without waking it.
    Nap,
    /// Sleep until it is woken.
    Sleep,
}

/// Where work comes from, in the order in which one source's work makes room for the next's.
pub(super) mod source {
    pub(crate) const EVENTS: u8 = 0;
    pub(crate) const REPLIES: u8 = 1;
    pub(crate) const REQUESTS: u8 = 2;
    pub(crate) const MESSAGES: u8 = 3;
}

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

    /// As `advance`, but it does not call the device's `relax` when there is nothing to do.
    #[cfg_attr(not(optimize_for_size), inline(always))]
    pub(crate) fn poll(&mut self, budget: usize) -> usize {
        if self.has_work() { self.run(budget) } else { 0 }
    }

    #[inline(always)]
    fn has_work(&mut self) -> bool {
        self.has_own_work() || self.port.queue.pending()
    }

    #[inline(always)]
    fn has_own_work(&self) -> bool {
        !self.port.pending_work.is_empty() || self.work.has_new()
    }

    /// Only chooses and jumps, so that each kind of advance saves no registers but its own.
    #[inline(never)]
    fn run(&mut self, budget: usize) -> usize {
        let port = &mut self.port;
        if !FAST_PATHS || port.advancing | usize::from(port.first_source) != 0 || budget == 0 {
            self.run_in_turn(budget)
        } else if port.queue.has_event() {
            self.run_from_events(budget)
        } else if !port.queue.has_packet(Channel::Reply)
            && !port.queue.has_packet(Channel::Request)
            && port.queue.has_packet(Channel::User)
        {
            self.run_from_messages(budget)
        } else {
            self.run_from(source::REPLIES, budget, budget)
        }
    }

    #[inline(always)]
    fn mark_advancing(&mut self) {
        self.port.advancing = (&raw const self.port).addr();
    }

    /// Ends an advance that has taken packets, with the context's own work. Gives the work of both.
    #[inline(always)]
    fn finish_advance(&mut self, budget: usize, mut left: usize) -> usize {
        if self.has_own_work() {
            left = self.run_pending(left);
        }
        self.port.check_unmoved();
        self.port.advancing = 0;
        self.note_work(budget - left)
    }

    #[inline(always)]
    fn note_work(&mut self, work: usize) -> usize {
        if work > 0 {
            self.wake_sharers = true;
        }
        work
    }

    /// Retires puts that no one watches, which runs nothing of the user's and needs no call.
    #[inline(never)]
    fn run_from_events(&mut self, budget: usize) -> usize {
        let mut left = budget;
        while let Some(event) = self.port.queue.event() {
            left -= 1;
            if !self.port.retire_unwatched(event) {
                return self.run_from_event(event, budget, left);
            }
            if left == 0 {
                self.port.first_source = source::REPLIES;
                break;
            }
        }
        if self.has_work() {
            return self.run_from(source::REPLIES, budget, left);
        }
        self.note_work(budget - left)
    }

    /// Goes on from an event that has been counted, and that needs more than that.
    #[inline(never)]
    fn run_from_event(&mut self, event: Event, budget: usize, left: usize) -> usize {
        self.port.take_event(event);
        if left == 0 {
            self.port.first_source = source::REPLIES;
        }
        self.run_from(source::EVENTS, budget, left)
    }

    #[inline(never)]
    fn run_from_messages(&mut self, budget: usize) -> usize {
        self.mark_advancing();
        let left = self.drain_messages(budget);
        self.finish_advance(budget, left)
    }

    /// Starts behind the source that used up the last budget, and then goes round once more.
    #[cold]
    #[inline(never)]
    fn run_in_turn(&mut self, budget: usize) -> usize {
        // A handler could swap its port into another context, and release the packet that it is shown.
        assert!(
            self.port.advancing == 0,
            "a context was advanced from inside its own advance, or after a panic there"
        );
        let first = self.port.first_source;
        if budget > 0 {
            self.port.first_source = source::EVENTS;
        }
        match self.run_from(first, budget, budget) {
            work if first == source::EVENTS => work,
            work => self.run_from(source::EVENTS, budget, budget - work),
        }
    }

    /// Visits the sources from `first` on, with what is `left` of `budget`. Gives the work of all of it.
    #[inline(never)]
    fn run_from(&mut self, first: u8, budget: usize, mut left: usize) -> usize {
        self.mark_advancing();
        if first == source::EVENTS && self.port.queue.has_event() {
            left = self.port.drain_events(left);
        }
        if first <= source::REPLIES && self.port.queue.has_packet(Channel::Reply) {
            left = self.drain(Channel::Reply, source::REPLIES, left);
        }
        if first <= source::REQUESTS && self.port.queue.has_packet(Channel::Request) {
            left = self.drain(Channel::Request, source::REQUESTS, left);
        }
        if first <= source::MESSAGES && self.port.queue.has_packet(Channel::User) {
            if FAST_PATHS {
                self.port.check_unmoved();
                return self.note_work(budget - left) + self.run_from_messages(left);
            }
            left = self.drain(Channel::User, source::MESSAGES, left);
        }
        self.finish_advance(budget, left)
    }

    #[inline(never)]
    fn run_pending(&mut self, mut left: usize) -> usize {
        let Self { port, work, first_item, wake_sharers, .. } = self;
        // New items may stay without counting as work, and a sleeping core has not seen them.
        *wake_sharers |= core::mem::take(&mut port.fresh);
        port.keep(Pending::WORK, work.has_new());
        let first = core::mem::take(first_item);
        for turn in first..first + ITEMS.len() {
            let item = ITEMS[turn % ITEMS.len()];
            if left == 0 {
                *first_item = turn % ITEMS.len();
                break;
            }
            if !port.pending_work.intersects(item) {
                continue;
            }
            let run = |port: &mut _, task: Option<Task<D>>| task.map_or(0, |task| task(port, left));
            let done = match item {
                Pending::LOSSES => port.end_lost(),
                Pending::DEFERRED_REPLY => port.send_deferred_reply(),
                Pending::UNSENT => port.send_unsent(left),
                Pending::BARRIER => port.run_barrier(),
                Pending::WORK => work.run(port, left),
                _ => {
                    let Optional { services, fences, callbacks, .. } = port.optional;
                    match item {
                        Pending::FENCES => run(port, fences),
                        Pending::CALLBACKS => run(port, callbacks),
                        _ => run(port, services),
                    }
                }
            };
            left = left.saturating_sub(done);
        }
        // An item that came and went in this pass leaves nothing for another to look at.
        port.fresh &= !port.pending_work.is_empty();
        left
    }
}

/// The kinds of pending work, in the order of their turns.
const ITEMS: [Pending; 8] = [
    Pending::LOSSES,
    Pending::DEFERRED_REPLY,
    Pending::UNSENT,
    Pending::BARRIER,
    Pending::SERVICES,
    Pending::FENCES,
    Pending::CALLBACKS,
    Pending::WORK,
];

impl<D: Device> Port<D> {
    /// A port that was swapped in here may be lending a packet to a handler further up the stack.
    #[inline(always)]
    pub(super) fn check_unmoved(&self) {
        if self.advancing != (&raw const *self).addr() {
            swapped();
        }
    }
}

#[cold]
#[inline(never)]
fn swapped() -> ! {
    panic!("a port was swapped during an advance")
}
