//! Windows of typed elements, in safe Rust.
//!
//! Invariant: `owned` is memory that the window was given for good, and that only its regions reach
//! until it has been freed.
#![expect(unsafe_code, reason = "hands memory to a group and takes it back")]

mod access;
mod attachment;
mod ending;
mod epochs;
mod view;

use core::fmt;
use core::marker::PhantomData;
use core::ptr::NonNull;

pub use access::{Access, Place};
pub use attachment::Attachment;
use ending::Leftovers;
pub use epochs::{Exposure, Fence, Locked, Started};
pub use view::View;

use super::RawWindow;
use crate::global::register::Unopened;
use crate::global::zeroed;
use crate::group::Group;
use crate::hal::Device;
use crate::{Arena, ErrorKind, NotRegistered, Plain, Rank, Result, Span};

/// Elements on each member of a group, which the members access in epochs.
///
/// Members may have different numbers of elements, or none, and different types: an index counts in
/// the target's elements. Making a window is collective, and if it fails on one member it fails on
/// all. [`World::close`](crate::World::close) is refused while a window is neither freed nor dropped.
#[must_use = "a dropped window can never be freed"]
pub struct Window<D: Device, T> {
    raw: RawWindow<D>,
    owned: Owned<T>,
    leftovers: Leftovers,
}

/// Stands for a `&'static mut [T]`.
struct Owned<T>(NonNull<[u8]>, PhantomData<T>);

// SAFETY: as for the slice.
unsafe impl<T: Send> Send for Owned<T> {}
// SAFETY: a shared reference reaches none of the elements.
unsafe impl<T: Send> Sync for Owned<T> {}

impl<T: Plain> Owned<T> {
    fn new(memory: &'static mut [T]) -> Self {
        const { assert!(size_of::<T>() > 0, "a window's elements need a size") };
        let len = size_of_val(memory);
        Self(NonNull::slice_from_raw_parts(NonNull::from(memory).cast(), len), PhantomData)
    }

    /// # Safety
    /// No region is open on it.
    unsafe fn into_slice(self) -> &'static mut [T] {
        // SAFETY: this is the slice that `new` was given, and the caller's word.
        unsafe {
            NonNull::slice_from_raw_parts(self.0.cast(), self.0.len() / size_of::<T>()).as_mut()
        }
    }
}

impl<D: Device, T: Plain> Window<D, T> {
    const UNIT: u32 = {
        assert!(size_of::<T>() <= u32::MAX as usize, "a displacement unit has 32 bits");
        size_of::<T>() as u32
    };

    /// Takes `len` zeroed elements from `arena` on this member. If any member has too little, none
    /// takes any.
    pub fn allocate(group: Group<D>, arena: &mut Arena, len: usize) -> Result<Self> {
        let (mut owned, room) = (Owned::new(&mut []), zeroed::check::<T>(arena, len));
        let mut provide = |_| {
            owned = Owned::new(zeroed::take(arena, len)?);
            Ok(owned.0)
        };
        let bytes = room.map(|_| len * size_of::<T>());
        // SAFETY: the slice was ours for ever, and is given up.
        let raw = unsafe { RawWindow::fixed(group, bytes, Self::UNIT, &mut provide) }?;
        Ok(Self::over(raw, owned))
    }

    /// Makes a window of `memory`, which keeps its contents and comes back from
    /// [`free`](Self::free), or with the error. Only a time-out can keep it.
    pub fn new(group: Group<D>, memory: &'static mut [T]) -> Result<Self, NotRegistered<T>> {
        let owned = Owned::new(memory);
        let bytes = owned.0;
        // SAFETY: the slice was ours for ever, and is given up.
        match unsafe { RawWindow::fixed(group, Ok(bytes.len()), Self::UNIT, &mut |_| Ok(bytes)) } {
            Ok(raw) => Ok(Self::over(raw, owned)),
            Err(Unopened { error, exposed: true }) => Err(NotRegistered { error, memory: &mut [] }),
            Err(Unopened { error, .. }) => {
                // SAFETY: it is closed again.
                Err(NotRegistered { error, memory: unsafe { owned.into_slice() } })
            }
        }
    }

    /// As [`allocate`](Self::allocate), in one block from rank 0's arena that every member can load
    /// and store through [`shared`](Self::shared). Rank 0 gets all of it back from `free`.
    ///
    /// # Errors
    /// `NotMapped` unless all members are in one domain.
    pub fn allocate_shared(group: Group<D>, arena: &mut Arena, len: usize) -> Result<Self> {
        let mut owned = Owned::new(&mut []);
        let mut provide = |total: usize| {
            owned = Owned::new(zeroed::take(arena, total.div_ceil(size_of::<T>()))?);
            Ok(owned.0)
        };
        let bytes = len.checked_mul(size_of::<T>()).ok_or(ErrorKind::Overflow.into());
        // SAFETY: the slice was ours for ever, and is given up.
        let raw = unsafe {
            RawWindow::shared(
                group,
                bytes,
                Self::UNIT,
                core::num::NonZero::<usize>::MIN,
                &mut provide,
            )
        }?;
        Ok(Self::over(raw, owned))
    }

    /// Makes a window with no memory, to which members [`attach`](Self::attach) some. Its accesses
    /// name an [address](Attachment::address) in place of an index.
    pub fn dynamic(group: Group<D>) -> Result<Self> {
        Ok(Self::over(RawWindow::create_dynamic(group)?, Owned::new(&mut [])))
    }

    fn over(raw: RawWindow<D>, owned: Owned<T>) -> Self {
        Self { raw, owned, leftovers: Leftovers::new() }
    }

    /// This member's own elements.
    #[inline]
    pub fn local(&self) -> View<'_, T> {
        View::new(self.raw.own_region().exposed())
    }

    /// This member's own elements, as the near side of an operation or a message.
    #[inline]
    pub fn span(&self) -> Span<T> {
        self.raw.own_region().span().cast()
    }

    /// A member's elements, for loads and stores: see [`RawWindow::shared_memory`].
    pub fn shared(&self, rank: Rank) -> Result<View<'_, T>> {
        self.raw.view(rank).map(|(memory, _)| View::new(memory))
    }

    /// Orders loads and stores against peers' accesses, and lets those make progress.
    #[inline]
    pub fn sync(&self) {
        self.raw.sync();
    }

    /// Waits until all members have entered, closes the window, and gives back the memory that it
    /// was made from. It leaves the window stale.
    pub fn free(&mut self) -> Result<&'static mut [T]> {
        self.leftovers.clear(&self.raw)?;
        self.raw.free()?;
        // SAFETY: the window has been freed.
        Ok(unsafe { core::mem::replace(&mut self.owned, Owned::new(&mut [])).into_slice() })
    }
}

impl<D: Device, T: Plain> fmt::Debug for Window<D, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window")
            .field("rank", &self.raw.rank())
            .field("len", &self.local().len())
            .finish()
    }
}
