//! Where everything lies in a device's *block*: the part of L1 that it shares with its peers.
//!
//! Every tile of a job has the same layout, so a tile finds a peer's cell from its own.
//!
//! ```text
//! header     the stop flag, a scratch line for each core, the cells of offloaded collectives,
//!            constants for the NIU to send
//! peers      three words for each rank
//! queues     for each context: the state of its puts and gets, and a ring for each channel
//! regions    an entry for each slot of the region table
//! ```
//!
//! Invariant: only this file makes a [`Cell`], and each lies in its block.

use kernel_rma_hal::{Channel, Offload, Rank};

use crate::niu::{INITIATORS, LINE};

/// The largest payload of a packet.
pub(crate) const PAYLOAD: u32 = 512;
/// The most puts and gets that a queue has in flight.
pub(crate) const TRANSFERS: u32 = 32;
/// The most bytes of an inline put.
pub(crate) const INLINE: u32 = 32;
/// The bytes at a time of a transfer whose two ends are aligned differently.
pub(crate) const BOUNCE: u32 = 1024;
/// How many remote regions a queue remembers.
const CACHED: u32 = 64;
/// The ranks that share each of a region's `users` flags are equal modulo this.
pub(crate) const USER_FLAGS: u32 = 16;

/// The bytes of a broadcast that each line of a release carries, behind its first word.
pub(crate) const RELEASE_DATA: usize = LINE as usize - 4;
/// The most lines of a release.
pub(crate) const RELEASE_LINES: usize = Offload::MOST.div_ceil(RELEASE_DATA);

const CHANNELS: u32 = Channel::ALL.len() as u32;

/// The address in L1 of some bytes of this tile's block.
#[derive(Clone, Copy)]
pub(crate) struct Cell(u32);

impl Cell {
    #[inline(always)]
    pub(crate) fn address(self) -> u32 {
        self.0
    }

    /// The word that holds this byte, and the byte's shift within it.
    #[inline(always)]
    pub(crate) fn in_word(self) -> (Self, u32) {
        (Self(self.0 & !3), self.0 % 4 * 8)
    }

    #[inline(always)]
    fn plus(self, bytes: u32) -> Self {
        Self(self.0 + bytes)
    }
}

/// Defines a record, with a method for the cell at each of its fixed offsets.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $offset:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) struct $name(Cell);

        impl $name {$(
            $(#[$field_doc])*
            #[inline(always)]
            pub(crate) fn $field(self) -> Cell {
                self.0.plus($offset)
            }
        )*}
    };
}

record! {
    /// A line of four words.
    Line { first: 0, second: 4, third: 8, fourth: 12, }
}

record! {
    /// The line that an owner publishes for a region.
    Descriptor {
        key_low: 0,
        key_high: 4,
        address: 8,
        /// The length, shifted left by 8, and the flags of `regions.rs`.
        extent: 12,
    }
}

record! {
    /// An origin's copy of a descriptor, a line about its use, and the limits that transfers check.
    Cached {
        /// The owner's rank.
        owner: 16,
        /// Names the owner and the slot, while transfers may depend on the copy.
        tag: 20,
        /// The number of the last transfer that used it.
        last_use: 24,
        /// The owner's coordinates.
        tile: 28,
        /// The region's length if it may be written, and otherwise zero. The owner clears it.
        put_limit: 32,
        /// Likewise, if it may be read.
        get_limit: 36,
    }
}

record! {
    /// The line from which others learn how far a queue is.
    Progress {
        /// How many transfers it has handed to the NIU.
        issued: 0,
        /// How many it has seen complete.
        completed: 4,
        /// Not zero while it fetches a packet.
        fetching: 8,
    }
}

record! {
    /// What a tile keeps for offloaded collectives. Each field starts a line.
    OffloadCells {
        /// On rank 0, the sum of the votes.
        votes: 0,
        /// How many collectives this tile has entered.
        entered: LINE,
        /// A line whose every word is this tile's claim.
        claim: 2 * LINE,
        /// The release of a barrier.
        done: 3 * LINE,
        /// The release of a collective that has not been carried out.
        declined: 4 * LINE,
    }
}

impl OffloadCells {
    const BYTES: u32 = (5 + 2 * RELEASE_LINES as u32) * LINE;

    /// A line of the release of broadcast `number`. Those of even and of odd numbers lie apart.
    #[inline(always)]
    pub(crate) fn release(self, number: u32, line: usize) -> Line {
        assert!(line < RELEASE_LINES);
        Line(self.0.plus((5 + number % 2 * RELEASE_LINES as u32 + line as u32) * LINE))
    }
}

record! {
    /// A packet.
    Slot { len: 0, header: LINE, payload: 2 * LINE, }
}

impl Slot {
    pub(crate) const BYTES: u32 = 2 * LINE + PAYLOAD;
}

impl Line {
    /// The line that holds `cell`.
    #[inline(always)]
    pub(crate) fn around(cell: Cell) -> Self {
        Self(Cell(cell.0 & !(LINE - 1)))
    }

    /// The byte that lies in this line as `other` does in its own.
    #[inline(always)]
    pub(crate) fn aligned_with(self, other: Cell) -> Cell {
        self.0.plus(other.0 % LINE)
    }
}

impl Cached {
    /// A power of two, so that finding one takes a shift.
    const BYTES: u32 = 4 * LINE;

    #[inline(always)]
    pub(crate) fn descriptor(self) -> Descriptor {
        Descriptor(self.0)
    }
}

/// An entry of the region table.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    start: Cell,
    contexts: u8,
}

impl Entry {
    #[inline(always)]
    pub(crate) fn descriptor(self) -> Descriptor {
        Descriptor(self.start)
    }

    /// The byte that `rank` sets before it reads the descriptor.
    pub(crate) fn user(self, rank: Rank) -> Cell {
        self.start.plus(LINE + rank.0 % USER_FLAGS)
    }

    /// The number of the last transfer of one of this tile's contexts that had its local end here.
    #[inline(always)]
    pub(crate) fn last_use(self, context: u8) -> Cell {
        assert!(context < self.contexts);
        self.start.plus(2 * LINE + 4 * u32::from(context))
    }
}

/// The cells of one context's puts and gets.
#[derive(Clone, Copy)]
pub(crate) struct QueueCells(Cell);

impl QueueCells {
    // Both arrays that a short put uses start within reach of an instruction's 12-bit offset.
    const DOORBELLS: u32 = LINE;
    const STAGING: u32 = Self::DOORBELLS + CHANNELS * LINE;
    const CACHE: u32 = Self::STAGING + TRANSFERS * (INLINE + LINE);
    const BOUNCE: u32 = Self::CACHE + CACHED * Cached::BYTES;
    const BYTES: u32 = Self::BOUNCE + BOUNCE + LINE;

    #[inline(always)]
    pub(crate) fn progress(self) -> Progress {
        Progress(self.0)
    }

    /// The word that counts the packets announced on a channel.
    #[inline(always)]
    pub(crate) fn doorbell(self, channel: Channel) -> Cell {
        self.0.plus(Self::DOORBELLS + channel as u32 * LINE)
    }

    /// The one place where this queue may keep a copy of the descriptor in `owner`'s `slot`.
    #[inline(always)]
    pub(crate) fn cached(self, owner: Rank, slot: u16) -> Cached {
        // The factor keeps the first slots of neighbouring ranks apart.
        let index = owner.0.wrapping_mul(5).wrapping_add(slot.into()) % CACHED;
        Cached(self.0.plus(Self::CACHE + index * Cached::BYTES))
    }

    /// Every such place.
    pub(crate) fn cache(self) -> impl Iterator<Item = Cached> {
        (0..CACHED as u16).map(move |slot| self.cached(Rank(0), slot))
    }

    /// [`INLINE`] bytes for transfer `number`, aligned as `address` is.
    #[inline(always)]
    pub(crate) fn staging(self, number: u32, address: u32) -> Cell {
        self.0.plus(Self::STAGING + number % TRANSFERS * (INLINE + LINE) + address % LINE)
    }

    /// [`BOUNCE`] bytes, aligned as `address` is.
    pub(crate) fn bounce(self, address: u32) -> Cell {
        self.0.plus(Self::BOUNCE + address % LINE)
    }
}

/// The cells of one context and channel. A *sender* is any queue of the job, numbered from zero.
#[derive(Clone, Copy)]
pub(crate) struct Ring {
    start: Cell,
    slots: u32,
    /// The number of senders, rounded up to whole lines.
    senders: u32,
}

impl Ring {
    /// Where the packet at the head is fetched to.
    #[inline(always)]
    pub(crate) fn inbox(self) -> Slot {
        Slot(self.start)
    }

    /// An outgoing packet. The index wraps.
    #[inline(always)]
    pub(crate) fn slot(self, index: u32) -> Slot {
        Slot(self.start.plus(Slot::BYTES * (1 + (index & (self.slots - 1)))))
    }

    /// The word that is not zero until that packet has been fetched.
    #[inline(always)]
    pub(crate) fn busy(self, index: u32) -> Cell {
        self.start.plus(Slot::BYTES * (1 + self.slots) + 4 * (index & (self.slots - 1)))
    }

    /// The byte that counts a sender's packets, modulo twice the number of slots.
    #[inline(always)]
    pub(crate) fn tail(self, sender: u32) -> Cell {
        assert!(sender < self.senders);
        self.start.plus((Slot::BYTES + 4) * self.slots + Slot::BYTES + sender)
    }

    /// The byte that says in which of a sender's slots its packet number `serial` lies.
    #[inline(always)]
    pub(crate) fn notice(self, sender: u32, serial: u32) -> Cell {
        self.tail(sender).plus(self.senders * (1 + (serial & (self.slots - 1))))
    }

    /// [`private_bytes`](Self::private_bytes) that only the ring's own queue uses, aligned to a word.
    pub(crate) fn private(self) -> Cell {
        self.tail(0).plus(self.senders * (1 + self.slots))
    }

    /// A byte for each sender, twice, and one for each slot.
    pub(crate) fn private_bytes(self) -> u32 {
        2 * self.senders + self.slots
    }

    /// The number of senders, rounded up to a multiple of 16.
    #[inline(always)]
    pub(crate) fn senders(self) -> u32 {
        self.senders
    }

    /// A power of two.
    #[inline(always)]
    pub(crate) fn slots(self) -> u32 {
        self.slots
    }

    fn bytes(self) -> u32 {
        (self.private().0 - self.start.0 + self.private_bytes()).next_multiple_of(LINE)
    }
}

/// The sizes from which a layout follows.
#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    /// At most 256.
    pub(crate) nodes: u32,
    pub(crate) contexts: u8,
    /// A power of two, at most 128.
    pub(crate) slots: u8,
    pub(crate) regions: u16,
}

impl Geometry {
    /// The bytes of all packet rings.
    pub(crate) fn ring_bytes(self) -> u32 {
        u32::from(self.contexts) * CHANNELS * self.ring(Cell(0)).bytes()
    }

    /// The bytes of a block.
    pub(crate) fn bytes(self) -> u32 {
        let layout = Layout::new(self, 0);
        layout.table + u32::from(self.regions) * layout.entry_bytes
    }

    fn ring(self, start: Cell) -> Ring {
        let senders = (self.nodes * u32::from(self.contexts)).next_multiple_of(LINE);
        Ring { start, slots: self.slots.into(), senders }
    }
}

/// The layout of the block at some address.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) geometry: Geometry,
    start: Cell,
    peers: u32,
    queues: u32,
    queue_bytes: u32,
    ring_bytes: u32,
    table: u32,
    entry_bytes: u32,
}

impl Layout {
    const SCRATCH: u32 = 2 * LINE;
    const OFFLOAD: u32 = Self::SCRATCH + INITIATORS * LINE;
    const CONSTANTS: u32 = Self::OFFLOAD + OffloadCells::BYTES;

    /// `address` is a multiple of [`LINE`].
    pub(crate) fn new(geometry: Geometry, address: u32) -> Self {
        let contexts = u32::from(geometry.contexts);
        let peers = Self::CONSTANTS + 2 * u32::from(geometry.slots) * LINE;
        let queues = peers + (12 * geometry.nodes).next_multiple_of(LINE);
        let ring_bytes = geometry.ring(Cell(0)).bytes();
        let queue_bytes = QueueCells::BYTES + CHANNELS * ring_bytes;
        let table = queues + contexts * queue_bytes;
        let entry_bytes = 2 * LINE + (4 * contexts).next_multiple_of(LINE);
        let start = Cell(address);
        Self { geometry, start, peers, queues, queue_bytes, ring_bytes, table, entry_bytes }
    }

    /// A line whose every word is the block's own address.
    #[inline(always)]
    pub(crate) fn own_address(&self) -> Line {
        Line(self.start)
    }

    /// Not zero once the device has been told to stop.
    #[inline(always)]
    pub(crate) fn stopping(&self) -> Cell {
        self.start.plus(LINE)
    }

    /// A word that nobody reads.
    #[inline(always)]
    pub(crate) fn discard(&self) -> Cell {
        self.start.plus(LINE + 4)
    }

    /// Where a core has the NIU put a line that it reads.
    pub(crate) fn scratch(&self, core: u32) -> Line {
        Line(self.start.plus(Self::SCRATCH + core % INITIATORS * LINE))
    }

    /// A line whose every byte is `value`, modulo twice the number of slots.
    #[inline(always)]
    pub(crate) fn constant(&self, value: u32) -> Line {
        let value = value & (2 * u32::from(self.geometry.slots) - 1);
        Line(self.start.plus(Self::CONSTANTS + value * LINE))
    }

    /// The word that a peer sets to the address of its block, before any other request.
    #[inline(always)]
    pub(crate) fn incoming(&self, peer: Rank) -> Cell {
        assert!(peer.0 < self.geometry.nodes);
        self.start.plus(self.peers + 12 * peer.0)
    }

    /// The word that holds the address of a peer's block, once this tile may send to it.
    #[inline(always)]
    pub(crate) fn outgoing(&self, peer: Rank) -> Cell {
        self.incoming(peer).plus(4)
    }

    /// On rank 0, the word in which a peer says which broadcast it has entered.
    #[inline(always)]
    pub(crate) fn claim(&self, peer: Rank) -> Cell {
        self.incoming(peer).plus(8)
    }

    #[inline(always)]
    pub(crate) fn offload(&self) -> OffloadCells {
        OffloadCells(self.start.plus(Self::OFFLOAD))
    }

    #[inline(always)]
    pub(crate) fn queue(&self, context: u8) -> QueueCells {
        assert!(context < self.geometry.contexts);
        QueueCells(self.start.plus(self.queues + u32::from(context) * self.queue_bytes))
    }

    #[inline(always)]
    pub(crate) fn ring(&self, context: u8, channel: Channel) -> Ring {
        let offset = QueueCells::BYTES + channel as u32 * self.ring_bytes;
        self.geometry.ring(self.queue(context).0.plus(offset))
    }

    /// `None` for a slot past the table.
    #[inline(always)]
    pub(crate) fn entry(&self, slot: u16) -> Option<Entry> {
        let Geometry { contexts, regions, .. } = self.geometry;
        let start = self.start.plus(self.table + u32::from(slot) * self.entry_bytes);
        (slot < regions).then_some(Entry { start, contexts })
    }
}
