//! The critical section on which `portable-atomic` builds compare-and-swap for the tile's two cores.
//!
//! It is a ticket lock on `amoadd.w`, so that a core which spins on an atomic cannot keep the other
//! out. Until the second core starts it takes no lock at all.
#![expect(unsafe_code, reason = "implements a lock")]

use core::arch::asm;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, compiler_fence};

use super::cpu::{core_id, fence};

/// Relaxed throughout: each of these is only loaded and stored, and `fence` supplies the order.
static SECOND_CORE_RUNS: AtomicU32 = AtomicU32::new(0);
static NEXT_TICKET: AtomicU32 = AtomicU32::new(0);
static SERVING: AtomicU32 = AtomicU32::new(0);
/// One more than the core that holds the lock, or zero.
static HOLDER: AtomicU32 = AtomicU32::new(0);

/// Makes critical sections take the lock from now on, and says whether they did so before. The first
/// call is the first core's, outside any critical section.
pub(super) fn admit_second_core() -> bool {
    let runs = SECOND_CORE_RUNS.load(Relaxed) != 0;
    SECOND_CORE_RUNS.store(1, Relaxed);
    runs
}

struct TicketLock;

critical_section::set_impl!(TicketLock);

// SAFETY: no interrupt is ever taken, and once there are two cores only the lock's holder is inside.
// The state says whether this section took the lock, so a nested one does not release it.
unsafe impl critical_section::Impl for TicketLock {
    #[inline]
    unsafe fn acquire() -> bool {
        let takes = SECOND_CORE_RUNS.load(Relaxed) != 0 && take();
        // SeqCst: keeps the compiler from moving the section's accesses out of it.
        compiler_fence(SeqCst);
        takes
    }

    #[inline]
    unsafe fn release(taken: bool) {
        // SeqCst: as above. One core's stores reach L1 in order (`MemoryOrdering.md`, "Cross-core
        // signalling through L1").
        compiler_fence(SeqCst);
        if taken {
            HOLDER.store(0, Relaxed);
            SERVING.store(SERVING.load(Relaxed).wrapping_add(1), Relaxed);
        }
    }
}

/// Takes the lock, unless this core has it.
#[inline(never)]
fn take() -> bool {
    let me = core_id() as u32 + 1;
    if HOLDER.load(Relaxed) == me {
        return false;
    }
    let ticket: u32;
    // SAFETY: it adds to a word of L1 that only this instruction changes.
    unsafe {
        asm!(
            ".option push",
            ".option arch, +zaamo",
            "amoadd.w {}, {}, ({})",
            ".option pop",
            out(reg) ticket,
            in(reg) 1,
            in(reg) NEXT_TICKET.as_ptr(),
            options(nostack),
        );
    }
    // An atomic empties the L0 cache, and a polling loop must do so again ("L0 data cache").
    while SERVING.load(Relaxed) != ticket {
        fence();
    }
    HOLDER.store(me, Relaxed);
    true
}
