//! Bad calls, each of which leaves the memory and the window usable.
#![expect(unsafe_code, reason = "tests the raw form")]

use core::mem::forget;

use kernel_rma::layout::{Block, Layout};
use kernel_rma::reduce::Op;
use kernel_rma::window::{Assertions, LockMode, RawWindow, Window};
use kernel_rma::{Environment, ErrorKind, Notify, Rank, Result, World};
use qemu_tests::Outcome;

use crate::flavours::bytes;
use crate::{FIRST, SECOND, cramped, kind, only, up};

#[track_caller]
fn refused<const N: usize>(results: [Result; N]) {
    assert_eq!(results.map(kind), [Some(ErrorKind::WrongEpoch); N]);
}

pub(crate) fn the_state_machine_refuses_what_mpi_calls_erroneous(
    env: &mut impl Environment,
) -> Outcome {
    let world = World::open(env)?;
    let (me, other, none) = (world.rank(), up(world, 1), Assertions::empty());
    let (memory, peer) = (env.arena().slice(8, |_| 0u8)?, only(other)?);
    let one = bytes(env.arena().slice(1, |_| 1u8)?);
    // SAFETY: the arena keeps the memory for good.
    let mut w = unsafe { RawWindow::create(world.group(), Ok(bytes(memory)), 1) }?;
    // Each accepted put has a byte of its own, and each refused one aims at byte 7.
    // SAFETY: the arena keeps the source for good too.
    let put = |w: &RawWindow<_>, rank, at| unsafe { w.put(one, rank, at, Notify::NONE) };

    refused([put(&w, other, 7), w.unlock(other), w.unlock_all(), w.complete(), w.wait()]);
    refused([
        w.test().map(drop),
        w.flush(other),
        w.flush_local(me),
        w.flush_all(),
        w.flush_local_all(),
    ]);

    w.fence(none)?;
    put(&w, other, 0)?;
    refused([w.lock(other, LockMode::Shared), w.lock_all(), w.start(peer), w.post(peer), w.free()]);
    refused([w.fence(Assertions::NO_PRECEDE), w.flush(other), w.flush_all()]);
    w.fence(Assertions::NO_SUCCEED | Assertions::NO_STORE)?;
    refused([put(&w, other, 7)]);

    // A fence that no access follows is no epoch, and another kind of epoch ends it.
    w.fence(Assertions::NO_PRECEDE)?;
    w.lock(other, LockMode::Unchecked)?;
    put(&w, other, 1)?;
    refused([w.lock(other, LockMode::Shared), put(&w, me, 7), w.flush(me), w.unlock(me)]);
    refused([w.lock_all(), w.unlock_all(), w.fence(none), w.start(peer), w.complete(), w.free()]);
    w.lock(me, LockMode::Shared)?;
    refused([w.post(peer)]);
    w.flush_all()?;
    w.unlock(other)?;
    refused([put(&w, other, 7), w.unlock(other)]);
    w.unlock(me)?;

    for lock_all in [RawWindow::lock_all, RawWindow::lock_all_unchecked] {
        lock_all(&w)?;
        put(&w, other, 2)?;
        w.flush(me)?;
        refused([w.lock(other, LockMode::Shared), w.unlock(other), w.unlock(me), w.lock_all()]);
        refused([w.fence(none), w.start(peer), w.post(peer), w.free()]);
        w.unlock_all()?;
        refused([put(&w, other, 7), put(&w, me, 7)]);
    }
    world.group().barrier()?;

    w.post(peer)?;
    refused([w.post(peer), w.fence(none), w.lock(me, LockMode::Shared), w.lock_all(), w.free()]);
    w.start(peer)?;
    put(&w, other, 3)?;
    refused([put(&w, me, 7), w.start(peer), w.lock(other, LockMode::Shared), w.unlock(other)]);
    refused([w.flush(other), w.flush_all(), w.free()]);
    w.complete()?;
    refused([w.complete(), put(&w, other, 7)]);
    while !w.test()? {}
    refused([w.wait()]);

    assert_eq!(kind(w.lock(Rank(2), LockMode::Shared)), Some(ErrorKind::NoSuchNode));
    assert_eq!(kind(w.detach(0)), Some(ErrorKind::NotDynamic));
    w.fence(none)?;
    w.free()?;
    let stale =
        [w.fence(none), w.lock_all(), w.post(peer), put(&w, other, 7), w.flush(me), w.free()];
    assert_eq!(stale.map(kind), [Some(ErrorKind::StaleKey); 6]);
    assert_eq!(memory, [1, 1, 1, 1, 0, 0, 0, 0]);
    Ok(world.close()?)
}

pub(crate) fn an_access_past_the_end_changes_nothing(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let mut window = Window::<_, u32>::allocate(world.group(), env.arena(), 4)?;
    let epoch = window.fence()?;
    for rank in [FIRST, SECOND] {
        let (mut above, mut below) = ([Block::new(0, 4), Block::new(16, 4)], [Block::new(-4, 8)]);
        let mut sink = [7; 2];
        let results = [
            epoch.store(rank, 4, 9),
            epoch.put(&[9; 2], rank, 3),
            epoch.put(&[9; 2], rank, usize::MAX),
            epoch.put(&[9; 2], rank, usize::MAX / 4 + 1),
            epoch.put(&[9; 2], rank, (0, Layout::spans(&mut above)?)),
            epoch.accumulate(&[9; 2], rank, (0, Layout::spans(&mut below)?), Op::Sum),
            epoch.get(&mut sink, rank, 3),
            epoch.compare_and_swap(rank, 4, 0, 9).map(drop),
        ];
        assert_eq!((results, sink), ([Err(ErrorKind::OutOfRange.at(rank)); 8], [7; 2]));
        let unequal = epoch.put(&[9; 2], rank, (0, Layout::array::<u32>(3)?));
        assert_eq!(kind(unequal), Some(ErrorKind::SizeMismatch));
        assert_eq!(
            kind(epoch.accumulate(&[9], rank, 0, Op::MinLoc)),
            Some(ErrorKind::UndefinedOperation)
        );
    }
    assert_eq!(kind(epoch.store(Rank(2), 0, 9)), Some(ErrorKind::NoSuchNode));
    epoch.store(up(world, 1), 3, 1)?;
    epoch.close()?;
    assert_eq!(window.free()?, [0, 0, 0, 1]);
    Ok(world.close()?)
}

pub(crate) fn the_null_rank_and_empty_accesses_do_nothing(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let mut fixed = Window::<_, u32>::allocate(world.group(), env.arena(), 1)?;
    let mut dynamic = Window::dynamic(world.group())?;
    for window in [&fixed, &dynamic] {
        let (epoch, mut sink) = (window.lock(Rank::NULL, LockMode::Exclusive)?, [7]);
        epoch.put(&[9], Rank::NULL, 1000)?;
        epoch.get_accumulate(&[9], &mut sink, Rank::NULL, 0, Op::Sum)?;
        epoch.flush(Rank::NULL)?;
        epoch.close()?;
        let epoch = window.lock_all()?;
        epoch.put(&[], up(world, 1), 1000)?;
        epoch.get(&mut sink[..0], up(world, 1), (1000, Layout::EMPTY))?;
        epoch.close()?;
        assert_eq!(sink, [7]);
    }
    assert_eq!((fixed.free()?.first(), dynamic.free()?.len()), (Some(&0), 0));
    Ok(world.close()?)
}

pub(crate) fn a_creation_that_fails_on_one_member_fails_on_all(
    env: &mut impl Environment,
) -> Outcome {
    let world = cramped(env, 64)?;
    // The first buffer costs the arena a few bytes for good.
    drop(env.arena().buffer::<u8>(1)?);
    let (group, left) = (world.group(), env.arena().remaining());
    let len = if world.rank() == SECOND { left } else { 1 };
    let too_large = Window::<_, u32>::allocate(group, env.arena(), len);
    let error = too_large.expect_err("the second has too little");
    let told = if world.rank() == SECOND { (None, true) } else { (Some(SECOND), false) };
    assert_eq!((error.peer(), error.asked() >= Some(4 * left as u64)), told);
    assert_eq!((error.kind(), env.arena().remaining()), (ErrorKind::OutOfMemory, left));
    // SAFETY: it has no bytes.
    let no_unit = unsafe { RawWindow::create(group, Ok(bytes::<u8>(&mut [])), world.rank().0) };
    assert_eq!(no_unit.err(), Some(ErrorKind::BadSize.at(FIRST)));

    let mut both = [Window::<_, u32>::dynamic(group)?, Window::dynamic(group)?];
    let third = Window::new(group, env.arena().slice(1, |_| 5u32)?).expect_err("there are two");
    assert_eq!((third.error.kind(), &*third.memory), (ErrorKind::OutOfWindows, &[5][..]));
    assert_eq!(third.error.asked(), Some(3));
    both[0].free()?;
    let mut third = Window::new(group, third.memory).map_err(|failed| failed.error)?;
    assert_eq!(third.fence()?.load(up(world, 1), 0)?, 5);
    assert_eq!(kind(world.close()), Some(ErrorKind::Busy));
    // Windows that are only dropped give their pins back, so that the job can end.
    third.free()?;
    drop(both);
    Ok(world.close()?)
}

pub(crate) fn a_forgotten_guard_leaves_its_epoch_open(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let mut window = Window::<_, u32>::allocate(world.group(), env.arena(), 1)?;
    let epoch = window.fence()?;
    refused([window.fence().map(drop), window.lock_all().map(drop)]);
    epoch.store(up(world, 1), 0, 1)?;
    epoch.close()?;
    forget(window.lock_all()?);
    refused([window.fence().map(drop), window.lock(FIRST, LockMode::Shared).map(drop)]);
    refused([window.free().map(drop)]);
    assert_eq!(window.local().load(0)?, 1);
    drop(window);
    Ok(world.close()?)
}
