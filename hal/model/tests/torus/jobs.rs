//! One job after another in one boot.

use kernel_rma_hal::{Channel, Device, Fault, Options, Queue, Refusal, Stage};

use crate::node::{A_WHILE, Node, at, contents, register, simulator};

#[test]
fn late_traffic_is_counted_and_stays_out_of_the_next_job() {
    let report = simulator("2").run(|sim| {
        let mut first = Node::open(sim, Options::new());
        if first.rank == 0 {
            first.sim.sleep(2 * A_WHILE);
            (0..20).for_each(|_| first.send(1, Channel::User, 1));
            first.queue.put_inline(at(1, 0), &[9]).unwrap();
            assert_eq!(first.event().stage, Stage::Refused(Refusal::Unreachable));
            first.until(|node| node.queue.drained().then_some(()));
        }
        first.stop();
        // The second job has a region under the very key that the late put names.
        let mut second = Node::open(sim, Options::new());
        let memory = second.expose(&[0]);
        second.send(1 - second.rank, Channel::User, 2);
        assert_eq!((second.receive(Channel::User).1, contents(memory)), (2, vec![0]));
        (second.device.job(), second.device.late_packets())
    });
    let report = report.unwrap();
    assert_eq!((report.results, report.statistics.late), (vec![(2, 0), (2, 21)], 21));
}

#[test]
fn what_a_node_sent_arrives_after_it_has_stopped() {
    let report = simulator("2").run(|sim| {
        if sim.rank().0 == 1 {
            sim.sleep(A_WHILE);
        }
        let mut node = Node::open(sim, Options::new().ring_slots(2));
        if node.rank == 1 {
            return (0..8).map(|_| node.receive(Channel::User).1).collect();
        }
        (0..8).for_each(|word| node.send(1, Channel::User, word));
        node.until(|node| node.queue.drained().then_some(()));
        node.stop();
        Vec::new()
    });
    assert_eq!(report.unwrap().results[1], Vec::from_iter(0..8));
}

#[test]
fn the_queue_of_a_stopped_job_cannot_disturb_the_next() {
    let report = simulator("1").run(|sim| {
        let mut first = Node::open(sim, Options::new());
        first.send(0, Channel::User, 1);
        first.until(|node| node.queue.peek(Channel::User));
        first.stop();
        let Node { device, mut queue, .. } = first;
        let mut second = Node::open(sim, Options::new());
        queue.release(Channel::User);
        assert!(queue.send(device.rank().into(), Channel::User, 0, |_| ([1; 2], 0)).is_err());
        assert!(device.stop());
        second.send(0, Channel::User, 2);
        (second.receive(Channel::User).1, device.fault(), second.device.fault())
    });
    assert_eq!(report.unwrap().results, [(2, Some(Fault::Stopped), None)]);
}

#[test]
fn every_index_wraps_round_without_loss() {
    let report = simulator("1").run(|sim| {
        let mut node = Node::open(sim, Options::new().ring_slots(2));
        let memory = node.expose(&[0; 10]);
        let indices = |node: &Node| -> Vec<u32> {
            let ends = [0x200, 0x800].into_iter().flat_map(|end| (end..end + 32).step_by(4));
            ends.map(|offset| register(node.sim, offset)).collect()
        };
        assert_eq!(indices(&node), [u32::MAX - 2; 16]);
        for i in 0..10 {
            for channel in Channel::ALL {
                node.send(0, channel, i.into());
                assert_eq!(node.receive(channel).1, i.into());
            }
            node.queue.put_inline(at(0, i.into()), &[i]).unwrap();
            assert_eq!(node.event().stage, Stage::Done);
        }
        (indices(&node), contents(memory))
    });
    assert_eq!(report.unwrap().results, [(vec![7; 16], Vec::from_iter(0..10))]);
}
