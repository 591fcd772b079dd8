//! Checking an operation at its origin, and moving its bytes there.
//!
//! Invariant: a [`Plan`] joins an operation to the [`Checked`] that was made from it. So the sides
//! that its verb uses have `len` bytes each, in whole elements; the near ones lie in pinned memory,
//! and the far one between the region's start and `end`.
#![expect(unsafe_code, reason = "copies and reduces between checked layouts")]

use core::sync::atomic::{Ordering, fence};

use super::Operation;
use super::place::{ADDRESS_SPACE, Near};
use super::verb::{MAX_COMPARED, Verb};
use crate::layout::Layout;
use crate::layout::transfer::{self, Overlap, Side};
use crate::layout::wire::encode::MAX_OFFSET;
use crate::reduce::{MAX_ELEMENT, Reduction};
use crate::region::{Exposed, Locked, Pinned, Table, Target};
use crate::{ErrorKind, Rank, Result, Span};

/// The most bytes that an origin combines under a lock at a time.
const CHUNK: usize = 32 << 10;

/// What an operation needs to be carried out.
pub(super) struct Checked {
    pub(super) len: usize,
    /// The offset past the last byte that it touches in the far region.
    pub(super) end: u64,
    source: Pinned,
    sink: Pinned,
}

impl Operation<'_> {
    /// Checks all that the origin can, but the peer, and pins the near memory.
    #[inline]
    pub(super) fn check(&self, regions: &Table) -> Result<Checked> {
        let (sends, fetches) = (self.verb.sends(), self.verb.fetches());
        let (len, element, tail) = self.measure(sends, fetches)?;
        let idle = len == 0 || self.peer().rank == Rank::NULL;
        let pin = |near: &Near<'_>, used: bool| {
            if !used || idle {
                return Span::<u8>::EMPTY.pin(regions);
            }
            if let Some(layout) = &near.layout
                && end_of(layout, 0, element, tail)? > near.span.len() as u64
            {
                return Err(ErrorKind::OutOfRange);
            }
            near.span.pin(regions)
        };
        let (source, sink) = (pin(&self.source, sends)?, pin(&self.sink, fetches)?);
        let end = if idle { Ok(0) } else { self.far_end(len as u64, element, tail) };
        let end = end.map_err(|kind| kind.at(self.peer().rank))?;
        let checked = Checked { len, end, source, sink };
        let plan = Plan { operation: self, checked: &checked };
        if sends
            && fetches
            && !idle
            && plan.source(0).overlap(plan.sink(0), len - tail as usize) == Overlap::Partial
        {
            return Err(ErrorKind::Overlaps.into());
        }
        Ok(checked)
    }

    /// The size that all sides have, that of an element, and that of an element's last padding.
    #[inline]
    fn measure(&self, sends: bool, fetches: bool) -> Result<(usize, usize, u64), ErrorKind> {
        let size = if fetches { self.sink.size() } else { self.source.size() };
        let far = self.far.layout.as_ref().map_or(size, Layout::size);
        if sends && self.source.size() != size || (sends || fetches) && far != size {
            return Err(ErrorKind::SizeMismatch);
        }
        let len = usize::try_from(far).or(Err(ErrorKind::Overflow))?;
        let Some(how) = self.verb.reduction() else { return Ok((len, 1, 0)) };
        match how.element_size() {
            _ if !how.is_named() => Err(ErrorKind::UndefinedOperation),
            size if size > MAX_ELEMENT => Err(ErrorKind::TooLong),
            size if size != len && matches!(self.verb, Verb::CompareSwap(..)) => {
                Err(ErrorKind::SizeMismatch)
            }
            _ if !how.is_whole(len) => Err(ErrorKind::Misaligned),
            size => Ok((len, size, how.tail_padding() as u64)),
        }
    }

    #[inline]
    fn far_end(&self, len: u64, element: usize, tail: u64) -> Result<u64, ErrorKind> {
        let offset = self.far.remote.offset;
        let (first, end) = match &self.far.layout {
            Some(layout) => (layout.true_lower_bound(), end_of(layout, offset, element, tail)?),
            None => (0, offset.saturating_add(len) - tail),
        };
        let null = self.far.remote.key == ADDRESS_SPACE && offset.wrapping_add_signed(first) == 0;
        if null || end > MAX_OFFSET - tail { Err(ErrorKind::OutOfRange) } else { Ok(end) }
    }
}

/// The offset past the last byte of a layout that is not empty, the last element's padding aside.
fn end_of(layout: &Layout<'_>, origin: u64, element: usize, tail: u64) -> Result<u64, ErrorKind> {
    if !layout.is_whole_elements(element) {
        return Err(ErrorKind::Misaligned);
    }
    Ok(layout.span(origin).or(Err(ErrorKind::OutOfRange))?.end - tail)
}

/// An operation that is ready to be carried out.
#[derive(Clone, Copy)]
pub(super) struct Plan<'a> {
    pub(super) operation: &'a Operation<'a>,
    pub(super) checked: &'a Checked,
}

impl<'a> Plan<'a> {
    #[inline]
    fn source(self, position: usize) -> Side<'a> {
        side(self.checked.source.memory().as_ptr(), &self.operation.source.layout, position)
    }

    #[inline]
    fn sink(self, position: usize) -> Side<'a> {
        side(self.checked.sink.memory().as_ptr(), &self.operation.sink.layout, position)
    }

    /// Goes on from byte `done` in memory that this node can load and store: to the end of a put or
    /// get, or for one chunk of an accumulate. A flag is the caller's to raise. `Again` means that
    /// the lock is held, and `relax` passes the time while another takes its turn with it.
    #[inline]
    pub(super) fn step(
        self,
        target: Target<'_>,
        done: &mut usize,
        relax: impl FnMut(),
    ) -> Result<(), ErrorKind> {
        let (Operation { verb, far, .. }, at) = (self.operation, *done);
        let region = target.claim(verb.need(), 0, self.checked.end)?;
        let far = side(region.as_ptr().wrapping_add(far.remote.offset as usize), &far.layout, at);
        if at == 0 && self.local_lies_in(region) {
            self.check_overlap(far)?;
        }
        let Some(how) = verb.reduction() else {
            self.copy(region);
            *done = self.checked.len;
            return Ok(());
        };
        let left = self.checked.len - at;
        let len = if left <= CHUNK { left } else { how.elements_in(CHUNK) * how.element_size() };
        let lock = Locked::try_new(target.lock).ok_or(ErrorKind::Again)?;
        // SAFETY: the module's invariant, and the region reaches to `end`.
        unsafe {
            match verb {
                Verb::CompareSwap(_, expected) => {
                    compare_and_swap(how, far, [self.source(0), self.sink(0)], expected);
                }
                _ if verb.fetches() => {
                    transfer::fetch_reduce(how, far, self.operand(at), self.sink(at), len);
                }
                _ => transfer::reduce(how, far, self.operand(at), len),
            }
        }
        *done += len;
        lock.hand_over(relax);
        Ok(())
    }

    /// Whether the source or the sink may share a byte with `region`.
    #[inline]
    fn local_lies_in(self, region: Exposed<'_>) -> bool {
        region.overlaps(self.checked.source.memory()) || region.overlaps(self.checked.sink.memory())
    }

    /// Refuses an operation whose result would depend on the order in which its bytes move.
    #[cold]
    fn check_overlap(self, target: Side<'_>) -> Result<(), ErrorKind> {
        let verb = &self.operation.verb;
        let len = self.checked.len - verb.reduction().map_or(0, Reduction::tail_padding);
        let local = if matches!(verb, Verb::Get) { self.sink(0) } else { self.operand(0) };
        let valid = match verb.reduction() {
            // One block is copied as by `memmove`.
            None if local.is_contiguous() && target.is_contiguous() => true,
            None => local.overlap(target, len) != Overlap::Partial,
            Some(_) => {
                (!verb.sends() || local.overlap(target, len) != Overlap::Partial)
                    && (!verb.fetches() || self.sink(0).overlap(target, len) == Overlap::None)
            }
        };
        if valid { Ok(()) } else { Err(ErrorKind::Overlaps) }
    }

    /// The source of a reduction. That of a no-op was not checked, so its layout is not walked.
    #[inline]
    fn operand(self, position: usize) -> Side<'a> {
        if self.operation.verb.sends() { self.source(position) } else { Side::buffer(&0) }
    }

    /// A whole put or get. `region` reaches to `end`.
    #[inline]
    fn copy(self, region: Exposed<'_>) {
        let (Operation { verb, source, sink, far }, Checked { len, .. }) =
            (self.operation, self.checked);
        let (origin, fetches) = (far.remote.offset as usize, verb.fetches());
        if let (None, None, None) = (&source.layout, &sink.layout, &far.layout) {
            let far = region.part(origin, *len);
            return match fetches {
                true => self.checked.sink.memory().copy_from(far),
                false => far.copy_from(self.checked.source.memory()),
            };
        }
        let far = side(region.as_ptr().wrapping_add(origin), &far.layout, 0);
        let (to, from) = if fetches { (self.sink(0), far) } else { (far, self.source(0)) };
        // Release, then acquire: as around the copies of `Exposed`, with which they pair.
        fence(Ordering::Release);
        // SAFETY: the module's invariant, and the region reaches to `end`.
        unsafe { transfer::copy(to, from, *len) };
        fence(Ordering::Acquire);
    }

    /// Fills `out` with the source's bytes from `position`, if there are that many, and says so.
    #[inline]
    pub(super) fn pack(self, position: usize, out: &mut [u8]) -> bool {
        let fits = self.operation.verb.sends() && self.holds(position, out.len());
        if fits {
            clear_padding(&self.operation.verb, out);
            // SAFETY: the module's invariant, and `holds`.
            unsafe { self.relay(Side::buffer(out.as_mut_ptr()), self.source(position), out.len()) };
        }
        fits
    }

    /// Stores `data` in the sink from `position`, if it fits there, and says so.
    #[inline]
    pub(super) fn unpack(self, position: usize, data: &[u8]) -> bool {
        let fits = self.operation.verb.fetches() && self.holds(position, data.len());
        if fits {
            // SAFETY: the module's invariant, and `holds`.
            unsafe { self.relay(self.sink(position), Side::buffer(data.as_ptr()), data.len()) };
        }
        fits
    }

    /// Whether the sides have `len` bytes from `position`, and those are whole elements.
    #[inline]
    fn holds(self, position: usize, len: usize) -> bool {
        self.checked.len.checked_sub(position).is_some_and(|left| len <= left)
            && self
                .operation
                .verb
                .reduction()
                .is_none_or(|how| how.is_whole(position) && how.is_whole(len))
    }

    /// # Safety
    ///
    /// As for [`transfer::reduce`].
    #[inline]
    unsafe fn relay(self, to: Side<'_>, from: Side<'_>, len: usize) {
        // SAFETY: the caller's word.
        unsafe {
            match self.operation.verb.reduction().filter(|how| how.is_padded()) {
                Some(how) => transfer::reduce(&how.replacing(), to, from, len),
                None => transfer::copy(to, from, len),
            }
        }
    }
}

#[inline]
fn side<'a>(origin: *const u8, layout: &'a Option<Layout<'a>>, position: usize) -> Side<'a> {
    match layout {
        Some(layout) => Side::new(origin, layout, position as u64),
        None => Side::buffer(origin.wrapping_add(position)),
    }
}

/// Keeps what a ring slot held before from travelling in the padding of elements.
#[inline]
pub(super) fn clear_padding(verb: &Verb, elements: &mut [u8]) {
    if verb.reduction().is_some_and(Reduction::is_padded) {
        elements.fill(0);
    }
}

/// Replaces the element at `target` with `new` if it is `expected`, padding aside, and then stores
/// its earlier value at `old`.
///
/// # Safety
///
/// `replace` is a replacing reduction of at most [`MAX_COMPARED`] bytes. Padding aside, an element
/// is readable at `new` and `target`, and writable at `target` and `old`.
#[inline]
pub(super) unsafe fn compare_and_swap(
    replace: &Reduction,
    target: Side<'_>,
    [new, old]: [Side<'_>; 2],
    expected: &[u8; MAX_COMPARED],
) {
    let (mut found, size) = (*expected, replace.element_size());
    // SAFETY: the caller has promised an element on each side, and `found` holds one.
    unsafe {
        transfer::reduce(replace, Side::buffer(found.as_mut_ptr()), target, size);
        if found == *expected {
            transfer::reduce(replace, target, new, size);
        }
        transfer::reduce(replace, old, Side::buffer(found.as_ptr()), size);
    }
}
