//! What the units do when links and routers fail with packets in them.

use std::time::Duration;

use kernel_rma_hal::{Channel, Device, Environment, Event, Queue, Rank, Stage};

use crate::hostile::{lost, under};
use crate::node::{A_WHILE, KEY, Node, at, contents, pattern};

/// The next event that is about a transfer.
fn end(node: &mut Node) -> Stage {
    std::iter::repeat_with(|| node.event()).find(|&event| event != Event::LOSS).unwrap().stage
}

/// Node 0's packets for node 3 pass nodes 1 and 2, and so do the receipts and confirmations.
#[test]
fn each_request_is_served_once_whenever_the_routers_on_its_way_die() {
    const LEN: usize = 30 * 512;
    let repeats = (0..150).map(|seed| {
        let window = "at 10ms..10030us";
        let faults = match seed % 3 {
            0 => format!("kill 1 {window}"),
            1 => format!("kill 2 {window}; kill 1 {window}"),
            _ => format!("partition 1-2 {window}; cut 0 1 {window}; delay 1us"),
        };
        let report = under("7", &faults, seed, |node| {
            let memory = node.expose(&pattern(node.rank, 2 * LEN));
            if node.rank == 0 {
                node.queue.put(at(3, LEN), KEY, 0, LEN, false).unwrap();
                node.queue.get(at(3, 0), KEY, LEN, LEN).unwrap();
                (0..50).for_each(|word| node.send(3, Channel::User, word));
                assert_eq!([end(node), end(node)], [Stage::Done; 2]);
                assert!(contents(memory)[LEN..] == pattern(3, LEN));
            } else if node.rank == 3 {
                // It starts late, so that messages also wait to be called.
                node.sim.sleep(Duration::from_micros(seed / 10));
                (0..50).for_each(|word| assert_eq!(node.receive(Channel::User), (0, word)));
                node.sim.sleep(A_WHILE);
                assert!(contents(memory)[LEN..] == pattern(0, LEN));
                assert!(node.queue.peek(Channel::User).is_none(), "a message has come twice");
                assert_eq!(node.device.bytes_landed(), LEN as u32);
            }
        });
        assert_eq!(report.statistics.lost, 0);
        report.statistics.repeated
    });
    assert!(repeats.sum::<u64>() > 150);
}

#[test]
fn a_waiter_that_dies_strands_none_of_those_behind_it() {
    for seed in 0..30 {
        under("3x3", "kill 4 at 1ms..1040us", seed, |node| {
            if node.rank != 0 {
                return (0..10).for_each(|word| node.send(0, Channel::User, word));
            }
            node.sim.sleep(Duration::from_millis(1));
            let mut next = [0; 9];
            while (1..9).any(|from| from != 4 && next[from] < 10) {
                let (from, word) = node.receive(Channel::User);
                assert_eq!(word, next[from as usize]);
                next[from as usize] += 1;
            }
        });
    }
}

#[test]
fn news_of_a_loss_takes_the_links_time_out_and_then_travels_hop_by_hop() {
    let report = under("101m", "kill 100 at 1ms", 0, |node| {
        assert_eq!((node.event(), lost(node)), (Event::LOSS, vec![100]));
        node.device.now().0 - 1_000_000
    });
    // The survey goes to the far end and back before its root knows. A hop takes 40 ns.
    for (rank, took) in (0..).zip(report.results) {
        let least = 1000 + (2 * 99 + (99 - rank)) * 40;
        assert!((least..least + 500).contains(&took), "node {rank}: {took} ns");
    }
}

#[test]
fn two_cores_read_fifty_runs_of_lost_nodes_and_the_job_goes_on() {
    let dead = || (0..50).map(|run| 4 * run + 1);
    let plan: Vec<_> = dead().map(|rank| format!("kill {rank} at 1ms..1010us")).collect();
    let report = under("50x4", &plan.join(";"), 0, |node| {
        node.sim.sleep(A_WHILE);
        let device = node.device;
        let check = node.sim.arena().place(move || {
            let mut lost = Vec::from_iter((0..).map_while(|index| device.lost(index)).flatten());
            lost.sort_unstable();
            assert_eq!(lost, Vec::from_iter(dead()));
        });
        let check = &*check.unwrap();
        node.sim.spawn(check).unwrap();
        (0..10).for_each(|_| check());
        node.sim.join();
        node.send((node.rank + 100) % 200, Channel::User, 7);
        let from = Rank(node.receive(Channel::User).0);
        (from.0 + 100) % 200 == node.rank && device.fault().is_none()
    });
    assert_eq!(report.results, [true; 150]);
}
