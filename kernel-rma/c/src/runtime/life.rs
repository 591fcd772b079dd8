//! The one world of a process, from the first interface's initialisation to the process's exit.
//!
//! ```text
//! first open    join the job, attach the layers                      collective
//! last close    stop background progress, fence, barrier             collective
//! exit(0)       as the last close, if one is lacking; leave the job
//! other exits   after the last close, leave the job; before it, the launcher ends the job
//! ```
//!
//! Only the exit leaves the job, so an interface can be initialised after all others have ended.

use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;
use kernel_rma::hal::atomic::{AtomicBool, AtomicU32};

use kernel_rma::hal::{Device as _, WaitNote};
use kernel_rma::raw::barrier_max;
use kernel_rma::{Capacity, Context, ErrorKind, Node, Options, Progress, Result, Sizes};
use spin::Once;

use super::{Device, Lock, World, platform, progress, space, with_arena};

/// How many contexts a node has beside the world's, which is number 0. Each takes rings, and a tile of
/// Blackhole has 1.5 MiB in all.
pub const EXTRA_CONTEXTS: u8 =
    if cfg!(target_vendor = "tenstorrent") { 2 } else { platform::by_platform(16, 8) };

/// The regions that the device can move data to. The CPU serves any number beyond them.
const REGIONS: u16 = platform::by_platform(8192, 256);
const SIZES: Sizes = Sizes::new()
    .operations(platform::by_platform(1024, 256))
    .handles(64)
    .handlers(64)
    .receives(16)
    .posts(64);
/// The longest element that a collective can reduce.
pub const COLLECTIVE_BUFFER: usize = 8192;
const CAPACITY: Capacity = Capacity::new()
    .group_scratch(64)
    .collective_buffer(COLLECTIVE_BUFFER)
    .queued(256)
    .calls(64)
    .messages(0)
    .windows(0)
    .groups(8)
    .listed_members(0);

/// How long an exit waits for the world's lock, which the exiting thread may hold itself, and for
/// peers to let go of its memory.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

/// One of the C interfaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    /// `mpi.h`
    Mpi,
    /// `armci.h`
    Armci,
    /// `a1.h`
    A1,
    /// `pami.h`
    Pami,
}

static WORLD: Once<&'static World> = Once::new();
/// Held through each `open` and `close`.
static CHANGING: Lock<()> = Lock::new(());
/// How often each interface is open. Relaxed throughout: `WORLD` publishes the world itself.
static OPENED: [AtomicU32; 4] = [const { AtomicU32::new(0) }; 4];
/// Whether the last interface is closed, and every rank has got there. Relaxed: it guards no data.
static FINALISED: AtomicBool = AtomicBool::new(false);
static EXIT_HOOKS: [Once<fn()>; 4] = [const { Once::new() }; 4];

/// Counts one more use of `interface`. The process's first call is collective over the job, through
/// whichever interface each rank makes it; later ones are local.
pub fn open(interface: Interface) -> Result<&'static World> {
    let _changing = CHANGING.lock();
    let world = *WORLD.try_call_once(start)?;
    OPENED[interface as usize].fetch_add(1, Relaxed);
    if FINALISED.swap(false, Relaxed) {
        world.node().device().note_wait(&WaitNote::NONE);
    }
    if platform::is_set("RMA_ASYNC_PROGRESS")
        && let Err(error) = progress::start_background()
    {
        super::abort("RMA_ASYNC_PROGRESS", error);
    }
    Ok(world)
}

/// Undoes one [`open`], or answers `ShutDown`. The call that leaves no interface open completes all
/// operations and waits for every rank to get there; others are local.
pub fn close(interface: Interface) -> Result {
    let _changing = CHANGING.lock();
    let world = world(interface).ok_or(ErrorKind::ShutDown)?;
    let last = OPENED.iter().map(|count| count.load(Relaxed)).sum::<u32>() == 1;
    // The interface stays open meanwhile, since its handlers still run.
    let outcome = if last { settle(world) } else { Ok(()) };
    OPENED[interface as usize].fetch_sub(1, Relaxed);
    if last && outcome.is_ok() {
        FINALISED.store(true, Relaxed);
        world.node().device().note_wait(&WaitNote::FINALISED);
    }
    outcome
}

/// Has an exit call `hook` before it leaves the job, to let go of peers' memory that a program
/// which never finalised `interface` still holds open. Only an interface's first one counts.
pub fn before_leaving(interface: Interface, hook: fn()) {
    EXIT_HOOKS[interface as usize].call_once(|| hook);
}

/// The world, while `interface` is open.
#[inline]
pub fn world(interface: Interface) -> Option<&'static World> {
    running().filter(|_| OPENED[interface as usize].load(Relaxed) != 0)
}

/// The world, once any interface has been opened.
#[inline]
pub fn running() -> Option<&'static World> {
    WORLD.get().copied()
}

/// Makes context number `id`, from 1 to [`EXTRA_CONTEXTS`]. Each can be made once and its tables are
/// never freed, so its user keeps it for reuse. Packets that arrive for it meanwhile wait.
pub fn extra_context(world: &World, id: u8, sizes: Sizes) -> Result<Context<Device>> {
    with_arena(|arena| world.node().context(id, sizes, arena))
}

pub(super) fn any_open() -> bool {
    OPENED.iter().any(|count| count.load(Relaxed) != 0)
}

/// Whether an exit with `status` leaves the job in good order. If not, it ends the job.
#[cfg(not(all(target_os = "none", feature = "hooks")))]
pub(super) fn is_orderly(status: u8) -> bool {
    status == 0 || FINALISED.load(Relaxed)
}

fn start() -> Result<&'static World> {
    let device = platform::open(Options::new().contexts(1 + EXTRA_CONTEXTS).regions(REGIONS))?;
    let node = with_arena(|arena| Node::new(device, arena))?;
    note!(super::race::join());
    node.set_allocator(super::allocator::for_tables);
    node.name_calls(super::calling::waiting);
    space::reserve(node)?;
    let world = super::allocator::with_arena_while_advancing(|arena| {
        World::new(node.context(0, SIZES, arena)?, CAPACITY, arena)
    })?;
    #[cfg(not(any(target_os = "none", feature = "sim")))]
    if let Some(memory) = super::heap::shared_memory() {
        world.messages().share(memory);
    }
    platform::at_orderly_exit(leave);
    Ok(world)
}

/// The barrier with which an interface begins to finalise. A rank that has exited without finalising
/// takes part too, which it would not in a collective.
pub fn finalising_barrier(world: &World) -> Result {
    barrier_max(world.context(), &mut [1])
}

/// Completes all operations, and waits until every rank is in its last close or its exit.
fn settle(world: &World) -> Result {
    let (flushed, mut more_follow) = (world.context().fence_all(), [1]);
    let mut met = Ok(());
    while met.is_ok() && more_follow != [0] {
        more_follow = [0];
        met = barrier_max(world.context(), &mut more_follow);
    }
    progress::stop_background();
    #[cfg(not(target_os = "none"))]
    super::standby::stop(world);
    flushed.and(met)
}

/// Runs when the process exits with status 0, or with any status after it has finalised.
fn leave() {
    let Some(world) = running() else { return };
    let deadline = platform::now().after(LOCK_TIMEOUT);
    while world.context().try_lock(|_| ()).is_none() {
        if platform::now() >= deadline {
            return;
        }
        platform::give_way();
    }
    let settled =
        if any_open() { super::calling(&WaitNote::EXIT, || settle(world)) } else { Ok(()) };
    EXIT_HOOKS.iter().filter_map(Once::get).for_each(|hook| hook());
    let left = world.context().lock(|context| {
        // A peer that has called `_exit` never lets go of this rank's memory. On Linux that memory
        // outlives the process, so the exit need not wait for it.
        context.set_timeout(cfg!(not(target_os = "none")).then_some(LOCK_TIMEOUT));
        world.node().shutdown([context]).or_else(|error| match error.kind() {
            ErrorKind::TimedOut => Ok(()),
            _ => Err(error),
        })
    });
    if let Err(error) = settled.and(left) {
        super::abort("exit", error);
    }
}
