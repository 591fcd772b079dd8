//! Keeps the simulator and its ranks on one processor.
//!
//! Only one of them runs at a time, and waking a process on another processor takes several times
//! as long. Now and then the kernel may choose the processor anew, so that simulations that run side
//! by side spread out. All this only saves time, so a call that fails is ignored.
#![expect(unsafe_code, reason = "sets processor affinity")]

use std::time::Duration;
use std::{mem, thread};

use kernel_rma_hal::Rank;

/// A fraction of a second.
const TURNS_PER_CHOICE: u32 = 16384;

pub(super) struct Affinity {
    allowed: libc::cpu_set_t,
    /// The simulator's processor, and each rank's.
    own: Option<usize>,
    ranks: Vec<Option<usize>>,
    turns: u32,
}

impl Affinity {
    /// Keeps this process, and the `ranks` that it will fork, where it runs now.
    pub(super) fn pin(ranks: u32) -> Self {
        // SAFETY: zero is an empty set, and the call is given its size.
        let allowed = unsafe {
            let mut allowed = mem::zeroed();
            libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed);
            allowed
        };
        let own = stay();
        Self { allowed, own, ranks: vec![own; ranks as usize], turns: 0 }
    }

    /// Brings the process of `rank` to the simulator's processor, for its next turn.
    pub(super) fn bring(&mut self, rank: Rank, process: libc::pid_t) {
        self.turns = self.turns.wrapping_add(1);
        if self.turns.is_multiple_of(TURNS_PER_CHOICE) {
            allow(0, &self.allowed);
            // A process wakes on an idle processor if its last one is busy.
            thread::sleep(Duration::from_micros(100));
            self.own = stay();
        }
        if mem::replace(&mut self.ranks[rank.0 as usize], self.own) != self.own {
            allow(process, &self.own.map_or(self.allowed, only));
        }
    }
}

/// Keeps this process on its present processor, and gives that.
fn stay() -> Option<usize> {
    // SAFETY: the call touches no memory.
    let processor = usize::try_from(unsafe { libc::sched_getcpu() }).ok();
    let processor = processor.filter(|&number| number < libc::CPU_SETSIZE as usize);
    processor.inspect(|&number| allow(0, &only(number)))
}

fn only(processor: usize) -> libc::cpu_set_t {
    // SAFETY: zero is an empty set, and `stay` has checked that the number fits one.
    unsafe {
        let mut set = mem::zeroed();
        libc::CPU_SET(processor, &mut set);
        set
    }
}

fn allow(process: libc::pid_t, processors: &libc::cpu_set_t) {
    // SAFETY: the call is given the set's size.
    unsafe { libc::sched_setaffinity(process, size_of_val(processors), processors) };
}
