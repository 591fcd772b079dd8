//! What a window has heard in packets, from members that cannot store to its control.

use heapless::Vec;

use super::inquiry::Extent;
use crate::hal::Topology;
use crate::{ErrorKind, Key, Rank};

const ROUNDS: usize = Topology::MAX_NODES.ilog2() as usize + 1;
/// How many runs of 32 ranks can have posts that this member has not completed.
const POSTED_RUNS: usize = 64;

pub(super) struct Ledger {
    /// That of the window's control, which names the window. `Key::NONE` while there is none.
    pub(super) key: Key,
    /// This member's memory, unless the window is dynamic.
    pub(super) extent: Option<Extent>,
    /// Unused arrivals for each round of a barrier. A neighbour can be one barrier ahead.
    pub(super) arrived: [u8; ROUNDS],
    pub(super) round: u8,
    pub(super) sent: bool,
    /// How many origins have completed this exposure.
    pub(super) completions: u32,
    /// A run's number, and a bit for each of its ranks that has posted.
    posts: Vec<(u32, u32), POSTED_RUNS, u8>,
    lost_a_post: bool,
}

impl Ledger {
    pub(super) const fn new(key: Key, extent: Option<Extent>) -> Self {
        Self {
            key,
            extent,
            arrived: [0; ROUNDS],
            round: 0,
            sent: false,
            completions: 0,
            posts: Vec::new(),
            lost_a_post: false,
        }
    }

    fn run_of(&self, target: Rank) -> Option<usize> {
        self.posts.iter().position(|&(run, _)| run == target.0 / 32)
    }

    pub(super) fn note_post(&mut self, target: Rank) {
        match self.run_of(target) {
            Some(index) => self.posts[index].1 |= bit(target),
            None => self.lost_a_post |= self.posts.push((target.0 / 32, bit(target))).is_err(),
        }
    }

    /// `Again` until `target` has posted.
    pub(super) fn check_post(&self, target: Rank) -> Result<(), ErrorKind> {
        match self.run_of(target) {
            Some(index) if self.posts[index].1 & bit(target) != 0 => Ok(()),
            _ if self.lost_a_post => Err(ErrorKind::TooManyTargets),
            _ => Err(ErrorKind::Again),
        }
    }

    pub(super) fn forget_post(&mut self, target: Rank) {
        if let Some(index) = self.run_of(target) {
            self.posts[index].1 &= !bit(target);
            if self.posts[index].1 == 0 {
                self.posts.swap_remove(index);
            }
        }
    }
}

fn bit(rank: Rank) -> u32 {
    1 << (rank.0 % 32)
}
