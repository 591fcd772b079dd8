//! The owner's side of a region: what it publishes, and how it revokes that.
//!
//! The NIU checks nothing, so each origin checks its transfers against a copy of the region's
//! descriptor. An owner revokes without the help of any origin's core:
//!
//! ```text
//! origin, for a copy                 owner, to revoke
//! sets the copy's tag                closes the descriptor
//! sets its `user` flag at the owner  for each flagged origin whose copy has this tag:
//! reads the descriptor                   clears the copy's limits
//! sets the copy's limits                 reads `last_use`, and the origin's progress
//! reads the descriptor again             if that transfer may be under way, reads the counter
//!                                        in the origin's NIU
//! origin, for each transfer
//! sets `last_use`
//! checks a limit
//! ```
//!
//! In both pairs each side writes before it reads, so at least one of them sees the other.

use core::ptr::NonNull;

use kernel_rma_hal::{Key, Rank, Refusal, RegisterError, Rights};

use crate::Tile;
use crate::block::{Block, Peer, translate};
use crate::layout::{Cached, Descriptor, Entry, TRANSFERS, USER_FLAGS};
use crate::niu::TransactionId;

/// In a descriptor's `extent`, beside the rights: peers may use the region.
pub(crate) const OPEN: u32 = 0x80;
/// The region is being revoked.
const CLOSING: u32 = 0x40;
/// The region is being registered.
const OPENING: u32 = 0x20;

/// What an origin keeps in the tag of its copy of `owner`'s `slot`. It is not zero.
pub(crate) fn tag(owner: Rank, slot: u16) -> u32 {
    (owner.0 + 1) << 16 | u32::from(slot)
}

impl<T: Tile> Block<T> {
    /// The address of `len` bytes at `offset` in the region that `descriptor` describes, if that has
    /// this key and all the flags in `needs`.
    #[inline(always)]
    pub(crate) fn check(
        &self,
        descriptor: Descriptor,
        key: Key,
        needs: u32,
        offset: u64,
        len: usize,
    ) -> Result<u32, Refusal> {
        let extent = self.load(descriptor.extent());
        if !self.has_key(descriptor, key) {
            return Err(Refusal::Key);
        }
        if extent & needs != needs {
            return Err(if needs == OPEN { Refusal::Key } else { Refusal::Rights });
        }
        let (offset, len) = (u32::try_from(offset).ok(), u32::try_from(len).ok());
        match offset.zip(len) {
            Some((offset, len)) if len <= extent >> 8 && offset <= (extent >> 8) - len => {
                Ok(self.load(descriptor.address()) + offset)
            }
            _ => Err(Refusal::Bounds),
        }
    }

    #[inline(always)]
    pub(crate) fn has_key(&self, descriptor: Descriptor, key: Key) -> bool {
        self.load(descriptor.key_low()) == key.to_bits() as u32
            && self.load(descriptor.key_high()) == (key.to_bits() >> 32) as u32
    }

    /// Lets transfers use as much of a copy's region as a descriptor's `extent` allows.
    pub(crate) fn set_limits(&self, copy: Cached, extent: u32) {
        for (limit, right) in [(copy.put_limit(), Rights::WRITE), (copy.get_limit(), Rights::READ)]
        {
            self.store(limit, if extent & u32::from(right.bits()) == 0 { 0 } else { extent >> 8 });
        }
    }

    pub(crate) fn register(
        &self,
        key: Key,
        memory: NonNull<[u8]>,
        rights: Rights,
    ) -> Result<(), RegisterError> {
        let descriptor = self.layout.entry(key.slot()).ok_or(RegisterError::Slot)?.descriptor();
        // Another core may have used the slot last.
        self.fence();
        if self.load(descriptor.extent()) != 0 {
            return Err(RegisterError::Slot);
        }
        let address = match memory.len() {
            0 => Some(0),
            len @ ..0x100_0000 => {
                translate(&self.niu.tile, memory.as_ptr().expose_provenance(), len)
            }
            _ => None,
        };
        let address = address.ok_or(RegisterError::Untranslatable)?;
        // Either `stop` sees this word or this sees its flag.
        self.publish(descriptor.extent(), OPENING);
        if self.is_stopping() {
            self.store(descriptor.extent(), 0);
            return Err(RegisterError::Slot);
        }
        self.store(descriptor.key_low(), key.to_bits() as u32);
        self.store(descriptor.key_high(), (key.to_bits() >> 32) as u32);
        self.store(descriptor.address(), address);
        let rights = u32::from((rights & (Rights::READ | Rights::WRITE)).bits());
        self.publish(descriptor.extent(), (memory.len() as u32) << 8 | OPEN | rights);
        Ok(())
    }

    /// Closes a slot, and frees it if no transfer can touch its region any more.
    pub(crate) fn revoke(&self, slot: u16) -> bool {
        let Some(entry) = self.layout.entry(slot) else { return true };
        self.publish(entry.descriptor().extent(), CLOSING);
        let unused = self.is_unused_here(entry) & self.invalidate_copies(entry, slot);
        if unused {
            self.store(entry.descriptor().extent(), 0);
        }
        unused
    }

    /// Revokes every region of a device that is stopping.
    pub(crate) fn revoke_all(&self) -> bool {
        let revoked = |slot| match self
            .layout
            .entry(slot)
            .map_or(0, |entry| self.load(entry.descriptor().extent()))
        {
            0 => true,
            OPENING => false,
            _ => self.revoke(slot),
        };
        (0..self.layout.geometry.regions).fold(true, |all, slot| revoked(slot) & all)
    }

    /// Whether this tile's own puts from the region, and gets into it, are over.
    fn is_unused_here(&self, entry: Entry) -> bool {
        (0..self.layout.geometry.contexts).all(|context| {
            let (last, progress) =
                (self.load(entry.last_use(context)), self.layout.queue(context).progress());
            // No older line of the L0 may stand in for the progress.
            self.fence();
            let (completed, issued) =
                (self.load(progress.completed()), self.load(progress.issued()));
            is_over(last, issued, completed, || {
                self.niu.is_complete(TransactionId::of_context(context))
            })
        })
    }

    /// Invalidates every copy of the descriptor, and says whether their transfers are over.
    fn invalidate_copies(&self, entry: Entry, slot: u16) -> bool {
        let (geometry, mut over) = (self.layout.geometry, true);
        // The flags stay set, which at worst costs the slot's later regions some needless reads.
        for first in 0..USER_FLAGS.min(geometry.nodes) {
            if self.load_byte(entry.user(Rank(first))) == 0 {
                continue;
            }
            // An origin's address lands before its flag does, and is loaded after it.
            self.fence();
            let ranks = (first..geometry.nodes).step_by(USER_FLAGS as usize).map(Rank);
            for origin in ranks.filter_map(|rank| self.incoming(rank)) {
                for context in 0..geometry.contexts {
                    over &= self.invalidate_copy(origin, context, slot);
                }
            }
        }
        over
    }

    fn invalidate_copy(&self, origin: Peer, context: u8, slot: u16) -> bool {
        let queue = self.layout.queue(context);
        let copy = queue.cached(self.rank, slot);
        // An origin changes a tag only when its transfers are over.
        let [_, seen, ..] = self.read_line(origin, copy.tag());
        if seen != tag(self.rank, slot) {
            return true;
        }
        self.write::<8>(origin, copy.put_limit(), self.layout.constant(0));
        // Each request waits for the answer to the one before (`Ordering.md`, "Stronger ordering").
        self.complete();
        let [_, _, last, _] = self.read_line(origin, copy.last_use());
        let [issued, completed, ..] = self.read_line(origin, queue.progress().issued());
        is_over(last, issued, completed, || {
            self.read_outstanding(origin, TransactionId::of_context(context)) == 0
        })
    }
}

/// Whether a queue's transfer number `last` is over. `niu_is_idle` is asked only if the queue has
/// handed it to the NIU and has not looked since.
fn is_over(last: u32, issued: u32, completed: u32, niu_is_idle: impl FnOnce() -> bool) -> bool {
    let is_recent = (1..=TRANSFERS).contains(&last.wrapping_sub(completed));
    !is_recent || last != issued.wrapping_add(1) && niu_is_idle()
}
