//! Checks of `watch`, `idle` and `wake`. A sleep that lasts out the suite's patience has failed.

use crate::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;

use super::memory::{Access, Way};
use super::message::{Message, pattern};
use super::packets::stall;
use super::rig::{PATIENCE, ROOMY, Rig, TIGHT};
use super::transfers::{Pair, TARGET, seed};
use super::{Failure, Outcome, Verdict};
use crate::{ContextSet, Device, Environment, Rank};

/// Long enough for a peer to fall asleep.
const A_WHILE: Duration = Duration::from_millis(5);

pub(super) fn a_sleep_ends_at_its_deadline_or_a_wake<E: Environment>(env: &mut E) -> Outcome {
    let rig = Rig::open(env, ROOMY)?;
    let (node, device, context) = (rig.node, rig.node.device, ContextSet::only(1));
    let limit = device.now().after(PATIENCE);
    device.idle(context, device.watch(context), device.now());
    device.idle(context, device.watch(context), device.now().after(A_WHILE));
    require!(device.now() < limit, "a sleep ends at its deadline");

    let watch = device.watch(context);
    device.wake(node.me, context);
    device.idle(context, watch, limit);
    require!(device.now() < limit, "a wake between `watch` and `idle` is not lost");

    // Relaxed: `wake` and `watch` fence.
    let flag: &AtomicBool = env.arena().place(AtomicBool::new(false))?;
    let task = env.arena().place(move || {
        node.pause(A_WHILE);
        flag.store(true, Relaxed);
        device.wake(node.me, context);
    })?;
    env.spawn(task).or(Err(Failure::new("a node can run a task")))?;
    node.until("another core's wake ends a sleep", || Ok(flag.load(Relaxed)))?;
    env.join();
    rig.finish(Verdict::Passed)
}

/// Rank 1 is slow to take rank 0's packets, and slow to answer. Nothing else could wake rank 0.
pub(super) fn packets_and_room_wake_a_sleeper<E: Environment>(env: &mut E) -> Outcome {
    let mut rig = Rig::open(env, TIGHT)?;
    let (node, queue) = (rig.node, &mut rig.queues[0]);
    if node.nodes == 1 {
        return rig.finish(Verdict::NotOffered);
    }
    let (sleeper, peer) = (Rank(0), Rank(1));
    rig.control.barrier()?;
    let sent = if node.me == sleeper { stall(node, queue)? } else { 0 };
    let sent = rig.control.sum(sent.into())? as u32;
    // The others' arrival at the last barrier would wake the sleeper, so they come after it.
    if node.me == sleeper {
        node.send(queue, Message::new(sleeper, peer, sent))?;
        node.expect(queue, Message::new(peer, sleeper, 0))?;
        (2..node.nodes).try_for_each(|r| node.send(queue, Message::new(sleeper, Rank(r), 0)))?;
        node.send(queue, Message::new(sleeper, peer, sent + 1))?;
    } else if node.me == peer {
        node.pause(A_WHILE);
        (0..=sent).try_for_each(|n| node.expect(queue, Message::new(sleeper, peer, n)))?;
        node.pause(A_WHILE);
        node.send(queue, Message::new(peer, sleeper, 0))?;
        node.expect(queue, Message::new(sleeper, peer, sent + 1))?;
    } else {
        node.expect(queue, Message::new(sleeper, node.me, 0))?;
    }
    rig.finish(Verdict::Passed)
}

/// Rank 0 writes to rank 1, which only watches its memory.
pub(super) fn a_put_wakes_its_target<E: Environment>(env: &mut E) -> Outcome {
    let (mut pair, mut verdict) = (Pair::open(env, ROOMY)?, Verdict::NotOffered);
    let (node, memory) = (pair.rig.node, pair.target.memory);
    for way in [Way::Put, Way::Store] {
        if !pair.offers(way, 8)? {
            continue;
        }
        if node.me == Rank(0) {
            node.pause(A_WHILE);
            let access = Access { way, far: pair.far, local: &pair.source, offset: 0, len: 8 };
            require!(access.run(node, &mut pair.rig.queues[0])?.is_ok(), "a put is served");
        }
        if node.before(1) == Rank(0) {
            let changed = |i| memory.read(i) != pattern(seed(node.me, TARGET), i);
            node.until("a put ends its target's sleep", || Ok((0..8).any(changed)))?;
        }
        pair.rig.control.barrier()?;
        memory.fill(seed(node.me, TARGET));
        verdict = Verdict::Passed;
    }
    pair.rig.finish(verdict)
}
