//! Completion, handles, and targets that do not answer.

use core::time::Duration;

use kernel_rma::hal::Device;
use kernel_rma::layout::{Block, Layout};
use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::rma::Operation;
use kernel_rma::{
    Capacity, Environment, ErrorKind, Key, Notify, Options, Progress, Rank, Region, Remote, Result,
    Sizes, World,
};
use qemu_tests::Outcome;

use crate::rig::{Rig, assert_holds, cause, rows};

const MANY: usize = 10_000;

pub(crate) fn a_source_is_free_at_local_completion(env: &mut impl Environment) -> Outcome {
    const LEN: usize = 1 << 15;
    let rig = Rig::tight(env, 4)?;
    let (region, far) = rig.expose(env, LEN, |_| 0u64)?;
    let (source, handle) = (rig.region(env, 2 * LEN, |_| 0)?, rig.handle()?);
    let fill = |value| (0..2 * LEN).try_for_each(|i| source.store(i, value));
    let layouts = [rows(LEN, 1, 2), rows(8, LEN / 8, LEN as i64 / 4), rows(1, LEN, 0)];
    for (round, layout) in (1..=12).zip(layouts.into_iter().cycle()) {
        if rig.is_origin() {
            fill(round)?;
            let put = Operation::put((&source, layout), far);
            match round % 4 {
                0 => rig.start(put, Notify::local(handle)).and_then(|()| rig.wait(handle)),
                1 => rig.start(put, Notify::NONE).and_then(|()| rig.flush_local(rig.owner())),
                2 => rig.start(put, Notify::NONE).and_then(|()| rig.flush_local_all()),
                _ => rig.complete_locally(put),
            }?;
            fill(u64::MAX)?;
            rig.flush(rig.owner())?;
        }
        rig.expect(&region, |_| round)?;
    }
    rig.finish()
}

pub(crate) fn ten_thousand_handles_complete_in_reverse(env: &mut impl Environment) -> Outcome {
    let rig = Rig::with(env, Options::new(), Sizes::new().handles(MANY + 8), Capacity::new())?;
    let (_, far) = rig.expose(env, MANY + 2, |i| i as u64)?;
    if rig.is_origin() {
        let sink = rig.region(env, 2 * MANY, |_| 0)?;
        let handles = env.arena().slice(MANY, |_| rig.handle().unwrap())?;
        for (i, &handle) in handles.iter().enumerate() {
            let from = (far.at(i as u64), rows(2, 1, 1 + i as i64 % 2));
            rig.start_get(sink.slice(2 * i..2 * i + 2)?, from, handle)?;
        }
        for (i, &handle) in handles.iter().enumerate().rev() {
            rig.wait(handle)?;
            assert_eq!(
                [sink.load(2 * i)?, sink.load(2 * i + 1)?],
                [i, i + 1 + i % 2].map(|v| v as u64)
            );
        }
    }
    rig.finish()
}

pub(crate) fn one_handle_counts_ten_thousand_operations(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, 100, |_| 0u32)?;
    if rig.is_origin() {
        let handle = rig.handle()?;
        (0..MANY as u64)
            .try_for_each(|i| rig.start_accumulate(&[1], far.at(i % 100), Op::Sum, handle))?;
        rig.wait(handle)?;
        assert_eq!(rig.in_flight(), 0);
    }
    rig.expect(&region, |_| MANY as u32 / 100)?;
    rig.finish()
}

/// A second world, on context 1. A node that waits in the rig's barrier does not advance it.
fn stalling<D: Device>(
    env: &mut impl Environment<Device = D>,
) -> Result<(Rig<D>, &'static World<D>)> {
    let rig = Rig::tight(env, 4)?;
    let context = rig.node().context(1, Sizes::new(), env.arena())?;
    World::new(context, Capacity::new(), env.arena()).map(|world| (rig, world))
}

/// The start of `root`'s `region`, served by its second world.
fn through_second(rig: &Rig<impl Device>, root: Rank, region: &Region<u64>) -> Result<Remote<u64>> {
    let key = rig.broadcast(root, region.key().to_bits())?;
    Ok(Remote::new(root.context(1), Key::from_bits(key)))
}

/// Starts far more than the rings hold towards the owner, and then perhaps accumulates on rank 1.
pub(crate) fn stall(env: &mut impl Environment, another_target: bool) -> Outcome {
    const LEN: usize = 1 << 14;
    let (rig, world) = stalling(env)?;
    let region = rig.region(env, 2 * LEN, |_| 7)?;
    let stalled = through_second(&rig, rig.owner(), &region)?;
    let live =
        Remote::new(Rank(1), Key::from_bits(rig.broadcast(Rank(1), region.key().to_bits())?));
    let (ones, sink) = (rig.region(env, LEN, |_| 1)?, rig.region(env, 10, |_| 0)?);
    let handle = world.handle()?;
    if rig.is_origin() {
        for i in 0..10 {
            world.start_accumulate(&ones, stalled, Op::Sum, handle)?;
            world.start_get(sink.slice(i..=i)?, stalled.at(LEN as u64), handle)?;
        }
        if another_target {
            world.accumulate(&ones, live, Op::Sum)?;
        }
        assert!(!world.test(handle)?);
    }
    rig.barrier()?;
    world.wait(handle)?;
    world.context().barrier()?;
    assert_holds(&sink, |_| if rig.is_origin() { 7 } else { 0 });
    let sum = [7, 7 + u64::from(another_target), 17][rig.rank().0 as usize];
    assert_holds(&region, |i| if i < LEN { sum } else { 7 });
    rig.finish()
}

pub(crate) fn a_time_out_gives_borrowed_memory_back(env: &mut impl Environment) -> Outcome {
    const LEN: usize = 1 << 14;
    const RECLAIMED: u64 = 1 << 40;
    let (rig, world) = stalling(env)?;
    let region = rig.region(env, 2 * LEN, |_| 7)?;
    let far = through_second(&rig, rig.owner(), &region)?;
    let (source, sink) = (env.arena().slice(LEN, |_| 0)?, env.arena().slice(LEN, |_| 0)?);
    let (blocks, sum) =
        (env.arena().slice(LEN, |_| Block::new(0, 0))?, Reduction::of::<u64>(Op::Sum)?);
    let patience = |limit| world.context().lock(|context| context.set_timeout(limit));
    for round in 0..6 {
        if rig.is_origin() {
            source.fill(1);
            blocks.iter_mut().zip(0..).for_each(|(block, i)| *block = Block::new(16 * i, 8));
            let listed = (far, Layout::spans(blocks)?);
            patience(Some(Duration::from_millis(5)));
            let outcome = world.complete(match round {
                0 => Operation::put(&*source, listed),
                1 => Operation::get(&mut *sink, listed),
                2 => Operation::accumulate(&*source, listed, sum),
                3 => Operation::get_accumulate(&*source, &mut *sink, listed, sum),
                4 => Operation::get(&mut *sink, far),
                _ => Operation::get_accumulate(&source[..1], &mut sink[..1], far, sum),
            });
            assert_eq!(outcome, Err(ErrorKind::TimedOut.at(rig.owner())));
            patience(None);
            source.fill(RECLAIMED);
            sink.fill(RECLAIMED);
            blocks.fill(Block::new(8, 8));
        }
        rig.barrier()?;
        if rig.is_origin() {
            assert_eq!(cause(world.flush_all()), ErrorKind::Abandoned);
            assert!(sink.iter().all(|&word| word == RECLAIMED));
            assert_eq!(world.fetch_and_op(far.at(1), Op::NoOp, 0)?, 7);
        }
        world.context().barrier()?;
        let spared = |i| region.load(i).is_ok_and(|word| word < 16 && (i % 2 == 0 || word == 7));
        assert!((0..2 * LEN).all(spared), "round {round}");
        rig.barrier()?;
    }
    rig.finish()
}

pub(crate) fn long_blocks_need_no_help_from_the_target(env: &mut impl Environment) -> Outcome {
    let (rig, world) = stalling(env)?;
    let region = rig.region(env, 100 * 128, |_| 0)?;
    let far = through_second(&rig, rig.owner(), &region)?;
    let (source, sink) = (rig.region(env, 6400, |i| i as u64)?, rig.region(env, 6400, |_| 0)?);
    if rig.is_origin() {
        let upwards = (far.at(99 * 128), rows(100, 64, -128));
        world.put(&source, upwards)?;
        world.get(&sink, upwards)?;
        assert_holds(&sink, |i| i as u64);
        world.get(sink.slice(..64)?, far)?;
        assert_eq!(sink.load(1)?, 99 * 64 + 1);
    }
    rig.expect(&region, |i| if i % 128 < 64 { ((99 - i / 128) * 64 + i % 128) as u64 } else { 0 })?;
    rig.finish()
}
