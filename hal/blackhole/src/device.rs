//! A tile's part in one job, from `open` to `stop`.
#![expect(unsafe_code, reason = "implements `Device`")]

use core::ptr::NonNull;

use kernel_rma_hal::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use kernel_rma_hal::atomic::{AtomicBool, AtomicU32};
use kernel_rma_hal::{
    Arena, ContextSet, Device, Fault, Instant, Key, Limits, OpenError, Options, Rank,
    RegisterError, Rights, Route, Topology, WaitNote, Watch,
};

use crate::block::Block;
use crate::layout::{Geometry, PAYLOAD};
use crate::niu::{CONTEXTS, INITIATORS, TransactionId};
use crate::{BlackholeQueue, Placement, Tile, peers};

/// The rings have the most slots, up to 16, with which they take less RAM than this.
const RING_BYTES: u32 = 48 << 10;
/// A notice is one byte, with a bit for its lap.
const MOST_SLOTS: u16 = 128;

/// The [`Device`] of a Blackhole tile.
pub struct Blackhole<T> {
    pub(crate) block: Block<T>,
    pub(crate) job: u16,
    topology: Topology,
    lock: AtomicU32,
    /// A bit for each context whose queue has been taken.
    taken: AtomicU32,
    /// Zero, or one more than the first fault's place in [`FAULTS`].
    fault: AtomicU32,
    /// Whether some call of `stop` has begun to leave the job, and whether it has finished.
    leaving: AtomicBool,
    left: AtomicBool,
}

const FAULTS: [Fault; 3] = [Fault::Rejected, Fault::Corrupt, Fault::Stopped];

impl<T: Tile> Blackhole<T> {
    /// Joins the next job, with rings from `arena`. Peers may fetch packets from those rings until they
    /// have left the job too.
    ///
    /// # Safety
    ///
    /// `placement` is true, and the same on every tile but for the rank. Each tile's directory was
    /// zero before any tile started, and only this driver uses it. No other core is in this function.
    pub unsafe fn open(
        tile: T,
        placement: &Placement,
        arena: &mut Arena,
        options: Options,
    ) -> Result<Self, OpenError> {
        let geometry = geometry(placement, options)?;
        // SAFETY: the caller vouches for the placement.
        let job = unsafe { peers::next_job(&tile, placement) }?;
        // SAFETY: likewise.
        let block = unsafe { Block::new(tile, placement, geometry, arena) }?;
        block.niu.reset();
        block.join(job);
        Ok(Self {
            block,
            job,
            topology: placement.topology,
            lock: AtomicU32::new(0),
            taken: AtomicU32::new(0),
            fault: AtomicU32::new(0),
            leaving: AtomicBool::new(false),
            left: AtomicBool::new(false),
        })
    }

    /// The bytes of L1 that the packet rings of all contexts take.
    pub fn ring_bytes(&self) -> usize {
        self.block.layout.geometry.ring_bytes() as usize
    }

    /// Keeps `fault`, unless there has been one.
    #[cold]
    pub(crate) fn record(&self, fault: Fault) {
        let code = FAULTS.iter().position(|&known| known == fault).map_or(1, |i| i as u32 + 1);
        // Relaxed: the word guards nothing.
        _ = self.fault.compare_exchange(0, code, Relaxed, Relaxed);
    }

    /// Keeps the queues from starting requests, and says whether those that they have made are over.
    fn quiet_queues(&self) -> bool {
        let block = &self.block;
        let queues = (0..block.layout.geometry.contexts).map(|context| block.layout.queue(context));
        let copies = queues.clone().flat_map(|queue| queue.cache());
        copies.for_each(|copy| block.set_limits(copy, 0));
        let contexts = (0..block.layout.geometry.contexts).map(TransactionId::of_context);
        let mut ids = contexts.chain((0..INITIATORS).map(TransactionId::of_core));
        // A queue clears its word after its last request is in the counters.
        queues.clone().all(|queue| block.load(queue.progress().fetching()) == 0)
            && ids.all(|id| block.niu.is_complete(id))
    }
}

fn geometry(placement: &Placement, options: Options) -> Result<Geometry, OpenError> {
    let (nodes, Options { contexts, regions, ring_slots, .. }) =
        (placement.topology.nodes(), options);
    if nodes > 256 || placement.tiles.len() != nodes as usize || placement.rank.0 >= nodes {
        return Err(OpenError::Place);
    }
    if !(1..=CONTEXTS).contains(&contexts) {
        return Err(OpenError::Contexts);
    }
    let with = |slots| Geometry { nodes, contexts, slots, regions };
    match ring_slots {
        Some(slots @ 2..=MOST_SLOTS) if slots.is_power_of_two() => Ok(with(slots as u8)),
        Some(_) => Err(OpenError::RingSlots),
        None => {
            let fits = |geometry: &Geometry| geometry.ring_bytes() < RING_BYTES;
            Ok([16, 8, 4].into_iter().map(with).find(fits).unwrap_or(with(2)))
        }
    }
}

// SAFETY: every transfer is admitted against an open descriptor, with its rights. `revoke` and `stop`
// say `true` only when the descriptor is closed and the transfers that it admitted are over.
unsafe impl<T: Tile> Device for Blackhole<T> {
    type Queue = BlackholeQueue<T>;

    #[inline]
    fn rank(&self) -> Rank {
        self.block.rank
    }

    #[inline]
    fn topology(&self) -> &Topology {
        &self.topology
    }

    fn job(&self) -> u16 {
        self.job
    }

    #[inline]
    fn limits(&self) -> Limits {
        let Geometry { contexts, regions, .. } = self.block.layout.geometry;
        Limits::new(contexts, regions, PAYLOAD as usize)
    }

    #[inline(always)]
    fn route(&self, _peer: Rank) -> Route {
        Route::PUT.union(Route::GET)
    }

    fn take_queue(&'static self, context: u8) -> Option<Self::Queue> {
        let bit = (context < self.limits().contexts).then(|| 1 << context)?;
        // Relaxed: the bit only picks a winner.
        let is_first = self.taken.fetch_or(bit, Relaxed) & bit == 0;
        // SAFETY: only the first caller for this context gets here.
        is_first.then(|| unsafe { BlackholeQueue::new(self, context) })
    }

    unsafe fn register(
        &self,
        key: Key,
        memory: NonNull<[u8]>,
        rights: Rights,
    ) -> Result<(), RegisterError> {
        self.block.register(key, memory, rights)
    }

    unsafe fn revoke(&self, key: Key) -> bool {
        // Acquire: pairs with the store in `stop`, which has revoked every region.
        self.left.load(Acquire) || self.block.revoke(key.slot())
    }

    #[inline]
    fn lock(&self) -> &AtomicU32 {
        &self.lock
    }

    fn stop(&self) -> bool {
        // Acquire: pairs with the store below. From then on the directory is the next job's.
        if self.left.load(Acquire) {
            return true;
        }
        self.record(Fault::Stopped);
        self.block.publish(self.block.layout.stopping(), 1);
        // AcqRel: picks the one caller that writes the directory.
        let leaves =
            self.block.revoke_all() & self.quiet_queues() && !self.leaving.swap(true, AcqRel);
        if leaves {
            self.block.leave(self.job);
            // Release: pairs with the load above.
            self.left.store(true, Release);
        }
        leaves
    }

    fn fault(&self) -> Option<Fault> {
        // Relaxed: the word guards nothing.
        FAULTS.get(self.fault.load(Relaxed).wrapping_sub(1) as usize).copied()
    }

    fn note_wait(&self, note: &WaitNote) {
        self.block.write_note(&note.0);
    }

    #[inline]
    fn thread_id(&self) -> usize {
        self.block.niu.tile.core() as usize + 1
    }

    #[inline]
    fn now(&self) -> Instant {
        self.block.niu.tile.now()
    }

    #[inline(always)]
    fn relax(&self) {
        self.block.niu.tile.relax();
    }

    #[inline]
    fn spins(&self) -> u32 {
        self.block.niu.tile.spins()
    }

    fn watch(&self, _contexts: ContextSet) -> Watch {
        // The caller polls once more, and must not see old lines (`MemoryOrdering.md`, "L0 data cache").
        self.block.fence();
        Watch(0)
    }

    /// A core does not sleep: a write to L1 raises no interrupt.
    fn idle(&self, _contexts: ContextSet, _watch: Watch, _deadline: Instant) {
        self.relax();
    }

    fn wake(&self, _node: Rank, _contexts: ContextSet) {
        // The other core polls L1, which this core's stores reach in order (`MemoryOrdering.md`,
        // "Cross-core signalling through L1").
        self.block.fence();
    }
}
