//! Bandwidth, routes and buffers, in the model's time.

use std::collections::HashSet;

use kernel_rma_hal::{Channel, Device, Options, Queue, Stage};
use kernel_rma_model::PacketKind;

use crate::node::{A_WHILE, KEY, Node, at, contents, pattern, simulator};

const MIB: usize = 1 << 20;
/// Bytes of payload a nanosecond: 2 GB/s, less 32 bytes of header for each 512.
const LINK: f64 = 2.0 * 512.0 / 544.0;

/// How many links' worth rank 0 moves, with a put or get of 1 MiB for each of `peers` at once.
fn links_filled(shape: &str, peers: &[u32], get: bool) -> f64 {
    let report = simulator(shape).run(|sim| {
        let mut node = Node::open(sim, Options::new());
        let involved = node.rank == 0 || peers.contains(&node.rank);
        let memory = node.expose(&pattern(node.rank, if involved { MIB } else { 0 }));
        let start = node.device.now();
        if node.rank == 0 {
            for &peer in peers {
                let far = at(peer, 0);
                let queue = &mut node.queue;
                if get { queue.get(far, KEY, 0, MIB) } else { queue.put(far, KEY, 0, MIB, false) }
                    .unwrap();
            }
            peers.iter().for_each(|_| assert_eq!(node.event().stage, Stage::Done));
        }
        let took = node.device.now().since(start);
        node.sim.sleep(A_WHILE);
        assert!(!involved || contents(memory) == pattern(if get { peers[0] } else { 0 }, MIB));
        took
    });
    (peers.len() * MIB) as f64 / report.unwrap().results[0].as_nanos() as f64 / LINK
}

#[test]
fn a_large_put_or_get_fills_one_link_however_far_it_goes() {
    for (shape, peer, get) in
        [("2", 1, false), ("2", 1, true), ("32m", 31, false), ("4x4", 10, true)]
    {
        let share = links_filled(shape, &[peer], get);
        assert!((0.95..=1.0).contains(&share), "{shape}, get {get}: {share}");
    }
}

#[test]
fn puts_from_one_ring_fill_all_six_links_of_a_node() {
    let links = links_filled("3x3x3", &[1, 2, 3, 6, 9, 18], false);
    assert!((5.7..=6.0).contains(&links), "{links}");
}

#[test]
fn puts_whose_paths_meet_share_the_link() {
    let links = links_filled("4m", &[1, 3], false);
    assert!((0.95..=1.0).contains(&links), "{links}");
}

#[test]
fn statistics_count_packets_bytes_and_hops_by_kind() {
    let report = simulator("4x4m").run(|sim| {
        let mut node = Node::open(sim, Options::new());
        node.expose(&[0; 2000]);
        if node.rank == 0 {
            node.send(3, Channel::Request, 0);
            node.queue.put(at(15, 0), KEY, 0, 1025, false).unwrap();
            node.queue.get(at(8, 0), KEY, 0, 600).unwrap();
        }
        node.sim.sleep(A_WHILE);
        node.device.bytes_landed()
    });
    let report = report.unwrap();
    let counts = |kind| {
        let traffic = report.statistics.of(kind);
        (traffic.packets, traffic.bytes, traffic.hops)
    };
    assert_eq!(counts(PacketKind::Message(Channel::Request)), (1, 0, 3));
    assert_eq!(counts(PacketKind::Put), (3, 1025, 3 * (1 + 3)));
    assert_eq!(counts(PacketKind::GetRequest), (2, 0, 2 * 2));
    assert_eq!(counts(PacketKind::GetData), (2, 600, 2 * 2));
    assert_eq!((report.statistics.total.packets, report.results[15]), (8, 1025));
}

#[test]
fn a_flood_stalls_its_own_channel_alone_and_loses_nothing() {
    const EACH: u64 = 500;
    let report = simulator("2x2x2").run(|sim| {
        let mut node = Node::open(sim, Options::new().ring_slots(2));
        if node.rank == 0 {
            (1..8).for_each(|_| assert_eq!(node.receive(Channel::Reply).1, EACH));
            let mut next = [0; 8];
            for _ in 0..7 * EACH {
                let (from, word) = node.receive(Channel::User);
                assert_eq!(word, next[from as usize]);
                next[from as usize] += 1;
            }
        } else {
            let mut sent = 0;
            while node.try_send(0, Channel::User, sent).is_some() {
                sent += 1;
                node.sim.sleep(A_WHILE);
            }
            node.send(0, Channel::Reply, EACH);
            (sent..EACH).for_each(|word| node.send(0, Channel::User, word));
        }
    });
    // Each sender's unit holds eight of its user ring, and its reply.
    let peak = report.unwrap().statistics.peak_in_flight;
    assert!((7 * 8..=7 * 9).contains(&peak), "{peak}");
}

/// Everything that rank 0 or rank 1 sees in a race, over many seeds.
fn outcomes(race: impl Fn(&mut Node) -> Option<bool>) -> HashSet<bool> {
    let run =
        |seed| simulator("2").seed(seed).run(|sim| race(&mut Node::open(sim, Options::new())));
    (0..64).flat_map(|seed| run(seed).unwrap().results).flatten().collect()
}

#[test]
fn seeds_let_a_packet_or_a_get_overtake_a_put_or_not() {
    let packet_came_first = outcomes(|node| {
        let memory = node.expose(&[0]);
        if node.rank == 0 {
            node.queue.put_inline(at(1, 0), &[1]).unwrap();
            node.send(1, Channel::User, 0);
            return None;
        }
        node.receive(Channel::User);
        Some(contents(memory) == [0])
    });
    let get_came_first = outcomes(|node| {
        let memory = node.expose(&[0]);
        (node.rank == 0).then(|| {
            node.queue.put_inline(at(1, 0), &[1]).unwrap();
            node.queue.get(at(1, 0), KEY, 0, 1).unwrap();
            assert_eq!([node.event().stage, node.event().stage], [Stage::Done; 2]);
            contents(memory) == [0]
        })
    });
    assert_eq!((packet_came_first.len(), get_came_first.len()), (2, 2));
}

#[test]
fn seeds_let_the_last_byte_of_a_put_land_before_the_others_or_not() {
    let whole_when_the_last_byte_landed = outcomes(|node| {
        let memory = node.expose(&[1 - node.rank as u8; 2048]);
        if node.rank == 0 {
            node.queue.put(at(1, 0), KEY, 0, 2048, false).unwrap();
            return None;
        }
        Some(node.until(|_| Some(contents(memory)).filter(|bytes| bytes[2047] == 1)) == [1; 2048])
    });
    assert_eq!(whole_when_the_last_byte_landed.len(), 2);
}
