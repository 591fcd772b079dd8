//! The regions that transfers may use.
//!
//! Invariant: a region's memory is valid from `open` until `close` has said that it is unused, and a
//! [`Hold`] counts as a use until it is given back. A `Hold` is not used after that.
#![expect(unsafe_code, reason = "copies to and from registered memory")]

use std::ptr::NonNull;

use kernel_rma_hal::{Key, Refusal, Rights};

struct Region {
    key: Key,
    memory: NonNull<[u8]>,
    rights: Rights,
    open: bool,
    holds: u32,
}

/// A checked part of a region, which stays valid until it is given back.
pub(super) struct Hold {
    slot: u16,
    pub(super) memory: NonNull<[u8]>,
}

// SAFETY: a region's memory is tied to no thread.
unsafe impl Send for Region {}
// SAFETY: as for `Region`.
unsafe impl Send for Hold {}

impl Hold {
    pub(super) fn read(&self, out: &mut [u8]) {
        assert_eq!(out.len(), self.memory.len());
        // SAFETY: a hold keeps its memory valid, and no reference covers a region, so `out` lies apart.
        unsafe {
            self.memory
                .cast()
                .copy_to_nonoverlapping(NonNull::from(out).cast::<u8>(), self.memory.len())
        }
    }

    pub(super) fn write(&self, data: &[u8]) {
        assert_eq!(data.len(), self.memory.len());
        // SAFETY: the hold keeps its region from being freed, the lengths are equal, and `data` is
        // no part of a region, which no reference covers.
        unsafe {
            self.memory.as_ptr().cast::<u8>().copy_from_nonoverlapping(data.as_ptr(), data.len())
        }
    }
}

#[derive(Default)]
pub(crate) struct Regions(Vec<Option<Region>>);

impl Regions {
    pub(super) fn new(slots: u16) -> Self {
        Self((0..slots).map(|_| None).collect())
    }

    /// Whether the slot of `key` exists, and has no region, open or closed.
    pub(crate) fn is_free(&self, key: Key) -> bool {
        self.0.get(usize::from(key.slot())).is_some_and(Option::is_none)
    }

    /// # Safety
    ///
    /// The key's slot is free, and `memory` is valid until [`close`](Self::close) says `true` or
    /// the job has stopped.
    pub(crate) unsafe fn open(&mut self, key: Key, memory: NonNull<[u8]>, rights: Rights) {
        self.0[usize::from(key.slot())] =
            Some(Region { key, memory, rights, open: true, holds: 0 });
    }

    /// Refuses `key` from now on, and frees its slot once it is unused and `elsewhere` has said
    /// `true`. That is asked until it has, and no longer.
    pub(super) fn close(&mut self, key: Key, elsewhere: impl FnOnce() -> bool) -> bool {
        let Some(slot) = self.0.get_mut(usize::from(key.slot())) else { return elsewhere() };
        let Some(region) = slot else { return elsewhere() };
        region.open = false;
        if region.key == key && elsewhere() {
            region.key = Key::NONE;
        }
        slot.take_if(|region| region.key == Key::NONE && region.holds == 0).is_some()
    }

    /// Checks an access, and keeps its region from being freed.
    pub(super) fn hold(
        &mut self,
        key: Key,
        need: Rights,
        offset: u64,
        len: u64,
    ) -> Result<Hold, Refusal> {
        let region = self.0.get_mut(usize::from(key.slot())).and_then(Option::as_mut);
        let region =
            region.filter(|region| region.open && region.key == key).ok_or(Refusal::Key)?;
        if !region.rights.contains(need) {
            return Err(Refusal::Rights);
        }
        if offset.checked_add(len).is_none_or(|end| end > region.memory.len() as u64) {
            return Err(Refusal::Bounds);
        }
        region.holds += 1;
        // A region may span many allocations, so this is no `add`.
        let start = region.memory.cast().map_addr(|start| start.saturating_add(offset as usize));
        Ok(Hold { slot: key.slot(), memory: NonNull::slice_from_raw_parts(start, len as usize) })
    }

    pub(super) fn give_back(&mut self, hold: Hold) {
        if let Some(region) = &mut self.0[usize::from(hold.slot)] {
            region.holds -= 1;
        }
    }
}
