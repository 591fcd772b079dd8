//! The registers of a tile's NIU on NoC 0, and the three requests that the driver makes.
//!
//! It uses no inline write, which is unsafe in this silicon, and not the result of an atomic.
#![expect(unsafe_code, reason = "starts DMA")]

use crate::Tile;

const BASE: u32 = 0xffb2_0000;

/// The registers of a request initiator (`MemoryMap.md`, "NIU Request Initiators").
mod initiator {
    pub(super) const STRIDE: u32 = 0x800;
    pub(super) const TARG_ADDR_LO: u32 = 0x00;
    pub(super) const TARG_ADDR_MID: u32 = 0x04;
    pub(super) const TARG_ADDR_HI: u32 = 0x08;
    pub(super) const RET_ADDR_LO: u32 = 0x0c;
    pub(super) const RET_ADDR_MID: u32 = 0x10;
    pub(super) const RET_ADDR_HI: u32 = 0x14;
    pub(super) const PACKET_TAG: u32 = 0x18;
    pub(super) const CTRL: u32 = 0x1c;
    pub(super) const AT_LEN_BE: u32 = 0x20;
    pub(super) const AT_DATA: u32 = 0x28;
    pub(super) const CMD_CTRL: u32 = 0x40;
}

/// The fields of `NOC_CTRL`.
mod control {
    pub(super) const READ: u32 = 0;
    pub(super) const ATOMIC: u32 = 1;
    pub(super) const WRITE: u32 = 2;
    pub(super) const RESP_MARKED: u32 = 1 << 4;
    /// `VC_STATIC`, with virtual channel 1. Writes to the same bytes of a tile then land in the order
    /// of their requests (`Ordering.md`, "Ordering properties of two packets", guarantee 4).
    pub(super) const ONE_CHANNEL: u32 = 1 << 7 | 1 << 13;
}

/// `NIU_MST_REQS_OUTSTANDING_ID(0)` (`Counters.md`).
const REQS_OUTSTANDING: u32 = BASE + 0x240;
/// In `NOC_AT_LEN_BE`: adds to all 32 bits of the first word of a line (`Atomics.md`).
const INCREMENT: u32 = 1 << 12 | 31 << 2;

/// The cores that can use the NIU at once.
pub(crate) const INITIATORS: u32 = 4;
/// The contexts that can each have a transaction ID, beside one for each core.
pub(crate) const CONTEXTS: u8 = 16 - INITIATORS as u8;
/// The most bytes of one request.
pub(crate) const LONGEST: u32 = 16 << 10;
/// The two addresses of a request are equal modulo this (`Alignment.md`). An aligned line of this size
/// is read or written in one piece (`Ordering.md`, "Ordering properties of a single packet").
pub(crate) const LINE: u32 = 16;

/// A transaction ID. The NIU counts the requests of each that have not been answered.
#[derive(Clone, Copy)]
pub(crate) struct TransactionId(u32);

impl TransactionId {
    /// For the puts and gets of a context, which is below [`CONTEXTS`].
    #[inline(always)]
    pub(crate) fn of_context(context: u8) -> Self {
        Self(INITIATORS + u32::from(context))
    }

    /// For the driver's own requests on a core, which is below [`INITIATORS`].
    #[inline(always)]
    pub(crate) fn of_core(core: u32) -> Self {
        Self(core)
    }

    /// The address of its counter, on any tile.
    #[inline(always)]
    pub(crate) fn counter(self) -> u32 {
        REQS_OUTSTANDING + 4 * self.0
    }
}

/// An address on some tile.
#[derive(Clone, Copy)]
pub(crate) struct NocAddress {
    pub(crate) tile: u32,
    pub(crate) address: u32,
}

impl NocAddress {
    #[inline(always)]
    pub(crate) fn plus(self, bytes: u32) -> Self {
        Self { address: self.address + bytes, ..self }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Niu<T> {
    pub(crate) tile: T,
    /// This tile's.
    pub(crate) coordinates: u32,
}

impl<T: Tile> Niu<T> {
    /// Clears the upper halves of the addresses, which no request sets. No core may be making one.
    pub(crate) fn reset(&self) {
        for registers in (0..INITIATORS).map(|core| BASE + core * initiator::STRIDE) {
            for register in [initiator::TARG_ADDR_MID, initiator::RET_ADDR_MID] {
                // SAFETY: this register starts nothing.
                unsafe { self.tile.store(registers + register, 0) };
            }
        }
    }

    /// The transaction ID of the calling core.
    #[inline(always)]
    pub(crate) fn own_id(&self) -> TransactionId {
        TransactionId::of_core(self.tile.core())
    }

    /// Starts a write. Without an ID it is posted: nothing tells when it has landed.
    ///
    /// # Safety
    ///
    /// Until it ends, `len` bytes at `from` may be read and those at `to` written. `len` is from 1 to
    /// [`LONGEST`], and the addresses are equal modulo [`LINE`].
    #[inline(always)]
    pub(crate) unsafe fn write(
        &self,
        from: u32,
        to: NocAddress,
        len: u32,
        id: Option<TransactionId>,
    ) {
        let control = control::WRITE | id.map_or(0, |_| control::RESP_MARKED);
        // SAFETY: the caller vouches for both ends. A write takes its data from the "target" address.
        unsafe { self.request(control, self.here(from), to, len, id) }
    }

    /// Starts a read.
    ///
    /// # Safety
    ///
    /// As for [`write`](Self::write).
    #[inline(always)]
    pub(crate) unsafe fn read(&self, from: NocAddress, to: u32, len: u32, id: TransactionId) {
        // SAFETY: the caller vouches for both ends.
        unsafe {
            self.request(control::READ | control::RESP_MARKED, from, self.here(to), len, Some(id))
        }
    }

    /// Posts an atomic increment.
    ///
    /// # Safety
    ///
    /// `word` starts a line and may be written. So may the local word `discard`, at any time: the
    /// vendor's simulator puts the old value there even though no response is asked for.
    #[inline(always)]
    pub(crate) unsafe fn increment(&self, word: NocAddress, discard: u32) {
        // SAFETY: the operand's register starts nothing, and the caller vouches for both words.
        unsafe {
            self.tile.store(self.initiator() + initiator::AT_DATA, 1);
            self.request(control::ATOMIC, word, self.here(discard), INCREMENT, None);
        }
    }

    /// How many requests with this ID have not been answered. The counter has 8 bits.
    #[inline(always)]
    pub(crate) fn outstanding(&self, id: TransactionId) -> u32 {
        // SAFETY: reading a counter has no effect.
        unsafe { self.tile.load(id.counter()) & 0xff }
    }

    /// Whether every write with this ID has landed, and the data of every read can be loaded.
    #[inline(always)]
    pub(crate) fn is_complete(&self, id: TransactionId) -> bool {
        // The counter falls only after the writes to L1 are complete (`Counters.md`). Responses come
        // in any order, so only zero says anything (`Ordering.md`, "... of two packets").
        let complete = self.outstanding(id) == 0;
        if complete {
            // The NIU's writes leave old lines in the L0 (`MemoryOrdering.md`, "L0 data cache").
            self.tile.full_barrier();
        }
        complete
    }

    /// Waits for that. It takes a round trip on the NoC, and nothing of any other core.
    #[inline(always)]
    pub(crate) fn complete(&self, id: TransactionId) {
        while !self.is_complete(id) {
            self.tile.relax();
        }
    }

    #[inline(always)]
    fn here(&self, address: u32) -> NocAddress {
        NocAddress { tile: self.coordinates, address }
    }

    #[inline(always)]
    fn initiator(&self) -> u32 {
        BASE + self.tile.core() * initiator::STRIDE
    }

    /// # Safety
    ///
    /// The request may touch the memory that it names.
    #[inline(always)]
    unsafe fn request(
        &self,
        control: u32,
        target: NocAddress,
        reply: NocAddress,
        len: u32,
        id: Option<TransactionId>,
    ) {
        let (tile, registers) = (&self.tile, self.initiator());
        // SAFETY: the initiator is this core's alone, and idle since its last request ended below.
        // Stores to one NIU are processed in order (`MemoryOrdering.md`, "Instruction pairings").
        unsafe {
            tile.store(registers + initiator::TARG_ADDR_LO, target.address);
            tile.store(registers + initiator::TARG_ADDR_HI, target.tile);
            tile.store(registers + initiator::RET_ADDR_LO, reply.address);
            tile.store(registers + initiator::RET_ADDR_HI, reply.tile);
            tile.store(registers + initiator::PACKET_TAG, id.map_or(0, |id| id.0 << 10));
            tile.store(registers + initiator::CTRL, control | control::ONE_CHANNEL);
            tile.store(registers + initiator::AT_LEN_BE, len);
            tile.store(registers + initiator::CMD_CTRL, 1);
            // No field may change until this bit clears (`MemoryMap.md`, "NOC_CMD_CTRL"). Reading it
            // back also keeps a later load of a counter behind the request (`Counters.md`, warning).
            while tile.load(registers + initiator::CMD_CTRL) & 1 != 0 {}
        }
    }
}
