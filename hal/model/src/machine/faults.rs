//! The plan's stalls, cut links, partitions and deaths, each at its moment. No unit is told of them:
//! the routers find out by themselves.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use fastrand::Rng;
use kernel_rma_hal::Rank;
use rustc_hash::FxHashSet;

use super::Machine;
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
            Some(Incident::Cut(a, b)) => self.fabric.network.cut(vec![(*a, *b)]),
            Some(Incident::Partition(runs)) => self.cut_off(runs.iter().cloned().flatten()),
            Some(Incident::Death(rank)) => {
                self.dead.insert(*rank);
                self.units.remove(rank);
                self.fabric.kill(*rank);
                self.cut_off([rank.0]);
            }
        }
        self.incidents.extend(incident);
    }

    fn cut_off(&mut self, ranks: impl IntoIterator<Item = u32>) {
        let inside: FxHashSet<_> = ranks.into_iter().map(Rank).collect();
        let network = &mut self.fabric.network;
        network.cut(network.links.border(&inside));
    }
}
