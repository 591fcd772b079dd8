//! Neither side trusts the other. Offsets and codes here are those of `docs/register-map.md`.

use kernel_rma_hal::{
    Channel, ContextSet, Device, Environment, Fault, Full, Instant, OpenError, Options, Platform,
    Queue, Rank, Refusal, Stage,
};

use crate::node::{A_WHILE, KEY, Node, at, contents, register, set_register, simulator};

const FAULT: usize = 0x44;
const COMMAND: usize = 0x100;
const RINGS: usize = 0x118;
const TABLE: usize = 0x120;
const INJECTED: usize = 0x200;
const RELEASED: usize = 0x210;
const FETCHED: usize = 0x800;
const DELIVERED: usize = 0x810;
const ARRIVALS: usize = 0x820;

const TWO_SLOTS: Options = Options::new().ring_slots(2);
/// Where the first slot to be used lies in each ring of two slots. The first index is odd.
const FIRST_SEND: usize = 576;
const FIRST_TRANSFER: usize = 3 * 2 * 576 + 64;
const FIRST_PACKET: usize = 3 * 2 * 576 + 2 * 64 + 576;
const FIRST_EVENT: usize = 6 * 2 * 576 + 2 * 64 + 8;

/// Writes a word at `offset` in the rings or the table.
fn poke(node: &Node, block: usize, offset: usize, value: u32) {
    let registers = node.sim.registers();
    let (start, _) = node.sim.platform().translate(registers.addr().get(), 1).unwrap();
    let distance = register(node.sim, block).wrapping_sub(start.0 as u32) as usize;
    // SAFETY: the registers and the block lie in one RAM without gaps.
    unsafe { registers.add(distance + offset).cast::<u32>().write_volatile(value.to_le()) }
}

fn bump(node: &Node, offset: usize, by: u32) {
    set_register(node.sim, offset, register(node.sim, offset).wrapping_add(by));
    node.sim.platform().doorbell();
}

/// Rank 0 misbehaves. Gives its `FAULT`, having checked that rank 1 comes to no harm.
fn rejection(misbehave: impl Fn(&mut Node)) -> u32 {
    let report = simulator("2").run(|sim| {
        let mut node = Node::open(sim, TWO_SLOTS);
        let memory = node.expose(&[7; 64]);
        if node.rank == 0 {
            misbehave(&mut node);
            assert_eq!(node.until(|node| node.device.fault()), Fault::Rejected);
            node.until(|node| node.device.stop().then_some(()));
            assert_eq!(node.device.fault(), Some(Fault::Rejected));
        } else {
            node.sim.sleep(A_WHILE);
            assert_eq!((node.device.fault(), node.queue.pending()), (None, false));
            node.queue.put_inline(at(0, 0), &[1]).unwrap();
            assert_eq!(node.event().stage, Stage::Refused(Refusal::Unreachable));
        }
        assert_eq!(contents(memory), [7; 64]);
        register(node.sim, FAULT)
    });
    report.unwrap().results[0]
}

#[test]
fn a_bad_descriptor_faults_its_own_unit_alone() {
    let control = |kind: u32, context: u32, len: u32| kind | context << 8 | len << 16;
    let cases = [
        (0, control(0, 0, 0), 1),
        (0, control(2, 0, 8), 1),
        (0, control(1, 0, 513), 1),
        (0, control(1, 1, 0), 1),
        (0, control(1, 0, 0), 2),
        (3, control(1, 0, 0), 1),
        (3, control(6, 0, 0), 1),
        (3, control(2, 0, 33), 1),
        (3, control(2, 0, 8), u32::MAX),
        (3, control(3, 0, 0), 1),
        (3, control(5, 0, 0), 1),
    ];
    for (ring, control, peer) in cases {
        let code = rejection(|node| {
            let slot = if ring == 3 { FIRST_TRANSFER } else { FIRST_SEND };
            poke(node, RINGS, slot, control);
            poke(node, RINGS, slot + 4, peer);
            bump(node, INJECTED + 4 * ring, 1);
        });
        assert_eq!(code, 3, "ring {ring}, control {control:#x}, peer {peer}");
    }
}

#[test]
fn a_descriptor_written_from_the_register_map_is_delivered() {
    let report = simulator("2").run(|sim| {
        let mut node = Node::open(sim, TWO_SLOTS);
        for (offset, word) in [(0, 1), (4, 1 - node.rank), (16, 40 + node.rank)] {
            poke(&node, RINGS, FIRST_SEND + offset, word);
        }
        bump(&node, INJECTED, 1);
        node.receive(Channel::User)
    });
    assert_eq!(report.unwrap().results, [(1, 41), (0, 40)]);
}

#[test]
fn an_index_outside_its_ring_faults_the_unit() {
    for ring in 0..4 {
        for (index, by) in [(INJECTED, 3), (INJECTED, u32::MAX), (RELEASED, 1)] {
            assert_eq!(rejection(|node| bump(node, index + 4 * ring, by)), 2);
        }
    }
}

#[test]
fn a_table_that_points_outside_the_node_faults_the_unit() {
    // The entry's address, past and before the RAM; then a list of extents that is no list.
    for (offset, value) in [(28, 2), (28, 0), (4, u32::MAX), (4, 1)] {
        let code = rejection(|node| {
            poke(node, TABLE, offset, value);
            node.queue.put(at(1, 0), KEY, 0, 8, false).unwrap();
        });
        assert_eq!(code, 4);
    }
}

#[test]
fn a_cached_region_refuses_a_put_for_which_no_cpu_has_prepared_the_cache() {
    let report = simulator("1").run(|sim| {
        let mut node = Node::open(sim, TWO_SLOTS);
        let memory = node.expose(&[0]);
        poke(&node, TABLE, 0, 0b1111);
        node.queue.put_inline(at(0, 0), &[7]).unwrap();
        (node.event().stage, contents(memory))
    });
    assert_eq!(report.unwrap().results, [(Stage::Refused(Refusal::Rights), vec![0])]);
}

#[test]
fn settings_that_the_unit_cannot_follow_fault_it() {
    let cases = [(0x10c, 0), (0x10c, 33), (0x110, 3), (0x114, 0), (0x128, 65537)];
    for (offset, value) in cases.into_iter().chain([(RINGS, 8), (RINGS + 4, 0), (TABLE + 4, 9)]) {
        let report = simulator("1").run(|sim| {
            let node = Node::open(sim, TWO_SLOTS);
            set_register(node.sim, offset, value);
            bump(&node, COMMAND, 2);
            node.sim.sleep(A_WHILE);
            register(node.sim, FAULT)
        });
        assert_eq!(report.unwrap().results, [1], "{value} at {offset:#x}");
    }
}

#[test]
fn a_unit_without_get_rejects_one() {
    let report = simulator("1").without_get().run(|sim| {
        let mut node = Node::open(sim, TWO_SLOTS);
        node.expose(&[0; 8]);
        node.queue.get(at(0, 0), KEY, 0, 8).unwrap();
        node.until(|node| node.device.fault())
    });
    assert_eq!(report.unwrap().results, [Fault::Rejected]);
}

#[test]
fn a_packet_for_a_context_that_its_target_lacks_faults_both() {
    let report = simulator("2").run(|sim| {
        let contexts = 2 - sim.rank().0 as u8;
        let mut node = Node::open(sim, Options::new().contexts(contexts));
        if node.rank == 0 {
            node.sim.sleep(A_WHILE);
            node.queue.send(Rank(1).context(1), Channel::User, 0, |_| ([0; 2], 0)).unwrap();
        }
        node.until(|node| node.device.fault())
    });
    assert_eq!(report.unwrap().results, [Fault::Rejected; 2]);
}

#[test]
fn open_reports_a_mismatch_that_a_waiting_packet_shows() {
    let report = simulator("2").run(|sim| {
        if sim.rank() == Rank(1) {
            sim.sleep(A_WHILE);
            return sim.open(Options::new()).err();
        }
        let mut node = Node::open(sim, Options::new().contexts(2));
        node.queue.send(Rank(1).context(1), Channel::User, 0, |_| ([0; 2], 0)).unwrap();
        None
    });
    assert_eq!(report.unwrap().results[1], Some(OpenError::Mismatch));
}

#[test]
fn a_packet_taken_before_arrivals_has_moved_hides_no_later_one() {
    let report = simulator("1").run(|sim| {
        let mut node = Node::open(sim, TWO_SLOTS);
        node.send(0, Channel::User, 1);
        node.sim.sleep(A_WHILE);
        // As between the unit's writes of `DELIVERED` and `ARRIVALS`.
        set_register(node.sim, ARRIVALS, 0);
        assert!(!node.queue.pending());
        assert_eq!(node.receive(Channel::User), (0, 1));
        assert!(!node.queue.pending());
        set_register(node.sim, ARRIVALS, 1);
        assert!(!node.queue.pending());

        node.send(0, Channel::User, 2);
        node.until(|node| node.queue.pending().then_some(()));
        assert_eq!(node.receive(Channel::User), (0, 2));
    });
    report.unwrap();
}

/// With a packet and an event waiting, `spoil` plays a broken unit. Gives the driver's fault.
fn corruption(spoil: impl Fn(&mut Node)) -> Option<Fault> {
    let report = simulator("1").run(|sim| {
        let mut node = Node::open(sim, TWO_SLOTS);
        node.send(0, Channel::User, 0);
        node.queue.put_inline(at(0, 0), &[]).unwrap();
        node.sim.sleep(A_WHILE);
        let watch = node.device.watch(ContextSet::ALL);
        spoil(&mut node);
        let sound = node.queue.peek(Channel::User).is_some()
            && node.queue.event().is_some()
            && node.try_send(0, Channel::Reply, 0).is_some();
        node.device.idle(ContextSet::ALL, watch, Instant::NEVER);
        assert_eq!((sound, sound), (node.device.fault().is_none(), node.queue.pending()));
        node.device.fault()
    });
    report.unwrap().results[0]
}

#[test]
fn the_driver_believes_no_impossible_header_event_or_index() {
    assert_eq!(corruption(|_| {}), None);
    let words = [
        (FIRST_PACKET, 0),
        (FIRST_PACKET, 1 | 1 << 8),
        (FIRST_PACKET, 1 | 513 << 16),
        (FIRST_PACKET + 4, 1),
        (FIRST_EVENT + 4, 6),
    ];
    for (offset, value) in words {
        assert_eq!(corruption(|node| poke(node, RINGS, offset, value)), Some(Fault::Corrupt));
    }
    for (index, by) in [(DELIVERED, 2), (DELIVERED + 12, u32::MAX - 1), (FETCHED + 8, 1)] {
        assert_eq!(corruption(|node| bump(node, index, by)), Some(Fault::Corrupt));
    }
}

#[test]
fn more_data_than_a_slot_holds_is_rejected_before_it_is_written() {
    let send = corruption(|node| {
        let sent = node.queue.send(Rank(0).into(), Channel::User, 513, |_| unreachable!());
        assert_eq!(sent, Err(Full));
    });
    let put = corruption(|node| assert_eq!(node.queue.put_inline(at(0, 0), &[0; 33]), Err(Full)));
    assert_eq!([send, put], [Some(Fault::Rejected); 2]);
}

#[test]
fn open_names_what_is_wrong_with_the_unit_or_the_arena() {
    let open = |memory, spoiled: Option<usize>| {
        let report = simulator("1").memory(memory).run(|sim| {
            spoiled.inspect(|&offset| set_register(sim, offset, 9));
            sim.open(Options::new()).err()
        });
        report.unwrap().results[0]
    };
    assert_eq!(open(20 << 10, None), None);
    assert!(matches!(open(8 << 10, None), Some(OpenError::OutOfMemory(_))));
    assert_eq!(open(1 << 20, Some(0x04)), Some(OpenError::UnitVersion(9)));
    // The magic number, the rank and the count of dimensions.
    for offset in [0x00, 0x10, 0x14] {
        assert_eq!(open(1 << 20, Some(offset)), Some(OpenError::NoDevice));
    }
}
