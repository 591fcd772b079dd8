//! The half of the back end that a node's contexts share.
//!
//! Invariant: a region is open in the near device and in the engine alike, and a peer is reached
//! through just one of them.
#![expect(unsafe_code, reason = "implements the device's duties")]

use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;

use kernel_rma_hal::{
    Arena, ContextSet, Device, Fault, Instant, Key, Limits, Mapping, Rank, Refusal, RegisterError,
    Rights, Route, Topology, WaitNote, Watch,
};

use crate::engine::Origin;
use crate::far::FarQueue;
use crate::hub::{TICK, nap};
use crate::{FabricQueue, Network};

/// About how many polls of memory take as long as one of the network.
const POLL_COST: u32 = 4;

/// One node's part in one job: `N` for the ranks on its machine, and the fabric for the rest.
///
/// Unlike other back ends it takes a lock, briefly, so its calls are not for signal handlers.
#[derive(Debug)]
pub struct FabricDevice<N> {
    near: N,
    far: Option<Box<Far>>,
}

#[derive(Debug)]
struct Far {
    network: Network,
    job: u32,
}

impl<N: Device> FabricDevice<N> {
    /// The device of a job on one machine. It adds a branch to each call of `near`'s.
    pub fn local(near: N) -> Self {
        Self { near, far: None }
    }

    pub(crate) fn new(near: N, network: Network, job: u32) -> Self {
        Self { near, far: Some(Box::new(Far { network, job })) }
    }

    #[inline]
    fn far_machine(&self, peer: Rank) -> Option<Rank> {
        let far = self.far.as_ref()?;
        std::hint::cold_path();
        far.network.far_machine(peer)
    }
}

// SAFETY: the module's invariant. `revoke` and `stop` wait for both sides, and the engine touches a
// region only under a hold, after checking its rights.
unsafe impl<N: Device> Device for FabricDevice<N> {
    type Queue = FabricQueue<N::Queue>;

    #[inline]
    fn rank(&self) -> Rank {
        self.near.rank()
    }

    #[inline]
    fn topology(&self) -> &Topology {
        self.near.topology()
    }

    #[inline]
    fn job(&self) -> u16 {
        self.near.job()
    }

    #[inline]
    fn limits(&self) -> Limits {
        self.near.limits()
    }

    #[inline]
    fn route(&self, peer: Rank) -> Route {
        match self.far_machine(peer) {
            Some(_) => Route::PUT | Route::GET,
            None => self.near.route(peer) & Route::DIRECT,
        }
    }

    fn domain(&self, peer: Rank) -> Rank {
        match &self.far {
            Some(far) if self.near.route(self.rank()).contains(Route::DIRECT) => {
                far.network.machines.get(peer.0 as usize).copied().unwrap_or(peer)
            }
            _ => self.near.domain(peer),
        }
    }

    fn take_queue(&'static self, context: u8) -> Option<Self::Queue> {
        let near = self.near.take_queue(context)?;
        let far = self.far.as_ref().map(|far| {
            far.network.hub.set_waker(&self.near);
            let origin = Origin { job: far.job, context };
            Box::new(FarQueue::new(far.network.clone(), origin, self.limits().payload))
        });
        Some(FabricQueue { near, far })
    }

    unsafe fn register(
        &self,
        key: Key,
        memory: NonNull<[u8]>,
        rights: Rights,
    ) -> Result<(), RegisterError> {
        // SAFETY: the caller's word.
        let near = || unsafe { self.near.register(key, memory, rights) };
        let Some(far) = &self.far else { return near() };
        far.network.hub.with(|engine| {
            if !engine.is_in(far.job) || !engine.regions.is_free(key) {
                return Err(RegisterError::Slot);
            }
            // SAFETY: the caller's word, and the slot is free.
            near().map(|()| unsafe { engine.regions.open(key, memory, rights) })
        })
    }

    unsafe fn map_overflow(
        &self,
        key: Key,
        memory: NonNull<[u8]>,
        rights: Rights,
        allocator: fn(usize) -> Option<Arena>,
    ) -> bool {
        // SAFETY: the caller keeps the memory valid until it is revoked, which this device passes on.
        unsafe { self.near.map_overflow(key, memory, rights, allocator) }
    }

    unsafe fn revoke(&self, key: Key) -> bool {
        // SAFETY: the caller's word, and it is not asked again once it has said `true`.
        let near = || unsafe { self.near.revoke(key) };
        let Some(far) = self.far.as_ref().filter(|_| !key.is_overflow()) else { return near() };
        far.network.hub.with(|engine| engine.revoke(far.job, key, near))
    }

    #[inline]
    fn pin(&self, peer: Rank, key: Key) -> Result<Option<Mapping>, Refusal> {
        if self.far_machine(peer).is_some() { Ok(None) } else { self.near.pin(peer, key) }
    }

    #[inline]
    unsafe fn unpin(&self, peer: Rank, key: Key) {
        // SAFETY: the caller's word, and only the near device gives mappings.
        unsafe { self.near.unpin(peer, key) }
    }

    #[inline]
    fn lock(&self) -> &AtomicU32 {
        self.near.lock()
    }

    fn stop(&self) -> bool {
        let far = self.far.as_ref().is_none_or(|far| far.network.hub.with(|it| it.stop(far.job)));
        // The near device lets the next job open once it is quiet, so it is asked last.
        far && self.near.stop()
    }

    #[inline]
    fn fault(&self) -> Option<Fault> {
        self.near.fault()
    }

    #[inline]
    fn note_wait(&self, note: &WaitNote) {
        self.near.note_wait(note);
    }

    #[inline]
    fn now(&self) -> Instant {
        self.near.now()
    }

    #[inline]
    fn relax(&self) {
        self.near.relax();
    }

    #[inline]
    fn spins(&self) -> u32 {
        if self.far.is_some() { self.near.spins() / POLL_COST } else { self.near.spins() }
    }

    #[inline]
    fn give_way_until(&self, arrived: impl FnMut() -> bool) {
        self.near.give_way_until(arrived);
    }

    #[inline]
    fn watch(&self, contexts: ContextSet) -> Watch {
        self.near.watch(contexts)
    }

    fn idle(&self, contexts: ContextSet, watch: Watch, deadline: Instant) {
        let Some(far) = &self.far else { return self.near.idle(contexts, watch, deadline) };
        let lull = far.network.hub.lull();
        // Serving puts and gets is no work of a context's, but a node with a core of its own stays up.
        if lull >= TICK || self.near.spins() == 0 {
            self.near.idle(contexts, watch, deadline.min(self.now().after(nap(lull))));
        }
    }

    #[inline]
    fn wake(&self, node: Rank, contexts: ContextSet) {
        self.near.wake(node, contexts);
    }
}
