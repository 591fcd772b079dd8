//! Sound boards under platforms that are not.

use kernel_rma_hal::{DeviceAddress, Instant, Platform};
use kernel_rma_model::{SimNode, SimPlatform};
use kernel_rma_self_test::{Settings, Step};

use crate::rig::{machine, test};

#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    NoCacheHooks,
    WritesThrough,
    StoppedClock,
    NeverSleeps,
    WrongAddresses,
}

/// A platform that its author has got wrong.
struct Mistaken(SimPlatform, Mistake);

// SAFETY: whatever is wrong here, the simulated unit reaches only its own node's memory.
unsafe impl Platform for Mistaken {
    fn translate(&self, address: usize, len: usize) -> Option<(DeviceAddress, usize)> {
        match self.1 {
            Mistake::WrongAddresses => Some((DeviceAddress(0), len)),
            _ => self.0.translate(address, len),
        }
    }

    fn clean(&self, address: usize, len: usize) {
        match self.1 {
            Mistake::NoCacheHooks => {}
            // A descriptor's line takes the rest of its slot along.
            Mistake::WritesThrough if len == 64 => self.0.clean(address, 576),
            _ => self.0.clean(address, len),
        }
    }

    unsafe fn invalidate(&self, address: usize, len: usize) {
        if self.1 != Mistake::NoCacheHooks {
            // SAFETY: the caller needs none of the CPU's writes to these lines.
            unsafe { self.0.invalidate(address, len) }
        }
    }

    fn release_barrier(&self) {
        self.full_barrier();
    }

    fn acquire_barrier(&self) {
        self.full_barrier();
    }

    fn full_barrier(&self) {
        self.0.full_barrier();
    }

    fn doorbell(&self) {
        self.0.doorbell();
    }

    fn now(&self) -> Instant {
        if self.1 == Mistake::StoppedClock { Instant(0) } else { self.0.now() }
    }

    fn relax(&self) {
        self.0.relax();
    }

    fn spins(&self) -> u32 {
        self.0.spins()
    }

    fn idle(&self, deadline: Instant, still_idle: &dyn Fn() -> bool) {
        self.0.idle(deadline, &|| still_idle() && self.1 != Mistake::NeverSleeps);
    }

    fn wake(&self) {
        self.0.wake();
    }
}

#[test]
fn a_mistake_in_the_platform_is_named_too() {
    for (mistake, faults, step, text) in [
        (Mistake::StoppedClock, "", Step::Identity, "clock stands still"),
        (
            Mistake::WrongAddresses,
            "",
            Step::LoopBack,
            "FAULT 1: it refuses the settings, or does not find",
        ),
        (Mistake::NoCacheHooks, "undeclared-cache", Step::LoopBack, "a cache that nothing cleans"),
        (
            Mistake::WritesThrough,
            "undeclared-cache; no-put; no-get",
            Step::Cache,
            "until it invalidates",
        ),
        (Mistake::NeverSleeps, "", Step::Interrupt, "the interrupt is stuck on"),
    ] {
        let run = |node: &mut SimNode| {
            test(node, &Mistaken(node.platform(), mistake), &Settings::default())
        };
        machine("1", faults, run)[0].failed(step, None, text);
    }
}
