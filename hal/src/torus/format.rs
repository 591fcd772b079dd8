//! What the driver and the unit exchange through memory. It is public for the model and the
//! self-test alone.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Refusal, Stage};

/// The first register: "RMAT" in the order of its bytes.
pub const MAGIC: u32 = u32::from_le_bytes(*b"RMAT");
/// The version of the registers and of every format here.
pub const VERSION: u32 = 2;
/// The alignment of rings and tables, and the longest cache line that they allow for.
pub const LINE: usize = 64;
/// The most data in a packet.
pub const PAYLOAD: usize = 512;
/// The data that fits in a descriptor.
pub const INLINE: usize = 32;
/// The size of a descriptor.
pub const DESCRIPTOR: usize = size_of::<Head>() + INLINE;
/// A slot of a packet ring: a descriptor, whose data runs on past its end.
pub const PACKET_SLOT: usize = DESCRIPTOR + PAYLOAD;
/// Rings of a context in each direction: one per channel, then [`TRANSFERS`].
pub const RINGS: usize = 4;
/// The number of the injection ring for puts and gets, and of the reception ring for their events.
pub const TRANSFERS: usize = 3;
/// How many runs of consecutive ranks a page of the list of lost nodes has.
pub const LOST_RUNS: usize = 16;
/// The low bits of `LOST_SHOWN`, which hold the number of a page.
pub const LOST_PAGE_BITS: u32 = 21;
/// In place of the context of a put or get: both CPUs have looked after their caches for it.
pub const PREPARED: u8 = 1;

macro_rules! little_endian {
    ($name:ident, $native:ty) => {
        /// A little-endian number. Unlike zerocopy's it is aligned, so that it moves in one access.
        #[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
        #[repr(transparent)]
        pub struct $name($native);

        impl $name {
            #[inline]
            pub const fn new(value: $native) -> Self {
                Self(value.to_le())
            }

            #[inline]
            pub const fn get(self) -> $native {
                <$native>::from_le(self.0)
            }
        }
    };
}
little_endian!(Le32, u32);
little_endian!(Le64, u64);

bitflags::bitflags! {
    /// What a unit does beside packets. Unknown bits are ignored.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Features: u32 {
        const PUT = 1;
        const GET = 1 << 1;
        /// Puts whose origin never hears whether they landed. The driver does not use them.
        const BLIND_PUT = 1 << 2;
        /// Packets that cross one cable and come back. Only the self-test uses them.
        const ECHO = 1 << 3;
    }

    /// The state of a [`RegionEntry`]. Unknown bits grant nothing.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Access: u32 {
        const OPEN = 1;
        const READ = 1 << 1;
        const WRITE = 1 << 2;
        /// The unit does not see the region's cache, so it grants only [`PREPARED`] transfers.
        const CACHED = 1 << 3;
    }
}

/// The kinds of descriptor.
pub mod kind {
    pub const PACKET: u8 = 1;
    pub const PUT_INLINE: u8 = 2;
    pub const PUT: u8 = 3;
    /// A put that also reports when its source has been read.
    pub const PUT_EARLY: u8 = 4;
    pub const GET: u8 = 5;
    /// A packet that the unit at the far end of a port sends back.
    pub const ECHO: u8 = 6;
}

/// The values of the `FAULT` register, which is otherwise zero.
#[derive(Clone, Copy, Debug)]
pub enum Rejection {
    Settings = 1,
    Index = 2,
    Descriptor = 3,
    Table = 4,
    /// A packet was for a context that its target lacks.
    Mismatch = 5,
}

/// The first word of a [`Head`].
#[derive(Clone, Copy, Debug)]
pub struct Control {
    pub kind: u8,
    /// The peer's context, for a packet. For a put or get, zero or [`PREPARED`].
    pub context: u8,
    /// How many bytes of data follow the head.
    pub len: u16,
}

impl Control {
    #[inline]
    pub const fn pack(self) -> Le32 {
        Le32::new(self.kind as u32 | (self.context as u32) << 8 | (self.len as u32) << 16)
    }

    #[inline]
    pub const fn unpack(word: Le32) -> Self {
        let word = word.get();
        Self { kind: word as u8, context: (word >> 8) as u8, len: (word >> 16) as u16 }
    }
}

/// The first half of a descriptor, and the header of a received packet.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Head {
    pub control: Le32,
    /// The peer's rank.
    pub peer: Le32,
    /// For puts and gets.
    pub token: Le32,
    pub reserved: Le32,
    /// A packet's two words, or the remote key and offset of a put or get.
    pub words: [Le64; 2],
}

/// What follows the head of a put or get that is not inline: its local side.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Span {
    pub key: Le64,
    pub offset: Le64,
    pub len: Le64,
}

/// A slot of an event ring.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct EventRecord {
    pub token: Le32,
    /// An index into [`STAGES`].
    pub stage: Le32,
}

/// The stages that an event can report, in the order of their codes.
pub const STAGES: [Stage; 6] = [
    Stage::Done,
    Stage::Read,
    Stage::Refused(Refusal::Key),
    Stage::Refused(Refusal::Rights),
    Stage::Refused(Refusal::Bounds),
    Stage::Refused(Refusal::Unreachable),
];

/// A slot of the region table.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct RegionEntry {
    /// [`Access`]. The other fields count only while it says `OPEN`, and do not change meanwhile.
    pub access: Le32,
    /// How many [`Extent`]s lie at `address`, or zero if the region itself lies there.
    pub extents: Le32,
    pub key: Le64,
    pub len: Le64,
    pub address: Le64,
}

/// A piece of a scattered region. It ends where the next one starts, or with the region.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Extent {
    pub start: Le64,
    pub address: Le64,
}

/// The sizes of a job's rings, from which their places in one block of memory follow.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub packet_slots: u32,
    pub transfer_slots: u32,
}

impl Geometry {
    /// Whether a ring can have this many slots.
    pub const fn allows(slots: u32) -> bool {
        slots.is_power_of_two() && slots >= 2 && slots <= 1 << 15
    }

    /// The slots of injection ring `ring`, and of the reception ring with that number.
    pub const fn slots(self, ring: usize) -> u32 {
        if ring == TRANSFERS { self.transfer_slots } else { self.packet_slots }
    }

    /// Where an injection ring starts in its context's part of the block.
    pub const fn injection(self, ring: usize) -> usize {
        ring * self.packet_slots as usize * PACKET_SLOT
    }

    /// Where a reception ring starts in its context's part of the block.
    pub const fn reception(self, ring: usize) -> usize {
        self.injection(TRANSFERS + ring) + self.transfer_slots as usize * DESCRIPTOR
    }

    /// The size of one context's part of the block.
    pub const fn context_bytes(self) -> usize {
        let events = self.transfer_slots as usize * size_of::<EventRecord>();
        self.reception(TRANSFERS) + events.next_multiple_of(LINE)
    }
}
