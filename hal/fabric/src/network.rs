//! How a node finds its peers, and enters jobs.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, thread};

use kernel_rma_hal::{Device, Options, Rank, WaitNote};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::engine::Engine;
use crate::links::{Link, Links};
use crate::ofi::{Endpoint, unless_exiting};
use crate::random::random;
use crate::shared_engine::SharedEngine;
use crate::{FabricDevice, Loss, Settings, progress_thread, wire};

/// The window of a job that leaves [`Options::ring_slots`] to the back end.
const WINDOW: u16 = 256;

/// The start of an address. The provider's name and the endpoint's follow.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct AddressHead {
    version: U32,
    key: U64,
    provider_len: U32,
}

/// One rank of the job.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Peer {
    /// The lowest rank on its machine.
    pub machine: Rank,
    /// Its [`Port::address`].
    pub address: Vec<u8>,
}

impl Peer {
    /// The rank at `address`, on the machine whose lowest rank is `machine`.
    pub fn new(machine: Rank, address: Vec<u8>) -> Self {
        Self { machine, address }
    }
}

/// An open endpoint that knows no peer yet.
pub struct Port {
    endpoint: Endpoint,
    address: Vec<u8>,
    timeout: Option<Duration>,
}

impl Port {
    /// Loads libfabric, and opens an endpoint for a job of `ranks`.
    ///
    /// # Errors
    ///
    /// If libfabric is missing, or has no such provider or interface. The error lists those it has.
    pub fn open(settings: &Settings, ranks: usize) -> io::Result<Self> {
        let endpoint = Endpoint::open(settings, ranks)?;
        let provider = endpoint.domain.provider().as_bytes();
        let head = AddressHead {
            version: wire::VERSION.into(),
            key: random()?.into(),
            provider_len: (provider.len() as u32).into(),
        };
        let address = [head.as_bytes(), provider, &endpoint.domain.name()?].concat();
        Ok(Self { endpoint, address, timeout: settings.timeout })
    }

    /// What peers need to reach this node. It holds a random key, which is for the job alone.
    pub fn address(&self) -> &[u8] {
        &self.address
    }

    /// Becomes `rank` of `peers`, and starts the thread that serves them while the program does not.
    /// That thread calls `lost` if the network fails after [`Network::start_watching`]. Nothing that
    /// waits for lost data completes.
    ///
    /// # Errors
    ///
    /// If an address is malformed or of another provider, or `rank` does not have this port's.
    pub fn connect(
        mut self,
        rank: Rank,
        peers: &[Peer],
        lost: impl FnOnce(Loss) -> Infallible + Send + 'static,
    ) -> io::Result<Network> {
        if peers.get(rank.0 as usize).is_none_or(|own| own.address != self.address) {
            return Err(io::Error::other(format!("rank {rank} does not have this port's address")));
        }
        let links = (0..).zip(peers).map(|(rank, peer)| {
            self.link(&peer.address).map_err(|e| io::Error::other(format!("rank {rank}: {e}")))
        });
        let links = links.collect::<io::Result<_>>()?;
        let links = Links::new(self.endpoint, rank, links);
        let is_first_machine = peers[rank.0 as usize].machine == Rank(0);
        let engine = Engine::new(links, peers.len(), is_first_machine);
        let engine: &'static SharedEngine = Box::leak(Box::new(SharedEngine::new(engine)));
        let run = move || _ = progress_thread::run(engine, self.timeout).map(lost);
        thread::Builder::new().name("rma-fabric".into()).spawn(run)?;
        Ok(Network { engine, rank, machines: peers.iter().map(|peer| peer.machine).collect() })
    }

    fn link(&mut self, address: &[u8]) -> io::Result<Link> {
        let malformed = || io::Error::other("its address is malformed, or of another version");
        let (head, rest) = AddressHead::read_from_prefix(address).map_err(|_| malformed())?;
        let names = rest.split_at_checked(head.provider_len.get() as usize);
        let (theirs, name) =
            names.filter(|_| head.version == wire::VERSION).ok_or_else(malformed)?;
        let (theirs, ours) = (String::from_utf8_lossy(theirs), self.endpoint.domain.provider());
        if theirs != ours {
            return Err(io::Error::other(format!("its provider is {theirs}, and ours is {ours}")));
        }
        Ok(Link::new(self.endpoint.domain.insert(name)?, head.key.get()))
    }
}

impl fmt::Debug for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let provider = self.endpoint.domain.provider();
        f.debug_struct("Port").field("provider", &provider).finish_non_exhaustive()
    }
}

/// A node's way to the other machines. It lasts as long as the process, through all its jobs.
///
/// What a node has sent may still be in its process. So before any exits, each
/// [retires](Self::retire), and all meet by some other means.
#[derive(Clone)]
pub struct Network {
    pub(crate) engine: &'static SharedEngine,
    pub(crate) rank: Rank,
    /// For each rank, the lowest on its machine.
    pub(crate) machines: Arc<[Rank]>,
}

impl Network {
    /// Enters the next job. `shm` has just opened it with `options`, and reaches this machine's
    /// ranks under their numbers in the whole job.
    ///
    /// # Panics
    ///
    /// If `shm` has another rank or number of nodes, or the last job has not been stopped.
    pub fn join<N: Device>(&self, shm: N, options: Options) -> FabricDevice<N> {
        let nodes = shm.topology().nodes() as usize;
        assert!(shm.rank() == self.rank && nodes == self.machines.len(), "it is another job");
        let window = options.ring_slots.unwrap_or(WINDOW).max(2).into();
        let job = self.engine.with(|engine| engine.join(shm.limits(), window));
        FabricDevice::new(shm, self.clone(), job)
    }

    /// Starts to time the silence of peers. Call it once every rank has connected.
    ///
    /// `own_note` gives this rank's latest note. The timer stands still while that is
    /// [`WaitNote::FINALISED`], since peers may then have ended.
    pub fn start_watching(&self, own_note: impl Fn() -> WaitNote + Send + 'static) {
        self.engine.with(|engine| engine.start_watching(Box::new(own_note)));
    }

    /// If `rank` is on another machine: its last known note, or `None` if it has retired. It sends that
    /// to rank 0 when its program has ended, and to whoever [asks](Self::ask_for_states).
    pub fn remote_state(&self, rank: Rank) -> Option<Option<WaitNote>> {
        self.remote_machine(rank).map(|_| self.engine.with(|engine| engine.remote_state(rank)))
    }

    /// Asks every rank of the other machines for its state.
    pub fn ask_for_states(&self) {
        let ranks = (0..self.machines.len() as u32).map(Rank);
        let remote = ranks.filter(|&rank| self.remote_machine(rank).is_some());
        unless_exiting(|| {
            self.engine.with(|engine| {
                remote.for_each(|rank| engine.ask_for_state(rank));
                engine.flush();
            });
        });
    }

    /// Leaves this job and all later ones, so that no peer waits for this node's contexts.
    pub fn retire(&self) {
        self.engine.with(Engine::retire);
    }

    /// The lowest rank on the machine of `peer`, if that is another machine.
    #[inline]
    pub(crate) fn remote_machine(&self, peer: Rank) -> Option<Rank> {
        let own = self.machines[self.rank.0 as usize];
        self.machines.get(peer.0 as usize).copied().filter(|&machine| machine != own)
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Network").field("rank", &self.rank).finish_non_exhaustive()
    }
}
