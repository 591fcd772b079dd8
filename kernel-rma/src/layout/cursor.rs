//! Walking a layout as strided runs.

use heapless::Vec;

use super::regular::Leaf;
use super::{Layout, MAX_DEPTH};

/// `count` blocks of `block` bytes: the first at `offset`, and each `stride` after the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// Of the first block, from the layout's origin.
    pub offset: i64,
    /// The length of each block, not zero.
    pub block: u64,
    /// The number of blocks, not zero.
    pub count: u64,
    /// It means nothing if there is one block.
    pub stride: i64,
}

impl Run {
    /// The number of bytes.
    #[inline]
    pub const fn size(&self) -> u64 {
        self.block * self.count
    }
}

/// What is left of one level.
#[derive(Clone, Copy, Debug)]
enum Part<'a> {
    /// `count` copies of a whole layout, an extent apart.
    Copies { layout: &'a Layout<'a>, count: u64 },
    /// `count` steps of one of a layout's loops.
    Steps { layout: &'a Layout<'a>, level: u8, count: u64 },
    /// A list's entries from `index` on.
    Entries { layout: &'a Layout<'a>, index: usize },
}

/// A place in a layout, from which it yields runs in constant amortised time.
///
/// The [`position`](Self::position) alone is enough to resume from, so a transfer that waits
/// keeps those eight bytes, and makes a cursor on the stack for each packet or chunk.
#[derive(Clone, Debug)]
pub struct Cursor<'a> {
    layout: &'a Layout<'a>,
    position: u64,
    /// The blocks of the current run that are not finished. There may be none.
    run: Run,
    /// The bytes done of the run's first block.
    within: u64,
    /// Each unfinished level with the offset of its rest, the outermost first.
    stack: Vec<(Part<'a>, i64), MAX_DEPTH, u8>,
}

impl<'a> Cursor<'a> {
    /// A cursor at `position`, as [`seek`](Self::seek) finds it.
    #[inline]
    pub fn new(layout: &'a Layout<'a>, position: u64) -> Self {
        let mut cursor = Self::unplaced(layout);
        cursor.seek(position);
        cursor
    }

    /// A cursor to be given a [`seek`](Self::seek) where it lies, which saves moving its stack.
    #[inline(always)]
    pub(super) const fn unplaced(layout: &'a Layout<'a>) -> Self {
        let run = Run { offset: 0, block: 0, count: 0, stride: 0 };
        Self { layout, position: 0, run, within: 0, stack: Vec::new() }
    }

    /// Moves to `position`, or to the end if that comes first, with one division or bisection for
    /// each level.
    pub fn seek(&mut self, position: u64) {
        self.position = position.min(self.layout.size());
        (self.run.count, self.within) = (0, 0);
        self.stack.clear();
        if position < self.layout.size() {
            self.descend(Part::Copies { layout: self.layout, count: 1 }, 0, position);
        }
    }

    /// The number of bytes before the cursor.
    #[inline]
    pub const fn position(&self) -> u64 {
        self.position
    }

    /// The next run, cut to at most `budget` bytes. `None` at the end, or for a budget of zero.
    #[inline]
    pub fn next_run(&mut self, budget: u64) -> Option<Run> {
        let mut run = self.peek().filter(|_| budget != 0)?;
        if run.block > budget {
            (run.block, run.count) = (budget, 1);
        } else if run.size() > budget {
            run.count = budget / run.block;
        }
        self.consume(run.block, run.count);
        Some(run)
    }

    /// The longest run that starts at the cursor.
    #[cfg_attr(not(optimize_for_size), inline(always))]
    pub(super) fn peek(&mut self) -> Option<Run> {
        if self.run.count == 0 {
            let (part, offset) = self.stack.pop()?;
            self.descend(part, offset, 0);
        }
        if self.within == 0 {
            return Some(self.run);
        }
        let offset = self.run.offset.wrapping_add_unsigned(self.within);
        Some(Run { offset, block: self.run.block - self.within, count: 1, stride: 0 })
    }

    /// Passes `count` times `block` bytes of the run that `peek` gave: whole blocks of it, or
    /// pieces of its first.
    #[inline]
    pub(super) fn consume(&mut self, block: u64, count: u64) {
        self.position += block * count;
        let mut finished = count;
        if block != self.run.block {
            self.within += block * count;
            if self.within < self.run.block {
                return;
            }
            (self.within, finished) = (0, 1);
        }
        self.run.count -= finished;
        self.run.offset = step(self.run.offset, finished, self.run.stride);
    }

    /// Finds the run that holds byte `skip` of `part`, and stacks what follows it at each level.
    fn descend(&mut self, mut part: Part<'a>, mut offset: i64, mut skip: u64) {
        loop {
            part = match part {
                Part::Copies { layout, count } if layout.is_contiguous() => {
                    let offset = offset.wrapping_add(layout.offset);
                    let (block, count) = if layout.is_dense() {
                        (layout.size() * count, 1)
                    } else {
                        (layout.size(), count)
                    };
                    return self.start(Run { offset, block, count, stride: layout.extent() }, skip);
                }
                Part::Copies { layout, count } => {
                    let index = divide(&mut skip, || layout.size());
                    offset = step(offset, index, layout.extent());
                    if let count @ 1.. = count - index - 1 {
                        self.defer(
                            Part::Copies { layout, count },
                            step(offset, 1, layout.extent()),
                        );
                    }
                    offset = offset.wrapping_add(layout.offset);
                    if let Some((levels @ [.., outer], _)) = layout.body.loops() {
                        Part::Steps { layout, level: levels.len() as u8 - 1, count: outer.count }
                    } else {
                        let index = layout.body.find(skip);
                        skip -= layout.body.entry(index).map_or(0, |entry| entry.positions().start);
                        Part::Entries { layout, index }
                    }
                }
                Part::Steps { layout, level, count } => {
                    let Some((levels, leaf)) = layout.body.loops() else { unreachable!() };
                    let (inner, stride) =
                        (&levels[..level.into()], levels[usize::from(level)].stride);
                    let next = match (inner, leaf) {
                        ([], Leaf::Bytes(block)) => {
                            return self.start(Run { offset, block, count, stride }, skip);
                        }
                        ([], Leaf::Child(layout)) => Part::Copies { layout, count: 1 },
                        ([.., next], _) => {
                            Part::Steps { layout, level: level - 1, count: next.count }
                        }
                    };
                    let size = || inner.iter().fold(leaf.size(), |size, level| size * level.count);
                    let index = divide(&mut skip, size);
                    offset = step(offset, index, stride);
                    if let count @ 1.. = count - index - 1 {
                        self.defer(Part::Steps { layout, level, count }, step(offset, 1, stride));
                    }
                    next
                }
                Part::Entries { layout, index } => {
                    let Some(entry) = layout.body.entry(index) else { unreachable!() };
                    let rest = Part::Entries { layout, index: index + 1 };
                    if entry.positions().is_empty() {
                        rest
                    } else {
                        if entry.positions().end < layout.size() {
                            self.defer(rest, offset);
                        }
                        offset = offset.wrapping_add(entry.offset());
                        Part::Copies { layout: entry.child, count: entry.count() }
                    }
                }
            };
        }
    }

    #[inline]
    fn defer(&mut self, part: Part<'a>, offset: i64) {
        let pushed = self.stack.push((part, offset));
        assert!(pushed.is_ok(), "no layout is deeper than the stack");
    }

    #[inline]
    fn start(&mut self, run: Run, mut skip: u64) {
        let index = divide(&mut skip, || run.block);
        let offset = step(run.offset, index, run.stride);
        (self.run, self.within) = (Run { offset, count: run.count - index, ..run }, skip);
    }
}

#[inline]
pub(super) const fn step(offset: i64, steps: u64, stride: i64) -> i64 {
    offset.wrapping_add((steps as i64).wrapping_mul(stride))
}

/// How many items of `size` bytes lie wholly within `skip`, which keeps the rest. A walk skips
/// nothing, so only a seek divides.
#[inline]
fn divide(skip: &mut u64, size: impl FnOnce() -> u64) -> u64 {
    if *skip == 0 {
        return 0;
    }
    let size = size();
    let index = *skip / size;
    *skip %= size;
    index
}
