//! Which link a packet takes next, and in which lane.
//!
//! A packet takes the dimensions in order. In each it starts in lane 0, and changes to lane 1 on the
//! link that wraps round. Where its next link is down it changes to the tree lane, and follows the
//! last survey's tree to its target. No order of these channels has a cycle, so none deadlocks.

use kernel_rma_hal::torus::Port;
use kernel_rma_hal::{Direction, Rank, Topology};

use super::Network;
use super::channels::Buffer;
use super::survey::SurveyId;

/// The virtual channels of each class of packets.
pub(super) const LANES: usize = 3;
const PAST_DATELINE: u8 = 1;
const TREE: u8 = 2;

/// What the network notes about a packet.
#[derive(Default)]
pub(super) struct Route {
    /// The hops that are left along each dimension, negative towards lower coordinates.
    legs: [i32; Topology::MAX_DIMENSIONS],
    /// The dimension of its last hop.
    dimension: u8,
    pub(super) lane: u8,
    /// How often a cable has led it to the wrong node.
    pub(super) strays: u8,
    /// Its size on a link.
    pub(super) bytes: u16,
    /// The last survey that its sender had joined. Links tell this by the order of their frames.
    pub(super) survey: SurveyId,
    /// The router's buffer that holds it.
    pub(super) buffer: Option<Buffer>,
}

impl Route {
    /// Sets out on the shortest way, which wraps round only where that is shorter.
    pub(super) fn aim(&mut self, topology: &Topology, from: Rank, to: Rank) {
        let (from, to) = (topology.coordinates(from), topology.coordinates(to));
        for (d, &length) in topology.lengths().iter().enumerate() {
            let (straight, length) = (to[d] as i32 - from[d] as i32, length as i32);
            let wraps = topology.wraps(d) && 2 * straight.abs() > length;
            self.legs[d] = if wraps { straight - length * straight.signum() } else { straight };
        }
        (self.dimension, self.lane) = (0, 0);
    }

    pub(super) fn is_on_the_tree(&self) -> bool {
        self.lane == TREE
    }
}

impl Network {
    /// The port by which a packet for `to` leaves `at`. `None` if it is for `at` itself.
    pub(super) fn steer(&mut self, at: Rank, to: Rank, route: &mut Route) -> Option<Port> {
        if !route.is_on_the_tree() {
            let (dimension, leg) = (0..).zip(&mut route.legs).find(|(_, leg)| **leg != 0)?;
            let port = Port::new(dimension, if *leg > 0 { Direction::Up } else { Direction::Down });
            if !self.surveys.knows_down(at, port) {
                *leg -= leg.signum();
                if self.cable(at, port).wraps {
                    route.lane = PAST_DATELINE;
                } else if dimension != route.dimension {
                    route.lane = 0;
                }
                route.dimension = dimension;
                return Some(port);
            }
            route.lane = TREE;
        }
        self.surveys.port_towards(at, to)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::super::{Hardware, Noise, Notice};
    use super::*;
    use crate::FaultPlan;

    /// A node, a port's number and a lane.
    type Channel = (Rank, u32, u8);

    /// The channels that each packet takes, between all nodes, once the survey of `cuts` is over.
    fn paths(shape: &str, cuts: &[(u32, u32)]) -> Vec<Vec<Channel>> {
        let (topology, plan): (Topology, _) = (shape.parse().unwrap(), FaultPlan::default());
        let noise = Noise::new(&plan, fastrand::Rng::with_seed(0));
        let mut network = Network::new(topology, noise, Hardware::new(&plan));
        network.cut(cuts.iter().map(|&(a, b)| (Rank(a), Rank(b))).collect());
        while network.next_time().is_some() {
            network.step();
            while let Some(notice) = network.notices.pop_front() {
                if let Notice::Surveyed(rank, _) = notice {
                    network.settle(rank);
                }
            }
        }
        let nodes = || (0..topology.nodes()).map(Rank);
        let path = |(mut at, to)| {
            let (mut route, mut path) = (Route::default(), Vec::new());
            route.aim(&topology, at, to);
            while at != to {
                let port = network.steer(at, to, &mut route).unwrap();
                let (next, _) = port.far_end(&topology, at).unwrap();
                assert!(network.links.is_up(at, next) && path.len() < 3 * nodes().len());
                path.push((at, port.number(), route.lane));
                at = next;
            }
            path
        };
        nodes().flat_map(|from| nodes().map(move |to| (from, to))).map(path).collect()
    }

    /// Whether packets could wait for one another in a circle, if `lane` gave their lanes.
    fn has_cycle(paths: &[Vec<Channel>], lane: fn(u8) -> u8) -> bool {
        let mut waits: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for pair in paths.iter().flat_map(|path| path.windows(2)) {
            let [held, wanted] = [pair[0], pair[1]].map(|(at, port, it)| (at, port, lane(it)));
            waits.entry(held).or_default().insert(wanted);
        }
        loop {
            let before = waits.clone();
            waits.retain(|_, wanted| wanted.iter().any(|channel| before.contains_key(channel)));
            if waits.len() == before.len() {
                return !waits.is_empty();
            }
        }
    }

    #[test]
    fn no_channels_wait_in_a_circle_and_each_lane_is_needed_for_that() {
        let cuts = [(0, 1), (5, 6), (9, 13), (3, 15)];
        for (shape, cuts) in [("7", &[][..]), ("2x3x4", &[]), ("5x4m", &[]), ("4x4", &cuts)] {
            assert!(!has_cycle(&paths(shape, cuts), |lane| lane), "{shape}");
        }
        assert!(has_cycle(&paths("7", &[]), |_| 0));
        assert!(has_cycle(&paths("4x4", &cuts), |lane| lane % TREE));
    }
}
