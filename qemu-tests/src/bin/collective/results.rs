//! What the collectives compute.

use core::time::Duration;

use kernel_rma::group::Entry;
use kernel_rma::hal::Device;
use kernel_rma::reduce::{Element, Op, Reduction};
use kernel_rma::*;
use qemu_tests::Outcome;

use crate::checks::Checker;
use crate::rig::*;

pub(crate) fn every_collective_matches_a_plain_loop(env: &mut impl Environment) -> Outcome {
    let all = open(env)?;
    // Around the longest short data, a packet, and a scratch buffer.
    Checker::new(env.arena(), all.size(), 1100)?.all(all, &[0, 1, 3, 32, 33, 65, 1100])?;
    finish(all)
}

pub(crate) fn sums_and_broadcasts_hold_from_1_to_262144_elements(
    env: &mut impl Environment,
) -> Outcome {
    fn sweep<T: Element + PartialEq + core::fmt::Debug, D: Device>(
        all: Group<D>,
        arena: &mut Arena,
        from: fn(u32) -> T,
    ) -> Result {
        let (me, size, buffer) = (all.rank().0, all.size(), arena.slice(1 << 18, |_| from(0))?);
        for power in (0..=18).step_by(3) {
            let (data, root) = (&mut buffer[..1 << power], Rank(power % size));
            all.broadcast(root, fill(data, |i| from(i as u32 + me)))?;
            assert_each(data, |i| from(i as u32 + root.0));
            all.allreduce(fill(data, |i| from(i as u32 + me)), Op::Sum)?;
            assert_each(data, |i| from(i as u32 * size + size * (size - 1) / 2));
        }
        Ok(())
    }

    let all = open(env)?;
    sweep(all, env.arena(), u32::cast_signed)?;
    sweep(all, env.arena(), i64::from)?;
    sweep(all, env.arena(), f64::from)?;
    finish(all)
}

pub(crate) fn collectives_work_on_reversed_strided_and_listed_groups(
    env: &mut impl Environment,
) -> Outcome {
    let all = open(env)?;
    let (size, row) = (all.size(), all.world().node().topology().lengths()[1]);
    let mut checker = Checker::new(env.arena(), size, 200)?;
    let mut storage = [const { Entry::new() }; 6];
    for members in [
        Members::strided(Rank(size - 1), -1, size)?,
        Members::strided(Rank(1), row.cast_signed(), size / row)?,
        Members::strided(Rank(1), 1, row)?,
        Members::strided(Rank(7), -3, 3)?,
        Members::listed([6, 0, 7, 2, 3, 5].map(Rank), &mut storage)?,
    ] {
        if let Some(group) = all.subset(members)? {
            checker.all(group, &[2, 0, 200])?;
            group.free()?;
        }
    }
    finish(all)
}

pub(crate) fn two_slots_and_no_room_for_early_packets_lose_nothing(
    env: &mut impl Environment,
) -> Outcome {
    let capacity =
        Capacity::new().early_arrivals(0).groups(1).collectives(1).collective_buffer(256);
    let all = open_with(env, Options::new().ring_slots(2), capacity)?;
    Checker::new(env.arena(), all.size(), 300)?.all(all, &[1, 300])?;
    finish(all)
}

pub(crate) fn elements_may_be_odd_in_size_or_longer_than_a_packet(
    env: &mut impl Environment,
) -> Outcome {
    fn check<const N: usize, D: Device>(all: Group<D>, arena: &mut Arena, len: usize) -> Result {
        let each = |a: [u64; N], b: [u64; N]| core::array::from_fn(|i| compose(a[i], b[i]));
        let (op, me, size) = (Reduction::from_fn(each, false), all.rank().0, all.size());
        let data = arena.slice(len, |_| [0; N])?;
        for (form, ranks) in [size, me + 1, if me == 1 { size } else { 0 }].into_iter().enumerate()
        {
            fill(data.as_flattened_mut(), |i| value(me, i));
            match form {
                0 => all.allreduce(data, op)?,
                1 => all.scan(data, op)?,
                _ => all.reduce(Rank(1), data, op)?,
            }
            let expected = |i| if ranks > 0 { folded(ranks, i, compose) } else { value(me, i) };
            assert_each(data.as_flattened(), expected);
        }
        Ok(())
    }

    let all = open_with(env, Options::new(), Capacity::new().collective_buffer(10_000))?;
    check::<3, _>(all, env.arena(), 1000)?;
    check::<100, _>(all, env.arena(), 30)?;
    check::<1100, _>(all, env.arena(), 3)?;
    finish(all)
}

pub(crate) fn a_floating_point_sum_has_the_same_bits_whoever_is_late(
    env: &mut impl Environment,
) -> Outcome {
    let all = open(env)?;
    let term =
        |rank, i| value(rank, i).cast_signed() as f64 / f64::from(1 << (value(rank, i) >> 60));
    for len in [32, 1500] {
        let (sum, first) = (env.arena().slice(len, |_| 0.0)?, env.arena().slice(len, |_| 0.0)?);
        all.allreduce(fill(first, |i| term(all.rank().0, i)), Op::Sum)?;
        all.broadcast(Rank(0), first)?;
        let backwards = |i| (0..all.size()).rev().map(|rank| term(rank, i)).sum::<f64>();
        assert!((0..len).all(|i| (first[i] - backwards(i)).abs() < 1e5));
        assert!((0..len).any(|i| first[i] != backwards(i)), "the order of the terms must matter");
        for late in (0..all.size()).map(Rank) {
            if all.rank() == late {
                pause(all, Duration::from_millis(2));
            }
            all.allreduce(fill(sum, |i| term(all.rank().0, i)), Op::Sum)?;
            assert!(sum.iter().zip(&*first).all(|(a, b)| a.to_bits() == b.to_bits()));
        }
    }
    finish(all)
}

pub(crate) fn no_member_leaves_a_barrier_before_the_last_has_entered(
    env: &mut impl Environment,
) -> Outcome {
    let all = open(env)?;
    let (world, handle) = (all.world(), all.world().handle()?);
    for late in (0..all.size()).map(Rank) {
        if all.rank() != late {
            all.start_barrier(handle)?;
        }
        for _ in 0..5 {
            world.context().barrier()?;
        }
        assert_eq!(world.test(handle)?, all.rank() == late);
        world.context().barrier()?;
        if all.rank() == late {
            all.start_barrier(handle)?;
        }
        world.wait(handle)?;
    }
    finish(all)
}

pub(crate) fn a_closure_reduces_in_rank_order_and_may_borrow(
    env: &mut impl Environment,
) -> Outcome {
    let all = open(env)?;
    let (me, size, handle) = (all.rank().0, all.size(), all.world().handle()?);
    let modulus = core::hint::black_box(1009);
    for len in [1, 300] {
        let data = env.arena().slice(len, |i| value(me, i))?;
        all.allreduce(data, compose)?;
        assert_each(data, |i| folded(size, i, compose));
        all.scan(fill(data, |i| value(me, i) % modulus), |a, b| (a + b) % modulus)?;
        assert_each(data, |i| (0..=me).map(|r| value(r, i) % modulus).sum::<u64>() % modulus);
        let started = region(all, env.arena(), len, |i| value(me, i))?;
        all.start_allreduce(started.span(), |_, last| last, handle)?;
        all.world().wait(handle)?;
        assert_region(&started, |i| value(size - 1, i));
    }
    finish(all)
}
