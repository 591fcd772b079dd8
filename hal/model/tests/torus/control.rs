//! The interrupt and the reset. Offsets are those of `docs/register-map.md`.

use kernel_rma_hal::torus::{clear_interrupt, reset};
use kernel_rma_hal::{
    Channel, ContextSet, Device, Environment, OpenError, Options, Platform, Queue, Refusal, Stage,
};
use kernel_rma_model::SimNode;

use crate::node::{A_WHILE, KEY, Node, at, contents, register, set_register, simulator};

const VERSION: usize = 0x04;
const FAULT: usize = 0x44;
const ARM: usize = 0x220;

/// Whether a sleep of the platform's lasts until its deadline.
fn can_sleep(sim: &SimNode) -> bool {
    let (platform, end) = (sim.platform(), sim.platform().now().after(A_WHILE));
    platform.idle(end, &|| true);
    platform.now() >= end
}

/// Has the unit raise its interrupt while no core sleeps.
fn raise(node: &mut Node) {
    set_register(node.sim, ARM, register(node.sim, ARM).wrapping_sub(99));
    node.send(node.rank, Channel::User, 0);
    node.sim.sleep(A_WHILE);
}

fn reboot(sim: &SimNode) -> Result<(), OpenError> {
    // SAFETY: these are the node's registers, and the tests use no old device afterwards.
    unsafe { reset(&sim.platform(), sim.registers()) }
}

#[test]
fn the_interrupt_stays_high_until_a_handler_or_the_driver_clears_it() {
    let report = simulator("1").run(|sim| {
        let mut node = Node::open(sim, Options::new());
        // SAFETY: these are the node's registers.
        let clear = |node: &Node| unsafe { clear_interrupt(node.sim.registers()) };
        raise(&mut node);
        assert_eq!([can_sleep(node.sim), can_sleep(node.sim)], [false; 2]);
        assert_eq!([clear(&node), clear(&node), can_sleep(node.sim)], [true, false, true]);

        raise(&mut node);
        let (device, all) = (node.device, ContextSet::ALL);
        device.idle(all, device.watch(all), device.now().after(A_WHILE));
        assert_eq!([clear(&node), can_sleep(node.sim)], [false, true]);
    });
    report.unwrap();
}

/// Node 0 reboots with a long get under way, a raised interrupt, and its messages waiting for node 1.
/// Node 2's have waited since before, so node 1 can find them only through node 0's.
#[test]
fn a_rebooted_cpu_quiets_its_unit_and_joins_the_next_job() {
    const LEN: usize = 1 << 20;
    let report = simulator("3").run(|sim| {
        let mut node = Node::open(sim, Options::new().ring_slots(2));
        let memory = node.expose(&vec![node.rank as u8; LEN]);
        if node.rank == 0 {
            raise(&mut node);
            (0..9).for_each(|word| node.send(1, Channel::User, word));
            node.queue.get(at(1, 0), KEY, 0, LEN).unwrap();
            node.sim.sleep(A_WHILE / 100);
            assert_eq!(node.sim.open(Options::new()).err(), Some(OpenError::Busy));
            reboot(node.sim).unwrap();
            let after = contents(memory);
            assert!(can_sleep(node.sim) && after.contains(&0) && after.contains(&1));
            node.sim.sleep(5 * A_WHILE);
            assert!(contents(memory) == after, "the unit has written after its reset");
        } else if node.rank == 2 {
            (0..4).for_each(|word| node.send(1, Channel::User, word));
            node.sim.sleep(3 * A_WHILE);
            node.queue.put_inline(at(0, 0), &[9]).unwrap();
            assert_eq!(node.event().stage, Stage::Refused(Refusal::Unreachable));
            node.stop();
        } else {
            node.sim.sleep(2 * A_WHILE);
            let mut heard = Vec::new();
            while node.queue.peek(Channel::User).is_some() {
                heard.push(node.receive(Channel::User));
                node.sim.sleep(A_WHILE / 100);
            }
            assert_eq!(heard, [(2, 0), (2, 1), (2, 2), (2, 3)]);
            node.stop();
        }
        let mut node = Node::open(sim, Options::new());
        node.send((node.rank + 1) % 3, Channel::User, 7);
        (node.device.job(), node.receive(Channel::User))
    });
    assert_eq!(report.unwrap().results, [(2, (2, 7)), (2, (0, 7)), (2, (1, 7))]);
}

#[test]
fn a_reset_clears_a_fault_and_uses_up_no_job() {
    let report = simulator("1").without_get().run(|sim| {
        reboot(sim).unwrap();
        let mut node = Node::open(sim, Options::new());
        node.queue.get(at(0, 0), KEY, 0, 8).unwrap();
        node.until(|node| node.device.fault());
        let (job, before) = (node.device.job(), register(sim, FAULT));
        reboot(sim).and_then(|()| reboot(sim)).unwrap();
        (job, before, register(sim, FAULT), sim.open(Options::new()).unwrap().job())
    });
    assert_eq!(report.unwrap().results, [(1, 3, 0, 2)]);
}

#[test]
fn a_unit_of_another_version_is_refused_by_name_and_left_alone() {
    for version in [1, 3] {
        let report = simulator("1").run(|sim| {
            set_register(sim, VERSION, version);
            let errors = [sim.open(Options::new()).err(), reboot(sim).err()];
            assert!((0x100..0x800).step_by(4).all(|offset| register(sim, offset) == 0));
            errors.map(|error| error.unwrap().to_string())
        });
        let name = format!("version {version} of the register map, and this driver knows only 2");
        assert!(report.unwrap().results[0].iter().all(|error| error.contains(&name)));
    }
}

#[test]
fn a_reset_that_the_unit_ignores_times_out() {
    let report = simulator("1").faults("frozen-unit 0".parse().unwrap()).run(|sim| reboot(sim));
    assert_eq!(report.unwrap().results, [Err(OpenError::TimedOut)]);
}
