//! One side of a transfer: a layout laid over some memory.

use core::ptr;

use super::{Cursor, Layout};
use crate::region::Exposed;

/// A position in a layout, and writable memory that the layout's origin lies in. A transfer checks
/// each of its sides with [`holds`](Self::holds), which is what makes it safe.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub(super) origin: *mut u8,
    pub(super) layout: &'a Layout<'a>,
    pub(super) position: u64,
    /// The offset at which the memory ends. If the layout starts below the memory, none is so low.
    pub(super) end: i64,
}

/// A side that is only read.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a>(pub(super) Side<'a>);

impl<'a> From<Side<'a>> for Input<'a> {
    #[inline]
    fn from(side: Side<'a>) -> Self {
        Self(side)
    }
}

impl<'a> Input<'a> {
    /// `layout`, with its origin at the start of `bytes`.
    #[inline]
    pub(crate) fn new(bytes: &'a [u8], layout: &'a Layout<'a>, position: u64) -> Self {
        Self(Side::over(bytes.as_ptr().cast_mut(), bytes.len(), 0, layout, position))
    }

    /// Contiguous bytes.
    #[inline]
    pub(crate) fn buffer(bytes: &'a [u8]) -> Self {
        Self::new(bytes, &Layout::ENDLESS, 0)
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

impl<'a> Side<'a> {
    /// `layout`, with its origin `origin` bytes into `memory`.
    #[inline]
    pub(crate) fn new(
        memory: Exposed<'a>,
        origin: u64,
        layout: &'a Layout<'a>,
        position: u64,
    ) -> Self {
        Self::over(memory.as_ptr(), memory.len(), origin, layout, position)
    }

    /// Contiguous bytes.
    #[inline]
    pub(crate) fn buffer(memory: impl Into<Exposed<'a>>) -> Self {
        Self::new(memory.into(), 0, &Layout::ENDLESS, 0)
    }

    #[inline]
    fn over(
        start: *mut u8,
        len: usize,
        origin: u64,
        layout: &'a Layout<'a>,
        position: u64,
    ) -> Self {
        let inside = origin.checked_add_signed(layout.true_lower_bound()).is_some();
        let end = (len as u64).min(i64::MAX as u64).cast_signed().saturating_sub_unsigned(origin);
        let origin = start.wrapping_add(origin as usize);
        Self { origin, layout, position, end: if inside { end } else { i64::MIN } }
    }

    /// Whether the layout has `len` bytes from the position, and they lie in the memory but for a
    /// last `tail` bytes of padding.
    #[inline]
    pub(super) fn holds(&self, len: usize, tail: usize) -> bool {
        let Self { layout, position, end, .. } = *self;
        let unused =
            position.checked_add(len as u64).and_then(|used| layout.size().checked_sub(used));
        unused.is_some_and(|unused| {
            let last =
                layout.measure.true_upper - if self.is_contiguous() { unused as i64 } else { 0 };
            len == 0 || last.saturating_sub(tail as i64) <= end && end != i64::MIN
        })
    }

    /// The address of `offset`. It may be in another allocation than the origin is.
    #[inline]
    pub(super) fn at(&self, offset: i64) -> *mut u8 {
        Self::address(self.origin, offset)
    }

    /// As [`at`](Self::at), from any origin.
    #[inline(always)]
    pub(super) fn address(origin: *mut u8, offset: i64) -> *mut u8 {
        let address = origin.expose_provenance().wrapping_add_signed(offset as isize);
        ptr::with_exposed_provenance_mut(address)
    }

    #[inline]
    pub(crate) const fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous()
    }

    /// How the first `len` bytes of two layouts lie to each other, in time linear in their blocks.
    ///
    /// It walks both in step, as a merge does. So it never reports a byte that is not shared, but
    /// can miss one where a layout's blocks are not in rising order.
    #[cold]
    #[inline(never)]
    pub(crate) fn overlap(&self, other: &Side<'_>, len: usize) -> Overlap {
        let (mut a, mut b) = (Cursor::unplaced(self.layout), Cursor::unplaced(other.layout));
        a.seek(0);
        b.seek(0);
        let (len, mut identical) = (len as u64, 0);
        while a.position().max(b.position()) < len
            && let (Some(run_a), Some(run_b)) = (a.peek(), b.peek())
        {
            let (start_a, start_b) = (self.at(run_a.offset).addr(), other.at(run_b.offset).addr());
            let len_a = run_a.block.min(len - a.position());
            let len_b = run_b.block.min(len - b.position());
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
}
