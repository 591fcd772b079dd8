//! Copying and reducing between layouts, in one pass.
//!
//! Invariant: a call for `len` bytes touches, of each [`Side`], only the `len` bytes of its layout
//! from its position, and through raw pointers alone. The caller vouches for those bytes.

#![expect(unsafe_code, reason = "moves bytes in memory that no reference may cover")]

use core::ptr;

use super::{Body, Cursor, Layout};
use crate::reduce::{FETCH_BLOCK, Reduction, Rows, copy_rows};
use crate::{ErrorKind, Plain, Result};

/// One side of a transfer: a position in a layout whose origin is at an address.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    origin: *mut u8,
    layout: &'a Layout<'a>,
    position: u64,
}

impl<'a> Side<'a> {
    /// For a layout of absolute addresses, `origin` is null.
    #[inline]
    pub(crate) const fn new(origin: *const u8, layout: &'a Layout<'a>, position: u64) -> Self {
        Self { origin: origin.cast_mut(), layout, position }
    }

    /// Contiguous bytes from `start`.
    #[inline]
    pub(crate) const fn buffer(start: *const u8) -> Self {
        Self::new(start, &Layout::ENDLESS, 0)
    }

    /// The address of `offset`. It may be in another allocation than the origin is.
    #[inline]
    fn at(&self, offset: i64) -> *mut u8 {
        let address = self.origin.expose_provenance().wrapping_add_signed(offset as isize);
        ptr::with_exposed_provenance_mut(address)
    }

    /// The address of the position, if the layout is contiguous.
    #[inline]
    fn contiguous(&self) -> Option<*mut u8> {
        let offset = self.layout.offset.wrapping_add_unsigned(self.position);
        self.layout.is_contiguous().then(|| self.at(offset))
    }

    #[inline]
    pub(crate) const fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous()
    }

    /// How the first `len` bytes of two sides lie to each other, in time linear in their blocks.
    ///
    /// It walks both in step, as a merge does. So it never reports a byte that is not shared, but
    /// can miss one where a layout's blocks are not in rising order.
    #[inline]
    pub(crate) fn overlap(self, other: Side<'_>, len: usize) -> Overlap {
        let bounds = |side: &Side<'_>| {
            let start = side.at(side.layout.true_lower_bound()).addr();
            let extent =
                if side.is_contiguous() { len } else { side.layout.true_extent() as usize };
            start..start.wrapping_add(extent)
        };
        let (a, b) = (bounds(&self), bounds(&other));
        if a.end <= b.start || b.end <= a.start { Overlap::None } else { merge([self, other], len) }
    }

    /// The lane, the length and the number of its rows, if `len` bytes are all of a layout that has
    /// one level. Those need no cursor.
    #[inline]
    fn rows(&self, len: usize) -> Option<(Lane, usize, usize)> {
        let Body::Grid { levels: [level, outer], block } = self.layout.body else { return None };
        let lane = Lane { start: self.at(self.layout.offset), stride: level.stride as isize };
        let whole = outer.count == 1 && self.position == 0 && self.layout.size() == len as u64;
        whole.then_some((lane, block as usize, level.count as usize))
    }
}

/// Which bytes two sides share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overlap {
    None,
    /// Each byte of one is the byte at the same position of the other.
    Identical,
    Partial,
}

#[cold]
#[inline(never)]
fn merge(sides: [Side<'_>; 2], len: usize) -> Overlap {
    let mut cursors = [Cursor::unplaced(sides[0].layout), Cursor::unplaced(sides[1].layout)];
    cursors[0].seek(0);
    cursors[1].seek(0);
    let (len, mut identical) = (len as u64, 0);
    while let [a, b] = &mut cursors
        && a.position().max(b.position()) < len
        && let (Some(run_a), Some(run_b)) = (a.peek(), b.peek())
    {
        let (start_a, start_b) =
            (sides[0].at(run_a.offset).addr(), sides[1].at(run_b.offset).addr());
        let (len_a, len_b) =
            (run_a.block.min(len - a.position()), run_b.block.min(len - b.position()));
        if start_a == start_b && a.position() == b.position() {
            identical += len_a.min(len_b);
            a.consume(len_a.min(len_b), 1);
            b.consume(len_a.min(len_b), 1);
        } else if start_a + len_a as usize <= start_b {
            a.consume(len_a, 1);
        } else if start_b + len_b as usize <= start_a {
            b.consume(len_b, 1);
        } else {
            return Overlap::Partial;
        }
    }
    match identical {
        0 => Overlap::None,
        _ if identical == len => Overlap::Identical,
        _ => Overlap::Partial,
    }
}

/// The start and stride of some rows on one side.
#[derive(Clone, Copy)]
struct Lane {
    start: *mut u8,
    stride: isize,
}

impl Lane {
    /// Rows of `block` bytes with no gaps.
    #[inline]
    const fn packed(start: *mut u8, block: usize) -> Self {
        Self { start, stride: block as isize }
    }
    #[inline]
    const fn rows_from(self, source: Self, count: usize) -> Rows {
        Rows { count, target_stride: self.stride, source_stride: source.stride }
    }

    #[inline]
    const fn row(self, index: usize) -> *mut u8 {
        self.start.wrapping_offset(self.stride.wrapping_mul(index as isize))
    }
}

/// Walks `len` bytes of all sides together, as rows of one length: `each(lanes, length, rows)`.
/// A long block of one side is cut into rows to match the short blocks of another.
#[inline(always)]
fn zip<const N: usize>(
    mut sides: [(&Side<'_>, &mut Cursor<'_>); N],
    len: usize,
    mut each: impl FnMut([Lane; N], usize, usize),
) {
    for (side, cursor) in &mut sides {
        cursor.seek(side.position);
    }
    let mut left = len as u64;
    while left != 0 {
        let mut heads = [(0, 0, 0, 0); N];
        let mut block = left;
        for (head, (_, cursor)) in heads.iter_mut().zip(&mut sides) {
            let Some(run) = cursor.peek() else { return };
            *head = (run.offset, run.block, run.count, run.stride);
            block = block.min(run.block);
        }
        let (mut count, mut room) = (u64::MAX, left);
        let mut lanes = [Lane { start: ptr::null_mut(), stride: block as isize }; N];
        for (index, (offset, own_block, own_count, stride)) in heads.into_iter().enumerate() {
            lanes[index].start = sides[index].0.at(offset);
            if own_block == block {
                (count, lanes[index].stride) = (count.min(own_count), stride as isize);
            } else {
                room = room.min(own_block);
            }
        }
        if count.saturating_mul(block) > room {
            count = room / block;
        }
        each(lanes, block as usize, count as usize);
        for (_, cursor) in &mut sides {
            cursor.consume(block, count);
        }
        left -= block * count;
    }
}

/// Copies `len` bytes. With a [`Side::buffer`], this packs or unpacks.
///
/// # Safety
/// Each layout has `len` bytes from its position: writable in `target`, readable in `source`.
#[inline]
pub(crate) unsafe fn copy(target: Side<'_>, source: Side<'_>, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match (target.contiguous(), source.contiguous()) {
            (Some(to), Some(from)) => crate::copy::bytes(to, from, len),
            (Some(to), None) if let Some((from, block, count)) = source.rows(len) => {
                copy_rows(to, from.start, block, Lane::packed(to, block).rows_from(from, count));
            }
            (None, Some(from)) if let Some((to, block, count)) = target.rows(len) => {
                copy_rows(to.start, from, block, to.rows_from(Lane::packed(from, block), count));
            }
            _ => copy_runs(&target, &source, len),
        }
    }
}

unsafe fn copy_runs(target: &Side<'_>, source: &Side<'_>, len: usize) {
    let (mut to, mut from) = (Cursor::unplaced(target.layout), Cursor::unplaced(source.layout));
    zip([(target, &mut to), (source, &mut from)], len, |[to, from], block, count| {
        // SAFETY: the module's invariant.
        unsafe { copy_rows(to.start, from.start, block, to.rows_from(from, count)) }
    });
}

/// Combines `len` bytes of `source` into `target`. Padding is not touched, so a padded type is
/// copied by this with [`Reduction::replacing`], and not by [`copy`].
///
/// # Safety
/// As [`copy`], padding aside, and `target` is readable too. The layouts, their positions and
/// `len` are whole elements.
#[inline]
pub(crate) unsafe fn reduce(how: &Reduction, target: Side<'_>, source: Side<'_>, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match (target.contiguous(), source.contiguous()) {
            (Some(to), Some(from)) => how.apply_raw(to, from, how.elements_in(len)),
            _ => reduce_runs(how, &target, &source, len),
        }
    }
}

unsafe fn reduce_runs(how: &Reduction, target: &Side<'_>, source: &Side<'_>, len: usize) {
    let (mut to, mut from) = (Cursor::unplaced(target.layout), Cursor::unplaced(source.layout));
    zip([(target, &mut to), (source, &mut from)], len, |[to, from], block, count| {
        let rows = to.rows_from(from, count);
        // SAFETY: the module's invariant.
        unsafe { how.apply_rows(to.start, from.start, how.elements_in(block), &rows) }
    });
}

/// As [`reduce`], and stores the target's earlier values in `old`. A no-op reads no source, so
/// `Side::buffer(null())` serves it.
///
/// # Safety
/// As [`reduce`]; the bytes of `old` are writable.
#[inline]
pub(crate) unsafe fn fetch_reduce(
    how: &Reduction,
    target: Side<'_>,
    source: Side<'_>,
    old: Side<'_>,
    len: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        match (target.contiguous(), source.contiguous(), old.contiguous()) {
            (Some(to), Some(from), Some(old)) => {
                how.fetch_apply_raw(to, from, old, how.elements_in(len))
            }
            _ => fetch_reduce_runs(how, [&target, &source, &old], len),
        }
    }
}

unsafe fn fetch_reduce_runs(how: &Reduction, [target, source, old]: [&Side<'_>; 3], len: usize) {
    let (mut to, mut from) = (Cursor::unplaced(target.layout), Cursor::unplaced(source.layout));
    let mut saved = Cursor::unplaced(old.layout);
    let save = how.replacing();
    zip(
        [(target, &mut to), (source, &mut from), (old, &mut saved)],
        len,
        |[to, from, old], block, count| {
            let elements = how.elements_in(block);
            // Rows that overlap go one at a time, so that each fetches what the one before left.
            // So do rows whose earlier values replace their source.
            let singly = to.stride.unsigned_abs() < block || from.start == old.start;
            if count == 1 || block > FETCH_BLOCK / 2 || singly {
                for row in 0..count {
                    // SAFETY: the module's invariant.
                    unsafe {
                        how.fetch_apply_raw(to.row(row), from.row(row), old.row(row), elements)
                    };
                }
                return;
            }
            let batch = FETCH_BLOCK / block;
            for row in (0..count).step_by(batch) {
                let rows = batch.min(count - row);
                // SAFETY: the module's invariant.
                unsafe {
                    save.apply_rows(old.row(row), to.row(row), elements, &old.rows_from(to, rows));
                    how.apply_rows(to.row(row), from.row(row), elements, &to.rows_from(from, rows));
                }
            }
        },
    );
}

impl Layout<'_> {
    /// Copies this layout's bytes from `position` on, out of `memory` and into `packed`, until
    /// either ends. Gives the number of bytes. The origin is the start of `memory`.
    ///
    /// # Errors
    /// `OutOfRange` if any of the layout lies outside `memory`, or `position` is past its size.
    pub fn pack<T: Plain>(&self, memory: &[T], position: u64, packed: &mut [T]) -> Result<usize> {
        let len = self.movable(size_of_val(memory), position, size_of_val(packed))?;
        let memory = Side::new(memory.as_ptr().cast(), self, position);
        // SAFETY: `len` bytes lie within each slice, and any bytes are a `T`.
        unsafe { copy(Side::buffer(packed.as_mut_ptr().cast()), memory, len) };
        Ok(len)
    }

    /// Copies the first `len` bytes of `from`, with its origin at `source`, to those of this layout,
    /// with its origin at `target`. For a layout of addresses the origin is null.
    ///
    /// # Safety
    /// Both layouts have `len` bytes. Those of `from` are readable, and those of this one writable.
    #[inline]
    pub unsafe fn copy_raw(
        &self,
        target: *mut u8,
        from: &Layout<'_>,
        source: *const u8,
        len: usize,
    ) {
        // SAFETY: the caller's promise.
        unsafe { copy(Side::new(target, self, 0), Side::new(source, from, 0), len) }
    }

    /// The reverse of [`pack`](Self::pack).
    ///
    /// # Errors
    /// As [`pack`](Self::pack).
    pub fn unpack<T: Plain>(&self, memory: &mut [T], position: u64, packed: &[T]) -> Result<usize> {
        let len = self.movable(size_of_val(memory), position, size_of_val(packed))?;
        let memory = Side::new(memory.as_mut_ptr().cast(), self, position);
        // SAFETY: as in `pack`.
        unsafe { copy(memory, Side::buffer(packed.as_ptr().cast()), len) };
        Ok(len)
    }

    #[inline]
    fn movable(&self, memory: usize, position: u64, packed: usize) -> Result<usize> {
        self.check_within(0, memory as u64)?;
        let left = self.size().checked_sub(position).ok_or(ErrorKind::OutOfRange)?;
        Ok(left.min(packed as u64) as usize)
    }
}
