//! Fair mutexes.

use kernel_rma::global::{Counters, Mutexes, Segment};
use kernel_rma::hal::{Device, Storage};
use kernel_rma::{Environment, ErrorKind, Rank, Result, World};
use qemu_tests::Outcome;

use crate::support::{cramped, failure, finish, impatiently};

const HOME: Rank = Rank(0);

type Opened<D> = (&'static World<D>, Mutexes<D>, Counters<D>);

/// A world with one mutex and one counter on every node.
fn open<E: Environment>(env: &mut E) -> Result<Opened<E::Device>> {
    let world = World::open(env)?;
    let mutexes = Mutexes::allocate(world.group(), env.arena(), 1)?;
    Ok((world, mutexes, Counters::allocate(world.group(), env.arena(), 1)?))
}

pub(crate) fn a_mutex_excludes_on_rings_of_two_slots(env: &mut impl Environment) -> Outcome {
    const ROUNDS: u32 = 30;
    let world = cramped(env)?;
    let (group, size) = (world.group(), world.nodes());
    let mutexes = Mutexes::allocate(group, env.arena(), 1)?;
    let mut totals = Segment::<_, u32>::allocate(group, env.arena(), 1)?;
    // A mutex lies on one node, and the total that it guards on the next.
    let homes = (0..ROUNDS).map(|round| round / 10 % size);
    for home in homes.clone() {
        let (total, mut value) = (totals.at(Rank((home + 1) % size), 0)?, [0]);
        mutexes.with(Rank(home), 0, || {
            world.get(&mut value, total)?;
            world.node().device().relax();
            world.put(&[value[0] + 1], total)
        })?;
    }
    let turns = homes.filter(|home| (home + 1) % size == world.rank().0).count() as u32;
    assert_eq!(totals.free()?, [turns * size]);
    Ok(finish(world)?)
}

pub(crate) fn a_try_takes_only_a_free_mutex(env: &mut impl Environment) -> Outcome {
    let (world, mutexes, _) = open(env)?;
    for holder in (0..world.nodes()).map(Rank) {
        assert!(world.rank() != holder || mutexes.try_lock(HOME, 0)?);
        world.group().barrier()?;
        assert!(!mutexes.try_lock(HOME, 0)?);
        world.group().barrier()?;
        assert_eq!(mutexes.unlock(HOME, 0).is_ok(), world.rank() == holder);
        world.group().barrier()?;
    }
    Ok(finish(world)?)
}

pub(crate) fn waiters_get_a_mutex_in_order_of_arrival(env: &mut impl Environment) -> Outcome {
    const ORDER: [u32; 5] = [2, 4, 0, 3, 1];
    let (world, mutexes, turns) = open(env)?;
    let (me, handle) = (world.rank().0, world.handle()?);
    for node in ORDER {
        if node == me {
            mutexes.start_lock(HOME, 0, handle)?;
            // This request follows the other to the home.
            turns.fetch_add(HOME, 0, 0)?;
        }
        world.group().barrier()?;
    }
    world.wait(handle)?;
    assert_eq!(ORDER[turns.fetch_add(HOME, 0, 1)? as usize], me);
    mutexes.unlock(HOME, 0)?;
    // However soon a node comes back, it overtakes nobody.
    assert!(mutexes.with(HOME, 0, || turns.fetch_add(HOME, 0, 1))? >= 5);
    Ok(finish(world)?)
}

pub(crate) fn a_node_holds_and_awaits_many_mutexes(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let (group, me, handle) = (world.group(), world.rank().0, world.handle()?);
    let count = |rank: u32| rank as usize * 100;
    let mutexes = Mutexes::allocate(group, env.arena(), count(me))?;
    let all = || (0..3).flat_map(|rank| (0..count(rank)).map(move |index| (Rank(rank), index)));
    if me == 0 {
        all().try_for_each(|(rank, index)| mutexes.lock(rank, index))?;
    }
    group.barrier()?;
    if me == 1 {
        // As many as the table of waiters holds.
        all().take(16).try_for_each(|(rank, index)| mutexes.start_lock(rank, index, handle))?;
        let full = impatiently(world, || mutexes.lock(Rank(2), 0));
        assert_eq!(failure(full), Some((ErrorKind::TimedOut, Some(2))));
        assert!(!world.test(handle)?);
    }
    group.barrier()?;
    if me == 1 {
        all().skip(16).try_for_each(|(rank, index)| mutexes.start_lock(rank, index, handle))?;
        world.wait(handle)?;
    }
    if me < 2 {
        all().try_for_each(|(rank, index)| mutexes.unlock(rank, index))?;
    }
    Ok(finish(world)?)
}

/// Node 1 joins every queue before node 0 gives up any mutex, with a table of one wait to begin with.
pub(crate) fn the_table_of_waits_grows(env: &mut impl Environment) -> Outcome {
    const COUNT: usize = 300;
    static SPARE: [Storage<{ 96 << 10 }>; 8] = [const { Storage::new() }; 8];

    let world = cramped(env)?;
    let (group, me, handle) = (world.group(), world.rank(), world.handle()?);
    let mutexes = Mutexes::allocate(group, env.arena(), COUNT)?;
    if me == HOME {
        (0..COUNT).try_for_each(|index| mutexes.lock(HOME, index))?;
    }
    group.barrier()?;
    if me != HOME {
        world.node().set_allocator(|_| SPARE.iter().find_map(Storage::take));
        (0..COUNT).try_for_each(|index| mutexes.start_lock(HOME, index, handle))?;
        assert!(!world.test(handle)?);
    }
    group.barrier()?;
    world.wait(handle)?;
    // Only the node that holds a mutex can unlock it.
    (0..COUNT).try_for_each(|index| mutexes.unlock(HOME, index))?;
    Ok(finish(world)?)
}

pub(crate) fn a_wrong_mutex_or_a_wrong_holder_is_refused(env: &mut impl Environment) -> Outcome {
    let (world, equal, _) = open(env)?;
    let (group, me, home) = (world.group(), world.rank().0, Rank(1));
    let mut unequal = Mutexes::allocate(group, env.arena(), me as usize)?;
    for (mutexes, rank, count) in [(&equal, 1, 1), (&unequal, 0, 0), (&unequal, 2, 2)] {
        // The last two are what a negative number becomes.
        for index in [count, u32::MAX as usize, usize::MAX] {
            let refused = Some((ErrorKind::NoSuchMutex, Some(rank)));
            assert_eq!(failure(mutexes.lock(Rank(rank), index)), refused);
            assert_eq!(failure(mutexes.unlock(Rank(rank), index)), refused);
        }
    }
    assert_eq!(failure(equal.lock(Rank(3), 0)), Some((ErrorKind::NoSuchNode, Some(3))));
    for holder in 0..3 {
        assert_eq!(failure(unequal.unlock(home, 0)), Some((ErrorKind::NotHeld, Some(1))));
        if me == holder {
            unequal.lock(home, 0)?;
            assert_eq!(failure(unequal.lock(home, 0)), Some((ErrorKind::AlreadyHeld, Some(1))));
        }
        group.barrier()?;
        if me != holder {
            assert_eq!(failure(unequal.unlock(home, 0)), Some((ErrorKind::NotHeld, Some(1))));
        }
        group.barrier()?;
        if me == holder {
            unequal.unlock(home, 0)?;
        }
    }
    unequal.free()?;
    assert_eq!(failure(unequal.lock(home, 0)), Some((ErrorKind::StaleKey, None)));
    Ok(finish(world)?)
}

pub(crate) fn waiters_that_time_out_pass_the_mutex_on(env: &mut impl Environment) -> Outcome {
    let (world, mutexes, turns) = open(env)?;
    let (group, me, handle) = (world.group(), world.rank().0, world.handle()?);
    // Node 3 holds it. Nodes 0 and 1 give up, more often than they have slots, before node 2 asks.
    for node in [3, 0, 1, 2] {
        match me {
            _ if me != node => {}
            3 => mutexes.lock(HOME, 0)?,
            2 => mutexes.start_lock(HOME, 0, handle)?,
            _ => {
                for _ in 0..if me == 0 { 1 } else { 17 } {
                    let late = impatiently(world, || mutexes.lock(HOME, 0));
                    assert_eq!(failure(late), Some((ErrorKind::TimedOut, Some(0))));
                }
                assert_eq!(failure(mutexes.unlock(HOME, 0)), Some((ErrorKind::NotHeld, Some(0))));
            }
        }
        turns.fetch_add(HOME, 0, 0)?;
        group.barrier()?;
    }
    // Node 1 asks again, and has its old place.
    if me == 1 {
        mutexes.start_lock(HOME, 0, handle)?;
    }
    group.barrier()?;
    if me != 0 {
        world.wait(handle)?;
        assert_eq!(turns.fetch_add(HOME, 0, 1)?, i64::from(me % 3));
        mutexes.unlock(HOME, 0)?;
    }
    group.barrier()?;
    mutexes.with(HOME, 0, || Ok(()))?;
    Ok(finish(world)?)
}

pub(crate) fn freeing_ends_the_waits_for_a_held_mutex(env: &mut impl Environment) -> Outcome {
    let world = cramped(env)?;
    let (group, me, handle) = (world.group(), world.rank().0, world.handle()?);
    let mut mutexes = Mutexes::allocate(group, env.arena(), 1)?;
    if me == 0 {
        mutexes.lock(HOME, 0)?;
    }
    group.barrier()?;
    match me {
        1 => mutexes.start_lock(HOME, 0, handle)?,
        2 => assert!(impatiently(world, || mutexes.lock(HOME, 0)).is_err()),
        _ => {}
    }
    let cells = mutexes.free()?;
    assert_eq!(failure(world.wait(handle)), (me == 1).then_some((ErrorKind::StaleKey, Some(0))));
    // Each node's only slot for a wait is free again, and so is the mutex.
    let mutexes = Mutexes::new(group, cells).map_err(|failed| failed.error)?;
    for home in 0..3 {
        mutexes.start_lock(Rank(home), 0, handle)?;
        world.wait(handle)?;
        mutexes.unlock(Rank(home), 0)?;
    }
    Ok(finish(world)?)
}

pub(crate) fn a_hand_over_needs_no_help_from_the_home(env: &mut impl Environment) -> Outcome {
    let (world, mutexes, _) = open(env)?;
    let (steps, handle) = (Segment::allocate(world.group(), env.arena(), 1)?, world.handle()?);
    let (step, mut seen) = (steps.at(HOME, 0)?, [0u32]);
    let mut reach = |wanted| loop {
        world.get(&mut seen, step)?;
        if seen[0] == wanted {
            return Result::<()>::Ok(());
        }
        world.node().device().relax();
    };
    match world.rank().0 {
        0 => {
            // The home does not advance until it is all over.
            steps.local().store(0, 1)?;
            while steps.local().load(0)? != 4 {
                world.node().device().relax();
            }
        }
        1 => {
            reach(1)?;
            mutexes.with(HOME, 0, || world.put(&[2], step).and_then(|()| reach(3)))?;
        }
        _ => {
            reach(2)?;
            mutexes.start_lock(HOME, 0, handle)?;
            assert!(!world.test(handle)?);
            world.put(&[3], step)?;
            world.wait(handle)?;
            mutexes.unlock(HOME, 0)?;
            world.put(&[4], step)?;
        }
    }
    Ok(finish(world)?)
}
