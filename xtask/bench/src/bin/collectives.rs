//! Measures collectives in the simulator, in virtual time and without jitter.
//!
//! `collectives barrier SHAPE` prints `model`, the packets that a node sends and the nanoseconds.
//! `collectives broadcast SHAPE` prints `model`, and the nanoseconds of a 1 MiB broadcast and of the
//! same by puts down a binomial tree. Every node checks what it has received.

use std::error::Error;

use kernel_rma::hal::Device;
use kernel_rma::{Environment, Group, Key, Progress, Rank, Remote, Result, Rights, Span, World};
use kernel_rma_model::{SimNode, Simulator};

type All = Group<<SimNode as Environment>::Device>;
type Outcome<T = ()> = std::result::Result<T, Box<dyn Error>>;

const WORDS: usize = (1 << 20) / size_of::<u64>();
const BARRIERS: u64 = 4;

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [row, shape] = &arguments[..] else { return Err("expected a row and a shape".into()) };
    let simulator = Simulator::new(shape.parse()?).memory(4 << 20).without_jitter();
    let [first, second] = match row.as_str() {
        "barrier" => barrier(&simulator)?,
        "broadcast" => [broadcast(&simulator, false)?, broadcast(&simulator, true)?],
        _ => return Err(format!("no row is named {row:?}").into()),
    };
    println!("model {first} {second}");
    Ok(())
}

/// What each further barrier adds to a job.
fn barrier(simulator: &Simulator) -> Outcome<[u64; 2]> {
    let [short, long] = [1, 1 + BARRIERS].map(|barriers| {
        simulator.try_run(|node| {
            let all = World::open(node)?.group();
            (0..barriers).try_for_each(|_| all.barrier())
        })
    });
    let (short, long) = (short?, long?);
    let packets = long.statistics.total.packets - short.statistics.total.packets;
    let nanoseconds = u64::try_from((long.time - short.time).as_nanos())?;
    Ok([packets / long.results.len() as u64, nanoseconds].map(|total| total / BARRIERS))
}

/// From the first node's start to the last one's end.
fn broadcast(simulator: &Simulator, by_tree: bool) -> Outcome<u64> {
    let report = simulator.try_run(|node| {
        let all = World::open(node)?.group();
        let (world, handle) = (all.world(), all.world().handle()?);
        let root = u64::from(all.rank() == Rank(0));
        // The last word is the binomial tree's flag.
        let data = node.arena().slice(WORDS + 1, |i| root * (i as u64 + 1))?;
        let region = world.node().register(data, Rights::WRITE)?;
        let mut keys = vec![Key::NONE; all.size() as usize];
        all.allgather(&[region.key()], &mut keys)?;
        all.barrier()?;

        let start = world.node().device().now();
        if by_tree {
            world.context().wait_until(|_| region.load(WORDS) != Ok(0))?;
            pass_on(all, region.span(), &keys)?;
        } else {
            all.start_broadcast(Rank(0), region.slice(..WORDS)?, handle)?;
            world.wait(handle)?;
        }
        let end = world.node().device().now();
        assert!((0..WORDS).all(|i| region.load(i) == Ok(i as u64 + 1)), "the data is wrong");
        world.close().map(|()| (start.0, end.0))
    })?;
    let (starts, ends): (Vec<u64>, Vec<u64>) = report.results.into_iter().unzip();
    Ok(ends.iter().max().zip(starts.iter().min()).map_or(0, |(end, start)| end - start))
}

/// Puts the data and then the flag to each child in a binomial tree, the furthest first.
fn pass_on(all: All, data: Span<u64>, keys: &[Key]) -> Result {
    let (rank, mut context) = (all.rank().0, all.world().context());
    let children = (0..rank.trailing_zeros()).rev().map(|bit| rank + (1 << bit));
    for child in children.filter(|&child| child < all.size()) {
        let far = Remote::new(Rank(child), keys[child as usize]);
        context.complete(|port, handle| port.put(data.slice(..WORDS)?, far, handle))?;
        context.write(&[1], far.at(WORDS as u64))?;
    }
    Ok(())
}
