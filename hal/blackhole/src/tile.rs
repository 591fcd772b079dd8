//! What a kernel tells the driver about its tile.
#![expect(unsafe_code, reason = "states the implementer's duties, and accesses L1 and registers")]

use kernel_rma_hal::{Platform, Rank, Topology, WaitNote};

use crate::layout::RELEASE_LINES;

/// A tile, as one of its cores sees it. The default methods are those of the hardware; a model of the
/// chip replaces them.
///
/// # Safety
///
/// [`Platform::translate`] gives addresses in L1, and [`Platform::full_barrier`] is a `fence`
/// instruction, as is [`Platform::relax`]. [`core`](Self::core) differs between any two callers that
/// can be inside the driver at once, so an interrupt handler that calls it counts as another core.
/// Nothing else uses the NIU of NoC 0, and nothing else on the chip multicasts on that NoC.
pub unsafe trait Tile: Platform + Copy + Send {
    /// The calling core, from 0 to 3. Each has one of the NIU's four request initiators to itself.
    fn core(&self) -> u32;

    /// Where the core finds a byte of L1, or a register.
    #[inline(always)]
    fn pointer(&self, address: u32) -> *mut u8 {
        core::ptr::with_exposed_provenance_mut(address as usize)
    }

    /// Loads a word.
    ///
    /// # Safety
    ///
    /// `address` is that of a register, or of an aligned word of L1 that no `&mut` covers.
    #[inline(always)]
    unsafe fn load(&self, address: u32) -> u32 {
        // SAFETY: the caller passes an aligned address that may be read.
        unsafe { self.pointer(address).cast::<u32>().read_volatile() }
    }

    /// Stores a word.
    ///
    /// # Safety
    ///
    /// `address` is that of an aligned word of L1 that no reference covers, or of a register. If the
    /// store starts a transfer, the memory at both its ends may be used in that way.
    #[inline(always)]
    unsafe fn store(&self, address: u32, value: u32) {
        // SAFETY: the caller passes an aligned address that may be written.
        unsafe { self.pointer(address).cast::<u32>().write_volatile(value) }
    }
}

/// A tile's address on NoC 0, as the NIU's registers take it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Coordinates(pub u16);

impl Coordinates {
    /// How many tiles of a column can run programs.
    pub(crate) const ROWS: usize = 10;

    /// The tile in column `x` and row `y`.
    pub const fn new(x: u8, y: u8) -> Self {
        Self(x as u16 | (y as u16) << 6)
    }

    /// The column and the row.
    pub const fn xy(self) -> (u8, u8) {
        (self.0 as u8 & 63, (self.0 >> 6) as u8 & 63)
    }

    /// The 140 tiles that can run programs, column by column. Where columns are fused off, the
    /// firmware numbers them last (`Coordinates.md`, "Coordinate Translation").
    pub fn all() -> impl Iterator<Item = Self> {
        (1..=7).chain(10..=16).flat_map(|x| (2..=11).map(move |y| Self::new(x, y)))
    }
}

/// The layout of the memory that every tile has at one address, for its peers and its loader.
#[derive(Debug)]
#[repr(C, align(16))]
pub struct Directory {
    /// Which job the tile is in, and where that job's rings lie.
    pub job: [u32; 4],
    /// The words of the tile's latest [`WaitNote`].
    pub note: [u32; WaitNote::WORDS],
    /// Where the end of an offloaded collective lands. A multicast needs one address on every tile.
    pub release: [[u32; 4]; RELEASE_LINES],
}

/// A tile's place in its job.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// This tile.
    pub rank: Rank,
    /// The shape that programs see.
    pub topology: Topology,
    /// The tile of each rank.
    pub tiles: &'static [Coordinates],
    /// The address in L1 of a [`Directory`]. It is the same on every tile.
    pub directory: u32,
}
