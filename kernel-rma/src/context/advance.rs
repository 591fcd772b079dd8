//! The polling loop.
//!
//! An advance visits the sources of work in turn: events, replies, requests, the user's messages, and
//! the context's own pending work. Two fast paths go straight to events or to messages when those are
//! the first source that has any.

use super::drain::Plain;
use super::operations::Resume;
use super::receive::Land;
use super::service::Notice;
use super::wire::Token;
use super::{Action, Context, Port};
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
    /// The user's messages, for as long as they are plain.
    pub(crate) const PLAIN_MESSAGES: u8 = 3;
    pub(crate) const MESSAGES: u8 = 4;
    pub(crate) const OWN_WORK: u8 = 5;
}

/// Whether a port is in an advance, and if not, whether the next may take a fast path. It is one word,
/// so that a fast path tests it once. During an advance it is the port's own address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mode(usize);

impl Mode {
    /// The next advance starts with the first source, and short messages need no look at their origin.
    pub(super) const PLAIN: Self = Self(0);
    const GENERAL: Self = Self(1);

    #[inline(always)]
    fn advancing<D: Device>(port: &Port<D>) -> Self {
        Self(core::ptr::from_ref(port).addr())
    }

    #[inline(always)]
    pub(super) fn is_advancing(self) -> bool {
        self.0 > Self::GENERAL.0
    }
}

impl<D: Device> Context<D> {
    /// Does at most `budget` pieces of work, and says how many: packets taken or sent, completions,
    /// callbacks and posted items. It never blocks. Over several calls no kind of work is starved,
    /// whatever the budget.
    #[inline]
    pub fn advance(&mut self, budget: usize) -> usize {
        if FAST_PATHS && self.has_work() {
            // It pauses by itself, so this call needs no stack frame.
            self.skips_pause = false;
            return self.run(budget);
        }
        let work = if FAST_PATHS { 0 } else { self.poll(budget) };
        if work == 0 {
            self.port.node.device().relax();
        }
        work
    }

    /// As `advance`, but it does not call the device's `relax` when there is nothing to do.
    #[cfg_attr(not(optimize_for_size), inline(always))]
    pub(crate) fn poll(&mut self, budget: usize) -> usize {
        if !self.has_work() {
            return 0;
        }
        if FAST_PATHS {
            self.skips_pause = true;
        }
        self.run(budget)
    }

    #[inline(always)]
    fn has_work(&mut self) -> bool {
        match self.port.queue.has_arrival() {
            Some(has_arrival) => has_arrival || self.has_own_work(),
            None => self.has_own_work() || self.port.queue.pending(),
        }
    }

    #[inline(always)]
    fn has_own_work(&self) -> bool {
        !self.port.pending_work.is_empty() || self.work.has_new()
    }

    /// It calls nothing but in its last step, so that each kind of advance saves no registers but its own.
    #[inline(never)]
    fn run(&mut self, budget: usize) -> usize {
        let Port { queue, mode, .. } = &mut self.port;
        if !FAST_PATHS || *mode != Mode::PLAIN || budget == 0 {
            self.run_in_turn(budget)
        } else if queue.has_event() {
            self.run_from_events(budget)
        } else if queue.has_packet(Channel::Reply) || queue.has_packet(Channel::Request) {
            self.run_from(source::REPLIES, budget, budget, None)
        } else {
            self.run_from_messages(budget, budget)
        }
    }

    /// Retires puts that no one watches, which runs nothing of the user's.
    #[inline(always)]
    fn run_from_events(&mut self, budget: usize) -> usize {
        #[cfg(feature = "inspect")]
        let recorder = self.port.recorder();
        let Port { queue, operations, .. } = &mut self.port;
        let work = queue.take_done(budget, |token| {
            let retired = operations.retire_unwatched(Token(token));
            #[cfg(feature = "inspect")]
            retired.inspect(|it| recorder.ended(it.peer, Token(token), None));
            retired.is_some()
        });
        if work > 0 && !self.has_work() {
            self.wake_sharers = true;
            return work;
        }
        if work == budget {
            self.port.first_source = source::REPLIES;
        }
        self.run_from(source::EVENTS, budget, budget - work, None)
    }

    /// Takes plain messages with what is `left` of `budget`, which is not zero.
    #[inline(never)]
    fn run_from_messages(&mut self, budget: usize, mut left: usize) -> usize {
        self.port.mode = Mode::advancing(&self.port);
        loop {
            let general = |context: &mut Self, answer: Option<&Action>| {
                context.run_from(source::MESSAGES, budget, left, answer)
            };
            match self.take_plain_message(general) {
                Plain::Taken { more } => {
                    left -= 1;
                    if !more || left == 0 {
                        break;
                    }
                }
                Plain::None if left < budget => break,
                Plain::None => return self.run_from(source::OWN_WORK, budget, left, None),
                Plain::Other { work } => return work,
            }
        }
        if self.has_own_work() {
            core::hint::cold_path();
            if left == 0 {
                self.port.first_source = source::OWN_WORK;
            }
            return self.run_from(source::OWN_WORK, budget, left, None);
        }
        (self.port.mode, self.wake_sharers) = (Mode::PLAIN, true);
        budget - left
    }

    /// Starts behind the source that used up the last budget, and then goes round once more.
    #[cold]
    #[inline(never)]
    fn run_in_turn(&mut self, budget: usize) -> usize {
        // A handler could swap its port into another context, and release the packet that it is shown.
        assert!(
            !self.port.mode.is_advancing(),
            "a context was advanced from inside its own advance, or after a panic there"
        );
        let (first, mut left) = (self.port.first_source, budget);
        if budget > 0 {
            self.port.first_source = source::EVENTS;
        }
        if first != source::EVENTS {
            // Only the second round knows whether there was nothing to do.
            let pauses = FAST_PATHS && !core::mem::replace(&mut self.skips_pause, true);
            left -= self.run_from(first, budget, budget, None);
            if pauses {
                self.skips_pause = false;
            }
        }
        self.run_from(source::EVENTS, budget, left, None)
    }

    /// Visits the sources from `first` on, with what is `left` of `budget`. Gives the work of all of it.
    /// If it starts with a message, its handler may have given its `answer` already.
    #[inline(never)]
    fn run_from(
        &mut self,
        first: u8,
        budget: usize,
        mut left: usize,
        answer: Option<&Action>,
    ) -> usize {
        self.port.mode = Mode::advancing(&self.port);
        if first == source::EVENTS && self.port.queue.has_event() {
            left = self.port.drain_events(left);
        }
        if first <= source::REPLIES && self.port.queue.has_packet(Channel::Reply) {
            left = self.drain(Channel::Reply, source::REPLIES, left, None);
        }
        if first <= source::REQUESTS && self.port.queue.has_packet(Channel::Request) {
            left = self.drain(Channel::Request, source::REQUESTS, left, None);
        }
        if first <= source::MESSAGES && self.port.queue.has_packet(Channel::User) {
            if FAST_PATHS
                && first <= source::PLAIN_MESSAGES
                && left > 0
                && self.port.is_ready_for_messages()
            {
                self.port.check_unmoved();
                return self.run_from_messages(budget, left);
            }
            left = self.drain(Channel::User, source::MESSAGES, left, answer);
        }
        if self.has_own_work() {
            left = self.run_pending(left);
        }
        let port = &mut self.port;
        port.check_unmoved();
        let is_plain = port.first_source == source::EVENTS && port.is_ready_for_messages();
        port.mode = if !FAST_PATHS || is_plain { Mode::PLAIN } else { Mode::GENERAL };
        if left < budget {
            self.wake_sharers = true;
        } else if FAST_PATHS && !self.skips_pause {
            port.node.device().relax();
        }
        budget - left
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
        if self.mode != Mode::advancing(self) {
            swapped();
        }
    }
}

#[cold]
#[inline(never)]
fn swapped() -> ! {
    panic!("a port was swapped during an advance")
}
