//! Copying and reducing between a layout and packed bytes: the fast path of [`super::transfer`].
//!
//! Invariant: a [`Mover`] exists only inside the unsafe calls below, whose callers vouch for every
//! block that the walk shows it.
#![expect(unsafe_code, reason = "moves bytes in memory that no reference may cover")]

use super::Side;
use super::walk::{Place, Rows, Visitor};
use crate::copy::{self, Strides};
use crate::reduce::Reduction;
use crate::region::Exposed;

/// What is done to a target's bytes with those of a source.
pub(super) trait Action: Copy {
    /// # Safety
    /// `len` bytes are valid at both addresses.
    unsafe fn block(self, target: *mut u8, source: *const u8, len: usize);

    /// # Safety
    /// Every row of `len` bytes is valid on both sides.
    unsafe fn rows(self, target: *mut u8, source: *const u8, len: usize, rows: Strides);
}

/// Copies them.
#[derive(Clone, Copy)]
pub(super) struct Replace;

impl Action for Replace {
    #[inline(always)]
    unsafe fn block(self, target: *mut u8, source: *const u8, len: usize) {
        // SAFETY: the caller has promised these bytes, and `run` is called through `opaque`.
        unsafe { copy::short_or_long(target, source, len) }
    }

    #[inline(always)]
    unsafe fn rows(self, target: *mut u8, source: *const u8, len: usize, rows: Strides) {
        // SAFETY: the caller has promised these rows.
        unsafe { copy::strided(target, source, len, rows) }
    }
}

/// Combines them. Every block is whole elements.
impl Action for &Reduction {
    #[inline(always)]
    unsafe fn block(self, target: *mut u8, source: *const u8, len: usize) {
        // SAFETY: the caller has promised these elements.
        unsafe { self.apply_raw(target, source, self.elements_in(len)) }
    }

    #[inline(always)]
    unsafe fn rows(self, target: *mut u8, source: *const u8, len: usize, rows: Strides) {
        // SAFETY: the caller has promised these rows of elements.
        unsafe { self.apply_strided(target, source, self.elements_in(len), &rows) }
    }
}

/// With `UNPACKS` the layout is the target, and otherwise the source.
struct Mover<A, const UNPACKS: bool> {
    action: A,
    origin: *mut u8,
    packed: *mut u8,
}

impl<A, const UNPACKS: bool> Mover<A, UNPACKS> {
    #[inline(always)]
    fn target_first<T>(laid_out: T, packed: T) -> (T, T) {
        if UNPACKS { (laid_out, packed) } else { (packed, laid_out) }
    }

    #[inline(always)]
    fn ends(&self, place: Place) -> (*mut u8, *mut u8) {
        Self::target_first(
            Side::address(self.origin, place.offset),
            self.packed.wrapping_add(place.index),
        )
    }
}

impl<A: Action, const UNPACKS: bool> Visitor for Mover<A, UNPACKS> {
    const IN_ORDER: bool = false;

    #[inline(always)]
    fn block(&mut self, place: Place, len: usize) -> Option<()> {
        let (target, source) = self.ends(place);
        // SAFETY: the block is among the bytes that the caller of `run` has promised.
        unsafe { self.action.block(target, source, len) };
        Some(())
    }

    #[inline(always)]
    fn rows(&mut self, first: Place, len: usize, rows: Rows) -> Option<()> {
        let (target, source) = self.ends(first);
        let (target_stride, source_stride) =
            Self::target_first(rows.stride as isize, rows.pitch as isize);
        let rows = Strides { count: rows.count, target_stride, source_stride };
        // SAFETY: the rows are among the bytes that the caller of `run` has promised.
        unsafe { self.action.rows(target, source, len, rows) };
        Some(())
    }
}

/// # Safety
/// `side` holds `len` bytes, and as many are valid at `packed`.
unsafe fn run<A: Action, const UNPACKS: bool>(
    action: A,
    side: &Side<'_>,
    packed: *mut u8,
    len: usize,
) {
    let mut mover = Mover::<A, UNPACKS> { action, origin: side.origin, packed };
    side.layout.walk(side.position..side.position + len as u64, &mut mover);
}

/// Applies `action` to `len` bytes of `target`, with those at `source`.
///
/// # Safety
/// `target` holds `len` bytes, and as many are readable at `source`.
#[inline]
pub(super) unsafe fn unpack<A: Action>(action: A, target: &Side<'_>, source: *mut u8, len: usize) {
    // SAFETY: the caller has promised both sides.
    unsafe { copy::opaque(run::<A, true> as unsafe fn(_, _, _, _))(action, target, source, len) }
}

/// Applies `action` to `len` bytes at `target`, with those of `source`.
///
/// # Safety
/// `source` holds `len` bytes, and as many are writable at `target`.
#[inline]
pub(super) unsafe fn pack<A: Action>(action: A, target: *mut u8, source: &Side<'_>, len: usize) {
    // SAFETY: the caller has promised both sides.
    unsafe { copy::opaque(run::<A, false> as unsafe fn(_, _, _, _))(action, source, target, len) }
}

/// Applies `action` to the `blocks` of `target`, each an offset and a length, with the bytes of `source`.
#[inline]
pub(super) fn scatter<A: Action, B>(action: A, target: Exposed<'_>, blocks: B, source: &[u8])
where
    B: Iterator<Item = (u64, usize)>,
{
    // SAFETY: the bytes stay valid during the call, and as its source are only read.
    let source = unsafe { Exposed::new(source.as_ptr().cast_mut(), source.len()) };
    copy::opaque(run_blocks::<A, B, true> as fn(_, _, _, _))(action, target, blocks, source);
}

/// Copies the `blocks` of `source`, each an offset and a length, to `target`.
#[inline]
pub(super) fn gather<B>(target: Exposed<'_>, source: Exposed<'_>, blocks: B)
where
    B: Iterator<Item = (u64, usize)>,
{
    copy::opaque(run_blocks::<Replace, B, false> as fn(_, _, _, _))(
        Replace, source, blocks, target,
    );
}

/// It stops at a block that does not lie in both memories.
fn run_blocks<A: Action, B: Iterator<Item = (u64, usize)>, const UNPACKS: bool>(
    action: A,
    memory: Exposed<'_>,
    blocks: B,
    mut packed: Exposed<'_>,
) {
    for (offset, len) in blocks {
        let (Ok(block), true) = (memory.slice(offset, len as u64), len <= packed.len()) else {
            return;
        };
        let (target, source) = Mover::<A, UNPACKS>::target_first(block.as_ptr(), packed.as_ptr());
        // SAFETY: both memories have just been found to hold these `len` bytes.
        unsafe { action.block(target, source, len) };
        packed = packed.part(len, usize::MAX);
    }
}

/// Applies `action` between two layouts through a small buffer, which is faster than pairing their
/// blocks if those are short and uneven. `element` divides every block and `len`, and is at most
/// [`MAX_ELEMENT`](crate::reduce::MAX_ELEMENT).
///
/// # Safety
/// Both sides hold `len` bytes.
#[inline(never)]
pub(super) unsafe fn relay(
    action: impl Action,
    [target, source]: [&Side<'_>; 2],
    len: usize,
    element: usize,
) {
    const BUFFER: usize = 2048;
    let mut buffer = core::mem::MaybeUninit::<[u8; BUFFER]>::uninit();
    let (buffer, chunk) = (buffer.as_mut_ptr().cast(), BUFFER - BUFFER % element);
    for done in (0..len).step_by(chunk) {
        let [target, source] =
            [target, source].map(|side| Side { position: side.position + done as u64, ..*side });
        let len = chunk.min(len - done);
        // SAFETY: these are some of the bytes that the sides hold, and the buffer has room for them.
        unsafe {
            pack(Replace, buffer, &source, len);
            unpack(action, &target, buffer, len);
        }
    }
}
