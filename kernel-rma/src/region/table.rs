//! The table of a node's regions.
//!
//! Its first entries match the slots of the device's own table. On a node with an allocator,
//! overflow entries follow. The device moves no data to or from those regions: the CPU does, by loads
//! and stores where they are mapped, and otherwise in packets.
//!
//! Invariant: an entry's `details` are written only by the holder of its [`Slot`], before `OPEN` is
//! set. Others read them only under a pin that was taken while `OPEN` was set, and the entry is not
//! freed while it has a pin. So a pin proves that the entry's memory is valid.
#![expect(unsafe_code, reason = "shares entries between contexts without a lock")]

use core::cell::UnsafeCell;
use core::mem::ManuallyDrop;
use core::sync::atomic::Ordering;
use kernel_rma_hal::atomic::AtomicU32;

use spin::Once;

use super::Exposed;
use super::generations::{Generations, RESERVED};
use super::slots::{Chunks, Overflow, Slot};
use crate::hal::Device;
use crate::{Allocator, Arena, Error, ErrorKind, Key, Result, Rights};

pub(super) const CLAIMED: u32 = 1;
const OPEN: u32 = 2;
const PIN: u32 = 4;

/// Marks the salt of a key that a group has agreed on.
const AGREED: u16 = 1 << 15;

/// The two kinds of atomic update. No byte may be open to both, since only one takes the lock.
const ATOMICS: Rights = Rights::ACCUMULATE.union(Rights::WORD_ATOMICS);

pub(crate) struct Entry {
    /// `CLAIMED`, `OPEN`, and the number of pins.
    pub(super) state: AtomicU32,
    /// How many entries are claimed in the block that this one heads: see [`super::slots`].
    pub(super) claimed: AtomicU32,
    /// A number of the layer that owns the region. Relaxed: that layer's own lock orders it.
    tag: AtomicU32,
    details: UnsafeCell<Details>,
}

// SAFETY: `details` are written before `OPEN` is released, and read only after it has been acquired.
unsafe impl Sync for Entry {}

impl Entry {
    pub(super) fn new() -> Self {
        let (memory, rights) = (Exposed::EMPTY, Rights::empty());
        let details = UnsafeCell::new(Details { key: Key::NONE, memory, rights, in_device: false });
        let [state, claimed, tag] = [const { AtomicU32::new(0) }; 3];
        Self { state, claimed, tag, details }
    }

    /// The region's key and all its memory, if it is open.
    #[inline]
    fn pin(&'static self) -> Option<(Key, Pinned)> {
        // Acquire: pairs with the setting of `OPEN` in `Table::open`.
        let state = self.state.fetch_add(PIN, Ordering::Acquire);
        let pin = Pin(self);
        (state & OPEN != 0).then(|| {
            // SAFETY: the pin was taken while the entry was open, so nobody writes its details.
            let Details { key, memory, rights, .. } = unsafe { *self.details.get() };
            (key, Pinned { memory, rights, pin: Some(pin) })
        })
    }
}

#[derive(Clone, Copy)]
struct Details {
    key: Key,
    memory: Exposed<'static>,
    rights: Rights,
    /// Whether the device knows the region, and so has to revoke it.
    in_device: bool,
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

/// Keeps an entry from being freed.
pub(super) struct Pin(&'static Entry);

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
    /// Memory in no region, to which peers have `rights`.
    ///
    /// # Safety
    ///
    /// It stays valid while the result lives.
    #[inline]
    pub(crate) unsafe fn unregistered(start: *mut u8, len: usize, rights: Rights) -> Self {
        // SAFETY: the caller keeps the bytes valid while the result lives, and `memory` borrows that.
        Self { memory: unsafe { Exposed::new(start, len) }, rights, pin: None }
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

    pub(super) fn into_pin(self) -> Option<Pin> {
        self.pin
    }

    #[inline]
    pub(crate) fn narrow(mut self, offset: usize, len: usize) -> Result<Self, ErrorKind> {
        self.memory = self.memory.slice(offset as u64, len as u64)?;
        Ok(self)
    }
}

/// An entry that has been opened. Only [`Table::close`] frees it.
pub(super) struct OpenSlot(ManuallyDrop<Slot>);

impl OpenSlot {
    pub(super) fn is_pinned(&self) -> bool {
        // Acquire: pairs with the dropping of each pin.
        self.0.entry.state.load(Ordering::Acquire) >= PIN
    }
}

pub(crate) struct Table {
    /// One for each slot of the device.
    entries: &'static [Entry],
    overflow: Once<(&'static dyn Overflow, Allocator)>,
    pub(crate) generations: Generations,
    salt: u16,
    job: u16,
}

impl Table {
    pub(crate) fn new(device: &impl Device, arena: &mut Arena) -> Result<Self> {
        let entries = arena.slice(device.limits().regions.into(), |_| Entry::new())?;
        #[cfg(feature = "inspect")]
        crate::inspect::publish_regions(device, entries);
        let job = device.job();
        Ok(Self {
            entries,
            overflow: Once::new(),
            generations: Generations::new(),
            // An odd factor gives each of a node's jobs its own salt.
            salt: (device.rank().0 as u16).wrapping_add(job.wrapping_mul(0x4f1b)) & !AGREED,
            job,
        })
    }

    /// Lets the table grow past the device's, unless `allocator` has no memory even to begin.
    pub(crate) fn set_allocator(&self, allocator: Allocator) {
        let chunks = |_| Chunks::new(allocator, self.slots());
        if let Ok([chunks]) = crate::growable::allocate(allocator, 1, chunks) {
            self.overflow.call_once(|| (chunks, allocator));
        }
    }

    pub(crate) fn can_grow(&self) -> bool {
        self.overflow.is_completed()
    }

    /// How many slots the device has.
    pub(crate) fn slots(&self) -> u32 {
        self.entries.len() as u32
    }

    /// The whole of the open region that has `key`.
    #[inline]
    pub(crate) fn pin(&self, key: Key) -> Result<Pinned, ErrorKind> {
        match self.entry(key).and_then(Entry::pin) {
            Some((found, pinned)) if found == key => Ok(pinned),
            _ => Err(ErrorKind::StaleKey),
        }
    }

    #[inline]
    fn entry(&self, key: Key) -> Option<&'static Entry> {
        self.entries.get(key.device_slot()).or_else(|| self.overflow_entry(key))
    }

    #[cold]
    #[inline(never)]
    fn overflow_entry(&self, key: Key) -> Option<&'static Entry> {
        self.overflow.get()?.0.entry(key.overflow_number()?)
    }

    /// A number that the owner of a region can keep in its entry. It outlasts the region.
    pub(crate) fn tag(&self, key: Key) -> Option<&AtomicU32> {
        self.entry(key).map(|entry| &entry.tag)
    }

    /// Claims the first free entry whose index is at least `index`.
    pub(crate) fn claim_from(&self, index: u32) -> Result<Slot> {
        match (Slot::claim(self.entries, 0, index), self.overflow.get()) {
            (Some(slot), _) => Ok(slot),
            (None, Some((overflow, _))) => overflow.claim(index.saturating_sub(self.slots())),
            (None, None) => Err(Error::full(ErrorKind::OutOfRegions, self.entries.len() + 1)),
        }
    }

    /// Claims an entry for a region of this node alone. It prefers the upper half of the device's
    /// slots, so that the members of a group tend to have the same lower ones free.
    pub(crate) fn claim_any(&self) -> Result<(Slot, Key)> {
        let upper = Slot::claim(self.entries, 0, self.slots() / 2);
        let slot = upper.map_or_else(|| self.claim_from(0), Ok)?;
        let key = self.key(&slot, self.salt, self.generations.next());
        Ok((slot, key))
    }

    /// The key that every member of a group gives its region: in an entry that all have claimed, and
    /// from the greatest of their proposals.
    pub(crate) fn agreed_key(&self, slot: &Slot, greatest: u64) -> Key {
        self.key(slot, AGREED | self.job, self.generations.adopt(greatest))
    }

    /// The key of a reserved entry.
    pub(super) fn reserved_key(&self, slot: &Slot) -> Key {
        self.key(slot, AGREED | self.job, RESERVED)
    }

    fn key(&self, slot: &Slot, salt: u16, generation: u32) -> Key {
        match slot.index().checked_sub(self.slots()) {
            None => Key::new(slot.index() as u16, salt & !Key::OVERFLOW_SALT, generation),
            Some(number) => Key::overflow(number, salt, generation),
        }
    }

    /// Opens `memory` to peers under `key`, which leads to `slot`.
    ///
    /// # Safety
    ///
    /// `memory` stays valid until `close` succeeds, and `device` and `slot` are this table's.
    pub(super) unsafe fn open(
        &self,
        device: &impl Device,
        (slot, key): (Slot, Key),
        memory: Exposed<'static>,
        rights: Rights,
    ) -> Result<OpenSlot> {
        if rights.contains(ATOMICS) {
            return Err(ErrorKind::MixedAtomics.into());
        }
        let bytes = memory.as_non_null();
        // SAFETY: the caller keeps the memory valid, and `slot` keeps others from the key's entry.
        let in_device = unsafe {
            match self.overflow.get().filter(|_| key.is_overflow()) {
                Some(&(_, allocator)) => device.map_overflow(key, bytes, rights, allocator),
                None => device.register(key, bytes, rights).map(|()| true)?,
            }
        };
        // SAFETY: the entry is claimed by `slot` and is not open, so nobody reads its details.
        unsafe { slot.entry.details.get().write(Details { key, memory, rights, in_device }) };
        // Release: pairs with `Entry::pin`.
        slot.entry.state.fetch_or(OPEN, Ordering::Release);
        #[cfg(feature = "inspect")]
        crate::inspect::Recorder::of_regions(device).opened(key);
        Ok(OpenSlot(ManuallyDrop::new(slot)))
    }

    /// Checks that an alias of `original` with `rights` opens no byte to both kinds of atomic update.
    pub(super) fn check_alias(&self, original: &Pinned, rights: Rights) -> Result {
        let conflicts = |other: &Pinned| {
            other.memory.overlaps(original.memory) && (other.rights | rights).contains(ATOMICS)
        };
        // Only where the alias is the first to allow atomics can a sibling of it allow the other kind.
        let first = rights.intersects(ATOMICS) && !original.rights.intersects(ATOMICS);
        let chunk = |index| self.overflow.get()?.0.chunk(index);
        let entries =
            self.entries.iter().chain((0..Key::OVERFLOW_CHUNKS).filter_map(chunk).flatten());
        let mut others = entries.filter_map(Entry::pin);
        if conflicts(original)
            || first && others.any(|(key, other)| key.generation() != RESERVED && conflicts(&other))
        {
            return Err(ErrorKind::MixedAtomics.into());
        }
        Ok(())
    }

    /// Refuses `key` from now on, and frees its entry if nothing can touch the region any more.
    ///
    /// # Safety
    ///
    /// `device` is this table's.
    pub(super) unsafe fn close(
        &self,
        device: &impl Device,
        key: Key,
        slot: &mut Option<OpenSlot>,
    ) -> Result {
        let ours = |entry: &&Entry| slot.as_ref().is_some_and(|s| core::ptr::eq(s.0.entry, *entry));
        let entry = self.entry(key).filter(ours).ok_or(ErrorKind::StaleKey)?;
        // Acquire: pairs with the dropping of each pin.
        let pinned = entry.state.fetch_and(!OPEN, Ordering::Acquire) >= PIN;
        // SAFETY: `slot` keeps the entry claimed, so its details stand and only we revoke its key.
        if pinned || unsafe { (*entry.details.get()).in_device && !device.revoke(key) } {
            return Err(ErrorKind::Busy.into());
        }
        #[cfg(feature = "inspect")]
        crate::inspect::Recorder::of_regions(device).closed(key);
        drop(slot.take().map(|slot| ManuallyDrop::into_inner(slot.0)));
        Ok(())
    }
}
