//! The protocols of one node, for all its contexts and jobs.
//!
//! Whoever polls serves every record: packets and events go to their context's inbox, and puts and
//! gets are carried out at once. So nothing that a context leaves waiting holds up the stream.

mod packets;
mod regions;
mod states;
mod transfers;

use std::collections::VecDeque;
use std::mem;

use kernel_rma_hal::{Channel, ContextSet, Event, Key, Limits, Rank};
pub(crate) use packets::Received;
use regions::Regions;
use rustc_hash::FxHashMap;
use states::States;
use transfers::InFlight;
pub(crate) use transfers::{INLINE, Local};

use crate::Loss;
use crate::links::{Arrival, Links};
use crate::ofi::{Block, Frame};
use crate::wire::{Head, Record, kind};

/// A queue: a context, in one job.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub(crate) job: u32,
    pub(crate) context: u8,
}

/// What has come for one context.
#[derive(Default)]
pub(crate) struct Inbox {
    pub(crate) packets: [VecDeque<Received>; Channel::ALL.len()],
    pub(crate) events: VecDeque<Event>,
}

#[derive(Clone, Default)]
struct Peer {
    /// The packets that it has not given credit for, by context and channel.
    unreleased: Vec<u32>,
    /// The transfers that involve it.
    in_flight: u32,
    /// The last job that it has left.
    left: u32,
    /// The last job in which it sent a packet, and the last that it knows this node has left.
    last_sent: u32,
    told: u32,
}

/// A peer has sent what no correct one does.
struct Malformed;

pub(crate) struct Engine {
    /// The last job that this node has opened, whether it is still in it, and whether no other follows.
    job: u32,
    open: bool,
    retired: bool,
    /// The most unreleased packets per ring, and the most transfers.
    window: u32,
    /// The longest transfer whose bytes travel in a record.
    short: usize,
    peers: Vec<Peer>,
    inboxes: Vec<Inbox>,
    pub(crate) regions: Regions,
    in_flight: FxHashMap<u32, InFlight>,
    next_transfer: u32,
    /// How many of the transfers began here.
    started: u32,
    /// Records of jobs that this node has not opened yet.
    early: Vec<(Rank, Record, Vec<Block>)>,
    arrivals: Vec<Arrival>,
    /// Buffers for payloads.
    spare: Vec<Vec<Block>>,
    /// The contexts that have been told `Full`, and those that are to be woken.
    blocked: u32,
    to_wake: u32,
    states: States,
    /// Whether rank 0 is on this machine, and so reads this rank's notes itself.
    is_first_machine: bool,
    pub(crate) links: Links,
}

impl Engine {
    pub(crate) fn new(links: Links, ranks: usize, plain: bool, is_first_machine: bool) -> Self {
        let (inboxes, regions, in_flight, early, arrivals, spare) = Default::default();
        Self {
            job: 0,
            open: false,
            retired: false,
            window: 0,
            short: if plain { INLINE } else { transfers::SHORT },
            peers: vec![Peer::default(); ranks],
            inboxes,
            regions,
            in_flight,
            next_transfer: 0,
            started: 0,
            early,
            arrivals,
            spare,
            blocked: 0,
            to_wake: 0,
            states: States::default(),
            is_first_machine,
            links,
        }
    }

    /// Opens the next job, and gives its number.
    pub(crate) fn join(&mut self, limits: Limits, window: u32) -> u32 {
        assert!(!self.open && self.in_flight.is_empty(), "the last job has not been stopped");
        (self.job, self.open, self.window) = (self.job + 1, !self.retired, window);
        self.inboxes = (0..limits.contexts).map(|_| Inbox::default()).collect();
        self.regions = Regions::new(limits.regions);
        self.peers.iter_mut().for_each(|peer| peer.unreleased.clear());
        self.replay();
        self.job
    }

    /// Leaves `job`, and says whether its last transfer has ended.
    pub(crate) fn stop(&mut self, job: u32) -> bool {
        if self.is_in(job) {
            self.open = false;
            self.tell_senders();
        }
        self.progress();
        self.job != job || self.in_flight.is_empty()
    }

    /// Closes a region of `job`, and says whether it is unused here and `elsewhere`.
    pub(crate) fn revoke(&mut self, job: u32, key: Key, elsewhere: impl FnOnce() -> bool) -> bool {
        if self.job != job {
            return elsewhere();
        }
        let unused = self.regions.close(key, elsewhere);
        if !unused {
            self.progress();
        }
        unused
    }

    /// Leaves this job and all later ones.
    pub(crate) fn retire(&mut self) {
        self.stop(self.job);
        self.retired = true;
        self.replay();
    }

    #[inline]
    pub(crate) fn is_in(&self, job: u32) -> bool {
        self.open && self.job == job
    }

    /// Sends what waits, serves what has come, and says whether there may be more.
    pub(crate) fn progress(&mut self) -> bool {
        self.flush();
        if !self.links.poll(&mut self.arrivals) {
            return false;
        }
        let mut arrivals = mem::take(&mut self.arrivals);
        for arrival in arrivals.drain(..) {
            match arrival {
                Arrival::Frame(peer, frame) => self.take_frame(peer, frame),
                Arrival::Read(id) => self.landed(id),
            }
        }
        self.arrivals = arrivals;
        self.flush();
        true
    }

    #[inline]
    pub(crate) fn flush(&mut self) {
        if self.links.has_unsent() {
            self.links.flush();
        }
    }

    /// Moves a context's input behind what `held` has.
    pub(crate) fn collect(&mut self, Origin { job, context }: Origin, held: &mut Inbox) {
        if self.job == job {
            let inbox = &mut self.inboxes[usize::from(context)];
            held.packets.iter_mut().zip(&mut inbox.packets).for_each(|(to, it)| to.append(it));
            held.events.append(&mut inbox.events);
        }
    }

    /// The contexts that have had news since the last call.
    #[inline]
    pub(crate) fn take_woken(&mut self) -> ContextSet {
        ContextSet(mem::take(&mut self.to_wake))
    }

    fn unblock(&mut self) {
        self.to_wake |= mem::take(&mut self.blocked);
    }

    fn take_frame(&mut self, peer: Rank, frame: Frame) {
        let mut blocks = &frame.message()[Head::BLOCKS..];
        while !blocks.is_empty() {
            let Some((record, body)) = Record::take(&mut blocks) else {
                return self.reject(peer);
            };
            self.take(peer, record, body);
        }
        self.links.endpoint.recycle(frame);
    }

    fn take(&mut self, peer: Rank, record: Record, body: &[Block]) {
        let outcome = match record.kind {
            kind::PACKET | kind::WRITE | kind::OFFER | kind::ASK
                if record.job > self.job && !self.retired =>
            {
                return self.early.push((peer, record, body.to_vec()));
            }
            kind::PING => return self.links.write(peer, Record::new(kind::PONG, 0, 0), &[]),
            kind::PONG => Ok(()),
            kind::QUERY => return self.send_state(peer),
            kind::STATE => self.take_state(peer, body),
            kind::PACKET => self.take_packet(peer, record, body),
            kind::CREDIT | kind::LEFT => self.take_room(peer, record),
            kind::WRITE | kind::OFFER | kind::ASK => self.serve(peer, record, body),
            kind::DATA | kind::GRANT | kind::END => self.take_answer(peer, record, body),
            _ => Err(Malformed),
        };
        outcome.unwrap_or_else(|Malformed| self.reject(peer));
    }

    #[cold]
    fn reject(&mut self, peer: Rank) {
        let cause = "it has sent a malformed message, or opened the job with other sizes";
        self.links.lose(Loss::of(peer, cause));
    }

    fn replay(&mut self) {
        for (peer, record, body) in mem::take(&mut self.early) {
            self.take(peer, record, &body);
        }
        self.flush();
    }
}
