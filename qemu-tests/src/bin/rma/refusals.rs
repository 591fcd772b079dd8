//! Bad input has a cause, and leaves the memory and the world as they were.

use kernel_rma::ErrorKind::{
    Denied, DifferentNodes, Misaligned, NoSuchContext, NoSuchNode, OutOfRange, SizeMismatch,
    StaleHandle, StaleKey, UndefinedOperation,
};
use kernel_rma::layout::{Block, Layout, Level};
use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::rma::Operation;
use kernel_rma::{Environment, Key, Notify, Progress, Rank, Remote, Rights};
use qemu_tests::Outcome;

use crate::rig::{Rig, assert_holds, cause, rows};

const FORGED: Key = Key::from_bits(0x1234_5678_9abc_def0);

pub(crate) fn the_null_rank_and_no_bytes_do_nothing(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let (nowhere, handle) = (Remote::new(Rank::NULL, FORGED), rig.handle()?);
    let mut data = [5u64; 4];
    rig.put(&data, nowhere)?;
    rig.get(&mut data, (nowhere, rows(4, 1, -9)))?;
    rig.put_flag(&data, nowhere, nowhere, 1)?;
    rig.start_accumulate(&[1], nowhere, Op::Sum, handle)?;
    assert_eq!(rig.fetch_and_op(nowhere, Op::Sum, 1)?, 0);
    rig.flush(Rank::NULL)?;
    rig.flush_local(Rank::NULL)?;

    let forged = Remote::new(rig.owner(), FORGED).at(u64::MAX);
    rig.put(&data[..0], forged)?;
    rig.get((&mut data, rows(0, 1, 2)), (forged, rows(3, 0, 2)))?;
    rig.start_get_accumulate(&[], &mut [], forged, Op::Sum, handle)?;
    assert_eq!((data, rig.in_flight(), rig.test(handle)?), ([5; 4], 0, true));
    rig.flush_all()?;
    rig.finish()
}

pub(crate) fn a_last_block_out_of_range_changes_no_byte(env: &mut impl Environment) -> Outcome {
    const BLOCKS: usize = 100_000;
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, 2 * BLOCKS - 2, |_| 7u64)?;
    if rig.is_origin() {
        let near = rig.region(env, BLOCKS, |_| 1)?;
        let short = Layout::spans(env.arena().slice(BLOCKS, |b| Block::new(16 * b as i64, 8))?)?;
        let long = rows(1000, 100, 200).shifted(8 * 99)?;
        let long_in_the_middle = env.arena().slice(1000, |b| match b {
            500 => Block::new(16 * BLOCKS as i64 - 815, 800),
            _ => Block::new(800 * b as i64, 800),
        })?;
        let below_the_start = rows(BLOCKS, 1, -1).shifted(8 * (BLOCKS as i64 - 2))?;
        for layout in [short, long, Layout::spans(long_in_the_middle)?, below_the_start] {
            let (to, refused) = ((far, layout), Err(OutOfRange.at(rig.owner())));
            assert_eq!(rig.put(&near, to), refused);
            assert_eq!(rig.get(&near, to), refused);
            assert_eq!(rig.accumulate(&near, to, Op::Sum), refused);
            assert_eq!(rig.get_accumulate(&[], &near, to, Op::NoOp), refused);
        }
        assert_holds(&near, |_| 1);
        assert_eq!(rig.in_flight(), 0);
    }
    rig.expect(&region, |_| 7)?;
    rig.finish()
}

pub(crate) fn bad_input_is_named_and_changes_nothing(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, 8, |_| 7u64)?;
    let [readable, writable] = [Rights::READ, Rights::WRITE]
        .map(|rights| rig.publish(&rig.node().alias(region.span(), rights)?));
    let (readable, writable) = (readable?, writable?);
    let mut closed = rig.region(env, 8, |_| 0)?;
    let (stale_span, stale_far) = (closed.span(), rig.publish(&closed)?);
    rig.context().deregister(&mut closed)?;
    let stale_handle = rig.handle()?;
    rig.release(stale_handle)?;
    rig.barrier()?;
    if rig.is_origin() {
        let (data, mut old, pairs) = ([1u64; 4], [9u64; 4], rows(4, 1, 2));
        assert_eq!(cause(rig.put(&data, (far, rows(3, 1, 2)))), SizeMismatch);
        assert_eq!(cause(rig.get(&mut old, (far, rows(5, 1, 1)))), SizeMismatch);
        assert_eq!(cause(rig.get_accumulate(&data[..3], &mut old, far, Op::Sum)), SizeMismatch);
        assert_eq!(cause(rig.accumulate(&[1.0], far.cast(), Op::BitOr)), UndefinedOperation);
        assert_eq!(cause(rig.accumulate(&data, far, Op::scaled_sum(1.0))), UndefinedOperation);
        let (own, sum) = (Reduction::from_fn(u64::max, true), Reduction::of::<u64>(Op::Sum)?);
        assert_eq!(cause(rig.complete(Operation::accumulate(&data, far, own))), UndefinedOperation);
        let swap = Operation::compare_swap(&[7], &data, &mut old, far, sum)?;
        assert_eq!(cause(rig.complete(swap)), SizeMismatch);

        let halves = Layout::grid(4, [Level::new(8, 8), Level::new(1, 0)])?;
        assert_eq!(cause(rig.accumulate(&data, (far, halves), Op::Sum)), Misaligned);
        assert_eq!(
            cause(rig.complete(Operation::accumulate(&[1u8; 9], far.cast(), sum))),
            Misaligned
        );
        assert_eq!(cause(rig.put((&data, pairs), far)), OutOfRange);
        assert_eq!(cause(rig.get((&mut old, rows(4, 1, -1)), far)), OutOfRange);
        assert_eq!(cause(rig.put(((&data, rows(1, 1, 0)), rows(1, 2, 0)), far)), OutOfRange);
        for offset in [5, 1 << 59, u64::MAX] {
            assert_eq!(cause(rig.put(&data, far.at(offset))), OutOfRange);
            assert_eq!(cause(rig.accumulate(&data, (far.at(offset), pairs), Op::Sum)), OutOfRange);
        }
        assert_eq!(cause(rig.compare_and_swap(far.at(8), 7, 1)), OutOfRange);

        assert_eq!(cause(rig.put(&data, (readable, pairs))), Denied);
        assert_eq!(cause(rig.get(&mut old, (writable, pairs))), Denied);
        assert_eq!(cause(rig.accumulate(&data, writable, Op::Replace)), Denied);
        assert_eq!(cause(rig.fetch_and_op(readable, Op::Sum, 1)), Denied);
        assert_eq!(rig.get(&mut old, (stale_far, pairs)), Err(StaleKey.at(rig.owner())));
        assert_eq!(cause(rig.accumulate(stale_span, far, Op::Sum)), StaleKey);
        assert_eq!(cause(rig.start_accumulate(&[1], far, Op::Sum, stale_handle)), StaleHandle);
        let past = Rank(rig.nodes());
        assert_eq!(rig.put(&data, Remote::new(past, FORGED)), Err(NoSuchNode.at(past)));
        assert_eq!(cause(rig.flush_local(past)), NoSuchNode);
        assert_eq!(cause(rig.put(&data, Remote::new(Rank(0).context(2), FORGED))), NoSuchContext);

        assert_eq!((old, rig.in_flight()), ([9; 4], 0));
        rig.get(&mut old, (readable, pairs))?;
        assert_eq!(old, [7; 4]);
    }
    rig.expect(&region, |_| 7)?;
    rig.finish()
}

pub(crate) fn a_refused_flag_or_put_writes_neither(env: &mut impl Environment) -> Outcome {
    const LEN: usize = 3000;
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, LEN + 1, |_| 7u64)?;
    if rig.is_origin() {
        let (data, flag) = (rig.region(env, LEN, |_| 1)?, far.at(LEN as u64));
        assert_eq!(cause(rig.put_flag(&data, far.at(2), flag, 1)), OutOfRange);
        assert_eq!(cause(rig.put_flag(&data, far, flag.at(1), 1)), OutOfRange);
        assert_eq!(
            cause(rig.put_flag(&data, far, far.cast::<u8>().at(2).cast(), 1u32)),
            Misaligned
        );
        assert_eq!(cause(rig.put_flag(&data, far, Remote::new(rig.owner(), FORGED), 1)), StaleKey);
        assert_eq!(
            cause(rig.put_flag(&data, far, Remote::new(Rank(5), FORGED), 1)),
            DifferentNodes
        );
    }
    rig.expect(&region, |_| 7)?;
    rig.finish()
}

pub(crate) fn a_flush_reports_what_no_handle_has_heard(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    if rig.is_origin() {
        // Only the owner can know that it has not exposed its address space.
        let (closed, refused) = (Remote::absolute(rig.owner(), 8), Err(StaleKey.at(rig.owner())));
        rig.start_accumulate(&[1u64], closed, Op::Sum, Notify::NONE)?;
        assert_eq!(rig.flush(rig.owner()), refused);
        rig.start_get(&rig.region(env, 4, |_| 0)?, closed, Notify::NONE)?;
        assert_eq!(rig.flush_local(rig.owner()), refused);
        rig.flush_all()?;
    }
    rig.finish()
}
