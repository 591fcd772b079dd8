//! Links, and the packets on them. Times are nanoseconds.
//!
//! A packet takes the dimensions in order. It holds each link for its length, behind the packets
//! that came there first, and its head moves on before its tail has arrived. So packets that enter
//! in order on one path arrive in order. Where its next link is down, it takes the shortest way to
//! any node that is nearer to its target.

mod cables;

use std::collections::VecDeque;

use kernel_rma_hal::torus::format::Head;
use kernel_rma_hal::{Channel, Direction, Rank, Refusal, Topology};
use zerocopy::IntoBytes;

use super::hardware::Hardware;
use super::links::{Hop, Links};
use super::noise::Noise;
use super::order::Order;
use super::region::RegionRange;
use super::tap::Tap;
use super::{PacketKind, Statistics};
use crate::event_queue::EventQueue;
use crate::plan::Lag;

/// A link of Blue Gene/Q carries 2 GB/s each way.
const BYTES_PER_NANOSECOND: u64 = 2;
/// The time from one router to the next.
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
    pub(super) route: Route,
}

/// What the network notes about a packet.
#[derive(Default)]
pub(super) struct Route {
    /// A message's number in its flow.
    pub(super) sequence: u64,
    /// The number of its entry in the journal.
    pub(super) entry: Option<u64>,
    /// The straight run that it is on, and the coordinate at which that ends.
    leg: Option<(Hop, u32)>,
    /// The hops that are left of its way round a link, with the next one last.
    detour: Vec<Hop>,
    /// How often a cable has led it to the wrong node.
    strays: u8,
}

impl Route {
    /// The route of its acknowledgement.
    pub(super) fn back(&self) -> Self {
        Self { entry: self.entry, ..Self::default() }
    }

    fn restart(&mut self, origin: Rank) -> Rank {
        (self.leg, self.detour) = (None, Vec::new());
        origin
    }
}

pub(super) enum Body {
    /// `head` is the sender's, and so names the context that it is for.
    Message {
        channel: Channel,
        head: Head,
    },
    Put(Part, RegionRange),
    Get(Part, RegionRange),
    /// The answer to either. That to a get carries the data.
    Ack(Part, Result<(), Refusal>),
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
    /// `None` for an acknowledgement without data. The links' own protocol carries that, so it takes
    /// no bandwidth.
    fn kind(&self) -> Option<PacketKind> {
        match self.body {
            Body::Message { channel, .. } => Some(PacketKind::Message(channel)),
            Body::Put(..) => Some(PacketKind::Put),
            Body::Get(..) => Some(PacketKind::GetRequest),
            Body::Ack(..) => (!self.data.is_empty()).then_some(PacketKind::GetData),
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

/// One of a node's links, or the way back to itself.
#[derive(Clone, Copy, Default)]
struct Link {
    /// When it is free again.
    free: u64,
    /// The node at its end, and that node's coordinate along the link, once it has been used.
    end: Option<(Rank, u32)>,
}

pub(super) struct Network {
    pub(super) topology: Topology,
    pub(super) now: u64,
    pub(super) statistics: Statistics,
    pub(super) noise: Noise,
    pub(super) links: Links,
    pub(super) hardware: Hardware,
    pub(super) tap: Tap,
    /// For each node, its links by dimension and way, and then the way back to itself.
    wires: Vec<Link>,
    /// Only where routes can change.
    order: Option<Order>,
    /// Packets that have come to their targets, in order.
    pub(super) arrived: VecDeque<Box<Packet>>,
    events: EventQueue<(Step, Box<Packet>)>,
    in_flight: u64,
}

impl Network {
    pub(super) fn new(
        topology: Topology,
        noise: Noise,
        hardware: Hardware,
        routes_change: bool,
    ) -> Self {
        Self {
            topology,
            now: 0,
            statistics: Statistics::default(),
            noise,
            links: Links::new(topology),
            hardware,
            tap: Tap::default(),
            wires: vec![
                Link::default();
                topology.nodes() as usize * (2 * topology.lengths().len() + 1)
            ],
            order: routes_change.then(Order::default),
            arrived: VecDeque::new(),
            events: EventQueue::new(),
            in_flight: 0,
        }
    }

    /// Lets `packet` enter at `time`, or now if that is past.
    pub(super) fn send(&mut self, time: u64, mut packet: Box<Packet>) {
        let time = self.enter(time, &mut packet);
        if packet.kind().is_some() {
            self.events.add(time, (Step::Route(packet.from), packet));
        } else {
            let hops = self.topology.distance(packet.from, packet.to).max(1);
            let delay = u64::from(hops) * HOP + self.noise.lag(Lag::Packet);
            self.events.add(time + delay, (Step::Arrive, packet));
        }
    }

    /// Numbers and counts a packet, and says when it enters.
    fn enter(&mut self, time: u64, packet: &mut Packet) -> u64 {
        if let Some(order) = &mut self.order {
            order.stamp(packet);
        }
        let time = time.max(self.now);
        self.tap.sent(time, packet);
        self.in_flight += 1;
        self.statistics.peak_in_flight = self.statistics.peak_in_flight.max(self.in_flight);
        if let Some(kind) = packet.kind() {
            self.statistics.count(kind, |traffic| {
                traffic.packets += 1;
                traffic.bytes += packet.data.len() as u64;
            });
        }
        time
    }

    /// Notes that a packet has left the buffers of its target.
    pub(super) fn consumed(&mut self) {
        self.in_flight -= 1;
    }

    /// Notes that a packet's data has landed, or never will.
    pub(super) fn ended(&self, packet: &Packet, landed: bool) {
        self.tap.ended(self.now, packet, landed);
    }

    pub(super) fn next_time(&self) -> Option<u64> {
        self.events.next_time()
    }

    /// Moves one packet on.
    pub(super) fn step(&mut self) {
        let Some((time, (step, packet))) = self.events.take() else { return };
        self.now = self.now.max(time);
        match (step, &mut self.order) {
            (Step::Route(at), _) => self.route(at, packet),
            (Step::Arrive, Some(order)) => order.sort(packet, |next| self.arrived.push_back(next)),
            (Step::Arrive, None) => self.arrived.push_back(packet),
        }
    }

    fn link(&mut self, at: Rank, hop: Option<Hop>) -> &mut Link {
        let ways = 2 * self.topology.lengths().len();
        let way =
            hop.map_or(ways, |(dimension, way)| 2 * dimension + usize::from(way == Direction::Up));
        &mut self.wires[at.0 as usize * (ways + 1) + way]
    }

    fn end_of(&mut self, at: Rank, hop: Hop) -> Option<(Rank, u32)> {
        self.link(at, Some(hop)).end.or_else(|| {
            let next = self.topology.neighbour(at, hop.0, hop.1)?;
            let end = (next, self.topology.coordinates(next)[hop.0]);
            Some(*self.link(at, Some(hop)).end.insert(end))
        })
    }

    /// The link that a packet takes from `at`, and the node at its end. `None` at its target.
    fn steer(&mut self, at: Rank, packet: &mut Packet) -> Option<(Hop, Rank)> {
        let Packet { to, ref mut route, .. } = *packet;
        loop {
            if route.detour.is_empty() && route.leg.is_none() {
                let hop = self.topology.next_hop(at, to)?;
                route.leg = Some((hop, self.topology.coordinates(to)[hop.0]));
            }
            let hop = route.detour.pop().or(route.leg.map(|leg| leg.0))?;
            let (next, coordinate) = self.end_of(at, hop)?;
            if self.links.is_up(at, next) {
                route.leg.take_if(|leg| leg.1 == coordinate);
                return Some((hop, next));
            }
            (route.leg, route.detour) = (None, self.links.detour(at, to)?);
            self.statistics.detours += 1;
        }
    }

    fn route(&mut self, at: Rank, mut packet: Box<Packet>) {
        if self.links.are_apart(packet.from, packet.to) {
            // It goes no further: its arrival only turns it away.
            return self.events.add(self.now, (Step::Arrive, packet));
        }
        // One that was in a router as that was cut off is sent again by its origin.
        let at = if self.links.are_apart(at, packet.to) {
            packet.route.restart(packet.from)
        } else {
            at
        };
        let (hop, mut next) = self.steer(at, &mut packet).unzip();
        if let Some(hop) = hop.filter(|_| !self.hardware.is_faultless()) {
            next = self.follow_cable(at, hop, &mut packet);
            if next.is_none() {
                // Nobody hears of it, so its sender waits for ever.
                self.ended(&packet, false);
                return self.consumed();
            }
        }
        let mut resent = 0;
        if let (Some(_), Some(kind)) = (next, packet.kind()) {
            self.statistics.count(kind, |traffic| traffic.hops += 1);
            self.tap.crossed(&self.topology, at, hop, &packet);
            let header = [packet.from.0, packet.to.0, packet.job];
            resent = self.noise.cross(header.as_bytes(), &mut packet.data);
            self.statistics.resent += resent;
        }
        let (now, free) = (self.now, &mut self.link(at, hop).free);
        // Each damaged copy holds the link until the far end has asked for another.
        let start = now.max(*free) + resent * (packet.time_on_link() + 2 * HOP);
        *free = start + packet.time_on_link();
        let (head, tail) = (start + HOP, *free + HOP);

        if let Some(next) = next.filter(|&next| next != packet.to) {
            self.events.add(head, (Step::Route(next), packet));
        } else {
            let ordered = matches!(packet.body, Body::Message { .. });
            let delay =
                if ordered { 0 } else { self.noise.jitter(100) + self.noise.lag(Lag::Part) };
            self.events.add(tail + delay, (Step::Arrive, packet));
        }
    }
}
