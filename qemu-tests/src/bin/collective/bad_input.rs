//! Calls that are wrong, on one member or on all.

use kernel_rma::collective::Call;
use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::*;
use qemu_tests::Outcome;

use crate::checks::Checker;
use crate::rig::*;

pub(crate) fn different_sizes_fail_on_every_member_and_change_nothing(
    env: &mut impl Environment,
) -> Outcome {
    let all = open(env)?;
    let (size, root) = (all.size() as usize, Rank(1));
    let (a, b) =
        (env.arena().slice(size * 300, |_| 1)?, env.arena().slice(size * 300, |_| UNTOUCHED)?);
    for (odd, (usual, other)) in
        (0..all.size()).cycle().zip([(1, 2), (2, 0), (4, 300), (300, 4), (299, 300)])
    {
        let len = if all.rank() == Rank(odd) { other } else { usual };
        let blocks: heapless::Vec<_, 8> = (0..size).map(|r| r * len..(r + 1) * len).collect();
        for outcome in [
            all.broadcast(root, &mut b[..len]),
            all.reduce(root, &mut b[..len], Op::Sum),
            all.allreduce(&mut b[..len], Op::Sum),
            all.scan(&mut b[..len], Op::Sum),
            all.gather(root, &a[..len], &mut b[..size * len]),
            all.scatter(root, &a[..size * len], &mut b[..len]),
            all.allgather(&a[..len], &mut b[..size * len]),
            all.allgatherv(&a[..len], b, &blocks),
            all.alltoall(&a[..size * len], &mut b[..size * len]),
            all.alltoall_in_place(&mut b[..size * len]),
            all.reduce_scatter(&a[..size * len], &mut b[..len], Op::Sum),
            all.reduce_scatterv(a, &blocks, &mut b[..len], Op::Sum),
        ] {
            assert_kind(outcome, ErrorKind::SizeMismatch);
        }
        assert_each(b, |_| UNTOUCHED);
    }
    Checker::new(env.arena(), all.size(), 50)?.all(all, &[50])?;
    finish(all)
}

pub(crate) fn different_calls_fail_on_every_member(env: &mut impl Environment) -> Outcome {
    let all = open(env)?;
    for odd in (0..all.size()).map(|rank| all.rank() == Rank(rank)) {
        let mut data = [UNTOUCHED];
        for outcome in [
            if odd { all.barrier() } else { all.allreduce(&mut data, Op::Sum) },
            all.broadcast(Rank(odd.into()), &mut data),
            all.allreduce(&mut data, if odd { Op::Min } else { Op::Sum }),
            if odd {
                all.allreduce(&mut [1.0], Op::Sum)
            } else {
                all.allreduce(&mut data, Op::Sum)
            },
        ] {
            assert_kind(outcome, ErrorKind::CallsDiffer);
        }
        assert_eq!(data, [UNTOUCHED]);
    }
    finish(all)
}

pub(crate) fn a_block_that_two_members_disagree_on_fails_those_two(
    env: &mut impl Environment,
) -> Outcome {
    let all = open(env)?;
    let (me, blocks) = (all.rank().0, [0..2, 2..4, 4..6, 6..8]);
    let expected = match me {
        0 => Err(ErrorKind::SizeMismatch.at(Rank(2))),
        2 => Err(ErrorKind::SizeMismatch.at(Rank(0))),
        _ => Ok(()),
    };
    let (input, mut output) = ([u64::from(me); 8], [UNTOUCHED; 8]);
    let landed = |i| if me == 0 && i / 2 == 2 { UNTOUCHED } else { i as u64 / 2 };
    let own = &input[..if me == 2 { 3 } else { 2 }];
    assert_eq!(all.gatherv(Rank(0), own, &mut output, &blocks), expected);
    assert_each(&output, |i| if me == 0 { landed(i) } else { UNTOUCHED });

    let sent = [0..own.len(), 2..4, 4..6, 6..8];
    assert_eq!(all.alltoallv(&input, &sent, fill(&mut output, |_| UNTOUCHED), &blocks), expected);
    assert_each(&output, landed);
    finish(all)
}

pub(crate) fn bad_arguments_are_refused_and_the_group_stays_usable(
    env: &mut impl Environment,
) -> Outcome {
    let all = open(env)?;
    let (world, handle) = (all.world(), all.world().handle()?);
    let mut data = region(all, env.arena(), 8, |_| UNTOUCHED)?;
    let (span, sum) = (data.span(), Reduction::of::<u64>(Op::Sum)?);

    // Only the root can know of these, and all hear of them.
    let (root, buffer) = (Rank(1), &mut [UNTOUCHED; 6]);
    assert_eq!(all.gather(root, &[1, 2], &mut buffer[..5]), Err(ErrorKind::SizeMismatch.at(root)));
    assert_eq!(
        all.gatherv(root, &[1], buffer, &[0..1, 1..2]),
        Err(ErrorKind::SizeMismatch.at(root))
    );
    assert_eq!(
        all.gatherv(root, &[1], buffer, &[0..1, 1..2, 6..7]),
        Err(ErrorKind::OutOfRange.at(root))
    );
    assert_kind(all.allreduce(&mut [0u8; 12], sum), ErrorKind::Misaligned);
    let [input, output] = [span.slice(..4)?, span.slice(2..6)?].map(Span::as_bytes);
    assert_kind(all.run(&Call::Allreduce(sum), Some(input), output), ErrorKind::BadArgument);
    assert_each(buffer, |_| UNTOUCHED);
    assert_region(&data, |_| UNTOUCHED);

    // These take no part in any collective, so one member can make them alone.
    if all.rank() == root {
        assert_eq!(all.broadcast(Rank(3), buffer), Err(ErrorKind::NoSuchNode.at(Rank(3))));
        assert_kind(all.allreduce(&mut [1.0], Op::BitOr), ErrorKind::UndefinedOperation);
        let huge = Reduction::from_fn(|first: [u8; 8193], _| first, false);
        assert_kind(all.allreduce(buffer, huge), ErrorKind::TooLong);
        assert_kind(all.free(), ErrorKind::BadArgument);
        assert_kind(all.node(Rank(3)), ErrorKind::NoSuchNode);
        world.context().deregister(&mut data)?;
        assert_kind(all.start_allreduce(span, sum, handle), ErrorKind::StaleKey);
        world.release(handle)?;
        assert_kind(all.start_barrier(handle), ErrorKind::StaleHandle);
    }
    Checker::new(env.arena(), all.size(), 50)?.all(all, &[50])?;
    finish(all)?;
    assert_kind(all.barrier(), ErrorKind::ShutDown);
    Ok(())
}

pub(crate) fn the_error_of_a_released_handle_reaches_a_flush(
    env: &mut impl Environment,
) -> Outcome {
    let all = open(env)?;
    let (world, aside) = (all.world(), all.duplicate()?);
    let data = region(all, env.arena(), 1, |_| 1)?;
    if all.rank() == Rank(0) {
        let handle = world.handle()?;
        all.start_allreduce(data.span(), Op::Sum, handle)?;
        world.release(handle)?;
        aside.barrier()?;
        all.barrier()?;
        assert_kind(world.flush_all(), ErrorKind::SizeMismatch);
    } else {
        aside.barrier()?;
        assert_kind(all.allreduce(&mut [1u64; 2], Op::Sum), ErrorKind::SizeMismatch);
        all.barrier()?;
    }
    finish(all)
}

/// The collective has the caller's slice, and can give it back only through its own context.
pub(crate) fn a_context_that_is_swapped_under_a_collective_aborts(
    env: &mut impl Environment,
) -> Outcome {
    struct Swapper<D: hal::Device>(&'static World<D>, spin::mutex::SpinMutex<Option<Context<D>>>);

    impl<D: hal::Device> Companion for Swapper<D> {
        fn advance(&self, _: bool) -> bool {
            if let Some(mut other) = self.1.lock().take() {
                self.0.context().lock(|context| core::mem::swap(context, &mut other));
            }
            false
        }
    }

    let all = open_with(env, Options::new().contexts(2), Capacity::new())?;
    let world = all.world();
    if all.rank() == Rank(0) {
        let other = world.node().context(1, Sizes::new(), env.arena())?;
        world.context().accompany(env.arena().place(Swapper(world, Some(other).into()))?);
        all.broadcast(Rank(1), &mut [0u64; 100])?;
    }
    Ok(world.context().barrier()?)
}
