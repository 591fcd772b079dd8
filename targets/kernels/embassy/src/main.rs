//! kernel-rma under Embassy's executor, unchanged from crates.io. Four tasks draw tickets from the
//! next node's counter, and a fifth checks them, then puts a block there and gets it back.
//!
//! | Module | What it holds |
//! |---|---|
//! | [`board`] | start-up and drivers |
//! | [`platform`] | the hooks |
//! | [`executor`] | the loop in which the unit's interrupt leads to a task |

#![no_std]
#![no_main]

mod board;
mod executor;
mod platform;

use core::sync::atomic::Ordering;

use embassy_executor::{Spawner, task};
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::channel::Channel;
use embassy_sync::signal::Signal;
use kernel_rma::hal::Storage;
use kernel_rma::hal::torus::Torus;
use kernel_rma::{
    Atomic, Capacity, Node, Options, Rank, Region, Remote, Result, Rights, Sizes, World,
};
use platform::Mps2;

type Reactor = kernel_rma::Reactor<Torus<Mps2>>;

const TASKS: usize = 4;
const TICKETS: usize = 8;
const BLOCK: usize = 1000;

static DRAWN: Channel<CriticalSectionRawMutex, Result<u64>, 2> = Channel::new();
static DONE: Signal<CriticalSectionRawMutex, Result> = Signal::new();

/// Gives the exit status.
fn main() -> u8 {
    run().inspect_err(|error| board::print(format_args!("error: {error}"))).is_err().into()
}

fn run() -> Result {
    static MEMORY: Storage<{ 512 << 10 }> = Storage::new();

    let arena = &mut MEMORY.take().expect("it runs once");
    let node = Node::new(platform::open(arena, Options::new())?, arena)?;
    let world = World::new(node.context(0, Sizes::new(), arena)?, Capacity::new(), arena)?;
    let reactor = Reactor::new(world.context(), TASKS, arena)?;
    let reactor = &*arena.place(reactor)?;

    // The counter, and then the block.
    let exposed = node.allocate::<u64>(arena, 1 + BLOCK, Rights::FULL)?;
    let buffer = node.allocate::<u64>(arena, BLOCK, Rights::FULL)?;
    let keys = arena.slice(world.nodes() as usize, |_| exposed.key())?;
    world.group().allgather(&[exposed.key()], keys)?;
    let next = (world.rank().0 + 1) % world.nodes();
    let counter = Remote::new(Rank(next), keys[next as usize]);

    // Relaxed: there is one core.
    let before = board::INTERRUPTS.load(Ordering::Relaxed);
    let start = |spawner: Spawner| {
        (0..TASKS).for_each(|_| spawner.spawn(draw(reactor, counter).expect("the pool has room")));
        spawner.spawn(check(reactor, buffer, counter.at(1)).expect("the pool has room"));
    };
    executor::run(world.context(), arena, start, || DONE.try_take())??;
    let interrupts = board::INTERRUPTS.load(Ordering::Relaxed) - before;

    world.group().barrier()?;
    let count = exposed.load(0)?;
    board::print(format_args!(
        "{TASKS} tasks counted to {count}, woken by {interrupts} interrupts"
    ));
    world.close()
}

#[task(pool_size = TASKS)]
async fn draw(reactor: &'static Reactor, counter: Remote<u64>) {
    for _ in 0..TICKETS {
        DRAWN.send(reactor.fetch(counter, Atomic::Add(1)).await).await;
    }
}

#[task]
async fn check(reactor: &'static Reactor, buffer: Region<u64>, block: Remote<u64>) {
    let checks = async {
        let mut seen = 0u64;
        for _ in 0..TASKS * TICKETS {
            seen |= 1 << DRAWN.receive().await?;
        }
        assert_eq!(seen, (1 << (TASKS * TICKETS)) - 1, "a ticket is missing");

        let value = |index: usize| seen + index as u64;
        (0..BLOCK).try_for_each(|index| buffer.store(index, value(index)))?;
        reactor.complete(|port, handle| port.put(buffer.span(), block, handle)).await?;
        (0..BLOCK).try_for_each(|index| buffer.store(index, 0))?;
        reactor.complete(|port, handle| port.get(buffer.span(), block, handle)).await?;
        (0..BLOCK).try_for_each(|index| buffer.load(index).map(|got| assert_eq!(got, value(index))))
    };
    DONE.signal(checks.await);
}
