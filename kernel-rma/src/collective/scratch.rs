//! The working memory of running collectives.
//!
//! A collective takes one [`Scratch`] block when it begins, sized for what it does, and gives it back
//! when it ends. Blocks come from a fixed [`Pool`], and then from the node's allocator if it has one.
//!
//! Buffers start out uninitialised. A collective reads only the bytes that it has written to them.
#![expect(unsafe_code, reason = "cuts typed state and buffers out of raw bytes")]

use core::mem::MaybeUninit;
use core::ptr::NonNull;

use super::data_phase::DataPhase;
use super::memory::SHORT;
use super::transfer::Transfer;
use crate::growable::{Allocator, allocate};
use crate::reduce::Reduction;
use crate::region::Exposed;
use crate::{Arena, Error, ErrorKind, Result};

/// The unit that blocks are counted in.
#[repr(C, align(32))]
struct Granule(MaybeUninit<[u8; GRANULE]>);

const GRANULE: usize = 32;
/// Buffers are aligned for any element.
const ALIGN: usize = 16;
/// What a long collective usually needs at the least.
const LEAST_GRANULES: usize = 8;
/// Blocks from the allocator have 2<sup>n</sup> granules, for an `n` below this.
const CLASSES: usize = 24;
/// The longest buffer whose block has such a size.
pub(super) const LONGEST_BUFFER: usize = 1 << 26;

/// What a block holds: a [`DataPhase`] with its transfers unless there are none, then buffers.
#[derive(Clone, Copy)]
pub(super) struct Contents {
    pub(super) transfers: u8,
    /// Whether there are two buffers. If not, one serves as both.
    pub(super) two: bool,
    /// The bytes of each buffer.
    pub(super) buffer: u32,
}

impl Contents {
    const TRANSFERS_AT: usize = size_of::<DataPhase>().next_multiple_of(align_of::<Transfer>());

    /// The offsets of the two buffers, and of the end.
    #[inline]
    fn offsets(self) -> [usize; 3] {
        let state = match usize::from(self.transfers) {
            0 => 0,
            transfers => Self::TRANSFERS_AT + transfers * size_of::<Transfer>(),
        };
        let buffer = (self.buffer as usize).next_multiple_of(ALIGN);
        let last = usize::from(self.two);
        [0, last, last + 1].map(|index| state.next_multiple_of(ALIGN) + index * buffer)
    }

    #[inline]
    fn granules(self) -> usize {
        self.offsets()[2].div_ceil(GRANULE)
    }
}

/// A block, which this value alone reaches. Its data phase and transfers are initialised.
pub(super) struct Scratch {
    start: NonNull<Granule>,
    contents: Contents,
}

// SAFETY: a block has one owner, and holds only plain data.
unsafe impl Send for Scratch {}

impl Scratch {
    pub(super) const NONE: Self = Self {
        start: NonNull::dangling(),
        contents: Contents { transfers: 0, two: false, buffer: 0 },
    };

    /// The state of the data phase, if there is one, and the two buffers.
    #[inline]
    pub(super) fn parts(
        &mut self,
    ) -> (Option<(&mut DataPhase, &mut [Transfer])>, [Exposed<'_>; 2]) {
        let (start, [work, stage, _]) = (self.start.cast::<u8>().as_ptr(), self.contents.offsets());
        let (count, len) = (usize::from(self.contents.transfers), self.contents.buffer as usize);
        // SAFETY: `Pool::take` made the block long enough for these parts, and wrote the typed ones,
        // which overlap no other. They are lent only while `self` is borrowed.
        unsafe {
            let state = (count > 0).then(|| {
                let transfers = start.add(Contents::TRANSFERS_AT).cast();
                (&mut *start.cast(), core::slice::from_raw_parts_mut(transfers, count))
            });
            (state, [Exposed::new(start.add(work), len), Exposed::new(start.add(stage), len)])
        }
    }
}

/// Where blocks come from. A block goes back to the pool that gave it.
pub(super) struct Pool {
    fixed: NonNull<Granule>,
    /// Which of the fixed granules are in a block.
    taken: &'static mut [bool],
    free: usize,
    /// How many granules a large block leaves free for each idle group.
    per_group: usize,
    /// The allocator's unused blocks of each size. Each starts with the address of the next.
    unused: [Option<NonNull<Granule>>; CLASSES],
}

// SAFETY: the pool is the only owner of the bytes that are in no block.
unsafe impl Send for Pool {}

impl Pool {
    /// Room for one block of the `largest` kind, and for `bytes` more for each of `groups`.
    pub(super) fn new(
        largest: Contents,
        groups: usize,
        bytes: usize,
        arena: &mut Arena,
    ) -> Result<Self> {
        let (each, unused) = (bytes / GRANULE, [None; CLASSES]);
        let free = groups.saturating_mul(each).saturating_add(largest.granules());
        let fixed = NonNull::from(arena.slice(free, |_| Granule(MaybeUninit::uninit()))?).cast();
        let per_group = each.max(LEAST_GRANULES);
        Ok(Self { fixed, taken: arena.slice(free, |_| false)?, free, per_group, unused })
    }

    /// A block for `best` if that is the only one, or leaves enough for each of the `idle` groups to
    /// begin a collective. Otherwise a block for `least`. It never waits.
    #[inline]
    pub(super) fn take(
        &mut self,
        [best, least]: [Contents; 2],
        idle: usize,
        allocator: Option<Allocator>,
    ) -> Result<Scratch> {
        if best.granules() == 0 {
            return Ok(Scratch::NONE);
        }
        let reserve = if self.free == self.taken.len() { 0 } else { idle * self.per_group };
        let (start, contents) = match (self.take_fixed(best.granules(), reserve), allocator) {
            (Some(start), _) => (start, best),
            (None, Some(allocator)) => (self.take_allocated(best.granules(), allocator)?, best),
            (None, None) => {
                let asked = (self.taken.len() - self.free + least.granules()) * GRANULE;
                let start = self.take_fixed(least.granules(), 0);
                (start.ok_or_else(|| Error::full(ErrorKind::OutOfScratch, asked))?, least)
            }
        };
        if contents.transfers > 0 {
            // SAFETY: the granules are unused, aligned for both types, and as many as `contents` needs.
            unsafe {
                start.cast().write(DataPhase::default());
                let transfers = start.byte_add(Contents::TRANSFERS_AT).cast();
                (0..contents.transfers.into())
                    .for_each(|i| transfers.add(i).write(Transfer::none()));
            }
        }
        Ok(Scratch { start, contents })
    }

    /// The first run of `count` free granules, if that leaves `reserve` of them.
    fn take_fixed(&mut self, count: usize, reserve: usize) -> Option<NonNull<Granule>> {
        let (left, mut run) = (self.free.checked_sub(count).filter(|&left| left >= reserve)?, 0);
        let last = self.taken.iter().position(|&taken| {
            run = if taken { 0 } else { run + 1 };
            run == count
        })?;
        self.taken[last + 1 - count..=last].fill(true);
        self.free = left;
        // SAFETY: `taken` has an entry for each fixed granule, so the index is inside them.
        Some(unsafe { self.fixed.add(last + 1 - count) })
    }

    #[cold]
    fn take_allocated(&mut self, count: usize, allocator: Allocator) -> Result<NonNull<Granule>> {
        let count = count.next_power_of_two();
        let unused = &mut self.unused[count.ilog2() as usize];
        let Some(block) = *unused else {
            let block = allocate(allocator, count, |_| Granule(MaybeUninit::uninit()))?;
            return Ok(NonNull::from(block).cast());
        };
        // SAFETY: `give_back` wrote the link when it put this block on the list.
        *unused = unsafe { block.cast().read() };
        Ok(block)
    }

    /// Takes a block back, and leaves an empty one in its place.
    #[inline]
    pub(super) fn give_back(&mut self, scratch: &mut Scratch) {
        let Scratch { start, contents } = core::mem::replace(scratch, Scratch::NONE);
        let count = contents.granules();
        let index = start.addr().get().wrapping_sub(self.fixed.addr().get()) / GRANULE;
        if index < self.taken.len() {
            self.taken[index..index + count].fill(false);
            self.free += count;
        } else if count > 0 {
            let unused = &mut self.unused[count.next_power_of_two().ilog2() as usize];
            // SAFETY: the block has at least one granule, and its owner has just given it up.
            unsafe { start.cast().write(unused.replace(start)) };
        }
    }
}

/// A buffer for short data, on the stack.
#[repr(C, align(16))]
pub(super) struct StackBuffer(MaybeUninit<[u8; SHORT]>);

impl StackBuffer {
    pub(super) const UNSET: Self = Self(MaybeUninit::uninit());

    /// Its first `len` bytes.
    #[inline]
    pub(super) fn first(&mut self, len: usize) -> Exposed<'_> {
        // SAFETY: the bytes are inside the buffer, which stays borrowed while they are used.
        unsafe { Exposed::new(self.0.as_mut_ptr().cast(), len.min(SHORT)) }
    }
}

/// `target = source ∘ target`, for as many whole elements as both have.
#[inline(always)]
pub(super) fn combine(reduction: &Reduction, target: Exposed<'_>, source: Exposed<'_>) {
    let count = reduction.elements_in(target.len().min(source.len()));
    // SAFETY: an `Exposed` names valid bytes, and both have `count` elements.
    unsafe { reduction.apply_raw(target.as_ptr(), source.as_ptr(), count) };
}

/// As [`combine`], from a packet.
#[inline]
pub(super) fn combine_bytes(reduction: &Reduction, target: Exposed<'_>, source: &[u8]) {
    let count = reduction.elements_in(target.len().min(source.len()));
    // SAFETY: both have `count` elements, and a reduction only reads its source.
    unsafe { reduction.apply_raw(target.as_ptr(), source.as_ptr(), count) };
}
