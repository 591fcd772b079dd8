//! Following a node's region table. Nothing of it is kept from one packet to the next.

use std::ops::Range;
use std::sync::atomic::{Ordering, fence};

use kernel_rma_hal::Refusal;
use kernel_rma_hal::torus::format::{Access, Extent, Le32, RegionEntry};

use super::ram::{BadAddress, Ram};

/// The bytes of one region that a whole put or get covers.
#[derive(Clone, Copy)]
pub(super) struct RegionRange {
    pub(super) key: u64,
    pub(super) offset: u64,
    pub(super) len: u64,
    /// Whether its descriptor says that the CPUs have looked after their caches.
    pub(super) is_prepared: bool,
}

pub(super) enum Denial {
    Refused(Refusal),
    /// The table itself is wrong.
    Broken,
}

impl From<BadAddress> for Denial {
    fn from(_: BadAddress) -> Self {
        Self::Broken
    }
}

#[derive(Clone, Copy)]
pub(super) struct Table {
    pub(super) ram: Ram,
    /// All its entries lie in `ram`.
    pub(super) address: u64,
    pub(super) slots: u32,
}

impl Table {
    /// The entry that grants `span` with `rights`.
    pub(super) fn check(&self, span: RegionRange, rights: Access) -> Result<RegionEntry, Denial> {
        let slot = span.key & 0xffff;
        if slot >= self.slots.into() {
            return Err(Denial::Refused(Refusal::Key));
        }
        let address = self.address + slot * size_of::<RegionEntry>() as u64;
        let access = Access::from_bits_truncate(self.ram.fetch::<Le32>(address)?.get());
        // Acquire: pairs with the driver's barrier between an entry and its access word.
        fence(Ordering::Acquire);
        let entry: RegionEntry = self.ram.fetch(address)?;
        if !access.contains(Access::OPEN) || entry.key.get() != span.key {
            Err(Denial::Refused(Refusal::Key))
        } else if !access.contains(rights) || access.contains(Access::CACHED) && !span.is_prepared {
            Err(Denial::Refused(Refusal::Rights))
        } else if span.offset.checked_add(span.len).is_none_or(|end| end > entry.len.get()) {
            Err(Denial::Refused(Refusal::Bounds))
        } else {
            Ok(entry)
        }
    }

    /// Reads the bytes from `start` in `span`, if all of the span is granted.
    pub(super) fn read(
        &self,
        span: RegionRange,
        rights: Access,
        start: u64,
        into: &mut [u8],
    ) -> Result<(), Denial> {
        let entry = self.check(span, rights)?;
        Ok(self.pieces(&entry, span.offset + start, into.len(), |address, range| {
            self.ram.read(address, &mut into[range])
        })?)
    }

    /// Writes the bytes from `start` in `span`, if all of the span is granted.
    pub(super) fn write(
        &self,
        span: RegionRange,
        rights: Access,
        start: u64,
        from: &[u8],
    ) -> Result<(), Denial> {
        let entry = self.check(span, rights)?;
        Ok(self.pieces(&entry, span.offset + start, from.len(), |address, range| {
            self.ram.write(address, &from[range])
        })?)
    }

    fn pieces(
        &self,
        entry: &RegionEntry,
        offset: u64,
        len: usize,
        mut each: impl FnMut(u64, Range<usize>) -> Result<(), BadAddress>,
    ) -> Result<(), BadAddress> {
        let mut done = 0;
        while done < len {
            let at = offset + done as u64;
            let (span, address) = self.extent(entry, at)?;
            if !span.contains(&at) {
                return Err(BadAddress);
            }
            let piece = (span.end - at).min((len - done) as u64) as usize;
            each(address.checked_add(at - span.start).ok_or(BadAddress)?, done..done + piece)?;
            done += piece;
        }
        Ok(())
    }

    /// The offsets and address of the last extent that starts at or before `offset`.
    fn extent(&self, entry: &RegionEntry, offset: u64) -> Result<(Range<u64>, u64), BadAddress> {
        let (mut span, mut address) = (0..entry.len.get(), entry.address.get());
        let (mut low, mut high) = (0, u64::from(entry.extents.get()));
        let mut found = high == 0;
        while low < high {
            let middle = low.midpoint(high);
            let place = entry.address.get().saturating_add(middle * size_of::<Extent>() as u64);
            let extent: Extent = self.ram.fetch(place)?;
            if extent.start.get() <= offset {
                (span.start, address) = (extent.start.get(), extent.address.get());
                (low, found) = (middle + 1, true);
            } else {
                (span.end, high) = (extent.start.get(), middle);
            }
        }
        if found { Ok((span, address)) } else { Err(BadAddress) }
    }
}
