//! The static table of a node's regions.
//!
//! Invariant: an entry's `details` are written only by the holder of its [`Vacancy`], before `OPEN`
//! is set. Others read them only under a pin that was taken while `OPEN` was set, and the entry is
//! not vacated while it has a pin. So a pin proves that the entry's memory is valid.
#![expect(unsafe_code, reason = "shares entries between contexts without a lock")]

use core::cell::UnsafeCell;
use kernel_rma_hal::atomic::{AtomicBool, AtomicU32, Ordering};

use super::Exposed;
use super::generations::{Generations, RESERVED};
use crate::hal::Device;
use crate::{Arena, ErrorKind, Key, Result, Rights};

const CLAIMED: u32 = 1;
const OPEN: u32 = 2;
const PIN: u32 = 4;

/// Marks the salt of a key that a group has agreed on.
const AGREED: u16 = 1 << 15;

pub(crate) struct Entry {
    /// `CLAIMED`, `OPEN`, and the number of pins.
    state: AtomicU32,
    details: UnsafeCell<Details>,
}

// SAFETY: the module's invariant orders every access to `details`.
unsafe impl Sync for Entry {}

#[derive(Clone, Copy)]
struct Details {
    key: Key,
    memory: Exposed<'static>,
    rights: Rights,
}

#[cfg(feature = "inspect")]
pub(crate) const REGION_SHAPE: crate::inspect::format::RegionShape = {
    use core::mem::offset_of;

    use crate::inspect::{field, format};

    assert!(CLAIMED == format::CLAIMED && OPEN == format::OPEN && PIN == format::PIN);
    let details = offset_of!(Entry, details);
    let [start, len] = Exposed::fields(details + offset_of!(Details, memory));
    format::RegionShape {
        bytes: zerocopy::U32::new(size_of::<Entry>() as u32),
        state: field!(Entry, state),
        key: field!(Details, key, details),
        start,
        len,
        rights: field!(Details, rights, details),
        reserved: [0; 2],
    }
};

/// Keeps an entry from being vacated.
struct Pin(&'static Entry);

impl Drop for Pin {
    #[inline]
    fn drop(&mut self) {
        // Release: pairs with the read of the pin count in `Table::close`.
        self.0.state.fetch_sub(PIN, Ordering::Release);
    }
}

/// Memory of this node's that stays valid while this value lives.
pub(crate) struct Pinned {
    memory: Exposed<'static>,
    rights: Rights,
    pin: Option<Pin>,
}

impl Pinned {
    /// Memory in no region, which peers have no right to.
    ///
    /// # Safety
    ///
    /// It stays valid while the result lives.
    #[inline]
    pub(crate) unsafe fn unregistered(start: *mut u8, len: usize) -> Self {
        // SAFETY: the caller's word, and `memory` lends it for no longer.
        Self { memory: unsafe { Exposed::new(start, len) }, rights: Rights::empty(), pin: None }
    }

    #[inline]
    pub(crate) fn memory(&self) -> Exposed<'_> {
        self.memory
    }

    #[inline]
    pub(crate) fn rights(&self) -> Rights {
        self.rights
    }

    #[inline]
    pub(crate) fn is_registered(&self) -> bool {
        self.pin.is_some()
    }

    #[inline]
    pub(crate) fn narrow(mut self, offset: usize, len: usize) -> Result<Self, ErrorKind> {
        self.memory = self.memory.slice(offset as u64, len as u64)?;
        Ok(self)
    }
}

/// An entry that is claimed and not yet open. Dropping it frees the entry.
pub(crate) struct Vacancy {
    entry: &'static Entry,
    slot: u16,
}

impl Vacancy {
    pub(crate) fn slot(&self) -> u16 {
        self.slot
    }
}

impl Drop for Vacancy {
    fn drop(&mut self) {
        // Release: pairs with the claim in `Table::claim`.
        self.entry.state.fetch_and(!CLAIMED, Ordering::Release);
    }
}

/// An entry that has been opened. Only [`Table::close`] frees it.
pub(crate) struct Tenancy(&'static Entry);

impl Tenancy {
    pub(super) fn is_pinned(&self) -> bool {
        // Acquire: pairs with the dropping of each pin.
        self.0.state.load(Ordering::Acquire) >= PIN
    }
}

pub(crate) struct Table {
    entries: &'static [Entry],
    pub(crate) generations: Generations,
    salt: u16,
    job: u16,
    /// Whether any region has had `WORD_ATOMICS`. Until then no registration can conflict.
    word_atomics: AtomicBool,
}

impl Table {
    pub(crate) fn new(device: &impl Device, arena: &mut Arena) -> Result<Self> {
        let details = Details { key: Key::NONE, memory: Exposed::EMPTY, rights: Rights::empty() };
        let entry = |_| Entry { state: AtomicU32::new(0), details: UnsafeCell::new(details) };
        let job = device.job();
        let entries = arena.slice(device.limits().regions.into(), entry)?;
        #[cfg(feature = "inspect")]
        crate::inspect::publish_regions(device, entries);
        Ok(Self {
            entries,
            generations: Generations::new(),
            // An odd factor gives each of a node's jobs its own salt.
            salt: (device.rank().0 as u16).wrapping_add(job.wrapping_mul(0x4f1b)) & !AGREED,
            job,
            word_atomics: AtomicBool::new(false),
        })
    }

    pub(crate) fn slots(&self) -> u16 {
        self.entries.len() as u16
    }

    /// The whole of the open region that has `key`.
    #[inline]
    pub(crate) fn pin(&self, key: Key) -> Result<Pinned, ErrorKind> {
        match self.pin_slot(key.slot()) {
            Some((found, pinned)) if found == key => Ok(pinned),
            _ => Err(ErrorKind::StaleKey),
        }
    }

    #[inline]
    fn pin_slot(&self, slot: u16) -> Option<(Key, Pinned)> {
        let entry = self.entries.get(usize::from(slot))?;
        // Acquire: pairs with the setting of `OPEN` in `open`.
        let state = entry.state.fetch_add(PIN, Ordering::Acquire);
        let pin = Pin(entry);
        (state & OPEN != 0).then(|| {
            // SAFETY: the pin was taken while the entry was open.
            let Details { key, memory, rights } = unsafe { *entry.details.get() };
            (key, Pinned { memory, rights, pin: Some(pin) })
        })
    }

    /// Takes the entry in `slot`, if it is free.
    pub(crate) fn claim(&self, slot: u16) -> Option<Vacancy> {
        let entry = self.entries.get(usize::from(slot))?;
        // Acquire: pairs with the freeing of the entry, in `close` or by a dropped vacancy.
        let free = entry.state.fetch_or(CLAIMED, Ordering::Acquire) & CLAIMED == 0;
        free.then(|| Vacancy { entry, slot })
    }

    /// Takes the last free entry, which leaves the first ones for groups to agree on.
    pub(crate) fn claim_any(&self) -> Result<(Vacancy, Key)> {
        let vacancy = (0..self.slots()).rev().find_map(|slot| self.claim(slot));
        let vacancy = vacancy.ok_or(ErrorKind::OutOfRegions)?;
        let key = Key::new(vacancy.slot(), self.salt, self.generations.next());
        Ok((vacancy, key))
    }

    /// The key that every member of a group gives its region: in a slot that all have claimed, and
    /// from the greatest of their proposals.
    pub(crate) fn agreed_key(&self, vacancy: &Vacancy, greatest: u64) -> Key {
        Key::new(vacancy.slot(), AGREED | self.job, self.generations.adopt(greatest))
    }

    /// The key of a reserved entry.
    pub(super) fn reserved_key(&self, vacancy: &Vacancy) -> Key {
        Key::new(vacancy.slot(), AGREED | self.job, RESERVED)
    }

    /// Opens `memory` to peers under `key`, whose slot is the vacancy's.
    ///
    /// # Safety
    ///
    /// `memory` stays valid until `close` succeeds, and `device` and `vacancy` are this table's.
    pub(crate) unsafe fn open(
        &self,
        device: &impl Device,
        (vacancy, key): (Vacancy, Key),
        memory: Exposed<'static>,
        rights: Rights,
    ) -> Result<Tenancy> {
        if key.generation() != RESERVED {
            self.check_atomicity(memory, rights)?;
        }
        // SAFETY: the caller keeps the memory valid, and the vacancy keeps others from the slot.
        unsafe { device.register(key, memory.as_non_null(), rights) }?;
        let entry = vacancy.entry;
        core::mem::forget(vacancy);
        // SAFETY: the entry is ours and not open.
        unsafe { entry.details.get().write(Details { key, memory, rights }) };
        // Release: pairs with the pin in `pin_slot`.
        entry.state.fetch_or(OPEN, Ordering::Release);
        #[cfg(feature = "inspect")]
        crate::inspect::Recorder::of_regions(device).opened(key);
        Ok(Tenancy(entry))
    }

    /// Atomicity follows the memory, so no byte may be updated both with and without the lock.
    fn check_atomicity(&self, memory: Exposed<'_>, rights: Rights) -> Result {
        let both = Rights::ACCUMULATE | Rights::WORD_ATOMICS;
        // Relaxed: an overlapping region was registered before this one in the caller's own order.
        if !self.word_atomics.fetch_or(rights.contains(Rights::WORD_ATOMICS), Ordering::Relaxed)
            && !rights.contains(Rights::WORD_ATOMICS)
        {
            return Ok(());
        }
        let others = (0..self.slots()).filter_map(|slot| self.pin_slot(slot));
        let mut others = others.filter(|(key, _)| key.generation() != RESERVED);
        let mixed = rights.contains(both)
            || others.any(|(_, other)| {
                other.memory.overlaps(memory) && (other.rights | rights).contains(both)
            });
        if mixed { Err(ErrorKind::MixedAtomics.into()) } else { Ok(()) }
    }

    /// Refuses the region's key from now on, and frees its entry if nothing can touch it any more.
    ///
    /// # Safety
    ///
    /// `device` is this table's.
    pub(crate) unsafe fn close(
        &self,
        device: &impl Device,
        tenancy: &mut Option<Tenancy>,
    ) -> Result {
        let ours =
            |Tenancy(entry): &&Tenancy| self.entries.as_ptr_range().contains(&&raw const **entry);
        let Tenancy(entry) = *tenancy.as_ref().filter(ours).ok_or(ErrorKind::StaleKey)?;
        // Acquire: pairs with the dropping of each pin.
        let pinned = entry.state.fetch_and(!OPEN, Ordering::Acquire) >= PIN;
        // SAFETY: the tenancy keeps the entry claimed, so its key is registered and only we revoke it.
        if pinned || !unsafe { device.revoke((*entry.details.get()).key) } {
            return Err(ErrorKind::Busy.into());
        }
        #[cfg(feature = "inspect")]
        // SAFETY: as above.
        crate::inspect::Recorder::of_regions(device).closed(unsafe { (*entry.details.get()).key });
        *tenancy = None;
        // Release: pairs with the claim in `claim`.
        entry.state.fetch_and(!CLAIMED, Ordering::Release);
        Ok(())
    }
}
