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
const COMPARISONS_PER_ROW: u64 = 128;

#[derive(Debug)]
struct Entry {
    /// Those of `rows`. Most comparisons need no more.
    bounds: Range<u64>,
    rows: Rows,
    record: Record,
}

#[derive(Debug, Default)]
pub(super) struct Recent {
    /// The reads and then the writes of each rank, the oldest first.
    lists: FxHashMap<Rank, [VecDeque<Entry>; 2]>,
    /// How many rows they have, and how many comparisons have been made since the shadow took any.
    rows: u64,
    comparisons: u64,
}

impl Recent {
    /// Adds an access, and gives the number of those that its rank has here.
    pub(super) fn push(&mut self, record: Record, rows: Rows) -> usize {
        let lists = self.lists.entry(record.activity.start.rank).or_default();
        let list = &mut lists[usize::from(record.class.kind.writes())];
        list.push_back(Entry { bounds: rows.bounds(), rows, record });
        self.rows += rows.count;
        lists[0].len() + lists[1].len()
    }

    /// Shows `found` each that races with a new access.
    pub(super) fn check(
        &mut self,
        shadow: &mut Shadow,
        (addresses, new, clock): (&Range<u64>, &Record, &Clock),
        mut found: impl FnMut(&Record, Range<u64>, Cause),
    ) {
        let others = self.lists.iter().filter(|(rank, _)| **rank != new.activity.start.rank);
        for list in others.flat_map(|(_, lists)| &lists[usize::from(!new.class.kind.writes())..]) {
            let is_over = |it: &Entry| clock.has_seen(it.record.activity.start);
            if list.back().is_none_or(is_over) {
                continue;
            }
            let unordered = list.range(list.partition_point(is_over)..).rev();
            self.comparisons += unordered.len() as u64;
            unordered.for_each(|Entry { bounds, rows, record: old }| {
                if bounds.start < addresses.end
                    && addresses.start < bounds.end
                    && let Some((both, cause)) = rows.overlap(addresses).zip(old.race(new, clock))
                {
                    found(old, both, cause);
                }
            });
        }
        if self.comparisons > COMPARISONS_PER_ROW * self.rows {
            let entries = self.lists.drain().flat_map(|(_, lists)| lists).flatten();
            entries.for_each(|it| shadow.keep(it.rows, &it.record));
            (self.rows, self.comparisons) = (0, 0);
        }
    }

    /// Whether `check` finds nothing. If that moves accesses to the shadow, it has looked at them.
    pub(super) fn is_quiet(
        &mut self,
        shadow: &mut Shadow,
        access: (&Range<u64>, &Record, &Clock),
    ) -> bool {
        let mut is_quiet = true;
        self.check(shadow, access, |_, _, _| is_quiet = false);
        is_quiet
    }

    /// Leaves at most `len` reads and `len` writes of `rank`. Those that `is_known` to all can race with
    /// nothing any more, and the shadow takes the others.
    pub(super) fn shorten(
        &mut self,
        shadow: &mut Shadow,
        (rank, len): (Rank, usize),
        is_known: impl Fn(Moment) -> bool,
    ) {
        for list in self.lists.entry(rank).or_default() {
            let known = list.partition_point(|it| is_known(it.record.activity.start));
            let end = known.max(list.len().saturating_sub(len));
            for (index, Entry { rows, record, .. }) in list.drain(..end).enumerate() {
                self.rows -= rows.count;
                if index >= known {
                    shadow.keep(rows, &record);
                }
                self.comparisons = 0;
            }
        }
    }

    /// Forgets the accesses that touch these addresses.
    pub(super) fn clear(&mut self, addresses: &Range<u64>) {
        let lists = self.lists.values_mut().flatten();
        lists.for_each(|list| list.retain(|it| it.rows.overlap(addresses).is_none()));
        self.rows = self.lists.values().flatten().flatten().map(|it| it.rows.count).sum();
    }
}
