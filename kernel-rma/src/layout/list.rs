//! Layouts that are lists: of blocks of one child, or of fields with a child each.
//!
//! A list is borrowed mutably once, to note in each entry where it ends in the sequence of bytes.
//! That is what lets a cursor seek by bisection. What an entry describes is never changed.

use super::measure::Measure;
use super::{Body, Layout, Level};
use crate::{ErrorKind, Result};

/// An entry of an indexed layout, or of a vector of addresses and lengths.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    displacement: i64,
    count: u64,
    end: u64,
}

impl Block {
    /// `count` items at `displacement`. The constructor that takes the list gives their units.
    #[inline]
    pub const fn new(displacement: i64, count: u64) -> Self {
        Self { displacement, count, end: 0 }
    }

    #[inline]
    const fn entry<'a>(&self, unit: i64, child: &'a Layout<'a>) -> Field<'a> {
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

/// One pass over a list, which measures it and sees whether something simpler says the same.
struct Scan<'a> {
    measure: Measure,
    /// The first entry that has bytes, and the offset of the last.
    ends: Option<(Field<'a>, i64)>,
    /// The loop of which the entries are the steps, while they are alike and evenly spaced.
    even: Option<Level>,
    /// Whether the entries are one contiguous block.
    touching: bool,
}

impl<'a> Scan<'a> {
    const fn new() -> Self {
        Self { measure: Measure::EMPTY, ends: None, even: Some(Level::ONCE), touching: true }
    }

    /// Takes in `entry`, and gives the position of its end.
    fn add(&mut self, entry: Field<'a>) -> Result<u64> {
        let Field { block: Block { displacement: offset, count, .. }, child } = entry;
        let mut next =
            child.measure.repeated(Level::new(count, child.extent()))?.shifted(offset)?;
        if next.size != 0 {
            let one_block = child.is_dense() || child.is_contiguous() && count == 1;
            if one_block {
                next.grain = next.size;
            } else {
                next.depth += u8::from(count > 1);
            }
            self.touching &=
                one_block && (self.ends.is_none() || next.true_lower == self.measure.true_upper);
            let first = self.ends.map_or(entry, |(first, last)| {
                let alike = first.count() == count && core::ptr::eq(first.child, child);
                self.even = self.even.zip(offset.checked_sub(last)).and_then(|(even, stride)| {
                    let fits = alike && (even.count == 1 || even.stride == stride);
                    fits.then_some(Level::new(even.count + 1, stride))
                });
                first
            });
            self.ends = Some((first, offset));
        }
        self.measure = self.measure.joined(next)?;
        Ok(self.measure.size)
    }

    fn finish(self, list: Body<'a>) -> Result<Layout<'a>> {
        let measure = self.measure;
        match (self.ends, self.even) {
            _ if self.touching => Layout::from_loops(measure, || {
                Some((measure.true_lower, Body::bytes(measure.size)))
            }),
            (Some((first, _)), Some(even)) => Layout::from_loops(measure, || {
                let copies = Level::new(first.count(), first.child.extent());
                let (offset, body) = first.child.inside(&[copies, even])?;
                Some((offset.wrapping_add(first.offset()), body))
            }),
            _ => {
                let measure = measure.shaped(measure.grain, usize::from(measure.depth) + 1)?;
                Ok(Layout { measure, offset: 0, body: list })
            }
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
        let mut scan = Scan::new();
        for block in &mut *blocks {
            block.displacement.checked_mul(unit).ok_or(ErrorKind::Overflow)?;
            block.end = scan.add(block.entry(unit, self))?;
        }
        scan.finish(Body::Blocks { blocks, unit, child: self })
    }

    /// Fields of different layouts, as `MPI_Type_create_struct`. Unless a field was resized, the
    /// extent is padded to the strictest alignment among the elements.
    pub fn structure(fields: &'a mut [Field<'a>]) -> Result<Self> {
        let mut scan = Scan::new();
        for field in &mut *fields {
            field.block.end = scan.add(*field)?;
        }
        scan.measure = scan.measure.padded()?;
        scan.finish(Body::Fields(fields))
    }
}
