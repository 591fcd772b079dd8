//! Epochs as guards.

use core::mem::ManuallyDrop;
use core::ops::Deref;

use super::closing::Close;
use super::{Access, Window};
use crate::group::Members;
use crate::hal::Device;
use crate::window::LockMode;
use crate::{Plain, Rank, Result};

/// Opening an epoch that conflicts with one that is open is refused with `WrongEpoch`.
///
/// Closing a guard tells its error. Dropping one closes it too, and leaves the error for the next of
/// these calls or [`free`](Self::free), which also finish a closing that has timed out. Forgetting a
/// guard leaves its epoch open.
impl<D: Device, T: Plain> Window<D, T> {
    /// Opens an epoch in which every member may access every other. It is collective.
    pub fn fence(&self) -> Result<Fence<'_, D, T>> {
        let access = self.access()?;
        self.raw.begin_fence().map(|()| Fence { access })
    }

    /// Lets the nodes of `origins` access this member, once each has called [`start`](Self::start).
    pub fn post(&self, origins: Members<'_>) -> Result<Exposure<'_, D, T>> {
        let access = self.access()?;
        self.raw.post(origins).map(|()| Exposure { access })
    }

    /// Opens an epoch of access to the nodes of `targets`. An access waits until its target has
    /// called [`post`](Self::post).
    pub fn start(&self, targets: Members<'static>) -> Result<Started<'_, D, T>> {
        let access = self.access()?;
        self.raw.start(targets).map(|()| Started { access })
    }

    /// Waits for a member's lock, and opens an epoch of access to it. Others can be open too.
    pub fn lock(&self, rank: Rank, mode: LockMode) -> Result<Locked<'_, D, T>> {
        let access = self.access()?;
        self.raw.lock(rank, mode).map(|()| Locked { access, rank: Some(rank) })
    }

    /// Opens an epoch of access to every member, under shared locks.
    pub fn lock_all(&self) -> Result<Locked<'_, D, T>> {
        let access = self.access()?;
        self.raw.lock_all().map(|()| Locked { access, rank: None })
    }

    /// As [`lock_all`](Self::lock_all), with no lock: see [`LockMode::Unchecked`].
    pub fn lock_all_unchecked(&self) -> Result<Locked<'_, D, T>> {
        let access = self.access()?;
        self.raw.lock_all_unchecked().map(|()| Locked { access, rank: None })
    }

    #[inline]
    fn access(&self) -> Result<Access<'_, D, T>> {
        self.pending.clear(&self.raw).map(|()| Access { window: self })
    }
}

macro_rules! guard {
    ($guard:ident, $doc:literal, $close:expr) => {
        impl<D: Device, T: Plain> $guard<'_, D, T> {
            #[doc = $doc]
            #[inline]
            pub fn close(self) -> Result {
                let guard = ManuallyDrop::new(self);
                let Window { raw, pending, .. } = guard.access.window;
                pending.end(raw, $close(&*guard))
            }
        }

        impl<D: Device, T: Plain> Drop for $guard<'_, D, T> {
            fn drop(&mut self) {
                let Window { raw, pending, .. } = self.access.window;
                pending.end_on_drop(raw, $close(&*self));
            }
        }
    };
    ($guard:ident with access, $($rest:tt)*) => {
        guard!($guard, $($rest)*);

        impl<'w, D: Device, T: Plain> Deref for $guard<'w, D, T> {
            type Target = Access<'w, D, T>;

            #[inline]
            fn deref(&self) -> &Self::Target {
                &self.access
            }
        }
    };
}

/// An epoch between fences.
#[must_use = "dropping it closes the epoch"]
pub struct Fence<'w, D: Device, T: Plain> {
    access: Access<'w, D, T>,
}

guard!(Fence with access, "Completes all members' operations. It is collective.", |_| Close::Fence);

impl<D: Device, T: Plain> Fence<'_, D, T> {
    /// Completes all members' operations and begins the next epoch, in one collective step.
    pub fn renew(&mut self) -> Result {
        self.access.window.raw.renew_fence()
    }
}

/// An epoch of access to members that post.
#[must_use = "dropping it closes the epoch"]
pub struct Started<'w, D: Device, T: Plain> {
    access: Access<'w, D, T>,
}

guard!(Started with access, "Completes its operations, and tells each target.", |_| Close::Complete);

/// An epoch in which origins access this member. It has no operations of its own.
///
/// ```compile_fail,E0599
/// # use kernel_rma::{Rank, Result, group::Members, hal::Device, window::Window};
/// fn exposed(window: &Window<impl Device, u32>, origins: Members<'_>) -> Result {
///     window.post(origins)?.put(&[1], Rank(0), 0)
/// }
/// ```
#[must_use = "dropping it waits for the origins"]
pub struct Exposure<'w, D: Device, T: Plain> {
    access: Access<'w, D, T>,
}

guard!(Exposure, "Waits until every origin has closed its own epoch.", |_| Close::Wait);

impl<D: Device, T: Plain> Exposure<'_, D, T> {
    /// Advances once, and says whether [`close`](Self::close) would return at once.
    pub fn test(&self) -> Result<bool> {
        self.access.window.raw.is_completed()
    }
}

/// An epoch under one member's lock, or under all.
#[must_use = "dropping it closes the epoch"]
pub struct Locked<'w, D: Device, T: Plain> {
    access: Access<'w, D, T>,
    rank: Option<Rank>,
}

guard!(Locked with access, "Completes its operations, and gives the locks back.", Self::closing_call);

impl<D: Device, T: Plain> Locked<'_, D, T> {
    #[inline]
    fn closing_call(&self) -> Close {
        self.rank.map_or(Close::UnlockAll, Close::Unlock)
    }

    /// Waits until all operations on `rank` are complete there.
    #[inline]
    pub fn flush(&self, rank: Rank) -> Result {
        self.access.window.raw.flush(rank)
    }

    /// As [`flush`](Self::flush), but only until their local memory is free or has its data.
    #[inline]
    pub fn flush_local(&self, rank: Rank) -> Result {
        self.access.window.raw.flush_local(rank)
    }

    /// As [`flush`](Self::flush), for every target of this epoch.
    pub fn flush_all(&self) -> Result {
        self.rank.map_or_else(|| self.access.window.raw.flush_all(), |rank| self.flush(rank))
    }

    /// As [`flush_local`](Self::flush_local), for every target of this epoch.
    pub fn flush_local_all(&self) -> Result {
        let raw = &self.access.window.raw;
        self.rank.map_or_else(|| raw.flush_local_all(), |rank| raw.flush_local(rank))
    }
}
