//! Puts and gets on a platform without coherent caches.

use std::ptr::NonNull;
use std::time::Duration;

use kernel_rma_hal::{Channel, Device, Event, Options, Queue, Rank, Refusal, Route, Stage};
use kernel_rma_model::{PacketKind, Report};

use crate::hostile::under;
use crate::node::{A_WHILE, KEY, Node, at, contents, pattern, set_register, simulator};

const LEN: usize = 20_000;

fn cached<T>(shape: &str, faults: &str, program: impl Fn(&mut Node) -> T) -> Report<T> {
    under(shape, &format!("non-coherent; {faults}"), 0, program)
}

/// Polls until `span` has passed, and calls `meanwhile` in each round.
fn serve(node: &mut Node, span: Duration, mut meanwhile: impl FnMut(&mut Node)) {
    let end = node.device.now().after(span);
    while node.device.now() < end {
        node.device.relax();
        meanwhile(node);
    }
}

fn add_one(memory: NonNull<[u8]>, offset: usize) {
    // SAFETY: the offsets that the tests give lie in the memory, and the unit does not run meanwhile.
    let byte = unsafe { memory.cast::<u8>().add(offset).as_mut() };
    *byte = byte.wrapping_add(1);
}

/// Both nodes keep counting in the bytes just beside the destination, which share its first and
/// last lines.
#[test]
fn the_unit_moves_the_whole_lines_and_the_cpu_keeps_the_rest_of_the_partial_ones() {
    for (is_get, from, to, len) in
        [(false, 3, 70, 10_001), (true, 70, 3, 10_001), (false, 9, 17, 449), (true, 1, 63, 448)]
    {
        let report = cached("2", "reorder-parts 5us", |node| {
            let (memory, mut rounds) = (node.expose(&pattern(node.rank, LEN)), 0u8);
            let is_destination = is_get == (node.rank == 0);
            match (node.rank, is_get) {
                (0, true) => node.queue.get(at(1, from), KEY, to, len).unwrap(),
                (0, false) => node.queue.put(at(1, to), KEY, from, len, false).unwrap(),
                _ => {}
            }
            serve(node, A_WHILE / 10, |_| {
                if is_destination {
                    [to - 1, to + len].into_iter().for_each(|beside| add_one(memory, beside));
                    rounds = rounds.wrapping_add(1);
                }
            });
            let mut expected = pattern(node.rank, LEN);
            if is_destination {
                expected[to..to + len].copy_from_slice(&pattern(1 - node.rank, LEN)[from..][..len]);
                for beside in [to - 1, to + len] {
                    expected[beside] = expected[beside].wrapping_add(rounds);
                }
            }
            assert!(contents(memory) == expected);
            assert_eq!(
                node.queue.event().map(|it| it.stage),
                (node.rank == 0).then_some(Stage::Done)
            );
            let start = memory.addr().get() + to;
            ((start + len) / 64 - start.div_ceil(64)) as u64 * 64
        });
        let lines = if len <= 448 { 0 } else { report.results[usize::from(!is_get)] };
        let kind = if is_get { PacketKind::GetData } else { PacketKind::Put };
        assert_eq!(report.statistics.of(kind).bytes, lines);
    }
}

#[test]
fn a_get_of_lines_that_a_put_is_writing_does_not_undo_the_put() {
    let report = cached("3", "", |node| {
        let memory = node.expose(&pattern(node.rank, LEN));
        match node.rank {
            1 => node.queue.put(at(0, 0), KEY, 0, LEN, false).unwrap(),
            2 => {
                node.sim.sleep(Duration::from_micros(5));
                node.queue.get(at(0, 0), KEY, 0, LEN).unwrap();
            }
            _ => {}
        }
        serve(node, A_WHILE, |_| {});
        contents(memory)
    });
    assert!(report.results[0] == pattern(1, LEN));
}

#[test]
fn more_origins_than_the_target_can_lend_lines_to_take_turns() {
    let report = cached("5x5", "", |node| {
        let memory = node.expose(&[node.rank as u8; 25 * 1000]);
        node.queue.put(at(0, 1000 * node.rank as usize), KEY, 0, 1000, false).unwrap();
        assert_eq!(node.event().stage, Stage::Done);
        serve(node, A_WHILE, |_| {});
        contents(memory)
    });
    assert!(report.results[0].iter().enumerate().all(|(i, &byte)| usize::from(byte) == i / 1000));
}

#[test]
fn a_region_that_is_revoked_in_the_middle_of_a_put_keeps_no_stale_line() {
    cached("2", "", |node| {
        let memory = node.expose(&vec![node.rank as u8; 1 << 20]);
        if node.rank == 0 {
            node.queue.put(at(1, 0), KEY, 0, 1 << 20, false).unwrap();
            return assert_eq!(node.event().stage, Stage::Refused(Refusal::Key));
        }
        serve(node, A_WHILE / 100, |_| {});
        // SAFETY: the key is registered.
        node.until(|node| unsafe { node.device.revoke(KEY) }.then_some(()));
        let landed = contents(memory).iter().filter(|&&byte| byte == 0).count();
        assert!(landed > 0 && landed == node.device.bytes_landed() as usize);
        serve(node, A_WHILE, |_| {});
    });
}

#[test]
fn a_put_to_a_node_that_dies_or_stops_is_refused() {
    let unreachable = Event { token: 1, stage: Stage::Refused(Refusal::Unreachable) };
    for moment in 0..12 {
        cached("3", &format!("kill 1 after {} packets", 1 + 3 * moment), |node| {
            node.expose(&[0; LEN]);
            if node.rank == 0 {
                node.queue.put(at(1, 0), KEY, 0, LEN, false).unwrap();
                let mut events = std::iter::repeat_with(|| node.event());
                assert_eq!(events.find(|&event| event != Event::LOSS), Some(unreachable));
            }
            serve(node, A_WHILE, |_| {});
        });
    }
    cached("2", "", |node| {
        node.expose(&[0; LEN]);
        if node.rank == 0 {
            node.sim.sleep(A_WHILE);
            node.queue.put(at(1, 0), KEY, 0, LEN, false).unwrap();
            node.until(|node| node.queue.drained().then_some(()));
            assert_eq!(node.event(), unreachable);
        }
        node.stop();
    });
}

#[test]
fn origins_that_die_give_their_loans_back() {
    // Each of the first nine opens a put, and dies before it has moved a byte.
    let plan: Vec<_> = (1..10).map(|rank| format!("kill {rank} at 15ms")).collect();
    let report = cached("11x2", &plan.join(";"), |node| {
        let memory = node.expose(&pattern(node.rank, LEN));
        if node.rank == 10 {
            node.sim.sleep(A_WHILE);
        }
        if (1..=10).contains(&node.rank) {
            node.queue.put(at(0, 0), KEY, 0, LEN, false).unwrap();
        }
        if (1..10).contains(&node.rank) {
            node.sim.sleep(A_WHILE);
        }
        serve(node, 3 * A_WHILE, |_| {});
        contents(memory)
    });
    assert!(report.results[0] == pattern(10, LEN));
}

#[test]
fn a_unit_with_no_context_to_spare_offers_only_packets() {
    let report = simulator("1").non_coherent().run(|sim| {
        set_register(sim, 0x0c, 1);
        let mut node = Node::open(sim, Options::new());
        node.send(0, Channel::User, 7);
        (node.device.route(Rank(0)), node.receive(Channel::User))
    });
    assert_eq!(report.unwrap().results, [(Route::empty(), (0, 7))]);
}
