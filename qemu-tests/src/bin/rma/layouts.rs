//! Each side of an operation has a layout of its own.

use kernel_rma::layout::{Block, Layout, Level};
use kernel_rma::reduce::{Op, PairF64I32, Reduction};
use kernel_rma::rma::Operation;
use kernel_rma::{Environment, Key, Notify, Rank, Remote, Rights};
use qemu_tests::Outcome;

use crate::rig::{Rig, assert_holds, rows};

static WORD: Layout = Layout::of::<u64>();

pub(crate) fn blocks_in_descending_order_accumulate_as_a_loop_does(
    env: &mut impl Environment,
) -> Outcome {
    const BLOCKS: usize = 3000;
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, 5 * BLOCKS, |i| i as f64)?;
    let place = |block: usize| (5 * (BLOCKS - 1 - block), 1 + block % 4);
    let expected = env.arena().slice(5 * BLOCKS, |i| i as f64)?;
    let indices = (0..BLOCKS).map(place).flat_map(|(start, len)| start..start + len);
    indices.clone().enumerate().for_each(|(i, index)| expected[index] += 0.5 * i as f64);
    if rig.is_origin() {
        let blocks =
            env.arena().slice(BLOCKS, |b| Block::new(place(b).0 as i64, place(b).1 as u64))?;
        let source = env.arena().slice(indices.count(), |i| i as f64)?;
        rig.accumulate(&*source, (far, WORD.indexed(blocks)?), Op::scaled_sum(0.5))?;
    }
    rig.expect(&region, |i| expected[i])?;
    rig.finish()
}

pub(crate) fn old_values_come_back_in_order_between_untouched_gaps(
    env: &mut impl Environment,
) -> Outcome {
    const LEN: usize = 6000;
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, LEN / 2 * 5, |i| i as u64)?;
    if rig.is_origin() {
        let source = env.arena().slice(2 * LEN, |i| 1_000_000 * i as u64)?;
        let old = env.arena().slice(LEN / 3 * 4, |_| u64::MAX)?;
        let (from, to) = ((&*source, rows(LEN, 1, 2)), (far, rows(LEN / 2, 2, 5)));
        rig.get_accumulate(from, (&mut *old, rows(LEN / 3, 3, 4)), to, Op::Sum)?;
        for (index, &value) in old.iter().enumerate() {
            let nth = (index / 4 * 3 + index % 4) as u64;
            assert_eq!(value, if index % 4 == 3 { u64::MAX } else { nth / 2 * 5 + nth % 2 });
        }
    }
    let added = |i: u64| if i % 5 < 2 { 2_000_000 * (i / 5 * 2 + i % 5) } else { 0 };
    rig.expect(&region, |i| i as u64 + added(i as u64))?;
    rig.finish()
}

pub(crate) fn unequal_block_counts_leave_nothing_in_flight(env: &mut impl Environment) -> Outcome {
    const ROUNDS: u64 = 3000;
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, 24, |_| 0u64)?;
    if rig.is_origin() {
        let (ones, old) = (rig.region(env, 12, |_| 1)?, rig.region(env, 24, |_| 0)?);
        for round in 0..ROUNDS {
            let result = if round % 2 == 0 { rows(12, 1, 2) } else { rows(2, 6, 12) };
            let to = (far, rows(4, 3, 6));
            rig.start_get_accumulate(&ones, (&old, result), to, Op::Sum, Notify::NONE)?;
        }
        rig.flush_local_all()?;
        assert_eq!(rig.in_flight(), 0);
        assert_holds(&old, |i| match i {
            _ if i % 12 < 6 => ROUNDS - 1,
            _ if i % 2 == 0 => ROUNDS - 2,
            _ => 0,
        });
    }
    rig.expect(&region, |i| if i % 6 < 3 { ROUNDS } else { 0 })?;
    rig.finish()
}

/// Both nodes are origin and target at once, with short blocks and with long ones.
pub(crate) fn a_thousand_blocks_finish(env: &mut impl Environment, limit: usize) -> Outcome {
    const BLOCKS: usize = 1000;
    const ROUNDS: u64 = 6;
    let rig = Rig::tight(env, limit)?;
    let region = rig.region(env, 128 * BLOCKS, |_| 0u64)?;
    let peer = Rank(1 - rig.rank().0);
    let keys = [0, 1].map(|rank| rig.broadcast(Rank(rank), region.key().to_bits()));
    let far = Remote::new(peer, Key::from_bits(keys[peer.0 as usize]?));
    let source = rig.region(env, 64 * BLOCKS, |i| i as u64)?;
    let old = rig.region(env, BLOCKS, |_| 0)?;
    let short = WORD.indexed(env.arena().slice(BLOCKS, |b| Block::new(128 * b as i64, 1))?)?;
    let handle = rig.handle()?;
    rig.start_put(&source, (far.at(64), rows(BLOCKS, 64, 128)), handle)?;
    for _ in 0..ROUNDS {
        rig.start_get_accumulate(source.slice(..BLOCKS)?, &old, (far, short), Op::Sum, handle)?;
        assert!(rig.in_flight() <= limit);
    }
    rig.wait(handle)?;
    rig.barrier()?;
    assert_holds(&old, |i| (ROUNDS - 1) * i as u64);
    assert_holds(&region, |i| match (i as u64 / 128, i as u64 % 128) {
        (block, 0) => ROUNDS * block,
        (block, column @ 64..) => 64 * block + column - 64,
        _ => 0,
    });
    rig.finish()
}

/// The last pair's padding lies past the end of the region and of both buffers.
pub(crate) fn the_padding_of_pairs_is_never_touched(env: &mut impl Environment) -> Outcome {
    const PAIRS: usize = 700;
    const BYTES: usize = 16 * PAIRS - 4;
    fn byte(at: usize, padding: u8, pair: impl Fn(usize) -> (f64, i32)) -> u8 {
        let (value, index) = pair(at / 16);
        match at % 16 {
            at @ ..8 => value.to_ne_bytes()[at],
            at @ ..12 => index.to_ne_bytes()[at - 8],
            _ => padding,
        }
    }
    let (theirs, ours) = (|i| (i as f64, 1), |i| (350.0, 2 * (i as i32 % 2)));
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, BYTES, |at| byte(at, 0xaa, theirs))?;
    if rig.is_origin() {
        let source = env.arena().slice(BYTES, |at| byte(at, 0xbb, ours))?;
        let old = env.arena().slice(BYTES, |_| 0xcc)?;
        let (all, how) =
            (Layout::array::<PairF64I32>(PAIRS)?, Reduction::of::<PairF64I32>(Op::MaxLoc)?);
        rig.complete(Operation::get_accumulate((&*source, all), (&mut *old, all), far, how))?;
        assert!(old.iter().enumerate().all(|(at, &found)| found == byte(at, 0xcc, theirs)));
    }
    rig.expect(&region, |at| byte(at, 0xaa, |i| if i <= 350 { ours(i) } else { theirs(i) }))?;
    rig.finish()
}

pub(crate) fn a_put_spares_the_rest_of_its_cache_line(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let line = env.arena().slice(16, |_| 0u64)?;
    let first = line.as_ptr().align_offset(64);
    let region = rig.node().register(&mut line[first..first + 8], Rights::FULL).unwrap();
    let (far, source) = (rig.publish(&region)?, rig.region(env, 2, |_| 0)?);
    for round in 1..=20 {
        if rig.is_owner() {
            region.store(0, round)?;
        }
        rig.barrier()?;
        if rig.is_origin() {
            source.write(0, &[100 + round, 200 + round])?;
            rig.put(source.slice(..1)?, far.at(1))?;
            let halves = Layout::grid(4, [Level::new(2, 4), Level::new(2, 16)])?;
            rig.put(&source, (far.at(3), halves))?;
        } else {
            region.store(2, round)?;
        }
        rig.expect(&region, |i| [round, 100 + round, round, 100 + round, 0, 200 + round, 0, 0][i])?;
    }
    rig.finish()
}
