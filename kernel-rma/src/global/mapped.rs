//! A peer's region, held open for loads and stores.
//!
//! Invariant: a [`Mapped`] holds one pin of the device's, so its mapping is valid while it lives.
#![expect(unsafe_code, reason = "trusts the back end's mappings")]

use crate::hal::{Device, Mapping, Route};
use crate::region::Target;
use crate::{ErrorKind, Key, Node, Rank};

/// Keeps a mapped region from being closed. Using it takes no context and no lock.
pub(crate) struct Mapped<D: Device> {
    device: &'static D,
    peer: Rank,
    key: Key,
    mapping: Mapping,
}

// SAFETY: a mapping is memory that is made to be shared, and any core may unpin it.
unsafe impl<D: Device> Send for Mapped<D> {}
// SAFETY: as for `Send`.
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
        // SAFETY: the module's invariant.
        unsafe { Target::mapped(self.mapping) }
    }
}

impl<D: Device> Drop for Mapped<D> {
    fn drop(&mut self) {
        // SAFETY: this pairs with `pin`, and every target borrowed `self`.
        unsafe { self.device.unpin(self.peer, self.key) };
    }
}
