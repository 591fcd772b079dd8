//! The fast paths of the one-sided calls.
//!
//! One applies when the arguments are valid, the datatype is predefined, and the target is memory that
//! this rank can load and store now, or a word that the device takes at once. It gives `Some(true)` if
//! it has done the call. Otherwise it has done nothing, and the general path follows. None checks that
//! MPI is running, because windows exist only then.
#![expect(unsafe_code, reason = "names the program's buffers")]

use core::ptr::{self, NonNull};

use kernel_rma::Rank;
use kernel_rma::hal::{self, Queue as _};
use kernel_rma::layout::Layout;
use kernel_rma::raw::{Direct, Exposed};
use kernel_rma::window::LockMode;

use super::side::{LocalBuffer, TargetBuffer};
use super::{Raw, WINDOWS};
use crate::mpi::datatype::{Datatype, Element, View, dense_size};
use crate::mpi::prelude::*;
use crate::mpi::{op, request};
use crate::runtime::Device;

#[inline(always)]
pub(super) fn window(win: MPI_Win) -> Option<&'static Raw> {
    Some(WINDOWS.find_early(win.0)?.raw())
}

#[inline(always)]
pub(super) fn put(win: MPI_Win, origin: LocalBuffer, to: TargetBuffer) -> Option<bool> {
    // Each platform's usual path comes alone. The general call has the other too.
    if cfg!(target_os = "none") && <Device as hal::Device>::Queue::INLINE_PUT >= size_of::<u64>() {
        return put_word(win, origin, to);
    }
    let bytes = origin.contiguous_for(to)?;
    // SAFETY: MPI requires the origin buffer to be readable during the call, and it is only read.
    let source = unsafe { Exposed::new(bytes.as_ptr().cast(), bytes.len()) };
    to.direct(window(win)?, bytes.len())?.put(source);
    Some(true)
}

/// Hands an aligned word to the device. That leaves few arguments to check: a bad count
/// gives no word's length, and `MPI_IN_PLACE` is not aligned.
#[inline(always)]
fn put_word(win: MPI_Win, origin: LocalBuffer, to: TargetBuffer) -> Option<bool> {
    const { assert!(Address::IN_PLACE.0 % 2 == 1) };
    if origin.count != to.count || origin.datatype != to.datatype {
        return None;
    }
    let len = origin.count.checked_mul(dense_size(origin.datatype)? as i64)?;
    let (start, len) =
        (NonNull::new(origin.address.pointer())?, len.cast_unsigned().try_into().ok()?);
    // SAFETY: it is read only if it is an aligned word, which MPI requires to be readable during the call.
    let source = unsafe { Exposed::new(start.as_ptr(), len) };
    // A negative rank or displacement becomes one past every window's.
    Some(window(win)?.try_put(source, Rank(to.rank.cast_unsigned()), to.displacement as u64))
}

#[inline(always)]
pub(super) fn get(win: MPI_Win, origin: LocalBuffer, from: TargetBuffer) -> Option<bool> {
    let bytes = origin.contiguous_for(from)?;
    // SAFETY: MPI requires the origin buffer of a get to be writable during the call.
    let sink = unsafe { Exposed::new(bytes.as_ptr().cast(), bytes.len()) };
    from.direct(window(win)?, bytes.len())?.get(sink);
    Some(true)
}

#[inline(always)]
pub(super) fn accumulate(
    win: MPI_Win,
    origin: LocalBuffer,
    result: Option<LocalBuffer>,
    to: TargetBuffer,
    op: MPI_Op,
) -> Option<bool> {
    let (source, old) = origin.operands_for(result, to, op == MPI_NO_OP)?;
    let (target, how) = (to.direct(window(win)?, source.len())?, op::known(op, to.datatype)?);
    // SAFETY: MPI requires the origin buffer to be readable and the result buffer to be writable
    // during the call, and `operands_for` has found them equally long.
    let buffer = |start: NonNull<u8>| unsafe { Exposed::new(start.as_ptr(), source.len()) };
    Some(target.try_accumulate(how, buffer(source.cast()), old.map(buffer)))
}

/// As [`accumulate`], for a predefined pair with padding. It fetches nothing.
#[cfg(not(target_os = "none"))]
#[inline(always)]
pub(super) fn accumulate_pairs(
    window: &Raw,
    origin: LocalBuffer,
    to: TargetBuffer,
    op: MPI_Op,
) -> Option<bool> {
    let how = op::known(op, to.datatype).filter(|how| how.is_padded() && !how.is_no_op())?;
    let is_alike = (origin.count, origin.datatype) == (to.count, to.datatype);
    if !is_alike || origin.address.0 <= Address::IN_PLACE.0 {
        return None;
    }
    let len = usize::try_from(origin.count).ok()?.checked_mul(how.element_size())?;
    // SAFETY: MPI requires these pairs to be readable during the call, and no padding is touched.
    let source = unsafe { Exposed::new(origin.address.pointer(), len) };
    Some(to.direct(window, len)?.try_accumulate(how, source, None))
}

/// The fast path of a call that gives a request, from that of its plain form.
#[inline(always)]
pub(super) fn requested(
    request: Out<MPI_Request>,
    call: impl FnOnce() -> Option<bool>,
) -> Option<bool> {
    let is_done = !request.is_missing() && call()?;
    if is_done {
        request.set(request::ENDED);
    }
    Some(is_done)
}

/// `buffers` are the value to compare with, the new value and the result.
#[inline(always)]
pub(super) fn compare_and_swap(
    win: MPI_Win,
    buffers: [Address; 3],
    at: TargetBuffer,
) -> Option<bool> {
    let len = Element::find(at.datatype).filter(|element| element.is_comparable())?.extent.into();
    let buffer = |at: Address| {
        // SAFETY: MPI requires one element at each address during the call, the result's writable.
        (at.0 > Address::IN_PLACE.0).then(|| unsafe { Exposed::new(at.pointer(), len) })
    };
    let buffers = [buffer(buffers[0])?, buffer(buffers[1])?, buffer(buffers[2])?];
    Some(at.direct(window(win)?, len)?.try_compare_swap(buffers))
}

#[inline(always)]
pub(super) fn lock(win: MPI_Win, lock_type: c_int, rank: c_int, assert: c_int) -> Option<bool> {
    let (window, rank) = (window(win)?, Rank(rank.cast_unsigned()));
    match (lock_type, assert) {
        (MPI_LOCK_SHARED, 0) => Some(window.try_lock(rank, LockMode::Shared)),
        (MPI_LOCK_EXCLUSIVE, 0) => Some(window.try_lock(rank, LockMode::Exclusive)),
        _ => None,
    }
}

/// A put in which each side is contiguous or one copy of a derived type.
#[inline]
pub(super) fn put_derived(window: &Raw, origin: LocalBuffer, to: TargetBuffer) -> Option<()> {
    derived(window, (origin, to), Datatype::layout, Direct::put_layout)
}

/// The same for a get.
#[inline]
pub(super) fn get_derived(window: &Raw, origin: LocalBuffer, from: TargetBuffer) -> Option<()> {
    derived(window, (origin, from), Datatype::layout, Direct::get_layout)
}

/// The same for an accumulate that fetches nothing.
#[inline]
pub(super) fn accumulate_derived(
    window: &Raw,
    origin: LocalBuffer,
    to: TargetBuffer,
    op: MPI_Op,
) -> Option<()> {
    let element =
        |datatype| Element::find(datatype).or_else(|| Datatype::get(datatype).ok()?.element().ok());
    let element = element(to.datatype)
        .filter(|it| element(origin.datatype).is_some_and(|other| other.handle == it.handle))?;
    let how = match op::plain(op, element.handle) {
        Some(how) => how,
        None => &op::reduction(op::predefined(op)?, element).ok()?,
    };
    let accumulate =
        |direct: Direct<'_, Device>,
         layout: &Layout<'_>,
         source: (Exposed<'_>, &Layout<'_>),
         len| { !how.is_no_op() && direct.try_accumulate_layout(how, layout, source, len) };
    derived(window, (origin, to), Datatype::element_layout, accumulate)?.then_some(())
}

#[inline(always)]
fn derived<'w, R>(
    window: &'w Raw,
    (origin, target): (LocalBuffer, TargetBuffer),
    view: View,
    access: impl FnOnce(Direct<'w, Device>, &Layout<'_>, (Exposed<'_>, &Layout<'_>), usize) -> R,
) -> Option<R> {
    let ((layout, len), (target_layout, target_len)) =
        (shape(origin.count, origin.datatype, view)?, shape(target.count, target.datatype, view)?);
    if len != target_len || len == 0 || origin.address.0 <= Address::IN_PLACE.0 {
        return None;
    }
    let end = |layout: &Layout<'static>| match ptr::eq(layout, &CONTIGUOUS) {
        true => Some(len),
        false => layout.span(0).ok()?.end.try_into().ok(),
    };
    // SAFETY: MPI requires the datatype's bytes at the origin address to be valid during the call,
    // and the access touches no others.
    let buffer = unsafe { Exposed::new(origin.address.pointer(), end(layout)?) };
    Some(access(target.direct(window, end(target_layout)?)?, target_layout, (buffer, layout), len))
}

static CONTIGUOUS: Layout<'static> = Layout::ENDLESS;

#[inline(always)]
fn shape(
    count: i64,
    datatype: MPI_Datatype,
    view: View,
) -> Option<(&'static Layout<'static>, usize)> {
    let size = match dense_size(datatype) {
        Some(size) => size,
        None => {
            let layout = view(Datatype::committed(datatype).ok()?);
            let size = layout.size().try_into().ok()?;
            let is_block = layout.is_contiguous()
                && layout.true_lower_bound() == 0
                && layout.extent() == layout.size() as i64;
            if !is_block {
                return (count == 1).then_some((layout, size));
            }
            size
        }
    };
    Some((&CONTIGUOUS, usize::try_from(count).ok()?.checked_mul(size)?))
}
