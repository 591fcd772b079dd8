//! Which ranks share a node's memory.

use crate::hal::Device;
use crate::{ErrorKind, Node, Rank, Result, Runtime};

trait Leaders: Sync {
    /// The lowest rank in the domain of `rank`.
    fn leader(&self, rank: u32) -> u32;
}

impl<D: Device> Leaders for Node<D> {
    fn leader(&self, rank: u32) -> u32 {
        self.device().domain(Rank(rank)).0
    }
}

/// The job's ranks, in sets that can share memory. Domains are numbered from zero by their lowest
/// ranks, and a domain's ranks are in rising order.
///
/// It holds no table. Where domains are equal runs of ranks every answer takes constant time, and
/// elsewhere one pass over the ranks.
#[derive(Clone, Copy)]
pub struct Domains {
    leaders: &'static dyn Leaders,
    nodes: u32,
    count: u32,
    /// The length of the runs, of which the last may be short.
    run: Option<u32>,
}

impl<D: Device> Runtime<D> {
    /// Looks at every rank once, without communicating. Keep the result.
    pub fn domains(&self) -> Domains {
        Domains::new(self.node(), self.nodes())
    }
}

impl Domains {
    fn new(leaders: &'static dyn Leaders, nodes: u32) -> Self {
        let run = (1..nodes).find(|&rank| leaders.leader(rank) != 0).unwrap_or(nodes);
        let regular = (0..nodes).all(|rank| leaders.leader(rank) == rank - rank % run);
        let domains = Self { leaders, nodes, count: 0, run: regular.then_some(run) };
        Self { count: domains.firsts().count() as u32, ..domains }
    }

    /// How many domains there are.
    pub fn count(self) -> u32 {
        self.count
    }

    /// The domain of `rank`, and its index there.
    pub fn locate(self, rank: Rank) -> Result<(u32, u32)> {
        if rank.0 >= self.nodes {
            return Err(ErrorKind::NoSuchNode.at(rank));
        }
        if let Some(run) = self.run {
            return Ok((rank.0 / run, rank.0 % run));
        }
        let leader = self.leaders.leader(rank.0);
        let domain = self.firsts().take_while(|&first| first < leader).count();
        let index = self.led_by(leader, rank.0).count();
        Ok((domain as u32, index as u32))
    }

    /// How many ranks `domain` has.
    pub fn size(self, domain: u32) -> Result<u32> {
        let (leader, end) = self.bounds(domain)?;
        Ok(self.run.map_or_else(|| self.led_by(leader, end).count() as u32, |_| end - leader))
    }

    /// The rank with `index` in `domain`.
    pub fn rank(self, domain: u32, index: u32) -> Result<Rank> {
        let (leader, end) = self.bounds(domain)?;
        let rank = match self.run {
            Some(_) => (leader..end).nth(index as usize).map(Rank),
            None => self.led_by(leader, end).nth(index as usize),
        };
        rank.ok_or(ErrorKind::NoSuchNode.into())
    }

    /// The ranks of `domain`.
    pub fn ranks(self, domain: u32) -> Result<impl Iterator<Item = Rank>> {
        self.bounds(domain).map(|(leader, end)| self.led_by(leader, end))
    }

    /// The lowest rank of `domain`, and a rank past its highest.
    fn bounds(self, domain: u32) -> Result<(u32, u32)> {
        let bounds = match self.run {
            _ if domain >= self.count => None,
            Some(run) => Some((domain * run, self.nodes.min((domain + 1) * run))),
            None => self.firsts().nth(domain as usize).map(|leader| (leader, self.nodes)),
        };
        bounds.ok_or(ErrorKind::NoSuchDomain.into())
    }

    fn firsts(self) -> impl Iterator<Item = u32> {
        (0..self.nodes).filter(move |&rank| self.leaders.leader(rank) == rank)
    }

    fn led_by(self, leader: u32, end: u32) -> impl Iterator<Item = Rank> {
        (leader..end).filter(move |&rank| self.leaders.leader(rank) == leader).map(Rank)
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;

    impl Leaders for [u32; 7] {
        fn leader(&self, rank: u32) -> u32 {
            self[rank as usize]
        }
    }

    #[test]
    fn ranks_map_to_domains_and_back_however_they_are_placed() {
        let placements: [(&[u32; 7], &[&[u32]]); 5] = [
            (&[0; 7], &[&[0, 1, 2, 3, 4, 5, 6]]),
            (&[0, 1, 2, 3, 4, 5, 6], &[&[0], &[1], &[2], &[3], &[4], &[5], &[6]]),
            (&[0, 0, 0, 3, 3, 3, 6], &[&[0, 1, 2], &[3, 4, 5], &[6]]),
            (&[0, 1, 2, 0, 1, 2, 0], &[&[0, 3, 6], &[1, 4], &[2, 5]]),
            (&[0, 0, 2, 2, 2, 2, 6], &[&[0, 1], &[2, 3, 4, 5], &[6]]),
        ];
        for (leaders, expected) in placements {
            let domains = Domains::new(leaders, 7);
            assert_eq!(domains.count() as usize, expected.len());
            for (domain, &ranks) in (0..).zip(expected) {
                let found: Vec<u32> = domains.ranks(domain).unwrap().map(|rank| rank.0).collect();
                assert_eq!(found, ranks);
                assert_eq!(domains.size(domain), Ok(ranks.len() as u32));
                for (index, &rank) in (0..).zip(ranks) {
                    assert_eq!(domains.locate(Rank(rank)), Ok((domain, index)));
                    assert_eq!(domains.rank(domain, index), Ok(Rank(rank)));
                }
                let past = domains.rank(domain, ranks.len() as u32);
                assert_eq!(past, Err(ErrorKind::NoSuchNode.into()));
            }
            assert_eq!(domains.size(domains.count()), Err(ErrorKind::NoSuchDomain.into()));
        }
    }
}
