//! The one-sided layers, attached to one context.

use crate::collective::Collectives;
use crate::context::Counters;
use crate::global::Global;
use crate::hal::Device;
use crate::rma::Rma;
use crate::tagged::Tagged;
use crate::window::Windows;
use crate::{
    Arena, Context, Environment, Error, ErrorKind, Handle, Node, Options, Progress, Rank, Result,
    SharedContext, Sizes,
};

/// How large the tables of the one-sided layers are. They are taken from an arena once, never grow,
/// and do not depend on the number of nodes. Every node of a job asks for the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capacity {
    queued: usize,
    pub(crate) lock_waits: usize,
    pub(crate) calls: usize,
    pub(crate) procedures: usize,
    pub(crate) groups: usize,
    pub(crate) listed_members: usize,
    pub(crate) collectives: usize,
    pub(crate) collective_buffer: usize,
    pub(crate) early_arrivals: usize,
    pub(crate) unexpected: usize,
    pub(crate) messages: usize,
    pub(crate) windows: usize,
    pub(crate) window_peers: usize,
}

impl Capacity {
    /// Sizes that suit most programs.
    pub const fn new() -> Self {
        Self {
            queued: 32,
            lock_waits: 16,
            calls: 8,
            procedures: 32,
            groups: 64,
            listed_members: 1024,
            collectives: 16,
            collective_buffer: 8192,
            early_arrivals: 16,
            unexpected: 128,
            messages: 32,
            windows: 8,
            window_peers: 128,
        }
    }

    /// How many puts, gets and accumulates can wait at this node for room or for replies, from 1 to
    /// 65,534. A further one waits in its call.
    pub const fn queued(self, queued: usize) -> Self {
        Self { queued, ..self }
    }

    /// How many mutexes and window locks a node can wait for at once, from 1 to 255. Holding one
    /// takes no entry.
    pub const fn lock_waits(self, lock_waits: usize) -> Self {
        Self { lock_waits, ..self }
    }

    /// How many of a node's remote calls can be in flight, at least one.
    pub const fn calls(self, calls: usize) -> Self {
        Self { calls, ..self }
    }

    /// How many procedure ids there are, at most 65,536.
    pub const fn procedures(self, procedures: usize) -> Self {
        Self { procedures, ..self }
    }

    /// How many groups a node can be in, with the world: from 1 to 65,535.
    pub const fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// How many members a node's listed groups can have in all. Strided groups and duplicates take none.
    pub const fn listed_members(self, listed_members: usize) -> Self {
        Self { listed_members, ..self }
    }

    /// How many collectives can be unfinished on a node, from 1 to 65,535. A further one waits in
    /// its call.
    pub const fn collectives(self, collectives: usize) -> Self {
        Self { collectives, ..self }
    }

    /// The bytes of each of a collective's two fixed buffers, at least 512. A reduction's element
    /// must fit in one.
    pub const fn collective_buffer(self, collective_buffer: usize) -> Self {
        Self { collective_buffer, ..self }
    }

    /// How many packets of collectives that a node has not come to yet it keeps. Any others are
    /// sent again, which costs only time.
    pub const fn early_arrivals(self, early_arrivals: usize) -> Self {
        Self { early_arrivals, ..self }
    }

    /// How many cells of 128 bytes hold tagged messages that came before their receives.
    pub const fn unexpected(self, unexpected: usize) -> Self {
        Self { unexpected, ..self }
    }

    /// How many of a group's non-blocking sends and receives can be unfinished on a node.
    pub const fn messages(self, messages: usize) -> Self {
        Self { messages, ..self }
    }

    /// How many windows a node can be in, at most 65,535. Each also takes two regions, and a shared
    /// one three.
    pub const fn windows(self, windows: usize) -> Self {
        Self { windows, ..self }
    }

    /// How many members a window keeps mapped, and can lock one by one at a time: a power of two.
    pub const fn window_peers(self, window_peers: usize) -> Self {
        Self { window_peers, ..self }
    }
}

impl Default for Capacity {
    fn default() -> Self {
        Self::new()
    }
}

/// A node's part in a job of one-sided operations, collectives, global memory and windows.
///
/// All its calls take `&self`, from any core, and each blocking one advances every layer.
pub struct World<D: Device> {
    context: &'static SharedContext<D>,
    pub(crate) rma: &'static Rma,
    pub(crate) global: &'static Global<D>,
    pub(crate) collectives: &'static Collectives,
    pub(crate) tagged: &'static Tagged,
    pub(crate) windows: &'static Windows<D>,
}

impl<D: Device> World<D> {
    /// Joins the next job, with one context and tables of the usual sizes. It is collective.
    pub fn open(env: &mut impl Environment<Device = D>) -> Result<&'static Self> {
        let node = Node::open(env, Options::new().regions(64))?;
        let context = node.context(0, Sizes::new().operations(64).handles(256), env.arena())?;
        Self::new(context, Capacity::new(), env.arena())
    }

    /// Attaches the layers to `context`. It is collective over the contexts with that number.
    pub fn new(
        mut context: Context<D>,
        capacity: Capacity,
        arena: &mut Arena,
    ) -> Result<&'static Self> {
        let rma = Rma::attach(&mut context, capacity.queued, arena)?;
        let global = Global::attach(&mut context, &capacity, arena)?;
        let collectives = Collectives::attach(&mut context, &capacity, arena)?;
        let tagged = Tagged::attach(&mut context, &capacity, arena)?;
        let windows = Windows::attach(&mut context, &capacity, arena)?;
        let mut context = &*arena.place(SharedContext::new(context))?;
        let world = arena.place(Self { context, collectives, rma, global, tagged, windows })?;
        // No layer's packet may reach a node before that node has attached the layer.
        context.barrier()?;
        Ok(world)
    }

    /// The context under the layers: for active messages, time-outs and asynchronous progress.
    #[inline]
    pub fn context(&self) -> &'static SharedContext<D> {
        self.context
    }

    /// The node under the context, which registers regions.
    #[inline]
    pub fn node(&self) -> &'static Node<D> {
        self.context.node()
    }

    /// This node.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.node().rank()
    }

    /// How many nodes the job has.
    #[inline]
    pub fn nodes(&self) -> u32 {
        self.node().nodes()
    }

    /// A new handle, which can count any number of non-blocking operations.
    #[inline]
    pub fn handle(&self) -> Result<Handle> {
        self.context.lock(|context| context.handle())
    }

    /// Gives a handle back, as [`Port::release`](crate::Port::release) does.
    #[inline]
    pub fn release(&self, handle: Handle) -> Result {
        self.context.lock(|context| context.release(handle))
    }

    /// Advances once, and says whether all that `handle` counts is complete.
    #[inline]
    pub fn test(&self, handle: Handle) -> Result<bool> {
        self.context().test(handle)
    }

    /// Waits until all that `handle` counts is complete. The handle can then be used again.
    #[inline]
    pub fn wait(&self, handle: Handle) -> Result {
        self.context().wait(handle)
    }

    /// Waits for every handle, also after one has failed, and gives the first error.
    pub fn wait_all(&self, handles: &[Handle]) -> Result {
        let mut first = Ok(());
        for &handle in handles {
            match self.wait(handle) {
                Err(error) if error.kind() == ErrorKind::TimedOut => return first.and(Err(error)),
                outcome => first = first.and(outcome),
            }
        }
        first
    }

    /// Leaves an error that a flush has given, and that no caller has been told, for the next flush.
    #[cold]
    pub(crate) fn keep_for_flush(&self, error: Error) {
        self.context.lock(|context| context.fail(Counters::NONE, error));
    }

    /// Completes all operations, waits for all nodes to do the same, and shuts the node down.
    ///
    /// # Errors
    /// `Busy`, at once, while this node has a window that is neither freed nor dropped.
    pub fn close(&self) -> Result {
        self.windows.check_closed()?;
        let flushed = self.context().fence_all();
        if let Err(error) = self.context().barrier() {
            if let Err(refusal) = flushed
                && refusal.kind() != ErrorKind::TimedOut
            {
                self.keep_for_flush(refusal);
            }
            return Err(error);
        }
        flushed.and(self.context.lock(|context| self.node().shutdown([context])))
    }
}
