//! The free lists of an [`Area`](super::area::Area): its gaps, sorted into size classes.
//!
//! A gap holds its own record, in words:
//!
//! ```text
//! | size and FREE | next in its class | previous in its class | ... | size |
//! ```
//!
//! A gap of one [`GRAIN`] has no room for the links, and is in no list until it merges with another.
#![expect(unsafe_code, reason = "keeps its records in the free memory itself")]

use core::ops::Range;
use core::ptr;

/// Every block and gap starts and ends at a multiple of this.
pub(super) const GRAIN: usize = 16;
/// A gap's record lies in this many of its first bytes, and in its last word.
pub(super) const RECORD: usize = 2 * GRAIN;
/// Marks the size that starts a gap.
pub(super) const FREE: usize = 1;

pub(super) const WORD: usize = size_of::<usize>();
const NEXT: usize = WORD;
const PREVIOUS: usize = 2 * WORD;
/// There are four classes for each power of two.
const CLASSES: usize = 4 * (usize::BITS - RECORD.ilog2()) as usize;

/// # Safety
/// `address` is aligned and mapped, and lies in a header or a gap of an area that the caller holds.
pub(super) unsafe fn read(address: usize) -> usize {
    // SAFETY: the word is mapped, and belongs to the caller's area.
    unsafe { ptr::with_exposed_provenance::<usize>(address).read() }
}

/// # Safety
/// As for [`read`].
pub(super) unsafe fn write(address: usize, value: usize) {
    // SAFETY: the word is mapped, and belongs to the caller's area.
    unsafe { ptr::with_exposed_provenance_mut::<usize>(address).write(value) }
}

fn class_of(size: usize) -> usize {
    let log = size.ilog2();
    4 * (log - RECORD.ilog2()) as usize + (size >> (log - 2)) % 4
}

pub(super) struct Gaps {
    /// The first gap of each class, or zero.
    heads: [usize; CLASSES],
    /// A bit for each class that has a gap.
    occupied: [u32; CLASSES.div_ceil(32)],
}

impl Gaps {
    pub(super) const NONE: Self = Self { heads: [0; _], occupied: [0; _] };

    /// Records a gap, unless it is empty.
    ///
    /// # Safety
    /// The caller gives the addresses up until it [removes](Self::remove) them, and the places of
    /// the record stay mapped.
    pub(super) unsafe fn insert(&mut self, gap: Range<usize>) {
        if gap.is_empty() {
            return;
        }
        // SAFETY: each word is part of the record of this gap, or of the first one in its list.
        unsafe {
            write(gap.start, gap.len() | FREE);
            write(gap.end - WORD, gap.len());
            if gap.len() >= RECORD {
                let class = class_of(gap.len());
                let next = core::mem::replace(&mut self.heads[class], gap.start);
                write(gap.start + NEXT, next);
                write(gap.start + PREVIOUS, 0);
                if next != 0 {
                    write(next + PREVIOUS, gap.start);
                }
                self.occupied[class / 32] |= 1 << (class % 32);
            }
        }
    }

    /// # Safety
    /// Exactly this gap has been inserted, and not removed since.
    pub(super) unsafe fn remove(&mut self, gap: Range<usize>) {
        if gap.len() < RECORD {
            return;
        }
        let class = class_of(gap.len());
        // SAFETY: each word is part of the record of this gap, or of a neighbour in its list.
        unsafe {
            let (next, previous) = (read(gap.start + NEXT), read(gap.start + PREVIOUS));
            if next != 0 {
                write(next + PREVIOUS, previous);
            }
            match previous {
                0 => self.heads[class] = next,
                _ => write(previous + NEXT, next),
            }
        }
        if self.heads[class] == 0 {
            self.occupied[class / 32] &= !(1 << (class % 32));
        }
    }

    /// What `fit` first makes of a gap. It is shown the first `each` gaps of every class that may have
    /// `size` bytes, smaller classes first.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn find<R>(
        &self,
        size: usize,
        each: usize,
        fit: impl Fn(Range<usize>) -> Option<R>,
    ) -> Option<R> {
        let mut class = self.occupied_from(class_of(size))?;
        loop {
            let (mut gap, mut left) = (self.heads[class], each);
            while gap != 0 && left != 0 {
                // SAFETY: a list leads only to the records of gaps that have not been removed.
                let (len, next) = unsafe { (read(gap) & !FREE, read(gap + NEXT)) };
                if let Some(found) = fit(gap..gap + len) {
                    return Some(found);
                }
                (gap, left) = (next, left - 1);
            }
            class = self.occupied_from(class + 1)?;
        }
    }

    fn occupied_from(&self, class: usize) -> Option<usize> {
        (class / 32..self.occupied.len()).find_map(|index| {
            let skipped = class.saturating_sub(32 * index);
            let bits = self.occupied[index] >> skipped << skipped;
            (bits != 0).then(|| 32 * index + bits.trailing_zeros() as usize)
        })
    }
}
