//! The state of a window's fences and posts, where its members synchronise in packets.
//!
//! Members that can all map one another's [`Control`](super::control::Control) use that instead.

use super::lookup::Extent;
use crate::context::Dissemination;
use crate::growable::allocate;
use crate::{Allocator, Error, ErrorKind, Key, Rank, Result};

/// The number of a run of 32 ranks, and a bit for each of them that has posted. With none it is free.
type Run = (u32, u32);

pub(super) struct SyncState {
    /// The key of the window's control, by which packets name the window. `Key::NONE` while there is none.
    pub(super) key: Key,
    /// This member's memory, unless the window is dynamic.
    pub(super) extent: Option<Extent>,
    pub(super) barrier: Dissemination,
    /// How many origins have completed this exposure.
    pub(super) completions: u32,
    /// The posts that this member has not completed.
    posts: &'static mut [Run],
    lost_a_post: bool,
}

impl SyncState {
    pub(super) const fn new(posts: &'static mut [Run]) -> Self {
        let barrier = Dissemination::new();
        Self { key: Key::NONE, extent: None, barrier, completions: 0, posts, lost_a_post: false }
    }

    /// Clears it for another window, or for none.
    pub(super) fn reset(&mut self, key: Key, extent: Option<Extent>) {
        self.posts.fill((0, 0));
        *self = Self { key, extent, ..Self::new(core::mem::take(&mut self.posts)) };
    }

    fn run_of(&self, target: Rank) -> Option<usize> {
        self.posts.iter().position(|&(run, bits)| run == target.0 / 32 && bits != 0)
    }

    pub(super) fn note_post(&mut self, target: Rank, allocator: Option<Allocator>) {
        let found = self.run_of(target).or_else(|| self.posts.iter().position(|run| run.1 == 0));
        match found.or_else(|| self.add_runs(allocator?)) {
            Some(index) => self.posts[index] = (target.0 / 32, self.posts[index].1 | bit(target)),
            None => self.lost_a_post = true,
        }
    }

    /// Moves the runs to a longer list, and gives the first new one.
    fn add_runs(&mut self, allocator: Allocator) -> Option<usize> {
        let (len, run) = (self.posts.len(), |i| self.posts.get(i).copied().unwrap_or_default());
        self.posts = allocate(allocator, 2 * len + 1, run).ok()?;
        Some(len)
    }

    /// `Again` until `target`, which is on `node`, has posted.
    pub(super) fn check_post(&self, target: Rank, node: Rank) -> Result {
        match self.run_of(target) {
            Some(index) if self.posts[index].1 & bit(target) != 0 => Ok(()),
            _ if self.lost_a_post => {
                Err(Error::full(ErrorKind::TooManyTargets, self.posts.len() + 1))
            }
            _ => Err(ErrorKind::Again.at(node)),
        }
    }

    pub(super) fn forget_post(&mut self, target: Rank) {
        if let Some(index) = self.run_of(target) {
            self.posts[index].1 &= !bit(target);
        }
    }
}

fn bit(rank: Rank) -> u32 {
    1 << (rank.0 % 32)
}
