//! Links, and the packets on them. Times are nanoseconds.
//!
//! A packet takes the dimensions in order. It holds each link for its length, behind the packets
//! that came there first, and its head moves on before its tail has arrived. So packets that enter
//! in order on one path arrive in order.

use fastrand::Rng;
use kernel_rma_hal::torus::format::Head;
use kernel_rma_hal::{Channel, Direction, Rank, Refusal, Topology};
use rustc_hash::FxHashMap;

use super::region::Claim;
use super::{PacketKind, Statistics};
use crate::agenda::Agenda;

/// A link of Blue Gene/Q carries 2 GB/s each way.
const BYTES_PER_NANOSECOND: u64 = 2;
/// From one router to the next.
const HOP: u64 = 40;

pub(super) struct Packet {
    pub(super) from: Rank,
    pub(super) to: Rank,
    /// The value of `COMMAND` that started its job.
    pub(super) job: u32,
    /// The context that sent the message, or started the put or get.
    pub(super) context: usize,
    pub(super) body: Body,
    pub(super) data: Vec<u8>,
}

pub(super) enum Body {
    /// `head` is the sender's, and so names the context that it is for.
    Message {
        channel: Channel,
        head: Head,
    },
    Put(Part, Claim),
    Get(Part, Claim),
    /// The answer to either. That to a get carries the data.
    Receipt(Part, Result<(), Refusal>),
}

/// The bytes of a transfer that one packet deals with.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// The index of the transfer's descriptor.
    pub(super) transfer: u32,
    pub(super) start: u64,
    pub(super) len: usize,
}

impl Packet {
    /// `None` for a bare receipt, which rides in the links' own protocol and takes no room on them.
    fn kind(&self) -> Option<PacketKind> {
        match self.body {
            Body::Message { channel, .. } => Some(PacketKind::Message(channel)),
            Body::Put(..) => Some(PacketKind::Put),
            Body::Get(..) => Some(PacketKind::GetRequest),
            Body::Receipt(..) => (!self.data.is_empty()).then_some(PacketKind::GetData),
        }
    }

    fn time_on_link(&self) -> u64 {
        let bytes = size_of::<Head>() + self.data.len();
        (bytes as u64).div_ceil(BYTES_PER_NANOSECOND)
    }
}

enum Step {
    /// Its head is at this node's router.
    Route(Rank),
    Arrive,
}

/// A node, and one of its links or (`None`) the way back to itself.
type Link = (Rank, Option<(usize, bool)>);

pub(super) struct Network {
    pub(super) topology: Topology,
    pub(super) now: u64,
    pub(super) statistics: Statistics,
    /// With this, packets are delayed at random wherever their order is not promised.
    pub(super) jitter: Option<Rng>,
    /// When each link that has been used is free again.
    links: FxHashMap<Link, u64>,
    agenda: Agenda<(Step, Box<Packet>)>,
    in_flight: u64,
}

impl Network {
    pub(super) fn new(topology: Topology) -> Self {
        Self {
            topology,
            now: 0,
            statistics: Statistics::default(),
            jitter: None,
            links: FxHashMap::default(),
            agenda: Agenda::new(),
            in_flight: 0,
        }
    }

    /// A delay below `usual`, and now and then one that is far longer.
    pub(super) fn delay(&mut self, usual: u64) -> u64 {
        self.jitter.as_mut().map_or(0, |rng| {
            let bound = if rng.u8(..8) == 0 { 16 * usual } else { usual };
            rng.u64(..bound)
        })
    }

    /// Lets `packet` enter at `time`, or now if that is past.
    pub(super) fn send(&mut self, time: u64, packet: Box<Packet>) {
        let time = time.max(self.now);
        self.in_flight += 1;
        self.statistics.peak_in_flight = self.statistics.peak_in_flight.max(self.in_flight);
        if let Some(kind) = packet.kind() {
            self.statistics.count(kind, |traffic| {
                traffic.packets += 1;
                traffic.bytes += packet.data.len() as u64;
            });
            self.agenda.add(time, (Step::Route(packet.from), packet));
        } else {
            let hops = self.topology.distance(packet.from, packet.to).max(1);
            self.agenda.add(time + u64::from(hops) * HOP, (Step::Arrive, packet));
        }
    }

    /// Notes that a packet has left the buffers of its target.
    pub(super) fn consumed(&mut self) {
        self.in_flight -= 1;
    }

    pub(super) fn next_time(&self) -> Option<u64> {
        self.agenda.next_time()
    }

    /// Moves one packet on, and returns it if it has arrived.
    pub(super) fn step(&mut self) -> Option<Box<Packet>> {
        let (time, (step, packet)) = self.agenda.take()?;
        self.now = self.now.max(time);
        match step {
            Step::Arrive => return Some(packet),
            Step::Route(at) => self.route(at, packet),
        }
        None
    }

    fn route(&mut self, at: Rank, packet: Box<Packet>) {
        let hop = self.topology.next_hop(at, packet.to);
        let link = (at, hop.map(|(dimension, way)| (dimension, way == Direction::Up)));
        let free = self.links.entry(link).or_default();
        let start = self.now.max(*free);
        *free = start + packet.time_on_link();
        let (head, tail) = (start + HOP, *free + HOP);

        let next = hop.and_then(|(dimension, way)| self.topology.neighbour(at, dimension, way));
        if let (Some(_), Some(kind)) = (next, packet.kind()) {
            self.statistics.count(kind, |traffic| traffic.hops += 1);
        }
        if let Some(next) = next.filter(|&next| next != packet.to) {
            self.agenda.add(head, (Step::Route(next), packet));
        } else {
            let ordered = matches!(packet.body, Body::Message { .. });
            let delay = if ordered { 0 } else { self.delay(100) };
            self.agenda.add(tail + delay, (Step::Arrive, packet));
        }
    }
}
