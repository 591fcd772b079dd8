//! What the rounds share.

use fastrand::Rng;
use kernel_rma::global::{Counters, Mutexes, Segment};
use kernel_rma::hal::Device;
use kernel_rma::window::Window;
use kernel_rma::{Arena, Environment, Group, Handle, Plain, Rank, Region, Result, Rights, World};
use qemu_tests::{Failure, Outcome};

use crate::random::Draw;
use crate::reference::{LANE, Reference, expect};
use crate::segment;

pub(crate) const MOST_NODES: usize = 16;

pub(crate) type PerNode<T> = heapless::Vec<T, MOST_NODES>;

pub(crate) struct Rig<D: Device> {
    pub(crate) world: &'static World<D>,
    pub(crate) group: Group<D>,
    pub(crate) me: Rank,
    pub(crate) nodes: u32,
    /// All nodes make the same draws from this.
    pub(crate) script: Rng,
    /// Each node makes its own from this.
    pub(crate) own: Rng,
    pub(crate) segment: Segment<D, u64>,
    pub(crate) segment_reference: Reference,
    pub(crate) window: Window<D, u64>,
    pub(crate) window_reference: Reference,
    /// Registered, so that the device can move it.
    pub(crate) stage: Region<u64>,
    /// Room for a lane from each node, twice.
    pub(crate) scratch: &'static mut [u64],
    pub(crate) handle: Handle,
    /// Whether the node is in a round of tagged messages, which waits for living peers alone.
    pub(crate) in_dialogue: bool,
    /// Words outside the references, for the rounds in which nodes race.
    pub(crate) contested: Segment<D, u64>,
    /// One balance on each node. They add up to zero.
    pub(crate) accounts: Window<D, i64>,
    pub(crate) tickets: Counters<D>,
    pub(crate) mutexes: Mutexes<D>,
}

impl<D: Device> Rig<D> {
    pub(crate) fn open(env: &mut impl Environment<Device = D>) -> Result<Self, Failure> {
        let (seed, world) = (env.argument(1).map_or(Ok(1), str::parse)?, World::open(env)?);
        if world.nodes() as usize > MOST_NODES {
            return Err(Failure::new(format_args!("the workload is for up to {MOST_NODES} nodes")));
        }
        Ok(Self::new(world, env.arena(), seed)?)
    }

    pub(crate) fn new(world: &'static World<D>, arena: &mut Arena, seed: u64) -> Result<Self> {
        let (group, me, nodes) = (world.group(), world.rank(), world.nodes());
        let per_node = (nodes as usize + 1) * LANE;
        let mut zeros = || arena.slice(nodes as usize * per_node, |_| 0);
        let rig = Self {
            segment_reference: Reference { words: zeros()?, per_node },
            window_reference: Reference { words: zeros()?, per_node },
            scratch: arena.slice(2 * per_node, |_| 0)?,
            segment: Segment::allocate(group, arena, per_node)?,
            window: Window::allocate(group, arena, per_node)?,
            stage: world.node().allocate(arena, LANE, Rights::READ)?,
            contested: Segment::allocate(group, arena, 2)?,
            accounts: Window::allocate(group, arena, 1)?,
            tickets: Counters::allocate(group, arena, 1)?,
            mutexes: Mutexes::allocate(group, arena, 1)?,
            handle: world.handle()?,
            in_dialogue: false,
            script: Rng::with_seed(seed),
            own: Rng::with_seed(!seed ^ u64::from(me.0) << 32),
            world,
            group,
            me,
            nodes,
        };
        segment::serve(world, rig.segment.local().span(), arena)?;
        group.barrier()?;
        Ok(rig)
    }

    pub(crate) fn ranks(&self) -> impl Iterator<Item = Rank> + use<D> {
        (0..self.nodes).map(Rank)
    }

    pub(crate) fn any_node(&mut self) -> Rank {
        Rank(self.script.u32(..self.nodes))
    }

    /// The nodes in a random order.
    pub(crate) fn shuffled(&mut self) -> PerNode<Rank> {
        let mut ranks: PerNode<_> = self.ranks().collect();
        self.script.mix(&mut ranks);
        ranks
    }

    /// The next number of a counter at `clock`. A call that ended before one is drawn came before
    /// every call that begins after a higher one is drawn, so this is a clock that all nodes share.
    pub(crate) fn ticket(&self, clock: Rank) -> Result<u64> {
        self.tickets.fetch_add(clock, 0, 1).map(i64::cast_unsigned)
    }

    /// Every node's `own`, by rank.
    pub(crate) fn gather<T: Plain>(&self, own: T) -> Result<PerNode<T>> {
        let mut all: PerNode<_> = self.ranks().map(|_| own).collect();
        self.group.allgather(&[own], &mut all).map(|()| all)
    }

    /// Checks this node's memory, on which no operation is under way.
    pub(crate) fn compare(&mut self) -> Result {
        let found = &mut self.scratch[..self.segment_reference.per_node];
        self.segment.local().read(0, found)?;
        expect(found, self.segment_reference.of(self.me), "the segment");
        self.compare_window()
    }

    pub(crate) fn compare_window(&mut self) -> Result {
        let found = &mut self.scratch[..self.window_reference.per_node];
        self.window.local().read(0, found)?;
        expect(found, self.window_reference.of(self.me), "the window");
        Ok(())
    }

    pub(crate) fn close(mut self) -> Outcome {
        self.window.free()?;
        self.accounts.free()?;
        self.world.flush_all()?;
        let (left, refused) = self.world.context().lock(|port| (port.in_flight(), port.refusals()));
        assert_eq!((left, refused), (0, 0), "operations left in flight, and packets refused");
        Ok(self.world.close()?)
    }
}
