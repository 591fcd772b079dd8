//! Several collectives at once.

use core::time::Duration;

use kernel_rma::group::Entry;
use kernel_rma::hal::Device;
use kernel_rma::reduce::Op;
use kernel_rma::*;
use qemu_tests::Outcome;

use crate::rig::*;

/// Each call reads what the one before has written, and there are more than the table holds.
pub(crate) fn started_collectives_run_in_the_order_of_their_calls(
    env: &mut impl Environment,
) -> Outcome {
    const LEN: usize = 100;
    let all = open_with(env, Options::new(), Capacity::new().groups(1).collectives(4))?;
    let (me, size, handle) = (all.rank().0, all.size(), all.world().handle()?);
    let (last, total) = (Rank(size - 1), LEN * size as usize);
    let blocks = &*env.arena().slice(size as usize, |r| total - (r + 1) * LEN..total - r * LEN)?;
    let regions = [LEN, total, total].map(|len| region(all, env.arena(), len, |i| value(me, i)));
    let [own, a, b] = regions.each_ref().map(|region| region.as_ref().unwrap().span());
    if me == 1 {
        pause(all, Duration::from_millis(5));
    }

    all.start_scan(own, composition(), handle)?;
    all.start_broadcast(last, own, handle)?;
    all.start_exclusive_scan(own, Op::Sum, handle)?;
    // From here on, rank r has max(r, 1) times the composition of all.
    all.start_gather(last, own, a, handle)?;
    all.start_scatterv(last, a, blocks, own, handle)?;
    all.start_gatherv(Rank(0), own, b, blocks, handle)?;
    all.start_scatter(Rank(0), b, own, handle)?;
    all.start_barrier(handle)?;
    all.start_allgather(own, a, handle)?;
    all.start_alltoall(a, b, handle)?;
    all.start_alltoallv(b, blocks, a, blocks, handle)?;
    all.start_reduce_scatterv(a, blocks, own, Op::Max, handle)?;
    all.start_allgatherv(own, b, blocks, handle)?;
    all.start_allreduce(b, Op::Sum, handle)?;
    all.start_reduce_scatter(b, own, Op::Min, handle)?;
    all.start_reduce(last, own, Op::Sum, handle)?;
    all.world().wait(handle)?;

    let weight = |rank: u32| u64::from((size - 1 - rank).max(1) * size);
    let weight = if all.rank() == last { (0..size).map(weight).sum() } else { weight(me) };
    assert_region(regions[0].as_ref().unwrap(), |i| folded(size, i, compose).wrapping_mul(weight));
    finish(all)
}

pub(crate) fn overlapping_groups_work_at_once_in_any_order(env: &mut impl Environment) -> Outcome {
    let all = open_with(env, Options::new().ring_slots(2), Capacity::new().early_arrivals(1))?;
    let (me, handle) = (all.rank().0, all.world().handle()?);
    let [rows, columns] = [me / 2, me % 2].map(|colour| all.split(Some(colour), 0));
    let mut jobs = heapless::Vec::<_, 4>::new();
    for group in [all, all.duplicate()?, rows?.unwrap(), columns?.unwrap()] {
        let salt = 1000 * jobs.len();
        let data = region(all, env.arena(), 700, |i| value(group.rank().0, salt + i))?;
        assert!(jobs.push((group, data, salt)).is_ok());
    }
    jobs.rotate_left(me as usize % 4);
    for (group, data, _) in &jobs {
        group.start_allreduce(data.slice(..5)?, Op::Sum, handle)?;
        group.start_allreduce(data.slice(5..)?, Op::Sum, handle)?;
    }
    all.world().wait(handle)?;
    for (group, data, salt) in &jobs {
        assert_region(data, |i| folded(group.size(), salt + i, u64::wrapping_add));
    }
    finish(all)
}

pub(crate) fn two_cores_make_groups_and_reduce_at_once(env: &mut impl Environment) -> Outcome {
    fn work<D: Device>(parent: Group<D>, salt: usize) -> Result {
        for round in 0..30 {
            let (group, mut data) = (parent.duplicate()?, [0; 100]);
            let data = fill(&mut data[..1 + round * 3], |i| value(group.rank().0, salt + i));
            group.allreduce(data, composition())?;
            assert_each(data, |i| folded(group.size(), salt + i, compose));
            group.free()?;
        }
        Ok(())
    }

    let all = open(env)?;
    let second = all.duplicate()?;
    let task = env.arena().place(move || work(second, 500).unwrap())?;
    env.spawn(task)?;
    work(all, 0)?;
    env.join();
    finish(all)
}

pub(crate) fn a_freed_group_finishes_what_it_has_started(env: &mut impl Environment) -> Outcome {
    let all = open(env)?;
    let (handle, mut storage) = (all.world().handle()?, [const { Entry::new() }; 4]);
    let group = all.subset(Members::listed([2, 0, 3, 1].map(Rank), &mut storage)?)?.unwrap();
    let data = region(all, env.arena(), 500, |i| value(group.rank().0, i))?;
    let start = || group.start_allreduce(data.span(), composition(), handle).and(group.free());
    if all.rank() != Rank(0) {
        start()?;
    }
    // This list must not take the place of the one that the allreduce still needs.
    let other = all.subset(Members::listed([1, 0, 2, 3].map(Rank), &mut storage)?)?.unwrap();
    if all.rank() == Rank(0) {
        start()?;
    }
    all.world().wait(handle)?;
    assert_region(&data, |i| folded(4, i, compose));
    other.free()?;
    finish(all)
}

/// A blocking call runs its first rounds itself until something else arrives, and a started one never does.
pub(crate) fn blocking_and_started_calls_meet_amid_other_traffic(
    env: &mut impl Environment,
) -> Outcome {
    let all = open_with(env, Options::new(), Capacity::new().early_arrivals(1))?;
    let (world, me) = (all.world(), all.rank().0);
    let (data, handle) = (region(all, env.arena(), 3, |_| 0)?, world.handle()?);
    let (next, previous) = (Rank((me + 1) % all.size()), Rank((me + all.size() - 1) % all.size()));
    for round in 0..300 {
        let (mut own, noisy) = ([0, 1, 2].map(|i| value(me, round + i)), round % 3 == 0);
        if noisy {
            all.send(next, 0, &[round as u64])?;
        }
        if value(me, round) & 6 == 0 {
            data.write(0, &own)?;
            all.start_allreduce(data.span(), composition(), handle)?;
            all.start_barrier(handle)?;
            world.wait(handle)?;
            data.read(0, &mut own)?;
        } else {
            all.allreduce(&mut own, composition())?;
            all.barrier()?;
        }
        assert_each(&own, |i| folded(all.size(), round + i, compose));
        if noisy {
            let mut heard = [u64::MAX];
            all.receive(Some(previous), Some(0), &mut heard)?;
            assert_eq!(heard, [round as u64]);
        }
    }
    finish(all)
}
