//! Starts the second core, in the way that fits the level at which the first was entered.
//!
//! | Entered at | The second core |
//! |---|---|
//! | EL3 | came out of reset with the first, and waits in the start-up code |
//! | EL2 | is started by the firmware at EL3: PSCI by `smc` |
//! | EL1 | likewise if the processor has EL3. If not, or if that fails, by the hypervisor: `hvc` |

use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering};
use core::time::Duration;

use super::cpu::{self, Conduit};
use super::{gic, start};
use crate::hardware::HARDWARE;

/// How long a core that waits in the start-up code may take to come out.
const PATIENCE: Duration = Duration::from_secs(10);

/// A core that came out of reset waits until this is zero. It reads it before `.bss` is cleared,
/// and with its caches off.
pub(super) static HELD: AtomicU32 = AtomicU32::new(1);
static ENTRY_LEVEL: AtomicU8 = AtomicU8::new(0);

pub(super) fn init(entry_level: u8) {
    // Relaxed: only the first core uses it.
    ENTRY_LEVEL.store(entry_level, Ordering::Relaxed);
}

/// Ends the present or the next sleep of `core`. The first signal to the second core starts it.
pub(crate) fn signal(core: usize) {
    static STARTED: AtomicBool = AtomicBool::new(false);
    // Relaxed: the first core alone runs until it has set this.
    if core != 0 && !STARTED.swap(true, Ordering::Relaxed) {
        start_second();
    }
    gic::signal(core);
}

fn start_second() {
    // Relaxed: only the first core uses it.
    let started = match ENTRY_LEVEL.load(Ordering::Relaxed) {
        3 => return release(),
        2 => power_on(Conduit::Smc),
        _ => cpu::has_el3() && power_on(Conduit::Smc) || power_on(Conduit::Hvc),
    };
    assert!(started, "the firmware cannot start a second core: PSCI's CPU_ON failed");
}

/// A core's number is in Aff0 up to the Cortex-A73, in Aff1 after it, and in Aff2 where each core is
/// a cluster. The firmware refuses an affinity that no core has. A description may name the cores.
fn power_on(conduit: Conduit) -> bool {
    let own = cpu::affinity();
    let starts = |core: u64| core != own && cpu::power_on(conduit, core, start::__rma_second_start);
    match HARDWARE.ids {
        Some(named) => named.into_iter().any(|core| starts(core as u64)),
        None => [0, 8, 16].into_iter().any(|field| starts(own ^ 1 << field)),
    }
}

fn release() {
    // Relaxed: `publish` has the barriers.
    HELD.store(0, Ordering::Relaxed);
    cpu::publish(&HELD);
    let deadline = cpu::now().after(PATIENCE);
    while !gic::knows(1) {
        assert!(
            cpu::now() < deadline,
            "entered at EL3, and no second core came to the entry point"
        );
        core::hint::spin_loop();
    }
}
