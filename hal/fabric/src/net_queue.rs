//! One context's side of the engine: when it polls, and when what it sends goes out.
//!
//! A network message costs about the same for one small record as for hundreds, so records are
//! batched. One is held back if more are likely to follow: if it is part of a stream, the third request
//! in a row, a reply while further requests wait, or a transfer behind others that are under way. It
//! leaves with the next record that is not held, at the second poll after it, or within a millisecond
//! or two from the progress thread.

use std::mem;

use kernel_rma_hal::{
    Channel, ContextSet, Endpoint, Event, Full, Header, Packet, Rank, Refusal, Stage, Transfer,
};

use crate::Network;
use crate::engine::{Engine, Inbox, Local, Origin, Received};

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
    /// A packet with more room than this is taken to be part of a stream.
    bulk: usize,
    input: Inbox,
    heads: [Head; Channel::ALL.len()],
    /// Released packets, which go back to the engine at the next poll.
    spent: Vec<Received>,
    /// Where the last short requests since a poll went, and how many they are.
    burst: (Rank, u32),
    /// A record has been held back since the last poll.
    holding: bool,
    /// Something has been found or taken since the last poll.
    busy: bool,
}

impl NetQueue {
    pub(crate) fn new(network: Network, origin: Origin, payload: usize) -> Self {
        let (input, heads, spent, burst, holding, busy) = Default::default();
        Self { network, origin, bulk: payload / 4 * 3, input, heads, spent, burst, holding, busy }
    }

    #[inline]
    pub(crate) fn reaches(&self, peer: Rank) -> bool {
        self.network.remote_machine(peer).is_some()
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

    pub(crate) fn start(&mut self, remote: Transfer, local: Local<'_>) -> Result<(), Full> {
        let mut stopped = false;
        self.add(|engine, origin| {
            stopped = !engine.is_in(origin.job);
            if stopped { Ok(false) } else { engine.start(origin, remote, local) }
        })?;
        let stage = Stage::Refused(Refusal::Unreachable);
        self.input.events.extend(stopped.then_some(Event { token: remote.token, stage }));
        Ok(())
    }

    /// Has `add` add a record, and say whether to hold it back.
    #[inline]
    fn add(
        &mut self,
        add: impl FnOnce(&mut Engine, Origin) -> Result<bool, Full>,
    ) -> Result<(), Full> {
        let outcome = self.network.engine.with(|engine| {
            let outcome = add(engine, self.origin);
            match outcome {
                Ok(true) => {}
                Ok(false) => engine.flush(),
                Err(Full) => _ = engine.progress(),
            }
            outcome
        });
        self.holding = outcome == Ok(true);
        outcome.map(drop)
    }

    pub(crate) fn flush(&mut self) {
        self.holding = false;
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

    /// Polls the network, and takes this context's input. It skips the network once after a record was
    /// held or something was found, so that a burst of sends goes on, and a loop that drains the
    /// queue ends, without a system call.
    fn poll(&mut self) {
        self.burst.1 = 0;
        let poll = !(mem::take(&mut self.holding) | mem::take(&mut self.busy));
        if !poll && !self.has_input() {
            return;
        }
        self.network.engine.with_input(ContextSet::only(self.origin.context), |engine| {
            self.spent.drain(..).for_each(|packet| engine.release(packet));
            if poll {
                self.network.engine.note_poll();
                engine.progress();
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
        let answered = self.holding && channel == Channel::Request && packets.is_empty();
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
