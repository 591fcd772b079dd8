//! The unit's view of its registers. The offsets are taken from `docs/register-map.md` and not from
//! the driver, so that each checks the other.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::ram::Ram;

pub(super) const MAGIC: usize = 0x000;
pub(super) const VERSION: usize = 0x004;
pub(super) const FEATURES: usize = 0x008;
pub(super) const MAX_CONTEXTS: usize = 0x00c;
pub(super) const RANK: usize = 0x010;
pub(super) const DIMENSIONS: usize = 0x014;
pub(super) const MESHES: usize = 0x018;
pub(super) const LENGTHS: usize = 0x01c;
pub(super) const MAX_SLOTS: usize = 0x034;

pub(super) const STATE: usize = 0x040;
pub(super) const FAULT: usize = 0x044;
pub(super) const SYNCED: usize = 0x048;
pub(super) const SIGNALS: usize = 0x04c;
pub(super) const LANDED: usize = 0x050;
pub(super) const LATE: usize = 0x054;
pub(super) const LOSSES: usize = 0x058;
pub(super) const LOST_SHOWN: usize = 0x05c;
pub(super) const RAISED: usize = 0x060;
pub(super) const RESET_DONE: usize = 0x064;
pub(super) const LOST: usize = 0x080;

pub(super) const COMMAND: usize = 0x100;
pub(super) const SYNC: usize = 0x104;
pub(super) const ARM: usize = 0x108;
pub(super) const CONTEXTS: usize = 0x10c;
pub(super) const PACKET_SLOTS: usize = 0x110;
pub(super) const TRANSFER_SLOTS: usize = 0x114;
pub(super) const RINGS: usize = 0x118;
pub(super) const TABLE: usize = 0x120;
pub(super) const REGIONS: usize = 0x128;
pub(super) const CLEARED: usize = 0x12c;
pub(super) const RESET: usize = 0x130;
pub(super) const LOST_PAGE: usize = 0x134;
pub(super) const NOTE: usize = 0x140;
pub(super) const PLACE: usize = 0x180;

pub(super) const fn injected(context: usize, ring: usize) -> usize {
    0x200 + 0x30 * context + 4 * ring
}

pub(super) const fn released(context: usize, ring: usize) -> usize {
    0x210 + 0x30 * context + 4 * ring
}

pub(super) const fn context_arm(context: usize) -> usize {
    0x220 + 0x30 * context
}

pub(super) const fn fetched(context: usize, ring: usize) -> usize {
    0x800 + 0x40 * context + 4 * ring
}

pub(super) const fn delivered(context: usize, ring: usize) -> usize {
    0x810 + 0x40 * context + 4 * ring
}

pub(super) const fn arrivals(context: usize) -> usize {
    0x820 + 0x40 * context
}

pub(super) const fn finished(context: usize) -> usize {
    0x824 + 0x40 * context
}

pub(super) const fn context_signals(context: usize) -> usize {
    0x828 + 0x40 * context
}

/// A page of a node's memory that stands in for registers.
#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub(super) ram: Ram,
    pub(super) offset: usize,
}

impl Registers {
    pub(super) fn get(&self, register: usize) -> u32 {
        // Acquire: pairs with the driver's barrier before it writes a register.
        u32::from_le(self.ram.word(self.offset + register).load(Acquire))
    }

    pub(super) fn set(&self, register: usize, value: u32) {
        // Release: pairs with the driver's barrier after it reads a register.
        self.ram.word(self.offset + register).store(value.to_le(), Release);
    }

    /// Adds to a counter that only the driver acts on, so that a node can spoil it only for itself.
    pub(super) fn add(&self, register: usize, amount: u32) {
        self.set(register, self.get(register).wrapping_add(amount));
    }

    pub(super) fn address(&self, register: usize) -> u64 {
        u64::from(self.get(register)) | u64::from(self.get(register + 4)) << 32
    }
}
