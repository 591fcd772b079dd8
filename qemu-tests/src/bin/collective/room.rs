//! Collectives when records or scratch memory are scarce. No group may wait for another's.

use kernel_rma::global::Segment;
use kernel_rma::hal::Device;
use kernel_rma::reduce::Op;
use kernel_rma::*;
use qemu_tests::Outcome;

use crate::checks::Checker;
use crate::rig::*;

/// With the usual capacity, and rings so short that most collectives also stall.
pub(crate) fn every_group_can_run_a_collective_at_once_in_any_order(
    env: &mut impl Environment,
) -> Outcome {
    const LEN: usize = 40;
    let all = open_with(env, Options::new().ring_slots(2), Capacity::new())?;
    let (me, handle) = (all.rank().0, all.world().handle()?);
    let groups = env.arena().slice(63, |_| all.duplicate().unwrap())?;
    let data = region(all, env.arena(), groups.len() * LEN, |i| value(me, i))?;
    // Every third one is long.
    let len = |number: usize| if number.is_multiple_of(3) { LEN } else { 1 };
    for step in 0..groups.len() {
        let number = if me % 2 == 0 { step } else { groups.len() - 1 - step };
        let span = data.slice(number * LEN..number * LEN + len(number))?;
        groups[number].start_allreduce(span, Op::Sum, handle)?;
    }
    all.world().wait(handle)?;
    assert_region(&data, |i| match i % LEN < len(i / LEN) {
        true => folded(all.size(), i, u64::wrapping_add),
        false => value(me, i),
    });

    // A scan needs buffers as well: two for 256 B of data, which is the most that a collective needs,
    // or for segments of data that is longer than the longest buffer.
    let data = region(all, env.arena(), groups.len() * 300, |_| 0)?;
    for lens in [[32, 32], [300, 300], [32, 300]] {
        (0..data.len()).try_for_each(|i| data.store(i, value(me, i)))?;
        for step in 0..groups.len() {
            let number = if me % 2 == 0 { step } else { groups.len() - 1 - step };
            let span = data.slice(number * 300..)?.slice(..lens[number % 2])?;
            groups[number].start_scan(span, Op::Sum, handle)?;
        }
        all.world().wait(handle)?;
        assert_region(&data, |i| match i % 300 < lens[i / 300 % 2] {
            true => folded(me + 1, i, u64::wrapping_add),
            false => value(me, i),
        });
    }
    finish(all)
}

/// Rank 0 takes every record that one group can have, before rank 1 starts anything there.
pub(crate) fn a_full_queue_on_one_group_holds_up_no_other(env: &mut impl Environment) -> Outcome {
    let all = open_with(env, Options::new(), Capacity::new().groups(3).collectives(500))?;
    let (busy, other, handle) = (all.duplicate()?, all.duplicate()?, all.world().handle()?);
    let fill_up = || (0..500).try_for_each(|_| busy.start_barrier(handle));
    if all.rank() == Rank(0) {
        fill_up()?;
    }
    let (aside, mut sum) = (all.world().handle()?, [all.rank().0 + 1]);
    all.start_barrier(aside)?;
    other.allreduce(&mut sum, Op::Sum)?;
    assert_eq!(sum, [3]);
    if all.rank() == Rank(1) {
        fill_up()?;
    }
    all.world().wait_all(&[handle, aside])?;
    finish(all)
}

/// Has rank 1 run `during` while a scan of its own holds most of its scratch memory.
fn while_a_scan_waits<D: Device>(
    all: Group<D>,
    arena: &mut Arena,
    during: impl FnOnce(&mut Arena) -> Result,
) -> Outcome {
    let (group, _idle, handle) = (all.duplicate()?, all.duplicate()?, all.world().handle()?);
    let data = region(all, arena, 1000, |i| value(all.rank().0, i))?;
    let start = || group.start_exclusive_scan(data.span(), composition(), handle);
    if all.rank() == Rank(1) {
        start()?;
    }
    during(arena)?;
    if all.rank() != Rank(1) {
        start()?;
    }
    all.world().wait(handle)?;
    assert_region(&data, |i| folded(all.rank().0.max(1), i, compose));
    finish(all)
}

pub(crate) fn a_member_that_is_short_of_scratch_memory_gets_the_same_results(
    env: &mut impl Environment,
) -> Outcome {
    let all = open_with(env, Options::new(), Capacity::new().groups(3).group_scratch(64))?;
    while_a_scan_waits(all, env.arena(), |arena| {
        Checker::new(arena, all.size(), 100)?.all(all, &[1, 100])
    })
}

pub(crate) fn a_collective_with_no_scratch_memory_fails_on_all_members(
    env: &mut impl Environment,
) -> Outcome {
    let all = open_with(env, Options::new(), Capacity::new().groups(3).group_scratch(64))?;
    while_a_scan_waits(all, env.arena(), |_| {
        let mut long_elements = [[u64::from(all.rank().0); 200]];
        let error = all.allreduce(&mut long_elements, |_, last| last).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfScratch);
        match all.rank() {
            Rank(1) => assert!(error.asked().is_some_and(|bytes| bytes > 2 * 2048 + 1600)),
            _ => assert_eq!(error.peer(), Some(Rank(1))),
        }
        assert_eq!(long_elements, [[u64::from(all.rank().0); 200]]);
        Ok(())
    })
}

pub(crate) fn a_start_that_waits_in_vain_for_a_record_names_the_setting(
    env: &mut impl Environment,
) -> Outcome {
    let all = open_with(env, Options::new(), Capacity::new().groups(1).collectives(2))?;
    let (world, handle) = (all.world(), all.world().handle()?);
    let start_two = || (0..2).try_for_each(|_| all.start_barrier(handle));
    if all.rank() == Rank(0) {
        start_two()?;
        let error = all.start_barrier(handle).unwrap_err();
        assert_eq!((error.kind(), error.asked()), (ErrorKind::OutOfCollectives, Some(3)));
        assert_eq!(error.kind().setting(), Some("`Capacity::collectives`"));
    }
    world.context().barrier()?;
    if all.rank() == Rank(1) {
        start_two()?;
    }
    world.wait(handle)?;
    finish(all)
}

/// Making a segment takes maxima over all nodes, and freeing it starts a barrier.
pub(crate) fn a_world_without_collectives_still_meets_and_agrees(
    env: &mut impl Environment,
) -> Outcome {
    let world = World::builder().one_sided().open(env)?;
    let (all, me) = (world.group(), world.rank().0);
    for round in 0..4 {
        let len = if round % 2 == 0 { 2 } else { 2 + me as usize };
        let mut segment = Segment::<_, u32>::allocate(all, env.arena(), len)?;
        assert_eq!(segment.common_len(), (round % 2 == 0).then_some(2));
        if me == round {
            pause(all, core::time::Duration::from_millis(2));
        }
        world.put(&[me + round][..], segment.at(Rank((me + 1) % all.size()), 1)?)?;
        world.flush_all()?;
        all.barrier()?;
        assert_eq!(segment.local().load(1)?, (me + all.size() - 1) % all.size() + round);
        segment.free()?;
    }
    Ok(world.close()?)
}

pub(crate) fn the_layer_takes_the_memory_that_its_page_states(
    env: &mut impl Environment,
) -> Outcome {
    let node = Node::open(env, Options::new().contexts(3))?;
    let least = Capacity::new().groups(1).collectives(1).collective_buffer(256);
    let layer = || World::builder().collectives();
    let builders =
        [World::builder(), layer().capacity(least.listed_members(0).early_arrivals(0)), layer()];
    let mut taken = [0; 3];
    for (number, builder) in (0..).zip(builders) {
        let context = node.context(number, Sizes::new(), env.arena())?;
        let before = env.arena().remaining();
        builder.attach(context, env.arena())?;
        taken[usize::from(number)] = before - env.arena().remaining();
    }
    let [least, usual] = [taken[1] - taken[0], taken[2] - taken[0]];
    assert!(least <= 2560 && usual <= 90 << 10, "{least} B at least, and {usual} B by default");
    Ok(())
}
