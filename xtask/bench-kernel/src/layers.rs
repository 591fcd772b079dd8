//! Kernels with a [`World`]. Each names and calls one layer more than the last.

use core::time::Duration;

use kernel_rma::global::{Mutexes, Segment};
use kernel_rma::hal::torus::Torus;
use kernel_rma::layout::Layout;
use kernel_rma::reduce::Op;
use kernel_rma::window::Window;
use kernel_rma::{
    Arena, Builder, Environment, ErrorKind, Key, Node, Options, Progress, Rank, Remote, Result,
    Rights, Sizes,
};
use kernel_rma_boot::{Board, Node as Machine};

use crate::bare::{WORDS, neighbours, opened, require};
use crate::probe::is_vast;

type World = &'static kernel_rma::World<Torus<Board>>;

/// Opens the world that `builder` describes, with the sizes of `World::open`, for `layer`.
pub fn run(
    machine: &mut Machine,
    builder: Builder<'_, Torus<Board>>,
    layer: fn(World, &mut Arena) -> Result,
) -> Result {
    let free = machine.arena().remaining();
    let node = Node::open(machine, Options::new().regions(64))?;
    let mut context = node.context(0, Sizes::new().handles(64), machine.arena())?;
    context.set_timeout(is_vast(machine).then_some(Duration::from_millis(1)));
    let world = builder.attach(context, machine.arena());
    if !opened(machine, node.nodes(), free)? {
        // Only its last step, a barrier, sends anything. By then it has taken all of its memory.
        return world.map(drop).or_else(|error| match error.kind() {
            ErrorKind::DeviceFault | ErrorKind::Unreachable | ErrorKind::TimedOut => Ok(()),
            _ => Err(error),
        });
    }
    let world = world?;
    layer(world, machine.arena())?;
    world.close()
}

/// `World::open`, and the calls of every layer. In a vast job, which needs a time-out, the same layers.
pub fn everything(machine: &mut Machine) -> Result {
    if is_vast(machine) {
        return run(
            machine,
            kernel_rma::World::builder().windows().tagged().every_reduction(),
            windows,
        );
    }
    let free = machine.arena().remaining();
    let world = kernel_rma::World::open(machine)?;
    opened(machine, world.nodes(), free)?;
    windows(world, machine.arena())?;
    world.close()
}

/// Put, strided accumulate, get, and fetch-and-add, from and to plain memory.
pub fn one_sided(world: World, arena: &mut Arena) -> Result {
    let ((before, next), mut context) = (neighbours(world.node()), world.context());
    let far = world.node().allocate::<u64>(arena, WORDS, Rights::FULL)?;
    let (inbox, key) = (far.span(), [far.key().to_bits()]);
    context.lock(|it| it.on(0, arena, move |_, _| kernel_rma::Receive::copy(inbox).into()))?;
    context.barrier()?;
    context.deliver(before, 0, &[], &key)?;
    context.barrier()?;
    let there = Remote::new(next, Key::from_bits(far.load(0)?));
    context.barrier()?;

    let near = arena.slice(WORDS, |_| 1u64)?;
    world.put(&*near, there)?;
    world.accumulate(&near[..16], (there, Layout::tile::<u64>(4, 4, 8)?), Op::Sum)?;
    world.get(&mut *near, there)?;
    require(near.iter().sum::<u64>() == WORDS as u64 + 16)?;
    require(world.fetch_and_op(there, Op::Sum, 1)? == 2)
}

/// Also a split, a broadcast and an allreduce.
pub fn collectives(world: World, arena: &mut Arena) -> Result {
    one_sided(world, arena)?;
    let half = world.group().split(Some(world.rank().0 % 2), 0)?.ok_or(ErrorKind::Malformed)?;
    let words = arena.slice(WORDS, |_| u64::from(half.rank().0) + 1)?;
    half.broadcast(Rank(0), words)?;
    half.allreduce(words, Op::Sum)?;
    require(words.iter().all(|&word| word == u64::from(half.size())))
}

/// Also a segment and a mutex.
pub fn global(world: World, arena: &mut Arena) -> Result {
    collectives(world, arena)?;
    let mutexes = Mutexes::allocate(world.group(), arena, 1)?;
    let counter = Segment::allocate(world.group(), arena, 1)?.at(Rank(0), 0)?;
    mutexes.with(Rank(0), 0, || world.accumulate(&[1u64], counter, Op::Sum))?;
    world.group().barrier()?;
    require(world.fetch_and_op(counter, Op::Sum, 0)? == u64::from(world.nodes()))
}

/// Also a tagged send and receive.
pub fn tagged(world: World, arena: &mut Arena) -> Result {
    global(world, arena)?;
    let ((before, next), mut word) = (neighbours(world.node()), [0u32]);
    world.group().send(next, 7, &[world.rank().0])?;
    world.group().receive(None, Some(7), &mut word)?;
    require(word == [before.0])
}

/// Also a window, with a fence epoch and a passive one.
pub fn windows(world: World, arena: &mut Arena) -> Result {
    tagged(world, arena)?;
    let ((_, next), mut word) = (neighbours(world.node()), [0u64]);
    let mut window = Window::allocate(world.group(), arena, 1)?;
    let epoch = window.fence()?;
    epoch.put(&[9u64], next, 0)?;
    epoch.close()?;
    let epoch = window.lock_all()?;
    epoch.get(&mut word, next, 0)?;
    epoch.close()?;
    window.free()?;
    require(word == [9])
}
