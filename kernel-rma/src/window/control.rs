//! The words through which members that share memory synchronise, a cache line for each purpose.
//!
//! A [`Control`] consists of atomics alone, and any values in them are safe.

use core::mem::offset_of;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use kernel_rma_hal::atomic::AtomicU32;

use crate::global::lock::Words;
use crate::{Rank, Rights};

/// The most members that can synchronise through controls: one bit each in a cache line.
pub(super) const MAX_MEMBERS: u32 = 512;

#[derive(Default)]
#[repr(C, align(64))]
struct Line<T>(T);

#[derive(Default)]
#[repr(C)]
pub(super) struct Control {
    lock: Line<[AtomicU32; 3]>,
    common: Line<Common>,
    /// The origins that the owner has posted to, and that have not yet completed.
    exposed_to: Line<[AtomicU32; MAX_MEMBERS as usize / 32]>,
    own: Line<Own>,
}

/// What only the first member's control uses, for the whole window.
#[derive(Default)]
#[repr(C)]
struct Common {
    /// The lock that keeps lock-all epochs and exclusive locks apart.
    gate: [AtomicU32; 3],
    /// How many times any member has entered a barrier.
    arrivals: AtomicU32,
}

/// What the owner alone writes.
#[derive(Default)]
#[repr(C)]
pub(super) struct Own {
    pub(super) unit: AtomicU32,
    /// How many ranges it has detached.
    pub(super) detaches: AtomicU32,
    /// How many barriers it has entered, which tells a time-out whom to name.
    pub(super) barriers: AtomicU32,
    /// One while its lock-all epoch holds the gate. No peer reads it.
    pub(super) reads: AtomicU32,
}

impl Control {
    pub(super) const RIGHTS: Rights = Rights::WORD_ATOMICS;
    pub(super) const LOCK_OFFSET: u64 = offset_of!(Self, lock) as u64;
    pub(super) const GATE_OFFSET: u64 = offset_of!(Self, common.0.gate) as u64;

    /// Prepares a control that no peer can reach.
    pub(super) fn reset(&self, unit: u32, members: u32) {
        let Own { unit: own_unit, detaches, barriers, reads } = self.own();
        let words = self.lock.0.iter().chain(&self.common.0.gate).chain(&self.exposed_to.0);
        // Relaxed: the registration that follows publishes them all.
        words.chain([detaches, reads]).for_each(|word| word.store(0, Relaxed));
        // One barrier short of the wrap, so that every window's first crosses it.
        barriers.store(u32::MAX, Relaxed);
        self.common.0.arrivals.store(members.wrapping_neg(), Relaxed);
        own_unit.store(unit, Relaxed);
    }

    #[inline]
    pub(super) fn own(&self) -> &Own {
        &self.own.0
    }

    #[inline]
    pub(super) fn lock(&self) -> Words<'_> {
        Words(&self.lock.0)
    }

    #[inline]
    pub(super) fn gate(&self) -> Words<'_> {
        Words(&self.common.0.gate)
    }

    /// Enters a barrier, and gives the count of entries.
    #[inline]
    pub(super) fn arrive(&self) -> u32 {
        // AcqRel: pairs with the other members' `arrive` and `has_reached`.
        self.common.0.arrivals.fetch_add(1, AcqRel).wrapping_add(1)
    }

    #[inline]
    pub(super) fn has_reached(&self, count: u32) -> bool {
        // Acquire: pairs with `arrive`.
        self.common.0.arrivals.load(Acquire).wrapping_sub(count).cast_signed() >= 0
    }

    #[inline]
    fn bit(&self, origin: Rank) -> (&AtomicU32, u32) {
        (&self.exposed_to.0[(origin.0 % MAX_MEMBERS / 32) as usize], 1 << (origin.0 % 32))
    }

    #[inline]
    pub(super) fn post(&self, origin: Rank) {
        let (word, bit) = self.bit(origin);
        // Release: pairs with `has_posted`.
        word.fetch_or(bit, Release);
    }

    #[inline]
    pub(super) fn has_posted(&self, origin: Rank) -> bool {
        let (word, bit) = self.bit(origin);
        // Acquire: pairs with `post`.
        word.load(Acquire) & bit != 0
    }

    #[inline]
    pub(super) fn complete(&self, origin: Rank) {
        let (word, bit) = self.bit(origin);
        // Release: pairs with `incomplete`.
        word.fetch_and(!bit, Release);
    }

    /// An origin that has not completed, among `members`.
    #[inline]
    pub(super) fn incomplete(&self, members: u32) -> Option<Rank> {
        let words = self.exposed_to.0.iter().take(members.div_ceil(32) as usize);
        // Acquire: pairs with `complete`.
        let (index, bits) = (0..).zip(words.map(|word| word.load(Acquire))).find(|w| w.1 != 0)?;
        Some(Rank(index * 32 + bits.trailing_zeros()))
    }
}
