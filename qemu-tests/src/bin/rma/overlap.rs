//! Operations whose sides share memory.

use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::rma::Operation;
use kernel_rma::{Environment, ErrorKind, Progress};
use qemu_tests::Outcome;

use crate::rig::{Rig, assert_holds, cause, rows};

/// More than a packet, and than the block that a fetching accumulate saves at a time.
const LEN: usize = 1500;

pub(crate) fn contiguous_copies_that_overlap_are_moves(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    for (from, to) in [(0, 1), (1, 0), (0, 700), (3, 3)] {
        for call in 0..4 {
            let (mut region, start) = rig.expose(env, 2 * LEN, |i| i as u64)?;
            let (source, sink) = (region.slice(from..from + LEN)?, region.slice(to..to + LEN)?);
            let (to_remote, from_remote) = (start.at(to as u64), start.at(from as u64));
            match call {
                0 => rig.put(source, to_remote),
                1 => rig.get(sink, from_remote),
                2 => rig.context().complete(|port, done| port.put(source, to_remote, done)),
                _ => rig.context().complete(|port, done| port.get(sink, from_remote, done)),
            }?;
            let moved = |i| if (to..to + LEN).contains(&i) { i - to + from } else { i };
            assert_holds(&region, |i| moved(i) as u64);
            rig.context().deregister(&mut region)?;
        }
    }
    rig.finish()
}

pub(crate) fn other_overlaps_are_refused_and_change_nothing(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let (region, start) = rig.expose(env, 4 * LEN, |i| i as u64)?;
    let (apart, at) = (3 * LEN, |first: usize, len: usize| region.slice(first..first + len));
    for (len, shift) in [(1, 0), (2, 0), (2, 1), (LEN, 0), (LEN, 1), (LEN, LEN - 1)] {
        for (local, target) in [(shift, 0), (0, shift)] {
            let (shared, target) = (at(local, len)?, start.at(target as u64));
            let sink_on_target = rig.get_accumulate(at(apart, len)?, shared, target, Op::Sum);
            assert_eq!(cause(sink_on_target), ErrorKind::Overlaps);
            if shift > 0 {
                assert_eq!(cause(rig.accumulate(shared, target, Op::Sum)), ErrorKind::Overlaps);
                let source_on_target = rig.get_accumulate(shared, at(apart, len)?, target, Op::Sum);
                assert_eq!(cause(source_on_target), ErrorKind::Overlaps);
                let (other, target) = (at(shift - local, len)?, start.at(apart as u64));
                let source_on_sink = rig.get_accumulate(shared, other, target, Op::Sum);
                assert_eq!(cause(source_on_sink), ErrorKind::Overlaps);
            }
        }
    }
    let (blocks, shifted) = (rows(9, 2, 4), (start.at(9), rows(9, 2, 4)));
    assert_eq!(cause(rig.put((&region, blocks), shifted)), ErrorKind::Overlaps);
    assert_eq!(cause(rig.get((&region, blocks), shifted)), ErrorKind::Overlaps);
    let how = Reduction::of::<u64>(Op::Replace)?;
    let swap = Operation::compare_swap(&[0], &[7], at(0, 1)?, start, how)?;
    assert_eq!(cause(rig.complete(swap)), ErrorKind::Overlaps);
    assert_holds(&region, |i| i as u64);
    rig.finish()
}

pub(crate) fn a_source_may_be_its_own_target_or_sink(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let how = Reduction::of::<u64>(Op::Replace)?;
    for (count, len, stride) in [(1, 1, 1), (1, LEN, LEN), (50, 3, 5)] {
        let layout = rows(count, len, stride as i64);
        let named = |i: usize| i / stride < count && i % stride < len;
        let (target, start) = rig.expose(env, LEN, |i| i as u64)?;
        let own = rig.region(env, LEN, |i| 10 * i as u64 + 1)?;
        if rig.is_origin() {
            rig.get_accumulate((&own, layout), (&own, layout), (start, layout), Op::Sum)?;
            assert_holds(&own, |i| if named(i) { i } else { 10 * i + 1 } as u64);
            own.store(0, 5)?;
            let first = own.slice(..1)?;
            rig.complete(Operation::compare_swap(&[1], first, first, start, how)?)?;
            assert_eq!(own.load(0)?, 1);
        }
        rig.barrier()?;
        if rig.is_owner() {
            rig.accumulate((&target, layout), (start, layout), Op::Sum)?;
        }
        let sum = |i| if i == 0 { 5 } else { 11 * i + 1 };
        rig.expect(&target, |i| if named(i) { 2 * sum(i) } else { i } as u64)?;
    }
    rig.finish()
}

pub(crate) fn interleaved_sides_do_not_overlap(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let (matrix, start) = rig.expose(env, LEN, |i| i as u64)?;
    let column = rows(LEN / 3, 1, 3);
    let (source, sink) = ((matrix.slice(1..)?, column), (matrix.slice(2..)?, column));
    rig.get_accumulate(source, sink, (start, column), Op::Sum)?;
    assert_holds(&matrix, |i| [2 * i + 1, i, i.saturating_sub(2)][i % 3] as u64);
    rig.finish()
}
