//! The registers of a tile's NIU on NoC 0, and the requests that the driver makes.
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
    /// `BRCST_PACKET` and `PATH_RESERVE`, on a static virtual channel of the class for multicasts.
    pub(super) const MULTICAST: u32 = 1 << 5 | 1 << 8 | 1 << 7 | 0b10 << 14;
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

/// Which way a transfer goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Put,
    Get,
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
        let control =
            control::WRITE | control::ONE_CHANNEL | id.map_or(0, |_| control::RESP_MARKED);
        self.set_up(control, self.coordinates, to.tile, id);
        self.set_len(len);
        // SAFETY: the caller vouches for both ends. A write takes its data from the "target" address.
        unsafe { self.start(from, to.address) }
    }

    /// Posts a write to `to.address` on every other tile of the rectangle from `first` to `to.tile`.
    ///
    /// # Safety
    ///
    /// As for [`write`](Self::write). No other multicast is in flight on the chip, or this one can
    /// hang the NoC (`MemoryMap.md`, the warning on `NOC_CMD_PATH_RESERVE`).
    pub(crate) unsafe fn multicast(&self, from: u32, first: u32, to: NocAddress, len: u32) {
        self.set_up(
            control::WRITE | control::MULTICAST,
            self.coordinates,
            first << 12 | to.tile,
            None,
        );
        self.set_len(len);
        // SAFETY: the caller vouches for every end.
        unsafe { self.start(from, to.address) }
    }

    /// Starts a put or a get, in as many requests as it takes.
    ///
    /// # Safety
    ///
    /// Until they end, they may use `len` bytes at both ends, which are equal modulo [`LINE`]. `len` is
    /// not zero, and the counter of `id` has room for the requests.
    #[inline(always)]
    pub(crate) unsafe fn transfer(
        &self,
        direction: Direction,
        local: u32,
        remote: NocAddress,
        mut len: u32,
        id: TransactionId,
    ) {
        let (kind, mut from, mut to) = match direction {
            Direction::Put => (control::WRITE, self.here(local), remote),
            Direction::Get => (control::READ, remote, self.here(local)),
        };
        let control = kind | control::RESP_MARKED | control::ONE_CHANNEL;
        self.set_up(control, from.tile, to.tile, Some(id));
        // The initiator keeps its fields from one request to the next (`MemoryMap.md`, "NIU Request
        // Initiators").
        if len > LONGEST {
            self.set_len(LONGEST);
            let (last, distance) =
                (from.address + (len - LONGEST), to.address.wrapping_sub(from.address));
            let first = from.address;
            while from.address < last {
                // SAFETY: the part lies within what the caller vouches for, and is aligned as the whole.
                unsafe { self.start(from.address, from.address.wrapping_add(distance)) };
                from = from.plus(LONGEST);
            }
            (to, len) = (to.plus(from.address - first), len - (from.address - first));
        }
        self.set_len(len);
        // SAFETY: likewise for the last part.
        unsafe { self.start(from.address, to.address) }
    }

    /// Posts an atomic addition.
    ///
    /// # Safety
    ///
    /// `word` starts a line and may be written. So may the local word `discard`, at any time: the
    /// vendor's simulator puts the old value there even though no response is asked for.
    #[inline(always)]
    pub(crate) unsafe fn add(&self, word: NocAddress, operand: u32, discard: u32) {
        self.set_up(control::ATOMIC | control::ONE_CHANNEL, word.tile, self.coordinates, None);
        self.set(initiator::AT_DATA, operand);
        self.set_len(INCREMENT);
        // SAFETY: the caller vouches for both words.
        unsafe { self.start(word.address, discard) }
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

    /// Sets a field of the next request.
    #[inline(always)]
    fn set(&self, field: u32, value: u32) {
        // SAFETY: no field starts anything. The initiator is this core's alone, and has been idle since
        // its last `start` returned.
        unsafe { self.tile.store(self.initiator() + field, value) }
    }

    #[inline(always)]
    fn set_up(&self, control: u32, target_tile: u32, return_tile: u32, id: Option<TransactionId>) {
        self.set(initiator::TARG_ADDR_HI, target_tile);
        self.set(initiator::RET_ADDR_HI, return_tile);
        self.set(initiator::PACKET_TAG, id.map_or(0, |id| id.0 << 10));
        self.set(initiator::CTRL, control);
    }

    #[inline(always)]
    fn set_len(&self, len: u32) {
        self.set(initiator::AT_LEN_BE, len);
    }

    /// Starts a request between two addresses, with the other fields as they have been set.
    ///
    /// # Safety
    ///
    /// The request may touch the memory that it names.
    #[inline(always)]
    unsafe fn start(&self, target: u32, reply: u32) {
        self.set(initiator::TARG_ADDR_LO, target);
        self.set(initiator::RET_ADDR_LO, reply);
        let command = self.initiator() + initiator::CMD_CTRL;
        // SAFETY: the caller vouches for the memory. Stores to one NIU are processed in order
        // (`MemoryOrdering.md`, "Instruction pairings").
        unsafe {
            self.tile.store(command, 1);
            // No field may change until this bit clears (`MemoryMap.md`, "NOC_CMD_CTRL"). Reading it
            // back also keeps a later load of a counter behind the request (`Counters.md`, warning).
            while self.tile.load(command) & 1 != 0 {}
        }
    }
}
