//! Which links are down, who can still reach whom, and the way round.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use kernel_rma_hal::{Direction, Rank, Topology};
use rustc_hash::{FxHashMap, FxHashSet};

/// A dimension, and the way along it.
pub(super) type Hop = (usize, Direction);

fn hops(topology: &Topology, from: Rank) -> impl Iterator<Item = (Hop, Rank)> {
    let all =
        (0..topology.lengths().len()).flat_map(|d| [(d, Direction::Up), (d, Direction::Down)]);
    all.filter_map(move |hop| Some((hop, topology.neighbour(from, hop.0, hop.1)?)))
}

/// The nodes one link away.
pub(crate) fn neighbours(topology: &Topology, of: Rank) -> impl Iterator<Item = Rank> {
    hops(topology, of).map(|(_, next)| next)
}

/// The nodes of one part of the machine, and those that they have just lost.
pub(super) struct Split {
    pub(super) nodes: Vec<Rank>,
    pub(super) lost: Vec<RangeInclusive<u32>>,
}

pub(super) struct Links {
    topology: Topology,
    /// The lower rank is first. Two nodes lose all the links between them at once.
    down: FxHashSet<(Rank, Rank)>,
    /// For each node, the lowest that it can reach. It is empty while no link is down.
    parts: Vec<u32>,
}

impl Links {
    pub(super) fn new(topology: Topology) -> Self {
        Self { topology, down: FxHashSet::default(), parts: Vec::new() }
    }

    pub(super) fn is_up(&self, a: Rank, b: Rank) -> bool {
        self.down.is_empty() || !self.down.contains(&(a.min(b), a.max(b)))
    }

    /// Whether no path joins the two.
    pub(super) fn are_apart(&self, a: Rank, b: Rank) -> bool {
        self.parts.get(a.0 as usize) != self.parts.get(b.0 as usize)
    }

    /// Takes links down for good, and gives the parts that this makes.
    pub(super) fn cut(&mut self, links: impl IntoIterator<Item = (Rank, Rank)>) -> Vec<Split> {
        self.down.extend(links.into_iter().map(|(a, b)| (a.min(b), a.max(b))));
        let (before, mut splits) = (std::mem::take(&mut self.parts), Vec::new());
        let mut parts = vec![u32::MAX; self.topology.nodes() as usize];
        for lowest in 0..self.topology.nodes() {
            if parts[lowest as usize] != u32::MAX {
                continue;
            }
            parts[lowest as usize] = lowest;
            let (mut nodes, mut seen) = (vec![Rank(lowest)], 0);
            while let Some(&at) = nodes.get(seen) {
                for (_, next) in self.live_hops(at) {
                    if parts[next.0 as usize] == u32::MAX {
                        parts[next.0 as usize] = lowest;
                        nodes.push(next);
                    }
                }
                seen += 1;
            }
            let lost = runs((0..self.topology.nodes()).filter(|&other| {
                let was_reachable = before.get(other as usize) == before.get(lowest as usize);
                was_reachable && parts[other as usize] != lowest
            }));
            splits.extend((!lost.is_empty()).then_some(Split { nodes, lost }));
        }
        self.parts = parts;
        splits
    }

    /// The links that join `inside` to the other nodes.
    pub(super) fn border(&self, inside: &FxHashSet<Rank>) -> Vec<(Rank, Rank)> {
        let links = inside.iter().flat_map(|&at| self.live_hops(at).map(move |(_, to)| (at, to)));
        links.filter(|(_, to)| !inside.contains(to)).collect()
    }

    /// A neighbour of `at` that it could still reach without their link, looking from `skip` on.
    pub(super) fn spare_link(&self, at: Rank, skip: usize) -> Option<Rank> {
        let mut neighbours: Vec<_> = self.live_hops(at).map(|(_, next)| next).collect();
        let skip = skip.checked_rem(neighbours.len())?;
        neighbours.rotate_left(skip);
        neighbours.into_iter().find(|&to| self.search(at, |end| end == to, Some(to)).is_some())
    }

    /// The shortest way from `at` to a node that is nearer to `to`, with its first hop last.
    pub(super) fn detour(&self, at: Rank, to: Rank) -> Option<Vec<Hop>> {
        let distance = self.topology.distance(at, to);
        self.search(at, |end| self.topology.distance(end, to) < distance, None)
    }

    fn live_hops(&self, from: Rank) -> impl Iterator<Item = (Hop, Rank)> {
        hops(&self.topology, from).filter(move |&(_, next)| self.is_up(from, next))
    }

    /// Breadth first. The path does not start with the link to `avoided`.
    fn search(
        &self,
        start: Rank,
        is_goal: impl Fn(Rank) -> bool,
        avoided: Option<Rank>,
    ) -> Option<Vec<Hop>> {
        let (mut came, mut queue) = (FxHashMap::default(), VecDeque::from([start]));
        while let Some(mut at) = queue.pop_front() {
            if is_goal(at) {
                let back = || came.get(&at).map(|&(hop, from)| (hop, at = from).0);
                return Some(std::iter::from_fn(back).collect());
            }
            for (hop, next) in self.live_hops(at) {
                let allowed = next != start && (at, Some(next)) != (start, avoided);
                if allowed && !came.contains_key(&next) {
                    came.insert(next, (hop, at));
                    queue.push_back(next);
                }
            }
        }
        None
    }
}

/// Ascending numbers, as runs without gaps.
fn runs(numbers: impl Iterator<Item = u32>) -> Vec<RangeInclusive<u32>> {
    let mut runs: Vec<RangeInclusive<u32>> = Vec::new();
    for number in numbers {
        match runs.last_mut().filter(|run| run.end() + 1 == number) {
            Some(run) => *run = *run.start()..=number,
            None => runs.push(number..=number),
        }
    }
    runs
}
