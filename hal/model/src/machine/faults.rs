//! The plan's stalls, cut links, partitions and deaths, each at its moment.
//!
//! ```text
//! links go down  ->  packets take the way round; if there is none:
//!                    each unit lists the nodes that it has lost, and tells every context
//!                    a message is dropped, and a part of a put or get is refused
//! ```

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use fastrand::Rng;
use kernel_rma_hal::{Rank, Refusal};
use rustc_hash::FxHashSet;

use super::Machine;
use super::network::{Body, Packet};
use crate::FaultPlan;
use crate::event_queue::EventQueue;
use crate::plan::{self, Clock, FaultKind};

/// A fault of the plan that has been injected.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Incident {
    /// The caller must stop this node's cores for so long. Its unit keeps working.
    Stall(Rank, Duration),
    /// The links between two nodes are down.
    Cut(Rank, Rank),
    /// The links between these ranks and all others are down.
    Partition(Vec<RangeInclusive<u32>>),
    /// This node's unit and links are gone, and the host is to halt its cores.
    Death(Rank),
}

impl fmt::Display for Incident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stall(rank, span) => write!(f, "node {rank} stalls for {span:?}"),
            Self::Cut(a, b) => write!(f, "the link between nodes {a} and {b} goes down"),
            Self::Partition(runs) => write!(f, "nodes {} are cut off", plan::nodes(runs)),
            Self::Death(rank) => write!(f, "node {rank} dies"),
        }
    }
}

/// The faults that are still to be injected.
pub(super) struct Schedule {
    by_time: EventQueue<FaultKind>,
    by_packets: EventQueue<FaultKind>,
    rng: Rng,
}

impl Schedule {
    pub(super) fn new(plan: &FaultPlan, mut rng: Rng) -> Self {
        let (mut by_time, mut by_packets) = (EventQueue::new(), EventQueue::new());
        for fault in &plan.timed_faults {
            let events = if fault.clock == Clock::Packets { &mut by_packets } else { &mut by_time };
            events.add(rng.u64(fault.moment.clone()), fault.kind.clone());
        }
        Self { by_time, by_packets, rng }
    }

    /// When the next is due, if the network carries no more than `packets` until then.
    pub(super) fn next_time(&self, packets: u64) -> Option<u64> {
        if self.is_due_by_count(packets) { Some(0) } else { self.by_time.next_time() }
    }

    fn is_due_by_count(&self, packets: u64) -> bool {
        self.by_packets.next_time().is_some_and(|count| count <= packets)
    }
}

impl Machine {
    /// Injects the next fault.
    pub(super) fn inject_fault(&mut self) {
        let (schedule, network) = (&mut self.schedule, &self.fabric.network);
        let counted = schedule.is_due_by_count(network.statistics.total.packets);
        let events = if counted { &mut schedule.by_packets } else { &mut schedule.by_time };
        let Some((_, kind)) = events.take() else { return };
        // Every node, from one that the seed picks.
        let (nodes, dice) = (network.topology.nodes(), schedule.rng.u32(..));
        let mut any = (0..nodes).map(|step| Rank((dice % nodes + step) % nodes));
        let alive = |rank: &Rank| !self.dead.contains(rank);
        let incident = match kind {
            FaultKind::Stall(node, span) => {
                node.or_else(|| any.find(alive)).map(|rank| Incident::Stall(rank, span))
            }
            FaultKind::Kill(node) => {
                node.or_else(|| any.find(alive)).filter(alive).map(Incident::Death)
            }
            FaultKind::Partition(runs) => Some(Incident::Partition(runs)),
            FaultKind::Cut(link) => {
                let spare = |a| Some((a, network.links.spare_link(a, (dice / nodes) as usize)?));
                link.or_else(|| any.find_map(spare)).map(|(a, b)| Incident::Cut(a, b))
            }
        };
        if let Some(incident) = &incident {
            self.fabric.network.tap.injected(self.fabric.network.now, incident);
        }
        match &incident {
            None | Some(Incident::Stall(..)) => {}
            Some(Incident::Cut(a, b)) => self.cut(vec![(*a, *b)]),
            Some(Incident::Partition(runs)) => self.cut_off(runs.iter().cloned().flatten()),
            Some(Incident::Death(rank)) => {
                self.dead.insert(*rank);
                if let Some(mut unit) = self.units.remove(rank) {
                    unit.leave(&mut self.fabric);
                }
                self.cut_off([rank.0]);
            }
        }
        self.incidents.extend(incident);
    }

    fn cut_off(&mut self, ranks: impl IntoIterator<Item = u32>) {
        let inside: FxHashSet<_> = ranks.into_iter().map(Rank).collect();
        self.cut(self.fabric.network.links.border(&inside));
    }

    fn cut(&mut self, links: Vec<(Rank, Rank)>) {
        for split in self.fabric.network.links.cut(links) {
            for rank in split.nodes {
                if let Some(unit) = self.units.get_mut(&rank) {
                    unit.work(&mut self.fabric, |unit, fabric| unit.lose(fabric, &split.lost));
                }
                // Those from across the cut must give their senders' credits back.
                for packet in self.fabric.early.remove(&rank).unwrap_or_default() {
                    self.deliver(packet);
                }
            }
        }
    }

    /// Hands a packet to its target's unit, unless no route joins it to the sender any more.
    pub(super) fn deliver(&mut self, mut packet: Box<Packet>) {
        let fabric = &mut self.fabric;
        if fabric.network.links.are_apart(packet.from, packet.to) {
            let Body::Ack(_, outcome) = &mut packet.body else {
                fabric.network.statistics.lost += 1;
                return fabric.bounce(packet);
            };
            // The origin's own unit gives the part up.
            *outcome = Err(Refusal::Unreachable);
        }
        match self.units.get_mut(&packet.to) {
            Some(unit) => unit.receive(fabric, packet),
            None if self.dead.contains(&packet.to) => fabric.network.consumed(),
            None => fabric.early.entry(packet.to).or_default().push_back(packet),
        }
    }
}
