//! The kinds of window, and members whose memories differ.
#![expect(unsafe_code, reason = "tests the raw form")]

use core::ptr::NonNull;

use kernel_rma::group::{Entry, Members};
use kernel_rma::hal::Device;
use kernel_rma::layout::{Block, Layout};
use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::window::{Assertions, LockMode, RawWindow, Window};
use kernel_rma::{Capacity, Environment, ErrorKind, Node, Notify, Options, Rank, Sizes, World};
use qemu_tests::Outcome;

use crate::{FIRST, SECOND, cramped, kind, only, up};

pub(crate) fn bytes<T>(memory: &mut [T]) -> NonNull<[u8]> {
    let len = size_of_val(memory);
    NonNull::slice_from_raw_parts(NonNull::from(memory).cast(), len)
}

pub(crate) fn members_may_expose_nothing(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let (group, me) = (world.group(), world.rank().0);
    let mut window = Window::<_, u32>::allocate(group, env.arena(), (me % 2) as usize)?;
    let visit = |epoch: &kernel_rma::window::Access<'_, _, u32>, rank: Rank| {
        let refusal = rank.0.is_multiple_of(2).then(|| ErrorKind::OutOfRange.at(rank));
        assert_eq!(epoch.accumulate(&[1], rank, 0, Op::Sum).err(), refusal);
        assert_eq!(epoch.put(&[], rank, 0), Ok(()));
    };
    let next = up(world, 1);
    visit(&*window.fence()?, next);
    let exposure = window.post(only(up(world, world.nodes() - 1))?)?;
    visit(&*window.start(only(next)?)?, next);
    exposure.close()?;
    group.barrier()?;
    visit(&*window.lock(next, LockMode::Exclusive)?, next);
    visit(&*window.lock_all()?, next);
    assert_eq!(window.free()?, &[4][..(me % 2) as usize]);
    Ok(world.close()?)
}

/// Rank `r` has a unit of `r + 1` bytes, and room for displacements up to `r + 1`.
pub(crate) fn sizes_and_units_are_the_targets(env: &mut impl Environment) -> Outcome {
    let world = cramped(env, 2)?;
    let (me, nodes) = (world.rank().0 as usize, world.nodes());
    let memory = bytes(env.arena().slice((me + 1) * (me + 1) + 1, |i| (i + me) as u8)?);
    // SAFETY: the arena keeps the memory for good.
    let mut window = unsafe { RawWindow::create(world.group(), Ok(memory), me as u32 + 1) }?;
    window.fence(Assertions::empty())?;
    let mut found = [0u8; 80];
    for (step, byte) in (0..2 * nodes).zip(&mut found) {
        let (rank, byte) = (up(world, step), bytes(core::slice::from_mut(byte)));
        let last = u64::from(rank.0) + 1;
        // SAFETY: `found` outlives the fence.
        unsafe {
            assert_eq!(
                window.get(byte, rank, last + 1, Notify::NONE),
                Err(ErrorKind::OutOfRange.at(rank))
            );
            window.get(byte, rank, last, Notify::NONE)?;
        }
    }
    window.fence(Assertions::NO_SUCCEED)?;
    for (step, byte) in (0..2 * nodes).zip(found) {
        let rank = up(world, step).0;
        assert_eq!(byte, ((rank + 1) * (rank + 1) + rank) as u8);
    }
    window.free()?;
    Ok(world.close()?)
}

/// A stack is not mapped by peers, so the epochs are direct and the data is not.
pub(crate) fn private_memory_takes_the_raw_calls(env: &mut impl Environment) -> Outcome {
    raw_calls(World::open(env)?, &mut [0; 8])
}

pub(crate) fn arena_memory_takes_the_raw_calls(env: &mut impl Environment) -> Outcome {
    raw_calls(World::open(env)?, env.arena().slice(8, |_| 0)?)
}

fn raw_calls(world: &'static World<impl Device>, memory: &mut [u64]) -> Outcome {
    let (other, sum) = (up(world, 1), Reduction::of::<u64>(Op::Sum)?);
    let (mut source, mut old) = ([1u64, 2, 3, 4, 5, 6], [9u64; 6]);
    // SAFETY: each buffer outlives its use, and is read only after a synchronisation.
    unsafe {
        let mut window = RawWindow::create(world.group(), Ok(bytes(memory)), 8)?;
        window.fence(Assertions::NO_PRECEDE)?;
        window.put(bytes(&mut source[5..]), other, 0, Notify::NONE)?;
        window.put(bytes(&mut source), other, 2, Notify::NONE)?;
        window.fence(Assertions::empty())?;
        window.lock(other, LockMode::Shared)?;
        window.accumulate(&sum, (bytes(&mut source), None), other, 2, Notify::NONE)?;
        let both = (bytes(&mut source), Some(bytes(&mut old).cast()));
        window.accumulate(&sum, both, other, 2, Notify::NONE)?;
        window.unlock(other)?;
        window.free()?;
    }
    assert_eq!((old, &*memory), ([2, 4, 6, 8, 10, 12], &[6, 0, 3, 6, 9, 12, 15, 18][..]));
    Ok(world.close()?)
}

pub(crate) fn a_dynamic_window_follows_attach_and_detach(env: &mut impl Environment) -> Outcome {
    let world = cramped(env, 64)?;
    let (group, other) = (world.group(), up(world, 1));
    let mut window = Window::dynamic(group)?;
    let mut attached =
        window.attach(env.arena().slice(8, |_| 0u64)?).map_err(|failed| failed.error)?;
    let mut addresses = [0; 2];
    group.allgather(&[attached.address(0) as u64], &mut addresses)?;
    let base = usize::try_from(addresses[other.0 as usize])?;
    let outside = Err(ErrorKind::OutOfRange.at(other));

    let epoch = window.lock_all()?;
    epoch.put(&[1, 2], other, base + 8)?;
    // A layout of addresses, whose origin is the null address.
    let mut blocks = [Block::new(base as i64 + 56, 8), Block::new(base as i64 + 32, 16)];
    epoch.put(&[3, 4, 5], other, (0, Layout::spans(&mut blocks)?))?;
    assert_eq!(
        [epoch.put(&[9, 9], other, base + 56), epoch.put(&[9], other, base - 8)],
        [outside; 2]
    );
    epoch.flush(other)?;
    group.barrier()?;
    let memory = attached.detach()?;
    assert_eq!(memory, [0, 1, 2, 0, 4, 5, 0, 3]);
    group.barrier()?;
    assert_eq!(epoch.put(&[9], other, base + 8), outside);
    group.barrier()?;

    let (front, back) = memory.split_at_mut(2);
    let mut attached = window.attach(front).map_err(|failed| failed.error)?;
    group.barrier()?;
    assert_eq!(epoch.fetch_and_op(other, base + 8, Op::Sum, 10)?, 1);
    assert_eq!(epoch.put(&[9], other, base + 16), outside);
    epoch.close()?;
    group.barrier()?;
    assert_eq!((&*attached.detach()?, back[0]), (&[0, 11][..], 2));
    window.free()?;
    Ok(world.close()?)
}

pub(crate) fn a_dynamic_window_holds_a_thousand_ranges(env: &mut impl Environment) -> Outcome {
    const RANGES: usize = 1000;
    let node = Node::open(env, Options::new().regions(RANGES as u16 + 16))?;
    let world =
        World::new(node.context(0, Sizes::new(), env.arena())?, Capacity::new(), env.arena())?;
    let memory = env.arena().slice(3 * RANGES, |_| 0u32)?;
    let (all, mut base) = (bytes(memory).cast::<u8>(), [memory.as_ptr().addr() as u64]);
    // SAFETY: these are within the slice.
    let range = |at: usize, len| NonNull::slice_from_raw_parts(unsafe { all.add(at) }, len);
    let mut window = RawWindow::create_dynamic(world.group())?;
    // SAFETY: the arena keeps the memory for good, and `words` outlives the epoch.
    unsafe {
        (0..RANGES).try_for_each(|i| window.attach(range(i * 7 % RANGES * 12, 8)))?;
        assert_eq!(kind(window.attach(range(8, 5))), Some(ErrorKind::Overlaps));
        assert_eq!(kind(window.detach(base[0] + 4)), Some(ErrorKind::OutOfRange));
        world.group().broadcast(SECOND, &mut base)?;
        let words = env.arena().slice(RANGES, |i| i as u32 + 1)?;
        window.lock(SECOND, LockMode::Shared)?;
        for i in (0..RANGES).step_by(3).filter(|_| world.rank() == FIRST) {
            let (word, address) = (bytes(&mut words[i..=i]), base[0] + 12 * i as u64);
            window.put(word, SECOND, address + 4, Notify::NONE)?;
            assert_eq!(
                kind(window.put(word, SECOND, address + 8, Notify::NONE)),
                Some(ErrorKind::OutOfRange)
            );
        }
        window.unlock(SECOND)?;
    }
    window.free()?;
    let written = |i: usize| world.rank() == SECOND && i % 9 == 1;
    assert!((0..3 * RANGES).all(|i| memory[i] == if written(i) { i as u32 / 3 + 1 } else { 0 }));
    Ok(world.close()?)
}

/// Rank `r` has `r` elements.
pub(crate) fn a_shared_window_is_one_block(env: &mut impl Environment) -> Outcome {
    let world = cramped(env, 2)?;
    let (device, me) = (world.node().device(), world.rank());
    let group = world.group().split(Some(device.domain(me).0), 0)?.expect("a colour was named");
    if group.size() < world.nodes() {
        let apart = Window::<_, u32>::allocate_shared(world.group(), env.arena(), 1);
        assert_eq!(kind(apart), Some(ErrorKind::NotMapped));
    }
    let mut window = Window::allocate_shared(group, env.arena(), me.0 as usize)?;
    let nodes = || group.members().nodes();
    let epoch = window.lock_all()?;
    (0..me.0).try_for_each(|i| window.local().store(i as usize, 100 * me.0 + i))?;
    window.sync();
    group.barrier()?;
    window.sync();
    for (rank, node) in (0..).map(Rank).zip(nodes()) {
        let view = window.shared(rank)?;
        assert_eq!(view.len(), node.0 as usize);
        for i in 0..node.0 {
            assert_eq!(
                [view.load(i as usize)?, epoch.load(rank, i as usize)?],
                [100 * node.0 + i; 2]
            );
        }
    }
    let first_filled = nodes().map(|node| node.0 as usize).find(|&len| len > 0);
    assert_eq!(window.shared(Rank::NULL)?.len(), first_filled.unwrap_or(0));
    epoch.close()?;
    let all = nodes().flat_map(|node| (0..node.0).map(move |i| 100 * node.0 + i));
    assert!(window.free()?.iter().copied().eq(all.filter(|_| group.rank() == FIRST)));
    Ok(world.close()?)
}

pub(crate) fn a_window_outlives_its_listed_group(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let mut storage = [const { Entry::new() }; 3];
    let group = world.group().subset(Members::listed([3, 0, 2].map(Rank), &mut storage)?)?;
    let window = group.map(|group| Window::allocate(group, env.arena(), 3)).transpose()?;
    let rank = group.map(|group| group.rank().0 as usize);
    group.map_or(Ok(()), |group| group.free())?;
    // This takes the room that the first list has given up.
    world.group().subset(Members::listed([1, 3, 0].map(Rank), &mut storage)?)?;
    if let (Some(mut window), Some(rank)) = (window, rank) {
        let epoch = window.fence()?;
        (0..3).try_for_each(|to| epoch.store(Rank(to), rank, world.rank().0))?;
        epoch.close()?;
        assert_eq!(kind(window.start(only(SECOND)?)), Some(ErrorKind::NotMember));
        assert_eq!(window.free()?, [3, 0, 2]);
    }
    Ok(world.close()?)
}

pub(crate) fn thousands_of_windows_come_and_go(env: &mut impl Environment) -> Outcome {
    let world = cramped(env, 64)?;
    let mut memory = env.arena().slice(1, |_| 0u32)?;
    let left = env.arena().remaining();
    for round in 0..3000 {
        let mut window = Window::new(world.group(), memory).map_err(|failed| failed.error)?;
        let other = up(world, 1);
        match round % 3 {
            0 => window.fence()?.accumulate(&[1], other, 0, Op::Sum)?,
            1 => window.lock(other, LockMode::Exclusive)?.accumulate(&[1], other, 0, Op::Sum)?,
            _ => {
                let _exposure = window.post(only(other)?)?;
                window.start(only(other)?)?.accumulate(&[1], other, 0, Op::Sum)?;
            }
        }
        memory = window.free()?;
        assert_eq!(memory, [round + 1]);
    }
    assert_eq!(env.arena().remaining(), left);
    Ok(world.close()?)
}

/// `cargo xtask sanitize` also runs this under the thread sanitizer.
pub(crate) fn threads_may_write_and_read_one_range(env: &mut impl Environment) -> Outcome {
    const LEN: usize = 100;
    let world = World::open(env)?;
    let window = Window::<_, u8>::allocate(world.group(), env.arena(), LEN)?;
    let window = &*env.arena().place(window)?;
    let view = window.local();
    let region = world.node().allocate::<u8>(env.arena(), LEN, kernel_rma::Rights::FULL)?;
    let region = &*env.arena().place(region)?;
    // Byte `i` is only ever 0, or `i` with one thread's mark.
    let race = move |mark: u8| -> kernel_rma::Result {
        let (data, mut seen) = (core::array::from_fn::<_, LEN, _>(|i| i as u8 | mark), [0; LEN]);
        for (start, len) in (0..9).flat_map(|start| (0..LEN - 8).map(move |len| (start, len))) {
            region.write(start, &data[start..][..len])?;
            view.write(start, &data[start..][..len])?;
            region.read(start, &mut seen[..len])?;
            assert!((start..).zip(&seen[..len]).all(|(i, byte)| usize::from(byte & 0x7f) == i));
            view.read(start, &mut seen[start..][..len])?;
            assert!((start..start + len).all(|i| usize::from(seen[i] & 0x7f) == i));
        }
        Ok(())
    };
    let task = env.arena().place(move || assert_eq!(race(0x80), Ok(())))?;
    env.spawn(task)?;
    race(0)?;
    env.join();
    assert_eq!([region.load(LEN - 1)?, view.load(LEN - 1)?], [0; 2]);
    Ok(world.group().barrier()?)
}
