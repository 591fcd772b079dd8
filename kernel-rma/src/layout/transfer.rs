//! Copying and reducing between layouts, in one pass.
//!
//! Invariant: a call for `len` bytes touches, of each [`Side`], only the `len` bytes of its layout
//! from its position, and through raw pointers alone. It first checks that the side holds them.

#![expect(unsafe_code, reason = "moves bytes in memory that no reference may cover")]

use core::ptr;

use zerocopy::IntoBytes;

use super::packing::{self, Replace};
use super::{Body, Cursor, Input, Layout, Side};
use crate::copy::{self, Strides};
use crate::reduce::{FETCH_BLOCK, MAX_ELEMENT, Reduction};
use crate::{ErrorKind, FAST_PATHS, Plain, Result};

impl<'a> Side<'a> {
    /// For a layout of absolute addresses, `origin` is null.
    ///
    /// # Safety
    /// The bytes that transfers name through the result are valid for those transfers.
    #[inline]
    pub(crate) const unsafe fn from_raw(
        origin: *const u8,
        layout: &'a Layout<'a>,
        position: u64,
    ) -> Self {
        Self { origin: origin.cast_mut(), layout, position, end: i64::MAX }
    }

    /// Callers have checked what peers and users gave them, so a failure here is a bug.
    #[inline]
    fn check(&self, len: usize, tail: usize) {
        assert!(self.holds(len, tail), "a transfer stays inside its memory");
    }

    /// The address of the position, if the layout is contiguous.
    #[inline]
    fn contiguous(&self) -> Option<*mut u8> {
        let offset = self.layout.offset.wrapping_add_unsigned(self.position);
        self.layout.is_contiguous().then(|| self.at(offset))
    }

    /// The lane, the length and the number of its rows, if `len` bytes are all of a layout that has
    /// one level. Those need no cursor.
    #[inline]
    fn rows(&self, len: usize) -> Option<(Strided, usize, usize)> {
        let Body::Grid { levels: [level, outer], block } = self.layout.body else { return None };
        let lane = Strided { start: self.at(self.layout.offset), stride: level.stride as isize };
        let whole = outer.count == 1 && self.position == 0 && self.layout.size() == len as u64;
        whole.then_some((lane, block as usize, level.count as usize))
    }
}

/// Whether to go through a buffer: one side has lists or children, and blocks that may be short.
#[inline]
fn are_relayed(sides: [&Side<'_>; 2]) -> bool {
    let is_uneven =
        |layout: &Layout<'_>| !matches!(layout.body, Body::Grid { .. } | Body::Strided { .. });
    sides.iter().all(|side| side.layout.is_walked())
        && sides.iter().any(|side| is_uneven(side.layout) && side.layout.measure.grain <= 64)
}

/// The start and stride of some rows on one side.
#[derive(Clone, Copy)]
struct Strided {
    start: *mut u8,
    stride: isize,
}

impl Strided {
    /// Blocks of `block` bytes with no gaps.
    #[inline]
    const fn packed(start: *mut u8, block: usize) -> Self {
        Self { start, stride: block as isize }
    }
    #[inline]
    const fn strides_from(self, source: Self, count: usize) -> Strides {
        Strides { count, target_stride: self.stride, source_stride: source.stride }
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
    mut each: impl FnMut([Strided; N], usize, usize),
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
        let mut lanes = [Strided { start: ptr::null_mut(), stride: block as isize }; N];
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

/// Copies `len` bytes. With a buffer on one side, this packs or unpacks.
#[inline]
pub(crate) fn copy(target: Side<'_>, Input(source): Input<'_>, len: usize) {
    if !FAST_PATHS {
        return reduce(&Reduction::BYTES, target, Input(source), len);
    }
    target.check(len, 0);
    source.check(len, 0);
    // SAFETY: both sides hold `len` bytes, and each arm moves just those.
    unsafe {
        match (target.contiguous(), source.contiguous()) {
            (Some(to), Some(from)) => copy::bytes(to, from, len),
            (Some(to), None) if let Some((from, block, count)) = source.rows(len) => {
                copy::strided(
                    to,
                    from.start,
                    block,
                    Strided::packed(to, block).strides_from(from, count),
                );
            }
            (None, Some(from)) if let Some((to, block, count)) = target.rows(len) => {
                copy::strided(
                    to.start,
                    from,
                    block,
                    to.strides_from(Strided::packed(from, block), count),
                );
            }
            (Some(to), None) if source.layout.is_walked() => {
                packing::pack(Replace, to, &source, len)
            }
            (None, Some(from)) if target.layout.is_walked() => {
                packing::unpack(Replace, &target, from, len)
            }
            _ if are_relayed([&target, &source]) => {
                packing::relay(Replace, [&target, &source], len, 1);
            }
            _ => zip_two(&target, &source, len, |[to, from], block, count| {
                copy::strided(to.start, from.start, block, to.strides_from(from, count));
            }),
        }
    }
}

#[inline(never)]
fn zip_two(
    target: &Side<'_>,
    source: &Side<'_>,
    len: usize,
    each: impl FnMut([Strided; 2], usize, usize),
) {
    let (mut to, mut from) = (Cursor::unplaced(target.layout), Cursor::unplaced(source.layout));
    zip([(target, &mut to), (source, &mut from)], len, each);
}

/// Combines `len` bytes of `source` into `target`. The layouts, their positions and `len` are whole
/// elements. Padding is not touched, so a padded type is copied by this with
/// [`Reduction::replacing`], and not by [`copy()`]. A no-op reads no source.
#[inline]
pub(crate) fn reduce(how: &Reduction, target: Side<'_>, Input(source): Input<'_>, len: usize) {
    if how.is_no_op() {
        return;
    }
    target.check(len, how.tail_padding());
    source.check(len, how.tail_padding());
    // SAFETY: both sides hold `len` bytes, padding aside, and only whole elements of them are named.
    unsafe {
        match (target.contiguous(), source.contiguous()) {
            (Some(to), Some(from)) if FAST_PATHS => how.apply_raw(to, from, how.elements_in(len)),
            (Some(to), None) if source.layout.is_walked() => packing::pack(how, to, &source, len),
            (None, Some(from)) if target.layout.is_walked() => {
                packing::unpack(how, &target, from, len)
            }
            _ if are_relayed([&target, &source])
                && !how.is_padded()
                && how.element_size() <= MAX_ELEMENT =>
            {
                packing::relay(how, [&target, &source], len, how.element_size());
            }
            _ => zip_two(&target, &source, len, |[to, from], block, count| {
                let rows = to.strides_from(from, count);
                how.apply_strided(to.start, from.start, how.elements_in(block), &rows);
            }),
        }
    }
}

/// As [`reduce`], and stores the target's earlier values in `old`.
#[inline]
pub(crate) fn fetch_reduce(
    how: &Reduction,
    target: Side<'_>,
    Input(source): Input<'_>,
    old: Side<'_>,
    len: usize,
) {
    target.check(len, how.tail_padding());
    source.check(if how.is_no_op() { 0 } else { len }, how.tail_padding());
    old.check(len, how.tail_padding());
    // SAFETY: the sides that it touches hold `len` bytes, padding aside.
    unsafe {
        match (target.contiguous(), source.contiguous(), old.contiguous()) {
            (Some(to), Some(from), Some(old)) if FAST_PATHS => {
                how.fetch_apply_raw(to, from, old, how.elements_in(len))
            }
            _ => fetch_reduce_runs(how, [&target, &source, &old], len),
        }
    }
}

/// # Safety
/// The sides hold `len` bytes, as [`fetch_reduce`] checks.
unsafe fn fetch_reduce_runs(how: &Reduction, [target, source, old]: [&Side<'_>; 3], len: usize) {
    let (mut to, mut from) = (Cursor::unplaced(target.layout), Cursor::unplaced(source.layout));
    let mut saved = Cursor::unplaced(old.layout);
    let save = how.replacing();
    zip(
        [(target, &mut to), (source, &mut from), (old, &mut saved)],
        len,
        |[to, from, old], block, count| {
            let elements = how.elements_in(block);
            // Blocks that overlap go one at a time, so that each fetches what the one before left.
            // So do rows whose earlier values replace their source.
            let singly = to.stride.unsigned_abs() < block || from.start == old.start;
            if !FAST_PATHS || count == 1 || block > FETCH_BLOCK / 2 || singly {
                for row in 0..count {
                    // SAFETY: `zip` gives rows that lie within the `len` bytes of each side.
                    unsafe {
                        how.fetch_apply_raw(to.row(row), from.row(row), old.row(row), elements)
                    };
                }
                return;
            }
            let batch = FETCH_BLOCK / block;
            for row in (0..count).step_by(batch) {
                let rows = batch.min(count - row);
                // SAFETY: these are some of the rows that `zip` gave, which the sides hold.
                unsafe {
                    save.apply_strided(
                        old.row(row),
                        to.row(row),
                        elements,
                        &old.strides_from(to, rows),
                    );
                    how.apply_strided(
                        to.row(row),
                        from.row(row),
                        elements,
                        &to.strides_from(from, rows),
                    );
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
        copy(
            Side::buffer(packed.as_mut_bytes()),
            Input::new(memory.as_bytes(), self, position),
            len,
        );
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
        // SAFETY: the caller has promised the `len` bytes of each layout that the copy names.
        let (to, from) =
            unsafe { (Side::from_raw(target, self, 0), Side::from_raw(source, from, 0)) };
        copy(to, from.into(), len);
    }

    /// The reverse of [`pack`](Self::pack).
    ///
    /// # Errors
    /// As [`pack`](Self::pack).
    pub fn unpack<T: Plain>(&self, memory: &mut [T], position: u64, packed: &[T]) -> Result<usize> {
        let len = self.movable(size_of_val(memory), position, size_of_val(packed))?;
        let memory = Side::new(memory.as_mut_bytes().into(), 0, self, position);
        copy(memory, Input::buffer(packed.as_bytes()), len);
        Ok(len)
    }

    #[inline]
    fn movable(&self, memory: usize, position: u64, packed: usize) -> Result<usize> {
        self.check_within(0, memory as u64)?;
        let left = self.size().checked_sub(position).ok_or(ErrorKind::OutOfRange)?;
        Ok(left.min(packed as u64) as usize)
    }
}
