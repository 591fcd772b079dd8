//! Attaching memory to a dynamic window, and finding it from another member.
//!
//! An origin asks the target which range holds an address. It keeps the answer only if it can read
//! the target's count of detaches, and while that stays the same.

use core::ops;
use core::sync::atomic::Ordering::Relaxed;

use heapless::HistoryBuf;

use super::{Epoch, Memory, RawWindow};
use crate::hal::Device;
use crate::region::Exposed;
use crate::rma::Operation;
use crate::window::lookup::{Extent, Query};
use crate::{CHECKED, ErrorKind, Progress, Rank, Remote, Result, Rights};

impl<D: Device> RawWindow<D> {
    /// Opens `memory`, which is in use until it is detached or the window freed.
    pub(super) fn attach_range(&self, memory: Exposed<'static>) -> Result {
        let (window, base) = (self.dynamic_index()?, memory.as_ptr().addr() as u64);
        self.runtime.with_tables(|tables, port| {
            if tables.directory.overlaps(window, base, memory.len() as u64) {
                return Err(ErrorKind::Overlaps.into());
            }
            let spare = tables.directory.reserve(port.node().allocator())?;
            let register = |entry| port.node().register_exposed(entry, memory, Rights::FULL);
            match port.node().regions.claim_any().and_then(register) {
                Ok(region) => tables.directory.insert(spare, window, region),
                Err(error) => {
                    tables.directory.release(spare);
                    return Err(error);
                }
            }
            Ok(())
        })
    }

    /// Closes the range that was attached at `address`, once no access is under way in it.
    ///
    /// # Errors
    /// `NotDynamic`, or `OutOfRange` if no range starts there.
    pub fn detach(&self, address: u64) -> Result {
        let detached = self.detach_range(self.dynamic_index()?, Some(address))?;
        if detached { Ok(()) } else { Err(ErrorKind::OutOfRange.into()) }
    }

    /// Closes the range at `base`, or else any, and says whether there was one.
    pub(super) fn detach_range(&self, window: u32, base: Option<u64>) -> Result<bool> {
        let found = self.runtime.with_tables(|tables, _| tables.directory.remove(window, base));
        let Some((spare, mut region)) = found else { return Ok(false) };
        // Relaxed: an origin learns of the detach by other means, which order this too.
        self.control.own().detaches.fetch_add(1, Relaxed);
        let closed = self.runtime.context().deregister(&mut region);
        self.runtime.with_tables(|tables, _| match closed {
            Ok(_) => tables.directory.release(spare),
            Err(_) => tables.directory.insert(spare, window, region),
        });
        closed.map(|_| true)
    }

    /// The one range of a member that holds all of `bytes`.
    pub(super) fn attached(
        &self,
        rank: Rank,
        node: Rank,
        bytes: ops::Range<u64>,
    ) -> Result<Extent> {
        let range = self.runtime.look_up_extent(self.query(rank, node), Some(bytes.start))?;
        let within = range.base <= bytes.start && bytes.end - range.base <= range.len;
        if within { Ok(range) } else { Err(ErrorKind::OutOfRange.at(node)) }
    }

    /// Where `len` bytes of another member lie, if they may be accessed and their range is known already.
    #[inline(never)]
    pub(super) fn known_attached(&self, rank: Rank, address: u64, len: usize) -> Option<Remote> {
        let is_dynamic = !CHECKED && matches!(self.memory, Memory::Dynamic) && rank != self.rank;
        let node = self.node(rank).ok().filter(|_| is_dynamic && self.surely_admits(rank))?;
        let query = self.query(rank, node);
        let range = self.runtime.with_tables(|it, _| it.lookups.cached(query, Some(address)))?;
        let offset = address - range.base;
        (len as u64 <= range.len - offset)
            .then(|| Remote::new(self.endpoint(node), range.key).at(offset))
    }

    #[inline]
    fn query(&self, rank: Rank, node: Rank) -> Query {
        // Relaxed: see `detach_range`.
        let version = self.control_of(rank).map(|control| control.own().detaches.load(Relaxed));
        Query { window: self.key, node, version }
    }

    /// Runs an operation whose bytes lie in several of a member's ranges, a contiguous piece at a
    /// time. It first finds the range of every piece, so that nothing is done unless all can be.
    #[cold]
    pub(super) fn run_in_pieces<'a>(
        &self,
        operation: &Operation<'a>,
        queue: &mut dyn FnMut(Operation<'a>) -> Result,
    ) -> Result {
        let rank = operation.remote_origin().endpoint.rank;
        let (node, len) = (self.node(rank)?, operation.checked_len(self.runtime.node())?);
        // The latest ranges, since asking for one can take a round trip.
        let mut known = HistoryBuf::<Extent, 8>::new();
        for act in [false, true] {
            if act && self.epoch.get() == Epoch::Fenced {
                self.epoch.set(Epoch::Fence);
            }
            let mut position = 0;
            while position < len {
                let outside = ErrorKind::OutOfRange.at(node);
                let address = operation.remote_offset(position).ok_or(outside)?;
                let holds = |range: &&Extent| address.wrapping_sub(range.base) < range.len;
                let range = match known.iter().find(holds).copied() {
                    Some(range) => range,
                    None => self
                        .attached(rank, node, address..address + 1)
                        .inspect(|r| known.write(*r))?,
                };
                let offset = address - range.base;
                let to = Remote::new(self.endpoint(node), range.key).at(offset);
                let (piece, bytes) =
                    operation.piece(position..len, to, range.len - offset).ok_or(outside)?;
                if act {
                    let outcome = queue(piece);
                    self.note_traffic();
                    outcome?;
                }
                position += bytes;
            }
        }
        Ok(())
    }

    fn dynamic_index(&self) -> Result<u32> {
        let storage = self.storage.as_ref().filter(|_| self.live).ok_or(ErrorKind::StaleKey)?;
        if matches!(self.memory, Memory::Dynamic) {
            Ok(storage.index)
        } else {
            Err(ErrorKind::NotDynamic.into())
        }
    }
}
