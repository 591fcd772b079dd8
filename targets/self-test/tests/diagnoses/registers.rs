//! Units whose registers hold anything at all.

use std::cell::RefCell;
use std::time::Duration;

use kernel_rma_hal::{Environment, Task};
use kernel_rma_model::{SimNode, Simulator};
use kernel_rma_self_test::{Settings, Step};

use crate::rig::{machine, test};

/// `STATE`, `FAULT`, `SIGNALS`, `LANDED`, `LOSSES`, and context 0's `FETCHED` and `DELIVERED`.
const STATUS: [usize; 13] =
    [0x40, 0x44, 0x4c, 0x50, 0x58, 0x800, 0x804, 0x808, 0x80c, 0x810, 0x814, 0x818, 0x81c];

/// Writes a register behind the unit's back.
fn scribble(registers: usize, offset: usize, value: u32) {
    let register = std::ptr::with_exposed_provenance_mut::<u32>(registers + offset);
    // SAFETY: it is a register of the running node, and the unit does not run meanwhile.
    unsafe { register.write_volatile(value.to_le()) }
}

fn address(node: &SimNode) -> usize {
    node.registers().as_ptr().expose_provenance()
}

#[test]
fn a_state_that_is_too_high_is_no_answer() {
    let run = machine("1", "frozen-unit 0", |node| {
        // `RESET_DONE`, and `STATE`.
        scribble(address(node), 0x64, 1);
        scribble(address(node), 0x40, 0x1234);
        test(node, &node.platform(), &Settings::default())
    });
    run[0].failed(Step::LoopBack, None, "STATE stays at 0x1234, and should be 0x1");
}

#[test]
fn it_comes_to_a_verdict_whatever_is_written_to_a_register_and_whenever() {
    let failed_in = RefCell::new(Vec::new());
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (offset, value) = (STATUS[seed as usize % STATUS.len()], random.u32(1..));
        let mut settings = Settings::default();
        settings.patience = Duration::from_millis(1);
        let simulator = Simulator::new("1".parse().unwrap()).seed(seed).memory(256 << 10);
        let period = Duration::from_nanos(1 << random.u32(8..21));
        // A test that hung would reach the simulator's time limit.
        let report = simulator.time_limit(Duration::from_secs(5)).run(|node| {
            let (registers, platform) = (address(node), node.platform());
            let spoil: Task = Box::leak(Box::new(move || scribble(registers, offset, value)));
            node.start_timer(period, spoil).unwrap();
            let outcome = test(node, &platform, &settings).outcome;
            failed_in.borrow_mut().extend(outcome.err().map(|failure| failure.step()));
        });
        report.unwrap();
    }
    let failed_in = failed_in.into_inner();
    assert!(failed_in.contains(&Step::LoopBack) && failed_in.contains(&Step::Dma), "{failed_in:?}");
}
