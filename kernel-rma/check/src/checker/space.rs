//! One rank's memory: its regions, its views of peers' memory, and the signals that lie in it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use super::clock::{Clock, Signal};
use super::race::Cause;
use super::recent::Recent;
use super::shadow::{Record, Shadow};
use crate::event::{Bytes, Extent, Key, Rank, Rows, Site};

/// A write of more bytes than this is data, and signals nothing.
pub(super) const LONGEST_SIGNAL: u64 = 64;

#[derive(Debug)]
pub(super) struct Region {
    pub(super) extent: Extent,
    pub(super) site: Rc<Site>,
    /// Its locks and the like, by their numbers.
    pub(super) objects: FxHashMap<u64, Signal>,
    /// The ranks that map it, with their addresses for it.
    pub(super) viewers: FxHashMap<(Rank, u64), u64>,
}

/// The signal of the word that starts at some address.
#[derive(Debug, Default)]
pub(super) struct Word {
    pub(super) len: u64,
    /// Whether it has been written as a flag, so that any read takes its signal.
    pub(super) is_flag: bool,
    pub(super) signal: Signal,
}

#[derive(Debug, Default)]
pub(super) struct Space {
    pub(super) regions: FxHashMap<Key, Region>,
    /// Addresses that lead to a peer's memory: that peer, and what to add to get its own address.
    pub(super) views: RangeMap<u64, (Rank, u64)>,
    pub(super) shadow: Shadow,
    pub(super) recent: Recent,
    pub(super) words: BTreeMap<u64, Word>,
}

impl Space {
    /// The blocks of `bytes`, as addresses. `None` if the runtime will refuse them.
    pub(super) fn blocks(&self, bytes: &Bytes) -> Option<impl Iterator<Item = Range<u64>>> {
        let everything = Extent { address: 0, len: u64::MAX };
        let region =
            bytes.key.map_or(Some(everything), |key| Some(self.regions.get(&key)?.extent))?;
        if bytes.bounds()?.end > region.len {
            return None;
        }
        let origin = region.address.wrapping_add(bytes.origin);
        let blocks = bytes.runs.iter().filter(|run| run.block > 0).flat_map(move |run| {
            (0..if run.stride == 0 { 1 } else { run.count as i64 }).map(move |index| {
                let start = origin.wrapping_add_signed(run.offset + index * run.stride);
                start..start + run.block
            })
        });
        Some(blocks)
    }

    /// Whether any of these addresses leads to a peer's memory.
    pub(super) fn has_view_in(&self, addresses: &Range<u64>) -> bool {
        !self.views.is_empty() && self.views.overlaps(addresses)
    }

    /// The words that have a signal and share a byte with `addresses`.
    pub(super) fn words_in(&mut self, addresses: Range<u64>) -> impl Iterator<Item = &mut Word> {
        let near =
            self.words.range_mut(addresses.start.saturating_sub(LONGEST_SIGNAL)..addresses.end);
        near.filter(move |(start, word)| *start + word.len > addresses.start).map(|(_, word)| word)
    }

    /// Shows `found` each earlier access that races with a new one, by a rank with this clock.
    pub(super) fn check(
        &mut self,
        addresses: &Range<u64>,
        (new, clock): (&Record, &Clock),
        mut found: impl FnMut(&Record, Range<u64>, Cause),
    ) {
        self.shadow.check(addresses, new, clock, &mut found);
        self.recent.check(&mut self.shadow, (addresses, new, clock), found);
    }

    /// Whether a load or store in these rows surely neither races nor takes a signal.
    pub(super) fn is_quiet(&mut self, rows: Rows, new: &Record, clock: &Clock) -> bool {
        let (bounds, most) = (rows.bounds(), rows.count as usize);
        let is_read = !new.class.kind.writes();
        let has_flag = is_read
            && !self.words.is_empty()
            && self.words_in(bounds.clone()).enumerate().any(|(i, it)| it.is_flag || i > most);
        !has_flag
            && self.recent.is_quiet(&mut self.shadow, (&bounds, new, clock))
            && self.shadow.is_quiet(&bounds, most, new, clock)
    }

    /// Forgets a region and all that has happened in it, since nothing uses a closed one.
    pub(super) fn close(&mut self, key: Key) -> Option<Region> {
        let region = self.regions.remove(&key)?;
        if region.extent.len > 0 {
            self.shadow.clear(region.extent.range());
            self.recent.clear(&region.extent.range());
            self.words.extract_if(region.extent.range(), |_, _| true).for_each(drop);
        }
        Some(region)
    }

    /// The start of the smallest region that holds `address`, and the call that opened it.
    pub(super) fn region_at(&self, address: u64) -> Option<(u64, Rc<Site>)> {
        let holders = self.regions.values().filter(|it| it.extent.range().contains(&address));
        holders.min_by_key(|it| it.extent.len).map(|it| (it.extent.address, it.site.clone()))
    }
}
