//! Attaching memory to a dynamic window, and finding it from another member.
//!
//! An origin asks the target which range holds an address. It keeps the answer only if it can read
//! the target's count of detaches, and while that stays the same.
#![expect(unsafe_code, reason = "opens the caller's memory")]

use core::ops;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;

use super::{Memory, RawWindow};
use crate::hal::Device;
use crate::window::directory::Range;
use crate::window::inquiry::{Extent, Subject};
use crate::{ErrorKind, Progress, Rank, Result, Rights};

impl<D: Device> RawWindow<D> {
    /// Opens `memory` to the members, at its own address. It takes a slot of the region table.
    ///
    /// # Errors
    /// `NotDynamic`, `Overlaps` or `OutOfRegions`.
    ///
    /// # Safety
    /// Until it has been detached or the window freed, the memory stays valid, no reference covers
    /// it, and it may be given any bytes.
    pub unsafe fn attach(&self, memory: NonNull<[u8]>) -> Result {
        let (window, base) = (self.dynamic_index()?, memory.addr().get() as u64);
        self.runtime.with_books(|books, port| {
            if books.directory.overlaps(window, base, memory.len() as u64) {
                return Err(ErrorKind::Overlaps.into());
            }
            // SAFETY: the caller's word.
            let region = unsafe { port.node().register_raw(memory, Rights::FULL) }?;
            books.directory.insert(Range { window, base, region });
            Ok(())
        })
    }

    /// Closes the range that was attached at `address`, once no access is under way in it.
    ///
    /// # Errors
    /// `NotDynamic`, or `OutOfRange` if no range starts there.
    pub fn detach(&self, address: u64) -> Result {
        let detached = self.detach_range(self.dynamic_index()?, Some(address))?;
        if detached { Ok(()) } else { Err(ErrorKind::OutOfRange.into()) }
    }

    /// Closes the range at `base`, or else any, and says whether there was one.
    pub(super) fn detach_range(&self, window: u16, base: Option<u64>) -> Result<bool> {
        let found = self.runtime.with_books(|books, _| books.directory.remove(window, base));
        let Some(mut range) = found else { return Ok(false) };
        // Relaxed: an origin learns of the detach by other means, which order this too.
        self.control.own().detaches.fetch_add(1, Relaxed);
        match self.runtime.context().deregister(&mut range.region) {
            Ok(_) => Ok(true),
            Err(error) => {
                self.runtime.with_books(|books, _| books.directory.insert(range));
                Err(error)
            }
        }
    }

    /// The one range of a member that holds all of `bytes`.
    pub(super) fn attached(
        &self,
        rank: Rank,
        node: Rank,
        bytes: ops::Range<u64>,
    ) -> Result<Extent> {
        // Relaxed: see `detach_range`.
        let version = self.control_of(rank).map(|control| control.own().detaches.load(Relaxed));
        let range =
            self.runtime.inquire(Subject { window: self.key, node, version }, Some(bytes.start))?;
        let within = range.base <= bytes.start && bytes.end - range.base <= range.len;
        if within { Ok(range) } else { Err(ErrorKind::OutOfRange.at(node)) }
    }

    fn dynamic_index(&self) -> Result<u16> {
        let kit = self.kit.as_ref().filter(|_| self.live).ok_or(ErrorKind::StaleKey)?;
        if matches!(self.memory, Memory::Dynamic) {
            Ok(kit.index)
        } else {
            Err(ErrorKind::NotDynamic.into())
        }
    }
}
