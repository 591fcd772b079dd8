//! The protocols of one node, for all its contexts and jobs.
//!
//! Whoever polls serves every record: packets and events go to their context's inbox, and puts and
//! gets are carried out at once. So nothing that a context leaves waiting holds up the stream.

mod leases;
mod packets;
mod payloads;
mod regions;
mod states;
mod transfers;

use std::collections::VecDeque;
use std::mem;

use kernel_rma_hal::{Channel, ContextSet, Event, Key, Limits, Rank, Refusal};
use leases::Lease;
pub(crate) use packets::Received;
use payloads::Payloads;
use regions::Regions;
use rustc_hash::FxHashMap;
use states::States;
use transfers::InFlight;
pub(crate) use transfers::{INLINE, Local};
use zerocopy::IntoBytes;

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
    /// The transfers that this node has under way with it.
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
    peers: Vec<Peer>,
    inboxes: Vec<Inbox>,
    pub(crate) regions: Regions,
    in_flight: FxHashMap<u32, InFlight>,
    next_transfer: u32,
    /// By the owner and the key of the region.
    leases: FxHashMap<(Rank, u64), Lease>,
    /// The requests that have come for context 0, and that it has not released.
    requests: u32,
    /// Records of jobs that this node has not opened yet.
    early: Vec<(Rank, Record, Vec<Block>)>,
    arrivals: Vec<Arrival>,
    payloads: Payloads,
    /// The contexts that have been told `Full`, and those that are to be woken.
    blocked: u32,
    to_wake: u32,
    states: States,
    /// Whether rank 0 is on this machine, and so reads this rank's notes itself.
    is_first_machine: bool,
    pub(crate) links: Links,
}

impl Engine {
    pub(crate) fn new(links: Links, ranks: usize, is_first_machine: bool) -> Self {
        let (inboxes, regions, in_flight, leases, early, arrivals, payloads) = Default::default();
        Self {
            job: 0,
            open: false,
            retired: false,
            window: 0,
            peers: vec![Peer::default(); ranks],
            inboxes,
            regions,
            in_flight,
            next_transfer: 0,
            leases,
            requests: 0,
            early,
            arrivals,
            payloads,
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
        (self.regions, self.requests) = (Regions::new(limits.regions), 0);
        self.peers.iter_mut().for_each(|peer| peer.unreleased.clear());
        self.replay();
        self.job
    }

    /// Leaves `job`, and says whether its last transfer has ended and its last lease is back.
    pub(crate) fn stop(&mut self, job: u32) -> bool {
        if self.is_in(job) {
            self.open = false;
            self.tell_senders();
            self.end_leases();
        }
        self.progress();
        self.job != job || self.in_flight.is_empty() && !self.regions.has_leases()
    }

    /// Closes a region of `job`, and says whether it is unused here and `elsewhere`.
    pub(crate) fn revoke(&mut self, job: u32, key: Key, elsewhere: impl FnOnce() -> bool) -> bool {
        if self.job != job {
            return elsewhere();
        }
        let recall = |&holder: &_| leases::recall(&mut self.links, holder, job, key, Refusal::Key);
        let unused = self.regions.close(key, elsewhere, recall);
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
        let more = self.serve_arrivals();
        if more {
            self.flush();
        }
        more
    }

    /// As [`progress`](Self::progress), in a poll of `context`. If that is about to serve new requests,
    /// the answers to transfers wait to share a message with its replies.
    pub(crate) fn progress_for(&mut self, context: u8) {
        let requests = self.requests;
        if self.serve_arrivals() && (context != 0 || self.requests == requests) {
            self.flush();
        }
    }

    fn serve_arrivals(&mut self) -> bool {
        self.flush();
        if !self.links.poll(&mut self.arrivals) {
            return false;
        }
        let mut arrivals = mem::take(&mut self.arrivals);
        for arrival in arrivals.drain(..) {
            match arrival {
                Arrival::Frame(peer, frame) => self.take_frame(peer, frame),
                Arrival::Rma(id) => self.finish(id, Ok(())),
            }
        }
        self.arrivals = arrivals;
        true
    }

    #[inline]
    pub(crate) fn flush(&mut self) {
        if self.links.has_unsent() {
            self.links.flush();
        }
    }

    /// Whether peers wait for context 0 to serve their requests.
    pub(crate) fn has_requests(&self) -> bool {
        self.open && self.requests > 0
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
        let mut loans = 0;
        while !blocks.is_empty() {
            let Some((record, body)) = Record::take(&mut blocks) else {
                self.reject(peer);
                break;
            };
            self.take(peer, record, body, Some(&mut loans));
        }
        if let Some(frame) = self.payloads.keep(frame, loans) {
            self.links.endpoint.recycle(frame);
        }
    }

    /// Takes a record. With `loans`, its frame will be [kept](Payloads::keep) for so many payloads.
    fn take(&mut self, peer: Rank, record: Record, body: &[Block], loans: Option<&mut u32>) {
        let bytes = &body.as_bytes()[..record.len.get() as usize];
        let outcome = match record.kind {
            kind::PACKET | kind::WRITE | kind::ASK | kind::LEASE
                if record.job > self.job && !self.retired =>
            {
                return self.early.push((peer, record, body.to_vec()));
            }
            kind::PING => return self.links.write(peer, Record::new(kind::PONG, 0, 0), &[]),
            kind::PONG => Ok(()),
            kind::BUSY => return self.links.expect_traffic(record.id.get()),
            kind::QUERY => return self.send_state(peer),
            kind::STATE => self.take_state(peer, body),
            kind::PACKET => self.take_packet(peer, record, body, loans),
            kind::CREDIT | kind::LEFT => self.take_room(peer, record),
            kind::WRITE | kind::ASK => self.serve(peer, record, bytes),
            kind::DATA | kind::END => self.take_answer(peer, record, bytes),
            kind::LEASE | kind::GRANT | kind::RECALL | kind::RETURN => {
                self.take_lease_record(peer, record, bytes)
            }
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
            self.take(peer, record, &body, None);
        }
        self.flush();
    }
}
