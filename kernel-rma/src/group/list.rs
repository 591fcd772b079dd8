//! The storage of a listed set: the nodes by rank, and beside them the ranks by node.
//!
//! Entries are atomic words, because a copy of a freed group may still read those that a new group
//! is being given. It then gets wrong ranks, and does no harm.

use kernel_rma_hal::atomic::AtomicU32;
// Relaxed throughout: a list is written by one core, and reaches others with the value that
// borrows it.
use core::sync::atomic::Ordering::Relaxed;

use crate::{ErrorKind, Rank, Result};

/// Room for one member of a [listed](super::Members::listed) set.
#[derive(Debug, Default)]
pub struct Entry {
    node: AtomicU32,
    /// In entry `i` of a finished list, the rank of the `i`th lowest node.
    other: AtomicU32,
}

impl Entry {
    /// An unused entry.
    pub const fn new() -> Self {
        Self { node: AtomicU32::new(0), other: AtomicU32::new(0) }
    }

    #[inline]
    pub(crate) fn node(&self) -> Rank {
        Rank(self.node.load(Relaxed))
    }

    #[inline]
    pub(super) fn other(&self) -> u32 {
        self.other.load(Relaxed)
    }

    pub(crate) fn set(&self, node: u32, other: u32) {
        self.node.store(node, Relaxed);
        self.other.store(other, Relaxed);
    }
}

/// Builds the reverse look-up.
pub(super) fn index(list: &[Entry]) -> Result {
    list.iter().zip(0..).for_each(|(entry, rank)| entry.other.store(rank, Relaxed));
    let node = |i: usize| list[list[i].other() as usize].node();
    sort(list.len(), &|a, b| node(a) < node(b), &|a, b| swap(&list[a].other, &list[b].other));
    let twice = (1..list.len()).find(|&i| node(i - 1) == node(i));
    twice.map_or(Ok(()), |i| Err(ErrorKind::DuplicateRank.at(node(i))))
}

pub(super) fn find(list: &[Entry], node: Rank) -> Option<Rank> {
    let node_of = |entry: &Entry| list.get(entry.other() as usize).map(Entry::node);
    list.binary_search_by_key(&Some(node), node_of).ok().map(|i| Rank(list[i].other()))
}

/// Sorts whole entries by their other word, and then by their node.
pub(crate) fn sort_by_other(list: &[Entry]) {
    let key = |i: usize| (list[i].other(), list[i].node());
    sort(list.len(), &|a, b| key(a) < key(b), &|a, b| {
        swap(&list[a].node, &list[b].node);
        swap(&list[a].other, &list[b].other);
    });
}

fn swap(a: &AtomicU32, b: &AtomicU32) {
    let first = a.load(Relaxed);
    a.store(b.load(Relaxed), Relaxed);
    b.store(first, Relaxed);
}

/// Heapsort by index. The sorts of `core` need a mutable slice, and move whole elements.
fn sort(len: usize, less: &dyn Fn(usize, usize) -> bool, swap: &dyn Fn(usize, usize)) {
    let sink = |mut parent: usize, end: usize| loop {
        let left = 2 * parent + 1;
        let child = left + usize::from(left + 1 < end && less(left, left + 1));
        if child >= end || !less(parent, child) {
            break;
        }
        swap(parent, child);
        parent = child;
    };
    (0..len / 2).rev().for_each(|parent| sink(parent, len));
    for end in (1..len).rev() {
        swap(0, end);
        sink(0, end);
    }
}
