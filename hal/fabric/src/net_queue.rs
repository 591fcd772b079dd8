//! One context's side of the engine: when it polls, and when what it sends goes out.
//!
//! A network message costs about the same for one small record as for hundreds, so records are
//! batched. One is held back if more are likely to follow: if it is part of a stream, the third request
//! in a row, a reply while further requests wait, a transfer behind others that are under way, or a
//! packet of which the core says so. It leaves with the next record that is not held, a few polls later,
//! before a sleep, or within a millisecond or two from the progress thread.
#![expect(unsafe_code, reason = "passes the program's unregistered memory on to the engine")]

use std::mem;

use kernel_rma_hal::{
    Channel, ContextSet, Endpoint, Event, Full, Header, Key, Packet, Rank, Refusal, Route, Stage,
    Transfer,
};

use crate::Network;
use crate::engine::{Engine, Inbox, Local, Origin, Received};
use crate::ofi::Direction;

/// For how many polls a one-sided operation is held back. A call that starts one makes fewer, so a
/// series of calls shares a message, and a wait makes so many in a fraction of a microsecond.
const POLLS_BETWEEN_CALLS: u8 = 8;

/// Fills a packet, the first time that it is called.
type Fill<'a> = &'a mut dyn FnMut(&mut [u8]) -> Option<(Header, usize)>;

/// Which side has the head of a channel.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Head {
    /// Neither has shown a packet, and the shared-memory side goes first.
    #[default]
    ShmFirst,
    NetFirst,
    Shm,
    Net,
}

pub(crate) struct NetQueue {
    network: Network,
    origin: Origin,
    /// Whether the local side of a transfer may be in no region.
    any_memory: bool,
    /// A packet with more room than this is taken to be part of a stream.
    bulk: usize,
    input: Inbox,
    heads: [Head; Channel::ALL.len()],
    /// Released packets, which go back to the engine at the next poll.
    spent: Vec<Received>,
    /// Where the last short requests since a poll went, and how many they are.
    burst: (Rank, u32),
    /// For how many more polls a record is held back.
    holding: u8,
    /// Whether the core has asked to hold the next packet back.
    holds_next: bool,
    /// Something has been found or taken since the last poll.
    busy: bool,
}

impl NetQueue {
    pub(crate) fn new(network: Network, origin: Origin, payload: usize, route: Route) -> Self {
        let (input, heads, spent, burst, holding, holds_next, busy) = Default::default();
        let (any_memory, bulk) = (route.contains(Route::ANY_MEMORY), payload / 4 * 3);
        Self {
            network,
            origin,
            any_memory,
            bulk,
            input,
            heads,
            spent,
            burst,
            holding,
            holds_next,
            busy,
        }
    }

    #[inline]
    pub(crate) fn hold_next(&mut self) {
        self.holds_next = true;
    }

    /// Whether a packet for `peer` goes through the network. If not, nothing is to hold it back.
    #[inline]
    pub(crate) fn takes_packet_for(&mut self, peer: Rank) -> bool {
        let is_remote = self.network.remote_machine(peer).is_some();
        self.holds_next &= is_remote;
        is_remote
    }

    #[inline(never)]
    pub(crate) fn send(
        &mut self,
        to: Endpoint,
        channel: Channel,
        room: usize,
        fill: impl FnOnce(&mut [u8]) -> (Header, usize),
    ) -> Result<(), Full> {
        let mut fill = Some(fill);
        self.send_any(to, channel, room, &mut |bytes| fill.take().map(|fill| fill(bytes)))
    }

    /// One copy of the sending code, for every kind of `fill`.
    fn send_any(
        &mut self,
        to: Endpoint,
        channel: Channel,
        room: usize,
        fill: Fill<'_>,
    ) -> Result<(), Full> {
        let answers_wait = self.input.packets[Channel::Request as usize].len() > 1;
        let hold = match channel {
            Channel::User => false,
            Channel::Request => room > self.bulk || self.count_request(to.rank) > 2,
            Channel::Reply => room > self.bulk || answers_wait,
        };
        let hold = if mem::take(&mut self.holds_next) { POLLS_BETWEEN_CALLS } else { hold.into() };
        self.add(|engine, origin| {
            let fill = |bytes: &mut [u8]| fill(bytes).unwrap_or_default();
            engine.send(origin, to, channel, room, fill).map(|()| hold)
        })
    }

    fn count_request(&mut self, peer: Rank) -> u32 {
        let (last, count) = self.burst;
        self.burst = (peer, if last == peer { count.saturating_add(1) } else { 1 });
        self.burst.1
    }

    pub(crate) fn packets_follow_puts(&self) -> bool {
        self.network.engine.with(|engine| engine.has_only_short_puts())
    }

    pub(crate) fn put_inline(&mut self, to: Transfer, data: &[u8]) -> Result<(), Full> {
        self.start(to, Local::Inline(data), false)
    }

    /// Starts a put or a get. `early` asks for [`Stage::Read`], which unregistered memory gets anyway,
    /// since its owner waits for it in a local flush.
    pub(crate) fn transfer(
        &mut self,
        direction: Direction,
        remote: Transfer,
        (key, offset, len): (Key, usize, usize),
        early: bool,
    ) -> Result<(), Full> {
        match key == Key::NONE && self.any_memory {
            true => self.start(remote, Local::Unregistered(direction, offset, len), true),
            false => self.start(remote, Local::Region(direction, key, offset, len), early),
        }
    }

    fn start(&mut self, remote: Transfer, local: Local<'_>, early: bool) -> Result<(), Full> {
        let (mut stage, is_asked) = (None, mem::take(&mut self.holds_next));
        self.add(|engine, origin| {
            if !engine.is_in(origin.job) {
                stage = Some(Stage::Refused(Refusal::Unreachable));
                return Ok(0);
            }
            // SAFETY: memory is unregistered only if the caller of `accept_any_memory` vouches for it.
            let started = unsafe { engine.start(origin, remote, local) }?;
            stage = (early && started.is_copied).then_some(Stage::Read);
            Ok(if started.is_behind || is_asked && started.is_copied {
                POLLS_BETWEEN_CALLS
            } else {
                0
            })
        })?;
        self.input.events.extend(stage.map(|stage| Event { token: remote.token, stage }));
        Ok(())
    }

    /// Has `add` add a record, and say for how many polls to hold it back.
    #[inline]
    fn add(
        &mut self,
        add: impl FnOnce(&mut Engine, Origin) -> Result<u8, Full>,
    ) -> Result<(), Full> {
        let outcome = self.network.engine.with(|engine| {
            let outcome = add(engine, self.origin);
            match outcome {
                Ok(0) => engine.flush(),
                Ok(_) => {}
                Err(Full) => _ = engine.progress(),
            }
            outcome
        });
        self.holding = outcome.unwrap_or(0);
        outcome.map(drop)
    }

    pub(crate) fn flush(&mut self) {
        (self.holding, self.holds_next) = (0, false);
        self.network.engine.with(|engine| {
            self.spent.drain(..).for_each(|packet| engine.release(packet));
            engine.flush();
        });
    }

    /// Whether anything waits here, or on the `shm` side.
    pub(crate) fn pending(&mut self, shm: bool) -> bool {
        self.poll();
        let Inbox { packets, events } = &self.input;
        self.busy = shm || !events.is_empty() || packets.iter().any(|it| !it.is_empty());
        self.busy
    }

    #[inline]
    fn has_input(&self) -> bool {
        self.network.engine.has_input(ContextSet::only(self.origin.context))
    }

    /// Polls the network, and takes this context's input. It skips the network while a record is held,
    /// and once after something was found, so that a burst of sends goes on, and a loop that drains the
    /// queue ends, without a system call.
    fn poll(&mut self) {
        (self.burst.1, self.holds_next) = (0, false);
        let holds = self.holding > 0 && self.network.engine.has_unsent();
        self.holding = self.holding.saturating_sub(1);
        let poll = !(holds | mem::take(&mut self.busy));
        if !poll && !self.has_input() {
            return;
        }
        self.network.engine.with_input(ContextSet::only(self.origin.context), |engine| {
            self.spent.drain(..).for_each(|packet| engine.release(packet));
            if poll {
                self.network.engine.note_poll();
                engine.progress_for(self.origin.context);
            }
            engine.collect(self.origin, &mut self.input);
        });
    }

    pub(crate) fn has_packet(&self, channel: Channel) -> bool {
        !self.input.packets[channel as usize].is_empty() || self.has_input()
    }

    /// The oldest network packet, unless it is the turn of the one that the `shm` side has.
    pub(crate) fn peek(&mut self, channel: Channel, shm: bool) -> Option<Packet> {
        let index = channel as usize;
        if !shm && self.input.packets[index].is_empty() {
            self.poll();
        }
        let (head, net) = (&mut self.heads[index], self.input.packets[index].front());
        *head = match (*head, shm, net) {
            (Head::Shm | Head::ShmFirst, true, _) | (_, true, None) => Head::Shm,
            (_, _, Some(_)) => Head::Net,
            (_, false, None) => Head::ShmFirst,
        };
        net.filter(|_| *head == Head::Net).map(Received::packet)
    }

    /// Releases the head of `channel` if it is a network packet, and says whether it is.
    pub(crate) fn release(&mut self, channel: Channel) -> bool {
        let (head, packets) =
            (&mut self.heads[channel as usize], &mut self.input.packets[channel as usize]);
        let packet = packets.pop_front_if(|_| *head == Head::Net);
        *head = if packet.is_some() { Head::ShmFirst } else { Head::NetFirst };
        self.busy = true;
        let Some(packet) = packet else { return false };
        let answered = channel == Channel::Request && packets.is_empty();
        let urgent = packet.asks_for_credit() || answered;
        self.spent.push(packet);
        if urgent {
            self.flush();
        }
        true
    }

    /// A context with work of its own does not ask what is pending, so this polls too.
    pub(crate) fn has_event(&mut self) -> bool {
        if self.input.events.is_empty() {
            self.poll();
        }
        !self.input.events.is_empty()
    }

    pub(crate) fn event(&mut self) -> Option<Event> {
        self.has_event();
        self.input.events.pop_front().inspect(|_| self.busy = true)
    }
}
