//! How a tile finds the blocks of its peers, which join and leave a job at their own pace.
//!
//! A block lies wherever its tile's arena had room. Only the directory has a fixed address.
//!
//! ```text
//! sender                                      peer
//! reads the peer's directory            <--   job, address of the block, sizes
//! writes the address of its own block   -->   `incoming[sender]`
//! notes the peer's in `outgoing[peer]`
//! ```
//!
//! The second step lets the peer fetch the sender's packets even after the sender has left the job,
//! and tells the owner of a region whose copies to invalidate.
#![expect(unsafe_code, reason = "takes a peer's word for the address of its block")]

use kernel_rma_hal::{OpenError, Rank};

use crate::block::{Block, Peer};
use crate::{Placement, Tile};

/// In the directory's first word, below the job's number: the tile has not left that job.
const OPEN: u32 = 1;
/// In `outgoing`: the peer has left the job. No block has an odd address.
const LEFT: u32 = 1;

/// Why nothing can be sent to a peer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Absence {
    /// It has not opened this job yet.
    Late,
    /// It has left this job.
    Left,
    /// It has opened the job with other sizes.
    Mismatch,
}

/// The number of the job that this tile is to open.
///
/// # Safety
///
/// `placement` names this tile's directory.
pub(crate) unsafe fn next_job(tile: &impl Tile, placement: &Placement) -> Result<u16, OpenError> {
    // Another core may have stopped the last job (`MemoryOrdering.md`, "L0 data cache").
    tile.full_barrier();
    // SAFETY: the caller passes the directory's address, and no reference covers it.
    let word = unsafe { tile.load(placement.directory) };
    if word & OPEN == 0 { Ok(((word >> 16) as u16).wrapping_add(1)) } else { Err(OpenError::Busy) }
}

impl<T: Tile> Block<T> {
    /// Shows the block to the peers.
    pub(crate) fn join(&self, job: u16) {
        self.write_directory([u32::from(job) << 16 | OPEN, self.address(), self.sizes(), 0]);
    }

    /// Tells the peers that this tile will make no more requests in this job.
    pub(crate) fn leave(&self, job: u16) {
        self.write_directory([u32::from(job) << 16, self.address(), self.sizes(), 0]);
    }

    fn sizes(&self) -> u32 {
        let geometry = self.layout.geometry;
        let [low, high] = geometry.regions.to_le_bytes();
        u32::from_le_bytes([geometry.contexts, geometry.slots, low, high])
    }

    /// The block of a peer that has made requests of this tile.
    #[inline(always)]
    pub(crate) fn incoming(&self, rank: Rank) -> Option<Peer> {
        let address = self.load(self.layout.incoming(rank));
        // SAFETY: the peer has checked the job and its sizes, and then written its address here.
        (address != 0).then(|| unsafe { self.peer(rank, address) })
    }

    /// The block of a peer to which this tile wants to send.
    #[inline(always)]
    pub(crate) fn outgoing(&self, rank: Rank, job: u16) -> Result<Peer, Absence> {
        match self.load(self.layout.outgoing(rank)) {
            0 => self.connect(rank, job),
            LEFT => Err(Absence::Left),
            // SAFETY: `connect` has stored the address that `look_for` gave.
            address => Ok(unsafe { self.peer(rank, address) }),
        }
    }

    #[cold]
    fn connect(&self, rank: Rank, job: u16) -> Result<Peer, Absence> {
        let address = self.look_for(rank, job)?;
        // SAFETY: the peer's directory gave this address for this job and these sizes.
        let peer = unsafe { self.peer(rank, address) };
        self.write::<4>(peer, self.layout.incoming(self.rank), self.layout.own_address());
        // Only an acknowledgement orders writes to different bytes (`Ordering.md`, "Stronger ordering").
        self.complete();
        self.store(self.layout.outgoing(rank), address);
        Ok(peer)
    }

    /// Asks the peer's directory whether it has left the job.
    pub(crate) fn has_left(&self, rank: Rank, job: u16) -> bool {
        self.load(self.layout.outgoing(rank)) == LEFT
            || self.look_for(rank, job) == Err(Absence::Left)
    }

    fn look_for(&self, rank: Rank, job: u16) -> Result<u32, Absence> {
        let [word, address, sizes, _] = self.read_directory(rank);
        match ((word >> 16) as u16).wrapping_sub(job).cast_signed() {
            ..0 => Err(Absence::Late),
            // While the peer opens its next job, the other words may be new and the first still old.
            0 if word & OPEN != 0 && sizes != self.sizes() => Err(Absence::Mismatch),
            0 if word & OPEN != 0 => Ok(address),
            _ => {
                self.store(self.layout.outgoing(rank), LEFT);
                Err(Absence::Left)
            }
        }
    }
}
