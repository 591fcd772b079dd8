//! The unit's registers. They are public only for the self-test and the inspector.
//!
//! Invariant: a `&Registers` covers a unit's block for ever, and every access through it is one
//! volatile access of 32 bits. None has a barrier: callers add the platform's.
#![expect(unsafe_code, reason = "reads and writes device registers")]

use core::mem::offset_of;
use core::ptr::NonNull;

use volatile_register::{RO, RW};

use super::REGISTER_BYTES;
use super::format::{LOST_RUNS, RINGS};
use crate::{ContextSet, DeviceAddress, Topology, WaitNote};

/// A register that only the unit writes.
#[repr(transparent)]
pub struct Input(RO<u32>);

/// A register that only the driver writes.
#[repr(transparent)]
pub struct Output(RW<u32>);

// SAFETY: the bus serialises aligned accesses of 32 bits, from whichever core.
unsafe impl Sync for Input {}
// SAFETY: as for `Input`.
unsafe impl Sync for Output {}

impl Input {
    #[inline]
    pub fn get(&self) -> u32 {
        u32::from_le(self.0.read())
    }
}

impl Output {
    pub fn get(&self) -> u32 {
        u32::from_le(self.0.read())
    }

    #[inline]
    pub fn set(&self, value: u32) {
        // SAFETY: whoever opened the driver gave it the unit, and it names only memory of its own.
        unsafe { self.0.write(value.to_le()) }
    }
}

/// Two registers that hold an address, low half first.
#[repr(transparent)]
pub struct Address([Output; 2]);

impl Address {
    pub fn set(&self, address: DeviceAddress) {
        self.0[0].set(address.0 as u32);
        self.0[1].set((address.0 >> 32) as u32);
    }
}

/// The driver's ends of one context's rings.
#[repr(C)]
pub struct Doorbells {
    pub injected: [Output; RINGS],
    pub released: [Output; RINGS],
    pub arm: Output,
    _reserved: [Input; 3],
}

/// The unit's ends of one context's rings.
#[repr(C)]
pub struct Progress {
    pub fetched: [Input; RINGS],
    pub delivered: [Input; RINGS],
    pub arrivals: Input,
    pub finished: Input,
    pub signals: Input,
    _reserved: [Input; 5],
}

/// The identity that the driver gives a unit which has none of its own.
#[repr(C)]
pub(super) struct Place {
    pub(super) rank: Output,
    pub(super) dimensions: Output,
    pub(super) meshes: Output,
    pub(super) lengths: [Output; Topology::MAX_DIMENSIONS],
}

#[repr(C)]
pub struct Registers {
    pub magic: Input,
    pub version: Input,
    pub features: Input,
    pub max_contexts: Input,
    pub rank: Input,
    pub dimensions: Input,
    pub meshes: Input,
    pub lengths: [Input; Topology::MAX_DIMENSIONS],
    pub max_slots: Input,
    _after_identity: [Input; 2],

    pub state: Input,
    pub fault: Input,
    pub synced: Input,
    pub signals: Input,
    pub landed: Input,
    pub late: Input,
    pub losses: Input,
    pub lost_shown: Input,
    pub raised: Input,
    pub reset_done: Input,
    _after_status: [Input; 6],
    pub lost: [[Input; 2]; LOST_RUNS],

    pub command: Output,
    pub sync: Output,
    pub arm: Output,
    pub contexts: Output,
    pub packet_slots: Output,
    pub transfer_slots: Output,
    pub rings: Address,
    pub table: Address,
    pub regions: Output,
    pub cleared: Output,
    pub reset: Output,
    pub lost_page: Output,
    _after_control: [Input; 2],
    pub note: [Output; WaitNote::WORDS],
    _after_note: [Input; 4],
    pub(super) place: Place,
    _after_place: [Input; 23],

    pub doorbells: [Doorbells; ContextSet::CAPACITY as usize],
    pub progress: [Progress; ContextSet::CAPACITY as usize],
}

const _: () = {
    assert!(offset_of!(Registers, state) == 0x40);
    assert!(offset_of!(Registers, command) == 0x100);
    assert!(offset_of!(Registers, place) == 0x180);
    assert!(offset_of!(Registers, doorbells) == 0x200);
    assert!(offset_of!(Registers, progress) == 0x800);
    assert!(size_of::<Registers>() == REGISTER_BYTES);
};

impl Registers {
    /// # Safety
    ///
    /// `block` is aligned to four bytes, and [`REGISTER_BYTES`] from there stay mapped for ever.
    pub unsafe fn at(block: NonNull<u8>) -> &'static Self {
        // SAFETY: the block is aligned and stays mapped. Every field is a cell, so the unit may change it.
        unsafe { block.cast().as_ref() }
    }

    /// The machine's shape, if the registers hold one.
    pub fn topology(&self) -> Option<Topology> {
        let mut all = [0; Topology::MAX_DIMENSIONS];
        let lengths = all.get_mut(..self.dimensions.get() as usize)?;
        lengths.iter_mut().zip(&self.lengths).for_each(|(length, it)| *length = it.get());
        let torus = Topology::torus(lengths).ok()?;
        Some(torus.with_meshes(self.meshes.get() as u8))
    }
}

/// Whether a counter that wraps has come to `goal`.
#[inline]
pub fn reached(counter: u32, goal: u32) -> bool {
    counter.wrapping_sub(goal).cast_signed() >= 0
}
