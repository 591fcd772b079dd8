//! Layouts that are nested loops, and the merging of those loops.

use super::measure::{Measure, product, sum};
use super::{Body, Layout, MAX_STRIDED_LEVELS};
use crate::{ErrorKind, Result};

/// One loop: `count` copies, each `stride` bytes after the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    pub(super) count: u64,
    pub(super) stride: i64,
}

impl Level {
    pub(super) const ONCE: Self = Self::new(1, 0);

    /// `count` copies, `stride` bytes apart.
    #[inline]
    pub const fn new(count: u64, stride: i64) -> Self {
        Self { count, stride }
    }
}

/// One dimension of a [`subarray`](Layout::subarray).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    len: u64,
    start: u64,
    count: u64,
}

impl Axis {
    /// Of `len` indices, the `count` that begin at `start`.
    pub const fn new(len: u64, start: u64, count: u64) -> Self {
        Self { len, start, count }
    }
}

/// What the innermost loop repeats.
#[derive(Clone, Copy)]
pub(super) enum Leaf<'a> {
    Bytes(u64),
    /// Never a contiguous one.
    Child(&'a Layout<'a>),
}

impl Leaf<'_> {
    #[inline]
    pub(super) const fn size(self) -> u64 {
        match self {
            Self::Bytes(block) => block,
            Self::Child(child) => child.size(),
        }
    }
}

/// Loops around a leaf, merged as they are added from the inside out.
struct Nest<'a, 's> {
    leaf: Leaf<'a>,
    levels: &'s mut [Level],
    len: usize,
}

impl<'a> Nest<'a, '_> {
    /// Adds `levels`, whose total size is known to fit. Gives `None` when out of room.
    #[inline]
    fn wrap(mut self, levels: impl IntoIterator<Item = Level>) -> Option<Self> {
        for level in levels {
            match (&mut self.leaf, self.levels[..self.len].last_mut()) {
                _ if level.count == 1 => {}
                (Leaf::Bytes(block), None) if level.stride == *block as i64 => {
                    *block *= level.count
                }
                (_, Some(inner)) if product(inner.count, inner.stride) == Ok(level.stride) => {
                    inner.count *= level.count;
                }
                _ => {
                    *self.levels.get_mut(self.len)? = level;
                    self.len += 1;
                }
            }
        }
        Some(self)
    }
}

impl<'a> Leaf<'a> {
    /// The body of `levels` around this leaf, if they merge into two.
    #[inline]
    fn inline(self, levels: impl IntoIterator<Item = Level>) -> Option<Body<'a>> {
        let mut pair = [Level::ONCE; 2];
        Some(match (Nest { leaf: self, levels: &mut pair, len: 0 }).wrap(levels)?.leaf {
            Self::Bytes(block) => Body::Grid { levels: pair, block },
            Self::Child(child) => Body::Vector { levels: pair, child },
        })
    }
}

impl<'a> Body<'a> {
    /// The loops and what they repeat, unless this is a list.
    #[inline]
    pub(super) fn loops(&self) -> Option<(&[Level], Leaf<'a>)> {
        fn used(pair: &[Level; 2]) -> &[Level] {
            &pair[..usize::from(pair[0].count > 1) + usize::from(pair[1].count > 1)]
        }

        match self {
            Self::Grid { levels, block } => Some((used(levels), Leaf::Bytes(*block))),
            Self::Vector { levels, child } => Some((used(levels), Leaf::Child(child))),
            Self::Strided { levels, block } => Some((levels, Leaf::Bytes(*block))),
            Self::Array { levels, child } => Some((levels, Leaf::Child(child))),
            Self::Blocks { .. } | Self::Fields(_) => None,
        }
    }
}

impl Measure {
    #[inline]
    fn looped(self, levels: &[Level]) -> Result<Self, ErrorKind> {
        if levels.iter().any(|level| level.count == 0) {
            return Ok(Self::EMPTY);
        }
        levels.iter().try_fold(self, |measure, level| measure.repeated(*level))
    }
}

impl Layout<'static> {
    /// Blocks of `block` bytes in two loops, the inner one first. For a single loop, give the
    /// other a count of 1.
    ///
    /// # Errors
    /// `Overflow`.
    #[inline]
    pub fn grid(block: u64, levels: [Level; 2]) -> Result<Self> {
        Self::contiguous(block)?.gridded(levels)
    }

    /// `rows` by `columns` elements of a row-major matrix whose rows have `row_len` elements.
    /// The origin is the tile's first element.
    ///
    /// # Errors
    /// `OutOfRange` if the tile is wider than the matrix, or `Overflow`.
    #[inline]
    pub fn tile<T>(rows: usize, columns: usize, row_len: usize) -> Result<Self> {
        Self::tile3::<T>([1, rows, columns], [rows, row_len])
    }

    /// `[planes, rows, columns]` elements of a row-major 3-D array whose planes have
    /// `[rows, columns]` elements. The origin is the tile's first element.
    ///
    /// # Errors
    /// `OutOfRange` if the tile is wider or higher than a plane, or `Overflow`.
    #[inline]
    pub fn tile3<T>(tile: [usize; 3], plane: [usize; 2]) -> Result<Self> {
        let ([planes, rows, columns], [plane_rows, row_len]) = (tile, plane);
        if rows > plane_rows || columns > row_len {
            return Err(ErrorKind::OutOfRange.into());
        }
        let row = product(row_len as u64, size_of::<T>() as i64)?;
        let plane = product(plane_rows as u64, row)?;
        let levels = [Level::new(rows as u64, row), Level::new(planes as u64, plane)];
        Self::array::<T>(columns)?.gridded(levels)
    }

    /// `levels` around this block, which starts at its origin.
    #[inline]
    fn gridded(self, levels: [Level; 2]) -> Result<Self> {
        self.nested(&levels)?.detached().ok_or(ErrorKind::TooDeep.into())
    }

    /// As [`gridded`](Self::gridded), for any number of levels.
    #[cfg_attr(optimize_for_size, inline(never))]
    #[cfg_attr(not(optimize_for_size), inline)]
    fn nested(self, levels: &[Level]) -> Result<Layout<'_>> {
        Layout::from_loops(self.measure.looped(levels)?, || {
            let (mut block, mut levels) = (self.size(), levels);
            while let [first, rest @ ..] = levels
                && (first.count == 1 || first.stride == block as i64)
            {
                (block, levels) = (block * first.count, rest);
            }
            let inline = Leaf::Bytes(block).inline(levels.iter().copied());
            Some((0, inline.unwrap_or(Body::Strided { levels, block })))
        })
    }
}

impl<'a> Layout<'a> {
    /// Blocks of `block` bytes in up to [`MAX_STRIDED_LEVELS`] loops, the innermost first.
    ///
    /// # Errors
    /// `TooDeep` or `Overflow`.
    pub fn strided(block: u64, levels: &'a [Level]) -> Result<Self> {
        if levels.len() > MAX_STRIDED_LEVELS {
            return Err(ErrorKind::TooDeep.into());
        }
        Layout::contiguous(block)?.nested(levels)
    }

    /// `count` copies, an extent apart: `MPI_Type_contiguous`, and the count of a transfer.
    ///
    /// # Errors
    /// `Overflow` or `TooDeep`, as with all that follow.
    #[inline]
    pub fn repeat(&'a self, count: u64) -> Result<Self> {
        if count == 1 { Ok(*self) } else { self.hvector(1, count, 0) }
    }

    /// `count` blocks of `block` copies, `stride` extents apart, as `MPI_Type_vector`.
    pub fn vector(&'a self, count: u64, block: u64, stride: i64) -> Result<Self> {
        let stride = stride.checked_mul(self.extent()).ok_or(ErrorKind::Overflow)?;
        self.hvector(count, block, stride)
    }

    /// `count` blocks of `block` copies, `stride` bytes apart, as `MPI_Type_create_hvector`.
    pub fn hvector(&'a self, count: u64, block: u64, stride: i64) -> Result<Self> {
        let levels = [Level::new(block, self.extent()), Level::new(count, stride)];
        Self::from_loops(self.measure.looped(&levels)?, || self.inside(&levels))
    }

    /// Part of an array of these, with the whole array's extent, as `MPI_Type_create_subarray`.
    /// The last axis varies fastest, as in C; reverse them for Fortran. `levels` is room for the
    /// result, one for each axis.
    ///
    /// # Errors
    /// Also `OutOfRange` if the part is not inside the array, `BadSize` if `levels` is too short.
    pub fn subarray(&'a self, axes: &[Axis], levels: &'a mut [Level]) -> Result<Self> {
        let levels = levels.get_mut(..axes.len()).ok_or(ErrorKind::BadSize)?;
        let (mut stride, mut corner) = (self.extent(), 0);
        for (axis, level) in axes.iter().rev().zip(&mut *levels) {
            if axis.start.checked_add(axis.count).is_none_or(|end| end > axis.len) {
                return Err(ErrorKind::OutOfRange.into());
            }
            *level = Level::new(axis.count, stride);
            corner = sum(corner, product(axis.start, stride)?)?;
            stride = product(axis.len, stride)?;
        }
        let part = Self::from_loops(self.measure.looped(levels)?, move || {
            self.inside(levels).or_else(move || Some(self.inside_many(levels)))
        })?;
        part.shifted(corner)?.resized(0, stride)
    }

    /// The offset and body of `levels` around this layout, if they fit a body by value.
    #[inline]
    pub(super) fn inside(&'a self, levels: &[Level]) -> Option<(i64, Body<'a>)> {
        let outer = levels.iter().copied();
        if levels.iter().all(|level| level.count == 1) {
            return Some((self.offset, self.body));
        }
        let merged = self
            .body
            .loops()
            .and_then(|(own, leaf)| leaf.inline(own.iter().copied().chain(outer.clone())));
        match merged {
            Some(body) => Some((self.offset, body)),
            None if self.is_contiguous() => None,
            None => Some((0, Leaf::Child(self).inline(outer)?)),
        }
    }

    /// The offset and body of `levels` around this layout, merged in place.
    fn inside_many(&'a self, levels: &'a mut [Level]) -> (i64, Body<'a>) {
        let mut leaf =
            if self.is_contiguous() { Leaf::Bytes(self.size()) } else { Leaf::Child(self) };
        let mut len = 0;
        for index in 0..levels.len() {
            let level = levels[index];
            // There is always room: no more levels are kept than were read.
            if let Some(nest) = (Nest { leaf, levels: &mut *levels, len }).wrap([level]) {
                (leaf, len) = (nest.leaf, nest.len);
            }
        }
        let levels = &levels[..len];
        match leaf {
            Leaf::Bytes(block) => (self.offset, Body::Strided { levels, block }),
            Leaf::Child(child) => (0, Body::Array { levels, child }),
        }
    }

    /// The layout of `measure` whose offset and body `build` gives. That runs only if there are
    /// bytes, so that no product of counts overflows in it.
    #[inline]
    pub(super) fn from_loops(
        measure: Measure,
        build: impl FnOnce() -> Option<(i64, Body<'a>)>,
    ) -> Result<Self> {
        let (offset, body) = if measure.size == 0 {
            (0, Body::bytes(0))
        } else {
            build().ok_or(ErrorKind::TooDeep)?
        };
        let Some((levels, leaf)) = body.loops() else { return Ok(Self { measure, offset, body }) };
        let own = levels.iter().filter(|level| level.count > 1).count();
        let measure = match leaf {
            Leaf::Bytes(block) => measure.shaped(block, own),
            Leaf::Child(child) => measure.shaped(child.measure.grain, own + child.depth()),
        }?;
        Ok(Self { measure, offset, body })
    }
}
