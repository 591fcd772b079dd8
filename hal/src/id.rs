//! Names of nodes, contexts and regions.

use core::fmt;
use core::ops::Range;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// A node's number in its job, from zero.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    FromBytes,
    IntoBytes,
    Immutable,
    KnownLayout,
)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct Rank(pub u32);

impl Rank {
    /// No node. A one-sided operation on it succeeds and does nothing, as at the edge of a mesh.
    pub const NULL: Self = Self(u32::MAX);

    /// The endpoint of this node's context number `context`.
    #[inline]
    pub const fn context(self, context: u8) -> Endpoint {
        Endpoint { rank: self, context }
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One context of one node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Endpoint {
    /// The node.
    pub rank: Rank,
    /// The context's number on that node.
    pub context: u8,
}

/// A rank alone stands for that node's context 0.
impl From<Rank> for Endpoint {
    #[inline]
    fn from(rank: Rank) -> Self {
        rank.context(0)
    }
}

/// Some of a node's contexts, one bit each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContextSet(pub u32);

impl ContextSet {
    /// The most contexts that a node can have.
    pub const CAPACITY: u8 = 32;
    /// Every context.
    pub const ALL: Self = Self(u32::MAX);

    /// The set of just `context`, which is below [`Self::CAPACITY`].
    #[inline]
    pub const fn only(context: u8) -> Self {
        Self(1 << (context % Self::CAPACITY))
    }
}

/// Names a registered region to its node's peers. It is plain data, so it travels in a message.
///
/// Bits 0 to 15 are the slot in the region table, 16 to 31 a salt that tells nodes and jobs apart,
/// and 32 to 63 the slot's generation. A back end indexes by the slot and compares all 64 bits.
///
/// Bit 30 marks an overflow key, of a region that the device's table had no room for. Bits 0 to 29
/// are then the region's number. The core never names such a key in a put or get of the device's.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct Key(u64);

impl Key {
    /// The key of no region. No region has generation zero.
    pub const NONE: Self = Self(0);

    /// Puts a key together.
    #[inline]
    pub const fn new(slot: u16, salt: u16, generation: u32) -> Self {
        Self(slot as u64 | (salt as u64) << 16 | (generation as u64) << 32)
    }

    /// The key with these bits.
    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    /// The key as a number.
    #[inline]
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    /// The slot in the region table.
    #[inline]
    pub const fn slot(self) -> u16 {
        self.0 as u16
    }

    /// The bit of the salt that marks an overflow key.
    pub const OVERFLOW_SALT: u16 = 1 << 14;
    /// How many chunks a table of overflow regions can have.
    pub const OVERFLOW_CHUNKS: usize = 24;
    const OVERFLOW: u32 = (Self::OVERFLOW_SALT as u32) << 16;

    /// Puts an overflow key together. Its number displaces the salt, which is mixed into the generation.
    pub const fn overflow(number: u32, salt: u16, generation: u32) -> Self {
        let salted = generation ^ (salt as u32) << 16;
        let generation = if salted == 0 || salted == u32::MAX { generation } else { salted };
        Self(((number % Self::OVERFLOW) | Self::OVERFLOW) as u64 | (generation as u64) << 32)
    }

    /// The generation of a region in a reserved slot.
    pub const RESERVED_GENERATION: u32 = u32::MAX;

    /// Whether the region is in a reserved slot. It may then span addresses whose pages come and go.
    #[inline]
    pub const fn is_reserved(self) -> bool {
        self.generation() == Self::RESERVED_GENERATION
    }

    /// Whether the region lies outside the device's table.
    #[inline]
    pub const fn is_overflow(self) -> bool {
        self.0 as u32 & Self::OVERFLOW != 0
    }

    /// The number of an overflow region.
    #[inline]
    pub const fn overflow_number(self) -> Option<u32> {
        if self.is_overflow() { Some(self.0 as u32 % Self::OVERFLOW) } else { None }
    }

    /// Tables of overflow regions grow by chunks, each twice as long as the one before. This gives
    /// the index of the chunk that has `number`, and all the numbers in that chunk.
    pub const fn overflow_chunk(number: u32) -> (usize, Range<u32>) {
        const FIRST: u32 = Key::OVERFLOW >> Key::OVERFLOW_CHUNKS;
        let chunk = (number / FIRST + 1).ilog2();
        (chunk as usize, (FIRST << chunk) - FIRST..(FIRST << chunk << 1) - FIRST)
    }

    /// As [`slot`](Self::slot), but past the end of every device's table for an overflow key.
    #[inline]
    pub const fn device_slot(self) -> usize {
        (self.0 as u32 & (Self::OVERFLOW | u16::MAX as u32)) as usize
    }

    /// Which use of the slot this key names.
    #[inline]
    pub const fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }
}
