//! Jobs that never end, and handlers that would make them so.

use kernel_rma::global::Parts;
use kernel_rma::window::LockMode;
use kernel_rma::{Environment, Members, Progress, Rank, Step, World};
use qemu_tests::{Failure, Outcome, until};

use crate::rig::Rig;

pub(crate) const WAITS: [&str; 6] = [
    "node 0 waits in receive for node 1",
    "node 1 waits in broadcast for node 5",
    "node 2 waits in lock for mutex 0 of node 0, held by node 0",
    "node 3 waits in a window's wait for node 4",
    "node 4 waits in get for node 5",
    "node 5 is in no call that waits",
];

pub(crate) fn a_hang_names_each_wait(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let (world, group) = (rig.world, rig.group);
    let pair = group.subset(Members::strided(Rank(1), 4, 2)?)?;
    if rig.me == Rank(0) {
        rig.mutexes.lock(Rank(0), 0)?;
    }
    group.barrier()?;
    match (rig.me.0, pair) {
        (0, _) => _ = group.receive::<u8>(Some(Rank(1)), None, &mut [])?,
        (1, Some(pair)) => pair.broadcast(Rank(1), &mut [0u8])?,
        (2, _) => rig.mutexes.lock(Rank(0), 0)?,
        (3, _) => rig.window.post(Members::strided(Rank(4), 1, 1)?)?.close()?,
        (4, _) => loop {
            world.get(&mut [0; 2], rig.segment.at(Rank(5), 0)?)?;
        },
        _ => until(world.node().device(), 0, || None),
    }
    Err(Failure::new("the wait has ended"))
}

pub(crate) const DEADLOCK: [&str; 6] = [
    "node 0 waits in lock for a window's lock on node 3, held by node 1",
    "node 1 waits in lock for mutex 0 of node 4, held by node 0",
    "node 2 waits in lock for mutex 0 of node 4, held by node 0",
    "a cycle of waits: node 0 -> node 1 -> node 0",
    "node 3 waits in fence for node 4",
    "node 4 has a message from node 3 that waits for handler 9, which was never set",
];

/// Two nodes take two locks in opposite orders, and neither lock is on a node that takes it.
pub(crate) fn a_deadlock_names_holders_and_handlers(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let (mutex, window) =
        (|| rig.mutexes.lock(Rank(4), 0), || rig.window.lock(Rank(3), LockMode::Exclusive));
    (rig.me == Rank(0)).then(mutex).transpose()?;
    let _held = (rig.me == Rank(1)).then(window).transpose()?;
    rig.group.barrier()?;
    match rig.me.0 {
        0 => window()?.close()?,
        1 | 2 => mutex()?,
        3 => rig.world.send(Rank(4), 9, &()).and_then(|()| rig.world.flush(Rank(4)))?,
        _ => rig.group.barrier()?,
    }
    Err(Failure::new("the wait has ended"))
}

pub(crate) const SHARED: [&str; 2] = [
    "node 1 waits in lock for a window's lock on node 0, held in shared mode",
    "node 0 has a message from node 1 that waits for handler 9, which was never set",
];

/// Node 0 shares its own lock, and only polls. The first message's handler is late, but does come.
pub(crate) fn a_node_that_polls_tells_of_its_message(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let (world, first) = (rig.world, rig.me == Rank(0));
    let _held = first.then(|| rig.window.lock(Rank(0), LockMode::Shared)).transpose()?;
    if !first {
        [8, 9].into_iter().try_for_each(|id| world.send(Rank(0), id, &()))?;
    }
    (0..3).try_for_each(|_| rig.group.barrier())?;
    if first {
        world.on(8, env.arena(), |_, _| Ok(()))?;
        loop {
            world.test(rig.handle)?;
        }
    }
    rig.window.lock(Rank(0), LockMode::Exclusive)?.close()?;
    Err(Failure::new("the wait has ended"))
}

pub(crate) const SHARERS: [&str; 2] = [
    "node 3 waits in lock for a window's lock on node 0, held in shared mode by node 1, 2$",
    "a cycle of waits: node 1 -> node 3 -> node 1",
];

/// Nodes 1 and 2 share the lock that node 3 wants, and wait for node 3. Node 4 shares another.
pub(crate) fn a_deadlock_names_the_sharers(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let home = [None, Some(0), Some(0), None, Some(1)][rig.me.0 as usize];
    let _held = home.map(|home| rig.window.lock(Rank(home), LockMode::Shared)).transpose()?;
    rig.group.barrier()?;
    match rig.me.0 {
        3 => rig.window.lock(Rank(0), LockMode::Exclusive)?.close()?,
        _ => _ = rig.group.receive::<u8>(Some(Rank(3)), None, &mut [])?,
    }
    Err(Failure::new("the wait has ended"))
}

pub(crate) const GATE: [&str; 1] =
    ["node 0 waits in lock for a window's gate on node 0, held in shared mode by node 1$"];

/// Node 2 never advances, so nothing shows that the gate would have to let node 0 through.
pub(crate) fn a_hang_names_who_is_in_a_gate(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let _held = (rig.me == Rank(1)).then(|| rig.window.lock_all()).transpose()?;
    rig.group.barrier()?;
    match rig.me.0 {
        0 => rig.window.lock(Rank(0), LockMode::Exclusive)?.close()?,
        1 => _ = rig.group.receive::<u8>(Some(Rank(0)), None, &mut [])?,
        _ => until(rig.world.node().device(), 0, || None),
    }
    Err(Failure::new("the wait has ended"))
}

pub(crate) const BLOCKS: [&str; 1] = ["a blocking call was made inside a handler"];

#[derive(Clone, Copy)]
pub(crate) enum Inside {
    Handler,
    Callback,
    PostedWork,
    Procedure,
}

/// Makes a blocking call from code that the runtime runs.
pub(crate) fn block<E: Environment>(env: &mut E, inside: Inside) -> Outcome {
    let world = World::open(env)?;
    let (me, mut context, arena) = (world.rank(), world.context(), env.arena());
    let block = move || world.flush_all().map_or(Step::Again, |()| Step::Done);
    match inside {
        Inside::Handler => {
            world.on(0, arena, move |_, _| world.group().barrier())?;
            world.send(me, 0, &())?;
        }
        Inside::Callback => {
            let callback = arena.place(move |_: &mut kernel_rma::Port<E::Device>, _| block())?;
            context.lock(|port| port.handle().and_then(|handle| port.then(handle, callback, 0)))?;
        }
        Inside::PostedWork => {
            let work = arena.place(move |_: &mut kernel_rma::Port<E::Device>, _| block())?;
            context.poster().post(work, 0)?;
        }
        Inside::Procedure => {
            world.on_call(0, 16, arena, move |_, call| {
                world.send(me, 0, &()).and_then(|()| call.reply(&[], &[]))
            })?;
            let reply = Parts { header: &mut [][..], data: &mut [][..] };
            world.call(me, 0, Parts { header: &[], data: &[] }, reply)?;
        }
    }
    Ok(context.wait_until(|_| false)?)
}
