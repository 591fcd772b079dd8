//! What a Blackhole tile shares with its loader, beside the [`handoff`](crate::handoff) block.
//!
//! A tile has no serial line and cannot power off. So the loader, which can read and write all of its
//! memory, polls a [`Block`] for its console and its exit status.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The ELF section that reserves the block.
pub const SECTION: &str = ".rma.tile";

/// The ELF sections below the two cores' stacks.
pub const GUARDS: [&str; 2] = [".rma.guard.0", ".rma.guard.1"];

/// The size of a tile's memory, which starts at address 0.
pub const L1_BYTES: u32 = 1536 << 10;

/// The most tiles of a job.
pub const TILES: usize = 140;

/// The size of the console's ring, a power of two.
pub const CONSOLE_BYTES: usize = 1024;

/// In [`Block::status`], beside the exit status: the program has ended.
pub const EXITED: u32 = 1 << 8;

/// `RISCV_DEBUG_REG_SOFT_RESET_0` of the vendor's `SoftReset.md`, and what to write to it.
pub mod reset {
    /// Its address.
    pub const REGISTER: u32 = 0xffb1_21b0;
    /// Holds all five cores in reset.
    pub const HOLD_ALL: u32 = 0x4_7800;
    /// Lets the core "B" run, from address 0.
    pub const RUN_FIRST: u32 = HOLD_ALL & !(1 << 11);
    /// Lets the core "NC" run too.
    pub const RUN_BOTH: u32 = RUN_FIRST & !(1 << 18);
}

/// `RISCV_DEBUG_REG_WALL_CLOCK_L` of `DebugTimestamper.md`. The next word is the upper half.
pub const WALL_CLOCK: u32 = 0xffb1_21f0;

/// The block. The loader zeroes it and fills in the [`Setup`] before any tile starts.
#[derive(Debug)]
#[repr(C, align(16))]
pub struct Block {
    /// The driver's `Directory`.
    pub directory: [u32; 104],
    /// How many bytes the tile has put into the console's ring.
    pub printed: u32,
    /// Zero, or [`EXITED`] and the exit status.
    pub status: u32,
    /// How many bytes the loader has taken from the console's ring.
    pub taken: u32,
    /// For each core, not zero if its present or next sleep is to end.
    pub signals: [u32; 2],
    /// What does not change while the tile runs.
    pub setup: Setup,
    /// A [`serial`](crate::serial) stream.
    pub console: [u8; CONSOLE_BYTES],
}

const _: () = assert!(size_of::<Block>() <= 2 << 10, "the linker script reserves 2 KiB");

/// A tile's place in its job.
#[derive(Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Setup {
    /// The tile's rank.
    pub rank: u32,
    /// The length of a tick of the wall clock, in 65,536ths of a nanosecond.
    pub tick: u32,
    /// How many dimensions the job's shape has.
    pub dimensions: u32,
    /// The length of each.
    pub lengths: [u32; 6],
    /// A bit for each that does not wrap round.
    pub meshes: u32,
    /// The coordinates of each rank's tile.
    pub tiles: [u16; TILES],
}
