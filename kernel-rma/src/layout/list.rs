//! Layouts that are lists: of blocks of one child, or of fields with a child each.
//!
//! A list is borrowed mutably once, to note in each entry where it ends in the sequence of bytes.
//! That is what lets a cursor seek by bisection. What an entry describes is never changed.

use super::measure::{Measure, gcd, product, sum};
use super::{Body, Layout, Level};
use crate::{ErrorKind, FAST_PATHS, Result};

/// An entry of an indexed layout, or of a vector of addresses and lengths.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    pub(super) displacement: i64,
    pub(super) count: u64,
    /// The position at which it ends.
    pub(super) end: u64,
}

impl Block {
    /// `count` items at `displacement`. The constructor that takes the list gives their units.
    #[inline]
    pub const fn new(displacement: i64, count: u64) -> Self {
        Self { displacement, count, end: 0 }
    }

    #[inline]
    pub(super) const fn entry<'a>(&self, unit: i64, child: &'a Layout<'a>) -> Field<'a> {
        let displacement = self.displacement.wrapping_mul(unit);
        Field { block: Self { displacement, ..*self }, child }
    }
}

/// An entry of a structure.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    block: Block,
    pub(super) child: &'a Layout<'a>,
}

impl<'a> Field<'a> {
    /// `count` copies of `child`, the first at `offset` bytes.
    #[inline]
    pub const fn new(offset: i64, count: u64, child: &'a Layout<'a>) -> Self {
        Self { block: Block::new(offset, count), child }
    }

    #[inline]
    pub(super) const fn offset(&self) -> i64 {
        self.block.displacement
    }

    #[inline]
    pub(super) const fn count(&self) -> u64 {
        self.block.count
    }

    /// Its positions in the list's sequence of bytes.
    #[inline]
    pub(super) const fn positions(&self) -> core::ops::Range<u64> {
        self.block.end - self.block.count * self.child.size()..self.block.end
    }
}

impl<'a> Body<'a> {
    /// Entry `index` of a list.
    #[inline]
    pub(super) fn entry(&self, index: usize) -> Option<Field<'a>> {
        match *self {
            Self::Blocks { blocks, unit, child } => Some(blocks.get(index)?.entry(unit, child)),
            Self::Fields(fields) => fields.get(index).copied(),
            _ => None,
        }
    }

    /// The index of the entry of a list that holds `position`, or of an empty one before it.
    #[inline]
    pub(super) fn find(&self, position: u64) -> usize {
        match *self {
            _ if position == 0 => 0,
            Self::Blocks { blocks, .. } => blocks.partition_point(|block| block.end <= position),
            Self::Fields(fields) => fields.partition_point(|field| field.block.end <= position),
            _ => 0,
        }
    }
}

/// One pass over a list, which sees whether something simpler says the same.
struct Scan<'a> {
    size: u64,
    grain: u64,
    depth: usize,
    /// The first entry that has bytes, and the offset of the last.
    ends: Option<(Field<'a>, i64)>,
    /// The loop of which the entries are the steps, while they are alike and evenly spaced.
    even: Option<Level>,
    /// While the entries are one contiguous block: the offset of its end.
    touching: Option<i64>,
}

impl<'a> Scan<'a> {
    const fn new() -> Self {
        Self { size: 0, grain: 0, depth: 0, ends: None, even: Some(Level::ONCE), touching: Some(0) }
    }

    /// Takes in `entry`, whose child `is_dense` or not, and gives the position of its end.
    #[inline(always)]
    fn add(&mut self, entry: Field<'a>, is_dense: bool) -> Result<u64> {
        let (count, child) = (entry.count(), entry.child);
        let size = count.checked_mul(child.size()).ok_or(ErrorKind::Overflow)?;
        if size == 0 {
            return Ok(self.size);
        }
        self.size = self.size.checked_add(size).ok_or(ErrorKind::Overflow)?;
        let one_block = is_dense || child.is_contiguous() && count == 1;
        self.grain = gcd(self.grain, if one_block { size } else { child.measure.grain });
        if !one_block {
            self.depth = self.depth.max(child.depth() + usize::from(count > 1));
        }
        if self.even.is_some() || self.touching.is_some() {
            self.compare(entry, one_block.then_some(size));
        }
        Ok(self.size)
    }

    /// Sees how `entry` lies to those before it. It has a `block` if it is contiguous.
    #[inline(always)]
    fn compare(&mut self, entry: Field<'a>, block: Option<u64>) {
        let Field { block: Block { displacement: offset, count, .. }, child } = entry;
        let start = offset.wrapping_add(child.true_lower_bound());
        let touches = self.touching.is_some_and(|end| self.ends.is_none() || start == end);
        self.touching = block.filter(|_| touches).map(|size| start.wrapping_add_unsigned(size));
        let first = self.ends.map_or(entry, |(first, last)| {
            self.even = self.even.and_then(|even| {
                let alike = first.count() == count && core::ptr::eq(first.child, child);
                let stride = offset.checked_sub(last)?;
                let fits = alike && (even.count == 1 || even.stride == stride);
                fits.then_some(Level::new(even.count + 1, stride))
            });
            first
        });
        self.ends = Some((first, offset));
    }

    /// `measure` has the size and the bounds of the whole list.
    fn finish(self, mut measure: Measure, list: Body<'a>) -> Result<Layout<'a>> {
        (measure.grain, measure.depth) = (self.grain, self.depth as u8);
        match (self.ends, self.even) {
            _ if self.touching.is_some() => Layout::from_loops(measure, || {
                Some((measure.true_lower, Body::bytes(measure.size)))
            }),
            (Some((first, _)), Some(even)) => Layout::from_loops(measure, || {
                let copies = Level::new(first.count(), first.child.extent());
                let (offset, body) = first.child.inside(&[copies, even])?;
                Some((offset.wrapping_add(first.offset()), body))
            }),
            _ => Ok(Layout {
                measure: measure.shaped(self.grain, self.depth + 1)?,
                offset: 0,
                body: list,
            }),
        }
    }
}

impl<'a> Layout<'a> {
    /// A vector of offsets, or addresses, and lengths: both in bytes.
    ///
    /// # Errors
    /// `Overflow` or `TooDeep`, as with all that follow.
    pub fn spans(blocks: &'a mut [Block]) -> Result<Self> {
        Layout::BYTE.hindexed(blocks)
    }

    /// Blocks of copies at displacements in extents, as `MPI_Type_indexed` and its block form.
    pub fn indexed(&'a self, blocks: &'a mut [Block]) -> Result<Self> {
        self.listed(blocks, self.extent())
    }

    /// Blocks of copies at displacements in bytes, as `MPI_Type_create_hindexed` and its block form.
    pub fn hindexed(&'a self, blocks: &'a mut [Block]) -> Result<Self> {
        self.listed(blocks, 1)
    }

    fn listed(&'a self, blocks: &'a mut [Block], unit: i64) -> Result<Self> {
        // The least and the greatest offset of any copy give the bounds of them all.
        let (mut scan, mut least, mut greatest) = (Scan::new(), i64::MAX, i64::MIN);
        let is_dense = self.is_dense();
        let mut rest = blocks.iter_mut();
        for block in &mut rest {
            let first = block.displacement.checked_mul(unit).ok_or(ErrorKind::Overflow)?;
            if let Some(steps) = block.count.checked_sub(1) {
                let last = sum(first, product(steps, self.extent())?)?;
                (least, greatest) = (least.min(first.min(last)), greatest.max(first.max(last)));
            }
            block.end = scan.add(block.entry(unit, self), is_dense)?;
            if FAST_PATHS && is_dense && scan.even.is_none() && scan.touching.is_none() {
                break;
            }
        }
        // The list is known to be irregular, and each of its entries is one block.
        for block in rest.filter(|_| FAST_PATHS) {
            let first = block.displacement.checked_mul(unit).ok_or(ErrorKind::Overflow)?;
            let size = product(block.count, self.extent())?;
            if size != 0 {
                (least, greatest) =
                    (least.min(first), greatest.max(sum(first, size - self.extent())?));
                scan.size = scan.size.checked_add(size as u64).ok_or(ErrorKind::Overflow)?;
                scan.grain = gcd(scan.grain, size as u64);
            }
            block.end = scan.size;
        }
        let copies = (least <= greatest).then(|| self.measure.spread(scan.size, least, greatest));
        let measure = Measure::EMPTY.joined(copies.unwrap_or(Ok(Measure::EMPTY))?)?;
        scan.finish(measure, Body::Blocks { blocks, unit, child: self })
    }

    /// Fields of different layouts, as `MPI_Type_create_struct`. Unless a field was resized, the
    /// extent is padded to the strictest alignment among the elements.
    pub fn structure(fields: &'a mut [Field<'a>]) -> Result<Self> {
        let (mut scan, mut measure) = (Scan::new(), Measure::EMPTY);
        for field in &mut *fields {
            let copies =
                field.child.measure.repeated(Level::new(field.count(), field.child.extent()))?;
            measure = measure.joined(copies.shifted(field.offset())?)?;
            field.block.end = scan.add(*field, field.child.is_dense())?;
        }
        scan.finish(measure.padded()?, Body::Fields(fields))
    }
}
