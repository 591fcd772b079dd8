//! Checks of packets: sizes, order, back-pressure.

use core::time::Duration;

use super::message::{Message, pump};
use super::rig::{CONTEXTS, Node, ROOMY, Rig, TIGHT};
use super::{Failure, Outcome, Verdict};
use crate::{Channel, Device, Endpoint, Environment, Queue, Rank};

pub(super) fn packets_of_every_size_arrive_whole<E: Environment>(env: &mut E) -> Outcome {
    let mut rig = Rig::open(env, ROOMY)?;
    let (node, queue) = (rig.node, &mut rig.queues[0]);
    let most = node.device.limits().payload;
    // Every length up to 512, then each multiple of 256 and its two neighbours.
    let total = 513 + 3 * (most.div_ceil(256) as u32 - 1);
    let message = |from: Rank, to: Rank, serial: u32| {
        let beyond = (serial as usize).checked_sub(513);
        let len = beyond.map_or(serial as usize, |n| (511 + n / 3 * 256 + n % 3).min(most));
        let spare = [0, 0, 1, 40, most][serial as usize % 5].min(most - len);
        Message { len, spare, ..Message::new(from, to, serial) }
    };
    node.stream(queue, 0, total, message)?;
    rig.finish(Verdict::Passed)
}

/// Takes what waits on `channel` at `me`, where `counts` holds how many each sender has delivered.
fn sort<Q: Queue>(
    queue: &mut Q,
    me: Endpoint,
    channel: Channel,
    counts: &mut [u32],
) -> Outcome<u32> {
    let mut taken = 0;
    while let Some(packet) = queue.peek(channel) {
        let sender = packet.from.rank.0 as usize * usize::from(CONTEXTS);
        let count = counts.get_mut(sender + usize::from(packet.from.context));
        let count = count.ok_or(Failure::new("a packet comes from a node of the job"))?;
        let message = Message::new(packet.from, me, *count).on(channel);
        message.take_seen(queue)?;
        *count += 1;
        taken += 1;
    }
    Ok(taken)
}

fn counts<D: Device>(env: &mut impl Environment, node: Node<D>) -> Outcome<&'static mut [u32]> {
    Ok(env.arena().slice(node.nodes as usize * usize::from(CONTEXTS), |_| 0)?)
}

pub(super) fn packets_keep_their_order_per_pair_and_channel<E: Environment>(
    env: &mut E,
) -> Outcome {
    const EACH: u32 = 40;
    for options in [ROOMY, TIGHT] {
        let mut rig = Rig::open(env, options)?;
        let (node, queue) = (rig.node, &mut rig.queues[0]);
        let peers = node.nodes.min(4);
        let mut heard = [counts(env, node)?, counts(env, node)?, counts(env, node)?];
        let (mut sent, mut taken, total) = ([0; 3], [0; 3], peers * EACH);
        node.until("every packet arrives", || {
            for (c, channel) in Channel::ALL.into_iter().enumerate() {
                let message = |n| Message::new(node.me, node.after(n % peers), n / peers);
                pump(&mut sent[c], total, |n| message(n).on(channel).offer(queue))?;
                taken[c] += sort(queue, node.me.into(), channel, heard[c])?;
            }
            Ok(sent == [total; 3] && taken == [total; 3])
        })?;
        rig.finish(Verdict::Passed)?;
    }
    Ok(Verdict::Passed)
}

pub(super) fn every_context_reaches_every_other<E: Environment>(env: &mut E) -> Outcome {
    let mut rig = Rig::open(env, TIGHT)?;
    let node = rig.node;
    for steps in [0, 1, node.nodes / 2] {
        for (from, to) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            for channel in Channel::ALL {
                let message = |a: Rank, b: Rank| Message::new(a.context(from), b.context(to), 1);
                let out = message(node.me, node.after(steps)).on(channel);
                node.send(&mut rig.queues[usize::from(from)], out)?;
                let back = message(node.before(steps), node.me).on(channel);
                node.expect(&mut rig.queues[usize::from(to)], back)?;
            }
            rig.control.barrier()?;
        }
    }
    rig.finish(Verdict::Passed)
}

/// Sends to the next node, which takes nothing, until there stays no room. Gives the count.
pub(super) fn stall<D: Device>(node: Node<D>, queue: &mut D::Queue) -> Outcome<u32> {
    let (mut sent, mut before) = (0, None);
    while before.replace(sent) != Some(sent) {
        let offer = |n| Message::new(node.me, node.after(1), n).offer(queue);
        require!(!pump(&mut sent, 1 << 16, offer)?, "a ring that nobody reads fills up");
        node.pause(Duration::from_millis(2));
    }
    Ok(sent)
}

pub(super) fn a_stalled_channel_loses_nothing_and_stalls_no_other<E: Environment>(
    env: &mut E,
) -> Outcome {
    for options in [ROOMY, TIGHT] {
        let mut rig = Rig::open(env, options)?;
        let (node, queue) = (rig.node, &mut rig.queues[0]);
        let (next, previous) = (node.after(1), node.before(1));
        rig.control.barrier()?;
        let sent = stall(node, queue)?;
        require!(sent >= 2, "a ring holds two packets");

        let first = Message::new(previous, node.me, 0);
        node.until("a packet arrives, and is pending", || first.waits(queue))?;
        first.hold(queue, |queue| {
            for (serial, channel) in (0..20).zip([Channel::Request, Channel::Reply].iter().cycle())
            {
                node.send(queue, Message::new(node.me, next, serial).on(*channel))?;
                node.expect(queue, Message::new(previous, node.me, serial).on(*channel))?;
            }
            rig.control.barrier()
        })?;

        let total = rig.control.sum(sent.into())? as u32 + 10;
        node.stream(queue, sent, total, Message::new)?;
        rig.finish(Verdict::Passed)?;
    }
    Ok(Verdict::Passed)
}

pub(super) fn a_flood_to_one_node_loses_nothing<E: Environment>(env: &mut E) -> Outcome {
    for options in [ROOMY, TIGHT] {
        let mut rig = Rig::open(env, options)?;
        let (node, sink) = (rig.node, Rank(0).context(1));
        let each = (600 / node.nodes).max(4);
        let due = if node.me == sink.rank { each * node.nodes * u32::from(CONTEXTS) } else { 0 };
        let (heard, mut sent, mut taken) = (counts(env, node)?, [0; CONTEXTS as usize], 0);
        node.until("the flood arrives", || {
            for ((context, queue), sent) in (0..).zip(&mut rig.queues).zip(&mut sent) {
                pump(sent, each, |n| Message::new(node.me.context(context), sink, n).offer(queue))?;
            }
            taken += sort(&mut rig.queues[1], node.me.context(1), Channel::User, heard)?;
            Ok(taken == due && sent.iter().all(|&sent| sent == each))
        })?;
        require!(due == 0 || heard.iter().all(|&count| count == each), "every sender is heard");
        rig.finish(Verdict::Passed)?;
    }
    Ok(Verdict::Passed)
}
