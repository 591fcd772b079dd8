//! For each byte of a rank, the accesses that a later one could still race with.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use rangemap::RangeMap;

use super::clock::{Activity, Clock};
use super::race::{Cause, Class, Party, Role};
use crate::event::{Completion, Kind, Queue, Rows};

/// A byte keeps so many unfinished accesses of one class from one rank: the oldest and the latest.
const ALIKE: usize = 4;

/// One access.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub(super) activity: Rc<Activity>,
    pub(super) role: Role,
    pub(super) class: Class,
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.activity, &other.activity)
            && (self.role, self.class) == (other.role, other.class)
    }
}

impl Record {
    pub(super) fn party(&self) -> Party {
        let (rank, site) = (self.activity.start.rank, self.activity.site.clone());
        Party { rank, site, role: self.role, kind: self.class.kind }
    }

    fn is_over(&self, clock: &Clock) -> bool {
        let end = if self.role == Role::Target { Completion::Remote } else { Completion::Local };
        self.activity.is_over(end, clock)
    }

    /// Why this races with a new access to the same bytes, by a rank with this clock.
    pub(super) fn race(&self, new: &Self, clock: &Clock) -> Option<Cause> {
        let cause = self.class.conflict(new.class, self.has_origin_of(new))?;
        let is_queued = matches!(self.activity.queue, Some(Queue::Collectives(_)))
            && self.activity.queue == new.activity.queue
            && self.has_origin_of(new);
        if is_queued || self.is_over(clock) || Rc::ptr_eq(&self.activity, &new.activity) {
            return None;
        }
        let has_begun = cause == Cause::Unordered && clock.has_seen(self.activity.start);
        Some(if has_begun { Cause::Incomplete } else { cause })
    }

    fn has_origin_of(&self, other: &Self) -> bool {
        self.activity.start.rank == other.activity.start.rank
    }
}

#[derive(Debug, Default)]
pub(super) struct Shadow(RangeMap<u64, RefCell<Vec<Record>>>);

impl Shadow {
    /// Shows `found` each access that races with a new one, by a rank with this clock.
    pub(super) fn check(
        &self,
        addresses: &Range<u64>,
        new: &Record,
        clock: &Clock,
        mut found: impl FnMut(&Record, Range<u64>, Cause),
    ) {
        for (range, records) in self.0.overlapping(addresses) {
            for (old, cause) in
                records.borrow().iter().filter_map(|old| Some((old, old.race(new, clock)?)))
            {
                found(old, range.start.max(addresses.start)..range.end.min(addresses.end), cause);
            }
        }
    }

    /// Whether `check` would find nothing. It looks at no more than about `most` ranges.
    pub(super) fn is_quiet(
        &self,
        addresses: &Range<u64>,
        most: usize,
        new: &Record,
        clock: &Clock,
    ) -> bool {
        let mut ranges = self.0.overlapping(addresses).enumerate();
        ranges.all(|(i, (_, records))| {
            i <= most && records.borrow().iter().all(|it| it.race(new, clock).is_none())
        })
    }

    /// Adds loads or stores that were checked earlier.
    pub(super) fn keep(&mut self, rows: Rows, record: &Record) {
        let clock = Clock::at(record.activity.start);
        rows.iter().for_each(|row| self.add(row, record, &clock));
    }

    /// Adds an access by a rank with this clock.
    pub(super) fn add(&mut self, addresses: Range<u64>, new: &Record, clock: &Clock) {
        let mut kept = Vec::new();
        for (range, records) in self.0.overlapping(&addresses) {
            // Most operations are repeated on the same bytes.
            if *range == addresses {
                return supersede(&mut records.borrow_mut(), new, clock);
            }
            let both = range.start.max(addresses.start)..range.end.min(addresses.end);
            let mut records = records.clone();
            supersede(records.get_mut(), new, clock);
            if records.get_mut().len() > 1 {
                kept.push((both, records));
            }
        }
        if !kept.first().is_some_and(|(both, _)| *both == addresses) {
            self.0.insert(addresses, vec![new.clone()].into());
        }
        self.0.extend(kept);
    }

    pub(super) fn clear(&mut self, addresses: Range<u64>) {
        self.0.remove(addresses);
    }
}

/// Adds an access by a rank with this clock to the records of some bytes, and drops those that no
/// longer matter.
fn supersede(records: &mut Vec<Record>, new: &Record, clock: &Clock) {
    // Whatever would race with an access that is over would then race with the new one.
    let is_covered = |old: &Record| new.class.kind == Kind::Write || new.class == old.class;
    records.retain(|old| old != new && !(is_covered(old) && old.is_over(clock)));
    let alike = |old: &Record| old.class == new.class && old.has_origin_of(new);
    if let Some(index) = (0..records.len()).filter(|&i| alike(&records[i])).nth(ALIKE - 1) {
        records.remove(index);
    }
    records.push(new.clone());
}
