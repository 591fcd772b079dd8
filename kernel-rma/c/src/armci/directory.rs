//! From a rank and an address to that rank's part of an allocation: in constant time for the part
//! that was last used on that rank, and else through a tree.
//!
//! A part is boxed, so it stays in place until [`remove`], which first clears every
//! [`LastUsed`] that may lead to it. The program frees no memory that a call of its own still names.
#![expect(unsafe_code, reason = "lends parts without a lock")]

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use kernel_rma::hal::atomic::{AtomicPtr, AtomicUsize, fence};

use kernel_rma::Remote;
use kernel_rma::global::Direct;

use super::memory::AllocationId;
use super::prelude::*;
use crate::runtime::{heap, space};

/// By rank and first address.
static PARTS: Lock<BTreeMap<(c_int, usize), Box<Part>>> = Lock::new(BTreeMap::new());

/// What one rank has of an allocation. It is never empty.
pub(super) struct Part {
    /// The address that the program was given: where this rank sees the part if its owner is in the
    /// same domain, and else where the owner does.
    pub(super) start: usize,
    /// Where the owner sees it.
    pub(super) owners_start: usize,
    pub(super) len: usize,
    pub(super) remote: Remote,
    pub(super) direct: Option<Direct<Device>>,
    pub(super) allocation: AllocationId,
}

impl Part {
    /// Its mapping, if a transfer may use that in place of the core. The race checker would not see it.
    #[inline(always)]
    pub(super) fn shortcut(&self) -> Option<&Direct<Device>> {
        self.direct.as_ref().filter(|_| !kernel_rma::raw::CHECKED)
    }
}

/// A part and a copy of its bounds, under a sequence lock, so that a look which races with the part's
/// removal never follows the pointer. Writers hold the lock of [`PARTS`].
#[derive(Default)]
pub(super) struct LastUsed {
    /// Odd during a write.
    version: AtomicUsize,
    start: AtomicUsize,
    len: AtomicUsize,
    part: AtomicPtr<Part>,
}

impl LastUsed {
    #[inline]
    fn find(&self, address: usize, extent: usize) -> Option<&'static Part> {
        // Acquire: pairs with the last store in `set`.
        let version = self.version.load(Acquire);
        let (start, len) = (self.start.load(Relaxed), self.len.load(Relaxed));
        let part = self.part.load(Relaxed);
        // Acquire: pairs with the fence in `set`, so a torn look sees another version.
        fence(Acquire);
        let whole = self.version.load(Relaxed) == version & !1;
        // SAFETY: `remove` clears this record before it drops the part, and the program does not
        // free the memory that this call names.
        (whole && holds(start, len, address, extent)).then(|| unsafe { &*part })
    }

    fn set(&self, part: Option<&Part>) {
        let version = self.version.load(Relaxed);
        self.version.store(version.wrapping_add(1), Relaxed);
        // Release, here and below: pairs with `find`.
        fence(Release);
        self.start.store(part.map_or(0, |part| part.start), Relaxed);
        self.len.store(part.map_or(0, |part| part.len), Relaxed);
        self.part.store(part.map_or(ptr::null(), ptr::from_ref).cast_mut(), Relaxed);
        self.version.store(version.wrapping_add(2), Release);
    }
}

#[inline]
fn holds(start: usize, len: usize, address: usize, extent: usize) -> bool {
    let offset = address.wrapping_sub(start);
    offset < len && extent <= len - offset
}

/// The part of `peer` that has all `extent` bytes from `address`, for the length of the call, and
/// their offset in it.
#[inline]
pub(super) fn find(peer: &Peer, address: usize, extent: usize) -> Result<(&'static Part, usize)> {
    match peer.last_used.find(address, extent) {
        Some(part) => Ok((part, address - part.start)),
        None => search(peer, address, extent),
    }
}

#[inline(never)]
fn search(peer: &Peer, given: usize, extent: usize) -> Result<(&'static Part, usize)> {
    let (parts, proc) = (PARTS.lock(), peer.proc);
    let at = |address: usize| {
        let (_, part) = parts.range((proc, 0)..=(proc, address)).next_back()?;
        (address - part.start < part.len).then_some((&**part, address))
    };
    // The program may have had the address from another rank, which sees the part elsewhere.
    let relocated = || {
        let (_, any) = parts.range((proc, 0)..=(proc, usize::MAX)).next()?;
        at(heap::relocate(given, any.start)?)
    };
    let (part, address) = at(given).or_else(relocated).ok_or_else(|| {
        failure!("{given:#x} is in no memory that ARMCI_Malloc has given rank {proc}")
    })?;
    require!(
        holds(part.start, part.len, address, extent),
        "{extent} bytes from offset {} pass the end of an allocation of {} bytes on rank {proc}",
        address - part.start,
        part.len,
    );
    peer.last_used.set(Some(part));
    // SAFETY: the box stays until the program frees the part, which it does not during this call.
    Ok((unsafe { &*ptr::from_ref(part) }, address - part.start))
}

/// Lets A1 and PAMI take a pointer from `ARMCI_Malloc` as a remote address, as ARMCI does.
fn owners_address(node: Rank, address: usize) -> Option<usize> {
    let is_node = |&proc: &c_int| Peer::get(proc).is_ok_and(|peer| peer.node() == node);
    // Unless ARMCI runs over a group of its own, its ranks are the job's.
    let proc = [node.0 as c_int].into_iter().chain(0..Peer::count()).find(is_node)?;
    let parts = PARTS.lock();
    let (_, part) = parts.range((proc, 0)..=(proc, address)).next_back()?;
    (address - part.start < part.len).then(|| part.owners_start + (address - part.start))
}

pub(super) fn insert(proc: c_int, part: Part) {
    if part.start != part.owners_start {
        space::accept_pointers(owners_address);
    }
    PARTS.lock().insert((proc, part.start), Box::new(part));
}

/// Forgets a part, which holds its owner's memory open until it is dropped.
pub(super) fn remove(peer: &Peer, start: usize) -> Option<Box<Part>> {
    let mut parts = PARTS.lock();
    peer.last_used.set(None);
    parts.remove(&(peer.proc, start))
}

/// Forgets every part, since one that is held open keeps its owner from leaving the job.
pub(super) fn clear() {
    let mut parts = PARTS.lock();
    while let Some(((proc, _), _part)) = parts.pop_first() {
        Peer::get(proc).into_iter().for_each(|peer| peer.last_used.set(None));
    }
}
