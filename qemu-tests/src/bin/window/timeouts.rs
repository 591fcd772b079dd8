//! What a call that has timed out leaves behind.

use core::time::Duration;

use kernel_rma::window::{LockMode, Window};
use kernel_rma::{Action, Environment, ErrorKind, Notify, Progress, World};
use qemu_tests::Outcome;

use crate::{FIRST, SECOND, kind, set_timeout};

const BRIEF: Option<Duration> = Some(Duration::from_millis(50));

pub(crate) fn a_refusal_outlasts_a_fence_and_a_close_that_time_out(
    env: &mut impl Environment,
) -> Outcome {
    let world = World::open(env)?;
    world.context().lock(|context| context.on(0, env.arena(), |_, _| Action::Reject))?;
    let provoke = || {
        world.context().retry(|port| port.send_immediate::<u8>(FIRST, 0, &[], &[], Notify::NONE))
    };
    let mut window = Window::allocate(world.group(), env.arena(), 1)?;
    let epoch = window.fence()?;
    if world.rank() == FIRST {
        epoch.store(SECOND, 0, 1u8)?;
        provoke()?;
        set_timeout(world, BRIEF);
        assert_eq!(kind(epoch.close()), Some(ErrorKind::TimedOut));
        set_timeout(world, None);
        world.group().barrier()?;
        assert_eq!(kind(window.fence()), Some(ErrorKind::Rejected));

        // A fence that opens an epoch on the other member opens it here too.
        window.lock(SECOND, LockMode::Shared)?.close()?;
        provoke()?;
        assert_eq!(kind(window.fence()?.close()), Some(ErrorKind::Rejected));
        window.free()?;

        provoke()?;
        set_timeout(world, BRIEF);
        assert_eq!(kind(world.close()), Some(ErrorKind::TimedOut));
        set_timeout(world, None);
        world.group().barrier()?;
        assert_eq!(kind(world.close()), Some(ErrorKind::Rejected));
        return Ok(());
    }
    world.group().barrier()?;
    epoch.close()?;
    window.fence()?.close()?;
    window.free()?;
    world.group().barrier()?;
    Ok(world.close()?)
}

pub(crate) fn a_shared_block_is_not_freed_under_a_dropped_windows_receive(
    env: &mut impl Environment,
) -> Outcome {
    let world = World::open(env)?;
    let group = world.group();
    let mut idle = Window::<_, u8>::allocate_shared(group, env.arena(), 1)?;
    let mut busy = Window::<_, u8>::allocate_shared(group, env.arena(), 1)?;
    if world.rank() == FIRST {
        group.barrier()?;
        assert_eq!(idle.free()?, [0, 0]);
        set_timeout(world, BRIEF);
        assert_eq!(kind(busy.free()), Some(ErrorKind::TimedOut));
        set_timeout(world, None);
    } else {
        let stale = idle.span();
        let _receive = group.start_receive(None, None, busy.span(), Notify::NONE)?;
        set_timeout(world, BRIEF);
        for mut window in [idle, busy] {
            assert_eq!(kind(window.free()), Some(ErrorKind::TimedOut));
        }
        set_timeout(world, None);
        assert_eq!(kind(world.node().write(stale, &[1])), Some(ErrorKind::StaleKey));
        group.barrier()?;
    }
    // The first node cannot leave the job while its block is held.
    Ok(group.barrier()?)
}
