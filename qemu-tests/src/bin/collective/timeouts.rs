//! Members that come too late.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use kernel_rma::hal::Device;
use kernel_rma::reduce::Op;
use kernel_rma::*;
use qemu_tests::Outcome;

use crate::checks::Checker;
use crate::rig::*;

fn impatiently<D: Device, R>(group: Group<D>, call: impl FnOnce() -> R) -> R {
    set_timeout(group, Duration::from_millis(3));
    let outcome = call();
    set_timeout(group, PATIENCE);
    outcome
}

pub(crate) fn a_time_out_names_the_peer_and_the_barrier_still_counts(
    env: &mut impl Environment,
) -> Outcome {
    let all = open_with(env, Options::new(), Capacity::new().groups(1).collectives(3))?;
    let (world, handle) = (all.world(), all.world().handle()?);
    if all.rank() == Rank(0) {
        let late = Err(ErrorKind::TimedOut.at(Rank(1)));
        assert_eq!(impatiently(all, || all.barrier()), late);
        assert_eq!(impatiently(all, || all.barrier()), late);
        all.start_barrier(handle)?;
        assert_eq!(impatiently(all, || world.wait(handle)), late);
        // The table is full, so this one is never made.
        assert_eq!(impatiently(all, || all.start_barrier(handle)), late);
    }
    world.context().barrier()?;
    if all.rank() == Rank(1) {
        (0..3).try_for_each(|_| all.barrier())?;
    }
    world.wait(handle)?;
    finish(all)
}

/// Rank 0 gives up each kind of collective before the others have entered it.
pub(crate) fn a_time_out_gives_borrowed_memory_back(env: &mut impl Environment) -> Outcome {
    const LEN: usize = 200;
    let all = open(env)?;
    let (size, mut own) = (all.size() as usize, [0; LEN]);
    let data = env.arena().slice(size * LEN, |_| 0)?;
    for kind in 0..9 {
        let mut blocks: heapless::Vec<_, 8> = (0..size).map(|r| r * LEN..(r + 1) * LEN).collect();
        let mut call = || match kind {
            0 => all.allreduce(data, Op::Sum),
            1 => all.allreduce(data, composition()),
            2 => all.broadcast(Rank(0), data),
            3 => all.scan(data, Op::Sum),
            4 => all.allgatherv(&own, data, &blocks),
            5 => all.scatterv(Rank(0), data, &blocks, &mut own),
            6 => all.alltoall_in_place(data),
            7 => all.reduce_scatterv(data, &blocks, &mut own, Op::Sum),
            _ => all.exclusive_scan(data, Op::Sum),
        };
        if all.rank() == Rank(0) {
            let error = impatiently(all, call).unwrap_err();
            assert_eq!(error, ErrorKind::TimedOut.at(Rank(1)));
            blocks.fill(usize::MAX / 16..usize::MAX / 8);
            data.fill(UNTOUCHED);
            own.fill(UNTOUCHED);
            all.world().context().barrier()?;
            all.barrier()?;
            assert!(data.iter().chain(&own).all(|&element| element == UNTOUCHED), "kind {kind}");
        } else {
            all.world().context().barrier()?;
            assert_eq!(call(), Err(ErrorKind::Abandoned.at(Rank(0))), "kind {kind}");
            all.barrier()?;
        }
    }
    Checker::new(env.arena(), all.size(), 50)?.all(all, &[50])?;
    finish(all)
}

/// Rank 1 stops advancing when a part of a long exchange has gone each way.
pub(crate) fn a_time_out_in_mid_stream_writes_nothing_afterwards(
    env: &mut impl Environment,
) -> Outcome {
    const LEN: usize = 1 << 18;
    let all = open_with(env, Options::new().ring_slots(2), Capacity::new())?;
    let (world, handle) = (all.world(), all.world().handle()?);
    if all.rank() == Rank(0) {
        let data = env.arena().slice(2 * LEN, |i| value(0, i))?;
        all.barrier()?;
        set_timeout(all, Duration::from_millis(500));
        assert_eq!(all.allgather_in_place(data), Err(ErrorKind::TimedOut.at(Rank(1))));
        set_timeout(all, PATIENCE);
        data.fill(UNTOUCHED);
        all.barrier()?;
        assert_each(data, |_| UNTOUCHED);
    } else {
        let (own, data) =
            (region(all, env.arena(), LEN, |_| 1)?, region(all, env.arena(), 2 * LEN, |_| 0)?);
        all.barrier()?;
        all.start_allgather(own.span(), data.span(), handle)?;
        world.context().wait_until(|_| data.load(0) != Ok(0))?;
        pause(all, Duration::from_millis(1500));
        assert_eq!(world.wait(handle), Err(ErrorKind::Abandoned.at(Rank(0))));
        assert!((0..LEN).all(|i| [Ok(0), Ok(value(0, i))].contains(&data.load(i))));
        all.barrier()?;
    }
    finish(all)
}

/// Rank 1's value arrives when rank 0's call has returned, and its closure may be gone.
pub(crate) fn a_time_out_gives_a_closure_back(env: &mut impl Environment) -> Outcome {
    let all = open(env)?;
    let returned = AtomicBool::new(false);
    let add = |a: u64, b: u64| {
        assert!(!returned.load(Relaxed), "the closure ran after its call");
        a + b
    };
    if all.rank() == Rank(0) {
        assert_kind(impatiently(all, || all.allreduce(&mut [1], add)), ErrorKind::TimedOut);
        returned.store(true, Relaxed);
    }
    all.world().context().barrier()?;
    if all.rank() == Rank(1) {
        // Rank 0 has sent its value already.
        let mut sum = [2];
        all.allreduce(&mut sum, add)?;
        assert_eq!(sum, [3]);
    }
    finish(all)
}
