//! Opens the tile's device, at the place that the loader has given it.
#![expect(unsafe_code, reason = "gives the driver the NIU")]

use core::mem::offset_of;
use core::slice;

use kernel_rma_blackhole::{Blackhole, Coordinates, Directory, Placement, Tile};
use kernel_rma_hal::{Arena, OpenError, Options, Rank, Topology};

use super::{cpu, devices};
use crate::Board;
use crate::tile::Block;

const _: () = assert!(size_of::<Directory>() == offset_of!(Block, printed));

// SAFETY: RAM is L1, each barrier and `relax` is a fence, the two cores have their own numbers and take
// no interrupts, and this crate leaves the NIU to the driver.
unsafe impl Tile for Board {
    #[inline(always)]
    fn core(&self) -> u32 {
        cpu::core_id() as u32
    }
}

/// Joins the next job. Only the first core's `Node` calls it.
pub(crate) fn open(
    board: Board,
    arena: &mut Arena,
    options: Options,
) -> Result<Blackhole<Board>, OpenError> {
    let setup = devices::setup();
    let lengths = setup.lengths.get(..setup.dimensions as usize).ok_or(OpenError::Place)?;
    let topology =
        Topology::torus(lengths).or(Err(OpenError::Place))?.with_meshes(setup.meshes as u8);
    let tiles = setup.tiles.get(..topology.nodes() as usize).ok_or(OpenError::Place)?;
    // SAFETY: `Coordinates` is a transparent `u16`.
    let tiles = unsafe { slice::from_raw_parts(tiles.as_ptr().cast::<Coordinates>(), tiles.len()) };
    let placement =
        Placement { rank: Rank(setup.rank), topology, tiles, directory: devices::directory() };
    // SAFETY: the loader has put one image on all these tiles, and zeroed every directory before it
    // started any of them.
    unsafe { Blackhole::open(board, &placement, arena, options) }
}
