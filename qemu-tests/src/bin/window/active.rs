//! Fences, and post, start, complete and wait.

use core::time::Duration;

use kernel_rma::group::Members;
use kernel_rma::reduce::Op;
use kernel_rma::window::Window;
use kernel_rma::{Environment, ErrorKind, Rank, World};
use qemu_tests::Outcome;

use crate::{FIRST, SECOND, cramped, dawdle, only, set_timeout, up};

pub(crate) fn a_put_lands_only_after_a_slow_targets_fence(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let mut window = Window::allocate(world.group(), env.arena(), 1)?;
    for round in 1..3u64 {
        if world.rank() == SECOND {
            window.local().store(0, 0)?;
            dawdle(world);
            assert_eq!(window.local().load(0)?, 0);
        }
        let epoch = window.fence()?;
        if world.rank() == FIRST {
            epoch.store(SECOND, 0, round)?;
        }
        epoch.close()?;
        assert_eq!(window.local().load(0)?, round * u64::from(world.rank().0));
    }
    window.free()?;
    Ok(world.close()?)
}

pub(crate) fn a_put_lands_only_after_a_slow_targets_post(env: &mut impl Environment) -> Outcome {
    let world = World::open(env)?;
    let mut window = Window::allocate(world.group(), env.arena(), 1)?;
    for round in 1..3u64 {
        if world.rank() == FIRST {
            window.start(only(SECOND)?)?.store(SECOND, 0, round)?;
            continue;
        }
        dawdle(world);
        assert_eq!(window.local().load(0)?, round - 1);
        let exposure = window.post(only(FIRST)?)?;
        while !exposure.test()? {}
        assert_eq!(window.local().load(0)?, round);
    }
    window.free()?;
    Ok(world.close()?)
}

pub(crate) fn fences_keep_rounds_apart(env: &mut impl Environment) -> Outcome {
    fence_rounds(env, 64)
}

/// Each round passes every node's words to another node, and reads them back from there.
pub(crate) fn fence_rounds(env: &mut impl Environment, peers: usize) -> Outcome {
    let world = cramped(env, peers)?;
    let (me, nodes) = (world.rank().0, world.nodes());
    let words = |node: u32, round: u32| -> [u32; 200] {
        core::array::from_fn(|i| node * 7919 + round * 211 + i as u32)
    };
    let mut window = Window::allocate(world.group(), env.arena(), 200)?;
    let (mut epoch, mut found) = (window.fence()?, [0; 200]);
    for round in 0..12 {
        epoch.put(&words(me, round), up(world, round), 0)?;
        epoch.renew()?;
        window.local().read(0, &mut found)?;
        assert_eq!(found, words((me + nodes - round % nodes) % nodes, round));
        epoch.get(&mut found, up(world, round), 0)?;
        assert_eq!(found, words(me, round));
        epoch.renew()?;
    }
    epoch.close()?;
    window.free()?;
    Ok(world.close()?)
}

pub(crate) fn changing_groups_post_and_start(env: &mut impl Environment) -> Outcome {
    post_rounds(env, 64)
}

/// In a round with modulus `m`, the nodes that are equal modulo `m` access each other. Nothing else
/// holds the nodes together, so posts come rounds early.
pub(crate) fn post_rounds(env: &mut impl Environment, peers: usize) -> Outcome {
    let world = cramped(env, peers)?;
    let mut window = Window::allocate(world.group(), env.arena(), 1)?;
    for round in 0..12u32 {
        let modulus = 1 + round * round % 7;
        let first = world.rank().0 % modulus;
        let size = (world.nodes() - first).div_ceil(modulus);
        let group = Members::strided(Rank(first), modulus as i32, size)?;
        window.local().store(0, 0)?;
        let (epoch, exposure) = (window.start(group)?, window.post(group)?);
        // In every third round nothing is accessed, and the epochs must pair up all the same.
        let value = |node: Rank| if round % 3 == 2 { 0 } else { node.0 + round + 1 };
        for target in group.nodes().filter(|_| round % 3 != 2) {
            epoch.accumulate(&[value(world.rank())], target, 0, Op::Sum)?;
        }
        epoch.close()?;
        exposure.close()?;
        assert_eq!(window.local().load(0)?, group.nodes().map(value).sum());
    }
    window.post(Members::EMPTY)?.close()?;
    window.start(Members::EMPTY)?.close()?;
    window.free()?;
    Ok(world.close()?)
}

pub(crate) fn a_fence_that_timed_out_names_the_laggard_and_goes_on(
    env: &mut impl Environment,
) -> Outcome {
    let world = World::open(env)?;
    let mut window = Window::allocate(world.group(), env.arena(), 1)?;
    let epoch = window.fence()?;
    if world.rank() == FIRST {
        set_timeout(world, Some(Duration::from_millis(20)));
        assert_eq!(epoch.close(), Err(ErrorKind::TimedOut.at(SECOND)));
        set_timeout(world, None);
        world.group().barrier()?;
    } else {
        world.group().barrier()?;
        epoch.store(FIRST, 0, 5u8)?;
        epoch.close()?;
    }
    let epoch = window.fence()?;
    assert_eq!(epoch.load(FIRST, 0)?, 5);
    epoch.close()?;
    window.free()?;
    Ok(world.close()?)
}
