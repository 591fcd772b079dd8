//! The network and the units keep within their buffers, and a full ring holds up only its senders.

use kernel_rma_hal::{Channel, Device, Options, Queue, Rank, Stage};
use kernel_rma_model::Cause;

use crate::node::{A_WHILE, KEY, Node, at, contents, pattern, simulator};

/// The bounds of `docs/network.md`.
const CHANNEL_BUFFERS: u64 = 2;
const RECEIPTS: u64 = 16;
const HELD_MESSAGES: u64 = 8;
const PARTS: u64 = 16;

/// Without the dateline, the puts round a ring would fill every buffer and stop.
#[test]
fn puts_and_gets_that_fill_every_buffer_round_a_torus_all_end() {
    const LEN: usize = 64 << 10;
    for (shape, nodes, ahead) in [("9", 9, 4), ("5x5", 25, 12)] {
        let report = simulator(shape).run(|sim| {
            let mut node = Node::open(sim, Options::new());
            let memory = node.expose(&pattern(node.rank, 3 * LEN));
            let peer = (node.rank + ahead) % nodes;
            node.queue.put(at(peer, LEN), KEY, 0, LEN, false).unwrap();
            node.queue.get(at(peer, 0), KEY, 2 * LEN, LEN).unwrap();
            assert_eq!([node.event().stage, node.event().stage], [Stage::Done; 2]);
            node.sim.sleep(A_WHILE);
            let thirds = [node.rank, (node.rank + nodes - ahead) % nodes, peer];
            assert!(contents(memory) == thirds.map(|rank| pattern(rank, LEN)).concat());
        });
        let statistics = report.unwrap().statistics;
        assert_eq!(statistics.fullest_channel, CHANNEL_BUFFERS);
        assert_eq!(statistics.peak_in_flight, u64::from(nodes) * 2 * PARTS);
        assert!(statistics.most_receipts <= RECEIPTS);
    }
}

#[test]
fn a_node_that_all_others_put_to_keeps_no_more_than_its_receipts() {
    let report = simulator("6x6x6").run(|sim| {
        let mut node = Node::open(sim, Options::new());
        let memory = node.expose(&[0; 216]);
        node.queue.put_inline(at(0, node.rank as usize), &[node.rank as u8]).unwrap();
        assert_eq!(node.event().stage, Stage::Done);
        node.sim.sleep(A_WHILE);
        contents(memory)
    });
    let report = report.unwrap();
    assert_eq!(report.results[0], Vec::from_iter(0..216));
    let statistics = report.statistics;
    assert_eq!((statistics.most_receipts, statistics.fullest_channel), (RECEIPTS, CHANNEL_BUFFERS));
}

/// Sends to node 0's user ring until there stays no room, and gives the count.
fn flood(node: &mut Node) -> u64 {
    let mut sent = 0;
    while node.try_send(0, Channel::User, sent).is_some() {
        sent += 1;
        node.sim.sleep(A_WHILE / 100);
    }
    sent
}

/// The senders hold far more than the buffers of the links that lead to node 0, and through it.
#[test]
fn a_stalled_user_ring_blocks_no_other_ring_context_transfer_or_node() {
    let report = simulator("7").run(|sim| {
        let mut node = Node::open(sim, Options::new().contexts(2).ring_slots(2));
        let (mut second, memory) = (node.device.take_queue(1).unwrap(), node.expose(&[0; 14]));
        let me = node.rank as usize;
        if me == 0 {
            for _ in 1..7 {
                node.receive(Channel::Request);
                node.until(|_| second.peek(Channel::User));
                second.release(Channel::User);
            }
            return contents(memory);
        }
        flood(&mut node);
        node.sim.sleep(A_WHILE);
        node.queue.put_inline(at(0, me), &[7]).unwrap();
        assert_eq!(node.event().stage, Stage::Done);
        node.queue.get(at(0, me), KEY, 0, 1).unwrap();
        assert_eq!((node.event().stage, contents(memory)[0]), (Stage::Done, 7));
        // Between nodes 1 and 6, and 2 and 5, the way leads through node 0.
        second.send(Rank(7 - node.rank).context(1), Channel::User, 0, |_| ([0; 2], 0)).unwrap();
        assert_eq!(node.until(|_| second.peek(Channel::User)).from.rank, Rank(7 - node.rank));
        second.send(Rank(0).context(1), Channel::User, 0, |_| ([0; 2], 0)).unwrap();
        node.send(0, Channel::Request, 0);
        Vec::new()
    });
    assert_eq!(report.unwrap().results[0][..8], [0, 7, 7, 7, 7, 7, 7, 0]);
}

#[test]
fn senders_that_wait_for_a_full_ring_leave_the_network_silent() {
    let failure = simulator("3x3").run(|sim| {
        let mut node = Node::open(sim, Options::new());
        let sent = flood(&mut node);
        node.send(0, Channel::User, sent);
    });
    assert_eq!(failure.unwrap_err().cause, Cause::Hang((0..9).map(Rank).collect()));
}

#[test]
fn any_number_of_waiters_are_all_served_in_turn_and_in_order() {
    const NODES: u64 = 125;
    const EACH: u64 = 40;
    // With a late start, they also wait for the job.
    for (faults, starts_late) in [("", false), ("delay 5us", true)] {
        let report = simulator("5x5x5").faults(faults.parse().unwrap()).run(|sim| {
            sim.sleep(A_WHILE * u32::from(starts_late && sim.rank() == Rank(0)));
            let mut node = Node::open(sim, Options::new().ring_slots(2));
            if node.rank != 0 {
                return (0..EACH).for_each(|word| node.send(0, Channel::User, word));
            }
            node.sim.sleep(A_WHILE);
            let mut next = [0; NODES as usize];
            for _ in 0..(NODES - 1) * EACH {
                let (from, word) = node.receive(Channel::User);
                assert_eq!(word, next[from as usize]);
                next[from as usize] += 1;
                // Nobody gets further ahead than the stack that is served, and the one that fills.
                assert!(next[1..].iter().all(|other| word < other + 3 * HELD_MESSAGES));
            }
        });
        let statistics = report.unwrap().statistics;
        assert_eq!(statistics.peak_in_flight, (NODES - 1) * HELD_MESSAGES);
        assert!(statistics.repeated <= statistics.total.packets, "a waiter has polled");
    }
}

#[test]
fn messages_for_a_job_two_ahead_wait_and_keep_their_order() {
    for seed in 0..20 {
        let report = simulator("2").seed(seed).run(|sim| {
            let mut heard = Vec::new();
            for job in 0..3 {
                sim.sleep(A_WHILE * sim.rank().0);
                let mut node = Node::open(sim, Options::new().ring_slots(2));
                for word in 4 * job..4 * job + 4 {
                    match node.rank {
                        0 => node.send(1, Channel::User, word),
                        _ => heard.push(node.receive(Channel::User).1),
                    }
                }
                node.until(|node| node.queue.drained().then_some(()));
                node.stop();
            }
            heard
        });
        assert_eq!(report.unwrap().results[1], Vec::from_iter(0..12));
    }
}
