//! Sizes and bounds, in checked arithmetic, as MPI defines them on a type map.

use super::{Level, MAX_DEPTH};
use crate::ErrorKind::{self, Overflow, TooDeep};

type Result<T> = core::result::Result<T, ErrorKind>;

/// What is known of a layout without walking it. The size and both extents fit an `i64`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Measure {
    pub size: u64,
    pub lower: i64,
    pub upper: i64,
    /// Both zero if the size is.
    pub true_lower: i64,
    pub true_upper: i64,
    /// The greatest common divisor of the blocks' lengths.
    pub grain: u64,
    pub depth: u8,
    align_log2: u8,
    /// Whether `lower` and `upper` were set by resizing. Such bounds override those of mere data.
    marked: bool,
}

#[inline]
pub(super) fn signed(value: u64) -> Result<i64> {
    i64::try_from(value).or(Err(Overflow))
}

#[inline]
pub(super) fn product(count: u64, unit: i64) -> Result<i64> {
    signed(count)?.checked_mul(unit).ok_or(Overflow)
}

#[inline]
pub(super) fn sum(a: i64, b: i64) -> Result<i64> {
    a.checked_add(b).ok_or(Overflow)
}

impl Measure {
    pub(super) const EMPTY: Self = Self::dense(0, 1);

    #[inline]
    pub(super) const fn dense(size: u64, align: usize) -> Self {
        Self {
            size,
            lower: 0,
            upper: size as i64,
            true_lower: 0,
            true_upper: size as i64,
            grain: size,
            depth: 0,
            align_log2: align.trailing_zeros() as u8,
            marked: false,
        }
    }

    #[inline]
    const fn has_bounds(&self) -> bool {
        self.size != 0 || self.marked
    }

    #[inline]
    fn checked(self) -> Result<Self> {
        self.upper.checked_sub(self.lower).ok_or(Overflow)?;
        self.true_upper.checked_sub(self.true_lower).ok_or(Overflow)?;
        signed(self.size).and(Ok(self))
    }

    /// Moves the lower bounds by `down` and the upper ones by `up`.
    #[inline]
    fn moved(mut self, down: i64, up: i64) -> Result<Self> {
        if self.has_bounds() {
            (self.lower, self.upper) = (sum(self.lower, down)?, sum(self.upper, up)?);
        }
        if self.size != 0 {
            self.true_lower = sum(self.true_lower, down)?;
            self.true_upper = sum(self.true_upper, up)?;
        }
        self.checked()
    }

    #[inline]
    pub(super) fn shifted(self, bytes: i64) -> Result<Self> {
        self.moved(bytes, bytes)
    }

    #[inline]
    pub(super) fn resized(self, lower: i64, extent: i64) -> Result<Self> {
        Ok(Self { lower, upper: sum(lower, extent)?, marked: true, ..self })
    }

    #[inline]
    pub(super) fn bounded_as(self, Self { lower, upper, align_log2, marked, .. }: Self) -> Self {
        Self { lower, upper, align_log2, marked, ..self }
    }

    /// The size and bounds of the copies at `level`. Grain and depth are the caller's to set.
    #[inline]
    pub(super) fn repeated(self, level: Level) -> Result<Self> {
        let Some(steps) = level.count.checked_sub(1) else { return Ok(Self::EMPTY) };
        let reach = product(steps, level.stride)?;
        let size = self.size.checked_mul(level.count).ok_or(Overflow)?;
        self.spread(size, reach.min(0), reach.max(0))
    }

    /// Likewise for copies of `size` bytes in all, at offsets from `least` to `greatest`.
    #[inline]
    pub(super) fn spread(self, size: u64, least: i64, greatest: i64) -> Result<Self> {
        Self { size, ..self }.moved(least, greatest)
    }

    /// The size and bounds of this, then `next`.
    pub(super) fn joined(self, next: Self) -> Result<Self> {
        let (lower, upper) = hull(
            ((self.marked, self.has_bounds()), self.lower, self.upper),
            ((next.marked, next.has_bounds()), next.lower, next.upper),
        );
        let (true_lower, true_upper) = hull(
            (self.size != 0, self.true_lower, self.true_upper),
            (next.size != 0, next.true_lower, next.true_upper),
        );
        Self {
            size: self.size + next.size,
            lower,
            upper,
            true_lower,
            true_upper,
            align_log2: self.align_log2.max(if next.size == 0 { 0 } else { next.align_log2 }),
            marked: self.marked | next.marked,
            ..self
        }
        .checked()
    }

    /// Rounds the extent up to the strictest alignment, as a C compiler pads a structure.
    pub(super) fn padded(self) -> Result<Self> {
        if self.marked {
            return Ok(self);
        }
        let extent = self.upper.abs_diff(self.lower).next_multiple_of(1 << self.align_log2);
        Ok(Self { upper: sum(self.lower, signed(extent)?)?, ..self })
    }

    /// The same size and bounds, for a body with this grain and depth.
    #[inline]
    pub(super) fn shaped(self, grain: u64, depth: usize) -> Result<Self> {
        if depth > MAX_DEPTH {
            Err(TooDeep)
        } else {
            Ok(Self { grain, depth: depth as u8, ..self })
        }
    }
}

/// The bounds of higher precedence, or the hull of both if neither has it.
fn hull<P: Ord>(a: (P, i64, i64), b: (P, i64, i64)) -> (i64, i64) {
    match a.0.cmp(&b.0) {
        core::cmp::Ordering::Greater => (a.1, a.2),
        core::cmp::Ordering::Less => (b.1, b.2),
        core::cmp::Ordering::Equal => (a.1.min(b.1), a.2.max(b.2)),
    }
}

#[inline]
pub(super) fn gcd(mut a: u64, mut b: u64) -> u64 {
    if a.is_power_of_two() && b & (a - 1) == 0 {
        return a;
    }
    while a != 0 && a != b {
        (a, b) = (b % a, a);
    }
    b
}
