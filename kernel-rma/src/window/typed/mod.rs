//! Windows of typed elements, in safe Rust.

mod access;
mod closing;
mod epochs;
mod lent;
mod memory;
mod view;

use core::fmt;

pub use access::{Access, Place};
use closing::PendingCloses;
pub use epochs::{Exposure, Fence, Locked, Started};
pub use memory::Attachment;
pub use view::View;

use self::lent::Lent;
use super::RawWindow;
use crate::hal::Device;
use crate::{Plain, Rank, Result, Span};

/// Elements on each member of a group, which the members access in epochs.
///
/// Members may have different numbers of elements, or none, and different types: an index counts in
/// the target's elements. Making a window is collective, and if it fails on one member it fails on
/// all. [`World::close`](crate::World::close) is refused while a window is neither freed nor dropped.
#[must_use = "a dropped window can never be freed"]
pub struct Window<D: Device, T> {
    raw: RawWindow<D>,
    memory: Lent<T>,
    pending: PendingCloses,
}

impl<D: Device, T: Plain> Window<D, T> {
    /// This member's own elements.
    #[inline]
    pub fn local(&self) -> View<'_, T> {
        View::new(self.raw.own_region().exposed())
    }

    /// This member's own elements, as the local side of an operation or a message.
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
}

impl<D: Device, T: Plain> fmt::Debug for Window<D, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window")
            .field("rank", &self.raw.rank())
            .field("len", &self.local().len())
            .finish()
    }
}
