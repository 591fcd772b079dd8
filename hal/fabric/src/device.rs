//! The half of the back end that a node's contexts share.
//!
//! Invariant: a region is open in the shared-memory device and in the engine alike, and a peer is
//! reached through just one of them.
#![expect(unsafe_code, reason = "implements the device's duties")]

use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;

use kernel_rma_hal::{
    Arena, ContextSet, Device, Fault, Instant, Key, Limits, Mapping, Rank, Refusal, RegisterError,
    Rights, Route, Topology, WaitNote, Watch,
};

use crate::engine::Origin;
use crate::net_queue::NetQueue;
use crate::shared_engine::{TICK, sleep_time};
use crate::{FabricQueue, Network};

/// About how many polls of memory take as long as one of the network.
const POLL_COST: u32 = 4;

/// One node's part in one job: `N` for the ranks on its machine, and the fabric for the rest.
///
/// Unlike other back ends it takes a lock, briefly, so its calls are not for signal handlers.
#[derive(Debug)]
pub struct FabricDevice<N> {
    shm: N,
    net: Option<Box<Net>>,
}

#[derive(Debug)]
struct Net {
    network: Network,
    job: u32,
    /// What works towards other machines.
    route: Route,
}

impl<N: Device> FabricDevice<N> {
    /// The device of a job on one machine. It adds a branch to each call of `shm`'s.
    pub fn local(shm: N) -> Self {
        Self { shm, net: None }
    }

    pub(crate) fn new(shm: N, network: Network, job: u32) -> Self {
        Self { shm, net: Some(Box::new(Net { network, job, route: Route::PUT | Route::GET })) }
    }

    /// Gives the routes to other machines [`Route::ANY_MEMORY`].
    ///
    /// # Safety
    ///
    /// The memory of each put or get whose local key is [`Key::NONE`] stays valid until its last event,
    /// or a put's [`Stage::Read`](kernel_rma_hal::Stage::Read). The core keeps to that as long as no
    /// blocking call times out or unwinds.
    pub unsafe fn accept_any_memory(&mut self) {
        self.net.iter_mut().for_each(|net| net.route |= Route::ANY_MEMORY);
    }

    #[inline]
    fn remote_machine(&self, peer: Rank) -> Option<Rank> {
        let net = self.net.as_ref()?;
        std::hint::cold_path();
        net.network.remote_machine(peer)
    }
}

// SAFETY: each peer reaches a region through one side only, and `revoke` and `stop` wait for both
// sides. The engine touches a region only under a hold, after checking its rights.
unsafe impl<N: Device> Device for FabricDevice<N> {
    type Queue = FabricQueue<N::Queue>;

    #[inline]
    fn rank(&self) -> Rank {
        self.shm.rank()
    }

    #[inline]
    fn topology(&self) -> &Topology {
        self.shm.topology()
    }

    #[inline]
    fn job(&self) -> u16 {
        self.shm.job()
    }

    #[inline]
    fn limits(&self) -> Limits {
        self.shm.limits()
    }

    #[inline]
    fn route(&self, peer: Rank) -> Route {
        match self.remote_machine(peer).and(self.net.as_ref()) {
            Some(net) => net.route,
            None => self.shm.route(peer) & Route::DIRECT,
        }
    }

    fn domain(&self, peer: Rank) -> Rank {
        match &self.net {
            Some(net) if self.shm.route(self.rank()).contains(Route::DIRECT) => {
                net.network.machines.get(peer.0 as usize).copied().unwrap_or(peer)
            }
            _ => self.shm.domain(peer),
        }
    }

    fn take_queue(&'static self, context: u8) -> Option<Self::Queue> {
        let shm = self.shm.take_queue(context)?;
        let net = self.net.as_ref().map(|net| {
            net.network.engine.set_waker(&self.shm);
            let origin = Origin { job: net.job, context };
            Box::new(NetQueue::new(net.network.clone(), origin, self.limits().payload, net.route))
        });
        Some(FabricQueue { shm, net })
    }

    unsafe fn register(
        &self,
        key: Key,
        memory: NonNull<[u8]>,
        rights: Rights,
    ) -> Result<(), RegisterError> {
        // SAFETY: the caller keeps `memory` valid until it is revoked, which is passed on below.
        let shm = || unsafe { self.shm.register(key, memory, rights) };
        let Some(net) = &self.net else { return shm() };
        net.network.engine.with(|engine| {
            if !engine.is_in(net.job) || !engine.regions.is_free(key) {
                return Err(RegisterError::Slot);
            }
            // SAFETY: the slot is free, and `revoke` says true only once the engine has closed it.
            shm().map(|()| unsafe { engine.regions.open(key, memory, rights, true) })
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
        let in_shm = unsafe { self.shm.map_overflow(key, memory, rights, allocator) };
        let net = self.net.as_ref().filter(|net| net.route.contains(Route::ANY_MEMORY));
        let Some(net) = net else { return in_shm };
        net.network.engine.with(|engine| {
            let opens = engine.is_in(net.job) && engine.regions.is_free(key);
            if opens {
                // SAFETY: the place is free, and `revoke` says true only once the engine has closed it.
                unsafe { engine.regions.open(key, memory, rights, in_shm) };
            }
            opens || in_shm
        })
    }

    unsafe fn revoke(&self, key: Key) -> bool {
        // SAFETY: `register` has registered `key` there too, and the engine does not ask again once
        // the answer has been `true`.
        let shm = || unsafe { self.shm.revoke(key) };
        let Some(net) = &self.net else { return shm() };
        net.network.engine.with(|engine| engine.revoke(net.job, key, shm))
    }

    #[inline]
    fn pin(&self, peer: Rank, key: Key) -> Result<Option<Mapping>, Refusal> {
        if self.remote_machine(peer).is_some() { Ok(None) } else { self.shm.pin(peer, key) }
    }

    #[inline]
    unsafe fn unpin(&self, peer: Rank, key: Key) {
        // SAFETY: the caller has one mapping from `pin`, and only the shared-memory device gives those.
        unsafe { self.shm.unpin(peer, key) }
    }

    #[inline]
    fn lock(&self) -> &AtomicU32 {
        self.shm.lock()
    }

    fn stop(&self) -> bool {
        let net =
            self.net.as_ref().is_none_or(|net| net.network.engine.with(|it| it.stop(net.job)));
        // The shared-memory device lets the next job open once it is quiet, so it is asked last.
        net && self.shm.stop()
    }

    #[inline]
    fn fault(&self) -> Option<Fault> {
        self.shm.fault()
    }

    #[inline]
    fn note_wait(&self, note: &WaitNote) {
        self.shm.note_wait(note);
    }

    #[inline]
    fn thread_id(&self) -> usize {
        self.shm.thread_id()
    }

    #[inline]
    fn now(&self) -> Instant {
        self.shm.now()
    }

    #[inline]
    fn relax(&self) {
        self.shm.relax();
    }

    #[inline]
    fn spins(&self) -> u32 {
        if self.net.is_some() { self.shm.spins() / POLL_COST } else { self.shm.spins() }
    }

    #[inline]
    fn give_way_until(&self, arrived: impl FnMut() -> bool) {
        self.shm.give_way_until(arrived);
    }

    #[inline]
    fn watch(&self, contexts: ContextSet) -> Watch {
        self.shm.watch(contexts)
    }

    fn idle(&self, contexts: ContextSet, watch: Watch, deadline: Instant) {
        let Some(net) = &self.net else { return self.shm.idle(contexts, watch, deadline) };
        let idle_time = net.network.engine.prepare_to_sleep();
        // While there is traffic, a node with a core of its own keeps polling, to serve puts and gets
        // that its contexts never hear of.
        if idle_time >= TICK || self.shm.spins() == 0 {
            self.shm.idle(contexts, watch, deadline.min(self.now().after(sleep_time(idle_time))));
        }
    }

    fn request_progress(&self, peers: impl Iterator<Item = Rank>, overdue: bool) {
        self.shm.request_progress(peers, overdue);
    }

    fn progress_requests(&self) -> Option<&AtomicU32> {
        self.shm.progress_requests()
    }

    #[inline]
    fn wake(&self, node: Rank, contexts: ContextSet) {
        self.shm.wake(node, contexts);
    }
}
