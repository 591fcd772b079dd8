//! Which links are really down. The routers know only what their [surveys](super::network) find.

use kernel_rma_hal::torus::Port;
use kernel_rma_hal::{Rank, Topology};
use rustc_hash::FxHashSet;

/// The nodes one link away.
pub(crate) fn neighbours(topology: &Topology, of: Rank) -> impl Iterator<Item = Rank> {
    Port::cabled(topology, of).map(|(_, (next, _))| next)
}

pub(super) struct Links {
    topology: Topology,
    /// The lower rank is first. Two nodes lose all the links between them at once.
    down: FxHashSet<(Rank, Rank)>,
}

impl Links {
    pub(super) fn new(topology: Topology) -> Self {
        Self { topology, down: FxHashSet::default() }
    }

    pub(super) fn is_up(&self, a: Rank, b: Rank) -> bool {
        self.down.is_empty() || !self.down.contains(&(a.min(b), a.max(b)))
    }

    /// Takes the links between two nodes down for good, and says whether they were up.
    pub(super) fn cut(&mut self, a: Rank, b: Rank) -> bool {
        self.down.insert((a.min(b), a.max(b)))
    }

    /// The links that join `inside` to the other nodes.
    pub(super) fn border(&self, inside: &FxHashSet<Rank>) -> Vec<(Rank, Rank)> {
        let links = inside.iter().flat_map(|&at| self.linked(at).map(move |to| (at, to)));
        links.filter(|(_, to)| !inside.contains(to)).collect()
    }

    /// A neighbour of `at` that it could still reach without their link, looking from `skip` on.
    pub(super) fn spare_link(&self, at: Rank, skip: usize) -> Option<Rank> {
        let mut neighbours: Vec<_> = self.linked(at).collect();
        let skip = skip.checked_rem(neighbours.len())?;
        neighbours.rotate_left(skip);
        neighbours.into_iter().find(|&to| self.has_way_round(at, to))
    }

    fn linked(&self, from: Rank) -> impl Iterator<Item = Rank> {
        neighbours(&self.topology, from).filter(move |&next| self.is_up(from, next))
    }

    /// Whether a path joins two neighbours that does not take their own link.
    fn has_way_round(&self, from: Rank, to: Rank) -> bool {
        let (mut found, mut seen, mut done) = (vec![from], FxHashSet::from_iter([from]), 0);
        while let Some(&at) = found.get(done).filter(|_| !seen.contains(&to)) {
            found.extend(
                self.linked(at).filter(|&next| (at, next) != (from, to) && seen.insert(next)),
            );
            done += 1;
        }
        seen.contains(&to)
    }
}
