//! A list's blocks as a table with entries of one width. That takes more bytes than records do and
//! far fewer instructions, so it is for large packets, which travel through memory or a fast network.
//!
//! ```text
//! count    2 bytes: how many entries there are
//! base     8 bytes: an offset in the region
//! entries  4 bytes for a block's distance from the base, then 2 for its length
//! ```
//!
//! All numbers are little-endian.

use core::ops::Range;

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::Form;
use super::encode::Encoded;
use crate::ErrorKind::{self, Malformed, Misaligned, OutOfRange};
use crate::FAST_PATHS;
use crate::layout::regular::Leaf;
use crate::layout::walk::{Place, Rows, Visitor};
use crate::layout::{Body, Layout};

/// Packets that carry less than this have records. On a torus, the links' bytes are what is scarce.
const LARGE_PACKET: usize = 4096;

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Head {
    count: U16,
    base: U64,
}

#[derive(Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Entry {
    distance: U32,
    len: U16,
}

/// Whether packets of `limit` bytes describe `layout` by tables: it is a list of plain blocks, or copies of one.
#[inline]
pub(super) fn suits(layout: &Layout<'_>, limit: usize) -> bool {
    let mut list = layout;
    while let Some((_, Leaf::Child(child))) = list.body.loops().filter(|_| FAST_PATHS) {
        list = child;
    }
    layout.is_walked()
        && limit >= LARGE_PACKET
        && layout.true_extent() <= u32::MAX.into()
        && matches!(list.body, Body::Blocks { .. } | Body::Fields(_))
        && list.depth() == 1
}

/// Writes a table for as many bytes at `positions` as fit `out`. The layout's first byte in memory is at
/// offset `base` of the region.
pub(super) fn write(
    form: Form,
    (layout, base): (&Layout<'_>, u64),
    positions: Range<u64>,
    out: &mut [u8],
) -> Option<Encoded> {
    let (head, rest) = Head::mut_from_prefix(out).ok()?;
    let room = rest.len().min(u16::MAX.into());
    let most = u64::from(u16::MAX) - u64::from(u16::MAX) % form.element;
    let entries = <[Entry]>::mut_from_prefix(rest).ok()?.0;
    let first = layout.true_lower_bound();
    let mut writer = Writer { form, entries, first, room, count: 0, len: 0 };
    layout.walk(positions.start..positions.end.min(positions.start + most), &mut writer);
    let Writer { count, len, .. } = writer;
    *head = Head { count: U16::new(count as u16), base: base.into() };
    Some(Encoded { header: size_of::<Head>() + count * size_of::<Entry>(), len })
}

struct Writer<'o> {
    form: Form,
    entries: &'o mut [Entry],
    /// The layout's offset that lies at the base.
    first: i64,
    /// The bytes that are left for entries and data.
    room: usize,
    count: usize,
    len: usize,
}

impl Visitor for Writer<'_> {
    const IN_ORDER: bool = true;

    #[inline(always)]
    fn block(&mut self, place: Place, mut len: usize) -> Option<()> {
        self.room = self.room.checked_sub(size_of::<Entry>())?;
        let is_cut = self.form.with_data && len > self.room;
        if is_cut {
            len = Some(self.room - self.room % self.form.element as usize).filter(|&it| it != 0)?;
        }
        let distance = U32::new(place.offset.wrapping_sub(self.first) as u32);
        *self.entries.get_mut(self.count)? = Entry { distance, len: U16::new(len as u16) };
        (self.count, self.len) = (self.count + 1, self.len + len);
        self.room -= if self.form.with_data { len } else { 0 };
        (!is_cut).then_some(())
    }

    fn rows(&mut self, first: Place, len: usize, rows: Rows) -> Option<()> {
        (0..rows.count).try_for_each(|row| self.block(rows.nth(first, row), len))
    }
}

/// A table as its target reads it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Table<'p> {
    base: u64,
    entries: &'p [Entry],
}

impl<'p> Table<'p> {
    /// Reads the table at the start of `bytes`, whose blocks must be `len` bytes of whole elements.
    /// Gives the offsets that they span, padding included, and what follows the table.
    pub(super) fn read(
        form: Form,
        bytes: &'p [u8],
        len: usize,
    ) -> Result<(Self, Range<u64>, &'p [u8]), ErrorKind> {
        let (head, rest) = Head::ref_from_prefix(bytes).or(Err(Malformed))?;
        let (entries, rest) =
            <[Entry]>::ref_from_prefix_with_elems(rest, head.count.into()).or(Err(Malformed))?;
        let (mut start, mut end, mut total, mut bits) = (u64::MAX, 0, 0, 0);
        for entry in entries {
            let (distance, len) = (u64::from(entry.distance.get()), u64::from(entry.len.get()));
            (start, end) = (start.min(distance), end.max(distance + len));
            (total, bits) = (total + len, bits | len);
        }
        let is_whole = |len: u64| len.is_multiple_of(form.element);
        if total != len as u64 {
            return Err(Malformed);
        }
        // One look serves all the lengths if an element's size is a power of two.
        if !(form.element.is_power_of_two() && is_whole(bits)
            || entries.iter().all(|entry| is_whole(entry.len.get().into())))
        {
            return Err(Misaligned);
        }
        let base = head.base.get();
        let end = base.checked_add(end).ok_or(OutOfRange)?;
        Ok((Self { base, entries }, base.saturating_add(start).min(end)..end, rest))
    }

    /// The offset in the region and the length of each block.
    #[inline]
    pub(super) fn blocks(self) -> impl Iterator<Item = (u64, usize)> {
        let offset = move |entry: &Entry| self.base.wrapping_add(entry.distance.get().into());
        self.entries.iter().map(move |entry| (offset(entry), entry.len.into()))
    }
}
