//! Collective segments.

use core::ptr::NonNull;

use kernel_rma::global::{Counters, MutexCell, Mutexes, Segment};
use kernel_rma::hal::Device;
use kernel_rma::reduce::Op;
use kernel_rma::window::Window;
use kernel_rma::{
    Arena, Environment, ErrorKind, Members, Notify, Progress, Rank, Region, Rights, World,
};
use qemu_tests::Outcome;

use crate::support::{REGIONS, cramped, failure, finish, impatiently};

/// Takes every free entry of the region table.
fn fill_table(world: &World<impl Device>) -> heapless::Vec<Region<u8>, { REGIONS as usize }> {
    core::iter::from_fn(|| world.node().register(&mut [], Rights::READ).ok()).collect()
}

pub(crate) fn members_have_unequal_sizes_addresses_and_tables(
    env: &mut impl Environment,
) -> Outcome {
    let world = cramped(env)?;
    let (group, me) = (world.group(), world.rank().0 as usize);
    let len = |rank: usize| (rank + 1) % 3 * 300;
    env.arena().slice(me * 1000 + 1, |_| 0u8)?;
    // Of the first slots of the table, each node has taken others than its neighbours.
    let mut own = fill_table(world);
    for region in own.iter_mut().filter(|region| {
        let slot = usize::from(region.key().slot());
        slot >= 8 || slot % 2 == me % 2
    }) {
        world.context().deregister(region)?;
    }
    let segment = Segment::<_, u64>::allocate(group, env.arena(), len(me))?;
    assert_eq!(segment.common_len(), (group.size() == 1).then_some(300));
    assert_eq!(segment.local().len(), len(me));
    let next = (me + 1) % group.size() as usize;
    let data = env.arena().slice(len(next), |i| (next * 1000 + i) as u64)?;
    world.put(&*data, segment.at(Rank(next as u32), 0)?)?;
    let past = world.put(&[7], segment.at(Rank(next as u32), len(next))?);
    assert_eq!(failure(past), Some((ErrorKind::OutOfRange, Some(next as u32))));
    assert!(segment.at(Rank(group.size()), 0).is_err());
    group.barrier()?;
    assert!((0..len(me)).all(|i| segment.local().load(i) == Ok((me * 1000 + i) as u64)));
    Ok(finish(world)?)
}

pub(crate) fn a_failure_on_one_member_fails_on_all_and_loses_nothing(
    env: &mut impl Environment,
) -> Outcome {
    let world = cramped(env)?;
    // The first buffer costs the arena a few bytes for good.
    drop(env.arena().buffer::<u8>(1)?);
    let (group, me, room) = (world.group(), world.rank().0, env.arena().remaining());
    for (len, cause) in [(room, ErrorKind::OutOfMemory), (usize::MAX, ErrorKind::Overflow)] {
        let made = Segment::<_, u16>::allocate(group, env.arena(), if me == 1 { len } else { 9 });
        // The member that has too little memory is told the size, and the others its node.
        let short = me == 1 && cause == ErrorKind::OutOfMemory;
        assert_eq!(made.as_ref().err().and_then(|error| error.asked()).is_some(), short);
        assert_eq!(failure(made), Some((cause, (!short).then_some(1))));
    }
    let made = match me {
        0 => Segment::<_, u32>::allocate(group, env.arena(), 2).map(drop),
        _ => Segment::<_, u64>::allocate(group, env.arena(), 1).map(drop),
    };
    assert_eq!(failure(made), Some((ErrorKind::SizeMismatch, None)));
    assert_eq!(env.arena().remaining(), room);

    let mut own = if me == 2 { fill_table(world) } else { heapless::Vec::new() };
    let failed = Segment::new(group, env.arena().slice(3, |i| i as u8)?).expect_err("2 is full");
    let told = if me == 2 { (None, Some(u64::from(REGIONS) + 1)) } else { (Some(Rank(2)), None) };
    assert_eq!((failed.error.peer(), failed.error.asked()), told);
    assert_eq!((failed.error.kind(), &*failed.memory), (ErrorKind::OutOfRegions, &[0, 1, 2][..]));
    own.iter_mut().try_for_each(|region| world.context().deregister(region).map(drop))?;

    let mut segment = Segment::new(group, failed.memory).map_err(|failed| failed.error)?;
    assert_eq!(segment.common_len(), Some(3));
    assert_eq!(segment.free()?, [0, 1, 2]);
    assert_eq!(fill_table(world).len(), usize::from(REGIONS));
    Ok(finish(world)?)
}

pub(crate) fn free_completes_puts_and_leaves_the_segment_stale(
    env: &mut impl Environment,
) -> Outcome {
    const LEN: usize = 5000;
    let world = cramped(env)?;
    let (group, me, size) = (world.group(), world.rank().0, world.nodes());
    let mut segment = Segment::<_, u32>::allocate(group, env.arena(), LEN)?;
    let source = env.arena().slice(LEN, |i| i as u32 * size + me)?;
    let source = world.node().register(source, Rights::READ).map_err(|failed| failed.error)?;
    let (next, before) = (Rank((me + 1) % size), (me + size - 1) % size);
    let old = segment.at(next, 0)?;
    world.start_put(&source, old, Notify::NONE)?;
    let memory = segment.free()?;
    assert!((0..).zip(&*memory).all(|(i, &value)| value == i * size + before));
    assert_eq!(memory.len(), LEN);

    // The same memory in the same slot has another key.
    let mut again = Segment::new(group, memory).map_err(|failed| failed.error)?;
    assert_eq!(failure(world.put(&[99], old)), Some((ErrorKind::StaleKey, Some(next.0))));
    assert_eq!(failure(segment.at(next, 0)), Some((ErrorKind::StaleKey, None)));
    assert_eq!(failure(segment.free()), Some((ErrorKind::StaleKey, None)));
    assert_eq!(again.free()?[0], before);
    Ok(finish(world)?)
}

pub(crate) fn a_free_that_timed_out_goes_on(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let mut segment = Segment::new(world.group(), env.arena().slice(1, |_| 7u8)?)
        .map_err(|failed| failed.error)?;
    if world.rank() == Rank(0) {
        for _ in 0..2 {
            let early = impatiently(world, || segment.free());
            assert_eq!(failure(early), Some((ErrorKind::TimedOut, Some(1))));
        }
    }
    // The core's barrier is apart from the group's.
    world.context().barrier()?;
    assert_eq!(segment.free()?, [7]);
    world.group().barrier()?;
    Ok(finish(world)?)
}

pub(crate) fn overlapping_subgroups_have_their_own_segments_and_mutexes(
    env: &mut impl Environment,
) -> Outcome {
    let world = cramped(env)?;
    let (all, me) = (world.group(), world.rank().0);
    // Node 1 is in none, and ranks run against the job's.
    let mut made = heapless::Vec::<_, 2>::new();
    for nodes in [&[4, 2, 0][..], &[4, 3]] {
        let Some(group) = all.split(nodes.contains(&me).then_some(0), -(me as i32))? else {
            continue;
        };
        let segment = Segment::<_, u32>::allocate(group, env.arena(), 1)?;
        let mutexes = Mutexes::allocate(group, env.arena(), 1)?;
        assert!(made.push((nodes, segment, mutexes)).is_ok());
    }
    for (nodes, segment, mutexes) in &mut made {
        for rank in (0..nodes.len() as u32).map(Rank) {
            let (place, node, mut value) = (segment.at(rank, 0)?, nodes[rank.0 as usize], [0]);
            mutexes.with(rank, 0, || {
                world.get(&mut value, place)?;
                world.put(&[value[0] + 100 * node + me], place)
            })?;
        }
        mutexes.free()?;
        assert_eq!(segment.free()?, [nodes.iter().map(|node| 100 * me + node).sum::<u32>()]);
    }
    Ok(finish(world)?)
}

pub(crate) fn churn(env: &mut impl Environment, rounds: u32) -> Outcome {
    let world = cramped(env)?;
    let (group, size) = (world.group(), world.nodes());
    let mut words = env.arena().slice(1, |_| 0u32)?;
    let mut values = env.arena().slice(1, |_| 0i64)?;
    let mut cells = env.arena().slice(1, |_| MutexCell::default())?;
    for round in 0..rounds {
        let mut segment = Segment::new(group, words).map_err(|failed| failed.error)?;
        let mut counters = Counters::new(group, values).map_err(|failed| failed.error)?;
        let mut mutexes = Mutexes::new(group, cells).map_err(|failed| failed.error)?;
        let home = Rank(round % size);
        mutexes.with(home, 0, || world.accumulate(&[1], segment.at(Rank(0), 0)?, Op::Sum))?;
        counters.fetch_add(Rank(0), 0, 2)?;
        (words, values, cells) = (segment.free()?, counters.free()?, mutexes.free()?);
    }
    let total = if world.rank() == Rank(0) { rounds * size } else { 0 };
    assert_eq!((words[0], values[0]), (total, 2 * i64::from(total)));
    assert_eq!(fill_table(world).len(), usize::from(REGIONS));
    Ok(finish(world)?)
}

/// Each round takes most of the arena, in other sizes, and frees it in another order than it was taken.
pub(crate) fn allocated_memory_comes_back_for_ever(env: &mut impl Environment) -> Outcome {
    const ROOM: usize = 1 << 16;
    let world = World::open(env)?;
    let mut arena = Arena::new(env.arena().slice(ROOM, |_| core::mem::MaybeUninit::uninit())?);
    let (group, me) = (world.group(), world.rank().0 as usize);
    let next = Rank((world.rank().0 + 1) % world.nodes());
    let alone = group.subset(Members::strided(world.rank(), 1, 1)?)?.expect("it is the member");
    for round in 0..40 {
        let bytes = |kind| 8 + (ROOM - 1024) * ((round + me + kind) % 5) / 10;
        let mut segment = Segment::<_, u64>::allocate(group, &mut arena, bytes(0) / 8)?;
        let mut counters = Counters::allocate(group, &mut arena, bytes(1) / 8)?;
        let mut mutexes = Mutexes::allocate(group, &mut arena, 1 + bytes(2) / 12)?;
        let mut window = Window::<_, u8>::allocate(group, &mut arena, bytes(3))?;
        let mut shared = Window::<_, u8>::allocate_shared(alone, &mut arena, bytes(4))?;
        // What lasts for good does not keep the freed blocks apart.
        arena.place(round as u8)?;

        mutexes.with(next, 0, || world.accumulate(&[7], segment.at(next, 0)?, Op::Sum))?;
        assert_eq!(counters.fetch_add(next, 0, 5)?, 0);
        window.fence()?.accumulate(&[3], next, 0, Op::Sum)?;
        shared.fence()?.accumulate(&[2], Rank(0), 0, Op::Sum)?;
        assert_eq!((counters.free()?[0], window.free()?[0]), (5, 3));
        assert_eq!((segment.free()?[0], shared.free()?[0]), (7, 2));
        mutexes.free()?;
    }
    assert_eq!(arena.slice(ROOM - 256, |_| 0u8)?.len(), ROOM - 256);
    Ok(finish(world)?)
}

#[expect(unsafe_code, reason = "tests the raw form")]
pub(crate) fn memory_that_one_member_cannot_open_is_closed_on_all(
    env: &mut impl Environment,
) -> Outcome {
    let world = cramped(env)?;
    let (group, me) = (world.group(), world.rank().0);
    let memory = NonNull::from(env.arena().slice(2, |_| me)?);
    // SAFETY: the memory lasts for ever and no reference covers it.
    let make = |memory| unsafe { Segment::from_raw(group, memory) };
    let offer = if me == 0 { Err(ErrorKind::BadArgument.into()) } else { Ok(memory) };
    assert_eq!(failure(make(offer)), Some((ErrorKind::BadArgument, Some(0))));

    let (mut segment, mut value) = (make(Ok(memory))?, [9]);
    world.get(&mut value, segment.at(Rank(2), 1)?)?;
    assert_eq!(value, [2]);
    assert!(segment.free()?.is_empty());
    assert_eq!(fill_table(world).len(), usize::from(REGIONS));
    Ok(finish(world)?)
}
