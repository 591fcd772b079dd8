//! Barriers and short broadcasts of all tiles, by the NoC's atomics and its multicast.
//!
//! ```text
//! every tile                                   rank 0
//! a broadcast's root writes its data     -->   the release, ready to be sent
//! in a broadcast, writes root and size   -->   this tile's claim
//! adds its vote                          -->   the sum of the votes
//!                                              sees that all have voted, and compares any claims
//! the release in its directory           <--   multicasts the release
//! ```
//!
//! Only rank 0 multicasts, and only when every tile has voted again, which a tile does after it has
//! got the last release. So two multicasts are never in flight together.
//!
//! The lines of a release land in any order, but each lands whole (`Ordering.md`, "Ordering properties
//! of a single packet"). So each starts with a word that names the job and the outcome, and that its
//! receiver clears.
#![expect(unsafe_code, reason = "multicasts")]

use kernel_rma_hal::{Fault, Full, Offload, Rank};

use crate::layout::{Line, OffloadCells, RELEASE_DATA, RELEASE_LINES};
use crate::peers::Absence;
use crate::{Blackhole, Coordinates, Tile};

/// Two tiles need one packet each way for any short collective, and a vote first would slow most down.
pub(crate) const FEWEST_TILES: u32 = 3;

/// The tile that counts the votes.
const LEADER: Rank = Rank(0);

/// A vote adds one to the first of three fields in the sum. It may add one to another too.
mod vote {
    pub(super) const FIELD: u32 = (1 << 10) - 1;
    pub(super) const BARRIER: u32 = 1;
    pub(super) const BROADCAST: u32 = 1 | 1 << 10;
    pub(super) const OTHER: u32 = 1 | 1 << 20;
}

/// The outcomes in the first word of a release's line, below the job's number.
const DONE: u32 = 1;
const DECLINED: u32 = 2;

/// In one of so many polls, the leader asks a tile whether it has entered.
const POLLS_PER_QUESTION: u32 = 64;

/// The collectives of context 0.
pub(crate) struct Offloads<T: 'static> {
    device: &'static Blackhole<T>,
    /// How many this tile has entered.
    entered: u32,
    /// The lines of the present one's release, if it is carried out.
    lines: usize,
    /// How many of the first ranks one multicast reaches.
    rectangle: usize,
    /// On the leader: every rank below this has been seen to enter.
    awaited: Rank,
    polls: u32,
}

impl<T: Tile> Offloads<T> {
    pub(crate) fn new(device: &'static Blackhole<T>) -> Self {
        let block = &device.block;
        let rectangle = rectangle(block.tiles);
        let offloads = Self { device, entered: 0, lines: 1, rectangle, awaited: LEADER, polls: 0 };
        block.store(offloads.cells().done(), offloads.mark(DONE));
        block.store(offloads.cells().declined(), offloads.mark(DECLINED));
        // An earlier job may have left a release that it did not wait for.
        (0..RELEASE_LINES).for_each(|line| block.clear_release(line));
        offloads
    }

    #[inline(always)]
    fn cells(&self) -> OffloadCells {
        self.device.block.layout.offload()
    }

    /// The first word of each line of a release.
    #[inline(always)]
    fn mark(&self, outcome: u32) -> u32 {
        u32::from(self.device.job) << 16 | outcome
    }

    pub(crate) fn start(&mut self, offload: Offload<'_>) -> Result<(), Full> {
        let (block, cells) = (&self.device.block, self.cells());
        let leader = match block.outgoing(LEADER, self.device.job) {
            Ok(leader) if !block.is_stopping() => leader,
            Err(Absence::Mismatch) => {
                self.device.record(Fault::Rejected);
                return Err(Full);
            }
            _ => return Err(Full),
        };
        (self.entered, self.lines, self.awaited) = (self.entered.wrapping_add(1), 1, LEADER);
        let vote = match offload {
            Offload::Barrier => vote::BARRIER,
            Offload::Other => vote::OTHER,
            Offload::Broadcast { root, data } => {
                assert!(data.len() <= Offload::MOST && root.0 < block.layout.geometry.nodes);
                self.lines = data.len().div_ceil(RELEASE_DATA).max(1);
                if root == block.rank {
                    self.prepare_release(data);
                }
                let claim = Line::around(cells.claim());
                block.fill(claim, root.0 << 16 | data.len() as u32);
                block.publish(block.layout.discard(), 0);
                if root == block.rank && root != LEADER {
                    block.write_release(leader, self.entered, self.lines);
                }
                block.write::<4>(leader, block.layout.claim(block.rank), claim);
                // Only an acknowledgement puts these before the vote (`Ordering.md`, "Stronger ordering").
                block.complete();
                vote::BROADCAST
            }
        };
        // The next release can land as soon as the vote has, so the last is cleared in L1 by then.
        block.publish(cells.entered(), self.entered);
        block.post_add(leader, Line::around(cells.votes()), vote);
        Ok(())
    }

    /// The release before this one may still be on its way out of the leader, but not the one before that.
    fn prepare_release(&self, data: &[u8]) {
        let (block, mut chunks) = (&self.device.block, data.chunks(RELEASE_DATA));
        for index in 0..self.lines {
            let (line, chunk) = (self.cells().release(self.entered, index), chunks.next());
            let mut words = [[0; 4]; 3];
            words
                .as_flattened_mut()
                .iter_mut()
                .zip(chunk.unwrap_or_default())
                .for_each(|(to, from)| *to = *from);
            block.store(line.first(), self.mark(DONE));
            for (cell, word) in [line.second(), line.third(), line.fourth()].into_iter().zip(words)
            {
                block.store(cell, u32::from_le_bytes(word));
            }
        }
    }

    #[inline]
    pub(crate) fn poll(&mut self, data: &mut [u8]) -> Result<bool, Rank> {
        let block = &self.device.block;
        // The NIU writes the votes and the release, and the L0 may hide that (`MemoryOrdering.md`,
        // "L0 data cache").
        block.fence();
        if block.rank == LEADER {
            self.lead();
        }
        let first = block.load_release(0, 0);
        if first == self.mark(DECLINED) {
            block.clear_release(0);
            return Ok(false);
        }
        if first != self.mark(DONE)
            || (1..self.lines).any(|line| block.load_release(line, 0) != first)
        {
            return Err(self.awaited);
        }
        for (line, chunk) in data.chunks_mut(RELEASE_DATA).take(self.lines).enumerate() {
            let words = [1, 2, 3].map(|word| block.load_release(line, word).to_le_bytes());
            chunk.iter_mut().zip(words.as_flattened()).for_each(|(to, from)| *to = *from);
        }
        (0..self.lines).for_each(|line| block.clear_release(line));
        Ok(true)
    }

    /// Sends the release if every tile has voted.
    #[inline(never)]
    fn lead(&mut self) {
        let (block, cells) = (&self.device.block, self.cells());
        let (votes, tiles) = (block.load(cells.votes()), block.layout.geometry.nodes);
        if votes & vote::FIELD != tiles || block.is_stopping() {
            self.polls = self.polls.wrapping_add(1);
            if self.polls.is_multiple_of(POLLS_PER_QUESTION) {
                self.look_for_straggler();
            }
            return;
        }
        // The claims landed before their votes, and are loaded after them.
        block.fence();
        let claim = |rank| block.load(block.layout.claim(Rank(rank)));
        let own = block.load(cells.claim());
        let (source, lines) = if votes == tiles * vote::BARRIER {
            (Line::around(cells.done()), 1)
        } else if votes == tiles * vote::BROADCAST && (0..tiles).all(|rank| claim(rank) == own) {
            (cells.release(self.entered, 0), self.lines)
        } else {
            (Line::around(cells.declined()), 1)
        };
        // No tile votes again before it has the release.
        block.publish(cells.votes(), 0);
        // SAFETY: every tile has voted since the last release, and `rectangle` has checked the ranks.
        unsafe { block.post_release(source, lines, self.rectangle) };
    }

    /// Moves on from the awaited rank if it has entered, so that the report of a hang names one that
    /// has not.
    #[cold]
    fn look_for_straggler(&mut self) {
        let (block, entered) = (&self.device.block, self.cells().entered());
        let peer = block.outgoing(self.awaited, self.device.job);
        if peer.is_ok_and(|peer| block.read_line(peer, entered)[0] == self.entered) {
            self.awaited.0 = (self.awaited.0 + 1).min(block.layout.geometry.nodes - 1);
        }
    }
}

/// How many of the first `tiles` fill a rectangle: some whole columns of the chip, or a part of its
/// first. Other columns between them take no multicast (`MemoryMap.md`, "NOC_TARG_ADDR").
fn rectangle(tiles: &[Coordinates]) -> usize {
    let in_order = tiles.iter().zip(Coordinates::all()).take_while(|(tile, next)| *tile == next);
    match in_order.count() {
        count @ ..Coordinates::ROWS => count,
        count => count - count % Coordinates::ROWS,
    }
}
