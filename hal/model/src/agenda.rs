//! A queue of things to do at given times.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

/// Items come out by time, and those of one time in the order that they went in.
pub(crate) struct Agenda<T> {
    heap: BinaryHeap<Entry<T>>,
    added: u64,
}

struct Entry<T> {
    due: (u64, u64),
    item: T,
}

impl<T> Agenda<T> {
    pub(crate) fn new() -> Self {
        Self { heap: BinaryHeap::new(), added: 0 }
    }

    pub(crate) fn add(&mut self, time: u64, item: T) {
        self.added += 1;
        self.heap.push(Entry { due: (time, self.added), item });
    }

    pub(crate) fn next_time(&self) -> Option<u64> {
        self.heap.peek().map(|entry| entry.due.0)
    }

    pub(crate) fn take(&mut self) -> Option<(u64, T)> {
        self.heap.pop().map(|entry| (entry.due.0, entry.item))
    }
}

impl<T> Ord for Entry<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.due.cmp(&self.due)
    }
}

impl<T> PartialOrd for Entry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.due == other.due
    }
}

impl<T> Eq for Entry<T> {}
