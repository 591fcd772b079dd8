//! Short paths for bytes in a row. Whatever they cannot do at once is left to the general one.
//!
//! Invariant: raw memory is touched only as the caller of an `unsafe` method has allowed.
#![expect(unsafe_code, reason = "moves bytes to and from the caller's memory")]

use core::ptr::NonNull;
use core::slice;

use super::RawWindow;
use crate::hal::Device;
use crate::reduce::Reduction;
use crate::region::{Exposed, Locked, Target};
use crate::rma::Operation;
use crate::window::peers::Peer;
use crate::{Key, Notify, Rank, Remote, Result, Span};

/// The most bytes that the short path of an accumulate holds a node's lock for.
const SHORT_ACCUMULATE: usize = 4096;
/// The most bytes that the short path of a put hands straight to the context.
const SHORT_PUT: usize = 32;

/// These end and fail as [`start_operation`](Self::start_operation) does.
impl<D: Device> RawWindow<D> {
    /// Starts a put of bytes in a row, by a shorter path.
    ///
    /// # Safety
    /// `source` is valid, and nothing writes it, until the put is locally complete.
    #[inline]
    pub unsafe fn put(
        &self,
        source: NonNull<[u8]>,
        rank: Rank,
        displacement: u64,
        notify: Notify,
    ) -> Result {
        // SAFETY: the caller's word.
        unsafe {
            match self.direct(rank, displacement, source.len())? {
                Some((far, _)) => far.copy_from(exposed(source)),
                None => return self.put_slowly(source, rank, displacement, notify),
            }
        }
        Ok(())
    }

    /// Starts a get of bytes in a row, by a shorter path.
    ///
    /// # Safety
    /// `sink` is valid, and nothing else reads or writes it, until the get is complete.
    #[inline]
    pub unsafe fn get(
        &self,
        sink: NonNull<[u8]>,
        rank: Rank,
        displacement: u64,
        notify: Notify,
    ) -> Result {
        // SAFETY: the caller's word.
        unsafe {
            match self.direct(rank, displacement, sink.len())? {
                Some((far, _)) => exposed(sink).copy_from(far),
                None => {
                    return self.get_slowly(sink, Remote::in_window(rank, displacement), notify);
                }
            }
        }
        Ok(())
    }

    /// Starts an accumulate of elements in a row, by a shorter path. With `old`, which is as long as
    /// `source`, it fetches. A no-op reads no `source`, and takes only its length.
    ///
    /// # Safety
    /// As for [`put`](Self::put) and [`get`](Self::get). The last element's padding is not touched.
    #[inline]
    pub unsafe fn accumulate(
        &self,
        how: &Reduction,
        (source, old): (NonNull<[u8]>, Option<NonNull<u8>>),
        rank: Rank,
        displacement: u64,
        notify: Notify,
    ) -> Result {
        let (len, count) = (source.len(), how.elements_in(source.len()));
        if len <= SHORT_ACCUMULATE
            && count * how.element_size() == len
            && how.is_named()
            && let Some((far, target)) = self.direct(rank, displacement, len)?
            && let Some(lock) = Locked::try_new(target.lock)
        {
            let (far, source) = (far.as_ptr(), source.as_ptr().cast());
            // SAFETY: the caller's word, and `far` has as many elements.
            unsafe {
                match old {
                    Some(old) => how.fetch_apply_raw(far, source, old.as_ptr(), count),
                    None => how.apply_raw(far, source, count),
                }
            }
            lock.hand_over(|| self.world.node().device().relax());
            return Ok(());
        }
        // SAFETY: the caller's word.
        unsafe {
            self.accumulate_slowly(
                how,
                (source, old),
                Remote::in_window(rank, displacement),
                notify,
            )
        }
    }

    /// Starts a compare-and-swap of the one element at a [`Remote::in_window`], by a shorter path. It
    /// is as [`Operation::compare_swap`].
    ///
    /// # Safety
    /// As for [`put`](Self::put) of `expected` and `new`, and [`get`](Self::get) of `old`.
    #[inline]
    pub unsafe fn compare_swap(
        &self,
        how: &Reduction,
        [expected, new, old]: [NonNull<[u8]>; 3],
        at: Remote,
    ) -> Result {
        let word = |len| [expected.len(), new.len(), old.len(), how.element_size()] == [len; 4];
        // SAFETY: the caller's word.
        unsafe {
            let rows = [exposed(expected), exposed(new), exposed(old)];
            if !how.is_padded()
                && (word(8) && self.swap_word::<8>(rows, at)
                    || word(4) && self.swap_word::<4>(rows, at))
            {
                return Ok(());
            }
            let (new, old) = (Span::from_raw(new), Span::from_raw(old));
            self.start_operation(
                Operation::compare_swap(expected.as_ref(), new, old, at, *how)?,
                Notify::NONE,
            )
        }
    }

    /// Does a compare-and-swap of `N` bytes and says so, if that needs no wait.
    #[inline(always)]
    fn swap_word<const N: usize>(
        &self,
        [expected, new, old]: [Exposed<'_>; 3],
        at: Remote,
    ) -> bool {
        if at.key != Key::NONE {
            return false;
        }
        let Ok(Some((far, target))) = self.direct(at.endpoint.rank, at.offset, N) else {
            return false;
        };
        let Some(lock) = Locked::try_new(target.lock) else { return false };
        let [mut found, mut wanted] = [[0; N]; 2];
        far.read(&mut found);
        expected.read(&mut wanted);
        if found == wanted {
            far.copy_from(new);
        }
        lock.hand_over(|| self.world.node().device().relax());
        old.write(&found);
        true
    }

    /// The bytes that an access names, once the epoch allows it, if this node reaches them.
    #[inline]
    pub(in crate::window) fn direct(
        &self,
        rank: Rank,
        displacement: u64,
        len: usize,
    ) -> Result<Option<(Exposed<'_>, Target<'_>)>> {
        let reached = self.peer(rank).and_then(Peer::data).and_then(|(target, unit)| {
            let far = target.memory.slice(displacement.checked_mul(unit.into())?, len as u64);
            Some((far.ok()?, target))
        });
        if reached.is_some() && !self.surely_admits(rank) {
            self.enter(rank)?;
        }
        Ok(reached)
    }

    /// # Safety
    /// As for [`put`](Self::put).
    #[inline(never)]
    unsafe fn put_slowly(
        &self,
        source: NonNull<[u8]>,
        rank: Rank,
        displacement: u64,
        notify: Notify,
    ) -> Result {
        if (1..=SHORT_PUT).contains(&source.len())
            && let Some(far) = self.uniform(rank, displacement, source.len())
        {
            // SAFETY: the caller's word.
            let data = unsafe { slice::from_raw_parts(source.as_ptr().cast::<u8>(), source.len()) };
            if self.world.context().lock(|context| context.put_immediate(data, far, notify)).is_ok()
            {
                self.note_traffic();
                return Ok(());
            }
        }
        // SAFETY: the caller's word.
        unsafe {
            let to = Remote::in_window(rank, displacement);
            self.start_operation(Operation::put(Span::from_raw(source), to), notify)
        }
    }

    /// # Safety
    /// As for [`get`](Self::get).
    #[inline(never)]
    unsafe fn get_slowly(&self, sink: NonNull<[u8]>, from: Remote, notify: Notify) -> Result {
        // SAFETY: the caller's word.
        unsafe { self.start_operation(Operation::get(Span::from_raw(sink), from), notify) }
    }

    /// # Safety
    /// As for [`accumulate`](Self::accumulate).
    #[inline(never)]
    unsafe fn accumulate_slowly(
        &self,
        how: &Reduction,
        (source, old): (NonNull<[u8]>, Option<NonNull<u8>>),
        to: Remote,
        notify: Notify,
    ) -> Result {
        // SAFETY: the caller's word.
        unsafe {
            let old =
                old.map(|old| Span::from_raw(NonNull::slice_from_raw_parts(old, source.len())));
            let operation = match (Span::from_raw(source), old) {
                (source, Some(old)) => Operation::get_accumulate(source, old, to, *how),
                (source, None) => Operation::accumulate(source, to, *how),
            };
            self.start_operation(operation, notify)
        }
    }

    /// The far place of an access that needs no wait and no question, on another member.
    #[inline]
    fn uniform(&self, rank: Rank, displacement: u64, len: usize) -> Option<Remote> {
        let offset = displacement.checked_mul(self.units.common()?)?;
        let fits = offset.checked_add(len as u64)? <= self.sizes.least;
        let node = self
            .node(rank)
            .ok()
            .filter(|_| fits && rank != self.rank && self.surely_admits(rank))?;
        Some(Remote::new(self.endpoint(node), self.own_region().key()).at(offset))
    }
}

/// # Safety
/// The memory is valid while the result is used.
#[inline]
unsafe fn exposed<'a>(memory: NonNull<[u8]>) -> Exposed<'a> {
    // SAFETY: the caller's word.
    unsafe { Exposed::new(memory.as_ptr().cast(), memory.len()) }
}
