//! Visiting some of a layout's bytes in one call, in tight loops. A [`Cursor`](super::Cursor) can
//! stop after any run, which costs ten times as much for each short block.

use core::ops::Range;

use super::cursor::step;
use super::list::Field;
use super::regular::Leaf;
use super::{Block, Body, Layout, Level};
use crate::FAST_PATHS;

/// Items of at most this many bytes are visited in batches, a field of all of them at a time.
const SMALL_ITEM: u64 = 256;
/// The items of such a batch, which stay in the first-level cache from one field to the next.
const BATCH: usize = 48;

/// Where some bytes lie: their offset in the layout, and their index among the visited bytes.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) offset: i64,
    pub(super) index: usize,
}

impl Place {
    #[inline(always)]
    fn after(self, offset: i64, bytes: u64) -> Self {
        Self {
            offset: self.offset.wrapping_add(offset),
            index: self.index.wrapping_add(bytes as usize),
        }
    }
}

/// `count` repetitions, each `stride` further in the layout and `pitch` further among the bytes.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) count: usize,
    pub(super) stride: i64,
    pub(super) pitch: usize,
}

/// Is shown blocks, none of them empty. Its `None` ends the walk.
pub(super) trait Visitor {
    /// Whether it needs the blocks in the layout's order. Blocks that share a byte always keep theirs.
    const IN_ORDER: bool;

    fn block(&mut self, place: Place, len: usize) -> Option<()>;

    fn rows(&mut self, first: Place, len: usize, rows: Rows) -> Option<()>;
}

impl Layout<'_> {
    /// Whether to walk it. A walk takes stack for each level, so a cursor serves the deepest layouts.
    #[inline]
    pub(super) const fn is_walked(&self) -> bool {
        FAST_PATHS && self.depth() <= 6
    }

    /// Shows `visitor` the bytes at `positions`, which the layout has.
    #[inline]
    pub(super) fn walk(&self, positions: Range<u64>, visitor: &mut impl Visitor) -> Option<()> {
        if positions.is_empty() {
            return Some(());
        }
        Walk { visitor, batch: None }.layout(self, Place { offset: 0, index: 0 }, positions)
    }
}

/// Each method visits the bytes at `part`, which is not empty, of something whose origin is at
/// `place.offset`. The first of them has `place.index`.
struct Walk<'v, V> {
    visitor: &'v mut V,
    /// The items that are being visited side by side.
    batch: Option<Rows>,
}

impl<V: Visitor> Walk<'_, V> {
    #[inline(always)]
    fn block(&mut self, place: Place, len: u64) -> Option<()> {
        match self.batch {
            Some(batch) if !V::IN_ORDER => self.visitor.rows(place, len as usize, batch),
            _ => self.visitor.block(place, len as usize),
        }
    }

    fn layout(&mut self, layout: &Layout<'_>, place: Place, part: Range<u64>) -> Option<()> {
        let place = place.after(layout.offset, 0);
        match layout.body {
            Body::Blocks { blocks, unit, child } => {
                let entries = |range: Range<usize>| {
                    blocks[range].iter().map(move |block| block.entry(unit, child))
                };
                let mut first = layout.body.find(part.start);
                // The entries between the first and the last need no cutting.
                let last = if part.end == layout.size() {
                    blocks.len()
                } else {
                    layout.body.find(part.end)
                };
                if child.is_dense() && self.batch.is_none() && first < last {
                    self.list(entries(first..first + 1), place, part.clone())?;
                    let origin = Place {
                        offset: place.offset.wrapping_add(child.offset),
                        index: place.index.wrapping_sub(part.start as usize),
                    };
                    plain_blocks(
                        self.visitor,
                        &blocks[first + 1..last],
                        (unit, child.size()),
                        origin,
                    )?;
                    first = last;
                }
                self.list(entries(first..blocks.len()), place, part)
            }
            Body::Fields(fields) => {
                self.list(fields[layout.body.find(part.start)..].iter().copied(), place, part)
            }
            ref body => {
                let (levels, leaf) = body.loops()?;
                self.loops(levels, leaf, layout.size(), place, part)
            }
        }
    }

    /// Those bytes of `part` that `entries` hold.
    #[inline(always)]
    fn list<'a>(
        &mut self,
        entries: impl Iterator<Item = Field<'a>>,
        place: Place,
        part: Range<u64>,
    ) -> Option<()> {
        for entry in entries {
            let (own, child) = (entry.positions(), entry.child);
            let (start, end) = (own.start.max(part.start), own.end.min(part.end));
            if start < end {
                let (place, skip) =
                    (place.after(entry.offset(), start - part.start), start - own.start);
                if child.is_dense() {
                    self.block(place.after(step(child.offset, skip, 1), 0), end - start)?;
                } else {
                    let copies = [Level::new(entry.count(), child.extent())];
                    let (size, part) = (own.end - own.start, skip..end - own.start);
                    self.loops(&copies, Leaf::Child(child), size, place, part)?;
                }
            }
            if own.end >= part.end {
                break;
            }
        }
        Some(())
    }

    /// `levels` around `leaf`, which have `size` bytes.
    fn loops(
        &mut self,
        levels: &[Level],
        leaf: Leaf<'_>,
        size: u64,
        mut place: Place,
        part: Range<u64>,
    ) -> Option<()> {
        let Some((&Level { count, stride }, inner)) = levels.split_last() else {
            return match leaf {
                Leaf::Bytes(_) => {
                    self.block(place.after(part.start as i64, 0), part.end - part.start)
                }
                Leaf::Child(child) => self.layout(child, place, part),
            };
        };
        let item = inner.iter().fold(leaf.size(), |size, level| size * level.count);
        // Only a part needs a division.
        let (mut first, skip) =
            if part.start == 0 { (0, 0) } else { (part.start / item, part.start % item) };
        let (last, tail) =
            if part.end == size { (count, 0) } else { (part.end / item, part.end % item) };
        place.offset = step(place.offset, first, stride);
        if skip != 0 {
            let end = if first == last { tail } else { item };
            self.loops(inner, leaf, item, place, skip..end)?;
            if first == last {
                return Some(());
            }
            (place, first) = (place.after(stride, item - skip), first + 1);
        }
        let whole = Rows { count: (last - first) as usize, stride, pitch: item as usize };
        if whole.count != 0 {
            self.items(inner, leaf, place, whole)?;
        }
        if tail != 0 {
            self.loops(inner, leaf, item, whole.nth(place, whole.count), 0..tail)?;
        }
        Some(())
    }

    /// Whole items, each of which is `levels` around `leaf`.
    #[inline(always)]
    fn items(&mut self, levels: &[Level], leaf: Leaf<'_>, place: Place, items: Rows) -> Option<()> {
        let (size, mut each) = (items.pitch as u64, (0..items.count).map(|i| items.nth(place, i)));
        match (levels, leaf, self.batch) {
            ([], Leaf::Bytes(_), None) => self.visitor.rows(place, items.pitch, items),
            (&[Level { count, stride }], Leaf::Bytes(block), None) => {
                let rows = Rows { count: count as usize, stride, pitch: block as usize };
                each.try_for_each(|place| self.visitor.rows(place, block as usize, rows))
            }
            // Items that are this far apart share no byte.
            ([], Leaf::Child(child), None)
                if !V::IN_ORDER
                    && size <= SMALL_ITEM
                    && items.count > 3
                    && items.stride.unsigned_abs() >= child.true_extent() =>
            {
                for first in (0..items.count).step_by(BATCH) {
                    let count = (items.count - first).min(BATCH);
                    let mut walk =
                        Walk { visitor: self.visitor, batch: Some(Rows { count, ..items }) };
                    walk.layout(child, items.nth(place, first), 0..size)?;
                }
                Some(())
            }
            ([], Leaf::Child(child), _) => {
                each.try_for_each(|place| self.layout(child, place, 0..size))
            }
            _ => each.try_for_each(|place| self.loops(levels, leaf, size, place, 0..size)),
        }
    }
}

/// Whole entries of a list of contiguous items of `size` bytes. `origin` is the place of the list's
/// first byte, as if that were visited too.
#[inline(never)]
fn plain_blocks(
    visitor: &mut impl Visitor,
    blocks: &[Block],
    (unit, size): (i64, u64),
    origin: Place,
) -> Option<()> {
    // The count of a block that is one word. Those are the commonest, and get a loop of their own.
    let word = if 8u64.is_multiple_of(size) { 8 / size } else { u64::MAX };
    let (mut blocks, place) = (blocks.iter(), |block: &Block, len: u64| {
        origin.after(block.displacement.wrapping_mul(unit), block.end - len)
    });
    while let Some(mut block) = blocks.next() {
        while block.count == word {
            visitor.block(place(block, 8), 8)?;
            let Some(next) = blocks.next() else { return Some(()) };
            block = next;
        }
        if let len @ 1.. = block.count * size {
            visitor.block(place(block, len), len as usize)?;
        }
    }
    Some(())
}

impl Rows {
    /// Where repetition `index` lies, if the first is at `first`.
    #[inline(always)]
    pub(super) fn nth(self, first: Place, index: usize) -> Place {
        first.after(step(0, index as u64, self.stride), (index * self.pitch) as u64)
    }
}
