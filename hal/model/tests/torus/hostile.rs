//! Each fault of a plan has its effect, and the unit keeps its promises under it.

use std::collections::HashSet;
use std::time::Duration;

use kernel_rma_hal::{Channel, Device, Event, Options, Queue, Rank, Refusal, Route, Stage};
use kernel_rma_model::{Incident, Report};

use crate::node::{A_WHILE, KEY, Node, at, contents, pattern, simulator};

pub(crate) fn under<T>(
    shape: &str,
    faults: &str,
    seed: u64,
    program: impl Fn(&mut Node) -> T,
) -> Report<T> {
    let simulator = simulator(shape).seed(seed).faults(faults.parse().unwrap());
    simulator.run(|sim| program(&mut Node::open(sim, Options::new()))).unwrap()
}

/// Whether node 1 of two sees `surprise` with some seed under `fault`, and with none without it.
fn shows_only_under(fault: &str, surprise: impl Fn(&mut Node) -> bool) {
    let seen = |faults: &str| (0..8).any(|seed| under("2", faults, seed, &surprise).results[1]);
    assert_eq!((seen("no-jitter"), seen(&format!("no-jitter; {fault}"))), (false, true));
}

/// Node 0 sends 200 numbers to the last node, which checks their order.
fn stream(node: &mut Node) {
    let last = node.device.topology().nodes() - 1;
    for word in 0..200 {
        match node.rank {
            0 => node.send(last, Channel::User, word),
            rank if rank == last => assert_eq!(node.receive(Channel::User), (0, word)),
            _ => {}
        }
    }
}

#[test]
fn a_delay_slows_packets_and_keeps_their_order() {
    let time = |faults| under("2", faults, 1, stream).time;
    assert!(time("delay 50us") > 10 * time(""));
}

#[test]
fn a_later_packet_of_another_queue_comes_first() {
    shows_only_under("reorder-queues 20us", |node| {
        if node.rank == 0 {
            // Until node 1 has surely started the job.
            node.sim.sleep(A_WHILE);
            node.send(1, Channel::User, 0);
            node.send(1, Channel::Reply, 0);
            return false;
        }
        node.receive(Channel::Reply);
        node.queue.peek(Channel::User).is_none()
    });
}

#[test]
fn the_end_of_a_put_lands_before_its_start() {
    shows_only_under("reorder-parts 20us", |node| {
        let memory = node.expose(&[node.rank as u8; 2048]);
        if node.rank == 0 {
            node.sim.sleep(A_WHILE);
            node.queue.put(at(1, 0), KEY, 0, 2048, false).unwrap();
            return node.event().stage != Stage::Done;
        }
        node.until(|_| Some(contents(memory)).filter(|bytes| bytes[2047] == 0))[0] == 1
    });
}

#[test]
fn a_get_overtakes_a_put() {
    shows_only_under("gets-overtake 20us", |node| {
        let memory = node.expose(&[0]);
        if node.rank == 1 {
            node.queue.put_inline(at(0, 0), &[7]).unwrap();
            node.queue.get(at(0, 0), KEY, 0, 1).unwrap();
        }
        node.sim.sleep(A_WHILE);
        contents(memory) != [7]
    });
}

#[test]
fn rings_have_no_more_slots_than_the_plan_allows() {
    for (faults, slots) in [("", 4), ("ring-slots 2", 2)] {
        let report = under("2", faults, 0, |node| {
            let sends = std::iter::from_fn(|| {
                node.sim.sleep(A_WHILE);
                node.try_send(1 - node.rank, Channel::User, 0)
            });
            sends.count()
        });
        // Both rings, and the eight that the sender's unit holds.
        assert_eq!(report.results, [2 * slots + 8; 2]);
    }
}

#[test]
fn a_unit_without_acknowledgements_offers_no_put() {
    let report = under("2", "no-acknowledgement", 0, |node| {
        // A driver that used its puts all the same would hear of success where there is none.
        node.queue.put_inline(at(1 - node.rank, 0), &[7]).unwrap();
        (node.device.route(Rank(0)), node.event().stage)
    });
    assert_eq!(report.results, [(Route::GET, Stage::Done); 2]);
}

#[test]
fn a_stalled_node_waits_while_its_unit_takes_puts() {
    let report = under("2", "stall 1 for 1s at 5ms", 0, |node| {
        node.expose(&[0]);
        node.queue.put_inline(at(1 - node.rank, 0), &[7]).unwrap();
        let ended = (node.event().stage, node.device.now().0 / 1_000_000);
        node.sim.sleep(Duration::from_secs(2));
        ended
    });
    assert_eq!(report.results, [(Stage::Done, 10), (Stage::Done, 1005)]);
}

#[test]
fn a_damaged_packet_is_sent_again() {
    const LEN: usize = 100 * 512;
    let report = under("4m", "corrupt 50%", 0, |node| {
        let memory = node.expose(&pattern(node.rank, LEN));
        if node.rank == 0 {
            node.queue.put(at(3, 0), KEY, 0, LEN, false).unwrap();
        }
        node.sim.sleep(A_WHILE);
        contents(memory)
    });
    assert!(report.results[3] == pattern(0, LEN));
    // At even odds, each crossing is repeated once on average. Each of 100 parts, its receipt and
    // its confirmation cross three links.
    assert!((700..1100).contains(&report.statistics.resent), "{:?}", report.statistics);
}

#[test]
fn packets_go_round_a_link_that_is_down_and_keep_their_order() {
    let hops = |faults| under("5", faults, 0, stream).statistics.total.hops;
    // The first eight are lost before the link is known to be down, and repeats are not counted.
    assert_eq!((hops(""), hops("cut 0 4")), (200, 4 * (200 - 8)));
    let detours = (0..40).map(|seed| {
        let faults =
            "cut any after 1..150 packets; cut any after 1..150 packets; cut any at 0..9us";
        let report = under("3x3m", faults, seed, stream);
        assert_eq!((report.incidents.len(), report.statistics.lost), (3, 0));
        report.statistics.detours
    });
    assert!(detours.sum::<u64>() > 200);
}

pub(crate) fn lost(node: &Node) -> Vec<u32> {
    (0..).map_while(|index| node.device.lost(index)).flatten().collect()
}

#[test]
fn each_side_of_a_partition_lists_the_other() {
    let report = under("3x2", "partition 2-3 at 1ms; kill 0 at 2ms", 0, |node| {
        assert_eq!(node.event(), Event::LOSS);
        node.sim.sleep(A_WHILE);
        lost(node)
    });
    let (inside, outside) = (vec![0, 1, 4, 5], vec![2, 3, 0]);
    assert_eq!(report.results, [&outside, &inside, &inside, &outside, &outside].map(Vec::clone));
}

#[test]
fn a_partition_at_any_point_ends_a_put_truthfully_and_blocks_no_ring() {
    const LEN: usize = 40 * 512;
    let stages = (0..50).map(|moment| {
        let report = under("3", &format!("partition 1 after {moment} packets"), moment, |node| {
            let (memory, mut stage) = (node.expose(&pattern(node.rank, LEN)), None);
            if node.rank == 0 {
                node.queue.put(at(1, 0), KEY, 0, LEN, false).unwrap();
                let mut events = std::iter::repeat_with(|| node.event());
                stage = events.find(|&event| event != Event::LOSS).map(|e| e.stage);
                (0..100).for_each(|word| node.send(1, Channel::User, word));
                node.send(2, Channel::User, 7);
            } else if node.rank == 2 {
                assert_eq!(node.receive(Channel::User), (0, 7));
            }
            node.sim.sleep(A_WHILE);
            (stage, contents(memory))
        });
        let stage = report.results[0].0.unwrap();
        let landed = report.results[1].1 == pattern(0, LEN);
        assert!(stage == Stage::Refused(Refusal::Unreachable) || stage == Stage::Done && landed);
        stage == Stage::Done
    });
    let moments = stages.collect::<Vec<_>>();
    assert!(!moments[0] && moments[49], "{moments:?}");
}

#[test]
fn the_seed_decides_every_fault() {
    let faults = "delay 2us; corrupt 5%; stall any for 9us at 0..50us; kill any at 1ms..2ms";
    let run = |seed| {
        under("3x3", faults, seed, |node| {
            stream(node);
            node.sim.sleep(A_WHILE);
        })
    };
    let victims = (0..8).map(|seed| {
        let report = run(seed);
        assert_eq!(report, run(seed));
        let Incident::Death(victim) = report.incidents[1].1 else { panic!("{report:?}") };
        victim
    });
    assert!(victims.collect::<HashSet<_>>().len() > 2);
}
