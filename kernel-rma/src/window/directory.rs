//! The ranges that are attached to this node's dynamic windows, each a region of its own.

use super::inquiry::Extent;
use crate::{Arena, ErrorKind, Region, Result};

pub(super) struct Range {
    pub(super) window: u16,
    pub(super) base: u64,
    pub(super) region: Region<u8>,
}

impl Range {
    fn end(&self) -> u64 {
        self.base + self.region.len() as u64
    }

    /// An empty range comes before another at its address.
    fn order(&self) -> (u16, u64, u64) {
        (self.window, self.base, self.end())
    }
}

/// Sorted. It is as long as the region table, so it is never the one that is full.
pub(super) struct Directory {
    ranges: &'static mut [Option<Range>],
    len: usize,
}

impl Directory {
    pub(super) fn new(regions: usize, arena: &mut Arena) -> Result<Self> {
        Ok(Self { ranges: arena.slice(regions, |_| None)?, len: 0 })
    }

    /// How many ranges come no later than `order`.
    fn up_to(&self, order: (u16, u64, u64)) -> usize {
        self.ranges[..self.len].partition_point(|r| r.as_ref().is_some_and(|r| r.order() <= order))
    }

    /// The last of a window's ranges that has any bytes and starts at or below `address`.
    fn below(&self, window: u16, address: u64) -> Option<&Range> {
        let earlier = self.ranges[..self.up_to((window, address, u64::MAX))].iter().rev().flatten();
        earlier.take_while(|range| range.window == window).find(|range| !range.region.is_empty())
    }

    /// The range that holds `address`.
    pub(super) fn find(&self, window: u16, address: u64) -> Result<Extent, ErrorKind> {
        let range = self.below(window, address).filter(|range| address < range.end());
        let Range { base, region, .. } = range.ok_or(ErrorKind::OutOfRange)?;
        Ok(Extent { key: region.key(), base: *base, len: region.len() as u64, unit: 1 })
    }

    pub(super) fn overlaps(&self, window: u16, base: u64, len: u64) -> bool {
        len > 0 && self.below(window, base + len - 1).is_some_and(|range| range.end() > base)
    }

    pub(super) fn insert(&mut self, range: Range) {
        let index = self.up_to(range.order());
        self.ranges[self.len] = Some(range);
        self.ranges[index..=self.len].rotate_right(1);
        self.len += 1;
    }

    /// Takes out the range that starts at `base`, or with `None` any of the window's.
    pub(super) fn remove(&mut self, window: u16, base: Option<u64>) -> Option<Range> {
        let index = self.up_to((window, base.unwrap_or(u64::MAX), u64::MAX)).checked_sub(1)?;
        let wanted =
            |range: &mut Range| range.window == window && base.is_none_or(|b| b == range.base);
        let range = self.ranges[index].take_if(wanted)?;
        self.ranges[index..self.len].rotate_left(1);
        self.len -= 1;
        Some(range)
    }
}
