//! The latest loads and stores in a rank's memory, as they were reported.
//!
//! Most of a program's loads and stores meet no operation before every rank knows that they are
//! over. Kept in a list, they cost almost nothing. Only those that stay too long, or that many
//! operations have to be compared with, move to the [`Shadow`].

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::clock::{Clock, Moment};
use super::race::Cause;
use super::shadow::{Record, Shadow};
use crate::event::{Rank, Rows};

/// Adding a row to the shadow takes about as long as this many comparisons.
const COMPARISONS_PER_ROW: u64 = 256;

#[derive(Debug, Default)]
pub(super) struct Recent {
    /// Those of each rank, the oldest first.
    lists: FxHashMap<Rank, VecDeque<(Record, Rows)>>,
    /// How many rows they have, and how many comparisons have been made since the shadow took any.
    rows: u64,
    comparisons: u64,
}

impl Recent {
    /// Adds an access, and gives the number of those that its rank has here.
    pub(super) fn push(&mut self, record: Record, rows: Rows) -> usize {
        let list = self.lists.entry(record.activity.start.rank).or_default();
        list.push_back((record, rows));
        self.rows += rows.count;
        list.len()
    }

    /// The accesses that a rank with this clock does not know to be over.
    fn unordered(&self, clock: &Clock) -> impl Iterator<Item = &(Record, Rows)> {
        let lists = self.lists.values();
        lists.flat_map(|list| {
            list.iter().rev().take_while(|it| !clock.has_seen(it.0.activity.start))
        })
    }

    pub(super) fn is_ordered(&self, clock: &Clock) -> bool {
        self.unordered(clock).next().is_none()
    }

    /// Shows `found` each that races with a new access.
    pub(super) fn check(
        &mut self,
        shadow: &mut Shadow,
        (addresses, new, clock): (&Range<u64>, &Record, &Clock),
        mut found: impl FnMut(&Record, Range<u64>, Cause),
    ) {
        let mut comparisons = self.comparisons;
        for (old, rows) in self.unordered(clock) {
            if let Some((both, cause)) =
                rows.overlap(addresses).and_then(|it| Some((it, old.race(new, clock)?)))
            {
                found(old, both, cause);
            }
            comparisons += 1;
        }
        self.comparisons = comparisons;
        if comparisons > COMPARISONS_PER_ROW * self.rows {
            self.lists
                .drain()
                .flat_map(|(_, list)| list)
                .for_each(|(it, rows)| shadow.keep(rows, &it));
            (self.rows, self.comparisons) = (0, 0);
        }
    }

    /// Leaves at most `len` of the accesses of `rank`. Those that `is_known` to all can race with
    /// nothing any more, and the shadow takes the others.
    pub(super) fn shorten(
        &mut self,
        shadow: &mut Shadow,
        (rank, len): (Rank, usize),
        is_known: impl Fn(Moment) -> bool,
    ) {
        let list = self.lists.entry(rank).or_default();
        let known = list.partition_point(|(record, _)| is_known(record.activity.start));
        let end = known.max(list.len().saturating_sub(len));
        for (index, (record, rows)) in list.drain(..end).enumerate() {
            self.rows -= rows.count;
            if index >= known {
                shadow.keep(rows, &record);
            }
        }
        self.comparisons = 0;
    }

    /// Forgets the accesses that touch these addresses.
    pub(super) fn clear(&mut self, addresses: &Range<u64>) {
        self.lists
            .values_mut()
            .for_each(|it| it.retain(|(_, rows)| rows.overlap(addresses).is_none()));
        self.rows = self.lists.values().flatten().map(|(_, rows)| rows.count).sum();
    }
}
