//! The fault `late-buffers`, against buffers that are used before their operations are complete.

use kernel_rma::global::Segment;
use kernel_rma::hal::Device;
use kernel_rma::layout::Layout;
use kernel_rma::reduce::Op;
use kernel_rma::window::Window;
use kernel_rma::{Environment, Handle, Notify, Progress, Rank, Region, Result, Rights, World};
use qemu_tests::Outcome;

/// In words: around the limits of an inline put, a packet, a ring and a chunk.
const LENGTHS: [usize; 9] = [1, 2, 4, 5, 62, 64, 65, 1024, 8192];
const MOST: usize = 8192;

/// How the program learns that an operation is complete.
#[derive(Clone, Copy, Debug)]
enum Completion {
    Wait,
    Test,
    FlushLocal,
    Flush,
}

struct Pair<D: Device> {
    world: &'static World<D>,
    segment: Segment<D, u64>,
    buffer: Region<u64>,
    handle: Handle,
    scratch: &'static mut [u64],
}

/// Starts an operation between the first so many words of the buffer and the peer's segment.
type Start<D> = fn(&Pair<D>, usize, Notify) -> Result;

impl<D: Device> Pair<D> {
    fn open(env: &mut impl Environment<Device = D>) -> Result<Self> {
        let (world, arena) = (World::open(env)?, env.arena());
        Ok(Self {
            world,
            segment: Segment::allocate(world.group(), arena, 2 * MOST + 1)?,
            buffer: world.node().allocate(arena, MOST, Rights::READ)?,
            handle: world.handle()?,
            scratch: arena.slice(2 * MOST + 1, |_| 0)?,
        })
    }

    fn peer(&self) -> Rank {
        Rank(1 - self.world.rank().0)
    }

    /// Fills the buffer and this node's part of the segment.
    fn fill(&mut self, buffer: u64, segment: Option<u64>) -> Result {
        self.scratch.fill(buffer);
        self.buffer.write(0, &self.scratch[..MOST])?;
        let Some(value) = segment else { return Ok(()) };
        self.scratch.fill(value);
        self.segment.local().write(0, self.scratch)?;
        self.world.group().barrier()
    }

    fn complete(&self, completion: Completion) -> Result {
        match completion {
            Completion::Wait => self.world.wait(self.handle)?,
            Completion::Test => while !self.world.test(self.handle)? {},
            Completion::FlushLocal => self.world.flush_local(self.peer())?,
            Completion::Flush => self.world.flush_all()?,
        }
        Ok(())
    }

    /// The sum of the buffer's words, and that of this node's part of the segment.
    fn sums(&mut self) -> Result<[u64; 2]> {
        self.buffer.read(0, &mut self.scratch[..MOST])?;
        let buffer = self.scratch[..MOST].iter().sum();
        self.segment.local().read(0, self.scratch)?;
        Ok([buffer, self.scratch[..2 * MOST].iter().sum()])
    }

    fn settle(&self) -> Result {
        self.world.flush_all().and_then(|()| self.world.group().barrier())
    }
}

fn every_other(len: usize) -> Result<Layout<'static>> {
    Layout::tile::<u64>(len, 1, 2)
}

fn each_length() -> impl Iterator<Item = (usize, Completion)> {
    use Completion::*;
    LENGTHS.into_iter().flat_map(|len| [Wait, Test, FlushLocal, Flush].map(|how| (len, how)))
}

pub(crate) fn a_source_is_read_when_its_completion_is_asked_for<E: Environment>(
    env: &mut E,
) -> Outcome {
    let mut pair = Pair::open(env)?;
    let starts: [Start<E::Device>; 6] = [
        |p, len, to| p.world.start_put(p.buffer.slice(..len)?, p.segment.at(p.peer(), 0)?, to),
        |p, len, to| {
            let place = (p.segment.at(p.peer(), 0)?, every_other(len)?);
            p.world.start_put(p.buffer.slice(..len)?, place, to)
        },
        |p, len, to| {
            let [data, flag] = [0, 2 * MOST].map(|index| p.segment.at(p.peer(), index));
            p.world.start_put_flag(p.buffer.slice(..len)?, data?, flag?, 1, to)
        },
        |p, len, to| {
            let place = p.segment.at(p.peer(), 0)?;
            p.world.start_accumulate(p.buffer.slice(..len)?, place, Op::Sum, to)
        },
        |p, len, to| {
            let place = (p.segment.at(p.peer(), 0)?, every_other(len)?);
            p.world.start_accumulate(p.buffer.slice(..len)?, place, Op::Sum, to)
        },
        |p, len, to| {
            let (source, place) = (p.buffer.slice(..len)?, p.segment.at(p.peer(), 0)?);
            p.world.context().retry(|port| port.put(source, place, to))
        },
    ];
    for (number, start) in starts.into_iter().enumerate() {
        for (len, completion) in each_length() {
            pair.fill(1, Some(0))?;
            start(&pair, len, Notify::local(pair.handle))?;
            // A barrier completes nothing. The first fill is the bug, and the second is allowed.
            pair.world.group().barrier()?;
            pair.fill(2, None)?;
            pair.complete(completion)?;
            pair.fill(7, None)?;
            pair.settle()?;
            assert_eq!(pair.sums()?[1], 2 * len as u64, "{number}: {len} words, {completion:?}");
        }
    }
    Ok(pair.world.close()?)
}

pub(crate) fn a_result_is_written_when_its_completion_is_asked_for<E: Environment>(
    env: &mut E,
) -> Outcome {
    let mut pair = Pair::open(env)?;
    let starts: [Start<E::Device>; 3] = [
        |p, len, to| p.world.start_get(p.buffer.slice(..len)?, p.segment.at(p.peer(), 0)?, to),
        |p, len, to| {
            let place = (p.segment.at(p.peer(), 0)?, every_other(len)?);
            p.world.start_get(p.buffer.slice(..len)?, place, to)
        },
        |p, len, to| {
            let (old, place) = (p.buffer.slice(..len)?, p.segment.at(p.peer(), 0)?);
            p.world.start_get_accumulate(old.slice(..0)?, old, place, Op::NoOp, to)
        },
    ];
    for (number, start) in starts.into_iter().enumerate() {
        for (len, completion) in each_length() {
            pair.fill(0, Some(3))?;
            start(&pair, len, Notify::local(pair.handle))?;
            (0..3).try_for_each(|_| pair.world.group().barrier())?;
            let early = pair.sums()?[0];
            pair.complete(completion)?;
            let sums = [early, pair.sums()?[0]];
            assert_eq!(sums, [0, 3 * len as u64], "{number}: {len} words, {completion:?}");
            pair.settle()?;
        }
    }
    Ok(pair.world.close()?)
}

pub(crate) fn a_window_reads_its_source_as_the_epoch_ends(env: &mut impl Environment) -> Outcome {
    let pair = Pair::open(env)?;
    let mut window = Window::<_, u64>::allocate(pair.world.group(), env.arena(), 1)?;
    let epoch = window.fence()?;
    epoch.start_put(pair.buffer.slice(..1)?, pair.peer(), 0, Notify::NONE)?;
    pair.buffer.store(0, 2)?;
    epoch.close()?;
    assert_eq!(window.local().load(0)?, 2);
    window.free()?;
    Ok(pair.world.close()?)
}

pub(crate) fn an_operation_that_nobody_asks_for_still_lands(env: &mut impl Environment) -> Outcome {
    let mut pair = Pair::open(env)?;
    pair.fill(5, Some(0))?;
    let (source, place) = (pair.buffer.slice(..1)?, pair.segment.at(pair.peer(), 0)?);
    pair.world.start_put(source, place, Notify::NONE)?;
    pair.world.start_accumulate(source, place.at(1), Op::Sum, Notify::NONE)?;
    let landed = |index| pair.segment.local().load(index) == Ok(5);
    pair.world.context().wait_until(|_| landed(0) && landed(1))?;
    Ok(pair.world.close()?)
}
