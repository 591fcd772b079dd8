//! Locks, flushes and sync.

use core::time::Duration;

use kernel_rma::hal::Storage;
use kernel_rma::reduce::Op;
use kernel_rma::window::{LockMode, Window};
use kernel_rma::{Environment, ErrorKind, Notify, Rank, Result, Rights, World};
use qemu_tests::Outcome;

use crate::{FIRST, SECOND, cramped, dawdle, kind, set_timeout, up};

/// Writers keep two words on each of two nodes equal. Readers must never see them differ.
pub(crate) fn exclusive_locks_exclude_every_other_kind(env: &mut impl Environment) -> Outcome {
    const ROUNDS: u32 = 12;
    let world = cramped(env, 64)?;
    let mut window = Window::<_, u32>::allocate(world.group(), env.arena(), 2)?;
    let last = Rank(world.nodes() - 1);
    for round in 0..ROUNDS {
        let first = window.lock(FIRST, LockMode::Exclusive)?;
        let second = (last != FIRST).then(|| window.lock(last, LockMode::Exclusive)).transpose()?;
        let count = first.load(FIRST, 0)? + 1;
        for (epoch, rank) in [(&first, FIRST), (second.as_ref().unwrap_or(&first), last)] {
            epoch.store(rank, 0, count)?;
            epoch.flush(rank)?;
            epoch.store(rank, 1, count)?;
        }
        drop((first, second));
        let all = round % 2 == 0;
        let reader = if all { window.lock_all()? } else { window.lock(last, LockMode::Shared)? };
        assert_eq!(reader.load(last, 0)?, reader.load(last, 1)?);
    }
    world.group().barrier()?;
    assert_eq!(window.lock(FIRST, LockMode::Shared)?.load(FIRST, 1)?, ROUNDS * world.nodes());
    window.free()?;
    Ok(world.close()?)
}

/// Nodes 0 and 1 each hold their own lock, for which a writer waits, and then access each other:
/// first under lock-all, then under a second shared lock.
pub(crate) fn readers_of_each_other_pass_the_writers_that_wait_for_them(
    env: &mut impl Environment,
) -> Outcome {
    let world = World::open(env)?;
    let (group, Rank(me)) = (world.group(), world.rank());
    let mut window = Window::<_, u32>::allocate(group, env.arena(), 1)?;
    for (round, all) in [(0, true), (1, false)] {
        if me < 2 {
            let (own, other) = (Rank(me), Rank(1 - me));
            let first =
                if all { window.lock_all()? } else { window.lock(own, LockMode::Shared)? };
            group.barrier()?;
            dawdle(world);
            let second = (!all).then(|| window.lock(other, LockMode::Shared)).transpose()?;
            assert_eq!(second.as_ref().unwrap_or(&first).load(other, 0)?, round);
            group.send::<u8>(other, 0, &[])?;
            group.receive::<u8>(Some(other), None, &mut [])?;
        } else {
            let target = Rank(me - 2);
            group.barrier()?;
            window.lock(target, LockMode::Exclusive)?.store(target, 0, round + 1)?;
        }
        group.barrier()?;
    }
    assert_eq!(window.local().load(0)?, if me < 2 { 2 } else { 0 });
    window.free()?;
    Ok(world.close()?)
}

/// A node with an allocator locks every member one by one, with a table of two to begin with.
pub(crate) fn the_table_of_locks_grows(env: &mut impl Environment) -> Outcome {
    static SPARE: [Storage<8192>; 16] = [const { Storage::new() }; 16];

    let world = cramped(env, 2)?;
    if world.rank() == SECOND {
        world.node().set_allocator(|_| SPARE.iter().find_map(Storage::take));
    }
    // More rounds than there is spare storage: a later window takes over the grown table.
    for _ in 0..if world.nodes() < 100 { 20 } else { 1 } {
        let mut window = Window::<_, u32>::allocate(world.group(), env.arena(), 1)?;
        if world.rank() == SECOND {
            let ranks = (0..world.nodes()).map(Rank);
            let mut epochs = heapless::Vec::<_, 200>::new();
            for rank in ranks.clone() {
                assert!(epochs.push(window.lock(rank, LockMode::Exclusive)?).is_ok());
            }
            for (epoch, rank) in epochs.into_iter().zip(ranks) {
                assert_eq!(kind(window.lock(rank, LockMode::Shared)), Some(ErrorKind::WrongEpoch));
                epoch.store(rank, 0, rank.0 + 1)?;
                epoch.close()?;
            }
        }
        world.group().barrier()?;
        assert_eq!(window.lock_all()?.load(world.rank(), 0)?, world.rank().0 + 1);
        window.free()?;
    }
    Ok(world.close()?)
}

pub(crate) fn lock_all_holds_more_targets_than_its_table(env: &mut impl Environment) -> Outcome {
    let world = cramped(env, 2)?;
    let (group, nodes) = (world.group(), world.nodes());
    let mut window = Window::allocate(group, env.arena(), 1)?;
    let epoch = window.lock_all()?;
    (0..nodes).try_for_each(|step| epoch.accumulate(&[1u32], up(world, step), 0, Op::Sum))?;
    // Only node 0 keeps its locks, and each must hold off that node's owner.
    let kept = if world.rank() == FIRST { Some(epoch) } else { epoch.close().map(|()| None)? };
    group.barrier()?;
    if kept.is_none() {
        set_timeout(world, Some(Duration::from_millis(20)));
        assert_eq!(kind(window.lock(world.rank(), LockMode::Exclusive)), Some(ErrorKind::TimedOut));
        set_timeout(world, None);
    }
    group.barrier()?;
    kept.map_or(Ok(()), |epoch| epoch.close())?;
    group.barrier()?;
    assert_eq!(window.lock(up(world, 1), LockMode::Exclusive)?.load(up(world, 1), 0)?, nodes);
    group.barrier()?;

    let held = [window.lock(Rank(1), LockMode::Shared)?, window.lock(Rank(3), LockMode::Shared)?];
    assert_eq!(kind(window.lock(Rank(5), LockMode::Shared)), Some(ErrorKind::TooManyTargets));
    assert_eq!([held[0].load(Rank(1), 0)?, held[1].load(Rank(3), 0)?], [nodes; 2]);
    drop(held);
    window.free()?;
    Ok(world.close()?)
}

pub(crate) fn a_target_that_only_syncs_sees_a_put(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let mut window = Window::allocate(world.group(), env.arena(), 101)?;
    let epoch = window.lock_all()?;
    if world.rank() == FIRST {
        epoch.accumulate(&[7u64; 100], SECOND, 1, Op::Sum)?;
        epoch.flush(SECOND)?;
        epoch.store(SECOND, 0, 1)?;
        // A message needs this node to advance even where the window's accesses do not.
        world.group().send_synchronous(SECOND, 0, &[0u8])?;
        epoch.store(SECOND, 0, 2)?;
    } else {
        let byte = world.node().allocate::<u8>(env.arena(), 1, Rights::empty())?;
        world.group().start_receive(None, None, byte.span(), Notify::NONE)?;
        while window.local().load(0)? != 2 {
            window.sync();
        }
        assert!((1..101).all(|i| window.local().load(i) == Ok(7)));
    }
    epoch.close()?;
    window.free()?;
    Ok(world.close()?)
}

pub(crate) fn every_ticket_is_drawn_once(env: &mut impl Environment) -> Outcome {
    let world = cramped(env, 64)?;
    let mut window = Window::allocate(world.group(), env.arena(), 2)?;
    let (epoch, mut drawn) = (window.lock_all_unchecked()?, [0u32; 2 * 4 * 10]);
    for _ in 0..10 {
        drawn[2 * epoch.fetch_and_op(SECOND, 0, Op::Sum, 1u64)? as usize] += 1;
        let mut guess = 0;
        while let seen = epoch.compare_and_swap(SECOND, 1, guess, guess + 1)?
            && seen != guess
        {
            guess = seen;
        }
        drawn[2 * guess as usize + 1] += 1;
    }
    epoch.close()?;
    world.group().allreduce(&mut drawn, Op::Sum)?;
    assert_eq!(drawn, [1; 80]);
    window.free()?;
    Ok(world.close()?)
}

pub(crate) fn started_operations_complete_by_handle_or_flush(
    env: &mut impl Environment,
) -> Outcome {
    const LEN: usize = 3000;
    let world = cramped(env, 64)?;
    let (other, handle) = (up(world, 1), world.handle()?);
    let mut window = Window::allocate(world.group(), env.arena(), LEN)?;
    let near = world.node().register(env.arena().slice(2 * LEN, |i| i as u32)?, Rights::empty());
    let near = near.map_err(|failed| failed.error)?;
    let (source, sink) = (near.slice(..LEN)?, near.slice(LEN..)?);
    let sink_is = |factor: u32| (0..LEN).all(|i| near.load(LEN + i) == Ok(factor * i as u32));

    let epoch = window.lock(other, LockMode::Exclusive)?;
    epoch.start_put(source, other, 0, handle)?;
    world.wait(handle)?;
    epoch.start_accumulate(source, other, 0, Op::Sum, Notify::NONE)?;
    epoch.start_get_accumulate(source, sink, other, 0, Op::Sum, Notify::local(handle))?;
    world.wait(handle)?;
    assert!(sink_is(2));
    epoch.start_accumulate(source, other, 0, Op::Sum, Notify::NONE)?;
    epoch.flush_all()?;
    epoch.start_get(sink, other, 0, Notify::NONE)?;
    epoch.flush_local(other)?;
    assert!(sink_is(4));
    epoch.start_put(source, other, 0, Notify::NONE)?;
    epoch.flush_local_all()?;
    (0..LEN).try_for_each(|i| near.store(i, 0))?;
    epoch.close()?;
    assert!(window.free()?.iter().copied().eq(0..LEN as u32));
    Ok(world.close()?)
}

pub(crate) fn threads_share_an_epoch(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let window = Window::<_, u64>::allocate(world.group(), env.arena(), 1)?;
    let window = &*env.arena().place(window)?;
    let epoch = &*env.arena().place(window.lock_all()?)?;
    let add = move || -> Result {
        (0..200).map(|i| Rank(i % 2)).try_for_each(|rank| {
            epoch.accumulate(&[1], rank, 0, Op::Sum).and_then(|()| epoch.flush(rank))
        })
    };
    let task = env.arena().place(move || assert_eq!(add(), Ok(())))?;
    env.spawn(task)?;
    add()?;
    env.join();
    world.group().barrier()?;
    assert_eq!(window.local().load(0)?, 400);
    // The task's closure borrows the window for good, so it is still open.
    assert_eq!(kind(world.close()), Some(ErrorKind::Busy));
    Ok(())
}
