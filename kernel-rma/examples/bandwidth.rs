//! Tables of latency and bandwidth from the first node to the last, then a swap round all nodes.
//!
//! Times are the node's own: virtual in the simulator, and meaningless under QEMU. An argument says
//! how many times as often to repeat each row.
#![cfg_attr(target_os = "none", no_std, no_main)]

use kernel_rma::global::{Counters, Segment};
use kernel_rma::hal::Device;
use kernel_rma::layout::Layout;
use kernel_rma::reduce::Op;
use kernel_rma::{
    Atomic, Environment, ErrorKind, Notify, Rank, Region, Remote, Result, Rights, World,
};
use kernel_rma_start::println;

/// The edge of the largest tile for which this node has room. A node on Blackhole has 1.5 MiB in all,
/// and another 32-bit node 16 MiB.
const EDGE: u32 = match (cfg!(target_vendor = "tenstorrent"), usize::BITS) {
    (true, _) => 128,
    (false, ..64) => 512,
    (false, _) => 1024,
};
/// How much longer than that the rows are that tiles are cut from.
const MARGIN: usize = 8;
const SWAPS: u32 = 16;

kernel_rma_start::main!(run);

fn run(env: &mut impl Environment) -> Result {
    let Some(scale @ 1..) = env.argument(0).map_or(Some(1), |text| text.parse().ok()) else {
        println!(env, "usage: bandwidth [SCALE], a whole number from 1");
        return Err(ErrorKind::BadArgument.into());
    };
    let world = World::open(env)?;
    let (group, first, last) = (world.group(), Rank(0), Rank(world.nodes() - 1));
    let mut edge = [EDGE];
    group.allreduce(&mut edge, Op::Min)?;
    let edge = edge[0] as usize;
    let len = if world.rank() == last { edge * (edge + MARGIN) } else { 0 };
    let target = Segment::allocate(group, env.arena(), len)?;
    if world.rank() == first {
        tables(env, world, target.at(last, 0)?, edge, scale)?;
    }

    // Each node swaps its own number into the next nodes' slots in turn. None is lost or doubled.
    let (me, nodes) = (world.rank().0, world.nodes());
    let mut slots = Counters::new(group, env.arena().slice(1, |_| i64::from(nodes + me))?)?;
    let mut value = i64::from(me);
    for step in 1..=nodes.min(SWAPS) {
        value = slots.update(Rank((me + step) % nodes), 0, Atomic::Swap(value))?;
    }
    let all =
        env.arena().slice(if world.rank() == first { 2 * nodes as usize } else { 0 }, |_| 0)?;
    group.gather(first, &[value, slots.free()?[0]], all)?;
    all.sort_unstable();
    assert!(all.iter().copied().eq(0..all.len() as i64), "the values are no permutation");
    world.close()
}

fn tables<E: Environment>(
    env: &mut E,
    world: &World<E::Device>,
    target: Remote<u64>,
    largest: usize,
    scale: u32,
) -> Result {
    let pitch = largest + MARGIN;
    let source = world.node().allocate(env.arena(), largest * pitch, Rights::empty())?;
    let copy = world.node().allocate(env.arena(), largest * pitch, Rights::empty())?;
    let (handle, clock) = (world.handle()?, world.node().device());

    // Repeats `start`, less often for more bytes, then calls `end`. Gives microseconds for each.
    let time = |bytes: usize, start: &dyn Fn() -> Result, end: &dyn Fn() -> Result| {
        let repeats = scale.saturating_mul(((1 << 18) / bytes as u32).clamp(1, 32));
        let began = clock.now();
        (0..repeats).try_for_each(|_| start()).and_then(|()| end())?;
        Result::<f64>::Ok(clock.now().since(began).as_secs_f64() * 1e6 / f64::from(repeats))
    };
    let flush = || world.flush_all();

    println!(env, "{:>11} {:>14} {:>14} {:>10}", "bytes", "get+flush us", "put us", "put MB/s");
    for words in (0..=17).map(|power| 1 << power).take_while(|&words| words <= source.len()) {
        let (bytes, from, to) = (8 * words, source.slice(..words)?, copy.slice(..words)?);
        fill(&source, 0..words)?;
        let put = time(bytes, &|| world.start_put(from, target, handle), &|| world.wait(handle))?;
        let get =
            time(bytes, &|| world.start_get(to, target, Notify::NONE).and(flush()), &|| Ok(()))?;
        check(&copy, 0..words);
        println!(env, "{bytes:>11} {get:>14.3} {put:>14.3} {:>10.1}", bytes as f64 / put);
    }

    println!(env, "{:>11} {:>14} {:>14} {:>10}", "2-D put", "local us", "remote us", "MB/s");
    for edge in (0..=largest.ilog2()).map(|power| 1 << power) {
        let (bytes, tile) = (8 * edge * edge, Layout::tile::<u64>(edge, edge, pitch)?);
        let places = (0..edge * edge).map(|i| i / edge * pitch + i % edge);
        fill(&source, places.clone())?;
        let put = |notify: Notify| {
            world
                .start_put((&source, tile), (target, tile), notify)
                .and_then(|()| world.wait(handle))
        };
        let local = time(bytes, &|| put(Notify::local(handle)), &|| Ok(()))?;
        flush()?;
        let remote = time(bytes, &|| put(Notify::remote(handle)), &|| Ok(()))?;
        world.get((&copy, tile), (target, tile))?;
        check(&copy, places);
        println!(
            env,
            "{edge:>6}x{edge:<4} {local:>14.3} {remote:>14.3} {:>10.1}",
            bytes as f64 / remote
        );
    }
    Ok(())
}

/// What each of `places` holds, which differs from what it held in the row before.
fn values(places: impl ExactSizeIterator<Item = usize>) -> impl Iterator<Item = (usize, u64)> {
    let len = places.len() as u64;
    places.map(move |place| (place, len << 32 | place as u64))
}

fn fill(region: &Region<u64>, places: impl ExactSizeIterator<Item = usize>) -> Result {
    values(places).try_for_each(|(place, value)| region.store(place, value))
}

fn check(region: &Region<u64>, places: impl ExactSizeIterator<Item = usize>) {
    values(places).for_each(|(place, value)| assert_eq!(region.load(place), Ok(value)));
}
