//! Puts, gets, accumulates and atomics on memory that this node can load and store.
//!
//! They are the methods of [`Target`], whoever starts them: a context, a window, a segment or a C
//! interface. The caller has checked the rights, and narrowed the target to the bytes that the access
//! names. Each method checks that its local operands are long enough, so all of them are safe.
//!
//! An accumulate holds the lock of the memory's node, for at most [`CHUNK`] bytes at a time. The
//! methods named `try_` do nothing if another has that lock; their `relax` passes the time while
//! one that has tried meanwhile takes its turn.
#![expect(unsafe_code, reason = "runs copies and reduction kernels on mapped memory")]

use core::sync::atomic::{Ordering, fence};

use zerocopy::IntoBytes;

use super::{Port, Progress, Rest, SharedContext};
use crate::copy::{self, Strides};
use crate::hal::{Device, Mapping, Queue, Route};
use crate::layout::{Input, Side, transfer};
use crate::reduce::{MAX_ELEMENT, Reduction};
use crate::region::{Exposed, Locked, Pinned, Target};
use crate::{ErrorKind, Key, Node, Rank, Result, Rights};

/// The most bytes that are combined under one hold of a node's lock.
pub(crate) const CHUNK: usize = 32 << 10;
/// The largest element of a compare-and-swap.
pub(crate) const MAX_COMPARED: usize = 16;

/// Keeps a peer's mapped region from being closed. Using it takes no context and no lock.
pub(crate) struct Mapped<D: Device> {
    device: &'static D,
    peer: Rank,
    key: Key,
    mapping: Mapping,
}

// SAFETY: a mapping is memory that is made to be shared, and any core may unpin it.
unsafe impl<D: Device> Send for Mapped<D> {}
// SAFETY: a shared reference gives only a `Target`, which is `Sync`.
unsafe impl<D: Device> Sync for Mapped<D> {}

impl<D: Device> Mapped<D> {
    /// Pins a region of a node in the job, unless it is not mapped.
    pub(crate) fn pin(
        node: &'static Node<D>,
        peer: Rank,
        key: Key,
    ) -> Result<Option<Self>, ErrorKind> {
        let device = node.device();
        if !device.route(peer).contains(Route::DIRECT) {
            return Ok(None);
        }
        Ok(device.pin(peer, key)?.map(|mapping| Self { device, peer, key, mapping }))
    }

    #[inline]
    pub(crate) fn target(&self) -> Target<'_> {
        // SAFETY: the device keeps the mapping valid until `drop` unpins it.
        unsafe { Target::mapped(self.mapping) }
    }
}

impl<D: Device> Drop for Mapped<D> {
    fn drop(&mut self) {
        // SAFETY: this pairs with `pin`, and every target borrowed `self`.
        unsafe { self.device.unpin(self.peer, self.key) };
    }
}

/// Keeps a region open, on this node or on a peer.
pub(crate) enum Pin<D: Device> {
    Own(Pinned, &'static Node<D>),
    Mapped(Mapped<D>),
}

impl<D: Device> Pin<D> {
    /// Pins a region, unless this node cannot load and store it.
    pub(crate) fn new(
        node: &'static Node<D>,
        owner: Rank,
        key: Key,
    ) -> Result<Option<Self>, ErrorKind> {
        if owner == node.rank() {
            return Ok(Some(Self::Own(node.regions.pin(key)?, node)));
        }
        Ok(Mapped::pin(node, owner, key)?.map(Self::Mapped))
    }

    pub(crate) fn target(&self) -> Target<'_> {
        match self {
            Self::Own(pinned, node) => pinned.target(node),
            Self::Mapped(mapped) => mapped.target(),
        }
    }
}

impl<D: Device> Port<D> {
    /// Lends `access` a checked peer's region if it is mapped here, and else gives `None`.
    #[inline(always)]
    pub(crate) fn mapped<R>(
        &mut self,
        peer: Rank,
        key: Key,
        access: impl FnOnce(Target<'_>) -> Result<R, ErrorKind>,
    ) -> Result<Option<R>> {
        if !self.is_direct(peer) {
            return Ok(None);
        }
        // SAFETY: the mapping is valid until `direct` returns, and `access` cannot keep the target.
        let outcome =
            self.queue.direct(peer, key, |mapping| access(unsafe { Target::mapped(mapping) }));
        outcome.map_err(ErrorKind::from).and_then(Option::transpose).map_err(|kind| kind.at(peer))
    }

    /// As [`mapped`](Self::mapped), and this node's own regions always are. The answer stays the
    /// same for a region's life, so a direct update never overtakes a queued one.
    #[inline]
    pub(crate) fn reachable<R>(
        &mut self,
        peer: Rank,
        key: Key,
        access: impl FnOnce(Target<'_>) -> Result<R, ErrorKind>,
    ) -> Result<Option<R>> {
        if peer == self.endpoint.rank {
            return self.node.target(key, access).map(Some).map_err(|kind| kind.at(peer));
        }
        self.mapped(peer, key, access)
    }
}

/// Which way a copy goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Put,
    Get,
}

impl Direction {
    #[inline(always)]
    pub(crate) fn right(self) -> Rights {
        if self == Self::Put { Rights::WRITE } else { Rights::READ }
    }

    /// The side that is written, and the side that is read.
    #[inline(always)]
    fn order<T>(self, remote: T, local: T) -> (T, T) {
        if self == Self::Put { (remote, local) } else { (local, remote) }
    }
}

/// Blocks of equal length, each side with its own distance between them. All are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strip {
    /// The length of a block.
    pub len: usize,
    /// How many blocks there are.
    pub count: usize,
    /// From one block's start to the next in this node's memory.
    pub local_stride: usize,
    /// The same in the segment.
    pub remote_stride: usize,
}

impl Strip {
    /// One contiguous block.
    #[inline]
    pub const fn contiguous(len: usize) -> Self {
        Self { len, count: 1, local_stride: 0, remote_stride: 0 }
    }

    /// The bytes from the first block's start to the last one's end, on a side with this stride.
    #[inline]
    pub(crate) fn extent(self, stride: usize) -> usize {
        let last = self.count.checked_sub(1);
        last.map_or(0, |last| last.saturating_mul(stride).saturating_add(self.len))
    }

    #[inline]
    fn check(self, remote: Exposed<'_>, local: Exposed<'_>) {
        assert!(
            self.extent(self.remote_stride) <= remote.len()
                && self.extent(self.local_stride) <= local.len(),
            "a transfer stays inside its memory"
        );
    }

    #[inline]
    fn rows(self, direction: Direction, count: usize) -> Strides {
        let (target_stride, source_stride) =
            direction.order(self.remote_stride as isize, self.local_stride as isize);
        Strides { count, target_stride, source_stride }
    }
}

impl Target<'_> {
    /// Narrows the target to the bytes that an access names, as [`claim`](Self::claim) does.
    #[inline(always)]
    pub(crate) fn narrow(self, need: Rights, offset: u64, len: usize) -> Result<Self, ErrorKind> {
        self.claim(need, offset, len as u64).map(|memory| Self { memory, ..self })
    }

    /// Puts or gets contiguous bytes, as many as both sides have. The sides may overlap.
    #[inline(always)]
    pub(crate) fn copy(self, direction: Direction, local: Exposed<'_>) {
        let (to, from) = direction.order(self.memory, local);
        to.copy_from(from);
    }

    /// Puts or gets strided blocks.
    #[inline]
    pub(crate) fn copy_strided(self, direction: Direction, local: Exposed<'_>, strip: Strip) {
        if strip.count == 1 {
            return self.copy(direction, local.part(0, strip.len));
        }
        strip.check(self.memory, local);
        let ((to, from), rows) =
            (direction.order(self.memory, local), strip.rows(direction, strip.count));
        // SAFETY: `check` has found every block inside both sides, which are exposed memory.
        fenced(|| unsafe { copy::strided(to.as_ptr(), from.as_ptr(), strip.len, rows) });
    }

    /// Puts or gets `len` bytes between any two layouts, of which `remote` lies over a target.
    #[inline]
    pub(crate) fn copy_layouts(
        direction: Direction,
        remote: Side<'_>,
        local: Side<'_>,
        len: usize,
    ) {
        let (to, from) = direction.order(remote, local);
        fenced(|| transfer::copy(to, from.into(), len));
    }

    /// Whether [`accumulate`](Self::accumulate) takes `len` bytes of `how`'s elements as a peer
    /// would. If not, the general path says why not.
    #[inline(always)]
    pub(crate) fn accumulates(how: &Reduction, len: usize) -> bool {
        let size = how.element_size();
        how.is_named() && size <= MAX_ELEMENT && (len == size || how.is_whole(len))
    }

    /// Combines `source` into the bytes, stores their earlier values in `old`, and says so. It does
    /// nothing unless they are at most a chunk of whole elements.
    #[inline(always)]
    pub(crate) fn try_accumulate(
        self,
        how: &Reduction,
        (source, old): (Exposed<'_>, Option<Exposed<'_>>),
        relax: impl FnMut(),
    ) -> bool {
        let len = self.memory.len();
        let fits = source.len() >= len && old.is_none_or(|old| old.len() >= len);
        let count = match len {
            _ if !fits || !Self::accumulates(how, len) => return false,
            _ if len == how.element_size() => 1,
            ..=CHUNK => how.elements_in(len),
            _ => return false,
        };
        let Some(lock) = Locked::try_new(self.lock) else { return false };
        let (to, from) = (self.memory.as_ptr(), source.as_ptr());
        // SAFETY: each side is exposed memory of at least `len` bytes, which are `count` elements.
        unsafe { combine(how, [to, from], old.map(Exposed::as_ptr), count, &Strides::ONE) };
        lock.hand_over(relax);
        true
    }

    /// As [`try_accumulate`](Self::try_accumulate), for any number of strided elements, a chunk at a
    /// time. Only a single block can have an `old`. It advances `context` while it waits for the lock.
    ///
    /// # Errors
    /// `Misaligned` unless a block is whole elements, and `TimedOut` at `peer`, perhaps after some
    /// chunks.
    #[inline]
    pub(crate) fn accumulate<D: Device>(
        self,
        how: &Reduction,
        (source, old): (Exposed<'_>, Option<Exposed<'_>>),
        strip: Strip,
        (context, peer): (&SharedContext<D>, Rank),
    ) -> Result {
        let (size, width) = (how.element_size(), how.elements_in(strip.len));
        if width * size != strip.len {
            return Err(ErrorKind::Misaligned.into());
        }
        strip.check(self.memory, source);
        assert!(old.is_none_or(|old| strip.count == 1 && strip.len <= old.len()));
        let chunk = |block: usize, blocks, first: usize, elements| {
            let lock =
                Locked::try_new(self.lock).map_or_else(|| self.await_lock(context, peer), Ok)?;
            let at = |side: Exposed<'_>, stride| {
                side.as_ptr().wrapping_add(block * stride + first * size)
            };
            let sides = [at(self.memory, strip.remote_stride), at(source, strip.local_stride)];
            let rows = strip.rows(Direction::Put, blocks);
            // SAFETY: these are some of the strip's elements, which the checks above found in each side.
            unsafe { combine(how, sides, old.map(|old| at(old, 0)), elements, &rows) };
            lock.hand_over(|| context.node().device().relax());
            Ok(())
        };
        match strip.len.saturating_mul(strip.count) {
            0 => Ok(()),
            1..=CHUNK => chunk(0, strip.count, 0, width),
            _ => {
                let (blocks, elements) =
                    ((CHUNK / strip.len).max(1), how.elements_in(CHUNK).max(1));
                for block in (0..strip.count).step_by(blocks) {
                    for first in (0..width).step_by(elements) {
                        let (blocks_left, left) = (strip.count - block, width - first);
                        chunk(block, blocks.min(blocks_left), first, elements.min(left))?;
                    }
                }
                Ok(())
            }
        }
    }

    /// The lock is taken outside the wait, whose handlers may need it.
    #[cold]
    fn await_lock<D: Device>(
        &self,
        mut context: &SharedContext<D>,
        peer: Rank,
    ) -> Result<Locked<'_>> {
        loop {
            context.node().device().relax();
            if let Some(lock) = Locked::try_new(self.lock) {
                return Ok(lock);
            }
            context.retry(|port| {
                // Nothing wakes a context when a lock is let go of.
                port.rest_at_most(Rest::Spin);
                Locked::try_new(self.lock).map(drop).ok_or(ErrorKind::Again.at(peer))
            })?;
        }
    }

    /// Combines `len` bytes between any layouts, of which `remote` lies over this target, and says
    /// so. With `expected` it is a compare-and-swap.
    #[inline]
    pub(crate) fn try_accumulate_layouts(
        self,
        (how, expected): (&Reduction, Option<&[u8; MAX_COMPARED]>),
        (remote, source, old): (Side<'_>, Input<'_>, Option<Side<'_>>),
        len: usize,
        relax: impl FnMut(),
    ) -> bool {
        let Some(lock) = Locked::try_new(self.lock) else { return false };
        match (old, expected) {
            (Some(old), Some(expected)) => Self::compare_swap(how, remote, source, old, expected),
            (Some(old), None) => transfer::fetch_reduce(how, remote, source, old, len),
            (None, _) => transfer::reduce(how, remote, source, len),
        }
        lock.hand_over(relax);
        true
    }

    /// Replaces the element at `remote` with `new` if it is `expected`, padding aside, and then stores
    /// its earlier value at `old`. `replace` is a replacing reduction, and the caller has the lock.
    #[inline]
    pub(crate) fn compare_swap(
        replace: &Reduction,
        remote: Side<'_>,
        new: Input<'_>,
        old: Side<'_>,
        expected: &[u8; MAX_COMPARED],
    ) {
        let (mut found, size) = (*expected, replace.element_size());
        transfer::reduce(replace, Side::buffer(&mut found[..]), remote.into(), size);
        if found == *expected {
            transfer::reduce(replace, remote, new, size);
        }
        transfer::reduce(replace, old, Input::buffer(&found), size);
    }

    /// Stores what `next` makes of a word of 4 or 8 bytes, if anything, and gives the word's earlier
    /// value and the lock, which is still held.
    #[inline(always)]
    pub(crate) fn try_update_word(
        &self,
        next: impl FnOnce(u64) -> Option<u64>,
    ) -> Option<(u64, Locked<'_>)> {
        let lock = Locked::try_new(self.lock)?;
        let old = load(self.memory);
        next(old).into_iter().for_each(|new| store(self.memory, new));
        Some((old, lock))
    }

    /// Replaces a word of 4 or 8 bytes with `new` if it equals `expected`, stores its earlier value
    /// in `old`, and says so.
    #[inline(always)]
    pub(crate) fn try_compare_swap_word(
        self,
        [expected, new, old]: [Exposed<'_>; 3],
        relax: impl FnMut(),
    ) -> bool {
        let swap = |found| (found == load(expected)).then(|| load(new));
        let Some((found, lock)) = self.try_update_word(swap) else { return false };
        store(old, found);
        lock.hand_over(relax);
        true
    }
}

/// Orders a copy as those of [`Exposed`] are, with whose fences these pair.
#[inline(always)]
fn fenced(copy: impl FnOnce()) {
    fence(Ordering::Release);
    copy();
    fence(Ordering::Acquire);
}

/// # Safety
/// The `rows` of `count` elements are valid at both `sides`, the target's and the source's. With an
/// `old`, there is one row, and as many elements are writable there.
#[inline(always)]
unsafe fn combine(
    how: &Reduction,
    [to, from]: [*mut u8; 2],
    old: Option<*mut u8>,
    count: usize,
    rows: &Strides,
) {
    // SAFETY: the caller has promised these elements on each side.
    unsafe {
        match old {
            Some(old) => how.fetch_apply_raw(to, from, old, count),
            None => how.apply_strided(to, from, count, rows),
        }
    }
}

/// Where a word's bytes start among those of a `u64`, whose low ones they are.
#[inline(always)]
fn low(word: Exposed<'_>) -> usize {
    if cfg!(target_endian = "big") { 8 - word.len().min(8) } else { 0 }
}

#[inline(always)]
fn load(word: Exposed<'_>) -> u64 {
    let mut value = 0u64;
    word.read(&mut value.as_mut_bytes()[low(word)..]);
    value
}

#[inline(always)]
fn store(word: Exposed<'_>, value: u64) {
    word.write(&value.as_bytes()[low(word)..]);
}
