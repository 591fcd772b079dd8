//! The region table.
//!
//! ```text
//! register:  write the entry, barrier, set OPEN
//! revoke:    clear OPEN, barrier, SYNC = a new ticket  ->  the unit ends the accesses under way,
//!                                                          forgets what it read, SYNCED = SYNC
//! ```
//!
//! The unit consults the table for each packet, so after `SYNCED` has reached the ticket no access
//! has begun, and none can begin.
//!
//! Invariant: the table has an entry for each slot and an extent for each place in the pool. Only
//! the caller that has a slot writes its entry and its extents; the unit writes neither.
#![expect(unsafe_code, reason = "writes tables that a DMA unit reads")]

use crate::atomic::{AtomicU32, AtomicUsize};
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::Torus;
use super::extents::{PER_LINE, Pool, walk};
use super::format::{Access, Extent, LINE, Le32, Le64, RegionEntry};
use super::open::Block;
use super::registers::reached;
use crate::{Arena, DeviceAddress, Key, OpenError, Platform, RegisterError, Rights};

const FREE: u32 = 0;
const OPEN: u32 = 1;
/// Any state with this bit is a slot being revoked, and the state is its ticket.
const CLOSING: u32 = 2;
/// The step between tickets, which keeps their `CLOSING` bit.
const TICKET: u32 = 4;

/// What the unit need not know of a slot. Relaxed throughout: calls for one slot do not overlap.
#[derive(Default)]
struct Slot {
    state: AtomicU32,
    first_line: AtomicUsize,
    end_line: AtomicUsize,
}

pub(super) struct Regions {
    entries: Block,
    extents: Block,
    slots: &'static [Slot],
    pool: Pool,
    ticket: AtomicU32,
}

impl Regions {
    /// An empty table. Its tickets follow `synced`.
    pub(super) fn new(
        platform: &impl Platform,
        arena: &mut Arena,
        regions: usize,
        extents: usize,
        synced: u32,
    ) -> Result<Self, OpenError> {
        let lines = extents.div_ceil(PER_LINE);
        Ok(Self {
            entries: Block::new(platform, arena, regions, size_of::<RegionEntry>())?,
            extents: if lines > 0 {
                Block::new(platform, arena, lines, LINE)?
            } else {
                Block::EMPTY
            },
            slots: arena.slice(regions, |_| Slot::default())?,
            pool: Pool::new(arena, lines)?,
            ticket: AtomicU32::new(synced & !(TICKET - 1) | CLOSING),
        })
    }

    pub(super) fn address(&self) -> DeviceAddress {
        self.entries.address
    }

    fn slot(&self, key: Key) -> Option<(&Slot, NonNull<RegionEntry>)> {
        let index = usize::from(key.slot());
        let slot = self.slots.get(index)?;
        // SAFETY: there is an entry for each slot.
        Some((slot, unsafe { self.entries.start.cast().add(index) }))
    }
}

impl<P: Platform + Send> Torus<P> {
    /// # Safety
    ///
    /// As for [`Device::register`](crate::Device::register).
    pub(super) unsafe fn open_region(
        &self,
        key: Key,
        memory: NonNull<[u8]>,
        rights: Rights,
    ) -> Result<(), RegisterError> {
        let (slot, entry) = self.regions.slot(key).ok_or(RegisterError::Slot)?;
        if slot.state.load(Relaxed) != FREE || self.stopping() {
            return Err(RegisterError::Slot);
        }
        let (extents, address) = self.describe(slot, memory)?;
        let mut access = Access::OPEN;
        access.set(Access::READ, rights.contains(Rights::READ));
        access.set(Access::WRITE, rights.contains(Rights::WRITE));
        access.set(Access::CACHED, !self.platform.coherent());
        if let Some(bouncer) = self.bouncer() {
            bouncer.note_region(key, memory.as_ptr().cast());
        }
        let (key, len) = (Le64::new(key.to_bits()), Le64::new(memory.len() as u64));
        // SAFETY: the caller has the slot, and the unit ignores an entry that is not open.
        unsafe {
            entry.write_volatile(RegionEntry { access: Le32::new(0), extents, key, len, address });
            self.clean(entry.cast(), size_of::<RegionEntry>());
            self.set_access(entry, access);
        }
        slot.state.store(OPEN, Relaxed);
        Ok(())
    }

    /// What the open region `key` grants, and its length.
    pub(super) fn look_up(&self, key: Key) -> Option<(Access, u64)> {
        let (_, entry) = self.regions.slot(key)?;
        // SAFETY: the entry lies in the table, and any bytes make one.
        let read = || unsafe { entry.read_volatile() };
        let access = Access::from_bits_truncate(read().access.get());
        // Pairs with the barrier in `set_access`.
        self.platform.acquire_barrier();
        let RegionEntry { key: found, len, .. } = read();
        (access.contains(Access::OPEN) && found.get() == key.to_bits()).then(|| (access, len.get()))
    }

    /// The `extents` and `address` of an entry for `memory`.
    fn describe(&self, slot: &Slot, memory: NonNull<[u8]>) -> Result<(Le32, Le64), RegisterError> {
        let Regions { extents, pool, .. } = &self.regions;
        let mut address = Le64::new(0);
        let count = walk(&self.platform, memory, |_, extent| address = extent.address)?;
        if !P::SCATTERS || count <= 1 {
            return Ok((Le32::new(0), address));
        }
        let listed = u32::try_from(count).map_err(|_| RegisterError::TooScattered)?;
        let lines = pool.claim(count.div_ceil(PER_LINE)).ok_or(RegisterError::TooScattered)?;
        // SAFETY: the pool's lines are those of the block.
        let list = unsafe { extents.start.add(lines.start * LINE) };
        let again = walk(&self.platform, memory, |index, extent| {
            if index < count {
                // SAFETY: the lines just claimed hold `count` extents.
                unsafe { list.cast::<Extent>().add(index).write_volatile(extent) }
            }
        });
        if again != Ok(count) {
            pool.free(lines);
            return Err(RegisterError::Untranslatable);
        }
        self.clean(list, lines.len() * LINE);
        slot.first_line.store(lines.start, Relaxed);
        slot.end_line.store(lines.end, Relaxed);
        Ok((Le32::new(listed), Le64::new(extents.address.0 + (lines.start * LINE) as u64)))
    }

    /// # Safety
    ///
    /// As for [`Device::revoke`](crate::Device::revoke).
    pub(super) unsafe fn close_region(&self, key: Key) -> bool {
        let Regions { ticket, pool, .. } = &self.regions;
        let Some((slot, entry)) = self.regions.slot(key) else { return true };
        if slot.state.load(Relaxed) == OPEN {
            // SAFETY: the caller has the slot.
            unsafe { self.set_access(entry, Access::empty()) };
            // AcqRel: pairs with the read below on any core, so a ticket follows its closed entry.
            slot.state.store(ticket.fetch_add(TICKET, AcqRel).wrapping_add(TICKET), Relaxed);
        }
        let state = slot.state.load(Relaxed);
        if self.stopping() {
            if !self.quiet() {
                return false;
            }
        } else if state != FREE && !reached(self.registers.synced.get(), state) {
            // Asked anew each time, as a slower core may have written an older ticket over ours.
            // AcqRel: pairs with the addition above, on any core.
            let latest = ticket.fetch_add(0, AcqRel);
            self.platform.release_barrier();
            self.registers.sync.set(latest);
            self.platform.doorbell();
            return false;
        }
        // Pairs with the unit's barrier between its last access and `SYNCED` or `STATE`.
        self.platform.acquire_barrier();
        if self.bouncer().is_some_and(|bouncer| !bouncer.recall(self, Some(key))) {
            return false;
        }
        if P::SCATTERS {
            pool.free(slot.first_line.load(Relaxed)..slot.end_line.swap(0, Relaxed));
        }
        slot.state.store(FREE, Relaxed);
        true
    }

    /// # Safety
    ///
    /// The caller has the slot of `entry`, whose other fields suit `access`.
    unsafe fn set_access(&self, entry: NonNull<RegionEntry>, access: Access) {
        // Pairs with the unit's barrier between this word and the rest of the entry.
        self.platform.release_barrier();
        // SAFETY: the entry lies in the table, and only the caller that has its slot writes it.
        unsafe { (&raw mut (*entry.as_ptr()).access).write_volatile(Le32::new(access.bits())) };
        self.clean(entry.cast(), size_of::<RegionEntry>());
        self.platform.full_barrier();
    }
}
