//! Regions whose keys every node knows without being told.
#![expect(unsafe_code, reason = "registers memory that the caller goes on owning")]

use core::ptr::NonNull;

use super::{Region, Vacancy};
use crate::hal::Device;
use crate::{ErrorKind, Key, Node, Plain, Result, Rights};

/// An entry of the region table that is set aside. It has the same key on every node that has
/// reserved that entry.
pub struct Reservation<D: 'static> {
    node: &'static Node<D>,
    vacancy: Vacancy,
}

impl<D: Device> Node<D> {
    /// Sets aside entry number `slot` of the region table, or answers `Busy`. A program reserves an
    /// entry once, since a second region there would have the first one's key.
    pub fn reserve(&'static self, slot: u16) -> Result<Reservation<D>> {
        let absent = if slot < self.regions.slots() { ErrorKind::Busy } else { ErrorKind::BadSize };
        Ok(Reservation { node: self, vacancy: self.regions.claim(slot).ok_or(absent)? })
    }
}

impl<D: Device> Reservation<D> {
    /// The key that the region will have, here and on the other nodes.
    pub fn key(&self) -> Key {
        self.node.regions.reserved_key(&self.vacancy)
    }

    /// Opens `memory` to peers under that key. It may be as much as the whole address space, so it
    /// may cover regions that are for word atomics alone.
    ///
    /// # Safety
    ///
    /// As for [`Node::register_raw`]. No byte is updated both under the lock and without it.
    pub unsafe fn register_raw<T: Plain>(
        self,
        memory: NonNull<[T]>,
        rights: Rights,
    ) -> Result<Region<T>> {
        let key = self.key();
        // SAFETY: the caller's word, and the entry is this node's.
        unsafe { self.node.register_raw_as((self.vacancy, key), memory, rights) }
    }
}
