//! A queue of things to do at given times.

use std::collections::{BTreeMap, VecDeque};

/// Items come out by time, and those of one time in the order that they went in.
///
/// A large job has far fewer distinct times than items, so this stays in the cache where a heap
/// would not.
pub(crate) struct EventQueue<T> {
    /// No queue is empty.
    times: BTreeMap<u64, VecDeque<T>>,
    /// Short queues that have been emptied, which spare a small job an allocation for each item.
    spare: Vec<VecDeque<T>>,
}

/// The most items that a spare queue has room for.
const SHORT: usize = 16;

impl<T> EventQueue<T> {
    pub(crate) fn new() -> Self {
        Self { times: BTreeMap::new(), spare: Vec::new() }
    }

    pub(crate) fn add(&mut self, time: u64, item: T) {
        let queue = self.times.entry(time).or_insert_with(|| self.spare.pop().unwrap_or_default());
        queue.push_back(item);
    }

    pub(crate) fn next_time(&self) -> Option<u64> {
        self.times.first_key_value().map(|(&time, _)| time)
    }

    pub(crate) fn take(&mut self) -> Option<(u64, T)> {
        let mut first = self.times.first_entry()?;
        let taken = (*first.key(), first.get_mut().pop_front()?);
        if first.get().is_empty() {
            self.spare.extend(Some(first.remove()).filter(|queue| queue.capacity() <= SHORT));
        }
        Some(taken)
    }
}
