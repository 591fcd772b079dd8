//! Links and routers, as `docs/network.md` specifies them. Times are nanoseconds.
//!
//! Packets of one class keep their order between two nodes. The network loses them only around a
//! survey, and every unit hears of that.

mod cables;
mod channels;
mod packet;
mod routing;
mod survey;

use std::collections::VecDeque;
use std::sync::Arc;

use channels::{ChannelId, Wire};
use kernel_rma_hal::torus::Port;
use kernel_rma_hal::{Rank, Topology};
pub(super) use packet::{
    Body, Destination, Operation, Packet, Part, Receipt, Request, SERIALS, Verdict, Waiter,
    is_later,
};
use rustc_hash::FxHashMap;
pub(super) use survey::Ranks;
use survey::{Arrival, Surveys};

use super::Statistics;
use super::hardware::Hardware;
use super::links::Links;
use super::noise::Noise;
use super::tap::Tap;
use crate::event_queue::EventQueue;

/// A link of Blue Gene/Q carries 2 GB/s each way.
const BYTES_PER_NANOSECOND: u64 = 2;
/// The time from one router to the next.
const HOP: u64 = 40;

enum Step {
    /// A packet's head is at this node's router.
    Route(Rank, Box<Packet>),
    /// Its tail is at its target.
    Arrive(Box<Packet>),
    /// A channel that packets wait for has a credit back.
    Credit(ChannelId),
    /// A router starts a survey, because this port is silent or its unit has asked.
    Survey(Rank, Option<Port>),
    Frame(Box<Arrival>),
}

/// What a router tells its unit.
pub(super) enum Notice {
    /// The packet keeps its buffer until it is [taken out](Network::take_out) or sent on.
    Arrived(Box<Packet>),
    /// A survey has begun, and packets may have been lost. No request may be sent.
    Paused(Rank),
    /// Only these nodes are left. The unit [settles](Network::settle) its receipts.
    Surveyed(Rank, Arc<Ranks>),
    /// All units have settled theirs.
    Resumed(Rank),
}

pub(super) struct Network {
    pub(super) topology: Topology,
    pub(super) now: u64,
    pub(super) statistics: Statistics,
    pub(super) noise: Noise,
    pub(super) links: Links,
    pub(super) hardware: Hardware,
    pub(super) tap: Tap,
    pub(super) notices: VecDeque<Notice>,
    /// For each node, those of its ports, and then the way back to itself.
    wires: Vec<Wire>,
    /// The packets that wait for a credit. Each lies in a buffer of a router or of its unit.
    waiting: FxHashMap<ChannelId, VecDeque<Box<Packet>>>,
    surveys: Surveys,
    events: EventQueue<Step>,
}

impl Network {
    pub(super) fn new(topology: Topology, noise: Noise, hardware: Hardware) -> Self {
        let mut network = Self {
            topology,
            now: 0,
            statistics: Statistics::default(),
            noise,
            links: Links::new(topology),
            hardware,
            tap: Tap::default(),
            notices: VecDeque::new(),
            wires: Vec::new(),
            waiting: FxHashMap::default(),
            surveys: Surveys::default(),
            events: EventQueue::new(),
        };
        let wires = topology.nodes() as usize * usize::from(network.ways());
        network.wires.resize(wires, Wire::default());
        network
    }

    /// Lets `packet` enter now.
    pub(super) fn send(&mut self, mut packet: Box<Packet>) {
        self.address(&mut packet);
        self.route(packet.from, packet);
    }

    /// Lets `packet` enter at `time`, behind those that were given the same time before it.
    pub(super) fn send_at(&mut self, time: u64, mut packet: Box<Packet>) {
        self.address(&mut packet);
        self.events.add(time, Step::Route(packet.from, packet));
    }

    fn address(&self, packet: &mut Packet) {
        let Packet { from, to, ref body, ref mut route, .. } = *packet;
        route.aim(&self.topology, from, to);
        (route.survey, route.strays) = (self.surveys.current(from), 0);
        route.bytes = body.bytes() as u16;
    }

    /// Notes that a request's data has landed, or never will.
    pub(super) fn ended(&self, request: &Request, landed: bool) {
        self.tap.ended(self.now, request, landed);
    }

    pub(super) fn next_time(&self) -> Option<u64> {
        self.events.next_time()
    }

    /// Moves one packet, credit or frame on.
    pub(super) fn step(&mut self) {
        let Some((time, step)) = self.events.take() else { return };
        self.now = self.now.max(time);
        match step {
            Step::Route(at, packet) => self.route(at, packet),
            Step::Arrive(mut packet) if self.is_stale(packet.to, &packet) => {
                self.take_out(&mut packet);
            }
            Step::Arrive(packet) => self.notices.push_back(Notice::Arrived(packet)),
            Step::Credit(channel) => self.serve(channel),
            Step::Survey(at, silent) => self.start_survey(at, silent),
            Step::Frame(arrival) => self.take_frame(*arrival),
        }
    }

    /// Whether the router of `at` has joined a survey that the packet's sender had not.
    fn is_stale(&self, at: Rank, packet: &Packet) -> bool {
        packet.route.survey != self.surveys.current(at)
    }

    fn route(&mut self, at: Rank, mut packet: Box<Packet>) {
        if self.is_stale(at, &packet) {
            return self.take_out(&mut packet);
        }
        let was_on_the_tree = packet.route.is_on_the_tree();
        let port = self.steer(at, packet.to, &mut packet.route);
        let turns_off = packet.route.is_on_the_tree() && !was_on_the_tree;
        self.statistics.detours += u64::from(turns_off && packet.kind.is_some());
        self.forward(at, port, packet);
    }
}
